"""Who chooses each option, and the items whose key looks wrong."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from owencat.cat.bank import Bank
from owencat.cat.unordered import category_ranks, has_nominal
from owencat.common.arrays import Flags, Integers
from owencat.diagnostics.posteriors import FALSE_ALARMS, Posteriors

_FEWEST_CHOOSERS = 10


class Choices(NamedTuple):
    """The answers that were marked by a key, as they were given. Arrays have one element each."""

    item_ids: tuple[str, ...]
    words: list[str | None]
    """The options' names; None for an omit that counts as wrong."""
    people: Integers
    items: Integers
    options: Integers
    scores: Integers
    is_right: Flags | None = None
    """Items × categories, unless the right answers are those that score above 0."""

    @property
    def keyed(self) -> Flags:
        """Which choices are right."""
        return self.scores > 0 if self.is_right is None else self.is_right[self.items, self.scores]

    def in_rank_order(self, bank: Bank) -> "Choices":
        """The same choices, with nominal items' categories numbered from the low end."""
        if self.is_right is None or not has_nominal(bank):
            return self
        ranks, own = np.indices(self.is_right.shape)[1], category_ranks(bank)
        for item, name in enumerate(self.item_ids):
            if name in bank.positions:
                ranks[item, : own.shape[1]] = own[bank.positions[name]]
        is_right = np.take_along_axis(self.is_right, ranks.argsort(axis=1), axis=1)
        return self._replace(scores=ranks[self.items, self.scores], is_right=is_right)

    def of_people(self, people: Integers) -> "Choices":
        """Keep the choices of these people, who are in rising order, and number them from 0."""
        places = np.searchsorted(people, self.people)
        return self.made_by(np.where(np.isin(self.people, people), places, -1))

    def made_by(self, people: Integers) -> "Choices":
        """The same choices with other numbers for their people. Those of −1 are left out."""
        kept = people >= 0
        return self._replace(
            people=people[kept],
            items=self.items[kept],
            options=self.options[kept],
            scores=self.scores[kept],
        )


def option_table(posteriors: Posteriors, choices: Choices) -> pl.DataFrame:
    """Make a row for each option, including those of items that could not be calibrated.

    Ability comes from a person's other answers. An option is `likely_key` if choosing it goes with
    ability beyond chance, and more than being marked right does.
    """
    theta = posteriors.theta[choices.people]
    order = np.argsort(choices.items, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(choices.items))[:-1])
    for name, places in zip(choices.item_ids, parts, strict=False):
        if (item := posteriors.bank.positions.get(name)) is not None:
            examinees, scores = choices.people[places], choices.scores[places]
            theta[places] = posteriors.theta_without(item, examinees, scores)
    answers = pl.DataFrame(
        {
            "item": choices.items,
            "option": choices.options,
            "keyed": choices.keyed,
            "weight": posteriors.weights[choices.people],
            "theta": theta,
        }
    )
    weight, ability = pl.col("weight"), pl.col("theta")
    sums = (
        answers.filter(weight > 0)
        .group_by("item", "option", "keyed")
        .agg(people=weight.sum(), first=weight.dot(ability), second=weight.dot(ability**2))
        .sort("item", "option")
    )
    people, first, keyed = pl.col("people"), pl.col("first"), pl.col("keyed")
    everyone = people.sum().over("item")
    mean = first.sum().over("item") / everyone
    variance = pl.col("second").sum().over("item") / everyone - mean**2

    def correlation(count: pl.Expr, total: pl.Expr) -> pl.Expr:
        spread = count * (everyone - count) * variance
        return pl.when(spread > 1e-9).then((total - count * mean) / spread.sqrt())

    table = sums.select(
        item=pl.Series(choices.item_ids).gather(sums["item"]),
        option=pl.Series(choices.words, dtype=pl.String).gather(sums["option"]),
        keyed=keyed,
        people=people.round().cast(int),
        share=people / everyone,
        mean_theta=first / people,
        r=correlation(people, first),
        key_r=correlation(*((keyed * part).sum().over("item") for part in (people, first))),
        z=correlation(people, first) * everyone.sqrt(),
    )
    r = pl.col("r")
    distractor = ~keyed & pl.col("option").is_not_null() & (people >= _FEWEST_CHOOSERS)
    significant = pl.col("z") > -special.ndtri(FALSE_ALARMS / max(table["item"].n_unique(), 1))
    best = (r == r.filter(distractor).max().over("item")) & (r > pl.col("key_r").fill_null(0))
    bank = posteriors.bank
    turned = [bank.ids[item] for item in np.flatnonzero(bank.reverse_worded)]
    likely_key = (distractor & significant & best & ~pl.col("item").is_in(turned)).fill_null(False)
    return table.with_columns(likely_key=likely_key).drop("key_r", "z")
