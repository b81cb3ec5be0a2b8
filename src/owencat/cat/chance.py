"""Random numbers as pure functions of (seed, examinee, purpose, index).

Nothing is carried from one draw to the next, so threads, chunks and machines cannot matter.
"""

import numpy as np

from owencat._jit.compiler import inline

RESPONSE, ABILITY, TIE, TWIN, EXPOSURE, RANK, ITEM, LEVEL, PRETEST = range(9)

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def scramble(bits: int) -> int:
    """The SplitMix64 finaliser (Steele, Lea & Flood 2014)."""
    x = np.uint64(bits)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))  # type: ignore[return-value]


@inline
def examinee_key(seed: int, examinee: int) -> int:
    """What all of one examinee's draws start from."""
    start = np.uint64(scramble(np.uint64(seed) + GOLDEN))  # type: ignore[arg-type]
    return scramble(start + np.uint64(examinee) * GOLDEN)  # type: ignore[arg-type]


@inline
def uniform(key: int, purpose: int, index: int) -> float:
    """A draw from the open interval (0, 1)."""
    bits = scramble(np.uint64(key) + np.uint64(np.int64(index * 16 + purpose + 1)) * GOLDEN)  # type: ignore[arg-type]
    return (float(np.int64(np.uint64(bits) >> np.uint64(12))) + 0.5) * 2.0**-52
