"""Stop when no item left has enough Fisher information at the running estimate."""

from owencat import models
from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat._jit.structs import Float64s
from owencat._jit.vectors import ramp
from owencat.cat.balancing import ANY_LEVEL, allows
from owencat.cat.eligibility import possible
from owencat.cat.records import CompiledTest
from owencat.cat.state import State
from owencat.cat.stopping.interface import StoppingRule


@inline
def _is_informative(test: CompiledTest, state: State, number: int, least: float) -> bool:
    item, theta = test.curves.items[number], ramp(state.running.mean, 0.0)
    if item.steepness**2 < least:
        return False
    return models.information(item.model, test.curves, item, theta)[0][0] >= least


@kernel
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    # The item that was chosen is tried first, since it nearly always settles the matter.
    for place in range(-1, test.form_length):
        item = state.pending if place < 0 else test.form[place]
        available = possible(state, item) and allows(test, state, ANY_LEVEL, test.roles[item].level)
        if available and _is_informative(test, state, item, parameters[0]):
            return False
    return True


RULE = StoppingRule(
    reason="uninformative",
    words="no informative item left",
    parameters=lambda design: (design.min_information,) if design.min_information else None,
    is_met=_is_met,
    after_choice=True,
)
