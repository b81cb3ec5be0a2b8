"""From each family's estimates to a bank."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from owencat.calibration.families import Family, NominalFamily
from owencat.calibration.setup import Layout
from owencat.cat.bank import Bank
from owencat.cat.unordered import ANSWER_COUNT
from owencat.common.arrays import Floats
from owencat.models import nominal, partial_credit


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
            is_nominal = layout.models[number] == nominal.MODEL.name
            top = layout.tops[number] if is_nominal else layout.counts[number].argmax()
            b[place[name], : max(int(top), 1)] = 0.0
    attributes: dict[str, Any] = {}
    scores = np.full((size, width + 1), np.nan)
    if anchor:
        known = slice(len(anchor))
        a[known], c[known], d[known], b[known] = anchor.a, anchor.c, anchor.d, np.nan
        b[known, : anchor.thresholds.shape[1]] = anchor.thresholds
        scores[known, : anchor.thresholds.shape[1] + 1] = anchor.category_scores
        models[known] = anchor.model_names
        attributes = {k: np.append(v, [""] * (size - len(v))) for k, v in anchor.attributes.items()}
    for family, values, errors in found:
        rows, steps = [place[ids[item]] for item in family.items], family.categories - 1
        b[rows] = scores[rows] = np.nan
        if isinstance(family, NominalFamily):
            held = nominal.from_slopes_and_intercepts(*np.hsplit(values, 2))
            a[rows], b[rows, :steps], scores[rows, : steps + 1] = held
            texts = attributes.setdefault(ANSWER_COUNT, np.full(size, "", dtype=object))
            texts[rows] = [f"{count:.0f}" for count in layout.counts[family.items].sum(axis=1)]
        else:
            a[rows], b[rows, :steps] = values[:, 0], values[:, 1 : steps + 1]
        c[rows], d[rows] = values[:, -1] if family.has_floor else 0.0, 1.0
        models[rows] = family.model.name
        for name, column in zip(family.names, () if errors is None else errors.T, strict=False):
            if not np.isnan(column).all():
                texts = attributes.setdefault(f"{name}_se", np.full(size, "", dtype=object))
                texts[rows] = [f"{error:.4g}" for error in column]
    metric = anchor.metric if anchor else 1
    return Bank(
        a,
        b,
        c,
        d,
        metric=metric,
        model=list(models),
        ids=names,
        attributes=attributes,
        category_scores=scores,
    )
