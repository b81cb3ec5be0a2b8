"""The scoring rules. Each is one module that fills in an `interface.ScoringRule`."""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel, switch
from owencat.cat.records import (
    NO_ANSWERS,
    NONE,
    UNFLAGGED,
    CompiledTest,
    Outcome,
)
from owencat.cat.scoring import eap, map, ml, owen, wle
from owencat.cat.scoring.answers import extreme_flag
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
        score.earlier_at, score.earlier_se = score.estimated_at, score.se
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
    score, extreme = state.score, extreme_flag(test, state)
    score.flag = score.flag if extreme == UNFLAGGED else extreme
    outcome.theta, outcome.se = score.theta, score.se
    outcome.lower, outcome.upper = _interval(test.scoring, test, work, state)
    outcome.flag, outcome.decision = score.flag, decision_at(test, state, score.theta)


@inline
def decision_at(test: CompiledTest, state: State, theta: float) -> int:
    """The decision that a stopping rule made, or else how many cut scores theta reaches."""
    if state.score.decision != NONE or not test.cut_count:
        return state.score.decision
    reached = 0
    for cut in range(test.cut_count):
        reached += int(theta >= test.cuts[cut])
    return reached
