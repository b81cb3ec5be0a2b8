"""The bulk of a large text file: cells stay bytes, and only distinct answers become text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from owencat.common.arrays import Integers
from owencat.io import cells
from owencat.io.batches import Coder

_SLOTS = 1 << 16


@dataclass(frozen=True)
class Spans:
    """A batch of rows, as where each cell starts and stops in UTF-8 bytes."""

    data: Integers
    starts: Integers
    stops: Integers
    lines: Integers

    @classmethod
    def of(cls, chunk: str, separator: str, width: int, before: int) -> "Spans | None":
        """The rows of whole lines that follow line `before`; None if any row is irregular."""
        data = np.frombuffer((chunk.removesuffix("\n") + "\n").encode(), dtype=np.uint8)
        starts, stops, lines = np.empty((3, len(data) + 1), dtype=np.int32)
        rows = cells.split(data, ord(separator), width, starts, stops, lines)
        if rows == cells.IRREGULAR:
            return None
        starts, stops = (places[: rows * width].reshape(rows, width) for places in (starts, stops))
        return cls(data, starts, stops, lines[:rows].astype(np.int64) + before)

    def column(self, index: int) -> pl.Series:
        """One column, as it came."""
        return self._texts(self.starts[:, index].copy(), self.stops[:, index].copy())

    def coded(self, indices: Sequence[int], code: Coder) -> Integers:
        """Rows × these columns, with `code` applied to the cells."""
        numbers = np.empty((len(self.lines), len(indices)), dtype=np.int32)
        slots = np.zeros(_SLOTS, dtype=np.int32)
        firsts = np.empty((2, numbers.size), dtype=np.int32)
        columns = np.asarray(indices, dtype=np.int64)
        count = cells.number(self.data, self.starts, self.stops, columns, slots, firsts, numbers)
        return code(self._texts(firsts[0, :count], firsts[1, :count])).take(numbers)

    def _texts(self, starts: Integers, stops: Integers) -> pl.Series:
        joined = np.empty(int((stops - starts).sum()) + len(starts), dtype=np.uint8)
        cells.join(self.data, starts, stops, joined)
        return pl.Series([joined.tobytes().decode()]).str.split("\n")[0][:-1]  # type: ignore[no-any-return]
