"""One row of a blueprint, in the terms of TestDesign's constraint files."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from owencat.common.options import Options

MOST_REQUIREMENTS = 10_000
LONGEST_CONDITION = 100_000
LARGEST_NUMBER = 1e9

Bound = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]

_SYNONYMS = {
    "count": "number",
    "average": "mean",
    "not": "exclude",
    "notinclude": "exclude",
    "iif": "allornone",
    "mutuallyexclusive": "enemy",
    "xor": "enemy",
    "items": "item",
    **dict.fromkeys(("stimuli", "passage", "passages", "set", "testlet"), "stimulus"),
}


def squeezed(text: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", text).casefold()


class Requirement(Options):
    """A constraint, before it has met a bank."""

    id: str
    type: Literal["number", "sum", "mean", "include", "exclude", "allornone", "enemy", "order"]
    what: Literal["item", "stimulus"] = "item"
    condition: str = Field("", max_length=LONGEST_CONDITION)
    lb: Bound | None = None
    ub: Bound | None = None

    @field_validator("type", "what", mode="before")
    @classmethod
    def _one_spelling(cls, word: Any) -> Any:
        return _SYNONYMS.get(squeezed(word), squeezed(word)) if isinstance(word, str) else word

    @model_validator(mode="after")
    def _complete(self) -> Self:
        bounds = [bound for bound in (self.lb, self.ub) if bound is not None]
        if self.bounded and not bounds:
            raise ValueError("it needs LB, UB or both")
        if self.bounded and bounds != sorted(bounds):
            raise ValueError("UB is below LB")
        if self.type == "number" and not all(n >= 0 and n.is_integer() for n in bounds):
            raise ValueError("a count's LB and UB are whole numbers from 0")
        if self.sets_length and self.ub == 0:
            raise ValueError("a test needs at least one item")
        if self.type != "number" and not self.condition.strip():
            raise ValueError("it needs a CONDITION")
        if self.per_passage and (self.type, self.what) != ("number", "item"):
            raise ValueError(f"{self.condition} goes only with Number and Item")
        return self

    @property
    def bounded(self) -> bool:
        """Whether LB and UB mean anything to this type."""
        return self.type in ("number", "sum", "mean")

    @property
    def per_test(self) -> bool:
        """Whether it counts every item or passage."""
        return not self.condition.strip() or self._phrase in ("test", "per test")

    @property
    def per_passage(self) -> bool:
        """Whether it counts the items given from each passage."""
        return self._phrase in ("per stimulus", "per passage", "per set", "per testlet")

    @property
    def sets_length(self) -> bool:
        """Whether it is the test's length."""
        return (self.type, self.what) == ("number", "item") and self.per_test

    @property
    def _phrase(self) -> str:
        return " ".join(self.condition.casefold().split())

    @property
    def label(self) -> str:
        """Its name in messages and summaries."""
        text = " ".join(self.condition.split())
        text = text if len(text) <= 60 else text[:59] + "…"
        unit = "items" if self.what == "item" else "passages"
        if self.type == "number":
            plain = self.what == "item" and not (self.per_test or self.per_passage)
            return f"{self.id}: {text if plain else f'{unit} {text}'.strip()}"
        kind = "all or none" if self.type == "allornone" else self.type
        return f"{self.id}: {kind} {'' if self.what == 'item' else 'passages '}{text}"
