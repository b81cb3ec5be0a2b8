"""Eight floats at once.

The compiler does not vectorise `exp`, short loops or sums by itself. Naming the vectors also
fixes the order of every sum, so results do not depend on the processor's vector width.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once, get_or_insert_function, pack_array
from numba.extending import models, register_model

from owencat.kernels.compiler import Function, inline, native
from owencat.kernels.memory import Array, Pointer, element, stored_as

WIDTH = 8
SPARE = 32  # one for each category that an item can have


class Vector(Protocol):
    """WIDTH floats. Arithmetic is lane by lane, and a plain number stands for all lanes."""

    def __add__(self, other: "Vector | float") -> "Vector": ...
    def __radd__(self, other: float) -> "Vector": ...
    def __sub__(self, other: "Vector | float") -> "Vector": ...
    def __rsub__(self, other: float) -> "Vector": ...
    def __mul__(self, other: "Vector | float") -> "Vector": ...
    def __rmul__(self, other: float) -> "Vector": ...
    def __truediv__(self, other: "Vector | float") -> "Vector": ...
    def __rtruediv__(self, other: float) -> "Vector": ...
    def __getitem__(self, lane: int) -> float: ...


Floating = TypeVar("Floating", float, Vector)


class VectorType(types.Type):  # type: ignore[misc]
    """numba's type for a Vector."""


_VECTOR = VectorType("vector")
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_INT32S, _INT64S = ir.VectorType(_INT32, WIDTH), ir.VectorType(_INT64, WIDTH)
_MANTISSA_BITS = _INT64S([52] * WIDTH)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, _FLOATS)


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _FLOATS:
        return value
    first = builder.insert_element(_FLOATS(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, _INT32S([0] * WIDTH))


def _lanewise(function: Any, arity: int, emit: Any, result: Any = _VECTOR) -> None:
    """Register `emit` for every mix of vectors and numbers that holds a vector."""
    for mix in range(1, 2**arity):
        native(
            function,
            tuple(VectorType if mix >> place & 1 else types.Number for place in range(arity)),
            lambda *kinds: (result, *(k if k == _VECTOR else types.float64 for k in kinds)),
            lambda builder, _, *values: emit(builder, *(_spread(builder, v) for v in values)),
        )


def _primitive(
    emit: Any, result: Any = _VECTOR, plain: bool = False
) -> Callable[[Function], Function]:
    """With `plain` it takes floats too, and rounds them just as it would a lane."""

    def register(stub: Function) -> Function:
        arity = stub.__code__.co_argcount
        _lanewise(stub, arity, emit, result)
        if plain:
            floats = (types.float64,) * (arity + 1)
            native(stub, (types.Number,) * arity, lambda *_: floats, lambda b, _, *x: emit(b, *x))
        return stub

    return register


def _intrinsic(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    suffix = f"v{WIDTH}f64" if kind == _FLOATS else "f64"
    declared = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(
        get_or_insert_function(builder.module, declared, f"{name}.{suffix}"), values
    )


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _fold(builder: Any, x: Any, combine: Any) -> Any:
    for distance in (4, 2, 1):
        partners = _INT32S([lane ^ distance for lane in range(WIDTH)])
        x = combine(builder, x, builder.shuffle_vector(x, x, partners))
    return builder.extract_element(x, _INT32(0))


def _exponent(builder: Any, x: Any) -> Any:
    root_half = int(np.float64(math.sqrt(0.5)).view(np.int64))
    above = builder.sub(builder.bitcast(x, _INT64S), _INT64S([root_half] * WIDTH))
    return builder.sitofp(builder.trunc(builder.ashr(above, _MANTISSA_BITS), _INT32S), _FLOATS)


def _scale(builder: Any, x: Any, power: Any) -> Any:
    shift = builder.shl(builder.sext(builder.fptosi(power, _INT32S), _INT64S), _MANTISSA_BITS)
    return builder.bitcast(builder.add(builder.bitcast(x, _INT64S), shift), _FLOATS)


def _mask(builder: Any, x: Any, y: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", x, y), ir.IntType(WIDTH)), _INT64)


for _name, _emit in [("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")]:
    for _form in (_name, f"i{_name}"):
        _lanewise(getattr(operator, _form), 2, getattr(ir.IRBuilder, _emit))


@_primitive(_larger)
def maximum(x: Vector | float, y: Vector | float) -> Vector:
    """The larger in each lane."""
    raise NotImplementedError


@_primitive(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
def minimum(x: Vector | float, y: Vector | float) -> Vector:
    """The smaller in each lane."""
    raise NotImplementedError


@_primitive(lambda b, x: _intrinsic(b, "llvm.fabs", x), plain=True)
def absolute(x: Floating) -> Floating:
    """Each lane without its sign."""
    raise NotImplementedError


@_primitive(lambda b, x: _intrinsic(b, "llvm.sqrt", x), plain=True)
def root(x: Floating) -> Floating:
    """The square root."""
    raise NotImplementedError


@_primitive(lambda b, *values: _intrinsic(b, "llvm.fmuladd", *values), plain=True)
def fma(x: Any, y: Any, z: Any) -> Any:
    """x·y + z, for vectors or plain floats. Unlike `fastmath`, it rounds alike everywhere."""
    raise NotImplementedError


@_primitive(lambda b, x, y, z: b.select(b.fcmp_ordered("<", x, x.type(None)), y, z), plain=True)
def if_negative(x: Floating, then: Floating | float, otherwise: Floating | float) -> Floating:
    """One of two values in each lane, by the sign of x."""
    raise NotImplementedError


@_primitive(lambda b, x: _fold(b, x, ir.IRBuilder.fadd), types.float64)
def total(x: Vector) -> float:
    """The sum of the lanes."""
    raise NotImplementedError


@_primitive(lambda b, x: _fold(b, x, _larger), types.float64)
def largest(x: Vector) -> float:
    """The largest lane."""
    raise NotImplementedError


@_primitive(_mask, types.int64)
def lanes_above(x: Vector, y: Vector | float) -> int:
    """A bit for each lane in which x > y."""
    raise NotImplementedError


@_primitive(_exponent)
def _binary_exponent(x: Vector) -> Vector:
    raise NotImplementedError


@_primitive(_scale)
def _times_two_to(x: Vector, power: Vector) -> Vector:
    raise NotImplementedError


def ramp(start: float, step: float) -> Vector:
    """start, start + step, start + 2·step and so on."""
    raise NotImplementedError


def bit_length(bits: int) -> int:
    """As int.bit_length, for masks of lanes."""
    raise NotImplementedError


def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set."""
    raise NotImplementedError


def with_lane(x: Vector, lane: int, value: float) -> Vector:
    """x with one lane replaced."""
    raise NotImplementedError


def table_row(table: np.ndarray, row: Floating) -> tuple[Floating, ...]:
    """The WIDTH values in a row of a table. For a vector of rows, a vector for each column."""
    raise NotImplementedError


def spare_vectors() -> Array[float]:
    """Room on the stack for SPARE vectors, until the calling kernel returns."""
    raise NotImplementedError


def load(array: Array[float], index: int) -> Vector:
    """WIDTH elements, from this index on."""
    raise NotImplementedError


def store(array: Array[float], index: int, x: Vector) -> None:
    """Write WIDTH elements, from this index on."""
    raise NotImplementedError


def _ramp(builder: Any, _: Any, start: Any, step: Any) -> Any:
    steps = builder.fmul(_spread(builder, step), _FLOATS([float(n) for n in range(WIDTH)]))
    return builder.fadd(_spread(builder, start), steps)


def _span(builder: Any, pointer: Pointer, array: Any, index: Any) -> Any:
    kind = ir.VectorType(stored_as(pointer.target), WIDTH)
    return builder.bitcast(element(builder, pointer, array, index), kind.as_pointer())


def _store(builder: Any, kinds: Any, array: Any, index: Any, x: Any) -> None:
    stored = builder.fptrunc(x, ir.VectorType(stored_as(kinds[0].target), WIDTH))
    builder.store(stored, _span(builder, kinds[0], array, index), align=4)


def _table_row(builder: Any, kinds: Any, table: Any, row: Any) -> Any:
    rows = builder.bitcast(builder.extract_value(table, 4), _FLOATS.as_pointer())  # 4: its data
    lanes = [_INT32(lane) for lane in range(WIDTH)]
    if kinds[1] != _VECTOR:
        values = builder.load(builder.gep(rows, [builder.fptosi(row, _INT32)]), align=8)
        return pack_array(builder, [builder.extract_element(values, lane) for lane in lanes])
    places = [builder.extract_element(builder.fptosi(row, _INT32S), lane) for lane in lanes]
    vectors = [builder.load(builder.gep(rows, [place]), align=8) for place in places]
    # Whole rows and a transposition are quicker than the processor's own gathers.
    for bit in (1, 2, 4):
        low = _INT32S([n + WIDTH - bit if n & bit else n for n in range(WIDTH)])
        high = _INT32S([n + WIDTH if n & bit else n + bit for n in range(WIDTH)])
        vectors = [
            builder.shuffle_vector(vectors[n & ~bit], vectors[n | bit], high if n & bit else low)
            for n in range(WIDTH)
        ]
    return pack_array(builder, vectors)


_F, _I = types.float64, types.int64
native(
    bit_length,
    (types.Integer,),
    lambda _: (_I, _I),
    lambda b, _, bits: b.sub(_INT64(64), b.ctlz(bits, ir.IntType(1)(0))),
)
native(
    lowest_bit,
    (types.Integer,),
    lambda _: (_I, _I),
    lambda b, _, bits: b.cttz(bits, ir.IntType(1)(0)),
)
native(
    spare_vectors,
    (),
    lambda: (Pointer(np.dtype(np.float64)),),
    lambda b, _: b.bitcast(alloca_once(b, _FLOATS, size=SPARE), ir.IntType(8).as_pointer()),
)
for _kind in (types.Float, VectorType):
    native(
        table_row,
        (types.Array, _kind),
        lambda table, row: (types.UniTuple(row, WIDTH), table, row),
        _table_row,
    )
native(ramp, (types.Number,) * 2, lambda *_: (_VECTOR, _F, _F), _ramp)
native(
    operator.getitem,
    (VectorType, types.Integer),
    lambda *_: (_F, _VECTOR, _I),
    lambda b, _, x, lane: b.extract_element(x, lane),
)
native(
    with_lane,
    (VectorType, types.Integer, types.Number),
    lambda *_: (_VECTOR, _VECTOR, _I, _F),
    lambda b, _, x, lane, value: b.insert_element(x, value, lane),
)
native(
    load,
    (Pointer, types.Integer),
    lambda p, _: (_VECTOR, p, _I),
    lambda b, kinds, p, i: b.fpext(b.load(_span(b, kinds[0], p, i), align=4), _FLOATS),
)
native(
    store, (Pointer, types.Integer, VectorType), lambda p, *_: (types.none, p, _I, _VECTOR), _store
)

_LN2 = math.log(2)
_ROUNDER = 1.5 * 2**52
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(11, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(17, 0, -2))


@inline
def exp(x: Vector) -> Vector:
    """eˣ to 13 digits, with x held within ±700 so that nothing overflows or reaches zero."""
    x = minimum(maximum(x, -700.0), 700.0)
    power = x * (1 / _LN2) + _ROUNDER - _ROUNDER
    rest = fma(power, -_LN2, x)
    # The odd and the even terms apart, so that neither waits for the other.
    odd, even = ramp(_EXP_SERIES[0], 0.0), ramp(_EXP_SERIES[1], 0.0)
    for term in range(2, len(_EXP_SERIES), 2):
        odd = fma(odd, rest * rest, _EXP_SERIES[term])
        even = fma(even, rest * rest, _EXP_SERIES[term + 1])
    return _times_two_to(fma(odd, rest, even), power)


@inline
def log(x: Vector) -> Vector:
    """The natural logarithm of positive, normal floats."""
    power = _binary_exponent(x)
    mantissa = _times_two_to(x, 0.0 - power)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = ramp(_ATANH_SERIES[0], 0.0)
    for term in range(1, len(_ATANH_SERIES)):
        series = fma(series, ratio * ratio, _ATANH_SERIES[term])
    return power * _LN2 + series * ratio
