"""The ways to run the kernels. All of them give the same results.

| mode | when | what happens |
|---|---|---|
| tuned | numba is a version that we have tried | Compiled, with shortcuts through its internals. |
| portable | it is any other version | Compiled without those shortcuts, and so more slowly. |
| plain | NUMBA_DISABLE_JIT=1, or that numba cannot compile our types | Run as plain Python. |

With NUMBA_BOUNDSCHECK=1, compiled kernels check every index, as plain Python always does.
"""

import numba

TRIED_NUMBA = ((0, 63), (0, 68))
"""The oldest and the newest that were tried. Run the tests and benchmarks before widening this."""

JIT_DISABLED = bool(numba.config.DISABLE_JIT)
BOUNDS_CHECKED = bool(numba.config.BOUNDSCHECK)
NUMBA_IS_TRIED = (
    TRIED_NUMBA[0] <= tuple(map(int, numba.__version__.split(".")[:2])) <= TRIED_NUMBA[1]
)
