"""The covariance of each item's parameters, recovered from the standard errors that a bank states.

The errors of a, b and c are strongly correlated, and no bank says how. The model's information
does, once it is known who took the item. Parameters are in the order a, c, and the thresholds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from owencat.cat.bank import FARTHEST, Bank
from owencat.cat.curves import probabilities
from owencat.cat.merging import standard_errors
from owencat.common.arrays import Flags, Floats

GRID = np.linspace(-4, 4, 41)
"""Abilities, in SDs from a population's mean."""
_NUDGE = 1e-6
_CELLS_AT_ONCE = 2**16
_TAILORING = (0.0, 0.25, 0.5, 0.75, 1.0)
_NARROWING = 0.5  # of the takers' SD, at full tailoring
_DOUBT = 0.3  # The share by which correlations shrink, at full tailoring.


def abilities_of(bank: Bank) -> Floats:
    """`GRID`, for the bank's population."""
    mean, sd = bank.usual_prior
    return mean + sd * GRID


def grid_weights(mean: float | Floats = 0.0, sd: float | Floats = 1.0) -> Floats:
    """A normal distribution on `GRID`, or a row for each of several."""
    density = np.exp(-(((GRID - np.asarray(mean)[..., None]) / np.asarray(sd)[..., None]) ** 2) / 2)
    return np.asarray(density / density.sum(axis=-1, keepdims=True))


def takers(bank: Bank, tailoring: float | Floats) -> tuple[Floats, float | Floats]:
    """The mean and SD on `GRID` of the people who take each item.

    At a tailoring of 0 they are the whole population. At 1 they are only those near the item's
    difficulty, as in an adaptive test.
    """
    mean, sd = bank.usual_prior
    return tailoring * np.clip((bank.b - mean) / sd, -3, 3), 1 - _NARROWING * tailoring


def has_one_slope(bank: Bank) -> bool:
    """Whether all the items that have a slope have the same one, as in the Rasch model."""
    slopes = bank.a[bank.a != 0]
    return bool(np.allclose(slopes, slopes[:1], rtol=1e-6, atol=0))


def stated_errors(bank: Bank) -> Floats:
    """Items × parameters; 0 where the bank states none."""
    names = ["a", "c", *(f"b{step}" for step in range(1, bank.categories.max()))]
    errors = np.column_stack([standard_errors(bank, name) for name in names])
    errors[:, 2] = np.fmax(errors[:, 2], standard_errors(bank, "b"))
    return np.where((errors > 1 / FARTHEST) & (errors < np.inf), np.minimum(errors, FARTHEST), 0.0)


def _derivatives(figures: Callable[[Bank], Floats], bank: Bank) -> Floats:
    """Of figures that have a row for each item. The last axis is the parameter."""
    thresholds = bank.thresholds[:, : bank.categories.max() - 1]
    models = bank.model_names

    def at(a: Floats = bank.a, b: Floats = thresholds, c: Floats = bank.c) -> Floats:
        return figures(Bank(a, b, c, bank.d, metric=bank.metric, model=models))

    # A threshold moves with all the later ones, so that close thresholds cannot cross.
    here, steps, sign = figures(bank), np.arange(thresholds.shape[1]), np.sign(bank.a)[:, None]
    moved = [at(b=thresholds + _NUDGE * sign * (steps >= step)) for step in steps] + [here]
    changes = [
        sign * (here - at(a=bank.a - _NUDGE * sign[:, 0])),
        at(c=bank.c * (1 - _NUDGE)) - here if bank.c.any() else 0 * here,
        *(sign * (moved[step] - moved[step + 1]) for step in steps),
    ]
    changes[1] /= -np.where(bank.c > 0, bank.c, 1.0)[:, None]
    return np.stack(changes, axis=-1) / _NUDGE


@dataclass(frozen=True, eq=False)
class Estimates:
    """Items, and how well their parameters are known."""

    bank: Bank
    covariance: Floats
    """Items × parameters × parameters."""
    noise: Floats
    """One over the number of answers that would give each item's errors; 0 if it is exact."""
    stated: Flags
    """Whether each item's errors are the bank's own word."""
    tailoring: Floats
    """Who seems to have taken each item. See `takers`."""

    def covariance_of(self, figures: Callable[[Bank], Floats]) -> Floats:
        """Of figures that have a row for each item, by the delta method."""
        if not self.noise.any():
            return np.zeros((len(self.bank), 1, 1))
        change = _derivatives(figures, self.bank)
        return np.asarray(change @ self.covariance @ change.swapaxes(1, 2))

    def plus(self, other: "Estimates", times: Floats) -> "Estimates":
        """With a multiple of other errors of the same items added."""
        covariance = self.covariance + times[:, None, None] * other.covariance
        return replace(self, covariance=covariance, noise=self.noise + times * other.noise)


def _information(bank: Bank, tailoring: tuple[float, ...]) -> Floats:
    """Of one answer: tailoring × items × parameters × parameters."""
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
            weights = np.repeat(grid_weights(*takers(items, share)), items.categories.max(), axis=1)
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
    """Those that rest on the item's own answers alone: not c, nor a slope that all share."""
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
    # A prior holds c, so its error is taken as stated. The other parameters follow where it goes.
    with_floor = -(given_floor @ information[..., 1:2])[..., 0]
    with_floor[..., 1] = 1
    with_floor *= errors[:, 1:2] * (bank.c > 0)[:, None]
    left = np.maximum(errors**2 - with_floor**2, errors**2 / 10)
    logs = np.log(np.divide(left, _diagonal(given_floor), np.ones_like(left), where=free))
    log_noise = logs.sum(axis=2) / np.maximum(free.sum(axis=1), 1)
    # The takers are those under whom all of an item's errors point to one number of answers.
    # One item says little about that, so the rest of the bank has as much of a say.
    discord = np.sqrt((free * (logs - log_noise[..., None]) ** 2).sum(axis=2))
    best = (discord + discord[:, stated].mean(axis=1)[:, None]).argmin(axis=0), np.arange(len(bank))
    noise = np.exp(log_noise[best]) * stated
    covariance = noise[:, None, None] * given_floor[best] + _outer(with_floor[best])
    # A tailored item's takers are only roughly known, so its correlations are trusted less.
    tailoring = np.array(_TAILORING)[best[0]] * stated
    covariance *= 1 - _DOUBT * tailoring[:, None, None] * (1 - np.eye(errors.shape[1]))
    implied = np.sqrt(_diagonal(covariance))
    stretch = np.divide(errors, implied, np.zeros_like(errors), where=implied > 0)
    return Estimates(bank, covariance * _outer(stretch), noise, stated, tailoring)
