"""The answers that count toward a score."""

from owencat._jit.compiler import inline
from owencat.cat.records import ALL_HIGHEST, ALL_LOWEST, NONE, UNFLAGGED, CompiledTest
from owencat.cat.state import State


@inline
def clear_score(test: CompiledTest, state: State) -> None:
    """Start with no answers, under the state's prior."""
    score, shortcuts, state.count = state.score, state.shortcuts, 0
    score.estimated_at = score.integrated_at = score.decision = NONE
    score.flag, score.precision_bound, score.steepest = UNFLAGGED, 1 / state.prior.variance, 0.0
    # The cached sums of log-probabilities were another person's.
    shortcuts.rows_found = 0
    for part in range(test.cell_points + 1):
        shortcuts.summed[part] = 0


@inline
def add_to_score(test: CompiledTest, state: State, item: int, response: int) -> None:
    """Count an answer toward the reported score."""
    answer, curve = state.scored[state.count], test.curves.items[item]
    answer.item, answer.response = item, response
    state.count += 1
    state.score.precision_bound += curve.most_curvature
    state.score.steepest = max(state.score.steepest, curve.steepness)


@inline
def extreme_flag(test: CompiledTest, state: State) -> int:
    """Whether the answers are all at one end. A reverse-worded item's lowest is its last."""
    lowest = highest = True
    for place in range(state.count):
        answer = state.scored[place]
        top = test.curves.items[answer.item].categories - 1
        rank = top - answer.response if test.roles[answer.item].reverse_worded else answer.response
        lowest &= rank == 0
        highest &= rank == top
        if not (lowest or highest):
            return UNFLAGGED
    return ALL_LOWEST if lowest else ALL_HIGHEST
