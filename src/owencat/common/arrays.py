"""Names for the array types in use, and small functions on arrays that many packages need."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from owencat.common.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Texts = NDArray[np.object_]
Figure = float | Any
"""A float; or, with several abilities, an array that has one for each. It is written with Any so
that programs for one ability need no narrowing."""


def numbers(name: str, values: ArrayLike) -> Floats:
    """Copy `values` as floats, or raise an error that names the argument."""
    try:
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None


def person_of_each(lengths: Integers) -> Integers:
    """Number each answer by its person, where person p has the next `lengths[p]` answers."""
    return np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)


def are_frequencies(weights: Floats) -> bool:
    """Whether weights are all whole numbers, and so count people. Others are sampling weights."""
    return not (weights % 1).any()


def kish_scaled(weights: Floats) -> Floats:
    """Sampling weights, scaled to add up to Kish's effective sample size."""
    return np.asarray(weights * (weights.sum() / (weights @ weights)))


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + 16, dtype=dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:size].reshape(shape)
