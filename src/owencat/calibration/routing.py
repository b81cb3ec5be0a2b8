"""Tell whether the answers to some items chose which of two forms people took.

If the forms went to different populations, the chance of each form changes smoothly with the score
on the shared items, because a score is only a noisy sign of ability. A routing rule leaves a jump
at its cut score, even if it sends some people to a form at random.

A rule with no sharp cut leaves another mark. It picks people for their luck on the shared items as
well as for their ability, so within a form those items seem less reliable than they can be.
"""

import numpy as np
from scipy import special

from owencat.cat.responses import NOT_PRESENTED, Responses
from owencat.common.arrays import Flags, Floats, Integers, person_of_each

_MOST_LEVELS = 40
_SMOOTH_TERMS = 3  # A quadratic in the logit is what two normal populations give.
_NEWTON_STEPS = 12
_RIDGE = 0.01
_PLAIN_JUMP = 1.5  # In logits. With enough people, any curve shows a smaller one.
_PLAIN_SHORTFALL = 0.15  # Items of unequal slopes cause a smaller one.


def centred(scores: Integers, groups: Integers | None = None) -> Floats:
    """Answers less their item's mean in the person's group, with 0 for one that is missing."""
    residuals = np.zeros(scores.shape)
    groups = np.zeros(len(scores), dtype=int) if groups is None else groups
    for group in np.unique(groups):
        own = scores[groups == group]
        given = own != NOT_PRESENTED
        means = (own * given).sum(axis=0) / np.maximum(given.sum(axis=0), 1)
        residuals[groups == group] = np.where(given, own - means, 0.0)
    return residuals


def _weighted_sums(answers: Floats, on_first: Flags) -> Floats:
    """Each person's sum of answers, with most weight on the items that tell the forms apart."""
    first, second = answers[on_first], answers[~on_first]
    gaps = first.mean(axis=0) - second.mean(axis=0)
    return np.asarray(answers @ (gaps / (first.var(axis=0) + second.var(axis=0) + 1e-3)))


def separation(answers: Floats, on_first: Flags) -> float:
    """The share of pairs, one from each form, that a weighted sum of answers puts in order."""
    sums = _weighted_sums(answers, on_first)
    higher, lower = sums[on_first], np.sort(sums[~on_first])
    places = [np.searchsorted(lower, higher, side) for side in ("left", "right")]
    return float(np.mean(places)) / len(lower)


def _jumps(sums: Floats, on_first: Flags) -> Floats:
    """For each cut on the sums, Rao's χ² for a plain jump in a smooth logistic curve, or 0."""
    sums = sums.round(6)
    edges = np.unique(np.quantile(sums, np.arange(_MOST_LEVELS) / _MOST_LEVELS, method="lower"))
    levels = np.searchsorted(edges, sums, side="right") - 1
    people, firsts = np.bincount(levels), np.bincount(levels, on_first)
    normal_scores = special.ndtri((np.cumsum(people) - people / 2) / people.sum())
    terms, coefficients = np.vander(normal_scores, _SMOOTH_TERMS), np.zeros(_SMOOTH_TERMS)
    for _ in range(_NEWTON_STEPS):
        chances = special.expit(terms @ coefficients)
        residuals, variances = firsts - people * chances, people * chances * (1 - chances)
        information = terms.T * variances @ terms + _RIDGE * np.eye(_SMOOTH_TERMS)
        coefficients += np.linalg.solve(information, terms.T @ residuals - _RIDGE * coefficients)
    steps = np.tri(len(people))[:, 1:]
    steps -= terms @ np.linalg.solve(information, terms.T * variances @ steps)
    # One stray person at an end, where the curve is near 0 or 1, is no evidence of a jump.
    pulls, precisions = residuals @ steps, variances @ steps**2 + 0.25
    return np.where(np.abs(pulls) > _PLAIN_JUMP * precisions, pulls**2 / precisions, 0.0)


def form_jumps(answers: Floats, on_first: Flags, false_alarms: float) -> bool:
    """Whether the form jumps with the plain or the weighted sum of these centred answers."""
    plain, weighted = answers.sum(axis=1), _weighted_sums(answers, on_first)
    jumps = np.append(_jumps(plain, on_first), _jumps(weighted, on_first))
    return bool(len(jumps) and jumps.max() > special.chdtri(1, false_alarms / len(jumps)))


def _true_score_products(answers: Floats) -> Floats:
    """For each person, a number whose mean is Cronbach's estimate of the sum's true variance."""
    items = answers.shape[1]
    return np.asarray((answers.sum(axis=1) ** 2 - (answers**2).sum(axis=1)) * items / (items - 1))


def were_selected(forms: list[tuple[Integers, Integers]], false_alarms: float) -> bool:
    """Whether the shared items' true scores seem to correlate above 1 with the other items'.

    Args:
        forms: for each form, its people's scores on the shared items and on its other items.
    """
    shortfall = variance = squared_covariance = 0.0
    for parts in forms:
        shared, others = map(centred, parts)
        if min(shared.shape[1], others.shape[1]) < 2:
            continue
        first, second = _true_score_products(shared), _true_score_products(others)
        cross = shared.sum(axis=1) * others.sum(axis=1)
        squared_covariance += cross.mean() ** 2
        shortfall += cross.mean() ** 2 - first.mean() * second.mean()
        influence = 2 * cross * cross.mean() - first * second.mean() - second * first.mean()
        variance += influence.var() / len(cross)
    by_chance = special.ndtri(1 - false_alarms) * np.sqrt(variance)
    return bool(shortfall > max(by_chance, _PLAIN_SHORTFALL * squared_covariance))


def order_follows_answers(log: Responses, forms: Integers, false_alarms: float) -> bool:
    """Whether, among the people of a form, a better answer tends to bring a harder item next."""
    if log.starts is None:
        return False
    people = person_of_each(log.lengths)
    _, cells = np.unique(forms[people] * len(log.item_ids) + log.items, return_inverse=True)
    ease = _cell_means(log.scores.astype(float), cells)
    has_next = np.flatnonzero(people[:-1] == people[1:])
    next_ease = ease[has_next + 1]
    harder = (_cell_means(next_ease, cells[has_next]) - next_ease).round(9)
    products = np.bincount(people[has_next], (log.scores - ease)[has_next] * harder)
    return bool(products.sum() > special.ndtri(1 - false_alarms) * np.linalg.norm(products))


def _cell_means(values: Floats, cells: Integers) -> Floats:
    """For each value, the mean of those in its cell."""
    return np.asarray(np.bincount(cells, values)[cells] / np.bincount(cells)[cells])
