"""Stop when the reported standard error is at most the target, or when each of several is."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline
from owencat._jit.structs import Float64s
from owencat.cat.joint.turns import find_wanted
from owencat.cat.records import CompiledTest
from owencat.cat.scoring import estimate
from owencat.cat.state import State
from owencat.cat.stopping.interface import StoppingRule


@inline
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    if test.dimension_count:
        return not find_wanted(test, work, state)
    target = parameters[0]
    # Until the items could possibly give this precision, there is no need to work out the score.
    if test.se_follows_curves and state.score.precision_bound * target * target <= 0.999:
        return False
    estimate(test, work, state)
    return state.score.se <= target


RULE = StoppingRule(
    reason="se",
    words="target SE",
    parameters=lambda design: (design.target_se or 0.0,) if design.has_target else None,
    is_met=_is_met,
    replaces_default=False,  # Its options are what `Design.open_ended` looks for.
)
