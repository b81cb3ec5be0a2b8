"""Teach numba the operations in `vectors`, as LLVM's own vector instructions."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once, get_or_insert_function, pack_array
from numba.extending import models, register_model

from owencat._jit import vectors
from owencat._jit.pointer_lowering import BYTES, Pointer, element, native, pointer_to, stored_as
from owencat._jit.vectors import ROOT_HALF_BITS, SPARE, WIDTH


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


def _elementwise(
    function: Any, arity: int, emit: Any, result: Any = _VECTOR, floats_too: bool = False
) -> None:
    """Register `emit` for every mix of vectors and numbers that holds a vector.

    With `floats_too` it also takes numbers alone, and rounds them just as it would an element.
    """
    for mix in range(1, 2**arity):
        native(
            function,
            tuple(VectorType if mix >> place & 1 else types.Number for place in range(arity)),
            lambda *kinds: (result, *(k if k == _VECTOR else types.float64 for k in kinds)),
            lambda _, builder, kinds, *values: emit(
                builder, *(_spread(builder, v) for v in values)
            ),
        )
    if floats_too:
        floats = (types.float64,) * (arity + 1)
        native(
            function,
            (types.Number,) * arity,
            lambda *_: floats,
            lambda _, b, kinds, *x: emit(b, *x),
        )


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
    above = builder.sub(builder.bitcast(x, _INT64S), _INT64S([ROOT_HALF_BITS] * WIDTH))
    return builder.sitofp(builder.trunc(builder.ashr(above, _MANTISSA_BITS), _INT32S), _FLOATS)


def _scale(builder: Any, x: Any, power: Any) -> Any:
    shift = builder.shl(builder.sext(builder.fptosi(power, _INT32S), _INT64S), _MANTISSA_BITS)
    return builder.bitcast(builder.add(builder.bitcast(x, _INT64S), shift), _FLOATS)


def _mask(builder: Any, x: Any, y: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", x, y), ir.IntType(WIDTH)), _INT64)


def _smaller(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


def _if_negative(builder: Any, x: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, x.type(None)), then, otherwise)


def _ramp(_: Any, builder: Any, kinds: Any, start: Any, step: Any) -> Any:
    steps = builder.fmul(_spread(builder, step), _FLOATS([float(n) for n in range(WIDTH)]))
    return builder.fadd(_spread(builder, start), steps)


def _span(context: Any, builder: Any, kind: Pointer, array: Any, index: Any) -> Any:
    stored = ir.VectorType(stored_as(kind.target), WIDTH)
    return builder.bitcast(
        element(context, builder, kind, array, index, WIDTH), stored.as_pointer()
    )


def _load(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    stored = builder.load(_span(context, builder, kinds[0], array, index), align=4)
    return builder.fpext(stored, _FLOATS)


def _store(context: Any, builder: Any, kinds: Any, array: Any, index: Any, x: Any) -> None:
    stored = builder.fptrunc(x, ir.VectorType(stored_as(kinds[0].target), WIDTH))
    builder.store(stored, _span(context, builder, kinds[0], array, index), align=4)


def _spare_vectors(_: Any, builder: Any, kinds: Any) -> Any:
    room = builder.bitcast(alloca_once(builder, _FLOATS, size=SPARE), BYTES)
    return pointer_to(builder, room, SPARE * WIDTH * 8)


def _table_row(_: Any, builder: Any, kinds: Any, table: Any, row: Any) -> Any:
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


for _name, _emit in [("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")]:
    for _form in (_name, f"i{_name}"):
        _elementwise(getattr(operator, _form), 2, getattr(ir.IRBuilder, _emit))

_F, _I, _N = types.float64, types.int64, types.Number
_FALSE = ir.IntType(1)(0)
_elementwise(vectors.maximum, 2, _larger)
_elementwise(vectors.minimum, 2, _smaller)
_elementwise(vectors.absolute, 1, lambda b, x: _intrinsic(b, "llvm.fabs", x), floats_too=True)
_elementwise(vectors.root, 1, lambda b, x: _intrinsic(b, "llvm.sqrt", x), floats_too=True)
_elementwise(vectors.fma, 3, lambda b, *x: _intrinsic(b, "llvm.fmuladd", *x), floats_too=True)
_elementwise(vectors.if_negative, 3, _if_negative, floats_too=True)
_elementwise(vectors.total, 1, lambda b, x: _fold(b, x, ir.IRBuilder.fadd), _F)
_elementwise(vectors.largest, 1, lambda b, x: _fold(b, x, _larger), _F)
_elementwise(vectors.elements_above, 2, _mask, _I)
_elementwise(vectors.binary_exponent, 1, _exponent)
_elementwise(vectors.times_two_to, 2, _scale)
native(vectors.ramp, (_N, _N), lambda *_: (_VECTOR, _F, _F), _ramp)
native(vectors.load, (Pointer, _N), lambda p, _: (_VECTOR, p, _I), _load)
native(vectors.store, (Pointer, _N, VectorType), lambda p, *_: (types.none, p, _I, _VECTOR), _store)
native(vectors.spare_vectors, (), lambda: (Pointer(np.dtype(np.float64)),), _spare_vectors)
native(
    vectors.bit_length,
    (_N,),
    lambda _: (_I, _I),
    lambda _, b, kinds, bits: b.sub(_INT64(64), b.ctlz(bits, _FALSE)),
)
native(
    vectors.lowest_bit, (_N,), lambda _: (_I, _I), lambda _, b, kinds, bits: b.cttz(bits, _FALSE)
)
native(
    operator.getitem,
    (VectorType, types.Integer),
    lambda *_: (_F, _VECTOR, _I),
    lambda _, b, kinds, x, place: b.extract_element(x, place),
)
native(
    vectors.with_element,
    (VectorType, _N, _N),
    lambda *_: (_VECTOR, _VECTOR, _I, _F),
    lambda _, b, kinds, x, place, value: b.insert_element(x, value, place),
)
for _kind in (types.Float, VectorType):
    native(
        vectors.table_row,
        (types.Array, _kind),
        lambda table, row: (types.UniTuple(row, WIDTH), table, row),
        _table_row,
    )
