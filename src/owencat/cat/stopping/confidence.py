"""Stop when one of the levels between the cut scores has enough posterior probability."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat._jit.structs import Float64s
from owencat.cat.decisions import level_probabilities
from owencat.cat.records import NONE, CompiledTest
from owencat.cat.state import State
from owencat.cat.stopping.interface import StoppingRule


@kernel
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    level_probabilities(test, work, state, work.probabilities)
    state.score.decision = NONE
    for level in range(test.cut_count + 1):
        if work.probabilities[level] >= parameters[0]:
            state.score.decision = level
    return state.score.decision != NONE


RULE = StoppingRule(
    reason="decision",
    words="sure decision",
    parameters=lambda design: (
        (design.confidence,) if design.cuts and design.decide == "posterior" else None
    ),
    is_met=_is_met,
)
