"""Items that are estimated together, because they have one model and one number of categories."""

from dataclasses import dataclass

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.unordered import INTERCEPT, SLOPE
from owencat.common.arrays import Floats, Integers
from owencat.models import nominal
from owencat.models.interface import ItemModel

TYPICAL_SLOPE = 1.2
SLOPE_SD = 2.0 / TYPICAL_SLOPE  # times the typical slope
INTERCEPT_SD = 10.0
_FLATTEST = 1e-6
_FAINT = 0.01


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
    def slopes(self) -> slice:
        """Which of the parameters are slopes."""
        return slice(1)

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

    def on_scale(self, values: Floats, origin: float, unit: float, metric: float) -> Floats:
        """As `reported`, where ability becomes origin + unit·θ and the constant D is `metric`."""
        reported, steps = self.reported(values), slice(1, self.categories)
        reported[:, 0] /= unit * metric
        reported[:, steps] = origin + unit * reported[:, steps]
        return reported

    def shift(self, values: Floats) -> Floats:
        """How the intercepts change when every ability is lowered by 1 and no chance changes."""
        return np.asarray(values[:, :1] * self.model.estimation.intercepts(self.categories))

    def bank(self, values: Floats) -> Bank:
        """These items, with these parameters."""
        reported = self.reported(values)
        a, b = reported[:, 0], reported[:, 1 : self.categories]
        return Bank(
            a, b, reported[:, -1] if self.has_floor else 0.0, metric=1, model=self.model.name
        )


@dataclass(frozen=True, eq=False)
class NominalFamily(Family):
    """Its parameters are contrasts of the categories' slopes, and then of their intercepts."""

    shares: Floats
    """Items × categories: the share of the answers that each has."""
    leanings: Floats
    """Items × categories: higher for those known to be at the high end, such as the key; or 0."""
    is_led: bool
    """Whether any item of the calibration shows which end of the scale is the high one."""

    @property
    def slopes(self) -> slice:
        """Which of the parameters are slopes."""
        return slice(self.categories - 1)

    @property
    def width(self) -> int:
        """How many parameters an item has."""
        return 2 * (self.categories - 1)

    @property
    def names(self) -> list[str]:
        """The columns of `reported`."""
        return [f"{name}{k}" for name in (SLOPE, INTERCEPT) for k in range(self.categories)]

    def start(self, counts: Floats, guessing: float) -> Floats:
        """Slopes that follow the leanings. An item without any starts flat, and follows the rest.

        If all were flat, none would move, so the later and the commoner categories then lead.
        """
        rising = np.linspace(0, 1, self.categories)
        guess = rising + (counts == counts.max(axis=1, keepdims=True))
        slopes = self.leanings + _FAINT * rising if self.is_led else guess / 1.5
        slopes = slopes @ nominal.contrasts(self.categories)
        intercepts = self.model.estimation.start(counts, self.taker_means, guessing)
        return np.hstack([slopes, intercepts - slopes * self.taker_means[:, None]])

    def normal_priors(self, typical_slope: float) -> tuple[Floats, Floats]:
        """These are centred on 0, and are wider for more categories, as a rating's slopes are."""
        sds = np.empty((len(self.items), self.width))
        sds[:] = INTERCEPT_SD * (1 + np.abs(self.taker_means))[:, None]
        sds[:, self.slopes] = SLOPE_SD * typical_slope
        return np.zeros(self.width), (sds * (self.categories - 1) / 2) ** -2.0

    def reported(self, values: Floats) -> Floats:
        """Each category's slope, and then each one's intercept."""
        slopes = nominal.by_category(values)[0]
        return np.hstack([slopes, self.model.estimation.reported(values, slopes)])

    def on_scale(self, values: Floats, origin: float, unit: float, metric: float) -> Floats:
        """As `reported`, where ability becomes origin + unit·θ and the constant D is `metric`."""
        slopes, intercepts = np.hsplit(self.reported(values) / metric, 2)
        return np.hstack([slopes / unit, intercepts - slopes * origin / unit])

    def shift(self, values: Floats) -> Floats:
        """How the intercepts change when every ability is lowered by 1 and no chance changes."""
        return values[:, self.slopes]

    def bank(self, values: Floats) -> Bank:
        """These items, with these parameters."""
        return Bank.nominal(*nominal.by_category(values), metric=1)
