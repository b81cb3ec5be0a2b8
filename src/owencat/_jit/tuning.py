"""Shortcuts through numba's private internals, for the versions that we have tried.

Kernels never allocate, so they can be compiled without reference counting. Inner kernels are only
linked into their entries, and cached code is loaded without the compiler.
"""

import copy
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import TopologicalSorter
from typing import Any

import numba
from numba import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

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

    def finalize(self) -> None:
        self._finalized = True
        self._codegen: Any = copy.copy(self.codegen)
        self._codegen.set_env = lambda name, environment: None

    def _get_module_for_linking(self) -> Any:
        """This function with all that it calls. Only an entry asks for it."""
        callees: dict[Any, list[Any]] = {}
        waiting = [self]
        while waiting:
            if (library := waiting.pop()) not in callees:
                is_inner = isinstance(library, _LinkOnly)
                callees[library] = library._linking_libraries if is_inner else []
                waiting += callees[library]
        # The linker takes only what is already called for, so callers must come before callees.
        ordered = reversed(list(TopologicalSorter(callees).static_order()))
        whole, *parts = map(JITCodeLibrary._get_module_for_linking, ordered)
        whole = whole.clone()
        for part in parts:
            whole.link_in(part, preserve=True)
        return whole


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


@contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes so many objects that looking for garbage takes a twentieth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def compile_inner(function: Any, inlined: bool) -> Any:
    """A function that only compiled functions call."""
    compiler = _InliningCompiler if inlined else _InnerCompiler
    dispatcher = numba.njit(no_cpython_wrapper=True, pipeline_class=compiler, **_SETTINGS)(function)
    template = dispatcher.get_call_template
    # Otherwise each constant argument would compile the function afresh.
    dispatcher.get_call_template = lambda args, kws: template(
        tuple(map(types.unliteral, args)), kws
    )
    return dispatcher


def compile_entry(function: Any, cache: bool) -> Any:
    """A function that Python calls. It raises RuntimeError if there is nowhere to cache it."""
    dispatcher = numba.njit(nogil=True, **_SETTINGS)(function)
    dispatcher.compile = _without_collection()(dispatcher.compile)
    if cache:
        dispatcher._cache = _QuickCache(function)
    return dispatcher
