"""Owen's running mean and SD, as in the papers. They depend on the order of the answers."""

import math

from owencat import models
from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat.cat.records import CompiledTest
from owencat.cat.scoring.interface import ScoringRule, symmetric_interval
from owencat.cat.state import State


@kernel
def _estimate(test: CompiledTest, work: Workspace, state: State) -> tuple[float, float]:
    m, v = state.running.mean, state.running.variance
    if state.running_is_for_selection_only:
        m, v = state.prior.mean, state.prior.variance
        for place in range(state.count):
            answer = state.scored[place]
            m, v = models.updated(test.curves, answer.item, answer.response, m, v)
    return m, math.sqrt(v)


RULE = ScoringRule(
    "owen",
    _estimate,
    symmetric_interval,
    uses_prior=True,
    se_follows_curves=False,
    cost=1,
    borrows=True,
)
