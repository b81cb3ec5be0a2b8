"""Mantel and Haenszel's comparison of two groups' scores, within strata of like people.

With more than two scores, the test is Mantel's, and the odds ratio is Liu and Agresti's.
"""

from typing import NamedTuple

import numpy as np

from owencat.common.arrays import Floats
from owencat.diagnostics.posteriors import ratio

# This turns a log odds ratio into ETS's delta, which is negative against the focal group.
_DELTA = -2.35
_NEGLIGIBLE = 1e-9


class Tables(NamedTuple):
    """Each group's counts of items × strata × scores, and the ability of each stratum."""

    reference: Floats
    focal: Floats
    levels: Floats
    certainty: Floats | None = None
    """This is given if the counts are spread over posteriors, which shrinks a difference and its
    variance to a share of their size. The first row holds that share for each item's mean
    difference, and the second row for its trend."""


class Contrast(NamedTuple):
    """Each item's figures. A χ² has one degree of freedom, and is NaN if nothing can be tested."""

    delta: Floats
    delta_se: Floats
    chi2: Floats
    delta_low: Floats
    """Delta in the lower half of the strata."""
    delta_high: Floats
    crossing_chi2: Floats
    """The test of a trend in the groups' difference, from the low strata to the high ones."""


def _above_and_below(counts: Floats) -> tuple[Floats, Floats]:
    """How many are above each cut between two scores, and how many below it."""
    below = np.cumsum(counts, axis=2)
    return below[:, :, -1:] - below[:, :, :-1], below[:, :, :-1]


def _variance_terms(reference: Floats, focal: Floats, odds: Floats) -> Floats:
    """Each stratum's term of Liu and Agresti's variance, before division by its size squared."""
    (a, b), (c, d), odds = _above_and_below(reference), _above_and_below(focal), odds[:, None, None]
    # Each cut goes with itself once, and with every earlier cut twice.
    paired_b, paired_d = (2 * np.cumsum(below, axis=2) - below for below in (b, d))
    terms = odds * paired_b * c * (a + odds * b) + a * paired_d * (odds * c + d)
    return np.asarray(terms.sum(axis=2))


def _odds_ratio_sums(concordant: Floats, discordant: Floats) -> tuple[Floats, Floats]:
    """The odds ratio's numerator and denominator. If either is 0, a half is added to both."""
    numerator, denominator = concordant.sum(axis=1), discordant.sum(axis=1)
    half = 0.5 * (np.minimum(numerator, denominator) < _NEGLIGIBLE)
    return numerator + half, denominator + half


def contrast(tables: Tables) -> Contrast:
    """Compute each item's delta and its two tests from the groups' tables."""
    reference, focal, levels, certainty = tables
    # Counts of whole people lose one degree of freedom in each stratum. Spread counts do not.
    counted = certainty is None
    kept, trend_kept = (1.0, 1.0) if certainty is None else certainty
    scores, both = np.arange(reference.shape[2]), reference + focal
    sizes, focal_sizes = both.sum(axis=2), focal.sum(axis=2)
    share = 1 / np.maximum(sizes, _NEGLIGIBLE)
    mean = both @ scores * share
    spread = (both @ scores**2 * share - mean**2) * focal_sizes * (sizes - focal_sizes)
    variances = np.nan_to_num(ratio(spread, sizes - counted))
    excesses = np.where(sizes > counted, focal @ scores - focal_sizes * mean, 0)
    variance, excess = variances.sum(axis=1), np.abs(excesses.sum(axis=1))
    if len(scores) == 2:  # ETS's test has the continuity correction.
        excess = np.maximum(excess - 0.5, 0)

    (a, b), (c, d) = _above_and_below(reference), _above_and_below(focal)
    concordant, discordant = (a * d).sum(axis=2) * share, (b * c).sum(axis=2) * share
    numerator, denominator = _odds_ratio_sums(concordant, discordant)
    # Liu and Agresti's variance depends on which way the scores run. For two scores, the mean
    # of both ways is Robins, Breslow and Greenland's.
    rising = _variance_terms(reference, focal, numerator / denominator)
    falling = _variance_terms(focal[:, :, ::-1], reference[:, :, ::-1], numerator / denominator)
    error = ((rising + falling) * share**2).sum(axis=1) / (2 * numerator**2)
    error = np.where(numerator == concordant.sum(axis=1), error, 1 / numerator + 1 / denominator)

    centred_levels = levels - ratio(variances @ levels, variance)[:, None]
    logs = np.log(numerator / denominator)
    low_and_high = (centred_levels < 0, centred_levels >= 0)
    halves = (_odds_ratio_sums(concordant * half, discordant * half) for half in low_and_high)
    low, high = (logs / kept + (np.log(np.divide(*sums)) - logs) / trend_kept for sums in halves)
    trend = (centred_levels * excesses).sum(axis=1)
    trend_variance = (centred_levels**2 * variances).sum(axis=1)
    has_trend = trend_variance > _NEGLIGIBLE
    return Contrast(
        _DELTA * logs / kept,
        -_DELTA * np.sqrt(error / kept),
        ratio(excess**2, kept * variance * (variance > _NEGLIGIBLE)),
        np.where(has_trend, _DELTA * low, np.nan),
        np.where(has_trend, _DELTA * high, np.nan),
        ratio(trend**2, trend_kept * trend_variance * has_trend),
    )
