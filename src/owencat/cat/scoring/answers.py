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
def points_of(test: CompiledTest, item: int, response: int) -> float:
    """How far an answer is from the item's low end. A reverse-worded item's low end is its last."""
    curve = test.curves.items[item]
    score = test.curves.scores[curve.first + response]
    return curve.categories - 1 - score if test.roles[item].reverse_worded else score


@inline
def extreme_flag(test: CompiledTest, state: State) -> int:
    """Whether the answers are all at one end."""
    return extreme_among(test, state, 0, state.count)


@inline
def extreme_among(test: CompiledTest, state: State, first: int, stop: int) -> int:
    """The same for a run of the answers."""
    lowest = highest = True
    for place in range(first, stop):
        answer = state.scored[place]
        points = points_of(test, answer.item, answer.response)
        lowest &= points == 0
        highest &= points == test.curves.items[answer.item].categories - 1
        if not (lowest or highest):
            return UNFLAGGED
    return ALL_LOWEST if lowest else ALL_HIGHEST
