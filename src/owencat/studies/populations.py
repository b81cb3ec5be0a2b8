"""Who is simulated. A person's ability depends on the seed and their number alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from owencat.cat import tabulation
from owencat.cat.bank import FARTHEST, Bank
from owencat.cat.curves import pack
from owencat.common.arrays import Floats, numbers
from owencat.common.errors import InputError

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
    def listed(cls, abilities: ArrayLike) -> "Population":
        """These abilities, over again if there are more people."""
        return cls("listed", _finite(abilities))

    def __str__(self) -> str:
        if self.kind in _DEFAULTS:
            return f"{self.kind}:{','.join(f'{value:.15g}' for value in self.values)}"
        return "prior" if self.kind == "prior" else f"{len(self.values):,} given abilities"

    def abilities(self, seed: int, first: int, count: int, priors: Floats) -> Floats:
        """Of these people, whose priors are rows of (mean, sd), or one row for all."""
        values = np.asarray(self.values)
        if self.kind == "grid":
            values = np.linspace(values[0], values[1], int(values[2]))
        if self.kind in ("grid", "listed"):
            return values[np.arange(first, first + count) % len(values)]
        draws = np.empty(count)
        crowd = tabulation.Crowd(seed=seed, first=first, count=count, abilities=draws)
        tabulation.draw_abilities(crowd, self.kind != "uniform")
        if self.kind == "uniform":
            return np.asarray(values[0] + (values[1] - values[0]) * draws)
        mean, sd = priors.T if self.kind == "prior" else values
        return np.asarray(mean + sd * draws)


def _finite(values: ArrayLike) -> Floats:
    abilities = np.atleast_1d(numbers("population", values))
    if abilities.ndim != 1 or not len(abilities) or not (np.abs(abilities) <= FARTHEST).all():
        raise InputError("abilities must be a list of finite numbers")
    return abilities


def draw_responses(bank: Bank, abilities: ArrayLike, seed: int, first: int = 0) -> NDArray[np.int8]:
    """Everyone's answer to every item: those that a simulation with this seed would meet."""
    theta = _finite(abilities)
    scores = np.empty((len(theta), len(bank)), dtype=np.int8)
    crowd = tabulation.Crowd(
        seed=seed, first=first, count=len(theta), abilities=theta, scores=scores
    )
    tabulation.draw_responses(pack(bank), crowd)
    return scores
