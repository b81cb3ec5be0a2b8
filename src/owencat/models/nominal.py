"""Bock's nominal response model, for categories that have no order of their own.

It is the partial credit model with any score sₖ for category k, in the place of k itself. With
bₖ for the ability at which category k is as likely as category 0, its chance is in proportion to

    exp(slope·(sₖ − s₀)·(θ − bₖ))

The scores run from 0 to one less than the number of categories, as they do in the other models.
So the partial credit model's kernels, and its bound on one item's gain, hold here unchanged.
"""

from dataclasses import replace

import numpy as np

from owencat._jit.compiler import inline
from owencat.common.arrays import Floats, Integers
from owencat.models import partial_credit
from owencat.models.interface import Estimation, Extent
from owencat.models.records import FAR, Curves, Rectangle, Region

_LEAST_GAP = 1e-7  # between a score and category 0's, so that their curves cross somewhere
_HALVINGS = 50
# Two nearly equal scores tell a little however far out, so an envelope falls only to this share.
_FLOOR = 0.02


def from_slopes_and_intercepts(slopes: Floats, intercepts: Floats) -> tuple[Floats, Floats, Floats]:
    """The slope, thresholds and scores of items whose category k has the logit aₖ·θ + cₖ.

    Both arrays are items × categories, padded with NaN.
    """
    tops = np.count_nonzero(~np.isnan(slopes), axis=1) - 1
    lowest, span = np.nanmin(slopes, axis=1), np.nanmax(slopes, axis=1) - np.nanmin(slopes, axis=1)
    a = np.where(tops == 1, slopes[:, 1] - slopes[:, 0], span / tops)
    counting = np.where(np.isnan(slopes), np.nan, np.arange(slopes.shape[1]))
    is_free = ((tops > 1) & (span > 0))[:, None]
    scores = np.divide(slopes - lowest[:, None], span[:, None], out=counting.copy(), where=is_free)
    scores *= np.where(is_free, tops[:, None], 1)
    for end in (0, tops):  # If category 0 ties with one at an end, it is the one that stays there.
        scores[:, 0] = np.where(np.abs(scores[:, 0] - end) < _LEAST_GAP, end, scores[:, 0])
    gaps = scores[:, 1:] - scores[:, :1]
    inward = np.where(scores[:, :1] > tops[:, None] / 2, -_LEAST_GAP, _LEAST_GAP)
    is_tied = np.abs(gaps) < _LEAST_GAP
    scores[:, 1:] = np.where(is_tied, scores[:, :1] + inward, scores[:, 1:])
    rises = np.where(a == 0, 1.0, a)[:, None] * (scores[:, 1:] - scores[:, :1])
    return a, (intercepts[:, :1] - intercepts[:, 1:]) / rises, scores


def to_slopes_and_intercepts(
    a: Floats, thresholds: Floats, scores: Floats
) -> tuple[Floats, Floats]:
    """The reverse of `from_slopes_and_intercepts`. Each item's values sum to 0, as Bock's do."""
    slopes, intercepts = (
        a[:, None] * (values - np.nanmean(values, axis=1, keepdims=True)) + 0.0
        for values in (scores, -_steps(thresholds, scores))
    )
    return slopes, intercepts


def location(thresholds: Floats, scores: Floats) -> Floats:
    """The ability at which the categories with the lowest and the highest score are as likely."""
    steps, items = _steps(thresholds, scores), np.arange(len(scores))
    low, high = np.nanargmin(scores, axis=1), np.nanargmax(scores, axis=1)
    return np.asarray((steps[items, high] - steps[items, low]) / scores[items, high])


def _steps(thresholds: Floats, scores: Floats) -> Floats:
    """(sₖ − s₀)·bₖ for each category k."""
    return np.asarray((scores - scores[:, :1]) * np.pad(thresholds, ((0, 0), (1, 0))))


def _modes(steps: Floats, slopes: Floats, scores: Floats) -> Floats:
    """A category is likeliest where the expected score equals its own, perhaps very far out."""
    slopes = np.copysign(np.maximum(np.abs(slopes), 1e-9), slopes)[:, None]
    offsets, known = np.nan_to_num(-slopes * steps, nan=-np.inf), np.nan_to_num(scores)
    # The search is in asinh(slope·θ), about the item's location.
    centres = location(steps[:, 1:] / (scores[:, 1:] - scores[:, :1]), scores)[:, None] * slopes
    places, reach = np.zeros_like(steps), float(np.arcsinh(FAR))
    for halving in range(1, _HALVINGS):
        logits = (centres + np.sinh(places))[:, :, None] * known[:, None] + offsets[:, None]
        odds = np.exp(logits - logits.max(axis=2, keepdims=True))
        short = (odds * (known[:, None] - known[:, :, None])).sum(axis=2) < 0
        places += np.where(short, reach, -reach) / 2**halving
    modes = np.where(known == known.max(axis=1, keepdims=True), np.inf, centres + np.sinh(places))
    return np.asarray(np.clip(np.where(known == 0, -np.inf, modes) / slopes, -FAR, FAR))


# Selection


def _last_useful(slopes: Floats, scores: Floats, steps: Floats) -> Floats:
    """An ability above which an item's information is under _FLOOR of its most.

    The arrays are items × categories. docs/method.md has the proof.
    """
    rows, tops = np.arange(len(scores)), scores.argmax(axis=1)
    gaps = scores[rows, tops, None] - scores
    excess = gaps**2 * 4 * scores[rows, tops, None] / _FLOOR
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = (steps[rows, tops, None] - steps + np.log(excess) / slopes[:, None]) / gaps
    return np.asarray(np.where(excess > 1, ends, -np.inf).max(axis=1))


def _extent(curves: Curves, items: Integers, thresholds: Floats, fisher: bool) -> Extent:
    own, low, high = curves.items.columns[items], np.empty(len(items)), np.empty(len(items))
    for count in np.unique(own["categories"]):
        alike = own["categories"] == count
        places = own["first"][alike, None] + np.arange(count)
        slopes = own["slope"][alike]
        scores, steps = curves.scores.elements[places], curves.steps.elements[places]
        high[alike] = _last_useful(slopes, scores, steps)
        low[alike] = -_last_useful(slopes, count - 1 - scores, steps)
    return partial_credit.scanned_extent(curves, items, low, high, _FLOOR)


@inline
def _gain_in_block(items: Rectangle, region: Region, reference: float) -> float:
    return partial_credit.envelope_bound(items, region, reference, _FLOOR)


@inline
def _fisher_in_block(ogive: bool, items: Rectangle, region: Region, reference: float) -> float:
    return partial_credit.envelope_bound(items, region, reference, _FLOOR)


# Estimation. The parameters are contrasts of the categories' slopes, and then of their intercepts.
# The contrasts are orthonormal, so that one prior for all of them treats every category alike.


def contrasts(categories: int) -> Floats:
    """Categories × parameters: Helmert's contrasts, scaled to a length of 1."""
    rows, columns = np.arange(categories)[:, None], np.arange(1, categories)
    weights = np.where(rows < columns, -1, columns * (rows == columns))
    return np.asarray(weights / np.sqrt(columns * (columns + 1)))


def by_category(values: Floats) -> tuple[Floats, Floats]:
    """Each category's slope and intercept, from the parameters."""
    slopes, intercepts = np.hsplit(values, 2)
    weights = contrasts(slopes.shape[1] + 1).T
    return slopes @ weights, intercepts @ weights


def _scores(values: Floats, chances: Floats, theta: Floats) -> Floats:
    weights = contrasts(chances.shape[1])
    of_intercepts = weights[:, :, None] - (weights.T @ chances)[:, None]
    return np.concatenate([of_intercepts * theta, of_intercepts], axis=2)


MODEL = replace(
    partial_credit.MODEL,
    name="nominal",
    words="nominal",
    steps=_steps,
    modes=_modes,
    gain_in_block=_gain_in_block,
    fisher_in_block=_fisher_in_block,
    extent=_extent,
    estimation=Estimation(
        has_floor=False,
        intercepts=lambda categories: range(categories - 1, 2 * categories - 2),
        start=lambda counts, means, floor: np.log(counts) @ contrasts(counts.shape[1]),
        reported=lambda values, slopes: by_category(values)[1],
        scores=_scores,
    ),
)
