"""The chance of every response pattern on a few items, as in Urry's Table 1."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from owencat.cat.bank import Bank
from owencat.cat.curves import probabilities
from owencat.common.argument_types import Real
from owencat.common.arrays import Floats, Integers, numbers
from owencat.common.errors import InputError

MOST_PATTERNS = 2**20


class Patterns(NamedTuple):
    """Every pattern in counting order, with its chance at one ability."""

    scores: Integers
    """A row for each pattern, and a column for each item."""
    probability: Floats
    """The chance of each pattern."""

    @property
    def cumulative(self) -> Floats:
        """The upper end of each pattern's interval within 0 to 1."""
        return np.cumsum(self.probability)

    def sample(self, uniform: ArrayLike) -> Integers:
        """The patterns in whose intervals these uniform numbers fall."""
        draws = numbers("uniform", uniform)
        if not ((draws >= 0) & (draws <= 1)).all():
            raise InputError("uniform numbers are from 0 to 1")
        return self.scores[np.searchsorted(self.cumulative[:-1], draws)]


def response_patterns(bank: Bank, theta: Real | Sequence[Real]) -> Patterns:
    """List every pattern of answers to the bank's items, with its chance at the ability `theta`.

    There can be at most 1,048,576 patterns. For more items, sample with `draw_responses`.
    """
    sizes = bank.categories.tolist()
    if len(sizes) > 20 or math.prod(sizes) > MOST_PATTERNS:
        raise InputError(f"these items have over {MOST_PATTERNS:,} patterns; use draw_responses")
    scores = np.indices(sizes, dtype=np.int8).reshape(len(sizes), -1).T
    chances = probabilities(bank, np.array([theta]))[0]
    return Patterns(scores, chances[np.arange(len(sizes)), scores].prod(axis=1))
