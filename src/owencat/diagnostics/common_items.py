"""Statistics that need people to have had the same items: S-X², alpha and item-rest r."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from owencat.cat.summed_scores import with_items
from owencat.cat.unordered import category_points
from owencat.common.arrays import Flags, Floats, Integers
from owencat.diagnostics.posteriors import Posteriors, ratio

COMMON_SHARE = 0.8
HIGHEST_TOTAL = 1000
_FEWEST_ITEMS = 3
_SMALLEST_CELL = 1.0
# If this share of people answered all the common items, they cannot be a select group.
_NEARLY_EVERYONE = 0.99
# An item is tailored if its examinees' mean is about this many SDs from everyone's.
_TAILORED_SHIFT = 0.2


class CommonItems:
    """The items that most people answered, and the people who answered all of those.

    Attributes:
        items: which of the bank's items are common.
        totals: each person's summed score on the common items.
        weights: each person's weight, or 0 if they did not answer all the common items.
        obstacle: why summed scores cannot be compared between these people, if they cannot.
    """

    def __init__(self, posteriors: Posteriors) -> None:
        self.posteriors = posteriors
        people, items, weights = posteriors.people, posteriors.items, posteriors.weights
        answer_counts = np.bincount(items, weights[people], len(posteriors.bank))
        self.items: Flags = answer_counts >= COMMON_SHARE * weights.sum()
        common = self.items[items]
        self.totals = np.bincount(people, common * posteriors.scores, len(weights)).astype(int)
        self.weights = weights * (np.bincount(people, common, len(weights)) == self.items.sum())
        self.highest_total = int((posteriors.bank.categories[self.items] - 1).sum())
        self.why_not_comparable = None
        if (
            self.items.sum() < _FEWEST_ITEMS
            or 2 * answer_counts[self.items].sum() < answer_counts.sum()
        ):
            self.why_not_comparable = "too few items are common to most people"
        elif self.weights.sum() < _NEARLY_EVERYONE * weights.sum() and self._is_tailored(
            answer_counts
        ):
            self.why_not_comparable = "which items people got depends on their ability"
        self.is_fixed_form = self.why_not_comparable is None
        if self.is_fixed_form and 2 * self.weights.sum() < weights.sum():
            self.why_not_comparable = "fewer than half of the people answered all the common items"

    def _is_tailored(self, answer_counts: NDArray[Any]) -> bool:
        """Whether those who got the other items differ from everyone in ability, beyond chance."""
        posteriors, others = self.posteriors, ~self.items & (answer_counts > 0)
        theta = posteriors.theta - np.average(posteriors.theta, weights=posteriors.weights)
        variance = np.average(theta**2, weights=posteriors.weights)
        by_answer = (posteriors.weights * theta)[posteriors.people]
        sums = np.bincount(posteriors.items, by_answer, len(answer_counts))
        between = (sums[others] ** 2 / answer_counts[others]).sum()
        limit = 4 * others.sum() + _TAILORED_SHIFT**2 * answer_counts[others].sum()
        return bool(between > variance * limit)

    def _points(self) -> Floats:
        """What each answer adds to a total."""
        posteriors = self.posteriors
        return category_points(posteriors.bank).astype(float)[posteriors.items, posteriors.scores]

    def alpha(self) -> float:
        """Cronbach's alpha of the common items."""
        if self.why_not_comparable:
            return np.nan
        posteriors, count = self.posteriors, self.items.sum()
        shares = self.weights / self.weights.sum()
        won = self._points() * self.items[posteriors.items]
        points = shares[posteriors.people] * won
        totals = np.bincount(posteriors.people, won, len(shares))
        item_means = np.bincount(posteriors.items, points)
        item_variances = points @ won - (item_means**2).sum()
        total_variance = shares @ (totals - shares @ totals) ** 2
        return float(count / (count - 1) * (1 - ratio(item_variances, total_variance)))

    def rest_correlations(self) -> Floats:
        """Correlate each item with the share of points won on a person's other common items."""
        posteriors = self.posteriors
        bank, people, items = posteriors.bank, posteriors.people, posteriors.items
        if not self.is_fixed_form:
            return np.full(len(bank), np.nan)
        own, common = self._points(), self.items[items]
        won, most = own * common, category_points(bank).max(axis=1)[items] * common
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
        if self.why_not_comparable or self.highest_total > HIGHEST_TOTAL:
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
        observed, joint = np.zeros((2, len(items), self.highest_total + 1, size))
        rows = {item: row for row, item in enumerate(items.tolist())}
        common = np.flatnonzero(self.items).tolist()
        others = [item for item in common if item not in rows]
        start = self._with_items(posteriors.prior[None], others)
        asked = [item for item in common if item in rows]
        for item, rest in self._without_each(start, asked):
            for score, chances in enumerate(posteriors.chances(item)):
                joint[rows[item], score : score + len(rest), score] = rest @ chances
        whole = self._with_items(start, asked)
        for item, row in rows.items():
            if not self.items[item]:
                joint[row] = whole @ posteriors.chances(item).T
            for score, places in posteriors.answers_to(item):
                people = posteriors.people[places]
                totals, weights = self.totals[people], self.weights[people]
                observed[row, :, score] = np.bincount(totals, weights, self.highest_total + 1)
        # The lowest and highest totals allow only one answer, so they say nothing about fit.
        observed[(joint > 0).sum(axis=2) < 2] = 0
        shares = np.nan_to_num(ratio(joint, joint.sum(axis=2, keepdims=True)))
        return observed, shares * observed.sum(axis=2, keepdims=True)

    def _with_items(self, totals: Floats, items: list[int]) -> Floats:
        """Extend the joint distribution of total score and ability by these items."""
        return with_items(totals, map(self.posteriors.chances, items))

    def _without_each(self, totals: Floats, items: list[int]) -> Iterator[tuple[int, Floats]]:
        """Yield each item, with the distribution of the total on all the others.

        Splitting the items in half each time takes n log n additions instead of n².
        """
        if len(items) < 2:
            yield from ((item, totals) for item in items)
            return
        left, right = items[: len(items) // 2], items[len(items) // 2 :]
        yield from self._without_each(self._with_items(totals, right), left)
        yield from self._without_each(self._with_items(totals, left), right)


def _merge_cells(
    observed: Floats, expected: Floats, enough: Callable[[Floats], Flags]
) -> tuple[Floats, Floats]:
    """Merge neighbouring cells along the second axis until their expected counts are enough."""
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
    """Pearson's χ² and df, after merging sparse totals and categories as Kang and Chen do."""
    items, _, size = observed.shape

    def has_two_cells(counts: Floats) -> Flags:
        below = np.cumsum(counts, axis=1)
        return np.asarray(np.minimum(below, below[:, -1:] - below).max(axis=1) >= _SMALLEST_CELL)

    observed, expected = _merge_cells(observed, expected, has_two_cells)
    observed, expected = observed.reshape(-1, size), expected.reshape(-1, size)
    observed, expected = _merge_cells(observed, expected, lambda count: count >= _SMALLEST_CELL)
    chi2 = np.nansum(ratio((observed - expected) ** 2, expected).reshape(items, -1), axis=1)
    return chi2, np.maximum((expected > 0).sum(axis=1) - 1, 0).reshape(items, -1).sum(axis=1)
