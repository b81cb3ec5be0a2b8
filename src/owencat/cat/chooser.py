"""Rules in Python, which run between compiled steps: a user's own, or a blueprint's solver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.design import Quota
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import InputError
from owencat.common.options import Options


class Limits(Options):
    """Bounds on a figure that need not be a count."""

    min: int | float | None = None
    max: int | float | None = None


class Target(NamedTuple):
    """Something that the design asks of each test, for the summary."""

    name: str
    quota: Quota | Limits


@dataclass(frozen=True)
class Situation:
    """What a rule sees. Items are places in the bank, from 0."""

    bank: Bank
    """The test's bank."""
    theta: float | Floats
    """Owen's running estimate. With several abilities it is an array, and so is `se`."""
    se: float | Floats
    """The SD of that estimate."""
    items: Integers
    """The items given so far, in order."""
    responses: Integers
    """Their scores; −1 for a skip."""
    merit: Floats
    """Each item's worth under the design's `select`; −∞ if it cannot be given. With several
    abilities, it is the expected fall in their weighted variance."""
    margin: Floats
    """Positive where exposure control leaves the item open; the lower, the more overused."""
    seed: tuple[int, int]
    """The attempt's seed and examinee number, for any random choices."""
    notes: dict[str, object]
    """Saved with the attempt, so it must hold only what JSON can."""
    seen: Sequence[int] = ()
    """The items that this person must not get."""
    closing: bool = False
    """Whether the test would have stopped by now, were it not for the chooser's own demands."""

    @property
    def eligible(self) -> Flags:
        """The items that may be chosen."""
        possible = self.merit > -np.inf
        preferred: Flags = possible & (self.margin > 0)
        return preferred if preferred.any() else possible


@dataclass(frozen=True)
class Standing:
    """What a stopping rule sees after each answer. Items are places in the bank, from 0."""

    bank: Bank
    """The test's bank."""
    theta: float | Floats
    """The reported score so far. With several abilities it is an array, and so is `se`."""
    se: float | Floats
    """Its standard error."""
    items: Integers
    """The items that have been answered and scored, in order."""
    responses: Integers
    """Their scores."""
    probabilities: tuple[float, ...] | None
    """With cut scores: the probability of each level."""


class Chooser(Protocol):
    """Picks items where the compiled rules cannot."""

    targets: Sequence[Target]

    def choose(self, situation: Situation) -> int | None:
        """The next item, or None if the test cannot go on."""

    def achieved(self, items: Integers) -> Floats:
        """Each target's count in a test of these scored items."""

    def owing(self, items: Integers) -> bool:
        """Whether a test that stopped with these scored items would break a constraint."""


class OwnRule:
    """A user's function from a Situation to an item's place in the bank, or its id."""

    targets: Sequence[Target] = ()

    def __init__(self, rule: Callable[[Situation], object]) -> None:
        self._rule = rule

    def choose(self, situation: Situation) -> int:
        """The rule's choice, checked."""
        eligible = situation.eligible  # The rule could change the arrays that this comes from.
        choice = self._rule(situation)
        item = situation.bank.index_of(choice) if isinstance(choice, str) else choice
        known = np.issubdtype(type(item), np.integer) and item in range(len(eligible))
        if not (known and eligible[item]):  # type: ignore[call-overload]
            raise InputError(f"the rule chose {choice!r}, which is not an eligible item")
        return int(item)  # type: ignore[call-overload,no-any-return]

    def achieved(self, items: Integers) -> Floats:
        """A rule has no targets of its own."""
        return np.zeros(0)

    def owing(self, items: Integers) -> bool:
        """A rule never holds a test open."""
        return False
