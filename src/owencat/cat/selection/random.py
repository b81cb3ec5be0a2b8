"""Any item, at random."""

from owencat._jit.compiler import inline, kernel
from owencat.cat.chance import ITEM, uniform
from owencat.cat.eligibility import preferred
from owencat.cat.joint.turns import may_come_next
from owencat.cat.records import NONE, CompiledTest
from owencat.cat.selection.interface import ListRule
from owencat.cat.state import State

_TRIES = 16


@kernel
def _draw(test: CompiledTest, state: State, wanted: int) -> int:
    for attempt in range(_TRIES):
        share = uniform(state.key, ITEM, state.steps * _TRIES + attempt)
        item = test.form[int(share * test.form_length)]
        if may_come_next(test, state, wanted, item) and preferred(test, state, item):
            return item
    # Few items are left, so each of them gets a draw of its own and the lowest wins.
    chosen, lowest = NONE, 2.0
    for place in range(test.form_length):
        item = test.form[place]
        if preferred(test, state, item) and may_come_next(test, state, wanted, item):
            draw = uniform(state.key, ITEM, -1 - item - state.steps * test.curves.count)
            if draw < lowest:
                chosen, lowest = item, draw
    return chosen


@inline
def _priority(state: State, item: int, place: int) -> float:
    return uniform(state.key, ITEM, -1 - item)


RULE = ListRule("random", _draw, _priority, in_order=False)
