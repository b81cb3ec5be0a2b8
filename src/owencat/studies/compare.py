"""Several tests on the same simulated people and answers, with paired differences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from owencat.common.display import Number, Table, for_json, for_notebook
from owencat.studies.fixed_form import Saving
from owencat.studies.limits import limits_broken
from owencat.studies.profile import STATISTICS
from owencat.studies.ranking import ComparedTest, Estimate, Ranking, difference_cell
from owencat.studies.separate_tests import JointSaving, savings_table
from owencat.studies.study import Study
from owencat.version import __version__

if TYPE_CHECKING:
    import polars as pl

_FEW_PEOPLE = 100
_MOST_SAVINGS_DESCRIBED = 5
_PAIRED = "± is one Monte Carlo standard error of the paired difference."


def _keys(tests: Iterable[ComparedTest]) -> list[str]:
    known = {key for test in tests for key in test.figures}
    return [key for key in STATISTICS if key in known]


def _figures(test: ComparedTest, keys: list[str]) -> list[Number | None]:
    found = test.figures
    return [Number(found[key].value, STATISTICS[key][1]) if key in found else None for key in keys]


def _differences(test: ComparedTest, keys: list[str]) -> list[Number | None]:
    found = test.differences
    return [difference_cell(key, found[key]) if key in found else None for key in keys]


def _test_summary(test: ComparedTest) -> dict[str, Any]:
    def plain(estimates: dict[str, Estimate]) -> dict[str, Any]:
        return {name: for_json(found._asdict()) for name, found in estimates.items()}

    summary = test.study.summary()
    for name, part in test.by_dimension.items():
        summary["by_dimension"][name]["differences"] = plain(part.differences)
    return summary | {"differences": plain(test.differences)}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. The first test is the baseline."""

    tests: dict[str, ComparedTest]
    """Each test's results, by its name."""
    savings: dict[str, Saving]
    """The saving on each bank, under the name of the first test that uses that bank. Banks of
    several abilities have none."""
    joint_savings: dict[str, JointSaving] = field(default_factory=dict)
    """For each test of a battery that borrows: what it saves beside separate tests."""
    people: str = ""
    """A sentence on who was simulated, if tests of several abilities disagree about that."""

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
        summary = {
            "examinees": len(self.baseline),
            "seed": self.baseline.seed,
            "version": __version__,
            "tests": [{"name": name, **_test_summary(test)} for name, test in self.tests.items()],
            "best": self.ranking.best(),
            "fixed_forms": [
                {"name": name, **saving.summary()} for name, saving in self.savings.items()
            ],
        }
        if self.baseline.dimensions:
            summary["separate_tests"] = [
                {"name": name, **saving.summary()} for name, saving in self.joint_savings.items()
            ]
        return summary | ({"people": self.people} if self.people else {})

    def _by_dimension(self) -> Iterator[tuple[str, str, ComparedTest]]:
        """Each ability's name, with each test's name and its results on that ability."""
        for ability in dict.fromkeys(n for test in self.tests.values() for n in test.by_dimension):
            for name, test in self.tests.items():
                if ability in test.by_dimension:
                    yield ability, name, test.by_dimension[ability]

    def frame(self) -> pl.DataFrame:
        """A row for each test and statistic, as `--out` writes.

        With several abilities there are also rows for each, which name it under `dimension`.
        """
        import polars as pl

        numbers = dict.fromkeys(("value", "error", "difference", "difference_error"), pl.Float64)
        wholes = [(None, name, test) for name, test in self.tests.items()]
        rows = [
            (name, ability, key, *found, *test.differences.get(key, (None, None)))
            for ability, name, test in [*wholes, *self._by_dimension()]
            for key, found in test.figures.items()
        ]
        schema = {"test": pl.String, "dimension": pl.String, "statistic": pl.String, **numbers}
        table = pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None)
        return table if self.baseline.dimensions else table.drop("dimension")

    def tables(self) -> list[Table]:
        """The figures and their differences.

        With several abilities, the same follow for each, and then the savings on separate tests.
        """
        keys, first = _keys(self.tests.values()), next(iter(self.tests))
        header = ["Test", *(STATISTICS[key][0] for key in keys)]
        figures, differences = [], []
        for name, test in self.tests.items():
            use = test.study.summary()
            exposure, overlap = (Number(use[key], ".1%") for key in ("max_exposure", "overlap"))
            figures.append([name, *_figures(test, keys), exposure, overlap, use["unused_items"]])
            if test.differences:
                differences.append([name, *_differences(test, keys)])
        people = f"The same {len(self.baseline):,} simulated examinees (seed {self.baseline.seed})"
        parts = list(self._by_dimension())
        averaged = "The figures about scores are averages over the abilities." if parts else ""
        tables = [
            Table(people, [*header, "Top exposure", "Overlap", "Unused items"], figures, averaged),
            Table(
                f"Differences from {first}", header, differences, f"{_PAIRED} {self.ranking.note()}"
            ),
        ]
        if not parts:
            return tables
        header = ["Ability", *header]
        figures = [[ability, name, *_figures(own, keys)] for ability, name, own in parts]
        differences = [
            [ability, name, *_differences(own, keys)]
            for ability, name, own in parts
            if own.differences
        ]
        return [
            *tables,
            Table("Each ability", header, figures),
            Table(f"Each ability's differences from {first}", header, differences, _PAIRED),
            savings_table(self.joint_savings),
        ]

    def findings(self) -> list[str]:
        """The outcome, in sentences."""
        found = [self.people] * bool(self.people) + self.ranking.findings()
        for name, test in self.tests.items():
            found += [f"{name}: {sentence}" for sentence in limits_broken(test.study.summary())]
        if len(self.baseline) < _FEW_PEOPLE:
            found.insert(0, f"With only {len(self.baseline)} examinees, all of this is rough.")
        for name, saving in self.savings.items():
            found.append(
                f"The bank of “{name}”. {saving}" if len(self.savings) > 1 else str(saving)
            )
        if len(self.joint_savings) <= _MOST_SAVINGS_DESCRIBED:
            for name, joint in self.joint_savings.items():
                found.append(f"{name}: {joint}" if len(self.tests) > 1 else str(joint))
        banks = [test.study.bank.abilities for test in self.tests.values()]
        if any(abilities and not abilities.is_battery for abilities in banks):
            found.append(
                "Items that load on several abilities cannot be split into separate tests, so no "
                "saving is given for their bank."
            )
        return found

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.tests)}; {len(self.baseline):,} people)"

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())
