"""The item with the most Fisher information at the cut score nearest to the running estimate."""

from dataclasses import replace

from owencat._jit.compiler import kernel
from owencat.cat.records import CompiledTest
from owencat.cat.selection import fisher


@kernel
def _at_nearest_cut(test: CompiledTest, m: float, v: float) -> tuple[float, float]:
    nearest = test.cuts[0]
    for cut in range(1, test.cut_count):
        if abs(test.cuts[cut] - m) < abs(nearest - m):
            nearest = test.cuts[cut]
    return nearest, 0.0


RULE = replace(fisher.RULE, name="cut", aim=_at_nearest_cut)
