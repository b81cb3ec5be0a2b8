"""Answers on several abilities, in the form that the diagnostics of one ability take.

A **site** is one person's answers to the items that share a direction: in a battery, their answers
on one ability. Its **cavity** is what all their other answers say of the ability along that
direction, as a normal distribution, by expectation propagation. A site is then like a person with a
prior of their own. Since every answer is used, this holds however the items were chosen.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from owencat.cat.bank import STANDARD_NORMAL, Bank
from owencat.cat.responses import Responses
from owencat.common.arrays import Floats, Integers, person_of_each
from owencat.diagnostics.posteriors import Posteriors, empirical_reliability

_MOST_SWEEPS = 12
_SETTLED = 0.01  # The sweeps end when the people's means move by less than this many SDs.
_FLAT = 1e6  # A prior that is this many SDs wide leaves just the likelihood.
_NEW_SHARE = 0.8  # All the terms are renewed at once, so whole steps could overshoot.


def populations_of(bank: Bank) -> Floats:
    """A row of mean and SD for each of several abilities."""
    assert bank.abilities is not None
    stated = bank.abilities.populations
    return np.tile(STANDARD_NORMAL, (len(bank.dimensions), 1)) if stated is None else stated


def direction_sds(bank: Bank) -> Floats:
    """The population's SD along each direction."""
    assert bank.abilities is not None
    scaled = bank.abilities.directions * populations_of(bank)[:, 1]
    return np.asarray(np.sqrt((scaled @ bank.correlations * scaled).sum(axis=1)))


class Sites:
    """The sites of some people, and each person's posterior on all the abilities.

    `priors` is people × abilities × (mean, sd), if the people come from several populations.

    Attributes:
        people, directions: one element for each site, in the order of the people.
        weights: each person's weight, which is 0 for someone with no answers.
        means, covariances: of each person's abilities, given all their answers.
        posteriors: of the sites, each along its own direction. Its answers are sorted by site.
    """

    def __init__(self, bank: Bank, answers: Responses, priors: Floats | None = None) -> None:
        assert bank.abilities is not None
        self.bank, self._abilities = bank, bank.abilities
        self._units = units = bank.abilities.directions
        keys = self._keys_of(person_of_each(answers.lengths), answers.items)
        order = np.argsort(keys, kind="stable")
        self._keys, starts = np.unique(keys[order], return_index=True)
        self.people, self.directions = np.divmod(self._keys, len(units))
        weights = 1.0 if answers.weights is None else answers.weights
        self.weights: Floats = np.where(answers.lengths, weights, 0)
        by_site = replace(
            answers,
            items=answers.items[order],
            scores=answers.scores[order],
            starts=np.append(starts, len(keys)),
            people=None,
            weights=self.weights[self.people],
        )
        populations = populations_of(bank)
        centres = units @ populations[:, 0]
        # One grid has to serve every direction.
        mean, sd = centres.mean(), direction_sds(bank).max() + np.ptp(centres) / 8
        likelihoods = Posteriors(bank, by_site, mean, sd, np.tile([mean, _FLAT], (len(starts), 1)))
        cavities = self._propagate(likelihoods, populations[None] if priors is None else priors)
        self.posteriors = Posteriors(bank, by_site, mean, sd, cavities)

    def _keys_of(self, people: Integers, items: Integers) -> Integers:
        return people.astype(np.int64) * len(self._units) + self._abilities.direction_of[items]

    def _propagate(self, likelihoods: Posteriors, priors: Floats) -> Floats:
        """Find `means` and `covariances`, and return a row of mean and SD for each cavity."""
        units, grid, size = self._units, likelihoods.grid, len(self._abilities)
        squares: Any = sparse.csr_array(
            (units[:, :, None] * units[:, None]).reshape(len(units), -1)
        )
        prior_means, sds = priors[..., 0], priors[..., 1]
        prior = np.linalg.inv(self.bank.correlations) / (sds[:, :, None] * sds[:, None])
        prior_pull = np.matvec(prior, prior_means)
        # Each site's normal term, as its precision and as its precision times its mean.
        precisions, pulls = np.zeros((2, len(self.weights), len(units)))
        where, powers = (self.people, self.directions), np.vander(grid, 3, increasing=True)
        least_variance, last = (grid[1] - grid[0]) ** 2 / 12, np.inf
        for sweep in range(_MOST_SWEEPS):
            self.covariances: Floats = np.linalg.inv(
                prior + (precisions @ squares).reshape(-1, size, size)
            )
            self.means: Floats = np.matvec(self.covariances, prior_pull + pulls @ units)
            m = (self.means @ units.T)[where]
            s = (self.covariances.reshape(len(pulls), -1) @ squares.T)[where]
            precision, pull = 1 / s - precisions[where], m / s - pulls[where]
            if np.sqrt(np.mean((m - last) ** 2 / s)) < _SETTLED:
                break
            mass = np.column_stack([-(pull**2) / precision / 2, pull, -precision / 2]) @ powers.T
            np.exp(np.maximum(mass, -300, out=mass), out=mass)
            whole, first, second = ((mass * likelihoods.mass) @ powers).T
            new_m = first / whole
            # Lucky guesses can widen a posterior. Such a term keeps its mean, with no precision.
            new_s = np.clip(second / whole - new_m**2, least_variance, 1 / precision)
            share, last = _NEW_SHARE if sweep else 1.0, m
            precisions[where] += share * (1 / new_s - 1 / s)
            pulls[where] += share * (new_m / new_s - m / s)
        return np.column_stack([pull / precision, precision**-0.5])

    def of_answers(self, people: Integers, items: Integers) -> Integers:
        """The site of each answer. An item of −1 gets its person's first site, or −1 if none."""
        keys = np.where(items < 0, people * len(self._units), self._keys_of(people, items))
        sites = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self.people[sites] == people, sites, -1)

    def along(self, matrices: Floats) -> Floats:
        """Sites × columns: each site's direction times its person's matrix."""
        product = np.empty((len(self.people), matrices.shape[2]))
        for direction, unit in enumerate(self._units):
            own, loaded = self.directions == direction, np.flatnonzero(unit)
            product[own] = unit[loaded] @ matrices[self.people[own, None], loaded]
        return product

    def loadings(self) -> Floats:
        """Sites × abilities. Two rows of one person multiply to their posterior correlation."""
        rows = self.along(np.asarray(np.linalg.cholesky(self.covariances), float))
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))

    def reliabilities(self) -> list[float]:
        """Of each ability's posterior means, which use every answer."""
        variances = np.diagonal(self.covariances, axis1=1, axis2=2)
        return [
            empirical_reliability(theta, variance, self.weights)
            for theta, variance in zip(self.means.T, variances.T, strict=True)
        ]
