"""The table that turns the sum of a fixed form's answers into a score on its bank's scale."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from owencat.cat.bank import Bank
from owencat.cat.curves import category_starts, information, log_curves
from owencat.cat.design import Scoring
from owencat.cat.joint.plan import priors_of
from owencat.cat.records import Z95
from owencat.cat.results import FIGURES, bands_of, decision_names, on_scale
from owencat.cat.summed_scores import posterior_moments, with_items
from owencat.cat.words import words_for
from owencat.common.arrays import Floats, Integers
from owencat.common.display import Table, counted, for_notebook
from owencat.common.errors import InputError, some

HIGHEST_SUM = 4000
"""The time grows with the square of a form's length."""
_PRIOR_SDS, _SURVEY_POINTS, _POINTS_PER_SE = 10, 401, 3
_FEWEST_POINTS, _FOR_A_LONG_FORM, _LONG_FORM = 2001, 401, 200
_THETAS_AT_ONCE = 32  # The recursion is much faster while its table fits in the cache.
# Chances are multiplied by this, which doubles the range of their logarithms that a float holds.
_HEADROOM = 1e300
_SMALLEST_LOG, _NEGLIGIBLE_LOG = -690.0, -20.0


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


def _thetas(form: Bank, reach: Floats) -> Floats:
    """Points from `reach` prior SDs below the mean to above it, closest where SEs are lowest."""
    mean, sd = form.usual_prior
    low, high = mean - reach[0] * sd, mean + reach[1] * sd
    # Under a wide prior, even steps could pass over the items.
    centres = np.nanquantile(form.thresholds, np.linspace(0, 1, 21))
    near_items = centres[:, None] + np.linspace(-12, 12, 25) / (np.abs(form.a).max() or 1.0)
    survey = np.union1d(np.linspace(low, high, _SURVEY_POINTS), np.clip(near_items, low, high))
    density = _POINTS_PER_SE * np.sqrt(information(form, survey).sum(axis=1) + sd**-2)
    counts = np.append(0, np.cumsum(np.diff(survey) * (density[1:] + density[:-1]) / 2))
    points = max(
        math.ceil(counts[-1]), _FEWEST_POINTS if len(form) < _LONG_FORM else _FOR_A_LONG_FORM
    )
    return np.interp(np.linspace(0, counts[-1], points), counts, survey)


def _log_chances(form: Bank, thetas: Floats) -> Floats:
    """Of each sum (rows) at each theta, times `_HEADROOM`. Reverse-worded items count backwards."""
    parts, steps = [], np.where(form.reverse_worded, -1, 1)
    for some_thetas in np.array_split(thetas, -(-len(thetas) // _THETAS_AT_ONCE)):
        items = np.split(np.exp(log_curves(form, some_thetas)[0]), category_starts(form)[1:-1])
        counted_up = (chances[::step] for chances, step in zip(items, steps, strict=True))
        parts.append(with_items(np.full((1, len(some_thetas)), _HEADROOM), counted_up))
    with np.errstate(divide="ignore"):
        return np.log(np.hstack(parts))


def scores_of_sums(form: Bank) -> dict[str, Floats]:
    """Theta, its SE and its interval for each sum from 0. The prior is the form's population."""
    if (highest := int((form.categories - 1).sum())) > HIGHEST_SUM:
        raise InputError(
            f"a table can go up to a sum of {HIGHEST_SUM:,}, but that of these {len(form):,} items "
            f"goes up to {highest:,}. Name the form's items with --form"
        )
    prior, reach = form.usual_prior, np.full(2, float(_PRIOR_SDS))
    while True:  # An extreme sum of many items can lie far outside a narrow prior.
        thetas = _thetas(form, reach)
        chances = _log_chances(form, thetas)
        logs = chances - ((thetas - prior.mean) / prior.sd) ** 2 / 2
        sums, peaks = np.arange(len(logs)), logs.argmax(axis=1)
        if len(lost := sums[chances[sums, peaks] < _SMALLEST_LOG]):
            raise InputError(
                f"a sum of {lost[0]:,} is too unlikely to be scored, on these items and under this "
                "prior. Name fewer items with --form, or check their parameters"
            )
        logs -= logs[sums, peaks, None]
        cut_short = logs[:, [0, -1]].max(axis=0) > _NEGLIGIBLE_LOG
        if not cut_short.any():
            break
        reach[cut_short] *= 2
    theta, se = posterior_moments(chances, thetas, prior)
    lower, upper = theta - Z95 * se, theta + Z95 * se
    finer = np.linspace(thetas[:-1], thetas[1:], 8, endpoint=False).T.ravel()
    for end in (0, -1):  # As in `score`, since such a posterior is far from symmetric.
        weights = np.exp(np.interp(finer, thetas, logs[end].clip(_SMALLEST_LOG))) * np.gradient(
            finer
        )
        below = (np.cumsum(weights) - weights / 2) / weights.sum()
        lower[end], upper[end] = np.interp([0.025, 0.975], below, finer)
    return dict(zip(FIGURES, (theta, se, lower, upper), strict=True))


def _rows(form: Bank, scoring: Scoring) -> pl.DataFrame:
    figures = scores_of_sums(form)
    theta, sums = figures["theta"], np.arange(len(figures["theta"]))
    columns: dict[str, Any] = {"sum": sums, **figures, **on_scale(scoring, **figures)}
    if scoring.bands:
        names, places = bands_of(scoring, theta)
        columns["band"] = pl.Series([*names, None]).gather(places % (len(names) + 1))
    if scoring.cuts:
        levels = np.searchsorted(scoring.cuts, theta, side="right")
        columns["decision"] = pl.Series(decision_names(scoring)).gather(levels)
    if form.categories.max() > 2:
        columns["sum_from_1"] = sums + len(form)
    if backwards := _ids(form, form.reverse_worded):
        columns["count_backwards"] = ", ".join(backwards)
    return pl.DataFrame(columns)


def _ids(form: Bank, chosen: Any) -> list[str]:
    return [form.id_of(item) for item in np.flatnonzero(chosen)]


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
            note = f"The items are {some(form.ids, 40)}. {prior}"
            tables.append(Table(title, shown.columns, shown.rows(), note, 2))
        return tables

    def findings(self) -> list[str]:
        """Return sentences on how to take the sum."""
        forms, findings = self._forms.values(), []
        if any(form.categories.max() > 2 for form in forms):
            findings.append(
                "Under sum, each item's lowest answer counts 0. If each counts 1 on your form, "
                "look under sum_from_1."
            )
        if backwards := [name for form in forms for name in _ids(form, form.reverse_worded)]:
            findings.append(
                "Count these reverse-worded items backwards, so that their highest answer adds the "
                f"least: {some(backwards, len(backwards))}."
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
