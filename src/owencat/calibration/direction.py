"""Which end of the scale is the high one. The nominal model does not say."""

import math
from collections.abc import Sequence

import numpy as np

from owencat.calibration.families import NominalFamily
from owencat.calibration.marginal import Part
from owencat.common.arrays import Floats
from owencat.models import nominal

_IN_ORDER = 0.8  # Slopes that correlate this much with their categories' numbers follow them.


def direction(parts: Sequence[Part], free: Floats) -> tuple[float, str | None]:
    """1, or −1 to mirror the scale; and the convention in words, if nothing else settles it."""
    ordered, keyed, popular, trends = [], [], [], []
    for part in parts:
        family, values = part.family, part.values(free)
        if not isinstance(family, NominalFamily):
            ordered += values[:, 0].tolist()
            continue
        slopes = nominal.by_category(values)[0]
        # Rare categories have wild slopes, so each is set against the slope of the mean answer.
        above = slopes - (family.shares * slopes).sum(axis=1, keepdims=True)
        leaning = (family.shares * above * family.leanings).sum(axis=1)
        keyed += leaning[family.leanings.any(axis=1)].tolist()
        popular += (family.shares**2 * above).sum(axis=1).tolist()
        numbers = np.arange(family.categories) - (family.categories - 1) / 2
        lengths = np.linalg.norm(slopes, axis=1) * np.linalg.norm(numbers)
        trends += (slopes @ numbers / np.maximum(lengths, 1e-12)).tolist()
    if keyed or ordered or not trends:
        return math.copysign(1.0, sum(keyed or ordered)), None
    if np.mean(np.abs(trends)) > _IN_ORDER:
        return math.copysign(1.0, sum(trends)), "the later options"
    return math.copysign(1.0, sum(popular)), "the options that are chosen most"
