"""Read responses from any table, wide or long, and check every score against the bank."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from owencat.cat.bank import Bank
from owencat.cat.responses import NOT_PRESENTED, Responses, without_answers
from owencat.common.argument_types import TableSource
from owencat.common.arrays import Floats
from owencat.common.errors import FAULTS_SHOWN, InputError, notice, refuse, some
from owencat.io.answers import Answers, wanted_batches
from owencat.io.fixed_width import (
    OWN_FIELD,
    person_fields,
    records_table,
    spread_string,
    string_column,
)
from owencat.io.fortran import Layout
from owencat.io.item_names import answer_names, match_items
from owencat.io.item_rows import has_item_rows, transposed
from owencat.io.long import gather_long, long_columns
from owencat.io.marking import mark
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import Table, is_path, parse_numbers, read_table, read_text
from owencat.io.wide import gather_wide, weights_column

if TYPE_CHECKING:
    from owencat.api.keywords import ResponseKeywords

__all__ = ["ResponseOptions", "gather", "read_responses"]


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
    answers = gather(source, bank, settings)
    return without_gaps(as_responses(answers, bank, settings, in_memory=not is_path(source)))


def as_responses(
    answers: Answers, bank: Bank | None, settings: ResponseOptions, in_memory: bool
) -> Responses:
    """The answers, marked and weighted. Each keeps its place, so the long form may have gaps."""
    weights = _weights(answers, settings)
    scores = mark(answers, bank, settings, in_memory)
    return Responses(
        answers.item_ids, answers.items, scores, answers.starts, answers.people, weights
    )


def gather(
    source: Any, bank: Bank | None, settings: ResponseOptions, scored: bool = True
) -> Answers:
    """The answers of a table, matched to the items but not yet scored."""
    if settings.layout:
        table = _fixed_width(source, bank, settings)
        if own := [column for column in table.columns if column.startswith(OWN_FIELD)]:
            notice(f"{table.name}: not scored, and kept with the people: {some(own)}")
            settings = settings.model_copy(update={"carry": (*settings.carry, *own)})
    else:
        table = _table(source, bank, settings)
    if columns := long_columns(table, settings, scored):
        return gather_long(table, columns, bank, settings)
    answers = gather_wide(table, bank, settings)
    if answers.people is not None and "id" in answers.people.columns:
        ids = answers.people["id"]
        answers.faults += [
            f"{table.unit} {answers.lines[row]}: the id is blank"
            for row in ids.is_null().arg_true().head(FAULTS_SHOWN)
        ]
        if ids.n_unique() < len(ids) and not ids.has_nulls():
            repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True).to_list()
            notice(f"{table.name}: each row is a person, though ids repeat: {some(repeated)}")
    return answers


def _table(source: Any, bank: Bank | None, settings: ResponseOptions) -> Table:
    """The table, with a column an item if it is not long."""
    table = read_table(
        source,
        sheet=settings.response_sheet or settings.sheet,
        encoding=settings.encoding,
        header=settings.header,
        names=bank.positions if bank else (),
        subject="responses",
    )
    if settings.item_rows:
        return transposed(table, bank, settings.order)
    if column := settings.response_columns.get("answers"):
        place = table.columns.index(column := table.need(column))
        strings = next(wanted_batches(table, {}))[0].column(place).cast(pl.String)
        length = strings.str.len_chars().drop_nulls().to_numpy().max(initial=1)
        return spread_string(
            table, column, answer_names(bank, length, settings.order), settings.response_where
        )
    if bank is not None and any(name in bank.positions for name in table.header or ()):
        return table
    if long_columns(table, settings):
        return table
    if has_item_rows(table, bank):
        return transposed(table, bank, settings.order)
    found = string_column(table, len(bank) if bank else None)
    if found is None or long_columns(table, settings, scored=False):
        return table
    return spread_string(
        table, found[0], answer_names(bank, found[1], settings.order), settings.response_where
    )


def _fixed_width(source: Any, bank: Bank | None, settings: ResponseOptions) -> Table:
    if not is_path(source):
        raise InputError("a layout describes the lines of a text file, not a table in memory")
    text = read_text(source, settings.encoding)
    own, fields = person_fields(Layout(settings.layout or ""), len(bank) if bank else None)
    used = fields[: len(bank) if bank else None]
    ends: dict[int, int] = {}
    for field in (*own.values(), *used):
        ends[field.record] = max(ends.get(field.record, 0), field.start + field.size)
    size = 1 + max(ends)

    def lines() -> Iterator[tuple[int, str]]:
        """Yield the people's lines. A blank line starts no person, but may be part of one."""
        record = 0
        for number, line in enumerate(text.open(), 1):
            spaces, line = " " in line and not own, line.rstrip(" \n\x1a")
            if len(used) < len(fields) and len(line) > ends.get(record, len(line)):
                raise InputError(
                    f"{text.name}: line {number}: more answers than the bank has items"
                )
            if "\t" in line:
                raise InputError(f"{text.name}: line {number}: a tab has no fixed width")
            if line or record or spaces:
                yield number, line
                record = (record + 1) % size

    number, line = next(lines(), (0, ""))
    if len(line) > ends.get(0, len(line)):
        notice(f"{text.name}: line {number} goes on past column {ends[0]}, where the layout ends")
    return records_table(text.name, lines, own, used, answer_names(bank, len(used), settings.order))


def _weights(answers: Answers, settings: ResponseOptions) -> Floats | None:
    """How many people each row stands for, if the table says."""
    table, people = answers.table, answers.people
    carried = [] if people is None else people.columns
    column = weights_column(table, settings, [c for c in table.columns if c not in carried])
    if column is None:
        return None
    if people is None or column not in carried:
        raise InputError(f"{table.name}: column {column} needs one weight for each person")
    weights = parse_numbers(people[column])[0]
    if settings.weights is None and len(weights) > 2 and (np.diff(weights, prepend=0) == 1).all():
        return None  # Row numbers, such as SAS's Obs.
    answers.faults += [
        f"{table.unit} {answers.person_lines[row]}, column {column}: {people[column][row]!r:.60} "
        f"is not a weight of 0 or more. If the column holds no weights, give --carry {column}"
        for row in np.flatnonzero(~(weights >= 0))[:FAULTS_SHOWN].tolist()
    ]
    if settings.weights is None:
        notice(f"{table.name}: column {column} is read as the number of people in each row")
    return weights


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
