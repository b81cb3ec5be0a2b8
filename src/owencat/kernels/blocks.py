"""Vale & Weiss's search of the blocked a × b plane, with bounds that cannot miss an item."""

import math

from owencat.cat.records import DIFFICULTY, NONE, Block, Examinee, Pool, Query, Rules, Workspace
from owencat.kernels.chance import TIE, uniform
from owencat.kernels.compiler import inline, kernel
from owencat.kernels.eligibility import member
from owencat.kernels.merit import block_bound, kind_bound, merit, most_factor, polytomous_cap


@kernel
def _wins_tie(rules: Rules, who: Examinee, item: int, rival: int) -> bool:
    if rules.first_wins_ties:
        return item < rival
    return uniform(who.key, TIE, item) < uniform(who.key, TIE, rival)


@inline
def judge(rules: Rules, who: Examinee, item: int, value: float) -> None:
    """Make an item of this merit the best so far, if it is. Every search decides through this."""
    query = who.query
    need, best = query.need, query.item
    if value == need and _wins_tie(rules, who, item, best):
        best = item
    # No branch, since the outcome cannot be predicted and takes long to arrive.
    query.need, query.item = max(need, value), best ^ ((best ^ item) & -int(value > need))


@inline
def contend(rules: Rules, work: Workspace, who: Examinee, number: int, item: int) -> None:
    """Weigh an item of this kind, and judge it."""
    work.evaluations += 1
    value = merit(rules, rules.index.kinds[number], who.query.m_low, who.query.v_low)
    judge(rules, who, item, value)


@kernel
def _enlist(rules: Rules, work: Workspace, query: Query, number: int) -> None:
    """Keep the shortlist in order of bound. Once it is full, its last bound is the one to beat."""
    bound = kind_bound(rules, work, query, rules.index.kinds[number])
    bound = max(bound + abs(bound) * 2e-7 + 1e-37, -1e38)  # still a bound in 32 bits
    if bound <= query.need:
        return
    place = min(query.listed, query.capacity - 1)
    query.listed = place + 1
    shortlist = query.shortlist
    while place > 0 and shortlist[place - 1].bound < bound:
        shortlist[place].bound = shortlist[place - 1].bound
        shortlist[place].kind = shortlist[place - 1].kind
        place -= 1
    shortlist[place].bound, shortlist[place].kind = bound, number
    if query.listed == query.capacity:
        query.need = shortlist[query.capacity - 1].bound


@kernel
def scan(rules: Rules, work: Workspace, who: Examinee, first: int, stop: int) -> None:
    """Look at each of these kinds. Over a whole pool, this is Owen's full search."""
    for number in range(first, stop):
        if who.query.filling:
            _enlist(rules, work, who.query, number)
        elif not who.closed[number]:
            item = member(rules, work, who, number)
            if item != NONE:
                contend(rules, work, who, number, item)


@inline
def _block_at(rules: Rules, row: Block, b: float) -> int:
    low, high = row.first, row.stop - 1
    while low < high:
        middle = (low + high) >> 1
        if rules.index.blocks[middle].b_high < b:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def search_blocks(rules: Rules, work: Workspace, who: Examinee, pool: Pool) -> None:
    """From the steepest row down, and in each row outward from the best difficulty M."""
    index, query = rules.index, who.query
    for number in range(pool.first_row, pool.stop_row):
        row, best_b = index.rows[number], query.m_low
        if index.rule != DIFFICULTY:
            if row.ceiling * most_factor(index, query, row.noise_low) < query.need:
                break
            best_b += row.peak * math.sqrt(row.noise_low + query.v_low)
        right = _block_at(rules, row, best_b)
        left = right - 1
        # The sides take turns, so that a good item is met early and rules out the rest.
        while left >= row.first or right < row.stop:
            rightward = left < row.first or (
                right < row.stop
                and index.blocks[right].b_low - best_b < best_b - index.blocks[left].b_high
            )
            block = index.blocks[right if rightward else left]
            right, left = (right + 1, left) if rightward else (right, left - 1)
            work.evaluations += 1
            if block_bound(index, query, block, block.b_low, block.b_high) >= query.need:
                scan(rules, work, who, block.first, block.stop)
            elif rightward and right < row.stop:
                work.evaluations += 1
                if (
                    block_bound(index, query, row, index.blocks[right].b_low, row.b_high)
                    < query.need
                ):
                    right = row.stop
            elif not rightward and left >= row.first:
                work.evaluations += 1
                if (
                    block_bound(index, query, row, row.b_low, index.blocks[left].b_high)
                    < query.need
                ):
                    left = row.first - 1
    for number in range(pool.ungridded, pool.stop):
        if polytomous_cap(index, query, index.kinds[number]) < query.need:
            break
        scan(rules, work, who, number, number + 1)
