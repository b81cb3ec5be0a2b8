"""The posterior of several abilities, by expectation propagation (Minka 2001).

The posterior is approximated by the prior times one normal term for each site. To renew a term:

1. Take it out. What is then left of the site's η is the **cavity**.
2. Find η's exact posterior, with the cavity for its prior and the true curves of the answers.
3. Put back the term that gives η that posterior's mean and variance.

With a single site, or with uncorrelated abilities, this is the exact posterior.
"""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat.cat.joint.normal import copy_normal, follow, look_along, variance_of
from owencat.cat.joint.records import Term
from owencat.cat.joint.sites import set_prior, site_of
from owencat.cat.records import CompiledTest
from owencat.cat.scoring.posterior import integrate
from owencat.cat.state import State

_MOST_SWEEPS = 25
_SETTLED = 3e-3  # A term stands while its cavity has moved η by less than this many SDs.
_WIDEST_CAVITY = 8.0  # times the prior's variance


@inline
def cavity_of(term: Term, m: float, s: float, prior_variance: float) -> tuple[float, float]:
    """The precision and the pull of N(m, s) without this term.

    Lucky guesses give terms of negative precision. With those in, taking another out can leave
    something far wider than the prior, or no distribution at all. Then only part of it is taken.
    """
    spare = 1 / s - 1 / (prior_variance * _WIDEST_CAVITY)
    share = 1.0 if term.precision <= max(spare, 0.0) else max(spare, 0.0) / term.precision
    return 1 / s - share * term.precision, m / s - share * term.pull


@inline
def distance(old: Term, precision: float, pull: float, m: float, s: float) -> float:
    """How far a change from one cavity to another moves N(m, s), in SDs and shares of s."""
    more_precision, more_pull = precision - old.precision, pull - old.pull
    return abs(more_pull - m * more_precision) * math.sqrt(s) + abs(more_precision) * s


@inline
def _prior_variance(test: CompiledTest, state: State, direction: int) -> float:
    """About that of a direction's η: the largest among its abilities."""
    loadings, variance = test.curves.loadings, 0.0
    for place in range(loadings.starts[direction], loadings.starts[direction + 1]):
        variance = max(
            variance, variance_of(test.space, state.joint.prior, loadings.abilities[place])
        )
    return variance


@inline
def _renew(
    test: CompiledTest, work: Workspace, state: State, place: int, is_new: bool, may_widen: bool
) -> bool:
    """Renew a site's term if it needs it, and return whether it did."""
    space, loadings, joint = test.space, test.curves.loadings, state.joint
    direction, term, cavity = joint.answered[place], joint.terms[place], joint.cavities[place]
    m, s = look_along(space, loadings, joint.reported, direction, joint.link)
    if is_new:
        term.precision = term.pull = 0.0
    precision, pull = cavity_of(term, m, s, _prior_variance(test, state, direction))
    if not (is_new or distance(cavity, precision, pull, m, s) > _SETTLED):
        return False
    site, cavity.precision, cavity.pull = site_of(state, direction), precision, pull
    set_prior(site, pull / precision, 1 / precision)
    integrate(test, work, site)
    new_m, new_s = site.score.posterior_mean, max(site.score.posterior_sd**2, s * 1e-14)
    new_s = new_s if may_widen else min(new_s, 1 / precision)
    term.precision += 1 / new_s - 1 / s
    term.pull += new_m / new_s - m / s
    follow(space, joint.reported, joint.link, (m, s), (new_m, new_s))
    return True


@kernel
def propagate(test: CompiledTest, work: Workspace, state: State) -> None:
    """Set the reported distribution. It starts afresh, so it depends only on the answers."""
    joint = state.joint
    # Terms that widen the posterior can swing for ever. Without them, the sweeps settle.
    for may_widen in (True, False):
        copy_normal(test.space, joint.prior, joint.reported)
        for sweep in range(_MOST_SWEEPS):
            renewed = False
            for place in range(joint.site_count):
                renewed |= _renew(test, work, state, place, sweep == 0, may_widen)
            if not renewed:
                return
