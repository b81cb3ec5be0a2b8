"""The report of a calibration: observed against fitted curves, flagged items first."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from owencat.calibration.dependence import LARGE_Q3
from owencat.calibration.tables import frame_table, parameter_table, summary_table
from owencat.core.curves import expected_scores
from owencat.core.errors import InputError, did_you_mean, some
from owencat.core.results import Z95
from owencat.reports import style
from owencat.reports.page import Page
from owencat.studies.display import counted, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from owencat.calibration.result import Calibration

MOST_FLAGGED_PLOTS = 40
MOST_PLOTS = 24
_MOST_ROWS = 2000
_PAIRS_SHOWN = 10
_POINTS = 10
_KINDS = {
    "key": "The key may be wrong",
    "unestimated": "Could not be estimated, and will never be selected",
    "few": "Too few answers to trust the parameters",
    "slope": "Flat or falling curve",
    "dif": "Functions differently between groups",
    "misfit": "Does not follow its curve",
    "dependence": "Depends on another item",
}


def plot_item_fit(calibration: Calibration, item: str, ax: Axes | None = None) -> Figure:
    """An item's fitted curve, and the mean scores of up to ten groups of its takers."""
    diagnostics = calibration.diagnostics
    bank, curves, grid = diagnostics.bank, diagnostics.curves, diagnostics.posteriors.grid
    if item not in bank.positions:
        raise InputError(f"there is no fitted curve for {item!r}{did_you_mean(item, bank.ids)}")
    place = bank.positions[item]
    people, top = curves.people[place], int(bank.categories[place]) - 1
    ranks = (np.cumsum(people) - people / 2) / max(people.sum(), 1e-300)
    groups = np.minimum(ranks * _POINTS, _POINTS - 1).astype(int)
    counts, theta, observed, fitted = (
        np.bincount(groups, values).astype(float)
        for values in (people, people * grid, curves.observed[place], people * curves.fitted[place])
    )
    shown = counts >= 1
    theta, observed, fitted = (sums[shown] / counts[shown] for sums in (theta, observed, fitted))
    # A wide group's mean is off a bent curve even when the model holds, so that part is taken out.
    observed += np.interp(theta, grid, curves.fitted[place]) - fitted
    errors = (
        Z95 * np.sqrt(np.bincount(groups, people * curves.spread[place])[shown]) / counts[shown]
    )
    abilities = np.quantile(grid, np.linspace(0.2, 0.8, 60))
    name = "share right" if top == 1 else "mean score"
    with style.drawing(ax, style.label(item), "ability", name, (4.3, 2.4)) as ax:
        ax.plot(abilities, expected_scores(bank.subset([place]), abilities), color=style.BLUE)
        ax.errorbar(theta, observed, errors, fmt="o", color=style.RED, linewidth=0.9)
        ax.set_ylim(-0.03 * top, 1.03 * top)
    return style.figure_of(ax)


def _findings(result: Calibration) -> list[str]:
    diagnostics = result.diagnostics
    state = "converged" if result.converged else "did NOT converge, so do not use this bank"
    found = [
        f"The calibration of {counted(len(result.estimated), 'item')} {state}. Scores from all "
        f"the answers have a reliability of {figure(diagnostics.reliability, 2)}.",
        *diagnostics.cautions,
    ]
    for (kind,), rows in diagnostics.flags.group_by("flag", maintain_order=True):
        items = rows["item"].unique(maintain_order=True).to_list()
        found.append(f"{_KINDS[kind]}: item{'s' * (len(items) > 1)} {some(items)}.")
    return found + ["No item is flagged."] * diagnostics.flags.is_empty()


def _add_plots(page: Page, result: Calibration, items: list[str]) -> None:
    diagnostics = result.diagnostics
    rows = diagnostics.items.rows_by_key("item", named=True, unique=True)
    for item in items:
        row, causes = rows[item], diagnostics.flags.filter(item=item)["cause"]
        facts = counted(row["people"], "answer")
        if causes.is_empty():
            facts += f", RMSD {figure(row['rmsd'])}"
        page.figure(plot_item_fit(result, item), f"Item {item}: {'; '.join([*causes, facts])}.")


def _add_items(page: Page, result: Calibration) -> None:
    diagnostics = result.diagnostics
    legend = (
        "The line is the fitted curve. Each point is about a tenth of the item's takers, and its "
        "bar is the 95% range for so many answers. Neighbouring points share people, so a run on "
        "one side of the line can matter even within the bars."
    )
    flagged = diagnostics.flags["item"].unique(maintain_order=True).to_list()
    curved = diagnostics.flags.filter(pl.col("flag") != "few")["item"].unique(maintain_order=True)
    drawn = [item for item in curved if item in diagnostics.bank.positions]
    if flagged:
        cut = f" The first {MOST_FLAGGED_PLOTS} are drawn." * (len(drawn) > MOST_FLAGGED_PLOTS)
        page.section("Flagged items", legend + cut if drawn else "")
        page.table(frame_table("Flags", diagnostics.flags, _MOST_ROWS))
        _add_plots(page, result, drawn[:MOST_FLAGGED_PLOTS])
    if diagnostics.options is not None:
        table = diagnostics.options.filter(pl.col("likely_key").any().over("item"))
        note = "Ability is from each person's other answers; r is its correlation with the choice."
        if len(table):
            page.table(frame_table("Options, where the key may be wrong", table, _MOST_ROWS, note))
    others = diagnostics.items.filter(pl.col("flags").is_null())
    others = others.sort("curve_p", -pl.col("rmsd"), nulls_last=True, maintain_order=True)
    if len(others):
        cut = f" These {MOST_PLOTS} of {len(others):,} fit worst." * (len(others) > MOST_PLOTS)
        page.section("Items without a flag", legend + cut)
        _add_plots(page, result, others["item"].head(MOST_PLOTS).to_list())


def calibration_page(result: Calibration, title: str, command: str) -> Page:
    """The whole report."""
    diagnostics = result.diagnostics
    page = Page(title, _findings(result))
    page.section("The fit")
    page.table(summary_table("", result, diagnostics))
    for note in diagnostics.notes:
        page.text(note)
    _add_items(page, result)
    if diagnostics.groups and diagnostics.dif is not None:
        page.section(
            "Differential functioning",
            f"Each group against {diagnostics.groups.names[0]}, at the same ability. A negative "
            "delta means that the item is harder for the group.",
        )
        worst = diagnostics.dif.sort("flagged", "chi2", descending=True)
        most = max(len(worst.filter("flagged")), _PAIRS_SHOWN)
        page.table(frame_table("Mantel-Haenszel", worst, min(most, _MOST_ROWS)))
    if len(pairs := diagnostics.pairs):
        page.section(
            "Local dependence",
            "The pairs of items whose residuals correlate most. A pair is flagged if its Q3 is "
            f"{LARGE_Q3} or more, and beyond chance for so many pairs.",
        )
        most = max(len(pairs.filter("flagged")), _PAIRS_SHOWN)
        page.table(frame_table("", pairs.head(most), most))
    page.section(
        "Every item",
        "Infit and outfit are near 1 for a sound item. RMSD is the gap between its observed and "
        "fitted curves, and curve p tests that gap. One p in twenty is under 0.05 by chance.",
    )
    items = diagnostics.items.sort(pl.col("flags").is_null(), maintain_order=True)
    items = items.select(column for column in items if column.count())
    items = items.with_columns(pl.col(pl.String).fill_null(""))
    page.table(frame_table("Statistics, flagged items first", items, _MOST_ROWS))
    page.table(parameter_table(result.bank, result.estimated, _MOST_ROWS))
    page.repeat({"bank": result.bank.fingerprint, **result.fit.summary()["settings"]}, command)
    return page
