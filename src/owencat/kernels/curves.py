"""Each item's own curve: what simulated answers follow, and what scores are made from."""

import math

from owencat.cat.records import DICHOTOMOUS, GPCM, Curves, Item
from owencat.kernels.compiler import inline, kernel
from owencat.kernels.links import (
    LOG_ROOT_TWO_PI,
    log_normal_between,
    log_normal_tail,
    normal,
    under_logistic,
)
from owencat.kernels.memory import Float64s
from owencat.kernels.vectors import (
    WIDTH,
    Vector,
    absolute,
    exp,
    fma,
    if_negative,
    load,
    log,
    maximum,
    minimum,
    ramp,
    spare_vectors,
    store,
    with_lane,
)


@inline
def partial_credit_logit(curves: Curves, item: Item, category: int, theta: Vector) -> Vector:
    """A partial credit category's log-probability, but for a term that all share."""
    return (theta * category - curves.steps[item.first + category]) * item.slope


@inline
def partial_credit_weights(
    curves: Curves, item: Item, theta: Vector, weights: Float64s
) -> tuple[Vector, Vector, Vector]:
    """Store each category's odds against the likeliest. Returns that one's logit, the total of
    the odds, and the total of category × odds."""
    highest = mass = first = ramp(0.0, 0.0)
    for category in range(1, item.categories):
        highest = maximum(highest, partial_credit_logit(curves, item, category, theta))
    for category in range(item.categories):
        weight = exp(partial_credit_logit(curves, item, category, theta) - highest)
        store(weights, category * WIDTH, weight)
        mass, first = mass + weight, fma(weight, category, first)
    return highest, mass, first


@kernel
def partial_credit_moments(
    curves: Curves, item: Item, theta: Vector
) -> tuple[Vector, Vector, Vector]:
    """The term that all log-probabilities share, and the mean and variance of the item score."""
    weights, spread = spare_vectors(), ramp(0.0, 0.0)
    highest, mass, first = partial_credit_weights(curves, item, theta, weights)
    mean = first / mass
    for category in range(item.categories):
        spread += load(weights, category * WIDTH) * (mean - category) * (mean - category)
    return highest + log(mass), mean, spread / mass


@kernel
def _log_rise(ogive: bool, x: Vector, floor: float, span: float) -> Vector:
    """ln(floor + span·F(x))."""
    if ogive:
        for lane in range(WIDTH):
            x = with_lane(x, lane, log_normal_tail(-x[lane]))
        return log(floor + span * exp(x)) if floor > 0 else x + math.log(span)
    odds = exp(0.0 - absolute(x))
    # With no floor the far tail is a straight line, which must not be lost to underflow.
    rise = if_negative(x, odds, 1.0) if floor > 0 else ramp(1.0, 0.0)
    logged = log(floor + span * rise / (odds + 1.0))
    return logged if floor > 0 else logged + minimum(x, 0.0)


@kernel
def log_probability(curves: Curves, item: Item, category: int, theta: Vector) -> Vector:
    """ln P(category | theta)."""
    if item.model == GPCM:
        shared = partial_credit_moments(curves, item, theta)[0]
        return partial_credit_logit(curves, item, category, theta) - shared
    steps = curves.steps + item.first
    if category == 0:
        falling = (steps[1] - theta) * item.slope
        return _log_rise(curves.ogive, falling, 1 - item.d, item.d - item.c)
    rising = (theta - steps[category]) * item.slope
    if category == item.categories - 1:
        return _log_rise(curves.ogive, rising, item.c, item.d - item.c)
    gap = (steps[category + 1] - steps[category]) * item.slope
    if curves.ogive:
        for lane in range(WIDTH):
            rising = with_lane(rising, lane, log_normal_between(rising[lane] - gap, rising[lane]))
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
    slope = item.slope
    if item.model == GPCM:
        shared, mean, variance = partial_credit_moments(curves, item, theta)
        first = (category - mean) * slope
        logged = partial_credit_logit(curves, item, category, theta) - shared
        return logged, first, first * first - variance * (slope * slope)
    logged = log_probability(curves, item, category, theta)
    first = second = ramp(0.0, 0.0)
    for edge in range(max(category, 1), min(category + 2, item.categories)):
        rise, bend = _edge(curves.ogive, (theta - curves.steps[item.first + edge]) * slope, logged)
        span = item.d - item.c if edge == category else item.c - item.d
        first += rise * (span * slope)
        second += bend * (span * slope * slope)
    return logged, first, second


@inline
def _plain_slopes(item: Item, theta: Vector) -> tuple[Vector, Vector, Vector]:
    """A logistic dichotomous item needs no logarithms: P′/P, P′/(1 − P) and P″/P′."""
    odds = exp(minimum(maximum((item.b - theta) * item.slope, -300.0), 300.0))
    body = ramp(1.0, 0.0) / (odds + 1.0)
    span, tail = item.d - item.c, odds * body
    right, wrong = body * span + item.c, tail * span + (1 - item.d)
    rise = body * tail * (span * item.slope) / (right * wrong)
    return rise * wrong, rise * right, (tail - body) * item.slope


@inline
def log_slope(curves: Curves, item: Item, category: int, theta: Vector) -> Vector:
    """P′/P for one category."""
    if curves.ogive or item.model != DICHOTOMOUS:
        return derivatives(curves, item, category, theta)[1]
    right, wrong, _ = _plain_slopes(item, theta)
    return right * category - wrong * (1 - category)


@inline
def information(curves: Curves, item: Item, theta: Vector) -> tuple[Vector, Vector]:
    """Fisher information ΣP′²/P, and Warm's ΣP′P″/P."""
    if curves.ogive or item.model != DICHOTOMOUS:
        return _summed_information(curves, item, theta)
    right, wrong, bend = _plain_slopes(item, theta)
    return right * wrong, right * wrong * bend


@kernel
def _summed_information(curves: Curves, item: Item, theta: Vector) -> tuple[Vector, Vector]:
    fisher = warm = ramp(0.0, 0.0)
    for category in range(item.categories):
        logged, first, second = derivatives(curves, item, category, theta)
        rise = exp(logged) * first
        fisher += rise * first
        warm += rise * second
    return fisher, warm


@inline
def steepness(item: Item) -> float:
    """The slope of the steepest step that the item's curves can take."""
    return abs(item.slope) * (item.categories - 1 if item.model == GPCM else 1)


@inline
def most_curvature(curves: Curves, item: Item) -> float:
    """A bound on −d²/dθ² of any category's log-probability."""
    share = 1.0 if curves.ogive else 0.25 if item.model == DICHOTOMOUS else 0.5
    return share * steepness(item) ** 2


@kernel
def _respond_polytomous(curves: Curves, item: Item, theta: float, draw: float) -> int:
    top, score = item.categories - 1, 0
    if item.model == GPCM:
        weights = spare_vectors()
        draw *= partial_credit_weights(curves, item, ramp(theta, 0.0), weights)[1][0]
        for category in range(top, 0, -1):
            draw -= weights[category * WIDTH]
            score += draw < 0
        return score
    # The draw as a point of the noise's own distribution, so that one call serves every threshold.
    noise = 0.0 if curves.ogive else math.log(1 / draw - 1)
    for category in range(1, top + 1):
        z = item.slope * (curves.steps[item.first + category] - theta)
        score += draw < normal(z)[1] if curves.ogive else z < noise
    return score


@inline
def respond(curves: Curves, item: Item, theta: float, draw: float) -> int:
    """The answer of a person with this ability and this uniform draw."""
    if item.model != DICHOTOMOUS:
        return _respond_polytomous(curves, item, theta, draw)
    z, share = item.slope * (item.b - theta), (draw - item.c) / (item.d - item.c)
    return int(share < normal(z)[1] if curves.ogive else under_logistic(share, z))
