"""Plots of how tests measure. Each draws on `ax`, or on a new figure, and returns the figure."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from owencat.cat.records import Z95
from owencat.common.argument_types import Integer
from owencat.common.errors import InputError
from owencat.reports import style
from owencat.reports.style import BLUE, GREY, RED, drawing, figure_of, legend
from owencat.studies.agreement import Agreement
from owencat.studies.compare import Comparison
from owencat.studies.fixed_form import Saving
from owencat.studies.profile import SHARES, STATISTICS, Profile
from owencat.studies.study import Study

Statistic = Literal["items", "validity", "rmse", "bias", "se", "coverage", "accuracy"]

MOST_LINES = 12
# For each statistic: the plot's title, the label of its y axis, and the ideal value, if any.
_BY_ABILITY = {
    "bias": ("Bias", "Estimate − true theta", 0.0),
    "rmse": ("Error", "RMSE", None),
    "se": ("Reported standard error", "Mean SE", None),
    "coverage": ("Coverage of 95% intervals", "Share covered", 0.95),
    "items": ("Test length", "Mean items", None),
    "accuracy": ("Classification accuracy", "Share of decisions right", None),
}
_MOST_MARKED_STEPS = 100
_LONG_NAME = 24


def _profile(result: Study | Profile) -> Profile:
    profile = Profile.of(result) if isinstance(result, Study) else result
    if not profile:
        raise InputError("nobody answered an item, so there is nothing to plot")
    return profile


def _check(statistic: str, known: Any) -> None:
    if statistic not in known:
        raise InputError(f"this result has no {statistic!r} to plot; it has {', '.join(known)}")


def plot_by_ability(
    result: Study | Profile | Comparison, statistic: Statistic = "rmse", ax: Axes | None = None
) -> Figure:
    """Plot a statistic at each level of ability, with 95% Monte Carlo bands.

    Args:
        statistic: bias, rmse, se, coverage, items or accuracy.
    """
    if isinstance(result, Comparison):
        profiles = {name: test.profile for name, test in result.tests.items() if test.profile}
    else:
        profiles = {"": _profile(result)}
    levels = {name: profile.by_ability() for name, profile in profiles.items()}
    _check(statistic, dict.fromkeys(key for found in levels.values() for key in found.values))
    title, axis, aim = _BY_ABILITY[statistic]
    ability = "True" if all(p.simulated for p in profiles.values()) else "Estimated"
    with drawing(ax, title, f"{ability} theta", axis) as ax:
        entries = []
        for number, (name, found) in enumerate(list(levels.items())[:MOST_LINES]):
            if statistic in found.values:
                x, y, look = found.ability, found.values[statistic], style.series(number)
                band = found.interval(statistic)
                ax.fill_between(x, *band, color=look["color"], alpha=0.18, linewidth=0)
                entries.append((ax.plot(x, y, **look)[0], name))
        ax.locator_params(axis="x", nbins=7)
        if aim is not None:
            style.guide(ax, aim)
        if statistic in SHARES:
            ax.yaxis.set_major_formatter(style.percentages())
        elif statistic != "bias":
            ax.set_ylim(0, 1.1 * ax.dataLim.y1 or 1)
        if isinstance(result, Comparison):
            legend(ax, entries)
    return figure_of(ax)


def plot_estimates(result: Study | Profile, ax: Axes | None = None) -> Figure:
    """Plot estimated against true ability, for a sample of a simulation's examinees."""
    profile = _profile(result)
    if not profile.simulated:
        raise InputError("only a simulation has true abilities to plot")
    with drawing(ax, "Estimated against true", "True theta", "Estimate") as ax:
        _scatter(ax, *profile.sample)
    return figure_of(ax)


def _scatter(ax: Axes, x: Any, y: Any) -> None:
    ax.plot(x, y, "o", color=BLUE, markersize=2.5, markeredgewidth=0, alpha=0.45, rasterized=True)
    ax.axline((float(np.nanmean(x)),) * 2, slope=1, **style.GUIDE)


def plot_path(
    study: Study, person: Integer = 0, ax: Axes | None = None, *, name: str = ""
) -> Figure:
    """Plot one examinee's running estimate and its 95% interval, item by item.

    Args:
        study: a study that ran with `trace=True`.
        person: the examinee's place in the study, from 0.
        name: what the title calls them. By default it is their id.
    """
    rows = study.rows
    if rows.path is None:
        raise InputError("run the study with trace=True to keep its steps")
    if not 0 <= person < len(rows):
        raise InputError(f"person is a place in the study, from 0 to {len(rows) - 1:,}")
    steps = rows.outcomes["steps"]
    start = steps[:person].sum()
    path = rows.path[start : start + steps[person]]
    step, mean = np.arange(1, len(path) + 1), path["mean"]
    margin = Z95 * np.sqrt(path["variance"])
    title = f"Examinee {style.label(name or str(rows.ids()[int(person)]))}"
    with drawing(ax, title, "Items given", "Theta") as ax:
        ax.fill_between(step, mean - margin, mean + margin, color=BLUE, alpha=0.15, linewidth=0)
        entries: list[tuple[Any, str]] = [(ax.plot(step, mean, color=BLUE)[0], "running estimate")]
        top = path["response"] == study.bank.categories[path["item"]] - 1
        kinds = [
            (top, "^", BLUE, "highest answer"),
            (path["response"] == 0, "v", RED, "lowest answer"),
            (~top & (path["response"] > 0), "s", GREY, "in between"),
        ]
        for which, marker, colour, kind in kinds if len(path) <= _MOST_MARKED_STEPS else []:
            if which.any():
                where = step[which], study.bank.b[path["item"][which]]
                entries.append((ax.plot(*where, marker, color=colour, markersize=4)[0], kind))
        end, theta = len(path) + max(len(path) / 25, 0.6), study.theta[person]
        interval = np.abs([[study.lower[person] - theta], [study.upper[person] - theta]])
        entries.append((ax.errorbar(end, theta, interval, fmt="ko"), "reported"))
        if rows.abilities is not None:
            entries.append((style.guide(ax, rows.abilities[person]), "true theta"))
        style.whole_number_ticks(ax)
        legend(ax, entries)
    return figure_of(ax)


def plot_agreement(agreement: Agreement, ax: Axes | None = None) -> Figure:
    """Plot the correlation with the full-test score, by test length."""
    matches = agreement.by_length
    with drawing(ax, "Agreement by length", "Mean items", "Correlation with full test") as ax:
        ax.plot(
            [m.mean_items for m in matches], [m.correlation for m in matches], **style.series(0)
        )
        ax.set(xlim=(0, None), ylim=(None, 1.01))
    return figure_of(ax)


def plot_full_scores(agreement: Agreement, ax: Axes | None = None) -> Figure:
    """Plot each person's adaptive score against their full-test score."""
    with drawing(ax, "Adaptive against full", "Full-test score", "Adaptive score") as ax:
        _scatter(ax, agreement.full.theta, agreement.study.theta)
    return figure_of(ax)


def plot_differences(
    comparison: Comparison, statistic: Statistic = "rmse", ax: Axes | None = None
) -> Figure:
    """Plot each test's paired difference from the first, with its simultaneous 95% interval.

    Args:
        statistic: validity, bias, rmse, se, coverage, items or accuracy.
    """
    tests = comparison.tests
    _check(statistic, next(iter(tests.values())).figures)
    found = {n: t.differences[statistic] for n, t in tests.items() if statistic in t.differences}
    width, _ = style.WIDE if max(map(len, tests)) > _LONG_NAME else style.HALF
    name, size = STATISTICS[statistic][0], (width, 1.2 + 0.2 * len(found))
    with drawing(ax, name, "Difference from the baseline", "", size) as ax:
        values, errors = np.reshape(list(found.values()), (-1, 2)).T
        margins = comparison.ranking.critical * errors
        ax.errorbar(values, range(len(found)), xerr=margins, fmt="o", color=BLUE, capsize=3)
        ax.axvline(0, **style.GUIDE)
        ax.xaxis.set_major_locator(MaxNLocator(4))
        if statistic in SHARES:
            ax.xaxis.set_major_formatter(style.percentages())
        style.name_rows(ax, list(found))
    return figure_of(ax)


def plot_saving(saving: Saving, ax: Axes | None = None) -> Figure:
    """Plot the adaptive test's validity by length, against the whole bank's as a fixed form.

    Args:
        saving: one of a comparison's `savings`.
    """
    with drawing(ax, "Adaptive against the fixed form", "Items", "Validity") as ax:
        (line,) = ax.plot(list(saving.tried), list(saving.tried.values()), **style.series(0))
        whole = f"all {saving.items:,}, scored by their sum"
        legend(ax, [(line, "adaptive"), (style.guide(ax, saving.validity), whole)])
        ax.set_xlim(left=0)
    return figure_of(ax)
