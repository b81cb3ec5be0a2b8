"""Records that Python and the kernels share.

Declare a `Struct` with annotated fields. Python sets them, and keeps alive whatever they point to.
A kernel reads and writes them by name. Compiled kernels do not check indexes unless asked to, so
whoever fills a struct is responsible for the sizes of its arrays.
"""

import ctypes
import operator
from functools import reduce
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    NoReturn,
    Self,
    TypeVar,
    get_args,
    get_origin,
)

import numpy as np

from owencat._jit.mode import BOUNDS_CHECKED

Number = TypeVar("Number")
Row = TypeVar("Row", bound="Struct")


class Array(Generic[Number]):
    """A kernel's view of a NumPy array. Compiled, it is a bare pointer.

    `array + n` is the same array without its first n elements.
    """

    def __init__(self, elements: np.ndarray) -> None:
        self.elements = elements.reshape(-1)

    def span(self, index: int, count: int = 1) -> np.ndarray:
        """These elements, which must all exist."""
        if not 0 <= index <= len(self.elements) - count:
            raise IndexError(f"index {index} is outside an array of {len(self.elements)}")
        return self.elements[index : index + count]

    def __getitem__(self, index: int) -> Number:
        return self.span(index).item()  # type: ignore[no-any-return]

    def __setitem__(self, index: int, value: Number) -> None:
        self.span(index)[0] = value

    def __add__(self, offset: int) -> "Array[Number]":
        return Array(self.span(offset, len(self.elements) - offset))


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
Inline = Annotated[Row, "inline"]
"""A struct that lies inside another. Without this mark, the field points to a struct elsewhere."""


class PointerTo(NamedTuple):
    """A field that holds the address of numbers of one dtype, or of structs of one class."""

    target: Any


def _no_copy(self: object) -> NoReturn:
    raise TypeError("a copy would point at the original's memory")


def _stored_pointer(address: Any, size: int) -> Any:
    """With bounds checks, a pointer also holds the address at which its target ends."""
    return (address, address + size) if BOUNDS_CHECKED else address


class Table(Generic[Row]):
    """Many structs in a row. Python fills its `columns`, and a kernel indexes the table itself."""

    def __init__(self, row: type[Row], size: int, /, **columns: Any) -> None:
        self.columns = np.zeros(size, dtype=row.dtype)
        self.address, self.nbytes = self.columns.ctypes.data, self.columns.nbytes
        for name, values in columns.items():
            self.columns[name] = values
        self._row, self._first = row, 0
        self._targets: dict[str, np.ndarray | Table[Any]] = {}
        self._views: dict[int, Row] = {}

    __reduce__ = _no_copy

    def point(self, field: str, target: "np.ndarray | Table[Any]") -> None:
        """Give each struct's field, such as `state.path`, an equal share of an array or table."""
        self._targets[field] = target
        start = target.address if isinstance(target, Table) else target.ctypes.data
        share = target.nbytes // len(self)
        column = reduce(lambda outer, name: outer[name], field.split("."), self.columns)
        column[:] = np.transpose(_stored_pointer(start + share * np.arange(len(self)), share))

    def __getitem__(self, index: int) -> Row:
        if not 0 <= index < len(self):
            raise IndexError(f"index {index} is outside a table of {len(self)}")
        number = self._first + index
        if number not in self._views:
            view = self._views[number] = self._row.at(self.address + int(index) * self._row.nbytes)
            for field, target in self._targets.items():
                *outer, name = field.split(".")
                share = len(target) // (self._first + len(self))
                start, stop = number * share, (number + 1) * share
                own = target._part(start, stop) if isinstance(target, Table) else target[start:stop]
                vars(reduce(getattr, outer, view))[name] = own
        return self._views[number]

    def __add__(self, offset: int) -> Self:
        return self._part(offset, len(self))

    def _part(self, start: int, stop: int) -> Self:
        part = object.__new__(type(self))
        vars(part).update(vars(self), columns=self.columns[start:stop], _first=self._first + start)
        part.address, part.nbytes = (
            self.address + int(start) * self._row.nbytes,
            part.columns.nbytes,
        )
        return part

    def __len__(self) -> int:
        return len(self.columns)


def _field_kind(annotation: Any, owner: type) -> Any:
    """A dtype for a number, a class for an inline struct, or a PointerTo."""
    if get_origin(annotation) is Annotated:
        base, mark = get_args(annotation)
        if mark == "inline":
            return base
        return PointerTo(np.dtype(mark)) if get_origin(base) is Array else np.dtype(mark)
    if get_origin(annotation) is Table:
        (row,) = get_args(annotation)
        return PointerTo(owner if row is Self else row)
    return PointerTo(annotation) if issubclass(annotation, Struct) else np.dtype(annotation)


def _stored_as(kind: Any) -> Any:
    """A field's type in ctypes."""
    if isinstance(kind, PointerTo):
        return ctypes.c_size_t * 2 if BOUNDS_CHECKED else ctypes.c_size_t
    return np.ctypeslib.as_ctypes_type(kind) if isinstance(kind, np.dtype) else kind.layout


def _number_field(name: str) -> property:
    return property(
        operator.attrgetter(f"memory.{name}"), lambda self, value: setattr(self.memory, name, value)
    )


def _inline_field(name: str, kind: type["Struct"]) -> property:
    def view(self: "Struct") -> "Struct":
        if name not in vars(self):
            vars(self)[name] = kind.at(self.address + getattr(self.layout, name).offset)
        return vars(self)[name]  # type: ignore[no-any-return]

    return property(view)


def _struct_field(name: str) -> property:
    def point(self: "Struct", target: "Struct | Table[Any]") -> None:
        setattr(self.memory, name, _stored_pointer(target.address, target.nbytes))
        self.__dict__[name] = target

    return property(lambda self: self.__dict__[name], point)


def _array_field(name: str, dtype: np.dtype[Any]) -> property:
    def point(self: "Struct", target: np.ndarray | Array[Any]) -> None:
        array = target.elements if isinstance(target, Array) else target
        if array.dtype != dtype or not array.flags.c_contiguous:
            raise TypeError(f"a kernel needs a contiguous array of {dtype}")
        setattr(self.memory, name, _stored_pointer(array.ctypes.data, array.nbytes))
        self.__dict__[name] = array

    return property(lambda self: Array(self.__dict__[name]), point)


def _python_field(name: str, kind: Any) -> property:
    if isinstance(kind, PointerTo):
        to_struct = isinstance(kind.target, type)
        return _struct_field(name) if to_struct else _array_field(name, kind.target)
    return _inline_field(name, kind) if isinstance(kind, type) else _number_field(name)


class Struct:
    """A record whose fields start at zero."""

    field_types: ClassVar[dict[str, Any]]
    layout: ClassVar[type[ctypes.Structure]]
    dtype: ClassVar[np.dtype[Any]]
    nbytes: ClassVar[int]

    def __init_subclass__(cls) -> None:
        hints = cls.__annotations__
        cls.field_types = {name: _field_kind(hint, cls) for name, hint in hints.items()}
        fields = [(name, _stored_as(kind)) for name, kind in cls.field_types.items()]
        cls.layout = type(cls.__name__, (ctypes.Structure,), {"_fields_": fields})
        cls.dtype, cls.nbytes = np.dtype(cls.layout), ctypes.sizeof(cls.layout)
        for name, kind in cls.field_types.items():
            if hasattr(Struct, name) or name in Struct.__annotations__:
                raise TypeError(f"{cls.__name__}.{name} would hide what every struct has")
            setattr(cls, name, _python_field(name, kind))

    def __init__(self, **values: Any) -> None:
        self.memory = self.layout()
        self.address = ctypes.addressof(self.memory)
        self.set(**values)

    __reduce__ = _no_copy

    @classmethod
    def at(cls, address: int) -> Self:
        """A view of a struct inside a table or another struct, which must outlive it."""
        view = object.__new__(cls)
        view.memory, view.address = cls.layout.from_address(address), address
        return view

    def __getitem__(self, index: int) -> Self:
        """A struct may stand in for a table of one, which takes longer to make."""
        return [self][index]

    def set(self, **values: Any) -> None:
        """Set several fields."""
        for name, value in values.items():
            getattr(type(self), name).__set__(self, value)


def prefetch(struct: Struct) -> None:
    """Start bringing a struct into the processor's cache. In plain Python this does nothing."""


def refuse_code() -> None:
    """Raise an error from a kernel, which cannot make an exception of its own."""
    raise ValueError("a switch has no such member")
