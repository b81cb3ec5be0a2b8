"""What a scoring rule provides."""

from collections.abc import Callable
from dataclasses import dataclass

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline
from owencat.cat.records import Z95, CompiledTest
from owencat.cat.state import State

Pair = Callable[[CompiledTest, Workspace, State], tuple[float, float]]


@dataclass(frozen=True)
class ScoringRule:
    """A way to turn a person's answers into their reported score."""

    name: str
    estimate: Pair
    """A kernel that gives theta and its SE from `state.scored`, which is not empty."""
    interval: Pair
    """A kernel that gives the 95% interval, once `state.score` has its theta, SE and flag."""
    uses_prior: bool
    se_follows_curves: bool
    """Whether the SE can never be lower than the items' own curves allow. If so, it is not worked
    out until they could meet the target."""
    cost: int
    """Roughly how many times as long as `eap` it takes, so that work can be shared out evenly."""
    borrows: bool = False
    """Whether `joint/scores.py` can score several abilities together by this rule."""


@inline
def symmetric_interval(test: CompiledTest, work: Workspace, state: State) -> tuple[float, float]:
    """theta ± 1.96·SE."""
    score = state.score
    return score.theta - Z95 * score.se, score.theta + Z95 * score.se
