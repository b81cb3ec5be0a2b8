"""What is known of people beforehand: priors, true abilities, and items already seen."""

from typing import Any

import numpy as np
import polars as pl

from owencat.core.arrays import Floats, Integers
from owencat.core.bank import Bank
from owencat.core.errors import InputError, notice, refuse, some
from owencat.core.responses import Responses
from owencat.files.headers import NO_VALUE
from owencat.files.response_options import ResponseOptions
from owencat.files.responses import gather, read_responses
from owencat.files.tables import Table, is_path, parse_numbers, read_table
from owencat.files.wide import person_id_column

_MEANS = ("mean", "prior mean", "mu", "theta", "ability", "eap", "f1")
_SDS = ("sd", "prior sd", "sigma", "se", "sem", "standard error", "eap se", "se f1")
_ABILITIES = ("true theta", "theta", "thetas", "ability", "f1", "x")


def _rows_of(
    name: str, own: pl.Series | None, rows: int, ids: pl.Series | None, count: int | None
) -> Integers:
    """For each person, the row of a table that is theirs, or -1."""
    if own is None or (ids is None and count is None):
        people = len(ids) if ids is not None else count
        if people not in (None, rows):
            raise InputError(f"{name}: {rows:,} rows for {people:,} people; add an id column")
        return np.arange(rows)
    own = own.str.normalize()  # macOS may store an accent apart from its letter.
    if own.has_nulls() or own.is_duplicated().any():
        repeated = own.filter(own.is_duplicated() | own.is_null()).fill_null("a blank").unique()
        raise InputError(f"{name}: each person needs one row and one id: {some(sorted(repeated))}")
    if ids is None:
        ids = pl.int_range(1, (count or 0) + 1, eager=True).cast(pl.String)
    found = ids.str.normalize().replace_strict(
        own, pl.int_range(rows, eager=True), default=-1, return_dtype=pl.Int64
    )
    if rows and len(ids) and (found < 0).all():
        raise InputError(
            f"{name}: its ids ({some(own.head(3).to_list())}) match none of the people's "
            f"({some(ids.head(3).to_list())})"
        )
    return found.to_numpy()


def _ids(table: Table, numbers: tuple[str | None, ...]) -> pl.Series | None:
    """The id column: by its name, or as a first column of distinct labels."""
    if column := person_id_column(table, ResponseOptions(), ()):
        return table.text(column)
    first = table.text(table.columns[0])
    labels = first.is_unique().all() and not (parse_numbers(first)[0] % 1 > 0).any()
    return first if first.name not in numbers and (labels or table.header is None) else None


def read_priors(
    source: Any, ids: pl.Series | None, count: int | None, default: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Each person's prior mean and sd. Those without a row or a value get `default`.

    Args:
        source: a table of id, mean and sd (or theta and se), or an array of people × 2.
        ids: the people's ids; None if they are numbered from 1.
        count: how many people; None for as many as the table has.
    """
    table = read_table(source, header=None, subject="priors")
    if table.header is None and len(table.columns) not in (2, 3):
        raise InputError(f"{table.name}: priors need the columns id, mean and sd, or mean and sd")
    mean = table.need(*_MEANS) if table.header else table.columns[-2]
    sd = table.find(*_SDS) if table.header else table.columns[-1]
    if sd is None and (variance := table.find("variance", "var")):
        raise InputError(f"{table.name}: give the standard deviation as sd, not {variance}")
    faults: list[str] = []
    means = table.numbers(mean, faults)
    sds = table.numbers(sd, faults) if sd else np.full(len(table), np.nan)
    faults += [f"{table.place(row, sd)}: an sd is above 0" for row in np.flatnonzero(sds <= 0)]
    refuse(table.name, faults if len(table) else ["it has no rows"])
    rows = _rows_of(table.name, _ids(table, (mean, sd)), len(table), ids, count)
    means, sds = (np.append(values, np.nan)[rows] for values in (means, sds))
    if sd is None:
        notice(f"{table.name}: there is no sd column, so every prior has sd {default[1]:g}")
    if unknown := int(np.isnan(means).sum()):
        notice(f"{table.name}: {unknown:,} of the people have no prior here, and get the usual one")
    sds[np.isnan(means)] = np.nan
    return np.where(np.isnan(means), default[0], means), np.where(np.isnan(sds), default[1], sds)


def read_abilities(source: Any) -> Floats:
    """True abilities for a simulation: a list, a lone column, or a column such as theta."""
    if not is_path(source) and not hasattr(source, "keys") and np.ndim(source) == 1:
        source = source if isinstance(next(iter(source), 0), dict) else {"theta": source}
    table = read_table(source, header=None, subject="abilities")
    lone = len(table.columns) == 1 or (len(table.columns) == 2 and table.header is None)
    if table.header is None and len(table.columns) > 1 and len(table) == 1:
        return read_abilities(table.frame.row(0))
    column = table.columns[-1] if lone else table.need(*_ABILITIES)
    faults: list[str] = []
    abilities = table.numbers(column, faults)
    blank = [
        f"{table.place(row, column)}: no ability" for row in np.flatnonzero(np.isnan(abilities))
    ]
    refuse(table.name, faults or blank or ([] if len(table) else ["it has no rows"]))
    return abilities


def read_seen(source: Any, bank: Bank, ids: pl.Series | None, count: int | None) -> Responses:
    """The items that each person has seen, in the long form, with every score 0.

    The source is a table of id and item, or any responses. `ids` and `count` are as for priors.
    """
    if isinstance(source, Responses):
        name, seen = "seen", read_responses(source, bank, skip_unknown=True).long()
    else:
        answers = gather(source, bank, ResponseOptions(skip_unknown=True), scored=False)
        name = answers.table.name
        refuse(name, answers.faults)
        gaps = NO_VALUE if is_path(source) else NO_VALUE | {"-1"}
        marks = np.array([-(w.casefold() in gaps) for w in answers.vocabulary.words], dtype=np.int8)
        seen = Responses(
            bank.ids, answers.items, marks[answers.tokens], answers.starts, answers.people
        ).long()
    own = None if seen.people is None else seen.people.get_column("id", default=None)
    rows = _rows_of(name, own, len(seen), ids, count)
    assert seen.starts is not None
    lengths = np.append(np.diff(seen.starts), 0)[rows]
    starts = np.concatenate([[0], np.cumsum(lengths)])
    items = seen.items[np.repeat(seen.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])]
    return Responses(bank.ids, items, np.zeros(len(items), dtype=np.int8), starts)
