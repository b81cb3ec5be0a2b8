"""One population for several tests, whatever each test believes about its people."""

from dataclasses import dataclass

import numpy as np

from owencat.common.arrays import Floats
from owencat.studies.populations import Population


@dataclass(frozen=True, eq=False)
class SamePeople(Population):
    """People with several abilities, who are drawn as for the first test of a comparison."""

    places: tuple[int, ...] = ()
    """For each of this test's abilities, its place among those of the first test."""
    priors: Floats | None = None
    """The first test's, unless each person has their own."""
    correlations: Floats | None = None
    """In the order of the first test's abilities."""

    def abilities(
        self, seed: int, first: int, count: int, priors: Floats, correlations: Floats | None = None
    ) -> Floats:
        """Draw in the first test's order of abilities, and then put them in this test's."""
        priors = priors[:, np.argsort(self.places)] if self.priors is None else self.priors[None]
        drawn = super().abilities(seed, first, count, priors, self.correlations)
        return np.ascontiguousarray(drawn[:, self.places])
