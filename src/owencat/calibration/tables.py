"""A calibration's and a link's results as tables, for the terminal and the report alike."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from owencat.calibration.linking import Link
from owencat.cat.bank import Bank
from owencat.cat.merging import standard_errors
from owencat.cat.unordered import parameter_columns
from owencat.common.display import Number, Table, figure
from owencat.diagnostics.checks import Diagnostics
from owencat.models import NOMINAL

ROWS_SHOWN = 20
"""In the terminal or a notebook."""
_HEADINGS = {
    "own_reliability": "from its own items",
    "rest_r": "item-rest r",
    "s_x2": "S-X2",
    "s_x2_df": "df",
    "s_x2_p": "S-X2 p",
    "rmsd": "RMSD",
    "q3": "Q3",
    "ets": "ETS class",
    "chi2": "chi-square",
    "delta_se": "SE",
    "delta_low": "delta, low half",
    "delta_high": "delta, high half",
    "crossing_p": "trend p",
}


def frame_table(title: str, frame: pl.DataFrame, most: int, note: str = "") -> Table:
    """The first rows of a frame. The title says if there are more."""
    if len(frame) > most:
        title += f" (the first {most:,} of {len(frame):,})"
    marks = [
        pl.when(name).then(pl.lit("yes")).otherwise(pl.lit("")).alias(name)
        for name, kind in frame.schema.items()
        if kind == pl.Boolean
    ]
    header = [_HEADINGS.get(name, name.replace("_", " ")) for name in frame.columns]
    return Table(title, header, frame.head(most).with_columns(marks).rows(), note)


def ability_table(diagnostics: Diagnostics) -> Table:
    """Each of several abilities' reliability. It has no rows for a bank of one ability."""
    if (frame := diagnostics.abilities) is None:
        return Table("", None, [])
    frame = frame.select(column for column in frame if column.count())
    return frame_table("Each ability's reliability", frame, len(frame))


def parameter_table(bank: Bank, ids: Sequence[str], most: int) -> Table:
    """These items' parameters, with their standard errors. There may be no items."""
    if not ids:
        return Table("", None, [])
    bank = bank.subset([bank.positions[name] for name in ids])
    ordered = bank.model != NOMINAL
    steps = int(bank.categories[ordered].max(initial=1)) - 1
    columns = {"a": np.where(ordered, bank.a, np.nan)} if ordered.any() else {}
    abilities, homes = bank.abilities, {}
    if abilities and abilities.attribute:
        homes = {"ability": np.array(abilities.names)[abilities.home_of].tolist()}
    elif abilities:
        slopes = np.where(bank.slopes == 0, np.nan, bank.slopes).T
        columns = {f"a_{name}": own for name, own in zip(abilities.names, slopes, strict=True)}
    if (bank.categories == 2).any():
        columns["b"] = np.where(bank.categories == 2, bank.b, np.nan)
    if bank.c.any():
        columns["c"] = np.where(bank.categories == 2, bank.c, np.nan)
    stepped = ordered & (bank.categories > 2)
    for step in range(steps if steps > 1 else 0):
        columns[f"b{step + 1}"] = np.where(stepped, bank.thresholds[:, step], np.nan)
    columns |= parameter_columns(bank)
    cells = []
    for name, values in columns.items():
        errors = [se if se > 0 else None for se in standard_errors(bank, name)[:most]]
        cells.append([Number(v, ".2f", se) for v, se in zip(values[:most], errors, strict=False)])
    more = f" (the first {most:,} of {len(bank):,})" if len(bank) > most else ""
    rows = list(zip(bank.ids, *homes.values(), *cells, strict=False))
    header = ["item", *homes, *(name.removeprefix("nominal_") for name in columns)]
    return Table(f"Parameters and standard errors{more}", header, rows, digits=2)


def link_table(title: str, link: Link) -> Table:
    """The constants of a link."""
    facts = {
        "Method": link.options.method,
        "Anchors used": f"{link.anchors['used'].sum():,} of {len(link.anchors):,}",
        "Drifted": figure(len(link.drifted)),
        "Theta on the base's scale": f"{link.slope:.4f} x theta {link.intercept:+z.4f}",
        "SE of the slope, the intercept": f"{link.slope_se:.4f}, {link.intercept_se:.4f}",
    }
    return Table(title, None, list(facts.items()))
