"""Items whose categories are options, so that a category's number is no count of points."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from owencat.cat.bank import MOST_CATEGORIES, Bank
from owencat.cat.curves import probabilities
from owencat.cat.responses import NOT_PRESENTED, Responses
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import InputError
from owencat.models import NOMINAL, nominal

CATEGORY_LABELS = "category_labels"
"""An attribute such as `A|B|C|D`, which names the answer that each category stands for."""
CATEGORY_POINTS = "category_points"
"""An attribute such as `0|1|0|0`, which gives what each category adds to a total."""
ANSWER_COUNT = "answer_count"
"""An attribute that says how many answers a nominal item's parameters rest on."""
SLOPE, INTERCEPT = "nominal_slope", "nominal_intercept"
"""With a category's number after them, these name a nominal item's parameters."""

_points: WeakKeyDictionary[Bank, Integers] = WeakKeyDictionary()


def stated_texts(bank: Bank, attribute: str) -> list[str]:
    """An attribute's values, which are blank if the bank lacks it."""
    for name, values in bank.attributes.items():
        if _spelt(name) == attribute:
            return [text.strip() for text in values]
    return [""] * len(bank)


def _spelt(name: str) -> str:
    return name.casefold().replace(" ", "_").replace(".", "_")


def has_nominal(bank: Bank | None) -> bool:
    """Whether there is a bank, and any of its items is nominal."""
    return bank is not None and bool((bank.model == NOMINAL).any())


def slopes_and_intercepts(bank: Bank) -> tuple[Floats, Floats]:
    """Items × categories, as `Bank.nominal` takes them. The rows of other items are NaN."""
    width, others = int(bank.categories.max()), (bank.model != NOMINAL)[:, None]
    both = nominal.to_slopes_and_intercepts(bank.a, bank.thresholds, bank.category_scores)
    slopes, intercepts = (np.where(others, np.nan, values)[:, :width] for values in both)
    return slopes, intercepts


def parameter_columns(bank: Bank) -> dict[str, Floats]:
    """The nominal items' parameters, under the names that they have in a file."""
    width = bank.categories[bank.model == NOMINAL].max(initial=0)
    return {
        f"{name}{category}": values[:, category]
        for name, values in zip((SLOPE, INTERCEPT), slopes_and_intercepts(bank), strict=True)
        for category in range(width)
    }


def with_nominal_items(bank: Bank, own: Flags, slopes: Floats, intercepts: Floats) -> Bank:
    """The bank with these slopes and intercepts for the flagged items, which become nominal."""
    width = bank.thresholds.shape[1] + 1
    padding = (0, 0), (0, width - slopes.shape[1])
    padded = (np.pad(values, padding, constant_values=np.nan) for values in (slopes, intercepts))
    a, b, scores = bank.a.copy(), bank.thresholds.copy(), bank.category_scores.copy()
    a[own], b[own], scores[own] = nominal.from_slopes_and_intercepts(*padded)
    if bank.given_slopes.ndim == 2:  # Each item keeps its direction.
        a = bank.slopes * np.divide(a, bank.a, out=np.zeros(len(a)), where=bank.a != 0)[:, None]
    models = np.where(own, nominal.MODEL.name, bank.model_names)
    return bank.replace(a=a, b=b, model=models, category_scores=scores)


def category_ranks(bank: Bank) -> Integers:
    """Items × categories: each one's place from the low end. Only nominal items reorder them."""
    if not has_nominal(bank):
        return np.tile(np.arange(bank.categories.max(), dtype=np.int8), (len(bank), 1))
    rising = bank.category_scores * np.where((bank.model == NOMINAL) & (bank.a < 0), -1, 1)[:, None]
    ranks = rising.argsort(axis=1, kind="stable").argsort(axis=1)
    return np.asarray(ranks[:, : bank.categories.max()], dtype=np.int8)


def category_points(bank: Bank) -> Integers:
    """Items × categories, padded with 0: the points that the bank states, or else the ranks."""
    if bank not in _points:
        ranks = category_ranks(bank)
        points = ranks * (ranks < bank.categories[:, None])
        for item, text in enumerate(stated_texts(bank, CATEGORY_POINTS)):
            if text:
                points[item, : bank.categories[item]] = _parsed_points(bank, item, text)
        _points[bank] = points.astype(np.int64)
    return _points[bank]


def _parsed_points(bank: Bank, item: int, text: str) -> list[int]:
    points = [int(part) if part.strip().isdecimal() else -1 for part in text.split("|")]
    if len(points) != bank.categories[item] or min(points) < 0 or max(points) >= MOST_CATEGORIES:
        raise InputError(
            f"item {bank.id_of(item)}: {CATEGORY_POINTS} is {text!r:.60}, but it needs a whole "
            f"number from 0 to {MOST_CATEGORIES - 1} for each of {bank.categories[item]} "
            "categories, as in 0|1|0|0"
        )
    return points


def without_points(bank: Bank) -> Flags:
    """The nominal items for which the bank states no points."""
    return np.asarray(
        (bank.model == NOMINAL) & (np.array(stated_texts(bank, CATEGORY_POINTS)) == "")
    )


def joined_points(points: Integers | tuple[int, ...]) -> str:
    """One item's points as the attribute holds them."""
    return "|".join(map(str, points))


def in_rank_order(bank: Bank, like: Bank | None = None) -> Bank:
    """The bank with the categories of nominal items numbered from the low end.

    Their numbers can then be averaged as those of ordered items are. The order is that of the same
    items in `like`, if it is given.
    """
    if not (own := bank.model == NOMINAL).any():
        return bank
    order, wanted = (category_ranks(items).argsort(axis=1) for items in (bank, like or bank))
    width = bank.categories[own].max()
    order[own, :width] = wanted[own, :width]
    points = np.take_along_axis(category_points(bank), order, axis=1)
    moved = (np.take_along_axis(v, order, axis=1)[own] for v in slopes_and_intercepts(bank))
    ranked = with_nominal_items(bank, own, *moved)
    dropped = CATEGORY_LABELS, CATEGORY_POINTS
    kept = {name: v for name, v in bank.attributes.items() if _spelt(name) not in dropped}
    texts = [joined_points(row[:size]) for row, size in zip(points, bank.categories, strict=True)]
    stated = np.where(np.array(stated_texts(bank, CATEGORY_POINTS)) == "", "", texts)
    return ranked.replace(attributes=kept | {CATEGORY_POINTS: stated})


def ranked_answers(bank: Bank, responses: Responses) -> Responses:
    """Responses that are matched to the bank, as they would be to `in_rank_order` of it."""
    if not has_nominal(bank):
        return responses
    ranks = category_ranks(bank)[responses.items, responses.scores]
    given = responses.scores != NOT_PRESENTED
    return replace(responses, scores=np.where(given, ranks, responses.scores))


def mean_categories(bank: Bank, theta: Floats) -> Floats:
    """Abilities × items: the mean of each one's category numbers, for a bank in rank order."""
    chances = probabilities(bank, theta)
    return chances @ np.arange(chances.shape[2], dtype=np.float64)
