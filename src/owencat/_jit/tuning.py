"""Shortcuts through numba's private internals, for the versions that we have tried.

Kernels never allocate, so they can be compiled without reference counting. Inner kernels are only
linked into their entries, and cached code is loaded without the compiler.
"""

import copy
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
    if cache:
        dispatcher._cache = _QuickCache(function)
    return dispatcher
