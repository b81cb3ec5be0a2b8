"""Records that Python and the kernels share.

Declare a `Struct` with annotated fields. Python sets them, and keeps alive whatever they point
to; a kernel reads and writes them by name. Kernels check no index, so whoever fills a struct
answers for the sizes of its arrays.
"""

import ctypes
import operator
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    NoReturn,
    Protocol,
    TypeVar,
    get_args,
    get_origin,
)

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from owencat.kernels.compiler import native

Number = TypeVar("Number")
Row = TypeVar("Row", bound="Struct")


class Array(Protocol[Number]):
    """A contiguous NumPy array in Python, and a bare pointer in a kernel."""

    def __getitem__(self, index: int, /) -> Number: ...
    def __setitem__(self, index: int, value: Number, /) -> None: ...
    def __add__(self, offset: int, /) -> "Array[Number]": ...


Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
Key = Annotated[int, np.uint64]
Float32 = Annotated[float, np.float32]
Int8s = Annotated[Array[int], np.int8]
Int32s = Annotated[Array[int], np.int32]
Int64s = Annotated[Array[int], np.int64]
Float32s = Annotated[Array[float], np.float32]
Float64s = Annotated[Array[float], np.float64]


def _no_copy(self: object) -> NoReturn:
    raise TypeError("a copy would point at the original's memory")


class Table(Generic[Row]):
    """Many structs in a row. Python sees `columns`; a kernel indexes the table itself."""

    def __init__(self, row: type[Row], size: int, /, **columns: Any) -> None:
        self.columns = np.zeros(size, dtype=row.dtype)
        self.address = self.columns.ctypes.data
        for name, values in columns.items():
            self.columns[name] = values
        self._targets: dict[str, np.ndarray] = {}

    __reduce__ = _no_copy

    def point(self, name: str, matrix: np.ndarray) -> None:
        """Point each struct's field at its own row of the matrix."""
        self._targets[name] = matrix
        self.columns[name] = matrix.ctypes.data + matrix.strides[0] * np.arange(len(self))

    def __getitem__(self, index: int) -> Row:
        raise TypeError("only kernels index a table; use its columns")

    def __add__(self, offset: int) -> "Table[Row]":
        raise TypeError("only kernels take the rest of a table")

    def __len__(self) -> int:
        return len(self.columns)


class Pointer(types.Type):  # type: ignore[misc]
    """numba's type for the address of numbers of one dtype, or of structs of one class."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.to_struct = isinstance(target, type)
        super().__init__(f"{target.__name__ if self.to_struct else target}_pointer")


def _field_kind(annotation: Any) -> Any:
    """A dtype for a number, or a Pointer."""
    if get_origin(annotation) is Annotated:
        base, dtype = get_args(annotation)
        return Pointer(np.dtype(dtype)) if get_origin(base) is Array else np.dtype(dtype)
    if get_origin(annotation) is Table:
        return Pointer(get_args(annotation)[0])
    return Pointer(annotation) if issubclass(annotation, Struct) else np.dtype(annotation)


def _address(kind: Pointer, value: Any) -> int:
    if kind.to_struct:
        return int(value.address)
    if value.dtype != kind.target or not value.flags.c_contiguous:
        raise TypeError(f"a kernel needs a contiguous array of {kind.target}")
    return int(value.ctypes.data)


def _python_field(name: str, kind: Any) -> property:
    def point(self: "Struct", value: Any) -> None:
        setattr(self.memory, name, _address(kind, value))
        self.__dict__[name] = value

    if isinstance(kind, Pointer):
        return property(lambda self: self.__dict__[name], point)
    return property(
        operator.attrgetter(f"memory.{name}"), lambda self, value: setattr(self.memory, name, value)
    )


class Struct:
    """A record whose fields start at zero."""

    field_types: ClassVar[dict[str, Any]]
    dtype: ClassVar[np.dtype[Any]]
    _layout: ClassVar[type[ctypes.Structure]]
    _numba_type_: ClassVar[Pointer]

    def __init_subclass__(cls) -> None:
        cls.field_types = {name: _field_kind(hint) for name, hint in cls.__annotations__.items()}
        stored = {n: np.uintp if isinstance(k, Pointer) else k for n, k in cls.field_types.items()}
        cls.dtype = np.dtype(list(stored.items()), align=True)
        fields = [(name, np.ctypeslib.as_ctypes_type(kind)) for name, kind in stored.items()]
        cls._layout = type(cls.__name__, (ctypes.Structure,), {"_fields_": fields})
        cls._numba_type_ = Pointer(cls)
        for name, kind in cls.field_types.items():
            setattr(cls, name, _python_field(name, kind))

    def __init__(self, **values: Any) -> None:
        self.memory = self._layout()
        self.address = ctypes.addressof(self.memory)
        self.set(**values)

    __reduce__ = _no_copy

    def set(self, **values: Any) -> None:
        """Set several fields."""
        for name, value in values.items():
            getattr(type(self), name).__set__(self, value)


_BYTES = ir.IntType(8).as_pointer()
_INDEX = ir.IntType(64)


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Pointer) -> None:
        super().__init__(manager, kind, _BYTES)


@unbox(Pointer)  # type: ignore[untyped-decorator]
def _unbox(kind: Pointer, value: Any, context: Any) -> Any:
    address = context.pyapi.object_getattr_string(value, "address")
    pointer = context.pyapi.long_as_voidptr(address)
    context.pyapi.decref(address)
    return NativeValue(pointer)


def _seen_as(kind: Any) -> Any:
    """Kernels compute in 64 bits, whatever the width in memory."""
    if isinstance(kind, Pointer):
        return kind
    return {"f": types.float64, "i": types.int64, "u": types.uint64, "b": types.boolean}[kind.kind]


def stored_as(kind: Any) -> Any:
    """The LLVM type of a field or an element."""
    if isinstance(kind, Pointer):
        return _BYTES
    if kind.kind == "f":
        return ir.DoubleType() if kind.itemsize == 8 else ir.FloatType()
    return ir.IntType(8 * kind.itemsize)


def _tag(access: Any, place: str) -> None:
    """Tell LLVM that different fields never overlap, so that it need not read them all again
    after each write."""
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


def _field(builder: Any, pointer: Pointer, value: Any, name: str) -> Any:
    return builder.gep(value, [_INDEX(pointer.target.dtype.fields[name][1])], inbounds=True)


def element(builder: Any, pointer: Pointer, value: Any, index: Any) -> Any:
    """The address of an element."""
    size = (pointer.target.dtype if pointer.to_struct else pointer.target).itemsize
    return builder.gep(value, [builder.mul(index, _INDEX(size))], inbounds=True)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Pointer

    def generic_resolve(self, pointer: Pointer, name: str) -> Any:
        known = pointer.to_struct and name in pointer.target.field_types
        return _seen_as(pointer.target.field_types[name]) if known else None


@lower_getattr_generic(Pointer)  # type: ignore[untyped-decorator]
def _get_field(context: Any, builder: Any, pointer: Pointer, value: Any, name: str) -> Any:
    return _load(
        builder,
        pointer.target.field_types[name],
        _field(builder, pointer, value, name),
        f"{pointer}.{name}",
    )


@lower_setattr_generic(Pointer)  # type: ignore[untyped-decorator]
def _set_field(context: Any, builder: Any, sig: Any, values: Any, name: str) -> None:
    kind = sig.args[0].target.field_types[name]
    value = context.cast(builder, values[1], sig.args[1], _seen_as(kind))
    _store(
        builder, kind, _field(builder, sig.args[0], values[0], name), value, f"{sig.args[0]}.{name}"
    )


def _get_element(builder: Any, kinds: Any, value: Any, index: Any) -> Any:
    address = element(builder, kinds[0], value, index)
    return (
        address if kinds[0].to_struct else _load(builder, kinds[0].target, address, str(kinds[0]))
    )


def prefetch(struct: Struct) -> None:
    """Start bringing a struct into the processor's cache."""
    raise NotImplementedError


def _prefetch(builder: Any, _: Any, address: Any) -> None:
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [_BYTES, word, word, word])
    function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(3), word(1)])  # to read, soon, as data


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
    lambda b, kinds, p, i, x: _store(
        b, kinds[0].target, element(b, kinds[0], p, i), x, str(kinds[0])
    ),
)
native(
    operator.add,
    (Pointer, types.Integer),
    lambda p, i: (p, p, types.int64),
    lambda b, kinds, p, i: element(b, kinds[0], p, i),
)
