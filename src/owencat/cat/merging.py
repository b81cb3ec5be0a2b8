"""Banks made from others: with more items, or with more columns."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from owencat.cat.bank import Bank
from owencat.common.arrays import Floats
from owencat.common.errors import InputError
from owencat.models import NAMES

STANDARD_ERROR = re.compile(r"([ac]|b\d*)_se")


def standard_errors(bank: Bank, parameter: str) -> Floats:
    """Of each item's a, b, b1 or the like; NaN where the bank states none."""
    texts = bank.attributes.get(f"{parameter}_se", np.full(len(bank), ""))
    return pl.Series(texts.tolist(), dtype=pl.String).cast(float, strict=False).to_numpy()


def rescaled(bank: Bank, slopes: float, unit: float = 1.0, origin: float = 0.0) -> Bank:
    """Slopes times `slopes`, and thresholds at unit·b + origin. Standard errors follow,
    and so does the population."""
    attributes: dict[str, Iterable[object]] = dict(bank.attributes)
    for name in filter(STANDARD_ERROR.fullmatch, bank.attributes):
        factor = {"a": slopes, "b": unit, "c": 1.0}[name[0]]
        errors = standard_errors(bank, name.removesuffix("_se")) * factor
        attributes[name] = ["" if np.isnan(error) else f"{error:.4g}" for error in errors]
    b = bank.thresholds * unit + origin
    population = bank.population and (
        bank.population.mean * unit + origin,
        bank.population.sd * unit,
    )
    return bank.replace(a=bank.a * slopes, b=b, population=population, attributes=attributes)


def merged(base: Bank, more: Bank) -> Bank:
    """The base, and after it the items that it lacks or has no parameters for."""
    if base.metric != more.metric:
        if base.metric == "normal" or more.metric == "normal":
            raise InputError("normal ogive items and logistic ones cannot be in one bank")
        more = rescaled(more, more.metric / base.metric)
    known = {name for name, slope in zip(base.ids, base.a, strict=True) if slope}
    places = dict(base.positions) | {
        name: len(base) + place for place, name in enumerate(more.ids) if name not in known
    }
    rows, banks = list(places.values()), (base, more)
    width = max(bank.thresholds.shape[1] for bank in banks)
    steps = np.full((len(base) + len(more), width), np.nan)
    steps[: len(base), : base.thresholds.shape[1]] = base.thresholds
    steps[len(base) :, : more.thresholds.shape[1]] = more.thresholds
    a, c, d, model = (
        np.append(getattr(base, name), getattr(more, name))[rows]
        for name in ("a", "c", "d", "model")
    )
    names = [NAMES[code] for code in model]
    population = base.population
    whole = Bank(
        a, steps[rows], c, d, metric=base.metric, population=population, model=names, ids=places
    )
    for bank, skipped in ((base, set()), (more, known)):
        own = {name: n for name, n in bank.positions.items() if name not in skipped}
        whole = with_attributes(whole, bank.attributes, own)
    return whole


def with_attributes(bank: Bank, columns: Mapping[str, Any], rows: Mapping[str, int]) -> Bank:
    """The bank with these columns, from the row that each id has. A blank cell changes nothing."""
    places = np.array([rows.get(name, -1) for name in bank.ids])
    attributes = dict(bank.attributes)
    known = {name.casefold(): name for name in attributes}
    for name, values in columns.items():
        name, values = known.get(name.casefold(), name), np.append(values, "")[places]
        attributes[name] = np.where(values == "", attributes.get(name, ""), values)
    return bank.replace(attributes=attributes)
