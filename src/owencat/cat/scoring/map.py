"""The posterior's highest peak, with an SE from the expected information and the prior."""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat._jit.vectors import ramp
from owencat.cat.records import CompiledTest
from owencat.cat.scoring.interface import ScoringRule
from owencat.cat.scoring.maximum import highest_peak, information_of_answers
from owencat.cat.scoring.posterior import posterior_interval
from owencat.cat.scoring.quadrature import log_likelihood
from owencat.cat.state import State


@kernel
def _estimate(test: CompiledTest, work: Workspace, state: State) -> tuple[float, float]:
    curves, prior = test.curves, state.prior
    # Any farther from the prior's mean, even a likelihood of 1 could not make up for the prior.
    at_mean = log_likelihood(curves, state, ramp(prior.mean, 0.0))[0]
    reach = math.sqrt(prior.variance) * math.sqrt(1 - 2 * at_mean)
    theta = highest_peak(curves, state, prior.mean - reach, prior.mean + reach, True, False)
    information = information_of_answers(curves, state, ramp(theta, 0.0))[0][0]
    return theta, 1 / math.sqrt(information + 1 / prior.variance)


RULE = ScoringRule(
    "map", _estimate, posterior_interval, uses_prior=True, se_follows_curves=True, cost=8
)
