"""What every item model provides, and the parts that models share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from owencat._jit.compiler import inline, kernel
from owencat._jit.exponentials import exp
from owencat._jit.vectors import Vector, ramp
from owencat.common.arrays import Flags, Floats, Integers
from owencat.models.records import FAR, Curves, Item, Kind, Rectangle, Region

_FLATTEST = 1e-50
_INTEGRATION_MARGIN = 1 + 1e-5

Derivatives = Callable[[Curves, Item, int, Vector], tuple[Vector, Vector, Vector]]
Information = Callable[[Curves, Item, Vector], tuple[Vector, Vector]]


class Check(NamedTuple):
    """A rule for a parameter, and the items that break it."""

    parameter: str
    broken: Flags | np.bool_
    cause: str


class Extent(NamedTuple):
    """What a `Rectangle` must enclose of each item."""

    noise: Floats
    """`Kind.noise`. This is a bound, and the search skips items by it: an item's gain must never
    pass 1/(noise + v), or its Fisher information 1/noise. A small number such as 1e-6 is always
    right."""
    b_low: Floats
    b_high: Floats
    """The ends of the abilities at which the item is useful, as its model's bounds define them."""


@dataclass(frozen=True)
class Estimation:
    """A model as calibration sees it: a slope, and then other parameters that have no limits.

    Each array has a row for each item, and all the items have the same number of categories.
    A nominal item has several slopes, and `reported` gives its categories' intercepts.
    """

    has_floor: bool
    """Whether the last parameter is the logit of c."""
    intercepts: Callable[[int], range]
    """Given the number of categories, the parameters that are intercepts and so take that prior."""
    start: Callable[[Floats, Floats, float], Floats]
    """The parameters after the slope to begin from, given the counts of each category, the mean
    ability of the item's takers, and a typical floor."""
    reported: Callable[[Floats, Floats], Floats]
    """The thresholds and any floor as a bank holds them, given the parameters and the slopes."""
    scores: Callable[[Floats, Floats, Floats], Floats]
    """∂ln P/∂parameter as items × categories × parameters × abilities, given the parameters, the
    chances of the categories and the abilities."""


@dataclass(frozen=True, eq=False)
class ItemModel:
    """One item model. `owencat.models` lists them all."""

    name: str
    """As a bank's `model` column has it."""
    words: str
    """As a report has it."""

    # Parameters. These functions take the arrays of the items that follow the model.
    checks: Callable[[Floats, Floats, Floats, Floats], list[Check]]
    """Of the slopes, thresholds, floors and ceilings."""
    has_ogive: bool
    """Whether the model also comes in a normal ogive form."""
    steps: Callable[[Floats, Floats], Floats]
    """From the thresholds and the categories' scores, the number for each category that the
    model's kernels read."""
    modes: Callable[[Floats, Floats, Floats], Floats]
    """From the steps, the slopes and the scores, the ability at which each category is likeliest.
    Every category's curve must have a single peak. See `with_ends`."""
    steepness: Callable[[Floats, Integers], Floats]
    """From the slopes and the numbers of categories, `Item.steepness`."""
    logistic_curvature: float
    """`Item.most_curvature` as a share of the squared steepness."""

    # Curves. These are kernels, as is all that follows up to `extent`.
    log_probability: Callable[[Curves, Item, int, Vector], Vector]
    """ln P of one category."""
    derivatives: Derivatives
    """ln P, P′/P and P″/P of one category."""
    log_slope: Callable[[Curves, Item, int, Vector], Vector]
    """P′/P alone."""
    information: Information
    """Fisher information ΣP′²/P, and Warm's ΣP′P″/P."""
    respond: Callable[[Curves, Item, float, float], int]
    """The answer of a person with this ability and this uniform draw."""

    # Owen's step.
    update: Callable[[Curves, Item, int, float, float], tuple[float, float]]
    """The mean and variance of ability after an answer, from those before it."""

    # Selection. An item's gain I is such that the expected variance after its answer is v − v²·I.
    # These return I times v + reference, which all but removes the trend in v and so tightens the
    # bounds. The last argument is that reference. Fisher information is scaled as if v were 0.
    gain: Callable[[Curves, Kind, float, float, float], float]
    gain_bound: Callable[[Curves, Kind, Region, float], float]
    """No point of the region has a higher gain. Infinity is always right, but slows the search."""
    fisher: Callable[[Curves, Kind, float, float], float]
    fisher_bound: Callable[[Curves, Kind, Region, float], float]
    gain_in_block: Callable[[Rectangle, Region, float], float]
    """No item of the rectangle has a higher gain anywhere in the region. `most_factor` of its
    `noise_low` is always right."""
    fisher_in_block: Callable[[bool, Rectangle, Region, float], float]
    """The same for Fisher information. The flag says whether the curves are normal ogives."""
    extent: Callable[[Curves, Integers, Floats, bool], Extent]
    """Where these items lie in the a × b plane, from their thresholds too. The flag says whether
    that is for Fisher information, or for the gain."""

    estimation: Estimation


def with_ends(inner: Floats, steps: Floats, slopes: Floats) -> Floats:
    """An ordered item's modes, from those of its inner categories. The others have no peak."""
    far = np.copysign(FAR, slopes)
    modes = np.column_stack([-far, inner, far])
    modes[np.arange(len(far)), np.count_nonzero(~np.isnan(steps), axis=1) - 1] = far
    return modes


def noise_of(slopes: Floats) -> Floats:
    """1/slope², kept finite."""
    return np.asarray(np.maximum(np.abs(slopes), _FLATTEST) ** -2)


def without_asymptotes(c: Floats, d: Floats) -> list[Check]:
    """The checks for a model that has no floor and no ceiling."""
    return [
        Check("c", c > 0, "only a dichotomous item has a floor"),
        Check("d", d < 1, "only a dichotomous item has a ceiling"),
    ]


def log_slope_from(derivatives: Derivatives) -> Callable[[Curves, Item, int, Vector], Vector]:
    """A model's `log_slope`, if it has no quicker way."""

    @inline
    def log_slope(curves: Curves, item: Item, category: int, theta: Vector) -> Vector:
        return derivatives(curves, item, category, theta)[1]

    return log_slope


def information_from(derivatives: Derivatives) -> Information:
    """A model's `information`, if it has no quicker way."""

    @kernel
    def information(curves: Curves, item: Item, theta: Vector) -> tuple[Vector, Vector]:
        fisher = warm = ramp(0.0, 0.0)
        for category in range(item.categories):
            logged, first, second = derivatives(curves, item, category, theta)
            rise = exp(logged) * first
            fisher += rise * first
            warm += rise * second
        return fisher, warm

    return information


@inline
def padded(bound: float) -> float:
    """A bound with room for rounding, so that it never hides a tie."""
    return bound + abs(bound) * 1e-9 + 1e-290


@inline
def most_factor(region: Region, noise: float, reference: float) -> float:
    """The most that (v + reference)/(v + noise) can be in the region."""
    v = region.v_high if noise > reference else region.v_low
    return (v + reference) / (v + noise)


@inline
def scaled_gain(kind: Kind, gain: float, v: float, reference: float) -> float:
    """A gain as `ItemModel.gain` returns it. An inexact integral is not let past `Extent.noise`."""
    return min(gain, _INTEGRATION_MARGIN / (kind.noise + v)) * (v + reference)


@inline
def safe_bound(noise: float, region: Region, reference: float, bound: float) -> float:
    """A bound with room for inexact integrals, and no higher than this noise allows."""
    return padded(min(most_factor(region, noise, reference), bound)) * _INTEGRATION_MARGIN
