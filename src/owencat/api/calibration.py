"""Calibrate a bank, link two banks, and measure person fit."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import polars as pl
from pydantic import create_model, model_validator

from owencat.api import inputs
from owencat.api.background import groups_from
from owencat.api.nominal_items import NewLabels, refuse_nominal_items, with_nominal_items
from owencat.calibration.anchoring import fit_anchored
from owencat.calibration.cohorts import find_cohorts
from owencat.calibration.fit import Fit, fit
from owencat.calibration.joint.structure import Structure, Structuring, find_structure
from owencat.calibration.linking import Link, Linking, link_banks
from owencat.calibration.prediction_errors import with_prediction_errors
from owencat.calibration.result import Calibration
from owencat.calibration.setup import Calibrating
from owencat.calibration.wording import Fitter, Wording
from owencat.cat.bank import MOST_CATEGORIES, REVERSE_WORDED, STANDARD_NORMAL, Bank
from owencat.cat.merging import STANDARD_ERROR, with_attributes
from owencat.cat.prediction import PREDICTION_COLUMNS
from owencat.cat.responses import NOT_PRESENTED, Responses
from owencat.cat.starts import START_COLUMN, own_starts, start_columns
from owencat.cat.unordered import ANSWER_COUNT, CATEGORY_LABELS, CATEGORY_POINTS
from owencat.common.argument_types import TableSource
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, notice, some, without_notices
from owencat.common.options import Listed, Options
from owencat.diagnostics.checks import Diagnosing, Diagnostics
from owencat.diagnostics.dimensionality import item_groups
from owencat.diagnostics.item_fit import Estimated
from owencat.diagnostics.keys import Choices
from owencat.diagnostics.person_fit import with_person_fit
from owencat.io.banks import BankOptions, read_bank, read_bank_to_copy
from owencat.io.headers import fold
from owencat.io.item_names import match_items
from owencat.io.options import ItemOptions
from owencat.io.people import read_priors
from owencat.io.questions import rating_sizes, scored_backward
from owencat.io.responses import (
    Reading,
    ResponseOptions,
    read_answers,
    read_responses,
    without_gaps,
)
from owencat.io.tables import is_path, parse_numbers

if TYPE_CHECKING:
    from collections.abc import Callable

    from owencat.api.keywords import CalibrateKeywords, LinkKeywords, ModelName, ScoreKeywords

ANCHOR_OPTIONS = ("metric", "columns", "where")
_BASE_FIELDS: dict[str, Any] = {
    f"base_{name}": (field.annotation, field)
    for name, field in BankOptions.model_fields.items()
    if name in (*ANCHOR_OPTIONS, "model", "format", "sheet", "encoding")
}
BaseOptions = create_model("BaseOptions", __base__=Options, **_BASE_FIELDS)


class Grouping(Options):
    """What is known of the people, apart from their answers."""

    group: str | Listed[tuple[Any, ...]] | None = None
    """The column of the responses that names each person's group. Each group gets its own mean and
    SD, and the items are tested for differential functioning. In Python, also a list of labels."""
    reference: str | None = None
    """The group that sets the scale, and that the others are compared with. By default, the
    largest."""
    priors: Any = None
    """For adaptive logs that lack a start_theta column: the priors or earlier results that the
    tests started from."""

    @model_validator(mode="after")
    def _reference_is_a_group(self) -> Self:
        if self.reference is not None and self.group is None:
            raise ValueError("reference needs group")
        return self


def calibrate(
    responses: Responses | TableSource,
    model: ModelName | None = None,
    *,
    anchor: Bank | TableSource | None = None,
    questions: Bank | TableSource | None = None,
    **options: Unpack[CalibrateKeywords],
) -> Calibration:
    """Estimate the items' parameters from people's responses, by marginal maximum likelihood.

    Args:
        responses: `Responses`, or anything that `read_responses` takes.
        anchor: a bank whose items are held fixed, so that the others come out on its scale.
            `metric`, `columns` and `where` say how to read it.
        questions: a table with a row for each item, whose other columns are copied into the bank
            by id. If the answers are chosen options, its `key` column marks them, and so does
            the anchor's. `dimensions` names one of its columns.
    """
    remaining: dict[str, Any] = dict(options)
    reading = {name: remaining.pop(name) for name in ANCHOR_OPTIONS if name in remaining}
    if reading and anchor is None:
        raise InputError(f"{some(list(reading))}: only for reading an anchor bank; none is given")
    grouping = Grouping.of(Grouping.take(remaining))
    structuring = Structuring.of(Structuring.take(remaining))
    asked, how = Diagnosing.of(Diagnosing.take(remaining)), ResponseOptions.take(remaining)
    settings, how_read = Calibrating.of({"model": model, **remaining}), ResponseOptions.of(how)
    if isinstance(grouping.group, str):
        how_read = how_read.model_copy(update={"carry": (*how_read.carry, grouping.group)})
    known = None if anchor is None else read_bank(anchor, keep_uncalibrated=True, **reading)
    sheet = None if questions is None else read_bank_to_copy(questions, keep_uncalibrated=True)
    if known and structuring.dimensions and not known.dimensions:
        known = _as_battery(known, structuring.dimensions, sheet)
    how_read = with_nominal_items(how_read, settings, known)
    tables = [bank for bank in (known, sheet) if bank]
    answers, choices, marked, chosen = _read(responses, how_read, tables)
    if known is not None:
        answers = replace(answers, item_ids=_spelt_as(answers.item_ids, known))
    groups = groups_from(grouping.group, grouping.reference, answers, answers.people)
    if sheet is not None:
        name = str(questions) if is_path(questions) else "questions"
        sheet = _questions(sheet, name, answers.item_ids, known)
        categories = _rating_categories(sheet, name, answers) | settings.categories
        settings = Calibrating.of(settings.model_dump() | {"categories": categories})
    labelled = NewLabels.of(answers.item_ids, chosen, known)
    settings = labelled.settings(settings)
    fitter: Fitter = fit
    if structure := find_structure(answers.item_ids, structuring, sheet, known):
        from owencat.calibration.joint.fit import fit_jointly

        _refuse_own_starts(answers, grouping, structure)
        refuse_nominal_items(answers.item_ids, settings, known)
        fitter = partial(fit_jointly, structure, groups is not None)
    cohorts = find_cohorts(answers, groups, _starts(answers, grouping, known), known)
    wording = _wording(known, sheet, marked)
    wording = replace(wording, ratings=wording.ratings | labelled.keyless)
    anchored = fit_anchored(answers, settings, known, cohorts, partial(wording.fit, fitter))
    found, drifted = anchored.fit, anchored.drifted
    new = tuple(name for name in found.models if name not in drifted)
    bank, found = (
        labelled.added_to(anchored.bank),
        replace(found, bank=labelled.added_to(found.bank)),
    )
    if sheet is not None:
        sheet = _without_reverse(sheet, wording.unreversed(bank), known)
        bank = with_attributes(bank, sheet.attributes, sheet.positions)
    bank = wording.with_marks(bank, new)
    if bank.marked_reverse.any():
        marks = {REVERSE_WORDED: np.where(bank.marked_reverse, "yes", "")}
        found = replace(found, bank=with_attributes(found.bank, marks, bank.positions))

    def diagnose() -> Diagnostics:
        bank = found.bank
        places = np.array([bank.positions[name] for name in answers.item_ids])
        bank = bank.subset(places[bank.a[places] != 0])
        matched = read_responses(
            replace(answers, weights=found.responses.weights), bank, skip_unknown=True
        )
        priors = found.priors
        if priors is not None and bank.dimensions:  # A subset may lose or reorder abilities.
            priors = priors[:, [found.bank.dimensions.index(name) for name in bank.dimensions]]
        return Diagnostics(
            bank,
            matched,
            _estimated(bank, found),
            (found.mean, found.sd),
            groups and groups._replace(has_sampling_weights=found.has_sampling_weights),
            choices()._replace(item_ids=answers.item_ids) if choices else None,
            found.left_out,
            asked.sample,
            priors,
            drifted,
        )

    if structure is None:
        estimated = _estimated(found.bank, found)
        bank = with_prediction_errors(bank, found.responses, estimated, found.mean, found.sd)
    several = None if structure else item_groups(found.bank, found.responses, found.mean, found.sd)
    if several:
        notice(str(several))
    return Calibration(bank, found, new, tuple(drifted), diagnose, several)


def link(
    bank: Bank | TableSource, base: Bank | TableSource, **options: Unpack[LinkKeywords]
) -> Link:
    """Put `bank` on the scale of `base`, through the items that have the same id in both.

    Args:
        bank: the bank to rescale, as a `Bank` or anything that `read_bank` takes.
        base: the bank whose scale is kept. The options for reading it are `base_metric`,
            `base_columns` and so on.
    """
    remaining = dict(options)
    reading, of_base = BankOptions.take(remaining), BaseOptions.take(remaining)
    settings = Linking.of(remaining)
    bank = read_bank(bank, **reading)
    try:
        base = read_bank(base, **{k.removeprefix("base_"): v for k, v in of_base.items()})
    except InputError as error:
        flags = "|".join(name.removeprefix("base_") for name in BaseOptions.model_fields)
        raise InputError(re.sub(rf"(?<!\S)--({flags})\b", r"--base-\1", str(error))) from None
    if bank.dimensions or base.dimensions:
        raise InputError(
            "link takes banks of one ability. Link a battery's abilities one at a time, each read "
            "with --where and --base-where, or calibrate the new responses with --anchor"
        )
    return link_banks(bank.replace(ids=_spelt_as(bank.ids, base)), base, settings)


def person_fit(
    bank: Bank | TableSource, responses: Responses | TableSource, **options: Unpack[ScoreKeywords]
) -> pl.DataFrame:
    """Score each person, and measure how well their answers fit the model.

    The result is the table of `score`, with two more columns: the statistic `person_fit`, and its
    p value `person_fit_p`.

    Args:
        bank: a `Bank`, or anything that `read_bank` takes.
        responses: `Responses`, or anything that `read_responses` takes.
    """
    from owencat.api.adaptive_test import score

    remaining: dict[str, Any] = dict(options)
    asked = inputs.conditioning_from(remaining)
    bank, answers = inputs.bank_and_responses(bank, responses, remaining)
    return with_person_fit(score(bank, answers, **remaining, **dict(asked)).rows, answers).frame()


def _spelt_as(names: tuple[str, ...], bank: Bank) -> tuple[str, ...]:
    """The names, in the bank's spelling where they are its items."""
    places = match_items(names, bank.ids)
    spelt = tuple(bank.ids[p] if p >= 0 else name for name, p in zip(names, places, strict=True))
    return spelt if len(set(spelt)) == len(names) else names


def _is_scored(source: object) -> bool:
    """Whether this is a plain array of people × items that holds only right, wrong and gaps."""
    return (
        type(source) is np.ndarray
        and source.dtype.kind in "biu"
        and source.ndim == 2
        and source.size > 0
        and NOT_PRESENTED <= int(source.min()) <= int(source.max()) <= 1
    )


def _read(
    source: Responses | TableSource, settings: ResponseOptions, tables: list[Bank]
) -> tuple[Responses, Callable[[], Choices] | None, list[str], dict[int, ItemOptions]]:
    """The scores, a way to get any options that a key marked, and the items that were marked.

    Last come the items that are scored by the option chosen.
    """
    if isinstance(source, Responses):
        return read_responses(source), None, [], {}
    if _is_scored(source) and not tables and settings == ResponseOptions():
        # Nothing here is open to doubt, and the reader would take a third as long as the fit.
        scores = np.array(source, dtype=np.int8, order="C")
        items = np.arange(scores.shape[1], dtype=np.int32)
        return Responses(tuple(map(str, range(1, len(items) + 1))), items, scores), None, [], {}
    reading = read_answers(source, None, settings, tables)
    keyed = [
        item for item, question in reading.marks.questions.items() if question.kind != "rating"
    ]
    keyed += [item for item, own in reading.marks.options.items() if own.points]
    choices = partial(_choices, reading, keyed) if keyed else None
    marked = [reading.responses.item_ids[item] for item in reading.marks.questions]
    return without_gaps(reading.responses), choices, marked, reading.marks.options


def _as_battery(anchor: Bank, column: str, sheet: Bank | None) -> Bank:
    """The anchors' abilities are in this column of their own, or else of the questions."""
    if sheet and fold(column) not in map(fold, anchor.attributes):
        named = {k: v for k, v in sheet.attributes.items() if fold(k) == fold(column)}
        rows = dict(zip(anchor.ids, match_items(anchor.ids, sheet.ids), strict=True))
        anchor = with_attributes(anchor, named, rows)
    with without_notices():  # It states no correlations, but they are about to be estimated.
        return read_bank(anchor, dimensions=column)


def _wording(anchor: Bank | None, sheet: Bank | None, marked: list[str]) -> Wording:
    """Answers that were `marked` from their words have certainly been scored as `reverse` says."""
    worded = []
    if anchor:
        worded += np.array(anchor.ids)[anchor.marked_reverse | anchor.reverse_worded].tolist()
    if sheet is None:
        return Wording(frozenset(worded))
    worded += np.array(sheet.ids)[sheet.marked_reverse].tolist()
    held = np.array(anchor.ids)[anchor.a != 0] if anchor else ()
    backward = frozenset(scored_backward(sheet)[1]) - {*marked, *held}
    return Wording(frozenset(worded), backward, frozenset(rating_sizes(sheet, "questions", ())))


def _without_reverse(sheet: Bank, unreversed: frozenset[str], anchor: Bank | None) -> Bank:
    """A negative slope takes the place of `reverse`, since the two would undo each other."""
    column, backward = scored_backward(sheet)
    if column is None:
        return sheet
    if ids := [name for name in backward if name in unreversed]:
        notice(
            f"These have yes under {column}, but run against the others, so their answers have not "
            f"been reversed: {some(ids, 30)}. In the bank they have negative slopes and "
            f"{REVERSE_WORDED} instead, so give their answers as they are."
        )
    ids += np.array(anchor.ids)[anchor.reverse_worded].tolist() if anchor else []
    cells = np.where(np.isin(sheet.ids, ids), "", sheet.attributes[column])
    return sheet.replace(attributes={**sheet.attributes, column: cells})


def _choices(reading: Reading, keyed: list[int]) -> Choices:
    responses, answers = reading.responses, reading.answers
    items = np.broadcast_to(responses.items, responses.scores.shape)
    given = (responses.scores >= 0) & np.isin(items, keyed)
    people = np.nonzero(given)[0]
    if answers.starts is not None:
        people = np.searchsorted(answers.starts, people, side="right") - 1
    # Spellings such as b and B, or 2 and 2.0, are one option.
    firsts: dict[float | str, int] = {}
    spellings = enumerate(zip(answers.words, reading.meanings.numbers, strict=True))
    options = [firsts.setdefault(w.casefold() if np.isnan(n) else n, t) for t, (w, n) in spellings]
    omits = reading.meanings.omitted
    words = [None if omit else word for word, omit in zip(answers.words, omits, strict=True)]
    chosen = np.array(options)[answers.tokens[given]]
    items, scores = items[given], responses.scores[given]
    points = np.tile(np.arange(MOST_CATEGORIES), (len(responses.item_ids), 1))
    for item, own in reading.marks.options.items():
        points[item, : len(own.points)] = own.points
    return Choices(responses.item_ids, words, people, items, chosen, scores, points > 0)


def _starts(answers: Responses, grouping: Grouping, anchor: Bank | None) -> Floats | None:
    """The ability at which each person's test started, with NaN for the usual one."""
    if grouping.priors is not None:
        usual = anchor.usual_prior if anchor else STANDARD_NORMAL
        priors, earlier = read_priors(grouping.priors, inputs.ids_of(answers), len(answers), usual)
        return own_starts(priors, None if earlier is None else earlier[:, 0], usual)
    if answers.people is None or START_COLUMN not in answers.people.columns:
        return None
    starts, unreadable = parse_numbers(answers.people[START_COLUMN].cast(pl.String))
    if unreadable.any():
        cell = answers.people[START_COLUMN][int(unreadable.argmax())]
        raise InputError(
            f"column {START_COLUMN}: {cell!r:.60} is not the ability at a test's start"
        )
    return starts


def _refuse_own_starts(answers: Responses, grouping: Grouping, structure: Structure) -> None:
    """Those starts chose the items, so a model that left them out would flatten the slopes."""
    carried = [] if answers.people is None else answers.people.get_columns()
    names = {START_COLUMN, *start_columns(structure.names)}
    if grouping.priors is not None or any(c.name in names and c.count() for c in carried):
        raise InputError(
            "several abilities cannot be calibrated from tests that started at people's earlier "
            "results or own priors. Use only the sittings that had the usual start"
        )


def _questions(sheet: Bank, name: str, ids: tuple[str, ...], anchor: Bank | None) -> Bank:
    """The table's own columns, under the ids that the bank will have."""
    wanted = tuple(dict.fromkeys((*(anchor.ids if anchor else ()), *ids)))
    places = match_items(sheet.ids, wanted)
    if max(places) < 0:
        raise InputError(
            f"{name}: no id is an item of the responses. It has {some(sheet.ids)}; they have "
            f"{some(ids)}"
        )
    names = [wanted[p] if p >= 0 else own for own, p in zip(sheet.ids, places, strict=True)]
    slope_errors = {f"a_{ability}_se" for ability in sheet.dimensions}
    columns = {k: v for k, v in sheet.attributes.items() if not STANDARD_ERROR.fullmatch(k)}
    columns = {k: v for k, v in columns.items() if k not in slope_errors}
    stale = (*PREDICTION_COLUMNS, ANSWER_COUNT, CATEGORY_LABELS, CATEGORY_POINTS)
    columns = {k: v for k, v in columns.items() if k.casefold() not in stale}
    sheet = sheet.replace(ids=names, attributes=columns)
    old = anchor.positions if anchor else {}
    if absent := [item for item in ids if item not in sheet.positions and item not in old]:
        notice(f"{name}: no row for {some(absent)}")
    if unasked := [own for own, place in zip(names, places, strict=True) if place < 0]:
        notice(f"{name}: left out, as they are not in the responses: {some(unasked)}")
    return sheet


def _rating_categories(sheet: Bank, name: str, answers: Responses) -> dict[str, int]:
    """The ratings whose top option nobody chose, and how many options they have."""
    long, highest = answers.long(), np.zeros(len(answers.item_ids), dtype=np.int8)
    np.maximum.at(highest, long.items, long.scores)
    tops = dict(zip(answers.item_ids, highest.tolist(), strict=True))
    sizes = rating_sizes(sheet, name, {item for item, top in tops.items() if top > 1})
    return {item: size for item, size in sizes.items() if tops.get(item, size) < size - 1}


def _estimated(bank: Bank, found: Fit) -> Estimated:
    models = np.array([found.models.get(name, "") for name in bank.ids])
    free = models != ""
    return Estimated(free & ~np.isin(models, ("rasch", "1pl")), free, free & (bank.c > 0))
