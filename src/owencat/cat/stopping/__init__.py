"""The stopping rules. Each is one module that fills in an `interface.StoppingRule`."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel, switch
from owencat.cat.joint.sites import by_itself, sort_answers
from owencat.cat.records import ENDINGS, GOING, CompiledTest
from owencat.cat.state import State
from owencat.cat.stopping import (
    change,
    confidence,
    information,
    own,
    precision,
    screening,
    sprt,
    stall,
)

RULES = (
    screening.RULE,
    confidence.RULE,
    sprt.RULE,
    precision.RULE,
    change.RULE,
    stall.RULE,
    own.RULE,
    information.RULE,
)
"""A rule's code is its place here. If several are met at once, the first gives the reason."""

REASONS = tuple(dict.fromkeys([*ENDINGS, *(rule.reason for rule in RULES)]))
"""A result's `stop`, by its code."""

_is_met = switch([rule.is_met for rule in RULES])


@kernel
def _first_met(test: CompiledTest, work: Workspace, state: State, first: int, stop: int) -> int:
    for place in range(first, stop if state.count >= test.first_check else 0):
        rule = test.stops[place]
        is_early = rule.waits and state.count < test.min_items
        if not (is_early or rule.by_ability) and _is_met(
            rule.rule, test, work, state, rule.parameters
        ):
            return rule.reason
    return GOING


@kernel
def _end_abilities(test: CompiledTest, work: Workspace, state: State) -> None:
    """Ask the rules that end one ability of a battery, of each that has a new answer."""
    sort_answers(test, state)
    is_long_enough = state.count >= test.min_items
    for ability in range(test.dimension_count):
        progress = state.joint.progress[ability]
        if progress.count == progress.ended_at:
            continue
        progress.ending, progress.is_excused = GOING, False
        progress.ended_at = progress.count if is_long_enough else 0
        may_end = is_long_enough and progress.count >= test.space.measures[ability].least
        for place in range(test.stop_count):
            rule = test.stops[place]
            if rule.by_ability and (may_end or not rule.waits):
                site = by_itself(test, state, ability)
                if _is_met(rule.rule, test, work, site, rule.parameters):
                    progress.ending, progress.is_excused = rule.reason, not rule.waits
                    break


@inline
def reason_to_stop(test: CompiledTest, work: Workspace, state: State) -> int:
    """Why the answers so far are enough, or GOING if they are not."""
    if test.stops_before_choice == 0:
        return GOING
    if test.ends_abilities:
        _end_abilities(test, work, state)
    return _first_met(test, work, state, 0, test.stops_before_choice)


@inline
def reason_to_stop_after_choice(test: CompiledTest, work: Workspace, state: State) -> int:
    """Why the pending item is not worth giving, or GOING if it is."""
    if test.stops_before_choice == test.stop_count:
        return GOING
    return _first_met(test, work, state, test.stops_before_choice, test.stop_count)


@inline
def repeat_last_check(test: CompiledTest, work: Workspace, state: State) -> None:
    """Get a finished attempt's decision back, by asking again the rule that ended it."""
    for place in range(test.stops_before_choice):
        if test.stops[place].reason == state.stop:
            _first_met(test, work, state, place, place + 1)
