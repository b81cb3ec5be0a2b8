"""The marginal likelihood of answers on several abilities, with its gradient and EM's metric.

The likelihood is expectation propagation's own approximation. Where the terms have settled, its
gradient is exactly what the sites' posteriors give, so the two agree as a line search needs.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from owencat._jit.structs import Table
from owencat._jit.vectors import WIDTH
from owencat.calibration.joint.expectation import JointSweep, Tilted, expect_jointly
from owencat.calibration.joint.problem import JointPart, JointProblem, Sites
from owencat.calibration.marginal import FIXED, chances_of, normal_weights
from owencat.cat.abilities import signed_lengths
from owencat.cat.bank import Bank
from owencat.cat.curves import fill_loadings, log_curves
from owencat.cat.joint.records import Term
from owencat.common.arrays import Floats, aligned_zeros

_SLOPE_SD = 4.0
_NUMBERS_AT_ONCE = 2**19
_ANSWERS_PER_TASK = 2**16
_MOST_TASKS = 4


class Posteriors(NamedTuple):
    """Some people's normal approximations. The means are measured from their cohort's."""

    people: slice
    means: Floats
    covariances: Floats


class JointPoint:
    """One E step: the objective at some parameters, and what it takes to improve on them.

    Every direction is scaled so that its η is N(0, 1) in the reference cohort. One grid of
    nodes `z` then serves for all.
    """

    def __init__(
        self, problem: JointProblem, free: Floats, z: Floats, terms: Table[Term], pool: Executor
    ) -> None:
        self.problem, self.free, self.z, self.terms = problem, free, z, terms
        self.normals = problem.populations.normals(free)
        self.slopes = problem.slopes(free)
        self._tabulate()
        gradient, self.prior_curvature, self._scales = np.zeros((3, problem.size + 1))
        self._expect(pool, gradient)
        self.objective = self.log_likelihood + problem.populations.add_priors(
            self.normals, free, gradient, self.prior_curvature
        )
        self._inverses = [self._add_part(part, gradient) for part in problem.parts]
        self.gradient = gradient[:-1]

    def _tabulate(self) -> None:
        """The directions, and each answer's curve and scores along its own."""
        problem, count = self.problem, len(self.problem.structure.names)
        (origins, *_), (covariance, *_) = self.normals.means, self.normals.covariances
        own = self.slopes[problem.direction_of >= count]
        lengths = signed_lengths(own)[:, None]
        units = np.vstack([np.eye(count), own / np.where(lengths, lengths, 1.0)])
        spreads = np.sqrt(np.einsum("di,di->d", units @ covariance, units))
        self.directions = units / np.where(spreads, spreads, 1.0)[:, None]
        centres, spreads = (units @ origins)[problem.direction_of], spreads[problem.direction_of]

        def logs_of(bank: Bank, items: np.ndarray) -> Floats:
            thresholds = (bank.thresholds - centres[items, None]) / spreads[items, None]
            return log_curves(bank.replace(a=bank.a * spreads[items], b=thresholds), self.z)[0]

        widest, rows = problem.loaded.shape[1], problem.layout.row_count
        others = max((part.family.width - 1 for part in problem.parts), default=0)
        self.logs = aligned_zeros(rows, len(self.z))
        self.scores = aligned_zeros(rows, 1 + others, len(self.z))
        self._slots = np.full((rows, widest + others), FIXED, dtype=np.int32)
        for part in problem.parts:
            family, values = part.family, part.along_direction(part.values(self.free))
            self.logs[part.rows] = logs = logs_of(family.bank(values), family.items)
            # At an ability of 1, the slope's score is the logit's.
            scores = family.model.estimation.scores(
                values, chances_of(family, logs), np.ones(len(self.z))
            )
            self.scores[part.rows, : family.width] = scores.reshape(len(logs), family.width, -1)
            self._slots[part.rows, : part.slots.shape[1]] = part.slots.repeat(family.categories, 0)
        if anchors := problem.anchors:
            self.logs[-int(anchors.categories.sum()) :] = logs_of(anchors, problem.layout.anchored)

    def sweep(self, sites: Sites, terms: Table[Term]) -> JointSweep:
        """These answers as the kernel takes them, with sums that start at zero."""
        problem, at, nodes = self.problem, self.normals, len(self.z)
        count, most_sites = len(at.correlations), int(np.diff(sites.starts).max())
        stride = -(-count // WIDTH) * WIDTH
        priors = aligned_zeros(len(at.means), count + 1, stride)
        priors[:, 0, :count], priors[:, 1:, :count] = at.means - at.means[0], at.covariances
        sweep = JointSweep(
            site_starts=sites.starts,
            answer_starts=sites.answer_starts,
            directions=sites.directions,
            rows=sites.rows,
            terms=terms,
            weights=problem.weights,
            cohorts=problem.members,
            priors=priors,
            nodes=nodes,
            start=self.z[0],
            step=self.z[1] - self.z[0],
            logs=self.logs,
            widest=problem.loaded.shape[1],
            slots=self._slots,
            others=self.scores.shape[1] - 1,
            scores=self.scores,
            origins=at.means[0],
            tilted=Table(Tilted, most_sites),
            likelihoods=aligned_zeros(most_sites, nodes),
            posteriors=aligned_zeros(most_sites, nodes),
            link=aligned_zeros(stride),
            counts=aligned_zeros(*self.logs.shape),
            gradient=np.zeros(problem.size + 1),
            size=problem.size + 1,
        )
        sweep.space.set(measure_count=count, stride=stride)
        fill_loadings(sweep.loadings, self.directions)
        return sweep

    def posteriors(self, sweep: JointSweep, first: int, stop: int) -> Iterator[Posteriors]:
        """Run the E step on these people, a batch at a time."""
        count, stride, means = sweep.space.measure_count, sweep.space.stride, self.normals.means
        size = max(_NUMBERS_AT_ONCE // max((count + 1) * stride, sweep.size * sweep.by_person), 256)
        for start in range(first, stop, size):
            people = slice(start, min(start + size, stop))
            normals = aligned_zeros(people.stop - start, count + 1, stride)
            sweep.set(first=start, stop=people.stop, normals=normals)
            if sweep.by_person:
                sweep.set(gradients=np.zeros((len(normals), sweep.size), dtype=np.float32))
            expect_jointly(sweep)
            centred = normals[:, 0, :count] - (means - means[0])[self.problem.members[people]]
            yield Posteriors(people, centred, normals[:, 1:, :count])

    def _expect(self, pool: Executor, gradient: Floats) -> None:
        problem, (cohorts, count) = self.problem, self.normals.means.shape

        def count_up(people: tuple[int, int]) -> tuple[JointSweep, Floats, Floats]:
            sweep = self.sweep(problem.sites, self.terms)
            first, second = np.zeros((cohorts, count)), np.zeros((cohorts, count, count))
            for found in self.posteriors(sweep, *people):
                inside = problem.members[found.people] == np.arange(cohorts)[:, None]
                weights = inside * problem.weights[found.people]
                first += weights @ found.means
                second += np.einsum("cp,pij->cij", weights, found.covariances)
                second += found.means.T * weights[:, None] @ found.means
            return sweep, first, second

        # The split follows the data alone, so that threads cannot change a sum.
        tasks = min(len(problem.sites.rows) // _ANSWERS_PER_TASK + 1, _MOST_TASKS)
        edges = np.linspace(0, len(problem.weights), tasks + 1).astype(int).tolist()
        sweeps, firsts, seconds = zip(
            *(pool.map if tasks > 1 else map)(count_up, pairwise(edges)), strict=True
        )
        self.counts = np.sum([c.counts.elements for c in sweeps], axis=0).reshape(self.logs.shape)
        self.log_likelihood = float(sum(sweep.log_likelihood for sweep in sweeps))
        self.sharpest = float(max(sweep.sharpest for sweep in sweeps))
        gradient += np.sum([sweep.gradient.elements for sweep in sweeps], axis=0)
        sizes = np.bincount(problem.members, problem.weights, cohorts).astype(np.float64)
        sums = np.sum(firsts, axis=0), np.sum(seconds, axis=0)
        np.add.at(
            gradient, *problem.populations.scores(self.normals, np.arange(cohorts), sizes, *sums)
        )

    def _add_part(self, part: JointPart, gradient: Floats) -> Floats:
        """Add a family's share of the objective and the gradient, and give its inverse metric."""
        problem, family, widest = self.problem, part.family, self.problem.loaded.shape[1]
        chances, values = chances_of(family, self.logs[part.rows]), part.values(self.free)
        counts = self.counts[part.rows].reshape(chances.shape)
        own = self.scores[part.rows, : family.width].reshape(*chances.shape[:2], family.width, -1)

        # In the metric, an item's abilities follow its η as they do in the reference cohort.
        loaded, covariance = problem.loaded[family.items], self.normals.covariances[0]
        links = self.directions[problem.direction_of[family.items]] @ covariance
        links = np.take_along_axis(links, loaded, axis=1)
        theta = self.normals.means[0][loaded][:, :, None] + links[:, :, None] * self.z
        scores = np.concatenate([own[:, :, :1] * theta[:, None], own[:, :, 1:]], axis=2)
        found = np.einsum("ikq,ikpq->ip", counts, scores)
        found[:, :widest] = 0  # The kernel has the slopes' own.
        if part.unseen.any():
            phantoms = part.unseen[:, :, None] * normal_weights(self.z)
            self.objective += float(phantoms.ravel() @ self.logs[part.rows].ravel())
            found += np.einsum("ikq,ikpq->ip", phantoms, scores)
        logged, pull, curvature = self._item_prior(part, values)
        self.objective += logged
        np.add.at(gradient, part.slots, found + pull)
        np.add.at(self.prior_curvature, part.slots, curvature)

        expected = counts.sum(axis=1, keepdims=True) * chances
        information = ((scores * expected[:, :, None]) @ scores.swapaxes(2, 3)).sum(axis=1)
        rest = covariance[loaded[:, :, None], loaded[:, None]] - links[:, :, None] * links[:, None]
        of_logit = np.einsum("ikq,ikq->i", expected, own[:, :, 0] ** 2)
        information[:, :widest, :widest] += of_logit[:, None, None] * rest
        identity = np.eye(values.shape[1])
        information += identity * (curvature + 1e-9)[:, None] + 1e-9 * identity * information
        is_own = part.slots != FIXED
        is_own[:, :widest] &= ~part.shared
        diagonal = information.diagonal(axis1=1, axis2=2)[:, :widest]
        np.add.at(self._scales, part.slots[:, :widest][part.shared], diagonal[part.shared])
        both = is_own[:, :, None] & is_own[:, None]
        return np.asarray(np.linalg.inv(np.where(both, information, identity)) * both)

    def _item_prior(self, part: JointPart, values: Floats) -> tuple[float, Floats, Floats]:
        """As for one ability, but slopes centre on 0, as either end of a scale may be high."""
        problem, widest = self.problem, self.problem.loaded.shape[1]
        of_slopes = (part.slots[:, :widest] != FIXED) * _SLOPE_SD**-2
        precisions = np.hstack([of_slopes, part.family.normal_priors(1.0)[1][:, 1:]])
        precisions *= problem.weak_priors
        return part.family.log_prior(values, 0.0, precisions, problem.guessing_prior)

    def em_step(self, gradient: Floats) -> Floats:
        """The step that EM, with one scoring iteration for its M step, takes on a gradient."""
        padded = np.append(gradient, 0.0)
        step = np.divide(padded, self._scales, out=np.zeros_like(padded), where=self._scales > 0)
        for part, inverse in zip(self.problem.parts, self._inverses, strict=True):
            np.add.at(step, part.slots, np.einsum("ipr,ir->ip", inverse, padded[part.slots]))
        step += self.problem.populations.em_step(self.normals, padded, *self._rescalings())
        return np.asarray(step[:-1])

    def _rescalings(self) -> tuple[Floats, Floats]:
        """The `shifts` and `stretches` that `Populations.em_step` takes."""
        problem, populations, sds = self.problem, self.problem.populations, self.normals.sds[0]
        shifts, stretches = np.zeros((2, len(sds), problem.size + 1))
        for part in problem.parts:
            family, loaded = part.family, problem.loaded[part.family.items]
            widest, slopes = loaded.shape[1], part.values(self.free)[:, : loaded.shape[1]]
            stretches[loaded, part.slots[:, :widest]] = slopes
            for number in family.model.estimation.intercepts(family.categories):
                slots = part.slots[:, [widest - 1 + number]]
                shifts[loaded, slots] = slopes * number * sds[loaded]
        for directions, slots, sizes in (
            (shifts, populations.mean_slots, sds),
            (stretches, populations.log_sd_slots, np.ones(len(sds))),
        ):
            for ability in np.flatnonzero(slots[0] != FIXED):
                directions[ability] = 0
                directions[ability, slots[:, ability]] = sizes[ability]
        shifts[:, FIXED] = stretches[:, FIXED] = 0
        return shifts, stretches
