"""Names for the array types in use, and the checked way to get numbers from a user."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from owencat.common.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Texts = NDArray[np.object_]


def numbers(name: str, values: ArrayLike) -> Floats:
    """A float copy of `values`, or an error that names the argument."""
    try:
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
