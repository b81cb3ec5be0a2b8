"""Which of several tests is best, allowing for chance and for the number of comparisons."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from owencat.cat.joint.plan import composite_shares
from owencat.common.arrays import Floats
from owencat.common.display import Number, counted, percent
from owencat.common.errors import some
from owencat.studies.profile import STATISTICS, Profile
from owencat.studies.study import Study

_FAMILYWISE_ERROR = 0.05
_MOST_DESCRIBED = 4
_NOTABLE_EXPOSURE = 0.05


class Criterion(NamedTuple):
    """A statistic that tests are ranked by, and the words for it."""

    sign: int
    """This is 1 if more is better, and −1 if less is better."""
    name: str
    best: str
    better: str
    worse: str


CRITERIA = {
    "accuracy": Criterion(
        1,
        "decisions",
        "The most right decisions come from {}: {}.",
        "makes more right decisions",
        "makes fewer right decisions",
    ),
    "rmse": Criterion(
        -1,
        "RMSE",
        "The most accurate scores come from {}: an RMSE of {}.",
        "has a lower RMSE",
        "has a higher RMSE",
    ),
    "items": Criterion(
        -1,
        "length",
        "The shortest tests come from {}: {} items on average.",
        "takes fewer items",
        "takes more items",
    ),
}


class Estimate(NamedTuple):
    """A figure and its Monte Carlo standard error."""

    value: float
    error: float


@dataclass(frozen=True, eq=False)
class ComparedTest:
    """The results of one of the tests in a comparison."""

    study: Study
    """The study, which keeps its summary but not its rows."""
    profile: Profile
    figures: dict[str, Estimate]
    differences: dict[str, Estimate]
    """This test's figures minus those of the first test."""
    influences: dict[str, Floats]
    """A sample of people's influences on each criterion, for a paired error against any test."""
    by_dimension: dict[str, ComparedTest] = field(default_factory=dict)
    """With several abilities: the results on each, and on any composite. The figures above are
    then the averages of the abilities', apart from the length and the decisions."""


def composite_of(study: Study) -> frozenset[tuple[str, float]]:
    """Each ability's share in the composite, in a form that shows whether two tests agree on it."""
    shares = composite_shares(study.bank, study.design).round(9).tolist()
    return frozenset(zip(study.bank.dimensions, shares, strict=True))


class Ranking:
    """Compares every test with every other on each criterion. The first test is the baseline."""

    def __init__(self, tests: Mapping[str, ComparedTest]) -> None:
        self._tests = tests
        self._first = next(iter(tests))
        self._people = len(tests[self._first].study)
        deciding = [test.study for test in tests.values() if test.study.design.cuts]
        self._mixed_cuts = len({(own.design.cuts, composite_of(own)) for own in deciding}) > 1
        self._ranked_tests: dict[str, list[str]] = {}
        for key in CRITERIA:
            names = [
                name
                for name, test in tests.items()
                if key in test.figures and not math.isnan(test.figures[key].value)
            ]
            if len(names) > 1 and not (key == "accuracy" and self._mixed_cuts):
                self._ranked_tests[key] = names

    @property
    def comparisons(self) -> int:
        """How many comparisons are allowed for. All pairs count, as any test could be best."""
        return sum(math.comb(len(names), 2) for names in self._ranked_tests.values())

    @cached_property
    def critical(self) -> float:
        """How many standard errors make a difference clear, by Bonferroni's rule."""
        from scipy.special import stdtrit

        tail = _FAMILYWISE_ERROR / 2 / max(self.comparisons, 1)
        return float(stdtrit(self._people - 1, 1 - tail))

    def difference(self, key: str, name: str, other: str) -> Estimate:
        """One test's figure on a criterion minus another's, with its paired error."""
        own, theirs = self._tests[name], self._tests[other]
        if self._first in (name, other):
            error = (own.differences or theirs.differences)[key].error
        else:
            paired = own.influences[key] - theirs.influences[key]
            error = float(paired.std(ddof=1) / self._people**0.5)
        return Estimate(own.figures[key].value - theirs.figures[key].value, error)

    @cached_property
    def _wins(self) -> set[tuple[str, str, str]]:
        """Every (criterion, winner, loser) for which the difference is clear."""
        wins = set()
        for key, names in self._ranked_tests.items():
            for one, other in combinations(names, 2):
                value, error = self.difference(key, one, other)
                if abs(value) > self.critical * error:
                    ahead = CRITERIA[key].sign * value > 0
                    wins.add((key, one, other) if ahead else (key, other, one))
        return wins

    def _beats(self, key: str, name: str, other: str) -> bool:
        return (key, name, other) in self._wins

    def best(self) -> dict[str, str]:
        """The test with the best figure on each criterion."""
        return {key: self._best_test(key) for key in self._ranked_tests}

    def _best_test(self, key: str) -> str:
        sign, names = CRITERIA[key].sign, self._ranked_tests[key]
        return max(names, key=lambda name: sign * self._tests[name].figures[key].value)

    def note(self) -> str:
        """A sentence that explains what counts as a clear difference."""
        return (
            f"A clear difference is over {self.critical:.2f} standard errors, which allows for "
            f"{counted(self.comparisons, 'comparison')}."
        )

    def findings(self) -> list[str]:
        """Name the best tests and, if there are only a few, compare each with the first."""
        if not self._ranked_tests:
            return []
        others = list(self._tests)[1:]
        found = [*map(self._best_on, self._ranked_tests)] if len(others) > 1 else []
        found.append(self._overall())
        if self._mixed_cuts:
            what = "cut scores" + " or composites" * bool(self._tests[self._first].by_dimension)
            found.append(f"The tests' {what} differ, so their decisions are not ranked.")
        found.append(self._exposure_note())
        if len(others) <= _MOST_DESCRIBED:
            found += map(self._against_first, others)
        return [sentence for sentence in found if sentence]

    def _overall(self) -> str:
        keys = [key for key, names in self._ranked_tests.items() if len(names) == len(self._tests)]
        criteria = _joined_with_and([CRITERIA[key].name for key in keys])
        names = list(self._tests)
        wins = {(a, b) for a in names for b in names if any(self._beats(k, a, b) for k in keys)}
        unbeaten = [name for name in names if all((other, name) not in wins for other in names)]
        if not unbeaten:
            text = f"On {criteria}, no test is best: each is clearly beaten on one count or more."
            dominated = {loser for winner, loser in wins if (loser, winner) not in wins}
            if 0 < len(dominated) < len(names):
                text += (
                    f" The best trade-offs are {some([n for n in names if n not in dominated])}: "
                    "each other test is clearly worse than a rival on some count, and better on "
                    "none."
                )
            return text
        if len(unbeaten) == len(self._tests):
            return f"On {criteria}, no test is clearly better than another."
        verb, them = ("is", "it") if len(unbeaten) == 1 else ("are", "them")
        return (
            f"On {criteria}, the best {verb} {some(unbeaten)}: no test clearly beats {them} on any "
            "count."
        )

    def _best_on(self, key: str) -> str:
        best, names = self._best_test(key), self._ranked_tests[key]
        close = [name for name in names if name != best and not self._beats(key, best, name)]
        if all(won != key for won, *_ in self._wins):
            return f"The tests show no clear difference in {CRITERIA[key].name}."
        shown = Number(self._tests[best].figures[key].value, STATISTICS[key][1])
        text = CRITERIA[key].best.format(best, shown)
        return f"{text} It is not clearly ahead of {some(close)}." if close else text

    def _exposure_note(self) -> str:
        """Mention top exposure if it varies, since the ranking sees only its cost in precision."""
        exposures = {
            name: test.study.summary()["max_exposure"] for name, test in self._tests.items()
        }
        lowest, highest = min(exposures.values()), max(exposures.values())
        if highest - lowest < _NOTABLE_EXPOSURE:
            return ""
        return (
            f"The ranking leaves out top exposure, which runs from {percent(lowest)} "
            f"({min(exposures, key=exposures.__getitem__)}) to {percent(highest)}."
        )

    def _against_first(self, name: str) -> str:
        first, clauses = self._first, []
        for key, names in self._ranked_tests.items():
            if first in names and name in names:
                criterion = CRITERIA[key]
                verdict = f"shows no clear difference in {criterion.name}"
                if self._beats(key, name, first):
                    verdict = criterion.better
                elif self._beats(key, first, name):
                    verdict = criterion.worse
                shown = difference_cell(key, self._tests[name].differences[key])
                clauses.append(f"{verdict} ({shown})")
        return f"Against {first}, {name} {_joined_with_and(clauses)}."


def difference_cell(key: str, found: Estimate) -> Number:
    """A difference and its error. One more digit is shown where the error would read as 0."""
    form = STATISTICS[key][1].lstrip("+")
    if found.error and not format(found.error, form).strip("0.%"):
        form = f".{int(form[1]) + 1}{form[2]}"
    return Number(found.value, f"+{form}", found.error)


def _joined_with_and(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
