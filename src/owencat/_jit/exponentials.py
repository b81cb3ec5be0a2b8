"""The exponential and the logarithm of vectors, which the compiler would not vectorise."""

import math

from owencat._jit.compiler import inline
from owencat._jit.vectors import Vector, binary_exponent, fma, maximum, minimum, ramp, times_two_to

_LN2 = math.log(2)
_ROUNDER = 1.5 * 2**52
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(11, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(17, 0, -2))


@inline
def exp(x: Vector) -> Vector:
    """eˣ to 13 digits, with x held within ±700 so that nothing overflows or reaches zero."""
    x = minimum(maximum(x, -700.0), 700.0)
    power = x * (1 / _LN2) + _ROUNDER - _ROUNDER
    rest = fma(power, -_LN2, x)
    # The odd and the even terms apart, so that neither waits for the other.
    odd, even = ramp(_EXP_SERIES[0], 0.0), ramp(_EXP_SERIES[1], 0.0)
    for term in range(2, len(_EXP_SERIES), 2):
        odd = fma(odd, rest * rest, _EXP_SERIES[term])
        even = fma(even, rest * rest, _EXP_SERIES[term + 1])
    return times_two_to(fma(odd, rest, even), power)


@inline
def log(x: Vector) -> Vector:
    """The natural logarithm of positive, normal floats."""
    power = binary_exponent(x)
    mantissa = times_two_to(x, 0.0 - power)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = ramp(_ATANH_SERIES[0], 0.0)
    for term in range(1, len(_ATANH_SERIES)):
        series = fma(series, ratio * ratio, _ATANH_SERIES[term])
    return power * _LN2 + series * ratio
