"""A bank's curves: packed for the kernels, and as tables of probabilities and information."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from owencat._jit.structs import Table
from owencat._jit.vectors import WIDTH
from owencat.cat import tabulation
from owencat.cat.bank import OGIVE_CONSTANT, Bank, items_by_model
from owencat.common.arrays import Floats, Integers, numbers
from owencat.common.errors import InputError
from owencat.models import NOMINAL
from owencat.models.interface import noise_of
from owencat.models.records import LARGEST_LOGIT, Curves, Item, Loadings

_packed: WeakKeyDictionary[Bank, Curves] = WeakKeyDictionary()


def category_starts(bank: Bank) -> Integers:
    """Where each item's categories start when all are laid end to end, and then their count."""
    return np.concatenate([[0], np.cumsum(bank.categories, dtype=np.int64)])


def pack(bank: Bank) -> Curves:
    """The bank as the kernels see it."""
    if bank not in _packed:
        ogive = bank.metric == "normal"
        slopes = bank.a * (1.0 if ogive else float(bank.metric))
        table = Table(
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
        for model, items in items_by_model(bank.model):
            steepness = model.steepness(slopes[items], bank.categories[items])
            share = 1.0 if ogive else model.logistic_curvature
            table.columns["steepness"][items] = steepness
            table.columns["most_curvature"][items] = share * steepness**2
        steps = _steps(bank)
        present, logits = ~np.isnan(steps), -slopes[:, None] * steps
        logits[(np.abs(logits) > LARGEST_LOGIT).any(axis=1) | (bank.model == NOMINAL)] = -np.inf
        _packed[bank] = Curves(count=len(bank), ogive=ogive, items=table)
        _packed[bank].set(
            steps=steps[present], scores=bank.category_scores[present], odds=np.exp(logits[present])
        )
        if bank.abilities:
            curves = _packed[bank]
            curves.dimension_count = len(bank.abilities)
            curves.loadings.set(direction_of=bank.abilities.direction_of)
            fill_loadings(curves.loadings, bank.abilities.directions)
    return _packed[bank]


def fill_loadings(loadings: Loadings, directions: Floats) -> None:
    """Give the kernels the elements of these directions that are not 0."""
    rows, abilities = directions.nonzero()
    loadings.set(
        starts=np.searchsorted(rows, np.arange(len(directions) + 1)).astype(np.int32),
        abilities=abilities.astype(np.int32),
        sizes=directions[rows, abilities],
    )


def turned_round(bank: Bank) -> Bank:
    """The items with the categories of reverse-worded ones in the opposite order.

    Such an item tells just as much as before, and its slope is positive.
    """
    if not (turned := bank.reverse_worded).any():
        return bank
    places = bank.categories[:, None] - 2 - np.arange(bank.thresholds.shape[1])
    backward = np.take_along_axis(bank.thresholds, places, axis=1)  # The padding wraps round.
    scores, is_nominal = bank.category_scores, bank.model == NOMINAL  # Only its scores turn round.
    return Bank(
        np.where(turned, -bank.a, bank.a),
        np.where((turned & ~is_nominal)[:, None], backward, bank.thresholds),
        np.where(turned, 1 - bank.d, bank.c),
        np.where(turned, 1 - bank.c, bank.d),
        metric=bank.metric,
        model=bank.model_names,
        category_scores=np.where(turned[:, None], bank.categories[:, None] - 1 - scores, scores),
    )


def _steps(bank: Bank) -> Floats:
    """Items × categories, padded with NaN."""
    scores = bank.category_scores
    steps = np.empty(scores.shape)
    for model, items in items_by_model(bank.model):
        steps[items] = model.steps(bank.thresholds[items], scores[items])
    return steps


def category_modes(bank: Bank) -> Floats:
    """The ability at which each category of each item is likeliest."""
    steps, slopes = _steps(bank), pack(bank).items.columns["slope"]
    modes, scores = np.empty_like(steps), bank.category_scores
    for model, items in items_by_model(bank.model):
        modes[items] = model.modes(steps[items], slopes[items], scores[items])
    return modes[~np.isnan(steps)]


def log_curves(bank: Bank, theta: ArrayLike) -> tuple[Floats, Floats]:
    """ln P and its slope: a row for each category of each item, a column for each ability.

    If the bank has several abilities, θ is the one along each item's own direction.
    """
    abilities = numbers("theta", theta).ravel()
    if not np.isfinite(abilities).all():
        raise InputError("theta must be finite")
    padded = np.append(abilities, np.zeros(-len(abilities) % WIDTH))
    logs, slopes = np.empty((2, int(bank.categories.sum()), len(padded)))
    table = tabulation.Tabulation(count=len(padded), abilities=padded, logs=logs, slopes=slopes)
    tabulation.tabulate(pack(bank), table)
    return logs[:, : len(abilities)], slopes[:, : len(abilities)]


def probabilities(bank: Bank, theta: ArrayLike) -> Floats:
    """The chance of each answer: abilities × items × categories, padded with zeros."""
    chances = np.exp(log_curves(bank, theta)[0])
    present = np.arange(bank.categories.max()) < bank.categories[:, None]
    if present.all():
        return np.moveaxis(chances.reshape(*present.shape, -1), 2, 0)
    table = np.zeros((chances.shape[1], *present.shape))
    table[:, present] = chances.T
    return table


def expected_scores(bank: Bank, theta: ArrayLike) -> Floats:
    """Each item's mean score: abilities × items. A nominal item's is of its `category_scores`."""
    chances = probabilities(bank, theta)
    if not (bank.model == NOMINAL).any():
        return chances @ np.arange(chances.shape[2], dtype=np.float64)
    scores = np.nan_to_num(bank.category_scores[:, : chances.shape[2]])
    return np.asarray((chances * scores).sum(axis=2))


def information(bank: Bank, theta: ArrayLike) -> Floats:
    """Each item's Fisher information: abilities × items."""
    logs, slopes = log_curves(bank, theta)
    return np.add.reduceat(np.exp(logs) * slopes**2, category_starts(bank)[:-1], axis=0).T
