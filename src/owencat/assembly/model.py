"""A design's constraints as linear rows, with a 0–1 variable for each item and each passage."""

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
"""Computes a figure for the summary from a test's 0–1 vector and its items in order."""


class Order(NamedTuple):
    """A rule that items come in rising rank, through the whole test or within each passage."""

    name: str
    ranks: Integers
    within_passages: bool

    def passed_over(self, given: Integers, passage_of: Integers) -> Flags:
        """Flag the items that can no longer be given, because one of a higher rank has been."""
        counted: Flags = self.ranks != UNRANKED
        if self.within_passages and len(given):
            counted &= passage_of == passage_of[given[-1]]
        reached = self.ranks[given[counted[given]]].max(initial=0)
        return counted & np.less(self.ranks, int(reached))

    def count_out_of_order(self, given: Integers, passage_of: Integers) -> int:
        """Count the items that were given after one of a higher rank."""
        given = given[self.ranks[given] != UNRANKED]
        groups = passage_of[given] * self.within_passages
        runs = (self.ranks[given[groups == group]] for group in np.unique(groups))
        return sum(int((run < np.maximum.accumulate(run)).sum()) for run in runs)


@dataclass(frozen=True)
class Model:
    """The constraints that every test must meet."""

    matrix: sparse.csc_array
    lower: Floats
    upper: Floats
    shares: Floats
    """Where not NaN, the row's bounds are this share of the length, rounded down and up."""
    penalties: Floats
    """The penalty for missing each row by 1 if not all can be met. A hard row's is infinite."""
    constraint_of_row: Integers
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
        """The 0–1 vector of the test that has these items."""
        x = np.zeros(self.matrix.shape[1])
        passages = self.passages.of[items]
        x[items] = x[len(self.usable) + passages[passages != ALONE]] = 1
        return x

    def bounds(self, lengths: Lengths) -> tuple[Floats, Floats]:
        """Each row's bounds, in a test whose length is in this range."""
        # The share is NaN in rows that have none, and fmax and fmin leave those rows unchanged.
        lower = np.fmax(self.lower, np.floor(self.shares * lengths[0] + _ROUNDING))
        return lower, np.fmin(self.upper, np.ceil(self.shares * lengths[1] - _ROUNDING))

    def violations(self, items: Integers) -> Flags:
        """The rows that a test of just these items does not meet."""
        lower, upper = self.bounds((len(items), len(items)))
        totals = self.matrix @ self.vector(items)
        missed: Flags = (totals < lower - _ROUNDING) | (totals > upper + _ROUNDING)
        return missed

    def is_met_by(self, items: Integers) -> bool:
        """Whether a test of just these items meets every row."""
        return not self.violations(items).any()

    def program(
        self, objective: Floats, given: Integers, columns: Integers, lengths: Lengths
    ) -> Program:
        """Pose the search for the best test with the given items, using only these `columns`."""
        ones = np.ones(len(columns))
        x_lower = self.vector(given)[columns]
        matrix = self.matrix[:, columns]
        return Program(objective[columns], matrix, *self.bounds(lengths), x_lower, ones, ones > 0)

    def columns(self, items: Integers) -> Integers:
        """The variables of these items and of their passages."""
        return np.flatnonzero(self.vector(items))

    @cached_property
    def _kinds(self) -> Integers:
        """Number the items so that those with the same coefficients in every row are one kind."""
        mixed = self.matrix.T @ np.random.default_rng(0).random(self.matrix.shape[0])
        return np.unique(mixed, return_inverse=True)[1]

    @cached_property
    def _required_pools(self) -> list[Integers]:
        """For each row that calls for some of certain items or passages, the items concerned."""
        rows = self.matrix[np.flatnonzero((self.lower > 0) | (self.shares > 0))].tocsr()
        size, members = len(self.usable), self.passages.members
        return [
            np.concatenate([row[row < size], *(members[n - size] for n in row[row >= size])])
            for row in np.split(rows.indices, rows.indptr[1:-1])
        ]

    def shortlists(
        self, items: Integers, objective: Floats, given: Integers, length: int
    ) -> Iterator[Integers]:
        """Yield lists of candidates: in a large bank the most promising items, and then all."""
        places = length - len(given)
        # Among items of one kind, only the best few can be in the best test.
        items = items[np.lexsort((-objective[items], self._kinds[items]))]
        kinds = self._kinds[items]
        items = items[np.arange(len(items)) - np.searchsorted(kinds, kinds) < places]
        if len(items) > 2 * _SHORTLIST:
            ranked, of = items[np.argsort(-objective[items], kind="stable")], self.passages.of
            best = [ranked[np.isin(ranked, pool)][: 4 * places] for pool in self._required_pools]
            top = ranked[: _SHORTLIST // (5 if self.passages else 1)]
            few = np.concatenate([top, given, *best])
            in_their_passages = np.isin(of[items], of[few]) & (of[items] != ALONE)
            yield items[np.isin(items, few) | in_their_passages]
        yield items
