"""The conventional test to compare with: everyone takes every item, and is scored by the sum."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from owencat.assembly.engine import build_engine
from owencat.cat.bank import Bank
from owencat.cat.curves import probabilities
from owencat.cat.design import Design
from owencat.cat.records import SIMULATE
from owencat.cat.selection.interface import ListRule
from owencat.cat.summed_scores import highest_sum, posterior_moments, scores_of_sums, summed_points
from owencat.common.arrays import Floats, Integers
from owencat.common.display import counted
from owencat.studies.populations import draw_responses
from owencat.studies.runner import run_study
from owencat.studies.tasks import Task

LONGEST_TRIED = 400
LARGEST_EXACT_TOTAL = 600
"""Above this total the exact recursion is slow, and the total is very nearly normal anyway."""
_KNOTS, _POINTS_PER_KNOT, _TOTALS_SCORED = 61, 16, 500
# Keep our draws apart from those of a user who gave NumPy the same seed to draw the abilities.
_OWN_STREAM = 1971
# Validities this close count as equal. Under the Rasch model, they differ only by rounding.
_ROUNDING = 1e-7
_ITEMS_AT_ONCE = 4096
_FIRST_TRIED = 5
# From this length on, the search gives up if even the longest test, gaining at the same rate, would
# fall short of the goal by this factor.
_GIVE_UP_LENGTH, _GIVE_UP_FACTOR = 40, 2


def total_score(bank: Bank, abilities: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of the sum of all answers, at each ability."""
    expected, variance = np.zeros((2, len(abilities)))
    for start in range(0, len(bank), _ITEMS_AT_ONCE):
        part = bank.subset(np.arange(start, min(start + _ITEMS_AT_ONCE, len(bank))))
        chances = probabilities(part, abilities)
        points = summed_points(part)
        item_means = (chances * points).sum(axis=2)
        expected += item_means.sum(axis=1)
        variance += ((chances * points**2).sum(axis=2) - item_means**2).sum(axis=1)
    return expected, variance


def fixed_form_scores(
    bank: Bank,
    priors: Iterable[tuple[float, float]],
    abilities: Floats,
    seed: int,
    truth: Bank | None = None,
) -> list[Floats]:
    """Under each prior, everyone's posterior mean given only their total on the whole bank."""
    if highest_sum(bank) > LARGEST_EXACT_TOTAL:
        return [_scores_of_normal_totals(bank, prior, abilities, seed, truth) for prior in priors]
    # The adaptive tests get these same answers, so chance largely cancels out of the comparison.
    answers = draw_responses(truth or bank, abilities, seed)
    totals = summed_points(bank).astype(np.int8)[np.arange(len(bank)), answers].sum(axis=1)
    tables = (scores_of_sums(bank, prior, rough=True)["theta"] for prior in priors)
    return [_looked_up(table, totals) for table in tables]


def _looked_up(table: Floats, totals: Integers) -> Floats:
    """A total that was too unlikely to be scored takes its neighbours' values."""
    scored = np.flatnonzero(~np.isnan(table))
    return np.asarray(np.interp(totals, scored, table[scored]))


def _scores_of_normal_totals(
    bank: Bank, prior: tuple[float, float], abilities: Floats, seed: int, truth: Bank | None
) -> Floats:
    """Approximate those scores by taking totals as normal, in time linear in the bank's size."""
    knots = np.union1d(
        np.linspace(abilities.min(), abilities.max(), _KNOTS),
        prior[0] + prior[1] * np.linspace(-6, 6, _KNOTS),
    )
    modelled = total_score(bank, knots)
    true = total_score(truth, knots) if truth else modelled
    mean, variance = (np.interp(abilities, knots, values) for values in true)
    totals = (
        np.random.default_rng([seed, _OWN_STREAM]).normal(mean, np.sqrt(np.abs(variance))).round()
    )
    scored = np.unique(np.quantile(totals, np.linspace(0, 1, _TOTALS_SCORED)))
    thetas = np.unique(np.linspace(knots[:-1], knots[1:], _POINTS_PER_KNOT, endpoint=False))
    mean, variance = (np.interp(thetas, knots, values) for values in modelled)
    variance += 1 / 12  # This is the variance that rounding to a whole total adds.
    logs = -((scored[:, None] - mean) ** 2 / variance + np.log(variance)) / 2
    return np.asarray(np.interp(totals, scored, posterior_moments(logs, thetas, prior)[0]))


@dataclass(frozen=True)
class Saving:
    """How short an adaptive test can be, and still match the whole bank as a fixed form."""

    items: int
    validity: float
    """The validity of the fixed form."""
    select: str
    tried: dict[int, float]
    """The adaptive test's validity at each length that was tried."""
    limits_lifted: bool = False
    """Whether the design has content or exposure limits, which these tests ignored."""

    @property
    def length(self) -> int | None:
        """The shortest length that matches the fixed form's validity, if any does."""
        return min((n for n, r in self.tried.items() if _matches(r, self.validity)), default=None)

    @property
    def saved(self) -> float | None:
        """The share of the fixed form's items that a test of that length saves."""
        return None if self.length is None else 1 - self.length / self.items

    def summary(self) -> dict[str, Any]:
        """The findings, as plain values."""
        names = ("items", "validity", "select", "length", "saved")
        return {name: getattr(self, name) for name in names}

    @property
    def _digits(self) -> int:
        """The decimals needed to tell the fixed form's validity from 1, and from any near miss."""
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
        test = "adaptive test"
        if self.limits_lifted:
            test += " without content or exposure limits"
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
    """Find the shortest adaptive test that is as valid as the whole bank scored by its sum."""
    goal = 0.0
    # A vague prior in the design would make a poor summed-score table, and so flatter the adaptive
    # test. The fixed form therefore gets the better of two priors.
    for scores in fixed_form_scores(bank, {design.prior, bank.usual_prior}, abilities, seed, truth):
        if np.ptp(scores):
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
    """Search for the shortest fixed length whose validity reaches `goal`.

    The tests use the design's selection rule, scoring and prior, but none of its limits.
    """
    # A rule that follows a list, a test's length or its cut scores cannot be tried on its own.
    follows_design = isinstance(design.selection_rule, ListRule) or design.stratified
    select = "owen" if follows_design or design.select == "cut" else design.select
    options = {"select": select, "scoring": design.scoring, "prior": design.prior}
    priors = np.array([design.prior])
    task = Task(SIMULATE, len(abilities), priors, seed, abilities=abilities, truth=truth)
    tried = {0: 0.0}
    longest = min(len(bank), LONGEST_TRIED)
    # The length doubles until it is enough, and then the gap from `too_short` is narrowed.
    too_short, enough, length = 0, None, min(_FIRST_TRIED, longest)
    while length > too_short and length != enough:
        engine = build_engine(bank, Design.of({**options, "max_items": length}))
        tried[length] = run_study(engine, task, threads, keep=False).summary()["validity"] or 0.0
        if _matches(tried[length], goal):
            enough = length
        else:
            too_short = length
        if enough is None:
            length = _longer(tried, length, goal, longest)
        else:  # The ratio of signal to noise is nearly linear in length, so interpolate it.
            low, wanted, high = map(_signal_to_noise, (tried[too_short], goal, tried[enough]))
            guess = too_short + (enough - too_short) * (wanted - low) / (high - low or 1)
            length = min(max(round(guess), too_short + 1), enough - 1)
    limits = (design.capped, design.content, design.blueprint, design.enemies, design.passages)
    limited = any(limits) or bool(design.stages) or design.randomesque > 1
    return Saving(len(bank), goal, select, dict(sorted(tried.items())[1:]), limited)


def _longer(tried: dict[int, float], length: int, goal: float, longest: int) -> int:
    """The length to try after this one has fallen short. It is the same if the search gives up."""
    if length >= _GIVE_UP_LENGTH:
        shorter = max(n for n in tried if n < length)
        before, now, wanted = map(_signal_to_noise, (tried[shorter], tried[length], goal))
        if wanted > _GIVE_UP_FACTOR * now * longest / length:
            return length
        if 0 < before < now:
            # Long tests cost the most, so if the trend points near the longest, that is next.
            power = math.log(now / before) / math.log(length / shorter)
            if abs(math.log(wanted / now) / power - math.log(longest / length)) < math.log(2):
                return longest
    return min(2 * length, longest)


def _signal_to_noise(validity: float) -> float:
    return validity * abs(validity) / max(1 - validity**2, 1e-12)
