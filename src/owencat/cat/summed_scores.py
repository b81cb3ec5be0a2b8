"""What the sum of a form's answers says of theta, by Lord and Wingersky's recursion."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.curves import information, log_curves
from owencat.cat.unordered import by_points
from owencat.common.arrays import Floats

_PRIOR_SDS = 10
_SURVEY_POINTS = 201
_MOST_POINTS = 4001


class SummedScoreTable(NamedTuple):
    """The posterior mean and SD of theta for each total, from 0 up."""

    theta: Floats
    se: Floats


def with_items(totals: Floats, items: Iterable[Floats]) -> Floats:
    """The chance of each total (rows) at each theta (columns), once these items are added.

    Each item is the chances of its categories (rows) at the same thetas.
    """
    for chances in items:
        longer = np.zeros((len(totals) + len(chances) - 1, totals.shape[1]))
        for score, chance in enumerate(chances):
            longer[score : score + len(totals)] += totals * chance
        totals = longer
    return totals


def summed_score_table(bank: Bank, prior: tuple[float, float]) -> SummedScoreTable:
    """For a form of all the bank's items. The time grows with the square of its length."""
    thetas = _quadrature_points(bank, prior)
    items = by_points(bank, np.exp(log_curves(bank, thetas)[0]))
    chances = with_items(np.ones((1, len(thetas))), items)
    # A total too unlikely for a float takes its neighbours' values.
    possible = np.flatnonzero(chances.any(axis=1))
    with np.errstate(divide="ignore"):
        moments = posterior_moments(np.log(chances[possible]), thetas, prior)
    return SummedScoreTable(*(np.interp(range(len(chances)), possible, m) for m in moments))


def posterior_moments(
    log_likelihoods: Floats, thetas: Floats, prior: tuple[float, float]
) -> tuple[Floats, Floats]:
    """The mean and SD for each row of log-likelihoods at these thetas, under a normal prior."""
    logs = log_likelihoods - ((thetas - prior[0]) / prior[1]) ** 2 / 2
    weights = np.exp(logs - logs.max(axis=1, keepdims=True)) * np.gradient(thetas)
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ thetas
    return means, np.sqrt((weights * (thetas - means[:, None]) ** 2).sum(axis=1))


def _quadrature_points(bank: Bank, prior: tuple[float, float]) -> Floats:
    """Evenly spaced, and no further apart than the narrowest posterior's SD."""
    mean, sd = prior
    low, high = mean - _PRIOR_SDS * sd, mean + _PRIOR_SDS * sd
    # Under a wide prior, even steps could pass over the items.
    survey = np.append(
        np.linspace(low, high, _SURVEY_POINTS), np.quantile(bank.b, np.linspace(0, 1, 21))
    )
    precision = information(bank, survey).sum(axis=1).max() + sd**-2
    count = math.ceil((high - low) * math.sqrt(precision)) + 1
    return np.linspace(low, high, min(max(count, _SURVEY_POINTS), _MOST_POINTS))
