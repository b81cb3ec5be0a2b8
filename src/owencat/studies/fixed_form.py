"""The conventional test as a yardstick: everyone takes every item, scored by number right."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from owencat.core.arrays import Floats
from owencat.core.bank import Bank
from owencat.core.curves import probabilities
from owencat.core.design import Design
from owencat.core.engine import Engine
from owencat.kernels.records import SIMULATE
from owencat.studies.display import counted
from owencat.studies.runner import run_study
from owencat.studies.tasks import Task

LONGEST_TRIED = 400
_POINTS = 121
_ITEMS_AT_ONCE = 4096
_FIRST_TRIED = 5
# Give up at this length if the longest test would fall this many times short, at the same rate.
_SURE, _FAR = 40, 2
_RULES_OF_ANY_LENGTH = ("owen", "urry-1971", "fisher", "difficulty")


def _total_score(bank: Bank, abilities: Floats) -> tuple[Floats, Floats]:
    """Its mean and its variance at each ability."""
    expected, noise = np.zeros((2, len(abilities)))
    for start in range(0, len(bank), _ITEMS_AT_ONCE):
        part = bank.subset(np.arange(start, min(start + _ITEMS_AT_ONCE, len(bank))))
        chances = probabilities(part, abilities)
        scores = np.arange(chances.shape[2])
        item_means = chances @ scores
        expected += item_means.sum(axis=1)
        noise += (chances @ scores**2 - item_means**2).sum(axis=1)
    return expected, noise


def _validity(abilities: Floats, weights: Floats, expected: Floats, noise: Floats) -> float:
    (ability, shared), (_, score) = np.cov(abilities, expected, aweights=weights, ddof=0)
    return float(
        shared / (math.sqrt(ability * (score + np.average(noise, 0, weights))) or math.nan)
    )


def number_right_validity(bank: Bank, mean: float = 0.0, sd: float = 1.0) -> float:
    """The correlation of the total score with ability in a normal population, by integration."""
    z = np.linspace(-6, 6, _POINTS)
    return _validity(z, np.exp(-z * z / 2), *_total_score(bank, mean + sd * z))


def number_right_validity_among(bank: Bank, abilities: Floats) -> float:
    """The same among people of these abilities."""
    points = np.linspace(abilities.min(), abilities.max(), _POINTS)
    expected, noise = (np.interp(abilities, points, at) for at in _total_score(bank, points))
    return _validity(abilities, np.ones(len(abilities)), expected, noise)


@dataclass(frozen=True)
class Saving:
    """How short an adaptive test can be, and still match the whole bank as a fixed form."""

    items: int
    validity: float
    """Of the number right on all the items."""
    select: str
    tried: dict[int, float]
    """The adaptive test's validity at each length that was tried."""

    @property
    def length(self) -> int | None:
        """The shortest that matches, if any does."""
        return min((n for n, found in self.tried.items() if found >= self.validity), default=None)

    @property
    def saved(self) -> float | None:
        """The share of the items that it does without."""
        return None if self.length is None else 1 - self.length / self.items

    def summary(self) -> dict[str, Any]:
        """The findings, as plain values."""
        names = ("items", "validity", "select", "length", "saved")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        digits = 3 if self.validity < 0.998 else 5
        whole = (
            f"Scored by number right, a fixed form of all {counted(self.items, 'item')} has a "
            f"validity of {self.validity:.{digits}f}."
        )
        if self.length is None:
            longest = max(self.tried)
            return (
                f"{whole} The longest adaptive test that was tried, of {counted(longest, 'item')}, "
                f"reaches {self.tried[longest]:.{digits}f}."
            )
        return (
            f"{whole} An adaptive test matches that with {counted(self.length, 'item')}, "
            f"and so saves {min(self.saved or 0, 0.99):.0%} of them."
        )


def find_saving(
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
    goal, tried = number_right_validity_among(truth or bank, abilities), {0: 0.0}
    longest = min(len(bank), LONGEST_TRIED)
    short, enough, length = 0, None, min(_FIRST_TRIED, longest)
    while length > short and length != enough:
        engine = Engine(bank, Design.of({**options, "max_items": length}))
        tried[length] = run_study(engine, task, threads, keep=False).summary()["validity"] or 0.0
        short, enough = (short, length) if tried[length] >= goal else (length, enough)
        if enough is None:
            hopeless = _signal(goal) > _FAR * _signal(tried[length]) * longest / length
            length = length if hopeless and length >= _SURE else min(2 * length, longest)
        else:  # The ratio of signal to noise is nearly straight in length.
            low, wanted, high = (_signal(r) for r in (tried[short], goal, tried[enough]))
            guess = short + (enough - short) * (wanted - low) / (high - low or 1)
            length = min(max(round(guess), short + 1), enough - 1)
    return Saving(len(bank), goal, select, dict(sorted(tried.items())[1:]))


def _signal(validity: float) -> float:
    return validity * abs(validity) / max(1 - validity**2, 1e-12)
