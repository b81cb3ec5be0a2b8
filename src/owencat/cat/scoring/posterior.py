"""What is read from the exact posterior: its moments, its tails and its quantiles."""

from owencat._fast.lattice import on_lattice
from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat.cat.records import ALL_HIGHEST, ALL_LOWEST, CompiledTest
from owencat.cat.scoring.interface import symmetric_interval
from owencat.cat.scoring.quadrature import VALUES, on_own_grid
from owencat.cat.state import State

_HALVINGS = 12


@kernel
def integrate(test: CompiledTest, work: Workspace, state: State) -> None:
    """Set the score's posterior mean and SD, and leave the posterior's weights in the workspace."""
    if not on_lattice(test, work, state):
        on_own_grid(test, work, state)
    state.score.integrated_at = state.count


@kernel
def mass_below(work: Workspace, cut: float) -> float:
    """The last integrated posterior's probability below a cut."""
    weights, place = work.grid + VALUES, (cut - work.grid_start) / work.grid_step
    below = mass = 0.0
    for point in range(work.grid_count):
        mass += weights[point]
        below = mass if point <= place else below
    return _share_below(work, place, below, mass)


@inline
def _share_below(work: Workspace, place: float, below: float, mass: float) -> float:
    """Below a place on the grid, given the sums of the weights up to there and of them all."""
    if not 1 <= place < work.grid_count - 2:
        return 1.0 if place >= 1 else 0.0
    weights, last = work.grid + VALUES, int(place)
    # Euler–Maclaurin up to the point before the cut, then a cubic through four points for the rest.
    before, at, after, beyond = (
        weights[last - 1],
        weights[last],
        weights[last + 1],
        weights[last + 2],
    )
    third = beyond - 3 * after + 3 * at - before
    slope, bend, t = (after - before) / 2 - third / 6, before - 2 * at + after, place - last
    below += third / 720 - at / 2 - slope / 12
    below += t * (at + t * (slope / 2 + t * (bend / 6 + t * third / 24)))
    return min(max(below / mass, 0.0), 1.0)


@kernel
def _quantile(work: Workspace, share: float) -> float:
    """The ability below which the last integrated posterior has this probability."""
    weights, count, mass = work.grid + VALUES, work.grid_count, 0.0
    for point in range(count):
        mass += weights[point]
    point, before, below = 0, 0.0, weights[0]
    while below < share * mass and point < count - 1:
        point += 1
        before, below = below, below + weights[point]
    # That point is within a step of the answer, and bisection finds the rest.
    theta, reach = work.grid_start + point * work.grid_step, work.grid_step
    for _ in range(_HALVINGS):
        reach /= 2
        place = (theta - work.grid_start) / work.grid_step
        found = _share_below(work, place, below if place >= point else before, mass)
        theta += reach if found < share else -reach
    return theta


@kernel
def posterior_interval(test: CompiledTest, work: Workspace, state: State) -> tuple[float, float]:
    """The 95% interval of a score that rests on the exact posterior."""
    if state.score.flag not in (ALL_LOWEST, ALL_HIGHEST):
        return symmetric_interval(test, work, state)
    # The answers bound ability on one side only, so the posterior is far from symmetric.
    integrate(test, work, state)
    return _quantile(work, 0.025), _quantile(work, 0.975)
