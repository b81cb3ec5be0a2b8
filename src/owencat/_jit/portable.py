"""Compile kernels through numba's public options alone, for a version that we have not tried."""

from typing import Any

import numba
import numpy as np

from owencat._jit.structs import Float64s, Struct
from owencat._jit.vectors import WIDTH, load, total


def compile_inner(function: Any, inlined: bool) -> Any:
    """A function that only compiled functions call. LLVM decides what to inline."""
    return numba.njit(error_model="numpy")(function)


def compile_entry(function: Any, cache: bool) -> Any:
    """A function that Python calls. It raises RuntimeError if there is nowhere to cache it."""
    return numba.njit(error_model="numpy", nogil=True, cache=cache)(function)


class _Probe(Struct):
    values: Float64s
    total: float


def _add_up(probe: _Probe) -> None:
    probe.total = total(load(probe.values + 1, 0) * probe.values[0])


def check_numba() -> None:
    """Raise an error unless this numba compiles our structs and vectors rightly."""
    probe = _Probe(values=np.full(WIDTH + 1, 3.0))
    compile_entry(_add_up, cache=False)(probe)
    if probe.total != 9 * WIDTH:
        raise RuntimeError("a trial kernel gave the wrong answer")
