"""The one step of an adaptive test: record an answer, then stop or choose the next item."""

import math

from owencat.cat.records import (
    EXHAUSTED,
    GOING,
    LENGTH,
    NONE,
    UNFLAGGED,
    UNINFORMATIVE,
    Examinee,
    Rules,
    Workspace,
)
from owencat.kernels.choose import aim, choose, from_passage, owed, pretest_due, search
from owencat.kernels.compiler import inline, kernel
from owencat.kernels.curves import most_curvature, steepness
from owencat.kernels.eligibility import block, passage_length, possible
from owencat.kernels.owen import lay_answer, update, update_bench
from owencat.kernels.stopping import anything_useful, satisfied


@kernel
def begin(rules: Rules, who: Examinee, mean: float, sd: float, start: float) -> None:
    """Start a test. The score rests on the prior N(mean, sd²), and the items on N(start, sd²)."""
    who.prior_mean, who.mean, who.only_steers = mean, start, start != mean
    who.prior_variance = who.variance = sd * sd
    who.flag = UNFLAGGED
    who.most_precision, who.steepest = 1 / who.variance, 0.0
    who.steps = who.count = who.pretests = who.passage_given = 0
    who.pending = who.passage = who.estimated = who.decision = who.offered_count = NONE
    who.stop, who.closing, who.foreseen, who.wanted_at = GOING, False, NONE, NONE
    for part in range(rules.cell_points + 1):
        who.summed[part] = 0
    for level in range(rules.level_count):
        who.level_counts[level] = who.dry[level] = 0


@kernel
def _leave_passage(rules: Rules, who: Examinee) -> None:
    passages = rules.passages
    for place in range(passages.starts[who.passage], passages.starts[who.passage + 1]):
        block(rules, who, passages.members[place])
    who.passage = NONE


@kernel
def _note_constraints(rules: Rules, who: Examinee, item: int, answered: bool) -> bool:
    """Keep the design's books. False if the item is not to be scored."""
    if who.drained:  # A live attempt finds this out afresh at each step, so all must.
        for level in range(rules.level_count):
            who.dry[level] = 0
        who.drained = False
    if rules.has_enemies:
        feuds, enemies = rules.feuds, rules.enemies
        for place in range(feuds.starts[item], feuds.starts[item + 1]):
            feud = feuds.members[place]
            for other in range(enemies.starts[feud], enemies.starts[feud + 1]):
                block(rules, who, enemies.members[other])
    role = rules.roles[item]
    if who.passage != NONE and role.passage != who.passage:
        _leave_passage(rules, who)
    if role.pretest:
        who.pretests += 1
        return False
    who.level_counts[role.level] += answered
    if role.passage != NONE:
        who.passage_given = answered + (who.passage_given if who.passage != NONE else 0)
        who.passage = role.passage
        if who.passage_given >= passage_length(rules, role.passage):
            _leave_passage(rules, who)
    return answered


@inline
def tally(rules: Rules, who: Examinee, item: int, response: int) -> None:
    """Count an answer toward the score."""
    curve = rules.curves.items[item]
    who.scored[who.count].item, who.scored[who.count].response = item, response
    who.count += 1
    who.most_precision += most_curvature(rules.curves, curve)
    who.steepest = max(who.steepest, steepness(curve))


@inline
def note(rules: Rules, who: Examinee, item: int, response: int) -> bool:
    """Take note that an item was given. True if its answer counts toward the score."""
    block(rules, who, item)
    counts = response != NONE
    if not rules.plain:
        counts = _note_constraints(rules, who, item, counts)
    if counts:
        tally(rules, who, item, response)
    return counts


@inline
def _log_step(who: Examinee) -> None:
    step = who.path[who.steps]
    step.item, step.response = who.pending, who.response
    step.mean, step.variance = who.mean, who.variance
    who.steps += 1


@inline
def record(rules: Rules, work: Workspace, lanes: int) -> None:
    """Take in each lane's response to its pending item: a score, or NONE for a skip."""
    curves, bench, count = rules.curves, work.bench, 0
    for lane in range(lanes):
        who = work.examinees[lane]
        item, response = who.pending, who.response
        if item == NONE:
            continue
        if note(rules, who, item, response):
            lay_answer(bench, count, curves, curves.items[item], response, who.mean, who.variance)
            work.queue[count] = lane
            count += 1
        else:
            _log_step(who)
    update_bench(bench, count)
    for place in range(count):
        who = work.examinees[work.queue[place]]
        moments = bench.mean[place], bench.variance[place]
        if math.isnan(moments[0]):
            moments = update(
                curves, curves.items[who.pending], who.response, who.mean, who.variance
            )
        who.mean, who.variance = moments
        _log_step(who)


@kernel
def _next_under_constraints(
    rules: Rules, work: Workspace, who: Examinee, reason: int, owing: bool
) -> int:
    """The next item; or NONE, having set why the test stops unless an outside rule is to pick."""
    if who.passage != NONE:
        item = from_passage(rules, work, who)
        if item != NONE:
            return item
        _leave_passage(rules, who)
    if who.steps == 0 and rules.first_item != NONE and possible(who, rules.first_item):
        return rules.first_item
    while True:
        who.closing = reason != GOING
        if who.pretests < rules.pretest_items:
            item = pretest_due(rules, work, who)
            if item != NONE:
                return item
        item = NONE
        if not who.closing or owed(rules, who):
            item = choose(rules, work, who)
        if item == NONE:
            if who.closing:
                who.stop = reason
                return NONE
            reason = EXHAUSTED
        elif (
            rules.min_information > 0
            and not (who.closing or owing)
            and who.count >= rules.min_items
            and not anything_useful(rules, who, item)
        ):
            reason = UNINFORMATIVE
        else:
            return NONE if rules.outside else item


@inline
def advance(rules: Rules, work: Workspace, who: Examinee, owing: bool) -> None:
    """Set the person's pending item, or the reason to stop.

    `owing` says that an outside rule has demands which the test has not met yet.
    """
    reason = satisfied(rules, work, who)
    who.pending = NONE
    if who.count >= rules.max_items:
        if who.pretests < rules.pretest_items:
            who.closing = True
            who.pending = pretest_due(rules, work, who)
        if who.pending == NONE:
            who.stop = LENGTH if reason == GOING else reason
    elif not rules.plain:
        who.pending = _next_under_constraints(rules, work, who, GOING if owing else reason, owing)
    elif reason != GOING:
        who.stop = reason
    elif who.foreseen != NONE and who.foreseen_item != NONE:
        who.pending = who.foreseen_item
    else:
        aim(rules, who)
        search(rules, work, who, 0)
        who.pending = who.query.item
        who.stop = EXHAUSTED if who.pending == NONE else GOING
