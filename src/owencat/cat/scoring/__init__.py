"""The scoring rules. Each is one module that fills in an `interface.ScoringRule`."""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel, switch
from owencat.cat.records import (
    ALL_HIGHEST,
    ALL_LOWEST,
    NO_ANSWERS,
    NONE,
    UNFLAGGED,
    CompiledTest,
    Outcome,
)
from owencat.cat.scoring import eap, map, ml, owen, wle
from owencat.cat.state import State

RULES = {rule.name: rule for rule in (eap.RULE, owen.RULE, map.RULE, ml.RULE, wle.RULE)}
"""A rule's code is its place here."""

_estimate = switch([rule.estimate for rule in RULES.values()])
_interval = switch([rule.interval for rule in RULES.values()])


@kernel
def estimate(test: CompiledTest, work: Workspace, state: State) -> None:
    """Bring the reported theta and SE up to date. At least one answer must have been scored."""
    score = state.score
    if score.estimated_at != state.count:
        score.estimated_at, score.flag = state.count, UNFLAGGED
        score.theta, score.se = _estimate(test.scoring, test, work, state)


@kernel
def report(test: CompiledTest, work: Workspace, state: State, outcome: Outcome) -> None:
    """Fill in the score, its interval, its flag and the decision at the cut scores."""
    if state.count == 0:
        outcome.theta = outcome.se = outcome.lower = outcome.upper = math.nan
        outcome.flag, outcome.decision = NO_ANSWERS, NONE
        return
    estimate(test, work, state)
    score, lowest, highest = state.score, True, True
    for place in range(state.count):
        answer = state.scored[place]
        lowest &= answer.response == 0
        highest &= answer.response == test.curves.items[answer.item].categories - 1
        if not (lowest or highest):
            break
    if lowest or highest:
        score.flag = ALL_LOWEST if lowest else ALL_HIGHEST
    if score.decision == NONE and test.cut_count:
        score.decision = 0
        for cut in range(test.cut_count):
            score.decision += int(score.theta >= test.cuts[cut])
    outcome.theta, outcome.se = score.theta, score.se
    outcome.lower, outcome.upper = _interval(test.scoring, test, work, state)
    outcome.flag, outcome.decision = score.flag, score.decision
