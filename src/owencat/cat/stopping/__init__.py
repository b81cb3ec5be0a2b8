"""The stopping rules. Each is one module that fills in an `interface.StoppingRule`."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel, switch
from owencat.cat.records import ENDINGS, GOING, CompiledTest
from owencat.cat.state import State
from owencat.cat.stopping import confidence, information, precision, sprt

RULES = (confidence.RULE, sprt.RULE, precision.RULE, information.RULE)
"""A rule's code is its place here. If several are met at once, the first gives the reason."""

REASONS = tuple(dict.fromkeys([*ENDINGS, *(rule.reason for rule in RULES)]))
"""A result's `stop`, by its code."""

_is_met = switch([rule.is_met for rule in RULES])


@kernel
def _first_met(test: CompiledTest, work: Workspace, state: State, first: int, stop: int) -> int:
    for place in range(first, stop if state.count >= test.min_items else 0):
        rule = test.stops[place]
        if _is_met(rule.rule, test, work, state, rule.parameters):
            return rule.reason
    return GOING


@inline
def reason_to_stop(test: CompiledTest, work: Workspace, state: State) -> int:
    """Why the answers so far are enough, or GOING if they are not."""
    if test.stops_before_choice == 0:
        return GOING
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
