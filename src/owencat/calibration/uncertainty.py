"""Standard errors, from the observed information: that of complete data, less what is missing."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from owencat._jit.vectors import WIDTH
from owencat.calibration.expectation import Projection, project
from owencat.calibration.marginal import FIXED, Part, Point, chances_of
from owencat.cat.curves import log_curves
from owencat.common.arrays import Floats, Integers

MOST_PARAMETERS = 10_000
_NUDGE = 1e-5
_RIDGE = 1e-4  # A floor that has slid to zero has no information, and must not spoil the rest.
_FEW_PEOPLE = 0.5  # coefficients of scores for each parameter
_DENSE_CELLS = 2**17
_SPARSE_ANSWERS = 2**20


def _scores(part: Part, values: Floats, theta: Floats) -> Floats:
    chances = chances_of(part.family, log_curves(part.family.bank(values), theta)[0])
    return part.family.model.estimation.scores(values, chances, theta)


def _complete(point: Point) -> Iterator[tuple[Integers, Floats]]:
    """Minus the second derivatives of the expected complete-data log-likelihood and the priors.

    They are a sum of blocks. This yields each part's slots and blocks, and then the populations'.
    """
    problem = point.problem
    for part in problem.parts:
        values, width = part.values(point.free), part.family.width
        counts = point.counts[part.rows].reshape(len(values), -1, len(point.theta))
        nudged = values + _NUDGE * np.vstack([-np.eye(width), np.eye(width)])[:, None]
        # Few items are nudged every way at once, since each call has a cost of its own.
        pieces = min(nudged.size * counts[0].size // _DENSE_CELLS // 2 + 1, len(nudged))
        gradients = []
        for some in np.array_split(nudged, pieces):
            scores = _scores(part, some.reshape(-1, width), point.theta)
            scores = scores.reshape(len(some), -1, *scores.shape[1:])
            gradients.append(np.einsum("ikq,nikpq->nip", counts, scores))
        below, above = np.split(np.concatenate(gradients), 2)
        curvature = problem.item_prior(part.family, values)[2][:, None] * np.eye(width)
        yield part.slots, (below - above).swapaxes(0, 1) / (2 * _NUDGE) + curvature
    slots, block = problem.population_information(point.free)
    yield slots[None], block[None]


def _population_scores(point: Point) -> tuple[Integers, Floats]:
    """People × parameters: their slots, and each score's coefficients of 1, z and z².

    With one population there is one row for everyone.
    """
    cohorts = point.problem.cohorts
    people = (cohorts.members, cohorts.starts) if cohorts else (np.zeros(1, int), np.zeros(1))
    slots, priors = point.problem.population_slopes(point.free, *people)
    mean, variance = priors.means[:, None], priors.sds[:, None] ** 2
    # The score is linear·(z − mean) + square·((z − mean)² − variance).
    linear, square = priors.mean_slopes / variance, priors.log_sd_slopes / variance
    constant = square * (mean**2 - variance) - linear * mean
    return slots, np.stack([constant, linear - 2 * square * mean, square], axis=2)


def _projection(point: Point, means_only: bool) -> Projection:
    problem, nodes = point.problem, len(point.z)
    slots: list[Integers] = [np.zeros(0, dtype=int)]
    scores: list[Floats] = []
    sizes = np.zeros(len(point.logs), dtype=np.int64)
    for part in problem.parts:
        by_row = np.repeat(part.slots, part.family.categories, axis=0)
        sizes[part.rows] = (by_row != FIXED).sum(axis=1)
        slots.append(by_row[by_row != FIXED])
        table = _scores(part, part.values(point.free), point.mean + point.sd * point.z)
        table = table.reshape(len(by_row), -1, nodes).swapaxes(1, 2)
        scores.append(table[np.broadcast_to(by_row[:, None] != FIXED, table.shape)])
    population_slots, population_scores = _population_scores(point)
    width = population_slots.shape[1]

    lengths = np.diff(problem.starts)
    # The longer the test, the narrower the posterior, and the straighter the score across it.
    short = np.quantile(lengths, 0.1)
    degree = 1 if means_only else 2 if short >= 25 else 5 if short >= 10 else 9
    most_terms = int(lengths.max() * sizes.max()) + width + WIDTH
    return Projection(
        degree=degree,
        starts=problem.starts,
        rows=problem.rows,
        score_starts=np.concatenate([[0], np.cumsum(sizes)]),
        slots=np.concatenate(slots).astype(np.int32),
        scores=np.concatenate([*scores, np.zeros(WIDTH)]),
        population_width=width,
        population_stride=width if problem.cohorts else 0,
        population_slots=population_slots.astype(np.int32),
        population_scores=population_scores,
        powers=point.z ** np.arange(3)[:, None],
        means_only=means_only,
        basis=np.zeros((degree + 2) * nodes),
        size=problem.size,
        dense=bool((lengths.mean() * sizes.max() + width) * 8 > problem.size),
        terms=np.zeros((degree + 1) * most_terms),
        most_terms=most_terms,
        term_slots=np.zeros(most_terms, dtype=np.int32),
    )


def _coefficients(
    point: Point, projection: Projection, first: int, stop: int
) -> NDArray[np.float32]:
    """Of these people's scores. Rounding to single precision loses less than the expansion does."""
    out = np.zeros(((stop - first) * projection.degree, projection.size), dtype=np.float32)
    projection.set(dense=True, out=out)
    project(point.sweep(first, stop), projection)
    return out


def _products(point: Point, projection: Projection) -> Floats:
    """Over people: the posterior covariance of their score, or the square of its weighted mean."""
    problem = point.problem
    people, size = len(problem.weights), problem.size
    products = np.zeros((size, size))
    if not projection.dense:
        projection.set(products=products)
        batch = _SPARSE_ANSWERS * people // len(problem.rows) + 1
        for first in range(0, people, batch):
            project(point.sweep(first, min(first + batch, people)), projection)
        return products + products.T
    batch = max(_DENSE_CELLS // (size * projection.degree), 256, size // 2)
    for first in range(0, people, batch):
        out = _coefficients(point, projection, first, min(first + batch, people))
        products += out.T @ out
    return products


def _by_parameters(point: Point, projection: Projection, sampling_weights: bool) -> list[Floats]:
    """Invert the whole information matrix."""
    from scipy.linalg import lapack

    padded = np.zeros((point.problem.size + 1,) * 2)
    for slots, blocks in _complete(point):
        np.add.at(padded, (slots[:, :, None], slots[:, None, :]), blocks)
    information = _products(point, projection)
    np.subtract(padded[:-1, :-1], information, out=information)
    information[np.diag_indices_from(information)] += _RIDGE
    factor, failed = lapack.dpotrf(information.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    upper: Floats = lapack.dpotri(factor, overwrite_c=True)[0]
    if sampling_weights:
        bread = np.triu(upper) + np.triu(upper, 1).T
        meat = _products(point, _projection(point, means_only=True))
        upper = bread @ (meat + np.diag(point.prior_curvature[:-1])) @ bread
    pairs = [(part.slots[:, :, None], part.slots[:, None, :]) for part in point.problem.parts]
    return [upper[np.minimum(*pair), np.maximum(*pair)] for pair in pairs]


def _by_people(point: Point, projection: Projection) -> list[Floats]:
    """With few people the missing information has a low rank, so use Woodbury's identity."""
    coefficients = _coefficients(point, projection, 0, len(point.problem.weights))
    whitened = np.pad(coefficients.T.astype(np.float64), ((0, 1), (0, 0)))  # FIXED gets zeros.
    roots = []
    for slots, blocks in _complete(point):
        free, identity = (slots != FIXED)[:, None], np.eye(slots.shape[1])
        own = np.where(free & free.mT, blocks + _RIDGE * identity, identity)
        roots.append(np.linalg.inv(np.linalg.cholesky(own)))
        whitened[slots] = roots[-1] @ whitened[slots]
    observed = np.eye(whitened.shape[1]) - whitened.T @ whitened
    whitened = whitened @ np.linalg.inv(np.linalg.cholesky(observed)).T
    found = []
    for part, root in zip(point.problem.parts, roots[:-1], strict=True):
        added = root.mT @ whitened[part.slots]
        found.append(root.mT @ root + added @ added.mT)
    return found


def covariances(point: Point, sampling_weights: bool) -> list[Floats] | None:
    """Of each item's parameters, by part; None if the point is no strict maximum.

    A sampling weight does not repeat a person, so with those it is the sandwich estimator.
    """
    problem, projection = point.problem, _projection(point, means_only=False)
    few = len(problem.weights) * projection.degree < _FEW_PEOPLE * problem.size
    try:
        if few and not (sampling_weights or any(part.shared.any() for part in problem.parts)):
            return _by_people(point, projection)
        return _by_parameters(point, projection, sampling_weights)
    except np.linalg.LinAlgError:
        return None


def delta_errors(
    report: Callable[[Floats], Floats], values: Floats, slots: Integers, covariance: Floats
) -> Floats:
    """The standard errors of what is reported of each item's values, by the delta method."""
    free = (slots != FIXED)[:, None]
    block = np.where(free & free.mT, covariance, 0.0)
    changes = [report(values + n) - report(values - n) for n in np.eye(slots.shape[1]) * _NUDGE]
    jacobian = np.stack(changes, axis=2) / (2 * _NUDGE)
    return np.asarray(np.sqrt(np.einsum("inp,ipr,inr->in", jacobian, block, jacobian)))
