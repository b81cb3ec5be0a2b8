"""What the sum of a form's answers says of theta, by Lord and Wingersky's recursion."""

import math
from collections.abc import Iterable

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.curves import category_starts, information, log_curves
from owencat.cat.records import Z95
from owencat.cat.results import FIGURES
from owencat.cat.unordered import CATEGORY_POINTS, category_points, stated_texts
from owencat.common.arrays import Flags, Floats, Integers
from owencat.models import NOMINAL

_PRIOR_SDS, _SURVEY_POINTS, _POINTS_PER_SE = 10, 401, 3
_FEWEST_POINTS, _FEWEST_ROUGH_POINTS, _LONG_FORM = 2001, 401, 200
_THETAS_AT_ONCE = 32  # The recursion is much faster while its table fits in the cache.
# Chances are multiplied by this, which doubles the range of their logarithms that a float holds.
_HEADROOM = 1e300
_SMALLEST_LOG, _NEGLIGIBLE_LOG = -690.0, -20.0


def has_own_points(form: Bank) -> Flags:
    """The items whose categories do not simply count up or down: nominal ones, and keyed ones."""
    stated = np.array(stated_texts(form, CATEGORY_POINTS)) != ""
    return np.asarray(stated | (form.model == NOMINAL))


def counts_backwards(form: Bank) -> Flags:
    """The items whose highest category adds the least to a sum."""
    return form.reverse_worded & ~has_own_points(form)


def summed_points(form: Bank) -> Integers:
    """Items × categories, padded with 0: what each answer adds to the sum."""
    points = category_points(form)
    backwards = (form.categories[:, None] - 1 - np.arange(points.shape[1])).clip(0)
    return np.where(counts_backwards(form)[:, None], backwards, points)


def highest_sum(form: Bank) -> int:
    """The most that the answers can add up to."""
    return int(summed_points(form).max(axis=1).sum())


def possible_sums(form: Bank) -> Integers:
    """Those that some answers add up to. Points such as 0|2 leave gaps."""
    each = _by_points(form, np.ones((form.categories.sum(), 1)))
    reached = np.ones((1, 1))
    for own in each:
        reached = np.sign(with_items(reached, [own]))
    return np.flatnonzero(reached)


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


def posterior_moments(
    log_likelihoods: Floats, thetas: Floats, prior: tuple[float, float]
) -> tuple[Floats, Floats]:
    """The mean and SD for each row of log-likelihoods at these thetas, under a normal prior."""
    logs = log_likelihoods - ((thetas - prior[0]) / prior[1]) ** 2 / 2
    weights = np.exp(logs - logs.max(axis=1, keepdims=True)) * np.gradient(thetas)
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ thetas
    return means, np.sqrt((weights * (thetas - means[:, None]) ** 2).sum(axis=1))


def scores_of_sums(
    form: Bank, prior: tuple[float, float], rough: bool = False
) -> dict[str, Floats]:
    """Theta, its SE and its interval for each sum from 0.

    They are NaN for a sum that cannot occur, or whose chance is too small for a float. A `rough`
    table is quicker, since it integrates over fewer points.
    """
    fewest = _FEWEST_ROUGH_POINTS if rough or len(form) >= _LONG_FORM else _FEWEST_POINTS
    reach = np.full(2, float(_PRIOR_SDS))
    while True:  # An extreme sum of many items can lie far outside a narrow prior.
        thetas = _thetas(form, prior, reach, fewest)
        chances = _log_chances(form, thetas)
        logs = chances - ((thetas - prior[0]) / prior[1]) ** 2 / 2
        scored = chances[np.arange(len(logs)), logs.argmax(axis=1)] >= _SMALLEST_LOG
        logs = logs[scored] - logs[scored].max(axis=1, keepdims=True)
        cut_short = logs[:, [0, -1]].max(axis=0) > _NEGLIGIBLE_LOG
        if not cut_short.any():
            break
        reach[cut_short] *= 2
    theta, se = posterior_moments(chances[scored], thetas, prior)
    lower, upper = theta - Z95 * se, theta + Z95 * se
    finer = np.linspace(thetas[:-1], thetas[1:], 8, endpoint=False).T.ravel()
    for end in (0, -1):  # As in `score`, since such a posterior is far from symmetric.
        density = np.exp(np.interp(finer, thetas, logs[end].clip(_SMALLEST_LOG)))
        weights = density * np.gradient(finer)
        below = (np.cumsum(weights) - weights / 2) / weights.sum()
        lower[end], upper[end] = np.interp([0.025, 0.975], below, finer)
    figures = np.full((len(FIGURES), len(scored)), np.nan)
    figures[:, scored] = theta, se, lower, upper
    return dict(zip(FIGURES, figures, strict=True))


def _thetas(form: Bank, prior: tuple[float, float], reach: Floats, fewest: int) -> Floats:
    """Points from `reach` prior SDs below the mean to above it, closest where SEs are lowest."""
    mean, sd = prior
    low, high = mean - reach[0] * sd, mean + reach[1] * sd
    # Under a wide prior, even steps could pass over the items.
    centres = np.nanquantile(form.thresholds, np.linspace(0, 1, 21))
    near_items = centres[:, None] + np.linspace(-12, 12, 25) / (np.abs(form.a).max() or 1.0)
    survey = np.union1d(np.linspace(low, high, _SURVEY_POINTS), np.clip(near_items, low, high))
    density = _POINTS_PER_SE * np.sqrt(information(form, survey).sum(axis=1) + sd**-2)
    counts = np.append(0, np.cumsum(np.diff(survey) * (density[1:] + density[:-1]) / 2))
    points = max(math.ceil(counts[-1]), fewest)
    return np.interp(np.linspace(0, counts[-1], points), counts, survey)


def _by_points(form: Bank, chances: Floats) -> list[Floats]:
    """From a row of chances for each category, a table for each item with a row for each point."""
    tables = np.split(chances, category_starts(form)[1:-1])
    return [
        (np.arange(points.max() + 1)[:, None] == points[: len(table)]) @ table
        for table, points in zip(tables, summed_points(form), strict=True)
    ]


def _log_chances(form: Bank, thetas: Floats) -> Floats:
    """Of each sum (rows) at each theta, times `_HEADROOM`."""
    items, parts = _by_points(form, np.exp(log_curves(form, thetas)[0])), []
    for first in range(0, len(thetas), _THETAS_AT_ONCE):
        some = slice(first, first + _THETAS_AT_ONCE)
        start = np.full((1, len(thetas[some])), _HEADROOM)
        parts.append(with_items(start, (own[:, some] for own in items)))
    with np.errstate(divide="ignore"):
        return np.log(np.hstack(parts))
