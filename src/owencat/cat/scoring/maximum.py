"""Find the highest of what may be several peaks, for MAP, ML and Warm's weighted likelihood.

The objective is the log-likelihood plus the logarithm of a weight. `with_prior` makes that weight
the prior. `with_warm` makes it Warm's, whose logarithm has the slope J/(2I).
"""

import math

from owencat import models
from owencat._jit.compiler import kernel
from owencat._jit.vectors import WIDTH, Vector, maximum, ramp
from owencat.cat.records import AT_LIMIT
from owencat.cat.scoring.quadrature import log_likelihood
from owencat.cat.state import State
from owencat.models.records import Curves

_LIMIT = 6.0
_MOST_POINTS = 2**16


@kernel
def information_of_answers(curves: Curves, state: State, theta: Vector) -> tuple[Vector, Vector]:
    """Fisher's I and Warm's J, summed over the items that were scored."""
    fisher = warm = ramp(0.0, 0.0)
    for place in range(state.count):
        item = curves.items[state.scored[place].item]
        item_fisher, item_warm = models.information(item.model, curves, item, theta)
        fisher += item_fisher
        warm += item_warm
    return fisher, warm


@kernel
def _slopes(
    curves: Curves, state: State, theta: Vector, with_prior: bool, with_warm: bool
) -> tuple[Vector, Vector]:
    """The slope of the objective, and the part of it that comes from the weight."""
    slope = pull = ramp(0.0, 0.0)
    for place in range(state.count):
        answer = state.scored[place]
        item = curves.items[answer.item]
        slope += models.log_slope(item.model, curves, item, answer.response, theta)
    if with_prior:
        pull = (state.prior.mean - theta) / state.prior.variance
    if with_warm:
        fisher, warm = information_of_answers(curves, state, theta)
        pull = warm / maximum(fisher * 2.0, 1e-280)
    return slope + pull, pull


@kernel
def _zero_of_slope(
    curves: Curves,
    state: State,
    ends: tuple[float, float],
    at_ends: tuple[float, float],
    with_prior: bool,
    with_warm: bool,
) -> float:
    """Where the slope crosses zero, given that it is positive at the lower end only."""
    (low, high), (at_low, at_high) = ends, at_ends
    for _ in range(3):
        step = (high - low) / (WIDTH + 1)
        theta = ramp(low + step, step)
        slope = _slopes(curves, state, theta, with_prior, with_warm)[0]
        for place in range(WIDTH):
            if slope[place] <= 0:
                high, at_high = theta[place], slope[place]
                break
            low, at_low = theta[place], slope[place]
    return low + (high - low) * at_low / (at_low - at_high)


@kernel
def highest_peak(
    curves: Curves, state: State, start: float, end: float, with_prior: bool, with_warm: bool
) -> float:
    """Scan the slope from start to end, and compare the objective wherever it stops rising."""
    count = WIDTH * math.ceil(min((end - start) * state.score.steepest + 2, _MOST_POINTS) / WIDTH)
    step = (end - start) / (count - 1)
    best, highest = start, -math.inf
    last_slope, last_pull, log_weight = 1.0, 0.0, 0.0  # `log_weight` is the integral of the pull.
    slope = pull = ramp(0.0, 0.0)
    for point in range(count + 1):
        place, theta = point % WIDTH, start + point * step
        if place == 0 and point < count:
            slope, pull = _slopes(curves, state, ramp(theta, step), with_prior, with_warm)
        if last_slope > 0 and (point == count or slope[place] <= 0):
            peak, rest = (start if point == 0 else end), 0.0
            if 0 < point < count:
                ends, at_ends = (theta - step, theta), (last_slope, slope[place])
                peak = _zero_of_slope(curves, state, ends, at_ends, with_prior, with_warm)
                part = (peak - theta) / step + 1
                rest = part * step * (last_pull + (pull[place] - last_pull) * part / 2)
            height = log_likelihood(curves, state, ramp(peak, 0.0))[0] + log_weight + rest
            if height > highest:
                best, highest = peak, height
        if point:
            log_weight += (last_pull + pull[place]) * step / 2
        last_slope, last_pull = slope[place], pull[place]
    return best


@kernel
def without_prior(curves: Curves, state: State, with_warm: bool) -> tuple[float, float]:
    """The highest peak within ±6, or six SDs of the prior, and its SE from Fisher's information."""
    mean, reach = state.prior.mean, _LIMIT * math.sqrt(state.prior.variance)
    start, end = min(-_LIMIT, mean - reach), max(_LIMIT, mean + reach)
    theta = highest_peak(curves, state, start, end, False, with_warm)
    if not start < theta < end:
        state.score.flag = AT_LIMIT
    information = information_of_answers(curves, state, ramp(theta, 0.0))[0][0]
    return theta, 1 / math.sqrt(max(information, 1e-12))
