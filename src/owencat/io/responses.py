"""Read responses from any table, check every score, and say what was understood."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.responses import NOT_PRESENTED, Responses, without_answers
from owencat.common.argument_types import TableSource
from owencat.common.errors import InputError, notice, refuse, some
from owencat.io.answers import Answers, Meanings
from owencat.io.coding import check_ends
from owencat.io.gathering import gather
from owencat.io.item_names import match_items
from owencat.io.keys import Marks, mark_answers
from owencat.io.response_options import ResponseOptions
from owencat.io.scores import Scale, score_tokens
from owencat.io.tables import Table, is_path
from owencat.io.weights import read_weights, weights_column

if TYPE_CHECKING:
    from owencat.api.keywords import ResponseKeywords

__all__ = ["ResponseOptions", "read_responses"]


class Reading(NamedTuple):
    """Responses, and the answers that they were scored from."""

    responses: Responses
    """Each score has its answer's place, so the long form may have gaps."""
    answers: Answers
    meanings: Meanings
    marks: Marks


def read_responses(
    source: Responses | TableSource, bank: Bank | None = None, **options: Unpack["ResponseKeywords"]
) -> Responses:
    """Read people's answers, and check every score.

    Args:
        source: a table with a row for each person, or with a row for each answer. A
            one-dimensional array, or a dict of item and score, is one person.
        bank: the bank to which the items are matched by id. Without one, the table's own items
            are used.
    """
    settings = ResponseOptions.of(options)
    if isinstance(source, Responses):
        # The kernels trust what has been checked, so the caller must not be able to change it.
        source = source if bank is None else source.copy()
        source.check()
        if bank is None:
            return source
        matched = _matched(source, bank, settings)
        if matched is not source:
            matched.check()  # Two of its items may have been matched to one of the bank's.
        return matched
    return without_gaps(read_answers(source, bank, settings).responses)


def read_answers(
    source: TableSource | Table,
    bank: Bank | None,
    settings: ResponseOptions,
    questions: Sequence[Bank] = (),
) -> Reading:
    """Read and score a table. Without a bank, `questions` may hold some of its items' keys."""
    answers, settings, layout = gather(source, bank, settings, questions)
    name, in_memory = answers.table.name, not is_path(source)
    meanings = Meanings(answers.words, settings, in_memory)
    marks = mark_answers(answers, meanings, bank, questions, settings)
    item_ids, items, categories = tuple(answers.item_ids), np.arange(len(answers.item_ids)), None
    if bank is not None:
        item_ids, items = bank.ids, np.array([bank.positions[item] for item in answers.item_ids])
        categories = bank.categories[items].astype(np.int64)
    scale = score_tokens(answers, meanings, marks, categories, settings, in_memory)
    column = weights_column(answers, settings, calibrating=bank is None)
    weights = None if column is None else read_weights(answers, column)
    refuse(name, answers.faults + scale.faults)
    places = items.astype(np.int32)
    responses = Responses(
        item_ids,
        places if answers.asked is None else places.take(answers.asked),
        answers.looked_up(scale.scores),
        answers.starts,
        answers.people,
        weights,
    )
    if bank is None and not marks.options:
        check_ends(name, responses, int(scale.lowest.max()), settings)
    reading = Reading(responses, answers, meanings, marks)
    if categories is None:
        categories = np.where(answers.counts > 0, scale.scores, 1).max(axis=1).clip(1) + 1
    facts = _facts(reading, scale, column)
    if facts or not in_memory:
        sizes = np.unique(categories).tolist()
        span = f"{sizes[0]}" + (f" to {sizes[-1]}" if sizes[1:] else "")
        people = "1 person" if len(responses) == 1 else f"{len(responses):,} people"
        size = f"{people}, {len(items):,} item{'s' * (len(items) > 1)} of {span} categories"
        notice(f"{name}: read as {layout}: {'; '.join([size, *facts])}")
    return reading


def _facts(reading: Reading, scale: Scale, weights: str | None) -> list[str]:
    """What was understood of a table, beyond its size."""
    answers, marked = reading.answers, len(reading.marks.questions)
    people = {} if answers.people is None else answers.people.to_dict()
    carried = [column for column in people if column not in ("id", weights)]
    repeated = []
    if answers.asked is None and "id" in people and people["id"].n_unique() < len(people["id"]):
        ids = people["id"]
        repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True).to_list()
    from_one = int(scale.lowest.sum())
    facts = {
        f"{from_one:,} written from 1": from_one,
        f"{marked:,} marked by their keys": marked,
        f"{len(reading.marks.options):,} scored by the option chosen": reading.marks.options,
        f"weights from {weights}": weights,
        f"each row is a person, though ids repeat: {some(repeated)}": repeated,
        f"kept with the people: {some(carried, 10)}": carried,
        f"left out: {', '.join(answers.left_out)}": answers.left_out,
    }
    return [fact for fact, holds in facts.items() if holds]


def without_gaps(responses: Responses) -> Responses:
    """Drop the answers that were not presented, since the long form holds only those given."""
    if responses.starts is None or not (gaps := responses.scores == NOT_PRESENTED).any():
        return responses
    return without_answers(responses, gaps)


def _matched(responses: Responses, bank: Bank, settings: ResponseOptions) -> Responses:
    """Match responses that were read earlier to this bank's items, and check their scores."""
    if responses.item_ids is not bank.ids and responses.item_ids != bank.ids:
        places = np.array(match_items(responses.item_ids, bank.ids), dtype=np.int32)
        answered = responses.scores != NOT_PRESENTED
        answered = answered.any(axis=0) if responses.starts is None else answered
        items = places[responses.items]
        unknown = [
            responses.item_ids[i] for i in np.unique(responses.items[answered & (items < 0)])
        ]
        if (unknown and not settings.skip_unknown) or (places < 0).all():
            raise InputError(
                f"responses: the bank has no item {some(unknown or responses.item_ids)}; "
                "skip_unknown leaves out such answers"
            )
        if responses.starts is None:
            scores, items = np.ascontiguousarray(responses.scores[:, items >= 0]), items[items >= 0]
        else:
            scores = np.where(items < 0, np.int8(NOT_PRESENTED), responses.scores)
        responses = without_gaps(replace(responses, item_ids=bank.ids, items=items, scores=scores))
    scores = responses.scores
    highest = scores if responses.starts is not None else scores.max(axis=0, initial=0)
    past = np.unique(responses.items[highest >= bank.categories[responses.items]])
    faults = [f"item {bank.ids[i]} has a score above {bank.categories[i] - 1}" for i in past]
    refuse("responses", faults)
    return responses
