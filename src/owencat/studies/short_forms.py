"""The best fixed form of a length, and how it measures beside an adaptive test of that length."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from owencat.assembly.engine import build_engine
from owencat.cat.bank import Bank, Normal
from owencat.cat.design import Count, Design
from owencat.cat.joint.plan import priors_of
from owencat.cat.records import SIMULATE
from owencat.cat.summed_scores import highest_sum, scores_of_sums, summed_points
from owencat.common.arrays import Floats, Integers
from owencat.common.display import Number, Table, counted, for_notebook
from owencat.common.errors import InputError, some
from owencat.common.options import Options
from owencat.studies.populations import Population, is_distribution
from owencat.studies.runner import run_study
from owencat.studies.sum_tables import HIGHEST_SUM, by_ability
from owencat.studies.tasks import Task

CONTENT_RULES = (
    *("content", "enemies", "passages", "passage_items"),
    *("blueprint", "stimuli", "first_item"),
)
_PEOPLE, _PEOPLE_WITH_A_SOLVER, _SEED = 10_000, 300, 1
_TESTS = {
    "sum": "This form, scored by its sum",
    "answers": "This form, scored from its answers",
    "adaptive": "An adaptive test of the same length",
}


class Assembling(Options):
    """What a fixed form is to be best at."""

    length: Count | None = None
    """How many items the form has, for each ability. By default, the design's max_items."""
    best_for: Literal["population", "cuts"] | None = None
    """Whether it measures a population or decides at cuts. By default cuts, if there are any."""
    population: str | None = None
    """normal:MEAN,SD of the people whom the form is for. By default, the prior."""


class Precision(NamedTuple):
    """How well a test measures simulated people."""

    rmse: float
    """The root mean square error of theta."""
    mean_se: float
    """The mean of the reported standard errors."""
    accuracy: float | None
    """With cuts, the share of right decisions."""
    people: int
    """How many people were simulated."""

    def cells(self) -> dict[str, Any]:
        """The figures under their headings, with Monte Carlo errors where chance matters."""
        cells: dict[str, Any] = {
            "RMSE": Number(self.rmse, error=self.rmse / (2 * self.people) ** 0.5),
            "Mean SE": self.mean_se,
        }
        if (right := self.accuracy) is not None:
            error = (right * (1 - right) / self.people) ** 0.5
            cells["Right decisions"] = Number(right, ".1%", error)
        return cells | {"People simulated": self.people}


@dataclass(frozen=True, eq=False, repr=False)
class ShortForm:
    """The result of `best_form`."""

    bank: Bank
    """The form's items, in the order in which to give them."""
    best_for: str
    """`population` or `cuts`."""
    _precision: dict[str, dict[str, Precision]]

    @property
    def ids(self) -> tuple[str, ...]:
        """The items' ids, as the option `form` takes them."""
        return self.bank.ids

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints.

        The `rmse`, `mean_se` and `accuracy` are under `sum` and `answers` for the two ways to score
        the form, and under `adaptive` for an adaptive test. A battery has them `by_dimension`.
        """
        each = {
            name: {test: figures._asdict() for test, figures in tests.items()}
            for name, tests in self._precision.items()
        }
        figures = each.get("") or {"by_dimension": each}
        return {"form": list(self.ids), "best_for": self.best_for, **figures}

    def tables(self) -> list[Table]:
        """The precision of the form and of the adaptive test, for each ability."""
        tables = []
        for name, tests in self._precision.items():
            rows = [{"Test": _TESTS[test], **own.cells()} for test, own in tests.items()]
            cells = [list(row.values()) for row in rows]
            tables.append(Table(f"Precision in {name or 'theta'}", list(rows[0]), cells))
        return tables

    def __repr__(self) -> str:
        return f"ShortForm({counted(len(self.ids), 'item')}: {some(self.ids, 12)})"

    def _repr_html_(self) -> str:
        return for_notebook([f"The form is {', '.join(self.ids)}."], self.tables())


def find_short_form(bank: Bank, design: Design, pool: Integers, aim: Assembling) -> ShortForm:
    """The best form from these items. Of the design, only the scoring and content rules count."""
    from owencat.assembly.best_form import choose_form  # The solver is slow to import.

    rules = {name: value for name in CONTENT_RULES if (value := getattr(design, name))}
    parts, several = by_ability(bank, pool, design), len(bank.dimensions) > 1
    length = aim.length or (None if several else design.max_items)
    if length is None:
        raise InputError(
            f"say how many items the form has{' for each ability' * several}: --length"
        )
    if several and rules:
        raise InputError(
            "each ability gets a form of its own, which cannot keep the whole test's "
            f"{some(list(rules))}. Read one ability's items with --where ATTRIBUTE=NAME, and give "
            "the rules for those"
        )
    cuts = () if several else design.cuts
    best_for = aim.best_for or ("cuts" if cuts else "population")
    if best_for == "cuts" and not cuts:
        raise InputError("a form that is best for cuts needs cuts, on one ability")
    select = "cut" if best_for == "cuts" else "owen"
    rules |= {"max_items": length, "cuts": cuts, "decide": "none", "select": select}
    chosen, precision = [], {}
    for name, (items, own) in parts.items():
        if not several:  # The rules may name items that are not in the pool.
            items = np.arange(len(bank))
            prior = np.ravel(priors_of(bank, design))
            own = bank.along_directions(items, prior)
            rules["exclude"] = [bank.id_of(item) for item in np.setdiff1d(items, pool)]
        adaptive = Design.of(rules | {"prior": own.usual_prior})
        people = _population(aim.population) or own.usual_prior
        try:
            form = choose_form(own, adaptive, people, cuts if best_for == "cuts" else ())
        except InputError as error:
            raise InputError(f"{name}: {error}" if name else str(error)) from None
        precision[name] = _precision_of(own, form, adaptive, people)
        chosen.append(items[form])
    return ShortForm(bank.subset(np.concatenate(chosen)), best_for, precision)


def _population(text: str | None) -> Normal | None:
    if text is None:
        return None
    population = Population.parse(text) if is_distribution(text) else Population()
    if population.kind != "normal" or not population.values[1]:
        raise InputError(f"population {text!r}: write normal:MEAN,SD, with an SD above 0")
    return Normal(*population.values)


def _precision_of(
    bank: Bank, form: Integers, adaptive: Design, population: Normal
) -> dict[str, Precision]:
    """Simulate the form and the adaptive test, with the same people and the same answers."""
    priors, cuts = np.array([adaptive.prior]), adaptive.cuts
    people = Population("normal", population)

    def judged(theta: Floats, se: Floats, truth: Floats) -> Precision:
        right = np.searchsorted(cuts, theta, "right") == np.searchsorted(cuts, truth, "right")
        rmse = float(np.sqrt(np.mean((theta - truth) ** 2)))
        return Precision(rmse, float(se.mean()), float(right.mean()) if cuts else None, len(se))

    own = bank.subset(form)
    fixed = Design.of({"prior": adaptive.prior, "select": "fixed", "form": own.ids})
    found = {}
    for name, design in (("answers", fixed), ("adaptive", adaptive)):
        engine = build_engine(bank, design)
        count = _PEOPLE_WITH_A_SOLVER if engine.shadowed else _PEOPLE
        task = Task(SIMULATE, count, priors, _SEED, population=people, trace=design is fixed)
        rows = run_study(engine, task, None).rows
        assert rows.abilities is not None
        if rows.path is not None and highest_sum(own) <= HIGHEST_SUM:
            answers = rows.path["response"].reshape(count, -1)
            sums = summed_points(own)[np.arange(len(own)), answers].sum(axis=1)
            table = scores_of_sums(own, adaptive.prior)
            found["sum"] = judged(table["theta"][sums], table["se"][sums], rows.abilities)
        found[name] = judged(rows.outcomes["theta"], rows.outcomes["se"], rows.abilities)
    return found
