"""The column that holds people's names."""

import polars as pl

from owencat.io.tables import Table

_NAMES = ("name", "full name", "student name", "pupil name", "pupil")
_FIRST_NAMES = ("first name", "given name", "forename")
_LAST_NAMES = ("last name", "family name", "surname")


def name_parts(table: Table) -> list[str]:
    """The columns of first names and of last names."""
    return [part for names in (_FIRST_NAMES, _LAST_NAMES) if (part := table.find(*names))]


def with_names(table: Table) -> tuple[Table, str | None]:
    """The table and its column of names, which is added if it has only their parts."""
    name, parts = table.find(*_NAMES), name_parts(table)
    if name or not parts:
        return table, name
    joined = pl.concat_str(parts, separator=" ", ignore_nulls=True)
    frame = table.frame.with_columns(name=joined.replace("", None))
    return table.with_frame(frame, table.lines), "name"
