"""The report of a calibration: observed against fitted curves, flagged items first."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from owencat.calibration.result import correlation_table, group_table, summary_table
from owencat.calibration.tables import ability_table, frame_table, parameter_table
from owencat.cat.records import Z95
from owencat.cat.unordered import mean_categories
from owencat.common.display import Table, counted, figure
from owencat.common.errors import InputError, did_you_mean, some
from owencat.diagnostics.dependence import LARGE_Q3
from owencat.diagnostics.dif import FEWEST_IN_GROUP
from owencat.models import NOMINAL
from owencat.reports import style
from owencat.reports.page import Page
from owencat.reports.panels import Panel, Series, panel_figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from owencat.calibration.result import Calibration
    from owencat.cat.bank import Bank
    from owencat.common.arrays import Floats
    from owencat.diagnostics.checks import Diagnostics
    from owencat.diagnostics.dif import Dif
    from owencat.diagnostics.dimensionality import ItemGroups

MOST_LARGE_PLOTS = 20
MOST_SHOWN = 10_000
"""The most small plots in a section, and the most rows in a table."""
_PAIRS_SHOWN = 10
_POINTS = 10
_FLAG_SENTENCES = {
    "key": "The key may be wrong",
    "unestimated": "Could not be estimated, and will never be selected",
    "drift": "Has drifted from the anchor bank, which keeps the old parameters",
    "few": "Too few answers to trust the parameters",
    "dimension": "Belongs to another ability",
    "slope": "Scores stay flat, or fall, as theta rises",
    "dif": "Functions differently between groups",
    "misfit": "Does not follow its curve",
    "dependence": "Depends on another item",
}
_FLAG_LABELS = {
    "key": "doubtful key",
    "unestimated": "not estimated",
    "drift": "drifted",
    "few": "few answers",
    "dimension": "other ability",
    "slope": "flat or falling",
    "dif": "differs by group",
    "misfit": "poor fit",
    "dependence": "dependent",
}
_LEGEND = (
    "The line is the fitted curve. Each point is the mean score of some of the item's takers, who "
    f"are cut into at most {_POINTS} bands of theta, and its bar is the 95% range for so many "
    "answers. Neighbouring points share people, so a run on one side of the line can matter even "
    "within the bars."
)


def _observed(diagnostics: Diagnostics, place: int) -> tuple[Floats, Floats, Floats]:
    """Group an item's examinees by theta, and give each band's theta, mean score and margin."""
    curves, grid = diagnostics.curves, diagnostics.posteriors.grid
    people = curves.people[place]
    ranks = (np.cumsum(people) - people / 2) / max(people.sum(), 1e-300)
    bands = np.minimum(ranks * _POINTS, _POINTS - 1).astype(int)
    totals = (people * grid, curves.observed[place], people * curves.fitted[place])
    counts = np.bincount(bands, people)
    shown = counts >= 1
    theta, observed, fitted, variance = (
        np.bincount(bands, values)[shown] / counts[shown]
        for values in (*totals, people * curves.variance[place])
    )
    # Where the curve bends, a wide band's mean score lies off it even if the model holds. That part
    # of the gap is removed.
    observed += np.interp(theta, grid, curves.fitted[place]) - fitted
    return theta, observed, Z95 * np.sqrt(variance / counts[shown])


def _fitted(bank: Bank, grid: Floats, points: int) -> tuple[Floats, Floats]:
    """Choose thetas over the range of nearly everyone, and give each item's mean score there."""
    theta = np.quantile(grid, np.linspace(0.2, 0.8, points))
    return theta, mean_categories(bank, theta)


def plot_item_fit(calibration: Calibration, item: str, ax: Axes | None = None) -> Figure:
    """Plot an item's fitted curve, and the mean scores of up to ten bands of its takers.

    Args:
        item: the item's id.
    """
    diagnostics = calibration.diagnostics
    bank = diagnostics.bank
    if item not in bank.positions:
        raise InputError(f"there is no fitted curve for {item!r}{did_you_mean(item, bank.ids)}")
    place = bank.positions[item]
    top = int(bank.categories[place]) - 1
    shown = "mean rank of the option" if bank.model[place] == NOMINAL else "mean score"
    with style.drawing(ax, style.label(item), "theta", shown, (4.3, 2.4)) as ax:
        ax.plot(*_fitted(bank.subset([place]), diagnostics.posteriors.grid, 60), color=style.BLUE)
        ax.errorbar(*_observed(diagnostics, place), fmt="o", color=style.RED, linewidth=0.9)
        ax.set_ylim(-0.03 * top, 1.03 * top)
    return style.figure_of(ax)


def _findings(result: Calibration) -> list[str]:
    diagnostics = result.diagnostics
    state = "converged" if result.converged else "did NOT converge, so do not use this bank"
    subject = f"The calibration of {counted(len(result.estimated), 'item')}"
    if not result.estimated:
        subject = "No item was estimated. The fit of the people's mean and SD"
    reliability = figure(diagnostics.reliability, 2)
    if (abilities := diagnostics.abilities) is not None and len(abilities) > 1:
        ranked = abilities.sort("reliability").select("dimension", "reliability")
        reliability = " to ".join(f"{r:.2f} for {name}" for name, r in ranked[[0, -1]].rows())
    found = [
        *([str(result.several_abilities)] if result.several_abilities else []),
        f"{subject} {state}. Scores from all the answers have a reliability of {reliability}.",
        *diagnostics.cautions,
    ]
    for (kind,), rows in diagnostics.flags.group_by("flag", maintain_order=True):
        items = rows["item"].unique(maintain_order=True).to_list()
        noun = "items" if len(items) > 1 else "item"
        found.append(f"{_FLAG_SENTENCES[kind]}: {noun} {some(items)}.")
    if diagnostics.flags.is_empty():
        found.append("No item is flagged.")
    if diagnostics.dif is not None and diagnostics.dif.is_empty():
        found.append(
            f"The groups could not be compared: an item needs {FEWEST_IN_GROUP} answers from both, "
            "among people who match."
        )
    return found


def _add_panels(page: Page, panels: list[Panel], columns: int, total: int, caption: str) -> None:
    for plot, first, last in panel_figures(panels, columns):
        is_part = last - first + 1 < total
        which = f"Plots {first:,} to {last:,} of {total:,}. " if is_part else ""
        page.figure(plot, which + caption)
    if total > len(panels):
        page.text(f"The other {total - len(panels):,} are not drawn.")


def _add_item_groups(page: Page, several: ItemGroups) -> None:
    page.section(
        "Items that go together",
        "These groups come from the answers alone. Check that each makes sense before you name it.",
    )
    rows = [(str(n), len(ids), ", ".join(ids)) for n, ids in enumerate(several.groups, 1)]
    page.table(Table("", ["group", "items", "ids"], rows))


def _add_abilities(page: Page, result: Calibration) -> None:
    page.section(
        "The abilities",
        "Reliability is that of scores from all the answers, in which correlated abilities inform "
        "each other. In the plots below, an item's theta is the ability that it measures, or its "
        "own mixture of them.",
    )
    page.table(ability_table(result.diagnostics))
    page.table(correlation_table(result))


def _add_flagged(page: Page, result: Calibration) -> None:
    diagnostics, flags = result.diagnostics, result.diagnostics.flags
    # The problems behind these flags cannot be seen in an item's own curve.
    curved = flags.filter(~pl.col("flag").is_in(["few", "dif", "dependence", "dimension"]))["item"]
    drawn = [
        item for item in curved.unique(maintain_order=True) if item in diagnostics.bank.positions
    ]
    page.section("Flagged items")
    worded = flags.with_columns(pl.col("flag").replace_strict(_FLAG_LABELS))
    page.table(frame_table("Flags", worded, MOST_SHOWN))
    if drawn:
        too_many = len(drawn) > MOST_LARGE_PLOTS
        cut = f": the first {MOST_LARGE_PLOTS} of {len(drawn):,}" if too_many else ""
        page.text(f"An item is drawn here if its key, slope or fit is in doubt{cut}. {_LEGEND}")
    for item in drawn[:MOST_LARGE_PLOTS]:
        answers = counted(diagnostics.items["people"][diagnostics.bank.positions[item]], "answer")
        facts = "; ".join([*flags.filter(item=item)["cause"], answers])
        page.figure(plot_item_fit(result, item), f"Item {item}: {facts}.")
    if diagnostics.options is not None:
        table = diagnostics.options.filter(pl.col("likely_key").any().over("item"))
        note = "Theta is from each person's other answers; r is its correlation with the choice."
        page.table(frame_table("Options, where the key may be wrong", table, MOST_SHOWN, note))


def _add_curves(page: Page, diagnostics: Diagnostics) -> None:
    bank, flagged, panels = diagnostics.bank, set(diagnostics.flags["item"]), []
    along, fitted = _fitted(bank, diagnostics.posteriors.grid, 25)
    for place, item in enumerate(bank.ids[:MOST_SHOWN]):
        top = bank.categories[place] - 1
        theta, observed, bars = _observed(diagnostics, place)
        line = Series(along, fitted[:, place] / top, style.BLUE)
        points = Series(theta, observed / top, style.RED, bars / top)
        title = f"{item} *" if item in flagged else item
        panels.append(Panel(title, [line, points], marked=item in flagged))
    page.section("Every item's curve", _LEGEND)
    starred = " A star marks a flagged item." if any(panel.marked for panel in panels) else ""
    _add_panels(page, panels, 6, len(bank), f"Fitted and observed mean scores.{starred}")


def _add_dif(page: Page, diagnostics: Diagnostics, dif: Dif, reference: str) -> None:
    flagged = dif.table.filter("flagged")
    page.section(
        "Differential functioning",
        f"Each group is compared with {reference}, among people of like theta. A negative delta "
        "means that the group scores lower on the item. Delta is also given for the low and the "
        "high half of the people, and trend p tests whether it changes with theta. A flag needs a "
        "p that is beyond chance for so many tests, and a delta of 1 or more in size: in either "
        f"half, for a trend. It is raised in {len(flagged):,} of "
        f"{counted(len(dif.table), 'comparison')}.",
    )
    worst = dif.table.sort(
        ~pl.col("flagged"), pl.min_horizontal("p", "crossing_p"), -pl.col("chi2")
    )
    most = min(max(len(flagged), _PAIRS_SHOWN), MOST_SHOWN)
    page.table(frame_table("Mantel-Haenszel, the clearest first", worst.drop("crossing"), most))
    bank, panels = diagnostics.bank, []
    for item, group in flagged.head(MOST_SHOWN).select("item", "group").rows():
        theta, means, errors = dif.curves[item, group]
        top, series = bank.categories[bank.positions[item]] - 1, []
        for own, error, colour in zip(means, errors, (style.BLUE, style.RED), strict=True):
            series.append(Series(theta, own / top, colour, dashed=colour == style.RED))
            series.append(Series(theta, own / top, colour, Z95 * error / top))
        panels.append(Panel(f"{item}: {group}", series))
    if panels:
        caption = (
            f"Mean scores of people of like theta, with 95% ranges. The solid blue line is "
            f"{reference}, and the dashed red one is the group named after the item."
        )
        _add_panels(page, panels, 4, len(flagged), caption)


def calibration_page(result: Calibration, title: str, command: str) -> Page:
    """Build the report of a calibration."""
    diagnostics = result.diagnostics
    page = Page(title, _findings(result))
    page.section("The fit")
    page.table(summary_table("", result, diagnostics))
    page.table(group_table(result))
    for note in diagnostics.notes:
        page.text(note)
    if result.several_abilities:
        _add_item_groups(page, result.several_abilities)
    if diagnostics.bank.dimensions:
        _add_abilities(page, result)
    if len(diagnostics.flags):
        _add_flagged(page, result)
    if diagnostics.groups and diagnostics.by_group and len(diagnostics.by_group.table):
        _add_dif(page, diagnostics, diagnostics.by_group, diagnostics.groups.names[0])
    if len(pairs := diagnostics.pairs):
        page.section(
            "Local dependence",
            "The pairs of items whose residuals correlate most. A pair is flagged if its Q3 is "
            f"{LARGE_Q3} or more, and beyond chance for so many pairs.",
        )
        most = max(len(pairs.filter("flagged")), _PAIRS_SHOWN)
        page.table(frame_table("", pairs.head(most), most))
    _add_curves(page, diagnostics)
    page.section(
        "Every item's statistics",
        "Infit and outfit are near 1 for a sound item. RMSD is the gap between its observed and "
        "fitted curves, and curve p tests that gap. One p in twenty is under 0.05 by chance.",
    )
    items = diagnostics.items.sort(pl.col("flags").is_null(), maintain_order=True)
    labels = pl.col("flags").str.split(", ").list.eval(pl.element().replace(_FLAG_LABELS))
    items = items.with_columns(labels.list.join(", "))
    items = items.select(column for column in items if column.count())
    items = items.with_columns(pl.col(pl.String).fill_null(""))
    page.table(frame_table("Statistics, flagged items first", items, MOST_SHOWN))
    page.table(parameter_table(result.bank, result.estimated, MOST_SHOWN))
    settings = result.fit.summary()["settings"]
    page.how_to_repeat({"bank": result.bank.fingerprint, **settings}, command)
    return page
