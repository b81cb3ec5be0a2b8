"""The curves that dichotomous and graded items share.

An answer tells between which thresholds θ + noise fell. The noise is logistic, or normal for the
normal ogive. With F for its distribution function, the chance of category k or above is

    c + (d − c)·F(slope·(θ − bₖ))
"""

import math

import numpy as np

from owencat._jit.compiler import kernel
from owencat._jit.exponentials import exp, log
from owencat._jit.vectors import WIDTH, Vector, absolute, if_negative, minimum, ramp, with_element
from owencat.common.arrays import Floats, Integers
from owencat.models.distributions import LOG_ROOT_TWO_PI, log_normal_between, log_normal_tail
from owencat.models.interface import information_from, log_slope_from, with_ends
from owencat.models.records import Curves, Item


def steps(thresholds: Floats, scores: Floats) -> Floats:
    """The threshold below each category. The lowest has none."""
    return np.column_stack([np.zeros(len(thresholds)), thresholds])


def modes(steps: Floats, slopes: Floats, scores: Floats) -> Floats:
    """An inner category is likeliest halfway between its thresholds."""
    return with_ends((steps[:, 1:-1] + steps[:, 2:]) / 2, steps, slopes)


def steepness(slopes: Floats, categories: Integers) -> Floats:
    """Every threshold has the item's own slope."""
    return np.abs(slopes)


def starting_logits(counts: Floats, means: Floats, floor: float = 0.0) -> Floats:
    """The intercepts that would give about these counts of each category, with slopes of 1."""
    above = np.cumsum(counts[:, :0:-1], axis=1)[:, ::-1] / counts.sum(axis=1, keepdims=True)
    above = np.maximum((above - floor) / (1 - floor), above / 4)
    return np.asarray(1.2 * np.log(above / (1 - above)) - means[:, None])


@kernel
def _log_rise(ogive: bool, x: Vector, floor: float, span: float) -> Vector:
    """ln(floor + span·F(x))."""
    if ogive:
        for place in range(WIDTH):
            x = with_element(x, place, log_normal_tail(-x[place]))
        return log(floor + span * exp(x)) if floor > 0 else x + math.log(span)
    odds = exp(0.0 - absolute(x))
    # With no floor the far tail is a straight line, which must not be lost to underflow.
    rise = if_negative(x, odds, 1.0) if floor > 0 else ramp(1.0, 0.0)
    logged = log(floor + span * rise / (odds + 1.0))
    return logged if floor > 0 else logged + minimum(x, 0.0)


@kernel
def log_probability(curves: Curves, item: Item, category: int, theta: Vector) -> Vector:
    """ln P(category | theta)."""
    thresholds = curves.steps + item.first
    if category == 0:
        falling = (thresholds[1] - theta) * item.slope
        return _log_rise(curves.ogive, falling, 1 - item.d, item.d - item.c)
    rising = (theta - thresholds[category]) * item.slope
    if category == item.categories - 1:
        return _log_rise(curves.ogive, rising, item.c, item.d - item.c)
    gap = (thresholds[category + 1] - thresholds[category]) * item.slope
    if curves.ogive:
        for place in range(WIDTH):
            between = log_normal_between(rising[place] - gap, rising[place])
            rising = with_element(rising, place, between)
        return rising
    share = max(-math.expm1(-gap), 1e-300)
    return _log_rise(False, rising, 0.0, share) + _log_rise(False, gap - rising, 0.0, 1.0)


@kernel
def _edge(ogive: bool, x: Vector, logged: Vector) -> tuple[Vector, Vector]:
    """F′(x) and F″(x), each over the probability whose logarithm is given."""
    if ogive:
        density = exp(x * x * -0.5 - LOG_ROOT_TWO_PI - logged)
        return density, 0.0 - x * density
    odds = exp(0.0 - absolute(x))
    body = ramp(1.0, 0.0) / (odds + 1.0)
    density = exp(0.0 - absolute(x) - logged) * body * body
    return density, density * (1.0 - odds) * body * if_negative(x, 1.0, -1.0)


@kernel
def derivatives(
    curves: Curves, item: Item, category: int, theta: Vector
) -> tuple[Vector, Vector, Vector]:
    """ln P, P′/P and P″/P for one category."""
    slope, logged = item.slope, log_probability(curves, item, category, theta)
    first = second = ramp(0.0, 0.0)
    for edge in range(max(category, 1), min(category + 2, item.categories)):
        rise, bend = _edge(curves.ogive, (theta - curves.steps[item.first + edge]) * slope, logged)
        span = item.d - item.c if edge == category else item.c - item.d
        first += rise * (span * slope)
        second += bend * (span * slope * slope)
    return logged, first, second


log_slope = log_slope_from(derivatives)
information = information_from(derivatives)
