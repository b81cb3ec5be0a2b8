"""Stop when the first answers are all in the lowest category, or all in the highest."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat._jit.structs import Float64s
from owencat.cat.records import ALL_HIGHEST, ALL_LOWEST, CompiledTest
from owencat.cat.scoring.answers import extreme_among
from owencat.cat.state import State
from owencat.cat.stopping.interface import StoppingRule


@kernel
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    lowest, highest = int(parameters[0]), int(parameters[1])
    if 0 < lowest <= state.count and extreme_among(test, state, 0, lowest) == ALL_LOWEST:
        return True
    return 0 < highest <= state.count and extreme_among(test, state, 0, highest) == ALL_HIGHEST


RULE = StoppingRule(
    reason="screened",
    words="screened out",
    parameters=lambda design: (
        (design.screen_lowest or 0, design.screen_highest or 0)
        if design.screen_lowest or design.screen_highest
        else None
    ),
    is_met=_is_met,
    by_ability=True,
    waits_for_min_items=False,
    replaces_default=False,
)
