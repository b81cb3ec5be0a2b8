"""What is known of people beforehand: priors, earlier results, abilities and items seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from owencat.cat.bank import Bank
from owencat.cat.responses import Responses
from owencat.cat.starts import check_earlier
from owencat.common.arrays import Floats, Integers
from owencat.common.errors import InputError, notice, refuse, some
from owencat.io.cells import as_labels
from owencat.io.gathering import gather
from owencat.io.headers import NO_VALUE
from owencat.io.person_ids import person_id_column
from owencat.io.response_options import ResponseOptions
from owencat.io.responses import read_responses
from owencat.io.tables import Table, is_path, parse_numbers, read_table

_MEANS = ("prior mean", "mean", "mu")
_SDS = ("prior sd", "sd", "sigma")
_THETAS = ("theta", "ability", "eap", "f1")
_STANDARD_ERRORS = ("se", "sem", "standard error", "eap se", "se f1")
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
    own = as_labels(own)
    if own.has_nulls() or own.is_duplicated().any():
        repeated = own.filter(own.is_duplicated() | own.is_null()).fill_null("a blank").unique()
        raise InputError(f"{name}: each person needs one row and one id: {some(sorted(repeated))}")
    if ids is None:
        ids = pl.int_range(1, (count or 0) + 1, eager=True).cast(pl.String)
    found = as_labels(ids).replace_strict(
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
    source: Any,
    ids: pl.Series | None,
    count: int | None,
    default: ArrayLike,
    dimensions: Sequence[str] = (),
) -> tuple[Floats, Floats | None]:
    """Rows of each person's prior (mean, sd); and of their earlier (theta, se), if it has those.

    Someone without a prior gets `default`, and someone without an earlier result gets NaN. With
    several abilities, each person has a row for each, from the columns mean_NAME and so on.

    Args:
        source: a table of id, with mean and sd, or theta and se, or both. An array of people × 2,
            or of people × abilities × 2, holds priors.
        ids: the people's ids; None if they are numbered from 1.
        count: how many people; None for as many as the table has.
    """
    if dimensions and isinstance(source, np.ndarray) and source.shape[1:] == (len(dimensions), 2):
        names = [f"{figure}_{name}" for name in dimensions for figure in ("mean", "sd")]
        source = dict(zip(names, source.reshape(len(source), -1).T, strict=True))
    table, usual = read_table(source, header=None, subject="priors"), np.atleast_2d(default)
    each = _columns_of_each(table, dimensions) if dimensions else [_prior_columns(table)]
    faults: list[str] = []
    values = np.full((len(table) + 1, len(each), 4), np.nan)  # The last row is for those absent.
    for ability, columns in enumerate(each):
        for place, column in enumerate(columns):
            if column is not None:
                values[:-1, ability, place] = numbers = table.numbers(column, faults)
                rows = np.flatnonzero(numbers <= 0) if place % 2 else ()
                faults += [f"{table.place(row, column)}: an sd is above 0" for row in rows]
    refuse(table.name, faults if len(table) else ["it has no rows"])

    values = values[_rows_of(table.name, _ids(table, sum(each, ())), len(table), ids, count)]
    priors, earlier = values[..., :2], values[..., 2:]
    for ability, (mean, sd, theta, _) in enumerate(each):
        check_earlier(f"{table.name}: column {theta}", earlier[:, ability, 0], usual[ability])
        if mean is not None and sd is None:
            notice(
                f"{table.name}: there is no sd column for {mean}, so every prior has sd "
                f"{usual[ability, 1]:g}"
            )
    if unknown := int(np.isnan(values[..., ::2]).all(axis=(1, 2)).sum()):
        notice(f"{table.name}: {unknown:,} of the people have no prior here, and get the usual one")
    priors[np.isnan(priors[..., 0])] = np.nan
    priors, own = np.where(np.isnan(priors), usual, priors), slice(None) if dimensions else 0
    return priors[:, own], earlier[:, own] if any(columns[2] for columns in each) else None


def _columns_of_each(table: Table, dimensions: Sequence[str]) -> list[tuple[str | None, ...]]:
    """As `_prior_columns`, for each of several abilities. The table need not have them all."""
    each: list[tuple[str | None, ...]] = []
    for name in dimensions:
        mean, sd, theta, se = (
            table.find(*(f"{figure}_{name}" for figure in figures))
            for figures in (("prior mean", "mean"), ("prior sd", "sd"), ("theta",), ("se",))
        )
        each.append((mean, mean and sd, theta, theta and se))
    if not any(map(any, each)):
        first = dimensions[0]
        raise InputError(
            f"{table.name}: each ability has columns of its own, such as theta_{first} for earlier "
            f"results, or mean_{first} and sd_{first} for priors; it has: {some(table.columns, 20)}"
        )
    if absent := [name for name, own in zip(dimensions, each, strict=True) if not any(own)]:
        notice(f"{table.name}: there is no column for {some(absent)}, so the usual prior holds")
    return each


def stated_priors(table: Table) -> list[str]:
    """The columns of a list of people that hold priors or earlier results.

    A class list may have a column of marks named `mean`, so that name is not enough by itself.
    """
    mean, sd = table.find("prior mean", "mean"), table.find("prior sd", "sd")
    if mean and not (sd or table.find("prior mean")):
        mean = None
    theta = table.find("theta")
    columns = [mean, (mean or theta) and sd, theta, theta and table.find(*_STANDARD_ERRORS)]
    return [column for column in columns if column]


def _prior_columns(table: Table) -> tuple[str | None, ...]:
    """The columns of a prior's mean and SD, and of an earlier result's theta and SE."""
    if table.header is None:
        if len(table.columns) not in (2, 3):
            raise InputError(
                f"{table.name}: priors need the columns id, mean and sd, or mean and sd"
            )
        return (*table.columns[-2:], None, None)
    mean = table.find(*_MEANS)
    theta = table.find("theta") if mean else table.find(*_THETAS)
    if mean is None and theta is None:
        raise InputError(
            f"{table.name}: no column is named theta, for earlier results, or mean, for priors; "
            f"it has: {some(table.columns, 20)}"
        )
    if mean is None:
        return None, None, theta, table.find(*_STANDARD_ERRORS, *_SDS)
    sd = table.find(*_SDS) if theta else table.find(*_SDS, *_STANDARD_ERRORS)
    if sd is None and (variance := table.find("variance", "var")):
        raise InputError(f"{table.name}: give the standard deviation as sd, not {variance}")
    return mean, sd, theta, theta and table.find(*_STANDARD_ERRORS)


def read_background(
    source: Any, names: Sequence[str], ids: pl.Series | None, count: int
) -> pl.DataFrame:
    """These columns of a table, as text, in the order of the people. Those it lacks have nulls."""
    table = read_table(source, subject="background")
    columns = tuple(dict.fromkeys(map(table.need, names)))
    rows = _rows_of(table.name, _ids(table, columns), len(table), ids, count)
    if absent := int((rows < 0).sum()):
        notice(f"{table.name}: {absent:,} of the people have no row here, so theirs are missing")
    places = pl.Series(rows).replace(-1, None)
    return pl.DataFrame([table.text(column).gather(places) for column in columns])


def read_abilities(source: Any, dimensions: Sequence[str] = ()) -> Floats:
    """True abilities for a simulation: a list, a lone column, or a column such as theta.

    Several abilities each have a column: true_theta_NAME, theta_NAME or NAME.
    """
    if dimensions:
        table = read_table(source, header=None, subject="abilities")
        if table.header is None and len(table.columns) == len(dimensions):
            columns = list(table.columns)
        else:
            columns = [table.need(f"true_theta_{n}", f"theta_{n}", n) for n in dimensions]
        return np.column_stack([_abilities_in(table, column) for column in columns])
    if not is_path(source) and not hasattr(source, "keys") and np.ndim(source) == 1:
        source = source if isinstance(next(iter(source), 0), dict) else {"theta": source}
    table = read_table(source, header=None, subject="abilities")
    lone = len(table.columns) == 1 or (len(table.columns) == 2 and table.header is None)
    if table.header is None and len(table.columns) > 1 and len(table) == 1:
        return read_abilities(table.frame.row(0))
    column = table.columns[-1] if lone else table.need(*_ABILITIES)
    return _abilities_in(table, column)


def _abilities_in(table: Table, column: str) -> Floats:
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
        answers = gather(source, bank, ResponseOptions(skip_unknown=True), scored=False).answers
        name = answers.table.name
        refuse(name, answers.faults)
        gaps = NO_VALUE if is_path(source) else NO_VALUE | {"-1"}
        marks = np.array([-(w.casefold() in gaps) for w in answers.words], dtype=np.int8)
        items = np.array([bank.positions[item] for item in answers.item_ids], dtype=np.int32)
        items = items if answers.asked is None else items[answers.asked]
        seen = Responses(bank.ids, items, marks[answers.tokens], answers.starts, answers.people)
        seen = seen.long()
    own = None if seen.people is None else seen.people.get_column("id", default=None)
    rows = _rows_of(name, own, len(seen), ids, count)
    assert seen.starts is not None
    lengths = np.append(np.diff(seen.starts), 0)[rows]
    starts = np.concatenate([[0], np.cumsum(lengths)])
    items = seen.items[np.repeat(seen.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])]
    return Responses(bank.ids, items, np.zeros(len(items), dtype=np.int8), starts)
