"""Residuals from the item curves: infit, outfit, observed curves and a test of their shape.

Each residual is averaged over its person's posterior. Unlike one taken at a point estimate, it
then has the right mean however the items were chosen, so all of this holds for adaptive logs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy import special

from owencat._jit.vectors import WIDTH
from owencat.cat.bank import Bank
from owencat.cat.curves import category_starts
from owencat.common.arrays import Flags, Floats, Integers
from owencat.diagnostics.item_errors import DERIVATIVE_STEP, stated_errors, with_parameters
from owencat.diagnostics.posteriors import Posteriors, floored_logs, ratio
from owencat.diagnostics.residuals import FitSums, Takers, add_answers
from owencat.models import NOMINAL

FEWEST_ANSWERS = 50
_DEGREE = 4
_CELLS_AT_ONCE = 2**19
# A posterior's far tails count too, since they rise when an unlikely answer is divided out.
_LEAST_MASS = 1e-30


class Estimated(NamedTuple):
    """Which parameters of each item were fitted to these answers. Each costs a test one df."""

    slope: Flags
    thresholds: Flags
    floor: Flags

    def counts(self, bank: Bank) -> Integers:
        """How many parameters were fitted for each item."""
        slopes = np.where(bank.model == NOMINAL, bank.categories - 1, 1)
        return np.asarray(
            self.thresholds * (bank.categories - 1) + self.slope * slopes + self.floor
        )


@dataclass(frozen=True, eq=False)
class ItemFit:
    """Figures for each item, curves for each item on the grid, and residuals for each answer."""

    infit: Floats
    outfit: Floats
    rmsd: Floats
    """The root mean square gap between the observed and the fitted mean score."""
    chi2: Floats
    df: Floats
    people: NDArray[np.float32]
    """Items × grid: how many of those who answered the item are at each ability."""
    observed: NDArray[np.float32]
    """Items × grid: their total score."""
    fitted: NDArray[np.float32]
    """Items × grid: the mean score by the model."""
    variance: NDArray[np.float32]
    """Items × grid: the score's variance by the model."""
    residuals: NDArray[np.float32]
    """Answers × 4: the residual's posterior mean, its mean square, its regression on the
    standardized ability, and its variance by the model."""

    @property
    def p(self) -> Floats:
        """The p-value of the test of each curve's shape."""
        return np.asarray(special.chdtrc(self.df, self.chi2))


def _parameter_scores(bank: Bank, grid: Floats, logs: Floats) -> Iterator[tuple[int, Floats]]:
    """Yield the derivatives of `logs`, numbered by parameter: slope, floor, and each threshold."""
    values = np.column_stack([bank.a, bank.c, bank.thresholds[:, : bank.categories.max() - 1]])
    for column in range(values.shape[1]):
        if column == 1 and not bank.c.any():
            continue
        moved = values.copy()
        moved[:, column] += DERIVATIVE_STEP * (bank.c > 0 if column == 1 else 1)
        shifted = with_parameters(bank, moved[:, 0], moved[:, 1], moved[:, 2:])
        yield column, (floored_logs(shifted, grid).reshape(logs.shape) - logs) / DERIVATIVE_STEP


def _examinees(posteriors: Posteriors) -> tuple[Floats, Floats]:
    """The mean and SD of ability among each item's examinees, as columns."""
    weights, theta = posteriors.weights, posteriors.theta
    count, first, second = (
        np.bincount(posteriors.items, values[posteriors.people], len(posteriors.bank))[:, None]
        for values in (weights, weights * theta, weights * (theta**2 + posteriors.variance))
    )
    mean = ratio(first, count)
    return mean, np.sqrt(ratio(second, count) - mean**2)


def _terms(bank: Bank, grid: Floats, logs: Floats, gaps: Floats, z: Floats) -> Floats:
    """Items × categories × grid × terms: what each answer adds to the statistics of a test.

    First come the gap times Legendre polynomials in the rank of ability among the item's examinees,
    and then the parameters' scores.
    """
    count = _DEGREE + 2 + logs.shape[1]
    terms = np.zeros((*logs.shape, count + -count % WIDTH))
    polynomials = legvander(2 * special.ndtr(np.nan_to_num(z)) - 1, _DEGREE)
    for degree in range(_DEGREE + 1):
        np.multiply(gaps, polynomials[:, None, :, degree], out=terms[..., degree])
    for column, scores in _parameter_scores(bank, grid, logs):
        terms[..., _DEGREE + 1 + column] = scores
    return terms


def _whiteners(blocks: Floats, used: Flags | bool = True) -> Floats:
    """Matrices that turn the used variables into independent ones. Spare columns are 0."""
    scale = used / np.sqrt(np.maximum(np.diagonal(blocks, axis1=1, axis2=2), 1e-300))
    sizes, axes = np.linalg.eigh(blocks * scale[:, None] * scale[:, :, None])
    lengths = np.sqrt(np.where(sizes > 1e-8, sizes, np.inf))
    return np.asarray(scale[:, :, None] * axes / lengths[:, None])


def _score_tests(
    total: Floats, variance: Floats, free: Flags, errors: Floats
) -> tuple[Floats, Floats]:
    """Neyman's C(α) test of each curve's shape, which returns χ² and its degrees of freedom.

    `total` holds the score statistics of the polynomials, and then those of the parameters. What
    the free parameters could explain is removed. The errors of the fixed ones add to the variance.
    """
    own, fitted = slice(_DEGREE + 1), slice(_DEGREE + 1, _DEGREE + 1 + free.shape[1])
    fixed_errors = variance[:, :, fitted] * (errors * ~free)[:, None]
    variance = variance + fixed_errors @ fixed_errors.mT
    polynomials = _whiteners(variance[:, own, own])
    parameters = _whiteners(variance[:, fitted, fitted], free)
    overlap = polynomials.mT @ variance[:, own, fitted] @ parameters
    left = polynomials.mT @ total[:, own, None] - overlap @ (parameters.mT @ total[:, fitted, None])
    identity = np.eye(_DEGREE + 1) * (polynomials != 0).max(axis=1, keepdims=True)
    sizes, axes = np.linalg.eigh(identity - overlap @ overlap.mT)
    new = sizes > 0.5  # The other directions mostly repeat what a parameter does.
    chi2 = ((axes.mT @ left)[:, :, 0] ** 2 / np.where(new, sizes, np.inf)).sum(axis=1)
    tested = np.where(new.any(axis=1), 1.0, np.nan)
    return chi2 * tested, new.sum(axis=1) * tested


def _takers(posteriors: Posteriors, residuals: NDArray[np.float32]) -> tuple[Takers, slice]:
    """The people as the kernel takes them, and the part of the grid in which they lie."""
    holds = posteriors.mass > _LEAST_MASS
    firsts, stops = holds.argmax(axis=1), holds.shape[1] - holds[:, ::-1].argmax(axis=1)
    span = slice(firsts.min(), stops.max())
    takers = Takers(
        points=span.stop - span.start,
        grid=posteriors.grid[span],
        mass=np.ascontiguousarray(posteriors.mass[:, span]),
        firsts=firsts - span.start,
        stops=stops - span.start,
        weights=posteriors.weights,
        theta=posteriors.theta,
        variance=posteriors.variance,
        people=posteriors.people,
        order=posteriors.order,
        edges=posteriors.edges,
        residuals=residuals,
    )
    return takers, span


def _batches(bank: Bank, points: int) -> Iterator[tuple[Integers, int]]:
    """Yield a few items at a time, and the number of categories that they all have."""
    for size in np.unique(bank.categories).tolist():
        items = np.flatnonzero(bank.categories == size)
        at_once = max(_CELLS_AT_ONCE // (points * size * (size + _DEGREE + 2)), 1)
        for first in range(0, len(items), at_once):
            yield items[first : first + at_once], size


def _sum_answers(
    takers: Takers, rows: Integers, terms: Floats, **curves: Floats
) -> tuple[Floats, Floats, Floats]:
    """The counts, the tests' totals, and those totals' modelled and empirical variances."""
    items, size, points, width = terms.shape
    counts, total = np.zeros((items, size, points)), np.zeros((items, width))
    variances = np.zeros((2, items, width, width))
    sums = FitSums(items=items, categories=size, rows=rows, width=width, terms=terms)
    sums.set(**{name: np.ascontiguousarray(values) for name, values in curves.items()})
    sums.set(without=np.empty(points), sums=np.empty(size * width), shares=np.empty(size))
    sums.set(counts=counts, total=total, modelled=variances[0], empirical=variances[1])
    add_answers(takers, sums)
    return counts, total, variances


def item_fit(posteriors: Posteriors, estimated: Estimated) -> ItemFit:
    """Compute every item's fit, in one pass over the answers."""
    bank = with_parameters(whole := posteriors.bank, whole.a, whole.c, whole.thresholds)
    infit, outfit, rmsd, chi2, df = np.full((5, len(bank)), np.nan)
    curves = np.zeros((4, len(bank), len(posteriors.grid)), dtype=np.float32)
    residuals = np.empty((len(posteriors.items), 4), dtype=np.float32)
    takers, span = _takers(posteriors, residuals)
    grid, (means, sds) = posteriors.grid[span], _examinees(posteriors)
    errors = stated_errors(whole) * ~estimated.thresholds[:, None]
    free = np.tile(estimated.thresholds[:, None], errors.shape[1])
    free[:, 0], free[:, 1] = estimated.slope, estimated.floor
    firsts = category_starts(bank)
    for items, size in _batches(bank, len(grid)):
        scores = np.arange(size)
        logs = posteriors.logs[firsts[items, None] + scores]
        chances = np.exp(logs)
        fitted = scores @ chances
        gaps = scores[:, None] - fitted[:, None]
        variance = (chances * gaps**2).sum(axis=1)
        curves[2:, items] = fitted, variance
        logs, chances, gaps = logs[..., span], chances[..., span], gaps[..., span]
        fitted, variance = fitted[:, span], variance[:, span]
        terms = _terms(bank.subset(items), grid, logs, gaps, ratio(grid - means[items], sds[items]))
        counts, total, variances = _sum_answers(
            takers, firsts[items], terms, chances=chances, fitted=fitted, variance=variance
        )
        people, observed = counts.sum(axis=1), scores @ counts
        curves[:2, items, span] = people, observed
        count, squares = people.sum(axis=1), (gaps**2 * counts).sum(axis=1)
        infit[items] = ratio(squares.sum(axis=1), (people * variance).sum(axis=1))
        outfit[items] = ratio((squares / variance).sum(axis=1), count)
        misses = (observed - people * fitted) ** 2 / np.maximum(people, 1e-300)
        rmsd[items] = np.sqrt(ratio(misses.sum(axis=1), count))
        # The model's variance, given a person's other answers, is too small when a rare answer
        # happens. The observed variance is too small when none does. So an item misfits only if
        # it does so under both.
        enough = count > FEWEST_ANSWERS - 0.5
        tested = items[enough]
        parameters = free[tested, : size + 1], errors[tested, : size + 1]
        modelled, empirical = (
            _score_tests(total[enough], v[enough], *parameters) for v in variances
        )
        chi2[tested], df[tested] = np.fmin(modelled[0], empirical[0]), modelled[1]
    people_at, observed_at, fitted_at, variance_at = curves
    return ItemFit(
        infit, outfit, rmsd, chi2, df, people_at, observed_at, fitted_at, variance_at, residuals
    )
