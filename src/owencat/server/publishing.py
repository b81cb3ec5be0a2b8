"""Check and render a test, and store it in the database as a numbered version."""

import hashlib
import time
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image
from sqlalchemy import Connection, func, select

from owencat.api.exam import Exam
from owencat.common.errors import InputError, notice, refuse, some
from owencat.content.question import Content, Media, Question
from owencat.io.questions import MEDIA_TYPES
from owencat.server import schema
from owencat.server.database import Database
from owencat.server.markup import has_bare_latex, to_html
from owencat.server.roster import RosterEntry, new_code, read_roster
from owencat.server.stored_tests import canonical_text, serialize


@dataclass(frozen=True)
class PreparedTest:
    """A test that is checked and rendered, but not yet stored."""

    exam: Exam
    files: dict[str, Path]
    """The paths of its media files, by the digest of their contents."""
    people: list[RosterEntry] | None


def prepare(exam: Exam) -> PreparedTest:
    """Render the questions and read the media and roster, so that none can fail during a test."""
    digests: dict[str, str] = {}

    def stored(media: Media) -> Media:
        """Name a file by its digest, since a name like right-answer.png would reveal the key."""
        if media.source not in digests:
            digests[media.source] = _checked_digest(Path(media.source))
        return replace(media, source=digests[media.source])

    def rendered(content: Content) -> Content:
        html = to_html(content.text, exam.giving.markdown)
        return Content(content.text, tuple(map(stored, content.media)), html)

    questions: dict[str, Question] = {}
    faults, undescribed = [], []
    for item, question in exam.questions.items():
        try:
            questions[item] = replace(
                question,
                stem=rendered(question.stem),
                context=question.context and rendered(question.context),
                options=tuple(map(rendered, question.options)),
            )
        except InputError as error:
            faults.append(f"item {item}: {error}")
        if any(m.kind == "image" and not m.description for c in question.contents for m in c.media):
            undescribed.append(item)
    try:
        to_html(exam.giving.instructions, exam.giving.markdown)
    except InputError as error:
        faults.append(f"instructions: {error}")
    refuse(exam.name, faults)
    if undescribed:
        notice(f"{exam.name}: a screen reader needs alt text for the images of {some(undescribed)}")
    if bare := [i for i, q in questions.items() if any(has_bare_latex(c.text) for c in q.contents)]:
        notice(rf"{exam.name}: {some(bare)}: LaTeX is shown as maths only between \( and \)")
    people = read_roster(exam.giving.roster, exam.test) if exam.giving.roster else None
    files = {digest: Path(path) for path, digest in digests.items()}
    return PreparedTest(replace(exam, questions=questions), files, people)


def _checked_digest(path: Path) -> str:
    try:
        if MEDIA_TYPES[path.suffix.lower()].startswith("image") and path.suffix.lower() != ".svg":
            with Image.open(path, formats=["PNG", "JPEG", "GIF", "WEBP"]) as image:
                image.load()
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except (OSError, Image.DecompressionBombError):
        raise InputError(f"{path} cannot be read as a {path.suffix} file; save it again") from None


def publish(database: Database, prepared: PreparedTest) -> int:
    """Store the test unless it is there already, and return the number of its version."""
    name, content = prepared.exam.name, serialize(prepared.exam)
    digest = hashlib.sha256(zlib.decompress(content)).hexdigest()
    tests, versions = schema.tests, schema.versions
    with database.setting_up() as connection:
        first = {"name": name, "version": 1, "examinees": 0, "revision": 0}
        connection.execute(database.insert(tests).on_conflict_do_nothing(), first)
        number = _find_version(connection, name, content, digest)
        if number is None:
            last = connection.scalar(select(func.max(versions.c.number)).filter_by(test=name))
            number = (last or 0) + 1
            row = {"test": name, "number": number, "digest": digest, "created": time.time()}
            connection.execute(versions.insert(), row | {"content": content})
        connection.execute(tests.update().filter_by(name=name).values(version=number))
        for key in prepared.files.keys() - set(connection.scalars(select(schema.media.c.digest))):
            path = prepared.files[key]
            row = {"digest": key, "type": MEDIA_TYPES[path.suffix.lower()]}
            connection.execute(schema.media.insert(), row | {"content": path.read_bytes()})
        if prepared.people is not None:
            _enrol(connection, name, prepared.people)
    return int(number)


def _find_version(connection: Connection, test: str, content: bytes, digest: str) -> int | None:
    """The number of the stored version that is the same test as this content, if there is one."""
    versions = schema.versions
    query = select(versions.c.number, versions.c.digest).filter_by(test=test)
    numbers: dict[str, int] = {
        row.digest: row.number for row in connection.execute(query.order_by(versions.c.number))
    }
    if digest in numbers:
        return numbers[digest]
    # An earlier release may have stored the same test in other words, under another digest.
    wanted = canonical_text(content)
    for number in reversed(numbers.values()):
        stored = select(versions.c.content).filter_by(test=test, number=number)
        if canonical_text(connection.execute(stored).scalar_one()) == wanted:
            return number
    return None


def _enrol(connection: Connection, test: str, people: list[RosterEntry]) -> None:
    """Make the stored roster match the file. Codes that were handed out stay valid."""
    roster = schema.roster
    known = connection.execute(select(roster.c.person, roster.c.code).filter_by(test=test))
    written = {person.code for person in people}
    codes = {person: code for person, code in known if code not in written}
    connection.execute(roster.delete().filter_by(test=test))
    rows = [
        {"test": test, "person": person.person, "name": person.name, **person.prior_columns}
        | {"code": person.code or codes.get(person.person) or new_code()}
        for person in people
    ]
    connection.execute(roster.insert(), rows)
