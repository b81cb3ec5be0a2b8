"""Figures that hold a grid of small plots of mean scores against theta.

Each figure is one pair of axes with a few long paths. Separate axes for each plot would make a
large bank's page slow to write and to open.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from owencat.common.arrays import Floats
from owencat.reports import style

_ROWS = 10  # This many rows fit on a printed page.
_WIDTH, _HEIGHT = 0.9, 0.72  # These are the shares of its cell that a plot fills.
_LINE_BREAK = np.full((1, 2), np.nan)
_ASPECT = 0.74
_MARGIN = 0.04  # A bar may run this far above and below the range of scores.
_LETTERS = 128  # This many letters of titles fit across a figure.


class Series(NamedTuple):
    """A line, or points if `bars` holds their margins. Scores are shares of the top score."""

    theta: Floats
    scores: Floats
    colour: str
    bars: Floats | None = None
    dashed: bool = False


class Panel(NamedTuple):
    """One small plot. A `marked` title is in bold."""

    title: str
    series: Sequence[Series]
    marked: bool = False


def _figure(panels: Sequence[Panel], columns: int, span: tuple[float, float]) -> Figure:
    rows, (low, high) = math.ceil(len(panels) / columns), span
    width = style.WIDE[0]

    def position(number: int, theta: ArrayLike, scores: ArrayLike) -> Floats:
        row, column = divmod(number, columns)
        x = column + _WIDTH * np.subtract(theta, low) / (high - low)
        y = -row - 1 + _HEIGHT * np.clip(scores, -_MARGIN, 1 + _MARGIN)
        return np.stack(np.broadcast_arrays(x, y), axis=-1)

    ticks = [
        tick
        for tick in MaxNLocator(4, steps=[1, 2, 5]).tick_values(low, high)
        if low <= tick <= high
    ]
    paths: dict[tuple[str, float, bool], list[Floats]] = {}
    size = (width, 0.5 + _ASPECT * width / columns * rows)
    with style.drawing(None, "", "theta", "share of top score", size) as ax:
        for number, panel in enumerate(panels):
            grid = [position(number, span, level) for level in (0, 0.5, 1)]
            grid += [position(number, tick, (0, 1)) for tick in ticks]
            paths.setdefault(("#dddddd", 0.6, False), []).extend(grid)
            for theta, scores, colour, bars, dashed in panel.series:
                line = position(number, theta, scores)
                if bars is None:
                    paths.setdefault((colour, 1.2, dashed), []).append(line)
                    continue
                ends = position(number, theta[:, None], scores[:, None] + np.outer(bars, (-1, 1)))
                paths.setdefault((colour, 0.6, False), []).extend(ends)
                # A point is a short, thick line with round ends.
                paths.setdefault((colour, 2.8, False), []).extend(np.stack([line, line + 1e-3], 1))
            title = style.label(panel.title, _LETTERS // columns)
            x, y = position(number, low, 1) + np.array([0, 0.06])
            weight = "bold" if panel.marked else "normal"
            ax.text(x, y, title, size=7.5, weight=weight).set_in_layout(False)
        for (colour, thickness, dashed), lines in paths.items():
            x, y = np.vstack([part for line in lines for part in (line, _LINE_BREAK)]).T
            ax.plot(x, y, "--" if dashed else "-", c=colour, lw=thickness, solid_capstyle="round")
        across = range(min(columns, len(panels)))
        ax.set_xticks(
            [position(column, tick, 0)[0] for column in across for tick in ticks],
            [f"{tick:zg}" for _ in across for tick in ticks],
        )
        edges = [position(row * columns, low, end)[1] for row in range(rows) for end in (0, 1)]
        ax.set_yticks(edges, ["0", "1"] * rows)
        ax.tick_params(length=0, labelsize=7)
        ax.set(xlim=(-0.02, columns - 0.05), ylim=(-rows - 0.05, 0), frame_on=False)
        ax.set_xlabel("theta", x=len(across) / columns / 2)
        ax.grid(False)
    return style.figure_of(ax)


def panel_figures(panels: Sequence[Panel], columns: int) -> Iterator[tuple[Figure, int, int]]:
    """Yield each figure, with the numbers of its first and last panels. All share one scale."""
    thetas = np.concatenate([series.theta for panel in panels for series in panel.series])
    span = float(thetas.min()) - 0.1, float(thetas.max()) + 0.1
    for start in range(0, len(panels), columns * _ROWS):
        own = panels[start : start + columns * _ROWS]
        yield _figure(own, columns, span), start + 1, start + len(own)
