"""Arrange the selectable items for the search: kinds, blocks, rows and pools."""

import math

import numpy as np

from owencat._jit.compiler import entry
from owencat._jit.structs import Table
from owencat.cat import selection
from owencat.cat.bank import Bank, items_by_model
from owencat.cat.curves import pack
from owencat.cat.records import NONE, Block, Index, Pool
from owencat.cat.selection.interface import RankingRule
from owencat.common.arrays import Flags, Floats, Integers
from owencat.models import MODELS
from owencat.models.dichotomous import best_z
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
    ]
    digest = np.zeros(len(items), dtype=np.uint64)
    for key in keys:
        digest += (key[items] + 0.0).view(np.uint64)
        digest ^= digest >> np.uint64(31)
        digest *= np.uint64(0x9E3779B97F4A7C15)
    members = items[np.argsort(digest, kind="stable")]
    return members, np.flatnonzero(_run_starts(*(key[members] for key in keys)))


def _noise(bank: Bank, items: Integers, rule: RankingRule) -> Floats:
    """`Kind.noise` of these items. A rule with a measure of its own has no use for it."""
    noise = np.ones(len(items))
    for model, own in items_by_model(bank.model[items]) if rule.measure else ():
        fisher = rule.measure == "information"
        noise[own] = model.least_noise(pack(bank), items[own], bank.thresholds[items[own]], fisher)
    return noise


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
) -> tuple[Table[Kind], Integers, Integers]:
    """The kinds in order of search, their members, and each one's section and row as one number."""
    members, firsts = _group_identical(bank, items, pool_of)
    heads = members[firsts]
    noise = _noise(bank, heads, rule)
    blockable = np.array([model.in_blocks or not rule.measure for model in MODELS])
    outside_blocks = ~blockable[bank.model[heads]]
    # Each pool has a section of kinds in blocks, and then a section of the others.
    row = 2 * pool_of[heads].astype(np.int64) + outside_blocks
    row = (row << 32) + np.where(outside_blocks, 0, _rows(bank.a[heads], noise, row, grid))
    order = np.lexsort((np.where(outside_blocks, noise, bank.b[heads]), row))

    heads, kinds = heads[order], Table(Kind, len(heads), noise=noise[order])
    columns = kinds.columns
    columns["item"], columns["b"], columns["c"] = heads, bank.b[heads], bank.c[heads]
    span = bank.d[heads] - columns["c"]
    columns["k"], columns["j"] = columns["c"] / span, (1 - bank.d[heads]) / span
    columns["first"], columns["size"] = firsts[order], np.diff(firsts, append=len(members))[order]
    columns["model"] = bank.model[heads]
    return kinds, members, row[order]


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
    kinds, members, row = _kinds(bank, items.astype(np.int32), pool_of, rule, grid)
    kind_of, columns = _kind_of(kinds, members, len(bank)), kinds.columns
    noise, any_outside_blocks = columns["noise"], bool((row >> 32 & 1).any())
    if grid:
        column = _even_bins(columns["b"], grid[1])
    else:
        column = (np.arange(len(row)) - _last_start(_run_starts(row))) // _KINDS_PER_BLOCK
    starts = np.flatnonzero(_run_starts(row, column))
    inside = {name: columns[name] for name in "kjc"}
    inside |= {f"{name}_{end}": columns[name] for name in ("noise", "b") for end in ("low", "high")}
    blocks = _enclosing_blocks(inside, starts, np.append(starts[1:], len(row)))
    row_starts = np.flatnonzero(_run_starts(row[starts]))
    inside = {name: blocks.columns[name] for name in inside}
    rows = _enclosing_blocks(inside, row_starts, np.append(row_starts[1:], len(starts)))

    sections = np.arange(2 * pool_count + 1) << 32
    edges = np.searchsorted(row, sections)
    row_edges = np.searchsorted(row[starts[row_starts]], sections[:-1])
    pools = Table(
        Pool,
        pool_count,
        first=edges[:-1:2],
        first_outside_blocks=edges[1::2],
        stop=edges[2::2],
        first_row=row_edges[::2],
        stop_row=row_edges[1::2],
    )
    # This is about the noise of the items that are chosen most.
    reference = cell_offset = float(np.quantile(noise, min(0.25, 120 / len(noise))))
    if not rule.measure:
        cell_offset = prior_sd**2 / 4
    index = Index(
        rule=selection.RANKING_RULES.index(rule),
        criterion_is_information=rule.measure is not None,
        ogive=rule.measure != "information" or bank.metric == "normal",
        in_batches=rule.in_batches,
        reference=reference,
        cell_offset=cell_offset,
        # The bounds of items outside blocks hold only over smaller cells.
        band_shift=52 - (3 if any_outside_blocks else 1),
        columns_per_sd=10.0 if any_outside_blocks else 5.0 * _crowding(columns, cell_offset),
        zoom=2 if any_outside_blocks else 3,
        kind_count=len(kinds),
        block_count=len(blocks),
        pool_count=pool_count,
        kinds=kinds,
        blocks=blocks,
        rows=rows,
        pools=pools,
        members=members,
    )
    if index.criterion_is_information:
        _find_peaks(index, Region())
    return index, kind_of


@entry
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
            anywhere = Rectangle(noise, noise, -far, far, row.k, row.j, row.c, row.best_z)
            ceiling = max(ceiling, selection.block_bound(index.rule, index, anywhere, origin))
            row.ceiling = ceiling
