"""The rapid search: for each small range of (m, v) that people keep reaching, remember which
kinds could be best there, in order of their bounds."""

import math

import numpy as np

from owencat.kernels.blocks import contend, search_blocks
from owencat.kernels.chance import scramble
from owencat.kernels.compiler import inline, kernel
from owencat.kernels.eligibility import member
from owencat.kernels.records import NONE, Cell, Examinee, Rules, Workspace

LONGEST = 1024
_PATIENCE = 3  # Searches of the blocks that a cell costs before it earns a (longer) list.
_BAND_SHIFT = 52 - 5  # A band is 1/32 of a doubling of v + offset, or less.
_COLUMN_BITS = 24
_INVERSE_ROOT = 0x5FE6EB50C7B537A9  # Subtracting half a float's bits from this gives about 1/√x.
_COLUMNS_PER_SD = 48.0


@inline
def _band(rules: Rules, v: float) -> int:
    return int(np.float64(v + rules.index.cell_offset).view(np.int64)) >> _BAND_SHIFT


@inline
def _columns_per_unit(band: int) -> float:
    bits = np.int64(_INVERSE_ROOT - (band << (_BAND_SHIFT - 1)))
    return float(bits.view(np.float64)) * _COLUMNS_PER_SD


@kernel
def _forget(work: Workspace) -> None:
    for slot in range(work.cell_capacity):
        work.cells[slot].key = 0
    work.cell_count = work.entry_count = 0


@inline
def _cell(work: Workspace, key: int) -> Cell:
    mask = work.cell_capacity - 1
    slot = int(np.int64(scramble(np.uint64(key)))) & mask  # type: ignore[arg-type]
    while work.cells[slot].key != key:
        cell = work.cells[slot]
        if cell.key == 0:
            cell.key, cell.length, cell.misses = key, 0, 0
            work.cell_count += 1
            break
        slot = (slot + 1) & mask
    return work.cells[slot]


@kernel
def _fill(
    rules: Rules, work: Workspace, who: Examinee, pool: int, cell: Cell, band: int, column: int
) -> None:
    query, offset = work.query, rules.index.cell_offset
    m, v, need = query.m_low, query.v_low, query.need
    width = 1 / _columns_per_unit(band)
    query.m_low, query.m_high = (column - 1e-6) * width, (column + 1 + 1e-6) * width
    low = float(np.int64(band << _BAND_SHIFT).view(np.float64))
    high = float(np.int64((band + 1) << _BAND_SHIFT).view(np.float64))
    if v > 0:  # Rules that ignore the variance ask at v = 0 alone.
        query.v_low = max(low * (1 - 1e-12) - offset, 0.0)
        query.v_high = high * (1 + 1e-12) - offset
    query.capacity = min(max(2 * cell.length, 8 + who.count // 2), LONGEST)
    query.shortlist = work.entries[work.entry_count]  # type: ignore[assignment]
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
def search_shortlist(rules: Rules, work: Workspace, who: Examinee, pool: int) -> bool:
    """Look for the pool's best item on its shortlist. False if the blocks must finish the job."""
    query = work.query
    band = _band(rules, query.v_low)
    place = query.m_low * _columns_per_unit(band)
    if not abs(place) < 2 ** (_COLUMN_BITS - 1) - 1:
        return False
    column = math.floor(place)
    cell = _cell(work, (((pool << 16) + band) << _COLUMN_BITS) + column)
    if cell.length:
        number = cell.first
        while True:
            listed = work.entries[number]
            if listed.bound < query.need:
                return True
            if listed.kind == NONE:
                break
            if not who.closed[listed.kind]:
                item = member(rules, work, who, rules.index.kinds[listed.kind])
                if item != NONE:
                    contend(rules, work, who, listed.kind, item)
            number += 1
        if listed.bound == -math.inf:
            return True
    if work.cell_count * 2 > work.cell_capacity or work.entry_count + LONGEST > work.entry_capacity:
        _forget(work)
    elif cell.length < LONGEST:
        cell.misses += 1
        if cell.misses >= _PATIENCE:
            _fill(rules, work, who, pool, cell, band, column)
    return False
