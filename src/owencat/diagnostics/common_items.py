"""Statistics that need people to have had the same items: S-X², alpha and item-rest r."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from owencat.cat.summed_scores import with_items
from owencat.common.arrays import Flags, Floats, Integers
from owencat.diagnostics.posteriors import Posteriors, ratio

COMMON_SHARE = 0.8
HIGHEST_TOTAL = 1000
_FEWEST_ITEMS = 3
_SMALLEST_CELL = 1.0
_EVERYONE = 0.99  # With so many, ability cannot have chosen who finished the common items.
_TAILORED = 0.2  # in SDs of the scores


class CommonItems:
    """The items that most people answered, and the people who answered all of those.

    Attributes:
        obstacle: why summed scores cannot be compared between these people, if they cannot.
    """

    def __init__(self, posteriors: Posteriors) -> None:
        self.posteriors = posteriors
        people, items, weights = posteriors.people, posteriors.items, posteriors.weights
        takers = np.bincount(items, weights[people], len(posteriors.bank))
        self.items: Flags = takers >= COMMON_SHARE * weights.sum()
        common = self.items[items]
        self.totals = np.bincount(people, common * posteriors.scores, len(weights)).astype(int)
        self.weights = weights * (np.bincount(people, common, len(weights)) == self.items.sum())
        self.top = int((posteriors.bank.categories[self.items] - 1).sum())
        self.obstacle = None
        if self.items.sum() < _FEWEST_ITEMS or 2 * takers[self.items].sum() < takers.sum():
            self.obstacle = "too few items are common to most people"
        elif self.weights.sum() < _EVERYONE * weights.sum() and self._is_tailored(takers):
            self.obstacle = "which items people got depends on their ability"
        self.is_form = self.obstacle is None
        if self.is_form and 2 * self.weights.sum() < weights.sum():
            self.obstacle = "fewer than half of the people answered all the common items"

    def _is_tailored(self, takers: NDArray[Any]) -> bool:
        """Whether the other items' takers are abler or weaker than most, beyond chance."""
        posteriors, others = self.posteriors, ~self.items & (takers > 0)
        theta = posteriors.theta - np.average(posteriors.theta, weights=posteriors.weights)
        spread = np.average(theta**2, weights=posteriors.weights)
        by_answer = (posteriors.weights * theta)[posteriors.people]
        sums = np.bincount(posteriors.items, by_answer, len(takers))
        between = (sums[others] ** 2 / takers[others]).sum()
        return bool(between > spread * (4 * others.sum() + _TAILORED**2 * takers[others].sum()))

    def alpha(self) -> float:
        """Cronbach's, of the common items."""
        if self.obstacle:
            return np.nan
        posteriors, count = self.posteriors, self.items.sum()
        shares = self.weights / self.weights.sum()
        points = shares[posteriors.people] * posteriors.scores * self.items[posteriors.items]
        parts = points @ posteriors.scores - (np.bincount(posteriors.items, points) ** 2).sum()
        whole = shares @ (self.totals - shares @ self.totals) ** 2
        return float(count / (count - 1) * (1 - ratio(parts, whole)))

    def rest_correlations(self) -> Floats:
        """Of each item with the share of points that a person won on their other common items."""
        posteriors = self.posteriors
        bank, people, items = posteriors.bank, posteriors.people, posteriors.items
        if not self.is_form:
            return np.full(len(bank), np.nan)
        own, common = posteriors.scores.astype(float), self.items[items]
        won, most = own * common, (bank.categories[items] - 1) * common
        others = np.bincount(people, most)[people] - most
        rest = (np.bincount(people, won)[people] - won) / np.maximum(others, 1)
        weights = posteriors.weights[people] * (others > 0)
        count = np.bincount(items, weights, len(bank))
        x, y, xx, yy, xy = (
            ratio(np.bincount(items, weights * values, len(bank)), count)
            for values in (own, rest, own**2, rest**2, own * rest)
        )
        return ratio(xy - x * y, np.sqrt(np.maximum((xx - x**2) * (yy - y**2) - 1e-14, 0)))

    def s_x2(self, parameters: Integers) -> tuple[Floats, Floats, Floats]:
        """Orlando and Thissen's statistic, its df and its p, for items of any model.

        People are grouped by their total on the common items, which leaves out a pilot item's
        own score.
        """
        posteriors = self.posteriors
        chi2, df = np.full((2, len(posteriors.bank)), np.nan)
        if self.obstacle or self.top > HIGHEST_TOTAL:
            return chi2, df, df
        for size in np.unique(posteriors.bank.categories):
            items = np.flatnonzero(posteriors.bank.categories == size)
            chi2[items], df[items] = _pearson(*self._tables(items, size))
        df -= parameters
        chi2[df < 1] = df[df < 1] = np.nan
        return chi2, df, np.asarray(special.chdtrc(df, chi2))

    def _tables(self, items: Integers, size: int) -> tuple[Floats, Floats]:
        """Observed and expected counts: items × totals × categories."""
        posteriors = self.posteriors
        observed, joint = np.zeros((2, len(items), self.top + 1, size))
        rows = {item: row for row, item in enumerate(items.tolist())}
        common = np.flatnonzero(self.items).tolist()
        start = self._added(posteriors.prior[None], [item for item in common if item not in rows])
        asked = [item for item in common if item in rows]
        for item, rest in self._without_each(start, asked):
            for score, chances in enumerate(posteriors.chances(item)):
                joint[rows[item], score : score + len(rest), score] = rest @ chances
        whole = self._added(start, asked)
        for item, row in rows.items():
            if not self.items[item]:
                joint[row] = whole @ posteriors.chances(item).T
            for score, places in posteriors.answers_to(item, len(self.weights)):
                takers = posteriors.people[places]
                counts = np.bincount(self.totals[takers], self.weights[takers], self.top + 1)
                observed[row, :, score] = counts
        observed[(joint > 0).sum(axis=2) < 2] = 0  # The lowest and highest totals fix the answer.
        shares = np.nan_to_num(ratio(joint, joint.sum(axis=2, keepdims=True)))
        return observed, shares * observed.sum(axis=2, keepdims=True)

    def _added(self, totals: Floats, items: list[int]) -> Floats:
        """The chance of each total and ability, with more items."""
        return with_items(totals, map(self.posteriors.chances, items))

    def _without_each(self, totals: Floats, items: list[int]) -> Iterator[tuple[int, Floats]]:
        """Each item, and the totals with all the others. Halving makes it n log n additions."""
        if len(items) < 2:
            yield from ((item, totals) for item in items)
            return
        left, right = items[: len(items) // 2], items[len(items) // 2 :]
        yield from self._without_each(self._added(totals, right), left)
        yield from self._without_each(self._added(totals, left), right)


def _pooled(
    observed: Floats, expected: Floats, enough: Callable[[Floats], Flags]
) -> tuple[Floats, Floats]:
    """Add up neighbours along the second axis until each run's expected counts are enough."""
    runs = np.empty((len(expected), expected.shape[1]), dtype=int)
    closed, running = np.zeros(len(runs), dtype=int), np.zeros_like(expected[:, 0])
    for place in range(runs.shape[1]):
        runs[:, place] = closed
        running += expected[:, place]
        full = enough(running)
        closed += full
        running[full] = 0
    where = np.arange(len(runs))[:, None], np.minimum(runs, np.maximum(closed - 1, 0)[:, None])
    sums = np.zeros((2, *expected.shape))
    np.add.at(sums[0], where, observed)
    np.add.at(sums[1], where, expected)
    return sums[0], sums[1]


def _pearson(observed: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Pool thin totals, and then thin categories within each total, as Kang and Chen do."""
    items, _, size = observed.shape

    def has_two_cells(counts: Floats) -> Flags:
        below = np.cumsum(counts, axis=1)
        return np.asarray(np.minimum(below, below[:, -1:] - below).max(axis=1) >= _SMALLEST_CELL)

    observed, expected = (t.reshape(-1, size) for t in _pooled(observed, expected, has_two_cells))
    observed, expected = _pooled(observed, expected, lambda count: count >= _SMALLEST_CELL)
    chi2 = np.nansum(ratio((observed - expected) ** 2, expected).reshape(items, -1), axis=1)
    return chi2, np.maximum((expected > 0).sum(axis=1) - 1, 0).reshape(items, -1).sum(axis=1)
