"""The best item when there are several abilities.

The expected fall in the weighted variance Σⱼ wⱼ·Σⱼⱼ is an item's gain times Σⱼ wⱼ·(Σu)ⱼ². The
second factor is the same for all items of one direction. So the search for one ability finds each
direction's best, and the step takes the best of those winners.
"""

import math

from owencat import models
from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat._jit.vectors import WIDTH, load, ramp, total
from owencat.cat.joint.normal import look_along
from owencat.cat.joint.records import Prospect
from owencat.cat.joint.turns import is_open
from owencat.cat.pools import best_in_pools
from owencat.cat.records import FULL, NONE, CompiledTest
from owencat.cat.search import consider
from owencat.cat.state import State

_ROUNDING = 1e-9
_LEAST_WEIGHT = 1e-30  # Among items that are of no use to any weighted measure, the gain decides.


@inline
def _look(test: CompiledTest, state: State, direction: int) -> Prospect:
    joint, squares = state.joint, ramp(0.0, 0.0)
    prospect, items = joint.prospects[direction], test.space.directions[direction]
    prospect.mean, prospect.variance = look_along(
        test.space, test.curves.loadings, joint.running, direction, joint.link
    )
    for at in range(0, test.space.stride, WIDTH):
        squares += load(joint.link, at) * load(joint.link, at) * load(joint.weights, at)
    prospect.weight = max(total(squares), _LEAST_WEIGHT)
    prospect.bound = prospect.weight * items.ceiling / (items.noise + prospect.variance)
    return prospect


@inline
def _scale(test: CompiledTest, prospect: Prospect) -> float:
    """What turns a gain, as the models give it, into the expected fall."""
    return prospect.weight / (prospect.variance + test.gains.reference)


@inline
def _fall(gain: float, scale: float) -> float:
    """A gain that is too small to hold comes as its logarithm, and so does its fall."""
    return gain * scale if gain >= 0 else gain + math.log(scale)


@kernel
def _fall_of(test: CompiledTest, prospect: Prospect, item: int) -> float:
    gains = test.gains
    kind = gains.kinds[test.gain_kind_of[item]]
    m, v = prospect.mean, prospect.variance
    return _fall(
        models.gain(kind.model, gains.curves, kind, m, v, gains.reference), _scale(test, prospect)
    )


@kernel
def expected_fall(test: CompiledTest, state: State, item: int) -> float:
    """Of the weighted variance, if this item were given."""
    return _fall_of(test, _look(test, state, test.curves.loadings.direction_of[item]), item)


@kernel
def best_of_directions(test: CompiledTest, work: Workspace, state: State, wanted: int) -> int:
    """The best item of the open directions and the allowed levels, or NONE."""
    prospects, search, count = state.joint.prospects, state.search, test.space.direction_count
    likeliest = 0
    for direction in range(count):
        prospects[direction].bound = -1.0
        if is_open(test, state, direction):
            bound = _look(test, state, direction).bound
            likeliest = direction if bound > prospects[likeliest].bound else likeliest

    ranks_by_gain = test.index.in_batches
    best_fall, best = -math.inf, NONE
    # The likeliest direction goes first, since a good winner there rules out most of the rest.
    for turn in range(count):
        direction = likeliest if turn == 0 else turn - int(turn <= likeliest)
        prospect, to_beat = prospects[direction], -math.inf
        if prospect.bound < 0:
            continue
        if test.search != FULL and best_fall > 0:
            if prospect.bound < best_fall:
                continue
            if ranks_by_gain:
                to_beat = best_fall / _scale(test, prospect) * (1 - _ROUNDING)
        state.running.mean, state.running.variance = prospect.mean, prospect.variance
        item = best_in_pools(test, work, state, wanted, direction, to_beat)
        if item != NONE:
            fall = _fall(search.to_beat, _scale(test, prospect))
            fall = fall if ranks_by_gain else _fall_of(test, prospect, item)
            search.to_beat, search.item = best_fall, best
            consider(test, state, item, fall)
            best_fall, best = search.to_beat, search.item
    return best
