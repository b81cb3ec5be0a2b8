"""Which items a person may still be given."""

from owencat.cat.records import NONE, Examinee, Kind, Rules, Workspace
from owencat.kernels.chance import EXPOSURE, TWIN, uniform
from owencat.kernels.compiler import inline, kernel


@inline
def block(rules: Rules, who: Examinee, item: int) -> None:
    """Rule an item out for the rest of this person's test."""
    if who.blocked[item]:
        return
    who.blocked[item], who.foreseen = 1, NONE
    who.marked[who.marks] = item
    who.marks += 1
    number = rules.roles[item].kind
    if number == NONE:
        return
    kind = rules.index.kinds[number]
    if kind.size > 1:
        for place in range(kind.first + kind.size - 1, kind.first - 1, -1):
            if not who.blocked[rules.index.members[place]]:
                return
    who.closed[number] = 1


@inline
def unblock_to(rules: Rules, who: Examinee, marks: int) -> None:
    """Undo the latest blocks, until only this many are left."""
    for place in range(marks, who.marks):
        item = who.marked[place]
        who.blocked[item] = 0
        if rules.roles[item].kind != NONE:
            who.closed[rules.roles[item].kind] = 0
    who.marks = marks


@inline
def possible(who: Examinee, item: int) -> bool:
    """Not given, seen or an enemy; and in a replay, answered."""
    return not who.blocked[item] and (who.offered_count == NONE or who.answers[item] != 0)


@inline
def exposure_margin(rules: Rules, work: Workspace, who: Examinee, item: int) -> float:
    """Positive if exposure control opens the item to this person. A passage opens as one."""
    load, unit = work.loads[item], item
    passage = rules.roles[item].passage if rules.has_passages else NONE
    if passage != NONE:
        starts, members = rules.passages.starts, rules.passages.members
        unit = members[starts[passage]]
        for place in range(starts[passage], starts[passage + 1]):
            load = max(load, work.loads[members[place]])
    return work.allowance - load - work.spread * uniform(who.key, EXPOSURE, unit)


@inline
def passage_length(rules: Rules, passage: int) -> int:
    """How many of a passage's items are given."""
    starts = rules.passages.starts
    return min(starts[passage + 1] - starts[passage], rules.passage_items)


@inline
def cut_short(rules: Rules, who: Examinee, item: int) -> bool:
    """Whether the test has too little room left for the item's passage."""
    passage = rules.roles[item].passage if rules.has_passages else NONE
    return passage != NONE and passage_length(rules, passage) > rules.max_items - who.count


@inline
def preferred(rules: Rules, work: Workspace, who: Examinee, item: int) -> bool:
    """Possible, open under exposure control, and not in a passage that would be cut short."""
    if not possible(who, item) or cut_short(rules, who, item):
        return False
    return not rules.capped or exposure_margin(rules, work, who, item) > 0


@kernel
def _twin(rules: Rules, work: Workspace, who: Examinee, kind: Kind) -> int:
    size = kind.size
    start = 0 if rules.first_wins_ties else int(uniform(who.key, TWIN, who.steps) * size)
    for offset in range(start, start + size):
        item = rules.index.members[kind.first + (offset if offset < size else offset - size)]
        if preferred(rules, work, who, item):
            return item
    return NONE


@inline
def member(rules: Rules, work: Workspace, who: Examinee, number: int) -> int:
    """The item that the person would get of this kind, which is not closed; or NONE."""
    kind = rules.index.kinds[number]
    if kind.size > 1:
        return _twin(rules, work, who, kind)
    if (rules.plain and who.offered_count == NONE) or preferred(rules, work, who, kind.item):
        return kind.item
    # Nothing makes an item preferred again, so later searches need not ask.
    who.closed[number] = 1
    who.marked[who.marks] = kind.item
    who.marks += 1
    return NONE
