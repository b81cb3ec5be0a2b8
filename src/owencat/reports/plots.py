"""Plots of how tests measure. Each draws on `ax`, or on a new figure, and returns the figure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from owencat.cat.abilities import Value
from owencat.common.errors import InputError
from owencat.reports import style
from owencat.reports.style import BLUE, drawing, figure_of, legend
from owencat.studies.agreement import Agreement
from owencat.studies.compare import Comparison
from owencat.studies.fixed_form import Saving
from owencat.studies.profile import SHARES, STATISTICS, Profile
from owencat.studies.ranking import ComparedTest
from owencat.studies.study import Study
from owencat.studies.tally import pick_measure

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
_LONG_NAME = 24


def _profile(result: Study | Profile) -> Profile:
    profile = Profile.of(result) if isinstance(result, Study) else result
    if not profile:
        raise InputError("nobody answered an item, so there is nothing to plot")
    return profile


def _one(whole: Value, measures: Mapping[str, Value], dimension: str | None) -> Value:
    """The part of a result that is about one ability, which must be named if it has several."""
    return pick_measure(measures, dimension) if measures or dimension is not None else whole


def _lines(whole: Value, measures: Mapping[str, Value], dimension: str | None) -> dict[str, Value]:
    """What to draw a line for: each of several abilities, unless one is named."""
    if dimension is None and 0 < len(measures) <= MOST_LINES:
        return dict(measures)
    return {"": _one(whole, measures, dimension)}


def _compared_on(comparison: Comparison, dimension: str | None) -> dict[str, ComparedTest]:
    """Each test's results on one ability, or on the composite for the tests that have one."""
    tests = comparison.tests
    names = {ability: ability for test in tests.values() for ability in test.by_dimension}
    if not (ability := _one("", names, dimension)):
        return tests
    return {name: t.by_dimension[ability] for name, t in tests.items() if ability in t.by_dimension}


def _check(statistic: str, known: Any) -> None:
    if statistic not in known:
        raise InputError(f"this result has no {statistic!r} to plot; it has {', '.join(known)}")


def plot_by_ability(
    result: Study | Profile | Comparison,
    statistic: Statistic = "rmse",
    ax: Axes | None = None,
    *,
    dimension: str | None = None,
) -> Figure:
    """Plot a statistic at each level of ability, with 95% Monte Carlo bands.

    Args:
        statistic: bias, rmse, se, coverage, items or accuracy.
        dimension: which of several abilities to draw, or `composite`. Without it, a study of up to
            12 gets a line for each.
    """
    if isinstance(result, Comparison):
        profiles = {name: test.profile for name, test in _compared_on(result, dimension).items()}
    else:
        profile = _profile(result)
        profiles = _lines(profile, profile.measures, dimension)
    return plot_profiles_by_ability(profiles, statistic, ax, dimension)


def plot_profiles_by_ability(
    profiles: Mapping[str, Profile],
    statistic: Statistic,
    ax: Axes | None = None,
    dimension: str | None = None,
) -> Figure:
    """The same with a line for each of these profiles, and a legend if they have names."""
    levels = {name: profile.by_ability() for name, profile in profiles.items() if profile}
    if not levels:
        raise InputError("nobody has a score, so there is nothing to plot")
    _check(statistic, dict.fromkeys(key for found in levels.values() for key in found.values))
    title, axis, aim = _BY_ABILITY[statistic]
    ability = "True" if all(p.simulated for p in profiles.values()) else "Estimated"
    with drawing(ax, style.titled(title, dimension), f"{ability} theta", axis) as ax:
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
        if entries and any(profiles):
            legend(ax, entries)
    return figure_of(ax)


def plot_estimates(
    result: Study | Profile, ax: Axes | None = None, *, dimension: str | None = None
) -> Figure:
    """Plot estimated against true ability, for a sample of a simulation's examinees.

    Args:
        dimension: which of several abilities to draw, or `composite`.
    """
    profile = _profile(result)
    profile = _profile(_one(profile, profile.measures, dimension))
    if not profile.simulated:
        raise InputError("only a simulation has true abilities to plot")
    with drawing(
        ax, style.titled("Estimated against true", dimension), "True theta", "Estimate"
    ) as ax:
        _scatter(ax, *profile.sample)
    return figure_of(ax)


def _scatter(ax: Axes, x: Any, y: Any) -> None:
    ax.plot(x, y, "o", color=BLUE, markersize=2.5, markeredgewidth=0, alpha=0.45, rasterized=True)
    ax.axline((float(np.nanmean(x)),) * 2, slope=1, **style.GUIDE)


def plot_agreement(
    agreement: Agreement, ax: Axes | None = None, *, dimension: str | None = None
) -> Figure:
    """Plot the correlation with the full-test score, by test length.

    Args:
        dimension: which of several abilities to draw, or `composite`. Without it, up to 12 get a
            line each.
    """
    lines, title = _lines(agreement, agreement.by_dimension, dimension), "Agreement by length"
    axis = "Mean items" + " of the whole test" * bool(agreement.by_dimension)
    lengths = [match.mean_items for match in agreement.by_length]
    with drawing(ax, style.titled(title, dimension), axis, "Correlation with full test") as ax:
        entries = []
        for number, (name, own) in enumerate(lines.items()):
            correlations = [match.correlation for match in own.by_length]
            (line,) = ax.plot(lengths[: len(correlations)], correlations, **style.series(number))
            entries.append((line, name))
        ax.set(xlim=(0, None), ylim=(None, 1.01))
        if any(lines):
            legend(ax, entries)
    return figure_of(ax)


def plot_full_scores(
    agreement: Agreement, ax: Axes | None = None, *, dimension: str | None = None
) -> Figure:
    """Plot each person's adaptive score against their full-test score.

    Args:
        dimension: which of several abilities to draw, or `composite`.
    """
    own = _one(agreement, agreement.by_dimension, dimension)
    if not own.by_length:
        raise InputError("nobody has both scores, so there is nothing to plot")
    title = style.titled("Adaptive against full", dimension)
    with drawing(ax, title, "Full-test score", "Adaptive score") as ax:
        _scatter(ax, own.full.theta, own.study.theta)
    return figure_of(ax)


def plot_differences(
    comparison: Comparison,
    statistic: Statistic = "rmse",
    ax: Axes | None = None,
    *,
    dimension: str | None = None,
) -> Figure:
    """Plot each test's paired difference from the first, with its simultaneous 95% interval.

    Args:
        statistic: validity, bias, rmse, se, coverage, items or accuracy.
        dimension: which of several abilities to draw, or `composite`. Without it, a statistic of
            the scores is the average of the abilities'.
    """
    tests = comparison.tests if dimension is None else _compared_on(comparison, dimension)
    first = next(iter(tests.values()))
    _check(statistic, first.figures)
    found = {n: t.differences[statistic] for n, t in tests.items() if statistic in t.differences}
    if first.by_dimension and statistic not in ("items", "accuracy"):
        dimension = "the abilities' average"
    width, _ = style.WIDE if max(map(len, tests)) > _LONG_NAME else style.HALF
    name, size = style.titled(STATISTICS[statistic][0], dimension), (width, 1.2 + 0.2 * len(found))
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
