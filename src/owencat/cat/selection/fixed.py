"""The next item of a fixed form."""

from owencat._jit.compiler import inline, kernel
from owencat.cat.eligibility import preferred
from owencat.cat.joint.turns import may_come_next
from owencat.cat.records import NONE, CompiledTest
from owencat.cat.selection.interface import ListRule
from owencat.cat.state import State


@kernel
def _draw(test: CompiledTest, state: State, wanted: int) -> int:
    for place in range(test.form_length):
        item = test.form[place]
        if preferred(test, state, item) and may_come_next(test, state, wanted, item):
            return item
    return NONE


@inline
def _priority(state: State, item: int, place: int) -> float:
    return -float(place)


RULE = ListRule("fixed", _draw, _priority, in_order=True)
