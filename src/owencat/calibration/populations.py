"""The population of a bank that states none, and of one that has been given to new people."""

import math

import numpy as np

from owencat.cat.bank import STANDARD_NORMAL, Bank, Normal
from owencat.common.arrays import Floats
from owencat.models import NOMINAL

# Items that measure within these limits are taken to be on the usual scale.
_FARTHEST_MIDDLE = 3.0
_NARROWEST, _WIDEST = 0.15, 4.0
_QUARTILE_RANGE = 1.349  # of a standard normal

ENOUGH_FOR_A_POPULATION = 500
_LEAST_SHARE_OF_SD = 0.75


def _where_items_measure(bank: Bank) -> Normal:
    """By quartiles, since a flat item's thresholds can be anywhere."""
    sloped = bank.a != 0
    places = np.where((bank.model == NOMINAL)[:, None], bank.b[:, None], bank.thresholds)
    low, middle, high = np.nanquantile(places[sloped], [0.25, 0.5, 0.75])
    # Items of one difficulty still measure as far as their curves take to rise.
    rise = 1 / np.median(np.abs(bank.logistic_slopes[sloped]))
    return Normal(float(middle), float(max((high - low) / _QUARTILE_RANGE, rise)))


def implied_population(bank: Bank, anchors: Bank) -> Normal:
    """The bank's population, or N(0, 1). On a scale such as 50 ± 10, where its anchors measure."""
    if bank.population:
        return bank.population
    middle, spread = _where_items_measure(bank)
    if abs(middle) <= _FARTHEST_MIDDLE and _NARROWEST <= spread <= _WIDEST:
        return STANDARD_NORMAL
    return _where_items_measure(anchors)


def mixture(weights: Floats, means: Floats, sds: Floats | float) -> Normal:
    """The mean and SD of several normal populations taken together."""
    mean = np.average(means, weights=weights)
    return Normal(float(mean), math.sqrt(np.average(sds**2 + (means - mean) ** 2, weights=weights)))


def share_of_new(people: float) -> float:
    """The weight that this many new people get in a bank's population."""
    return min(people / ENOUGH_FOR_A_POPULATION, 1)


def updated_population(old: Normal, new: Normal, people: float) -> Normal:
    """A bank's population, once this many new people have taken it.

    One class must not set everyone's prior, so a small sample is mixed with the old population.
    A prior that is too wide costs little, but one that is too narrow gives wrong scores, so the
    SD falls only a little at a time.
    """
    share = share_of_new(people)
    mean, sd = mixture(np.array([1 - share, share]), *np.transpose([old, new]))
    return Normal(mean, max(sd, _LEAST_SHARE_OF_SD * old.sd))
