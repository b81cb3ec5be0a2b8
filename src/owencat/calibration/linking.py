"""Put one bank on another's scale, through the items that they share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from owencat.calibration.drift import FEWEST_TO_FIND_DRIFT, LARGE_GAP, find_drift, gaps
from owencat.calibration.link_methods import Match, Method, match
from owencat.cat.bank import Bank
from owencat.cat.merging import STANDARD_ERROR, merged, rescaled, standard_errors
from owencat.common.errors import InputError, notice, some
from owencat.common.options import Listed, Options
from owencat.diagnostics.item_errors import has_one_slope
from owencat.version import __version__

FEWEST_ANCHORS = 2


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
    options: Linking
    slope: float
    intercept: float
    slope_se: float
    """0 if the slope is fixed, as it is between two Rasch banks."""
    intercept_se: float
    converged: bool
    anchors: pl.DataFrame
    """A row an anchor, the largest gap first: item, base_b, linked_b, gap, p, drifted, used
    and weight."""
    cautions: tuple[str, ...]
    """What limits the trust that the link deserves."""

    @property
    def drifted(self) -> list[str]:
        """The anchors whose two curves differ beyond their errors, and by enough to matter."""
        return self.anchors.filter("drifted")["item"].to_list()

    @cached_property
    def merged(self) -> Bank:
        """The base as it was, and then the items that it lacked, on its metric."""
        return merged(self.base, self.bank)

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
    left_out = {bank.index_of(name) for name in exclude}
    pairs = [
        (place, base.positions[name])
        for place, name in enumerate(bank.ids)
        if name in base.positions and place not in left_out
    ]
    pairs = [(mine, theirs) for mine, theirs in pairs if bank.a[mine] and base.a[theirs]]
    if len(pairs) < FEWEST_ANCHORS:
        raise InputError(
            f"a link needs at least {FEWEST_ANCHORS} items with the same id in both banks, but "
            f"there are {len(pairs)}. One has {some(bank.ids)}; the other {some(base.ids)}"
        )
    new, old = bank.subset([mine for mine, _ in pairs]), base.subset([n for _, n in pairs])
    if differ := [new.ids[n] for n in np.flatnonzero(new.categories != old.categories)]:
        raise InputError(
            f"the banks give these items different numbers of categories: {some(differ)}. "
            "Name them in --exclude"
        )
    return new, old


def _on_base_scale(bank: Bank, base: Bank, found: Match) -> Bank:
    """The bank rescaled, with the link's error added to the standard errors that it states."""
    slope, intercept = found.line
    bank, (mean, sd) = rescaled(bank, 1 / slope, slope, intercept), base.usual_prior
    attributes: dict[str, Any] = dict(bank.attributes)
    for name in filter(STANDARD_ERROR.fullmatch, bank.attributes):
        parameter = name.removesuffix("_se")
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
    new, old = _shared(bank, base, options.exclude)
    fixed_slope = has_one_slope(bank) and has_one_slope(base)
    drift = find_drift(new, old, fixed_slope)
    used = ~drift.drifted | options.keep_drifted
    found = match(drift, used, options.method, fixed_slope)
    (slope, intercept), (mean, sd) = found.line, base.usual_prior
    anchors = pl.DataFrame(
        {
            "item": new.ids,
            "base_b": old.b,
            "linked_b": slope * new.b + intercept,
            "gap": gaps(new, old, found.line),
            "p": pl.Series(drift.p, nan_to_null=True),
            "drifted": drift.drifted,
            "used": used,
            "weight": found.weights,
        }
    ).sort("gap", descending=True, maintain_order=True)
    cautions = _cautions(anchors, found.converged)
    for caution in cautions:
        notice(caution)
    if not used.all():
        names = some([new.ids[n] for n in np.flatnonzero(drift.drifted)])
        notice(f"These anchors have drifted, and are left out of the link: {names}.")
    return Link(
        bank=_on_base_scale(bank, base, found),
        base=base,
        options=options,
        slope=slope,
        intercept=intercept,
        slope_se=float(np.sqrt(found.variance(0.0, slope))),
        intercept_se=float(np.sqrt(found.variance(sd, intercept - mean))),
        converged=found.converged,
        anchors=anchors,
        cautions=cautions,
    )
