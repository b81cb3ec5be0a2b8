"""Owen's update for several abilities.

What is known of the abilities θ is N(m, Σ). An item measures η = u·θ, which has the mean u·m and
the variance s = uᵀΣu. Owen's update, unchanged, gives η's new mean m′ and variance s′. The
abilities then follow η by regression:

    k = Σu/s          m ← m + k·(m′ − u·m)          Σ ← Σ − k·kᵀ·(s − s′)

The composite is carried as one more element of θ, on which no item loads.
"""

from owencat import models
from owencat._jit.compiler import inline, kernel
from owencat._jit.structs import Float64s
from owencat._jit.vectors import WIDTH, load, ramp, store
from owencat.cat.joint.records import Space
from owencat.cat.records import CompiledTest
from owencat.models.records import Curves, Loadings

_LEAST_VARIANCE = 1e-200


@inline
def measured(curves: Curves, item: int, theta: Float64s) -> float:
    """u·θ: what an item measures in a person who has these abilities."""
    loadings, eta = curves.loadings, 0.0
    direction = loadings.direction_of[item]
    for place in range(loadings.starts[direction], loadings.starts[direction + 1]):
        eta += loadings.sizes[place] * theta[loadings.abilities[place]]
    return eta


@inline
def row_of(space: Space, normal: Float64s, measure: int) -> Float64s:
    """A measure's row of the covariance matrix."""
    return normal + (measure + 1) * space.stride


@inline
def variance_of(space: Space, normal: Float64s, measure: int) -> float:
    """Of one measure. Rounding is not let take it below zero."""
    return max(row_of(space, normal, measure)[measure], _LEAST_VARIANCE)


@inline
def copy_normal(space: Space, normal: Float64s, to: Float64s) -> None:
    """Copy the means and the covariance matrix."""
    for at in range(0, (space.measure_count + 1) * space.stride, WIDTH):
        store(to, at, load(normal, at))


@kernel
def add_composite(test: CompiledTest, normal: Float64s) -> None:
    """Work out the composite's mean and covariances from the abilities', if there is one."""
    space, count = test.space, test.dimension_count
    if space.measure_count == count:
        return
    own = row_of(space, normal, count)
    for measure in range(-1, count + 1):  # Row −1 is the means.
        row, total = row_of(space, normal, measure), 0.0
        for ability in range(count):
            total += space.measures[ability].share * row[ability]
        row[count] = total
        if measure >= 0:
            own[measure] = total


@inline
def look_along(
    space: Space, loadings: Loadings, normal: Float64s, direction: int, link: Float64s
) -> tuple[float, float]:
    """η's mean u·m and its variance s. It leaves Σu in `link`."""
    first, stop = loadings.starts[direction], loadings.starts[direction + 1]
    for at in range(0, space.stride, WIDTH):
        covariances = ramp(0.0, 0.0)
        for place in range(first, stop):
            row = row_of(space, normal, loadings.abilities[place])
            covariances += load(row, at) * loadings.sizes[place]
        store(link, at, covariances)
    m = s = 0.0
    for place in range(first, stop):
        m += loadings.sizes[place] * normal[loadings.abilities[place]]
        s += loadings.sizes[place] * link[loadings.abilities[place]]
    return m, max(s, _LEAST_VARIANCE)


@kernel
def follow(
    space: Space,
    normal: Float64s,
    link: Float64s,
    before: tuple[float, float],
    after: tuple[float, float],
) -> None:
    """Move every measure with η, whose mean and variance go from `before` to `after`."""
    (m, s), (new_m, new_s) = before, after
    shift, fall = (new_m - m) / s, (s - new_s) / s / s
    for at in range(0, space.stride, WIDTH):
        covariances = load(link, at)
        store(normal, at, load(normal, at) + covariances * shift)
        for measure in range(space.measure_count):
            row = row_of(space, normal, measure)
            store(row, at, load(row, at) - covariances * (link[measure] * fall))


@kernel
def update_jointly(
    test: CompiledTest, normal: Float64s, link: Float64s, item: int, response: int
) -> tuple[float, float]:
    """Update the abilities by an answer, and give η's new mean and variance.

    A negative response is no answer, and changes nothing.
    """
    loadings = test.curves.loadings
    m, s = look_along(test.space, loadings, normal, loadings.direction_of[item], link)
    if response < 0:
        return m, s
    after = models.updated(test.curves, item, response, m, s)
    follow(test.space, normal, link, (m, s), after)
    return after
