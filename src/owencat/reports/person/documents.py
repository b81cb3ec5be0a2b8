"""People's pages as self-contained HTML: all in one document, or a file for each person."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment

from owencat.common.errors import notice, printable, some
from owencat.reports.person.changes import directions_of
from owencat.reports.person.sheet import fitted_sheet
from owencat.reports.person.sittings import Report

_LONGEST_STEM = 40


@cache
def _macros() -> Any:
    def shown(value: Any) -> Any:
        return printable(re.sub(r"[\t\r\n]", " ", value)) if type(value) is str else value

    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=shown)
    return environment.from_string((files(__package__) / "sheet.html").read_text("utf-8")).module


def pages(reports: Sequence[Report]) -> Iterator[str]:
    """Each person's page, as a part of a document."""
    directions, overfull = directions_of(reports), []
    for report in reports:
        sheet = fitted_sheet(report, directions)
        if not sheet.type_size.fits:
            overfull.append(report.sitting.id or "the report")
        yield str(_macros().page(sheet))
    if overfull:
        notice(f"These reports hold so much that they may print on two pages: {some(overfull)}")


def document(title: str, parts: Iterable[str]) -> bytes:
    """A whole HTML file of these pages. It runs no script, and loads nothing."""
    text = "".join([_macros().opening(title), *parts, _macros().closing()])
    return text.encode(errors="replace")


def file_names(reports: Sequence[Report]) -> list[str]:
    """A name for each person's file, which any disk accepts and tells from the others.

    It holds the id. If that had to be altered, or differs from another only in its letter case, a
    digest of the id follows it. No id's own letters can be mistaken for that, as they have no `~`.
    """
    ids = [report.sitting.id or "" for report in reports]
    stems = [re.sub(r"[^\w@.-]+", "-", person)[:_LONGEST_STEM] for person in ids]
    on_disk = [unicodedata.normalize("NFKC", stem).upper().casefold() for stem in stems]
    uses, names = Counter(on_disk), []
    for person, stem, spelling in zip(ids, stems, on_disk, strict=True):
        if stem != person or uses[spelling] > 1:
            stem += "~" + hashlib.sha256(person.encode()).hexdigest()[:16]
        # The prefix keeps names from being hidden, or taken for a flag or for a device of Windows.
        names.append(f"report-{stem}.html" if stem else "report.html")
    return names
