"""The next item: content, passages, strata and exposure narrow the field, and the rule picks."""

import math

from owencat.cat.records import (
    FISHER,
    FIXED,
    FULL,
    NONE,
    RANDOM,
    RAPID,
    Examinee,
    Rules,
    Workspace,
)
from owencat.kernels.blocks import contend, scan, search_blocks
from owencat.kernels.chance import ITEM, LEVEL, PRETEST, RANK, uniform
from owencat.kernels.compiler import inline, kernel
from owencat.kernels.eligibility import (
    block,
    exposure_margin,
    member,
    possible,
    preferred,
    unblock_to,
)
from owencat.kernels.shortlists import search_shortlists, search_together

_ANY, _OWED = -1, -2  # In place of one level: any with room, or any that is short of its minimum.
_SPARSE = 16  # A record with under 1/16 of the bank is quicker to read through than to search.


@inline
def aim(rules: Rules, who: Examinee) -> None:
    """Start a search from the person's running estimate."""
    query, m = who.query, who.mean
    if rules.aim_at_cut:
        m = rules.cuts[0]
        for cut in range(1, rules.cut_count):
            if abs(rules.cuts[cut] - who.mean) < abs(m - who.mean):
                m = rules.cuts[cut]
    query.m_low = query.m_high = m
    query.v_low = query.v_high = who.variance if rules.index.rule < FISHER else 0.0
    query.need, query.item = -math.inf, NONE


@kernel
def _search_record(rules: Rules, work: Workspace, who: Examinee, pool: int) -> None:
    for place in range(who.offered_count):
        role = rules.roles[who.offered[place]]
        if role.kind != NONE and role.pool == pool and not who.closed[role.kind]:
            item = member(rules, work, who, role.kind)
            if item != NONE:
                contend(rules, work, who, role.kind, item)


@inline
def search(rules: Rules, work: Workspace, who: Examinee, number: int) -> None:
    """Improve on the query's best item, from one pool."""
    pool = rules.index.pools[number]
    if who.foreseen == number and who.query.item == NONE:
        who.query.need, who.query.item = who.foreseen_merit, who.foreseen_item
    elif rules.search == FULL:
        scan(rules, work, who, pool.first, pool.stop)
    elif NONE < who.offered_count < (pool.stop - pool.first) // _SPARSE:
        _search_record(rules, work, who, number)
    elif rules.search != RAPID or not search_shortlists(rules, work, who, number):
        search_blocks(rules, work, who, pool)


@inline
def owed(rules: Rules, who: Examinee) -> int:
    """How many more items the content minimums call for."""
    count = 0
    for level in range(rules.level_count):
        if not who.dry[level]:
            count += max(rules.levels[level].least - who.level_counts[level], 0)
    return count


@inline
def has_room(rules: Rules, who: Examinee, item: int) -> bool:
    """Whether the item's content level can take another."""
    return allows(rules, who, _ANY, rules.roles[item].level)


@inline
def allows(rules: Rules, who: Examinee, wanted: int, level: int) -> bool:
    if wanted >= 0:
        return level == wanted
    limit = rules.levels[level].least if wanted == _OWED else rules.levels[level].most
    return (who.dry[level] == 0) & (who.level_counts[level] < limit)


@kernel
def wanted_level(rules: Rules, who: Examinee) -> int:
    """The level to draw from: with shares, the one farthest behind (Kingsbury & Zara)."""
    if who.wanted_at == who.count and not who.closing:
        return who.wanted
    debt = owed(rules, who)
    urgent = debt > 0 and (who.closing or debt >= rules.max_items - who.count)
    allowed = _OWED if urgent else _ANY
    if not rules.by_share:
        return allowed
    # Lag, then a random rank for ties, then the level, in one number: `max` needs no branch.
    farthest, luck = NONE, int(uniform(who.key, LEVEL, who.count) * 2**52)
    for level in range(rules.level_count):
        lag = rules.levels[level].share * (who.count + 1) - who.level_counts[level]
        luck = (luck * 0x2545F4914F6CDD1D + 1) & (2**62 - 1)
        key = (
            (int(min(max(lag + 2**14, 0.0), 2**15 - 1) * 2**16 + 0.5) << 32)
            + (luck >> 50 << 20)
            + level
        )
        farthest = max(farthest, key | -int(not allows(rules, who, allowed, level)))
    return allowed if farthest == NONE else farthest & (2**20 - 1)


@kernel
def _from_form(rules: Rules, work: Workspace, who: Examinee, wanted: int) -> int:
    """The first allowed item of a fixed form, or a random one."""
    length = rules.form_length
    if rules.index.rule == RANDOM:
        for attempt in range(16):
            item = rules.form[int(uniform(who.key, ITEM, who.steps * 16 + attempt) * length)]
            level = rules.roles[item].level
            if allows(rules, who, wanted, level) and preferred(rules, work, who, item):
                return item
    chosen, lowest = NONE, 2.0
    for place in range(length):
        item = rules.form[place]
        if preferred(rules, work, who, item) and allows(
            rules, who, wanted, rules.roles[item].level
        ):
            if rules.index.rule == FIXED:
                return item
            draw = uniform(who.key, ITEM, -1 - item - who.steps * rules.curves.count)
            if draw < lowest:
                chosen, lowest = item, draw
    return chosen


@inline
def _stage(rules: Rules, who: Examinee) -> int:
    """The stratum whose turn it is."""
    if rules.strata == 1:
        return 0
    return min(who.count * rules.strata // rules.max_items, rules.strata - 1)


@kernel
def foresee(rules: Rules, work: Workspace, lanes: int) -> None:
    """Make, for all the lanes together, the first search that each will probably ask for."""
    count = 0
    for lane in range(lanes):
        who = work.examinees[lane]
        if who.person != NONE and who.count < rules.max_items and who.passage == NONE:
            level = 0
            if rules.level_count > 1 and not who.closing:
                who.wanted = wanted_level(rules, who)
                who.wanted_at, level = who.count, max(who.wanted, 0)
            aim(rules, who)
            who.foreseen = level * rules.strata + _stage(rules, who)
            work.queue[count] = lane
            count += 1
    search_together(rules, work, count)


@kernel
def _best(rules: Rules, work: Workspace, who: Examinee, wanted: int) -> int:
    """The best item in the allowed levels: from this stage's stratum, if that has one."""
    aim(rules, who)
    stage = _stage(rules, who)
    first, stop = (wanted, wanted + 1) if wanted >= 0 else (0, rules.level_count)
    for turn in range(rules.strata):
        stratum = stage + turn if stage + turn < rules.strata else rules.strata - 1 - turn
        for level in range(first, stop):
            if allows(rules, who, wanted, level):
                search(rules, work, who, level * rules.strata + stratum)
        if who.query.item != NONE:
            break
    return who.query.item


@kernel
def _among_best(rules: Rules, work: Workspace, who: Examinee, wanted: int) -> int:
    """One of the `top` best items, each as likely as the others."""
    if rules.top == 1:
        return _best(rules, work, who, wanted)
    marks, found = who.marks, 0
    rank = int(uniform(who.key, RANK, who.steps) * rules.top)
    while found <= rank:
        item = _best(rules, work, who, wanted)
        if item == NONE:
            rank = int(uniform(who.key, RANK, -1 - who.steps) * found)
            break
        block(rules, who, item)
        work.ranked[found] = item
        found += 1
    unblock_to(rules, who, marks)
    return work.ranked[rank] if found else NONE


@kernel
def _last_resort(rules: Rules, work: Workspace, who: Examinee, wanted: int) -> int:
    """When no item is preferred: the least exposed, or else the best, that is still possible."""
    aim(rules, who)
    for place in range(rules.form_length):
        item = rules.form[place]
        if possible(who, item) and allows(rules, who, wanted, rules.roles[item].level):
            if not rules.capped:
                _offer(rules, work, who, item, place)
                continue
            margin = exposure_margin(rules, work, who, item)
            if margin > who.query.need:
                who.query.need, who.query.item = margin, item
    return who.query.item


@kernel
def _offer(rules: Rules, work: Workspace, who: Examinee, item: int, place: int) -> None:
    """Let one item contend under any rule. `place` orders a fixed form."""
    if rules.index.rule < RANDOM:
        contend(rules, work, who, rules.roles[item].kind, item)
        return
    value = -place if rules.index.rule == FIXED else uniform(who.key, ITEM, -1 - item)
    if value > who.query.need:
        who.query.need, who.query.item = value, item


@kernel
def from_passage(rules: Rules, work: Workspace, who: Examinee) -> int:
    """The best item left in the open passage, or NONE."""
    aim(rules, who)
    passages = rules.passages
    for place in range(passages.starts[who.passage], passages.starts[who.passage + 1]):
        if possible(who, passages.members[place]):
            _offer(rules, work, who, passages.members[place], place)
    return who.query.item


@kernel
def pretest_due(rules: Rules, work: Workspace, who: Examinee) -> int:
    """A pretest item if this slot falls to one, or NONE. All slots are equally likely."""
    left = rules.pretest_items - who.pretests
    slots = 0 if who.closing else max(rules.pretest_horizon - 1 - who.count, 0)
    slots //= rules.pretest_stride
    if uniform(who.key, PRETEST, -1 - who.steps) * (left + slots) >= left:
        return NONE
    chosen, lowest = NONE, 2.0
    for place in range(rules.pretest_count):
        item = rules.pretests[place]
        if possible(who, item) and uniform(who.key, PRETEST, item) < lowest:
            chosen, lowest = item, uniform(who.key, PRETEST, item)
    if chosen == NONE:
        who.pretests = rules.pretest_items
    return chosen


@kernel
def choose(rules: Rules, work: Workspace, who: Examinee) -> int:
    """The next scored item outside a passage, or NONE if nothing is left."""
    while True:
        wanted = wanted_level(rules, who)
        if rules.index.rule >= RANDOM:
            item = _from_form(rules, work, who, wanted)
        else:
            item = _among_best(rules, work, who, wanted)
        if item == NONE and (rules.capped or rules.has_passages):
            item = _last_resort(rules, work, who, wanted)
        if item != NONE or wanted == _ANY:
            return item
        for level in range(rules.level_count):
            if allows(rules, who, wanted, level):
                who.dry[level], who.drained, who.wanted_at = 1, True, NONE
        if who.closing and owed(rules, who) == 0:
            return NONE
