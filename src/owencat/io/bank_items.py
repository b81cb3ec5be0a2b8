"""Make a bank from the parameters in a table's rows, with every fault named by its line."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from owencat.cat.bank import (
    Bank,
    Fault,
    parameter_faults,
)
from owencat.cat.unordered import INTERCEPT, SLOPE
from owencat.common.arrays import Flags, Floats, Integers, Texts
from owencat.common.errors import InputError, refuse
from owencat.io.bank_abilities import StatedAbilities, with_stated_abilities
from owencat.io.bank_attributes import attributes_of, default_ids, item_ids
from owencat.io.bank_cells import Cells, Parameters, widened
from owencat.io.bank_columns import (
    MODEL_NAMES,
)
from owencat.io.bank_scale import metric_of, population_of
from owencat.io.formats.banks.interface import BankFormat
from owencat.models import NAMES, NOMINAL


class Items(NamedTuple):
    """A bank, where its metric came from, and the ids of the rows without parameters."""

    bank: Bank
    metric_from: str
    uncalibrated: tuple[str, ...]


def read_items(
    layout: BankFormat,
    cells: Cells,
    found: Parameters,
    abilities: StatedAbilities | None,
    stated_metric: str | None,
    keep_blank: bool,
) -> Items:
    """Check every row, and make a bank of those that are items, or list every fault."""
    table, roles = cells.table, cells.roles
    ids = item_ids(table, roles)
    blank = np.isnan(found.thresholds).all(axis=1) & (np.isnan(found.a) | ("a" not in roles))
    blank[list(cells.faulty)] = False
    unnamed = ids.is_null().to_numpy()
    cells.fault(unnamed & ~blank, "is no id: every item needs one", roles.get("id"))
    a, thresholds = np.where(blank, 0.0, found.a), _trimmed(found.thresholds, blank)
    c, d = (np.where(blank | np.isnan(v), usual, v) for v, usual in ((found.c, 0), (found.d, 1)))
    model = _models(cells, found, (~np.isnan(thresholds[:, 1:])).sum(axis=1) > 0)
    _check_asymptotes(cells, c, d)
    _note_faults(cells, parameter_faults(a, thresholds, c, d, model))
    slopes = a if cells.loadings is None else cells.loadings
    scores = _category_scores(cells, found, model)
    parameters = np.column_stack([slopes, c, d, model, thresholds, scores]).astype(
        float, copy=False
    )
    kept = _first_of_each(cells, ids, parameters, blank)
    try:
        metric, metric_from = metric_of(cells, layout, stated_metric, blank)
    except InputError as error:
        cells.faults.append(str(error))
    population = None if abilities else population_of(cells)
    refuse(table.name, cells.faults)

    uncalibrated = tuple(ids.filter(kept & blank & ~unnamed))
    kept &= ~(blank & unnamed) if keep_blank else ~blank
    if not kept.any():
        raise InputError(f"{table.name}: no row has parameters; calibrate the items first")
    kept_ids = ids.filter(kept)
    bank = Bank(
        a[kept],
        thresholds[kept],
        c[kept],
        d[kept],
        metric=metric,
        population=population,
        model=np.array(NAMES)[model[kept]] if model.any() else NAMES[0],
        ids=None if kept_ids.equals(default_ids(len(kept_ids))) else kept_ids.to_list(),
        attributes=attributes_of(cells, ids, kept),
        category_scores=scores[kept],
    )
    if abilities:
        bank = with_stated_abilities(bank, abilities, cells, np.flatnonzero(kept))
    return Items(bank, metric_from, uncalibrated)


def _category_scores(cells: Cells, found: Parameters, model: Integers) -> Floats:
    """Those of the nominal items, which must be just the rows that have nominal parameters."""
    given, column = found.category_scores, cells.roles.get("model")
    scores = widened(np.zeros((len(model), 0)), 1) if given is None else given
    has_scores, is_named = ~np.isnan(scores[:, 0]), cells.model_names() == NAMES[NOMINAL]
    is_named = (is_named | (model == NOMINAL)) & ~np.isnan(found.thresholds[:, 0])
    cause = f"needs the columns {SLOPE}0, {INTERCEPT}0, {SLOPE}1 and so on"
    cells.fault(is_named & ~has_scores, cause if column else f"a nominal item {cause}", column)
    if scores.shape[1] > 2:
        other = ~np.isnan(scores[:, 2]) & (model != NOMINAL)
        cells.fault(other, "is not the model of this row's nominal parameters", column)
    return scores


def _check_asymptotes(cells: Cells, c: Floats, d: Floats) -> None:
    """Refuse a floor or a ceiling in a row whose stated model has none."""
    if column := cells.roles.get("model"):
        names = pl.Series(cells.model_names(), dtype=pl.String)
        floorless = names.str.contains("^(rasch|[12]plm?)$").to_numpy()
        topless = floorless | names.str.contains("^3plm?$").to_numpy()
        advice = "Correct the model or the value"
        cells.fault(floorless & (c != 0), f"has no floor, but this row gives one. {advice}", column)
        cells.fault(topless & (d != 1), f"has no ceiling, but this row gives one. {advice}", column)


def _note_faults(cells: Cells, faults: Iterable[Fault]) -> None:
    """Note each cause once, with the rows whose first fault it is."""
    by_cause: dict[str, list[Fault]] = {}
    for fault in faults:
        if fault.item not in cells.faulty:
            cells.faulty.add(fault.item)
            by_cause.setdefault(fault.cause.partition(": ")[2], []).append(fault)
    for first, *others in by_cause.values():
        # A threshold that was worked out from several columns is in none of them.
        in_column = first.parameter != "b" or "b" in cells.roles
        cause = first.cause.replace(" = nan:", " has no value:")
        rows = [fault.item for fault in (first, *others)]
        cells.fault_at(rows, cause, cells.roles.get(first.parameter) if in_column else None)


def _trimmed(thresholds: Floats, blank: Flags) -> Floats:
    width = 1 + max(np.flatnonzero(~np.isnan(thresholds).all(axis=0)), default=0)
    trimmed = thresholds[:, :width].copy()
    trimmed[blank, 0] = 0.0
    return trimmed


def _models(cells: Cells, found: Parameters, stepped: Flags) -> Integers:
    """Each row's model, from its own cell, the layout, or the user. They must agree."""
    if "model" not in cells.roles and not stepped.any():
        return np.zeros(len(stepped), dtype=np.int8)
    written = cells.model_names()
    models: Texts = pl.Series(written).replace_strict(MODEL_NAMES, default="").to_numpy().copy()
    unknown = (models == "") & (written != "") & ~np.isnan(found.thresholds[:, 0])
    cells.fault(unknown, "is not a model that owencat scores", cells.roles.get("model"))
    asked = "gpcm" if cells.model == "rasch" else cells.model
    for source in (found.steps_model, asked):
        if source is not None:
            models = np.where(models == "", source, models)
    exempt = ["dichotomous", NAMES[NOMINAL]]  # `--model` is for rows that have thresholds.
    if asked and (other := stepped & (models != asked) & ~np.isin(models, exempt)).any():
        cells.faults.append(
            f"{cells.table.place(int(other.argmax()))}: --model {cells.model} contradicts the "
            f"file, by which this item is {models[other][0]}"
        )
    if (stepped & (models == "") & ~unknown).any():
        raise InputError(
            f"{cells.table.name}: items have several thresholds, and the file does not name their "
            "model. Give --model graded (graded response) or --model gpcm (partial credit)"
        )
    codes = [stepped & (models == name) for name in NAMES]
    return np.select(codes, list(range(len(NAMES)))).astype(np.int8)


def _first_of_each(cells: Cells, ids: pl.Series, parameters: Floats, blank: Flags) -> Flags:
    """Keep the first row with parameters for each id. Any repeats of it must be identical."""
    kept = np.ones(len(ids), dtype=bool)
    if ids.n_unique() == len(ids):
        return kept
    repeats = np.flatnonzero((ids.is_duplicated() & ids.is_not_null()).to_numpy())
    repeats = repeats[np.argsort(blank[repeats], kind="stable")]
    firsts: dict[str, int] = {}
    for row, name in zip(repeats.tolist(), ids.gather(repeats), strict=True):
        first = firsts.setdefault(name, row)
        kept[row] = first == row
        if not blank[row] and not np.array_equal(parameters[first], parameters[row], True):
            cells.faults.append(
                f"{cells.table.place(row)}: {name!r:.60} is also on {cells.table.place(first)}, "
                "with different parameters; rename one, or pick rows with --where COLUMN=VALUE"
            )
    return kept
