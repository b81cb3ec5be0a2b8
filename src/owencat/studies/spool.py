"""What a comparison needs of each simulated person, kept in a temporary file and not in memory."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile

import numpy as np

from owencat.cat.results import Rows
from owencat.common.arrays import Floats, Integers
from owencat.studies.tally import per_person

_BYTES_IN_MEMORY = 2**23
_AT_ONCE = 2**15
_BINS = 2**20


class Spool:
    """A watcher of a simulation. It gives the people back in order, as often as it is asked.

    A person is a record of the values of `per_person`, their estimate `theta` and its `truth`. With
    several abilities, those are in a spool for each, and this one has only the tests' lengths.
    """

    def __init__(self, abilities: int = 0) -> None:
        # The spools of several abilities share the memory that a single one would have.
        self._abilities, shares = abilities, abilities or 1
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY // shares)  # noqa: SIM115
        self._at_once = _AT_ONCE // shares
        self._record: np.dtype[np.void] = np.dtype([])
        self._lowest, self._highest = np.inf, -np.inf
        self.people = 0
        self.measures: dict[str, Spool] = {}

    def __call__(self, rows: Rows) -> None:
        """Add these people."""
        truth = rows.abilities
        assert truth is not None
        for name, own in rows.measures().items():
            if name not in self.measures:
                self.measures[name] = Spool(self._abilities)
            self.measures[name](own)
        values = {"items": rows.outcomes["items"]}
        if not self.measures:
            values = per_person(rows.outcomes, truth, rows.scoring.cuts)
            values |= {"theta": rows.outcomes["theta"], "truth": truth}
        self._record = np.dtype([(name, column.dtype) for name, column in values.items()])
        self._file.write(np.rec.fromarrays(list(values.values()), self._record).tobytes())
        self._lowest, self._highest = (
            truth.min(initial=self._lowest),
            truth.max(initial=self._highest),
        )
        self.people += len(rows)

    def __iter__(self) -> Iterator[np.ndarray]:
        """Yield the people in batches, which are of the same sizes in every spool."""
        size = self._at_once * self._record.itemsize
        for start in range(0, self.people * self._record.itemsize, size):
            self._file.seek(start)
            yield np.frombuffer(self._file.read(size), self._record)

    def close(self) -> None:
        """Delete the files."""
        for own in self.measures.values():
            own.close()
        self._file.close()

    def abilities(self, most: int) -> Floats:
        """Everyone's true ability or, if there are too many, some evenly through the ranks."""
        if self.people <= most:
            return np.concatenate([batch["truth"] for batch in self])
        return self._at_ranks(((np.arange(most) + 0.5) * self.people / most).astype(np.int64))

    def _at_ranks(self, ranks: Integers) -> Floats:
        """A histogram shows which narrow bins hold these ranks, and only those are sorted."""

        def bins(truth: Floats) -> Integers:
            shares = (truth - self._lowest) / (self._highest - self._lowest or 1)
            return np.asarray(shares * (_BINS - 1), dtype=np.int32)

        counts, wanted = np.zeros(_BINS, dtype=np.int64), np.zeros(_BINS, dtype=bool)
        for batch in self:
            np.add.at(counts, bins(batch["truth"]), 1)
        holders = np.searchsorted(np.cumsum(counts), ranks, side="right")
        wanted[holders], passed = True, counts
        passed[wanted] = 0
        # On a grid, everyone is in those bins, so equal abilities are counted and not listed.
        truths = (batch["truth"] for batch in self)
        found = [np.unique(truth[wanted[bins(truth)]], return_counts=True) for truth in truths]
        values, repeats = map(np.concatenate, zip(*found, strict=True))
        order, among_wanted = np.argsort(values), ranks - np.cumsum(passed)[holders]
        places = np.searchsorted(np.cumsum(repeats[order]), among_wanted, side="right")
        return np.asarray(values[order[places]])
