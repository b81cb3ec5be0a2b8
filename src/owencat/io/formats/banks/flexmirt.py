"""flexMIRT's -prm.txt file, restated in R mirt's columns, which mean the same."""

from dataclasses import replace

import numpy as np
import polars as pl

from owencat.cat.bank import MOST_CATEGORIES
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, refuse
from owencat.io.formats.banks import mirt
from owencat.io.formats.banks.interface import BankSource
from owencat.io.tables import Table, parse_numbers

_THREE_PL, _GRADED, _NOMINAL = 1, 2, 3


def _recognises(source: BankSource) -> bool:
    """Whether this is a flexMIRT parameter file.

    Its rows start with 1 for an item or 0 for a group, and then have a label, the group, the number
    of factors and the model.
    """
    table = source.table
    if any(map(str.isdigit, source.columns.values())):
        return False  # The user has named its columns by their numbers.
    if table.header is not None or len(table.columns) < 8 or not len(table):
        return False
    counts = (table.text(column).str.contains(r"^\d+$").all() for column in "345")
    return bool(table.text("1").is_in(["0", "1"]).all() and all(counts)) and (
        table.text("4").str.contains(r"^[1-9]\d?$").all() and not set(table.text("6")) <= {"0", "1"}
    )


def _tabulate(source: BankSource) -> Table:
    table, groups = source.table.where({"1": "1"}), _groups(source.table)
    records = []
    faults: dict[str, str] = {}
    for row, values in enumerate(_numbers(table)):
        try:
            parameters = _parameters(values)
        except ValueError as error:
            faults.setdefault(str(error), f"{table.place(row)}: {error}")
        else:
            names = {"id": table.text("2")[row], "group": table.text("3")[row]}
            cells = {name: repr(float(value)) for name, value in parameters.items()}
            records.append(names | cells | groups.get(names["group"], {}))
    refuse(table.name, list(faults.values()))
    return table.with_frame(pl.DataFrame(records, infer_schema_length=None), table.lines)


def _numbers(table: Table) -> list[Floats]:
    """Each row's numbers, from its count of factors on."""
    cells = pl.concat(table.frame.get_columns()[3:])
    return [row[~np.isnan(row)] for row in parse_numbers(cells)[0].reshape(-1, len(table)).T]


def _groups(table: Table) -> dict[str, dict[str, str]]:
    """What each normal group of several factors says of them, in owencat's columns.

    After the count of factors and a 0 come the means, and the covariances' lower triangle by rows.
    """
    groups = {}
    for kind, group, row in zip(table.text("1"), table.text("3"), _numbers(table), strict=True):
        if kind == "0" and len(row) > 1 and (size := int(row[0])) > 1:
            lower = np.tril_indices(size)
            if row[1] or len(row) != 2 + size + len(lower[0]):
                raise InputError(
                    f"{table.name}: group {group} has several factors, but its row is not their "
                    "normal means and covariances. Delete that row, and give --correlations"
                )
            covariances = np.zeros((size, size))
            covariances[lower] = covariances.T[lower] = row[2 + size :]
            names = [f"F{number + 1}" for number in range(size)]
            groups[group] = mirt.group_columns(names, row[2 : 2 + size], covariances)
    return groups


def _parameters(row: Floats) -> dict[str, float]:
    if len(row) < 5:
        raise ValueError("a flexMIRT item needs its factors, a model and its parameters")
    model, steps, values = row[1], int(np.clip(row[2], 2, MOST_CATEGORIES + 1)) - 1, row[3:]
    factors = int(row[0])
    if model == _THREE_PL and len(values) == 2 + factors:
        return _numbered("a", values[2:]) | {"d": values[1], "g": (1 + np.tanh(values[0] / 2)) / 2}
    if model == _GRADED and len(values) == steps + factors:
        return _numbered("a", values[steps:]) | _numbered("d", values[:steps])
    if model == _NOMINAL and len(values) == 2 * steps + 2 + factors:
        # The values are the contrasts' type, the scoring contrasts, the slopes, the contrasts' type
        # again, and the intercept contrasts.
        kind, scoring, slopes, other_kind, contrasts = np.split(
            values, np.cumsum([1, steps, factors, 1])
        )
        trend = _trend(steps)
        if kind[0] or other_kind[0]:
            raise ValueError("a nominal item is read only with trend contrasts")
        weights = _numbered("ak", trend @ scoring, 0)
        return _numbered("a", slopes) | weights | _numbered("d", trend @ contrasts, 0)
    raise ValueError(
        f"{len(values)} parameters do not fit flexMIRT's model {model:g} with {row[2]:g} categories"
    )


def _numbered(prefix: str, values: Floats, start: int = 1) -> dict[str, float]:
    return {f"{prefix}{number}": value for number, value in enumerate(values, start)}


def _trend(steps: int) -> Floats:
    """The linear and Fourier contrasts of Thissen, Cai and Bock's nominal model."""
    categories = np.arange(steps + 1.0)
    contrasts: Floats = np.sin(np.pi * np.outer(categories, np.arange(steps)) / steps)
    contrasts[:, 0] = categories
    return contrasts


FORMAT = replace(
    mirt.FORMAT,
    name="flexmirt",
    title="flexMIRT",
    recognises=_recognises,
    tabulate=_tabulate,
    # flexMIRT names each item's model, so nothing has to be assumed.
    read=lambda cells: replace(mirt.FORMAT.read(cells), remark=""),
)
