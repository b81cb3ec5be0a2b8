"""Answers as they were written, before scoring. Each spelling is held as a small integer token."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from owencat.common.arrays import Flags, Integers
from owencat.common.errors import InputError, some
from owencat.io.batches import Batch, as_text
from owencat.io.tables import Table, has_value

Tokens = NDArray[np.int16]

# The tokens below BLANK are the whole numbers from -128 to 127.
ZERO, BLANK = 128, 256
MOST_SPELLINGS = 30_000
MOST_CELLS = 4_000_000_000


class Vocabulary:
    """Every spelling met in a table's answers."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.words = [*map(str, range(-ZERO, ZERO)), ""]
        self._tokens = {word: token for token, word in enumerate(self.words)}

    def token(self, word: str | None) -> int:
        """The token of a spelling, in any letter case; 1.0 is 1."""
        word = (word or "").strip().replace("−", "-")
        if re.fullmatch(r"[-+]?[0-9]{1,9}([.,][0-9]{0,30})?([eE][-+]?0[0-9]?)?", word):
            word = repr(float(word.replace(",", ".")) + 0.0).removesuffix(".0")
        if word.casefold() not in self._tokens:
            if len(self.words) > MOST_SPELLINGS:
                raise InputError(
                    f"{self.name}: over {MOST_SPELLINGS:,} spellings, such as {word!r:.60}; "
                    "name the columns that are not items with --carry"
                )
            self._tokens[word.casefold()] = len(self.words)
            self.words.append(word)
        return self._tokens[word.casefold()]

    def tokens(self, cells: pl.Series) -> Tokens:
        """Give each cell its token. Most are small whole numbers, which are converted in bulk."""
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        elif not (cells.dtype.is_integer() or cells.dtype in (pl.String, pl.Boolean)):
            cells = as_text(cells)
        small = cells.cast(pl.Int8, strict=False)
        if cells.dtype.is_float():
            small = small.set((small != cells).fill_null(False), None)
        tokens: Tokens = small.cast(pl.Int16).fill_null(BLANK - ZERO).to_numpy() + np.int16(ZERO)
        if small.null_count() > cells.null_count():
            others = small.is_null() & cells.is_not_null()
            words = cells.filter(others).cast(pl.String)
            distinct = words.unique(maintain_order=True)
            known = np.array([self.token(word) for word in distinct], dtype=np.int16)
            places = words.cast(pl.Enum(distinct)).to_physical().to_numpy()
            tokens[others.to_numpy()] = known[places]
        return tokens


@dataclass
class Answers:
    """Unscored answers, wide or long, laid out as `Responses` will be."""

    table: Table
    vocabulary: Vocabulary
    item_ids: tuple[str, ...]
    items: NDArray[np.int32]
    tokens: Tokens
    lines: Integers
    """The line of each row of `tokens`."""
    people: pl.DataFrame | None
    person_lines: Integers
    starts: NDArray[np.int64] | None = None
    faults: list[str] = field(default_factory=list)

    def place(self, cell: int) -> str:
        """Where a cell of the flattened `tokens` is, for a message."""
        row, column = divmod(cell, len(self.items)) if self.starts is None else (cell, cell)
        return f"{self.table.unit} {self.lines[row]}, item {self.item_ids[self.items[column]]}"

    def blocks(self) -> Iterator[tuple[slice, Tokens, NDArray[np.int32]]]:
        """Yield rows with their tokens and items, in blocks that keep working arrays small."""
        step = max((1 << 18) // (len(self.items) if self.starts is None else 1), 1)
        for start in range(0, len(self.tokens), step):
            rows = slice(start, start + step)
            yield rows, self.tokens[rows], self.items if self.starts is None else self.items[rows]


def wanted_batches(table: Table, wanted: dict[str, str]) -> Iterator[tuple[Batch, Flags]]:
    """Each batch, and which of its rows have the wanted values."""
    places = {table.columns.index(table.need(name)): value for name, value in wanted.items()}
    found, cells = False, 0
    for batch in table.batches():
        if (cells := cells + len(batch.lines) * len(table.columns)) > MOST_CELLS:
            raise InputError(f"{table.name}: at most {MOST_CELLS:,} cells are read; split it")
        kept = np.ones(len(batch.lines), dtype=bool)
        for place, value in places.items():
            kept &= has_value(as_text(batch.column(place)), value)
        found |= bool(kept.any())
        yield batch, kept
    if not found:
        which = some([f"{name} = {value}" for name, value in wanted.items()])
        raise InputError(f"{table.name}: no row has {which or 'answers'}")


def text_columns(table: Table, batch: Batch, columns: Sequence[str]) -> pl.DataFrame:
    """Some columns of a batch, as trimmed text."""
    return pl.DataFrame({c: as_text(batch.column(table.columns.index(c))) for c in columns})
