"""Samejima's graded response model: an answer places θ + noise between two thresholds."""

import math

import numpy as np

from owencat._jit.compiler import inline, kernel
from owencat._jit.vectors import ramp
from owencat.common.arrays import Floats, Integers
from owencat.models import cumulative, dichotomous
from owencat.models.distributions import LOG_ROOT_TWO_PI, log_normal_between, normal
from owencat.models.interface import (
    Check,
    Estimation,
    ItemModel,
    noise_of,
    safe_bound,
    scaled_gain,
    without_asymptotes,
)
from owencat.models.records import Curves, Item, Kind, Region

# Owen's update


@kernel
def _truncated_normal(low: float, high: float) -> tuple[float, float]:
    """The mean and variance of a standard normal variable that lies between two values."""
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
def _update(curves: Curves, item: Item, category: int, m: float, v: float) -> tuple[float, float]:
    """As for a dichotomous item, but an inner category has a threshold on either side."""
    if category in (0, item.categories - 1):
        return dichotomous.update(curves, item, category, m, v)
    over_root_r = math.copysign(dichotomous.inverse_root(item.noise + v), item.slope)
    low, high = curves.steps[item.first + category], curves.steps[item.first + category + 1]
    lam, kept = _truncated_normal((low - m) * over_root_r, (high - m) * over_root_r)
    return dichotomous.moved(m, v, item.noise, over_root_r, lam, kept)


# Selection


@kernel
def _unscaled_gain(curves: Curves, item: Item, m: float, v: float) -> float:
    """I = Σ (∂Pₖ/∂m)²/Pₖ, where Pₖ is the chance of category k under N(m, v)."""
    gain = 0.0
    scale = 1 / math.sqrt(item.noise + v)
    density, above, below = 0.0, 1.0, 0.0
    for edge in range(1, item.categories + 1):
        last = edge == item.categories
        upper = (0.0, 0.0, 1.0) if last else normal((curves.steps[item.first + edge] - m) * scale)
        chance = above - upper[1] if above < 0.5 else upper[2] - below
        if chance > 0:
            gain += (density - upper[0]) / chance * (density - upper[0])
        density, above, below = upper
    return gain * scale * scale


@inline
def _gain(curves: Curves, kind: Kind, m: float, v: float, reference: float) -> float:
    return scaled_gain(kind, _unscaled_gain(curves, curves.items[kind.item], m, v), v, reference)


@kernel
def _gain_bound(curves: Curves, kind: Kind, region: Region, reference: float) -> float:
    """A gain can bend downward only so fast, so it cannot rise far above the corners' values."""
    item = curves.items[kind.item]
    width, height = region.m_high - region.m_low, region.v_high - region.v_low
    spread = region.v_low + item.noise
    relative = width * width / spread + (height / spread) ** 2
    if not relative < 0.03:
        return safe_bound(kind, region, reference, math.inf)
    low = high = 0.0
    for m in (region.m_low, region.m_high):
        low = max(low, _unscaled_gain(curves, item, m, region.v_low))
        high = max(high, _unscaled_gain(curves, item, m, region.v_high))
    # The bend is at most 8 in standard units, and less for an item that explains little.
    root = math.sqrt(min(max(low, high) * spread + 2 * relative, 1.0))
    slack = (relative * (1.1 * root + 0.53) + 1e-6) / spread
    ends = max(
        (low + slack) * (region.v_low + reference), (high + slack) * (region.v_high + reference)
    )
    return safe_bound(kind, region, reference, ends + max(low - high, 0.0) * height / 4)


@inline
def _fisher(curves: Curves, kind: Kind, m: float, reference: float) -> float:
    return cumulative.information(curves, curves.items[kind.item], ramp(m, 0.0))[0][0] * reference


@kernel
def _fisher_bound(curves: Curves, kind: Kind, region: Region, reference: float) -> float:
    """As for the gain, from the two ends of the range of m."""
    item, width = curves.items[kind.item], region.m_high - region.m_low
    ends = cumulative.information(curves, item, ramp(region.m_low, width))[0]
    slack = item.steepness**4 * width * width * (1.5 if curves.ogive else 0.5)
    return safe_bound(kind, region, reference, (max(ends[0], ends[1]) + slack) * reference)


def _least_noise(curves: Curves, items: Integers, thresholds: Floats, fisher: bool) -> Floats:
    """No answer tells more than θ + noise itself would. Logistic noise gives a third of slope²."""
    columns = curves.items.columns
    if fisher:
        return noise_of(columns["slope"][items]) * (1 if curves.ogive else 3)
    return np.asarray(columns["noise"][items])


# Curves


@kernel
def _respond(curves: Curves, item: Item, theta: float, draw: float) -> int:
    # The draw as a point of the noise's own distribution, so that one call serves every threshold.
    noise, score = 0.0 if curves.ogive else math.log(1 / draw - 1), 0
    for category in range(1, item.categories):
        z = item.slope * (curves.steps[item.first + category] - theta)
        score += draw < normal(z)[1] if curves.ogive else z < noise
    return score


def _checks(a: Floats, thresholds: Floats, c: Floats, d: Floats) -> list[Check]:
    with np.errstate(invalid="ignore", over="ignore"):
        rises = np.diff(thresholds, axis=1) * np.where(a < 0, -1, 1)[:, None]
    cause = "a graded item's thresholds must rise; partial credit ('gpcm') steps need not"
    return [Check("b", (rises <= 0).any(axis=1), cause), *without_asymptotes(c, d)]


# Estimation. The parameters are the slope, the first intercept, and the logarithms of the gaps
# from each intercept to the next, which keep the thresholds in order.


def _start(counts: Floats, means: Floats, floor: float) -> Floats:
    logits = cumulative.starting_logits(counts, means)
    return np.column_stack([logits[:, :1], np.log(-np.diff(logits, axis=1))])


def _reported(values: Floats, slopes: Floats) -> Floats:
    falls = np.column_stack([-values[:, 1], np.exp(values[:, 2:])])
    return np.asarray(np.cumsum(falls, axis=1) / slopes)


def _scores(values: Floats, chances: Floats, theta: Floats) -> Floats:
    items, categories = values.shape
    scores = np.zeros((items, categories, categories, len(theta)))
    below = np.cumsum(chances[:, :-1], axis=1)
    density = below * np.cumsum(chances[:, :0:-1], axis=1)[:, ::-1]
    for edge in range(1, categories):
        # An intercept moves with the first, and against every gap before it.
        lever = np.column_stack([np.ones(items), -np.exp(values[:, 2 : edge + 1])])
        shift = lever[:, :, None] * density[:, None, edge - 1]
        scores[:, edge, 1 : edge + 1] += shift / chances[:, None, edge]
        scores[:, edge - 1, 1 : edge + 1] -= shift / chances[:, None, edge - 1]
    scores[:, :, 0] = scores[:, :, 1] * theta
    return scores


MODEL = ItemModel(
    name="graded",
    words="graded",
    checks=_checks,
    has_ogive=True,
    steps=cumulative.steps,
    modes=cumulative.modes,
    steepness=cumulative.steepness,
    logistic_curvature=0.5,
    log_probability=cumulative.log_probability,
    derivatives=cumulative.derivatives,
    log_slope=cumulative.log_slope,
    information=cumulative.information,
    respond=_respond,
    update=_update,
    gain=_gain,
    gain_bound=_gain_bound,
    fisher=_fisher,
    fisher_bound=_fisher_bound,
    least_noise=_least_noise,
    in_blocks=False,
    estimation=Estimation(
        has_floor=False,
        intercepts=lambda categories: range(1, 2),
        start=_start,
        reported=_reported,
        scores=_scores,
    ),
)
