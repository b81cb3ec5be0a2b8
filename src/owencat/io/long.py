"""Responses in the long form, which has a row for each answer."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from owencat.cat.bank import Bank
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import FAULTS_SHOWN, InputError, did_you_mean, some
from owencat.io.answers import BLANK, ZERO, Answers, Vocabulary
from owencat.io.cells import as_labels, as_text, factorize
from owencat.io.headers import ITEM_COLUMNS, NO_VALUE, PERSON_IDS, fold
from owencat.io.item_names import chosen_items, is_numbered, match_items
from owencat.io.person_ids import person_id_column, with_id
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import Table, parse_numbers

TRACE_COLUMNS = ("step", "theta", "se", "dimension")
_RESPONSES = ("response", "resp", "score", "correct", "is correct", "item score", "answer", "value")


class LongColumns(NamedTuple):
    """The columns that make a table long."""

    item: str
    response: str | None


def is_own_log(answers: Answers) -> bool:
    """Whether this is a trace or an export that owencat wrote, in which scores count from 0."""
    columns = {*answers.table.columns}
    return answers.asked is not None and any(
        own <= columns for own in ({"step", "theta", "se"}, {"step", "given", "seconds"})
    )


def long_columns(
    table: Table, settings: ResponseOptions, scored: bool = True
) -> LongColumns | None:
    """The item and response columns, if the table has them."""
    stated = settings.response_columns
    item = table.need(stated["item"]) if "item" in stated else table.find(*ITEM_COLUMNS)
    if item is None or not scored:
        return None if item is None else LongColumns(item, None)
    if "response" in stated:
        return LongColumns(item, table.need(stated["response"]))
    found = [column for column in map(table.find, _RESPONSES) if column]
    if len(found) > 1:
        raise InputError(
            f"{table.name}: {some(found)} could each hold the responses; say which, as in "
            "--response-columns response=NAME"
        )
    return LongColumns(item, found[0]) if found else None


def gather_long(
    table: Table, columns: LongColumns, bank: Bank | None, settings: ResponseOptions
) -> Answers:
    """Group the rows by person, in order of first appearance, keeping each one's answer order."""
    ids = person_id_column(table, settings, [columns.item])
    if (ids in columns and ids is not None) or columns.item == columns.response:
        raise InputError(f"{table.name}: the ids, items and responses each need their own column")
    step = table.find("step")
    stated = {*map(table.need, settings.carry)}
    ignored = {ids, *columns, *({*map(table.find, TRACE_COLUMNS)} - stated if step else ())}
    extras = [column for column in table.columns if column not in ignored and columns.response]

    cells, lines, vocabulary = table.sheet.cells, table.sheet.lines, Vocabulary(table.name)
    asked, names = _numbered(cells[columns.item])
    persons, labels = _numbered(cells[ids]) if ids else (np.zeros_like(asked), pl.Series(["1"]))
    tokens = np.full(len(asked), ZERO, dtype=np.int16)
    if columns.response:
        tokens = vocabulary.tokens(cells[columns.response])
    unnamed = (asked | persons) < 0
    if columns.response and (lost := unnamed & (tokens != BLANK)).any():
        line = lines[lost.argmax()]
        raise InputError(f"{table.name}: {table.unit} {line}: an answer needs an id and an item")
    if unnamed.all():
        raise InputError(f"{table.name}: no row has answers")
    if unnamed.any():
        return gather_long(table.part(np.flatnonzero(~unnamed)), columns, bank, settings)

    # People are numbered as they appear, so a row is someone's first if its number is a new high.
    highest = np.maximum.accumulate(persons)
    first_rows = np.flatnonzero(np.append(True, highest[1:] != highest[:-1]))
    varying = [column for column in extras if _varies(cells[column], first_rows[persons])]
    if "id" not in settings.response_columns:
        _check_ids(table, ids, len(labels), extras, varying)
    own = [as_text(cells[column].gather(first_rows)) for column in extras if column not in varying]
    people = pl.DataFrame([labels.alias(ids), *(c for c in own if c.count())]) if ids else None

    steps = parse_numbers(as_text(cells[step]))[0] if step else None
    rows = slice(None) if steps is None and (highest == persons).all() else _order(persons, steps)
    answers = Answers(
        table,
        vocabulary.words,
        names.to_list(),
        tokens[rows],
        lines[rows],
        None if people is None else with_id(people, ids),
        lines[first_rows],
    )
    answers.left_out += [f"{some(varying)} (not the same in all of a person's rows)"] * bool(
        varying
    )
    asked = asked[rows]
    if bank is not None or settings.items:
        asked = _matched(answers, asked, bank, settings)
    _keep_one_answer_each(answers, asked, persons[rows], labels)
    return answers


def _numbered(cells: pl.Series) -> tuple[NDArray[np.int32], pl.Series]:
    """Each cell's place among the labels (-1 for a blank), and the labels as they first appear."""
    places, distinct = factorize(cells)
    labels = as_labels(distinct)
    named = labels.drop_nulls().unique(maintain_order=True)
    if len(named) < len(labels):
        numbers = labels.replace_strict(named, range(len(named)), default=-1, return_dtype=pl.Int32)
        places = numbers.to_numpy().take(places)
    return places.astype(np.int32, copy=False), named


def _varies(cells: pl.Series, first_rows: Integers) -> bool:
    """Whether some row differs from its person's first. Mostly an early row does."""
    cells = as_text(cells) if cells.dtype.is_nested() or cells.dtype == pl.Object else cells
    for size in (1000, len(cells)):
        first, own = cells.gather(first_rows[:size]), cells.head(size)
        differ = own.ne_missing(first)
        if as_text(own.filter(differ)).ne_missing(as_text(first.filter(differ))).any():
            return True
    return False


def _check_ids(
    table: Table, ids: str | None, people: int, extras: list[str], varying: list[str]
) -> None:
    """Ask who the people are if the column that was taken for their ids may be something else."""
    if ids is None and extras:
        raise InputError(
            f"{table.name}: no column names the people. Give --response-columns id=NAME, or id= "
            f"if the rows are one person's; the columns are {some(table.columns, 20)}"
        )
    rivals = []
    if people == len(table.sheet.lines) > 1:
        cause = "no two rows share a value"
        rivals = [column for column in extras if fold(column) in map(fold, PERSON_IDS)]
    elif ids is not None and people == 1 and not fold(ids).endswith("id"):
        cause, rivals = "every row has the same value", varying
    if rivals:
        raise InputError(
            f"{table.name}: {cause} of {ids}, so it may not name the people. Say which column "
            f"does, as in --response-columns id={rivals[0]} or id={ids}"
        )


def _order(persons: Integers, steps: Floats | None) -> Integers:
    return np.argsort(persons, kind="stable") if steps is None else np.lexsort((steps, persons))


def _matched(
    answers: Answers, asked: NDArray[np.int32], bank: Bank | None, settings: ResponseOptions
) -> NDArray[np.int32]:
    """Give the items the bank's ids, and number the answers again, with -1 for those left out."""
    names = answers.item_ids
    chosen = chosen_items(answers.table.name, settings.items, names) or set(names)
    wanted = np.array([name in chosen for name in names])
    places = np.arange(len(names)) if bank is None else np.array(match_items(names, bank.ids))
    if bank is not None:
        _check_unknown(answers, asked, wanted & (places < 0), bank, settings.skip_unknown)
    kept = wanted & (places >= 0)
    if not kept.all():
        answers.left_out.append(f"the items {some([names[n] for n in np.flatnonzero(~kept)])}")
    used = dict.fromkeys(places[kept].tolist())
    numbers = {place: number for number, place in enumerate(used)}
    answers.item_ids = [(bank.ids if bank else names)[place] for place in used]
    renumbered = np.where(kept, [numbers.get(place, -1) for place in places.tolist()], -1)
    return asked if len(used) == len(names) else renumbered.astype(np.int32).take(asked)


def _check_unknown(
    answers: Answers, asked: Integers, unknown: Flags, bank: Bank, skip: bool
) -> None:
    names, table = answers.item_ids, answers.table
    if "0" in names and is_numbered(bank) and str(len(bank)) not in names:
        raise InputError(
            f"{table.name}: the items count from 0, but the bank's from 1; give the bank an id "
            "column"
        )
    if unknown.all():
        raise InputError(
            f"{table.name}: the bank has no item {some(names)}; its items are {some(bank.ids)}"
        )
    answers.faults += [
        f"{table.unit} {answers.lines[(asked == item).argmax()]}: the bank has no item "
        f"{names[item]!r:.60}{did_you_mean(names[item], bank.ids[:10_000])}; --skip-unknown "
        "leaves out such answers"
        for item in np.flatnonzero(unknown & (not skip))[:FAULTS_SHOWN]
    ]


def _keep_one_answer_each(
    answers: Answers, asked: NDArray[np.int32], persons: Integers, labels: pl.Series
) -> None:
    """Keep one answer of a person to an item, if the repeats agree, and set `starts`."""
    kept = asked >= 0
    size = len(answers.item_ids) + 1
    pairs = persons.astype(np.min_scalar_type(-len(labels) * size - 1), copy=False) * size + asked
    ordered = np.sort(pairs)
    if (ordered[1:] == ordered[:-1]).any():
        empty = np.array([word.casefold() in NO_VALUE for word in answers.words])
        rows = np.flatnonzero(kept & ~empty[answers.tokens])
        _, firsts, groups = np.unique(pairs[rows], return_index=True, return_inverse=True)
        originals = rows[firsts[groups]]
        kept[rows] = originals == rows
        differ = np.flatnonzero(answers.tokens[rows] != answers.tokens[originals])
        for row, original in zip(rows[differ[:1]], originals[differ[:1]], strict=True):
            unit, more = answers.table.unit, len(differ) - 1
            answers.faults.append(
                f"{unit} {answers.lines[row]}: {labels[int(persons[row])]!r:.60} answered "
                f"{answers.item_ids[asked[row]]!r:.60} differently on {unit} "
                f"{answers.lines[original]}{f' ({more:,} more answers differ too)' * (more > 0)}; "
                "pick one sitting with --response-where COLUMN=VALUE, or name the people with "
                "--response-columns id=NAME"
            )
    if not kept.all():
        persons, asked = persons[kept], asked[kept]
        answers.tokens, answers.lines = answers.tokens[kept], answers.lines[kept]
    answers.asked = asked
    answers.starts = np.searchsorted(persons, np.arange(len(labels) + 1, dtype=persons.dtype))
