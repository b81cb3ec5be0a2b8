"""Read answers at fixed places: records in a Fortran format, or one string for each person."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np
import polars as pl

from owencat.common.errors import InputError
from owencat.io.answers import wanted_batches
from owencat.io.batches import Columns, Sheet
from owencat.io.fortran import Field, Layout
from owencat.io.item_names import UNCALIBRATED_ADVICE
from owencat.io.tables import Table

NumberedLines = Callable[[], Iterable[tuple[int, str]]]

OWN_FIELD = "layout field "
_BATCH_CELLS = 1 << 22
_SHORTEST_STRING = 3


def person_fields(layout: Layout, items: int | None) -> tuple[dict[str, Field], list[Field]]:
    """Split one person's fields into the answers, and the id and any others before them."""
    fields = list(layout.fields())
    first = [field for field in fields if field.run == fields[0].run]
    named = first[0].kind == "A" or first[0].size != fields[-1].size
    if len(first) == 1 and items is not None:
        named |= len(fields) == items + 1
    own: dict[str, Field] = {}
    if named and len(first) < len(fields) and (len(fields) != items or len(first) == 1):
        own["id"] = first[0]._replace(size=sum(field.size for field in first))
        fields = fields[len(first) :]
    # BILOG's form, group and weight are single fields between the id and a run of answers.
    runs, last, skipped = Counter(field.run for field in fields), fields[-1], 0
    for field in fields:
        single = runs[field.run] == 1 < runs[last.run] and len(fields) - skipped > (items or 0)
        if len(fields) - skipped == items or not (field.size != last.size or (single and own)):
            break
        own[f"{OWN_FIELD}{len(own) + 1}"], skipped = field, skipped + 1
    fields = fields[skipped:]
    if items is not None and len(fields) < items:
        before = len(list(layout.fields())) - len(fields)
        fields = list(islice(layout.fields(endless=True), before, before + items))
        if len(fields) < items:
            raise InputError(
                f"layout {layout.text!r:.100}: it has {len(fields):,} answers"
                f"{' after the id' if own else ''}, but the bank has {items:,} items"
            )
    return own, fields


def records_table(
    name: str, lines: NumberedLines, own: dict[str, Field], answers: list[Field], ids: list[str]
) -> Table:
    """A table with these fields, in which the answers' columns are named by `ids`."""
    fields = [*own.values(), *answers]
    size = 1 + max(field.record for field in fields)
    step = size * max(_BATCH_CELLS // len(fields), 500)

    def batches() -> Iterator[Columns]:
        source = iter(lines())
        while part := list(islice(source, step)):
            numbers, texts = zip(*part, strict=True)
            if len(part) % size:
                raise InputError(
                    f"{name}: line {numbers[-1]}: the file ends inside a person's {size} lines"
                )
            records = pl.DataFrame({str(record): texts[record::size] for record in range(size)})
            cells = records.select(
                pl.col(str(field.record)).str.slice(field.start, field.size).alias(str(place))
                for place, field in enumerate(fields)
            )
            yield Columns(cells, np.array(numbers[::size]))

    return Table(name, Sheet([*own, *ids], len(fields), batches, "line"))


def string_column(table: Table, items: int | None) -> tuple[str, int] | None:
    """Find the one column whose cells are strings of answers, such as 01101, and their length."""
    first = next(table.batches(), None)
    if first is None or len(table.columns) >= (items or 3):
        return None
    found = []
    for place, column in enumerate(table.columns):
        cells = first.column(place).head(200).drop_nulls()
        pattern = r"^([0-9.* -]+|[A-H.*X -]+)$" if items else r"^[019. ]+$"
        if cells.dtype == pl.String and len(cells) and cells.str.contains(pattern).all():
            length = int(np.median(cells.str.len_chars().to_numpy()))
            if length == (items or length) >= _SHORTEST_STRING and "id" not in column.lower():
                found.append((column, length))
    return found[0] if len(found) == 1 else None


def spread_string(table: Table, column: str, ids: list[str], wanted: dict[str, str]) -> Table:
    """Split a column of answer strings into a column for each character.

    Only the strings in the wanted rows need to have the right length.
    """
    place = table.columns.index(column)
    others = [n for n in range(len(table.columns)) if n != place]
    names = [table.columns[n] if table.header else "" for n in others]

    def batches() -> Iterator[Columns]:
        for batch, kept in wanted_batches(table, wanted):
            strings = batch.column(place).cast(pl.String)
            wrong = (
                (strings.str.len_chars() != len(ids)).fill_null(False) & pl.Series(kept)
            ).arg_true()
            if len(wrong):
                raise InputError(
                    f"{table.name}: {table.unit} {batch.lines[wrong[0]]}, column {column}: "
                    f"{len(strings[wrong[0]]):,} characters for {len(ids):,} items. "
                    f"{UNCALIBRATED_ADVICE}"
                )
            cells = [
                *map(batch.column, others),
                *(strings.str.slice(n, 1) for n in range(len(ids))),
            ]
            yield Columns(pl.DataFrame({str(n): c for n, c in enumerate(cells)}), batch.lines)

    return Table(table.name, Sheet([*names, *ids], len(names) + len(ids), batches, table.unit))
