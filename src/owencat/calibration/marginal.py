"""The marginal likelihood of the answers, with its gradient and the EM algorithm's own metric."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from owencat.calibration.bundles import Bundles
from owencat.calibration.cohorts import PRIOR_PRECISIONS, Cohorts, Priors, priors_of
from owencat.calibration.expectation import Sweep, expect
from owencat.calibration.families import TYPICAL_SLOPE, Family
from owencat.calibration.knots import WholeTests
from owencat.cat.bank import Bank, Normal
from owencat.cat.curves import log_curves
from owencat.common.arrays import Flags, Floats, Integers, aligned_zeros

FIXED = -1
REACH = 6.0  # The nodes span this many SDs of the population on either side.
_ANSWERS_PER_TASK = 2**18
_MOST_TASKS = 4


@dataclass(frozen=True, eq=False)
class Part:
    """A family's place in the problem."""

    family: Family
    rows: slice
    slots: Integers
    """Items × parameters: each one's place among the free parameters, or FIXED."""
    shared: Flags
    """Which items have the common slope."""
    fixed_slope: float
    unseen: Floats
    """Items × categories: a fraction of a person, to keep empty categories finite."""

    def values(self, free: Floats) -> Floats:
        """Items × parameters."""
        return np.where(self.slots == FIXED, self.fixed_slope, free[self.slots])


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that stays the same while the parameters move."""

    starts: NDArray[np.int64]
    rows: NDArray[np.int32]
    bundles: Bundles | WholeTests | None
    weights: Floats
    parts: Sequence[Part]
    anchors: Bank | None
    """Their rows come last."""
    row_count: int
    scale: Normal
    """The origin and unit of the fit, on the anchor bank's scale. They are that bank's population,
    so that the same starting values and priors serve for N(0, 1) and for 500 ± 100."""
    size: int
    mean_slot: int
    """This and `log_sd_slot` are of the reference population, by which the nodes are placed."""
    log_sd_slot: int
    cohorts: Cohorts | None
    cohort_slots: Integers
    """Cohorts × parameters. With one population it is one row, all FIXED."""
    weak_priors: bool
    guessing_prior: tuple[float, float] | None
    typical_slope: float = TYPICAL_SLOPE

    def population(self, free: Floats) -> tuple[float, float]:
        """The reference population's mean and SD."""
        padded = np.append(free, 0.0)
        return float(padded[self.mean_slot]), float(np.exp(padded[self.log_sd_slot]))

    def cohort_parameters(self, free: Floats) -> Floats:
        """Cohorts × parameters. A FIXED one is 0."""
        return np.append(free, 0.0)[self.cohort_slots]

    def priors(self, free: Floats) -> Priors | None:
        """Each person's own, in SDs of the reference population. None if all share that one."""
        if self.cohorts is None:
            return None
        return priors_of(self.cohort_parameters(free), self.cohorts.members, self.cohorts.starts)

    def population_slopes(
        self, free: Floats, members: Integers, starts: Floats
    ) -> tuple[Integers, Priors]:
        """These people's priors, with derivatives in five parameters, whose slots come first.

        They are the reference population's mean and ln SD, and then the cohort's own three.
        """
        priors = priors_of(self.cohort_parameters(free), members, starts)
        ones, sd = np.ones(len(members)), self.population(free)[1]
        reference = np.tile([self.mean_slot, self.log_sd_slot], (len(members), 1))
        return np.hstack([reference, self.cohort_slots[members]]), priors._replace(
            mean_slopes=np.column_stack([ones / sd, priors.means, priors.mean_slopes]),
            log_sd_slopes=np.column_stack([0 * ones, ones, priors.log_sd_slopes]),
        )

    def population_priors(self) -> tuple[Integers, Floats]:
        """The slots of the populations' parameters, and the precisions of their normal priors.

        With anchors, the people may be too few to have a spread, so the reference has priors too.
        """
        slots = self.cohort_slots.copy()
        if self.anchors:
            slots[0, :2] = self.mean_slot, self.log_sd_slot
        return slots, PRIOR_PRECISIONS * self.weak_priors

    def population_information(self, free: Floats) -> tuple[Integers, Floats]:
        """The free parameters of the populations, and their information were abilities known."""
        slots = np.unique([FIXED, self.mean_slot, self.log_sd_slot, *self.cohort_slots.flat])
        if len(slots) == 1:
            return slots[1:], np.zeros((0, 0))
        sizes = self.cohorts.sizes if self.cohorts else self.weights.sum(keepdims=True)
        # Starts have a mean of 0 and an SD of 1, so two people at ±1 can stand for a cohort.
        members, starts = np.repeat(np.arange(len(sizes)), 2), np.tile([-1.0, 1.0], len(sizes))
        own, priors = self.population_slopes(free, members, starts)
        slopes = np.stack([priors.mean_slopes / priors.sds[:, None], 2**0.5 * priors.log_sd_slopes])
        blocks = np.einsum("p,kpi,kpj->pij", sizes[members] / 2, slopes, slopes)
        places, information = np.searchsorted(slots, own), np.zeros((len(slots), len(slots)))
        np.add.at(information, (places[:, :, None], places[:, None, :]), blocks)
        own, precisions = self.population_priors()
        places = np.searchsorted(slots, own)
        information[places, places] += precisions + 1e-9
        return slots[1:], information[1:, 1:]

    def item_prior(self, family: Family, values: Floats) -> tuple[float, Floats, Floats]:
        """The log-prior of a family's parameters, its gradient and its curvature."""
        means, precisions = family.normal_priors(self.typical_slope)
        return family.log_prior(values, means, precisions * self.weak_priors, self.guessing_prior)


def chances_of(family: Family, logs: Floats) -> Floats:
    """P as items × categories × abilities, from ln P by row."""
    return np.exp(np.maximum(logs, -600)).reshape(-1, family.categories, logs.shape[1])


def normal_weights(z: Floats) -> Floats:
    """The standard normal distribution on evenly spaced nodes."""
    density = np.exp(np.maximum(-(z**2) / 2, -600))
    # This is the trapezoid rule. On a very long test, someone's posterior can lie at an end.
    density[[0, -1]] /= 2
    return np.asarray(density / density.sum())


class Point:
    """One E step: the objective at some parameters, and what it takes to improve on them.

    The posteriors are found at the nodes `z`, which are in SDs of the reference population. The
    curves and the counts are tabulated at the abilities `theta`, of which there are `knots`. Those
    are the nodes themselves, unless the problem's answers are `WholeTests`.
    """

    def __init__(
        self, problem: Problem, free: Floats, z: Floats, knots: int, pool: Executor
    ) -> None:
        self.problem, self.free, self.z = problem, free, z
        self.priors = problem.priors(free)
        self._moments = np.empty((2, len(problem.weights) if self.priors else 0))
        self.mean, self.sd = problem.population(free)
        spaced = z if knots == len(z) else np.linspace(z[0], z[-1], knots)
        self.theta = self.mean + self.sd * spaced
        self._log_prior, self._knot_weights = np.log(normal_weights(z)), normal_weights(spaced)
        self.logs = aligned_zeros(problem.row_count, knots)
        # The slopes in ability are needed only to estimate the reference population.
        slopes = np.zeros((problem.row_count * (problem.log_sd_slot != FIXED), knots))
        banks = [(part.rows, part.family.bank(part.values(free))) for part in problem.parts]
        if problem.anchors:
            banks.append((slice(banks[-1][0].stop if banks else 0, None), problem.anchors))
        for rows, bank in banks:
            self.logs[rows], own = log_curves(bank, self.theta)
            if len(slopes):
                slopes[rows] = own
        bundles = problem.bundles
        self._table = bundles.by_pattern(self.logs, len(z)) if bundles else self.logs
        self._expect(pool)
        self.objective = self.log_likelihood
        gradient, self._scales = np.zeros((2, problem.size + 1))  # FIXED lands on the spare.
        self._inverses: list[Floats] = []
        self.prior_curvature = np.zeros(problem.size + 1)
        for part in problem.parts:
            self._add_part(part, gradient)
        if len(slopes):
            drift = np.einsum("rq,rq->q", self.counts, slopes)
            gradient[problem.mean_slot] = drift.sum()
            gradient[problem.log_sd_slot] = drift @ (self.sd * spaced)
        self._add_cohorts(gradient)
        self._add_population_priors(gradient)
        self.gradient = gradient[:-1]

    def sweep(self, first: int, stop: int) -> Sweep:
        """These people, as the kernels take them."""
        problem, bundles = self.problem, self.problem.bundles
        sweep = Sweep(
            first=first,
            stop=stop,
            starts=bundles.starts if bundles else problem.starts,
            rows=bundles.patterns if bundles else problem.rows,
            weights=problem.weights,
            nodes=len(self.z),
            logs=self._table,
            abilities=self.z,
            log_prior=self._log_prior.copy(),
            posterior=aligned_zeros(1, len(self.z)),
        )
        if self.priors:
            shifts, squares = self._moments
            sweep.set(own_priors=True, means=self.priors.means, sds=self.priors.sds)
            sweep.set(shifts=shifts, squares=squares)
        return sweep

    def _expect(self, pool: Executor) -> None:
        def count(people: tuple[int, int]) -> tuple[Floats, Floats, float]:
            sweep, counts = self.sweep(*people), aligned_zeros(*self._table.shape)
            mass = np.zeros_like(self.z)
            sweep.set(counts=counts, mass=mass)
            expect(sweep)
            return counts, mass, sweep.log_likelihood

        # The split follows the data alone, so that threads cannot change a sum.
        bundles = self.problem.bundles
        answers = len(bundles.patterns if bundles else self.problem.rows)
        tasks = min(answers // _ANSWERS_PER_TASK + 1, _MOST_TASKS)
        edges = np.linspace(0, len(self.problem.weights), tasks + 1).astype(int).tolist()
        counts, masses, logs = zip(
            *(pool.map if tasks > 1 else map)(count, pairwise(edges)), strict=True
        )
        self.counts: Floats = sum(counts[1:], counts[0])
        if bundles:
            self.counts = bundles.by_row(self.counts, self.logs.shape)
        self.mass: Floats = sum(masses[1:], masses[0])
        self.log_likelihood = float(sum(logs))

    def _add_cohorts(self, gradient: Floats) -> None:
        problem, priors = self.problem, self.priors
        if not (problem.cohorts and priors):
            return
        shifts, squares = self._moments
        scores = (problem.weights * shifts / priors.sds)[:, None] * priors.mean_slopes
        scores += (problem.weights * (squares - 1))[:, None] * priors.log_sd_slopes
        members, count = problem.cohorts.members, len(problem.cohort_slots)
        totals = np.column_stack([np.bincount(members, column, count) for column in scores.T])
        gradient[problem.cohort_slots] = totals

    def _add_population_priors(self, gradient: Floats) -> None:
        slots, precisions = self.problem.population_priors()
        parameters = np.append(self.free, 0.0)[slots]
        gradient[slots] -= parameters * precisions
        self.objective -= float((parameters**2 * precisions).sum() / 2)

    def _add_part(self, part: Part, gradient: Floats) -> None:
        values, chances = part.values(self.free), chances_of(part.family, self.logs[part.rows])
        counts = self.counts[part.rows].reshape(chances.shape)
        if part.unseen.any():
            phantoms = part.unseen[:, :, None] * self._knot_weights
            counts += phantoms
            self.objective += float(phantoms.ravel() @ self.logs[part.rows].ravel())
        logged, pull, curvature = self.problem.item_prior(part.family, values)
        self.objective += logged
        np.add.at(self.prior_curvature, part.slots, curvature)
        scores = part.family.model.estimation.scores(values, chances, self.theta)
        np.add.at(gradient, part.slots, np.einsum("ikq,ikpq->ip", counts, scores) + pull)
        expected = counts.sum(axis=1, keepdims=True) * chances
        information = ((scores * expected[:, :, None]) @ scores.swapaxes(2, 3)).sum(axis=1)
        diagonal = np.arange(part.family.width)
        information[:, diagonal, diagonal] += curvature + 1e-9
        information[:, diagonal, diagonal] *= 1 + 1e-9
        np.add.at(self._scales, part.slots[part.shared, 0], information[part.shared, 0, 0])
        apart = part.shared | (part.slots[:, 0] == FIXED)
        information[apart, 0, :] = information[apart, :, 0] = 0
        information[apart, 0, 0] = np.inf
        inverse = np.linalg.inv(np.nan_to_num(information, posinf=1.0))
        inverse[apart, 0, 0] = 0
        self._inverses.append(inverse)

    def em_step(self, gradient: Floats) -> Floats:
        """The step that EM, with one scoring iteration for its M step, takes on a gradient."""
        padded = np.append(gradient, 0.0)
        step = np.divide(padded, self._scales, out=np.zeros_like(padded), where=self._scales > 0)
        for part, inverse in zip(self.problem.parts, self._inverses, strict=True):
            np.add.at(step, part.slots, np.einsum("ipr,ir->ip", inverse, padded[part.slots]))
        slots, information = self.problem.population_information(self.free)
        if len(slots):
            step[slots] = np.linalg.solve(information, gradient[slots])
        return np.asarray(step[:-1] + self._rescaling(gradient))

    def _rescaling(self, gradient: Floats) -> Floats:
        """What EM would add if it estimated the population too, and then put the scale back.

        This is parameter expansion (Liu, Rubin and Wu 1998). Plain EM is slowest to move all the
        items together, since each step holds the abilities where they are.
        """
        problem = self.problem
        if problem.anchors or problem.cohorts:
            return np.zeros(problem.size)
        directions = np.zeros((2, problem.size + 1))
        shift, stretch = directions
        for part in problem.parts:
            values, family = part.values(self.free), part.family
            intercepts = family.model.estimation.intercepts(family.categories)
            shift[part.slots[:, intercepts]] = family.shift(values) * self.sd
            if problem.log_sd_slot == FIXED:
                stretch[part.slots[:, family.slopes]] = values[:, family.slopes]
        directions = directions[:, :-1]
        information = self.mass.sum() * np.array([1, 2]) + directions**2 @ self.prior_curvature[:-1]
        return np.asarray(directions @ gradient / information @ directions)
