"""The table that turns the sum of a fixed form's answers into a score on its bank's scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from owencat.cat.bank import Bank
from owencat.cat.design import Scoring
from owencat.cat.joint.plan import priors_of
from owencat.cat.results import FIGURES, bands_of, decision_names, on_scale
from owencat.cat.summed_scores import (
    counts_backwards,
    has_own_points,
    highest_sum,
    possible_sums,
    scores_of_sums,
    summed_points,
)
from owencat.cat.unordered import CATEGORY_LABELS, stated_texts
from owencat.cat.words import words_for
from owencat.common.arrays import Flags, Integers
from owencat.common.display import Table, counted, for_notebook
from owencat.common.errors import InputError, some

HIGHEST_SUM = 4000
"""The time grows with the square of a form's length."""


def by_ability(bank: Bank, items: Integers, scoring: Scoring) -> dict[str, tuple[Integers, Bank]]:
    """These items split by ability, each part also as a bank whose population is its prior.

    The one ability of an ordinary bank has an empty name.
    """
    if crossed := [bank.id_of(n) for n in items[(bank.slopes[items] != 0).sum(axis=1) > 1]]:
        raise InputError(
            f"a sum can measure only one ability, but these items load on several: {some(crossed)}."
            " Leave them out with --exclude, or score the answers themselves with owencat score"
        )
    homes = bank.abilities.home_of[items] if bank.abilities else np.zeros_like(items)
    priors = np.atleast_2d(priors_of(bank, scoring))
    return {
        name: (own, bank.along_directions(own, priors[place]))
        for place, name in enumerate(bank.dimensions or [""])
        if len(own := items[homes == place])
    }


def _rows(form: Bank, scoring: Scoring) -> pl.DataFrame:
    if (highest := highest_sum(form)) > HIGHEST_SUM:
        raise InputError(
            f"a table can go up to a sum of {HIGHEST_SUM:,}, but that of these {len(form):,} items "
            f"goes up to {highest:,}. Name the form's items with --form"
        )
    sums = possible_sums(form)
    figures = {name: own[sums] for name, own in scores_of_sums(form, form.usual_prior).items()}
    theta = figures["theta"]
    if len(lost := sums[np.isnan(theta)]):
        raise InputError(
            f"a sum of {lost[0]:,} is too unlikely to be scored, on these items and under this "
            "prior. Name fewer items with --form, or check their parameters"
        )
    columns: dict[str, Any] = {"sum": sums, **figures, **on_scale(scoring, **figures)}
    if scoring.bands:
        names, places = bands_of(scoring, theta)
        columns["band"] = pl.Series([*names, None]).gather(places % (len(names) + 1))
    if scoring.cuts:
        levels = np.searchsorted(scoring.cuts, theta, side="right")
        columns["decision"] = pl.Series(decision_names(scoring)).gather(levels)
    if _has_ratings(form):
        columns["sum_from_1"] = sums + len(form)
    if backwards := _backwards(form):
        columns["count_backwards"] = ", ".join(backwards)
    if points := _own_points(form):
        columns["category_points"] = "; ".join(points)
    return pl.DataFrame(columns)


def _ids(form: Bank, chosen: Flags) -> list[str]:
    return [form.id_of(item) for item in np.flatnonzero(chosen)]


def _has_ratings(form: Bank) -> bool:
    return bool((form.categories[~has_own_points(form)] > 2).any())


def _backwards(form: Bank) -> list[str]:
    return _ids(form, counts_backwards(form))


def _own_points(form: Bank) -> list[str]:
    """What the categories of nominal and keyed items add to the sum, as in `q1: A=0 B=1 C=0`."""
    points, labels, texts = summed_points(form), stated_texts(form, CATEGORY_LABELS), []
    for item in np.flatnonzero(has_own_points(form)):
        own, names = list(map(str, points[item, : form.categories[item]])), labels[item].split("|")
        if len(names) == len(own):
            own = [f"{name.strip()}={count}" for name, count in zip(names, own, strict=True)]
        texts.append(f"{form.id_of(item)}: {' '.join(own)}")
    return texts


@dataclass(frozen=True, eq=False, repr=False)
class SumTable:
    """The result of `sum_table`."""

    _forms: dict[str, Bank]
    _rows: dict[str, pl.DataFrame]
    _remarks: list[str]

    @property
    def form(self) -> tuple[str, ...]:
        """The ids of the items that are summed."""
        return tuple(name for form in self._forms.values() for name in form.ids)

    def frame(self) -> pl.DataFrame:
        """Return a row for each sum, as `--out` writes it. A battery's has a column `dimension`."""
        named = (
            rows.with_columns(dimension=pl.lit(name)).select("dimension", *rows.columns)
            if name
            else rows
            for name, rows in self._rows.items()
        )
        return pl.concat(named, how="diagonal")

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        table = self.frame().to_dicts()
        return {"form": list(self.form), "table": table, "findings": self.findings()}

    def tables(self) -> list[Table]:
        """A table for each ability, on the reporting scale if there is one."""
        tables = []
        for name, rows in self._rows.items():
            form, scaled = self._forms[name], "score" in rows.columns
            figures = ("theta", "score", "score_se", "score_lower", "score_upper")
            wanted = ("sum", "sum_from_1", *(figures if scaled else FIGURES), "band", "decision")
            shown = rows.select(column for column in wanted if column in rows.columns)
            if "decision" in shown.columns:
                shown = shown.with_columns(shown["decision"].replace(words_for("decision")))
            title = f"Summed scores of {counted(len(form), 'item')}" + f" of {name}" * bool(name)
            prior = "The prior has a mean of {:g} and an SD of {:g}.".format(*form.usual_prior)
            note = f"The items{f' of {name}' * bool(name)} are {some(form.ids, 40)}. {prior}"
            tables.append(Table(title, shown.columns, shown.rows(), note, 2))
        return tables

    def findings(self) -> list[str]:
        """Return sentences on how to take the sum."""
        forms, findings = self._forms.values(), []
        if any(map(_has_ratings, forms)):
            findings.append(
                "Under sum, each item's lowest answer counts 0. If each counts 1 on your form, "
                "look under sum_from_1."
            )
        if backwards := [name for form in forms for name in _backwards(form)]:
            findings.append(
                "Count these reverse-worded items backwards, so that their highest answer adds the "
                f"least: {some(backwards, len(backwards))}."
            )
        if points := [own for form in forms for own in _own_points(form)]:
            findings.append(
                "The categories of these items, from the first, add these points to the sum. "
                f"{'; '.join(points)}."
            )
        if unmarked := [name for form in forms for name in _ids(form, ~form.selectable)]:
            findings.append(
                "These items count as they are scored, although their slopes are not positive: "
                f"{some(unmarked)}. If one is reverse-worded, give it a yes in a column "
                "reverse_worded of the bank."
            )
        return [*findings, "The table holds only if every item was answered.", *self._remarks]

    def __repr__(self) -> str:
        return f"SumTable({counted(len(self.form), 'item')}, {len(self.frame()):,} sums)"

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())


def make_sum_table(bank: Bank, items: Integers, scoring: Scoring) -> SumTable:
    """The table of a form of these items. Each ability of a battery has its own."""
    forms = {name: form for name, (_, form) in by_ability(bank, items, scoring).items()}
    remarks = []
    if scoring.scoring != "eap":
        remarks.append(f"Its scores are posterior means, although scoring is {scoring.scoring}.")
    if bank.dimensions:
        remarks.append("Each ability is scored from its own sum alone, and there is no composite.")
        scoring = scoring.model_copy(update={"cuts": ()})
    return SumTable(forms, {name: _rows(form, scoring) for name, form in forms.items()}, remarks)
