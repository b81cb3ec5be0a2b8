"""Warm's weighted likelihood estimate, which has less bias than the likelihood's own peak."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline
from owencat.cat.records import CompiledTest
from owencat.cat.scoring.interface import ScoringRule, symmetric_interval
from owencat.cat.scoring.maximum import without_prior
from owencat.cat.state import State


@inline
def _estimate(test: CompiledTest, work: Workspace, state: State) -> tuple[float, float]:
    return without_prior(test.curves, state, True)


RULE = ScoringRule(
    "wle", _estimate, symmetric_interval, uses_prior=False, se_follows_curves=True, cost=8
)
