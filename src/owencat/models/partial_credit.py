"""Muraki's generalized partial credit model.

With steps b₁, b₂, …, the chance of category k is in proportion to

    exp(slope·(k·θ − b₁ − … − bₖ))

No normal ogive stands for this curve, so Owen's update and the gain are integrated numerically.
"""

import math

import numpy as np

from owencat._jit.compiler import entry, inline, kernel
from owencat._jit.exponentials import exp, log
from owencat._jit.structs import Float64s, Int64s, Struct
from owencat._jit.vectors import (
    WIDTH,
    Vector,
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
    ItemModel,
    information_from,
    log_slope_from,
    most_factor,
    noise_of,
    safe_bound,
    scaled_gain,
    without_asymptotes,
)
from owencat.models.records import Curves, Item, Kind, Region

_REACH = 6.5  # The integrals span this many SDs on either side of the mean.
_MOST_NODES = 2**16
_MOST_SCANNED = 2**14

# Curves


def _steps(thresholds: Floats) -> Floats:
    """b₁ + … + bₖ for each category k."""
    return np.cumsum(np.column_stack([np.zeros(len(thresholds)), thresholds]), axis=1)


def _modes(sums: Floats, slopes: Floats) -> Floats:
    """A category is likeliest where the expected score equals it. Bisection finds that ability."""
    scores = np.arange(sums.shape[1])
    slopes = np.copysign(np.maximum(np.abs(slopes), 1e-9), slopes)[:, None]
    reach = 2 * np.nanmax(np.abs(sums), axis=1, keepdims=True) + 10 / np.abs(slopes)
    offsets = np.nan_to_num(-slopes * sums, nan=-np.inf)
    modes = np.zeros_like(sums)
    for halving in range(1, 45):
        logits = (slopes * modes)[:, :, None] * scores + offsets[:, None, :]
        weights = np.exp(logits - logits.max(axis=2, keepdims=True))
        short = weights @ scores < scores * weights.sum(axis=2)
        modes += np.where(short, 1, -1) * np.sign(slopes) * reach / 2**halving
    return modes[:, 1:-1]


@inline
def _logit(curves: Curves, item: Item, category: int, theta: Vector) -> Vector:
    """A category's log-probability, but for a term that all the categories share."""
    return (theta * category - curves.steps[item.first + category]) * item.slope


@inline
def _odds(
    curves: Curves, item: Item, theta: Vector, odds: Float64s
) -> tuple[Vector, Vector, Vector]:
    """Store each category's odds against the likeliest category.

    Returns the likeliest one's logit, the total of the odds, and the total of category × odds.
    """
    highest = mass = first = ramp(0.0, 0.0)
    for category in range(1, item.categories):
        highest = maximum(highest, _logit(curves, item, category, theta))
    for category in range(item.categories):
        weight = exp(_logit(curves, item, category, theta) - highest)
        store(odds, category * WIDTH, weight)
        mass, first = mass + weight, fma(weight, category, first)
    return highest, mass, first


@kernel
def _moments(curves: Curves, item: Item, theta: Vector) -> tuple[Vector, Vector, Vector]:
    """The term that all log-probabilities share, and the mean and variance of the item score."""
    odds, spread = spare_vectors(), ramp(0.0, 0.0)
    highest, mass, first = _odds(curves, item, theta, odds)
    mean = first / mass
    for category in range(item.categories):
        spread += load(odds, category * WIDTH) * (mean - category) * (mean - category)
    return highest + log(mass), mean, spread / mass


@kernel
def _log_probability(curves: Curves, item: Item, category: int, theta: Vector) -> Vector:
    return _logit(curves, item, category, theta) - _moments(curves, item, theta)[0]


@kernel
def _derivatives(
    curves: Curves, item: Item, category: int, theta: Vector
) -> tuple[Vector, Vector, Vector]:
    shared, mean, variance = _moments(curves, item, theta)
    first = (category - mean) * item.slope
    second = first * first - variance * (item.slope * item.slope)
    return _logit(curves, item, category, theta) - shared, first, second


_information = information_from(_derivatives)


@kernel
def _respond(curves: Curves, item: Item, theta: float, draw: float) -> int:
    odds, score = spare_vectors(), 0
    draw *= _odds(curves, item, ramp(theta, 0.0), odds)[1][0]
    for category in range(item.categories - 1, 0, -1):
        draw -= odds[category * WIDTH]
        score += draw < 0
    return score


# Owen's update


@kernel
def _nodes(item: Item, v: float, reach: float) -> tuple[int, float]:
    """How many nodes span ±reach SDs finely enough for this item, and their spacing."""
    spacing = 1.1 / max(item.steepness * math.sqrt(v), 1.34)
    count = WIDTH * math.ceil(min(2 * reach / spacing, _MOST_NODES) / WIDTH)
    return count, 2 * reach / count


@kernel
def _update(curves: Curves, item: Item, category: int, m: float, v: float) -> tuple[float, float]:
    """The mean and variance of N(m, v) times the category's curve, by the trapezoid rule."""
    # An unlikely answer pulls the posterior away: by at most the item's steepness, and not far
    # past the farthest of its steps.
    sd, sums, farthest = math.sqrt(v), curves.steps + item.first, 0.0
    for step in range(1, item.categories):
        farthest = max(farthest, abs(sums[step] - sums[step - 1] - m))
    count, spacing = _nodes(item, v, _REACH + min(item.steepness * sd, farthest / sd + 2, 60.0))

    peak, odds = -math.inf, spare_vectors()
    mass = first = second = ramp(0.0, 0.0)
    for node in range(0, count, WIDTH):
        z = ramp((node - (count - 1) / 2) * spacing, spacing)
        highest, all_odds, _ = _odds(curves, item, z * sd + m, odds)
        logged = _logit(curves, item, category, z * sd + m) - highest - z * z * 0.5
        # The sums are kept relative to the highest point so far, so that they cannot underflow.
        higher = max(peak, largest(logged))
        fade, weight = exp(ramp(peak - higher, 0.0)), exp(logged - higher) / all_odds
        mass, first = mass * fade + weight, first * fade + weight * z
        second, peak = second * fade + weight * z * z, higher
    shift = total(first) / total(mass)
    return m + sd * shift, v * max(total(second) / total(mass) - shift * shift, 1e-9)


# Selection


@kernel
def _gain(curves: Curves, kind: Kind, m: float, v: float, reference: float) -> float:
    """I = Σ (∂Pₖ/∂m)²/Pₖ, where Pₖ is the chance of category k under N(m, v)."""
    item = curves.items[kind.item]
    count, spacing = _nodes(item, v, _REACH)
    odds, chances, rises = spare_vectors(), spare_vectors(), spare_vectors()
    for node in range(0, count, WIDTH):
        z = ramp((node - (count - 1) / 2) * spacing, spacing)
        _, mass, first = _odds(curves, item, z * math.sqrt(v) + m, odds)
        density, expected = exp(z * z * -0.5 - LOG_ROOT_TWO_PI) / mass, first / mass
        for category in range(item.categories):
            slot = category * WIDTH
            chance = load(odds, slot) * density
            rise = chance * (category - expected)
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
def _mean_information(curves: Curves, item: Item, m: float, v: float) -> float:
    """Fisher information, averaged over N(m, v)."""
    count, spacing = _nodes(item, v, _REACH)
    summed = ramp(0.0, 0.0)
    for node in range(0, count, WIDTH):
        z = ramp((node - (count - 1) / 2) * spacing, spacing)
        spread = _moments(curves, item, z * math.sqrt(v) + m)[2]
        summed += spread * exp(z * z * -0.5 - LOG_ROOT_TWO_PI)
    return total(summed) * spacing * item.slope**2


@kernel
def _bound(curves: Curves, kind: Kind, region: Region, reference: float) -> float:
    """By van Trees's inequality, from the mean information at the region's corners.

    It serves for Fisher information too, which is the gain at v = 0. docs/method.md has the proof.
    """
    item, most = curves.items[kind.item], 1 / kind.noise
    in_m = 1 - most * (region.m_high - region.m_low) ** 2 / 4
    in_v = 1 - 4 * (most * (region.v_high - region.v_low)) ** 2
    if min(in_m, in_v) <= 0 or _nodes(item, region.v_high, _REACH)[0] >= _MOST_NODES:
        return safe_bound(kind, region, reference, math.inf)
    highest = 0.0
    for corner in range(4 if region.v_high > region.v_low else 2):
        m = region.m_high if corner & 1 else region.m_low
        v = region.v_high if corner & 2 else region.v_low
        highest = max(highest, _mean_information(curves, item, m, v))
    noise = 1 / min(highest / (in_m * in_v) + 1e-7 * most, most)
    return safe_bound(kind, region, reference, most_factor(region, noise, reference))


class _Scan(Struct):
    """Some items, the range of each one's steps, and the most information that it can give."""

    count: int
    items: Int64s
    low: Float64s
    high: Float64s
    most: Float64s


@entry
def _most_information(curves: Curves, scan: _Scan) -> None:
    """Bound each item's Fisher information F, by scanning it and using F″ ≥ −2F²."""
    for number in range(scan.count):
        item = curves.items[scan.items[number]]
        steep = item.steepness
        most = steep * steep / 4
        # Beyond its outermost steps an item's information soon falls away.
        start, end = scan.low[number] - 3 / item.slope, scan.high[number] + 3 / item.slope
        points = (end - start) * steep * 2
        if points < _MOST_SCANNED:
            highest = ramp(0.0, 0.0)
            for point in range(0, int(points) + 2, WIDTH):
                theta = ramp(start + point / (2 * steep), 1 / (2 * steep))
                highest = maximum(highest, _moments(curves, item, theta)[2])
            most = min(most, largest(highest) * item.slope**2 / (1 - 1 / 64))
        scan.most[number] = most


def _least_noise(curves: Curves, items: Integers, thresholds: Floats, fisher: bool) -> Floats:
    most = np.empty(len(items))
    scan = _Scan(count=len(items), items=items.astype(np.int64), most=most)
    scan.set(low=np.nanmin(thresholds, axis=1), high=np.nanmax(thresholds, axis=1))
    _most_information(curves, scan)
    return noise_of(np.sqrt(most))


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
    least_noise=_least_noise,
    in_blocks=False,
    estimation=Estimation(
        has_floor=False,
        intercepts=lambda categories: range(1, categories),
        start=_start,
        reported=_reported,
        scores=_scores,
    ),
)
