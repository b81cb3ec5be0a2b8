"""The conventional test as a yardstick: everyone takes every item, scored by number right."""

import numpy as np

from owencat.core.bank import Bank
from owencat.core.curves import probabilities

_POINTS = 121
_ITEMS_AT_ONCE = 4096


def number_right_validity(bank: Bank, mean: float = 0.0, sd: float = 1.0) -> float:
    """The correlation of the total score with ability in a normal population, by integration."""
    z = np.linspace(-6, 6, _POINTS)
    weights = np.exp(-z * z / 2)
    weights /= weights.sum()
    expected, noise = np.zeros(_POINTS), np.zeros(_POINTS)
    for start in range(0, len(bank), _ITEMS_AT_ONCE):
        part = bank.subset(np.arange(start, min(start + _ITEMS_AT_ONCE, len(bank))))
        chances = probabilities(part, mean + sd * z)
        scores = np.arange(chances.shape[2])
        item_means = chances @ scores
        expected += item_means.sum(axis=1)
        noise += (chances @ scores**2 - item_means**2).sum(axis=1)
    expected -= weights @ expected
    return float(weights @ (z * expected) / np.sqrt(weights @ (expected**2 + noise)))
