"""The curves and the random draws as whole tables, for code outside the step."""

import math

from owencat import models
from owencat._jit.compiler import entry
from owencat._jit.structs import Float64s, Int8s, Key, Struct
from owencat._jit.vectors import WIDTH, load, store
from owencat.cat.chance import ABILITY, RESPONSE, examinee_key, uniform
from owencat.cat.joint.normal import measured
from owencat.models.records import Curves


class Crowd(Struct):
    """A run of simulated people."""

    seed: Key
    first: int
    count: int
    width: int  # how many abilities each has
    abilities: Float64s
    scores: Int8s


class Tabulation(Struct):
    """Each category's ln P and P′/P, at a multiple of WIDTH abilities."""

    count: int
    abilities: Float64s
    logs: Float64s
    slopes: Float64s


@entry
def draw_abilities(crowd: Crowd, normal: bool) -> None:
    """A standard normal (by Box–Muller) or a standard uniform for each ability of each person."""
    for person in range(crowd.count):
        key = examinee_key(crowd.seed, crowd.first + person)
        for ability in range(crowd.width):
            draw = uniform(key, ABILITY, 2 * ability)
            if normal:
                angle = 2 * math.pi * uniform(key, ABILITY, 2 * ability + 1)
                draw = math.sqrt(-2 * math.log(draw)) * math.cos(angle)
            crowd.abilities[person * crowd.width + ability] = draw


@entry
def draw_responses(curves: Curves, crowd: Crowd) -> None:
    """Everyone's answer to every item: the very ones that a simulation would meet."""
    for person in range(crowd.count):
        key = examinee_key(crowd.seed, crowd.first + person)
        scores, theta = crowd.scores + person * curves.count, crowd.abilities + person * crowd.width
        for number in range(curves.count):
            item, draw = curves.items[number], uniform(key, RESPONSE, number)
            ability = measured(curves, number, theta) if curves.dimension_count else theta[0]
            scores[number] = models.respond(item.model, curves, item, ability, draw)


@entry
def tabulate(curves: Curves, table: Tabulation) -> None:
    """Fill the table, a row for each category of each item."""
    for number in range(curves.count):
        item = curves.items[number]
        for category in range(item.categories):
            row = (item.first + category) * table.count
            for point in range(0, table.count, WIDTH):
                theta = load(table.abilities, point)
                logged, slope, _ = models.derivatives(item.model, curves, item, category, theta)
                store(table.logs, row + point, logged)
                store(table.slopes, row + point, slope)
