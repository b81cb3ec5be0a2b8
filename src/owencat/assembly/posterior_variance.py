"""The posterior variance that a fixed form leaves, on average over all patterns of answers."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from owencat.cat.bank import Bank, Normal
from owencat.cat.curves import category_starts, log_curves
from owencat.common.arrays import Floats, Integers

_REACH, _FEWEST_POINTS, _MOST_POINTS = 5.0, 61, 201
_MOST_PATTERNS = 256
_GROUPS_PER_SD = 8


@dataclass(frozen=True)
class Posteriors:
    """The joint chance of each pattern of answers and each theta, in SDs of the population.

    Once there are many patterns, those with nearly the same posterior mean are taken as one.
    """

    thetas: Floats
    joint: Floats
    """Patterns × thetas."""
    chances: Floats
    """The bank's categories × thetas."""
    starts: Integers

    @classmethod
    def before_answers(cls, bank: Bank, population: Normal, sharpest: float) -> "Posteriors":
        """`sharpest` is the most information that a form could have, over the population's."""
        count = math.ceil(2 * _REACH * math.sqrt(1 + sharpest))
        thetas = np.linspace(-_REACH, _REACH, min(max(count, _FEWEST_POINTS), _MOST_POINTS))
        density = np.exp(-(thetas**2) / 2)
        chances = np.exp(log_curves(bank, population.mean + population.sd * thetas)[0])
        return cls(thetas, density[None] / density.sum(), chances, category_starts(bank))

    def after(self, items: Integers) -> "Posteriors":
        """Once these items have been answered too."""
        joint = self.joint
        for item in items:
            chances = self.chances[self.starts[item] : self.starts[item + 1]]
            joint = (joint[:, None] * chances).reshape(-1, len(self.thetas))
            if len(joint) > _MOST_PATTERNS:
                joint = self._merged(joint)
        return replace(self, joint=joint)

    def _merged(self, joint: Floats) -> Floats:
        means, variance = self._moments(joint)
        width = math.sqrt(max(variance, 1e-4)) / _GROUPS_PER_SD
        groups = np.unique(np.round(means / width), return_inverse=True)[1]
        cells = (np.ones(len(joint)), (groups, np.arange(len(joint))))
        return np.asarray(sparse.csr_array(cells) @ joint)

    @property
    def variance(self) -> float:
        """The expected posterior variance."""
        return self._moments(self.joint)[1]

    def _moments(self, joint: Floats) -> tuple[Floats, float]:
        """Each pattern's posterior mean, and the variance that is left on average."""
        mass = np.maximum(joint.sum(axis=1), np.finfo(float).tiny)
        means = joint @ self.thetas / mass
        return means, float(joint.sum(axis=0) @ self.thetas**2 - mass @ means**2)

    def variance_after_each(self, items: Integers) -> Floats:
        """The expected posterior variance if each of these items alone were answered too."""
        rows = [np.arange(self.starts[item], self.starts[item + 1]) for item in items]
        chances = self.chances[np.concatenate(rows)].T
        mass = np.maximum(self.joint @ chances, np.finfo(float).tiny)
        explained = (((self.joint * self.thetas) @ chances) ** 2 / mass).sum(axis=0)
        firsts = np.cumsum([0, *map(len, rows[:-1])])
        total = self.joint.sum(axis=0) @ self.thetas**2
        return np.asarray(total - np.add.reduceat(explained, firsts))
