"""Where a bank can measure, and how many examinees lie elsewhere."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.curves import information
from owencat.common.arrays import Flags, Floats
from owencat.common.display import counted

ROUGH_SE = 0.5
"""Of an SD of ability. Past it, a 95% interval spans two SDs."""
_POINTS = 121
_CELLS = 1 << 20
_WORTH_SAYING = 0.01


def rounded_theta(theta: float, unit: float) -> str:
    """To about a tenth of `unit`, which is one SD."""
    return f"{theta:+z.{max(1, 1 - math.floor(math.log10(2 * unit)))}f}"


def summed_information(
    bank: Bank, usable: Flags, abilities: Floats, length: int
) -> tuple[Floats, Floats]:
    """At each ability, from all the usable items and from the best `length`, in bounded memory."""
    skipped, sums = max(int(usable.sum()) - length, 0), []
    for part in np.array_split(abilities, min(len(bank) * len(abilities) // _CELLS + 1, 16)):
        values = np.partition(information(bank, part)[:, usable], skipped, axis=1)
        sums.append([values.sum(axis=1), values[:, skipped:].sum(axis=1)])
    whole, best = np.hstack(sums)
    return whole, best


@dataclass(frozen=True, eq=False)
class Reach:
    """A bank's information along a range of ability."""

    abilities: Floats
    whole: Floats
    """From all its `items`."""
    best: Floats
    """From the `length` items that are most informative at each ability."""
    items: int
    length: int
    unit: float
    """About one SD of ability."""
    prior_sd: float
    """Infinite if scores use no prior."""

    @classmethod
    def of(
        cls,
        bank: Bank,
        usable: Flags,
        span: tuple[float, float],
        length: int,
        unit: float,
        prior_sd: float,
    ) -> Reach:
        """Of the usable items."""
        abilities, items = np.linspace(*span, _POINTS), int(usable.sum())
        length = min(max(length, 1), items)
        whole, best = summed_information(bank, usable, abilities, length)
        return cls(abilities, whole, best, items, length, unit, prior_sd)

    @property
    def least(self) -> float:
        """The items' information below which a score is rough, even with the prior's."""
        return (ROUGH_SE * self.unit) ** -2 - self.prior_sd**-2

    def _crossing(self, point: int) -> float:
        """Where the information passes `least`, between this point and the one before."""
        (left, right), (before, after) = (
            a[point - 1 : point + 1] for a in (self.abilities, self.whole)
        )
        return float(left + (right - left) * (self.least - before) / (after - before))

    def findings(self, abilities: Floats, shares: Floats, as_se: bool = False) -> list[str]:
        """Whom the bank can't measure, in a population with these shares at these abilities.

        `as_se` is for a page whose SEs come from this information. A study's own SEs differ from
        those at a floor or a ceiling, so beside them the sentences speak of information.
        """
        rough, items = self.whole < self.least, f"all {counted(self.items, 'item')}"
        cause = f"{items} together have an information under {self.least:.3g}"
        if as_se:
            cause = f"{items} and the prior leave a standard error above {ROUGH_SE * self.unit:.3g}"
        found = []
        for start, stop in np.flatnonzero(np.diff(rough, prepend=0, append=0)).reshape(-1, 2):
            low = self._crossing(start) if start else self.abilities[0]
            high = self._crossing(stop) if stop < len(rough) else self.abilities[-1]
            left, right = (rounded_theta(theta, self.unit) for theta in (low, high))
            where, cure = f"from {left} to {right}", "items in that range"
            if rough.all():
                return [f"The bank can't measure precisely anywhere {where}: {cause}."]
            if not start:
                low, where, cure = -np.inf, f"below about {right}", "items for the low end"
            elif stop == len(rough):
                high, where, cure = np.inf, f"above about {left}", "items for the high end"
            if (share := shares[(abilities > low) & (abilities < high)].sum()) >= _WORTH_SAYING:
                found.append(
                    f"The bank can't measure precisely {where} ({share:.0%} of people), where "
                    f"{cause}. It needs {cure}."
                )
        return found
