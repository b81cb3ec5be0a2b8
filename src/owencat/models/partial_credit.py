"""Muraki's generalized partial credit model.

With steps b₁, b₂, …, the chance of category k is in proportion to

    exp(slope·(k·θ − b₁ − … − bₖ))

No normal ogive stands for this curve, so Owen's update and the gain are integrated numerically.
The kernels take k from `Curves.scores`, so that they serve the nominal model too.
"""

import math

import numpy as np

from owencat._jit.compiler import entry, inline, kernel
from owencat._jit.exponentials import exp, log
from owencat._jit.structs import Float64s, Int64s, Struct
from owencat._jit.vectors import (
    WIDTH,
    Vector,
    absolute,
    fma,
    largest,
    load,
    maximum,
    ramp,
    spare_vectors,
    store,
    total,
)
from owencat.common.arrays import Floats, Integers
from owencat.models.distributions import LOG_ROOT_TWO_PI
from owencat.models.interface import (
    Estimation,
    Extent,
    ItemModel,
    log_slope_from,
    most_factor,
    noise_of,
    safe_bound,
    scaled_gain,
    with_ends,
    without_asymptotes,
)
from owencat.models.records import FAR, LARGEST_LOGIT, Curves, Item, Kind, Rectangle, Region

_REACH = 6.5  # The integrals span this many SDs on either side of the mean.
_MOST_NODES = 2**16
_HEADROOM = 100.0
_DECAY = (
    0.25  # An item's envelope falls at this rate, in units of the root of its most information.
)
_MOST_SCANNED = 2**14

# Curves


def _steps(thresholds: Floats, scores: Floats) -> Floats:
    """b₁ + … + bₖ for each category k."""
    return np.cumsum(np.column_stack([np.zeros(len(thresholds)), thresholds]), axis=1)


def _modes(sums: Floats, slopes: Floats, _: Floats) -> Floats:
    """A category is likeliest where the expected score equals it. Bisection finds that ability."""
    scores = np.arange(sums.shape[1])[:, None, None]
    inner = scores[1:-1, 0]
    slopes = np.copysign(np.maximum(np.abs(slopes), 1e-9), slopes)
    offsets = np.nan_to_num(-slopes * sums.T, nan=-np.inf)[:, None, :]
    # The search is in slope·θ, until the log-probability is within about 1e-5 of its peak.
    reach = np.nanmax(np.abs(np.diff(sums, axis=1)), axis=1) * np.abs(slopes) + 10
    modes = np.zeros((len(inner), len(slopes)))
    for halving in range(1, int(np.log2(reach.max(initial=1) * len(scores))) + 9):
        logits = modes * scores + offsets
        short = (np.exp(logits - logits.max(axis=0)) * (scores - inner)).sum(axis=0) < 0
        modes += np.where(short, reach, -reach) / 2**halving
    return with_ends((modes / slopes).T, sums, slopes)


@inline
def _score(curves: Curves, item: Item, category: int) -> float:
    return curves.scores[item.first + category]


@inline
def _logit(curves: Curves, item: Item, category: int, theta: Vector) -> Vector:
    """A category's log-probability, but for a term that all the categories share."""
    return (
        theta * _score(curves, item, category) - curves.steps[item.first + category]
    ) * item.slope


@inline
def _odds(
    curves: Curves, item: Item, theta: Vector, odds: Float64s
) -> tuple[Vector, Vector, Vector]:
    """Store each category's odds against the lowest category, or far out against the likeliest.

    Returns that one's logit, the total of the odds, and the total of score × odds.
    """
    highest = mass = first = ramp(0.0, 0.0)
    at_zero = curves.odds + item.first
    if at_zero[0] and largest(absolute(theta)) * item.steepness < LARGEST_LOGIT:
        # Nothing can overflow, so one exponential serves all the categories.
        power, factor = ramp(1.0, 0.0), exp(theta * item.slope)
        for category in range(item.categories):
            weight = power * at_zero[category]
            store(odds, category * WIDTH, weight)
            mass, first, power = mass + weight, fma(weight, category, first), power * factor
        return highest, mass, first
    highest = _logit(curves, item, 0, theta)
    for category in range(1, item.categories):
        highest = maximum(highest, _logit(curves, item, category, theta))
    for category in range(item.categories):
        weight = exp(_logit(curves, item, category, theta) - highest)
        store(odds, category * WIDTH, weight)
        mass, first = mass + weight, fma(weight, _score(curves, item, category), first)
    return highest, mass, first


@inline
def _moments(curves: Curves, item: Item, theta: Vector) -> tuple[Vector, Vector, Vector]:
    """The term that all log-probabilities share, and the mean and variance of the item score."""
    odds, spread = spare_vectors(), ramp(0.0, 0.0)
    highest, mass, first = _odds(curves, item, theta, odds)
    share = 1.0 / mass
    mean = first * share
    for category in range(item.categories):
        apart = mean - _score(curves, item, category)
        spread += load(odds, category * WIDTH) * apart * apart
    return highest + log(mass), mean, spread * share


@kernel
def _log_probability(curves: Curves, item: Item, category: int, theta: Vector) -> Vector:
    return _logit(curves, item, category, theta) - _moments(curves, item, theta)[0]


@kernel
def _derivatives(
    curves: Curves, item: Item, category: int, theta: Vector
) -> tuple[Vector, Vector, Vector]:
    shared, mean, variance = _moments(curves, item, theta)
    first = (_score(curves, item, category) - mean) * item.slope
    second = first * first - variance * (item.slope * item.slope)
    return _logit(curves, item, category, theta) - shared, first, second


@inline
def _information(curves: Curves, item: Item, theta: Vector) -> tuple[Vector, Vector]:
    """These are the second and the third central moment of the item score, in the slope's units."""
    odds = spare_vectors()
    second = third = ramp(0.0, 0.0)
    _, mass, first = _odds(curves, item, theta, odds)
    share = 1.0 / mass
    for category in range(item.categories):
        distance = (_score(curves, item, category) - first * share) * item.slope
        term = load(odds, category * WIDTH) * share * distance * distance
        second, third = second + term, fma(term, distance, third)
    return second, third


@kernel
def _respond(curves: Curves, item: Item, theta: float, draw: float) -> int:
    odds, score = spare_vectors(), 0
    draw *= _odds(curves, item, ramp(theta, 0.0), odds)[1][0]
    for category in range(item.categories - 1, 0, -1):
        draw -= odds[category * WIDTH]
        score += draw < 0
    return score


# Owen's update


@inline
def _nodes(steepness: float, v: float, reach: float) -> tuple[int, float]:
    """How many nodes span ±reach SDs finely enough for curves so steep, and their spacing."""
    spacing = 1.1 / max(steepness * math.sqrt(v), 1.34)
    count = WIDTH * math.ceil(min(2 * reach / spacing, _MOST_NODES) / WIDTH)
    return count, 2 * reach / count


@kernel
def _update(curves: Curves, item: Item, category: int, m: float, v: float) -> tuple[float, float]:
    """The mean and variance of N(m, v) times the category's curve, by the trapezoid rule."""
    # An unlikely answer pulls the posterior away: by at most the item's steepness, and not far
    # past the farthest of its steps if those are in order and not extreme.
    sd, sums = math.sqrt(v), curves.steps + item.first
    farthest = 0.0 if curves.odds[item.first] else math.inf
    for step in range(1, item.categories):
        farthest = max(farthest, abs(sums[step] - sums[step - 1] - m))
    count, spacing = _nodes(
        item.steepness, v, _REACH + min(item.steepness * sd, farthest / sd + 2, 60.0)
    )

    peak, odds = -math.inf, spare_vectors()
    mass = first = second = ramp(0.0, 0.0)
    for node in range(0, count, WIDTH):
        z = ramp((node - (count - 1) / 2) * spacing, spacing)
        highest, all_odds, _ = _odds(curves, item, z * sd + m, odds)
        logged = _logit(curves, item, category, z * sd + m) - highest - z * z * 0.5
        # The sums are relative to a point near the highest so far, so that they cannot underflow.
        if largest(logged) > peak + _HEADROOM:
            fade, peak = math.exp(peak - largest(logged)) if node else 0.0, largest(logged)
            mass, first, second = mass * fade, first * fade, second * fade
        weight = exp(logged - peak) / all_odds
        mass, first, second = mass + weight, first + weight * z, second + weight * z * z
    shift = total(first) / total(mass)
    return m + sd * shift, v * max(total(second) / total(mass) - shift * shift, 1e-9)


# Selection


@inline
def _steepness_of(item: Item, kind: Kind) -> float:
    """The trapezoid rule's error depends on the curves' nearest poles, which are π/steepness away.

    They are also at least √(2/F*) away, where F* is the item's most information.
    """
    return min(item.steepness, math.pi / math.sqrt(2 * kind.noise))


@kernel
def _gain(curves: Curves, kind: Kind, m: float, v: float, reference: float) -> float:
    """I = Σ (∂Pₖ/∂m)²/Pₖ, where Pₖ is the chance of category k under N(m, v)."""
    item = curves.items[kind.item]
    count, spacing = _nodes(_steepness_of(item, kind), v, _REACH)
    odds, chances, rises = spare_vectors(), spare_vectors(), spare_vectors()
    for node in range(0, count, WIDTH):
        z = ramp((node - (count - 1) / 2) * spacing, spacing)
        _, mass, first = _odds(curves, item, z * math.sqrt(v) + m, odds)
        share = 1.0 / mass
        density, expected = exp(z * z * -0.5 - LOG_ROOT_TWO_PI) * share, first * share
        for category in range(item.categories):
            slot = category * WIDTH
            chance = load(odds, slot) * density
            rise = chance * (_score(curves, item, category) - expected)
            store(chances, slot, chance + load(chances, slot) if node else chance)
            store(rises, slot, rise + load(rises, slot) if node else rise)
    gain = 0.0
    for slot in range(0, item.categories * WIDTH, WIDTH):
        rising = total(load(rises, slot))
        gain += rising / total(load(chances, slot)) * rising
    return scaled_gain(kind, gain * spacing * item.slope**2, v, reference)


@inline
def _fisher(curves: Curves, kind: Kind, m: float, reference: float) -> float:
    return _information(curves, curves.items[kind.item], ramp(m, 0.0))[0][0] * reference


@kernel
def _mean_information(curves: Curves, kind: Kind, m: float, v: float) -> float:
    """Fisher information, averaged over N(m, v)."""
    item = curves.items[kind.item]
    count, spacing = _nodes(_steepness_of(item, kind), v, _REACH)
    summed = ramp(0.0, 0.0)
    for node in range(0, count, WIDTH):
        z = ramp((node - (count - 1) / 2) * spacing, spacing)
        fisher = _information(curves, item, z * math.sqrt(v) + m)[0]
        summed += fisher * exp(z * z * -0.5 - LOG_ROOT_TWO_PI)
    return total(summed) * spacing


@kernel
def _bound(curves: Curves, kind: Kind, region: Region, reference: float) -> float:
    """By van Trees's inequality, from the mean information at the region's corners.

    It serves for Fisher information too, which is the gain at v = 0. docs/method.md has the proof.
    """
    item, most = curves.items[kind.item], 1 / kind.noise
    # The mean bends no faster than the information itself does, nor than the normal curve.
    precision = 1 / max(region.v_low, 1e-100)
    in_m = 1 - min(2 * most, precision) * (region.m_high - region.m_low) ** 2 / 8
    in_v = 1 - min(32 * most**2, 1.5 * precision**2) * (region.v_high - region.v_low) ** 2 / 8
    if min(in_m, in_v) <= 0 or _nodes(item.steepness, region.v_high, _REACH)[0] >= _MOST_NODES:
        return safe_bound(kind.noise, region, reference, math.inf)
    highest = 0.0
    for corner in range(4 if region.v_high > region.v_low else 2):
        m = region.m_high if corner & 1 else region.m_low
        v = region.v_high if corner & 2 else region.v_low
        highest = max(highest, _mean_information(curves, kind, m, v))
    noise = 1 / min(highest / (in_m * in_v) + 1e-7 * most, most)
    return safe_bound(kind.noise, region, reference, most_factor(region, noise, reference))


@kernel
def envelope_bound(items: Rectangle, region: Region, reference: float, floor: float) -> float:
    """By van Trees's inequality, from the mean of the items' envelope. See `_envelopes`."""
    distance = max(items.b_low - region.m_high, region.m_low - items.b_high, 0.0)
    rate = _DECAY / math.sqrt(items.noise_high)
    rate = min(rate, distance / region.v_high) if region.v_high else rate
    share = math.exp(-min(rate * (distance - rate * region.v_high / 2), 30.0))
    noise = items.noise_low / (floor + (1 - floor) * share)
    return safe_bound(items.noise_low, region, reference, most_factor(region, noise, reference))


@inline
def _gain_in_block(items: Rectangle, region: Region, reference: float) -> float:
    return envelope_bound(items, region, reference, 0.0)


@inline
def _fisher_in_block(ogive: bool, items: Rectangle, region: Region, reference: float) -> float:
    return envelope_bound(items, region, reference, 0.0)


class _Scan(Struct):
    """Some items. `low` and `high` come as the range to scan."""

    count: int
    floor: float
    items: Int64s
    low: Float64s
    high: Float64s
    most: Float64s
    information: Float64s  # room for one item's scan


@entry
def _envelopes(curves: Curves, scan: _Scan) -> None:
    """Find for each item F*, low and high, such that its Fisher information F has the envelope

        F(θ) ≤ F*·(floor + (1 − floor)·exp(−_DECAY·√F*·d))

    where d is the distance from θ to the range from low to high.
    F is scanned, and F″ ≥ −2F² limits what lies between the points. docs/method.md has the proof.
    """
    for number in range(scan.count):
        item = curves.items[scan.items[number]]
        most, spacing = item.steepness**2 / 4, 1 / (2 * item.steepness)
        start, end = scan.low[number], scan.high[number]
        low, high = -FAR, FAR
        if (end - start) / spacing < _MOST_SCANNED:
            points, highest = int((end - start) / spacing) + 2, ramp(0.0, 0.0)
            for point in range(0, points, WIDTH):
                fisher = _information(curves, item, ramp(start + point * spacing, spacing))[0]
                store(scan.information, point, fisher / (1 - 1 / 64))
                highest = maximum(highest, fisher / (1 - 1 / 64))
            most = min(most, largest(highest))
            rate = _DECAY * math.sqrt(most)
            if scan.floor or rate <= item.slope:
                # Beyond the scan, F is under the floor. Without one, it falls at least at the rate
                # of the slope, from at most this.
                beyond = -FAR if scan.floor else math.log(0.06 * item.slope**2 / most) / rate
                lows, highs = ramp(-start + beyond, 0.0), ramp(end + beyond, 0.0)
                for point in range(0, points, WIDTH):
                    theta = ramp(start + point * spacing, spacing)
                    share = load(scan.information, point) / most - scan.floor
                    share = maximum(share / (1 - scan.floor), 1e-300)
                    reach = log(share) / rate + spacing
                    lows, highs = maximum(lows, reach - theta), maximum(highs, reach + theta)
                low, high = -largest(lows), largest(highs)
        scan.most[number], scan.low[number], scan.high[number] = most, low, high


def scanned_extent(
    curves: Curves, items: Integers, low: Floats, high: Floats, floor: float
) -> Extent:
    """The extent of each item's envelope, from a scan of its information from low to high."""
    most = np.empty(len(items))
    scan = _Scan(count=len(items), items=items.astype(np.int64), most=most, low=low, high=high)
    scan.set(floor=floor, information=np.empty(_MOST_SCANNED + 2 * WIDTH))
    _envelopes(curves, scan)
    return Extent(noise_of(np.sqrt(most)), low, high)


def _extent(curves: Curves, items: Integers, thresholds: Floats, fisher: bool) -> Extent:
    margin = 3 / curves.items.columns["slope"][items]
    low, high = np.nanmin(thresholds, 1) - margin, np.nanmax(thresholds, 1) + margin
    return scanned_extent(curves, items, low, high, 0.0)


# Estimation. The parameters are the slope, and an intercept for each category but the lowest.


def _start(counts: Floats, means: Floats, floor: float) -> Floats:
    return np.asarray(
        np.log(counts[:, 1:] / counts[:, :1]) - np.outer(means, range(1, counts.shape[1]))
    )


def _reported(values: Floats, slopes: Floats) -> Floats:
    return np.asarray(-np.diff(values[:, 1:], prepend=0) / slopes)


def _scores(values: Floats, chances: Floats, theta: Floats) -> Floats:
    items, categories = values.shape
    scores, counting = np.zeros((items, categories, categories, len(theta))), np.arange(categories)
    scores[:, :, 1:] = np.eye(categories)[:, 1:, None] - chances[:, None, 1:]
    scores[:, :, 0] = (counting[:, None] - (counting @ chances)[:, None]) * theta
    return scores


MODEL = ItemModel(
    name="gpcm",
    words="partial credit",
    checks=lambda a, thresholds, c, d: without_asymptotes(c, d),
    has_ogive=False,
    steps=_steps,
    modes=_modes,
    steepness=lambda slopes, categories: np.abs(slopes) * (categories - 1),
    logistic_curvature=0.5,
    log_probability=_log_probability,
    derivatives=_derivatives,
    log_slope=log_slope_from(_derivatives),
    information=_information,
    respond=_respond,
    update=_update,
    gain=_gain,
    gain_bound=_bound,
    fisher=_fisher,
    fisher_bound=_bound,
    gain_in_block=_gain_in_block,
    fisher_in_block=_fisher_in_block,
    extent=_extent,
    estimation=Estimation(
        has_floor=False,
        intercepts=lambda categories: range(1, categories),
        start=_start,
        reported=_reported,
        scores=_scores,
    ),
)
