"""What `predict_total` needs from a calibration: observed scores, and its own measured errors.

Real items depend on each other, and the steepest estimates are the luckiest, so the model's
interval is too narrow. Here takers get adaptive tests from their recorded answers, and the
predictions are compared with their real totals. That shows how overfitted the slopes are. The
variance that is still unaccounted for is summed up, for a test of n items, as

    (lasting² + fading² / n) × (the sum of the unanswered items' SDs)²

which does not depend on the unit of ability or on the size of the bank.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from owencat.calibration.held_out import HeldOut, normalised
from owencat.cat.bank import Bank
from owencat.cat.curves import category_starts, log_curves
from owencat.cat.merging import with_attributes
from owencat.cat.prediction import (
    FADING_ERROR,
    LASTING_ERROR,
    MOST_OVERFIT,
    OBSERVED_COUNT,
    OBSERVED_SCORE,
    OVERFIT,
    PREDICTION_COLUMNS,
    item_moments,
    stated_values,
    stretched,
)
from owencat.cat.responses import NOT_PRESENTED, Responses
from owencat.cat.unordered import category_points, has_nominal
from owencat.common.arrays import Flags, Floats, Integers, person_of_each
from owencat.diagnostics.item_fit import Estimated

_STAGES = (2, 4, 7, 11, 17, 28, 45, 75, 120, 200)  # The test's length after each choice of items.
_SHORTEST_MEASURED = 7
_FEWEST_TAKERS, _MOST_TAKERS = 10, 400
_LEAST_ANSWERED = 0.2  # of the items, for a taker's total to stand for the whole bank's
_SMALL_SAMPLE = 200
_CONFIDENCE = 0.9
_REACH = 5.0  # SDs of the population


def _sample(responses: Responses, items: Integers) -> NDArray[np.int8]:
    """Takers × these items: the scores of a sample of those who answered enough."""
    starts = responses.starts
    lengths = responses.lengths
    weights = np.ones(len(responses)) if responses.weights is None else responses.weights
    fewest = max(_LEAST_ANSWERED * len(items), 2 * _SHORTEST_MEASURED)
    able = np.flatnonzero((lengths >= fewest) & (weights > 0))
    if len(able) < _FEWEST_TAKERS:
        return np.zeros((0, len(items)), dtype=np.int8)
    # Even steps through the running weight draw each taker in proportion, with no chance.
    running = np.cumsum(weights[able])
    size = min(max(len(able), int(running[-1])), _MOST_TAKERS)
    takers = able[np.searchsorted(running, (np.arange(size) + 0.5) * running[-1] / size)]
    scores = np.full((size, len(responses.item_ids)), NOT_PRESENTED, dtype=np.int8)
    if starts is None:
        scores[:, responses.items] = responses.scores[takers]
    else:
        for row, taker in zip(scores, takers, strict=True):
            own = slice(starts[taker], starts[taker + 1])
            row[responses.items[own]] = responses.scores[own]
    scores = scores[:, items]
    return scores.compress(np.count_nonzero(scores >= 0, axis=1) >= fewest, axis=0)


class _Outcomes(NamedTuple):
    """Tests of several lengths, as lengths × takers. Totals are of the items not given."""

    actual: Floats
    predicted: Floats
    variance: Floats
    """Of the prediction, under the model."""
    spread: Floats
    """The sum of the items' SDs."""
    points: Floats
    centre: Floats
    """The total of the items' observed scores."""
    steepness: Floats
    """Of the items given, as `stretched` takes it."""


def _ones(takers: Integers, columns: Integers, shape: tuple[int, int]) -> sparse.csr_array:
    """A matrix with ones at these places. The takers come in order."""
    starts = np.searchsorted(takers, np.arange(shape[0] + 1))
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape)


def _highest(values: Floats, count: int) -> Integers:
    """The places of each row's highest values, in falling order."""
    lowest_first = np.negative(values, order="C")
    places = np.argpartition(lowest_first, count - 1, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(lowest_first, places, axis=1), axis=1)
    return np.take_along_axis(places, order, axis=1)


def _replay(
    bank: Bank, scores: NDArray[np.int8], rates: Floats, stages: list[int], grid: Floats
) -> Floats:
    """Give these takers the most informative items that they answered, a stage at a time.

    Returns the fields of `_Outcomes`.
    """
    logs, rises = log_curves(bank, grid)
    chances, firsts = np.exp(logs), category_starts(bank)[:-1]
    rises *= rises
    rises *= chances
    rows_of_items = _ones(
        person_of_each(bank.categories), np.arange(len(logs)), (len(bank), len(logs))
    )
    information = (rows_of_items @ rises).T
    means, variances = item_moments(bank, chances)
    slopes, left = np.abs(bank.a), scores >= 0
    # Whatever is summed over the items that a taker has left, side by side.
    terms = np.column_stack(
        [bank.categories - 1, rates, slopes, slopes**2, means, variances, variances**0.5]
    )
    sums: Floats = left.astype(np.float64) @ terms
    actual = np.maximum(scores, 0).sum(axis=1, dtype=np.float64)
    all_slopes, answered = sums[:, 2:4].copy(), left.sum(axis=1)
    # Someone who missed items goes further down a ranking for as many.
    rankings = _highest(information, min(stages[-1] * len(bank) // answered.min(), len(bank)))
    logged = np.tile(_log_prior(grid), (len(scores), 1))
    mass, rows, outcomes = normalised(logged), np.arange(len(scores))[:, None], []
    for before, length in pairwise([0, *stages]):
        best = rankings[np.rint(mass @ np.arange(len(grid))).astype(int)]
        free = left[rows, best]
        takers, ranks = np.nonzero(free & (free.cumsum(axis=1) <= length - before))
        items = best[takers, ranks]
        given, left[takers, items] = scores[takers, items], False
        actual = actual - np.bincount(takers, given, len(scores))
        sums -= _ones(takers, items, left.shape) @ terms
        logged += _ones(takers, firsts[items] + given, (len(scores), len(logs))) @ logs
        mass = normalised(logged)
        if length >= _SHORTEST_MEASURED:
            curves = sums[:, 4:].reshape(len(scores), 3, -1)
            predicted, variance, spread = np.einsum("tq,tcq->ct", mass, curves)
            variance += np.einsum("tq,tq->t", mass, curves[:, 0] ** 2) - predicted**2
            points, centre = sums[:, :2].T.copy()
            slope_sum, square_sum = (all_slopes - sums[:, 2:4]).T
            steepness = square_sum / np.maximum(slope_sum, 1e-9) / slopes.mean()
            outcomes.append([actual, predicted, variance, spread, points, centre, steepness])
    return np.swapaxes(outcomes, 0, 1)


def _least_overfit(found: _Outcomes) -> tuple[float, Floats]:
    """The overfit that gives the best predictions, and those predictions."""
    points, tried = np.maximum(found.points, 1), np.linspace(0, MOST_OVERFIT, 41)
    shares = (found.predicted / points, found.centre / points)
    predicted = points * stretched(*shares, found.steepness, tried[:, None, None])
    best = np.log(((predicted - found.actual) ** 2).mean(axis=2) + 1e-9).sum(axis=1).argmin()
    return float(tried[best]), predicted[best]


def _lasting_and_fading(
    lengths: Integers, errors: Floats, variances: Floats, units: Floats
) -> Floats:
    """The two errors that best close the gap from the model's variances to the squared errors."""
    # Each length counts by its relative miss.
    sizes = np.maximum(errors, variances) + 1e-9
    terms = np.column_stack([units, units / lengths]) / sizes[:, None]
    excess = (errors - variances) / sizes
    # Neither term may be negative, so the best fit may leave one out.
    fits = [np.linalg.lstsq(terms * used, excess)[0].clip(0) for used in ((1, 0), (0, 1), (1, 1))]
    # With one length they all fit exactly, and rounding must not choose among them.
    misses = [round(float(((terms @ fit - excess) ** 2).sum()), 12) for fit in fits]
    return np.asarray(np.sqrt(fits[np.argmin(misses)]))


def _log_prior(grid: Floats) -> Floats:
    return -(np.linspace(-_REACH, _REACH, len(grid)) ** 2) / 2


def _measure(
    bank: Bank, responses: Responses, estimated: Estimated, mean: float, sd: float
) -> tuple[dict[str, float], float]:
    """The values of the bank's prediction columns, and the answers per item that they rest on.

    There are none if the answers are too few to tell.
    """
    items = np.flatnonzero(bank.a != 0)
    scores = _sample(responses, items)
    if len(scores) < _FEWEST_TAKERS:
        return {}, 0
    given = scores >= 0
    longest = np.median(given.sum(axis=1)) / 2
    stages = [length for length in _STAGES if length <= longest]
    bank = bank.replace(attributes={}).subset(items)
    rates = (scores * given).sum(axis=0) / np.maximum(given.sum(axis=0), 1)
    grid = mean + sd * np.linspace(-_REACH, _REACH, 8 * int(3 + np.sqrt(stages[-1]) / 2))
    takers = max(len(responses), 0 if responses.weights is None else responses.weights.sum())
    if takers <= max(_SMALL_SAMPLE, 2 * len(items)):
        held_out = HeldOut(bank, scores, grid, _log_prior(grid))
        banks = held_out.banks(Estimated(*(flags[items] for flags in estimated)))
        replays = [_replay(other, scores[held], rates, stages, grid) for held, other in banks]
        found, independent = (
            _Outcomes(*np.concatenate(replays, axis=2)),
            held_out.independent_takers(),
        )
        overfit, predicted = _least_overfit(found)
    else:
        found, independent = _Outcomes(*_replay(bank, scores, rates, stages, grid)), len(scores)
        overfit, predicted = 0.0, found.predicted
    # A mean square from few independent takers may be far too small, so take its upper limit.
    errors = ((predicted - found.actual) ** 2).mean(axis=1)
    errors *= independent / special.chdtri(independent, _CONFIDENCE)
    variances, units = found.variance.mean(axis=1) / (1 - overfit), (found.spread**2).mean(axis=1)
    lengths = np.array(stages[-len(errors) :])
    lasting, fading = _lasting_and_fading(lengths, errors, variances, units)
    measured = {LASTING_ERROR: lasting, FADING_ERROR: fading}
    return measured | ({OVERFIT: overfit} if overfit else {}), given.sum() / len(items)


def observed_scores(bank: Bank) -> tuple[Floats, Floats]:
    """Each item's observed score and the number of answers behind it, or NaN."""
    return stated_values(bank, OBSERVED_SCORE, np.inf), stated_values(bank, OBSERVED_COUNT, np.inf)


def _with_observed(bank: Bank, responses: Responses, wanted: Flags) -> Bank:
    """With each wanted item's mean score and count, unless it has one from more people."""
    if not wanted.any():
        return bank
    long = responses.long()
    counts = np.bincount(long.items, minlength=len(bank)) * wanted
    sums = np.bincount(long.items, category_points(bank)[long.items, long.scores], len(bank))
    counts[counts < observed_scores(bank)[1]] = 0
    columns = {
        OBSERVED_SCORE: [f"{s / n:.3g}" if n else "" for s, n in zip(sums, counts, strict=True)],
        OBSERVED_COUNT: [str(n) if n else "" for n in counts],
    }
    return with_attributes(bank, columns, bank.positions)


def _has_errors(bank: Bank) -> Flags:
    return np.asarray(~np.isnan(stated_values(bank, LASTING_ERROR, np.inf)))


def _keeping_old_errors(bank: Bank, estimated: Estimated, answers_per_item: float) -> Flags:
    """The anchors, if their errors were measured on more answers than there are now."""
    anchors = ~estimated.thresholds
    measured = anchors & _has_errors(bank)
    # Only a small calibration, whose slopes are overfitted, states its counts.
    counts = np.fmin(observed_scores(bank)[1][measured], _SMALL_SAMPLE)
    return anchors & bool(measured.any() and answers_per_item < np.median(counts))


def _without_stale(bank: Bank, keep_errors: Flags) -> Bank:
    """Blank an anchor bank's prediction columns, but for the items that keep their errors."""
    columns = {}
    for name, values in bank.attributes.items():
        if name.casefold() not in PREDICTION_COLUMNS:
            columns[name] = values
            continue
        # An item that is still unestimated also keeps what is known of it.
        observed = name.casefold() in (OBSERVED_SCORE, OBSERVED_COUNT)
        kept = keep_errors | (observed & (bank.a == 0))
        if any(values[kept]):
            columns[name] = np.where(kept, values, "")
    return bank.replace(attributes=columns)


def with_prediction_errors(
    bank: Bank, responses: Responses, estimated: Estimated, mean: float, sd: float
) -> Bank:
    """The bank with the attributes that `predict_total` reads.

    The responses are matched to the bank, and come from a population with this mean and SD.
    """
    measured: dict[str, float] = {}
    answers_per_item = 0.0
    if not has_nominal(bank):  # The errors are measured by refitting one slope for each item.
        measured, answers_per_item = _measure(bank, responses, estimated, mean, sd)
    keep = _keeping_old_errors(bank, estimated, answers_per_item)
    bank, flat = _without_stale(bank, keep), bank.a == 0
    renewed = ~keep & bool(measured)
    if renewed.any():
        columns = {name: np.where(renewed, f"{value:.3g}", "") for name, value in measured.items()}
        overfit = np.nan_to_num(stated_values(bank, OVERFIT, np.inf))
        overfit[renewed] = measured.get(OVERFIT, 0)
        if overfit.any():
            # A blank would follow the other items, so one that was found to have none says 0.
            columns[OVERFIT] = np.where(
                renewed | _has_errors(bank), np.char.mod("%.3g", overfit), ""
            )
        bank = with_attributes(bank, columns, bank.positions)
    return _with_observed(bank, responses, flat | (renewed & (OVERFIT in measured)))
