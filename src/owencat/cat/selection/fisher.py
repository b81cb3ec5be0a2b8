"""The item with the most Fisher information at the running estimate."""

from owencat import models
from owencat._jit.compiler import inline, kernel
from owencat.cat.records import CompiledTest, Index
from owencat.cat.selection.interface import RankingRule, at_running_mean
from owencat.models.records import Kind, Rectangle, Region


@kernel
def _criterion(test: CompiledTest, kind: Kind, m: float, v: float) -> float:
    return models.fisher(kind.model, test.index.curves, kind, m, test.index.reference)


@kernel
def _kind_bound(test: CompiledTest, kind: Kind, region: Region) -> float:
    return models.fisher_bound(kind.model, test.index.curves, kind, region, test.index.reference)


@inline
def _block_bound(index: Index, items: Rectangle, region: Region) -> float:
    return models.fisher_in_block(items.model, index.ogive, items, region, index.reference)


RULE = RankingRule("fisher", "information", at_running_mean, _criterion, _kind_bound, _block_bound)
