"""A design's constraints as linear rows, over a 0 or 1 for each item and then each passage."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from owencat.assembly.passages import ALONE, Passages
from owencat.assembly.solver import Program
from owencat.cat.chooser import Target
from owencat.common.arrays import Flags, Floats, Integers

LENGTH_ROW = 0
UNRANKED = -1
_SHORTLIST = 2000
_ROUNDING = 1e-6

Lengths = tuple[int, int]
Measure = Callable[[Floats, Integers], float]
"""A figure for the summary, from a test as a vector and as its items in order."""


class Order(NamedTuple):
    """Items come in rising rank: through the test, or afresh in each passage."""

    name: str
    ranks: Integers
    within_passages: bool

    def behind(self, given: Integers, passage_of: Integers) -> Flags:
        """The items whose turn has passed."""
        counted: Flags = self.ranks != UNRANKED
        if self.within_passages and len(given):
            counted &= passage_of == passage_of[given[-1]]
        reached = self.ranks[given[counted[given]]].max(initial=0)
        return counted & np.less(self.ranks, int(reached))

    def lapses(self, given: Integers, passage_of: Integers) -> int:
        """How many items came after their turn."""
        given = given[self.ranks[given] != UNRANKED]
        groups = passage_of[given] * self.within_passages
        runs = (self.ranks[given[groups == group]] for group in np.unique(groups))
        return sum(int((run < np.maximum.accumulate(run)).sum()) for run in runs)


@dataclass(frozen=True)
class Model:
    """What every test must keep to."""

    matrix: sparse.csc_array
    lower: Floats
    upper: Floats
    shares: Floats
    """Where not NaN, the row's bounds are this share of the length, rounded down and up."""
    prices: Floats
    """The cost of missing a row by 1, when something must give. Infinite if it never may."""
    owners: Integers
    """Each row's constraint, as a place in `names`; −1 if it only ties items to passages."""
    names: list[str]
    passages: Passages
    orders: list[Order]
    usable: Flags
    excluded: Flags
    """The items that the blueprint rules out by name."""
    enemies: list[list[int]]
    targets: list[tuple[Target, Measure]]

    def vector(self, items: Integers) -> Floats:
        """The test that has these items."""
        x = np.zeros(self.matrix.shape[1])
        passages = self.passages.of[items]
        x[items] = x[len(self.usable) + passages[passages != ALONE]] = 1
        return x

    def bounds(self, lengths: Lengths) -> tuple[Floats, Floats]:
        """Each row's bounds, in a test whose length is in this range."""
        # The functions that ignore NaN leave the other rows as they are.
        lower = np.fmax(self.lower, np.floor(self.shares * lengths[0] + _ROUNDING))
        return lower, np.fmin(self.upper, np.ceil(self.shares * lengths[1] - _ROUNDING))

    def misses(self, items: Integers) -> Flags:
        """The rows that a test of just these items does not meet."""
        lower, upper = self.bounds((len(items), len(items)))
        totals = self.matrix @ self.vector(items)
        missed: Flags = (totals < lower - _ROUNDING) | (totals > upper + _ROUNDING)
        return missed

    def kept_by(self, items: Integers) -> bool:
        """Whether a test of just these items meets every row."""
        return not self.misses(items).any()

    def program(
        self, worth: Floats, given: Integers, columns: Integers, lengths: Lengths
    ) -> Program:
        """The best test that has the given items, with every variable but `columns` held at 0."""
        ones = np.ones(len(columns))
        least = self.vector(given)[columns]
        matrix = self.matrix[:, columns]
        return Program(worth[columns], matrix, *self.bounds(lengths), least, ones, ones > 0)

    def columns(self, items: Integers) -> Integers:
        """The variables of these items and of their passages."""
        return np.flatnonzero(self.vector(items))

    @cached_property
    def _kinds(self) -> Integers:
        """The same number for items that no row tells apart."""
        mixed = self.matrix.T @ np.random.default_rng(0).random(self.matrix.shape[0])
        return np.unique(mixed, return_inverse=True)[1]

    @cached_property
    def _wanted(self) -> list[Integers]:
        """For each row that calls for some of certain items or passages, the items concerned."""
        rows = self.matrix[np.flatnonzero((self.lower > 0) | (self.shares > 0))].tocsr()
        size, members = len(self.usable), self.passages.members
        return [
            np.concatenate([row[row < size], *(members[n - size] for n in row[row >= size])])
            for row in np.split(rows.indices, rows.indptr[1:-1])
        ]

    def shortlists(
        self, items: Integers, worth: Floats, given: Integers, length: int
    ) -> Iterator[Integers]:
        """Items to finish a test from: in a large bank the likeliest first, and then all."""
        places = length - len(given)
        # Of items that no row tells apart, only the best few can be in the best test.
        items = items[np.lexsort((-worth[items], self._kinds[items]))]
        kinds = self._kinds[items]
        items = items[np.arange(len(items)) - np.searchsorted(kinds, kinds) < places]
        if len(items) > 2 * _SHORTLIST:
            ranked, of = items[np.argsort(-worth[items], kind="stable")], self.passages.of
            best = [ranked[np.isin(ranked, wanted)][: 4 * places] for wanted in self._wanted]
            few = np.concatenate(
                [ranked[: _SHORTLIST // (5 if self.passages else 1)], given, *best]
            )
            yield items[np.isin(items, few) | (np.isin(of[items], of[few]) & (of[items] != ALONE))]
        yield items
