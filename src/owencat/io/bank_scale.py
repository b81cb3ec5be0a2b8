"""The scale that a bank's parameters are on: its metric and its population."""

from collections.abc import Mapping

import numpy as np

from owencat.cat.bank import (
    METRIC_ADVICE,
    Metric,
    parse_metric,
)
from owencat.common.arrays import Flags, Floats
from owencat.common.errors import InputError, some
from owencat.io.bank_cells import Cells
from owencat.io.bank_columns import (
    POPULATION_COLUMNS,
)
from owencat.io.formats.banks.interface import BankFormat


def agreed_metric(source: str, metric: Metric, stated: str | None) -> Metric:
    """A source's own metric, which the one that the user stated must not contradict."""
    if stated is not None and parse_metric(stated) != metric:
        shown = metric if metric == "normal" else f"{metric:g}"
        raise InputError(f"--metric {stated} contradicts {source}, whose metric is {shown}")
    return metric


def metric_of(
    cells: Cells, layout: BankFormat, stated: str | None, blank: Flags
) -> tuple[Metric, str]:
    """The metric, and where it came from. Rows that are `blank` have no parameters."""
    if column := cells.roles.get("metric"):
        cells.used.add(column)
        written = cells.table.text(column).filter(~blank).drop_nulls().unique(maintain_order=True)
        metrics = {parse_metric(value.replace(",", ".")) for value in written}
        if len(metrics) > 1:
            raise InputError(f"column {column}: a bank has one metric, not {some(list(written))}")
        if metrics:
            return agreed_metric(f"column {column}", metrics.pop(), stated), f"column {column}"
    if layout.metric is not None:
        source = f"the {layout.title} layout"
        return agreed_metric(source, layout.metric, stated), source
    if stated is not None:
        return parse_metric(stated), "--metric"
    if layout.usual_metric is not None:
        return layout.usual_metric, f"the {layout.title} convention"
    if blank.all():
        return 1.0, "no parameters"
    raise InputError(f"the file does not state its metric, which is never guessed. {METRIC_ADVICE}")


def population_of(
    cells: Cells, abilities: Mapping[str, Flags] | None = None
) -> list[float] | list[list[float]] | None:
    """The mean and SD that the table states. Rows that were added by hand may leave them blank.

    Args:
        abilities: the rows of each ability of a battery, which may have its own population.
    """
    table = cells.table
    columns = [column for column in map(table.find, POPULATION_COLUMNS) if column]
    if len(columns) < len(POPULATION_COLUMNS):
        if columns and table.text(columns[0]).count():
            cells.faults.append(
                f"a population needs both {' and '.join(POPULATION_COLUMNS)}, and the bank has "
                f"only {columns[0]}. Add the other column, or delete this one"
            )
        return None
    cells.used.update(columns)
    values = np.column_stack([table.numbers(column, cells.faults) for column in columns])
    if (shared := _one_population(values)) or np.isnan(values).all():
        return shared or None
    each = {name: _one_population(values[rows]) for name, rows in (abilities or {}).items()}
    if each and all(each.values()):
        return list(each.values())
    faulty = some([name for name, population in each.items() if not population])
    whose = f"each ability has one population, so for {faulty}" if each else ""
    cells.faults.append(
        f"columns {some(columns)}: {whose or 'a bank has one population, so'} they must hold one "
        "mean and one SD above 0. Items from separate calibrations need `owencat link --merge`"
    )
    return None


def _one_population(rows: Floats) -> list[float]:
    """The mean and SD on which the rows agree, or nothing."""
    means, sds = (np.unique(values[~np.isnan(values)]) for values in rows.T)
    return [means[0], sds[0]] if len(means) == len(sds) == 1 and sds[0] > 0 else []
