"""Stop when the user's own function says so. `Attempt` asks it, just before the step."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline
from owencat._jit.structs import Float64s
from owencat.cat.records import CompiledTest
from owencat.cat.state import State
from owencat.cat.stopping.interface import StoppingRule


@inline
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    return state.is_told_to_stop


RULE = StoppingRule(
    reason="own_rule",
    words="own rule",
    parameters=lambda design: () if design.stop else None,
    is_met=_is_met,
)
