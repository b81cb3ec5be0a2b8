"""Arrange the selectable items for the search: kinds, blocks, rows and pools."""

import math

import numpy as np

from owencat._jit.compiler import entry, kernel
from owencat._jit.structs import Table
from owencat.cat import selection
from owencat.cat.bank import Bank, items_by_model
from owencat.cat.curves import pack, turned_round
from owencat.cat.records import NONE, Block, Index, Pool
from owencat.cat.selection.interface import RankingRule
from owencat.common.arrays import Flags, Floats, Integers
from owencat.models import DICHOTOMOUS, MODELS, NOMINAL
from owencat.models.dichotomous import best_z
from owencat.models.interface import Extent
from owencat.models.records import FAR, Kind, Rectangle, Region

Grid = tuple[int, int] | None

_KINDS_PER_BLOCK = 3
# Nearly every choice comes from the steepest items, so the rows start thin and grow.
_ROW_STARTS = np.cumsum(np.ceil(16 * 1.4 ** np.arange(48)))


def _run_starts(*keys: np.ndarray) -> Flags:
    """True wherever any key differs from the element before."""
    changed = np.zeros(len(keys[0]), dtype=bool)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return changed


def _last_start(starts: Flags) -> Integers:
    """For each element, where its run starts."""
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))


def _group_identical(bank: Bank, items: Integers, pool_of: Integers) -> tuple[Integers, Integers]:
    """The items with identical ones side by side in bank order, and where each kind starts."""
    keys = [
        pool_of,
        bank.model,
        bank.a,
        bank.c,
        bank.d,
        *np.nan_to_num(bank.thresholds, nan=1e30).T,
        *(np.nan_to_num(bank.category_scores).T if (bank.model == NOMINAL).any() else ()),
    ]
    digest = np.zeros(len(items), dtype=np.uint64)
    for key in keys:
        digest += (key[items] + 0.0).view(np.uint64)
        digest ^= digest >> np.uint64(31)
        digest *= np.uint64(0x9E3779B97F4A7C15)
    members = items[np.argsort(digest, kind="stable")]
    return members, np.flatnonzero(_run_starts(*(key[members] for key in keys)))


def _extent(bank: Bank, items: Integers, rule: RankingRule) -> Extent:
    """Of these items. A rule with a measure of its own judges an item by its difficulty."""
    extent = Extent(np.ones(len(items)), bank.b[items], bank.b[items])
    for model, own in items_by_model(bank.model[items]) if rule.measure else ():
        fisher = rule.measure == "information"
        found = model.extent(pack(bank), items[own], bank.thresholds[items[own]], fisher)
        extent.noise[own], extent.b_low[own], extent.b_high[own] = found
    return extent


def _even_bins(values: Floats, count: int) -> Integers:
    span = np.ptp(values) or 1.0
    return np.asarray(np.minimum((values - values.min()) / span * count, count - 1), dtype=np.int64)


def _enclosing_blocks(inside: dict[str, Floats], starts: Integers, stops: Integers) -> Table[Block]:
    """Blocks that each enclose a run of smaller things."""
    table = Table(Block, len(starts), first=starts, stop=stops)
    if len(starts):
        for name, values in inside.items():
            extreme = np.maximum if name in ("noise_high", "b_high", "c") else np.minimum
            table.columns[name] = extreme.reduceat(values, starts)
    return table


def _rows(a: Floats, noise: Floats, section: Integers, grid: Grid) -> Integers:
    """Each kind's row within its section, the steepest first."""
    if grid:
        return _even_bins(-a, grid[0])
    order = np.lexsort((noise, section))
    new_section = _run_starts(section[order])
    rank = _last_start(new_section | _run_starts(noise[order])) - _last_start(new_section)
    row = np.empty(len(a), dtype=np.int64)
    row[order] = np.searchsorted(_ROW_STARTS, rank, side="right")
    return row


def _kinds(
    bank: Bank, items: Integers, pool_of: Integers, rule: RankingRule, grid: Grid
) -> tuple[Table[Kind], Integers, Integers, Extent]:
    """The kinds in order, their members, their section and row as one number, and their extent."""
    members, firsts = _group_identical(bank, items, pool_of)
    heads = members[firsts]
    extent = _extent(bank, heads, rule)
    # Each pool has a section for each model.
    row = len(MODELS) * pool_of[heads].astype(np.int64) + bank.model[heads]
    row = (row << 32) + _rows(bank.a[heads], extent.noise, row, grid)
    order = np.lexsort((extent.b_low + extent.b_high, row))
    extent = Extent(*(values[order] for values in extent))

    heads, kinds = heads[order], Table(Kind, len(heads), noise=extent.noise)
    columns = kinds.columns
    columns["item"], columns["b"], columns["c"] = heads, bank.b[heads], bank.c[heads]
    span = bank.d[heads] - columns["c"]
    columns["k"], columns["j"] = columns["c"] / span, (1 - bank.d[heads]) / span
    columns["first"], columns["size"] = firsts[order], np.diff(firsts, append=len(members))[order]
    columns["model"] = bank.model[heads]
    return kinds, members, row[order], extent


def _kind_of(kinds: Table[Kind], members: Integers, items: int) -> Integers:
    kind_of = np.full(items, NONE, dtype=np.int32)
    order = np.argsort(kinds.columns["first"]).astype(np.int32)
    kind_of[members] = np.repeat(order, kinds.columns["size"][order])
    return kind_of


def _crowding(kinds: np.ndarray, offset: float) -> float:
    """How many of the steepest kinds share a fine cell of the usual width, as in a Rasch bank."""
    b = kinds["b"][kinds["noise"] <= 1.002 * kinds["noise"].min()]
    middle = float(np.subtract(*np.quantile(b, [0.75, 0.25])))
    return min(max(len(b) / 2 * math.sqrt(offset) / 40 / (middle + 0.1), 1.0), 16.0)


def build_index(
    bank: Bank,
    items: Integers,
    pool_of: Integers,
    pool_count: int,
    rule: RankingRule,
    grid: Grid,
    prior_sd: float,
) -> tuple[Index, Integers]:
    """The index of these items, and the kind of every item in the bank."""
    bank = turned_round(bank)
    kinds, members, row, extent = _kinds(bank, items.astype(np.int32), pool_of, rule, grid)
    kind_of, columns = _kind_of(kinds, members, len(bank)), kinds.columns
    noise, stepped = (
        columns["noise"],
        bool(rule.measure and (columns["model"] != DICHOTOMOUS).any()),
    )
    if grid:
        column = _even_bins(columns["b"], grid[1])
    else:
        column = (np.arange(len(row)) - _last_start(_run_starts(row))) // _KINDS_PER_BLOCK
    starts = np.flatnonzero(_run_starts(row, column))
    inside = {name: columns[name] for name in ("k", "j", "c", "model")}
    inside |= {
        "noise_low": noise,
        "noise_high": noise,
        "b_low": extent.b_low,
        "b_high": extent.b_high,
    }
    blocks = _enclosing_blocks(inside, starts, np.append(starts[1:], len(row)))
    row_starts = np.flatnonzero(_run_starts(row[starts]))
    inside = {name: blocks.columns[name] for name in inside}
    rows = _enclosing_blocks(inside, row_starts, np.append(row_starts[1:], len(starts)))

    # The search takes a pool's rows from the steepest down, whatever their models.
    pool_of_kind = (row >> 32) // len(MODELS)
    pool_of_row = pool_of_kind[starts[row_starts]]
    rows.columns[:] = rows.columns[np.lexsort((rows.columns["noise_low"], pool_of_row))]
    edges, row_edges = (
        np.searchsorted(p, range(pool_count + 1)) for p in (pool_of_kind, pool_of_row)
    )
    pools = Table(Pool, pool_count, first=edges[:-1], stop=edges[1:])
    pools.columns["first_row"], pools.columns["stop_row"] = row_edges[:-1], row_edges[1:]
    # This is about the noise of the items that are chosen most.
    reference = cell_offset = float(np.quantile(noise, min(0.25, 120 / len(noise))))
    if not rule.measure:
        cell_offset = prior_sd**2 / 4
    index = Index(
        curves=pack(bank),
        rule=selection.RANKING_RULES.index(rule),
        criterion_is_information=rule.measure is not None,
        ogive=rule.measure != "information" or bank.metric == "normal",
        in_batches=rule.in_batches,
        reference=reference,
        cell_offset=cell_offset,
        # Polytomous items have tight bounds only over smaller cells, and their blocks overlap.
        band_shift=52 - (3 if stepped else 1),
        columns_per_sd=10.0 if stepped else 5.0 * _crowding(columns, cell_offset),
        zoom=2 if stepped else 3,
        block_search_cost=512 if stepped else 32,
        shortest_list=min(10 + len(kinds) // 256, 30) if stepped else 10,
        kind_count=len(kinds),
        block_count=len(blocks),
        pool_count=pool_count,
        kinds=kinds,
        blocks=blocks,
        rows=rows,
        pools=pools,
        members=members,
    )
    _complete(index, Region())
    return index, kind_of


@entry
def _complete(index: Index, origin: Region) -> None:
    """Fill in what the search needs to know of the items beyond each block and row."""
    for number in range(index.pools[index.pool_count - 1].stop_row):
        row, lowest, highest = index.rows[number], math.inf, -math.inf
        for place in range(row.stop - row.first):
            forward, backward = index.blocks[row.first + place], index.blocks[row.stop - 1 - place]
            forward.b_high_so_far = highest = max(highest, forward.b_high)
            backward.b_low_onward = lowest = min(lowest, backward.b_low)
    if index.criterion_is_information:
        _find_peaks(index, origin)


@kernel
def _find_peaks(index: Index, origin: Region) -> None:
    """Fill in the `best_z` of every kind, block and row, and the rows' ceilings."""
    k = j = z = -1.0
    for number in range(index.kind_count):
        kind = index.kinds[number]
        if kind.k != k or kind.j != j:
            k, j, z = kind.k, kind.j, best_z(index.ogive, kind.k, kind.j)
        kind.best_z = z
    for number in range(index.block_count):
        block = index.blocks[number]
        block.best_z = best_z(index.ogive, block.k, block.j)
    for number in range(index.pool_count):
        pool, ceiling = index.pools[number], 0.0
        for place in range(pool.stop_row - 1, pool.first_row - 1, -1):
            row, noise = index.rows[place], index.reference
            row.best_z = best_z(index.ogive, row.k, row.j)
            # At the reference noise the factor for noise is 1, which leaves the row's shape alone.
            far = FAR * math.sqrt(noise)
            anywhere = Rectangle(
                row.model, noise, noise, -far, far, row.k, row.j, row.c, row.best_z
            )
            ceiling = max(ceiling, selection.block_bound(index.rule, index, anywhere, origin))
            row.ceiling = ceiling
