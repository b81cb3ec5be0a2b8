"""Options that are each valid, but on this bank would give plausible nonsense.

These checks admit a new test. One that the server has stored runs as it was admitted.
"""

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.curves import pack
from owencat.cat.design import Design, Scoring
from owencat.common.errors import InputError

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
    check_prior_sd(bank, sd)
    # The lowest band is often started far down, to catch everyone.
    edges = (np.sort(list(scoring.bands.values()))[1:] - origin) / unit
    if len(edges) and np.abs(edges - mean).min() > _FARTHEST_BAND * max(sd, 1.0):
        measure = "the score" if scoring.scale else "theta, since there is no scale"
        raise InputError(
            f"these bands would not tell anyone apart. They are ranges of {measure}, which has a "
            f"mean of {origin + unit * mean:g} and an SD of {unit * sd:g}"
        )


def check_design(bank: Bank, design: Design) -> None:
    """As `check_scoring`, and refuse a target SE that would end every test at once."""
    check_scoring(bank, design)
    target, sd = design.target_se, design.prior[1]
    if not design.scoring_rule.uses_prior:
        sd = max(sd, 1.0)  # Its SE does not depend on the prior, however narrow it is.
    if target is None or target < sd:
        return
    advice = f"Give an se below {sd:g}, or max_items alone"
    if design.scale and target / design.scale[1] < sd:
        advice = (
            f"se is on the scale of theta: for an SE of {target:g} points on your scale, give "
            f"se {target / design.scale[1]:.6g}"
        )
    raise InputError(
        f"the prior's SD of {sd:g} already meets the target se of {target:g}, so every test would "
        f"stop as soon as it could. {advice}"
    )
