"""Put kinds on a shortlist, as the block search meets them."""

from owencat._fast.records import Workspace
from owencat._jit.compiler import kernel
from owencat.cat import selection
from owencat.cat.records import CompiledTest
from owencat.cat.state import State


@kernel
def add_to_shortlist(test: CompiledTest, work: Workspace, state: State, kind: int) -> None:
    """Keep the list in order of bound. Once it is full, its last bound is the one to beat."""
    index, search, shortcuts = test.index, state.search, state.shortcuts
    work.evaluations += 1
    bound = selection.kind_bound(index.rule, test, index.kinds[kind], search.region)
    bound = max(bound + abs(bound) * 2e-7 + 1e-37, -1e38)  # It must still be a bound in 32 bits.
    if bound <= search.to_beat:
        return
    place, shortlist = min(shortcuts.listed, shortcuts.capacity - 1), shortcuts.shortlist
    shortcuts.listed = place + 1
    while place > 0 and shortlist[place - 1].bound < bound:
        shortlist[place].bound = shortlist[place - 1].bound
        shortlist[place].kind = shortlist[place - 1].kind
        place -= 1
    shortlist[place].bound, shortlist[place].kind = bound, kind
    if shortcuts.listed == shortcuts.capacity:
        search.to_beat = shortlist[shortcuts.capacity - 1].bound
