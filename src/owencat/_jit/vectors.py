"""Eight floats at once. These are the operations as plain Python; `vector_lowering` compiles them.

The compiler does not vectorise short loops or sums by itself. Naming the vectors also fixes the
order of every sum, so results do not depend on the processor's vector width.
"""

import math
from typing import Any, Protocol, TypeVar

import numpy

from owencat._jit.structs import Array

# mypy: disable-error-code="no-any-return"
np: Any = numpy  # Only in this module is a Vector known to be an array, so mypy is not told.

WIDTH = 8
SPARE = 32  # one for each category that an item can have
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


class Vector(Protocol):
    """WIDTH floats. Arithmetic is element by element, and a plain number stands for all of them."""

    def __add__(self, other: "Vector | float") -> "Vector": ...
    def __radd__(self, other: float) -> "Vector": ...
    def __sub__(self, other: "Vector | float") -> "Vector": ...
    def __rsub__(self, other: float) -> "Vector": ...
    def __mul__(self, other: "Vector | float") -> "Vector": ...
    def __rmul__(self, other: float) -> "Vector": ...
    def __truediv__(self, other: "Vector | float") -> "Vector": ...
    def __rtruediv__(self, other: float) -> "Vector": ...
    def __getitem__(self, place: int) -> float: ...


Floating = TypeVar("Floating", float, Vector)


class _PlainVector(numpy.ndarray):
    """A vector is a value, like a float, so `x += y` must not change other names for x."""

    __iadd__, __isub__ = np.ndarray.__add__, np.ndarray.__sub__
    __imul__, __itruediv__ = np.ndarray.__mul__, np.ndarray.__truediv__


def _plain(values: Any) -> Any:
    """A vector, or a float if there is one value."""
    array = np.array(values, dtype=np.float64)
    return array.view(_PlainVector) if array.ndim else array[()]


def ramp(start: float, step: float) -> Vector:
    """start, start + step, start + 2·step and so on."""
    return _plain(start + step * np.arange(WIDTH))


def load(array: Array[float], index: int) -> Vector:
    """WIDTH elements, from this index on."""
    return _plain(array.span(index, WIDTH))


def store(array: Array[float], index: int, x: Vector) -> None:
    """Write WIDTH elements, from this index on."""
    array.span(index, WIDTH)[:] = x


def spare_vectors() -> Array[float]:
    """Room on the stack for SPARE vectors, until the calling kernel returns."""
    return Array(np.empty(SPARE * WIDTH))


def with_element(x: Vector, place: int, value: float) -> Vector:
    """x with one element replaced."""
    changed = _plain(x)
    changed[place] = value
    return changed


def table_row(table: numpy.ndarray, row: Floating) -> tuple[Floating, ...]:
    """The WIDTH values in a row of a table. For a vector of rows, a vector for each column."""
    return tuple(map(_plain, table[np.asarray(row, dtype=int)].T))


def if_negative(x: Floating, then: Floating | float, otherwise: Floating | float) -> Floating:
    """One of two values in each element, by the sign of x."""
    return _plain(np.where(np.less(x, 0), then, otherwise))


def maximum(x: Vector | float, y: Vector | float) -> Vector:
    """The larger in each element."""
    return _plain(np.where(np.greater(x, y), x, y))


def minimum(x: Vector | float, y: Vector | float) -> Vector:
    """The smaller in each element."""
    return _plain(np.where(np.less(x, y), x, y))


def absolute(x: Floating) -> Floating:
    """Each element without its sign."""
    return np.abs(x)


def root(x: Floating) -> Floating:
    """The square root."""
    return np.sqrt(x)


def fma(x: Any, y: Any, z: Any) -> Any:
    """x·y + z. Compiled, it is rounded once if the processor can, in floats and vectors alike."""
    return x * y + z


def total(x: Vector) -> float:
    """The sum of the elements, taken in a fixed order."""
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))


def largest(x: Vector) -> float:
    """The largest element."""
    return np.asarray(x).max()


def elements_above(x: Vector, y: Vector | float) -> int:
    """A bit for each element in which x > y."""
    return int(np.packbits(np.greater(x, y), bitorder="little")[0])


def binary_exponent(x: Vector) -> Vector:
    """The power of two that is nearest to each element."""
    return _plain((np.asarray(x).view(np.int64) - ROOT_HALF_BITS) >> 52)


def times_two_to(x: Vector, power: Vector) -> Vector:
    """x·2^power, for whole powers that neither overflow nor underflow."""
    return _plain(np.ldexp(x, np.asarray(power).astype(np.int32)))


def bit_length(bits: int) -> int:
    """As int.bit_length."""
    return bits.bit_length()


def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set."""
    return (bits & -bits).bit_length() - 1
