"""One person's result on several abilities."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from owencat._jit.structs import Table
from owencat.cat.abilities import COMPOSITE
from owencat.cat.bank import Bank
from owencat.cat.design import Scoring
from owencat.cat.joint.plan import composite_prior
from owencat.cat.records import NO_ANSWERS, NONE, Z95, Outcome
from owencat.cat.results import FIGURES, Result, joined_columns, of_whole_test, on_scale
from owencat.cat.words import words_for
from owencat.common import display
from owencat.common.arrays import Floats


@dataclass(frozen=True, eq=False)
class JointResult(Result):
    """One person's scores on several abilities."""

    parts: dict[str, Result] = field(default_factory=dict, repr=False)
    whole: Result | None = field(default=None, repr=False)

    @classmethod
    def of_all(
        cls, bank: Bank, scoring: Scoring, overall: Result, parts: Table[Outcome]
    ) -> JointResult:
        """From the kernel's records, and the result that has the composite's scores or none."""
        figures: dict[str, Any] = {name: parts.columns[name].copy() for name in FIGURES}
        return cls(
            **(vars(overall) | figures | on_scale(scoring, **figures)),
            parts={name: Result.of(scoring, parts[n]) for n, name in enumerate(bank.dimensions)},
            whole=overall if scoring.composite else None,
        )

    @property
    def profile(self) -> dict[str, Result]:
        """A result for each ability."""
        return dict(self.parts)

    @property
    def composite(self) -> Result | None:
        """The result for the composite, if the design has one."""
        return self.whole

    def columns(self) -> dict[str, float | str | None]:
        """The fields, named as in a study's table."""
        return joined_columns(
            of_whole_test(super().columns()),
            {name: part.columns() for name, part in self.parts.items()},
            self.whole.columns() if self.whole else None,
        )

    def __eq__(self, other: object) -> bool:
        # As text, so that an ability without a score equals another.
        return isinstance(other, JointResult) and repr(self.columns()) == repr(other.columns())

    def __hash__(self) -> int:
        return hash(repr(self.columns()))

    def _repr_html_(self) -> str:
        return profile_table(self)._repr_html_()


def profile_table(result: Result) -> display.Table:
    """A row for each of several abilities, and one for any composite."""
    parts = result.profile | ({COMPOSITE: result.composite} if result.composite else {})
    rows = [
        {name: words_for(name).get(value, value) for name, value in vars(part).items()}
        for part in parts.values()
    ]
    shown = [
        name
        for name in rows[0]
        if name not in ("stop", "probabilities") and any(r[name] is not None for r in rows)
    ]
    cells = [[name, *(row[key] for key in shown)] for name, row in zip(parts, rows, strict=True)]
    return display.Table("Result", ["ability", *shown], cells)


def result_of_prior(bank: Bank, scoring: Scoring, priors: Floats) -> Result:
    """The result before any answer, from the prior's mean and SD or a row of those for each."""
    mean, sd = priors.T
    if not bank.dimensions:
        mean, sd = float(mean), float(sd)
        return Result(mean, sd, mean - Z95 * sd, mean + Z95 * sd, 0, None, "no_answers")
    mean, sd = np.vstack([priors, composite_prior(bank, scoring, priors)]).T
    figures = dict(zip(FIGURES, (mean, sd, mean - Z95 * sd, mean + Z95 * sd), strict=True))
    outcomes = Table(Outcome, len(mean), **figures, flag=NO_ANSWERS, decision=NONE)
    parts = Table(Outcome, len(priors))
    parts.columns[:] = outcomes.columns[:-1]
    unlabelled = scoring.model_copy(update={"bands": {}, "scale": None})
    return JointResult.of_all(bank, unlabelled, Result.of(unlabelled, outcomes[len(priors)]), parts)
