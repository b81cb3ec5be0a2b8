"""Where a bank can measure, and how many examinees lie elsewhere."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.curves import information
from owencat.common.arrays import Flags, Floats
from owencat.common.display import counted

IMPRECISE_SE = 0.5
"""A standard error above this many SDs of ability is too large: its interval spans two SDs."""
_POINTS = 121
_CELLS = 1 << 20
_LEAST_SHARE_REPORTED = 0.01


def rounded_theta(theta: float, unit: float) -> str:
    """Format theta to about a tenth of `unit`, which is one SD of ability."""
    return f"{theta:+z.{max(1, 1 - math.floor(math.log10(2 * unit)))}f}"


def summed_information(
    bank: Bank, usable: Flags, abilities: Floats, length: int
) -> tuple[Floats, Floats]:
    """Sum the information of all usable items, and of the best `length`, at each ability.

    The abilities are taken a few at a time, to bound the memory that a large bank needs.
    """
    skipped, sums = max(int(usable.sum()) - length, 0), []
    for part in np.array_split(abilities, min(len(bank) * len(abilities) // _CELLS + 1, 16)):
        values = np.partition(information(bank, part)[:, usable], skipped, axis=1)
        sums.append([values.sum(axis=1), values[:, skipped:].sum(axis=1)])
    whole_bank, best_items = np.hstack(sums)
    return whole_bank, best_items


@dataclass(frozen=True, eq=False)
class InformationCurve:
    """A bank's information along a range of ability."""

    abilities: Floats
    whole_bank: Floats
    """The information of all the usable items, of which there are `items`."""
    best_items: Floats
    """The information of the `length` items that are most informative at each ability."""
    items: int
    length: int
    unit: float
    """About one SD of ability."""
    prior_sd: float
    """The SD of the prior, which is infinite if scores use no prior."""

    @classmethod
    def of(
        cls,
        bank: Bank,
        usable: Flags,
        span: tuple[float, float],
        length: int,
        unit: float,
        prior_sd: float,
    ) -> InformationCurve:
        """Compute the curve of the usable items over `span`."""
        abilities, items = np.linspace(*span, _POINTS), int(usable.sum())
        length = min(max(length, 1), items)
        whole_bank, best_items = summed_information(bank, usable, abilities, length)
        return cls(abilities, whole_bank, best_items, items, length, unit, prior_sd)

    @property
    def required(self) -> float:
        """The information that the items must add to the prior's for a precise enough score."""
        return (IMPRECISE_SE * self.unit) ** -2 - self.prior_sd**-2

    def _crossing(self, point: int) -> float:
        """Interpolate where the information crosses `required`, just before this grid point."""
        left, right = self.abilities[point - 1 : point + 1]
        before, after = self.whole_bank[point - 1 : point + 1]
        return float(left + (right - left) * (self.required - before) / (after - before))

    def findings(self, abilities: Floats, shares: Floats, as_se: bool = False) -> list[str]:
        """Say where the bank is imprecise, for a population with these shares at these abilities.

        With `as_se`, the sentences speak of standard errors. Otherwise they speak of information,
        because a study's own standard errors differ from these at a floor or a ceiling.
        """
        imprecise, items = self.whole_bank < self.required, f"all {counted(self.items, 'item')}"
        cause = f"{items} together have an information under {self.required:.3g}"
        if as_se:
            limit = IMPRECISE_SE * self.unit
            cause = f"{items} and the prior leave a standard error above {limit:.3g}"
        found = []
        for start, stop in np.flatnonzero(np.diff(imprecise, prepend=0, append=0)).reshape(-1, 2):
            low = self._crossing(start) if start else self.abilities[0]
            high = self._crossing(stop) if stop < len(imprecise) else self.abilities[-1]
            left, right = (rounded_theta(theta, self.unit) for theta in (low, high))
            where, remedy = f"from {left} to {right}", "items in that range"
            if imprecise.all():
                return [f"The bank can't measure precisely anywhere {where}: {cause}."]
            if not start:
                low, where, remedy = -np.inf, f"below about {right}", "items for the low end"
            elif stop == len(imprecise):
                high, where, remedy = np.inf, f"above about {left}", "items for the high end"
            share = shares[(abilities > low) & (abilities < high)].sum()
            if share >= _LEAST_SHARE_REPORTED:
                found.append(
                    f"The bank can't measure precisely {where} ({share:.0%} of people), where "
                    f"{cause}. It needs {remedy}."
                )
        return found
