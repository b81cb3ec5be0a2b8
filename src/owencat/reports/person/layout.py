"""The parts of a person's page, and the size of type at which they fit one sheet of paper.

The page runs no script, so its height is worked out here, from the lengths in sheet.html.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from unicodedata import east_asian_width

# In points: what both A4 and Letter leave inside the margins.
_WIDTH, _HEIGHT = 510, 705
_TYPE_SIZES = [size / 4 for size in range(46, 19, -1)]
# In ems. Computers' fonts differ, so letters are taken to be as wide as in DejaVu Sans.
_LETTER, _CAPITAL, _LINE = 0.58, 0.8, 1.3
_BOLD = 1.15


class Bar(NamedTuple):
    """Where a score and its interval are drawn, in percent."""

    score: float
    lower: float
    upper: float


class Cell(NamedTuple):
    """A table's cell: text with a remark below it, or else a picture."""

    text: str = ""
    remark: str = ""
    bar: Bar | None = None


class Column(NamedTuple):
    """A table's column. Its width is relative to the others'."""

    heading: str
    width: float
    is_picture: bool = False


@dataclass
class Section:
    """A heading with what comes under it, in this order."""

    heading: str
    figures: list[tuple[str, str]] = field(default_factory=list)
    bar: Bar | None = None
    columns: list[Column] = field(default_factory=list)
    rows: list[list[Cell]] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)

    @property
    def shares(self) -> list[float]:
        """Each column's share of the table's width."""
        total = sum(column.width for column in self.columns)
        return [column.width / total for column in self.columns]


class TypeSize(NamedTuple):
    """A size of type, and whether the page fits at it."""

    points: float
    fits: bool


def type_size(
    headings: Sequence[str], texts: Sequence[str], sections: Sequence[Section]
) -> TypeSize:
    """The largest type at which a page fits, or else the smallest that can be read."""

    def fits(size: float) -> bool:
        width = _WIDTH / size
        height = sum(1.6 * _height(text, width / 1.6 / _BOLD) for text in headings)
        height += sum(_height(text, (width - 2) / _BOLD) + 1.8 for text in texts if text)
        return size * (height + sum(_section_height(own, width) for own in sections)) < _HEIGHT

    place = bisect_left(_TYPE_SIZES, True, key=fits)
    return TypeSize(_TYPE_SIZES[min(place, len(_TYPE_SIZES) - 1)], place < len(_TYPE_SIZES))


def _section_height(section: Section, width: float) -> float:
    height = 3 + sum(_height(sentence, width) + 0.4 for sentence in section.sentences)
    if section.figures:
        widest = 0.4 * width / 1.6 / _BOLD
        height += 7.4 + 1.6 * max(_height(figure, widest) for _, figure in section.figures)
    if section.rows:
        widths = [share * width - 0.6 for share in section.shares]
        headings = [Cell(column.heading) for column in section.columns]
        height += _row_height(headings, [width / _BOLD for width in widths])
        height += sum(_row_height(row, widths) for row in section.rows)
    return height


def _row_height(cells: Sequence[Cell], widths: Sequence[float]) -> float:
    return 0.45 + max(
        _height(cell.text, width) + 0.85 * _height(cell.remark, width / 0.85)
        for cell, width in zip(cells, widths, strict=True)
    )


@lru_cache(65536)
def _height(text: str, width: float) -> float:
    """The height of text that wraps between words, and within any word too long for a line."""
    lines, used = 0, math.inf
    for length in _word_lengths(text):
        used += _LETTER / 2 + length
        if used > width:
            lines += math.ceil(length / width)
            used = length % width
    return lines * _LINE


def _word_lengths(text: str) -> list[float]:
    def letter(character: str) -> float:
        if character in "MWmw@%" or east_asian_width(character) in "WF":
            return 1.0
        return _LETTER if character.isascii() and not character.isupper() else _CAPITAL

    return [sum(map(letter, word)) for word in text.split()]
