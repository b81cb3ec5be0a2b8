"""Put one bank on another's scale, through the items that they share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from owencat.calibration.merging import merged, rescaled
from owencat.core.arrays import Flags, Floats
from owencat.core.bank import Bank
from owencat.core.curves import expected_scores, probabilities
from owencat.core.errors import InputError, notice, some
from owencat.core.options import Listed, Options
from owencat.version import __version__

Method = Literal["stocking-lord", "haebara", "mean-sigma"]

FEWEST_ANCHORS = 2
FEWEST_TO_FIND_DRIFT = 5
LARGE_GAP = 0.05
_GAP_OVER_MEDIAN = 3.5
_GRID = np.linspace(-4, 4, 41)
_WEIGHTS = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()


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
    """The bank on the base's scale, and on its own metric. Its standard errors are rescaled,
    and do not count the link's own error."""
    base: Bank
    options: Linking
    slope: float
    intercept: float
    converged: bool
    anchors: pl.DataFrame
    """A row an anchor, the largest gap first: item, base_b, linked_b, gap, drifted, used."""

    @property
    def drifted(self) -> list[str]:
        """The anchors whose two curves differ far more than the others' do."""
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


def _difficulties(bank: Bank) -> Floats:
    return np.asarray(bank.thresholds[~np.isnan(bank.thresholds)])


def _constants(new: Bank, base: Bank, method: Method) -> tuple[float, float, bool]:
    """The slope and the intercept, and whether the search for them ended well."""
    from scipy.optimize import least_squares

    old, target = _difficulties(new), _difficulties(base)
    if method == "mean-sigma":
        if not (np.ptp(old) and np.ptp(target)):
            raise InputError("mean-sigma needs anchors that differ in difficulty")
        slope = float(target.std() / old.std())
        return slope, float(target.mean() - slope * old.mean()), True

    def curves(bank: Bank, theta: Floats) -> Floats:
        if method == "haebara":
            return probabilities(bank, theta).reshape(len(theta), -1)
        return np.asarray(expected_scores(bank, theta).sum(axis=1, keepdims=True))

    def gaps(guess: Floats) -> Floats:
        linked = curves(new, (_GRID - guess[1]) / np.exp(guess[0]))
        return np.ravel(np.sqrt(_WEIGHTS)[:, None] * (linked - wanted))

    wanted = curves(base, _GRID)
    slope = float(np.median(np.abs(new.a / base.a)))
    start = [np.log(slope), np.median(target - slope * old)]
    found = least_squares(gaps, start, bounds=([-50, -np.inf], [50, np.inf]), gtol=1e-12)
    determined = np.linalg.svd(np.asarray(found.jac), compute_uv=False).min() > 1e-6
    return float(np.exp(found.x[0])), float(found.x[1]), bool(found.success and determined)


def _gaps(new: Bank, base: Bank, slope: float, intercept: float) -> Floats:
    """The root mean square gap between each anchor's two curves, as a share of its points."""
    gaps = expected_scores(new, (_GRID - intercept) / slope) - expected_scores(base, _GRID)
    return np.asarray(np.sqrt(_WEIGHTS @ gaps**2) / (base.categories - 1))


def _drifted(new: Bank, base: Bank) -> Flags:
    """Judged under a link to the better-fitting anchors, which the drifted ones cannot pull."""
    trusted = np.ones(len(new), dtype=bool)
    if len(new) < FEWEST_TO_FIND_DRIFT:
        return ~trusted
    for share in (0.75, 0.75, None, None):
        slope, intercept, _ = _constants(new.subset(trusted), base.subset(trusted), "haebara")
        gaps = _gaps(new, base, slope, intercept)
        limit = max(_GAP_OVER_MEDIAN * float(np.median(gaps)), LARGE_GAP)
        trusted = gaps <= (np.quantile(gaps, share) if share else limit)
    return ~trusted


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


def link_banks(bank: Bank, base: Bank, options: Linking) -> Link:
    """Link by the items that have the same id in both."""
    new, old = _shared(bank, base, options.exclude)
    drifted = _drifted(new, old)
    used = ~drifted | options.keep_drifted
    slope, intercept, converged = _constants(new.subset(used), old.subset(used), options.method)
    gaps = _gaps(new, old, slope, intercept)
    if not converged:
        notice("The link did not converge: the anchors' curves hardly change from -4 to +4.")
    if np.median(gaps) > 2 * LARGE_GAP:
        notice("Most anchors' curves still differ widely. Do the ids name the same items?")
    if len(new) < FEWEST_TO_FIND_DRIFT:
        notice(f"With under {FEWEST_TO_FIND_DRIFT} anchors, drift cannot be told from the link.")
    elif not used.all():
        names = some([new.ids[n] for n in np.flatnonzero(drifted)])
        notice(f"These anchors have drifted, and are left out of the link: {names}.")
    anchors = pl.DataFrame(
        {
            "item": new.ids,
            "base_b": old.b,
            "linked_b": slope * new.b + intercept,
            "gap": gaps,
            "drifted": drifted,
            "used": used,
        }
    ).sort("gap", descending=True, maintain_order=True)
    moved = rescaled(bank, 1 / slope, slope, intercept)
    return Link(moved, base, options, slope, intercept, converged, anchors)
