"""Some people's posteriors under normal priors: their moments, and draws from them."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from owencat.cat.curves import category_starts, pack
from owencat.cat.engine import Scorer
from owencat.cat.records import SCORE
from owencat.cat.responses import Responses
from owencat.common.arrays import Floats
from owencat.diagnostics.posteriors import floored_logs
from owencat.diagnostics.sites import Sites
from owencat.studies.tasks import Task, perform

_REACH = 6.0  # The grid runs this many SDs past every prior's mean and every posterior's.
_MOST_POINTS = 2000
_LOWEST_LOG = -60.0
_STEPS, _KEPT = 20, 0.6  # A proposal keeps this share of a draw's distance from the mean.


class Priors(NamedTuple):
    """Normal priors. The means and SDs are people × abilities, even if there is one ability."""

    means: Floats
    sds: Floats
    correlations: Floats

    def pairs(self) -> Floats:
        """People × abilities × (mean, sd)."""
        return np.stack([self.means, self.sds], axis=-1)

    def precisions(self) -> Floats:
        """The inverse of each person's covariance matrix."""
        scales = self.sds[:, :, None] * self.sds[:, None]
        return np.asarray(np.linalg.inv(self.correlations) / scales)


class Posteriors(Protocol):
    """What fitting a population and drawing from it need to know of the people."""

    means: Floats
    covariances: Floats

    def draw(self, priors: Priors, random: np.random.Generator) -> Floats:
        """Draw everyone's abilities once, under priors that are near the first ones."""


def posteriors_of(scorer: Scorer, answers: Responses, priors: Priors) -> Posteriors:
    """The scorer's rule must be eap, and everyone must have an answer."""
    kind = _OfSeveral if scorer.bank.dimensions else _OfOne
    return kind(scorer, answers, priors)


class _OfOne:
    """One ability. A draw inverts the distribution function, on a grid as fine as it needs."""

    def __init__(self, scorer: Scorer, answers: Responses, priors: Priors) -> None:
        self._bank, self._answers, self._priors = scorer.bank, answers, priors
        task = Task(SCORE, len(answers), priors.pairs()[:, 0], responses=answers)
        outcomes = perform(scorer, task).outcomes
        self.means: Floats = outcomes["theta"][:, None]
        self.covariances: Floats = outcomes["se"][:, None, None] ** 2
        self._tabulated: tuple[Floats, Floats] | None = None

    def _tabulate(self) -> tuple[Floats, Floats]:
        """The grid, and everyone's log-likelihood on it."""
        answers = self._answers.long()
        used, items = np.unique(answers.items, return_inverse=True)
        bank = self._bank.subset(used)
        centres = np.append(self.means, self._priors.means)
        sds = np.append(np.sqrt(self.covariances), self._priors.sds)
        low, high = (centres - _REACH * sds).min(), (centres + _REACH * sds).max()
        sharpness = max(2 / sds.min(), pack(bank).items.columns["steepness"].max())
        grid = np.linspace(low, high, min(int((high - low) * sharpness) + 2, _MOST_POINTS))
        logs, rows = floored_logs(bank, grid), category_starts(bank)[items] + answers.scores
        shape = (len(answers), len(logs))
        return grid, sparse.csr_array((np.ones(len(rows)), rows, answers.starts), shape) @ logs

    def draw(self, priors: Priors, random: np.random.Generator) -> Floats:
        grid, likelihoods = self._tabulated = self._tabulated or self._tabulate()
        exact = likelihoods - 0.5 * ((grid - priors.means) / priors.sds) ** 2
        exact -= exact.max(axis=1, keepdims=True)
        logs = np.maximum(exact, _LOWEST_LOG, dtype=np.float32)
        # Between two points the log-density is taken as straight, which adds nothing to the
        # variance. Spreading each point's mass evenly would.
        rises = np.diff(logs, axis=1)
        rises[rises == 0] = 1e-6
        below = np.cumsum(np.exp(logs[:, :-1]) * np.expm1(rises) / rises, axis=1)
        for_cell, within = random.random((2, len(logs), 1))
        cells = (below < for_cell * below[:, -1:]).sum(axis=1, keepdims=True)
        rise = np.take_along_axis(rises, cells, axis=1).astype(np.float64)
        share = np.log1p(within * np.expm1(rise)) / rise
        return np.asarray(grid[cells] + share * (grid[1] - grid[0]))


class _OfSeveral:
    """Several abilities. A draw starts from expectation propagation's normal approximation.

    Metropolis steps then move it to the exact posterior. Their proposals leave the approximation
    as it is (the Crank–Nicolson proposal), so only its error decides whether one is accepted.
    """

    def __init__(self, scorer: Scorer, answers: Responses, priors: Priors) -> None:
        # The bank's population sets the grid, which must hold these people wherever they are.
        spread = np.sqrt(priors.means.var(axis=0) + (priors.sds**2).max(axis=0))
        population = np.column_stack([priors.means.mean(axis=0), spread])
        bank = scorer.bank.replace(correlations=priors.correlations, population=population)
        assert bank.abilities is not None
        self._sites, self._priors = Sites(bank, answers.long(), priors.pairs()), priors
        self._units = bank.abilities.directions[self._sites.directions]
        self.means, self.covariances = self._sites.means, self._sites.covariances
        self._errors: Floats | None = None

    def _along(self, abilities: Floats) -> Floats:
        return np.asarray(np.einsum("sa,sa->s", self._units, abilities[self._sites.people]))

    def _tabulate_errors(self) -> Floats:
        """Sites × grid: the log of a site's likelihood over the normal term that stands for it."""
        sites = self._sites
        variances = (sites.along(self.covariances) * self._units).sum(axis=1, keepdims=True)
        apart = sites.posteriors.grid - self._along(self.means)[:, None]
        logs = np.log(sites.posteriors.mass)
        # Far out, the mass is held at a floor, and would seem to be more than the term's.
        return np.asarray(np.where(logs > _LOWEST_LOG, logs + apart**2 / variances / 2, -1e6))

    def _error(self, abilities: Floats) -> Floats:
        if self._errors is None:
            self._errors = self._tabulate_errors()
        grid, errors = self._sites.posteriors.grid, self._errors.ravel()
        place = np.clip((self._along(abilities) - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 2)
        cells = place.astype(np.int64)
        share, cells = place - cells, cells + np.arange(len(cells)) * len(grid)
        by_site = (1 - share) * errors[cells] + share * errors[cells + 1]
        return np.asarray(np.bincount(self._sites.people, by_site, len(abilities)), float)

    def draw(self, priors: Priors, random: np.random.Generator) -> Floats:
        old, new = self._priors.precisions(), priors.precisions()
        precisions = np.linalg.inv(self.covariances)
        pulls = np.matvec(precisions, self.means) - np.matvec(old, self._priors.means)
        covariances = np.linalg.inv(precisions - old + new)
        means = np.matvec(covariances, pulls + np.matvec(new, priors.means))
        roots = np.linalg.cholesky(covariances)

        def noise() -> Floats:
            return np.asarray(np.einsum("pab,pb->pa", roots, random.standard_normal(means.shape)))

        drawn = means + noise()
        error = self._error(drawn)
        for _ in range(_STEPS):
            proposed = means + _KEPT * (drawn - means) + np.sqrt(1 - _KEPT**2) * noise()
            proposed_error = self._error(proposed)
            accepted = error - proposed_error < random.standard_exponential(len(means))
            drawn[accepted], error[accepted] = proposed[accepted], proposed_error[accepted]
        return np.asarray(drawn)
