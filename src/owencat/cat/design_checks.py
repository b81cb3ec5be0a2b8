"""Options that are each valid, but on this bank would give plausible nonsense.

These checks admit a new test. One that the server has stored runs as it was admitted.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from owencat.cat.abilities import by_place
from owencat.cat.bank import Bank
from owencat.cat.curves import pack
from owencat.cat.design import CUTS_ASTRAY, Design, Scoring, are_far_outside
from owencat.cat.engine import Scorer
from owencat.cat.joint.plan import composite_prior, priors_of, targets_of
from owencat.cat.saved import Start
from owencat.cat.starts import check_earlier
from owencat.common.arrays import numbers
from owencat.common.errors import InputError, some

WIDEST_PRIOR = 50.0
_FARTHEST_BAND = 6.0  # in SDs of ability


def check_prior_sd(bank: Bank, sd: float) -> None:
    """Refuse a prior so flat that scores would be about the prior's tails, not about the items."""
    if sd <= WIDEST_PRIOR:
        return
    # A bank on a scale such as 500 ± 100 has small slopes, and needs a wide prior.
    slopes = np.abs(pack(bank).items.columns["slope"])
    typical = float(np.median(slopes[slopes > 0])) if slopes.any() else 1.0
    widest = WIDEST_PRIOR / min(typical, 1.0)
    if sd > widest:
        raise InputError(
            f"a prior's SD can be at most {widest:.0f} on this bank, not {sd:g}. For scores that "
            "owe nothing to a prior, keep the usual prior and give --scoring ml or --scoring wle"
        )


def check_scoring(bank: Bank, scoring: Scoring) -> None:
    """Refuse a flat prior, and options that are given on the wrong scale."""
    mean, sd = scoring.prior
    origin, unit = scoring.scale or (0.0, 1.0)
    usual = bank.usual_prior
    if abs(mean - usual.mean) > _FARTHEST_BAND * usual.sd and abs(mean - origin) < 3 * unit:
        raise InputError(
            f"the prior {mean:g},{sd:g} looks like scores, but a prior is on the scale of theta, "
            f"where it would be {(mean - origin) / unit:.4g},{sd / unit:.4g}. If the bank's own "
            "parameters are on the scale of the scores, leave out the scale"
        )
    check_prior_sd(bank, float(priors_of(bank, scoring)[..., 1].max()))
    if bank.dimensions and scoring.composite:
        of_composite = composite_prior(bank, scoring, priors_of(bank, scoring))
        if are_far_outside(scoring.cuts, *of_composite):
            raise InputError(CUTS_ASTRAY)
    # The lowest band is often started far down, to catch everyone.
    edges = (np.sort(list(scoring.bands.values()))[1:] - origin) / unit
    if len(edges) and np.abs(edges - mean).min() > _FARTHEST_BAND * max(sd, 1.0):
        measure = "the score" if scoring.scale else "theta, since there is no scale"
        raise InputError(
            f"these bands would not tell anyone apart. They are ranges of {measure}, which has a "
            f"mean of {origin + unit * mean:g} and an SD of {unit * sd:g}"
        )


def checked_start(engine: Scorer, start: dict[str, Any]) -> Start:
    """How one person's attempt begins. A prior of None is the design's."""
    bank, given = engine.bank, start["prior"]
    if bank.dimensions:
        start = start | _for_each_ability(engine, given, start["earlier"])
    elif given is None:
        start = start | {"prior": engine.design.prior}
    checked = Start.of(start, "attempt")
    if not checked.fits(bank):
        abilities = f"each of {some(bank.dimensions, 12)}" if bank.dimensions else "one ability"
        raise InputError(f"attempt: a prior or an earlier result must be for {abilities}")
    if given is not None:
        check_prior_sd(bank, float(checked.figures[..., 1].max()))
    if checked.earlier is not None:
        earlier = np.array(checked.earlier, dtype=float).ravel()
        for theta, (mean, sd, _) in zip(earlier, np.atleast_2d(checked.figures), strict=True):
            check_earlier("attempt", theta, (mean, sd))
    return checked


def _for_each_ability(engine: Scorer, prior: Any, earlier: Any) -> dict[str, Any]:
    """The prior and the earlier results as lists in the order of the bank's abilities."""
    names, priors = engine.bank.dimensions, engine.priors.tolist()
    if isinstance(prior, Mapping):
        named = by_place("prior", prior, names)
        priors = [named.get(place, usual) for place, usual in enumerate(priors)]
    elif prior is not None:
        rows = numbers("prior", prior.split(",") if isinstance(prior, str) else prior)
        priors = [rows.tolist()] * len(names) if rows.ndim == 1 else rows.tolist()
    if isinstance(earlier, Mapping):
        earlier = list(map(by_place("earlier", earlier, names).get, range(len(names))))
    if earlier is not None and (thetas := numbers("earlier", earlier)).ndim == 1:
        earlier = [None if np.isnan(theta) else theta for theta in thetas.tolist()]
    return {"prior": priors, "earlier": earlier}


def check_design(bank: Bank, design: Design) -> None:
    """As `check_scoring`, and refuse a target SE that would end every test at once."""
    check_scoring(bank, design)
    if not bank.dimensions:
        _check_target(design, "se", design.target_se, design.prior[1])
        return
    sds = priors_of(bank, design)[:, 1]
    for name, target, sd in zip(bank.dimensions, targets_of(bank, design), sds, strict=True):
        _check_target(design, f"se for {name}", target, sd)
    sd = composite_prior(bank, design, priors_of(bank, design))[1]
    _check_target(design, "composite_se", design.composite_se, sd)


def _check_target(design: Design, option: str, target: float | None, sd: float) -> None:
    if not design.scoring_rule.uses_prior:
        sd = max(sd, 1.0)  # Its SE does not depend on the prior, however narrow it is.
    if not target or target < sd:
        return
    advice = f"Give an se below {sd:g}, or max_items alone"
    if design.scale and target / design.scale[1] < sd:
        advice = (
            f"se is on the scale of theta: for an SE of {target:g} points on your scale, give "
            f"se {target / design.scale[1]:.6g}"
        )
    raise InputError(
        f"the prior's SD of {sd:g} already meets the target {option} of {target:g}, so every test "
        f"would stop as soon as it could. {advice}"
    )
