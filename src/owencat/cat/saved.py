"""The saved form of an attempt. Each format must open in every later release.

Format 2 added `earlier`, and a list of priors and of earlier results for several abilities.
"""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from owencat.cat.bank import Bank
from owencat.cat.design import PriorMean, PriorSD
from owencat.cat.starts import starting_ability
from owencat.common.arrays import Floats
from owencat.common.options import Listed, Options

FORMAT = 2
MOST_CHARACTERS = 2**27
_MEAN_SD_MEAN = np.array([0, 1, 0])

Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Start(Options):
    """How an attempt begins."""

    prior: Listed[tuple[PriorMean, PriorSD]] | tuple[tuple[PriorMean, PriorSD], ...]
    seed: Seed
    examinee: Seed
    seen: tuple[str, ...]
    earlier: PriorMean | tuple[PriorMean | None, ...] | None = None
    """The theta of an earlier result."""

    @property
    def figures(self) -> Floats:
        """The prior's mean and SD, and where the running estimate starts. With several abilities,
        a row of those for each."""
        figures = np.array(self.prior).take(_MEAN_SD_MEAN, axis=-1)
        if self.earlier is not None:
            mean, sd, _ = figures.T
            figures[..., 2] = starting_ability(mean, sd, np.array(self.earlier, dtype=float))
        return figures

    def fits(self, bank: Bank) -> bool:
        """Whether it has a prior, and any earlier results, for just the bank's abilities."""
        shape = (len(bank.dimensions),) if bank.dimensions else ()
        is_listed = bool(self.prior) and isinstance(self.prior[0], tuple)
        return ((len(self.prior),) if is_listed or not self.prior else ()) == shape and (
            self.earlier is None or np.array(self.earlier).shape == shape
        )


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
