"""Put one bank on another's scale, through the items that they share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from owencat.calibration.alike_answers import FEWEST_ANSWERS, AlikeAnswers, find_alike_drift
from owencat.calibration.drift import (
    FEWEST_ANCHORS,
    FEWEST_TO_FIND_DRIFT,
    LARGE_GAP,
    Drift,
    difficulties,
    find_drift,
    gaps,
)
from owencat.calibration.link_methods import Match, Method, match, people_behind
from owencat.calibration.populations import (
    ENOUGH_FOR_A_POPULATION,
    implied_population,
    updated_population,
)
from owencat.calibration.prediction_errors import observed_scores
from owencat.cat.bank import Bank, Normal
from owencat.cat.curves import probabilities
from owencat.cat.merging import STANDARD_ERROR, merged, rescaled, standard_errors
from owencat.cat.unordered import INTERCEPT, SLOPE, slopes_and_intercepts
from owencat.common.arrays import Integers
from owencat.common.errors import InputError, notice, some
from owencat.common.options import Listed, Options
from owencat.diagnostics.item_errors import abilities_of, grid_weights, has_one_slope
from owencat.models import NOMINAL
from owencat.version import __version__

_MOST_MISSED = 10  # people expected in the top categories that a bank lacks


class Linking(Options):
    """How the two scales are matched."""

    method: Method = "stocking-lord"
    """Match the anchors' summed curve, each anchor's own curves, or their difficulties."""
    exclude: Listed[tuple[str, ...]] = ()
    """Ids of shared items that are not to be anchors."""
    keep_drifted: bool = False
    """Use the anchors that have drifted too. They are still flagged."""


@dataclass(frozen=True, eq=False, repr=False)
class Link:
    """An ability of theta on the bank's old scale is slope·theta + intercept on the base's."""

    bank: Bank
    """The bank on the base's scale, and on its own metric. The standard errors that it
    states are rescaled, and count the link's own error."""
    base: Bank
    """The bank whose scale is kept."""
    population: Normal
    """The abilities, on the base's scale, over which the curves were compared."""
    options: Linking
    """The options that the link was made with."""
    slope: float
    """The size of the bank's old unit, on the base's scale."""
    intercept: float
    """The place of the bank's old origin, on the base's scale."""
    slope_se: float
    """The standard error of the slope. It is 0 if the slope is fixed, as between Rasch banks."""
    intercept_se: float
    """The standard error of the intercept."""
    converged: bool
    """Whether the search for the slope and the intercept settled."""
    anchors: pl.DataFrame
    """A row for each anchor, the largest gap first: item, base_b, linked_b, gap, p, drifted, used
    and weight. One that drifted until everybody got the same score has no linked_b."""
    cautions: tuple[str, ...]
    """What limits the trust that the link deserves."""

    @property
    def drifted(self) -> list[str]:
        """The anchors whose two curves differ beyond their errors, and by enough to matter."""
        return self.anchors.filter("drifted")["item"].to_list()

    @cached_property
    def merged(self) -> Bank:
        """The base as it was, and then the items that it lacked, on its metric."""
        answers = np.nan_to_num(observed_scores(self.bank)[1]).max() or ENOUGH_FOR_A_POPULATION
        population = updated_population(self.population, self.bank.usual_prior, answers)
        return merged(self.base, self.bank).replace(population=population)

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        return {
            "method": self.options.method,
            "slope": self.slope,
            "intercept": self.intercept,
            "slope_se": self.slope_se,
            "intercept_se": self.intercept_se,
            "converged": self.converged,
            "drifted": self.drifted,
            "anchors": self.anchors.to_dicts(),
            "version": __version__,
        }

    def __repr__(self) -> str:
        return (
            f"Link(slope {self.slope:.4f}, intercept {self.intercept:.4f}; "
            f"{len(self.anchors):,} anchors, {len(self.drifted):,} drifted)"
        )


def _shared(bank: Bank, base: Bank, exclude: tuple[str, ...]) -> tuple[Bank, Bank]:
    """The items that both have and the base has a curve for, each with its bank's population."""
    left_out = {bank.index_of(name) for name in exclude}
    pairs = [
        (place, base.positions[name])
        for place, name in enumerate(bank.ids)
        if name in base.positions and place not in left_out and base.a[base.positions[name]]
    ]
    count = sum(bool(bank.a[mine]) for mine, _ in pairs)
    if count < FEWEST_ANCHORS:
        raise InputError(
            f"a link needs at least {FEWEST_ANCHORS} items with the same id in both banks, but "
            f"there are {count}. One has {some(bank.ids)}; the other {some(base.ids)}"
        )
    new, old = bank.subset([mine for mine, _ in pairs]), base.subset([n for _, n in pairs])
    return (
        new.replace(population=implied_population(bank, new)),
        old.replace(population=implied_population(base, old)),
    )


def _check_nominal(new: Bank, old: Bank, method: Method) -> None:
    """Refuse nominal anchors whose categories cannot be matched in the two banks."""
    if not (own := (new.model == NOMINAL) | (old.model == NOMINAL)).any():
        return
    if (differ := own & ((new.model != old.model) | (new.categories != old.categories))).any():
        raise InputError(
            "a nominal anchor must be nominal in both banks, with the same options, and these are "
            f"not: {some(np.array(new.ids)[differ].tolist())}. Name them in --exclude"
        )
    if method == "mean-sigma":
        raise InputError(
            "mean-sigma matches difficulties, and nominal items have none; use haebara"
        )
    if np.nansum(slopes_and_intercepts(new)[0] * slopes_and_intercepts(old)[0]) < 0:
        raise InputError(
            "the nominal anchors run opposite ways in the two banks, so one scale is the mirror of "
            "the other. Calibrate the new responses with --anchor instead"
        )


def _up_to(items: Bank, categories: Integers) -> Bank:
    """The items without their higher thresholds, as a sample that never got there would find them.

    A graded item's top categories are then joined. A partial credit item's other steps compare
    only neighbouring categories, so they too mean what they did.
    """
    kept = np.arange(1, items.thresholds.shape[1] + 1) < categories[:, None]
    return items.replace(b=np.where(kept, items.thresholds, np.nan))


def _check_unreached(drift: Drift, new: Bank, old: Bank) -> None:
    """Refuse if many of a bank's people should have reached the categories that it lacks."""
    line, missed = drift.line, np.zeros(len(new))
    for shorter, whole, theta in (
        (drift.new, old, line.slope * abilities_of(new) + line.intercept),
        (drift.base, new, line.back(abilities_of(old))),
    ):
        shares = np.tensordot(grid_weights(), probabilities(whole, theta), 1)
        lacking = np.arange(shares.shape[1]) >= shorter.bank.categories[:, None]
        missed += people_behind(shorter) * (shares * lacking).sum(axis=1)
    if differ := [new.ids[n] for n in np.flatnonzero(missed > _MOST_MISSED)]:
        raise InputError(
            f"the banks give these items different numbers of categories: {some(differ)}. The top "
            "ones are too common to have gone unused. Name the items in --exclude"
        )


def _alike_rows(new: Bank, old: Bank, drift: Drift) -> list[dict[str, Any]]:
    """Of the anchors that have no slope in the new bank because they have drifted so far."""
    scores, counts = observed_scores(new)
    alike = (new.a == 0) & (counts >= FEWEST_ANSWERS)
    alike &= (scores == np.rint(scores)) & (scores < old.categories)
    answers = AlikeAnswers(
        scores=np.where(alike, scores, 0).astype(int),
        counts=np.where(alike, counts, 0),
        theta=abilities_of(new),
        takers=np.tile(grid_weights(), (len(new), 1)),
    )
    return [
        {"item": item, "base_b": old.b[old.positions[item]], "linked_b": None, "gap": gap, "p": p}
        | {"drifted": True, "used": False, "weight": 0.0}
        for item, _, gap, p in find_alike_drift(answers, old, drift)
    ]


def _on_base_scale(bank: Bank, population: Normal, found: Match) -> Bank:
    """The bank rescaled, with the link's error added to the standard errors that it states."""
    slope, intercept = found.line
    bank, (mean, sd) = rescaled(bank, 1 / slope, slope, intercept), population
    attributes: dict[str, Any] = dict(bank.attributes)
    for name in filter(STANDARD_ERROR.fullmatch, bank.attributes):
        parameter = name.removesuffix("_se")
        if parameter.startswith((SLOPE, INTERCEPT)):
            continue
        step = int(parameter[1:] or 1) - 1
        if parameter == "c" or not 0 <= step < bank.thresholds.shape[1]:
            continue
        places = bank.b if parameter == "b" else bank.thresholds[:, step]
        added = (
            found.variance(0.0, bank.a) if parameter == "a" else found.variance(sd, places - mean)
        )
        errors = np.hypot(standard_errors(bank, parameter), np.sqrt(added))
        attributes[name] = ["" if np.isnan(error) else f"{error:.4g}" for error in errors]
    return bank.replace(attributes=attributes)


def _cautions(anchors: pl.DataFrame, converged: bool) -> tuple[str, ...]:
    cautions = []
    if not converged:
        cautions.append(
            "The link did not converge: the anchors' curves hardly change across the base's "
            "population."
        )
    if np.median(anchors["gap"].to_numpy()) > 2 * LARGE_GAP:
        cautions.append("Most anchors' curves still differ widely. Do the ids name the same items?")
    if len(anchors) < FEWEST_TO_FIND_DRIFT:
        cautions.append(
            f"With under {FEWEST_TO_FIND_DRIFT} anchors, drift cannot be told from the link."
        )
    return tuple(cautions)


def link_banks(bank: Bank, base: Bank, options: Linking) -> Link:
    """Link by the items that have the same id in both."""
    shared_new, shared_old = _shared(bank, base, options.exclude)
    whole_new, whole_old = (items.subset(shared_new.a != 0) for items in (shared_new, shared_old))
    _check_nominal(whole_new, whole_old, options.method)
    categories = np.minimum(whole_new.categories, whole_old.categories)
    new, old = _up_to(whole_new, categories), _up_to(whole_old, categories)
    fixed_slope = has_one_slope(bank) and has_one_slope(base)
    drift = find_drift(new, old, fixed_slope)
    _check_unreached(drift, whole_new, whole_old)
    used = ~drift.drifted | options.keep_drifted
    found = match(drift, used, options.method, fixed_slope)
    (slope, intercept), (mean, sd) = found.line, old.usual_prior
    anchors = pl.DataFrame(
        {
            "item": new.ids,
            "base_b": old.b,
            "linked_b": slope * difficulties(drift.new.bank) + intercept,
            "gap": gaps(drift.new.bank, drift.base.bank, found.line),
            "p": pl.Series(drift.p, nan_to_null=True),
            "drifted": drift.drifted,
            "used": used,
            "weight": found.weights,
        }
    )
    cautions = _cautions(anchors, found.converged)
    for caution in cautions:
        notice(caution)
    if shortened := np.flatnonzero(whole_new.categories != whole_old.categories).tolist():
        notice(
            "One bank lacks the top categories of these anchors, so they are linked by the "
            f"thresholds that both have: {some([new.ids[n] for n in shortened])}."
        )
    anchors = anchors.vstack(
        pl.DataFrame(_alike_rows(shared_new, shared_old, drift), schema=anchors.schema)
    )
    if left_out := anchors.filter(~pl.col("used"))["item"].to_list():
        notice(f"These anchors have drifted, and are left out of the link: {some(left_out)}.")
    return Link(
        bank=_on_base_scale(bank.replace(population=new.population), old.usual_prior, found),
        base=base,
        population=old.usual_prior,
        options=options,
        slope=slope,
        intercept=intercept,
        slope_se=float(np.sqrt(found.variance(0.0, slope))),
        intercept_se=float(np.sqrt(found.variance(sd, intercept - mean))),
        converged=found.converged,
        anchors=anchors.sort("gap", descending=True, maintain_order=True),
        cautions=cautions,
    )
