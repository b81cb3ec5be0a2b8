"""Stop when an answer has lowered the reported standard error by too little."""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat._jit.structs import Float64s
from owencat.cat.records import AT_LIMIT, CompiledTest
from owencat.cat.scoring import estimate
from owencat.cat.scoring.answers import add_to_score, clear_score
from owencat.cat.state import State
from owencat.cat.stopping.interface import StoppingRule


@kernel
def _score_without_last(test: CompiledTest, work: Workspace, state: State) -> None:
    """Score the answers as they stood one answer ago, which a resumed attempt has not yet done."""
    last, is_for_selection_only = state.count - 1, state.running_is_for_selection_only
    clear_score(test, state)
    for place in range(last):
        add_to_score(test, state, state.scored[place].item, state.scored[place].response)
    state.running_is_for_selection_only = True  # The running estimate has the last answer in it.
    estimate(test, work, state)
    state.running_is_for_selection_only = is_for_selection_only
    add_to_score(test, state, state.scored[last].item, state.scored[last].response)


@kernel
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    score, before = state.score, state.count - 1
    if before and score.estimated_at != before and score.earlier_at != before:
        _score_without_last(test, work, state)
    estimate(test, work, state)
    if score.flag == AT_LIMIT:  # The SE of a score that is held at its limit says nothing.
        return False
    if before:
        return score.earlier_se - score.se < parameters[0]
    return test.uses_prior and math.sqrt(state.prior.variance) - score.se < parameters[0]


RULE = StoppingRule(
    reason="se_change",
    words="SE hardly falling",
    parameters=lambda design: (design.se_change,) if design.se_change else None,
    is_met=_is_met,
    by_ability=True,
)
