"""The tables `item`, `item_irt` and `xsi` of a model that was fitted with R's TAM."""

import re
from collections import Counter

import numpy as np
import polars as pl

from owencat.common.errors import InputError
from owencat.io.bank_cells import Cells, Parameters, lacking, steps_or_single
from owencat.io.bank_columns import id_column, numbered
from owencat.io.bank_lookalikes import check_for_summaries
from owencat.io.formats.banks.interface import BankFormat, BankSource
from owencat.io.headers import ROW_NAMES, fold
from owencat.io.tables import Table, parse_numbers

_COLUMNS = {
    "sum#": r"axsicat\d+",
    "score#": r"bcat([2-9]|\d\d)dim0?1",
    "a2": "bcat1dim0?2",
    "c": "guess",
    "a": "alpha|bcat1dim0?1",
    "b": "beta|xsi",
    "tau#": r"taucat\d+",
    "b#": r"xsicat\d+",
}
# In `xsi`, q1_Cat2 is a step of q1. q1_step2 is added to q1's location, and Cat2 to every item's.
_LABEL = re.compile(r"(?s)(?P<item>.+)_(?P<kind>Cat|step)(?P<step>\d\d?)|Cat(?P<shared>\d\d?)")
_FACET = re.compile(r"step\d+|rater.*|.+-rater.*|.+:(step|rater).*|(step|rater).*:.+")


def _recognises(source: BankSource) -> bool:
    if source.has("axsicat1") or source.has("xsi") or source.has("alpha", "beta", "taucat1"):
        return True
    # Many programs write alpha and beta, so only R's own saving of `item_irt` is certain.
    first, *rest = source.table.header or [""]
    saved = bool(ROW_NAMES.fullmatch(first)) and list(map(fold, rest)) == ["item", "alpha", "beta"]
    return (saved or source.named) and source.has("alpha", "beta")


def _tabulate(source: BankSource) -> Table:
    """Gather the rows of `xsi`, which has one for each parameter, into one for each item."""
    table = source.table
    worded = (column for column in table.columns if parse_numbers(table.text(column))[1].all())
    column = table.find("xsi.label", "parameter") or id_column(table, ()) or next(worded, None)
    if column is None and source.has("xsi") and not (source.named or source.has("axsicat1")):
        raise InputError(
            f"{table.name}: TAM's xsi has lost its row names, which tell steps from items. Save it "
            "with them, or give --format tam if every item is dichotomous"
        )
    labels = table.text(column).fill_null("").to_list() if column else []
    if (table.find("facet") and source.has("xsi")) or any(map(_FACET.fullmatch, labels)):
        evidence = "these are the effects of facets such as raters"
        raise lacking(table.name, "many-facet", evidence)
    if not source.has("xsi") or not any(map(_LABEL.fullmatch, labels)):
        return table
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"{table.name}: {repeated[0]!r} is on more than one row")
    xsi = table.numbers(table.need("xsi"))
    check_for_summaries(table, pl.Series(labels), [xsi])
    # An item's parameters are listed by kind and number. The shared ones are under no item.
    values: dict[str, dict[str, dict[int, float]]] = {}
    lines: dict[str, int] = {}
    for label, value, line in zip(labels, xsi, table.lines, strict=True):
        parts = _LABEL.fullmatch(label)
        item = (parts["item"] or "") if parts else label
        kind = (parts["kind"] or "step") if parts else "location"
        number = int(parts["step"] or parts["shared"]) if parts else 1
        values.setdefault(item, {}).setdefault(kind, {})[number] = value
        lines.setdefault(item, line)
    shared = values.pop("", {}).get("step", {})
    records = [
        {"item": item} | {f"xsi.Cat{n}": repr(float(b)) for n, b in _steps(own, shared).items()}
        for item, own in values.items()
    ]
    frame = pl.DataFrame(records or {"item": []}, infer_schema_length=None)
    return table.with_frame(frame, np.array([lines[item] for item in values], dtype=np.int64))


def _steps(own: dict[str, dict[int, float]], shared: dict[int, float]) -> dict[int, float]:
    if "Cat" in own:
        return own["Cat"]
    # TAM leaves out the last of an item's deviations, because they add up to 0.
    deviations = own.get("step", shared)
    deviations = deviations | {max(deviations, default=0) + 1: -sum(deviations.values())}
    location = own.get("location", {}).get(1, np.nan)
    return {number: location + deviation for number, deviation in deviations.items()}


def _read(cells: Cells) -> Parameters:
    cells.check_one_dimension()
    if "sum1" in cells.roles:
        return _item(cells)
    b = cells.numbers("b")
    steps = cells.steps("b") if numbered(cells.roles, "b") else b[:, None] + cells.steps("tau")
    found = cells.parameters(cells.numbers("a", 1.0), steps_or_single(b, steps), "gpcm")
    if "a" in cells.roles:
        found.remark = "`item_irt` leaves out floors and the slopes of categories; `item` has them"
    elif cells.model != "rasch":
        found.remark = (
            "`xsi` has no slopes, so each is 1. If TAM estimated them, save `item` instead"
        )
    return found


def _item(cells: Cells) -> Parameters:
    """Read `item`, in which the logit of category k against category 0 is B·θ − AXsi."""
    if "a" not in cells.roles:
        raise InputError(f"{cells.table.name}: TAM's slopes, in column B.Cat1.Dim1, are missing")
    sums, scores = cells.numbered("sum"), cells.numbered("score")
    a = scores[:, 0] = cells.numbers("a")
    width = min(sums.shape[1], scores.shape[1])
    # The scores of a partial credit item are a, 2a, 3a…, up to the rounding of a printed table.
    categories = np.arange(1, width + 1)
    uneven = np.abs(scores[:, :width] - a[:, None] * categories) > 0.006 * (categories + 1)
    found = cells.from_intercepts(a, -np.diff(sums, axis=1, prepend=0), "gpcm")
    given = ~np.isnan(sums[:, :width])
    if not (nominal := (uneven & given).any(axis=1)[:, None]).any():
        return found
    both = np.where(given, scores[:, :width], np.nan), -sums[:, :width]
    slopes, intercepts = (np.where(nominal, np.pad(v, ((0, 0), (1, 0))), np.nan) for v in both)
    return cells.with_nominal(found, slopes, intercepts)


FORMAT = BankFormat(
    "tam", "TAM", _recognises, _COLUMNS, _read, _tabulate, "xsiitem|estguess|sexsi", metric=1.0
)
