"""The latent regression: the population model under which plausible values are drawn.

A person with predictors x, in a group whose residual covariance is Σ = L·Lᵀ, has abilities

    θ ~ N(μ + Bᵀx, Σ)

where μ is the design's prior mean. B and each Σ maximise the weighted marginal likelihood, by
Fisher scoring. A step S in a covariance takes it to L·exp(S)·Lᵀ, which is always a covariance.
With m and P for a person's posterior mean and covariance, let z = L⁻¹(m − μ − Bᵀx) and
K = I − L⁻¹·P·L⁻ᵀ, which is their reliability. Then their scores are

    for B:  x·(L⁻ᵀz)ᵀ          for S:  (z·zᵀ − K)/2

and their information is x·xᵀ ⊗ L⁻ᵀ·K·L⁻¹ for B. For S it is K ⊗ K/2 if the posterior is normal,
which serves for the first steps.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg

from owencat.cat.abilities import Abilities
from owencat.cat.engine import Scorer
from owencat.cat.responses import Responses
from owencat.common.arrays import Floats, Integers
from owencat.common.errors import notice
from owencat.studies.plausible.posteriors import Priors, posteriors_of

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

# Weak priors keep the fit finite where a category is rare or predictors repeat each other.
_COEFFICIENT_SD = 2.0  # in SDs of the design's prior
_PRIOR_PEOPLE = 1.0  # Each covariance is fitted as if the design's prior had been seen in so many.
_MOST_STEPS = 100
_NEAR = 0.2  # After a step that is this short, the maximum is taken to be near.
_SETTLED = 0.03  # The fit ends when its next step is this many standard errors long,
_SMALLEST_STEP = 5e-4  # or this many SDs of ability.


class Batch(NamedTuple):
    """Some people who share a residual covariance, and who each gave an answer."""

    people: Integers
    answers: Responses
    predictors: Any
    """A sparse matrix, of people × coefficients."""
    weights: Floats
    spread: int
    """Which of the residual covariances is theirs."""


def _is_bifactor(directions: Floats) -> bool:
    """Whether every item loads on a general ability, and on at most one of several others."""
    loads = directions != 0
    return bool(loads.shape[1] > 2 and loads.all(axis=0).any() and loads.sum(axis=1).max() == 2)


def _basis_of(abilities: Abilities | None) -> Floats:
    """A flattened symmetric matrix for each element of S that is free.

    Answers can hardly tell a bifactor model's correlations from its variances, so those stay.
    """
    size = len(abilities) if abilities else 1
    is_diagonal = abilities and _is_bifactor(abilities.directions)
    rows, columns = np.diag_indices(size) if is_diagonal else np.triu_indices(size)
    basis, each = np.zeros((len(rows), size, size)), np.arange(len(rows))
    basis[each, rows, columns] = basis[each, columns, rows] = 1
    return basis.reshape(len(rows), -1)


@dataclass(frozen=True, eq=False)
class Regression:
    """One value of the parameters. As a vector, B's rows come first, and then each S."""

    origin: Floats
    coefficients: Floats
    """Predictors × abilities."""
    roots: Floats
    """Each residual covariance's L."""
    basis: Floats

    def priors(self, batch: Batch) -> Priors:
        """What the model expects of these people before their answers."""
        means = self.origin + batch.predictors @ self.coefficients
        covariance = self.roots[batch.spread] @ self.roots[batch.spread].T
        sds = np.sqrt(covariance.diagonal())
        return Priors(means, np.broadcast_to(sds, means.shape), covariance / np.outer(sds, sds))

    def slots(self, spread: int) -> Integers:
        """The places in the vector of B and of one S."""
        first, width = self.coefficients.size, len(self.basis)
        return np.append(np.arange(first), first + spread * width + np.arange(width))

    def moved(self, step: Floats) -> Self:
        """The parameters after a step."""
        shift, stretch = np.split(step, [self.coefficients.size])
        stretch = stretch.reshape(len(self.roots), -1) @ self.basis
        values, vectors = np.linalg.eigh(stretch.reshape(self.roots.shape))
        return replace(
            self,
            coefficients=self.coefficients + shift.reshape(self.coefficients.shape),
            roots=self.roots @ (vectors * np.exp(values[:, None] / 2)) @ vectors.mT,
        )


class _Sums(NamedTuple):
    gradient: Floats
    information: Floats
    """As it would be if the posteriors were normal. B's part is exact."""
    products: Floats
    """Of each person's scores, times their weight; and in `squares`, times its square."""
    squares: Floats


def _sums(scorer: Scorer, model: Regression, batch: Batch) -> _Sums:
    """A batch's weighted sums, in the order of `Regression.slots`."""
    priors, x, w = model.priors(batch), batch.predictors.toarray(), batch.weights[:, None]
    found, (count, size) = posteriors_of(scorer, batch.answers, priors), priors.means.shape
    whiten, basis = np.linalg.inv(model.roots[batch.spread]), model.basis
    z = (found.means - priors.means) @ whiten.T
    k = np.eye(size) - whiten @ found.covariances @ whiten.T
    of_b = (x[:, :, None] * (z @ whiten)[:, None]).reshape(count, -1)
    of_s = (z[:, :, None] * z[:, None] - k).reshape(count, -1) @ basis.T / 2
    scores = np.hstack([of_b, of_s])
    weighted = w * scores

    precisions, in_b = whiten.T @ k @ whiten, np.empty((x.shape[1], size) * 2)
    for one, other in np.ndindex(size, size):
        in_b[:, one, :, other] = x.T @ (x * (w * precisions[:, [one], other]))
    flat = k.reshape(count, -1)
    pairs = (flat.T @ (w * flat)).reshape((size,) * 4).swapaxes(1, 2).reshape(size**2, -1)
    information = linalg.block_diag(in_b.reshape(of_b.shape[1], -1), basis @ pairs @ basis.T / 2)
    return _Sums(weighted.sum(axis=0), information, weighted.T @ scores, weighted.T @ weighted)


def _prior_terms(model: Regression, usual: Floats) -> tuple[Floats, Floats]:
    """The gradient and curvature of the weak priors. `usual` is the design's covariance."""
    size = len(usual)
    basis, identity = model.basis, np.eye(size)
    precisions = np.tile(1 / usual.diagonal(), len(model.coefficients)) / _COEFFICIENT_SD**2
    gradients, blocks = [-precisions * model.coefficients.ravel()], [np.diag(precisions)]
    for whiten in np.linalg.inv(model.roots):
        seen = whiten @ usual @ whiten.T
        gradients.append(_PRIOR_PEOPLE / 2 * basis @ (seen - identity).ravel())
        blocks.append(_PRIOR_PEOPLE / 2 * basis @ np.kron(seen, identity) @ basis.T)
    return np.concatenate(gradients), linalg.block_diag(*blocks)


def _totals(
    scorer: Scorer, model: Regression, usual: Floats, batches: Sequence[Batch], each: Mapper
) -> _Sums:
    """Everyone's sums, with the priors'."""
    gradient, curvature = _prior_terms(model, usual)
    totals = _Sums(gradient, curvature.copy(), curvature.copy(), curvature.copy())
    for batch, sums in zip(batches, each(partial(_sums, scorer, model), batches), strict=True):
        slots = model.slots(batch.spread)
        gradient[slots] += sums.gradient
        for total, own in zip(totals[1:], sums[1:], strict=True):
            total[np.ix_(slots, slots)] += own
    # Lucky guesses can widen a posterior, so a few people may seem to have negative information.
    values, vectors = np.linalg.eigh(totals.information - curvature)
    totals.information[:] = (vectors * np.abs(values)) @ vectors.T + curvature
    return totals


def _near_maximum(sums: _Sums, coefficients: int) -> Floats:
    """The information from the scores' products, which holds for posteriors of any shape.

    A rare category has too few scores for that, so B's part is rescaled to the exact one.
    """
    of_b, rescaling = (slice(coefficients),) * 2, np.eye(len(sums.gradient))
    exact, rough = np.linalg.cholesky([sums.information[of_b], sums.products[of_b]])
    rescaling[of_b] = exact @ np.linalg.inv(rough)
    return np.asarray(rescaling @ sums.products @ rescaling.T)


def fit_regression(
    scorer: Scorer, batches: Sequence[Batch], sampled: bool, each: Mapper = map
) -> tuple[Regression, Floats]:
    """The best parameters, and a square root of the covariance of their errors.

    With sampling weights, that covariance is the sandwich estimate. `each` may share out the work.
    """
    origin, sds = np.atleast_2d(scorer.priors).T
    usual = np.outer(sds, sds) * (scorer.bank.correlations if scorer.bank.dimensions else 1)
    spreads, width = max(batch.spread for batch in batches) + 1, batches[0].predictors.shape[1]
    roots = np.tile(np.linalg.cholesky(usual), (spreads, 1, 1))
    model = Regression(origin, np.zeros((width, len(sds))), roots, _basis_of(scorer.bank.abilities))
    last, share, longest = None, 1.0, np.inf
    for _ in range(_MOST_STEPS):
        sums = _totals(scorer, model, usual, batches, each)
        gradient, information = sums.gradient, _near_maximum(sums, model.coefficients.size)
        step = np.linalg.solve(information if longest < _NEAR else sums.information, gradient)
        units = np.append(np.tile(sds, width), np.ones(len(step) - model.coefficients.size))
        longest = np.abs(step / units).max()
        if gradient @ step < _SETTLED**2 or longest < _SMALLEST_STEP:
            break
        # The information is not exact, so shorten the steps if the last went far past the maximum.
        overshot = last is not None and gradient @ last[0] < -last[1] / 2
        share = share / 2 if overshot else min(1.2 * share, 1.0)
        step *= share / max(longest, 1)
        model, last = model.moved(np.asarray(step, float)), (step, gradient @ step)
    else:
        notice(
            "These answers say too little to settle the population's mean and SD, so the figures "
            "from the plausible values depend on the prior."
        )
    meat = sums.squares if sampled else information
    return model, np.linalg.solve(information, np.linalg.cholesky(meat))
