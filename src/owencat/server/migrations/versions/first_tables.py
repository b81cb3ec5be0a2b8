"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def upgrade() -> None:
    """Create them."""
    op.create_table(
        "tests",
        *_required(name=sa.Text, version=sa.Integer),
        *_required(examinees=sa.BigInteger, revision=sa.BigInteger),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "versions",
        *_required(test=sa.Text, number=sa.Integer, digest=sa.Text, created=sa.Double),
        *_required(content=sa.LargeBinary),
        sa.PrimaryKeyConstraint("test", "number"),
        sa.ForeignKeyConstraint(["test"], ["tests.name"]),
    )
    op.create_table(
        "media",
        *_required(digest=sa.Text, type=sa.Text, content=sa.LargeBinary),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "roster",
        *_required(test=sa.Text, person=sa.Text),
        sa.Column("name", sa.Text),
        *_required(code=sa.Text, prior_mean=sa.Double, prior_sd=sa.Double),
        sa.PrimaryKeyConstraint("test", "person"),
        sa.ForeignKeyConstraint(["test"], ["tests.name"]),
        sa.UniqueConstraint("test", "code", name="one_person_a_code"),
    )
    op.create_table(
        "attempts",
        sa.Column("number", sa.Integer, primary_key=True),
        *_required(id=sa.Text, test=sa.Text, version=sa.Integer, person=sa.Text),
        sa.Column("name", sa.Text),
        *_required(seed=sa.BigInteger, prior_mean=sa.Double, prior_sd=sa.Double, started=sa.Double),
        sa.Column("deadline", sa.Double),
        *_required(updated=sa.Double, answered=sa.Integer, points=sa.Integer, possible=sa.Integer),
        sa.Column("item", sa.Text),
        sa.Column("result", sa.Text),
        *_required(state=sa.Text),
        sa.UniqueConstraint("id", name="one_attempt_an_id"),
        sa.UniqueConstraint("test", "person", name="one_attempt_a_person"),
    )
    op.create_index("attempts_in_order", "attempts", ["test", "number"])
    op.create_table(
        "answers",
        *_required(attempt=sa.Integer, item=sa.Text, step=sa.Integer),
        sa.Column("answer", sa.Text),
        *_required(score=sa.Integer, seconds=sa.Double),
        sa.PrimaryKeyConstraint("attempt", "item"),
        sa.ForeignKeyConstraint(["attempt"], ["attempts.number"], ondelete="CASCADE"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "exposure",
        *_required(test=sa.Text, item=sa.Text, shown=sa.BigInteger, revision=sa.BigInteger),
        sa.PrimaryKeyConstraint("test", "item"),
        sqlite_with_rowid=False,
    )
