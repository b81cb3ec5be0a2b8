"""What every diagnostic starts from: the answers by item, and each person's ability on a grid."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from owencat.cat.bank import Bank
from owencat.cat.curves import category_starts, information, log_curves
from owencat.cat.responses import Responses
from owencat.common.arrays import Floats, Integers, person_of_each

FALSE_ALARMS = 0.05
"""The chance allowed for each kind of flag to be raised anywhere in a test with no faults."""

_GRID_SDS = 5.5  # The grid runs this many SDs to each side of the mean.
_FEWEST_POINTS, _MOST_POINTS = 45, 201
_CELLS_AT_ONCE = 2**18
_LOWEST_LOG = -60.0  # Some statistics divide by an answer's chance, so it must never be 0.


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """Divide, with NaN where the denominator is not positive."""
    shape = np.broadcast(top, bottom).shape
    return np.asarray(np.divide(top, bottom, np.full(shape, np.nan), where=np.greater(bottom, 0)))


def empirical_reliability(theta: Floats, variance: Floats, weights: Floats) -> float:
    """The variance of some posterior means, as a share of that plus their own mean variance."""
    between = weights @ (theta - np.average(theta, weights=weights)) ** 2
    return float(between / (between + weights @ variance))


def floored_logs(bank: Bank, grid: Floats) -> Floats:
    """Tabulate ln P, with a row for each category of each item and a column for each ability."""
    starts, step = category_starts(bank), max(_CELLS_AT_ONCE // len(grid), 1)
    logs = np.empty((starts[-1], len(grid)))
    for first in range(0, len(bank), step):
        stop = min(first + step, len(bank))
        items = bank if len(bank) <= step else bank.subset(np.arange(first, stop))
        np.maximum(log_curves(items, grid)[0], _LOWEST_LOG, out=logs[starts[first] : starts[stop]])
    return logs


def _grid(bank: Bank, longest: int, mean: float, sd: float) -> Floats:
    """Choose abilities that are no further apart than the narrowest posterior is wide."""
    coarse = np.linspace(-_GRID_SDS, _GRID_SDS, _FEWEST_POINTS)
    best = np.sort(information(bank, mean + sd * coarse), axis=1)[:, -max(longest, 1) :]
    count = int(2 * _GRID_SDS * sd * np.sqrt(best.sum(axis=1).max()))
    count = min(max(count, _FEWEST_POINTS), _MOST_POINTS)
    return mean + sd * np.linspace(-_GRID_SDS, _GRID_SDS, count)


class Posteriors:
    """Answers that are matched to a bank, from people of this mean and SD of ability.

    `priors` has a row of (mean, sd) for each person, if they come from several populations.

    Attributes:
        people, items, scores: one element for each answer, in the order of the people.
        weights: each person's weight, which is 0 for someone with no answers.
        prior: the distribution of everyone's abilities, on the grid.
        mass: people × grid, each row summing to 1.
        theta, variance: each person's posterior mean and variance.
        order, edges: the answers sorted by their row in `logs`, and where each row starts there.
    """

    def __init__(
        self, bank: Bank, responses: Responses, mean: float, sd: float, priors: Floats | None = None
    ) -> None:
        answers = responses.long()
        assert answers.starts is not None
        self.bank, self.sd, self.starts = bank, sd, answers.starts
        lengths = answers.lengths
        self.people = person_of_each(lengths)
        self.items, self.scores = answers.items, answers.scores
        self.weights: Floats = np.where(
            lengths, 1.0 if answers.weights is None else answers.weights, 0
        )
        self.grid = _grid(bank, int(lengths.max()), mean, sd)
        means, sds = np.hsplit(np.array([[mean, sd]]) if priors is None else priors, 2)
        log_priors = special.log_softmax(-0.5 * ((self.grid - means) / sds) ** 2, axis=1)
        shares = np.ones(1) if priors is None else self.weights / self.weights.sum()
        self.prior: Floats = np.maximum(shares @ np.exp(log_priors), 1e-300)
        self.logs = floored_logs(bank, self.grid)
        self._firsts = category_starts(bank)
        cells = self._firsts[self.items] + self.scores
        shape = (len(answers), len(self.logs))
        chosen: Any = sparse.csr_array((np.ones(len(cells)), cells, answers.starts), shape)
        by_cell = sparse.csr_array((np.arange(len(cells)), cells, answers.starts), shape).tocsc()
        self.order, self.edges = by_cell.data, by_cell.indptr.astype(np.int64)
        if len(self.logs) > len(answers):  # By columns, the product reads a long table only once.
            chosen = sparse.csc_array((chosen.data, by_cell.indices, by_cell.indptr), shape)
        mass: Any = chosen @ self.logs
        mass += log_priors
        mass -= mass.max(axis=1, keepdims=True)
        np.exp(np.maximum(mass, 3 * _LOWEST_LOG, out=mass), out=mass)
        mass /= mass.sum(axis=1, keepdims=True)
        self.mass: Floats = mass
        self.theta: Floats = mass @ self.grid
        self.variance: Floats = np.maximum(mass @ self.grid**2 - self.theta**2, 1e-12 * sd**2)

    def chances(self, item: int) -> Floats:
        """Categories × grid: the chance of each score on an item."""
        return np.exp(self.logs[self._firsts[item] : self._firsts[item + 1]])

    def answers_to(self, item: int) -> Iterator[tuple[int, Integers]]:
        """Yield each score and the places of its answers."""
        for score, cell in enumerate(range(self._firsts[item], self._firsts[item + 1])):
            yield score, self.order[self.edges[cell] : self.edges[cell + 1]]

    def theta_without(self, item: int, people: Integers, scores: Integers) -> Floats:
        """These people's posterior means, had they not given these answers to the item."""
        mass = self.mass[people] / self.chances(item)[scores]
        return np.asarray(mass @ self.grid / mass.sum(axis=1))

    def reliability(self) -> float:
        """The share of the variance of ability that the posterior means account for."""
        return empirical_reliability(self.theta, self.variance, self.weights)
