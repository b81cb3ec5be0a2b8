"""Stop when one of the levels between the cut scores has enough posterior probability."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat._jit.structs import Float64s
from owencat.cat.records import NONE, CompiledTest
from owencat.cat.scoring.posterior import integrate, mass_below
from owencat.cat.state import State
from owencat.cat.stopping.interface import StoppingRule


@kernel
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    integrate(test, work, state)
    confidence, below = parameters[0], 0.0
    for level in range(test.cut_count + 1):
        up_to = mass_below(work, test.cuts[level]) if level < test.cut_count else 1.0
        if up_to - below >= confidence:
            state.score.decision = level
            return True
        below = up_to
    state.score.decision = NONE
    return False


RULE = StoppingRule(
    reason="decision",
    words="sure decision",
    parameters=lambda design: (
        (design.confidence,) if design.cuts and design.decide == "posterior" else None
    ),
    is_met=_is_met,
)
