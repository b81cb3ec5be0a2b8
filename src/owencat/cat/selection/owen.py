"""Owen's rule: the item that leaves the least expected posterior variance.

That variance is v·(1 − 1/(2πβ)), so the best item has the least β (Vale & Weiss eq. 4), and the
highest gain I = 1/(2π·v·β).
"""

from owencat import models
from owencat._jit.compiler import inline, kernel
from owencat.cat.records import CompiledTest, Index
from owencat.cat.selection.interface import RankingRule, at_running_estimate
from owencat.models.records import Kind, Rectangle, Region


@inline
def _criterion(test: CompiledTest, kind: Kind, m: float, v: float) -> float:
    return models.gain(kind.model, test.index.curves, kind, m, v, test.index.reference)


@kernel
def _kind_bound(test: CompiledTest, kind: Kind, region: Region) -> float:
    return models.gain_bound(kind.model, test.index.curves, kind, region, test.index.reference)


@inline
def _block_bound(index: Index, items: Rectangle, region: Region) -> float:
    return models.gain_in_block(items.model, items, region, index.reference)


RULE = RankingRule(
    "owen", "gain", at_running_estimate, _criterion, _kind_bound, _block_bound, in_batches=True
)
