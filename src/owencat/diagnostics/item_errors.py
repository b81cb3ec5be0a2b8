"""The covariance of each item's parameters, recovered from the standard errors that a bank states.

The errors of a, b and c are strongly correlated, but a bank states no correlations. They follow
from the model's information matrix, given the abilities of the people who took the item.
Parameters are in the order a, c, and then the thresholds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from owencat.cat.bank import FARTHEST, Bank
from owencat.cat.curves import probabilities
from owencat.cat.merging import standard_errors
from owencat.cat.prediction import stated_values
from owencat.cat.unordered import ANSWER_COUNT
from owencat.common.arrays import Flags, Floats
from owencat.models import NOMINAL

GRID = np.linspace(-4, 4, 41)
"""Abilities, in SDs from a population's mean."""
DERIVATIVE_STEP = 1e-6
_CELLS_AT_ONCE = 2**16
_TAILORING = (0.0, 0.25, 0.5, 0.75, 1.0)
_NARROWING = 0.5  # At full tailoring, the SD of an item's examinees is smaller by this share.
_CORRELATION_SHRINKAGE = 0.3  # At full tailoring, correlations shrink by this share.


def abilities_of(bank: Bank) -> Floats:
    """The abilities that `GRID` stands for in the bank's population."""
    mean, sd = bank.usual_prior
    return mean + sd * GRID


def grid_weights(mean: float | Floats = 0.0, sd: float | Floats = 1.0) -> Floats:
    """The weights of a normal distribution on `GRID`, or a row of them for each of several."""
    density = np.exp(-(((GRID - np.asarray(mean)[..., None]) / np.asarray(sd)[..., None]) ** 2) / 2)
    return np.asarray(density / density.sum(axis=-1, keepdims=True))


def examinee_distribution(bank: Bank, tailoring: float | Floats) -> tuple[Floats, float | Floats]:
    """The mean and SD on `GRID` of the people who take each item.

    At a tailoring of 0 they are the whole population. At 1 they are only those near the item's
    difficulty, as in an adaptive test.
    """
    mean, sd = bank.usual_prior
    return tailoring * np.clip((bank.b - mean) / sd, -3, 3), 1 - _NARROWING * tailoring


def has_one_slope(bank: Bank) -> bool:
    """Whether all the items that have a slope have one of the same size, as in the Rasch model."""
    slopes = np.abs(bank.a[bank.a != 0])
    return bool(np.allclose(slopes, slopes[:1], rtol=1e-6, atol=0))


def stated_errors(bank: Bank) -> Floats:
    """Items × parameters; 0 where the bank states none."""
    names = ["a", "c", *(f"b{step}" for step in range(1, bank.categories.max()))]
    errors = np.column_stack([standard_errors(bank, name) for name in names])
    errors[:, 2] = np.fmax(errors[:, 2], standard_errors(bank, "b"))
    if (own := bank.model == NOMINAL).any():
        # It states the errors of other parameters than these, so its count of answers stands in.
        answers = stated_values(bank, ANSWER_COUNT, np.inf)[own, None]
        variances = _diagonal(from_one_answer(bank.subset(own)).covariance)
        errors[own, : variances.shape[1]] = np.sqrt(variances / np.maximum(answers, 1))
    return np.where((errors > 1 / FARTHEST) & (errors < np.inf), np.minimum(errors, FARTHEST), 0.0)


def with_parameters(bank: Bank, a: Floats, c: Floats, thresholds: Floats) -> Bank:
    """The same items with other parameters, for taking numerical derivatives."""
    scores = bank.category_scores
    return Bank(
        a, thresholds, c, bank.d, metric=bank.metric, model=bank.model_names, category_scores=scores
    )


def _derivatives(figures: Callable[[Bank], Floats], bank: Bank) -> Floats:
    """Differentiate figures that have a row for each item. The last axis is the parameter."""
    thresholds = bank.thresholds[:, : bank.categories.max() - 1]

    def at(a: Floats = bank.a, b: Floats = thresholds, c: Floats = bank.c) -> Floats:
        return figures(with_parameters(bank, a, c, b))

    # A threshold moves with all the later ones, so that close thresholds cannot cross.
    here, steps, sign = figures(bank), np.arange(thresholds.shape[1]), np.sign(bank.a)[:, None]
    moved = [at(b=thresholds + DERIVATIVE_STEP * sign * (steps >= step)) for step in steps] + [here]
    changes = [
        sign * (here - at(a=bank.a - DERIVATIVE_STEP * sign[:, 0])),
        at(c=bank.c * (1 - DERIVATIVE_STEP)) - here if bank.c.any() else 0 * here,
        *(sign * (moved[step] - moved[step + 1]) for step in steps),
    ]
    changes[1] /= -np.where(bank.c > 0, bank.c, 1.0)[:, None]
    return np.stack(changes, axis=-1) / DERIVATIVE_STEP


@dataclass(frozen=True, eq=False)
class Estimates:
    """Items, and how well their parameters are known."""

    bank: Bank
    covariance: Floats
    """Items × parameters × parameters."""
    noise: Floats
    """One over the number of answers that would give each item's errors; 0 if it is exact."""
    stated: Flags
    """Whether the bank states each item's errors."""
    tailoring: Floats
    """How tailored each item's sample seems to have been. See `examinee_distribution`."""

    def covariance_of(self, figures: Callable[[Bank], Floats]) -> Floats:
        """The covariance of figures that have a row for each item, by the delta method."""
        if not self.noise.any():
            return np.zeros((len(self.bank), 1, 1))
        change = _derivatives(figures, self.bank)
        return np.asarray(change @ self.covariance @ change.swapaxes(1, 2))

    def plus(self, other: "Estimates", times: Floats) -> "Estimates":
        """Add a multiple of another set of errors for the same items."""
        covariance = self.covariance + times[:, None, None] * other.covariance
        return replace(self, covariance=covariance, noise=self.noise + times * other.noise)


def _information(bank: Bank, tailoring: tuple[float, ...]) -> Floats:
    """The information matrices of one answer: tailoring × items × parameters × parameters."""
    theta, size = abilities_of(bank), bank.categories.max() + 1
    information = np.zeros((len(tailoring), len(bank), size, size))

    def roots(items: Bank) -> Floats:
        return 2 * np.sqrt(probabilities(items, theta)).swapaxes(0, 1).reshape(len(items), -1)

    at_once = _CELLS_AT_ONCE // int(size) ** 2
    for first in range(0, len(bank), at_once):
        rows = np.arange(first, min(first + at_once, len(bank)))
        items = bank.subset(rows)
        change = _derivatives(roots, items)
        own = slice(change.shape[2])
        for table, share in zip(information, tailoring, strict=True):
            by_ability = grid_weights(*examinee_distribution(items, share))
            weights = np.repeat(by_ability, items.categories.max(), axis=1)
            table[rows, own, own] = (change.swapaxes(1, 2) * weights[:, None]) @ change
    return information


def _diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


def _inverse(information: Floats, free: Flags) -> Floats:
    """The covariance of the free parameters, when the others are known."""
    scale = _outer(free / np.sqrt(_diagonal(information) + 1e-12))
    ridge = np.eye(free.shape[-1]) * 1e-8
    return np.asarray(np.linalg.inv(information * scale + ridge) * scale)


def _own_parameters(bank: Bank) -> Flags:
    """Flag the parameters that only an item's own answers decide: not c, nor a shared slope."""
    own = np.arange(bank.categories.max() + 1) <= bank.categories[:, None]
    own[:, 0], own[:, 1] = not has_one_slope(bank), False
    return np.asarray(own)


def from_one_answer(bank: Bank) -> Estimates:
    """The errors that the items would have if each rested on one answer."""
    covariance = _inverse(_information(bank, (0.0,))[0], _own_parameters(bank))
    none = np.zeros(len(bank))
    return Estimates(bank, covariance, none + 1, none > 0, none)


def as_stated(bank: Bank) -> Estimates:
    """The errors that the bank states. A parameter without one is exact."""
    errors, free = stated_errors(bank), _own_parameters(bank)
    free &= errors > 0
    stated = np.asarray(free.any(axis=1))
    if not stated.any():
        none = np.zeros(len(bank))
        return Estimates(bank, _outer(np.zeros_like(errors)), none, stated, none)
    information = _information(bank, _TAILORING)
    given_floor = _inverse(information, free)
    # A prior holds c in place, so its error is taken as stated. An error in c then moves the other
    # parameters too, by their regression on it.
    with_floor = -(given_floor @ information[..., 1:2])[..., 0]
    with_floor[..., 1] = 1
    with_floor *= errors[:, 1:2] * (bank.c > 0)[:, None]
    unexplained = np.maximum(errors**2 - with_floor**2, errors**2 / 10)
    ratios = np.divide(unexplained, _diagonal(given_floor), np.ones_like(unexplained), where=free)
    logs = np.log(ratios)
    log_noise = logs.sum(axis=2) / np.maximum(free.sum(axis=1), 1)
    # Choose the tailoring under which all of an item's errors imply the same number of answers. One
    # item is weak evidence of that, so the bank's mean disagreement counts as much as its own.
    disagreement = np.sqrt((free * (logs - log_noise[..., None]) ** 2).sum(axis=2))
    best = (
        (disagreement + disagreement[:, stated].mean(axis=1)[:, None]).argmin(axis=0),
        np.arange(len(bank)),
    )
    noise = np.exp(log_noise[best]) * stated
    covariance = noise[:, None, None] * given_floor[best] + _outer(with_floor[best])
    # The sample of a tailored item is only roughly known, so its correlations are shrunk.
    tailoring = np.array(_TAILORING)[best[0]] * stated
    off_diagonal = 1 - np.eye(errors.shape[1])
    covariance *= 1 - _CORRELATION_SHRINKAGE * tailoring[:, None, None] * off_diagonal
    implied = np.sqrt(_diagonal(covariance))
    rescaling = np.divide(errors, implied, np.zeros_like(errors), where=implied > 0)
    return Estimates(bank, covariance * _outer(rescaling), noise, stated, tailoring)
