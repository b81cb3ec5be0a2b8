"""Whether answers that were calibrated as one ability plainly hold more.

The items' residuals are searched for groups that go together. An item that misfits also leaves a
pattern there, and so does chance. So groups are sought again in half of the people, and two of them
are fitted to the other half as separate abilities. The finding stands if those correlate weakly.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.curves import probabilities
from owencat.cat.responses import NOT_PRESENTED, Responses
from owencat.cat.sampling import pick_people, responses_of
from owencat.cat.unordered import in_rank_order, ranked_answers
from owencat.common.arrays import Flags, Floats, Integers, are_frequencies, person_of_each
from owencat.common.errors import some
from owencat.diagnostics.posteriors import Posteriors
from owencat.diagnostics.two_abilities import correlation_between

# Two groups measure different abilities if those correlate less than the first figure. But items
# that shade into each other can be cut anywhere, so their groups are held to the second.
_DISTINCT_LIMIT, _BLENDED_LIMIT = 0.8, 0.6
_MOST_LEAKED = 0.08  # Groups that leak less than this are distinct.
_NEARLY_ONE = 0.95  # The correlation must also be below this beyond chance.
_ERRORS_BELOW = 3.0
_ONE_GROUP = 0.85  # Groups whose rough correlation is above this are joined.
_FEWEST_ITEMS = 4  # A smaller group is a few dependent items, and not an ability.
_LEAST_SHARE = 0.24  # Of the answers, this share must lie outside the largest group.
_FEWEST_PEOPLE, _FEWEST_ANSWERS = 100, 30
_MOST_PEOPLE, _MOST_ANSWERS, _MOST_ITEMS = 6000, 150_000, 300
_MOST_GROUPS, _GROUPS_NAMED = 30, 6
_WEAKEST_PATTERN = 0.25  # as a share of the strongest
_ROTATIONS, _REGROUPINGS = 10, 3


@dataclass(frozen=True)
class ItemGroups:
    """Groups of items that seem to measure different abilities."""

    groups: tuple[tuple[str, ...], ...]
    """The ids of each group's items."""
    correlation: float
    """Between the abilities of the two groups that were tested."""

    def __str__(self) -> str:
        named = [f"({some(group)})" for group in self.groups]
        which = "which" if len(named) == 2 else "two of which"
        return (
            "These answers plainly measure more than one ability, so a single score will mislead: "
            f"the items fall into {len(named)} groups, {some(named, _GROUPS_NAMED)}, {which} "
            f"correlate only {self.correlation:z.2f}. Check what each group asks, name each "
            "item's ability in a column of a table of the items, and calibrate with --questions "
            "FILE --dimensions COLUMN (questions= and dimensions= in Python)."
        )


class _Residuals(NamedTuple):
    """People × items, with 0 in the gaps. Each is averaged over the person's posterior."""

    means: Any
    trends: Any
    """The residual's regression on the standardized ability, as in Q3."""
    variances: Any
    """By the model."""
    slopes: Floats
    """By item: the rise of its mean score with an SD of ability, over the score's variance."""


class _Grouping(NamedTuple):
    """The groups that were found, and the two of them to test."""

    groups: list[Integers]
    pair: tuple[Integers, Integers]
    slopes: Floats
    """By item: a rough slope on its own group's ability."""
    is_distinct: bool


def _residuals(posteriors: Posteriors, scores: Integers) -> _Residuals:
    chances = probabilities(posteriors.bank, posteriors.grid)
    values = np.arange(chances.shape[2], dtype=float)
    fitted = chances @ values
    curves = (fitted, np.gradient(fitted, posteriors.grid, axis=0), chances @ values**2 - fitted**2)
    mass, given = posteriors.mass.astype(np.float32), scores != NOT_PRESENTED
    fitted, rises, variances = (mass @ curve.astype(np.float32) * given for curve in curves)
    trends = rises * np.sqrt(posteriors.variance, dtype=np.float32)[:, None]
    slopes = posteriors.sd * rises.sum(axis=0) / (variances.sum(axis=0) + 1e-9)
    return _Residuals(scores * given - fitted, trends, variances, slopes)


def _products(residuals: _Residuals, weights: Floats) -> Floats:
    """For each pair of items: the sum of their residuals' products, and that sum's variance."""
    roots, people = np.sqrt(weights[weights > 0], dtype=np.float32)[:, None], weights > 0
    means, trends, variances = (table[people] * roots for table in residuals[:3])
    sums = np.array([means.T @ means + trends.T @ trends, variances.T @ variances], dtype=float)
    return np.asarray(sums * (1 - np.eye(len(residuals.slopes))))


def _simple_structure(axes: Floats) -> Floats:
    """Rotate orthonormal columns until each row lies near one of them.

    The start is that of Damle, Minden and Ying's spectral clustering, and the steps are quartimax.
    """
    from scipy import linalg  # It is slow to load, and most calibrations never come here.

    pivots = linalg.qr(axes.T, pivoting=True, mode="r")[1][: axes.shape[1]]
    loadings = axes @ linalg.polar(axes[pivots].T)[0]
    for _ in range(_ROTATIONS):
        loadings = axes @ linalg.polar(axes.T @ loadings**3)[0]
    return np.asarray(loadings)


def _strongest(evidence: Floats) -> Floats:
    """Items × groups: the sign of each item's strongest evidence, and 0 for the other groups."""
    places = np.abs(evidence).argmax(axis=1, keepdims=True)
    return np.asarray(np.sign(evidence) * (places == np.arange(evidence.shape[1])))


def _leaked(loadings: Floats) -> float:
    """The average share of a group's squared loadings that is on each other group."""
    size = loadings.shape[1]
    return float((1 - (loadings**2).max(axis=1).sum() / size) / (size - 1))


def _find_groups(residuals: _Residuals, weights: Floats, counts: Floats) -> _Grouping | None:
    """Group the items by the patterns in their residuals that stand out from chance."""
    products, precisions = _products(residuals, weights)
    sizes = weights.astype(np.float32) @ residuals.variances
    roots = np.sqrt(sizes + 0.1 * sizes.mean())  # The addition quiets items with few answers.
    scales = np.outer(roots, roots)
    strengths, patterns = np.linalg.eigh(products / scales)
    # Marchenko and Pastur's law gives the largest eigenvalue that chance would leave.
    noise = (precisions / scales**2).sum(axis=1).mean()
    least = max(2 * np.sqrt(noise) + noise, _WEAKEST_PATTERN * strengths[-1])
    patterns = patterns[:, strengths > least][:, 1 - _MOST_GROUPS :]
    if not patterns.size:
        return None
    axes = np.linalg.qr(np.column_stack([residuals.slopes * roots, patterns]))[0]
    loadings = _simple_structure(axes)
    members = _strongest(loadings)
    # To first order, products / precisions is the covariance of two items' logits that one ability
    # leaves unexplained.
    covariances = precisions * np.outer(residuals.slopes, residuals.slopes) + products
    members, correlations, sds = _joined(members, covariances, precisions)
    # If groups were joined, some patterns were false, and the rotation has misplaced some items.
    for _ in range(_REGROUPINGS if members.shape[1] < loadings.shape[1] else 0):
        members = _regrouped(members, correlations * sds, covariances, precisions)
        members, correlations, sds = _joined(members, covariances, precisions)
    shares = counts @ np.abs(members) / counts.sum()
    large = np.flatnonzero(np.count_nonzero(members, axis=0) >= _FEWEST_ITEMS)
    if len(large) < 2:
        return None
    first = large[shares[large].argmax()]
    others = large[large != first]
    others = others[np.argsort(np.abs(correlations[first, others]))]
    # The group to test is the one that brings those least like the largest up to their share.
    enough = others[np.cumsum(shares[others]) >= _LEAST_SHARE]
    if not len(enough):
        return None
    groups: dict[Any, Integers] = {group: np.flatnonzero(members[:, group]) for group in large}
    in_order = sorted(groups.values(), key=min)
    # An adaptive log adds weak patterns of its own, so the strongest is also judged alone.
    leaked = min(_leaked(loadings), _leaked(_simple_structure(axes[:, [0, -1]])))
    pair = groups[first], groups[enough[0]]
    return _Grouping(in_order, pair, members @ sds, leaked < _MOST_LEAKED)


def _joined(members: Floats, covariances: Floats, precisions: Floats) -> tuple[Floats, ...]:
    """Join groups that are nearly one, and give the rough correlations and SDs of those left.

    `members` is items × groups. It is 1 for a member, and −1 for one that runs the other way.
    """
    members = members[:, np.count_nonzero(members, axis=0) > 1]
    while True:
        present = np.abs(members)
        between = members.T @ covariances @ members / (present.T @ precisions @ present + 1e-9)
        sds = np.sqrt(np.maximum(between.diagonal(), 1e-9))
        correlations = between / np.outer(sds, sds)
        closeness = np.abs(np.triu(correlations, 1))
        if closeness.max(initial=0) < _ONE_GROUP:
            return members, correlations, sds
        kept, joined = np.unravel_index(closeness.argmax(), closeness.shape)
        members[:, kept] += np.sign(correlations[kept, joined]) * members[:, joined]
        members = np.delete(members, joined, axis=1)


def _regrouped(members: Floats, links: Floats, covariances: Floats, precisions: Floats) -> Floats:
    """Move each item to the group whose ability best explains its covariances, by least squares.

    `links` has a row for each group's ability: its covariance with an item of each group.
    """
    information = precisions @ np.abs(members) @ links.T**2
    return _strongest(covariances @ members @ links.T / np.sqrt(information + 1e-9))


def _sample(responses: Responses, usable: Flags) -> tuple[Integers, Responses]:
    """The most answered items, and some people's answers to them in the wide form."""
    count, wide = len(responses), responses.starts is None
    answers = np.count_nonzero(responses.scores != NOT_PRESENTED) if wide else len(responses.scores)
    length = min(max(int(answers) // count, 1), _MOST_ITEMS)
    size = min(_MOST_PEOPLE, max(_MOST_ANSWERS // length, 10 * _FEWEST_PEOPLE))
    if count > size:
        responses = responses_of(responses, pick_people(count, size, seed=0))
    long = responses.long()
    people = person_of_each(long.lengths)
    weights = None if long.weights is None else long.weights[people]
    counts = np.bincount(long.items, weights, len(usable)) * usable
    items = np.sort(np.argsort(-counts, kind="stable")[:_MOST_ITEMS])
    items = items[counts[items] >= _FEWEST_ANSWERS]
    # The answers to every other item go in a last column, which is dropped.
    columns = np.full(len(usable), len(items))
    columns[items] = np.arange(len(items))
    scores = np.full((len(long), len(items) + 1), NOT_PRESENTED, dtype=np.int8)
    scores[people, columns[long.items]] = long.scores
    places = np.arange(len(items), dtype=np.int32)
    return items, replace(long, items=places, scores=scores[:, :-1], starts=None)


def item_groups(bank: Bank, responses: Responses, mean: float, sd: float) -> ItemGroups | None:
    """The groups of items, if the answers plainly measure several abilities.

    `responses` may hold items that the bank lacks or has no slope for. They are left out.
    """
    places = np.array([bank.positions.get(name, -1) for name in responses.item_ids])
    items, sample = _sample(responses, (places >= 0) & (bank.a[places] != 0))
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    if len(items) < 2 * _FEWEST_ITEMS or weights.sum() < _FEWEST_PEOPLE:
        return None
    bank = bank.subset(places[items])
    bank, sample = in_rank_order(bank), ranked_answers(bank, sample)
    scores = sample.scores
    residuals = _residuals(Posteriors(bank, sample, mean, sd), scores)
    counts = weights @ (scores != NOT_PRESENTED)
    if (found := _find_groups(residuals, weights, counts)) is None:
        return None
    limit = _DISTINCT_LIMIT if found.is_distinct else _BLENDED_LIMIT
    random = np.random.default_rng(0)
    half = weights * (random.random(len(weights)) < 0.5)
    if are_frequencies(weights):
        half = random.binomial(weights.astype(np.int64), 0.5).astype(float)
    for searched in (half, weights - half):
        if (trial := _find_groups(residuals, searched, counts)) is None:
            continue
        r, error = correlation_between(scores, weights - searched, trial.pair, trial.slopes)
        if abs(r) < min(limit, _NEARLY_ONE - _ERRORS_BELOW * error):
            groups = tuple(tuple(bank.ids[item] for item in group) for group in found.groups)
            return ItemGroups(groups, abs(r))
        if abs(r) > limit + _ERRORS_BELOW * error:
            break  # The other half would say the same.
    return None
