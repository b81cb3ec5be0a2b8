"""The database's tables. Each change to them needs a migration. Times are Unix seconds."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()

tests = Table(
    "tests",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, nullable=False, doc="The version that was served last."),
    Column("examinees", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False, doc="It rises with each change to exposure."),
)

versions = Table(
    "versions",
    metadata,
    Column("test", Text, ForeignKey("tests.name"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

media = Table(
    "media",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("type", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

roster = Table(
    "roster",
    metadata,
    Column("test", Text, ForeignKey("tests.name"), primary_key=True),
    Column("person", Text, primary_key=True),
    Column("name", Text),
    Column("code", Text, nullable=False),
    Column("prior_mean", Double, nullable=False),
    Column("prior_sd", Double, nullable=False),
    Column("earlier", Double, doc="The theta of an earlier result, at which the test starts."),
    Column("dimension_priors", Text, doc="JSON: the person's own priors, by ability."),
    Column("dimension_earlier", Text, doc="JSON: their earlier thetas, by ability."),
    Column("earlier_se", Text, doc="JSON: a list of the earlier result's SE on each ability."),
    UniqueConstraint("test", "code", name="one_person_a_code"),
)

attempts = Table(
    "attempts",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, doc="A secret that lets its holder answer."),
    Column("test", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("person", Text, nullable=False),
    Column("name", Text),
    Column("seed", BigInteger, nullable=False),
    Column("prior_mean", Double, nullable=False),
    Column("prior_sd", Double, nullable=False),
    Column("started", Double, nullable=False),
    Column("deadline", Double),
    Column("updated", Double, nullable=False),
    Column("answered", Integer, nullable=False),
    Column("points", Integer, nullable=False),
    Column("possible", Integer, nullable=False),
    Column("item", Text, doc="The item that awaits an answer, or null once the test is over."),
    Column("result", Text),
    Column("state", Text, nullable=False),
    Column("earlier", Double),
    Column("dimension_priors", Text),
    Column("dimension_earlier", Text),
    Column("earlier_se", Text),
    UniqueConstraint("id", name="one_attempt_an_id"),
    UniqueConstraint("test", "person", name="one_attempt_a_person"),
    Index("attempts_in_order", "test", "number"),
)

answers = Table(
    "answers",
    metadata,
    Column("attempt", Integer, ForeignKey("attempts.number", ondelete="CASCADE"), primary_key=True),
    Column("item", Text, primary_key=True),
    Column("step", Integer, nullable=False),
    Column("answer", Text, doc="It is null if a platform sent the score."),
    Column("score", Integer, nullable=False),
    Column("seconds", Double, nullable=False),
    sqlite_with_rowid=False,
)

exposure = Table(
    "exposure",
    metadata,
    Column("test", Text, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("shown", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False, doc="The test's revision at the last change."),
    sqlite_with_rowid=False,
)
