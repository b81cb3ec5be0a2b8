"""Residuals from the item curves: infit, outfit, observed curves and a test of their shape.

Each residual is averaged over its person's posterior. Unlike one taken at a point estimate, it
then has the right mean however the items were chosen, so all of this holds for adaptive logs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special

from owencat.cat.bank import Bank
from owencat.common.arrays import Flags, Floats, Integers
from owencat.diagnostics.item_errors import DERIVATIVE_STEP, stated_errors, with_parameters
from owencat.diagnostics.posteriors import Posteriors, floored_logs, ratio

FEWEST_ANSWERS = 50
_DEGREE = 4
_AT_ONCE = 64
_NO_TEST = (np.nan, np.nan)


class Estimated(NamedTuple):
    """Which parameters of each item were fitted to these answers. Each costs a test one df."""

    slope: Flags
    thresholds: Flags
    floor: Flags

    def counts(self, bank: Bank) -> Integers:
        """How many parameters were fitted for each item."""
        return np.asarray(self.thresholds * (bank.categories - 1) + self.slope + self.floor)


@dataclass(frozen=True, eq=False)
class ItemFit:
    """Figures for each item, curves for each item on the grid, and residuals for each answer."""

    infit: Floats
    outfit: Floats
    chi2: Floats
    df: Floats
    people: Floats
    """Items × grid: how many of those who answered the item are at each ability."""
    observed: Floats
    """Items × grid: their total score."""
    fitted: Floats
    """Items × grid: the mean score by the model."""
    variance: Floats
    """Items × grid: the score's variance by the model."""
    residuals: Floats
    """Answers × 4: the residual's posterior mean, its mean square, its regression on the
    standardized ability, and its variance by the model."""

    @property
    def p(self) -> Floats:
        """The p-value of the test of each curve's shape."""
        return np.asarray(special.chdtrc(self.df, self.chi2))

    @property
    def rmsd(self) -> Floats:
        """The root mean square gap between the observed and the fitted mean score."""
        gaps = np.nan_to_num(ratio(self.observed, self.people) - self.fitted)
        return np.sqrt(ratio((self.people * gaps**2).sum(axis=1), self.people.sum(axis=1)))


def _parameter_scores(posteriors: Posteriors) -> Floats:
    """The derivatives of `posteriors.logs` by the slope, the floor and then each threshold."""
    bank = posteriors.bank
    values = np.column_stack([bank.a, bank.c, bank.thresholds[:, : bank.categories.max() - 1]])
    scores = []
    for column in range(values.shape[1]):
        moved = values.copy()
        moved[:, column] += DERIVATIVE_STEP * (bank.c > 0 if column == 1 else 1)
        shifted = with_parameters(bank, moved[:, 0], moved[:, 1], moved[:, 2:])
        scores.append((floored_logs(shifted, posteriors.grid) - posteriors.logs) / DERIVATIVE_STEP)
    return np.stack(scores, axis=2)


def _polynomials(posteriors: Posteriors) -> Floats:
    """Items × grid × degrees: Legendre polynomials in the rank of ability among its examinees."""
    weights, theta = posteriors.weights, posteriors.theta
    count, first, second = (
        np.bincount(posteriors.items, values[posteriors.people], len(posteriors.bank))[:, None]
        for values in (weights, weights * theta, weights * (theta**2 + posteriors.variance))
    )
    mean = ratio(first, count)
    z = ratio(posteriors.grid - mean, np.sqrt(ratio(second, count) - mean**2))
    return np.asarray(legvander(2 * special.ndtr(np.nan_to_num(z)) - 1, _DEGREE))


def _score_test(
    total: Floats, variance: Floats, free: Flags, errors: Floats
) -> tuple[float, float]:
    """Neyman's C(α) test of a curve's shape, which returns χ² and its degrees of freedom.

    `total` holds the score statistics of the polynomials, and then those of the parameters. What
    the free parameters could explain is removed. The errors of the fixed ones add to the variance.
    """
    fixed_errors = variance[:, _DEGREE + 1 :] * (errors * ~free)
    variance = variance + fixed_errors @ fixed_errors.T
    kept = np.flatnonzero(np.append(np.ones(_DEGREE + 1), free))
    total, variance = total[kept], variance[np.ix_(kept, kept)]

    def whitener(block: Floats) -> Floats:
        scale = 1 / np.sqrt(np.maximum(np.diag(block), 1e-300))
        sizes, axes = np.linalg.eigh(block * scale * scale[:, None])
        return np.asarray(scale[:, None] * axes[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8]))

    own, fitted = slice(_DEGREE + 1), slice(_DEGREE + 1, None)
    polynomials, parameters = whitener(variance[own, own]), whitener(variance[fitted, fitted])
    overlap = polynomials.T @ variance[own, fitted] @ parameters
    left = polynomials.T @ total[own] - overlap @ (parameters.T @ total[fitted])
    sizes, axes = np.linalg.eigh(np.eye(len(left)) - overlap @ overlap.T)
    new = sizes > 0.5  # The other directions mostly repeat what a parameter does.
    return (((left @ axes[:, new]) ** 2 / sizes[new]).sum(), new.sum()) if new.any() else _NO_TEST


def _posterior_means(values: Floats, mass: Floats) -> Floats:
    """Compute values @ mass.T, in products too small for BLAS to share between threads.

    On a busy machine, waiting for those threads takes ten times as long as the work.
    """
    whole = len(mass) - len(mass) % _AT_ONCE
    blocks = mass[:whole].reshape(-1, _AT_ONCE, mass.shape[1]) @ values.T
    return np.hstack([blocks.reshape(whole, len(values)).T, values @ mass[whole:].T])


def item_fit(posteriors: Posteriors, estimated: Estimated) -> ItemFit:
    """Compute every item's fit, in one pass over the answers."""
    bank, grid = posteriors.bank, posteriors.grid
    infit, outfit, chi2, df = np.full((4, len(bank)), np.nan)
    people, observed, fitted, variances = np.zeros((4, len(bank), len(grid)))
    residuals = np.empty((len(posteriors.items), 4))
    parameter_scores, polynomials = _parameter_scores(posteriors), _polynomials(posteriors)
    errors = stated_errors(bank) * ~estimated.thresholds[:, None]
    for item in range(len(bank)):
        chances = posteriors.chances(item)
        size = len(chances)
        fitted[item] = np.arange(size) @ chances
        gaps = np.arange(size)[:, None] - fitted[item]
        variances[item] = variance = (chances * gaps**2).sum(axis=0)
        free = np.full(size + 1, estimated.thresholds[item])
        free[:2] = estimated.slope[item], estimated.floor[item]
        used = np.flatnonzero(free | (errors[item, : size + 1] > 0))
        own = parameter_scores[posteriors.rows_of(item)][:, :, used]
        terms = np.dstack([np.ones_like(gaps), gaps[:, :, None] * polynomials[item], own])
        # These rows hold, for each possible answer, its chance and then its terms in the test.
        possible = (chances[:, :, None] * terms).transpose(0, 2, 1).reshape(-1, len(grid))
        total = np.zeros(terms.shape[2] - 1)
        modelled, empirical = np.zeros((2, len(total), len(total)))
        squares = np.zeros(len(grid))
        for score, places in posteriors.answers_to(item):
            examinees, gap = posteriors.people[places], gaps[score]
            mass, weights = posteriors.mass.take(examinees, axis=0), posteriors.weights[examinees]
            means = _posterior_means(
                np.vstack([gap, gap**2, gap * grid, variance, possible / chances[score]]), mass
            )
            means[2] -= means[0] * posteriors.theta[examinees]
            means[2] /= np.sqrt(posteriors.variance[examinees])
            residuals[places] = means[:4].T
            counts = weights @ mass
            people[item] += counts
            observed[item] += score * counts
            squares += gap**2 * counts
            others = means[4:].reshape(size, -1, len(examinees))
            total += others[score, 1:] @ weights
            empirical += (others[score, 1:] * weights) @ others[score, 1:].T
            shares = weights / (others[:, 0] * others[:, 0].sum(axis=0))
            for sums, share in zip(others[:, 1:], shares, strict=True):
                modelled += (sums * share) @ sums.T
        if count := people[item].sum():
            infit[item] = squares.sum() / (people[item] @ variance)
            outfit[item] = (squares / variance).sum() / count
        if count > FEWEST_ANSWERS - 0.5:
            # The model's variance, given a person's other answers, is too small when a rare answer
            # happens. The observed variance is too small when none does. So an item misfits only if
            # it does so under both.
            parameters = free[used], errors[item, used]
            chi2[item], df[item] = _score_test(total, modelled, *parameters)
            chi2[item] = np.fmin(chi2[item], _score_test(total, empirical, *parameters)[0])
    return ItemFit(infit, outfit, chi2, df, people, observed, fitted, variances, residuals)
