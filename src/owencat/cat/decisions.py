"""Each person's probability of lying in each level between the cut scores."""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat._jit.structs import Float64s
from owencat.cat.joint.normal import variance_of
from owencat.cat.joint.scores import joint_posterior
from owencat.cat.records import CompiledTest
from owencat.cat.scoring.posterior import integrate, mass_below
from owencat.cat.state import State
from owencat.models.distributions import normal


@kernel
def level_probabilities(test: CompiledTest, work: Workspace, state: State, out: Float64s) -> None:
    """From the posterior, whichever score is reported. They are NaN if there are no answers."""
    if not state.count:
        for level in range(test.cut_count + 1):
            out[level] = math.nan
        return
    if test.dimension_count:  # The cuts are on the composite, whose posterior is taken as normal.
        posterior, composite = joint_posterior(test, work, state), test.dimension_count
        sd = math.sqrt(variance_of(test.space, posterior, composite))
        for cut in range(test.cut_count):
            out[cut] = normal((test.cuts[cut] - posterior[composite]) / sd)[2]
    else:
        integrate(test, work, state)
        for cut in range(test.cut_count):
            out[cut] = mass_below(work, test.cuts[cut])
    below, out[test.cut_count] = 0.0, 1.0
    for level in range(test.cut_count + 1):
        up_to = max(out[level], below)
        out[level], below = up_to - below, up_to
