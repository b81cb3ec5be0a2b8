"""Whether a bank is sound, and over what range of ability it can measure."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field

from owencat.core.arrays import Flags, Floats
from owencat.core.bank import Bank
from owencat.core.curves import OGIVE_CONSTANT
from owencat.core.errors import some
from owencat.core.options import Options
from owencat.studies.display import Table, for_notebook
from owencat.studies.reach import Reach, summed_information

EDGE = 6
ABILITIES = np.arange(-10 * EDGE, 10 * EDGE + 1) / 10
# Less information than this takes under a tenth off the variance of the prior N(0, 1).
LEAST_INFORMATION = 1 / 9


class CheckOptions(Options):
    """What to hold a bank against."""

    se: float = Field(default=0.3, gt=0, lt=1)
    """The standard error to be reached."""
    max_items: int = Field(default=30, ge=1)
    """The length of test for which the best items are counted."""


@dataclass(frozen=True, eq=False)
class BankCheck:
    """What `check_bank` found."""

    bank: Bank
    settings: CheckOptions
    suspects: dict[str, list[str]]
    """The ids of the items that look wrong, by what is odd about them."""
    information: Floats
    """At each of ABILITIES, from every selectable item."""
    best_information: Floats
    """The same, from the `max_items` most informative items there."""

    @property
    def reaches(self) -> list[tuple[float, float]]:
        """The ranges of ability in which the whole bank and the prior give the target SE."""
        return _ranges(self.information, self.settings.se**-2 - 1)

    @property
    def measures(self) -> list[tuple[float, float]]:
        """The ranges outside which a score would be little but the prior."""
        return _ranges(self.information, LEAST_INFORMATION)

    def summary(self) -> dict[str, Any]:
        """The findings, as plain values."""
        whole, best = ((1 + values) ** -0.5 for values in (self.information, self.best_information))
        return {
            "items": len(self.bank),
            "selectable": int(self.bank.selectable.sum()),
            "metric": self.bank.metric,
            "models": self.bank.model_counts,
            "attributes": list(self.bank.attributes),
            "suspects": self.suspects,
            **self.settings.model_dump(),
            "reaches": self.reaches,
            "measures": self.measures,
            "profile": [
                {"theta": float(theta), "se": float(whole[n]), "se_of_best": float(best[n])}
                for n, theta in enumerate(ABILITIES)
                if theta in range(-3, 4)
            ],
        }

    def reach(self, edge: float = EDGE) -> Reach:
        """The information from -edge to +edge."""
        within, items = np.abs(ABILITIES) <= edge, int(self.bank.selectable.sum())
        whole, best = self.information[within], self.best_information[within]
        return Reach(ABILITIES[within], whole, best, items, min(self.settings.max_items, items))

    def findings(self) -> list[str]:
        """Where the bank can measure, in sentences. Shares of people are of N(0, 1)."""
        se = self.settings.se
        spans = " and ".join(f"from {low:+z.1f} to {high:+z.1f}" for low, high in self.reaches)
        found = [
            f"The whole bank reaches SE {se:g} {spans}."
            if spans
            else f"Even the whole bank does not reach SE {se:g} at any ability."
        ]
        if self.measures:
            abilities = np.linspace(-EDGE, EDGE, 1200)
            density = np.exp(-(abilities**2) / 2)
            found += self.reach().findings(abilities, density / density.sum())
        return found + _blind_spots(self.measures)

    def tables(self) -> tuple[Table, Table]:
        """The suspect items, if there are any, and the standard error by ability."""
        suspects = [(odd, len(ids), some(ids)) for odd, ids in self.suspects.items()]
        header = ["theta", "whole bank", f"best {self.settings.max_items:,} items"]
        rows = [list(row.values()) for row in self.summary()["profile"]]
        return (
            Table("Suspect items", ["", "items", "ids"], suspects),
            Table("Standard error, with a prior of N(0, 1)", header, rows, digits=2),
        )

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())


def _blind_spots(ranges: list[tuple[float, float]]) -> list[str]:
    if not ranges:
        return [f"It can't measure anywhere from -{EDGE} to +{EDGE}. Is it on another scale?"]
    spots = [f"below about {ranges[0][0]:+z.1f}"] if ranges[0][0] > -EDGE else []
    spots += [f"from {low:+z.1f} to {high:+z.1f}" for (_, low), (high, _) in pairwise(ranges)]
    spots += [f"above about {ranges[-1][1]:+z.1f}"] if ranges[-1][1] < EDGE else []
    text = f"It can't measure {', or '.join(spots)} at all: a score there is little but the prior."
    return [text] if spots else []


def check_bank(bank: Bank, se: float = 0.3, **options: Any) -> BankCheck:
    """Look for suspect items, and find where the bank can measure. See `CheckOptions`."""
    settings = CheckOptions.of({"se": se, **options})
    whole, best = summed_information(bank, bank.selectable, ABILITIES, settings.max_items)
    suspects = {
        cause: [bank.id_of(int(item)) for item in np.flatnonzero(odd)]
        for cause, odd in _oddities(bank).items()
        if odd.any()
    }
    return BankCheck(bank, settings, suspects, whole, best)


def _oddities(bank: Bank) -> dict[str, Flags]:
    slopes = bank.a * (OGIVE_CONSTANT if bank.metric == "normal" else float(bank.metric))
    return {
        "slope of 0, never selected": slopes == 0,
        "negative slope, never selected; is the key wrong?": slopes < 0,
        "very flat (D*a under 0.3)": (slopes > 0) & (slopes < 0.3),
        "very steep (D*a over 8)": slopes > 8,
        f"difficulty outside -{EDGE} to +{EDGE}": np.abs(bank.b) > EDGE,
        "floor above 0.5": bank.c > 0.5,
        "ceiling below 0.8": bank.d < 0.8,
    }


def _ranges(values: Floats, level: float) -> list[tuple[float, float]]:
    """Where the values reach a level. Information falls off exponentially, so logs are used."""
    excess = np.log(np.maximum(values, 1e-300) / level)
    edges = np.flatnonzero(np.diff(excess >= 0, prepend=False, append=False))

    def crossing(edge: int) -> float:
        if edge in (0, len(values)):
            return float(EDGE if edge else -EDGE)
        share = excess[edge - 1] / (excess[edge - 1] - excess[edge])
        return round(float(np.interp(edge - 1 + share, range(len(values)), ABILITIES)), 2)

    return [(crossing(low), crossing(high)) for low, high in edges.reshape(-1, 2).tolist()]
