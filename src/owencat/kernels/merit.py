"""How good an item is under each rule, and how good any item in a region could be.

Higher is better. Under Owen's rule the merit is (v + reference)/(2πvβ); the factor is the same
for all items. docs/method.md proves the bounds.
"""

import math

from owencat.cat.records import (
    DIFFICULTY,
    FISHER,
    GPCM,
    OWEN,
    URRY,
    Bench,
    Block,
    Index,
    Kind,
    Query,
    Rules,
    Workspace,
)
from owencat.kernels.compiler import entry, inline, kernel
from owencat.kernels.curves import information, steepness
from owencat.kernels.links import (
    LOG_ROOT_TWO_PI,
    TAIL,
    areas,
    hazard_excess,
    if_near,
    near_normal,
    normal,
)
from owencat.kernels.owen import integrable, mean_information, polytomous_gain, standard_scale
from owencat.kernels.vectors import WIDTH, Floating, load, ramp, store

_TINY = -500.0
_INTEGRATION_MARGIN = 1 + 1e-5


@kernel
def _tail_merit(ogive: bool, z: float, k: float, j: float, factor: float) -> float:
    """The merit far out. Where it would underflow, its (negative) logarithm keeps the order."""
    x = abs(z)
    small, large = (k, j) if z > 0 else (j, k)
    log_density = -0.5 * x * x - LOG_ROOT_TWO_PI if ogive else -x
    tail_ratio = 1 / (x + hazard_excess(x)) if ogive else 1.0
    tail = math.exp(log_density) * tail_ratio
    if small > 0:
        logged = 2 * log_density - math.log(small + tail)
    else:
        logged = log_density - math.log(tail_ratio)
    logged += math.log(factor / (large + 1 - tail))
    return math.exp(logged) if logged > _TINY else logged


@inline
def _near_merit(
    areas: tuple[Floating, Floating, Floating], k: Floating, j: Floating, factor: Floating
) -> Floating:
    """factor × F′(z)²/((k + F(−z))(j + F(z)))."""
    return factor * areas[0] * areas[0] / ((k + areas[1]) * (j + areas[2]))


@inline
def _shaped(ogive: bool, z: float, k: float, j: float, factor: float) -> float:
    if abs(z) >= (TAIL if ogive else 40.0):
        return _tail_merit(ogive, z, k, j, factor)
    return _near_merit(areas(ogive, z), k, j, factor)


@kernel
def _polytomous_gain(rules: Rules, kind: Kind, m: float, v: float) -> float:
    item = rules.curves.items[kind.item]
    if rules.index.rule == FISHER:
        return information(rules.curves, item, ramp(m, 0.0))[0][0]
    # The searches skip items by this cap, so an inexact integral must not be let past it.
    return min(polytomous_gain(rules.curves, item, m, v), _INTEGRATION_MARGIN / (kind.noise + v))


@inline
def merit(rules: Rules, kind: Kind, m: float, v: float) -> float:
    """One kind's merit for a person at N(m, v)."""
    index = rules.index
    if index.rule == DIFFICULTY:
        return -abs(kind.b - m)
    if kind.polytomous:
        return _polytomous_gain(rules, kind, m, v) * (v + index.reference)
    inverse, scale = standard_scale(kind.noise, v)
    z, factor = (kind.b - m) * scale, (v + index.reference) * inverse
    if index.rule == URRY:
        factor *= 1 + kind.c * normal(z)[2]
    return _shaped(index.ogive, z, kind.k, kind.j, factor)


@inline
def lay_kind(bench: Bench, place: int, kind: Kind, m: float, v: float) -> None:
    """Put a kind on the bench, for `weigh_bench`."""
    bench.gap[place] = math.inf if kind.polytomous else kind.b - m
    bench.noise[place], bench.variance[place] = kind.noise, v
    bench.k[place], bench.j[place] = kind.k, kind.j


@inline
def weigh_bench(index: Index, bench: Bench, count: int) -> None:
    """`merit` under Owen's rule, to the last bit, for many usual kinds at once. Others get NaN."""
    for place in range(0, count, WIDTH):
        values = ramp(math.nan, 0.0)
        if index.rule == OWEN:
            v, k, j = load(bench.variance, place), load(bench.k, place), load(bench.j, place)
            inverse, scale = standard_scale(load(bench.noise, place), v)
            z, factor = load(bench.gap, place) * scale, (v + index.reference) * inverse
            values = if_near(z, _near_merit(near_normal(z), k, j, factor))
        store(bench.merit, place, values)


@inline
def padded(bound: float) -> float:
    """A bound with room for rounding, so that it never hides a tie."""
    return bound + abs(bound) * 1e-9 + 1e-290


@inline
def most_factor(index: Index, query: Query, noise: float) -> float:
    """The most that (v + reference)/R can be, for items with at least this noise."""
    v = query.v_high if noise > index.reference else query.v_low
    return (v + index.reference) / (v + noise)


@kernel
def _bound(
    index: Index,
    query: Query,
    noise_low: float,
    noise_high: float,
    b_low: float,
    b_high: float,
    k: float,
    j: float,
    c: float,
    peak: float,
) -> float:
    below, above = b_low - query.m_high, b_high - query.m_low
    if index.rule == DIFFICULTY:
        return padded(-max(below, -above, 0.0))
    least, most = noise_low + query.v_low, noise_high + query.v_high
    z_low = below / math.sqrt(least if below < 0 else most)
    z_high = above / math.sqrt(least if above > 0 else most)
    factor = most_factor(index, query, noise_low)
    if index.rule == URRY:
        factor *= 1 + c * normal(z_high)[2]
    return padded(_shaped(index.ogive, min(max(peak, z_low), z_high), k, j, factor))


@inline
def block_bound(index: Index, query: Query, block: Block, b_low: float, b_high: float) -> float:
    """No kind in the block with b in this range can do better, anywhere in the query's range."""
    low, high = block.noise_low, block.noise_high
    return _bound(index, query, low, high, b_low, b_high, block.k, block.j, block.c, block.peak)


@kernel
def _partial_credit_bound(rules: Rules, query: Query, kind: Kind) -> float:
    """By van Trees's inequality, from the item's mean information at the corners."""
    item, most = rules.curves.items[kind.item], 1 / kind.noise
    in_m = 1 - most * (query.m_high - query.m_low) ** 2 / 4
    in_v = 1 - 4 * (most * (query.v_high - query.v_low)) ** 2
    if min(in_m, in_v) <= 0 or not integrable(item, query.v_high):
        return math.inf
    highest = 0.0
    for corner in range(4 if query.v_high > query.v_low else 2):
        m = query.m_high if corner & 1 else query.m_low
        v = query.v_high if corner & 2 else query.v_low
        highest = max(highest, mean_information(rules.curves, item, m, v))
    return most_factor(rules.index, query, 1 / min(highest / (in_m * in_v) + 1e-7 * most, most))


@kernel
def _graded_bound(rules: Rules, query: Query, kind: Kind) -> float:
    """A gain can bend downward only so fast, so it cannot rise far above the corners' values."""
    index, item = rules.index, rules.curves.items[kind.item]
    width, height = query.m_high - query.m_low, query.v_high - query.v_low
    low = high = 0.0
    for m in (query.m_low, query.m_high):
        low = max(low, _polytomous_gain(rules, kind, m, query.v_low))
        high = max(high, _polytomous_gain(rules, kind, m, query.v_high) if height else low)
    if index.rule == FISHER:
        slack = steepness(item) ** 4 * width * width * (1.5 if rules.curves.ogive else 0.5)
    else:
        spread = query.v_low + item.noise
        relative = width * width / spread + (height / spread) ** 2
        if not relative < 0.03:
            return math.inf
        # The bend is at most 8 in standard units, and less for an item that explains little.
        root = math.sqrt(min(max(low, high) * spread + 2 * relative, 1.0))
        slack = (relative * (1.1 * root + 0.53) + 1e-6) / spread
    ends = max(
        (low + slack) * (query.v_low + index.reference),
        (high + slack) * (query.v_high + index.reference),
    )
    return ends + max(low - high, 0.0) * height / 4


@inline
def polytomous_cap(index: Index, query: Query, kind: Kind) -> float:
    """What the kind cannot pass at any ability."""
    return padded(most_factor(index, query, kind.noise)) * _INTEGRATION_MARGIN


@kernel
def kind_bound(rules: Rules, work: Workspace, query: Query, kind: Kind) -> float:
    """The kind cannot do better, anywhere in the query's range."""
    work.evaluations += 1
    if not kind.polytomous:
        noise, b = kind.noise, kind.b
        return _bound(rules.index, query, noise, noise, b, b, kind.k, kind.j, kind.c, kind.peak)
    if rules.curves.items[kind.item].model == GPCM:
        bound = _partial_credit_bound(rules, query, kind)
    else:
        bound = _graded_bound(rules, query, kind)
    return min(polytomous_cap(rules.index, query, kind), padded(bound) * _INTEGRATION_MARGIN)


@kernel
def best_z(ogive: bool, k: float, j: float) -> float:
    """Where the merit peaks, by Newton–Raphson. Vale & Weiss's M is m + z·√R."""
    z = 0.0
    for _ in range(50):
        density, above, below = areas(ogive, z)
        lean, lean_slope = (-z, -1.0) if ogive else (above - below, -2 * density)
        right, wrong = density / (k + above), density / (j + below)
        slope = wrong - right - 2 * lean
        bend = lean * (wrong - right) - right * right - wrong * wrong - 2 * lean_slope
        z -= slope / bend
        if abs(slope) < 1e-9:
            break
    return z


@entry
def find_peaks(index: Index) -> None:
    """Fill in the `peak` of every kind, block and row, and the rows' ceilings."""
    k = j = peak = -1.0
    for number in range(index.kind_count):
        kind = index.kinds[number]
        if kind.k != k or kind.j != j:
            k, j, peak = kind.k, kind.j, best_z(index.ogive, kind.k, kind.j)
        kind.peak = peak
    for number in range(index.block_count):
        block = index.blocks[number]
        block.peak = best_z(index.ogive, block.k, block.j)
    for number in range(index.pool_count):
        pool, ceiling = index.pools[number], 0.0
        for place in range(pool.stop_row - 1, pool.first_row - 1, -1):
            row = index.rows[place]
            row.peak = best_z(index.ogive, row.k, row.j)
            bonus = 1 + row.c if index.rule == URRY else 1.0
            ceiling = max(ceiling, _shaped(index.ogive, row.peak, row.k, row.j, bonus))
            row.ceiling = padded(ceiling)
