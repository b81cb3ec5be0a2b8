"""The saved form of an attempt. Format 1 must open in every later release."""

from typing import Annotated, Any, Literal

from pydantic import Field

from owencat.core.design import PriorMean, PriorSD
from owencat.core.options import Listed, Options

FORMAT = 1
MOST_CHARACTERS = 2**27

Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Start(Options):
    """How an attempt begins."""

    prior: Listed[tuple[PriorMean, PriorSD]]
    seed: Seed
    examinee: Seed
    seen: tuple[str, ...]


class Saved(Start):
    """An attempt's whole state."""

    format: Literal[1]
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
