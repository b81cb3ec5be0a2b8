"""The rapid search: for each small cell of (m, v) that people keep reaching, remember which
kinds could be best there, in order of their bounds.

Cells come in two sizes. Coarse ones pay for themselves within a few visits. Where one is busy,
fine ones take over, whose tighter bounds leave little more than the winner to evaluate.
"""

import math

import numpy as np

from owencat.cat.records import NONE, STRETCH, Cell, Entry, Examinee, Query, Rules, Workspace
from owencat.kernels.blocks import contend, judge, search_blocks
from owencat.kernels.chance import GOLDEN
from owencat.kernels.compiler import inline, kernel
from owencat.kernels.eligibility import member
from owencat.kernels.memory import Table, prefetch
from owencat.kernels.merit import lay_kind, merit, weigh_bench
from owencat.kernels.vectors import lowest_bit

LONGEST = 1024
# A list is made once the time lost for want of it is about what it costs to make.
_MISSES_FOR_A_LIST = 3
_VISITS_FOR_A_FINE_LIST = 80
_BLOCK_SEARCH = 32  # evaluations that cost about as much as one
_CROWDED = -1  # In place of a count of misses: too many near ties for a list to pay.
_COLUMN_BITS = 22
_INVERSE_ROOT = 0x5FE6EB50C7B537A9  # Less half of a float's bits, this is about its 1/√x.


@inline
def _band(rules: Rules, v: float, zoom: int) -> tuple[int, int, float]:
    """The bits at which v's band of cells starts, their step, and its columns to a unit of m."""
    step = 1 << (rules.index.band_shift - zoom)
    start = int(np.float64(v + rules.index.cell_offset).view(np.int64)) & -step
    inverse_root = float(np.int64(_INVERSE_ROOT - (start >> 1)).view(np.float64))
    return start, step, inverse_root * (rules.index.columns_per_sd * (1 << zoom))


@inline
def _key(rules: Rules, m: float, v: float, pool: int, zoom: int) -> int:
    """Of the cell that holds (m, v); 0 if that is too far out to have one."""
    start, _, columns = _band(rules, v, zoom)
    place = m * columns
    if not abs(place) < 2 ** (_COLUMN_BITS - 1) - 1:
        return 0
    return ((((pool * 4 + zoom) << 16) + (start >> 47)) << _COLUMN_BITS) + math.floor(place)


@inline
def _slot(work: Workspace, key: int) -> int:
    """Fibonacci hashing."""
    return int(np.int64((np.uint64(key) * GOLDEN) >> np.uint64(40))) & (work.cell_capacity - 1)


@inline
def _cell(work: Workspace, key: int, slot: int) -> Cell:
    """From its slot on: the cell with this key, or the vacant one where it would go."""
    while work.cells[slot].key != key and work.cells[slot].key != 0:
        slot = (slot + 1) & (work.cell_capacity - 1)
    return work.cells[slot]


@inline
def _claim(work: Workspace, key: int) -> Cell:
    cell = _cell(work, key, _slot(work, key))
    if cell.key == 0:
        cell.key, cell.length, cell.misses, cell.visits = key, 0, 0, 0
        work.cell_count += 1
    return cell


@kernel
def _fill(
    rules: Rules, work: Workspace, who: Examinee, pool: int, zoom: int, cell: Cell, length: int
) -> None:
    query, offset = who.query, rules.index.cell_offset
    m, v, need = query.m_low, query.v_low, query.need
    start, step, columns = _band(rules, v, zoom)
    column = math.floor(m * columns)
    query.m_low, query.m_high = (column - 1e-6) / columns, (column + 1 + 1e-6) / columns
    if v > 0:  # Rules that ignore the variance ask at v = 0 alone.
        query.v_low = max(float(np.int64(start).view(np.float64)) * (1 - 1e-12) - offset, 0.0)
        query.v_high = float(np.int64(start + step).view(np.float64)) * (1 + 1e-12) - offset
    query.capacity, query.shortlist = min(length, LONGEST), work.entries + work.entry_count
    query.filling, query.listed, query.need = True, 0, -math.inf
    search_blocks(rules, work, who, rules.index.pools[pool])
    if query.listed < query.capacity:
        query.shortlist[query.listed].bound = -math.inf
        query.listed += 1
    query.shortlist[query.listed - 1].kind = NONE
    cell.first, cell.length, cell.misses = work.entry_count, query.listed, 0
    work.entry_count += query.listed
    query.filling, query.need = False, need
    query.m_low, query.m_high, query.v_low, query.v_high = m, m, v, v


@inline
def _open_from(who: Examinee, stretch: Table[Entry]) -> None:
    """Go to the first stretch with an entry that is not closed. A loop that stopped at each
    closed entry would be mispredicted at nearly every step."""
    query, closed = who.query, who.closed
    while True:
        bits = 0
        for place in range(STRETCH):
            bits += closed[stretch[place].kind] << place
        if bits != 2**STRETCH - 1:
            break
        stretch = stretch + STRETCH
    query.shortlist, query.open = stretch, bits ^ (2**STRETCH - 1)


@inline
def _next(query: Query) -> Entry:
    return query.shortlist[lowest_bit(query.open)]


@inline
def _promising(query: Query) -> bool:
    return (_next(query).bound >= query.need) & (_next(query).kind != NONE)


@inline
def _settled(query: Query) -> bool:
    """Whether nothing further, on the list or off it, could be better."""
    return (_next(query).bound < query.need) | (_next(query).bound == -math.inf)


@inline
def _take_next(who: Examinee) -> int:
    query = who.query
    number = _next(query).kind
    query.open &= query.open - 1
    if not query.open:
        _open_from(who, query.shortlist + STRETCH)
    return number


@inline
def _walk(rules: Rules, work: Workspace, who: Examinee, cell: Cell) -> bool:
    """Go down a list until nothing further could be better. False if it runs out first."""
    _open_from(who, work.entries + cell.first)
    while _promising(who.query):
        number = _take_next(who)
        item = member(rules, work, who, number)
        if item != NONE:
            contend(rules, work, who, number, item)
    return _settled(who.query)


@kernel
def _refine(
    rules: Rules, work: Workspace, who: Examinee, pool: int, coarse: Cell, fine: Cell
) -> None:
    """Give a fine cell a list, or a longer one. If it too is crowded, leave it to the blocks."""
    length = max(2 * fine.length, 8 + who.count)
    if coarse.misses != _CROWDED:
        _fill(rules, work, who, pool, rules.index.zoom, fine, min(length, coarse.length + 1))
    elif fine.length < _BLOCK_SEARCH + who.count:
        _fill(rules, work, who, pool, rules.index.zoom, fine, length)
    else:
        work.entries[fine.first].kind = NONE


@kernel
def _search_coarsely(rules: Rules, work: Workspace, who: Examinee, pool: int, fine: int) -> bool:
    key = _key(rules, who.query.m_low, who.query.v_low, pool, 0)
    if key == 0:
        return False
    if work.cell_count * 2 > work.cell_capacity or work.entry_count + LONGEST > work.entry_capacity:
        for slot in range(work.cell_capacity):
            work.cells[slot].key = 0
        work.cell_count = work.entry_count = 0
    cell = _claim(work, key)
    before, crowded = work.evaluations, cell.misses == _CROWDED
    found = cell.length > 0 and not crowded and _walk(rules, work, who, cell)
    gridded = rules.index.pools[pool].ungridded == rules.index.pools[pool].stop
    if gridded and work.evaluations - before > _BLOCK_SEARCH:
        cell.misses = _CROWDED
    elif found or crowded:
        cell.visits += 1
        if cell.visits >= _VISITS_FOR_A_FINE_LIST and fine:
            cell.visits = 0
            _refine(rules, work, who, pool, cell, _claim(work, fine))
    elif cell.length < LONGEST:
        cell.misses += 1
        if cell.misses >= _MISSES_FOR_A_LIST + cell.length // 16:
            _fill(rules, work, who, pool, 0, cell, max(2 * cell.length, 10 + who.count // 2))
    return found


@inline
def search_shortlists(rules: Rules, work: Workspace, who: Examinee, pool: int) -> bool:
    """Look for the pool's best item on a shortlist. False if the blocks must finish the job."""
    key = _key(rules, who.query.m_low, who.query.v_low, pool, rules.index.zoom)
    cell = _cell(work, key, _slot(work, key))
    if cell.key != 0 and _walk(rules, work, who, cell):
        return True
    return _search_coarsely(rules, work, who, pool, key)


@inline
def _try_together(rules: Rules, work: Workspace, count: int) -> int:
    """Try the next entry in each queued lane. Returns how many must go on, and stay queued."""
    queue, lanes, index, bench, kept = work.queue, work.examinees, rules.index, work.bench, 0
    for place in range(count):
        who = lanes[queue[place]]
        if _next(who.query).kind == NONE:
            who.foreseen = who.trying = NONE
            continue
        number = _take_next(who)
        who.trying = member(rules, work, who, number)
        lay_kind(bench, place, index.kinds[number], who.query.m_low, who.query.v_low)
    weigh_bench(index, bench, count)
    work.evaluations += count
    for place in range(count):
        who = lanes[queue[place]]
        query, value = who.query, bench.merit[place]
        if who.trying != NONE:
            if math.isnan(value):
                kind = index.kinds[rules.roles[who.trying].kind]
                value = merit(rules, kind, query.m_low, query.v_low)
            judge(rules, who, who.trying, value)
        who.foreseen_merit, who.foreseen_item = query.need, query.item
        queue[kept] = queue[place]
        kept += (who.foreseen != NONE) & (not _settled(query))
    return kept


@inline
def search_together(rules: Rules, work: Workspace, count: int) -> None:
    """Walk the queued lanes' fine lists side by side, each in the pool that it has `foreseen`.

    Each pass does one thing for all of them, so that their waits for memory and for arithmetic
    overlap. A lane whose list does not settle its search loses its `foreseen`.
    """
    queue, lanes, kept = work.queue, work.examinees, 0
    for place in range(count):
        who = lanes[queue[place]]
        who.cell_key = _key(rules, who.query.m_low, who.query.v_low, who.foreseen, rules.index.zoom)
        who.cell_slot = _slot(work, who.cell_key)
        prefetch(work.cells[who.cell_slot])
    for place in range(count):
        who = lanes[queue[place]]
        cell = _cell(work, who.cell_key, who.cell_slot)
        who.query.shortlist = work.entries + cell.first
        for line in range(3):
            prefetch(who.query.shortlist[8 * line])
        who.foreseen |= -int(cell.key == 0)
        queue[kept] = queue[place]
        kept += cell.key != 0
    for place in range(kept):
        who = lanes[queue[place]]
        _open_from(who, who.query.shortlist)
    while kept:
        kept = _try_together(rules, work, kept)
