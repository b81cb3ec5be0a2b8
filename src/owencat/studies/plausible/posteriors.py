"""Some people's posteriors under normal priors: their moments, and draws from them."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from owencat._jit.structs import Table
from owencat._jit.vectors import WIDTH
from owencat.calibration.joint.expectation import JointSweep, Tilted, propagate_all
from owencat.calibration.joint.problem import Sites
from owencat.cat.bank import Bank
from owencat.cat.curves import category_starts, fill_loadings, pack
from owencat.cat.engine import Scorer
from owencat.cat.joint.records import Term
from owencat.cat.records import SCORE
from owencat.cat.responses import Responses
from owencat.common.arrays import Floats, Integers, aligned_zeros, person_of_each
from owencat.diagnostics.posteriors import floored_logs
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

    def covariances(self) -> Floats:
        """Each person's covariance matrix."""
        return self.correlations * self.sds[:, :, None] * self.sds[:, None]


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
        task = Task(SCORE, len(answers), np.hstack([priors.means, priors.sds]), responses=answers)
        outcomes = perform(scorer, task).outcomes
        self.means: Floats = outcomes["theta"][:, None]
        self.covariances: Floats = outcomes["se"][:, None, None] ** 2
        self._tabulated: tuple[Floats, Floats] | None = None

    def _tabulate(self) -> tuple[Floats, Floats]:
        """The grid, and everyone's log-likelihood on it."""
        answers = self._answers.long()
        assert answers.starts is not None
        used, items = np.unique(answers.items, return_inverse=True)
        bank = self._bank.subset(used)
        centres = np.append(self.means, self._priors.means)
        sds = np.append(np.sqrt(self.covariances), self._priors.sds)
        low, high = (centres - _REACH * sds).min(), (centres + _REACH * sds).max()
        sharpness = max(2 / sds.min(), pack(bank).items.columns["steepness"].max())
        grid = np.linspace(low, high, min(int((high - low) * sharpness) + 2, _MOST_POINTS))
        rows = category_starts(bank)[items] + answers.scores
        return grid, _summed(floored_logs(bank, grid), rows, answers.starts)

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
    """Several abilities. The moments are those of expectation propagation, as in calibration.

    A draw starts from that normal approximation, and Metropolis steps move it to the exact
    posterior. Their proposals leave the approximation as it is (the Crank–Nicolson proposal), so
    only its error decides whether one is accepted.
    """

    def __init__(self, scorer: Scorer, answers: Responses, priors: Priors) -> None:
        bank, answers = scorer.bank, answers.long()
        assert bank.abilities is not None
        assert answers.starts is not None
        self._directions = bank.abilities.directions
        rows = category_starts(bank)[answers.items] + answers.scores
        self._sites = Sites.of(
            answers.starts, rows, bank.abilities.direction_of.repeat(bank.categories)
        )
        # The kernel expects abilities whose variance is near 1.
        self._unit = float(priors.sds.max())
        self._grid = self._choose_grid(bank, priors)
        self._logs = aligned_zeros(int(bank.categories.sum()), len(self._grid))
        self._logs[:] = floored_logs(bank, self._grid)
        self._terms = Table(Term, len(self._sites.directions))
        self._likelihoods: Floats | None = None
        self.means, self.covariances = self._propagate(priors)

    def _choose_grid(self, bank: Bank, priors: Priors) -> Floats:
        """Points that serve every direction, no further apart than any posterior is wide."""
        assert bank.abilities is not None
        sites, scaled = self._sites, self._directions * priors.sds.max(axis=0)
        sds = np.sqrt((scaled @ priors.correlations * scaled).sum(axis=1))
        centres = priors.means @ self._directions.T
        low, high = (centres - _REACH * sds).min(), (centres + _REACH * sds).max()
        curvatures = pack(bank).items.columns["most_curvature"].repeat(bank.categories)
        together = sites.answer_starts[slice(None) if bank.abilities.is_battery else sites.starts]
        precision = np.add.reduceat(curvatures[sites.rows], together[:-1]).max()
        precision += np.linalg.inv(priors.correlations).max() / priors.sds.min() ** 2
        count = min((high - low) * np.sqrt(precision), _MOST_POINTS / 4)
        return np.linspace(low, high, (int(count) // WIDTH + 1) * WIDTH)

    def _propagate(self, priors: Priors) -> tuple[Floats, Floats]:
        """The means and covariances. Each person is a cohort, so as to have their own prior."""
        sites, unit, nodes, (count, size) = (
            self._sites,
            self._unit,
            len(self._grid),
            priors.means.shape,
        )
        stride, most_sites = -(-size // WIDTH) * WIDTH, int(np.diff(sites.starts).max())
        before, after = aligned_zeros(2, count, size + 1, stride)
        before[:, 0, :size], before[:, 1:, :size] = (
            priors.means / unit,
            priors.covariances() / unit**2,
        )
        sweep = JointSweep(
            stop=count,
            site_starts=sites.starts,
            answer_starts=sites.answer_starts,
            directions=sites.directions,
            rows=sites.rows,
            terms=self._terms,
            weights=np.zeros(count),
            cohorts=np.arange(count, dtype=np.int32),
            priors=before,
            normals=after,
            nodes=nodes,
            start=self._grid[0] / unit,
            step=(self._grid[1] - self._grid[0]) / unit,
            logs=self._logs,
            tilted=Table(Tilted, most_sites),
            likelihoods=aligned_zeros(most_sites, nodes),
            posteriors=aligned_zeros(most_sites, nodes),
            link=aligned_zeros(stride),
        )
        sweep.space.set(measure_count=size, stride=stride)
        fill_loadings(sweep.loadings, self._directions)
        propagate_all(sweep)
        return after[:, 0, :size] * unit, after[:, 1:, :size] * unit**2

    def _log_likelihoods(self, abilities: Floats, people: Integers, units: Floats) -> Floats:
        """Of each person's answers, by interpolation. `people` and `units` are by site."""
        sites, grid = self._sites, self._grid
        if self._likelihoods is None:
            self._likelihoods = _summed(self._logs, sites.rows, sites.answer_starts).ravel()
        along = np.einsum("sa,sa->s", units, abilities.take(people, axis=0))
        place = np.clip((along - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 2)
        cells = place.astype(np.int64)
        share, cells = place - cells, cells + np.arange(len(cells)) * len(grid)
        by_site = (1 - share) * self._likelihoods[cells] + share * self._likelihoods[cells + 1]
        return np.asarray(np.add.reduceat(by_site, sites.starts[:-1]))

    def draw(self, priors: Priors, random: np.random.Generator) -> Floats:
        means, covariances = self._propagate(priors)
        roots, whiten = (
            np.linalg.cholesky(covariances),
            np.linalg.inv(np.linalg.cholesky(priors.correlations)),
        )
        people = person_of_each(np.diff(self._sites.starts))
        units = self._directions[self._sites.directions]

        def abilities_at(z: Floats) -> Floats:
            return np.asarray(means + np.einsum("pab,pb->pa", roots, z))

        def error_at(z: Floats) -> Floats:
            """The log of the exact posterior's density over the approximation's."""
            abilities = abilities_at(z)
            in_prior = (abilities - priors.means) / priors.sds @ whiten.T
            squares = np.einsum("pa,pa->p", z - in_prior, z + in_prior)
            return np.asarray(self._log_likelihoods(abilities, people, units) + squares / 2)

        z = random.standard_normal(means.shape)
        error = error_at(z)
        for _ in range(_STEPS):
            proposed = _KEPT * z + np.sqrt(1 - _KEPT**2) * random.standard_normal(z.shape)
            proposed_error = error_at(proposed)
            accepted = error - proposed_error < random.standard_exponential(len(z))
            z, error = (
                np.where(accepted[:, None], proposed, z),
                np.where(accepted, proposed_error, error),
            )
        return abilities_at(z)


def _summed(logs: Floats, rows: Integers, starts: Integers) -> Floats:
    """Add up the table's rows that each run of answers points to."""
    shape = (len(starts) - 1, len(logs))
    return np.asarray(sparse.csr_array((np.ones(len(rows)), rows, starts), shape) @ logs)
