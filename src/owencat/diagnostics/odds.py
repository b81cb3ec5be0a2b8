"""Mantel and Haenszel's comparison of two groups' scores, within strata of like people.

With more than two scores, the test is Mantel's, and the odds ratio is Liu and Agresti's.
"""

from typing import NamedTuple

import numpy as np

from owencat.common.arrays import Floats
from owencat.diagnostics.posteriors import ratio

_DELTA = -2.35  # ETS's scale: a negative value is against the focal group.
_NOTHING = 1e-9


class Tables(NamedTuple):
    """Each group's counts of items × strata × scores, and the ability of each stratum."""

    reference: Floats
    focal: Floats
    levels: Floats
    certainty: Floats | None = None
    """Given if the counts are spread over posteriors. That shrinks a difference and its variance
    to a share: in the first row for each item's mean difference, in the second for its trend."""


class Contrast(NamedTuple):
    """Each item's figures. A χ² has one degree of freedom, and is NaN if nothing can be tested."""

    delta: Floats
    delta_se: Floats
    chi2: Floats
    delta_low: Floats
    """In the lower half of the strata."""
    delta_high: Floats
    crossing_chi2: Floats
    """Of a trend in the groups' difference, from the low strata to the high."""


def _cuts(counts: Floats) -> tuple[Floats, Floats]:
    """How many are above each cut between two scores, and how many below it."""
    below = np.cumsum(counts, axis=2)
    return below[:, :, -1:] - below[:, :, :-1], below[:, :, :-1]


def _spread(reference: Floats, focal: Floats, odds: Floats) -> Floats:
    """Each stratum's term of Liu and Agresti's variance, before division by its size squared."""
    (a, b), (c, d), odds = _cuts(reference), _cuts(focal), odds[:, None, None]
    # Each cut goes with itself once, and with every earlier cut twice.
    paired_b, paired_d = (2 * np.cumsum(below, axis=2) - below for below in (b, d))
    terms = odds * paired_b * c * (a + odds * b) + a * paired_d * (odds * c + d)
    return np.asarray(terms.sum(axis=2))


def _sums(ahead: Floats, behind: Floats) -> tuple[Floats, Floats]:
    """The odds ratio's top and bottom. If either is 0, both gain a half to keep it finite."""
    top, bottom = ahead.sum(axis=1), behind.sum(axis=1)
    half = 0.5 * (np.minimum(top, bottom) < _NOTHING)
    return top + half, bottom + half


def contrast(tables: Tables) -> Contrast:
    """Compare the groups."""
    reference, focal, levels, certainty = tables
    counted = certainty is None
    kept, trend_kept = (1.0, 1.0) if certainty is None else certainty
    scores, both = np.arange(reference.shape[2]), reference + focal
    sizes, focal_sizes = both.sum(axis=2), focal.sum(axis=2)
    share = 1 / np.maximum(sizes, _NOTHING)
    mean = both @ scores * share
    spread = (both @ scores**2 * share - mean**2) * focal_sizes * (sizes - focal_sizes)
    variances = np.nan_to_num(ratio(spread, sizes - counted))
    excesses = np.where(sizes > counted, focal @ scores - focal_sizes * mean, 0)
    variance, excess = variances.sum(axis=1), np.abs(excesses.sum(axis=1))
    if len(scores) == 2:  # ETS's test has the continuity correction.
        excess = np.maximum(excess - 0.5, 0)

    (a, b), (c, d) = _cuts(reference), _cuts(focal)
    ahead, behind = (a * d).sum(axis=2) * share, (b * c).sum(axis=2) * share
    top, bottom = _sums(ahead, behind)
    # Liu and Agresti's variance depends on which way the scores run. For two scores, the mean
    # of both ways is Robins, Breslow and Greenland's.
    rising = _spread(reference, focal, top / bottom)
    falling = _spread(focal[:, :, ::-1], reference[:, :, ::-1], top / bottom)
    error = ((rising + falling) * share**2).sum(axis=1) / (2 * top**2)
    error = np.where(top == ahead.sum(axis=1), error, 1 / top + 1 / bottom)

    heights = levels - ratio(variances @ levels, variance)[:, None]
    logs = np.log(top / bottom)
    halves = (_sums(ahead * half, behind * half) for half in (heights < 0, heights >= 0))
    low, high = (logs / kept + (np.log(np.divide(*sums)) - logs) / trend_kept for sums in halves)
    trend, trend_variance = (heights * excesses).sum(axis=1), (heights**2 * variances).sum(axis=1)
    has_trend = trend_variance > _NOTHING
    return Contrast(
        _DELTA * logs / kept,
        -_DELTA * np.sqrt(error / kept),
        ratio(excess**2, kept * variance * (variance > _NOTHING)),
        np.where(has_trend, _DELTA * low, np.nan),
        np.where(has_trend, _DELTA * high, np.nan),
        ratio(trend**2, trend_kept * trend_variance * has_trend),
    )
