"""People's own reports, made from the database by the code that `owencat report` uses."""

import io
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

from owencat.api.exam import Exam
from owencat.cat.abilities import COMPOSITE
from owencat.common.errors import InputError
from owencat.reports.person.documents import document, file_names, pages
from owencat.reports.person.sittings import (
    Report,
    Sitting,
    column_of,
    history_of,
    is_same_person,
)
from owencat.server.priors import earlier_results
from owencat.server.records import Records
from owencat.server.schema import attempts
from owencat.server.stored_attempt import StoredAttempt
from owencat.studies.change import ONLY_ABILITY

T = TypeVar("T")

_ROUNDED_THETA = 0.006  # A roster may have been typed with two decimals.


def _giving_way(work: Iterable[T]) -> Iterator[T]:
    """Let go of Python's lock between pieces of work, so that answers need not wait for it."""
    for piece in work:
        yield piece
        time.sleep(0)


def _abilities(exam: Exam) -> list[str]:
    composite = [COMPOSITE] if exam.test.design.composite else []
    return [*exam.test.bank.dimensions, *composite] or [ONLY_ABILITY]


def _sittings(records: Records, *filters: Any) -> Iterator[tuple[StoredAttempt, Sitting]]:
    for chunk in records.chunks(*filters):
        scored = [stored for stored in chunk if not stored.exam.giving.pilot]
        for stored, row in _giving_way(zip(scored, records.results(scored), strict=True)):
            yield stored, Sitting.of(row, _abilities(stored.exam), stored.exam.title)


def reports_of(records: Records, earlier: Sequence[Records], person: str | None) -> list[Report]:
    """The report of one person, or everyone's in order of name. A pilot's attempts have none.

    `earlier` has the tests that the administrator knows to be earlier sittings of this one.
    """
    filters = [] if person is None else [attempts.c.person == person]
    others: dict[str | None, list[Sitting]] = {}
    for test in earlier:
        if set(_abilities(test.exam)) & set(_abilities(records.exam)) <= {COMPOSITE}:
            raise InputError(f"{test.test} does not measure the same abilities as {records.test}.")
        for _, sitting in _sittings(test, *filters):
            others.setdefault(sitting.id, []).append(sitting)
    reports = []
    for stored, sitting in _sittings(records, *filters):
        own = [other for other in others.get(sitting.id, ()) if _came_before(other, sitting)]
        history = history_of(sitting, own)
        for stated in history_of(sitting, [_stated_sitting(stored)]):
            if not any(_is_copy(stated, other) for other in history):
                history.append(stated)
        reports.append(Report(sitting, stored.exam.test.design, stored.exam.title, history))
    return sorted(reports, key=lambda own: str(own.sitting.name or own.sitting.id).casefold())


def _came_before(other: Sitting, sitting: Sitting) -> bool:
    return not other.is_after(sitting) and is_same_person(other, sitting)


def _stated_sitting(stored: StoredAttempt) -> Sitting:
    """The earlier result that the roster, or the request to start, gave for this attempt."""
    abilities = stored.exam.test.bank.dimensions or [ONLY_ABILITY]
    row = {
        column_of(figure, ability): value
        for ability, result in zip(
            abilities, earlier_results(stored.exam.test, stored.row), strict=True
        )
        for figure, value in zip(("theta", "se"), result, strict=True)
    }
    return Sitting.of(row, abilities, "Earlier result")


def _is_copy(stated: Sitting, other: Sitting) -> bool:
    """Whether a roster's result was copied from this sitting, as it is from an export."""
    pairs = [(score, other.scores[name]) for name, score in stated.scores.items() if score]
    return all(
        theirs and math.isclose(own.theta, theirs.theta, abs_tol=_ROUNDED_THETA)
        for own, theirs in pairs
    )


def as_html(reports: Sequence[Report]) -> bytes:
    """One document with everyone's pages."""
    return document(reports[0].title, _giving_way(pages(reports)))


def as_zip(reports: Sequence[Report]) -> bytes:
    """An archive with a file for each person."""
    content, parts = io.BytesIO(), list(_giving_way(pages(reports)))
    with ZipFile(content, "w", ZIP_DEFLATED) as archive:
        for name, report, page in zip(file_names(reports), reports, parts, strict=True):
            archive.writestr(name, document(report.title, [page]))
    return content.getvalue()
