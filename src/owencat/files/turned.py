"""Responses with a row an item and a column a person, as benchmark results often are."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from owencat.core.bank import Bank
from owencat.files.batches import Rows, Sheet, as_text
from owencat.files.headers import ITEM_COLUMNS, PERSON_IDS, fold, is_number
from owencat.files.tables import Table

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
    # People are numbered too, so numbers are items only under that heading.
    marked = not all(map(is_number, known)) or headed
    return marked and 2 * len(set(known)) > len(names)


def turned(table: Table) -> Table:
    """The table with its columns as rows."""
    frame = table.frame
    names = frame.to_series().fill_null("").to_list()

    def batches() -> Iterator[Rows]:
        for number, column in enumerate(frame.get_columns()[1:], 2):
            yield Rows(pl.concat([pl.Series([column.name]), column]), np.array([number]))

    return Table(table.name, Sheet(["id", *names], len(names) + 1, batches, "column"))
