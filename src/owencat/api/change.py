"""The change between two sittings, from results in any of the forms that owencat gives them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from owencat.cat.results import Result
from owencat.common.argument_types import TableSource
from owencat.common.errors import InputError
from owencat.io.sittings import read_sitting
from owencat.io.tables import TableOptions
from owencat.studies.change import Changes, Changing, Sitting, measure_changes
from owencat.studies.study import Study

if TYPE_CHECKING:
    from owencat.api.keywords import ChangeKeywords


def change(
    before: Study | Result | TableSource,
    after: Study | Result | TableSource,
    **options: Unpack[ChangeKeywords],
) -> Changes:
    """Find each person's change between two sittings, its SE, and whether it is reliable.

    People are matched by id. Someone who had only one of the sittings keeps a row.

    Args:
        before, after: studies, or tables such as `--out` and `export` write, or one person's two
            results. Their thetas must be on one scale.
    """
    remaining = dict(options)
    reading, run = TableOptions.of(TableOptions.take(remaining)), Changing.of(remaining)
    if isinstance(before, Result) != isinstance(after, Result):
        raise InputError("a result has no id, so it can be compared only with another result")
    first = _sitting("the first sitting", before, run, reading)
    second = _sitting("the second sitting", after, run, reading)
    if len(first.ids) != len(second.ids) and (_lacks_ids(before) or _lacks_ids(after)):
        raise InputError(
            f"the sittings have {len(first.ids):,} and {len(second.ids):,} people, who cannot be "
            "matched without ids. Give the responses an id column"
        )
    return measure_changes(first, second, run)


def _lacks_ids(source: object) -> bool:
    people = source.rows.people if isinstance(source, Study) else None
    return isinstance(source, Study) and (people is None or "id" not in people.columns)


def _sitting(name: str, source: Any, run: Changing, reading: TableOptions) -> Sitting:
    if isinstance(source, Result):
        source = pl.DataFrame([{"id": "1", **source.columns()}]).fill_nan(None)
    elif isinstance(source, Study):
        source = source.frame()
    return read_sitting(name, source, run, reading)
