"""Tables of results, written once for the terminal, the notebook and the report."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

from owencat.common.arrays import Floats
from owencat.common.errors import printable

MISSING = "–"
_MOST_LEVELS_CROSSED = 12


def figure(value: Any, digits: int = 3) -> str:
    """Format a value for a table, with a dash if it is missing."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return MISSING
    if isinstance(value, float):
        return f"{value:z,.{digits}f}"
    return f"{value:,}" if type(value) is int else str(value)


def percent(share: float | None) -> str:
    """Format a share as a percentage, with a dash if it is missing."""
    return MISSING if share is None or math.isnan(share) else f"{share:.1%}"


def for_json(values: Mapping[str, Any]) -> dict[str, Any]:
    """Replace NaN and infinity by None, because JSON cannot hold them."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }


def int_if_whole(value: float) -> float:
    """Turn a weighted count into an int if it is whole, so that it prints without decimals."""
    return int(value) if value.is_integer() else value


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in `1 item` or `1,000 items`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Number:
    """A cell with a format of its own, and perhaps its standard error. It aligns as a number."""

    value: float | None
    form: str = ".3f"
    error: float | None = None

    def __str__(self) -> str:
        if self.value is None or math.isnan(self.value):
            return MISSING
        text = format(self.value, re.sub(r"^\+?", r"\g<0>z", self.form))
        if not self.error or math.isnan(self.error):
            return text
        return f"{text} ± {self.error:{self.form.lstrip('+')}}"


@dataclass(frozen=True)
class Table:
    """A table of results. Without a header, each row is a name and its value.

    A cell is a string, an int, a float, a `Number` or None.
    """

    title: str
    header: Sequence[str] | None
    rows: Sequence[Sequence[Any]]
    note: str = ""
    digits: int = 3

    def records(self) -> list[dict[str, Any]]:
        """The rows as plain values, fit for JSON."""
        rows = ([c.value if isinstance(c, Number) else c for c in row] for row in self.rows)
        return [for_json(dict(zip(self.header or (), row, strict=True))) for row in rows]

    def _repr_html_(self) -> str:
        worded = [
            self.header is None or all(isinstance(cell, str) for cell in column)
            for column in zip(*self.rows, strict=True)
        ]

        def line(tag: str, cells: Sequence[Any]) -> str:
            shown = (
                f'<{tag} style="text-align:{"left" if words else "right"}">'
                f"{as_html(figure(cell, self.digits))}</{tag}>"
                for cell, words in zip(cells, worded, strict=False)
            )
            return f"<tr>{''.join(shown)}</tr>"

        caption = f"<caption>{as_html(self.title)}</caption>" if self.title else ""
        head = f"<thead>{line('th', self.header)}</thead>" if self.header else ""
        body = "\n".join(line("td", row) for row in self.rows)
        note = f'<p class="note">{as_html(self.note)}</p>' if self.note else ""
        return f"<table>{caption}{head}<tbody>{body}</tbody></table>{note}"


def cross_table(title: str, down: str, across: str, names: Sequence[str], shares: Floats) -> Table:
    """Cross two classifications of the same people. With too many levels, it has no rows."""
    rows = [
        [name, *(Number(share, ".1%") for share in row)]
        for name, row in zip(names, shares, strict=True)
    ]
    header = [down, *(f"{across}: {name}" for name in names)]
    return Table(title, header, rows if len(names) <= _MOST_LEVELS_CROSSED else [])


class Part(NamedTuple):
    """One table or open question of the papers, with what we found about it."""

    title: str
    findings: list[str]
    table: Table


def as_html(text: str) -> str:
    """Escape text, so that a page shows it and never reads it as markup."""
    return escape(printable(text))


def for_notebook(findings: Sequence[str], tables: Sequence[Table]) -> str:
    """Make the HTML that a result's `_repr_html_` returns."""
    sentences = [f"<p>{as_html(finding)}</p>" for finding in findings]
    return "\n".join([*sentences, *(table._repr_html_() for table in tables if table.rows)])
