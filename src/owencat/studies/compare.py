"""Several tests on the same simulated people and answers, with paired differences."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from owencat.core.arrays import Floats
from owencat.core.results import Z95
from owencat.studies.display import Number, Table, counted, for_json, for_notebook
from owencat.studies.fixed_form import Saving
from owencat.studies.profile import STATISTICS, Profile, per_person
from owencat.studies.study import Study
from owencat.version import __version__

if TYPE_CHECKING:
    import polars as pl

_MOST_DESCRIBED = 4
_FEW_PEOPLE = 100


class Estimate(NamedTuple):
    """A figure and its Monte Carlo standard error."""

    value: float
    error: float

    @property
    def clear(self) -> bool:
        """Whether its 95% interval leaves out 0."""
        return abs(self.value) > Z95 * self.error


@dataclass(frozen=True, eq=False)
class Contender:
    """One of the tests."""

    study: Study
    """Its summary, without the rows."""
    profile: Profile
    figures: dict[str, Estimate]
    differences: dict[str, Estimate]
    """This test's figures less the first one's."""


def _influences(study: Study) -> dict[str, tuple[float, Floats]]:
    """Each statistic, and each person's first-order part in it (the delta method)."""
    scored = study.items > 0
    found: dict[str, tuple[float, Floats]] = {}

    def add(name: str, value: float, parts: Floats) -> None:
        everyone = np.zeros(len(scored))
        everyone[scored] = parts / scored.mean()
        found[name] = (float(value), everyone)

    assert study.true_theta is not None
    with np.errstate(invalid="ignore", divide="ignore"):
        for name, values in per_person(study.rows).items():
            mean = values[scored].sum() / scored.sum()
            root = np.sqrt(mean) if name == "rmse" else None
            add(name, root or mean, (values[scored] - mean) / (2 * root if root else 1))
        x, y = (_standardized(values[scored]) for values in (study.true_theta, study.theta))
        validity = (x * y).sum() / scored.sum()
        add("validity", validity, x * y - validity * (x * x + y * y) / 2)
    # A test without items has no score, but it has a length.
    found["items"] = (float(study.items.mean()), study.items.astype(np.float64))
    return {name: found[name] for name in STATISTICS if name in found}


def _standardized(values: Floats) -> Floats:
    if not len(values) or not np.ptp(values):
        return np.full(len(values), np.nan)
    return np.asarray((values - values.mean()) / values.std())


def _estimate(value: float, parts: Floats) -> Estimate:
    return Estimate(value, float(parts.std(ddof=1)) / math.sqrt(len(parts)))


def pair(studies: Iterable[tuple[str, Study]]) -> dict[str, Contender]:
    """Hold each simulation against the first. Only two are in memory at once."""
    contenders: dict[str, Contender] = {}
    first: dict[str, tuple[float, Floats]] = {}
    for name, study in studies:
        own = _influences(study)
        differences = {
            key: _estimate(value - first[key][0], parts - first[key][1])
            for key, (value, parts) in own.items()
            if key in first
        }
        figures = {key: _estimate(*found) for key, found in own.items()}
        contenders[name] = Contender(
            replace(study, kept=None), Profile.of(study), figures, differences
        )
        first = first or own
    return contenders


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. The first test is the baseline."""

    tests: dict[str, Contender]
    savings: dict[str, Saving]
    """For each bank, under the name of the first test on it."""

    @property
    def baseline(self) -> Study:
        """The first test's study, which has the seed and the conditions of all."""
        return next(iter(self.tests.values())).study

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""

        def plain(estimates: dict[str, Estimate]) -> dict[str, Any]:
            return {name: for_json(found._asdict()) for name, found in estimates.items()}

        return {
            "examinees": len(self.baseline),
            "seed": self.baseline.seed,
            "version": __version__,
            "tests": [
                {"name": name, **test.study.summary(), "differences": plain(test.differences)}
                for name, test in self.tests.items()
            ],
            "fixed_forms": [
                {"name": name, **saving.summary()} for name, saving in self.savings.items()
            ],
        }

    def frame(self) -> pl.DataFrame:
        """A row for each test and statistic, as `--out` writes."""
        import polars as pl

        numbers = dict.fromkeys(("value", "error", "difference", "difference_error"), pl.Float64)
        rows = [
            (name, key, *found, *test.differences.get(key, (None, None)))
            for name, test in self.tests.items()
            for key, found in test.figures.items()
        ]
        schema = {"test": pl.String, "statistic": pl.String, **numbers}
        return pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None)

    def tables(self) -> list[Table]:
        """The figures, and then their differences."""
        keys = [key for key in STATISTICS if any(key in t.figures for t in self.tests.values())]
        header = ["Test", *(STATISTICS[key][0] for key in keys)]
        figures, differences = [], []
        for name, test in self.tests.items():
            own = (
                Number(test.figures[k].value, STATISTICS[k][1]) if k in test.figures else None
                for k in keys
            )
            use = test.study.summary()
            exposure, overlap = (Number(use[key], ".0%") for key in ("max_exposure", "overlap"))
            figures.append([name, *own, exposure, overlap, use["unused_items"]])
            if found := test.differences:
                differences.append([name, *(_difference(key, found.get(key)) for key in keys)])
        people = f"The same {len(self.baseline):,} simulated examinees (seed {self.baseline.seed})"
        return [
            Table(people, [*header, "Top exposure", "Overlap", "Unused items"], figures),
            Table(
                f"Differences from {next(iter(self.tests))}",
                header,
                differences,
                "± is one Monte Carlo standard error of the paired difference.",
            ),
        ]

    def findings(self) -> list[str]:
        """The outcome, in sentences."""
        (first, _), *others = self.tests.items()
        if len(others) <= _MOST_DESCRIBED:
            found = [_against(first, name, test.differences) for name, test in others]
        else:
            found = [self._least("rmse", "most accurate"), self._least("items", "shortest")]
        if len(self.baseline) < _FEW_PEOPLE:
            found.insert(0, f"With only {len(self.baseline)} examinees, all of this is rough.")
        for name, saving in self.savings.items():
            found.append(
                f"The bank of “{name}”. {saving}" if len(self.savings) > 1 else str(saving)
            )
        return found

    def _least(self, key: str, quality: str) -> str:
        shown = {n: test.figures[key].value for n, test in self.tests.items()}
        best = min(shown, key=shown.__getitem__)
        figures = self.tests[best].figures
        close = sum(value <= shown[best] + Z95 * figures[key].error for value in shown.values()) - 1
        return (
            f"The {quality} is {best}, with an RMSE of {figures['rmse'].value:.3f} "
            f"from {figures['items'].value:.1f} items."
        ) + (
            f" That is within Monte Carlo error of {counted(close, 'other test')}." if close else ""
        )

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.tests)}; {len(self.baseline):,} people)"

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())


def _difference(key: str, found: Estimate | None) -> Number | None:
    return found and Number(found.value, f"+{STATISTICS[key][1].lstrip('+')}", found.error)


def _against(first: str, name: str, differences: dict[str, Estimate]) -> str:
    items, rmse = differences["items"], differences["rmse"]
    length = "is about as long"
    if items.clear and abs(items.value) >= 0.05:
        length = f"takes {abs(items.value):.1f} {'more' if items.value > 0 else 'fewer'} items"
    accuracy = "shows no clear difference in RMSE"
    if rmse.clear:
        accuracy = f"is {'less' if rmse.value > 0 else 'more'} accurate: its RMSE differs by"
    change = Number(rmse.value, "+.3f" if abs(rmse.value) >= 0.01 else "+.4f", rmse.error)
    shown = change if rmse.clear else f"({change})"
    return f"Against {first}, {name} {length} and {accuracy} {shown}."
