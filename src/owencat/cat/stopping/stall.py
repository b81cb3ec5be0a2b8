"""Stop when no item left is near the person's ability, so that more answers would change little.

The sign is a run of answers at one end that hardly moves the running estimate. A small change in
the SE would not do by itself: on a bank of weak items every answer makes only a small change.
"""

import math

from owencat import models
from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat._jit.structs import Float64s
from owencat.cat.records import UNFLAGGED, CompiledTest
from owencat.cat.scoring.answers import extreme_among
from owencat.cat.state import State
from owencat.cat.stopping.interface import StoppingRule

RUN = 4
SHIFT = 0.2  # in SDs of the running estimate


@kernel
def _is_met(test: CompiledTest, work: Workspace, state: State, parameters: Float64s) -> bool:
    first = state.count - RUN
    if first < 1 or extreme_among(test, state, first, state.count) == UNFLAGGED:
        return False
    m = before = state.prior.mean
    v = state.prior.variance
    for place in range(state.count):
        before = m if place == first else before
        answer = state.scored[place]
        m, v = models.updated(test.curves, answer.item, answer.response, m, v)
    return abs(m - before) < SHIFT * math.sqrt(v)


RULE = StoppingRule(
    reason="stalled",
    words="score hardly moving",
    parameters=lambda design: () if design.stalls else None,
    is_met=_is_met,
    by_ability=True,
    replaces_default=False,
)
