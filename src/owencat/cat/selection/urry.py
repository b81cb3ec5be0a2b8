"""Urry's (1971) rule: the item with the least β/(1 + c·Φ(z)) (his eq. 15).

It is Owen's rule for an item without a floor, and so for every polytomous item.
"""

from owencat import models
from owencat._jit.compiler import kernel
from owencat.cat.records import CompiledTest, Index
from owencat.cat.selection.interface import RankingRule, at_running_estimate
from owencat.models.dichotomous import gain_at, rectangle_bound, rectangle_of, standardized, z_range
from owencat.models.distributions import normal
from owencat.models.records import Kind, Rectangle, Region


@kernel
def _criterion(test: CompiledTest, kind: Kind, m: float, v: float) -> float:
    if kind.c == 0:
        return models.gain(kind.model, test.index.curves, kind, m, v, test.index.reference)
    z, factor = standardized(kind.b, kind.noise, m, v, test.index.reference)
    return gain_at(True, z, kind.k, kind.j, factor * (1 + kind.c * normal(z)[2]))


@kernel
def _block_bound(index: Index, items: Rectangle, region: Region) -> float:
    if items.c == 0:
        return models.gain_in_block(items.model, items, region, index.reference)
    highest_z = z_range(items, region)[1]
    return rectangle_bound(True, items, region, index.reference, 1 + items.c * normal(highest_z)[2])


@kernel
def _kind_bound(test: CompiledTest, kind: Kind, region: Region) -> float:
    if kind.c == 0:
        return models.gain_bound(kind.model, test.index.curves, kind, region, test.index.reference)
    return _block_bound(test.index, rectangle_of(kind), region)


RULE = RankingRule("urry-1971", "gain", at_running_estimate, _criterion, _kind_bound, _block_bound)
