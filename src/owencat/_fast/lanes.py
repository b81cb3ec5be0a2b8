"""Take many people through the step side by side, each in a lane.

Each pass does one part of the step for all the lanes. So their waits for memory overlap, and their
updates and gains share vector instructions. The formulas are the models' own, on vectors.
"""

import math

from owencat._fast.paths import PathTree, add_ending, add_item, open_tree, resume, walk
from owencat._fast.records import Workspace
from owencat._fast.shortlists import (
    cell_key,
    find_cell,
    first_slot,
    is_settled,
    next_entry,
    open_list,
    take_next,
)
from owencat._jit.compiler import entry, inline, kernel
from owencat._jit.structs import Float64s, Inline, Int32s, Struct, Table, prefetch
from owencat._jit.vectors import WIDTH, load, ramp, store
from owencat.cat import jobs
from owencat.cat.balancing import wanted_level
from owencat.cat.eligibility import item_of_kind
from owencat.cat.joint.normal import measured
from owencat.cat.pools import current_stratum
from owencat.cat.records import GOING, LIVE, NONE, SCORE, CompiledTest, Job, Step
from owencat.cat.search import begin_search, consider, criterion_of
from owencat.cat.state import State
from owencat.cat.step import add_to_path, record, step, stop_or_choose, update
from owencat.models import DICHOTOMOUS
from owencat.models.dichotomous import gain_from_areas, outer_answer, owens_update, standardized
from owencat.models.distributions import normal_areas

_GROWTH = 4  # A path earns its place in the tree a few steps at a time, as more people take it.


class Lane(Struct):
    """One person's state, and what the passes hand on to each other about them."""

    person: int  # their place in the job, or NONE while the lane is idle
    ability: float
    response: int  # to the pending item
    node: int  # where they are in the tree, or NONE once they add no more to it
    growth: int  # how many more nodes they may add
    cell_key: int
    cell_slot: int
    candidate: int  # the item whose gain is in the batch, or NONE
    own_path: Table[Step]  # for jobs that keep no trace
    state: Inline[State]


class Batch(Struct):
    """The arguments of a formula for several lanes, laid side by side.

    Whatever the vectors cannot do gets an infinite b. Its result is then NaN, and it is done alone.
    """

    m: Float64s
    v: Float64s
    noise: Float64s
    b: Float64s
    c: Float64s
    span: Float64s
    sign: Float64s
    k: Float64s
    j: Float64s
    gain: Float64s


class Lanes(Struct):
    """All that one thread needs to run a job."""

    work: Workspace
    tree: PathTree
    uses_tree: bool
    count: int
    lanes: Table[Lane]
    queue: Int32s  # the lanes that take part in the pass under way
    batch: Inline[Batch]


@entry
def run(test: CompiledTest, side_by_side: Lanes, job: Job, passes: int) -> bool:
    """Work on the job for at most so many passes, and return whether it is done.

    If it is not, the next call goes on from where this one stopped.
    """
    work, first = side_by_side.work, side_by_side.lanes[0].state
    if job.mode == LIVE:
        jobs.continue_attempt(test, work, job, first)
        return True
    count, work.evaluations = min(side_by_side.count, job.count), 0
    side_by_side.uses_tree = open_tree(test, side_by_side.tree, job)
    while job.finished < job.count and passes:
        passes -= 1
        if job.mode == SCORE:
            for person in range(job.finished, min(job.finished + count, job.count)):
                jobs.score_record(test, work, job, first, person)
                job.finished += 1
        elif test.dimension_count:
            _step_alone(test, work, job, side_by_side.lanes[0])
        else:
            _step_together(test, side_by_side, job, count)
    job.evaluations += work.evaluations
    return job.finished >= job.count


@kernel
def _step_alone(test: CompiledTest, work: Workspace, job: Job, lane: Lane) -> None:
    """With several abilities the vectors are used within each step, so one lane is enough."""
    state = lane.state
    if lane.person == NONE:
        _begin(test, job, lane, job.begun)
        job.begun += 1
    else:
        if job.fill:
            theta = job.abilities + lane.person * test.dimension_count
            lane.ability = measured(job.truth, state.pending, theta)
        lane.response = jobs.answer(job, state, lane.ability)
    step(test, work, state, lane.response)
    if state.stop != GOING:
        jobs.finish(test, work, job, state, lane.person)
        lane.person = NONE
        job.finished += 1


@inline
def _step_together(test: CompiledTest, side_by_side: Lanes, job: Job, count: int) -> None:
    """`cat.step.step` for every lane. An idle lane takes the job's next person."""
    work, lanes = side_by_side.work, side_by_side.lanes
    for number in range(count):
        lane = lanes[number]
        if lane.person == NONE:
            _take_next_person(test, side_by_side, job, lane)
        if lane.state.pending != NONE:
            lane.response = jobs.answer(job, lane.state, lane.ability)
    _update_together(test, side_by_side, count)
    if test.looks_ahead and count > 1:
        _look_ahead(test, side_by_side, count)
    for number in range(count):
        lane = lanes[number]
        if lane.person != NONE:
            stop_or_choose(test, work, lane.state)
            if lane.state.stop != GOING:
                jobs.finish(test, work, job, lane.state, lane.person)
            if lane.node != NONE:
                _grow_tree(test, side_by_side.tree, job, lane)
            if lane.state.stop != GOING:
                lane.person = NONE
                job.finished += 1


@kernel
def _take_next_person(test: CompiledTest, side_by_side: Lanes, job: Job, lane: Lane) -> None:
    """Put the next person in the lane, from where they left the tree if it is in use."""
    tree, state = side_by_side.tree, lane.state
    while side_by_side.uses_tree and not tree.left_count and job.begun < job.count:
        walk(tree, job)
    if tree.left_count:
        tree.left_count -= 1
        walker = tree.walkers[tree.left[tree.left_count]]
        _begin(test, job, lane, walker.person)
        resume(test, tree, job, walker, state)
        lane.node, lane.growth = walker.trail[max(walker.steps - 1, 0)], _GROWTH
        state.shortcuts.tie_was_drawn = False
    elif job.begun < job.count:
        _begin(test, job, lane, job.begun)
        lane.node = NONE
        job.begun += 1


@inline
def _begin(test: CompiledTest, job: Job, lane: Lane, person: int) -> None:
    lane.person = person
    jobs.begin(test, job, lane.state, person)
    lane.state.path = job.trace + person * job.trace_stride if job.trace_stride else lane.own_path
    if job.fill:
        lane.ability = job.abilities[person]


@kernel
def _grow_tree(test: CompiledTest, tree: PathTree, job: Job, lane: Lane) -> None:
    """Add the step that the lane has just taken."""
    state, before = lane.state, lane.node
    node = tree.nodes[before].onward + lane.response if state.steps else 0
    lane.node = NONE
    lane.growth -= 1
    if state.shortcuts.tie_was_drawn:
        return
    if state.stop != GOING:
        add_ending(tree, node, state, job, lane.person)
    elif add_item(test, tree, node, state) and lane.growth:
        lane.node = node


@inline
def _update_together(test: CompiledTest, side_by_side: Lanes, count: int) -> None:
    """Record each lane's response, and update its running estimate."""
    lanes, queue, batch, queued = side_by_side.lanes, side_by_side.queue, side_by_side.batch, 0
    for number in range(count):
        state, response = lanes[number].state, lanes[number].response
        if state.pending == NONE:
            continue
        if not record(test, state, state.pending, response):
            add_to_path(state, response)
            continue
        item = test.curves.items[state.pending]
        b, batch.c[queued], batch.sign[queued] = outer_answer(test.curves, item, response)
        batch.b[queued] = b if item.model == DICHOTOMOUS and item.slope else math.inf
        batch.noise[queued], batch.span[queued] = item.noise, item.d - item.c
        batch.m[queued], batch.v[queued] = state.running.mean, state.running.variance
        queue[queued] = number
        queued += 1

    for at in range(0, queued, WIDTH):
        m, v = owens_update(
            load(batch.m, at),
            load(batch.v, at),
            load(batch.noise, at),
            load(batch.b, at),
            load(batch.c, at),
            load(batch.span, at),
            load(batch.sign, at),
        )
        store(batch.m, at, m)
        store(batch.v, at, v)

    for place in range(queued):
        lane = lanes[queue[place]]
        if math.isnan(batch.m[place]):
            update(test, lane.state, lane.state.pending, lane.response)
        else:
            lane.state.running.mean, lane.state.running.variance = batch.m[place], batch.v[place]
        add_to_path(lane.state, lane.response)


@kernel
def _look_ahead(test: CompiledTest, side_by_side: Lanes, count: int) -> None:
    """Make, for all the lanes together, the first search that each will probably ask for.

    This walks the fine shortlists only. A lane whose list does not settle its search is left with
    no lookahead, and searches by itself.
    """
    work, lanes, queue, queued = side_by_side.work, side_by_side.lanes, side_by_side.queue, 0
    for number in range(count):
        lane = lanes[number]
        state, ahead, region = lane.state, lane.state.shortcuts.ahead, lane.state.search.region
        if lane.person != NONE and state.count < test.max_items and state.content.passage == NONE:
            level = 0
            if test.level_count > 1 and not state.content.closing:
                ahead.level = wanted_level(test, state)
                ahead.level_at, level = state.count, max(ahead.level, 0)
            begin_search(test, state)
            ahead.pool = level * test.strata + current_stratum(test, state)
            lane.cell_key = cell_key(test, region.m_low, region.v_low, ahead.pool, test.index.zoom)
            lane.cell_slot = first_slot(work, lane.cell_key)
            prefetch(work.cells[lane.cell_slot])
            queue[queued] = number
            queued += 1

    # Lanes drop out of the queue without a branch, here and in `_try_together`.
    listed = 0
    for place in range(queued):
        lane = lanes[queue[place]]
        cell, shortcuts = find_cell(work, lane.cell_key, lane.cell_slot), lane.state.shortcuts
        shortcuts.shortlist = work.entries + cell.first
        for line in range(3):
            prefetch(shortcuts.shortlist[8 * line])
        # Under `randomesque` the best item is seldom wanted, so the list is only fetched.
        is_walked = (cell.key != 0) & (test.randomesque == 1)
        shortcuts.ahead.pool |= -int(not is_walked)
        queue[listed] = queue[place]
        listed += is_walked
    for place in range(listed):
        state = lanes[queue[place]].state
        open_list(state, state.shortcuts.shortlist)
    while listed:
        listed = _try_together(test, side_by_side, listed)


@inline
def _try_together(test: CompiledTest, side_by_side: Lanes, queued: int) -> int:
    """Try the next entry of each queued lane. Returns how many must go on, and stay queued."""
    lanes, queue, batch, index = (
        side_by_side.lanes,
        side_by_side.queue,
        side_by_side.batch,
        test.index,
    )
    for place in range(queued):
        lane = lanes[queue[place]]
        state, region = lane.state, lane.state.search.region
        if next_entry(state).kind == NONE:
            state.shortcuts.ahead.pool = lane.candidate = NONE
            continue
        number = take_next(state)
        kind, lane.candidate = index.kinds[number], item_of_kind(test, state, number)
        batch.b[place] = kind.b if kind.model == DICHOTOMOUS else math.inf
        batch.noise[place], batch.k[place], batch.j[place] = kind.noise, kind.k, kind.j
        batch.m[place], batch.v[place] = region.m_low, region.v_low

    for at in range(0, queued, WIDTH):
        gains = ramp(math.nan, 0.0)
        if index.in_batches:
            m, v = load(batch.m, at), load(batch.v, at)
            z, factor = standardized(
                load(batch.b, at), load(batch.noise, at), m, v, index.reference
            )
            gains = gain_from_areas(normal_areas(z), load(batch.k, at), load(batch.j, at), factor)
        store(batch.gain, at, gains)
    side_by_side.work.evaluations += queued

    going_on = 0
    for place in range(queued):
        lane = lanes[queue[place]]
        state, ahead, criterion = lane.state, lane.state.shortcuts.ahead, batch.gain[place]
        if lane.candidate != NONE:
            if math.isnan(criterion):
                criterion = criterion_of(test, state, test.roles[lane.candidate].kind)
            consider(test, state, lane.candidate, criterion)
        ahead.criterion, ahead.item = state.search.to_beat, state.search.item
        queue[going_on] = queue[place]
        going_on += (ahead.pool != NONE) & (not is_settled(state))
    return going_on
