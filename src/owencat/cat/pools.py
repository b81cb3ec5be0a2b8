"""The best item of the pools that may be drawn from, each searched in the quickest way allowed."""

from owencat._fast.records import Workspace
from owencat._fast.shortlists import search_shortlists
from owencat._jit.compiler import inline, kernel
from owencat.cat.balancing import allows
from owencat.cat.eligibility import is_closed
from owencat.cat.records import FULL, NONE, RAPID, CompiledTest
from owencat.cat.search import begin_search, scan, search_blocks, try_kind
from owencat.cat.state import State

_SPARSE = 16  # A record with under 1/16 of the bank is quicker to read through than to search.
_FEW_KINDS = 2


@inline
def best_item(test: CompiledTest, work: Workspace, state: State) -> int:
    """The best item of a test that has no constraints, or NONE if there is none left."""
    ahead = state.shortcuts.ahead  # In a study, the lanes may have done this search already.
    if ahead.pool != NONE and ahead.item != NONE:
        return ahead.item
    begin_search(test, state)
    _search_pool(test, work, state, 0)
    return state.search.item


@inline
def current_stratum(test: CompiledTest, state: State) -> int:
    """The band of slopes whose turn it is."""
    if test.strata == 1:
        return 0
    return min(state.count * test.strata // test.max_items, test.strata - 1)


@kernel
def best_in_pools(
    test: CompiledTest, work: Workspace, state: State, wanted: int, direction: int, to_beat: float
) -> int:
    """A direction's best item in the allowed levels, from the current stratum if that has one.

    It is NONE if no item's criterion reaches `to_beat`. A bank of one ability has the direction 0.
    """
    begin_search(test, state)
    state.search.to_beat, current = to_beat, current_stratum(test, state)
    first, stop = (wanted, wanted + 1) if wanted >= 0 else (0, test.level_count)
    for turn in range(test.strata):
        stratum = current + turn if current + turn < test.strata else test.strata - 1 - turn
        for level in range(first, stop):
            if allows(test, state, wanted, level):
                pool = (direction * test.level_count + level) * test.strata + stratum
                _search_pool(test, work, state, pool)
        if state.search.item != NONE:
            break
    return state.search.item


@kernel
def _search_pool(test: CompiledTest, work: Workspace, state: State, number: int) -> None:
    """Improve on the search's best item, from one pool, in the quickest way that is allowed."""
    pool, ahead = test.index.pools[number], state.shortcuts.ahead
    if ahead.pool == number and state.search.item == NONE:
        state.search.to_beat, state.search.item = ahead.criterion, ahead.item
    elif test.search == FULL or pool.stop - pool.first <= _FEW_KINDS:
        scan(test, work, state, pool.first, pool.stop)
    elif NONE < state.eligibility.record_length < (pool.stop - pool.first) // _SPARSE:
        _search_record(test, work, state, number)
    elif test.search != RAPID or not search_shortlists(test, work, state, number):
        search_blocks(test, work, state, pool)


@kernel
def _search_record(test: CompiledTest, work: Workspace, state: State, pool: int) -> None:
    """In a replay, look only at the items that the person answered."""
    for place in range(state.eligibility.record_length):
        role = test.roles[state.eligibility.on_record[place]]
        if role.kind != NONE and role.pool == pool and not is_closed(state, role.kind):
            try_kind(test, work, state, role.kind)
