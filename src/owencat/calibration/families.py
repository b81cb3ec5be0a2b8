"""The item models as the estimator sees them: unbounded parameters, and derivatives.

An item's parameters are its slope and then: for `graded`, the first intercept and the logarithms
of the gaps to the rest; for `gpcm`, each category's intercept; for `3pl`, the intercept and the
logit of c. The probabilities themselves come from the engine's own curves.
"""

from dataclasses import dataclass

import numpy as np

from owencat.cat.bank import Bank
from owencat.common.arrays import Floats, Integers

SLOPE_SD = 2.0 / 1.2  # times the typical slope
INTERCEPT_SD = 10.0
_FLATTEST = 1e-6


@dataclass(frozen=True, eq=False)
class Family:
    """Items with the same model and number of categories. Two-category `graded` is the 2PL."""

    model: str
    categories: int
    items: Integers
    taker_means: Floats
    """Roughly how far each item's takers are from the reference population."""

    @property
    def width(self) -> int:
        """Parameters an item."""
        return self.categories + (self.model == "3pl")

    @property
    def names(self) -> list[str]:
        """The columns of `reported`."""
        steps = [f"b{k}" for k in range(1, self.categories)] if self.categories > 2 else ["b"]
        return ["a", *steps, *(["c"] if self.model == "3pl" else [])]

    def start(self, counts: Floats, guessing: float) -> Floats:
        """Unit slopes, and intercepts that give about these counts of each category."""
        above = np.cumsum(counts[:, :0:-1], axis=1)[:, ::-1] / counts.sum(axis=1, keepdims=True)
        if self.model == "3pl":
            above = np.maximum((above - guessing) / (1 - guessing), above / 4)
        logits = 1.2 * np.log(above / (1 - above)) - self.taker_means[:, None]
        rest = [logits[:, :1], np.log(-np.diff(logits, axis=1))]
        if self.model == "gpcm":
            rest = [
                np.log(counts[:, 1:] / counts[:, :1])
                - np.outer(self.taker_means, range(1, self.width))
            ]
        elif self.model == "3pl":
            rest = [logits, np.full_like(logits, np.log(guessing / (1 - guessing)))]
        return np.column_stack([np.ones(len(counts)), *rest])

    def normal_priors(self, typical_slope: float) -> tuple[Floats, Floats]:
        """The weak priors' means, and each item's precisions. Gaps and c have none of this kind."""
        means, precisions = np.zeros(self.width), np.zeros((len(self.items), self.width))
        means[0], precisions[:, 0] = typical_slope, (SLOPE_SD * typical_slope) ** -2
        intercepts = np.arange(1, self.width if self.model == "gpcm" else 2)
        # Far from the origin an intercept is rightly large, and pulling it in would bend the scale.
        sds = INTERCEPT_SD * (1 + np.abs(self.taker_means))
        precisions[:, intercepts] = np.outer(sds, intercepts) ** -2.0
        return means, precisions

    def reported(self, values: Floats) -> Floats:
        """The same parameters as a bank holds them: a, the thresholds, and c."""
        slope = np.copysign(np.maximum(np.abs(values[:, :1]), _FLATTEST), values[:, :1])
        if self.model == "3pl":
            return np.column_stack(
                [slope, -values[:, 1:2] / slope, 1 / (1 + np.exp(-values[:, 2]))]
            )
        if self.model == "gpcm":
            return np.column_stack([slope, -np.diff(values[:, 1:], prepend=0) / slope])
        falls = np.column_stack([-values[:, 1], np.exp(values[:, 2:])])
        return np.column_stack([slope, np.cumsum(falls, axis=1) / slope])

    def bank(self, values: Floats) -> Bank:
        """These items, with these parameters."""
        reported = self.reported(values)
        a, b = reported[:, 0], reported[:, 1 : self.categories]
        if self.model == "3pl":
            return Bank(a, b, reported[:, 2], metric=1)
        return Bank(a, b, metric=1, model=self.model)

    def scores(self, values: Floats, chances: Floats, theta: Floats) -> Floats:
        """∂ln P/∂parameter, as items × categories × parameters × nodes."""
        scores = np.zeros((len(values), self.categories, self.width, len(theta)))
        if self.model == "3pl":
            c = self.reported(values)[:, 2:]
            odds = chances[:, 0] / chances[:, 1]
            scores[:, 0, 1], scores[:, 0, 2] = chances[:, 0] / (1 - c) - 1, -c
            scores[:, 1, 1:] = -scores[:, 0, 1:] * odds[:, None]
            scores[:, :, 0] = scores[:, :, 1] * theta
        elif self.model == "gpcm":
            counting = np.arange(self.categories)
            scores[:, :, 1:] = np.eye(self.categories)[:, 1:, None] - chances[:, None, 1:]
            scores[:, :, 0] = (counting[:, None] - (counting @ chances)[:, None]) * theta
        else:
            below = np.cumsum(chances[:, :-1], axis=1)
            density = below * np.cumsum(chances[:, :0:-1], axis=1)[:, ::-1]
            for edge in range(1, self.categories):
                # An intercept moves with the first, and against every gap before it.
                lever = np.column_stack([np.ones(len(values)), -np.exp(values[:, 2 : edge + 1])])
                shift = lever[:, :, None] * density[:, None, edge - 1]
                scores[:, edge, 1 : edge + 1] += shift / chances[:, None, edge]
                scores[:, edge - 1, 1 : edge + 1] -= shift / chances[:, None, edge - 1]
            scores[:, :, 0] = scores[:, :, 1] * theta
        return scores
