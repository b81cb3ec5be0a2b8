"""MAP, ML and Warm's weighted likelihood: the highest of what may be several peaks."""

import math

from owencat.cat.records import AT_LIMIT, MAP, WLE, Curves, Examinee, Rules
from owencat.kernels.compiler import kernel
from owencat.kernels.curves import information, log_slope
from owencat.kernels.posterior import log_likelihood
from owencat.kernels.vectors import WIDTH, Vector, maximum, ramp

LIMIT = 6.0
_MOST_POINTS = 2**16


@kernel
def _test_information(curves: Curves, who: Examinee, theta: Vector) -> tuple[Vector, Vector]:
    fisher = warm = ramp(0.0, 0.0)
    for place in range(who.count):
        item_fisher, item_warm = information(curves, curves.items[who.scored[place].item], theta)
        fisher += item_fisher
        warm += item_warm
    return fisher, warm


@kernel
def _rise(rules: Rules, who: Examinee, theta: Vector) -> tuple[Vector, Vector]:
    """The slope of the objective, and the part of it that is not the log-likelihood's."""
    curves = rules.curves
    rise = pull = ramp(0.0, 0.0)
    for place in range(who.count):
        answer = who.scored[place]
        rise += log_slope(curves, curves.items[answer.item], answer.response, theta)
    if rules.scoring == MAP:
        pull = (who.prior_mean - theta) / who.prior_variance
    elif rules.scoring == WLE:
        fisher, warm = _test_information(curves, who, theta)
        pull = warm / maximum(fisher * 2.0, 1e-280)
    return rise + pull, pull


@kernel
def _crest(
    rules: Rules, who: Examinee, low: float, high: float, at_low: float, at_high: float
) -> float:
    """Where the slope, positive at `low` and not at `high`, crosses zero."""
    for _ in range(3):
        step = (high - low) / (WIDTH + 1)
        theta = ramp(low + step, step)
        rise = _rise(rules, who, theta)[0]
        for lane in range(WIDTH):
            if rise[lane] <= 0:
                high, at_high = theta[lane], rise[lane]
                break
            low, at_low = theta[lane], rise[lane]
    return low + (high - low) * at_low / (at_low - at_high)


@kernel
def climb(rules: Rules, who: Examinee) -> None:
    """Set theta to the highest peak, and se from the expected information there."""
    curves, sd = rules.curves, math.sqrt(who.prior_variance)
    if rules.scoring == MAP:
        at_mean = log_likelihood(curves, who, ramp(who.prior_mean, 0.0))[0]
        reach = sd * math.sqrt(1 - 2 * at_mean)  # No peak can be farther from the prior's.
        start, end = who.prior_mean - reach, who.prior_mean + reach
    else:
        start, end = (
            min(-LIMIT, who.prior_mean - LIMIT * sd),
            max(LIMIT, who.prior_mean + LIMIT * sd),
        )
    count = WIDTH * math.ceil(min((end - start) * who.steepest + 2, _MOST_POINTS) / WIDTH)
    step = (end - start) / (count - 1)
    best, highest = start, -math.inf
    last_rise, last_pull, weight = 1.0, 0.0, 0.0  # `weight` integrates the pull from the start.
    rise = pull = ramp(0.0, 0.0)
    for point in range(count + 1):
        lane, theta = point % WIDTH, start + point * step
        if lane == 0 and point < count:
            rise, pull = _rise(rules, who, ramp(theta, step))
        if last_rise > 0 and (point == count or rise[lane] <= 0):
            crest, lift = (start if point == 0 else end), 0.0
            if 0 < point < count:
                crest = _crest(rules, who, theta - step, theta, last_rise, rise[lane])
                part = (crest - theta) / step + 1
                lift = part * step * (last_pull + (pull[lane] - last_pull) * part / 2)
            height = log_likelihood(curves, who, ramp(crest, 0.0))[0] + weight + lift
            if height > highest:
                best, highest = crest, height
        if point:
            weight += (last_pull + pull[lane]) * step / 2
        last_rise, last_pull = rise[lane], pull[lane]
    precision = _test_information(curves, who, ramp(best, 0.0))[0][0]
    if rules.scoring == MAP:
        precision += 1 / who.prior_variance
    elif not start < best < end:
        who.flag = AT_LIMIT
    who.theta, who.se = best, 1 / math.sqrt(max(precision, 1e-12))
