"""A calibration's and a link's results as tables, for the terminal and the report alike."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from owencat.calibration.diagnostics import Diagnostics
from owencat.calibration.linking import Link
from owencat.calibration.merging import standard_errors
from owencat.calibration.result import Calibration
from owencat.core.bank import Bank
from owencat.core.words import in_words
from owencat.studies.display import Number, Table, figure

ROWS_SHOWN = 20
"""In the terminal or a notebook."""
_HEADINGS = {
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


def _model(result: Calibration) -> str:
    names = dict.fromkeys(result.fit.models[item] for item in result.estimated)
    models = ", ".join(names) or "anchors only"
    return f"{models} (item priors: {result.fit.options.item_priors})"


def group_table(result: Calibration) -> Table:
    """The populations that the people were taken to come from. It has no rows if there is one."""
    header = ["Group", "People", "Mean", "SD"]
    header += ["r with the start"] * any(group.start_r is not None for group in result.groups)
    rows = [(name, round(people), *rest)[: len(header)] for name, people, *rest in result.groups]
    return Table("The groups", header, rows)


def summary_table(title: str, result: Calibration, diagnostics: Diagnostics | None) -> Table:
    """How the fit went."""
    summary, bank = result.fit.summary(), result.bank
    state = "yes" if result.converged else "NO"
    size = figure(summary["sample_size"], 0)
    sample = {} if size == figure(summary["examinees"], 0) else {"Effective sample": size}
    facts = {
        "Examinees": figure(summary["examinees"], 0),
        **sample,
        "Items": ", ".join(
            f"{count:,} {in_words('model', model)}" for model, count in bank.model_counts.items()
        ),
        "Model": _model(result),
        "Metric": f"D = {bank.metric:g}",
        "Log-likelihood": figure(result.log_likelihood),
        "AIC, BIC": f"{figure(summary['aic'], 1)}, {figure(summary['bic'], 1)}",
        "Converged": f"{state}, after {summary['iterations']:,} iterations",
        "Theta": f"mean {figure(result.mean)}, SD {figure(result.sd)}",
    }
    if diagnostics:
        facts["Reliability"] = figure(diagnostics.reliability)
        facts["Alpha"] = figure(diagnostics.alpha)
    return Table(title, None, list(facts.items()))


def parameter_table(bank: Bank, ids: Sequence[str], most: int) -> Table:
    """These items' parameters, with their standard errors. There may be no items."""
    if not ids:
        return Table("", None, [])
    bank = bank.subset([bank.positions[name] for name in ids])
    steps = int(bank.categories.max()) - 1
    columns = {"a": bank.a}
    if (bank.categories == 2).any():
        columns["b"] = np.where(bank.categories == 2, bank.b, np.nan)
    if bank.c.any():
        columns["c"] = np.where(bank.categories == 2, bank.c, np.nan)
    for step in range(steps if steps > 1 else 0):
        columns[f"b{step + 1}"] = np.where(bank.categories > 2, bank.thresholds[:, step], np.nan)
    cells = []
    for name, values in columns.items():
        errors = [se if se > 0 else None for se in standard_errors(bank, name)[:most]]
        cells.append([Number(v, ".2f", se) for v, se in zip(values[:most], errors, strict=False)])
    more = f" (the first {most:,} of {len(bank):,})" if len(bank) > most else ""
    rows = list(zip(bank.ids, *cells, strict=False))
    return Table(f"Parameters and standard errors{more}", ["item", *columns], rows, digits=2)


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
