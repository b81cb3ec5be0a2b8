"""Chang and Ying's a-stratified rule: the nearest difficulty, within the current band of slopes."""

from dataclasses import replace

from owencat.cat.selection import difficulty

RULE = replace(difficulty.RULE, name="stratified", stratified=True)
