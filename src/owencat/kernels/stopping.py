"""The reported score, and whether the test has done its job."""

import math

from owencat.cat.records import (
    ALL_HIGHEST,
    ALL_LOWEST,
    DECIDED,
    EAP,
    GOING,
    MAP,
    NO_ANSWERS,
    NONE,
    POSTERIOR,
    PRECISION,
    RUNNING,
    UNDECIDED,
    UNFLAGGED,
    Z95,
    Examinee,
    Rules,
    Workspace,
)
from owencat.kernels.choose import has_room
from owencat.kernels.compiler import inline, kernel
from owencat.kernels.curves import information, steepness
from owencat.kernels.eligibility import possible
from owencat.kernels.owen import update
from owencat.kernels.peaks import climb
from owencat.kernels.posterior import integrate, log_likelihood, mass_below, quantile
from owencat.kernels.vectors import ramp


@kernel
def _owens_estimate(rules: Rules, who: Examinee) -> tuple[float, float]:
    """Owen's mean and variance from the prior and the answers, wherever the test started."""
    if not who.only_steers:
        return who.mean, who.variance
    curves, mean, variance = rules.curves, who.prior_mean, who.prior_variance
    for place in range(who.count):
        answer = who.scored[place]
        mean, variance = update(curves, curves.items[answer.item], answer.response, mean, variance)
    return mean, variance


@kernel
def estimate(rules: Rules, work: Workspace, who: Examinee) -> None:
    """Bring the reported theta and se up to date."""
    if who.estimated == who.count:
        return
    who.estimated, who.flag = who.count, UNFLAGGED
    if rules.scoring == RUNNING or who.count == 0:
        who.theta, variance = _owens_estimate(rules, who)
        who.se = math.sqrt(variance)
    elif rules.scoring == EAP:
        integrate(rules, work, who)
    else:
        climb(rules, who)


@kernel
def _confident_level(rules: Rules, work: Workspace, who: Examinee) -> int:
    """How many cuts the person is above, if the decision rule is sure of it; or NONE."""
    if rules.decide == POSTERIOR:
        integrate(rules, work, who)
        who.estimated = who.count if rules.scoring == EAP else NONE
        below = 0.0
        for level in range(rules.cut_count + 1):
            upto = mass_below(work, rules.cuts[level]) if level < rules.cut_count else 1.0
            if upto - below >= rules.confidence:
                return level
            below = upto
        return NONE
    needed = math.log(rules.confidence / (1 - rules.confidence))
    above_last = True
    for level in range(rules.cut_count):
        edges = ramp(rules.cuts[level] - rules.indifference, 2 * rules.indifference)
        logged = log_likelihood(rules.curves, who, edges)
        if above_last and logged[1] - logged[0] <= -needed:
            return level
        above_last = logged[1] - logged[0] >= needed
    return rules.cut_count if above_last else NONE


@inline
def satisfied(rules: Rules, work: Workspace, who: Examinee) -> int:
    """DECIDED or PRECISION if the answers so far are enough, and otherwise GOING."""
    if who.count < rules.min_items:
        return GOING
    if rules.decide != UNDECIDED:
        who.decision = _confident_level(rules, work, who)
        if who.decision != NONE:
            return DECIDED
    target = rules.target_se
    # Until the items could possibly give this precision, there is no need to integrate.
    if target > 0 and (rules.scoring == RUNNING or who.most_precision * target * target > 0.999):
        estimate(rules, work, who)
        if who.se <= target:
            return PRECISION
    return GOING


@inline
def _useful(rules: Rules, who: Examinee, number: int) -> bool:
    item = rules.curves.items[number]
    if steepness(item) ** 2 < rules.min_information:
        return False
    return information(rules.curves, item, ramp(who.mean, 0.0))[0][0] >= rules.min_information


@kernel
def anything_useful(rules: Rules, who: Examinee, chosen: int) -> bool:
    """Whether any item left, starting with the chosen one, has the least information asked for."""
    for place in range(-1, rules.form_length):
        item = chosen if place < 0 else rules.form[place]
        if possible(who, item) and has_room(rules, who, item) and _useful(rules, who, item):
            return True
    return False


@kernel
def conclude(rules: Rules, work: Workspace, who: Examinee) -> None:
    """Work out the final score, flag and decision."""
    if who.stop == DECIDED and who.decision == NONE:  # a finished attempt, resumed
        who.decision = _confident_level(rules, work, who)
    estimate(rules, work, who)
    lowest = highest = True
    for place in range(who.count):
        answer = who.scored[place]
        lowest &= answer.response == 0
        highest &= answer.response == rules.curves.items[answer.item].categories - 1
        if not (lowest or highest):
            break
    if who.count == 0:
        who.flag, who.theta, who.se, who.decision = NO_ANSWERS, math.nan, math.nan, NONE
        return
    if lowest or highest:
        who.flag = ALL_LOWEST if lowest else ALL_HIGHEST
    if who.decision == NONE and rules.cut_count:
        who.decision = 0
        for cut in range(rules.cut_count):
            who.decision += who.theta >= rules.cuts[cut]


@kernel
def interval(rules: Rules, work: Workspace, who: Examinee) -> tuple[float, float]:
    """The 95% interval of a concluded score."""
    if who.flag in (ALL_LOWEST, ALL_HIGHEST) and rules.scoring in (EAP, MAP):
        # The answers bound ability on one side only, so the posterior is far from symmetric.
        integrate(rules, work, who)
        who.estimated = NONE
        return quantile(work, 0.025), quantile(work, 0.975)
    return who.theta - Z95 * who.se, who.theta + Z95 * who.se
