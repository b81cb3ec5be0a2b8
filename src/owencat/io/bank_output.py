"""A bank as a table: in our own layout, in catR's or in R mirt's."""

from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from owencat.cat.abilities import Abilities
from owencat.cat.bank import Bank
from owencat.cat.unordered import has_nominal, parameter_columns, slopes_and_intercepts
from owencat.common.argument_types import FilePath
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, notice, some
from owencat.io.bank_columns import (
    ATTRIBUTE_MARK,
    CORRELATIONS,
    DIMENSIONS,
    POPULATION_COLUMNS,
    STEMS,
    cell_of_names,
    correlation_column,
    is_like_option,
    is_named_after,
)
from owencat.io.bank_leftovers import may_be_misread
from owencat.io.headers import fold
from owencat.io.output import write_table
from owencat.models import (
    DICHOTOMOUS,
    MODELS,
    NAMES,
    NOMINAL,
    dichotomous,
    graded,
    nominal,
    partial_credit,
)

_PARTIAL_CREDIT = MODELS.index(partial_credit.MODEL)
_IN_OTHER_LAYOUTS = {model.MODEL.name for model in (dichotomous, graded, partial_credit, nominal)}
_Columns = dict[str, Floats | pl.Series]


def _numbered(prefix: str, values: Floats, start: int = 1) -> _Columns:
    return {f"{prefix}{number}": column for number, column in enumerate(values.T, start)}


def _steps(bank: Bank) -> Floats:
    return bank.thresholds[:, : bank.categories.max() - 1]


def _metric(bank: Bank, metric: object) -> _Columns:
    return {"metric": pl.repeat(metric, len(bank), eager=True)}  # type: ignore[call-overload]


def _logistic_slopes(bank: Bank, layout: str) -> Floats:
    """Slopes for D = 1, which the other programs assume."""
    if bank.metric == "normal":
        raise InputError(f"{layout} has logistic curves only, and this bank's metric is normal")
    if others := bank.model_counts.keys() - _IN_OTHER_LAYOUTS:
        raise InputError(f"owencat cannot write {' or '.join(others)} items in the {layout} layout")
    return bank.logistic_slopes


def _owencat(bank: Bank) -> _Columns:
    binary, ordered = bank.model == DICHOTOMOUS, bank.model != NOMINAL
    columns: _Columns = {"id": pl.Series(bank.ids)}
    if bank.abilities is not None and bank.abilities.slopes is not None:
        columns |= {f"a_{name}": a for name, a in zip(bank.dimensions, bank.slopes.T, strict=True)}
    elif ordered.any():
        columns["a"] = np.where(ordered, bank.a, np.nan)
    if binary.any():
        columns |= {"b": np.where(binary, bank.b, np.nan), "c": np.where(binary, bank.c, np.nan)}
    if (bank.d < 1).any():
        columns["d"] = np.where(binary, bank.d, np.nan)
    if (stepped := ordered & ~binary).any():
        steps = bank.thresholds[:, : bank.categories[stepped].max() - 1]
        columns |= _numbered("b", np.where(stepped[:, None], steps, np.nan))
    if not ordered.all():
        columns |= parameter_columns(bank)
    if not binary.all():
        columns["model"] = pl.Series(NAMES).gather(bank.model)
    return columns | _metric(bank, bank.metric)


def _against_the_first(bank: Bank, a: Floats) -> tuple[Floats, Floats]:
    """The slopes and intercepts at D = 1 of nominal and dichotomous items, less category 0's."""
    slopes, intercepts = ((v - v[:, :1]) * float(bank.metric) for v in slopes_and_intercepts(bank))
    binary = bank.model == DICHOTOMOUS
    slopes[binary, 1], intercepts[binary, 1] = a[binary], -(a * bank.b)[binary]
    return slopes, intercepts


def _catr(bank: Bank) -> _Columns:
    """catR takes columns by position: the first four if dichotomous, and otherwise all of them."""
    if len(bank.dimensions) > 1:
        raise InputError(
            f"a catR bank measures one ability, and this one measures {some(bank.dimensions)}. "
            "The mirt layout can hold them all"
        )
    a, models = _logistic_slopes(bank, "catR"), set(bank.model.tolist()) - {DICHOTOMOUS}
    if not models:
        return {
            "a": a,
            "b": bank.b,
            "c": bank.c,
            "d": bank.d,
            "id": pl.Series(bank.ids),
            **_metric(bank, 1),
        }
    if len(models) > 1 or (bank.c > 0).any() or (bank.d < 1).any():
        raise InputError(
            "a catR bank has one model, so it cannot hold this mixture of "
            f"{' and '.join(bank.model_counts)} items; the mirt layout can"
        )
    if has_nominal(bank):
        slopes, intercepts = _against_the_first(bank, a)
        return {
            f"{name}{category}": values[:, category]
            for category in range(1, slopes.shape[1])
            for name, values in (("alpha", slopes), ("c", intercepts))
        }
    steps = _numbered("deltaj" if _PARTIAL_CREDIT in models else "betaj", _steps(bank))
    return {"alphaj": a, **steps}


def _mirt(bank: Bank) -> _Columns:
    a, binary, credit = (
        _logistic_slopes(bank, "mirt"),
        bank.model == DICHOTOMOUS,
        bank.model == _PARTIAL_CREDIT,
    )
    intercepts = -a[:, None] * _steps(bank) + 0.0
    intercepts[credit] = np.cumsum(intercepts[credit], axis=1)
    if (own := bank.model == NOMINAL).any():
        intercepts[own] = _against_the_first(bank, a)[1][own, 1:]
        credit |= own
    columns: _Columns = {"id": pl.Series(bank.ids)}
    columns |= _numbered("a", bank.slopes * float(bank.metric))
    if binary.any():
        plain = {"d": intercepts[:, 0], "g": bank.c, "u": bank.d}
        columns |= {name: np.where(binary, values, np.nan) for name, values in plain.items()}
    if credit.any():
        weights = bank.category_scores[:, : bank.categories[credit].max()]
        columns |= _numbered("ak", np.where(credit[:, None], weights, np.nan), 0)
        columns["d0"] = np.where(credit, 0.0, np.nan)
    if not binary.all():
        columns |= _numbered("d", np.where(binary[:, None], np.nan, intercepts))
    return columns


def _battery(bank: Bank, abilities: Abilities) -> _Columns:
    """Each row states its own ability, so that rows can be sorted and deleted."""
    columns: _Columns = {DIMENSIONS: pl.repeat(abilities.attribute, len(bank), eager=True)}
    named = np.array([bool(value.strip()) for value in bank.attribute(abilities.attribute or "")])
    for names, values in (
        (POPULATION_COLUMNS, abilities.populations),
        (map(correlation_column, abilities.names), abilities.stated_correlations),
    ):
        if values is not None:
            rows = np.where(named[:, None], values[abilities.direction_of], np.nan)
            columns |= dict(zip(names, rows.T, strict=True))
    return columns


def ability_cells(
    names: Sequence[str], populations: Floats | None, correlations: Floats | None
) -> dict[str, str | float]:
    """What every row says of the abilities, where each has a column of slopes."""
    cells: dict[str, str | float] = {DIMENSIONS: cell_of_names(names)}
    if populations is not None and (populations == populations[0]).all():
        cells |= zip(POPULATION_COLUMNS, populations[0].tolist(), strict=True)
    elif populations is not None:
        for name, row in zip(names, populations.tolist(), strict=True):
            cells |= zip((f"{column}_{name}" for column in POPULATION_COLUMNS), row, strict=True)
    if correlations is not None:
        values = correlations[np.triu_indices(len(names), 1)].tolist()
        pairs = [correlation_column(*pair) for pair in combinations(names, 2)]
        if len(set(values)) < 2:
            cells[CORRELATIONS] = values[0] if values else 0.0
        elif len(set(pairs)) < len(pairs):
            raise InputError(f"the names {some(names)} run together in pairs; rename one ability")
        else:
            cells |= zip(pairs, values, strict=True)
    return cells


def _may_state_abilities(bank: Bank, name: str) -> bool:
    """Whether a reader could take this attribute for a statement about the abilities."""
    if name.casefold() == DIMENSIONS:
        return bank.abilities is not None or len(set(bank.attributes[name]) - {""}) == 1
    if bank.abilities is None:
        return False
    if name.casefold() == (bank.abilities.attribute or "").casefold() and is_like_option(name):
        return True
    like = is_named_after(name, "a", "correlation", *POPULATION_COLUMNS)
    return (like and not name.endswith("_se")) or fold(name) == CORRELATIONS


LAYOUTS: dict[str, Callable[[Bank], _Columns]] = {"owencat": _owencat, "catR": _catr, "mirt": _mirt}


def bank_frame(bank: Bank, layout: str = "owencat") -> pl.DataFrame:
    """Tabulate each item's id, parameters in this layout, population and attributes."""
    by_folded = {name.lower(): columns for name, columns in LAYOUTS.items()}
    if layout.lower() not in by_folded:
        raise InputError(f"the layout is one of {', '.join(LAYOUTS)}, not {layout!r}")
    columns = by_folded[layout.lower()](bank)
    if "id" not in columns:
        notice(
            "catR takes every column of a polytomous bank for a parameter, so the ids, attributes "
            "and population are not written. The rows are in the bank's order."
        )
        return pl.DataFrame(columns).fill_nan(None)
    is_ours = layout.lower() == "owencat"
    abilities = bank.abilities if is_ours or len(bank.dimensions) > 1 else None
    if abilities is None:
        for name, value in zip(POPULATION_COLUMNS, bank.population or (), strict=False):
            columns[name] = np.full(len(bank), value)
    elif is_ours and abilities.attribute:
        columns |= _battery(bank, abilities)
    else:
        cells = ability_cells(abilities.names, abilities.populations, abilities.stated_correlations)
        columns |= {name: pl.repeat(cell, len(bank), eager=True) for name, cell in cells.items()}
    taken = set(map(fold, columns)) if abilities else set()
    # Beside a question or a key, a reader knows that A, B and so on are options.
    asks = any(name in bank.attributes for name in (*STEMS, "key"))
    has_options = is_ours and asks and {"A", "B"} <= bank.attributes.keys()
    for name, values in bank.attributes.items():
        marked = may_be_misread(name) and not (has_options and name in ("A", "B", "C", "D", "G"))
        marked |= fold(name) in taken or _may_state_abilities(bank, name)
        text = pl.Series(values.tolist(), dtype=pl.String).replace("", None)
        columns[ATTRIBUTE_MARK + name if marked else name] = text
    return pl.DataFrame(columns).fill_nan(None)


def write_bank(
    bank: Bank, path: FilePath, layout: Literal["owencat", "catR", "mirt"] = "owencat"
) -> None:
    """Write a bank to a file that `read_bank` can read with no options.

    Args:
        path: its suffix chooses the format, which is CSV, TSV, Excel, Parquet or JSON.
        layout: the program whose columns and parameters are written. A polytomous bank for catR
            holds the parameters alone, without ids or attributes, and catR's layout holds only one
            ability.
    """
    frame = bank_frame(bank, layout)
    if Path(path).suffix.lower() == ".xlsx":
        frame = frame.with_columns(_in_full(c) for c in frame if c.dtype == pl.Float64)
    write_table(frame, path)


class _Unrounded(float):
    """XlsxWriter prints 16 digits, and a number may need 17 to be read back as itself."""

    def __format__(self, form: str) -> str:
        return repr(float(self))


def _in_full(column: pl.Series) -> pl.Series:
    cells = [None if value is None else _Unrounded(value) for value in column]
    return pl.Series(column.name, cells, dtype=pl.Object)
