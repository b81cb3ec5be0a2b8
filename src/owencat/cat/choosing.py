"""The next item: content, passages, strata and exposure narrow the field, and the rule picks."""

import math

from owencat._fast.ranking import item_of_rank
from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat.cat import selection
from owencat.cat.balancing import (
    ANY_LEVEL,
    allows,
    forget_exhausted,
    give_up_levels,
    leave_passage,
    owed,
    wanted_level,
)
from owencat.cat.chance import PRETEST, RANK, uniform
from owencat.cat.eligibility import exposure_margin, possible, restore_to, rule_out
from owencat.cat.joint.records import ANY, OWED, WANTED
from owencat.cat.joint.search import best_of_directions, expected_fall
from owencat.cat.joint.turns import (
    may_come_next,
    may_continue_passage,
    owed_to_abilities,
    set_weights,
    why_none_is_open,
)
from owencat.cat.pools import best_in_pools
from owencat.cat.records import EXHAUSTED, GOING, NONE, CompiledTest
from owencat.cat.search import begin_search, consider, criterion_of
from owencat.cat.stages import (
    current_module,
    first_of_next_module,
    next_in_module,
    why_no_module_follows,
)
from owencat.cat.state import State
from owencat.cat.stopping import reason_to_stop_after_choice


@kernel
def choose_under_constraints(
    test: CompiledTest, work: Workspace, state: State, reason: int
) -> None:
    """Set the pending item, or the reason to stop. Where Python picks the item, set neither.

    `reason` is why the test would stop now, if it owed no passage, content or pretest items.
    """
    content = state.content
    if test.dimension_count:
        set_weights(test, work, state)
    if content.passage != NONE:
        state.pending = _from_passage(test, work, state)
        if state.pending != NONE:
            return
        leave_passage(test, state)
    if test.has_stages:  # A module is given whole, as a passage is.
        state.pending = next_in_module(test, state, current_module(test, state))
        if state.pending != NONE:
            return
    if state.steps == 0 and test.first_item != NONE and possible(state, test.first_item):
        state.pending = test.first_item
        return
    reason = GOING if content.owing else reason
    while True:
        content.closing = reason != GOING
        state.pending = pretest_due(test, state) if content.pretests < test.pretest_items else NONE
        if state.pending != NONE:
            return
        if test.dimension_count:
            state.pending = _of_several_abilities(test, work, state)
        elif test.has_stages:
            state.pending = NONE if content.closing else first_of_next_module(test, work, state)
        elif not content.closing or owed(test, state):
            state.pending = _scored_item(test, work, state)
        if state.pending == NONE:
            if content.closing:
                state.stop = reason
                return
            reason = why_no_module_follows(test, state) if test.has_stages else EXHAUSTED
            reason = why_none_is_open(test, state) if test.dimension_count else reason
            continue
        if not (content.closing or content.owing):
            reason = reason_to_stop_after_choice(test, work, state)
            if reason != GOING:
                continue
        if test.chosen_in_python:
            state.pending = NONE
        return


@kernel
def pretest_due(test: CompiledTest, state: State) -> int:
    """A pretest item if one is drawn for this position, or NONE. All are equally likely."""
    left = test.pretest_items - state.content.pretests
    slots = 0 if state.content.closing else max(test.pretest_horizon - 1 - state.count, 0)
    slots //= test.pretest_stride
    # Negative counters keep these draws apart from the items' own, below.
    if uniform(state.key, PRETEST, -1 - state.steps) * (left + slots) >= left:
        return NONE
    chosen, lowest = NONE, 2.0
    for place in range(test.pretest_count):
        item = test.pretests[place]
        if possible(state, item) and uniform(state.key, PRETEST, item) < lowest:
            chosen, lowest = item, uniform(state.key, PRETEST, item)
    if chosen == NONE:
        state.content.pretests = test.pretest_items
    return chosen


@kernel
def _of_several_abilities(test: CompiledTest, work: Workspace, state: State) -> int:
    """The next scored item outside a passage, or NONE. The minimums come before the targets."""
    content, item = state.content, NONE
    closing, level_debt = content.closing, owed(test, state)
    ability_debt = owed_to_abilities(test, state)
    if closing or level_debt + ability_debt >= test.max_items - state.count:
        content.closing = True  # So only the levels that are short of their minimum are tried.
        for stage in (OWED, WANTED, ANY):
            if level_debt and item == NONE:
                item = _at_stage(test, work, state, stage)
        content.closing = False
        if ability_debt and item == NONE:
            item = _at_stage(test, work, state, OWED)
        content.closing = closing
    if item == NONE and not closing:
        item = _at_stage(test, work, state, WANTED)
        if item == NONE and state.count < test.min_items:
            item = _at_stage(test, work, state, ANY)
    return item


@kernel
def _at_stage(test: CompiledTest, work: Workspace, state: State, stage: int) -> int:
    """An item of the abilities that are open at this stage. In turn, of the first that has one."""
    joint, count, turns = state.joint, test.dimension_count, 1
    if test.space.in_turn:  # Only a minimum takes the test back to an earlier ability.
        turns = count - joint.latest if stage == WANTED else count
    joint.stage = stage
    for turn in range(joint.latest, joint.latest + turns):
        joint.turn = turn % count if test.space.in_turn else NONE
        item = _scored_item(test, work, state)
        if item != NONE:
            return item
        forget_exhausted(test, state)
    return NONE


@kernel
def _scored_item(test: CompiledTest, work: Workspace, state: State) -> int:
    """The next scored item outside a passage, or NONE if nothing is left."""
    while True:
        wanted = wanted_level(test, state)
        if test.list_rule != NONE:
            item = selection.draw(test.list_rule, test, state, wanted)
        else:
            item = _among_best(test, work, state, wanted)
        if item == NONE and (test.capped or test.has_passages):
            item = _last_resort(test, work, state, wanted)
        if item != NONE or wanted == ANY_LEVEL:
            return item
        give_up_levels(test, state, wanted)
        if state.content.closing and owed(test, state) == 0:
            return NONE


@kernel
def _among_best(test: CompiledTest, work: Workspace, state: State, wanted: int) -> int:
    """One of the `randomesque` best items, each as likely as the others."""
    if test.randomesque == 1:
        return _best_allowed(test, work, state, wanted)
    rank = int(uniform(state.key, RANK, state.steps) * test.randomesque)
    if test.looks_ahead and test.strata == 1 and (wanted >= 0 or test.level_count == 1):
        level = max(wanted, 0)
        if allows(test, state, wanted, level):
            item = item_of_rank(test, work, state, level, rank)
            if item != NONE:
                return item
    undo_count, found = state.eligibility.undo_count, 0
    while found <= rank:
        item = _best_allowed(test, work, state, wanted)
        if item == NONE:
            rank = int(uniform(state.key, RANK, -1 - state.steps) * found)
            break
        rule_out(test, state, item)
        work.ranked[found] = item
        found += 1
    restore_to(test, state, undo_count)
    return work.ranked[rank] if found else NONE


@inline
def _best_allowed(test: CompiledTest, work: Workspace, state: State, wanted: int) -> int:
    if test.dimension_count:
        return best_of_directions(test, work, state, wanted)
    return best_in_pools(test, work, state, wanted, 0, -math.inf)


@kernel
def _last_resort(test: CompiledTest, work: Workspace, state: State, wanted: int) -> int:
    """If exposure or passage limits rule out every item, take the least exposed, or the best."""
    begin_search(test, state)
    for place in range(test.form_length):
        item = test.form[place]
        if possible(state, item) and may_come_next(test, state, wanted, item):
            if test.capped:
                _keep_if_higher(state, item, exposure_margin(test, state, item))
            else:
                _offer(test, work, state, item, place)
    return state.search.item


@kernel
def _from_passage(test: CompiledTest, work: Workspace, state: State) -> int:
    """The best item left in the open passage, or NONE."""
    begin_search(test, state)
    passages, passage = test.passages, state.content.passage
    for place in range(passages.starts[passage], passages.starts[passage + 1]):
        item = passages.members[place]
        may_follow = not test.dimension_count or may_continue_passage(test, state, item)
        if may_follow and possible(state, item):
            _offer(test, work, state, item, place)
    return state.search.item


@kernel
def _offer(test: CompiledTest, work: Workspace, state: State, item: int, place: int) -> None:
    """Consider one item under any rule. `place` is its turn in a form or a passage."""
    if test.list_rule != NONE:
        _keep_if_higher(state, item, selection.priority(test.list_rule, state, item, place))
    else:
        work.evaluations += 1
        consider(test, state, item, criterion_of_item(test, state, item))


@inline
def criterion_of_item(test: CompiledTest, state: State, item: int) -> float:
    """What ranks an item against any other, once a search has begun."""
    if test.dimension_count:
        return expected_fall(test, state, item)
    return criterion_of(test, state, test.roles[item].kind)


@inline
def _keep_if_higher(state: State, item: int, value: float) -> None:
    if value > state.search.to_beat:
        state.search.to_beat, state.search.item = value, item
