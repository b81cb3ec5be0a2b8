"""From each family's estimates to a bank."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from owencat.calibration.families import Family
from owencat.calibration.setup import Layout
from owencat.cat.bank import Bank
from owencat.common.arrays import Floats
from owencat.models import partial_credit


class Estimates(NamedTuple):
    """A family's parameters on the bank's scale, in the columns that `Family.names` lists."""

    family: Family
    values: Floats
    errors: Floats | None
    """A column of NaN is left out of the bank."""


def assemble(
    ids: tuple[str, ...], layout: Layout, found: Sequence[Estimates], anchor: Bank | None
) -> Bank:
    """The anchors as they were, and every other item in the order of the responses."""
    names = list(dict.fromkeys([*(anchor.ids if anchor else ()), *ids]))
    place = {name: number for number, name in enumerate(names)}
    size = len(names)
    width = max(layout.counts.shape[1] - 1, anchor.thresholds.shape[1] if anchor else 1)
    a, c, d, b = np.zeros(size), np.zeros(size), np.ones(size), np.full((size, width), np.nan)
    models = np.full(size, partial_credit.MODEL.name, dtype=object)  # Its steps may be all 0.
    for number, name in enumerate(ids):
        if name in layout.left_out:
            b[place[name], : max(int(layout.counts[number].argmax()), 1)] = 0.0
    attributes: dict[str, Any] = {}
    if anchor:
        known = slice(len(anchor))
        a[known], c[known], d[known], b[known] = anchor.a, anchor.c, anchor.d, np.nan
        b[known, : anchor.thresholds.shape[1]] = anchor.thresholds
        models[known] = anchor.model_names
        attributes = {k: np.append(v, [""] * (size - len(v))) for k, v in anchor.attributes.items()}
    for family, values, errors in found:
        rows, steps = [place[ids[item]] for item in family.items], family.categories - 1
        a[rows], b[rows] = values[:, 0], np.nan
        b[rows, :steps] = values[:, 1 : steps + 1]
        c[rows], d[rows] = values[:, -1] if family.has_floor else 0.0, 1.0
        models[rows] = family.model.name
        for name, column in zip(family.names, () if errors is None else errors.T, strict=False):
            if not np.isnan(column).all():
                texts = attributes.setdefault(f"{name}_se", np.full(size, "", dtype=object))
                texts[rows] = [f"{error:.4g}" for error in column]
    metric = anchor.metric if anchor else 1
    return Bank(a, b, c, d, metric=metric, model=list(models), ids=names, attributes=attributes)
