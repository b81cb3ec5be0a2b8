"""What a stopping rule provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from owencat._fast.records import Workspace
from owencat._jit.structs import Float64s
from owencat.cat.records import CompiledTest
from owencat.cat.state import State

if TYPE_CHECKING:
    from owencat.cat.design import Design


@dataclass(frozen=True)
class StoppingRule:
    """A reason for a test to end before its full length."""

    reason: str
    """The result's `stop`. Saved attempts hold it, so it must not change."""
    words: str
    """The reason as a report gives it."""
    parameters: Callable[["Design"], tuple[float, ...] | None]
    """The numbers that the rule takes from a design, or None if it is not in force there."""
    is_met: Callable[[CompiledTest, Workspace, State, Float64s], bool]
    """A kernel, whose last argument holds those numbers."""
    after_choice: bool = False
    """Whether the rule is asked only once the next item has been found, as `state.pending`."""
    by_ability: bool = False
    """Whether, in a battery, it looks at each ability's own answers and ends only that one."""
    waits_for_min_items: bool = True
    replaces_default: bool = True
    """Whether a design that gives this rule goes without the default target for the SE."""
