"""Calibrate on a bank's scale, without letting anchors that have drifted pull it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from owencat.calibration.drift import FEWEST_TO_FIND_DRIFT, Drift, find_drift, gaps
from owencat.calibration.fit import Calibrating, Fit
from owencat.calibration.uncertainty import MOST_PARAMETERS
from owencat.cat.bank import Bank
from owencat.cat.merging import merged
from owencat.cat.responses import Responses
from owencat.common.errors import InputError, logger, notice, some
from owencat.diagnostics.item_errors import has_one_slope, stated_errors
from owencat.models import partial_credit

FEWEST_ANSWERS = 30

FitWith = Callable[[Calibrating, Bank | None], Fit]
"""Calibrates the responses with these options, holding these anchors fixed."""


@dataclass(frozen=True, eq=False)
class Anchored:
    """A calibration whose anchors were tested for drift."""

    fit: Fit
    """Its bank holds the new estimates of the anchors that drifted."""
    bank: Bank
    """The same bank, but with every anchor as it was given."""
    drifted: dict[str, str]
    """The anchors that were not held fixed, and how each has changed."""


class _UntestableError(Exception):
    """Why no anchor can be tested."""


@contextmanager
def _without_notices() -> Iterator[None]:
    thread = threading.get_ident()

    def from_others(_: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    logger.addFilter(from_others)
    try:
        yield
    finally:
        logger.removeFilter(from_others)


def _own_models(options: Calibrating, items: Bank, one_slope: bool = False) -> Calibrating:
    """Options under which these items keep their models and their numbers of categories."""
    models = np.array(items.model_names, dtype=object)
    models[items.categories == 2] = "2pl"
    if one_slope:
        models[np.isin(models, ("2pl", partial_credit.MODEL.name))] = "rasch"
    models[items.c > 0] = "3pl"
    own_models = dict(zip(items.ids, models.tolist(), strict=True))
    sizes = dict(zip(items.ids, items.categories.tolist(), strict=True))
    return options.model_copy(
        update={
            "item_models": options.item_models | own_models,
            "categories": options.categories | sizes,
        }
    )


def _answers(responses: Responses) -> dict[str, float]:
    """How many each item has."""
    long, size = responses.long(), len(responses.item_ids)
    assert long.starts is not None
    weights = None if long.weights is None else np.repeat(long.weights, np.diff(long.starts))
    # A row is at least one person, however small its weight.
    counts = np.bincount(long.items, weights if weights is None else np.maximum(weights, 1), size)
    return dict(zip(long.item_ids, counts.tolist(), strict=True))


def _need_enough(testable: int) -> None:
    if testable < FEWEST_TO_FIND_DRIFT:
        raise _UntestableError(
            f"the test needs {FEWEST_TO_FIND_DRIFT} that have {FEWEST_ANSWERS} answers or more, "
            "not all alike, and no ceiling"
        )


def _test(
    fit_with: FitWith, options: Calibrating, anchors: Bank, answers: dict[str, float]
) -> Drift:
    """The anchors against their estimates from a calibration that holds nothing fixed."""
    testable = np.array([answers[name] >= FEWEST_ANSWERS for name in anchors.ids])
    testable &= anchors.d == 1  # A calibration cannot estimate a ceiling.
    _need_enough(testable.sum())
    if not options.standard_errors:
        raise _UntestableError("the test needs standard errors")
    one_slope = has_one_slope(anchors)
    parameters = (anchors.categories - one_slope + (anchors.c > 0))[testable].sum()
    too_many = _UntestableError(f"a free calibration has over {MOST_PARAMETERS:,} parameters")
    if parameters > MOST_PARAMETERS:
        raise too_many
    # Without priors, one item with few answers would keep the whole fit from converging.
    settings = _own_models(options, anchors, one_slope).model_copy(update={"item_priors": "weak"})
    try:
        with _without_notices():
            free = fit_with(settings, None)
    except InputError as error:
        raise _UntestableError(f"they cannot be calibrated freely ({error})") from None
    if free.parameters > MOST_PARAMETERS:
        raise too_many
    if not free.converged:
        raise _UntestableError("a free calibration of these responses did not converge")
    estimates = free.bank.subset([free.bank.positions[name] for name in anchors.ids])
    testable &= stated_errors(estimates).any(axis=1) & (estimates.categories == anchors.categories)
    _need_enough(testable.sum())
    fixed_slope = one_slope and has_one_slope(estimates)
    return find_drift(estimates.subset(testable), anchors.subset(testable), fixed_slope)


def _causes(drift: Drift) -> dict[str, str]:
    """How each drifted anchor has changed, the largest change first."""
    new, base, line = drift.new.bank, drift.base.bank, drift.line
    apart, causes = gaps(new, base, line), {}
    for item in sorted(np.flatnonzero(drift.drifted), key=lambda item: -apart[item]):
        a = new.a[item] * float(new.metric) / float(base.metric) / line.slope
        changes = [
            f"b from {base.b[item]:z.2f} to {line.slope * new.b[item] + line.intercept:z.2f}"
        ]
        if not has_one_slope(new):
            changes.append(f"a from {base.a[item]:.2f} to {a:.2f}")
        causes[base.ids[item]] = f"{', '.join(changes)} (gap {apart[item]:.2f})"
    return causes


def fit_anchored(
    fit_with: FitWith, options: Calibrating, anchor: Bank | None, responses: Responses
) -> Anchored:
    """Calibrate, holding fixed those of the anchor bank's items that have not drifted."""
    answers = _answers(responses) if anchor else {}
    held = [n for n, name in enumerate(anchor.ids if anchor else ()) if name in answers]
    if anchor is None or anchor.metric == "normal" or not anchor.a[held].any():
        found = fit_with(options, anchor)  # It refuses a bank that cannot be an anchor.
        return Anchored(found, found.bank, {})
    anchors = anchor.subset([n for n in held if anchor.a[n]])
    try:
        drift = _test(fit_with, options, anchors, answers)
    except _UntestableError as reason:
        found = fit_with(options, anchor)
        notice(f"The anchors are held fixed without a test for drift: {reason}.")
        return Anchored(found, found.bank, {})
    drifted, tested = _causes(drift), drift.base.bank.positions
    loose = np.array([name in drifted for name in anchor.ids])
    if drifted:
        # An anchor row with a slope of 0 is estimated.
        others = anchor.replace(a=np.where(loose, 0.0, anchor.a))
        found = fit_with(_own_models(options, anchor.subset(loose)), others)
        asked = {"item_models": options.item_models, "categories": options.categories}
        found = replace(found, options=found.options.model_copy(update=asked))
        kept = merged(anchor, found.bank)
        bank = found.bank.replace(a=kept.a, b=kept.thresholds, c=kept.c, attributes=kept.attributes)
        notice(
            "These anchors have drifted, and do not set the scale. The bank keeps their old "
            f"parameters: {some(list(drifted))}."
        )
    else:
        found = fit_with(options, anchor)
        bank = found.bank
    if untested := [name for name in anchors.ids if answers[name] and name not in tested]:
        notice(
            f"These anchors are not tested for drift, as they have under {FEWEST_ANSWERS} answers, "
            f"answers that are all alike, or a ceiling: {some(untested)}."
        )
    return Anchored(found, bank, drifted)
