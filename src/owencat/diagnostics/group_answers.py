"""One group's answers, and what a chosen set of items says about its people's abilities."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple
from weakref import proxy

import numpy as np
from scipy import sparse

from owencat.cat.curves import category_starts
from owencat.common.arrays import Flags, Floats, Integers, kish_scaled
from owencat.diagnostics.posteriors import Posteriors

_LOWEST_LOG = -180.0  # Smaller chances would only slow the arithmetic.
_MATCHES_KEPT = 3
_PRIOR_STEPS = 20


class ExpectedCounts(NamedTuple):
    """A group's answers to an item, each spread over its person's posterior."""

    counts: Floats
    """Grid × scores."""
    variance: Floats
    """The model's variance of the group's total score, at each point of the grid."""
    lost_information: Floats
    """The posterior covariances of the residual and of the residual × ability, summed over people.
    It is the information that is lost by not knowing their abilities."""


class GroupAnswers:
    """A group's answers, which can be read by person or by item."""

    def __init__(self, posteriors: Posteriors, people: Integers, sampled: bool) -> None:
        self.posteriors, self.weights = posteriors, posteriors.weights[people]
        if sampled and len(people):
            # A group that was oversampled has small weights, but no less evidence.
            self.weights = kish_scaled(self.weights)
        self._firsts = category_starts(posteriors.bank)
        lengths = np.diff(posteriors.starts)[people]
        starts = np.append(0, np.cumsum(lengths))
        places = np.arange(starts[-1]) + np.repeat(posteriors.starts[people] - starts[:-1], lengths)
        rows = self._firsts[posteriors.items[places]] + posteriors.scores[places]
        shape = (len(people), len(posteriors.logs))
        self.by_person = sparse.csr_array((np.ones(len(rows)), rows, starts), shape)
        self._by_row = self.by_person.T.tocsr()
        self.counts: Floats = np.add.reduceat(self._by_row @ self.weights, self._firsts[:-1])
        """How many answered each item."""
        self._matches: dict[bytes, MatchingScores] = {}

    def match(self, items: Flags) -> "MatchingScores":
        """Score the group on these items.

        The latest few results are cached, because the reference group is in every comparison.
        """
        key = items.tobytes()
        # The proxy avoids a cycle, so that a group's memory is freed as soon as it is dropped.
        match = self._matches.pop(key, None) or MatchingScores(proxy(self), items)
        self._matches[key] = match
        if len(self._matches) > _MATCHES_KEPT:
            del self._matches[next(iter(self._matches))]
        return match

    def people_by_score(self, item: int) -> list[Integers]:
        """List the people who got each score on an item."""
        edges = self._by_row.indptr[self._firsts[item] : self._firsts[item + 1] + 1]
        return [self._by_row.indices[start:stop] for start, stop in pairwise(edges)]


class MatchingScores:
    """A group's abilities, judged by some items and always by the item that is being tested."""

    def __init__(self, answers: GroupAnswers, items: Flags) -> None:
        self._answers, self._items, self._posteriors = answers, items, answers.posteriors
        used = np.repeat(items, self._posteriors.bank.categories)
        logs = answers.by_person @ (self._posteriors.logs * used[:, None])
        logs -= logs.max(axis=1, keepdims=True)
        self._likelihoods = np.exp(np.maximum(logs, _LOWEST_LOG, out=logs), out=logs)
        self._expected: dict[int, ExpectedCounts] = {}

    @cached_property
    def _moments(self) -> Floats:
        """Grid × 3: everyone's prior, times ability to the powers 0, 1 and 2."""
        grid, prior = self._posteriors.grid, self._posteriors.prior
        return np.asarray(np.vander(grid, 3, increasing=True) * prior[:, None])

    @cached_property
    def _sums(self) -> Floats:
        return np.asarray(self._likelihoods @ self._moments)

    @cached_property
    def _theta(self) -> Floats:
        return self._sums[:, 1] / self._sums[:, 0]

    @property
    def least_variance(self) -> float:
        """The smallest posterior variance of anyone in the group, under the common prior."""
        return float((self._sums[:, 2] / self._sums[:, 0] - self._theta**2).min())

    def scores(self, item: int) -> list[Floats]:
        """For each score on an item, give its people's posterior means under the common prior."""
        by_score = self._answers.people_by_score(item)
        if self._items[item]:
            return [self._theta[people] for people in by_score]
        sums = (
            self._likelihoods[people] @ (chances[:, None] * self._moments)
            for people, chances in zip(by_score, self._posteriors.chances(item), strict=True)
        )
        return [own[:, 1] / own[:, 0] for own in sums]

    @cached_property
    def _own_prior(self) -> Floats:
        """Estimate the group's distribution of ability by EM, without assuming a shape."""
        prior, weights = self._posteriors.prior.copy(), self._answers.weights
        for _ in range(_PRIOR_STEPS):
            prior *= weights / (self._likelihoods @ prior) @ self._likelihoods / weights.sum()
        return prior

    def expected(self, item: int) -> ExpectedCounts:
        """The answers to an item, spread over their people's posteriors within this group."""
        if item not in self._expected:
            self._expected[item] = self._expected_counts(item)
        return self._expected[item]

    def _expected_counts(self, item: int) -> ExpectedCounts:
        grid, chances = self._posteriors.grid, self._posteriors.chances(item)
        values = np.arange(len(chances))
        residuals = values[:, None] - values @ chances
        counts, lost_information = np.zeros(chances.shape), np.zeros((2, 2))
        for score, people in enumerate(self._answers.people_by_score(item)):
            prior = self._own_prior * (1 if self._items[item] else chances[score])
            likelihoods = self._likelihoods[people]
            terms = np.array([residuals[score], residuals[score] * grid])
            sums = likelihoods @ np.vstack([prior, prior * terms]).T
            shares = self._answers.weights[people] / sums[:, 0]
            counts[score] = shares @ likelihoods * prior
            lost_information += terms * counts[score] @ terms.T
            lost_information -= sums[:, 1:].T * (shares / sums[:, 0]) @ sums[:, 1:]
        variance = counts.sum(axis=0) * (chances * residuals**2).sum(axis=0)
        return ExpectedCounts(counts.T, variance, lost_information)
