"""The types of what users pass to the public functions.

pandas and Dask are optional, and polars is slow to import, so their objects are described by
protocols. The docstrings here appear in docs/api.md.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

Key_co = TypeVar("Key_co", covariant=True)
Value_co = TypeVar("Value_co", covariant=True)

Integer = int | np.integer
"""A whole number of Python's or NumPy's."""
Real = float | np.floating | Integer
"""Any real number of Python's or NumPy's."""
Label = str | Real
"""An id, a name or a code. A number stands for its text, so `7` is the item `"7"`."""
FilePath = str | os.PathLike[str]
"""The name of a file, as text or as a `Path`."""


class Array(Protocol):
    """A NumPy array, or a polars or pandas series."""

    def __array__(self) -> object: ...
    def __len__(self) -> int: ...


class Frame(Protocol):
    """A polars or pandas data frame, or a polars lazy frame."""

    @property
    def columns(self) -> Iterable[object]: ...


class Keyed(Protocol[Key_co, Value_co]):
    """A dict or another mapping. Unlike `Mapping`, it allows keys of a narrower type."""

    def items(self) -> Iterable[tuple[Key_co, Value_co]]: ...


class DaskClient(Protocol):
    """A `distributed.Client`."""

    @property
    def scheduler_info(self) -> Callable[[], object]: ...


TableSource = FilePath | Frame | Array | Sequence[object] | Keyed[object, object]
"""A table: a file, a frame, an array, a list of rows or of dicts, or a dict of columns."""
