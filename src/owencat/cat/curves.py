"""A bank's curves: packed for the kernels, and as tables of probabilities and information."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from owencat.cat.bank import GPCM, Bank
from owencat.cat.records import FAR, Curves, Item
from owencat.common.arrays import Floats, Integers, numbers
from owencat.common.errors import InputError
from owencat.kernels import tables
from owencat.kernels.memory import Table
from owencat.kernels.vectors import WIDTH

OGIVE_CONSTANT = 1.7  # A logistic slope over this is the slope of the matching normal ogive.
_FLATTEST = 1e-50

_packed: WeakKeyDictionary[Bank, Curves] = WeakKeyDictionary()


def category_starts(bank: Bank) -> Integers:
    """Where each item's categories start when all are laid end to end, and then their count."""
    return np.concatenate([[0], np.cumsum(bank.categories, dtype=np.int64)])


def noise_of(slopes: Floats) -> Floats:
    """1/slope², kept finite."""
    return np.asarray(np.maximum(np.abs(slopes), _FLATTEST) ** -2)


def pack(bank: Bank) -> Curves:
    """The bank as the kernels see it."""
    if bank not in _packed:
        ogive = bank.metric == "normal"
        slopes = bank.a * (1.0 if ogive else float(bank.metric))
        items = Table(
            Item,
            len(bank),
            slope=slopes,
            b=bank.b,
            c=bank.c,
            d=bank.d,
            noise=noise_of(slopes if ogive else slopes / OGIVE_CONSTANT),
            first=category_starts(bank)[:-1],
            categories=bank.categories,
            model=bank.model,
        )
        steps = _steps(bank)
        _packed[bank] = Curves(
            count=len(bank), ogive=ogive, items=items, steps=steps[~np.isnan(steps)]
        )
    return _packed[bank]


def _steps(bank: Bank) -> Floats:
    steps = np.column_stack([np.zeros(len(bank)), bank.thresholds])
    credit = bank.model == GPCM
    steps[credit] = np.cumsum(steps[credit], axis=1)
    return steps


def category_modes(bank: Bank) -> Floats:
    """The ability at which each category of each item is likeliest."""
    steps, slopes = _steps(bank), pack(bank).items.columns["slope"]
    modes = np.empty_like(steps)
    modes[:, 1:-1] = (steps[:, 1:-1] + steps[:, 2:]) / 2
    credit = bank.model == GPCM
    if credit.any():
        modes[credit] = _partial_credit_modes(steps[credit], slopes[credit])
    modes[:, 0] = np.copysign(FAR, -slopes)
    modes[np.arange(len(bank)), bank.categories - 1] = -modes[:, 0]
    return modes[~np.isnan(steps)]


def _partial_credit_modes(sums: Floats, slopes: Floats) -> Floats:
    """A category is likeliest where the expected score equals it. Found by bisection."""
    scores = np.arange(sums.shape[1])
    slopes = np.copysign(np.maximum(np.abs(slopes), 1e-9), slopes)[:, None]
    reach = 2 * np.nanmax(np.abs(sums), axis=1, keepdims=True) + 10 / np.abs(slopes)
    offsets = np.nan_to_num(-slopes * sums, nan=-np.inf)
    modes = np.zeros_like(sums)
    for halving in range(1, 45):
        logits = (slopes * modes)[:, :, None] * scores + offsets[:, None, :]
        weights = np.exp(logits - logits.max(axis=2, keepdims=True))
        short = weights @ scores < scores * weights.sum(axis=2)
        modes += np.where(short, 1, -1) * np.sign(slopes) * reach / 2**halving
    return modes


def log_curves(bank: Bank, theta: ArrayLike) -> tuple[Floats, Floats]:
    """ln P and its slope: a row for each category of each item, a column for each ability."""
    abilities = numbers("theta", theta).ravel()
    if not np.isfinite(abilities).all():
        raise InputError("theta must be finite")
    padded = np.pad(abilities, (0, -len(abilities) % WIDTH))
    logs, slopes = np.empty((2, int(bank.categories.sum()), len(padded)))
    table = tables.Tabulation(count=len(padded), abilities=padded, logs=logs, slopes=slopes)
    tables.tabulate(pack(bank), table)
    return logs[:, : len(abilities)], slopes[:, : len(abilities)]


def probabilities(bank: Bank, theta: ArrayLike) -> Floats:
    """The chance of each answer: abilities × items × categories, padded with zeros."""
    chances = np.exp(log_curves(bank, theta)[0])
    present = np.arange(bank.categories.max()) < bank.categories[:, None]
    table = np.zeros((chances.shape[1], *present.shape))
    table[:, present] = chances.T
    return table


def expected_scores(bank: Bank, theta: ArrayLike) -> Floats:
    """Each item's mean score: abilities × items."""
    chances = probabilities(bank, theta)
    return chances @ np.arange(chances.shape[2], dtype=np.float64)


def information(bank: Bank, theta: ArrayLike) -> Floats:
    """Each item's Fisher information: abilities × items."""
    logs, slopes = log_curves(bank, theta)
    return np.add.reduceat(np.exp(logs) * slopes**2, category_starts(bank)[:-1], axis=0).T
