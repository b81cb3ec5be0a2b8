"""What a selection rule provides. Most rank items by a criterion, and two draw from a list."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from owencat._jit.compiler import inline
from owencat.cat.records import CompiledTest, Index
from owencat.cat.state import State
from owencat.models.records import Kind, Rectangle, Region


@dataclass(frozen=True)
class RankingRule:
    """A rule that takes the item with the highest criterion. Its functions are kernels.

    The searches skip items by the two bounds. A bound of infinity is always right, but slow.
    """

    name: str
    measure: Literal["gain", "information"] | None
    """Give None, and the search relies on the two bounds alone. `Kind.noise` is then always 1, so
    take the slope from `test.index.curves`. Name one of the item models' two measures only if
    the criterion is that measure, or that measure with a weight that `block_bound` allows for, as
    in `urry.py`. The search then also skips items by the most that the measure can be."""
    aim: Callable[[CompiledTest, float, float], tuple[float, float]]
    """The (m, v) at which items are judged, given the running estimate's."""
    criterion: Callable[[CompiledTest, Kind, float, float], float]
    """Of one kind of item at (m, v). Higher is better."""
    kind_bound: Callable[[CompiledTest, Kind, Region], float]
    """The kind's criterion is no higher anywhere in the region."""
    block_bound: Callable[[Index, Rectangle, Region], float]
    """The same for all items in a rectangle."""
    stratified: bool = False
    """Whether the test passes through bands of slope, the flattest first."""
    in_batches: bool = False
    """Whether the criterion is exactly the model's gain, which lanes can work out in vectors."""


@dataclass(frozen=True)
class ListRule:
    """A rule that draws from the list of usable items, whatever the answers were."""

    name: str
    draw: Callable[[CompiledTest, State, int], int]
    """A kernel that gives a preferred item from the wanted content level, or NONE."""
    priority: Callable[[State, int, int], float]
    """A kernel that ranks an item, given its place too, where the choice is among a few."""
    in_order: bool
    """Whether a shadow test ranks the items by their places in the list. If not, it ranks them at
    random. It uses neither kernel."""


@inline
def at_running_estimate(test: CompiledTest, m: float, v: float) -> tuple[float, float]:
    """The `aim` of a rule that allows for the doubt about ability."""
    return m, v


@inline
def at_running_mean(test: CompiledTest, m: float, v: float) -> tuple[float, float]:
    """The `aim` of a rule that takes the running mean for the person's ability."""
    return m, 0.0
