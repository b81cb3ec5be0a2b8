"""Tell frequencies from sampling weights.

Both give the same estimates. But a frequency of 500 is the evidence of 500 people, and a sampling
weight of 500 is that of one.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from owencat.cat.responses import Responses
from owencat.common.arrays import Floats, are_frequencies, kish_scaled
from owencat.common.errors import InputError

Weighting = Annotated[
    Literal["frequency", "sampling"] | None,
    Field(
        description="Whether a weight counts people who gave those answers, or is a survey's "
        "sampling weight. By default whole numbers are frequencies, and others are sampling "
        "weights."
    ),
]

_MANY_ALIKE = 10


def effective_weights(responses: Responses, weighting: Weighting) -> Floats | None:
    """Sampling weights, scaled to add up to Kish's effective sample size. Otherwise None."""
    weights = responses.weights
    if weights is None:
        if weighting:
            raise InputError("weighting needs weights; name their column in --weights")
        return None
    if weighting == "frequency" or not weights.any():
        return None
    if weighting is None and are_frequencies(weights):
        _check_frequencies(responses, weights)
        return None
    return kish_scaled(weights)


def _check_frequencies(responses: Responses, weights: Floats) -> None:
    """On a test with far more possible patterns than rows, some pattern would be rare."""
    least = weights[weights > 0].min()
    if least >= _MANY_ALIKE and np.median(responses.lengths) > np.log2(100 * len(weights)):
        raise InputError(
            f"every row has a weight of {least:,.0f} or more, which is unlikely for counts of "
            "people who answered so many items alike. Give --weighting sampling if they are a "
            "survey's weights, or --weighting frequency if they are counts"
        )
