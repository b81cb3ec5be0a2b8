"""Arrange the selectable items for the search: kinds, blocks, rows and pools."""

import math

import numpy as np

from owencat.cat import records
from owencat.cat.bank import DICHOTOMOUS, GPCM, GRADED, Bank
from owencat.cat.curves import noise_of, pack
from owencat.cat.records import Block, Index, Kind, Pool
from owencat.common.arrays import Flags, Floats, Integers
from owencat.kernels.memory import Table
from owencat.kernels.merit import find_peaks
from owencat.kernels.tables import Peaks, most_information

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


def _group_twins(bank: Bank, items: Integers, pool_of: Integers) -> tuple[Integers, Integers]:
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


def _noise(bank: Bank, items: Integers, rule: int) -> Floats:
    """For polytomous items, a value such that 1/(noise + v) caps the gain."""
    if rule == records.DIFFICULTY:
        return np.ones(len(items))
    packed, model = pack(bank).items.columns, bank.model[items]
    own = noise_of(packed["slope"][items])
    noise: Floats = packed["noise"][items]
    if rule == records.FISHER:
        noise = own * np.where((model == GRADED) & (bank.metric != "normal"), 3, 1)
    if len(credit := items[model == GPCM]):
        steps, most = bank.thresholds[credit], np.empty(len(credit))
        peaks = Peaks(count=len(credit), items=credit.astype(np.int64), most=most)
        peaks.set(low=np.nanmin(steps, axis=1), high=np.nanmax(steps, axis=1))
        most_information(pack(bank), peaks)
        noise[model == GPCM] = noise_of(np.sqrt(most))
    return noise


def _even_bins(values: Floats, count: int) -> Integers:
    span = np.ptp(values) or 1.0
    return np.asarray(np.minimum((values - values.min()) / span * count, count - 1), dtype=np.int64)


def _rectangles(inside: dict[str, Floats], starts: Integers, stops: Integers) -> Table[Block]:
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
    bank: Bank, items: Integers, pool_of: Integers, rule: int, grid: Grid
) -> tuple[Table[Kind], Integers, Integers]:
    """The kinds in order of search, their members, and each one's section and row as one number."""
    members, firsts = _group_twins(bank, items, pool_of)
    heads = members[firsts]
    noise = _noise(bank, heads, rule)
    polytomous = (bank.model[heads] != DICHOTOMOUS) & (rule != records.DIFFICULTY)
    # Each pool has a gridded section and then a polytomous one.
    row = 2 * pool_of[heads].astype(np.int64) + polytomous
    row = (row << 32) + np.where(polytomous, 0, _rows(bank.a[heads], noise, row, grid))
    order = np.lexsort((np.where(polytomous, noise, bank.b[heads]), row))

    heads, kinds = heads[order], Table(Kind, len(heads), noise=noise[order])
    columns = kinds.columns
    columns["item"], columns["b"], columns["c"] = heads, bank.b[heads], bank.c[heads]
    span = bank.d[heads] - columns["c"]
    columns["k"], columns["j"] = columns["c"] / span, (1 - bank.d[heads]) / span
    columns["first"], columns["size"] = firsts[order], np.diff(firsts, append=len(members))[order]
    columns["polytomous"] = polytomous[order]
    return kinds, members, row[order]


def _kind_of(kinds: Table[Kind], members: Integers, items: int) -> Integers:
    kind_of = np.full(items, records.NONE, dtype=np.int32)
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
    rule: int,
    grid: Grid,
    prior_sd: float,
) -> tuple[Index, Integers]:
    """The index of these items, and the kind of every item in the bank."""
    kinds, members, row = _kinds(bank, items.astype(np.int32), pool_of, rule, grid)
    kind_of, columns = _kind_of(kinds, members, len(bank)), kinds.columns
    noise, polytomous = columns["noise"], columns["polytomous"]
    if grid:
        column = _even_bins(columns["b"], grid[1])
    else:
        column = (np.arange(len(row)) - _last_start(_run_starts(row))) // _KINDS_PER_BLOCK
    starts = np.flatnonzero(_run_starts(row, column))
    inside = {name: columns[name] for name in "kjc"}
    inside |= {f"{name}_{end}": columns[name] for name in ("noise", "b") for end in ("low", "high")}
    blocks = _rectangles(inside, starts, np.append(starts[1:], len(row)))
    row_starts = np.flatnonzero(_run_starts(row[starts]))
    inside = {name: blocks.columns[name] for name in inside}
    rows = _rectangles(inside, row_starts, np.append(row_starts[1:], len(starts)))

    sections = np.arange(2 * pool_count + 1) << 32
    edges = np.searchsorted(row, sections)
    row_edges = np.searchsorted(row[starts[row_starts]], sections[:-1])
    pools = Table(
        Pool,
        pool_count,
        first=edges[:-1:2],
        ungridded=edges[1::2],
        stop=edges[2::2],
        first_row=row_edges[::2],
        stop_row=row_edges[1::2],
    )
    # The noise of the items that are chosen most.
    reference = cell_offset = float(np.quantile(noise, min(0.25, 120 / len(noise))))
    if rule == records.DIFFICULTY:
        cell_offset = prior_sd**2 / 4
    index = Index(
        rule=rule,
        ogive=rule != records.FISHER or bank.metric == "normal",
        reference=reference,
        cell_offset=cell_offset,
        # Polytomous bounds hold only over smaller cells.
        band_shift=52 - (3 if polytomous.any() else 1),
        columns_per_sd=10.0 if polytomous.any() else 5.0 * _crowding(columns, cell_offset),
        zoom=2 if polytomous.any() else 3,
        kind_count=len(kinds),
        block_count=len(blocks),
        pool_count=pool_count,
        kinds=kinds,
        blocks=blocks,
        rows=rows,
        pools=pools,
        members=members,
    )
    find_peaks(index)
    return index, kind_of
