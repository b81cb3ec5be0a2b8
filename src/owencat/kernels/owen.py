"""Owen's update: the normal distribution with the posterior's mean and variance.

An answer says on which side of a threshold θ + noise fell. Standardised, that sum is a normal
variable Z; each update finds the mean and variance of Z given the answer.
"""

import math

from owencat.cat.records import DICHOTOMOUS, GPCM, Bench, Curves, Item
from owencat.kernels.compiler import inline, kernel
from owencat.kernels.curves import (
    partial_credit_logit,
    partial_credit_moments,
    partial_credit_weights,
    steepness,
)
from owencat.kernels.links import (
    LOG_ROOT_TWO_PI,
    TAIL,
    hazard_excess,
    if_near,
    log_normal_between,
    near_normal,
    normal,
)
from owencat.kernels.vectors import (
    WIDTH,
    Floating,
    exp,
    if_negative,
    largest,
    load,
    ramp,
    root,
    spare_vectors,
    store,
    total,
)

_REACH = 6.5  # SDs of the prior over which a partial credit item is integrated
_MOST_NODES = 2**16


@inline
def standard_scale(noise: Floating, variance: Floating) -> tuple[Floating, Floating]:
    """1/R and 1/√R, where R is the variance of θ + noise."""
    inverse = 1.0 / (noise + variance)  # The division and the root can then run side by side.
    return inverse, inverse * root(noise + variance)


@inline
def _beyond(
    z: Floating, areas: tuple[Floating, Floating, Floating], floor: Floating, span: Floating
) -> tuple[Floating, Floating]:
    """Z's mean and variance after an answer whose chance is floor + span·[Z > z]."""
    mean = span * areas[0] / (floor + span * areas[1])
    return mean, 1.0 - mean * (mean - z)


@inline
def _moved(
    mean: Floating,
    variance: Floating,
    noise: Floating,
    scale: Floating,
    moments: tuple[Floating, Floating],
) -> tuple[Floating, Floating]:
    """θ's mean and variance, from Z's."""
    kept = (noise + variance * if_negative(moments[1], 0.0, moments[1])) * (scale * scale)
    return mean + variance * scale * moments[0], variance * kept


@inline
def _side(curves: Curves, item: Item, category: int) -> tuple[float, float, float]:
    """For a lowest or highest answer: its threshold, the direction past it, and its floor."""
    # The lowest answer is the highest seen in a mirror. No branch: answers are unpredictable.
    high = float(min(category, 1))
    floor = high * item.c + (1 - high) * (1 - item.d)
    threshold = curves.steps[item.first + max(category, 1)]
    return threshold, math.copysign(1.0, item.slope) * (2 * high - 1), floor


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
    # An unlikely answer pulls the posterior away: by at most the item's steepness, and not far
    # past the farthest of its steps.
    sums, farthest = curves.steps + item.first, 0.0
    for step in range(1, item.categories):
        farthest = max(farthest, abs(sums[step] - sums[step - 1] - mean))
    pull = min(steepness(item) * sd, farthest / sd + 2, 60.0)
    count, spacing = _nodes(item, variance, _REACH + pull)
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


@kernel
def update(
    curves: Curves, item: Item, category: int, mean: float, variance: float
) -> tuple[float, float]:
    """The running mean and variance after one answer (Urry eq. 10–13 and 16–19)."""
    if item.slope == 0:
        return mean, variance
    if item.model == GPCM:
        return _update_partial_credit(curves, item, category, mean, variance)
    scale = standard_scale(item.noise, variance)[1]
    if category * (item.categories - 1 - category):
        steps, scale = curves.steps + item.first, math.copysign(scale, item.slope)
        moments = _between((steps[category] - mean) * scale, (steps[category + 1] - mean) * scale)
    else:
        threshold, direction, floor = _side(curves, item, category)
        scale *= direction
        z = (threshold - mean) * scale
        if z >= TAIL and floor == 0:
            excess = hazard_excess(z)
            moments = z + excess, 1 - (z + excess) * excess
        else:
            moments = _beyond(z, normal(z), floor, item.d - item.c)
    return _moved(mean, variance, item.noise, scale, moments)


@inline
def lay_answer(
    bench: Bench,
    place: int,
    curves: Curves,
    item: Item,
    category: int,
    mean: float,
    variance: float,
) -> None:
    """Put an answer on the bench, for `update_bench`."""
    threshold, bench.direction[place], bench.floor[place] = _side(curves, item, category)
    bench.gap[place] = threshold - mean if item.model == DICHOTOMOUS and item.slope else math.inf
    bench.noise[place], bench.span[place] = item.noise, item.d - item.c
    bench.mean[place], bench.variance[place] = mean, variance


@inline
def update_bench(bench: Bench, count: int) -> None:
    """`update`, to the last bit, for many usual answers at once. The others get a mean of NaN."""
    for place in range(0, count, WIDTH):
        noise, variance = load(bench.noise, place), load(bench.variance, place)
        scale = standard_scale(noise, variance)[1] * load(bench.direction, place)
        z = load(bench.gap, place) * scale
        moments = _beyond(z, near_normal(z), load(bench.floor, place), load(bench.span, place))
        mean, variance = _moved(load(bench.mean, place), variance, noise, scale, moments)
        store(bench.mean, place, if_near(z, mean))
        store(bench.variance, place, variance)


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
