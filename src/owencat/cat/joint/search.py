"""The best item when there are several abilities.

The expected fall in the weighted variance Σⱼ wⱼ·Σⱼⱼ is an item's gain times Σⱼ wⱼ·(Σu)ⱼ². The
second factor is the same for all items of one direction. So the search for one ability finds each
direction's best, and the step takes the best of those winners.
"""

import math

from owencat import models
from owencat._fast.prospects import bound_bundles, bound_by_shortlists, fetch_cell
from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat._jit.vectors import (
    WIDTH,
    elements_above,
    largest,
    load,
    lowest_bit,
    maximum,
    ramp,
    store,
    total,
)
from owencat.cat.joint.normal import look_along
from owencat.cat.joint.records import Prospect
from owencat.cat.joint.turns import is_open
from owencat.cat.pools import best_in_pools
from owencat.cat.records import FULL, NONE, RAPID, CompiledTest
from owencat.cat.search import consider
from owencat.cat.state import State

_ROUNDING = 1e-9
_LEAST_WEIGHT = 1e-30  # Among items that are of no use to any weighted measure, the gain decides.


@inline
def _look(test: CompiledTest, state: State, direction: int) -> Prospect:
    space, joint, squares = test.space, state.joint, ramp(0.0, 0.0)
    prospect, link = joint.prospects[direction], joint.link
    m, s = look_along(space, test.curves.loadings, joint.running, direction, link)
    for at in range(0, space.stride, WIDTH):
        squares += load(link, at) * load(link, at) * load(joint.weights, at)
    prospect.mean, prospect.variance, prospect.weight = m, s, max(total(squares), _LEAST_WEIGHT)
    prospect.scale = prospect.weight / (s + test.gains.reference)
    return prospect


@inline
def _fall(gain: float, scale: float) -> float:
    """A gain that is too small to hold comes as its logarithm, and so does its fall."""
    return gain * scale if gain >= 0 else gain + math.log(scale)


@kernel
def _fall_of(test: CompiledTest, prospect: Prospect, item: int) -> float:
    gains, m, v = test.gains, prospect.mean, prospect.variance
    kind = gains.kinds[test.gain_kind_of[item]]
    return _fall(models.gain(kind.model, gains.curves, kind, m, v, gains.reference), prospect.scale)


@kernel
def expected_fall(test: CompiledTest, state: State, item: int) -> float:
    """Of the weighted variance, if this item were given."""
    return _fall_of(test, _look(test, state, test.curves.loadings.direction_of[item]), item)


@inline
def _set_bounds(test: CompiledTest, work: Workspace, state: State) -> None:
    space, bounds = test.space, state.joint.bounds
    has_lists = test.search == RAPID and test.index.in_batches and test.level_count == 1
    for slot in range(0, space.searched_count, WIDTH):
        store(bounds, slot, ramp(-1.0, 0.0))
    for slot in range(space.searched_count):
        direction = space.direction_at[slot]
        if is_open(test, state, direction):
            prospect, items = _look(test, state, direction), space.directions[direction]
            bounds[slot] = prospect.weight * items.ceiling / (items.noise + prospect.variance)
            if has_lists:
                fetch_cell(test, work, state, direction)
    if has_lists:
        bound_by_shortlists(test, work, state)
    if space.bundle_count:
        bound_bundles(test, state)


@kernel
def _try_slot(test: CompiledTest, work: Workspace, state: State, wanted: int, slot: int) -> None:
    """Search one direction, and keep its winner if that is the best so far."""
    search, direction = state.search, test.space.direction_at[slot]
    best_fall, best, state.joint.bounds[slot] = search.to_beat, search.item, -1.0
    if slot >= test.space.searched_count:
        if direction == NONE or not is_open(test, state, direction):
            return
        _look(test, state, direction)
    prospect, ranks_by_gain, to_beat = (
        state.joint.prospects[direction],
        test.index.in_batches,
        -math.inf,
    )
    if ranks_by_gain and test.search != FULL and best_fall > 0:
        to_beat = best_fall / prospect.scale * (1 - _ROUNDING)
    state.running.mean, state.running.variance = prospect.mean, prospect.variance
    item = best_in_pools(test, work, state, wanted, direction, to_beat)
    gain, search.to_beat, search.item = search.to_beat, best_fall, best
    if item != NONE:
        fall = _fall(gain, prospect.scale) if ranks_by_gain else _fall_of(test, prospect, item)
        consider(test, state, item, fall)


@kernel
def best_of_directions(test: CompiledTest, work: Workspace, state: State, wanted: int) -> int:
    """The best item of the open directions and the allowed levels, or NONE."""
    bounds, search, count = state.joint.bounds, state.search, test.space.slot_count
    _set_bounds(test, work, state)
    search.to_beat, search.item = -math.inf, NONE
    # The likeliest direction goes first, since a good winner there rules out most of the rest.
    highest = ramp(0.0, 0.0)
    for at in range(0, count, WIDTH):
        highest = maximum(highest, load(bounds, at))
    for floor in (largest(highest), 0.0):
        for at in range(0, count, WIDTH):
            while True:
                needed = floor if test.search == FULL else max(floor, search.to_beat)
                left = elements_above(load(bounds, at), needed * (1 - _ROUNDING) - 1e-300)
                if not left:
                    break
                _try_slot(test, work, state, wanted, at + lowest_bit(left))
    return search.item
