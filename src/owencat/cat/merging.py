"""Banks made from others: with more items, or with more columns."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from owencat.cat.abilities import Abilities, place_of
from owencat.cat.bank import Bank
from owencat.cat.unordered import INTERCEPT, SLOPE
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, some
from owencat.models import NAMES

STANDARD_ERROR = re.compile(rf"([ac]|b\d*|({SLOPE}|{INTERCEPT})\d+)_se")


def standard_errors(bank: Bank, parameter: str) -> Floats:
    """Of each item's a, b, b1 or the like; NaN where the bank states none."""
    texts = bank.attributes.get(f"{parameter}_se", np.full(len(bank), ""))
    return pl.Series(texts.tolist(), dtype=pl.String).cast(float, strict=False).to_numpy()


def rescaled(bank: Bank, slopes: float, unit: float = 1.0, origin: float = 0.0) -> Bank:
    """Slopes times `slopes`, and thresholds at unit·b + origin. Standard errors follow,
    and so does the population. Several abilities all get the same unit and origin."""
    attributes: dict[str, Iterable[object]] = dict(bank.attributes)
    of_slopes = {f"a_{name}_se" for name in bank.dimensions}
    for name in (n for n in bank.attributes if STANDARD_ERROR.fullmatch(n) or n in of_slopes):
        factor = {"b": unit, "c": 1.0}.get(name[0], slopes)
        if name.startswith(INTERCEPT):  # At another origin, it needs the covariance with the slope.
            factor = np.nan if origin else slopes * unit
        errors = standard_errors(bank, name.removesuffix("_se")) * factor
        attributes[name] = ["" if np.isnan(error) else f"{error:.4g}" for error in errors]
    a, abilities = bank.a, bank.abilities
    stated = bank.population if abilities is None else abilities.populations
    population = None if stated is None else np.array(stated) * unit + [origin, 0]
    shifts: Floats | float = origin
    if abilities is not None and abilities.slopes is not None:
        # An item's thresholds lie along its own mixture of the abilities, which each move.
        a = abilities.slopes
        shifts = origin * abilities.directions.sum(axis=1)[abilities.direction_of, None]
    b = bank.thresholds * unit + shifts
    return bank.replace(a=a * slopes, b=b, population=population, attributes=attributes)


def merged(base: Bank, more: Bank) -> Bank:
    """The base, and after it the items that it lacks or has no parameters for.

    It keeps the base's abilities. New items may add one only to a battery that states no
    correlations or populations.
    """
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
    scores = np.full((len(steps), width + 1), np.nan)
    scores[: len(base), : base.thresholds.shape[1] + 1] = base.category_scores
    scores[len(base) :, : more.thresholds.shape[1] + 1] = more.category_scores
    names = [NAMES[code] for code in model]
    population = None if base.abilities else base.population
    whole = Bank(
        a,
        steps[rows],
        c,
        d,
        metric=base.metric,
        population=population,
        model=names,
        ids=places,
        category_scores=scores[rows],
    )
    for bank, skipped in ((base, set()), (more, known)):
        own = {name: n for name, n in bank.positions.items() if name not in skipped}
        whole = with_attributes(whole, bank.attributes, own)
    if base.abilities is None:
        if len(more.dimensions) > 1:
            raise InputError(
                f"items that measure {some(more.dimensions)} cannot join a bank of one ability"
            )
        return whole
    if base.abilities.attribute:
        return _as_stated_by(base.abilities, _in_battery(whole, base.abilities.attribute, more))
    slopes = np.zeros((len(more), len(base.dimensions)))
    if more.abilities is not None:
        slopes[:, [place_of("new items", n, base.dimensions) for n in more.dimensions]] = (
            more.slopes
        )
    elif more.a.any():
        raise InputError(f"the new items do not say which of {some(base.dimensions)} they measure")
    slopes = np.vstack([base.slopes, slopes])[rows]
    return _as_stated_by(base.abilities, whole.replace(a=slopes, dimensions=base.dimensions))


def _in_battery(whole: Bank, attribute: str, more: Bank) -> Bank:
    """The merged items as a battery. The new ones must name their abilities in the same way."""
    if more.abilities and (more.abilities.attribute or "").casefold() != attribute.casefold():
        raise InputError(
            f"the bank's abilities are the values of {attribute}, but the new items' are not"
        )
    return whole.replace(dimensions=attribute)


def _as_stated_by(abilities: Abilities, bank: Bank) -> Bank:
    """The bank with the populations and correlations of these abilities, matched by name."""
    populations, stated = abilities.populations, abilities.stated_correlations
    if populations is None and stated is None:
        return bank
    places = [place_of("new items", name, abilities.names) for name in bank.dimensions]
    return bank.replace(
        population=None if populations is None else populations[places],
        correlations=None if stated is None else stated[np.ix_(places, places)],
    )


def with_attributes(bank: Bank, columns: Mapping[str, Any], rows: Mapping[str, int]) -> Bank:
    """The bank with these columns, from the row that each id has. A blank cell changes nothing."""
    places = np.array([rows.get(name, -1) for name in bank.ids])
    attributes = dict(bank.attributes)
    known = {name.casefold(): name for name in attributes}
    for name, values in columns.items():
        name, values = known.get(name.casefold(), name), np.append(values, "")[places]
        attributes[name] = np.where(values == "", attributes.get(name, ""), values)
    if bank.abilities is None or not (attribute := bank.abilities.attribute):
        return bank.replace(attributes=attributes)
    # A blank that is filled in can change the order in which the abilities first appear.
    changed = bank.replace(attributes=attributes, population=None, correlations=None)
    before, after = (
        np.array([name.casefold() for name in own.dimensions])[
            own.slopes.astype(bool).argmax(axis=1)
        ]
        for own in (bank, changed)
    )
    if moved := [bank.id_of(item) for item in np.flatnonzero((before != after) & (bank.a != 0))]:
        raise InputError(f"the new {attribute} would change the ability that {some(moved)} measure")
    return _as_stated_by(bank.abilities, changed)
