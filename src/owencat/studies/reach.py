"""Where a bank can measure, and how many examinees lie elsewhere."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from owencat.core.arrays import Flags, Floats
from owencat.core.bank import Bank
from owencat.core.curves import information
from owencat.studies.display import counted

ROUGH_SE = 0.5
"""Of an SD of ability. Past it, a 95% interval spans two SDs."""
_POINTS = 121
_CELLS = 1 << 20
_WORTH_SAYING = 0.01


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
    unit: float = 1.0
    """About one SD of ability."""

    @classmethod
    def of(
        cls, bank: Bank, usable: Flags, span: tuple[float, float], length: int, unit: float = 1.0
    ) -> Reach:
        """Of the usable items."""
        abilities, items = np.linspace(*span, _POINTS), int(usable.sum())
        length = min(max(length, 1), items)
        whole, best = summed_information(bank, usable, abilities, length)
        return cls(abilities, whole, best, items, length, unit)

    @property
    def least(self) -> float:
        """The information below which a score is rough."""
        return (ROUGH_SE * self.unit) ** -2

    def _crossing(self, point: int) -> float:
        """Where the information passes `least`, between this point and the one before."""
        (left, right), (before, after) = (
            a[point - 1 : point + 1] for a in (self.abilities, self.whole)
        )
        return float(left + (right - left) * (self.least - before) / (after - before))

    def findings(self, abilities: Floats, shares: Floats) -> list[str]:
        """Whom the bank can't measure, in a population with these shares at these abilities."""
        rough = self.whole < self.least
        cause = (
            f"even all {counted(self.items, 'item')} together leave a standard error above "
            f"{ROUGH_SE * self.unit:.2g}"
        )
        if rough.all():
            return [f"The bank can't measure these examinees precisely: {cause} at every ability."]
        found, middle = [], abilities @ shares
        for start, stop in np.flatnonzero(np.diff(rough, prepend=0, append=0)).reshape(-1, 2):
            low = self._crossing(start) if start else -np.inf
            high = self._crossing(stop) if stop < len(rough) else np.inf
            share = shares[(abilities > low) & (abilities < high)].sum()
            whom, where, cure = "some", f"from {low:+z.1f} to {high:+z.1f}", "items in that range"
            if not start:
                whom, where, cure = "weak", f"below about {high:+z.1f}", "easier items"
            elif stop == len(rough):
                whom, where, cure = "able", f"above about {low:+z.1f}", "harder items"
            if share >= _WORTH_SAYING:
                found.append(
                    f"The bank can't measure {'most' if low < middle < high else whom} examinees: "
                    f"{where} ({share:.0%} of people), {cause}. It needs {cure}."
                )
        return found
