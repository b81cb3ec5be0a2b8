"""Calibrate on a bank's scale, without letting anchors that have drifted pull it."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from owencat.calibration.alike_answers import (
    FEWEST_ANSWERS,
    AlikeAnswers,
    AlikeDrift,
    find_alike_drift,
)
from owencat.calibration.cohorts import Cohorts
from owencat.calibration.drift import (
    FEWEST_ANCHORS,
    FEWEST_TO_FIND_DRIFT,
    Drift,
    difficulties,
    find_drift,
    gaps,
)
from owencat.calibration.fit import Fit, fit
from owencat.calibration.linked_sets import LinkedSet, linked_sets
from owencat.calibration.populations import implied_population
from owencat.calibration.setup import Calibrating
from owencat.calibration.uncertainty import MOST_PARAMETERS
from owencat.calibration.wording import Fitter, Wording, mirrored
from owencat.cat.bank import Bank
from owencat.cat.merging import merged
from owencat.cat.responses import Responses, without_answers
from owencat.cat.unordered import category_ranks
from owencat.common.arrays import Flags
from owencat.common.errors import InputError, notice, some, without_notices
from owencat.diagnostics.item_errors import has_one_slope, stated_errors
from owencat.diagnostics.posteriors import Posteriors
from owencat.models import NOMINAL, partial_credit


@dataclass(frozen=True, eq=False)
class Anchored:
    """A calibration whose anchors were tested for drift."""

    fit: Fit
    """Its bank holds the new estimates of the anchors that drifted, or a slope of 0 for one on
    which everybody got the same score."""
    bank: Bank
    """The same bank, but with every anchor as it was given."""
    drifted: dict[str, str]
    """The anchors that were not held fixed, and how each has changed."""


@dataclass(eq=False)
class _Findings:
    """What the tests of drift found, in all the linked sets of people."""

    drifted: dict[str, str] = field(default_factory=dict)
    """How each drifted anchor has changed."""
    alike: list[str] = field(default_factory=list)
    """Those of them on which everybody got the same score."""
    notices: list[str] = field(default_factory=list)
    """Of anchors that could not be tested."""


class _UntestableError(Exception):
    """Why no anchor can be tested."""


def _own_models(options: Calibrating, items: Bank, one_slope: bool = False) -> Calibrating:
    """Options under which these items keep their models and their numbers of categories."""
    models = np.array(items.model_names, dtype=object)
    models[items.categories == 2] = "2pl"
    if one_slope:
        models[np.isin(models, ("2pl", partial_credit.MODEL.name))] = "rasch"
    models[items.c > 0] = "3pl"
    own_models = dict(zip(items.ids, models.tolist(), strict=True))
    sizes = dict(zip(items.ids, items.categories.tolist(), strict=True))
    ranks = category_ranks(items) / (items.categories[:, None] - 1)
    leanings = {items.ids[n]: ranks[n].tolist() for n in np.flatnonzero(items.model == NOMINAL)}
    return options.with_leanings(leanings).model_copy(
        update={
            "item_models": options.item_models | own_models,
            "categories": options.categories | sizes,
        }
    )


def _answers(responses: Responses) -> dict[str, float]:
    """How many each item has."""
    long, size = responses.long(), len(responses.item_ids)
    weights = None if long.weights is None else np.repeat(long.weights, long.lengths)
    # A row is at least one person, however small its weight.
    counts = np.bincount(long.items, weights if weights is None else np.maximum(weights, 1), size)
    return dict(zip(long.item_ids, counts.tolist(), strict=True))


def _free_fit(people: LinkedSet, options: Calibrating, anchors: Bank, testable: Flags) -> Fit:
    """A calibration that holds nothing fixed, if it can serve to test these anchors."""
    if testable.sum() < FEWEST_TO_FIND_DRIFT:
        raise _UntestableError(
            f"the test needs {FEWEST_TO_FIND_DRIFT} that have {FEWEST_ANSWERS} answers or more, "
            "and no ceiling"
        )
    if not options.standard_errors:
        raise _UntestableError("the test needs standard errors")
    one_slope = has_one_slope(anchors)
    parameters = (anchors.categories - one_slope + (anchors.c > 0))[testable].sum()
    too_many = _UntestableError(f"a free calibration has over {MOST_PARAMETERS:,} parameters")
    if parameters > MOST_PARAMETERS:
        raise too_many
    # Without priors, one item with few answers would keep the whole fit from converging.
    settings = _own_models(options, anchors, one_slope).model_copy(update={"item_priors": "weak"})
    wording = Wording(frozenset(np.array(anchors.ids)[anchors.a < 0].tolist()))
    try:
        with without_notices():
            free = wording.fit(fit, people.responses, settings, None, people.cohorts)
    except InputError as error:
        raise _UntestableError(f"they cannot be calibrated freely ({error})") from None
    if free.parameters > MOST_PARAMETERS:
        raise too_many
    if not free.converged:
        raise _UntestableError("a free calibration of these responses did not converge")
    # New items that are reverse-worded may outnumber the anchors, and turn the scale upside down.
    slopes = free.bank.a[[free.bank.positions[name] for name in anchors.ids]]
    return free if slopes @ np.sign(anchors.a) >= 0 else mirrored(free, -np.ones(1))


def _alike_answers(free: Fit, anchors: Bank, alike: Flags) -> AlikeAnswers:
    """An adaptive test or a form picks an item's takers, so each has their own posterior."""
    answers = Posteriors(free.bank, free.responses, free.mean, free.sd, free.priors)
    weights, rows = answers.weights[answers.people], [free.bank.positions[n] for n in anchors.ids]
    shape = len(free.bank), len(answers.weights)
    takers = sparse.csr_array((weights, (answers.items, answers.people)), shape)[rows]
    mass = np.asarray(takers @ answers.mass)
    counts = np.maximum(mass.sum(axis=1), 1e-9)
    points = np.bincount(answers.items, weights * answers.scores, len(free.bank))[rows]
    scores = np.rint(points / counts).astype(int) * alike
    return AlikeAnswers(scores, counts * alike, answers.grid, mass / counts[:, None])


def _test(
    people: LinkedSet, options: Calibrating, anchors: Bank, answers: dict[str, float]
) -> tuple[Drift, list[AlikeDrift], Flags]:
    """The drift of the anchors that can be estimated and of the rest, and which were tested."""
    testable = np.array([answers[name] >= FEWEST_ANSWERS for name in anchors.ids])
    testable &= anchors.d == 1  # A calibration cannot estimate a ceiling.
    free = _free_fit(people, options, anchors, testable)
    estimates = free.bank.subset([free.bank.positions[name] for name in anchors.ids])
    # A score above an anchor's highest is no drift. The final calibration refuses it.
    alike = testable & (estimates.a == 0) & (estimates.categories <= anchors.categories)
    testable &= stated_errors(estimates).any(axis=1) & (estimates.categories == anchors.categories)
    if testable.sum() < FEWEST_ANCHORS or (testable | alike).sum() < FEWEST_TO_FIND_DRIFT:
        raise _UntestableError("too few of them can be estimated from these responses")
    fixed_slope = has_one_slope(anchors) and has_one_slope(estimates)
    drift = find_drift(estimates.subset(testable), anchors.subset(testable), fixed_slope)
    tested = alike | (testable & ~np.isnan(drift.p).any())
    if not alike.any():
        return drift, [], tested
    return drift, find_alike_drift(_alike_answers(free, anchors, alike), anchors, drift), tested


def _causes(drift: Drift) -> dict[str, str]:
    """How each drifted anchor has changed, the largest change first."""
    new, base, line = drift.new.bank, drift.base.bank, drift.line
    apart, causes = gaps(new, base, line), {}
    moved = line.slope * difficulties(new) + line.intercept
    for item in sorted(np.flatnonzero(drift.drifted), key=lambda item: -apart[item]):
        a = new.a[item] * float(new.metric) / float(base.metric) / line.slope
        changes = [f"b from {base.b[item]:z.2f} to {moved[item]:z.2f}"]
        if not (has_one_slope(new) or base.model[item] == NOMINAL):
            changes.append(f"a from {base.a[item]:.2f} to {a:.2f}")
        causes[base.ids[item]] = f"{', '.join(changes)} (gap {apart[item]:.2f})"
    return causes


def _test_every_set(sets: list[LinkedSet], options: Calibrating, anchors: Bank) -> _Findings:
    """Sets that share no items have a link each, so each set's anchors are tested on their own."""
    findings, untested = _Findings(), []
    for people in sets:
        answers = _answers(people.responses)
        given = np.array([answers[name] > 0 for name in anchors.ids])
        if not given.any():
            continue
        try:
            drift, alike, tested = _test(people, options, anchors, answers)
        except _UntestableError as reason:
            whose = f" of {some(people.names)}" if people.names else ""
            findings.notices.append(
                f"The anchors{whose} are held fixed without a test for drift: {reason}."
            )
            continue
        for item, score, gap, _ in alike:
            findings.drifted[item] = f"everybody scored {score} (gap {gap:.2f})"
            findings.alike.append(item)
        findings.drifted |= _causes(drift)
        untested += [anchors.ids[item] for item in np.flatnonzero(given & ~tested)]
    if untested:
        findings.notices.append(
            f"These anchors are not tested for drift, as they have under {FEWEST_ANSWERS} answers, "
            f"too few others to be compared with, or a ceiling: {some(untested)}."
        )
    return findings


def _without_answers_to(responses: Responses, items: list[str]) -> Responses:
    if not items:
        return responses
    long = responses.long()
    return without_answers(long, np.isin(long.item_ids, items)[long.items])


def _test_anchors(
    responses: Responses, options: Calibrating, anchor: Bank, cohorts: Cohorts | None
) -> _Findings:
    held = np.isin(anchor.ids, responses.item_ids) & (anchor.a != 0)
    if not held.any():
        return _Findings()
    anchors = anchor.subset(held)
    anchors = anchors.replace(population=implied_population(anchor, anchors))
    return _test_every_set(linked_sets(responses, cohorts), options, anchors)


def _test_each_ability(
    responses: Responses, options: Calibrating, anchor: Bank, cohorts: Cohorts | None
) -> _Findings:
    """Each ability has a scale of its own, so its anchors are tested as a bank by themselves."""
    findings, alone = _Findings(), np.count_nonzero(anchor.slopes, axis=1) == 1
    battery = anchor.subset(alone) if alone.any() else None
    for name in battery.dimensions if battery else ():
        assert battery is not None
        own = battery.dimension(name)
        answers = _without_answers_to(responses, sorted({*responses.item_ids} - {*own.ids}))
        found = _test_anchors(answers, options, own, cohorts)
        findings.drifted |= found.drifted
        findings.alike += found.alike
        findings.notices += [f"{name}: {text}" for text in found.notices]
    mixed = ~alone & (anchor.a != 0) & np.isin(anchor.ids, responses.item_ids)
    if names := np.array(anchor.ids)[mixed].tolist():
        findings.notices.append(
            f"Anchors that load on several abilities are not tested for drift: {some(names)}."
        )
    return findings


def _without_slopes(bank: Bank, items: Flags) -> Bank:
    # A graded item's thresholds may fall only while its slope is negative.
    thresholds = np.where(items[:, None], np.sort(bank.thresholds), bank.thresholds)
    return bank.replace(a=np.where(items, 0.0, bank.given_slopes.T).T, b=thresholds)


def _fit_without_drifted(
    fitter: Fitter,
    responses: Responses,
    options: Calibrating,
    anchor: Bank,
    cohorts: Cohorts | None,
    findings: _Findings,
) -> Anchored:
    """Drifted anchors are estimated afresh. Answers that are all alike say nothing, and go."""
    loose = np.isin(anchor.ids, list(findings.drifted)) & ~np.isin(anchor.ids, findings.alike)
    # An anchor row with a slope of 0 is estimated.
    others = _without_slopes(anchor, loose)
    settings = _own_models(options, anchor.subset(loose)) if loose.any() else options
    found = fitter(_without_answers_to(responses, findings.alike), settings, others, cohorts)
    kept = merged(anchor, found.bank)
    bank = found.bank.replace(
        a=kept.given_slopes,
        b=kept.thresholds,
        c=kept.c,
        attributes=kept.attributes,
        category_scores=kept.category_scores,
    )
    flattened = _without_slopes(found.bank, np.isin(bank.ids, findings.alike))
    found = replace(found, bank=flattened, options=options)
    return Anchored(found, bank, findings.drifted)


def fit_anchored(
    responses: Responses,
    options: Calibrating,
    anchor: Bank | None,
    cohorts: Cohorts | None,
    fitter: Fitter = fit,
) -> Anchored:
    """Calibrate, holding fixed those of the anchor bank's items that have not drifted."""
    findings = _Findings()
    # The calibration itself refuses a bank that cannot be an anchor.
    if anchor is not None and anchor.metric != "normal":
        test = _test_each_ability if anchor.dimensions else _test_anchors
        findings = test(responses, options, anchor, cohorts)
    if anchor is not None and findings.drifted:
        anchored = _fit_without_drifted(fitter, responses, options, anchor, cohorts, findings)
        notice(
            "These anchors have drifted, and do not set the scale. The bank keeps their old "
            f"parameters: {some(list(findings.drifted))}."
        )
    else:
        found = fitter(responses, options, anchor, cohorts)
        anchored = Anchored(found, found.bank, {})
    for text in findings.notices:
        notice(text)
    return anchored
