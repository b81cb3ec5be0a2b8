"""Take people through the step. Simulation, replay, scoring and live attempts all enter here."""

import math

from owencat.cat.records import (
    COMPLETE,
    GOING,
    LIVE,
    NONE,
    REPLAY,
    SCORE,
    SIMULATE,
    Examinee,
    Job,
    Rules,
    Workspace,
)
from owencat.kernels.chance import RESPONSE, examinee_key, uniform
from owencat.kernels.choose import aim, allows, foresee, wanted_level
from owencat.kernels.compiler import entry, inline, kernel
from owencat.kernels.curves import respond
from owencat.kernels.eligibility import block, cut_short, exposure_margin, possible, unblock_to
from owencat.kernels.merit import merit
from owencat.kernels.step import advance, begin, note, record, tally
from owencat.kernels.stopping import conclude, interval


@inline
def _record_span(job: Job, person: int) -> tuple[int, int, int]:
    """Where a person's items and scores start in the responses, and how many there are."""
    if job.wide:
        return 0, person * job.width, job.width
    start = job.answered.starts[person]
    return start, start, job.answered.starts[person + 1] - start


@kernel
def _seat(rules: Rules, job: Job, who: Examinee, person: int) -> None:
    prior = job.priors + person * job.prior_stride
    begin(rules, who, prior[0], prior[1], prior[2])
    who.person, who.key = person, examinee_key(job.seed, job.first + person)
    if job.has_seen:
        for place in range(job.seen.starts[person], job.seen.starts[person + 1]):
            block(rules, who, job.seen.members[place])
    if job.fill:
        who.ability = job.abilities[person]
    if job.mode == REPLAY:
        items, scores, count = _record_span(job, person)
        who.offered = job.answered.members + items
        who.offered_count = NONE if job.fill else count
        for place in range(count):
            who.answers[who.offered[place]] = job.scores[scores + place] + 1


@kernel
def _dismiss(rules: Rules, work: Workspace, job: Job, who: Examinee) -> None:
    person = who.person
    outcome = job.outcomes[person]
    if who.stop != GOING or job.peeking:
        conclude(rules, work, who)
        outcome.theta, outcome.se = who.theta, who.se
        outcome.lower, outcome.upper = interval(rules, work, who)
        outcome.flag, outcome.decision = who.flag, who.decision
    outcome.items, outcome.steps, outcome.stop = who.count, who.steps, who.stop
    if job.mode in (SIMULATE, REPLAY):
        for place in range(who.steps):
            job.given[who.path[place].item] += 1
        for level in range(rules.level_count):
            limits, count = job.level_ranges + 3 * level, who.level_counts[level]
            limits[0], limits[1] = min(limits[0], count), max(limits[1], count)
            limits[2] += count
    if job.mode == REPLAY:
        for place in range(_record_span(job, person)[2]):
            who.answers[who.offered[place]] = 0
    unblock_to(rules, who, 0)
    who.person = who.pending = NONE


@kernel
def _take_record(rules: Rules, job: Job, who: Examinee) -> None:
    """Score every answer in a person's record, in its own order."""
    items, scores, count = _record_span(job, who.person)
    for place in range(count):
        item, response = job.answered.members[items + place], job.scores[scores + place]
        if response != NONE and not rules.roles[item].pretest:
            tally(rules, who, item, response)
    who.stop, who.only_steers = COMPLETE, True


@kernel
def _recall(rules: Rules, job: Job, who: Examinee) -> None:
    """Restore the books of a live attempt. Its estimate is read, not worked out again."""
    for place in range(job.steps):
        step = job.trace[place]
        note(rules, who, step.item, step.response)
        who.mean, who.variance = step.mean, step.variance
    who.steps, who.pending, who.stop = job.steps, job.pending, job.ending


@kernel
def _survey(rules: Rules, work: Workspace, job: Job, who: Examinee) -> None:
    """Tell an outside rule what each item is worth, and whether it may be given."""
    aim(rules, who)
    wanted = wanted_level(rules, who)
    for item in range(rules.curves.count):
        role, query = rules.roles[item], who.query
        kind = role.kind
        job.merits[item] = -math.inf
        if kind != NONE and possible(who, item) and allows(rules, who, wanted, role.level):
            job.merits[item] = merit(rules, rules.index.kinds[kind], query.m_low, query.v_low)
            job.margins[item] = exposure_margin(rules, work, who, item) if rules.capped else 1.0
            if cut_short(rules, who, item):
                job.margins[item] = min(job.margins[item], -1.0)


@inline
def _answer(job: Job, who: Examinee) -> int:
    item = who.pending
    if job.mode == LIVE:
        return job.response
    if job.mode == REPLAY and who.answers[item]:
        return who.answers[item] - 1
    return respond(job.truth, job.truth.items[item], who.ability, uniform(who.key, RESPONSE, item))


@entry
def run(rules: Rules, work: Workspace, job: Job, passes: int) -> bool:
    """Take the job's people to the end of their tests; or a live attempt, one step on.

    A few people go side by side, so that the processor can work on one while another waits.
    False if they are not all done after `passes` steps; the next call goes on from there.
    """
    lanes = min(work.lanes, job.count)
    seated, finished = job.seated, job.finished
    while finished < job.count:
        if not passes:
            job.seated, job.finished = seated, finished
            return False
        passes -= 1
        for lane in range(lanes):
            who = work.examinees[lane]
            if who.person == NONE and seated < job.count:
                _seat(rules, job, who, seated)
                who.path = (
                    job.trace + seated * job.trace_stride if job.trace_stride else who.own_path
                )
                seated += 1
                if job.mode == SCORE:
                    _take_record(rules, job, who)
                elif job.mode == LIVE:
                    _recall(rules, job, who)
            if who.pending != NONE:
                who.response = _answer(job, who)
        record(rules, work, lanes)
        if rules.foresee and lanes > 1 and job.mode != SCORE:
            foresee(rules, work, lanes)
        for lane in range(lanes):
            who = work.examinees[lane]
            if who.person == NONE:
                continue
            if who.stop == GOING and not job.peeking:
                advance(rules, work, who, job.owing)
            if job.mode == LIVE:
                job.steps, job.pending = who.steps, who.pending
                if rules.outside and who.pending == NONE and who.stop == GOING:
                    _survey(rules, work, job, who)
            if who.stop != GOING or job.mode == LIVE:
                _dismiss(rules, work, job, who)
                finished += 1
    job.seated = job.finished = 0
    return True
