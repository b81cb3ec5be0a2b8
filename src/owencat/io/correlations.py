"""The correlations of a bank's abilities, from a number, a matrix or a table."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from owencat.cat.abilities import MOST_ABILITIES, check_correlations
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, did_you_mean, notice, some
from owencat.io.cells import plain_text
from owencat.io.headers import find_name, fold, is_number, is_word
from owencat.io.tables import is_path, parse_numbers, read_table

# What R, pandas and polars call rows and columns that have no names.
_BY_NUMBER = re.compile(r"(?:V|X|column_|\[,?)?(\d+),?\]?")
_MOST_CELLS = (10 * MOST_ABILITIES) ** 2


class _Matrix(NamedTuple):
    """Numbers, with NaN for a blank, and the names of their rows and columns if they have any."""

    values: Floats
    rows: list[str]
    columns: list[str]


def read_correlations(
    source: Any,
    names: Sequence[str],
    every: Sequence[str],
    numbered: bool = False,
    encoding: str | None = None,
) -> Floats:
    """The checked correlations of the abilities with these names.

    Args:
        every: the abilities of the bank before any rows were left out, in their order.
        numbered: whether they are the columns of slopes, and so may also be called F1, F2…
    """
    if isinstance(source, str) and is_number(source.strip()):
        source = parse_numbers(pl.Series([source.strip()]))[0][0]
    if isinstance(source, bool):
        raise InputError("correlations are one number, a matrix or a table, not true or false")
    if isinstance(source, int | float | np.number):
        return check_correlations(source, names)
    subject = str(source) if is_path(source) else "correlations"
    matrix = _parsed(subject, _cells(source, encoding))
    if matrix.values.shape == (1, 1) and not matrix.rows and not matrix.columns:
        return check_correlations(matrix.values[0, 0], names)
    if numbered:
        matrix = _with_factors_named(matrix, every)
    values = _in_order(subject, _with_names(subject, matrix, names, every), names, every)
    if (np.abs(values.diagonal() - 1) > 1e-6).any():
        raise InputError(
            f"{subject}: each ability's correlation with itself must be 1. If these are "
            "covariances, turn them into correlations, as R's cov2cor does"
        )
    return completed(subject, values, names)


def completed(subject: str, values: Floats, names: Sequence[str]) -> Floats:
    """A checked matrix, from one in which each pair is given at least once."""
    values = np.where(np.isnan(values), values.T, values)
    values = np.where(np.isnan(values) & np.eye(len(names), dtype=bool), 1.0, values)
    if absent := np.argwhere(np.triu(np.isnan(values))).tolist():
        pairs = [f"{names[row]} with {names[column]}" for row, column in absent]
        raise InputError(f"{subject}: no correlation is given for {some(pairs)}")
    try:
        return check_correlations(values, names)
    except InputError as error:
        raise InputError(f"{subject}: {str(error).removeprefix('correlations: ')}") from None


def _cells(source: Any, encoding: str | None) -> list[list[str]]:
    """Every row as text, with the header if there is one."""
    if isinstance(source, Mapping) and all(isinstance(row, Mapping) for row in source.values()):
        columns = {str(name).casefold(): name for row in source.values() for name in row}
        folded = ({str(name).casefold(): r for name, r in row.items()} for row in source.values())
        listed = [[name, *map(row.get, columns)] for name, row in zip(source, folded, strict=True)]
        source = [["", *columns.values()], *listed]
    if isinstance(source, list | tuple) and all(isinstance(row, list | tuple) for row in source):
        return [[(plain_text(cell) or "").strip() for cell in row] for row in source]
    table = read_table(source, encoding=encoding, header=False, ragged=True, subject="correlations")
    if len(table) * len(table.columns) > _MOST_CELLS:
        raise InputError(f"{table.name}: it is too large to be a table of correlations")
    rows = [list(row) for row in table.frame.fill_null("").rows()]
    return [table.header, *rows] if table.header else rows


def _is_name(cell: str) -> bool:
    """Whether a cell cannot be a correlation. Papers put stars after theirs."""
    return (is_word(cell.rstrip("*")) and not cell.endswith("%")) or (
        cell.isdecimal() and cell > "1"
    )


def _parsed(subject: str, rows: list[list[str]]) -> _Matrix:
    """Tell the names from the numbers."""
    # A title or a note is words in one cell, which are no ability's name.
    named = {fold(cell) for row in rows if sum(map(bool, row)) > 1 for cell in row}
    rows = [row for row in rows if any(row) and not _is_note(row, named)]
    width = max(map(len, rows), default=0)
    grid = np.array([row + [""] * (width - len(row)) for row in rows], dtype=object)
    if not grid.size:
        raise InputError(f"{subject}: it holds no correlations")
    grid = grid[:, (grid != "").any(axis=0)]
    # pandas numbers two abilities 0 and 1, which could otherwise be correlations.
    first = [cell for cell in grid[0] if cell]
    has_header = any(map(_is_name, grid[0, 1:])) or (first == ["0", "1"] and len(grid) == 3)
    header, body = (grid[0].tolist(), grid[1:]) if has_header else ([], grid)
    labels: list[str] = []
    # Under an empty corner are the names of the rows, even if they are numbers.
    if header and not header[0] and body.shape[1] > 1:
        labels, body = body[:, 0].tolist(), body[:, 1:]
    # Each save by R or pandas can put one more column of row numbers before the names.
    while body.shape[1] > 1 and _are_names(body[:, 0].tolist(), body.shape[1]):
        labels, body = body[:, 0].tolist(), body[:, 1:]
    while header and not header[-1]:  # R's write.table puts nothing above the names of the rows.
        header.pop()
    cells = pl.Series(body.ravel().tolist(), dtype=pl.String).str.strip_chars_end("*")
    values, bad = parse_numbers(cells.replace("", None))
    if bad.any():
        raise InputError(f"{subject}: {cells[int(bad.argmax())]!r:.60} is not a correlation")
    return _Matrix(values.reshape(body.shape), labels, header[-body.shape[1] :])


def _is_note(row: list[str], named: set[str]) -> bool:
    cells = [cell for cell in row if cell]
    return len(cells) == 1 and bool(row[0]) and is_word(row[0]) and fold(row[0]) not in named


def _are_names(cells: list[str], width: int) -> bool:
    names = sum(map(_is_name, cells))
    return names > 1 or (_counts(cells) and width > len(cells)) or names == len(cells) > 0


def _counts(labels: Sequence[str]) -> bool:
    """Whether labels only count the rows or the columns."""
    numbers = [int(found[1]) if (found := _BY_NUMBER.fullmatch(text)) else -1 for text in labels]
    return any(numbers == list(range(start, start + len(labels))) for start in (0, 1))


def _with_factors_named(matrix: _Matrix, every: Sequence[str]) -> _Matrix:
    """Put the abilities' own names in place of F1, F2…, unless they have such names."""
    own = set(map(fold, every))
    factors = {f"f{n}": name for n, name in enumerate(every, 1) if f"f{n}" not in own}
    rows, columns = ([factors.get(fold(x), x) for x in labels] for labels in matrix[1:])
    return _Matrix(matrix.values, rows, columns)


def _with_names(
    subject: str, matrix: _Matrix, names: Sequence[str], every: Sequence[str]
) -> _Matrix:
    """Name the rows after the columns or the reverse, or else both after the bank's abilities."""
    rows, columns = (
        # Abilities may be called 1, 2…, and such labels are then their names.
        labels if not _counts(labels) or {*labels} <= {*every} or {*names} <= {*labels} else []
        for labels in matrix[1:]
    )
    if rows and columns:
        return matrix
    height, width = matrix.values.shape
    labels = rows or columns or list(every if height == len(every) else names)
    if not height == width == len(labels):
        raise InputError(
            f"{subject}: the correlations must be one number or {len(names)} × {len(names)}, for "
            f"{some(names, 12)}; these are {height} × {width}"
        )
    return _Matrix(matrix.values, labels, labels)


def _in_order(subject: str, matrix: _Matrix, names: Sequence[str], every: Sequence[str]) -> Floats:
    """The rows and columns of the bank's abilities, with NaN where the table has none."""
    places = []
    for labels in matrix[1:]:
        folded = [label.casefold() for label in labels]
        if twice := [label for label in labels if folded.count(label.casefold()) > 1]:
            raise InputError(f"{subject}: {twice[0]!r:.60} names more than one row or column")
        places.append([find_name(name, labels) for name in names])
    written = list(dict.fromkeys([*matrix.rows, *matrix.columns]))
    known = {own[p] for own in matrix[1:] for n in every if (p := find_name(n, own)) is not None}
    others = [label for label in written if label not in known]
    if absent := [n for n, *own in zip(names, *places, strict=True) if own == [None, None]]:
        unnamed = all(re.fullmatch(r"F\d+", name) for name in names)
        advice = ". Name the bank's abilities, in the order of its slopes, with --dimensions"
        raise InputError(
            f"{subject}: nothing is given for the ability {some(absent)}"
            f"{did_you_mean(absent[0], others)}; the names here are {some(written, 12)}"
            + advice
            * unnamed
        )
    padded = np.pad(matrix.values, (0, 1), constant_values=np.nan)
    values = padded[np.ix_(*([-1 if p is None else p for p in own] for own in places))]
    if others:
        notice(f"{subject}: the bank does not measure {some(others)}, so that is left out")
    return np.asarray(values)
