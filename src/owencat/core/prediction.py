"""What a person would score on the whole bank, from their answers to a few items."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from owencat.core.arrays import Floats, Integers
from owencat.core.bank import Bank
from owencat.core.curves import category_starts, log_curves

_REACH = 40.0  # prior SDs
_NODES = 48
_FINE_NODES = 512
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Prediction:
    """A total score on every item of the bank, with its 95% interval."""

    total: float
    lower: int
    upper: int
    maximum: int


def _moments(bank: Bank, unanswered: Floats, theta: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of the unanswered items' total, at each ability."""
    starts = category_starts(bank)
    scores = (np.arange(starts[-1]) - np.repeat(starts[:-1], bank.categories))[:, None]
    means, variances = [], []
    step = 8 + _CELLS_AT_ONCE // len(scores)
    for first in range(0, len(theta), step):
        points = np.exp(log_curves(bank, theta[first : first + step])[0]) * scores
        mean = np.add.reduceat(points, starts[:-1])
        means.append(unanswered @ mean)
        variances.append(unanswered @ (np.add.reduceat(points * scores, starts[:-1]) - mean**2))
    return np.concatenate(means), np.concatenate(variances)


def _posterior(
    bank: Bank, items: Integers, scores: Integers, prior: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Nodes and weights. Each pass narrows the range to where the last found any mass."""
    given = bank.subset(items) if len(items) else None
    low, high = prior[0] - _REACH * prior[1], prior[0] + _REACH * prior[1]
    for _ in range(3):
        theta = np.linspace(low, high, _FINE_NODES)
        logged = -(((theta - prior[0]) / prior[1]) ** 2) / 2
        if given:
            logged += log_curves(given, theta)[0][category_starts(given)[:-1] + scores].sum(axis=0)
        weights = np.exp(logged - logged.max())
        kept, step = theta[weights > 1e-8], theta[1] - theta[0]
        low, high = kept[0] - step, kept[-1] + step
    return theta, weights / weights.sum()


def predict_total(
    bank: Bank, items: Integers, scores: Integers, prior: tuple[float, float]
) -> Prediction:
    """The answers given count as they are; the rest follow the model over the exact posterior."""
    from scipy.interpolate import CubicSpline
    from scipy.special import ndtr

    fine, weights = _posterior(bank, items, scores, prior)
    unanswered = np.ones(len(bank))
    unanswered[items] = 0
    # A whole bank's curves are smooth, and dear, so they are taken at fewer nodes.
    coarse = np.linspace(fine[0], fine[-1], _NODES)
    mean, variance = CubicSpline(coarse, _moments(bank, unanswered, coarse), axis=1)(fine)
    sd = np.sqrt(np.maximum(variance, 1e-12) + np.gradient(mean) ** 2 / 12)

    def quantile(share: float) -> int:
        totals = range(int(unanswered @ (bank.categories - 1)))
        return bisect_left(totals, share, key=lambda n: weights @ ndtr((n + 0.5 - mean) / sd))

    known = int(scores.sum())
    return Prediction(
        total=known + float(weights @ mean),
        lower=known + quantile(0.025),
        upper=known + quantile(0.975),
        maximum=int(bank.categories.sum() - len(bank)),
    )
