"""Several tests on the same simulated people and answers, with paired differences."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from owencat.cat.sampling import pick_people
from owencat.common.arrays import Floats
from owencat.common.display import Number, Table, for_json, for_notebook
from owencat.studies.fixed_form import Saving
from owencat.studies.limits import limits_broken
from owencat.studies.profile import STATISTICS, Profile
from owencat.studies.ranking import CRITERIA, ComparedTest, Estimate, Ranking, difference_cell
from owencat.studies.study import Study
from owencat.studies.tally import per_person
from owencat.version import __version__

if TYPE_CHECKING:
    import polars as pl

_FEW_PEOPLE = 100
_PEOPLE_FOR_ERRORS = 20_000


def _influences(study: Study) -> dict[str, tuple[float, Floats]]:
    """Compute each statistic, and each person's influence on it, for the delta method."""
    scored = study.items > 0
    found: dict[str, tuple[float, Floats]] = {}

    def add(name: str, value: float, influences: Floats) -> None:
        everyone = np.zeros(len(scored))
        everyone[scored] = influences / scored.mean()
        found[name] = (float(value), everyone)

    assert study.true_theta is not None
    cuts = study.design.cuts
    with np.errstate(invalid="ignore", divide="ignore"):
        for name, values in per_person(study.rows.outcomes, study.true_theta, cuts).items():
            mean = values[scored].sum() / scored.sum()
            deviations = values[scored] - mean
            if name == "rmse" and mean:
                add(name, np.sqrt(mean), deviations / (2 * np.sqrt(mean)))
            else:
                add(name, mean, deviations)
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


def _estimate(value: float, influences: Floats) -> Estimate:
    return Estimate(value, float(influences.std(ddof=1)) / math.sqrt(len(influences)))


def compare_studies(studies: Iterable[tuple[str, Study]]) -> dict[str, ComparedTest]:
    """Compare each simulation with the first. Only two are in memory at once."""
    tests: dict[str, ComparedTest] = {}
    baseline: dict[str, tuple[float, Floats]] = {}
    for name, study in studies:
        own = _influences(study)
        differences = {
            key: _estimate(value - baseline[key][0], influences - baseline[key][1])
            for key, (value, influences) in own.items()
            if key in baseline
        }
        figures = {key: _estimate(*found) for key, found in own.items()}
        sample = pick_people(len(study), min(len(study), _PEOPLE_FOR_ERRORS), study.seed)
        sampled = {key: own[key][1][sample] for key in CRITERIA if key in own}
        tests[name] = ComparedTest(
            replace(study, kept=None), Profile.of(study), figures, differences, sampled
        )
        baseline = baseline or own
    return tests


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. The first test is the baseline."""

    tests: dict[str, ComparedTest]
    """Each test's results, by its name."""
    savings: dict[str, Saving]
    """The saving on each bank, under the name of the first test that uses that bank."""

    @property
    def baseline(self) -> Study:
        """The first test's study. All the tests share its seed and conditions."""
        return next(iter(self.tests.values())).study

    @cached_property
    def ranking(self) -> Ranking:
        """Which tests are best, and which differences are clear."""
        return Ranking(self.tests)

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
            "best": self.ranking.best(),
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
            exposure, overlap = (Number(use[key], ".1%") for key in ("max_exposure", "overlap"))
            figures.append([name, *own, exposure, overlap, use["unused_items"]])
            if found := test.differences:
                cells = (difference_cell(key, found[key]) if key in found else None for key in keys)
                differences.append([name, *cells])
        people = f"The same {len(self.baseline):,} simulated examinees (seed {self.baseline.seed})"
        return [
            Table(people, [*header, "Top exposure", "Overlap", "Unused items"], figures),
            Table(
                f"Differences from {next(iter(self.tests))}",
                header,
                differences,
                "± is one Monte Carlo standard error of the paired difference. "
                + self.ranking.note(),
            ),
        ]

    def findings(self) -> list[str]:
        """The outcome, in sentences."""
        found = self.ranking.findings()
        for name, test in self.tests.items():
            found += [f"{name}: {sentence}" for sentence in limits_broken(test.study.summary())]
        if len(self.baseline) < _FEW_PEOPLE:
            found.insert(0, f"With only {len(self.baseline)} examinees, all of this is rough.")
        for name, saving in self.savings.items():
            found.append(
                f"The bank of “{name}”. {saving}" if len(self.savings) > 1 else str(saving)
            )
        return found

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.tests)}; {len(self.baseline):,} people)"

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())
