"""The item whose difficulty is nearest to the running estimate."""

from owencat._jit.compiler import inline
from owencat.cat.records import CompiledTest, Index
from owencat.cat.selection.interface import RankingRule, at_running_mean
from owencat.models.dichotomous import rectangle_of
from owencat.models.interface import padded
from owencat.models.records import Kind, Rectangle, Region


@inline
def _criterion(test: CompiledTest, kind: Kind, m: float, v: float) -> float:
    return -abs(kind.b - m)


@inline
def _block_bound(index: Index, items: Rectangle, region: Region) -> float:
    return padded(-max(items.b_low - region.m_high, region.m_low - items.b_high, 0.0))


@inline
def _kind_bound(test: CompiledTest, kind: Kind, region: Region) -> float:
    return _block_bound(test.index, rectangle_of(kind), region)


RULE = RankingRule("difficulty", None, at_running_mean, _criterion, _kind_bound, _block_bound)
