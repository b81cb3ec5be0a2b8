"""The curves and the random draws as whole tables, for code outside the step."""

import math

from owencat.cat.records import Curves
from owencat.kernels.chance import ABILITY, RESPONSE, examinee_key, uniform
from owencat.kernels.compiler import entry
from owencat.kernels.curves import derivatives, partial_credit_moments, respond, steepness
from owencat.kernels.memory import Float64s, Int8s, Int64s, Key, Struct
from owencat.kernels.vectors import WIDTH, largest, load, maximum, ramp, store

_MOST_POINTS = 2**14


class Crowd(Struct):
    """A run of simulated people."""

    seed: Key
    first: int
    count: int
    abilities: Float64s
    scores: Int8s


class Tabulation(Struct):
    """Each category's ln P and P′/P, at a multiple of WIDTH abilities."""

    count: int
    abilities: Float64s
    logs: Float64s
    slopes: Float64s


class Peaks(Struct):
    """Some items, the range of each one's steps, and the most information that it can give."""

    count: int
    items: Int64s
    low: Float64s
    high: Float64s
    most: Float64s


@entry
def draw_abilities(crowd: Crowd, normal: bool) -> None:
    """A standard normal (by Box–Muller) or a standard uniform for each person."""
    for person in range(crowd.count):
        key = examinee_key(crowd.seed, crowd.first + person)
        draw = uniform(key, ABILITY, 0)
        if normal:
            draw = math.sqrt(-2 * math.log(draw)) * math.cos(2 * math.pi * uniform(key, ABILITY, 1))
        crowd.abilities[person] = draw


@entry
def draw_responses(curves: Curves, crowd: Crowd) -> None:
    """Everyone's answer to every item: the very ones that a simulation would meet."""
    for person in range(crowd.count):
        key = examinee_key(crowd.seed, crowd.first + person)
        scores, ability = crowd.scores + person * curves.count, crowd.abilities[person]
        for item in range(curves.count):
            scores[item] = respond(
                curves, curves.items[item], ability, uniform(key, RESPONSE, item)
            )


@entry
def most_information(curves: Curves, peaks: Peaks) -> None:
    """Bound the Fisher information I of partial credit items, by scanning and I″ ≥ −2I²."""
    for number in range(peaks.count):
        item = curves.items[peaks.items[number]]
        steep = steepness(item)
        most = steep * steep / 4
        # Beyond its outermost steps an item's information soon falls away.
        start, end = peaks.low[number] - 3 / item.slope, peaks.high[number] + 3 / item.slope
        points = (end - start) * steep * 2
        if points < _MOST_POINTS:
            highest = ramp(0.0, 0.0)
            for point in range(0, int(points) + 2, WIDTH):
                theta = ramp(start + point / (2 * steep), 1 / (2 * steep))
                highest = maximum(highest, partial_credit_moments(curves, item, theta)[2])
            most = min(most, largest(highest) * item.slope**2 / (1 - 1 / 64))
        peaks.most[number] = most


@entry
def tabulate(curves: Curves, table: Tabulation) -> None:
    """Fill the table, a row for each category of each item."""
    for number in range(curves.count):
        item = curves.items[number]
        for category in range(item.categories):
            row = (item.first + category) * table.count
            for point in range(0, table.count, WIDTH):
                logged, slope, _ = derivatives(curves, item, category, load(table.abilities, point))
                store(table.logs, row + point, logged)
                store(table.slopes, row + point, slope)
