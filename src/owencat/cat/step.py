"""The step of an adaptive test: record an answer, update, decide whether to stop, and choose.

There is only this one. Live attempts call `step` itself. Studies take many people through its
parts side by side, in `_fast/lanes.py`, and get the same results to the last bit.
"""

from owencat import models
from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat.cat.balancing import note_constraints
from owencat.cat.choosing import choose_under_constraints, pretest_due
from owencat.cat.eligibility import rule_out
from owencat.cat.joint.normal import update_jointly
from owencat.cat.pools import best_item
from owencat.cat.records import EXHAUSTED, GOING, LENGTH, NONE, CompiledTest
from owencat.cat.scoring.answers import add_to_score, clear_score
from owencat.cat.state import State
from owencat.cat.stopping import reason_to_stop


@kernel
def init(test: CompiledTest, state: State, mean: float, sd: float, start: float) -> None:
    """Begin a test. The score's prior is N(mean, sd²). Items are chosen from N(start, sd²)."""
    state.prior.mean, state.prior.variance = mean, sd * sd
    state.running.mean, state.running.variance = start, sd * sd
    state.running_is_for_selection_only = start != mean
    state.pending, state.stop, state.steps = NONE, GOING, 0
    state.is_told_to_stop = False
    clear_score(test, state)
    _clear_bookkeeping(test, state)


@kernel
def step(test: CompiledTest, work: Workspace, state: State, response: int) -> None:
    """Take the response to the pending item, and then set the next item or the reason to stop.

    A response of NONE skips the item. The first step of a test has no pending item.
    """
    take_response(test, state, response)
    stop_or_choose(test, work, state)


@kernel
def take_response(test: CompiledTest, state: State, response: int) -> None:
    """Record the response to the pending item, if there is one, and update the estimate."""
    if state.pending != NONE:
        counts = record(test, state, state.pending, response)
        update(test, state, state.pending, response if counts else NONE)
        add_to_path(state, response)


@inline
def update(test: CompiledTest, state: State, item: int, response: int) -> None:
    """Replace N(m, v) by the normal distribution with the posterior's mean and variance.

    Each item model does this in its own way. Owen's equations are in `models/dichotomous.py`.
    With several abilities, N(m, v) is of what the item measures, and they all follow it.
    """
    m, v = state.running.mean, state.running.variance
    if test.dimension_count:
        m, v = update_jointly(test, state.joint.running, state.joint.link, item, response)
    elif response != NONE:
        m, v = models.updated(test.curves, item, response, m, v)
    state.running.mean, state.running.variance = m, v


@inline
def stop_or_choose(test: CompiledTest, work: Workspace, state: State) -> None:
    """Set the pending item, or the reason why the test is over."""
    state.pending = NONE
    reason = reason_to_stop(test, work, state)
    if state.count >= test.max_items:
        _close_at_full_length(test, state, reason)
    elif not test.unconstrained:
        choose_under_constraints(test, work, state, reason)
    elif reason != GOING:
        state.stop = reason
    else:
        state.pending = best_item(test, work, state)
        state.stop = EXHAUSTED if state.pending == NONE else GOING


@inline
def record(test: CompiledTest, state: State, item: int, response: int) -> bool:
    """Note that an item was given. Returns whether its answer counts toward the score."""
    rule_out(test, state, item)
    counts = response != NONE
    if not test.unconstrained:
        counts = note_constraints(test, state, item, counts)
    if counts:
        add_to_score(test, state, item, response)
    return counts


@inline
def add_to_path(state: State, response: int) -> None:
    """Write down the pending item, its response and the running estimate after it."""
    taken = state.path[state.steps]
    taken.item, taken.response = state.pending, response
    taken.mean, taken.variance = state.running.mean, state.running.variance
    state.steps += 1


@inline
def _close_at_full_length(test: CompiledTest, state: State, reason: int) -> None:
    """No more items are scored, but any pretest items that are still due are given."""
    if state.content.pretests < test.pretest_items:
        state.content.closing = True
        state.pending = pretest_due(test, state)
    if state.pending == NONE:
        state.stop = LENGTH if reason == GOING else reason


@inline
def _clear_bookkeeping(test: CompiledTest, state: State) -> None:
    content, ahead = state.content, state.shortcuts.ahead
    state.eligibility.record_length = content.passage = NONE
    content.pretests = content.passage_given = 0
    content.closing = content.owing = False
    for level in range(test.level_count):
        content.level_counts[level] = content.exhausted[level] = 0
    ahead.pool = ahead.level_at = NONE  # The cached search result was another person's.
