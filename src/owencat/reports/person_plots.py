"""Plots of one person. Each draws on `ax`, or on a new figure, and returns the figure."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from owencat.cat.abilities import COMPOSITE, place_of
from owencat.cat.attempt import Attempt
from owencat.cat.design import Scoring
from owencat.cat.records import Z95
from owencat.cat.results import Result, bands_of, scaled
from owencat.cat.unordered import category_points
from owencat.common.argument_types import Integer
from owencat.common.errors import InputError
from owencat.reports import style
from owencat.reports.style import BLUE, GREY, ORANGE, RED, drawing, figure_of, legend
from owencat.studies.study import Study
from owencat.studies.tally import pick_measure

_MOST_MARKED_STEPS = 100
_LONG_NAME = 16
_MOST_BANDS_NAMED = 12


class _Score(NamedTuple):
    """One row of a profile, on the reporting scale."""

    name: str
    score: float
    lower: float
    upper: float
    band: str | None
    truth: float | None = None


def _title(study: Study, person: Integer, name: str) -> str:
    if not 0 <= person < len(study.rows):
        raise InputError(f"person is a place in the study, from 0 to {len(study) - 1:,}")
    return f"Examinee {style.label(name or str(study.rows.ids()[int(person)]))}"


def _scores_in_study(study: Study, person: int) -> list[_Score]:
    found, design = [], study.design
    for name, rows in (study.rows.measures() or {study.tally.name: study.rows}).items():
        outcome = rows.outcomes[person]
        names, (place,) = bands_of(design, np.array([outcome["theta"]]))
        score, lower, upper = (scaled(design, outcome[key]) for key in ("theta", "lower", "upper"))
        truth = None if rows.abilities is None else scaled(design, rows.abilities[person])
        found.append(_Score(name, score, lower, upper, names[place] if place >= 0 else None, truth))
    return found


def _scores_in_result(result: Result) -> list[_Score]:
    parts = result.profile | ({COMPOSITE: result.composite} if result.composite else {})
    found = []
    for name, own in (parts or {"": result}).items():
        figures: Any = own.score, own.score_lower, own.score_upper
        score, lower, upper = (own.theta, own.lower, own.upper) if own.score is None else figures
        found.append(_Score(name, float(score), float(lower), float(upper), own.band))
    return found


def plot_profile(
    result: Result | Attempt | Study, person: Integer = 0, ax: Axes | None = None, *, name: str = ""
) -> Figure:
    """Plot one person's score and 95% interval on each ability, and on any composite.

    The scores are on the reporting scale. Each is labelled with its band. An attempt or a study
    also knows where the bands and the cut scores lie, and so those are drawn.

    Args:
        person: in a study, the examinee's place, from 0.
        name: what the title calls them. In a study, that is their id by default.
    """
    design: Scoring | None = None
    if isinstance(result, Study):
        title, design = _title(result, person, name), result.design
        scores, has_scale = _scores_in_study(result, int(person)), bool(design.scale)
    elif isinstance(result, Result | Attempt):
        if isinstance(result, Attempt):
            design, result = result.design, result.result
        title, scores = style.label(name) or "Profile", _scores_in_result(result)
        has_scale = result.score is not None
        if design and design.scale and not has_scale:  # Before any answer, there is only theta.
            design = None
    else:
        raise InputError(f"a {type(result).__name__} has no person's scores to plot")
    width, _ = style.WIDE if max(len(own.name) for own in scores) > _LONG_NAME else style.HALF
    axis = f"{'Score' if has_scale else 'Theta'}, with its 95% interval"
    with drawing(ax, title, axis, "", (width, 1.6 + 0.26 * len(scores))) as ax:
        entries: dict[str, Any] = {}
        for row, own in enumerate(scores):
            colour = "black" if own.name == COMPOSITE else BLUE
            ax.plot([own.lower, own.upper], [row, row], "|-", color=colour, markersize=6)
            ax.plot(own.score, row, "o", color=colour, markersize=5)
            if own.truth is not None:
                (entries["true ability"],) = ax.plot(own.truth, row, "x", color=RED, markersize=5)
            decimals = 1 if has_scale and own.upper - own.lower > 2 else 2
            text = f"{own.score:z.{decimals}f} {style.label(own.band or '', 20)}"
            text = "no score" if np.isnan(own.score) else text.strip()
            ax.text(1.02, row, text, transform=ax.get_yaxis_transform(), va="center", size=8)
        if design:
            entries |= _draw_ranges(ax, design, scores)
        style.name_rows(ax, [own.name for own in scores])
        if entries:
            legend(ax, [(handle, text) for text, handle in entries.items()])
    return figure_of(ax)


def _draw_ranges(ax: Axes, design: Scoring, scores: list[_Score]) -> dict[str, Any]:
    """Draw the bands and the cuts over the usual range of scores. Returns the legend's entries."""
    mean, sd = design.prior
    shown = [*ax.get_xlim()] if np.isfinite([own.score for own in scores]).any() else []
    shown += [scaled(design, mean + 2.5 * sd * side) for side in (-1, 1)]
    low, high = ax.set_xlim(min(shown), max(shown))
    bands = sorted(design.bands.items(), key=lambda band: band[1])
    entries: dict[str, Any] = {}
    edges = np.clip([*(start for _, start in bands), np.inf], low, high)
    for number, (name, _) in enumerate(bands):
        left, right = edges[number : number + 2]
        if left < right:
            depth = 0.04 + 0.4 * number / len(bands)
            shade = ax.axvspan(left, right, color=ORANGE, alpha=depth, linewidth=0, zorder=0)
            entries |= {name: shade} if len(bands) <= _MOST_BANDS_NAMED else {}
    # With several abilities, the cuts are on the composite, which is the last row.
    if scores[-1].name in ("", COMPOSITE):
        rows = len(scores) - 1 + np.array([-0.4, 0.4])
        for cut in design.cuts:
            (entries["cut score"],) = ax.plot([scaled(design, cut)] * 2, rows, "--", color=GREY)
    return entries


def plot_path(
    study: Study,
    person: Integer = 0,
    ax: Axes | None = None,
    *,
    name: str = "",
    dimension: str | None = None,
) -> Figure:
    """Plot one examinee's running estimate and its 95% interval, item by item.

    Args:
        study: a study that ran with `trace=True`.
        person: the examinee's place in the study, from 0.
        name: what the title calls them. By default it is their id.
        dimension: in a battery, the ability whose items to draw.
    """
    rows, abilities, title = study.rows, study.bank.abilities, _title(study, person, name)
    if study.tally.name:
        raise InputError("the steps are in the whole study; give that, and dimension=")
    if abilities and not abilities.is_battery:
        raise InputError(
            "items here load on several abilities, so a trace follows no single one; "
            "plot_profile shows a person's scores"
        )
    if rows.path is None:
        raise InputError("run the study with trace=True to keep its steps")
    steps = rows.outcomes["steps"]
    start = steps[:person].sum()
    path = rows.path[start : start + steps[person]]
    step, length = np.arange(1, len(path) + 1), len(path)
    if abilities or dimension is not None:
        ability = pick_measure({own: own for own in study.dimensions}, dimension)
        assert abilities is not None
        own = abilities.home_of[path["item"]] == place_of("dimension", ability, abilities.names)
        path, step, study = path[own], step[own], study.dimension(ability)
        rows, title = study.rows, f"{title}: {style.label(ability)}"
    mean = path["mean"]
    margin = Z95 * np.sqrt(path["variance"])
    with drawing(ax, title, "Items given", "Theta") as ax:
        ax.fill_between(step, mean - margin, mean + margin, color=BLUE, alpha=0.15, linewidth=0)
        entries: list[tuple[Any, str]] = [(ax.plot(step, mean, color=BLUE)[0], "running estimate")]
        points, answered = category_points(study.bank)[path["item"]], path["response"] >= 0
        won = np.where(answered, points[np.arange(len(path)), path["response"]], -1)
        top = won == points.max(axis=1)
        kinds = [
            (top, "^", BLUE, "highest answer"),
            (won == 0, "v", RED, "lowest answer"),
            (~top & (won > 0), "s", GREY, "in between"),
        ]
        for which, marker, colour, kind in kinds if len(path) <= _MOST_MARKED_STEPS else []:
            if which.any():
                where = step[which], study.bank.b[path["item"][which]]
                entries.append((ax.plot(*where, marker, color=colour, markersize=4)[0], kind))
        end, theta = length + max(length / 25, 0.6), study.theta[person]
        interval = np.abs([[study.lower[person] - theta], [study.upper[person] - theta]])
        entries.append((ax.errorbar(end, theta, interval, fmt="ko"), "reported"))
        if rows.abilities is not None:
            entries.append((style.guide(ax, rows.abilities[person]), "true theta"))
        style.whole_number_ticks(ax)
        legend(ax, entries)
    return figure_of(ax)
