"""The saved form of an attempt. Each format must open in every later release.

Format 2 added `earlier`.
"""

from typing import Annotated, Any, Literal

from pydantic import Field

from owencat.cat.design import PriorMean, PriorSD
from owencat.cat.starts import starting_ability
from owencat.common.options import Listed, Options

FORMAT = 2
MOST_CHARACTERS = 2**27

Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Start(Options):
    """How an attempt begins."""

    prior: Listed[tuple[PriorMean, PriorSD]]
    seed: Seed
    examinee: Seed
    seen: tuple[str, ...]
    earlier: PriorMean | None = None
    """The theta of an earlier result."""

    @property
    def ability(self) -> float:
        """Where the running estimate starts."""
        if self.earlier is None:
            return self.prior[0]
        return float(starting_ability(*self.prior, self.earlier))


class Saved(Start):
    """An attempt's whole state."""

    format: Literal[1, 2]
    test: str
    steps: list[
        tuple[
            str,
            int | None,
            Annotated[float, Field(ge=-1e15, le=1e15)],
            Annotated[float, Field(gt=1e-300, le=1e30)],
        ]
    ]
    """Each item, its score, and the running mean and variance after it."""
    pending: str | None
    stop: str | None
    notes: dict[str, Any]
