"""The change between two scores, its standard error, and whether it is more than error.

    change = theta₂ − theta₁        SE = √(se₁² + se₂²)        z = change / SE

If the first result was the prior of the second, the answers moved theta only part of the way, by
the share k = 1 − se₂²/se₁². The change is then (theta₂ − theta₁)/k, and its SE is se₁/√k.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from owencat.cat.results import Result
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import InputError

CONFIDENCE = 0.95
VERDICTS = {-1: "fell", 0: "no_reliable_change", 1: "rose"}
ENDS = {"all_lowest": -1, "all_highest": 1}
"""The flags of answers that bound an ability on one side only."""


class Scores(NamedTuple):
    """People's scores on one ability at one sitting. Someone without a score has NaN."""

    theta: Floats
    se: Floats
    end: Integers
    """−1 if all their answers were the lowest, 1 if all were the highest, and otherwise 0."""

    @classmethod
    def of(cls, result: Result) -> "Scores":
        """One person's. A result without answers is only the prior, and so is no score."""
        theta, se = (np.nan, np.nan) if not result.items else (result.theta, result.se)
        return cls(np.array([theta]), np.array([se]), np.array([ENDS.get(result.flag or "", 0)]))


class Differences(NamedTuple):
    """People's changes on one ability, on the scale of theta."""

    change: Floats
    se: Floats
    lower: Floats
    upper: Floats
    z: Floats
    direction: Integers
    """1 for a reliable rise, −1 for a reliable fall, and otherwise 0."""
    past_end: Flags
    """Whose interval excludes 0 only because one test could not measure as far as the other."""


def differences(
    before: Scores, after: Scores, confidence: float = CONFIDENCE, carried: bool = False
) -> Differences:
    """Compare the same people's scores. `carried` says that `before` was the prior of `after`."""
    change, se = after.theta - before.theta, np.hypot(before.se, after.se)
    if carried:
        moved = 1 - (after.se / before.se) ** 2
        moved[moved <= 0] = np.nan
        change, se = change / moved, before.se / np.sqrt(moved)
    z, critical = change / se, NormalDist().inv_cdf((1 + confidence) / 2)
    direction = (z > critical).astype(np.int64) - (z < -critical)
    # Someone who was at the ceiling may have been as high then as they are now, whatever their
    # score was. The same goes for a fall from the floor, a fall to the ceiling, and so on.
    past_end = (direction * before.end > 0) | (direction * after.end < 0)
    margin = critical * se
    return Differences(
        change, se, change - margin, change + margin, z, direction * ~past_end, past_end
    )


class Change(NamedTuple):
    """One person's change on one ability, on the scale of theta."""

    change: float
    """The later theta minus the earlier. Multiply it by a scale's SD to get points."""
    se: float
    lower: float
    upper: float
    z: float
    verdict: str
    """`rose`, `fell` or `no_reliable_change`."""

    @property
    def reliable(self) -> bool:
        """Whether the change is more than errors of measurement would explain."""
        return self.verdict != VERDICTS[0]


def change_between(before: Result, after: Result, confidence: float = CONFIDENCE) -> Change | None:
    """One person's change, or None if either sitting has no score.

    With several abilities, give it one ability's results from each `profile`.
    """
    if before.dimensions or after.dimensions:
        raise InputError("these results have several abilities; compare one from each profile")
    found = differences(Scores.of(before), Scores.of(after), confidence)
    if np.isnan(found.z[0]):
        return None
    change, se, lower, upper, z = (float(values[0]) for values in found[:5])
    return Change(change, se, lower, upper, z, VERDICTS[int(found.direction[0])])
