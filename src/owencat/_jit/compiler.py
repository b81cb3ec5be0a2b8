"""The decorators that make kernels, and the ways to choose among kernels."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic

from owencat._jit.mode import BOUNDS_CHECKED, JIT_DISABLED, NUMBA_IS_TRIED
from owencat._jit.structs import refuse_code

Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_logger = logging.getLogger("owencat")


def _choose_backend() -> ModuleType | None:
    """The module that compiles kernels, or None to run them as plain Python. See `mode`."""
    if JIT_DISABLED:
        return None
    if NUMBA_IS_TRIED:
        import_module("owencat._jit.vector_lowering")
        return import_module("owencat._jit.tuning")
    try:
        import_module("owencat._jit.vector_lowering")
        portable = import_module("owencat._jit.portable")
        portable.check_numba()
    except Exception as error:  # Nobody can know how a future numba will fail.
        _logger.warning(
            "owencat cannot compile with numba %s (%.200s), so it runs as plain Python, which is "
            "far slower. Upgrade owencat, or install an earlier numba.",
            numba.__version__,
            error,
        )
        return None
    return portable


_BACKEND = _choose_backend()
COMPILED = _BACKEND is not None


def _source_hash() -> str:
    """numba keys its cache on an entry's own file, and would miss a change in any other."""
    digest = hashlib.sha256(repr((NUMBA_IS_TRIED, BOUNDS_CHECKED)).encode())
    for package in ("_jit", "_fast", "cat", "models"):
        for path in sorted((Path(__file__).parents[1] / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_SOURCE_HASH = _source_hash()


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    said = False
    cached = True

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("owencat."):
            self.said = True
            _logger.warning(
                "Compiling the kernels for this job, which takes up to %s. %s",
                "30 seconds" if NUMBA_IS_TRIED else "a few minutes with this version of numba",
                "It happens once."
                if self.cached
                else "No folder to keep them in is writable: name one in NUMBA_CACHE_DIR.",
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    """A compiled function that only other compiled functions call."""
    return cast(Function, _BACKEND.compile_inner(function, False)) if _BACKEND else function


def inline(function: Function) -> Function:
    """A kernel on the hot path, folded into its callers."""
    return cast(Function, _BACKEND.compile_inner(function, True)) if _BACKEND else function


def entry(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL, and is cached on disk."""
    if _BACKEND is None:
        return cast(Function, _with_quiet_arithmetic(function))
    function.__qualname__ += f"_{_SOURCE_HASH}"
    try:
        return cast(Function, _BACKEND.compile_entry(function, cache=True))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        _Announcer.cached = False
        return cast(Function, _BACKEND.compile_entry(function, cache=False))


def _with_quiet_arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled code lets integers wrap and floats become infinite without a word."""

    @wraps(function)
    def quietly(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*arguments)

    return quietly


def switch(
    members: Sequence[Callable[Arguments, Result]],
) -> Callable[Concatenate[int, Arguments], Result]:
    """A kernel that calls the member whose place in the list is its first argument.

    Any other number is an error. The members are tried in order, so list the usual one first.
    """
    if _BACKEND is None:
        by_code: dict[int, Any] = dict(enumerate(members))
        return lambda code, *arguments: by_code[code](*arguments)  # type: ignore[return-value]
    chain = None
    for member in reversed(dict.fromkeys(members)):
        codes = sum(1 << code for code, other in enumerate(members) if other is member)
        chain = _branch(member, codes, chain)
    return cast(Any, chain)  # type: ignore[no-any-return]


def _branch(member: Any, codes: int, otherwise: Any) -> Any:
    """`codes` has a bit for each code that leads to this member."""

    def branch(code: int, *arguments: Any) -> Any:
        if codes >> code & 1:
            return member(*arguments)
        return otherwise(code, *arguments)

    def last_branch(code: int, *arguments: Any) -> Any:
        if not codes >> code & 1:
            refuse_code()
        return member(*arguments)

    return inline(last_branch if otherwise is None else branch)


def float_or_vector(for_float: Callable[[float], Any], for_vector: Callable[[Any], Any]) -> Any:
    """A kernel of one argument that calls one of two, by the argument's type."""
    if _BACKEND is None:
        return lambda x: for_float(x) if isinstance(x, float) else for_vector(x)

    def either(typing: Any, x: Any) -> Any:
        chosen = numba.typeof(for_float if isinstance(x, numba.types.Float) else for_vector)

        def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return context.get_function(chosen, signature)(builder, values)

        return typing.resolve_function_type(chosen, (x,), {}), call

    return intrinsic(either)
