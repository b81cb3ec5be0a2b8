"""The correlation between the abilities that two groups of items measure, by a small EM.

Every item gets a fresh partial credit curve on its own group's ability. So the result does not
depend on how well a model of one ability fitted, and it holds for adaptive logs.
"""

from typing import Any

import numpy as np
from scipy import sparse, special

from owencat.common.arrays import Floats, Integers

_GRID = np.linspace(-4, 4, 21)
_HIGHEST = 0.97  # The grid is too coarse for a higher correlation.
_LONGEST_STEP = 0.2
_FEWEST_STEPS, _MOST_STEPS = 8, 40
_SETTLED = 0.002
_INTERCEPT_PRECISION = 0.05


class _Group:
    """Items for which ln P(k) is k × slope × θ plus the intercept of k, less a constant."""

    def __init__(self, scores: Integers, weights: Floats, slopes: Floats) -> None:
        size, (people, items) = int(scores.max(initial=1)) + 1, np.nonzero(scores >= 0)
        cells, shape = items * size + scores[people, items], (len(scores), len(slopes) * size)
        self._chosen: Any = sparse.csr_array((np.ones(len(cells)), (people, cells)), shape)
        self._by_cell = self._chosen.T
        # Categories × grid × parameters. The slope takes the place of the first intercept.
        self._design = np.repeat(np.eye(size)[:, None], len(_GRID), axis=1)
        self._design[:, :, 0] = np.outer(np.arange(size), _GRID)
        counts = (self._by_cell @ weights).reshape(-1, size) + 0.1
        self._start = np.log(counts / counts[:, :1])
        self._start[:, 0] = slopes
        self._parameters = self._start.copy()
        self._prior = np.array([1.0, *[_INTERCEPT_PRECISION] * (size - 1)])

    def _logs(self) -> Floats:
        """Items × categories × grid."""
        return np.asarray(special.log_softmax(np.inner(self._parameters, self._design), axis=1))

    def likelihoods(self) -> Floats:
        """People × grid, each row in proportion."""
        logs = self._chosen @ self._logs().reshape(-1, len(_GRID))
        return np.asarray(np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -100)))

    def improve(self, mass: Floats) -> None:
        """Take a Newton step for each item, given the people's weighted posteriors."""
        chances, design = np.exp(self._logs()), self._design
        counts = (self._by_cell @ mass).reshape(chances.shape)
        people = counts.sum(axis=1, keepdims=True)
        gradient = np.tensordot(counts - people * chances, design)
        gradient -= self._prior * (self._parameters - self._start)
        means = (chances.transpose(2, 0, 1) @ design.transpose(1, 0, 2)).transpose(1, 0, 2)
        information = np.tensordot(people * chances, design[..., None] * design[..., None, :])
        information += np.diag(self._prior) - (means.mT * people) @ means
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        self._parameters += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)


def _population(r: float) -> tuple[Floats, Floats]:
    """The bivariate normal distribution on the grid, and its derivative in r."""
    product, squares = np.outer(_GRID, _GRID), np.add.outer(_GRID**2, _GRID**2)
    shares = special.softmax((r * product - squares / 2) / (1 - r**2))
    slopes = (product * (1 + r**2) - r * squares) / (1 - r**2) ** 2
    return shares, shares * (slopes - (shares * slopes).sum())


def correlation_between(
    scores: Integers, weights: Floats, groups: tuple[Integers, Integers], slopes: Floats
) -> tuple[float, float]:
    """Estimate the correlation and its standard error, from people × items and starting slopes."""
    scores, weights = scores[weights > 0], weights[weights > 0]
    first, second = (_Group(scores[:, items], weights, slopes[items]) for items in groups)
    r = 0.0
    for number in range(_MOST_STEPS):
        shares, derivative = _population(r)
        left, right = first.likelihoods(), second.likelihoods()
        joint = left * (right @ shares)
        totals = joint.sum(axis=1)
        gradients = (left * (right @ derivative)).sum(axis=1) / totals
        information = weights @ gradients**2 + 1e-9
        step = np.clip(weights @ gradients / information, -_LONGEST_STEP, _LONGEST_STEP)
        before, r = r, float(np.clip(r + step, -_HIGHEST, _HIGHEST))
        if number >= _FEWEST_STEPS and abs(r - before) < _SETTLED:
            break
        first.improve(joint * (weights / totals)[:, None])
        second.improve(right * (left @ shares) * (weights / totals)[:, None])
    return r, float(information**-0.5)
