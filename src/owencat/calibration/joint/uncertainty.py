"""Standard errors with several abilities, from the expected information.

That is the mean outer product of people's gradients. The real people alone are too few to estimate
so large a matrix, so their answers are drawn afresh, several times over, from their posteriors.
"""

import math
from dataclasses import replace

import numpy as np

from owencat._jit.structs import Table
from owencat.calibration.joint.marginal import JointPoint, Posteriors
from owencat.calibration.joint.problem import Sites
from owencat.calibration.marginal import FIXED
from owencat.cat.joint.records import Term
from owencat.common.arrays import Floats

_FEWEST_DRAWS = 10_000  # beyond five for each parameter. A standard error is then good to about 1%.
_RIDGE = 1e-4
_SEED = (2001, 1971, 1977)  # Made-up data from a plain seed must not meet its own draws again.


def _posterior_roots(point: JointPoint) -> list[Posteriors]:
    """Everyone's posterior about the reference's mean, with a root in place of its covariance."""
    problem, means = point.problem, point.normals.means
    sweep = point.sweep(problem.sites, point.terms)
    return [
        Posteriors(
            found.people,
            found.means + (means - means[0])[problem.members[found.people]],
            np.linalg.cholesky(found.covariances).astype(np.float32),
        )
        for found in point.posteriors(sweep, 0, len(problem.weights))
    ]


def _drawn_again(point: JointPoint, roots: list[Posteriors], random: np.random.Generator) -> Sites:
    """New answers to the same items, by abilities that are drawn from each person's posterior."""
    sites, row_of, z = point.problem.sites, point.problem.layout.row_of, point.z
    has_row = row_of != FIXED
    first_of_row = np.empty(len(point.logs), dtype=np.int32)
    first_of_row[row_of[has_row]] = np.repeat(row_of[:, 0], has_row.sum(axis=1))
    # Each row holds its item's number plus the chance of its category or a lower one.
    order = np.cumsum(np.exp(point.logs), axis=0).T
    rows = np.empty_like(sites.rows)
    for people, means, root in roots:
        theta = means + (root @ random.standard_normal((*means.shape, 1)))[:, :, 0]
        own = slice(sites.starts[people.start], sites.starts[people.stop])
        person = np.repeat(
            np.arange(len(means)), np.diff(sites.starts[people.start : people.stop + 1])
        )
        eta = np.einsum("si,si->s", theta[person], point.directions[sites.directions[own]])
        # The nodes are closer than any posterior is wide, so the nearest will do.
        nodes = np.clip(np.rint((eta - z[0]) / (z[1] - z[0])), 0, len(z) - 1).astype(np.int64)
        edges = sites.answer_starts[own.start : own.stop + 1]
        answers, nodes = slice(edges[0], edges[-1]), np.repeat(nodes, np.diff(edges))
        drawn = first_of_row[sites.rows[answers]]
        reach = random.random(len(drawn)) * (1 - 1e-6) + np.where(drawn, order[nodes, drawn - 1], 0)
        moving = np.arange(len(drawn))
        while len(moving := moving[order[nodes[moving], drawn[moving]] < reach[moving]]):
            drawn[moving] += 1
        rows[answers] = drawn
    return replace(sites, rows=rows)


def _add_products(point: JointPoint, sites: Sites, products: Floats) -> None:
    """Add the outer products of everyone's gradient, times their weight and then its square."""
    problem = point.problem
    sweep = point.sweep(sites, Table(Term, len(sites.directions)))
    sweep.by_person = True
    for people, means, covariances in point.posteriors(sweep, 0, len(problem.weights)):
        gradients = sweep.gradients.elements.reshape(len(means), -1)
        second, ones = covariances + means[:, :, None] * means[:, None], np.ones(len(means))
        slots, scores = problem.populations.scores(
            point.normals, problem.members[people], ones, means, second
        )
        np.put_along_axis(gradients, slots, scores, axis=1)
        for summed in products:
            gradients *= np.sqrt(problem.weights[people, None], dtype=np.float32)
            summed += (gradients.T @ gradients)[:-1, :-1]


def joint_covariance(point: JointPoint, sampling_weights: bool) -> Floats | None:
    """Of the free parameters; None if the answers do not determine them all.

    A sampling weight does not repeat a person, so with those it is the sandwich estimator.
    """
    problem, random = point.problem, np.random.default_rng(_SEED)
    weights = problem.weights * (np.diff(problem.sites.starts) > 0)
    people = weights.sum() ** 2 / (weights @ weights)
    rounds = math.ceil((5 * problem.size + _FEWEST_DRAWS) / people)
    products = np.zeros((1 + sampling_weights, problem.size, problem.size))
    roots = _posterior_roots(point)
    for _ in range(rounds):
        _add_products(point, _drawn_again(point, roots, random), products)
    # The inverse of a sample's outer products is too large by this much, as Wishart's law says.
    products /= rounds * (1 - problem.size / (rounds * people))
    products += np.diag(point.prior_curvature[:-1] + _RIDGE)
    try:
        root = np.linalg.inv(np.linalg.cholesky(products[0]))
    except np.linalg.LinAlgError:
        return None
    covariance = root.T @ root
    return covariance @ products[1] @ covariance if sampling_weights else covariance
