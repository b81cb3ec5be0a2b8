"""Banks with made-up parameters: Urry's two ideal ones, and random ones for studies."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, Self, Unpack

import numpy as np
from pydantic import Field, model_validator

from owencat.cat.abilities import MOST_ABILITIES
from owencat.cat.bank import MOST_CATEGORIES, MOST_ITEMS, Bank
from owencat.common.argument_types import Integer
from owencat.common.options import Listed, Options
from owencat.models import DICHOTOMOUS, NAMES, NOMINAL, POLYTOMOUS_NAMES

if TYPE_CHECKING:
    from owencat.api.keywords import RecipeKeywords

    RecipeModel = str
else:
    RecipeModel = Literal["rasch", "2pl", "3pl", *POLYTOMOUS_NAMES]

_SECOND_SLOPE = (0.2, 0.8)  # As a share of the item's first.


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
    dimensions: int = Field(1, ge=1, le=MOST_ABILITIES)
    """How many abilities the bank measures. Several are named F1, F2…"""
    structure: Literal["battery", "cross-loading", "bifactor"] = "battery"
    """How items load on several abilities. In a battery each measures one, which its attribute
    `dimension` names. With cross-loading it also has a smaller slope on one other. In a bifactor
    bank it has a slope on F1, and a smaller one on one other."""
    correlations: float = Field(0.0, gt=-1, lt=1)
    """The correlation of every pair of abilities."""
    seed: int = Field(0, ge=0)
    """The same seed gives the same bank."""

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        if self.slopes[0] > self.slopes[1] or self.difficulties[0] > self.difficulties[1]:
            raise ValueError("give slopes and difficulties as LOW,HIGH")
        return self

    @model_validator(mode="after")
    def _abilities_have_items(self) -> Self:
        if self.dimensions == 1 and (self.correlations or self.structure != "battery"):
            raise ValueError("correlations and structure need dimensions of 2 or more")
        if self.dimensions > self.items:
            raise ValueError("each of the dimensions needs at least one item")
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
    if model == NAMES[NOMINAL]:  # These are partial credit items with uneven, shuffled categories.
        scores = np.cumsum(random.uniform(0.2, 1.0, b.shape), axis=1)
        slopes = a[:, None] * scores / scores[:, -1:] * b.shape[1]
        intercepts = -np.cumsum(np.diff(slopes, axis=1, prepend=0) * b, axis=1)
        order = random.random((size, recipe.categories)).argsort(axis=1)
        shuffled = (
            np.take_along_axis(np.pad(own, ((0, 0), (1, 0))), order, axis=1)
            for own in (slopes, intercepts)
        )
        bank = Bank.nominal(*shuffled, metric=recipe.metric, attributes=groups)
    else:
        bank = Bank(a, b, c, metric=recipe.metric, model=model, attributes=groups)
    return bank if recipe.dimensions == 1 else _with_abilities(bank, recipe, random)


def _with_abilities(bank: Bank, recipe: Recipe, random: np.random.Generator) -> Bank:
    """Share the items among the abilities in blocks, so that each ability has every group."""
    count, items = recipe.dimensions, np.arange(len(bank))
    main = items * count // len(bank)
    if recipe.structure == "battery":
        names = np.array([f"F{number + 1}" for number in range(count)], dtype=object)
        attributes = bank.attributes | {"dimension": names[main]}
        return bank.replace(
            attributes=attributes, dimensions="dimension", correlations=recipe.correlations
        )
    if recipe.structure == "bifactor":
        main, other = np.zeros_like(items), 1 + items * (count - 1) // len(bank)
    else:
        other = (main + random.integers(1, count, len(bank))) % count
    # The slopes of an item keep the length that was drawn for it.
    angles, slopes = (
        np.arctan(random.uniform(*_SECOND_SLOPE, len(bank))),
        np.zeros((len(bank), count)),
    )
    slopes[items, main], slopes[items, other] = bank.a * np.cos(angles), bank.a * np.sin(angles)
    return bank.replace(a=slopes, correlations=recipe.correlations)
