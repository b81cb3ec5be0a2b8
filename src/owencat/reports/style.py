"""The look that all plots share. Nothing here touches pyplot or the user's own settings."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, FuncFormatter, MaxNLocator

from owencat.common.errors import printable

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#555555"
HALF = (4.3, 3.0)
"""A plot's size in inches, when two sit side by side."""
WIDE = (8.8, 3.0)
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": ":"}
"""The look of a reference line."""

_MARKERS, _LINES = "os^Dv", ("-", "--", "-.", ":")
_LONGEST_LABEL = 48
_LEGEND_ROW = 0.16  # inches
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.5,
    "lines.markersize": 3.5,
    "text.parse_math": False,  # A $ in an item's id must not start a formula.
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "owencat",  # A fixed salt makes the same result give the same page.
    "svg.image_inline": True,
}


class Plot(Figure):
    """A figure that a notebook shows, whether or not pyplot has been imported."""

    def _repr_svg_(self) -> str:
        return svg(self)


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, in fonts that have these glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


@contextmanager
def drawing(
    ax: Axes | None, title: str, x: str, y: str, size: tuple[float, float] = HALF
) -> Iterator[Axes]:
    """Give labelled axes to draw on, which are the caller's or those of a new figure."""
    with _styled():
        ax = ax or Plot(figsize=size, layout="constrained").add_subplot()
        ax.set(title=title, xlabel=x, ylabel=y)
        yield ax


def figure_of(ax: Axes) -> Figure:
    """The figure that holds these axes, which is what a plot function returns."""
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure


def series(number: int) -> dict[str, Any]:
    """The look of one line among several. Markers and dashes tell them apart without colour."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _LINES[number % len(_LINES)],
    }


def percentages() -> Formatter:
    """Make a formatter that shows an axis of shares as percentages."""
    return FuncFormatter(lambda share, _: f"{100 * share:g}%")


def whole_number_ticks(ax: Axes) -> None:
    """Put the ticks of the x axis only at whole numbers."""
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def guide(ax: Axes, y: float) -> Any:
    """Draw a level reference line, such as a target."""
    return ax.axhline(y, **GUIDE)


def label(text: str, most: int = _LONGEST_LABEL) -> str:
    """Shorten a user's text for a plot, by leaving out its middle."""
    text = printable(text)
    half = most // 2
    return text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}"


def titled(title: str, dimension: str | None) -> str:
    """A plot's title, with the name of the ability if it is about one of several."""
    return f"{title}: {label(dimension, _LONGEST_LABEL // 2)}" if dimension else title


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label the rows 0, 1, … from the top down."""
    ax.set_yticks(range(len(names)), [label(name) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """Put a legend below the axes, where it cannot cover any data."""
    handles, names = [handle for handle, _ in entries], [label(name) for _, name in entries]
    columns = max(int(ax.bbox.width / ax.figure.dpi * 15 // (max(map(len, names)) + 6)), 1)
    if isinstance(figure := ax.figure, Plot):  # A long legend must not squeeze the plot.
        rows = math.ceil(len(names) / columns)
        figure.set_figheight(figure.get_figheight() + _LEGEND_ROW * max(rows - 2, 0))
    key = ax.legend(
        handles,
        # The names are set afterwards, as matplotlib drops one that starts with an underscore.
        ["name"] * len(names),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.2,
        borderpad=0,
        columnspacing=1.2,
        ncols=columns,
    )
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set_text(name)


def svg(figure: Figure) -> str:
    """Render a figure as an SVG element to put in a page."""
    text = io.StringIO()
    with _styled():
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", dpi=160, metadata=metadata)
    return text.getvalue()[text.getvalue().index("<svg") :]
