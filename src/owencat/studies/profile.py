"""A study's statistics at each level of ability, in memory that does not grow with the study."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from owencat.cat.records import Z95
from owencat.cat.results import Rows
from owencat.common.arrays import Floats, Integers
from owencat.common.display import Number, Table, for_notebook
from owencat.common.errors import InputError, some
from owencat.studies.study import Study
from owencat.studies.tally import per_person, pick_measure, true_levels

SAMPLE = 1500
FEWEST_IN_A_TAIL = 30
_MOST_CELLS = 2048
_MOST_GRID_POINTS = 61
_GOLDEN = (math.sqrt(5) - 1) / 2

# Each statistic's label and number format, for tables and plots.
STATISTICS = {
    "items": ("Items", ".2f"),
    "validity": ("Validity", ".3f"),
    "rmse": ("RMSE", ".3f"),
    "bias": ("Bias", "+.3f"),
    "se": ("Mean SE", ".3f"),
    "coverage": ("Coverage", ".1%"),
    "accuracy": ("Right decisions", ".1%"),
}
SHARES = ("coverage", "accuracy")


class Levels(NamedTuple):
    """Statistics of groups of people, with their Monte Carlo standard errors."""

    ability: Floats
    """Each group's mean true ability in a simulation, and otherwise its mean estimate."""
    people: Floats
    """How many people each group has."""
    values: dict[str, Floats]
    """Each statistic's value in each group, by a name such as rmse."""
    errors: dict[str, Floats]
    """The standard errors of those values."""

    def interval(self, name: str) -> tuple[Floats, Floats]:
        """The 95% interval. A share gets Wilson's interval, which keeps a width at 100%."""
        centre, margin = self.values[name], Z95 * self.errors[name]
        if name in SHARES:
            extra = Z95**2 / self.people
            margin = np.sqrt(extra * (centre * (1 - centre) + extra / 4)) / (1 + extra)
            centre = (centre + extra / 2) / (1 + extra)
        return centre - margin, centre + margin


def _sum_by_key(keys: Integers, sums: Floats) -> tuple[Integers, Floats]:
    """Add up the columns of `sums` that have the same key."""
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.array([np.bincount(places, row) for row in sums])


class Profile:
    """How well a study measured at each level of ability, in memory that does not grow.

    Pass one among a study's `watchers`, or make it afterwards with `Profile.of`. With several
    abilities, `dimension` gives the profile of each. For one person's scores, see `plot_profile`.
    """

    def __init__(self) -> None:
        self.simulated = False
        self.sample = np.empty((2, 0))
        """The abilities and estimates of up to SAMPLE people, spread through the study."""
        self.decisions = np.zeros((1, 1), dtype=np.int64)
        """People by true level (rows) and by decision (columns)."""
        self.measures: dict[str, Profile] = {}
        """With several abilities: the profile of each, and of any composite."""
        self._ranks: Floats = np.empty(0)
        self._names: list[str] = []
        # Sums are kept for narrow cells of ability, which are widened when there are too many. The
        # rows hold the count, then ability and each statistic, and then their squares.
        self._width = 2.0**-10
        self._cells: Integers = np.empty(0, dtype=np.int64)
        self._cell_sums = np.empty((0, 0))

    @classmethod
    def of(cls, study: Study) -> Profile:
        """Make the profile of a study that kept each person's result."""
        profile = cls()
        profile(study.rows)
        return profile

    def dimension(self, name: str) -> Profile:
        """Return the profile of one of several abilities, or of their `composite`."""
        return pick_measure(self.measures, name)

    @property
    def _sums(self) -> Floats:
        if self.measures:
            raise InputError(
                f"this profile is of {some(list(self.measures))}; take one with dimension(name)"
            )
        if not self:
            raise InputError("nobody in this profile has a score")
        return self._cell_sums

    def __bool__(self) -> bool:
        """Whether it holds anyone who has a score."""
        return len(self._cells) > 0 or any(self.measures.values())

    def __call__(self, rows: Rows) -> None:
        """Add these people."""
        self.simulated = rows.abilities is not None
        for name, own in rows.measures().items():
            self.measures.setdefault(name, Profile())(own)
        if self.measures:
            return
        theta = rows.outcomes["theta"]
        ability = theta if rows.abilities is None else rows.abilities
        scored = ~np.isnan(theta)
        if rows.weights is not None:
            scored &= rows.weights > 0
        if not scored.any():
            return
        values = per_person(rows.outcomes, rows.abilities, rows.scoring.cuts)
        self._names = list(values)
        terms = np.array([np.ones(len(rows)), ability, *values.values()])
        terms = terms if scored.all() else terms[:, scored]
        cells = np.floor(terms[1] / self._width).astype(np.int64)
        terms = np.concatenate([terms, terms[1:] ** 2])
        if rows.weights is not None:
            terms *= rows.weights[scored]
        self._add(*_sum_by_key(cells, terms))
        self._take_sample(rows.first + np.flatnonzero(scored), ability[scored], theta[scored])
        if "accuracy" in values:
            count = len(rows.scoring.cuts) + 1
            pairs = true_levels(rows.scoring.cuts, ability) * count
            found = np.bincount((pairs + rows.outcomes["decision"])[scored], minlength=count**2)
            self.decisions = self.decisions + found.reshape(count, count)

    def _add(self, cells: Integers, sums: Floats) -> None:
        if self:
            cells, sums = _sum_by_key(np.append(self._cells, cells), np.hstack([self._sums, sums]))
        while len(cells) > _MOST_CELLS:
            self._width *= 2
            cells, sums = _sum_by_key(cells >> 1, sums)
        self._cells, self._cell_sums = cells, sums

    def _take_sample(self, numbers: Integers, ability: Floats, theta: Floats) -> None:
        """Keep the people whose numbers, times the golden ratio, have the smallest fractions.

        This spreads the sample evenly, even if abilities repeat on a grid or the file is sorted.
        """
        ranks: Floats = numbers.astype(np.float64) * _GOLDEN % 1
        new = ranks < (self._ranks[-1] if len(self._ranks) == SAMPLE else 1)
        ranks = np.append(self._ranks, ranks[new])
        kept = np.argsort(ranks, kind="stable")[:SAMPLE]
        self._ranks = ranks[kept]
        self.sample = np.hstack([self.sample, [ability[new], theta[new]]])[:, kept]

    @property
    def spread(self) -> tuple[float, float]:
        """The mean and SD of ability."""
        totals = self._sums.sum(axis=1) / self._sums[0].sum()
        return float(totals[1]), math.sqrt(max(totals[len(self._names) + 2] - totals[1] ** 2, 0))

    @property
    def distribution(self) -> tuple[Floats, Floats]:
        """Finely spaced abilities, and the share of people at each."""
        return self._sums[1] / self._sums[0], self._sums[0] / self._sums[0].sum()

    def overall(self) -> Levels:
        """Return the statistics of everyone, as one group."""
        return self._levels(self._sums.sum(axis=1, keepdims=True))

    def by_ability(self) -> Levels:
        """Return the statistics at each level of ability.

        If the abilities lie on a grid, each of its points is a group. Otherwise the groups are
        bands about half an SD wide, and the thin bands in each tail are pooled.
        """
        people = self._sums[0]
        if self.simulated and len(people) <= _MOST_GRID_POINTS and people.min() > 1:
            return self._levels(self._sums)
        cells_wide = 2 ** max(round(math.log2(max(self.spread[1] / 2 / self._width, 1))), 1)
        bands = (self._cells + cells_wide // 2) // cells_wide
        below, tail = np.cumsum(people), min(FEWEST_IN_A_TAIL, people.sum() / 2)
        low = bands[np.searchsorted(below, tail)]
        high = bands[np.searchsorted(below[:-1], below[-1] - tail, "right")]
        return self._levels(_sum_by_key(np.clip(bands, low, high), self._sums)[1])

    def _levels(self, sums: Floats) -> Levels:
        people = sums[0]
        means, squares = np.split(sums[1:] / people, 2)
        with np.errstate(invalid="ignore", divide="ignore"):
            variance = squares - means**2
            # A variance this small is only rounding error.
            variance[variance < 1e-12 * squares] = 0
            standard_errors = np.sqrt(variance / (people - 1))
            standard_errors[:, people <= 1] = np.nan
            values = dict(zip(self._names, means[1:], strict=True))
            errors = dict(zip(self._names, standard_errors[1:], strict=True))
            if self.simulated:
                values["rmse"] = np.sqrt(values["rmse"])
                errors["rmse"] = errors["rmse"] / (2 * values["rmse"])
        return Levels(means[0], people, values, errors)

    def table(self, whose: str = "") -> Table:
        """The statistics by ability, and then of everyone. `whose` names one of several."""
        names = [name for name in STATISTICS if name in self._names]

        def line(levels: Levels, n: int) -> list[Number]:
            return [Number(levels.people[n], ",.0f")] + [
                Number(levels.values[name][n], STATISTICS[name][1], levels.errors[name][n])
                for name in names
            ]

        levels = self.by_ability()
        rows = [[Number(at, "+.2f"), *line(levels, n)] for n, at in enumerate(levels.ability)]
        return Table(
            f"By {'true' if self.simulated else 'estimated'} theta{whose and f' on {whose}'}",
            ["Theta", "People", *(STATISTICS[name][0] for name in names)],
            [*rows, ["All", *line(self.overall(), 0)]],
            "Theta is the group's mean. ± is one "
            f"{'Monte Carlo ' if self.simulated else ''}standard error.",
        )

    def _repr_html_(self) -> str | None:
        profiles = self.measures or {"": self}
        return for_notebook([], [own.table(name) for name, own in profiles.items() if own]) or None
