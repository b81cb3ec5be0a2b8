"""The reported scores of several abilities and of their composite."""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat._jit.structs import Table
from owencat.cat import scoring
from owencat.cat.joint.normal import add_composite, copy_normal, row_of, update_jointly, variance_of
from owencat.cat.joint.propagation import propagate
from owencat.cat.joint.sites import set_prior, site_of, sort_answers
from owencat.cat.records import NO_ANSWERS, NONE, UNFLAGGED, Z95, CompiledTest, Outcome
from owencat.cat.scoring.answers import extreme_flag
from owencat.cat.scoring.posterior import posterior_interval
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
        _from_own_items(test, work, state)
    elif test.scoring == _EAP:
        propagate(test, work, state)
    else:
        copy_normal(test.space, joint.prior, joint.reported)
        for place in range(state.count):
            answer = state.scored[place]
            update_jointly(test, joint.reported, joint.link, answer.item, answer.response)


@kernel
def _from_own_items(test: CompiledTest, work: Workspace, state: State) -> None:
    """Score each ability of a battery as a test by itself."""
    space, joint, count = test.space, state.joint, test.dimension_count
    copy_normal(space, joint.prior, joint.reported)
    for place in range(joint.site_count):
        ability = joint.answered[place]
        site = site_of(state, ability)
        set_prior(site, joint.prior[ability], variance_of(space, joint.prior, ability))
        scoring.estimate(test, work, site)
        joint.reported[ability] = site.score.theta
        row_of(space, joint.reported, ability)[ability] = site.score.se**2
    if space.measure_count == count:
        return
    # A prior pulls each score toward its mean. Where abilities correlate, so do those errors.
    for ability in range(count if test.uses_prior else 0):
        for other in range(count):
            if other != ability:
                pulls = _pull(test, state, ability) * _pull(test, state, other)
                r = space.correlations[ability * count + other]
                row_of(space, joint.reported, ability)[other] = r * pulls
    add_composite(test, joint.reported)


@inline
def _pull(test: CompiledTest, state: State, ability: int) -> float:
    """The SD of the part of a score's error that comes from the prior."""
    before = variance_of(test.space, state.joint.prior, ability)
    return min(variance_of(test.space, state.joint.reported, ability), before) / math.sqrt(before)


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
            part.lower, part.upper = posterior_interval(test, work, site)
    _fill_in(test, state, test.dimension_count, whole)
    if state.count:
        whole.decision = scoring.decision_at(test, state, whole.theta)
