"""The exact posterior, by the trapezoid rule on a grid that is checked to be wide and fine enough.

The ability line is cut into CELLS cells, the outer two endless. Summing each answer's highest
log-probability in a cell bounds the posterior there, so no peak can hide in a cell that is
left out. Most posteriors fit a standard lattice, for which each category's values are worked
out once and kept; the rest get a grid of their own.
"""

import math

from owencat.cat.records import (
    CELLS,
    FAR,
    GRID_POINTS,
    Curves,
    Examinee,
    Rules,
    Step,
    Workspace,
)
from owencat.kernels.compiler import inline, kernel
from owencat.kernels.curves import log_probability
from owencat.kernels.memory import Float64s
from owencat.kernels.vectors import (
    WIDTH,
    Vector,
    absolute,
    bit_length,
    exp,
    lanes_above,
    largest,
    load,
    maximum,
    minimum,
    ramp,
    store,
    total,
    with_lane,
)

# The trapezoid rule's error is near exp(−2π²/x), where x is slope × step or curvature × step².
RESOLUTION = 1.3
_NEGLIGIBLE = 20.0  # how far below its peak the log-posterior may be ignored
_HALVINGS = 12
_BLOCK = CELLS  # Sums are kept up to date in blocks of four vectors.
_VALUES = 2 * CELLS  # Workspace.grid holds the cells' bounds, and from here on the values.


@inline
def _log_prior(who: Examinee, theta: Vector) -> Vector:
    return (theta - who.prior_mean) * (theta - who.prior_mean) * (-0.5 / who.prior_variance)


@inline
def _edges(start: float, width: float, cell: int) -> tuple[Vector, Vector]:
    """The ends of WIDTH cells from this one on. Cell 1 begins at `start`."""
    low, high = ramp(start + (cell - 1) * width, width), ramp(start + cell * width, width)
    if cell == 0:
        low = with_lane(low, 0, -FAR)
    if cell == CELLS - WIDTH:
        high = with_lane(high, WIDTH - 1, FAR)
    return low, high


@kernel
def _highest(rules: Rules, answer: Step, low: Vector, high: Vector) -> Vector:
    item = rules.curves.items[answer.item]
    likeliest = minimum(maximum(low, rules.modes[item.first + answer.response]), high)
    return log_probability(rules.curves, item, answer.response, likeliest)


@kernel
def log_likelihood(curves: Curves, who: Examinee, theta: Vector) -> Vector:
    """Of all the person's scored answers."""
    logged = ramp(0.0, 0.0)
    for place in range(who.count):
        answer = who.scored[place]
        logged += log_probability(curves, curves.items[answer.item], answer.response, theta)
    return logged


@inline
def _relevant(bounds: Float64s, floor: float) -> tuple[int, int]:
    """The run of cells outside which the bounds are below `floor`."""
    above = 0
    for cell in range(0, CELLS, WIDTH):
        above |= lanes_above(load(bounds, cell), floor) << cell
    return max(bit_length(above & -above) - 1, 0), bit_length(above)


@kernel
def _summarise(work: Workspace, who: Examinee, peak: float) -> bool:
    """Turn the grid's log-posterior into weights and moments. False if the grid is too coarse."""
    values, count = work.grid + _VALUES, work.grid_count
    values[-1] = 2 * values[0] - values[1]
    values[count] = 2 * values[count - 1] - values[count - 2]
    roughness = ramp(0.0, 0.0)
    for point in range(0, count, WIDTH):
        here = load(values, point)
        bend = absolute(load(values, point - 1) + load(values, point + 1) - here * 2.0)
        # Where there is less mass, a sharper bend does no harm.
        roughness = maximum(roughness, bend * ((here - peak) * (1 / 16) + 1.0))
    mass = first = second = ramp(0.0, 0.0)
    for point in range(0, count, WIDTH):
        weight, offset = exp(load(values, point) - peak), ramp(point - count / 2, 1.0)
        store(values, point, weight)
        mass += weight
        first += weight * offset
        second += weight * offset * offset
    shift = total(first) / total(mass)
    who.theta = work.grid_start + (shift + count / 2) * work.grid_step
    who.se = math.sqrt(max(total(second) / total(mass) - shift * shift, 0.0)) * work.grid_step
    return largest(roughness) <= RESOLUTION


@kernel
def _add_row(rules: Rules, work: Workspace, answer: Step, category: int) -> None:
    curves, points = rules.curves, rules.cell_points
    row = work.rows + work.row_count * CELLS * (points + 1)
    for cell in range(0, CELLS, WIDTH):
        low, high = _edges(rules.lattice_start, rules.cell_width, cell)
        store(row, cell, _highest(rules, answer, low, high))
    step = rules.cell_width / points
    for point in range(0, (CELLS - 2) * points, WIDTH):
        theta = ramp(rules.lattice_start + (point + 0.5) * step, step)
        logged = log_probability(curves, curves.items[answer.item], answer.response, theta)
        store(row, CELLS + points + point, logged)
    work.row_owner[work.row_count] = category
    work.row_count += 1
    work.row_of[category] = work.row_count


@inline
def _find_rows(rules: Rules, work: Workspace, who: Examinee) -> None:
    """Point `answer_rows` at the row of each answer."""
    if work.row_count + who.count > work.row_capacity:
        for row in range(work.row_count):
            work.row_of[work.row_owner[row]] = 0
        work.row_count = 0
    length = CELLS * (rules.cell_points + 1)
    for place in range(who.count):
        answer = who.scored[place]
        category = rules.curves.items[answer.item].first + answer.response
        if not work.row_of[category]:
            _add_row(rules, work, answer, category)
        work.answer_rows[place] = (work.row_of[category] - 1) * length


@kernel
def _catch_up(work: Workspace, who: Examinee, first: int, stop: int) -> None:
    """Bring the person's sums over this range up to date, a _BLOCK at a time."""
    for block in range(first // _BLOCK, (stop + _BLOCK - 1) // _BLOCK):
        sums, done = who.sums + block * _BLOCK, who.summed[block]
        one = two = three = four = ramp(0.0, 0.0)
        if done:
            one, two = load(sums, 0), load(sums, WIDTH)
            three, four = load(sums, 2 * WIDTH), load(sums, 3 * WIDTH)
        for place in range(done, who.count):
            row = work.rows + (block * _BLOCK + work.answer_rows[place])
            one, two = one + load(row, 0), two + load(row, WIDTH)
            three, four = three + load(row, 2 * WIDTH), four + load(row, 3 * WIDTH)
        store(sums, 0, one)
        store(sums, WIDTH, two)
        store(sums, 2 * WIDTH, three)
        store(sums, 3 * WIDTH, four)
        who.summed[block] = who.count


@kernel
def _on_lattice(rules: Rules, work: Workspace, who: Examinee) -> bool:
    points, bounds = rules.cell_points, work.grid
    step = rules.cell_width / points
    if who.count > work.row_capacity or who.steepest * step > RESOLUTION:
        return False
    _find_rows(rules, work, who)
    _catch_up(work, who, 0, CELLS)
    peak = -math.inf
    for cell in range(0, CELLS, WIDTH):
        low, high = _edges(rules.lattice_start, rules.cell_width, cell)
        prior = _log_prior(who, minimum(maximum(low, who.prior_mean), high))
        bound = load(who.sums, cell) + prior
        store(bounds, cell, bound)
        peak = max(peak, largest(bound))
    # The bounds overstate the peak, by an amount that is known only once values are seen.
    first, stop = _relevant(bounds, peak - _NEGLIGIBLE - 4)
    first, stop = max(first, 1), min(stop, CELLS - 1)
    while first < stop:
        work.grid_start = rules.lattice_start + ((first - 1) * points + 0.5) * step
        work.grid_step, work.grid_count = step, (stop - first) * points
        highest = ramp(-math.inf, 0.0)
        _catch_up(work, who, CELLS + first * points, CELLS + stop * points)
        for point in range(0, work.grid_count, WIDTH):
            logged = load(who.sums, CELLS + first * points + point)
            logged += _log_prior(who, ramp(work.grid_start + point * step, step))
            store(work.grid, _VALUES + point, logged)
            highest = maximum(highest, logged)
        peak = largest(highest)
        needed_first, needed_stop = _relevant(bounds, peak - _NEGLIGIBLE)
        # Rows are kept in 32 bits, which blur a log-likelihood that is very far below zero.
        if needed_first == 0 or needed_stop == CELLS or peak < -400 - who.count:
            break
        if needed_first >= first and needed_stop <= stop:
            return _summarise(work, who, peak)
        first, stop = min(first, needed_first), max(stop, needed_stop)
    return False


@kernel
def _support(rules: Rules, work: Workspace, who: Examinee) -> tuple[float, float]:
    """A range outside which the posterior is negligible."""
    curves = rules.curves
    peak = log_likelihood(curves, who, ramp(who.prior_mean, 0.0))[0]
    reach = math.sqrt(2 * (_NEGLIGIBLE + 4 - peak) * who.prior_variance)
    start, end = who.prior_mean - reach, who.prior_mean + reach
    for _ in range(100):
        width = (end - start) / CELLS
        for cell in range(0, CELLS, WIDTH):
            low = ramp(start + cell * width, width)
            high, middle = low + width, low + width / 2
            bound = _log_prior(who, minimum(maximum(low, who.prior_mean), high))
            for place in range(who.count):
                bound += _highest(rules, who.scored[place], low, high)
            store(work.grid, cell, bound)
            if largest(bound) > peak:
                seen = log_likelihood(curves, who, middle) + _log_prior(who, middle)
                peak = max(peak, largest(seen))
        first, stop = _relevant(work.grid, peak - _NEGLIGIBLE - 1e-13 * abs(peak))
        if stop > first:
            start, end = start + first * width, start + stop * width
        if not 0 < stop - first < CELLS * 0.6:
            break
    return start, end


@kernel
def _on_own_grid(rules: Rules, work: Workspace, who: Examinee) -> None:
    curves = rules.curves
    start, end = _support(rules, work, who)
    most = GRID_POINTS - 2 * _VALUES
    count = WIDTH * math.ceil(
        min(max((end - start) * who.steepest / RESOLUTION, 32.0), most) / WIDTH
    )
    while True:
        step = (end - start) / count
        work.grid_start, work.grid_step, work.grid_count = start + step / 2, step, count
        peak = -math.inf
        for point in range(0, count, WIDTH):
            theta = ramp(start + (point + 0.5) * step, step)
            logged = log_likelihood(curves, who, theta) + _log_prior(who, theta)
            store(work.grid, _VALUES + point, logged)
            peak = max(peak, largest(logged))
        if _summarise(work, who, peak) or count == most:
            return
        count = min(2 * count, most)


@kernel
def integrate(rules: Rules, work: Workspace, who: Examinee) -> None:
    """Set theta and se to the posterior mean and SD, and leave its weights in the workspace."""
    if not _on_lattice(rules, work, who):
        _on_own_grid(rules, work, who)


@kernel
def mass_below(work: Workspace, cut: float) -> float:
    """The last integrated posterior's probability below a cut."""
    weights, count = work.grid + _VALUES, work.grid_count
    place = (cut - work.grid_start) / work.grid_step
    if not 1 <= place < count - 2:
        return 1.0 if place >= 1 else 0.0
    last = int(place)
    below = mass = 0.0
    for point in range(count):
        mass += weights[point]
        below = mass if point == last else below
    # Euler–Maclaurin up to the point before the cut, then a cubic through four points for the rest.
    before, at, after, beyond = (
        weights[last - 1],
        weights[last],
        weights[last + 1],
        weights[last + 2],
    )
    third = beyond - 3 * after + 3 * at - before
    slope, bend, t = (after - before) / 2 - third / 6, before - 2 * at + after, place - last
    below += third / 720 - at / 2 - slope / 12
    below += t * (at + t * (slope / 2 + t * (bend / 6 + t * third / 24)))
    return min(max(below / mass, 0.0), 1.0)


@kernel
def quantile(work: Workspace, share: float) -> float:
    """The ability below which the last integrated posterior has this probability."""
    weights, count, mass = work.grid + _VALUES, work.grid_count, 0.0
    for point in range(count):
        mass += weights[point]
    point, below = 0, weights[0]
    while below < share * mass and point < count - 1:
        point += 1
        below += weights[point]
    # That point is within a step of the answer, and bisection finds the rest.
    theta, reach = work.grid_start + point * work.grid_step, work.grid_step
    for _ in range(_HALVINGS):
        reach /= 2
        theta += reach if mass_below(work, theta) < share else -reach
    return theta
