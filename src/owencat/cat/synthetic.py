"""Banks with made-up parameters: Urry's two ideal ones, and random ones for studies."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, Self, Unpack

import numpy as np
from pydantic import Field, model_validator

from owencat.cat.bank import MOST_CATEGORIES, MOST_ITEMS, Bank
from owencat.common.argument_types import Integer
from owencat.common.options import Listed, Options
from owencat.models import DICHOTOMOUS, NAMES, POLYTOMOUS_NAMES

if TYPE_CHECKING:
    from owencat.api.keywords import RecipeKeywords

    RecipeModel = str
else:
    RecipeModel = Literal["rasch", "2pl", "3pl", *POLYTOMOUS_NAMES]


def _urry(difficulties: int, limit: float, copies: int) -> Bank:
    return Bank(1.6, np.tile(np.linspace(-limit, limit, difficulties), copies), 0.2, metric=1.7)


BUILT_IN: dict[str, Callable[[], Bank]] = {
    "urry-a": lambda: _urry(5, 1.5, 20),
    "urry-b": lambda: _urry(21, 2.5, 5),
}


class Recipe(Options):
    """How to make up a bank. The defaults span Vale & Weiss's pools."""

    items: int = Field(580, ge=1, le=MOST_ITEMS)
    """How many items."""
    model: RecipeModel = "3pl"
    """The item model."""
    slopes: Listed[tuple[float, float]] = (0.4, 2.8)
    """LOW,HIGH: slopes are uniform between these."""
    difficulties: Listed[tuple[float, float]] = (-3.0, 3.0)
    """LOW,HIGH: difficulties are uniform between these."""
    guessing: float = Field(0.2, ge=0, lt=1)
    """The floor c of 3pl items."""
    categories: int = Field(5, ge=2, le=MOST_CATEGORIES)
    """Categories of polytomous items."""
    metric: str = "1.7"
    """normal, or the logistic constant."""
    groups: int = Field(0, ge=0)
    """Deal the items into this many content groups, as the attribute `group`."""
    seed: int = Field(0, ge=0)
    """The same seed gives the same bank."""

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        if self.slopes[0] > self.slopes[1] or self.difficulties[0] > self.difficulties[1]:
            raise ValueError("give slopes and difficulties as LOW,HIGH")
        return self


def generate_bank(items: Integer = 580, **options: Unpack["RecipeKeywords"]) -> Bank:
    """A bank of made-up parameters. The options are the fields of `Recipe`."""
    recipe = Recipe.of({"items": items, **options})
    size, random = recipe.items, np.random.default_rng(recipe.seed)
    a = np.ones(size) if recipe.model == "rasch" else random.uniform(*recipe.slopes, size)
    b = random.uniform(*recipe.difficulties, size)
    model = recipe.model if recipe.model in POLYTOMOUS_NAMES else NAMES[DICHOTOMOUS]
    if model in POLYTOMOUS_NAMES:
        offsets = np.cumsum(random.uniform(0.3, 1.0, (size, recipe.categories - 1)), axis=1)
        b = b[:, None] + offsets - offsets.mean(axis=1, keepdims=True)
    groups = {"group": np.arange(size) % recipe.groups + 1} if recipe.groups else {}
    c = recipe.guessing if recipe.model == "3pl" else 0.0
    return Bank(a, b, c, metric=recipe.metric, model=model, attributes=groups)
