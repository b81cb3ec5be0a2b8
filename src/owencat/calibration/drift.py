"""The test of drift: which anchors differ between two calibrations by more than their errors?

An anchor's curve is summed up by two figures: the logit of its mean score in a lower and in an
upper band of its takers. Unlike a, b and c, these are well determined and nearly normal, and
they mean the same in every model.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from owencat.cat.bank import Bank
from owencat.cat.unordered import in_rank_order, mean_categories
from owencat.common.arrays import Flags, Floats
from owencat.diagnostics.item_errors import (
    Estimates,
    abilities_of,
    as_stated,
    examinee_distribution,
    from_one_answer,
    grid_weights,
)
from owencat.models import NOMINAL

FEWEST_ANCHORS = 2
FEWEST_TO_FIND_DRIFT = 5
LARGE_GAP = 0.05
FALSE_DISCOVERIES = 0.1
"""The true rate is about half of this, as stated errors count some that the link takes out."""
_BAND = 0.7  # A band's SD, and its distance from the takers' mean, in their SDs.
_WOBBLE = 0.02  # logits. No anchor is taken to be steadier than this, however large the samples.
_SHIFT_SHARE = 0.9  # of the test's level. The rest is for any other change of the curve.
_OUTLIER_DENSITY = np.array([0.1, 0.01])  # of a shift and of a tilt, against 1 at a perfect fit
_MEDIAN_SQUARE = 0.455  # of a standard normal
_STARTS = 9
_MOST_ROUNDS = 6
_NUDGE = 1e-5


class Line(NamedTuple):
    """An ability of theta on the new scale is slope·theta + intercept on the base's."""

    slope: float
    intercept: float

    def back(self, theta: Floats) -> Floats:
        """The base's abilities, on the new scale."""
        return (theta - self.intercept) / self.slope

    def moved(self, base: Bank, step: Floats) -> "Line":
        """Shifted by step[0] of the base's SDs, and stretched by exp(step[1]) about its mean."""
        (mean, sd), stretch = base.usual_prior, float(np.exp(step[1:].sum()))
        intercept = mean + stretch * (self.intercept - mean) + sd * float(step[0])
        return Line(self.slope * stretch, intercept)


@dataclass(frozen=True, eq=False)
class Drift:
    """What the test found, and the errors that it went by."""

    new: Estimates
    base: Estimates
    line: Line
    """The link on which most anchors agree."""
    p: Floats
    drifted: Flags


def difficulties(bank: Bank) -> Floats:
    """Each `b`. A nominal item's is where its first and last categories tie, so that it is of the
    same two options in both banks of a `Drift`."""
    last = bank.thresholds[np.arange(len(bank)), bank.categories - 2]
    return np.where(bank.model == NOMINAL, last, bank.b)


def gaps(new: Bank, base: Bank, line: Line) -> Floats:
    """The root mean square gap between each anchor's two curves, as a share of its points.

    Nominal items must be in the base's rank order, as those of a `Drift` are.
    """
    theta = abilities_of(base)
    apart = mean_categories(new, line.back(theta)) - mean_categories(base, theta)
    return np.asarray(np.sqrt(grid_weights() @ apart**2) / (base.categories - 1))


def _logits(bands: Floats, theta: Floats, bank: Bank) -> Floats:
    """Items × bands."""
    shares = (bands * mean_categories(bank, theta).T).sum(axis=2) / (bank.categories - 1)
    return np.asarray(special.logit(np.clip(shares.T, 1e-6, 1 - 1e-6)))


def _standardized(new: Estimates, base: Estimates, line: Line, free: int) -> tuple[Floats, Floats]:
    """Each anchor's shift and tilt in standard errors, and what a step of the link takes off."""
    theta = abilities_of(base.bank)
    mean, sd = examinee_distribution(base.bank, np.maximum(new.tailoring, base.tailoring))
    bands = np.array([grid_weights(mean + side * _BAND * sd, _BAND * sd) for side in (-1, 1)])
    logits = partial(_logits, bands)
    of_new, of_base = partial(logits, line.back(theta)), partial(logits, theta)
    here, there = of_new(new.bank), of_base(base.bank)
    levers = []
    for step in np.eye(free) * _NUDGE:
        moved = Line(1.0, 0.0).moved(base.bank, step).back(theta)
        both = logits(line.back(moved), new.bank) + logits(moved, base.bank)
        levers.append((here + there - both) / (2 * _NUDGE))
    covariance = new.covariance_of(of_new) + base.covariance_of(of_base) + _WOBBLE**2 * np.eye(2)
    sizes, axes = np.linalg.eigh(covariance)
    whiten = axes.swapaxes(1, 2) / np.sqrt(np.maximum(sizes, _WOBBLE**2))[:, :, None]
    columns = whiten @ np.stack([here - there, *levers], axis=2)
    # Turn each anchor's plane so that a change of difficulty lies along the first axis.
    angle = np.arctan2(columns[:, 1, 1], columns[:, 0, 1])
    cos, sin = np.cos(angle), np.sin(angle)
    columns = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1) @ columns
    return columns[:, :, 0], columns[:, :, 1:]


def _consensus(z: Floats, levers: Floats) -> tuple[Floats, Floats]:
    """The step to the link on which most anchors agree, and how far each of them belongs to it.

    Each anchor either agrees within its error or is an outlier, which then has no pull at all.
    A median would still be pulled when many anchors drift the same way.
    """
    flat = levers.reshape(z.size, -1)
    shifts = z[:, 0] / np.maximum(levers[:, 0, 0], 1e-9)
    found = []
    for start in np.unique(np.quantile(shifts, np.linspace(0.1, 0.9, _STARTS)).round(2)):
        step = np.eye(flat.shape[1])[0] * start
        for _ in range(30):
            residuals = z.ravel() - flat @ step
            density = np.exp(-(residuals.reshape(z.shape) ** 2) / 2)
            trust = (density / (density + _OUTLIER_DENSITY)).prod(axis=1)
            weighted = flat.T * np.repeat(trust, 2)
            change = np.linalg.pinv(weighted @ flat) @ weighted @ residuals
            step = step + change
            if np.abs(change).max() < 1e-3:
                break
        found.append((np.log(density + _OUTLIER_DENSITY).sum(), step, trust))
    return max(found, key=lambda candidate: candidate[0])[1:]


def _against_the_rest(z: Floats, levers: Floats, trust: Floats) -> Floats:
    """Residuals from the link of the other anchors, in errors that count that link's own."""
    precision = np.einsum("i,ikp,ikq->pq", trust, levers, levers)
    doubt = ((levers @ np.linalg.pinv(precision)) * levers).sum(axis=2)
    others = np.maximum(1 - trust[:, None] * doubt, 1e-9)
    return np.asarray(z / np.sqrt(others * (others + doubt)))


def _residuals(new: Estimates, base: Estimates, line: Line, free: int) -> tuple[Floats, Floats]:
    """The step to a better link, and each anchor's shift and tilt under it."""
    z, levers = _standardized(new, base, line, free)
    step, trust = _consensus(z, levers)
    return step, _against_the_rest(z - levers @ step, levers, trust)


def discoveries(p: Floats) -> Flags:
    """Benjamini and Hochberg's rule."""
    ordered = np.sort(p)
    passed = ordered <= FALSE_DISCOVERIES * np.arange(1, len(p) + 1) / len(p)
    return np.asarray(p <= ordered[passed].max(initial=-1))


def _test(new: Estimates, base: Estimates, line: Line, free: int, by_scatter: bool) -> Drift:
    """Where neither bank states an anchor's errors, it is taken to be as noisy as the others.

    With `by_scatter`, all anchors are given the noise that would explain a typical residual.
    """
    unstated, count = ~(new.stated | base.stated), len(new.bank)
    stated, noise = base, 0.01
    if by_scatter:
        unstated[:] = True
    elif unstated.any():
        noise = float(np.median((new.noise + base.noise)[~unstated]))
    nominal = from_one_answer(base.bank) if unstated.any() else base
    for _ in range(_MOST_ROUNDS):
        base = stated.plus(nominal, np.where(unstated, noise, 0.0))
        step, z = _residuals(new, base, line, free)
        line, before = line.moved(base.bank, np.clip(step, -1, 1)), noise
        if by_scatter:
            excess = float(np.median(z**2, axis=0).max()) / _MEDIAN_SQUARE
            noise = float(np.clip(noise * excess, 1e-12, 1))
        if np.abs(step).max() < 0.02 and 0.9 < noise / before < 1.1:
            break
    # Errors that come from few answers, or from the scatter, are uncertain: the tails are longer.
    df = count if by_scatter else 1 / np.maximum(new.noise + base.noise, 1e-6)
    shift, either = special.fdtrc(1, df, z[:, 0] ** 2), special.fdtrc(2, df, (z**2).mean(axis=1))
    p = np.minimum(np.minimum(shift / _SHIFT_SHARE, either / (1 - _SHIFT_SHARE)), 1)
    drifted = discoveries(p) & (gaps(new.bank, base.bank, line) > LARGE_GAP)
    if count < FEWEST_TO_FIND_DRIFT:
        p[:], drifted[:] = np.nan, False
    return Drift(new, base, line, p, drifted)


def find_drift(new: Bank, base: Bank, fixed_slope: bool) -> Drift:
    """Test the same items, in the same order, in two banks that may have different scales.

    With `fixed_slope`, the ratio of the items' slopes gives the link's slope exactly.
    """
    new, base = in_rank_order(new, like=base), in_rank_order(base)
    slope = float(np.median(np.abs(new.logistic_slopes / base.logistic_slopes)))
    line = Line(slope, float(np.median(difficulties(base) - slope * difficulties(new))))
    estimates = as_stated(new), as_stated(base)
    test = partial(_test, *estimates, line, 1 if fixed_slope else 2)
    if np.mean(estimates[0].stated | estimates[1].stated) >= 0.5:
        found = test(by_scatter=False)
        # If most anchors fail, the stated errors are not the whole of their noise.
        if found.drifted.mean() <= 0.5:
            return found
    return test(by_scatter=True)
