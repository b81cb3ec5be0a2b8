"""The mean and SD of the exact posterior."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline
from owencat.cat.records import CompiledTest
from owencat.cat.scoring.interface import ScoringRule
from owencat.cat.scoring.posterior import integrate, posterior_interval
from owencat.cat.state import State


@inline
def _estimate(test: CompiledTest, work: Workspace, state: State) -> tuple[float, float]:
    if state.score.integrated_at != state.count:
        integrate(test, work, state)
    return state.score.posterior_mean, state.score.posterior_sd


RULE = ScoringRule(
    "eap",
    _estimate,
    posterior_interval,
    uses_prior=True,
    se_follows_curves=True,
    cost=1,
    borrows=True,
)
