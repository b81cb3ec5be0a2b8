"""From each family's estimates to a bank."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from owencat.calibration.families import Family
from owencat.calibration.setup import Layout
from owencat.cat.bank import REVERSE_WORDED, Bank
from owencat.common.arrays import Floats
from owencat.common.errors import notice, some
from owencat.models import partial_credit

_CLEARLY_NEGATIVE = -0.3  # as a slope at D = 1, in SDs of the population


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


def reverse_worded_marks(
    bank: Bank, estimated: Sequence[str]
) -> tuple[dict[str, list[str]], dict[str, int]]:
    """Name the new ratings whose slopes are clearly negative, as `with_attributes` takes marks."""
    stated = bank.abilities.populations if bank.abilities else None
    sds = np.full(bank.slopes.shape[1], bank.usual_prior.sd) if stated is None else stated[:, 1]
    is_negative = bank.slopes @ sds * float(bank.metric) < _CLEARLY_NEGATIVE
    is_new = np.isin(bank.ids, estimated)
    found = [bank.ids[n] for n in np.flatnonzero(is_new & is_negative & (bank.categories > 2))]
    if not found:
        return {}, {}
    notice(
        f"These ratings run against the others, and are used as reverse-worded: {some(found, 30)}. "
        "Their slopes are negative, so give their answers as they are. If it is really the others "
        f"that are reversed, put yes for those in a column {REVERSE_WORDED} of --questions."
    )
    return {REVERSE_WORDED: ["yes"]}, dict.fromkeys(found, 0)
