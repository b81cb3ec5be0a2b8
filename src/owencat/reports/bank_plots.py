"""Plots of a bank and its use. Each draws on `ax`, or on a new figure, and returns the figure."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from owencat.cat.bank import Bank
from owencat.common.arrays import Flags, Floats
from owencat.common.errors import InputError
from owencat.reports import style
from owencat.reports.style import BLUE, GREY, ORANGE, drawing, figure_of, legend
from owencat.studies.bank_check import check_bank
from owencat.studies.measured_range import InformationCurve
from owencat.studies.study import Study
from owencat.studies.tally import pick_measure

_MOST_DOTS = 4000
_MOST_RANKS = 400
# The axis is logarithmic if the whole bank has this many times the information of the best items.
_LOG_SCALE_RATIO = 20
_PALE = "#F4D48C"


def plot_information(
    bank: Bank | InformationCurve, ax: Axes | None = None, *, dimension: str | None = None
) -> Figure:
    """The information of the whole bank, and of the best items at each ability.

    Args:
        dimension: which of several abilities to draw, as `check_bank` finds it.
    """
    curve = bank
    if isinstance(curve, Bank):
        check = check_bank(curve)
        if check.by_ability or dimension is not None:
            check = pick_measure(check.by_ability, dimension)
        curve = check.curve_to_plot()
    title = style.titled("Information" if dimension else "The bank's information", dimension)
    with drawing(ax, title, "Theta", "Fisher information") as ax:
        x = curve.abilities
        entries: list[tuple[Any, str]] = [
            (ax.plot(x, curve.whole_bank, color=BLUE)[0], f"all {curve.items:,} items")
        ]
        if curve.length < curve.items:
            (line,) = ax.plot(x, curve.best_items, color=ORANGE, linestyle="--")
            entries.append((line, f"the best {curve.length:,}"))
        if (imprecise := curve.whole_bank < curve.required).any():
            height = ax.get_xaxis_transform()
            shade = ax.fill_between(
                x, 0, 1, imprecise, color=GREY, alpha=0.13, lw=0, transform=height
            )
            entries.append((shade, f"under {curve.required:.3g}"))
        ax.set_xlim(x[0], x[-1])
        if curve.whole_bank.max() > _LOG_SCALE_RATIO * curve.best_items.max():
            ax.set_yscale("symlog", linthresh=1)
            ax.set(ylabel="Fisher information (log scale)", ylim=(0, 2 * curve.whole_bank.max()))
            ax.yaxis.set_major_formatter("{x:,.0f}")
        ax.set_ylim(bottom=0)
        legend(ax, entries)
    return figure_of(ax)


def _items_of(result: Bank | Study, dimension: str | None) -> tuple[Flags, Floats, str | None]:
    """Which items to draw, their slopes, and the name of the ability if one is meant."""
    bank = result if isinstance(result, Bank) else result.bank
    if isinstance(result, Study) and dimension is None and result.tally.name in bank.dimensions:
        dimension = result.tally.name
    if dimension is None:
        return np.ones(len(bank), dtype=bool), bank.a, None
    slopes = pick_measure(dict(zip(bank.dimensions, bank.slopes.T, strict=False)), dimension)
    return slopes != 0, slopes, dimension


def plot_items(
    result: Bank | Study, ax: Axes | None = None, *, dimension: str | None = None
) -> Figure:
    """Plot each item's slope against its difficulty. For a study, colour shows its exposure.

    Args:
        dimension: draw only the items that load on this ability, with their slopes on it.
    """
    bank = result if isinstance(result, Bank) else result.bank
    shown, slopes, dimension = _items_of(result, dimension)
    random = np.random.default_rng(0)
    # A nearly flat item can have so extreme a difficulty that it would squeeze the rest together.
    low, high = np.quantile(bank.b[shown], [0.25, 0.75])
    room = max(3 * (high - low), 3)
    b, axis = np.clip(bank.b, low - room, high + room), "Location b"
    if beyond := np.count_nonzero(shown & (b != bank.b)):
        axis += f" ({beyond:,} beyond, drawn at the edge)"

    def dots(which: Any, **look: Any) -> Any:
        assert ax is not None
        places = np.flatnonzero(which & shown)
        if len(places) > _MOST_DOTS:
            places = random.choice(places, _MOST_DOTS, replace=False)
        if isinstance(result, Study) and "cmap" in look:
            places = places[np.argsort(result.exposure[places])]
            look["c"] = result.exposure[places]
        size = 18 if len(bank) < 300 else 8
        return ax.scatter(b[places], slopes[places], size, rasterized=True, **look)

    title = "The items" if shown.sum() <= _MOST_DOTS else "A sample of the items"
    title += " of all abilities" * bool(bank.dimensions and not dimension)
    with drawing(ax, style.titled(title, dimension), axis, "Slope a") as ax:
        if isinstance(result, Bank):
            dots(shown, color=BLUE, alpha=0.6, linewidths=0)
        else:
            if (unused := shown & (result.exposure == 0)).any():
                legend(ax, [(dots(unused, color="#aaaaaa", marker="x", lw=0.7), "never used")])
            used = dots(~unused, cmap="viridis_r", vmin=0, edgecolors=GREY, linewidths=0.3)
            ax.figure.colorbar(used, ax=ax, label="Exposure", format=style.percentages())
    return figure_of(ax)


def plot_exposure(study: Study, ax: Axes | None = None, *, dimension: str | None = None) -> Figure:
    """Plot the share of examinees who saw each item, from the most used down.

    Args:
        dimension: draw only the items that load on this ability.
    """
    shown, _, dimension = _items_of(study, dimension)
    shares, title = np.sort(study.exposure[shown])[::-1], style.titled("Item exposure", dimension)
    log_scale = len(shares) > min(10 * _MOST_RANKS, 8 * int(np.count_nonzero(shares)))
    spacing: Any = np.geomspace if log_scale else np.linspace
    ranks = np.unique(spacing(1, len(shares), _MOST_RANKS).round().astype(int))
    with drawing(ax, title, "Items, the most used first", "Share of examinees") as ax:
        ax.stairs(shares[ranks - 1], np.append(0, ranks), fill=True, color=BLUE)
        ax.yaxis.set_major_formatter(style.percentages())
        if log_scale:
            ax.set_xlabel("Items, the most used first (log scale)")
            ax.set_xscale("symlog", linthresh=1)
            ax.xaxis.set_major_formatter("{x:,.0f}")
        else:
            style.whole_number_ticks(ax)
        ax.set_xlim(0, len(shares))
        if cap := study.design.max_exposure:
            legend(ax, [(style.guide(ax, cap), "the cap")])
    return figure_of(ax)


def plot_content(study: Study, ax: Axes | None = None) -> Figure:
    """Plot the fewest, mean and most items in a test for each content target, beside the target."""
    if study.tally.name:
        raise InputError("content targets are for the whole test; give the whole study")
    summary = study.summary()
    if not (content := summary.get("content")):
        raise InputError("this study's design has no content targets to plot")
    size = (style.WIDE[0], 1.5 + 0.17 * len(content))
    with drawing(ax, "Content achieved", "In one test", "", size) as ax:
        entries: dict[str, Any] = {}
        for place, row in enumerate(content):
            target, got = row["target"], row["achieved"]
            if "min" in target or "max" in target:
                fewest = target.get("min", min(got["min"], 0))
                ends = [fewest, target.get("max", max(got["max"], fewest))]
                (entries["allowed"],) = ax.plot(ends, [place] * 2, "s-", c=_PALE, lw=9, ms=9, mew=0)
            if "share" in target:
                aim = target["share"] * summary["length"]["mean"]
                (entries["target share"],) = ax.plot(aim, place, "|", color=ORANGE, ms=13, mew=3)
            spread = np.abs([[got["mean"] - got["min"]], [got["max"] - got["mean"]]])
            entries["fewest, mean and most"] = ax.errorbar(
                got["mean"], place, xerr=spread, fmt="o", color=BLUE, capsize=2
            )
        style.name_rows(ax, [row["name"] for row in content])
        legend(ax, [(handle, name) for name, handle in entries.items()])
    return figure_of(ax)
