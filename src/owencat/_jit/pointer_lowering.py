"""Teach numba about structs, tables and arrays, all of which it sees as pointers."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
    signature,
)
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from owencat._jit.mode import BOUNDS_CHECKED
from owencat._jit.structs import PointerTo, Struct, prefetch, refuse_code

BYTES = ir.IntType(8).as_pointer()
_INDEX = ir.IntType(64)
_POINTER = ir.LiteralStructType([BYTES, BYTES]) if BOUNDS_CHECKED else BYTES


def native(function: Any, operands: tuple[Any, ...], typing: Any, emit: Any) -> None:
    """Teach numba one primitive.

    `typing(*argument_types)` gives the result type and then the types to convert the arguments
    to. `emit(context, builder, types, *values)` writes its IR.
    """

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, args: Any, kws: Any) -> Any:
            fits = len(args) == len(operands) and all(map(isinstance, args, operands))
            return signature(*typing(*args)) if fits else None

    def lower(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        result = emit(context, builder, sig.args, *values)
        return context.get_dummy_value() if sig.return_type is types.none else result

    infer_global(function, types.Function(Template))
    lower_builtin(function, *operands)(lower)


class Pointer(types.Type):  # type: ignore[misc]
    """numba's type for the address of numbers of one dtype, or of structs of one class."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.to_struct = isinstance(target, type)
        self.stride = target.nbytes if self.to_struct else target.itemsize
        # numba tells types apart by their names alone.
        name = f"{target.__module__}.{target.__name__}" if self.to_struct else target
        super().__init__(f"{name}_pointer")


class _TypeOfStruct:
    """numba's quickest way to learn an argument's type is this attribute of its class."""

    def __get__(self, struct: Struct | None, cls: Any) -> Pointer:
        if cls is Struct:
            raise AttributeError
        cls._numba_type_ = pointer = Pointer(cls)
        return pointer


Struct._numba_type_ = _TypeOfStruct()  # type: ignore[attr-defined]


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Pointer) -> None:
        super().__init__(manager, kind, _POINTER)


def pointer_to(builder: Any, address: Any, size: int) -> Any:
    """A pointer to so many bytes."""
    if not BOUNDS_CHECKED:
        return address
    end = builder.gep(address, [_INDEX(size)])
    return builder.insert_value(builder.insert_value(_POINTER(None), address, 0), end, 1)


def _address(builder: Any, pointer: Any) -> Any:
    return builder.extract_value(pointer, 0) if BOUNDS_CHECKED else pointer


def _moved(builder: Any, pointer: Any, offset: Any) -> Any:
    """The pointer so many bytes further on."""
    address = builder.gep(_address(builder, pointer), [offset], inbounds=True)
    return builder.insert_value(pointer, address, 0) if BOUNDS_CHECKED else address


def _rest(context: Any, builder: Any, kind: Pointer, pointer: Any, index: Any, count: int) -> Any:
    """The pointer from this index on, where `count` elements must exist."""
    if BOUNDS_CHECKED:
        start, end = (builder.ptrtoint(builder.extract_value(pointer, n), _INDEX) for n in (0, 1))
        length = builder.udiv(builder.sub(end, start), _INDEX(kind.stride))
        past = builder.icmp_signed(">", builder.add(index, _INDEX(count)), length)
        with builder.if_then(builder.or_(builder.icmp_signed("<", index, _INDEX(0)), past), False):
            context.call_conv.return_user_exc(builder, IndexError, (f"outside a {kind}'s array",))
    return _moved(builder, pointer, builder.mul(index, _INDEX(kind.stride)))


def element(
    context: Any, builder: Any, kind: Pointer, pointer: Any, index: Any, count: int = 1
) -> Any:
    """The address of `count` elements."""
    return _address(builder, _rest(context, builder, kind, pointer, index, count))


@unbox(Pointer)  # type: ignore[untyped-decorator]
def _unbox(kind: Pointer, value: Any, context: Any) -> Any:
    number = context.pyapi.object_getattr_string(value, "address")
    address = context.pyapi.long_as_voidptr(number)
    context.pyapi.decref(number)
    return NativeValue(pointer_to(context.builder, address, kind.stride))


def _seen_as(kind: Any) -> Any:
    """Kernels compute in 64 bits, whatever the width in memory."""
    if isinstance(kind, PointerTo):
        return Pointer(kind.target)
    if isinstance(kind, type):
        return Pointer(kind)
    return {"f": types.float64, "i": types.int64, "u": types.uint64, "b": types.boolean}[kind.kind]


def stored_as(kind: PointerTo | np.dtype[Any]) -> Any:
    """The LLVM type of a field or an element."""
    if isinstance(kind, PointerTo):
        return _POINTER
    if kind.kind == "f":
        return ir.DoubleType() if kind.itemsize == 8 else ir.FloatType()
    return ir.IntType(8 * kind.itemsize)


def _tag(access: Any, place: str) -> None:
    """Tell LLVM that different fields never overlap, so that it need not reread all of them."""
    node, zero = access.module.add_metadata, _INDEX(0)
    kind = node([place, node(["owencat"]), zero])
    access.set_metadata("tbaa", node([kind, kind, zero]))


def _load(builder: Any, kind: Any, address: Any, place: str) -> Any:
    value = builder.load(builder.bitcast(address, stored_as(kind).as_pointer()))
    _tag(value, place)
    seen = _seen_as(kind)
    if seen == types.float64:
        return builder.fpext(value, ir.DoubleType())
    if seen == types.boolean:
        return builder.trunc(value, ir.IntType(1))
    return builder.sext(value, _INDEX) if seen == types.int64 else value


def _store(builder: Any, kind: Any, address: Any, value: Any, place: str) -> None:
    narrow = {types.float64: builder.fptrunc, types.int64: builder.trunc}
    convert = narrow.get(_seen_as(kind), builder.zext)
    stored = stored_as(kind)
    address = builder.bitcast(address, stored.as_pointer())
    _tag(builder.store(convert(value, stored), address), place)


def _field(builder: Any, kind: Pointer, pointer: Any, name: str) -> Any:
    return _moved(builder, pointer, _INDEX(kind.target.dtype.fields[name][1]))


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Pointer

    def generic_resolve(self, kind: Pointer, name: str) -> Any:
        known = kind.to_struct and name in kind.target.field_types
        return _seen_as(kind.target.field_types[name]) if known else None


@lower_getattr_generic(Pointer)  # type: ignore[untyped-decorator]
def _get_field(context: Any, builder: Any, kind: Pointer, pointer: Any, name: str) -> Any:
    field_type, field = kind.target.field_types[name], _field(builder, kind, pointer, name)
    if isinstance(field_type, type):
        return field
    return _load(builder, field_type, _address(builder, field), f"{kind}.{name}")


@lower_setattr_generic(Pointer)  # type: ignore[untyped-decorator]
def _set_field(context: Any, builder: Any, sig: Any, values: Any, name: str) -> None:
    kind = sig.args[0]
    field_type, field = kind.target.field_types[name], _field(builder, kind, values[0], name)
    value = context.cast(builder, values[1], sig.args[1], _seen_as(field_type))
    _store(builder, field_type, _address(builder, field), value, f"{kind}.{name}")


def _get_element(context: Any, builder: Any, kinds: Any, pointer: Any, index: Any) -> Any:
    kind = kinds[0]
    rest = _rest(context, builder, kind, pointer, index, 1)
    return (
        rest if kind.to_struct else _load(builder, kind.target, _address(builder, rest), str(kind))
    )


def _set_element(
    context: Any, builder: Any, kinds: Any, pointer: Any, index: Any, value: Any
) -> None:
    kind = kinds[0]
    _store(builder, kind.target, element(context, builder, kind, pointer, index), value, str(kind))


def _prefetch(context: Any, builder: Any, kinds: Any, pointer: Any) -> None:
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [BYTES, word, word, word])
    function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [_address(builder, pointer), word(0), word(3), word(1)])  # read soon


def _refuse_code(context: Any, builder: Any, kinds: Any) -> None:
    with builder.if_then(ir.IntType(1)(1)):
        context.call_conv.return_user_exc(builder, ValueError, ("a switch has no such member",))


native(refuse_code, (), lambda: (types.none,), _refuse_code)
native(prefetch, (Pointer,), lambda p: (types.none, p), _prefetch)
native(
    operator.getitem,
    (Pointer, types.Integer),
    lambda p, i: (p if p.to_struct else _seen_as(p.target), p, types.int64),
    _get_element,
)
native(
    operator.setitem,
    (Pointer, types.Integer, types.Number),
    lambda p, i, x: (types.none, p, types.int64, _seen_as(p.target)),
    _set_element,
)
native(
    operator.add,
    (Pointer, types.Integer),
    lambda p, i: (p, p, types.int64),
    lambda context, builder, kinds, p, i: _rest(context, builder, kinds[0], p, i, 0),
)
