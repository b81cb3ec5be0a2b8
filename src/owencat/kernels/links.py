"""The normal and logistic distributions, fast near the middle and stable in the tails."""

import math

import numpy as np

from owencat.kernels.compiler import inline, kernel
from owencat.kernels.vectors import fma

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
TAIL = 6.0  # Past this, work with ratios or logarithms.
_KNOTS_PER_UNIT = 32
_TERMS = 8
_ROUNDER = 2.0**52 / _KNOTS_PER_UNIT


def _taylor_table() -> tuple[np.ndarray, np.ndarray]:
    """Series for φ(x) and Φ(−x) about evenly spaced knots."""
    knots = np.arange(int(TAIL * _KNOTS_PER_UNIT) + 1) / _KNOTS_PER_UNIT
    density = [np.zeros_like(knots), np.exp(-(knots**2) / 2 - LOG_ROOT_TWO_PI)]
    for n in range(1, _TERMS):  # from φ' = −xφ
        density.append(-(knots * density[-1] + density[-2]) / n)
    tail = [np.array([math.erfc(x / math.sqrt(2)) / 2 for x in knots])]
    tail += [-density[n] / n for n in range(1, _TERMS)]
    return np.column_stack(density[1:]).ravel(), np.column_stack(tail).ravel()


_DENSITY, _UPPER_TAIL = _taylor_table()


@kernel
def hazard_excess(x: float) -> float:
    """φ(x)/Φ(−x) − x for x ≥ TAIL, by Laplace's continued fraction."""
    fraction = x
    for n in range(5 + int(96 / x), 1, -1):
        fraction = x + n / fraction
    return 1 / fraction


@inline
def _series(table: np.ndarray, first: int, x: float) -> float:
    """_TERMS terms by Estrin's scheme, whose steps need not wait for each other."""
    square = x * x
    low = fma(
        fma(table[first + 3], x, table[first + 2]), square, fma(table[first + 1], x, table[first])
    )
    high = fma(
        fma(table[first + 7], x, table[first + 6]),
        square,
        fma(table[first + 5], x, table[first + 4]),
    )
    return float(fma(high, square * square, low))


@inline
def normal(z: float) -> tuple[float, float, float]:
    """φ(z), Φ(−z) and Φ(z), each to about 12 digits."""
    x = abs(z)
    if x < TAIL:
        shifted = x + _ROUNDER  # Its last bits now count the knots.
        offset = x - (shifted - _ROUNDER)
        first = (int(np.float64(shifted).view(np.int64)) & 0xFF) * _TERMS
        density, tail = _series(_DENSITY, first, offset), _series(_UPPER_TAIL, first, offset)
    else:
        density = math.exp(-0.5 * x * x - LOG_ROOT_TWO_PI)
        tail = density / (x + hazard_excess(x))
    return density, (tail if z > 0 else 1 - tail), (1 - tail if z > 0 else tail)


@inline
def logistic(z: float) -> tuple[float, float, float]:
    """The logistic density at z, the area above z and the area below."""
    odds = math.exp(-abs(z))
    body = 1 / (1 + odds)
    tail = odds * body
    return tail * body, (tail if z > 0 else body), (body if z > 0 else tail)


@inline
def areas(ogive: bool, z: float) -> tuple[float, float, float]:
    """`normal` for the normal ogive, otherwise `logistic`."""
    return normal(z) if ogive else logistic(z)


@kernel
def log_normal_tail(z: float) -> float:
    """ln Φ(−z)."""
    if z < TAIL:
        return math.log(normal(z)[1])
    return -0.5 * z * z - LOG_ROOT_TWO_PI - math.log(z + hazard_excess(z))


@kernel
def log_normal_between(low: float, high: float) -> float:
    """ln(Φ(high) − Φ(low))."""
    near, far = (low, high) if low + high > 0 else (-high, -low)
    outer = log_normal_tail(near)
    return outer + math.log(max(-math.expm1(log_normal_tail(far) - outer), 1e-300))
