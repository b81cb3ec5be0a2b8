"""Items that are estimated together, because they have one model and one number of categories."""

from dataclasses import dataclass

import numpy as np

from owencat.cat.bank import Bank
from owencat.common.arrays import Floats, Integers
from owencat.models.interface import ItemModel

SLOPE_SD = 2.0 / 1.2  # times the typical slope
INTERCEPT_SD = 10.0
_FLATTEST = 1e-6


@dataclass(frozen=True, eq=False)
class Family:
    """Its methods take `values`, with a row of unbounded parameters for each item.

    The first parameter is the slope. The model's `Estimation` says what the others are.
    """

    model: ItemModel
    categories: int
    items: Integers
    taker_means: Floats
    """Roughly how far each item's takers are from the reference population."""

    @property
    def has_floor(self) -> bool:
        """Whether the last parameter is the logit of c."""
        return self.model.estimation.has_floor

    @property
    def width(self) -> int:
        """How many parameters an item has."""
        return self.categories + self.has_floor

    @property
    def names(self) -> list[str]:
        """The columns of `reported`."""
        steps = [f"b{k}" for k in range(1, self.categories)] if self.categories > 2 else ["b"]
        return ["a", *steps, *(["c"] if self.has_floor else [])]

    def start(self, counts: Floats, guessing: float) -> Floats:
        """Unit slopes, and other parameters that give about these counts of each category."""
        others = self.model.estimation.start(counts, self.taker_means, guessing)
        return np.column_stack([np.ones(len(counts)), others])

    def normal_priors(self, typical_slope: float) -> tuple[Floats, Floats]:
        """The weak priors' means, and each item's precisions, for slopes and intercepts."""
        means, precisions = np.zeros(self.width), np.zeros((len(self.items), self.width))
        means[0], precisions[:, 0] = typical_slope, (SLOPE_SD * typical_slope) ** -2
        intercepts = self.model.estimation.intercepts(self.categories)
        # Far from the origin an intercept is rightly large, and pulling it in would bend the scale.
        sds = INTERCEPT_SD * (1 + np.abs(self.taker_means))
        precisions[:, intercepts] = np.outer(sds, intercepts) ** -2.0
        return means, precisions

    def log_prior(
        self,
        values: Floats,
        means: Floats | float,
        precisions: Floats,
        guessing_prior: tuple[float, float] | None,
    ) -> tuple[float, Floats, Floats]:
        """Of normal priors, and a beta prior on any floor; with its gradient and its curvature."""
        gradient, curvature = (means - values) * precisions, precisions.copy()
        logged = float((gradient * (values - means)).sum() / 2)
        if self.has_floor and guessing_prior:
            (alpha, beta), c = guessing_prior, self.reported(values[:, -self.width :])[:, -1]
            logged += float((alpha * np.log(c) + beta * np.log1p(-c)).sum())
            gradient[:, -1] = alpha - (alpha + beta) * c
            curvature[:, -1] = (alpha + beta) * c * (1 - c)
        return logged, gradient, curvature

    def reported(self, values: Floats) -> Floats:
        """The same parameters as a bank holds them: a, the thresholds, and any c."""
        slopes = np.copysign(np.maximum(np.abs(values[:, :1]), _FLATTEST), values[:, :1])
        return np.column_stack([slopes, self.model.estimation.reported(values, slopes)])

    def bank(self, values: Floats) -> Bank:
        """These items, with these parameters."""
        reported = self.reported(values)
        a, b = reported[:, 0], reported[:, 1 : self.categories]
        return Bank(
            a, b, reported[:, -1] if self.has_floor else 0.0, metric=1, model=self.model.name
        )
