"""Which abilities are short of their targets, and which may have the next item."""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat.cat.balancing import allows
from owencat.cat.eligibility import possible
from owencat.cat.joint.normal import variance_of
from owencat.cat.joint.records import ANY, OWED
from owencat.cat.joint.scores import estimate_jointly
from owencat.cat.joint.sites import sort_answers
from owencat.cat.records import EXHAUSTED, GOING, LENGTH, NONE, TURNS_OVER, CompiledTest
from owencat.cat.state import State


@inline
def _could_be_met(test: CompiledTest, state: State, measure: int) -> bool:
    """Until the items could possibly give this precision, there is no need to work out a score."""
    if measure == test.dimension_count:
        return state.count > 0
    target, progress = test.space.measures[measure].target, state.joint.progress[measure]
    if not (progress.loaded or (test.space.borrows and state.count)):
        return False
    return not test.se_follows_curves or progress.precision_bound * target * target > 0.999


@kernel
def find_wanted(test: CompiledTest, work: Workspace, state: State) -> bool:
    """Mark the measures whose reported SE is above its target. Returns whether there are any."""
    space, joint, found = test.space, state.joint, False
    sort_answers(test, state)
    for measure in range(space.measure_count):
        if joint.wanted_at != state.count:
            target = space.measures[measure].target
            joint.wanted[measure] = int(target > 0)
            if target and _could_be_met(test, state, measure):
                estimate_jointly(test, work, state)
                se = math.sqrt(variance_of(space, joint.reported, measure))
                joint.wanted[measure] = int(se > target)
        found |= joint.wanted[measure] != 0
    joint.wanted_at = state.count
    return found


@kernel
def set_weights(test: CompiledTest, work: Workspace, state: State) -> None:
    """A measure that has met its target gets no weight. If none is wanted, all have theirs."""
    space, joint = test.space, state.joint
    some_are_wanted = find_wanted(test, work, state) or space.decides
    for measure in range(space.measure_count):
        is_wanted = joint.wanted[measure] or (space.decides and measure == test.dimension_count)
        counts = is_wanted or not some_are_wanted
        if measure < test.dimension_count and joint.progress[measure].ending != GOING:
            counts = False
        joint.weights[measure] = space.measures[measure].weight if counts else 0.0
    joint.all_help = (
        not some_are_wanted
        or space.decides
        or space.keeps_all_open
        or joint.wanted[test.dimension_count] != 0
    )


@kernel
def owed_to_abilities(test: CompiledTest, state: State) -> int:
    """How many more items the abilities' minimums call for."""
    debt = 0
    sort_answers(test, state)
    for ability in range(test.dimension_count):
        progress = state.joint.progress[ability]
        if not progress.is_excused:
            debt += max(test.space.measures[ability].least - progress.count, 0)
    return debt


@inline
def has_room(test: CompiledTest, state: State, direction: int) -> bool:
    """Whether the ability toward which this direction counts may have more items."""
    home = test.space.directions[direction].home
    progress = state.joint.progress[home]
    return progress.count < test.space.measures[home].most and progress.ending == GOING


@inline
def is_open(test: CompiledTest, state: State, direction: int) -> bool:
    """Whether the next item may have this direction, at the present stage and turn."""
    joint, home, loadings = state.joint, test.space.directions[direction].home, test.curves.loadings
    if not has_room(test, state, direction) or (joint.turn != NONE and home != joint.turn):
        return False
    limits = test.space.measures[home]
    if joint.stage == ANY or joint.progress[home].count < limits.least:
        return True
    if joint.stage == OWED or state.count >= limits.turn_ends:
        return False
    # A turn ends at the ability's own target, even if the composite is still wanted.
    helps = joint.all_help and not (test.space.in_turn and limits.target > 0)
    for place in range(loadings.starts[direction], loadings.starts[direction + 1]):
        helps |= joint.wanted[loadings.abilities[place]] != 0
    return helps


@kernel
def may_continue_passage(test: CompiledTest, state: State, item: int) -> bool:
    """A passage goes on past its ability's target, but gives way to the limits and the turns."""
    direction = test.curves.loadings.direction_of[item]
    home = test.space.directions[direction].home
    if not has_room(test, state, direction):
        return False
    if state.joint.progress[home].count < test.space.measures[home].least:
        return True
    is_pressed = owed_to_abilities(test, state) >= test.max_items - state.count
    return not is_pressed and state.count < test.space.measures[home].turn_ends


@kernel
def _item_is_open(test: CompiledTest, state: State, item: int) -> bool:
    return is_open(test, state, test.curves.loadings.direction_of[item])


@inline
def may_come_next(test: CompiledTest, state: State, wanted: int, item: int) -> bool:
    """Whether an item's content level, and its ability if there are several, may come next."""
    if not allows(test, state, wanted, test.roles[item].level):
        return False
    return not test.dimension_count or _item_is_open(test, state, item)


@kernel
def _has_items_left(test: CompiledTest, state: State, ability: int) -> bool:
    for place in range(test.form_length):
        direction = test.curves.loadings.direction_of[test.form[place]]
        if test.space.directions[direction].home == ability and possible(state, test.form[place]):
            return True
    return False


@kernel
def why_none_is_open(test: CompiledTest, state: State) -> int:
    """The reason to stop when no ability can have another item.

    An ability that met its target in its own turn is not gone back to, even if later answers have
    raised its SE a little. So that test does not claim to have met every target.
    """
    space, joint, length, reason = test.space, state.joint, 0, TURNS_OVER
    if not space.in_turn:
        reason = EXHAUSTED
    all_help = joint.all_help
    for ability in range(test.dimension_count):  # A general factor has only the others' items.
        all_help |= joint.wanted[ability] != 0 and space.measures[ability].most == 0
    for ability in range(test.dimension_count):
        limits, count = space.measures[ability], joint.progress[ability].count
        length += count
        if not (limits.most and (all_help or joint.wanted[ability])):
            continue
        if joint.progress[ability].ending != GOING:
            reason = joint.progress[ability].ending
        elif count >= limits.most or length >= limits.turn_ends:
            reason = LENGTH
        elif not (space.in_turn and _has_items_left(test, state, ability)):
            return EXHAUSTED
    return reason
