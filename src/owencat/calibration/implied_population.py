"""The abilities over which a bank's curves are compared, if it states no population."""

import numpy as np

from owencat.cat.bank import STANDARD_NORMAL, Bank, Normal

# Items that measure within these limits are taken to be on the usual scale.
_FARTHEST_MIDDLE = 3.0
_NARROWEST, _WIDEST = 0.15, 4.0
_QUARTILE_RANGE = 1.349  # of a standard normal


def _where_items_measure(bank: Bank) -> Normal:
    """By quartiles, since a flat item's thresholds can be anywhere."""
    sloped = bank.a != 0
    low, middle, high = np.nanquantile(bank.thresholds[sloped], [0.25, 0.5, 0.75])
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
