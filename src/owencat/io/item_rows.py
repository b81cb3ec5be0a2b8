"""Responses with a row for each item and a column for each person, as benchmarks often have."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from owencat.cat.bank import Bank
from owencat.common.errors import InputError
from owencat.io.batches import Rows, Sheet, as_text
from owencat.io.headers import ITEM_COLUMNS, PERSON_IDS, ROW_NAMES, fold, is_number, is_word
from owencat.io.item_names import UNCALIBRATED_ADVICE, answer_names
from owencat.io.tables import Table

_PEOPLE = set(map(fold, PERSON_IDS))


def has_item_rows(table: Table, bank: Bank | None) -> bool:
    """Whether the first column holds items, each once. Without a bank, its name must say so."""
    first = next(table.batches(), None) if table.header and len(table.columns) > 1 else None
    if first is None or any(fold(name) in _PEOPLE for name in table.columns[1:]):
        return False
    names = as_text(first.column(0).head(200)).drop_nulls().to_list()
    headed = fold(table.columns[0]) in map(fold, ITEM_COLUMNS)
    if bank is None:
        return headed and len(set(names)) == len(names) > 2
    known = [name for name in names if name in bank.positions]
    # People are numbered too, so numbers count as items only under a heading such as `item`.
    marked = not all(map(is_number, known)) or headed
    return marked and 2 * len(set(known)) > len(names)


def transposed(table: Table, bank: Bank | None, order: str | None) -> Table:
    """Swap a table's rows and columns. Rows without names are matched to items by position."""
    columns = table.frame.get_columns()
    labels = columns[0].fill_null("").to_list()
    headed = table.header and ROW_NAMES.fullmatch(table.header[0])
    if headed or has_item_rows(table, bank) or all(map(is_word, labels)):
        names, first = labels, 1
    else:
        names, first = answer_names(bank, len(table), order), 0
    if len(names) != len(table):
        raise InputError(
            f"{table.name}: {len(table):,} rows without item names cannot be matched to the "
            f"bank's {len(names):,} items. {UNCALIBRATED_ADVICE}"
        )

    def batches() -> Iterator[Rows]:
        for number, column in enumerate(columns[first:], first + 1):
            yield Rows(pl.concat([pl.Series([column.name]), column]), np.array([number]))

    return Table(table.name, Sheet(["id", *names], len(names) + 1, batches, "column"))
