"""The selection rules. Each is one module that fills in one of the classes in `interface`.

The kernels below take a rule's code first, which is its place in its own list.
"""

from owencat._jit.compiler import switch
from owencat.cat.selection import cut, difficulty, fisher, fixed, owen, random, stratified, urry
from owencat.cat.selection.interface import ListRule, RankingRule

_LISTED: tuple[RankingRule | ListRule, ...] = (
    owen.RULE,
    urry.RULE,
    fisher.RULE,
    difficulty.RULE,
    stratified.RULE,
    cut.RULE,
    random.RULE,
    fixed.RULE,
)

RULES = {rule.name: rule for rule in _LISTED}
RANKING_RULES = [rule for rule in _LISTED if isinstance(rule, RankingRule)]
LIST_RULES = [rule for rule in _LISTED if isinstance(rule, ListRule)]

aim = switch([rule.aim for rule in RANKING_RULES])
criterion = switch([rule.criterion for rule in RANKING_RULES])
kind_bound = switch([rule.kind_bound for rule in RANKING_RULES])
block_bound = switch([rule.block_bound for rule in RANKING_RULES])
draw = switch([rule.draw for rule in LIST_RULES])
priority = switch([rule.priority for rule in LIST_RULES])
