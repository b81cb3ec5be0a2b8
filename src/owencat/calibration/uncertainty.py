"""Standard errors, from the observed information: that of complete data, less what is missing."""

import numpy as np

from owencat.calibration.marginal import FIXED, Part, Point, part_curves
from owencat.core.arrays import Floats, Integers
from owencat.kernels.expectation import Projection, project

MOST_PARAMETERS = 10_000
_NUDGE = 1e-5
_DENSE_CELLS = 2**20
_SPARSE_ANSWERS = 2**20


def _scores(point: Point, part: Part, values: Floats) -> Floats:
    return part.family.scores(values, part_curves(part, values, point.theta)[2], point.theta)


def _complete(point: Point) -> Floats:
    """Minus the second derivatives of the expected complete-data log-likelihood and the priors."""
    problem = point.problem
    information = np.zeros((problem.size + 1, problem.size + 1))
    for part in problem.parts:
        values = part.values(point.free)
        counts = point.counts[part.rows].reshape(len(values), -1, len(point.z))
        np.add.at(information, (part.slots, part.slots), problem.prior(part.family, values)[2])
        for column, nudge in enumerate(np.eye(part.family.width) * _NUDGE):
            change = _scores(point, part, values - nudge) - _scores(point, part, values + nudge)
            bend = np.einsum("ikq,ikpq->ip", counts, change) / (2 * _NUDGE)
            np.add.at(information, (part.slots, part.slots[:, column : column + 1]), bend)
    mean, spread = problem.mean_slot, problem.log_sd_slot
    information[mean, mean] = point.mass.sum() / point.sd**2
    information[mean, spread] = information[spread, mean] = 2 * point.mass @ point.z / point.sd
    information[spread, spread] = 2 * point.mass @ point.z**2
    return information[:-1, :-1]


def _projection(point: Point) -> Projection:
    problem, nodes = point.problem, len(point.z)
    slots: list[Integers] = []
    scores: list[Floats] = []
    sizes = np.zeros(len(point.logs) + 1, dtype=np.int64)
    for part in problem.parts:
        by_row = np.repeat(part.slots, part.family.categories, axis=0)
        sizes[part.rows] = (by_row != FIXED).sum(axis=1)
        slots.append(by_row.ravel())
        scores.append(_scores(point, part, part.values(point.free)).reshape(-1, nodes))
    slots.append(np.array([problem.mean_slot, problem.log_sd_slot]))
    scores.append(np.array([point.z / point.sd, point.z**2]))
    sizes[-1] = (slots[-1] != FIXED).sum()
    free = np.concatenate(slots) != FIXED
    lengths = np.diff(problem.starts)
    # The longer the test, the narrower the posterior, and the straighter the score across it.
    short = np.quantile(lengths, 0.1)
    degree = 2 if short >= 25 else 5 if short >= 10 else 9
    most_terms = int((lengths.max() + 1) * sizes.max())
    return Projection(
        degree=degree,
        starts=problem.starts,
        rows=problem.rows,
        abilities=point.z,
        score_starts=np.concatenate([[0], np.cumsum(sizes)]),
        slots=np.concatenate(slots)[free].astype(np.int32),
        scores=np.concatenate(scores)[free],
        everyone=len(point.logs),
        basis=np.zeros((degree + 1) * nodes),
        size=problem.size,
        dense=bool(lengths.mean() * sizes.max() * 8 > problem.size),
        terms=np.zeros(most_terms * degree),
        term_slots=np.zeros(most_terms, dtype=np.int32),
    )


def _missing(point: Point) -> Floats:
    problem, projection = point.problem, _projection(point)
    people, size = len(problem.weights), problem.size
    missing = np.zeros((size, size))
    batch = _SPARSE_ANSWERS * people // len(problem.rows) + 1
    if projection.dense:
        batch = max(_DENSE_CELLS // (size * projection.degree), 256)
    for first in range(0, people, batch):
        stop = min(first + batch, people)
        out = np.zeros(((stop - first) * projection.degree, size)) if projection.dense else missing
        projection.set(out=out)
        project(point.sweep(first, stop), projection)
        if projection.dense:
            missing += out.T @ out
    return missing if projection.dense else missing + missing.T


def covariance(point: Point) -> Floats | None:
    """Of the free parameters; None if the point is not a strict maximum."""
    from scipy.linalg import lapack

    information = _complete(point)
    information -= _missing(point)
    # A floor that has slid to zero has no information at all, and must not spoil the rest.
    information[np.diag_indices_from(information)] += 1e-4
    factor, failed = lapack.dpotrf(information.T, overwrite_a=True)
    if failed:
        return None
    upper: Floats = lapack.dpotri(factor, overwrite_c=True)[0]
    return upper


def standard_errors(point: Point, part: Part, upper: Floats) -> Floats:
    """Of the reported parameters, by the delta method. `upper` is the covariance's upper half."""
    values, slots, family = part.values(point.free), part.slots, part.family
    rows, columns = slots[:, :, None], slots[:, None, :]
    low, high = np.minimum(rows, columns), np.maximum(rows, columns)
    block = np.where(low == FIXED, 0.0, upper[low, high])
    nudges = np.eye(family.width) * _NUDGE
    changes = [family.reported(values + n) - family.reported(values - n) for n in nudges]
    jacobian = np.stack(changes, axis=2) / (2 * _NUDGE)
    return np.asarray(np.sqrt(np.einsum("inp,ipr,inr->in", jacobian, block, jacobian)))
