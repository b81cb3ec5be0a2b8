"""Exposure control by item eligibility, driven by the counts so far.

Before a round of r examinees, with n tested already, an item that has been seen `load` times
has room for cap·(n + r) − load more. It is open to each of the r with that chance over r, so
it cannot be expected to pass the cap, whoever comes. There is nothing to tune.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from owencat.cat.constraints import Constraints, Level
from owencat.cat.design import Design
from owencat.common.arrays import Integers
from owencat.common.errors import InputError

_ROUNDS_PER_CAP = 16  # A round can add at most 1/16 of an item's allowance.


class Ledger:
    """How many people have been tested, and how many have seen each item."""

    def __init__(self, items: int) -> None:
        self.examinees = 0
        self.loads: NDArray[np.int64] = np.zeros(items, dtype=np.int64)

    def add(self, people: int, items: Integers, given: Integers) -> None:
        """Count more people, and how many of them saw each of these items."""
        self.examinees += people
        self.loads[items] += given


def round_size(cap: float, tested: int) -> int:
    """How many people may be tested on the same counts."""
    return max(1, int(tested * cap / _ROUNDS_PER_CAP))


def people_before(cap: float, size: int) -> int:
    """How many have been tested when rounds reach this size."""
    return math.ceil(size * _ROUNDS_PER_CAP / cap)


def allowance(cap: float, tested: int) -> float:
    """The load that an item may reach in the next round, less three SDs of that round's luck."""
    people = round_size(cap, tested)
    return cap * (tested + people) - 1.5 * (math.sqrt(people) - 1)


def lowest_cap(constraints: Constraints, design: Design, length: float) -> float:
    """The lowest cap that tests of this mean length leave room for."""
    exempt = constraints.first_item is not None
    lowest = (length - exempt) / max(len(constraints.form) - exempt, 1)
    for levels in constraints.content.values():
        lowest = max(lowest, _lowest_for_levels(levels, length))
    if design.passage_items and constraints.passages:
        lowest = max(lowest, _lowest_for_passages(constraints, design.passage_items, length))
    return lowest


def _lowest_for_levels(levels: Sequence[Level], length: float) -> float:
    sizes = np.array([level.items.sum() for level in levels])
    needs = np.array([max(level.quota.min, (level.quota.share or 0) * length) for level in levels])
    most = np.array([math.inf if level.quota.max is None else level.quota.max for level in levels])
    cap = float((needs / np.maximum(sizes, 1)).max())
    # Levels held to their maximum leave the rest of the test to the others.
    for _ in levels:
        free = cap * sizes < most
        if sizes[free].any():
            cap = max(cap, (length - most[~free].sum()) / sizes[free].sum())
    return cap


def _lowest_for_passages(constraints: Constraints, most: int, length: float) -> float:
    """A passage opens as one, so only the items given from it count as room."""
    spare = sum(max(len(passage) - most, 0) for passage in constraints.passages)
    return length / (len(constraints.form) - spare)


def check_cap(cap: float, lowest: float) -> None:
    """Refuse a cap below the lowest feasible one."""
    if cap < lowest - 1e-12:
        digits = 2 - math.floor(math.log10(lowest))
        feasible = min(math.ceil(lowest * 10**digits - 1e-9) / 10**digits, 1.0)
        raise InputError(
            f"the bank cannot meet max_exposure {cap:g}: the lowest feasible cap for this design "
            f"is {feasible:g}. Raise the cap, shorten the test or add items"
        )
