"""Where one person's answers come from and where their result goes, in each kind of job."""

import math

from owencat import models
from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat.cat.balancing import wanted_level
from owencat.cat.chance import RESPONSE, examinee_key, uniform
from owencat.cat.choosing import criterion_of_item
from owencat.cat.decisions import level_probabilities
from owencat.cat.eligibility import (
    close_crowded,
    cut_short,
    exposure_margin,
    possible,
    restore_to,
    rule_out,
)
from owencat.cat.joint.normal import variance_of
from owencat.cat.joint.scores import report_jointly
from owencat.cat.joint.sites import init_jointly
from owencat.cat.joint.turns import may_come_next
from owencat.cat.records import COMPLETE, GOING, NONE, REPLAY, SCORE, SIMULATE, CompiledTest, Job
from owencat.cat.scoring import report
from owencat.cat.scoring.answers import add_to_score
from owencat.cat.search import begin_search
from owencat.cat.stages import route_of
from owencat.cat.state import State
from owencat.cat.step import init, record, step, take_response, update
from owencat.cat.stopping import repeat_last_check


@inline
def _record_span(job: Job, person: int) -> tuple[int, int, int]:
    """Where a person's items and scores start in the responses, and how many there are."""
    if job.wide:
        return 0, person * job.width, job.width
    start = job.answered.starts[person]
    return start, start, job.answered.starts[person + 1] - start


@kernel
def begin(test: CompiledTest, job: Job, state: State, person: int) -> None:
    """Set up the state for the person at this place in the job."""
    prior, eligibility = job.priors + person * job.prior_stride, state.eligibility
    init(test, state, prior[0], prior[1], prior[2])
    if test.dimension_count:
        init_jointly(test, state, prior)
    state.key, eligibility.exposure = examinee_key(job.seed, job.first + person), job.exposure
    if test.capped and job.mode != SCORE:
        close_crowded(test, state)
    if job.has_seen:
        for place in range(job.seen.starts[person], job.seen.starts[person + 1]):
            rule_out(test, state, job.seen.members[place])
    if job.mode == REPLAY:
        items, scores, count = _record_span(job, person)
        eligibility.on_record = job.answered.members + items
        eligibility.record_length = NONE if job.fill else count
        for place in range(count):
            eligibility.answers[eligibility.on_record[place]] = job.scores[scores + place] + 1


@inline
def answer(job: Job, state: State, ability: float) -> int:
    """The recorded answer to the pending item, or else that of a person with this ability."""
    item = state.pending
    if job.mode == REPLAY and state.eligibility.answers[item]:
        return state.eligibility.answers[item] - 1
    return simulated_answer(job, state.key, item, ability)


@inline
def simulated_answer(job: Job, key: int, item: int, ability: float) -> int:
    """The answer to an item of the person with this key and this ability."""
    curve, draw = job.truth.items[item], uniform(key, RESPONSE, item)
    return models.respond(curve.model, job.truth, curve, ability, draw)


@kernel
def finish(test: CompiledTest, work: Workspace, job: Job, state: State, person: int) -> None:
    """Write the person's result, and leave the state clear for the next."""
    outcome = job.outcomes[person]
    if state.stop != GOING or job.peeking:
        if test.dimension_count:
            parts = job.by_dimension + person * test.dimension_count
            report_jointly(test, work, state, outcome, parts)
        else:
            report(test, work, state, outcome)
        if test.cut_count:
            probabilities = job.probabilities + person * (test.cut_count + 1)
            level_probabilities(test, work, state, probabilities)
        outcome.route = route_of(test, state) if test.has_stages else 0
    outcome.items, outcome.steps, outcome.stop = state.count, state.steps, state.stop
    if job.mode in (SIMULATE, REPLAY):
        for place in range(state.steps):
            job.given[state.path[place].item] += 1
        for level in range(test.level_count):
            limits, count = job.level_ranges + 3 * level, state.content.level_counts[level]
            limits[0], limits[1] = min(limits[0], count), max(limits[1], count)
            limits[2] += count
    if job.mode == REPLAY:
        for place in range(_record_span(job, person)[2]):
            state.eligibility.answers[state.eligibility.on_record[place]] = 0
    restore_to(test, state, 0)
    state.pending = NONE


@kernel
def score_record(test: CompiledTest, work: Workspace, job: Job, state: State, person: int) -> None:
    """Score every answer that the person gave, in their own order."""
    begin(test, job, state, person)
    items, scores, count = _record_span(job, person)
    for place in range(count):
        item, response = job.answered.members[items + place], job.scores[scores + place]
        if response != NONE and not test.roles[item].pretest:
            add_to_score(test, state, item, response)
    state.stop, state.running_is_for_selection_only = COMPLETE, True
    finish(test, work, job, state, person)


@inline
def continue_attempt(test: CompiledTest, work: Workspace, job: Job, state: State) -> None:
    """Take a live attempt one step on, or only score it if the job is peeking.

    An attempt holds nothing but its steps, so its state is made again from them at each call.
    """
    begin(test, job, state, 0)
    state.path, state.steps = job.trace, job.steps
    for place in range(job.steps):
        taken = job.trace[place]
        if record(test, state, taken.item, taken.response) and test.dimension_count:
            update(test, state, taken.item, taken.response)  # A step holds only one direction.
        state.running.mean, state.running.variance = taken.mean, taken.variance
    state.pending, state.stop, state.content.owing = job.pending, job.ending, job.owing
    state.is_told_to_stop = job.is_told_to_stop
    if job.peeking:
        take_response(test, state, job.response)
        repeat_last_check(test, work, state)
    else:
        step(test, work, state, job.response)
        job.steps, job.pending = state.steps, state.pending
        if test.chosen_in_python and state.pending == NONE and state.stop == GOING:
            _describe_items(test, job, state)
    finish(test, work, job, state, 0)


@kernel
def _describe_items(test: CompiledTest, job: Job, state: State) -> None:
    """Tell a rule in Python each item's criterion, and whether the item may be given."""
    begin_search(test, state)
    wanted = wanted_level(test, state)
    for ability in range(test.dimension_count):
        job.running[2 * ability] = state.joint.running[ability]
        job.running[2 * ability + 1] = math.sqrt(
            variance_of(test.space, state.joint.running, ability)
        )
    for item in range(test.curves.count):
        role = test.roles[item]
        job.criteria[item] = -math.inf
        if role.kind != NONE and possible(state, item) and may_come_next(test, state, wanted, item):
            job.criteria[item] = criterion_of_item(test, state, item)
            job.margins[item] = exposure_margin(test, state, item) if test.capped else 1.0
            if cut_short(test, state, item):
                job.margins[item] = min(job.margins[item], -1.0)
