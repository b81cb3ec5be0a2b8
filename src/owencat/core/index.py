"""Arrange the selectable items for the search: kinds, blocks, rows and pools."""

import numpy as np

from owencat.core.arrays import Flags, Floats, Integers
from owencat.core.bank import DICHOTOMOUS, GPCM, GRADED, Bank
from owencat.core.curves import noise_of, pack
from owencat.kernels import records
from owencat.kernels.memory import Table
from owencat.kernels.merit import find_peaks
from owencat.kernels.records import Block, Index, Kind, Pool
from owencat.kernels.tables import Peaks, most_information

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


def build_index(
    bank: Bank,
    items: Integers,
    pool_of: Integers,
    pool_count: int,
    rule: int,
    grid: tuple[int, int] | None,
    prior_sd: float,
) -> tuple[Index, Integers]:
    """The index of these items, and the kind of every item in the bank."""
    members, firsts = _group_twins(bank, items, pool_of)
    sizes = np.diff(firsts, append=len(members))
    heads = members[firsts]
    noise = _noise(bank, heads, rule)
    polytomous = (bank.model[heads] != DICHOTOMOUS) & (rule != records.DIFFICULTY)

    # Each pool has a gridded section and then a polytomous one.
    section = 2 * pool_of[heads].astype(np.int64) + polytomous
    if grid:
        row = _even_bins(-bank.a[heads], grid[0])
    else:
        order = np.lexsort((noise, section))
        new_section = _run_starts(section[order])
        rank = _last_start(new_section | _run_starts(noise[order])) - _last_start(new_section)
        row = np.empty(len(heads), dtype=np.int64)
        row[order] = np.searchsorted(_ROW_STARTS, rank, side="right")
    row = (section << 32) + np.where(polytomous, 0, row)
    order = np.lexsort((np.where(polytomous, noise, bank.b[heads]), row))
    heads, noise, row, section = heads[order], noise[order], row[order], section[order]

    span = bank.d[heads] - bank.c[heads]
    kinds = Table(
        Kind,
        len(heads),
        noise=noise,
        b=bank.b[heads],
        k=bank.c[heads] / span,
        j=(1 - bank.d[heads]) / span,
        c=bank.c[heads],
        item=heads,
        first=firsts[order],
        size=sizes[order],
        polytomous=polytomous[order],
    )
    kind_of = np.full(len(bank), records.NONE, dtype=np.int32)
    kind_of[members] = np.repeat(np.argsort(order), sizes)

    columns = kinds.columns
    if grid:
        column = _even_bins(columns["b"], grid[1])
    else:
        column = (np.arange(len(row)) - _last_start(_run_starts(row))) // _KINDS_PER_BLOCK
    starts = np.flatnonzero(_run_starts(row, column))
    inside = {
        "noise_low": noise,
        "noise_high": noise,
        "b_low": columns["b"],
        "b_high": columns["b"],
    }
    inside |= {name: columns[name] for name in "kjc"}
    blocks = _rectangles(inside, starts, np.append(starts[1:], len(row)))
    row_starts = np.flatnonzero(_run_starts(row[starts]))
    inside = {name: blocks.columns[name] for name in inside}
    rows = _rectangles(inside, row_starts, np.append(row_starts[1:], len(starts)))

    edges = np.searchsorted(section, np.arange(2 * pool_count + 1))
    row_edges = np.searchsorted(section[starts[row_starts]], np.arange(2 * pool_count))
    pools = Table(
        Pool,
        pool_count,
        first=edges[:-1:2],
        ungridded=edges[1::2],
        stop=edges[2::2],
        first_row=row_edges[::2],
        stop_row=row_edges[1::2],
    )
    reference = cell_offset = float(np.quantile(noise, 0.05))
    if rule == records.DIFFICULTY:
        cell_offset = prior_sd**2 / 4
    index = Index(
        rule=rule,
        ogive=rule != records.FISHER or bank.metric == "normal",
        reference=reference,
        cell_offset=cell_offset,
        # Polytomous bounds hold only over smaller cells.
        band_shift=52 - (3 if polytomous.any() else 1),
        columns_per_sd=10.0 if polytomous.any() else 5.0,
        zoom=2 if polytomous.any() else 3,
        kind_count=len(kinds),
        block_count=len(blocks),
        pool_count=pool_count,
        kinds=kinds,
        blocks=blocks,
        rows=rows,
        pools=pools,
        members=members.astype(np.int32),
    )
    find_peaks(index)
    return index, kind_of
