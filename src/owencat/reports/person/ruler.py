"""The scale of one person's page: how its numbers are rounded, and where they are drawn.

It depends on the design and on that person's scores alone, so it says nothing of anyone else.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from itertools import count
from statistics import median

from owencat.cat.design import Scoring
from owencat.cat.results import scaled
from owencat.reports.person.sittings import Score

# These are in SDs of the prior.
_USUAL_REACH, _FARTHEST_DRAWN, _WIDEST_INTERVAL = 2.5, 7.0, 14.0


def written(number: Decimal | float, sign: bool = False) -> str:
    """A number with a true minus sign, and with a plus sign if that is asked for."""
    text = f"{number:zf}" if isinstance(number, Decimal) else f"{number:z.10g}"
    return ("+" if sign and number > 0 else "") + text.replace("-", "−")


class Ruler:
    """Turns thetas into the numbers that a page shows, and into places along its pictures."""

    def __init__(self, scoring: Scoring, scores: Sequence[Score]) -> None:
        self._scoring = scoring
        self.bands = sorted(scoring.bands, key=scoring.bands.__getitem__)
        self.edges = sorted(scoring.bands.values())
        """The lowest score of each band."""
        self.cuts = [round(self.value(cut), 10) for cut in scoring.cuts]
        self._limits = sorted({*self.edges, *self.cuts})
        self._edges_unknown = not self.edges and any(score.band for score in scores)
        mean, sd = scoring.prior
        intervals = [interval for score in scores if (interval := self.interval(score))]
        widths = [self.value(upper) - self.value(lower) for lower, upper in intervals]
        self._digits = _digits(median(widths or [self.value(sd) - self.value(0)]))

        thetas = [score.theta for score in scores] + [end for ends in intervals for end in ends]
        thetas += [mean - _USUAL_REACH * sd, mean + _USUAL_REACH * sd]
        least, most = (self.value(mean + side * _FARTHEST_DRAWN * sd) for side in (-1, 1))
        limits = [limit for limit in (*self.edges[1:], *self.cuts) if least < limit < most]
        drawn = [*map(self.value, thetas), *limits]
        margin = (max(drawn) - min(drawn)) / 25
        self._left, self._right = min(drawn) - margin, max(drawn) + margin

    def value(self, theta: float) -> float:
        """Theta on the reporting scale."""
        return float(scaled(self._scoring, theta))

    def interval(self, score: Score) -> tuple[float, float] | None:
        """The interval, unless it is too wide to mean anything, as maximum likelihood's can be."""
        if score.lower is None or score.upper is None:
            return None
        is_useful = score.upper - score.lower < _WIDEST_INTERVAL * self._scoring.prior[1]
        return (score.lower, score.upper) if is_useful else None

    def band_place(self, theta: float) -> int:
        """Which of `bands` holds this theta, or −1 if it is below them all."""
        return bisect_right(self.edges, self.value(theta)) - 1

    def band(self, score: Score) -> str | None:
        """The name of the score's band, by the design if it has bands, or else by the results."""
        if not self.bands:
            return score.band
        place = self.band_place(score.theta)
        return self.bands[place] if place >= 0 else None

    def rounded(self, theta: float) -> Decimal:
        """The number to show. It is on the same side of every band's edge and cut as the score.

        Beside an edge at 85, 84.61 is therefore 84.6, and 84.97 is 84.9.
        """
        value = self.value(theta)
        exact, side = Decimal(repr(value)), bisect_right(self._limits, value)
        if self._edges_unknown:  # Rounding down crosses no edge that has this few decimals.
            return exact.quantize(Decimal(10) ** -max(self._digits, 1), ROUND_FLOOR)
        for digits in count(self._digits):
            ways = [ROUND_HALF_UP] + [ROUND_FLOOR, ROUND_CEILING] * (digits > self._digits)
            for way in ways:
                number = exact.quantize(Decimal(10) ** -digits, way)
                if bisect_right(self._limits, float(number)) == side:
                    return number
        raise AssertionError("a number with all its digits is on its own side")

    def text(self, theta: float) -> str:
        """The number to show, as text."""
        return written(self.rounded(theta))

    def place(self, value: float) -> float:
        """How far along a picture a value on the reporting scale is, in percent."""
        return round(min(max(100 * (value - self._left) / (self._right - self._left), 0), 100), 2)

    def places(self, values: Sequence[float]) -> list[float]:
        """The place of each value."""
        return list(map(self.place, values))

    def ticks(self) -> list[tuple[float, str]]:
        """A few round numbers to write along the axis, each after its place."""
        rough = (self._right - self._left) / 7
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough)
        steps = range(math.ceil(self._left / step), math.floor(self._right / step) + 1)
        ticks = [(self.place(n * step), written(n * step)) for n in steps]
        return [(place, label) for place, label in ticks if 2 < place < 98]


def _digits(width: float) -> int:
    """How many decimals an interval of this width deserves. The test page shows as many."""
    if width > 4:
        return 0 if width > 15 else 1
    return max(2, 1 - math.floor(math.log10(max(width, 1e-9))))
