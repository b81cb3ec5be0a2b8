"""The search for the best item: Owen's full one, and Vale & Weiss's over blocks of the a × b plane.

Every search compares its candidates through `consider`, so all of them choose the same item.

A kind is a set of items with identical parameters, whose criterion is worked out once. A pool is
the kinds of one direction, one content level and one band of slopes.
"""

import math

from owencat._fast.filling import add_to_shortlist
from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat.cat import selection
from owencat.cat.chance import TIE, uniform
from owencat.cat.eligibility import is_closed, item_of_kind
from owencat.cat.records import NONE, Block, CompiledTest, Index, Pool
from owencat.cat.state import State
from owencat.models.interface import most_factor
from owencat.models.records import Rectangle


@inline
def begin_search(test: CompiledTest, state: State) -> None:
    """Forget the best item, and aim at the point where the rule judges items."""
    search, region = state.search, state.search.region
    m, v = selection.aim(test.index.rule, test, state.running.mean, state.running.variance)
    region.m_low = region.m_high = m
    region.v_low = region.v_high = v
    search.to_beat, search.item = -math.inf, NONE


@kernel
def _wins_tie(test: CompiledTest, state: State, item: int, rival: int) -> bool:
    if test.first_wins_ties:
        return item < rival
    state.shortcuts.tie_was_drawn |= item != rival
    return uniform(state.key, TIE, item) < uniform(state.key, TIE, rival)


@inline
def consider(test: CompiledTest, state: State, item: int, criterion: float) -> None:
    """Make an item with this criterion the best so far, if it is."""
    search = state.search
    to_beat, best = search.to_beat, search.item
    if criterion == to_beat and _wins_tie(test, state, item, best):
        best = item
    # This takes the better item without a branch, which the processor could not predict.
    search.item = best ^ ((best ^ item) & -int(criterion > to_beat))
    search.to_beat = max(to_beat, criterion)


@inline
def criterion_of(test: CompiledTest, state: State, kind: int) -> float:
    """The selection rule's criterion for this kind of item, at the point of the search."""
    index, region = test.index, state.search.region
    return selection.criterion(index.rule, test, index.kinds[kind], region.m_low, region.v_low)


@inline
def try_kind(test: CompiledTest, work: Workspace, state: State, kind: int) -> None:
    """Consider the item that the person would get of a kind that is not closed, if there is one."""
    item = item_of_kind(test, state, kind)
    if item != NONE:
        work.evaluations += 1
        consider(test, state, item, criterion_of(test, state, kind))


@kernel
def scan(test: CompiledTest, work: Workspace, state: State, first: int, stop: int) -> None:
    """Look at each of these kinds. Over a whole pool, this is the full search.

    While a shortlist is being made, the kinds are put on it instead.
    """
    for kind in range(first, stop):
        if state.shortcuts.filling:
            add_to_shortlist(test, work, state, kind)
        elif not is_closed(state, kind):
            try_kind(test, work, state, kind)


@inline
def rectangle_in(block: Block, b_low: float, b_high: float) -> Rectangle:
    """The part of a block or a row that has this range of b."""
    low, high = block.noise_low, block.noise_high
    return Rectangle(block.model, low, high, b_low, b_high, block.k, block.j, block.c, block.best_z)


@inline
def _may_win(
    index: Index, work: Workspace, state: State, block: Block, b_low: float, b_high: float
) -> bool:
    """Whether an item of the block, with b in this range, could match the best so far."""
    work.evaluations += 1
    items = rectangle_in(block, b_low, b_high)
    return (
        selection.block_bound(index.rule, index, items, state.search.region) >= state.search.to_beat
    )


@inline
def _block_at(index: Index, row: Block, b: float) -> int:
    low, high = row.first, row.stop - 1
    while low < high:
        middle = (low + high) >> 1
        if index.blocks[middle].b_high_so_far < b:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _search_row(
    test: CompiledTest, work: Workspace, state: State, row: Block, best_b: float
) -> None:
    """Go outward from the best difficulty, until the rest of each side cannot win."""
    index, blocks = test.index, test.index.blocks
    right = _block_at(index, row, best_b)
    left = right - 1
    # The sides take turns, so that a good item is met early and rules out the rest.
    while left >= row.first or right < row.stop:
        rightward = left < row.first or (
            right < row.stop and blocks[right].b_low - best_b < best_b - blocks[left].b_high
        )
        block = blocks[right if rightward else left]
        right, left = (right + 1, left) if rightward else (right, left - 1)
        if _may_win(index, work, state, block, block.b_low, block.b_high):
            scan(test, work, state, block.first, block.stop)
        elif rightward and right < row.stop:
            if not _may_win(index, work, state, row, blocks[right].b_low_onward, row.b_high):
                right = row.stop
        elif not rightward and left >= row.first:
            rest_may_win = _may_win(index, work, state, row, row.b_low, blocks[left].b_high_so_far)
            left = left if rest_may_win else row.first - 1


@kernel
def search_blocks(test: CompiledTest, work: Workspace, state: State, pool: Pool) -> None:
    """From the steepest row down, and in each row outward from the best difficulty M."""
    index, search, region = test.index, state.search, state.search.region
    for number in range(pool.first_row, pool.stop_row):
        row, best_b = index.rows[number], region.m_low
        if index.criterion_is_information:
            if row.ceiling * most_factor(region, row.noise_low, index.reference) < search.to_beat:
                break
            best_b += row.best_z * math.sqrt(row.noise_low + region.v_low)
        _search_row(test, work, state, row, best_b)
