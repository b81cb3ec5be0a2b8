"""Batches of rows as their source gives them, so that a large table is never all held as text."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import polars as pl

from owencat.common.arrays import Integers

Coder = Callable[[pl.Series], Integers]


def plain_text(value: Any) -> str | None:
    """One Python value as it would stand in a cell."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float):
        return None if value != value else repr(value).removesuffix(".0")
    return None if value is None else str(value)


def as_text(cells: pl.Series) -> pl.Series:
    """Trimmed text, with null for a blank. The float 7.0 is `7`, as it is in a spreadsheet."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = pl.Series([plain_text(value) for value in cells.to_list()], dtype=pl.String)
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
    # Spreadsheets put an apostrophe before text that would be a formula, and so do we.
    return text.str.replace(r"^'('*[=+\-@])", "$1") if text.str.starts_with("'").any() else text


@dataclass(frozen=True)
class Rows:
    """A batch whose cells have one type and lie row after row, which suits very wide tables."""

    cells: pl.Series
    lines: Integers

    @classmethod
    def of(cls, rows: Sequence[Sequence[str | None]], lines: Sequence[int], width: int) -> "Rows":
        """Make a batch from Python rows, which are padded or cut to `width`."""
        flat = [cell for row in rows for cell in (*row[:width], *[None] * (width - len(row)))]
        return cls(pl.Series(flat, dtype=pl.String), np.array(lines, dtype=np.int64))

    def column(self, index: int) -> pl.Series:
        """One column, as it came."""
        return self.cells.gather_every(len(self.cells) // len(self.lines), index)

    def coded(self, indices: Sequence[int], code: Coder) -> Integers:
        """Rows × these columns, which are in rising order, with `code` applied to the cells."""
        if len(indices) * len(self.lines) == len(self.cells):
            return code(self.cells).reshape(len(self.lines), -1)
        wanted = np.zeros(len(self.cells) // len(self.lines), dtype=bool)
        wanted[list(indices)] = True
        cells = self.cells.filter(pl.Series(np.tile(wanted, len(self.lines))))
        return code(cells).reshape(len(self.lines), len(indices))


@dataclass(frozen=True)
class Columns:
    """Columns that each keep their own type."""

    frame: pl.DataFrame
    lines: Integers

    def column(self, index: int) -> pl.Series:
        """One column, as it came."""
        return self.frame.to_series(index)

    def coded(self, indices: Sequence[int], code: Coder) -> Integers:
        """Rows × these columns, with `code` applied to the cells."""
        return np.ascontiguousarray(np.array([code(self.column(index)) for index in indices]).T)


class Batch(Protocol):
    """Some rows of a table."""

    @property
    def lines(self) -> Integers:
        """The line or row that each came from."""

    def column(self, index: int) -> pl.Series:
        """One column, as it came."""

    def coded(self, indices: Sequence[int], code: Coder) -> Integers:
        """Rows × these columns, which are in rising order, with `code` applied to the cells."""


class Sheet(NamedTuple):
    """The form that every source is turned into: a header, if any, and repeatable batches."""

    header: list[str] | None
    width: int
    batches: Callable[[], Iterator[Batch]]
    unit: Literal["line", "row", "column"] = "row"
