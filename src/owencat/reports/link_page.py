"""The report of a link: its constants, how well the anchors agree, and those that drifted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from owencat.calibration.drift import FEWEST_TO_FIND_DRIFT, LARGE_GAP
from owencat.calibration.linking import Link
from owencat.calibration.tables import frame_table, link_table
from owencat.cat.unordered import in_rank_order, mean_categories
from owencat.common.arrays import Floats
from owencat.common.display import counted, figure
from owencat.common.errors import some
from owencat.diagnostics.item_errors import GRID
from owencat.reports import style
from owencat.reports.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PLOTS = 40
_MOST_ROWS = 2000
_MOST_NAMES = 12
# Difficulties are drawn within this many SDs, or a flat item's would squeeze the rest together.
_FARTHEST = 5


def _abilities(link: Link) -> Floats:
    return link.population.mean + link.population.sd * GRID


def _summed_curves(link: Link, items: list[str]) -> tuple[Floats, Floats]:
    """Sum these items' mean scores, first in the base bank and then in the linked bank."""
    theta = _abilities(link)
    both = [
        bank.subset([bank.positions[name] for name in items]) for bank in (link.base, link.bank)
    ]
    old, new = (mean_categories(in_rank_order(bank, both[0]), theta).sum(axis=1) for bank in both)
    return old, new


def _plot_curves(link: Link, items: list[str], title: str) -> Figure:
    theta, (old, new) = _abilities(link), _summed_curves(link, items)
    top = sum(int(link.base.categories[link.base.positions[name]]) - 1 for name in items)
    with style.drawing(None, title, "Theta on the base's scale", "Mean score") as ax:
        (in_base,) = ax.plot(theta, old, color=style.BLUE)
        (linked,) = ax.plot(theta, new, color=style.ORANGE, linestyle="--")
        ax.set_ylim(-0.03 * top, 1.03 * top)
        style.legend(ax, [(in_base, "in the base"), (linked, "linked")])
    return style.figure_of(ax)


def _plot_difficulties(link: Link) -> Figure:
    mean, sd = link.population
    anchors = link.anchors.drop_nulls("linked_b")
    exact = anchors.select("base_b", "linked_b").to_numpy()
    places = np.clip(exact, mean - _FARTHEST * sd, mean + _FARTHEST * sd)
    drifted, axis = anchors["drifted"].to_numpy(), "b in the base"
    noisy = (anchors["weight"].to_numpy() < 0.5) & ~drifted
    if beyond := np.count_nonzero((places != exact).any(axis=1)):
        axis += f" ({beyond:,} beyond, drawn at the edge)"
    kinds = [
        ("steady", ~drifted & ~noisy, "o", style.BLUE),
        ("weight under 0.5", noisy, "x", style.GREY),
        ("drifted", drifted, "^", style.RED),
    ]
    with style.drawing(None, "The anchors' difficulties", axis, "b, linked") as ax:
        ends = [places.min(), places.max()]
        ax.plot(ends, ends, **style.GUIDE)
        entries = [
            (ax.plot(*places[which].T, marker, color=colour, rasterized=True)[0], name)
            for name, which, marker, colour in kinds
            if which.any()
        ]
        if drifted.sum() <= _MOST_NAMES:
            for name, place in zip(anchors.filter("drifted")["item"], places[drifted], strict=True):
                text = style.label(name)
                ax.annotate(text, place, (3, 3), textcoords="offset points", fontsize=7)
        style.legend(ax, entries)
    return style.figure_of(ax)


def _findings(link: Link) -> list[str]:
    used, count = int(link.anchors["used"].sum()), len(link.anchors)
    errors = f"The standard error of the intercept is {figure(link.intercept_se)}"
    if link.slope_se:
        errors += f", and that of the slope {figure(link.slope_se)}"
    found = [
        f"Theta on the base's scale is {link.slope:.3f} × theta {link.intercept:+z.3f}, by "
        f"{counted(used, 'anchor')}. {errors}.",
        *link.cautions,
    ]
    if link.drifted:
        fate = "kept in" if link.options.keep_drifted else "left out of"
        found.append(
            f"Drift is found in {len(link.drifted):,} of the {count:,} anchors, {fate} the link: "
            f"{some(link.drifted)}."
        )
    elif count >= FEWEST_TO_FIND_DRIFT:
        found.append("No anchor is found to have drifted.")
    return found


def link_page(link: Link, title: str, command: str) -> Page:
    """Build the report of a link."""
    page = Page(title, _findings(link))
    page.section("The link")
    page.table(link_table("", link))
    page.figure(_plot_difficulties(link), "An anchor that has not changed is near the dotted line.")
    used = link.anchors.filter("used")["item"].to_list()
    old, new = _summed_curves(link, used)
    page.figure(
        _plot_curves(link, used, "The anchors' summed curves"),
        f"Of the {counted(len(used), 'anchor')} used. The curves are at most "
        f"{figure(float(np.abs(new - old).max()), 2)} points apart.",
    )
    if link.drifted:
        cut = f" The first {MOST_PLOTS} are drawn." if len(link.drifted) > MOST_PLOTS else ""
        page.section("Drifted anchors", f"Both curves of each, the largest gap first.{cut}")
        for row in link.anchors.filter("drifted").head(MOST_PLOTS).iter_rows(named=True):
            if row["linked_b"] is None:
                page.text(f"Item {row['item']} has no new curve: everybody got the same score.")
                continue
            page.figure(
                _plot_curves(link, [row["item"]], style.label(row["item"])),
                f"Item {row['item']}: b from {figure(row['base_b'], 2)} to "
                f"{figure(row['linked_b'], 2)}, gap {figure(row['gap'])}.",
            )
    page.section(
        "Every anchor",
        "The gap is the root mean square distance between an anchor's two curves, as a share of "
        "its points, and p tests it against the errors of both. An anchor has drifted if its gap "
        f"is over {LARGE_GAP} and its p is beyond chance for so many anchors. A noisy anchor has "
        "a weight under 1.",
    )
    anchors = link.anchors.sort(~pl.col("drifted"), maintain_order=True)
    page.table(frame_table("Drifted anchors first", anchors, _MOST_ROWS))
    settings = link.options.model_dump(mode="json", exclude_defaults=True)
    page.how_to_repeat({"base": link.base.fingerprint, **settings}, command)
    return page
