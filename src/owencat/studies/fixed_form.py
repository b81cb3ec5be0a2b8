"""The conventional test as a yardstick: everyone takes every item, and is scored by its sum."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from owencat.assembly.engine import build_engine
from owencat.cat.bank import Bank
from owencat.cat.curves import probabilities
from owencat.cat.design import Design
from owencat.cat.records import SIMULATE
from owencat.cat.summed_scores import posterior_moments, summed_score_table
from owencat.common.arrays import Floats
from owencat.common.display import counted
from owencat.studies.populations import draw_responses
from owencat.studies.runner import run_study
from owencat.studies.tasks import Task

LONGEST_TRIED = 400
LARGEST_EXACT_TOTAL = 600
"""Above it the recursion is slow, and a total at a given theta is very nearly normal."""
_KNOTS, _POINTS_PER_KNOT, _TOTALS_SCORED = 61, 16, 500
_OWN_STREAM = 1971  # A user may have drawn the abilities with NumPy from the same seed.
_ROUNDING = 1e-7  # Under the Rasch model, the sum scores exactly as the answers do.
_ITEMS_AT_ONCE = 4096
_FIRST_TRIED = 5
# Give up at this length if the longest test would fall this many times short, at the same rate.
_SURE, _FAR = 40, 2
_RULES_OF_ANY_LENGTH = ("owen", "urry-1971", "fisher", "difficulty")


def total_score(bank: Bank, abilities: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of the sum of all answers, at each ability."""
    expected, noise = np.zeros((2, len(abilities)))
    for start in range(0, len(bank), _ITEMS_AT_ONCE):
        part = bank.subset(np.arange(start, min(start + _ITEMS_AT_ONCE, len(bank))))
        chances = probabilities(part, abilities)
        scores = np.arange(chances.shape[2])
        item_means = chances @ scores
        expected += item_means.sum(axis=1)
        noise += (chances @ scores**2 - item_means**2).sum(axis=1)
    return expected, noise


def fixed_form_scores(
    bank: Bank, prior: tuple[float, float], abilities: Floats, seed: int, truth: Bank | None = None
) -> Floats:
    """Each person's posterior mean, given only the sum of their answers to the whole bank."""
    if (bank.categories - 1).sum() > LARGEST_EXACT_TOTAL:
        return _scores_of_normal_totals(bank, prior, abilities, seed, truth)
    # The adaptive tests meet these same answers, so chance largely cancels out of the match.
    totals = draw_responses(truth or bank, abilities, seed).sum(axis=1)
    return np.asarray(summed_score_table(bank, prior).theta[totals])


def _scores_of_normal_totals(
    bank: Bank, prior: tuple[float, float], abilities: Floats, seed: int, truth: Bank | None
) -> Floats:
    """The same, in a time that grows only in step with the bank."""
    knots = np.union1d(
        np.linspace(abilities.min(), abilities.max(), _KNOTS),
        prior[0] + prior[1] * np.linspace(-6, 6, _KNOTS),
    )
    believed = total_score(bank, knots)
    true = total_score(truth, knots) if truth else believed
    mean, variance = (np.interp(abilities, knots, values) for values in true)
    totals = (
        np.random.default_rng([seed, _OWN_STREAM]).normal(mean, np.sqrt(np.abs(variance))).round()
    )
    scored = np.unique(np.quantile(totals, np.linspace(0, 1, _TOTALS_SCORED)))
    thetas = np.unique(np.linspace(knots[:-1], knots[1:], _POINTS_PER_KNOT, endpoint=False))
    mean, variance = (np.interp(thetas, knots, values) for values in believed)
    variance += 1 / 12  # of rounding to a whole total
    logs = -((scored[:, None] - mean) ** 2 / variance + np.log(variance)) / 2
    return np.asarray(np.interp(totals, scored, posterior_moments(logs, thetas, prior)[0]))


@dataclass(frozen=True)
class Saving:
    """How short an adaptive test can be, and still match the whole bank as a fixed form."""

    items: int
    validity: float
    """Of the fixed form."""
    select: str
    tried: dict[int, float]
    """The adaptive test's validity at each length that was tried."""
    limits_lifted: bool = False
    """Whether the design has content or exposure limits, which these tests did without."""

    @property
    def length(self) -> int | None:
        """The shortest that matches, if any does."""
        return min((n for n, r in self.tried.items() if _matches(r, self.validity)), default=None)

    @property
    def saved(self) -> float | None:
        """The share of the items that it does without."""
        return None if self.length is None else 1 - self.length / self.items

    def summary(self) -> dict[str, Any]:
        """The findings, as plain values."""
        names = ("items", "validity", "select", "length", "saved")
        return {name: getattr(self, name) for name in names}

    @property
    def _digits(self) -> int:
        """Enough to tell the fixed form's validity from 1, and from a best try that falls short."""
        short = [] if self.length else list(self.tried.values())
        for digits in range(3, 6):
            if round(self.validity, digits) not in [1, *(round(r, digits) for r in short)]:
                return digits
        return 6

    def __str__(self) -> str:
        whole = (
            f"Scored by its summed-score table, a fixed form of all {counted(self.items, 'item')} "
            f"has a validity of {self.validity:.{self._digits}f}."
        )
        test = "adaptive test" + " without content or exposure limits" * self.limits_lifted
        if self.length is None:
            longest = max(self.tried)
            return (
                f"{whole} The longest {test} that was tried, of {counted(longest, 'item')}, "
                f"falls short at {self.tried[longest]:.{self._digits}f}."
            )
        saved = f"{min(max(self.saved or 0, 0.01), 0.99):.0%}" if self.saved else "none"
        return (
            f"{whole} An {test} matches that with {counted(self.length, 'item')}, "
            f"and so saves {saved} of them."
        )


def _matches(validity: float, goal: float) -> bool:
    return validity >= goal - _ROUNDING


def find_saving(
    bank: Bank,
    design: Design,
    abilities: Floats,
    seed: int,
    truth: Bank | None = None,
    threads: int | None = None,
) -> Saving:
    """Against the whole bank as a fixed form, scored by its summed-score table."""
    goal = 0.0
    # A design's vague prior would make a poor table, and so flatter the adaptive test.
    for prior in {design.prior, bank.usual_prior}:
        if np.ptp(scores := fixed_form_scores(bank, prior, abilities, seed, truth)):
            goal = max(goal, float(np.corrcoef(scores, abilities)[0, 1]))
    return match_validity(goal, bank, design, abilities, seed, truth, threads)


def match_validity(
    goal: float,
    bank: Bank,
    design: Design,
    abilities: Floats,
    seed: int,
    truth: Bank | None = None,
    threads: int | None = None,
) -> Saving:
    """Try fixed lengths, with the design's selection, scoring and prior but none of its limits."""
    select = design.select if design.select in _RULES_OF_ANY_LENGTH else "owen"
    options = {"select": select, "scoring": design.scoring, "prior": design.prior}
    priors = np.array([design.prior])
    task = Task(SIMULATE, len(abilities), priors, seed, abilities=abilities, truth=truth)
    tried = {0: 0.0}
    longest = min(len(bank), LONGEST_TRIED)
    short, enough, length = 0, None, min(_FIRST_TRIED, longest)
    while length > short and length != enough:
        engine = build_engine(bank, Design.of({**options, "max_items": length}))
        tried[length] = run_study(engine, task, threads, keep=False).summary()["validity"] or 0.0
        short, enough = (short, length) if _matches(tried[length], goal) else (length, enough)
        if enough is None:
            hopeless = _signal(goal) > _FAR * _signal(tried[length]) * longest / length
            length = length if hopeless and length >= _SURE else min(2 * length, longest)
        else:  # The ratio of signal to noise is nearly straight in length.
            low, wanted, high = (_signal(r) for r in (tried[short], goal, tried[enough]))
            guess = short + (enough - short) * (wanted - low) / (high - low or 1)
            length = min(max(round(guess), short + 1), enough - 1)
    limits = (design.capped, design.content, design.blueprint, design.enemies, design.passages)
    limited = any(limits) or design.randomesque > 1
    return Saving(len(bank), goal, select, dict(sorted(tried.items())[1:]), limited)


def _signal(validity: float) -> float:
    return validity * abs(validity) / max(1 - validity**2, 1e-12)
