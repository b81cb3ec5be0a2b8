"""Responses in the wide form, which has a row for each person and a column for each item."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from owencat.cat.bank import Bank
from owencat.common.errors import InputError, some
from owencat.io.answers import BLANK, Answers, Vocabulary
from owencat.io.cells import as_labels, as_text
from owencat.io.item_columns import find_items
from owencat.io.item_names import chosen_items, match_columns, misspelt, series_of
from owencat.io.person_ids import person_id_column, with_id
from owencat.io.response_options import ResponseOptions
from owencat.io.sample import Sample, spread_rows
from owencat.io.summary_rows import summary_rows
from owencat.io.tables import Table

MOST_CARRIED = 10


def gather_wide(
    table: Table, bank: Bank | None, settings: ResponseOptions, known: Collection[str] = ()
) -> Answers:
    """Sort the columns into items and those that describe people, and read them.

    Without a bank, the `known` columns are items, and the others are judged by their contents.
    """
    if table.sheet.cells.is_empty():
        raise InputError(f"{table.name}: no row has answers")
    written = dict(zip(table.columns, table.header or table.columns, strict=True))
    named = chosen_items(table.name, settings.items, table.columns)
    if bank is not None and table.header:
        known = {column for column in table.columns if written[column] in bank.positions}
    ids = person_id_column(table, settings, {*known, *named})
    weights = [settings.weights] if settings.weights else []
    stated = {ids, *map(table.need, (*weights, *settings.carry, *settings.response_where))}
    rest = _filled(table, [column for column in table.columns if column not in stated], bank)
    if ids is None and rest[:1] == table.columns[:1] and rest[0] not in {*known, *named}:
        ids = rest.pop(0) if _starts_with_ids(table, rest, bank, settings) else None

    faults: list[str] = []
    left_out: list[str] = []
    columns = [column for column in rest if column in named] if named else rest
    items = None if bank is None else match_columns(table, columns, bank, settings.order)
    if table.header is not None or table.unit == "line":
        summaries = summary_rows(table, ids, list(items or columns), settings)
        if len(summaries):
            lines = some([str(line) for line in table.sheet.lines[summaries]])
            left_out.append(f"the statistics in {table.unit}{'s' * (len(summaries) > 1)} {lines}")
            table = table.part(np.setdiff1d(np.arange(table.sheet.cells.height), summaries))
    if items is None:
        if ids is not None and not (named or known or settings.response_columns):
            _check_not_long(table, ids, len(columns))
        items = _own_items(table, columns, settings, known, judged=not named)
    others = [column for column in rest if column not in items]
    for name in (name for name, count in Counter(items.values()).items() if count > 1):
        faults.append(f"item {name!r} has more than one column")
    if bank is not None and others and not (settings.skip_unknown or named):
        found = set(items.values())
        for column, name in misspelt(others, [n for n in bank.ids if n not in found]).items():
            faults.append(
                f"column {column}: the bank has no such item (did you mean {name!r}?). If it "
                f"describes people, give --carry {column}"
            )
    dropped = _another_test(others)
    left_out += [f"the columns {some(dropped)}"] if dropped else []
    own = {*stated, *others} - {ids, *dropped}
    answers = _read(table, ids, [column for column in table.columns if column in own], items)
    answers.faults += faults
    answers.left_out += left_out
    return answers


def _filled(table: Table, columns: list[str], bank: Bank | None) -> list[str]:
    """Leave out the nameless, empty columns that spreadsheets and closing separators make."""
    if table.header is not None:
        spare = [c for c, name in zip(table.columns, table.header, strict=True) if not name]
    else:
        one_more = bank is not None and len(columns) == len(bank) + 1 and table.unit == "line"
        spare = columns[-1:] if one_more else []
    empty = {column for column in spare if not as_text(table.sheet.cells[column]).count()}
    return [column for column in columns if column not in empty]


def _starts_with_ids(
    table: Table, columns: list[str], bank: Bank | None, settings: ResponseOptions
) -> bool:
    """Whether the first column's values all differ, and are not scores."""
    # Without column names, there are no ids in an array, nor in rows as long as the bank.
    fits = table.header is None and (len(columns) == len(bank) if bank else table.unit != "line")
    if fits or len(columns) < 2 or "id" in settings.response_columns:
        return False
    sample = Sample(table, columns[:1], spread_rows(table.sheet.cells.height, 1), settings)
    values = sample.numbers[sample.given]
    rising = len(values) > 2 and values[-1] > 2 and (np.diff(values) > 0).all()
    many = len(values) > 4 and values.max() > 9
    return bool(
        sample.distinct[0] == len(values) and (rising or many or not sample.holds_scores[0])
    )


def _check_not_long(table: Table, ids: str, columns: int) -> None:
    cells = table.sheet.cells[ids].drop_nulls()
    rows_each = len(cells) / max(cells.n_unique(), 1)
    if rows_each >= max(3, columns / 2):
        raise InputError(
            f"{table.name}: each {ids} has about {rows_each:,.0f} rows. If a row is one answer, "
            "give --response-columns item=NAME,response=NAME; if it has a column for each item, "
            f"name those with --items. The columns are {some(table.columns, 20)}"
        )


def _own_items(
    table: Table,
    columns: list[str],
    settings: ResponseOptions,
    known: Collection[str],
    judged: bool,
) -> dict[str, str]:
    """The items' columns, each with its id. An array holds nothing else."""
    if columns and judged and (table.header is not None or table.unit == "line"):
        rows = spread_rows(table.sheet.cells.height, len(columns))
        sample = Sample(table, columns, rows, settings)
        certain = np.array([column in known for column in columns])
        kept = find_items(table.name, columns, sample, certain, settings.are_options)
        columns = [column for column, is_item in zip(columns, kept, strict=True) if is_item]
    if not columns:
        raise InputError(
            f"{table.name}: no column holds scores. If the cells are the answers that people gave, "
            "give --key, or --questions when calibrating"
        )
    if table.header is None:
        return {column: str(number) for number, column in enumerate(columns, 1)}
    written = dict(zip(table.columns, table.header, strict=True))
    return {column: written[column] or column for column in columns}


def _another_test(others: Sequence[str]) -> list[str]:
    """Of the columns that are not items, those that are too many to copy to the output."""
    series = series_of(others)
    numbered = np.bincount(series)[series] > 2
    numbered |= (~numbered).sum() > 10 * MOST_CARRIED
    many = numbered.sum() > MOST_CARRIED
    return [column for column, flag in zip(others, numbered, strict=True) if flag and many]


def _read(table: Table, ids: str | None, carried: list[str], items: dict[str, str]) -> Answers:
    cells, lines, vocabulary = table.sheet.cells, table.sheet.lines, Vocabulary(table.name)
    tokens = vocabulary.table([column for column in cells if column.name in items])
    own = [*([as_labels(cells[ids])] if ids else []), *(as_text(cells[c]) for c in carried)]
    people = with_id(pl.DataFrame(own), ids) if own else None
    kept = np.ones(len(tokens), dtype=bool)
    if people is not None:
        bare = people.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
        kept[bare] = (tokens[bare] != BLANK).any(axis=1)
        people = people.filter(kept)
    elif table.unit == "line":
        # Without ids, a blank row counts as a person so that the numbering holds, except at the
        # end.
        for row in range(len(tokens) - 1, 0, -1):
            if (tokens[row] != BLANK).any():
                break
            kept[row] = False
    if not kept.any():
        raise InputError(f"{table.name}: no row has answers")
    if not kept.all():
        tokens, lines = tokens[kept], lines[kept]
    return Answers(table, vocabulary.words, list(items.values()), tokens, lines, people, lines)
