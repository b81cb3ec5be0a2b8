"""Content balancing, enemies and passages, kept by looking one item ahead."""

from owencat._jit.compiler import inline, kernel
from owencat.cat.chance import LEVEL, uniform
from owencat.cat.eligibility import passage_length, rule_out
from owencat.cat.records import NONE, CompiledTest
from owencat.cat.state import State

# In the place of one wanted level: any that has room, or any that is short of its minimum.
ANY_LEVEL, OWED_LEVEL = -1, -2


@inline
def owed(test: CompiledTest, state: State) -> int:
    """How many more items the content minimums call for."""
    count, content = 0, state.content
    for level in range(test.level_count):
        if not content.exhausted[level]:
            count += max(test.levels[level].least - content.level_counts[level], 0)
    return count


@inline
def allows(test: CompiledTest, state: State, wanted: int, level: int) -> bool:
    """Whether the next item may come from this level, when `wanted` is asked for."""
    if wanted >= 0:
        return level == wanted
    limit = test.levels[level].least if wanted == OWED_LEVEL else test.levels[level].most
    return (state.content.exhausted[level] == 0) & (state.content.level_counts[level] < limit)


@kernel
def wanted_level(test: CompiledTest, state: State) -> int:
    """The level to draw from. With shares, it is the one farthest behind (Kingsbury & Zara)."""
    content, ahead = state.content, state.shortcuts.ahead
    if ahead.level_at == state.count and not content.closing:
        return ahead.level
    debt = owed(test, state)
    urgent = debt > 0 and (content.closing or debt >= test.max_items - state.count)
    allowed = OWED_LEVEL if urgent else ANY_LEVEL
    if not test.by_share:
        return allowed
    # One number holds the lag, then a random rank for ties, and then the level, so that the
    # highest can be found without a branch.
    farthest, luck = NONE, int(uniform(state.key, LEVEL, state.count) * 2**52)
    for level in range(test.level_count):
        lag = test.levels[level].share * (state.count + 1) - content.level_counts[level]
        luck = (luck * 0x2545F4914F6CDD1D + 1) & (2**62 - 1)
        whole_lag = int(min(max(lag + 2**14, 0.0), 2**15 - 1) * 2**16 + 0.5)
        key = (whole_lag << 32) + (luck >> 50 << 20) + level
        farthest = max(farthest, key | -int(not allows(test, state, allowed, level)))
    return allowed if farthest == NONE else farthest & (2**20 - 1)


@inline
def give_up_levels(test: CompiledTest, state: State, wanted: int) -> None:
    """Note that the wanted levels have no item left for this person."""
    for level in range(test.level_count):
        if allows(test, state, wanted, level):
            state.content.exhausted[level], state.content.any_exhausted = 1, True
            state.shortcuts.ahead.level_at = NONE


@inline
def forget_exhausted(test: CompiledTest, state: State) -> None:
    """Let the levels that were given up be tried again."""
    if state.content.any_exhausted:
        for level in range(test.level_count):
            state.content.exhausted[level] = 0
        state.content.any_exhausted = False


@kernel
def leave_passage(test: CompiledTest, state: State) -> None:
    """Close the open passage. Its other items will not be given."""
    passages, passage = test.passages, state.content.passage
    for place in range(passages.starts[passage], passages.starts[passage + 1]):
        rule_out(test, state, passages.members[place])
    state.content.passage = NONE


@kernel
def note_constraints(test: CompiledTest, state: State, item: int, answered: bool) -> bool:
    """Count a given item against the constraints. Returns whether it is to be scored."""
    content = state.content
    # A resumed attempt does not know which levels were exhausted. So that it takes the same
    # course as a simulated one, every test forgets this at each step.
    forget_exhausted(test, state)
    if test.has_enemies:
        sets, enemies = test.sets_of_item, test.enemy_sets
        for place in range(sets.starts[item], sets.starts[item + 1]):
            own = sets.members[place]
            for other in range(enemies.starts[own], enemies.starts[own + 1]):
                rule_out(test, state, enemies.members[other])
    role = test.roles[item]
    if content.passage != NONE and role.passage != content.passage:
        leave_passage(test, state)
    if role.pretest:
        content.pretests += 1
        return False
    content.level_counts[role.level] += answered
    if role.passage != NONE:
        content.passage_given = answered + (content.passage_given if content.passage != NONE else 0)
        content.passage = role.passage
        if content.passage_given >= passage_length(test, role.passage):
            leave_passage(test, state)
    return answered
