"""The reported scores of several abilities and of their composite."""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat._jit.structs import Float64s, Table
from owencat.cat import scoring
from owencat.cat.joint.normal import add_composite, copy_normal, row_of, update_jointly, variance_of
from owencat.cat.joint.propagation import propagate
from owencat.cat.joint.sites import by_itself, set_prior, site_of, sort_answers
from owencat.cat.records import INCOMPLETE, NO_ANSWERS, NONE, UNFLAGGED, Z95, CompiledTest, Outcome
from owencat.cat.scoring.answers import extreme_flag
from owencat.cat.scoring.posterior import integrate, posterior_interval
from owencat.cat.state import State

_EAP = list(scoring.RULES).index("eap")


@kernel
def estimate_jointly(test: CompiledTest, work: Workspace, state: State) -> None:
    """Bring the reported distribution up to date."""
    joint = state.joint
    if joint.reported_at == state.count:
        return
    joint.reported_at = state.count
    sort_answers(test, state)
    if not test.space.borrows:
        _from_own_items(test, work, state, joint.reported, False)
    elif test.scoring == _EAP:
        propagate(test, work, state)
    else:
        copy_normal(test.space, joint.prior, joint.reported)
        for place in range(state.count):
            answer = state.scored[place]
            update_jointly(test, joint.reported, joint.link, answer.item, answer.response)


@kernel
def joint_posterior(test: CompiledTest, work: Workspace, state: State) -> Float64s:
    """The posterior, which is the reported distribution unless another rule scores each ability."""
    estimate_jointly(test, work, state)
    if test.space.borrows or test.scoring == _EAP:
        return state.joint.reported
    _from_own_items(test, work, state, state.joint.posterior, True)
    return state.joint.posterior


@kernel
def _from_own_items(
    test: CompiledTest, work: Workspace, state: State, normal: Float64s, by_posterior: bool
) -> None:
    """Score each ability of a battery as a test by itself. One without answers keeps its prior."""
    space, joint, count = test.space, state.joint, test.dimension_count
    copy_normal(space, joint.prior, normal)
    for place in range(joint.site_count):
        ability = joint.answered[place]
        site = by_itself(test, state, ability)
        if by_posterior:
            integrate(test, work, site)
            theta, se = site.score.posterior_mean, site.score.posterior_sd
        else:
            scoring.estimate(test, work, site)
            theta, se = site.score.theta, site.score.se
        normal[ability], row_of(space, normal, ability)[ability] = theta, se * se
    if space.measure_count == count:
        return
    # A prior pulls each score toward its mean. Where abilities correlate, so do those errors.
    pulls = joint.link
    for ability in range(count):
        before = variance_of(space, joint.prior, ability)
        is_pulled = by_posterior or test.uses_prior or not joint.site_of[ability]
        pulls[ability] = (
            is_pulled * min(variance_of(space, normal, ability), before) / math.sqrt(before)
        )
    for ability in range(count):
        for other in range(count):
            if other != ability:
                r = space.correlations[ability * count + other]
                row_of(space, normal, ability)[other] = r * pulls[ability] * pulls[other]
    add_composite(test, normal)


@inline
def _fill_in(test: CompiledTest, state: State, measure: int, outcome: Outcome) -> None:
    theta, se = math.nan, math.nan
    if measure < test.space.measure_count and state.count:
        theta = state.joint.reported[measure]
        se = math.sqrt(variance_of(test.space, state.joint.reported, measure))
    outcome.theta, outcome.se = theta, se
    outcome.lower, outcome.upper = theta - Z95 * se, theta + Z95 * se
    outcome.flag, outcome.decision = UNFLAGGED if state.count else NO_ANSWERS, NONE


@kernel
def report_jointly(
    test: CompiledTest, work: Workspace, state: State, whole: Outcome, parts: Table[Outcome]
) -> None:
    """Fill in an outcome for each ability. The whole test's has the composite, or else NaN."""
    space, joint = test.space, state.joint
    estimate_jointly(test, work, state)
    for ability in range(test.dimension_count):
        part, loaded = parts[ability], joint.progress[ability].loaded
        _fill_in(test, state, ability, part)
        if not loaded:
            part.flag = NO_ANSWERS
            if not space.borrows:
                part.theta = part.se = part.lower = part.upper = math.nan
        elif not space.borrows:
            scoring.report(test, work, site_of(state, ability), part)
        part.items, part.steps, part.stop, part.decision = loaded, loaded, state.stop, NONE
    for place in range(joint.site_count if space.borrows and space.is_battery else 0):
        part, site = parts[joint.answered[place]], site_of(state, joint.answered[place])
        part.flag = site.score.flag = extreme_flag(test, site)
        if part.flag != UNFLAGGED and test.scoring == _EAP:
            cavity = joint.cavities[place]
            set_prior(site, cavity.pull / cavity.precision, 1 / cavity.precision)
            part.lower, part.upper = posterior_interval(test, work, site)
    _fill_in(test, state, test.dimension_count, whole)
    if state.count:
        for ability in range(0 if space.borrows else test.dimension_count):
            if space.measures[ability].share and not joint.progress[ability].loaded:
                whole.flag = INCOMPLETE
        whole.decision = scoring.decision_at(test, state, whole.theta)
