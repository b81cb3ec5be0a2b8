"""Stop when Wald's sequential probability ratio test has placed the person between cut scores.

At each cut it compares the abilities `indifference` above and below. The person is on one side
once the likelihood ratio passes confidence/(1 − confidence).
"""

import math
from dataclasses import replace

from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat._jit.structs import Float64s
from owencat._jit.vectors import ramp
from owencat.cat.records import NONE, CompiledTest
from owencat.cat.scoring.quadrature import log_likelihood
from owencat.cat.state import State
from owencat.cat.stopping import confidence


@kernel
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    needed, indifference = math.log(parameters[0] / (1 - parameters[0])), parameters[1]
    above_last_cut = True
    for level in range(test.cut_count):
        sides = ramp(test.cuts[level] - indifference, 2 * indifference)
        logged = log_likelihood(test.curves, state, sides)
        if above_last_cut and logged[1] - logged[0] <= -needed:
            state.score.decision = level
            return True
        above_last_cut = logged[1] - logged[0] >= needed
    state.score.decision = test.cut_count if above_last_cut else NONE
    return above_last_cut


RULE = replace(
    confidence.RULE,
    parameters=lambda design: (
        (design.confidence, design.indifference) if design.decide == "sprt" else None
    ),
    is_met=_is_met,
)
