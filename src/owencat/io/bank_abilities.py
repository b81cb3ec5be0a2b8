"""The several abilities of a bank: what its table states of them, and what the options add.

A table states them in a column `dimensions`. In a battery it names the attribute whose values are
the abilities. Otherwise it lists the abilities, each of which has a column of slopes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations
from typing import Any

import numpy as np

from owencat.cat.bank import Bank
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import InputError, refuse, some
from owencat.io.bank_cells import Cells
from owencat.io.bank_columns import (
    ATTRIBUTE_MARK,
    CORRELATIONS,
    DIMENSIONS,
    POPULATION_COLUMNS,
    column_for,
    correlation_column,
    is_like_option,
    is_named_after,
    listed_abilities,
    names_in_cell,
    stated_dimensions,
)
from owencat.io.bank_scale import population_of
from owencat.io.correlations import completed, read_correlations
from owencat.io.headers import find_name, fold
from owencat.io.tables import Table, parse_numbers

Dimensions = str | Sequence[str] | None


@dataclass
class StatedAbilities:
    """The abilities that a table has, and the columns that describe them."""

    names: list[str]
    """Those of the whole table, before any rows are left out."""
    column: str | None = None
    """In a battery: the column that names each item's ability."""
    correlations: list[str] = field(default_factory=list)
    """The columns that hold correlations."""
    populations: list[str] = field(default_factory=list)
    """The columns that hold a single ability's mean or SD."""


def stated_abilities(cells: Cells, asked: Dimensions) -> StatedAbilities | None:
    """Find a table's abilities. Their columns are then no attributes of the items."""
    table, written = cells.table, stated_dimensions(cells.whole)
    if cells.loadings is not None:
        listed, count = listed_abilities(cells.whole), cells.loadings.shape[1]
        marked = len(listed) == count
        numbered = [f"F{number + 1}" for number in range(count)]
        stated = StatedAbilities(cells.slope_names or (listed if marked else numbered))
        stated.populations = _starting(table, *POPULATION_COLUMNS)
        is_ours = marked or bool(cells.slope_names)
    else:
        marked = bool(column := written and _attribute_column(cells, written))
        if not column and isinstance(asked, str):
            column = _attribute_column(cells, asked)
        if not column:
            _check_for_lost_battery(table, written)
            return None
        whole = cells.whole if column in cells.whole.columns else table
        stated = StatedAbilities(_values(whole, column), column)
        ones = _with_ones(table, _starting(table, "correlation"))
        found = (column_for(ones, correlation_column(name)) for name in _values(table, column))
        is_ours = marked or (bool(ones) and all(found))
    if is_ours:
        stated.correlations = _starting(table, "correlation")
        stated.correlations += [c for c in table.columns if fold(c) == CORRELATIONS]
    cells.used.update(
        column for column in table.columns if marked and column.casefold() == DIMENSIONS
    )
    cells.used.update(filter(None, map(table.find, POPULATION_COLUMNS)))
    cells.used.update(stated.correlations, stated.populations)
    # A standard error stays an attribute, unless an ability's own name ends as if it were one.
    endings = tuple(f"_{name}".casefold() for name in stated.names if fold(name).endswith("se"))
    for column in (*stated.correlations, *stated.populations):
        if column.casefold().endswith("_se") and not column.casefold().endswith(endings):
            cells.used.discard(column)
    return stated


def _check_for_lost_battery(table: Table, written: str) -> None:
    """Refuse a table that has a battery's columns, but does not say what its abilities are."""
    has_column = DIMENSIONS in map(str.casefold, table.columns)
    if has_column and len(_with_ones(table, _starting(table, "correlation"))) > 1:
        cause = f"there is no such column as {written!r:.60}" if written else "its rows differ"
        raise InputError(
            f"{table.name}: column {DIMENSIONS} must name the column that holds each item's "
            f"ability, but {cause}"
        )


def _attribute_column(cells: Cells, name: str) -> str | None:
    taken = {*cells.roles.values(), *cells.used}
    free = [column for column in cells.table.columns if column not in taken]
    if marked := column_for(free, ATTRIBUTE_MARK + name):
        return marked
    column = None if is_like_option(name) else column_for(free, name)
    # A column `dimensions` that holds only its own name says nothing.
    return None if column is None or _values(cells.table, column) == [name] == [column] else column


def _values(table: Table, column: str) -> list[str]:
    """A column's distinct values, where letter case and spacing make no difference."""
    spellings: dict[str, str] = {}
    for value in table.text(column).drop_nulls().unique(maintain_order=True):
        spellings.setdefault(" ".join(value.split()).casefold(), value)
    return list(spellings.values())


def _starting(table: Table, *prefixes: str) -> list[str]:
    """The columns that are named by one of these prefixes, and then by an ability."""
    return [column for column in table.columns if is_named_after(column, *prefixes)]


def _with_ones(table: Table, columns: list[str]) -> list[str]:
    return [column for column in columns if (parse_numbers(table.text(column))[0] == 1).any()]


def with_stated_abilities(
    bank: Bank, stated: StatedAbilities, cells: Cells, rows: Integers
) -> Bank:
    """Give its abilities to a bank that was read from these rows as if it had only one."""
    if stated.column is not None:
        bank, population, correlations = _battery(bank, stated, cells, rows)
    else:
        assert cells.loadings is not None
        slopes = np.where(bank.a[:, None] == 0, 0.0, cells.loadings[rows])
        if not (measured := np.flatnonzero(slopes.any(axis=0)).tolist()):
            return bank
        names = [stated.names[place] for place in measured]
        bank = bank.replace(a=slopes[:, measured], dimensions=names)
        population = _populations_by_column(cells, stated, names) or population_of(cells)
        correlations = _correlations_by_pair(cells, stated, names)
    if column := column_for(stated.correlations, CORRELATIONS):
        if correlations is not None:
            cells.faults.append(f"column {column} repeats the other correlations; delete it")
        correlations = np.full((len(bank.dimensions),) * 2, _one_value(cells, column))
        np.fill_diagonal(correlations, 1)
    refuse(cells.table.name, cells.faults)
    if correlations is not None:
        correlations = completed(cells.table.name, correlations, bank.dimensions)
    return bank.replace(population=population, correlations=correlations)


def _battery(
    bank: Bank, stated: StatedAbilities, cells: Cells, rows: Integers
) -> tuple[Bank, Any, Floats | None]:
    """The battery, its populations and its correlations. Each row speaks for its own ability."""
    assert stated.column is not None
    attribute = stated.column.removeprefix(ATTRIBUTE_MARK)
    written = cells.table.text(stated.column).fill_null("").gather(rows).to_numpy()
    if (joined := (written != bank.attributes[attribute]) & (written != "")).any():
        raise InputError(
            f"{cells.table.name}: {some([bank.id_of(n) for n in np.flatnonzero(joined)])} must "
            f"have one {attribute} each, to say which ability they measure, but their rows differ"
        )
    bank = bank.replace(dimensions=attribute)
    assert bank.abilities is not None
    ability_of = np.full(len(cells.table), -1)
    ability_of[rows] = np.where(written == "", -1, bank.abilities.direction_of)
    groups = {name: ability_of == place for place, name in enumerate(bank.dimensions)}
    matrix = np.full((len(groups),) * 2, np.nan)
    for place, name in enumerate(groups):
        if column := column_for(stated.correlations, correlation_column(name)):
            values = cells.table.numbers(column, cells.faults)
            for other, (whose, own) in enumerate(groups.items()):
                matrix[other, place] = _agreed(cells, column, values, own, f" of {whose}")
    stated_any = [c for c in stated.correlations if c in cells.used and fold(c) != CORRELATIONS]
    is_given = any(cells.table.text(column).count() for column in stated_any)
    return bank, population_of(cells, groups), matrix if is_given else None


def _agreed(cells: Cells, column: str, values: Floats, rows: Flags, whose: str = "") -> float:
    """The value on which these rows agree, or NaN. Rows that were added by hand may be blank."""
    given = np.flatnonzero(rows & ~np.isnan(values))
    if not len(given):
        return np.nan
    if len(others := given[values[given] != values[given[0]]]):
        cells.faults.append(
            f"{cells.table.place(others[0], column)}: {values[others[0]]:g} differs from the "
            f"{values[given[0]]:g} on {cells.table.place(given[0])}; all rows{whose} must agree"
        )
    return float(values[given[0]])


def _one_value(cells: Cells, column: str) -> float:
    values = cells.table.numbers(column, cells.faults)
    return _agreed(cells, column, values, np.ones(len(values), dtype=bool))


def _populations_by_column(
    cells: Cells, stated: StatedAbilities, names: list[str]
) -> list[list[float]] | None:
    if not cells.used.intersection(stated.populations):
        return None
    wanted = [f"{prefix}_{name}" for name in names for prefix in POPULATION_COLUMNS]
    columns = (column_for(stated.populations, name) for name in wanted)
    values = [_one_value(cells, column) if column else np.nan for column in columns]
    if absent := [name for name, value in zip(wanted, values, strict=True) if np.isnan(value)]:
        cells.faults.append(f"every ability needs a mean and an SD, so give {some(absent)} too")
    return [values[start : start + 2] for start in range(0, len(values), 2)]


def _correlations_by_pair(cells: Cells, stated: StatedAbilities, names: list[str]) -> Floats | None:
    columns = [c for c in stated.correlations if c in cells.used and fold(c) != CORRELATIONS]
    if not columns:
        return None
    matrix, exact = np.full((len(names),) * 2, np.nan), set(columns)
    for (row, first), (other, second) in combinations(enumerate(names), 2):
        wanted = [correlation_column(*pair) for pair in permutations((first, second))]
        found = [name if name in exact else None for name in wanted]
        found = found if any(found) else [column_for(columns, name) for name in wanted]
        values = (_one_value(cells, column) if column else np.nan for column in found)
        matrix[row, other], matrix[other, row] = values
    return matrix


def with_abilities(
    bank: Bank,
    dimensions: Dimensions,
    correlations: object,
    stated: StatedAbilities | None = None,
    encoding: str | None = None,
) -> Bank:
    """The bank with the abilities and the correlations that the options give."""
    every = stated.names if stated else list(bank.dimensions)
    if dimensions is not None:
        bank, every = _with_dimensions(bank, dimensions, every)
    if correlations is None:
        return bank
    if bank.abilities is None:
        raise InputError(
            "correlations are those of several abilities, and this bank measures one. Give "
            "--dimensions the attribute that names each item's ability"
        )
    has_slopes = bank.abilities.slopes is not None
    matrix = read_correlations(correlations, bank.dimensions, every, has_slopes, encoding)
    return bank.replace(correlations=matrix)


def _with_dimensions(
    bank: Bank, dimensions: str | Sequence[str], every: list[str]
) -> tuple[Bank, list[str]]:
    """The bank, and the names that all the abilities of its table then have."""
    abilities, names = bank.abilities, named_dimensions(dimensions)
    attribute = dimensions if isinstance(dimensions, str) else names[0] if len(names) == 1 else ""
    attribute = column_for(list(bank.attributes), attribute) or attribute
    if abilities is not None and abilities.slopes is not None:
        if attribute in bank.attributes and len(every) > 1:
            bank = _as_battery(bank, attribute)
            return bank, list(bank.dimensions)
        return _renamed(bank, names, every)
    if not attribute:
        raise InputError(
            f"dimensions lists {some(names) or 'no names'}, but the bank's items have one slope "
            "each. Give it the attribute that names each item's ability"
        )
    if abilities is not None and abilities.attribute is not None:
        if abilities.attribute.casefold() == attribute.casefold():
            return bank, every
        bank = bank.replace(dimensions=None, population=None, correlations=None)
    bank = bank.replace(dimensions=attribute)
    return bank, list(bank.dimensions)


def named_dimensions(dimensions: Dimensions) -> list[str]:
    """The option as a list of names."""
    if isinstance(dimensions, str):
        return names_in_cell(dimensions.replace(",", "|"))
    return list(dimensions or ())


def _renamed(bank: Bank, names: list[str], every: list[str]) -> tuple[Bank, list[str]]:
    """Name the columns of slopes in order. Names that they have already stay with their columns."""
    places = [find_name(name, every) for name in names]
    if None not in places and {every[p or 0] for p in places} >= set(bank.dimensions):
        return bank, every
    old = every if len(names) == len(every) else list(bank.dimensions)
    if len(names) != len(old):
        raise InputError(
            f"the bank's items have slopes on {len(old)} abilities ({some(old)}), so dimensions "
            f"must list {len(old)} names for them, not {some(names) or 'none'}"
        )
    new = dict(zip(old, names, strict=True))
    every = [new.get(name, name) for name in every]
    return bank.replace(dimensions=[new[name] for name in bank.dimensions]), every


def _as_battery(bank: Bank, attribute: str) -> Bank:
    """Name the abilities by an attribute that groups the items just as their slopes do."""
    plain = bank.replace(a=bank.a, dimensions=attribute, population=None, correlations=None)
    old, new = bank.abilities, plain.abilities
    assert old is not None
    assert new is not None
    pairs = np.unique(np.column_stack([new.home_of, old.home_of])[bank.a != 0], axis=0)
    if not old.is_battery or not len(pairs) == len(old) == len(new):
        raise InputError(
            f"dimensions cannot be the attribute {attribute}, since the items' slopes say that "
            "they measure other abilities. Leave it out, or list names for those"
        )
    order, stated = pairs[:, 1], old.stated_correlations
    return plain.replace(
        population=None if old.populations is None else old.populations[order],
        correlations=None if stated is None else stated[np.ix_(order, order)],
    )
