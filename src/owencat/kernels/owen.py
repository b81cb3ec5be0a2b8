"""Owen's update: the normal distribution with the posterior's mean and variance.

An answer says on which side of a threshold θ + noise fell. Standardised, that sum is a normal
variable Z; each update finds the mean and variance of Z given the answer.
"""

import math

from owencat.kernels.compiler import inline, kernel
from owencat.kernels.curves import (
    partial_credit_logit,
    partial_credit_moments,
    partial_credit_weights,
    steepness,
)
from owencat.kernels.links import LOG_ROOT_TWO_PI, TAIL, hazard_excess, log_normal_between, normal
from owencat.kernels.records import GPCM, Curves, Item
from owencat.kernels.vectors import WIDTH, exp, largest, load, ramp, spare_vectors, store, total

_REACH = 6.5  # SDs of the prior over which a partial credit item is integrated
_MOST_NODES = 4096


@inline
def _beyond(z: float, floor: float, span: float) -> tuple[float, float]:
    """Z's mean and variance after an answer whose chance is floor + span·[Z > z]."""
    if z >= TAIL and floor == 0:
        excess = hazard_excess(z)
        return z + excess, 1 - (z + excess) * excess
    density, above, _ = normal(z)
    mean = span * density / (floor + span * above)
    return mean, 1 - mean * (mean - z)


@kernel
def _between(low: float, high: float) -> tuple[float, float]:
    """Z's mean and variance given that it lies between two thresholds."""
    (at_low, above, _), (at_high, beyond, _) = normal(low), normal(high)
    if above - beyond > 1e-3:
        at_low, at_high = at_low / (above - beyond), at_high / (above - beyond)
    else:
        scale = LOG_ROOT_TWO_PI + log_normal_between(low, high)
        at_low = math.exp(min(-0.5 * low * low - scale, 300.0))
        at_high = math.exp(min(-0.5 * high * high - scale, 300.0))
    mean = min(max(at_low - at_high, low), high)
    variance = 1 + low * at_low - high * at_high - mean * mean
    return mean, min(variance, 1.0, (high - low) ** 2 / 12)


@kernel
def _nodes(item: Item, variance: float, reach: float) -> tuple[int, float]:
    """How many nodes span ±reach SDs finely enough for this item, and their spacing."""
    spacing = 1.1 / max(steepness(item) * math.sqrt(variance), 1.34)
    count = WIDTH * math.ceil(min(2 * reach / spacing, _MOST_NODES) / WIDTH)
    return count, 2 * reach / count


@inline
def integrable(item: Item, variance: float) -> bool:
    """Whether the partial credit integrals below reach full accuracy."""
    return _nodes(item, variance, _REACH)[0] < _MOST_NODES


@kernel
def _update_partial_credit(
    curves: Curves, item: Item, category: int, mean: float, variance: float
) -> tuple[float, float]:
    sd = math.sqrt(variance)
    # An unlikely answer pulls the posterior away, by at most the item's steepness.
    count, spacing = _nodes(item, variance, _REACH + min(steepness(item) * sd, 60.0))
    peak, weights = -math.inf, spare_vectors()
    mass = first = second = ramp(0.0, 0.0)
    for node in range(0, count, WIDTH):
        z = ramp((node - (count - 1) / 2) * spacing, spacing)
        highest, odds, _ = partial_credit_weights(curves, item, z * sd + mean, weights)
        logged = partial_credit_logit(curves, item, category, z * sd + mean) - highest - z * z * 0.5
        higher = max(peak, largest(logged))
        fade, weight = exp(ramp(peak - higher, 0.0)), exp(logged - higher) / odds
        mass, first = mass * fade + weight, first * fade + weight * z
        second, peak = second * fade + weight * z * z, higher
    shift = total(first) / total(mass)
    return mean + sd * shift, variance * max(total(second) / total(mass) - shift * shift, 1e-9)


@inline
def update(
    curves: Curves, item: Item, category: int, mean: float, variance: float
) -> tuple[float, float]:
    """The running mean and variance after one answer (Urry eq. 10–13 and 16–19)."""
    if item.slope == 0:
        return mean, variance
    if item.model == GPCM:
        return _update_partial_credit(curves, item, category, mean, variance)
    spread = item.noise + variance
    scale = math.copysign(1 / spread, item.slope) * math.sqrt(spread)
    steps = curves.steps + item.first
    if category * (item.categories - 1 - category):
        low, high = (steps[category] - mean) * scale, (steps[category + 1] - mean) * scale
        shift, left = _between(low, high)
    else:
        # The lowest answer is the highest seen in a mirror. No branch: answers are unpredictable.
        high = float(min(category, 1))
        scale *= 2 * high - 1
        floor = high * item.c + (1 - high) * (1 - item.d)
        shift, left = _beyond((steps[max(category, 1)] - mean) * scale, floor, item.d - item.c)
    kept = (item.noise + variance * max(left, 0.0)) * (scale * scale)
    return mean + variance * scale * shift, variance * kept


@kernel
def _partial_credit_gain(curves: Curves, item: Item, mean: float, variance: float) -> float:
    count, spacing = _nodes(item, variance, _REACH)
    weights, chances, rises = spare_vectors(), spare_vectors(), spare_vectors()
    for node in range(0, count, WIDTH):
        z = ramp((node - (count - 1) / 2) * spacing, spacing)
        theta = z * math.sqrt(variance) + mean
        _, mass, first = partial_credit_weights(curves, item, theta, weights)
        density, expected = exp(z * z * -0.5 - LOG_ROOT_TWO_PI) / mass, first / mass
        for category in range(item.categories):
            slot = category * WIDTH
            chance = load(weights, slot) * density
            rise = chance * (category - expected)
            store(chances, slot, chance + load(chances, slot) if node else chance)
            store(rises, slot, rise + load(rises, slot) if node else rise)
    gain = 0.0
    for slot in range(0, item.categories * WIDTH, WIDTH):
        rising = total(load(rises, slot))
        gain += rising / total(load(chances, slot)) * rising
    return gain * spacing * item.slope**2


@kernel
def mean_information(curves: Curves, item: Item, mean: float, variance: float) -> float:
    """A partial credit item's Fisher information, averaged over N(mean, variance)."""
    count, spacing = _nodes(item, variance, _REACH)
    summed = ramp(0.0, 0.0)
    for node in range(0, count, WIDTH):
        z = ramp((node - (count - 1) / 2) * spacing, spacing)
        spread = partial_credit_moments(curves, item, z * math.sqrt(variance) + mean)[2]
        summed += spread * exp(z * z * -0.5 - LOG_ROOT_TWO_PI)
    return total(summed) * spacing * item.slope**2


@kernel
def polytomous_gain(curves: Curves, item: Item, mean: float, variance: float) -> float:
    """I, such that the expected posterior variance is v − v²·I."""
    if item.model == GPCM:
        return _partial_credit_gain(curves, item, mean, variance)
    gain = 0.0
    scale = 1 / math.sqrt(item.noise + variance)
    density, above, below = 0.0, 1.0, 0.0
    for edge in range(1, item.categories + 1):
        last = edge == item.categories
        upper = (
            (0.0, 0.0, 1.0) if last else normal((curves.steps[item.first + edge] - mean) * scale)
        )
        chance = above - upper[1] if above < 0.5 else upper[2] - below
        if chance > 0:
            gain += (density - upper[0]) / chance * (density - upper[0])
        density, above, below = upper
    return gain * scale * scale
