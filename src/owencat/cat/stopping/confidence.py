"""Stop when one of the levels between the cut scores has enough posterior probability."""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat._jit.structs import Float64s
from owencat.cat.joint.normal import variance_of
from owencat.cat.joint.scores import estimate_jointly
from owencat.cat.records import NONE, CompiledTest
from owencat.cat.scoring.posterior import integrate, mass_below
from owencat.cat.state import State
from owencat.cat.stopping.interface import StoppingRule
from owencat.models.distributions import normal


@inline
def _mass_below(test: CompiledTest, work: Workspace, state: State, cut: float) -> float:
    """With several abilities the cuts are on the composite, whose posterior is taken as normal."""
    if not test.dimension_count:
        return mass_below(work, cut)
    reported, composite = state.joint.reported, test.dimension_count
    sd = math.sqrt(variance_of(test.space, reported, composite))
    return normal((cut - reported[composite]) / sd)[2]


@kernel
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    if test.dimension_count:
        estimate_jointly(test, work, state)
    else:
        integrate(test, work, state)
    confidence, below = parameters[0], 0.0
    for level in range(test.cut_count + 1):
        up_to = _mass_below(test, work, state, test.cuts[level]) if level < test.cut_count else 1.0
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
