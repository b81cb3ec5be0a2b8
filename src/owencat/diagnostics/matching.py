"""How people are matched on ability when two groups are compared on an item.

If both groups took one form, people are matched on their posterior mean under a common prior. For
Rasch and 2PL items that is a sufficient statistic, so a difference in ability cannot pass for DIF.

Otherwise no score can be matched on, because equal scores mean unequal chances if one group skipped
more items, or began an adaptive test elsewhere. Each answer is then spread over its person's
posterior, and the strata are the points of the grid. This holds however the items were chosen.
"""

from collections.abc import Iterator

import numpy as np

from owencat.cat.curves import pack
from owencat.common.arrays import Flags, Integers
from owencat.diagnostics.group_answers import GroupAnswers, MatchingScores
from owencat.diagnostics.mantel_haenszel import Tables
from owencat.diagnostics.posteriors import ratio

# The groups took one form if its items were each answered by the first share of both groups, and by
# the second share on average.
_COMMON, _COMPLETE = 0.8, 0.95
_WIDEST, _NARROWEST = 0.1, 0.002  # These bound a stratum's width, in SDs of ability.
_LEAST_CERTAINTY = 0.25
_ITEMS_AT_ONCE = 64


class GroupComparison:
    """The reference group and a focal one, on the `items` that enough of both answered."""

    def __init__(self, reference: GroupAnswers, focal: GroupAnswers, items: Integers) -> None:
        self.items, self._groups = items, (reference, focal)
        self._posteriors = reference.posteriors
        rates = np.array([group.counts / group.weights.sum() for group in self._groups])
        common = rates.min(axis=0) >= _COMMON
        self._one_form = bool(
            common.any()
            and rates[:, common].mean(axis=1).min() >= _COMPLETE
            and (rates[:, common].sum(axis=1) >= _COMMON * rates[:, items].sum(axis=1)).all()
        )
        self.usable: Flags = common if self._one_form else rates.max(axis=0) > 0
        """The items that people can be matched on."""

    def tables(self, items: Integers, matched: Flags) -> Iterator[tuple[Integers, Tables]]:
        """Tabulate a few items at a time, matching on the `matched` items and the item itself."""
        matches = [group.match(matched) for group in self._groups]
        sizes = self._posteriors.bank.categories[items]
        tabulate = self._by_score if self._one_form else self._by_posterior
        for alike in (items[sizes == size] for size in np.unique(sizes)):
            for part in np.split(alike, range(_ITEMS_AT_ONCE, len(alike), _ITEMS_AT_ONCE)):
                yield part, tabulate(part, matches)

    def _by_score(self, items: Integers, matches: list[MatchingScores]) -> Tables:
        bank, grid, sd = self._posteriors.bank, self._posteriors.grid, self._posteriors.sd
        # One more point moves the matching score by about slope × variance. Strata are narrower
        # than that, so that different Rasch totals never share one.
        slope = np.median(np.abs(pack(bank).items.columns["slope"]))
        point = 0.75 * slope * min(match.least_variance for match in matches)
        width = np.clip(point, _NARROWEST * sd, _WIDEST * sd)
        levels = np.arange(grid[0], grid[-1] + 2 * width, width)
        counts = np.zeros((2, len(items), len(levels), bank.categories[items[0]]))
        for group, match, own in zip(self._groups, matches, counts, strict=True):
            for item, table in zip(items, own, strict=True):
                answers = zip(group.people_by_score(item), match.scores(item), strict=True)
                for score, (people, theta) in enumerate(answers):
                    strata = np.rint((theta - grid[0]) / width).astype(int)
                    table[:, score] = np.bincount(strata, group.weights[people], len(levels))
        in_both = counts.any(axis=(1, 3)).all(axis=0)
        return Tables(counts[0][:, in_both], counts[1][:, in_both], levels[in_both])

    def _by_posterior(self, items: Integers, matches: list[MatchingScores]) -> Tables:
        grid = self._posteriors.grid
        expected = [[match.expected(item) for item in items.tolist()] for match in matches]
        counts = np.array([[item.counts for item in group] for group in expected])
        variance = np.array([[item.variance for item in group] for group in expected])
        lost_information = np.array(
            [[item.lost_information for item in group] for group in expected]
        )
        # The test of uniform DIF weighs each residual by 1. The test of non-uniform DIF weighs it
        # by the distance of ability from the centre.
        overlap = variance.prod(axis=0) / np.maximum(variance.sum(axis=0), 1e-300)
        centres = np.nan_to_num(ratio(overlap @ grid, overlap.sum(axis=1)))
        tests = np.array([[[1, 0], [-centre, 1]] for centre in centres])
        heights = tests @ np.vander(grid, 2, increasing=True).T
        lost = np.einsum("ita,giab,itb->git", tests, lost_information, tests)
        whole = np.einsum("itq,giq->git", heights**2, variance)
        # The error of a difference comes mostly from the smaller group, so each group's loss is
        # weighted by the other group's size.
        others = variance.sum(axis=2, keepdims=True)[::-1]
        certainty = 1 - (ratio(lost, whole) * others).sum(axis=0) / others.sum(axis=0)
        return Tables(counts[0], counts[1], grid, certainty.clip(_LEAST_CERTAINTY, 1).T)
