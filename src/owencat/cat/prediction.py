"""What a person would score on the whole bank, from their answers to a few items."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from owencat.cat.bank import Bank
from owencat.cat.curves import category_starts, log_curves
from owencat.cat.unordered import CATEGORY_POINTS, category_points, without_points
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import InputError, some

# What a calibration leaves in the bank's attributes for the sake of predictions.
OBSERVED_SCORE, OBSERVED_COUNT = "observed_score", "observed_count"
LASTING_ERROR, FADING_ERROR = "prediction_error_lasting", "prediction_error_fading"
OVERFIT = "prediction_overfit"
PREDICTION_COLUMNS = (OBSERVED_SCORE, OBSERVED_COUNT, OVERFIT, LASTING_ERROR, FADING_ERROR)
MOST_OVERFIT = 0.8

_REACH = 40.0  # prior SDs
_NODES = 48
_FINE_NODES = 512
_CELLS_AT_ONCE = 2**22
_LARGEST_ERROR = 100.0


@dataclass(frozen=True)
class Prediction:
    """A total score on every item of the bank, with its 95% interval."""

    total: float
    """The expected total."""
    lower: int
    """The lower end of the interval."""
    upper: int
    """The upper end of the interval."""
    maximum: int
    """The highest total that is possible."""


class _Stated(NamedTuple):
    """What a bank's attributes say. Items' values are NaN where it says nothing usable."""

    scores: Floats
    counts: Floats
    overfit: float
    lasting: float
    fading: float


_stated: WeakKeyDictionary[Bank, _Stated] = WeakKeyDictionary()


def stated_values(bank: Bank, name: str, most: float | Integers) -> Floats:
    """An attribute as numbers from 0 to `most`, and NaN for anything else."""

    @cache
    def number(text: str) -> float:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            return math.nan

    if name not in map(str.casefold, bank.attributes):
        return np.full(len(bank), np.nan)
    values = np.array([number(text) for text in bank.attribute(name)])
    return np.where((values >= 0) & (values <= most), values, np.nan)


def _shared_value(bank: Bank, name: str, most: float) -> float:
    """Items without a value follow the rest, as in a bank that was merged from two."""
    values = stated_values(bank, name, most)
    return 0.0 if np.isnan(values).all() else float(np.nanmean(values))


def _read(bank: Bank) -> _Stated:
    if bank not in _stated:
        _stated[bank] = _Stated(
            stated_values(bank, OBSERVED_SCORE, bank.categories - 1),
            stated_values(bank, OBSERVED_COUNT, math.inf),
            _shared_value(bank, OVERFIT, MOST_OVERFIT),
            _shared_value(bank, LASTING_ERROR, _LARGEST_ERROR),
            _shared_value(bank, FADING_ERROR, _LARGEST_ERROR),
        )
    return _stated[bank]


def item_moments(bank: Bank, chances: Floats) -> tuple[Floats, Floats]:
    """Each item's mean score and variance, from a row of chances for each of its categories."""
    firsts = category_starts(bank)[:-1]
    mean, square = np.zeros((2, len(bank), chances.shape[1]), dtype=chances.dtype)
    for category, points in enumerate(category_points(bank).T):
        items = np.flatnonzero(points)
        won = points[items, None] * chances[firsts[items] + category]
        mean[items] += won
        square[items] += points[items, None] * won
    return mean, np.maximum(square - mean**2, 0)


def stretched(
    share: ArrayLike, centre: ArrayLike, steepness: ArrayLike, overfit: Floats | float
) -> Floats:
    """A predicted share of the points, with the pull of overfitted items taken out.

    Steep items are less steep than they seemed, so they put new takers too near `centre`, the
    mean share in the calibration.

    Args:
        steepness: Σa²/Σa over the items given, as a multiple of the bank's mean slope.
        overfit: how much of a slope's distance from that mean is luck.
    """
    from scipy.special import expit, logit

    own, middle = (logit(np.clip(value, 1e-9, 1 - 1e-9)) for value in (share, centre))
    return np.asarray(
        expit(middle + (own - middle) / (1 - overfit + overfit / np.maximum(steepness, 1)))
    )


def _moments(bank: Bank, chosen: Flags, theta: Floats) -> Floats:
    """The sums of these items' means, variances and SDs, at each ability."""
    sums = []
    step = 8 + _CELLS_AT_ONCE // int(bank.categories.sum())
    for first in range(0, len(theta), step):
        chances = np.exp(log_curves(bank, theta[first : first + step])[0])
        mean, variance = item_moments(bank, chances)
        sums.append([chosen @ mean, chosen @ variance, chosen @ np.sqrt(variance)])
    return np.concatenate(sums, axis=1)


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


def _observed_variance(scores: Floats, counts: Floats) -> float:
    """The doubt about the total of items that are taken to keep their observed scores."""
    # After n people who all scored alike, the next differs about once in n + 1 times. Whoever
    # differs on one such item is likely to on others, so the surprises also count as one.
    surprises = np.nansum(1 / (counts + 1))
    return float(surprises + surprises**2 + (scores % 1) @ (1 - scores % 1))


def _shift(bank: Bank, items: Integers, modelled: Flags, total: float) -> float:
    """What to add to the model's total of these items, for the overfit of the items given."""
    stated, slopes, tops = _read(bank), np.abs(bank.a), category_points(bank).max(axis=1)
    rated = modelled & ~np.isnan(stated.scores)
    if not (stated.overfit and slopes[items].any() and rated.any()):
        return 0.0
    steepness = slopes[items] @ slopes[items] / slopes[items].sum() / slopes[slopes > 0].mean()
    centre, points = stated.scores[rated].sum() / tops[rated].sum(), int(tops[modelled].sum())
    return points * float(stretched(total / points, centre, steepness, stated.overfit)) - total


def predict_total(
    bank: Bank, items: Integers, scores: Integers, prior: tuple[float, float]
) -> Prediction:
    """The answers given count as they are; the rest follow the model over the exact posterior.

    The overfit and the errors that the bank's calibration measured are then allowed for.
    An item with slope 0 has no curve. It keeps its observed score, and without one it may add
    anything from none of its points to all.
    """
    from scipy.interpolate import CubicSpline
    from scipy.special import ndtr

    if (keyless := np.flatnonzero(without_points(bank))).size:
        raise InputError(
            "a total needs points, and these nominal items have none: "
            f"{some([bank.id_of(item) for item in keyless])}. Calibrate with a key, or add a "
            f"column {CATEGORY_POINTS} such as 0|1|0|0"
        )
    points = category_points(bank)
    stated, tops = _read(bank), points.max(axis=1)
    unanswered = np.ones(len(bank), dtype=bool)
    unanswered[items] = False
    modelled = unanswered & (bank.a != 0)
    unknown = unanswered & ~modelled & np.isnan(stated.scores)
    observed = unanswered & ~modelled & ~unknown
    kept = stated.scores[observed].sum()

    fine, weights = _posterior(bank, items, scores, prior)
    # A whole bank's curves are smooth, and dear, so they are taken at fewer nodes.
    coarse = np.linspace(fine[0], fine[-1], _NODES)
    mean, variance, spread = CubicSpline(coarse, _moments(bank, modelled, coarse), axis=1)(fine)
    variance = np.maximum(variance, 1e-12) + np.gradient(mean) ** 2 / 12
    variance += _observed_variance(stated.scores[observed], stated.counts[observed])

    shift = _shift(bank, items, modelled, float(weights @ mean))
    extra = (stated.lasting**2 + stated.fading**2 / max(len(items), 1)) * (weights @ spread) ** 2
    # Overfit makes the model too sure, and the correction for it may be half wrong.
    model_variance = weights @ (variance + (mean - weights @ mean) ** 2)
    extra += model_variance * (1 / (1 - stated.overfit) - 1) + (shift / 2) ** 2
    # The interval takes in the model's own, so that it is never the narrower.
    forecasts = [(kept + mean, np.sqrt(variance))]
    if extra:
        forecasts.append((kept + mean + shift, np.sqrt(variance + extra)))
    totals = range(tops[modelled | observed].sum())

    def quantile(share: float, means: Floats, sds: Floats) -> int:
        return bisect_left(
            totals, share, key=lambda n: float(weights @ ndtr((n + 0.5 - means) / sds))
        )

    known = int(points[items, scores].sum())
    maximum, open_points = int(tops.sum()), int(tops[unknown].sum())
    total = known + float(kept + weights @ mean + shift)
    # The best guess for the unknown items is the person's share of the points on the others.
    share = total / (maximum - open_points) if open_points < maximum else 0.5
    return Prediction(
        total=total + share * open_points,
        lower=known + min(quantile(0.025, *forecast) for forecast in forecasts),
        upper=known + max(quantile(0.975, *forecast) for forecast in forecasts) + open_points,
        maximum=maximum,
    )
