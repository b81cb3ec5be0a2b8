"""Who is simulated. A person's ability depends on the seed and their number alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from owencat.cat import tabulation
from owencat.cat.bank import FARTHEST, Bank
from owencat.cat.curves import pack
from owencat.common.arrays import Floats, numbers
from owencat.common.errors import InputError, some

_DEFAULTS = {"normal": (0.0, 1.0), "uniform": (-3.0, 3.0), "grid": (-3.0, 3.0, 13.0)}
_FORMS = "normal:MEAN,SD, uniform:LOW,HIGH or grid:LOW,HIGH,POINTS"
_MOST_GRID_POINTS = 100_000


def is_distribution(population: object) -> bool:
    """Whether this names a distribution, rather than a file or an array."""
    return isinstance(population, str) and population.partition(":")[0].lower() in _DEFAULTS


@dataclass(frozen=True, eq=False)
class Population:
    """By default each person is drawn from their own prior."""

    kind: str = "prior"
    values: tuple[float, ...] | Floats = ()

    @classmethod
    def parse(cls, text: str) -> "Population":
        """From `normal:0,1`, `uniform:-3,3` or `grid:-3,3,13`. The numbers may be left out."""
        kind, _, rest = text.lower().partition(":")
        values = tuple(_finite(rest.split(",")).tolist()) if rest else _DEFAULTS[kind]
        sound = len(values) == len(_DEFAULTS[kind])
        sound = sound and (values[1] >= 0 if kind == "normal" else values[1] >= values[0])
        if not sound or (kind == "grid" and values[2] not in range(1, _MOST_GRID_POINTS + 1)):
            raise InputError(f"population {text!r}: write {_FORMS}")
        return cls(kind, values)

    @classmethod
    def listed(cls, abilities: ArrayLike, dimensions: Sequence[str] = ()) -> "Population":
        """These abilities, over again if there are more people."""
        return cls("listed", _finite(abilities, dimensions))

    def __str__(self) -> str:
        if self.kind in _DEFAULTS:
            return f"{self.kind}:{','.join(f'{value:.15g}' for value in self.values)}"
        return "prior" if self.kind == "prior" else f"{len(self.values):,} given abilities"

    def in_turn(self, first: int, count: int) -> Floats:
        """The abilities of these people, where they are listed or on a grid."""
        values = np.asarray(self.values)
        if self.kind == "grid":
            values = np.linspace(values[0], values[1], int(values[2]))
        return values[np.arange(first, first + count) % len(values)]

    def abilities(
        self, seed: int, first: int, count: int, priors: Floats, correlations: Floats | None = None
    ) -> Floats:
        """Of these people, whose priors are rows of (mean, sd), or one row for all.

        With several abilities, normal ones have these correlations, uniform ones have none, and on
        a grid they are all equal.
        """
        draws = np.empty((count, *priors.shape[1:-1]))
        if self.kind in ("grid", "listed"):
            draws.T[:] = self.in_turn(first, count).T
            return draws
        values, width = np.asarray(self.values), draws[:1].size
        crowd = tabulation.Crowd(seed=seed, first=first, count=count, width=width, abilities=draws)
        tabulation.draw_abilities(crowd, self.kind != "uniform")
        if self.kind == "uniform":
            return np.asarray(values[0] + (values[1] - values[0]) * draws)
        if draws.ndim == 2 and correlations is not None:
            # Not a matrix product, whose rounding would depend on how many people there are.
            factors = np.linalg.cholesky(correlations).T
            draws = sum(draws[:, [place]] * factor for place, factor in enumerate(factors))  # type: ignore[assignment]
        mean, sd = np.moveaxis(priors, -1, 0) if self.kind == "prior" else values
        return np.asarray(mean + sd * draws)


def _finite(values: ArrayLike, dimensions: Sequence[str] = ()) -> Floats:
    abilities = numbers("population", values)
    abilities = np.atleast_2d(abilities) if dimensions else np.atleast_1d(abilities)
    if dimensions and abilities.shape[1:] != (len(dimensions),):
        raise InputError(f"abilities must have a row for each person, of {some(dimensions, 12)}")
    is_list = abilities.ndim == 1 + bool(dimensions) and len(abilities)
    if not is_list or not (np.abs(abilities) <= FARTHEST).all():
        raise InputError("abilities must be a list of finite numbers")
    return abilities


def draw_responses(bank: Bank, abilities: ArrayLike, seed: int, first: int = 0) -> NDArray[np.int8]:
    """Everyone's answer to every item: those that a simulation with this seed would meet.

    If the bank has several abilities, `abilities` is people × abilities.
    """
    theta = _finite(abilities, bank.dimensions)
    scores = np.empty((len(theta), len(bank)), dtype=np.int8)
    crowd = tabulation.Crowd(seed=seed, first=first, count=len(theta), width=theta[0].size)
    crowd.set(abilities=theta, scores=scores)
    tabulation.draw_responses(pack(bank), crowd)
    return scores
