"""Where a person's test starts.

An earlier result says which items are likely to suit a person, but they may have changed since.
So it moves the start of the running estimate, and takes no part in their new score.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from owencat.common.arrays import Floats
from owencat.common.errors import InputError

START_COLUMN = "start_theta"
"""In a log of answers: where that person's test started. It is blank for the usual start."""

_FARTHEST_START = 3.0  # in SDs of the prior
_FARTHEST_RESULT = 10.0


def start_columns(dimensions: Sequence[str]) -> list[str]:
    """`START_COLUMN`, or one such for each of several abilities."""
    return [f"{START_COLUMN}_{name}" for name in dimensions] or [START_COLUMN]


def starting_ability(mean: ArrayLike, sd: ArrayLike, earlier: ArrayLike) -> Floats:
    """The earlier result, kept within reach of the prior; or the prior's mean where it is NaN."""
    reach = _FARTHEST_START * np.asarray(sd)
    within = np.clip(earlier, mean - reach, mean + reach)
    return np.where(np.isnan(within), mean, within)


def own_starts(priors: Floats, earlier: Floats | None, usual: ArrayLike) -> Floats:
    """Each person's start, from rows of (mean, sd) and their earlier theta. NaN for the usual."""
    theta = np.full(priors.shape[:-1], np.nan) if earlier is None else earlier
    own = ~np.isnan(theta) | (priors != usual).any(axis=-1)
    return np.where(own, starting_ability(priors[..., 0], priors[..., 1], theta), np.nan)


def check_earlier(subject: str, earlier: ArrayLike, prior: tuple[float, float]) -> None:
    """Refuse an earlier result that cannot be a theta, such as a score on a reporting scale."""
    (mean, sd), theta = prior, np.atleast_1d(earlier)
    far = theta[np.abs(theta - mean) > _FARTHEST_RESULT * max(sd, 1.0)]
    if len(far):
        raise InputError(
            f"{subject}: {far[0]:g} cannot be an earlier theta, since abilities here have a mean "
            f"of {mean:g} and an SD of {sd:g}. Give the theta of that result, not its score"
        )
