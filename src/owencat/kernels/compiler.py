"""How kernels are compiled and cached.

Kernels never allocate: Python owns all memory, and they see it through `memory.Struct`. That
lets them be compiled without reference counting, and called at the cost of a few pointers.
"""

import copy
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

# numba keys its cache on the entry's own file, and would miss a change to a callee elsewhere.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_SOURCE_HASH = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]
_SETTINGS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}


class _LinkOnly(JITCodeLibrary):  # type: ignore[misc]
    """An inner function's IR, kept only to be linked into an entry, and named for how.

    numba would optimise it and make machine code for it, and then again inside each caller at
    every depth, which more than quadruples the wait on first use.
    """

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add(self.name)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._codegen: Any = copy.copy(self.codegen)
        self._codegen.set_env = lambda name, environment: None


class _InnerCompiler(Compiler):  # type: ignore[misc]
    inlining = "noinline"

    def define_pipelines(self) -> Any:
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), self.inlining)
        return super().define_pipelines()


class _InliningCompiler(_InnerCompiler):
    # numba's own `forceinline` passes down to every callee, and the code would explode.
    inlining = "alwaysinline"


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing all that numba needs only for compiling."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    said = False
    kept = True

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("owencat."):
            self.said = True
            logging.getLogger("owencat").warning(
                "Compiling the kernels for this job, which takes up to 20 seconds. %s",
                "It happens once."
                if self.kept
                else "No folder to keep them in is writable: name one in NUMBA_CACHE_DIR.",
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def _internal(function: Function, compiler: type) -> Function:
    dispatcher = numba.njit(no_cpython_wrapper=True, pipeline_class=compiler, **_SETTINGS)(function)
    template = dispatcher.get_call_template
    # Otherwise each constant argument would compile the function afresh.
    dispatcher.get_call_template = lambda args, kws: template(
        tuple(map(types.unliteral, args)), kws
    )
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """A compiled function that only other compiled functions call."""
    return _internal(function, _InnerCompiler)


def inline(function: Function) -> Function:
    """A kernel on the hot path, folded into its callers."""
    return _internal(function, _InliningCompiler)


def entry(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL, and is cached on disk."""
    function.__qualname__ += f"_{_SOURCE_HASH}"
    dispatcher = numba.njit(nogil=True, **_SETTINGS)(function)
    try:
        dispatcher._cache = _QuickCache(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        _Announcer.kept = False
    return cast(Function, dispatcher)


def native(function: Any, operands: tuple[Any, ...], typing: Any, emit: Any) -> None:
    """Teach numba one primitive.

    `typing(*argument_types)` gives the result type and then the types to convert the arguments
    to, or None if the primitive does not apply. `emit(builder, types, *values)` writes its IR.
    """

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, args: Any, kws: Any) -> Any:
            fits = len(args) == len(operands) and all(map(isinstance, args, operands))
            found = typing(*args) if fits else None
            return found and signature(*found)

    def lower(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        result = emit(builder, sig.args, *values)
        return context.get_dummy_value() if sig.return_type is types.none else result

    infer_global(function, types.Function(Template))
    lower_builtin(function, *operands)(lower)
