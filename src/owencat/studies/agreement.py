"""How closely a replayed test agrees with the score from all of a person's answers."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from owencat.cat.engine import Engine, Scorer
from owencat.cat.records import SCORE
from owencat.cat.responses import Responses
from owencat.cat.results import Rows, decision_names
from owencat.cat.sampling import pick_people, responses_of
from owencat.cat.words import in_words
from owencat.common.arrays import Flags, Floats
from owencat.common.display import (
    Number,
    Table,
    counted,
    cross_table,
    for_json,
    for_notebook,
    percent,
)
from owencat.studies.runner import filling_gaps, run_study
from owencat.studies.study import Study
from owencat.studies.tally import pick_measure
from owencat.studies.tasks import Task

MOST_PEOPLE = 10_000
PART_WHOLE = (
    "This is a part–whole comparison: the adaptive test's answers are also in the full-test "
    "score, so the agreement is higher than that of two separate tests, and it is not a validity."
)
_FEWEST_PEOPLE = 500
_MOST_STEPS = 2**24
_LENGTHS = (1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 500, 1000)
_HEADER = ("Mean items", "Correlation", "RMS difference", "Mean difference")


class AgreementAtLength(NamedTuple):
    """How the score from the first `length` items of each test agrees with the full-test score."""

    length: int
    mean_items: float
    """This is less than `length` if some tests ended sooner."""
    correlation: float
    rmsd: float
    difference: float
    """The mean of the adaptive score minus the full-test score."""


def _cells(entry: AgreementAtLength) -> tuple[Number | float, ...]:
    _, items, r, rmsd, difference = entry
    return Number(items, ".1f"), r, rmsd, Number(difference, "+.3f")


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """What `agreement` found."""

    study: Study
    """The traced replay of everyone, or of a random sample when there are many."""
    full: Study
    """The same people's scores from all their answers."""
    out_of: int
    """How many people there were before any sample was taken."""
    filled: bool
    """Whether the answers that people lacked were simulated."""
    by_length: list[AgreementAtLength]
    """The last entry is for the finished tests. The list is empty if nobody answered. With several
    abilities, the figures about scores are the averages of theirs."""
    by_dimension: dict[str, Agreement] = field(default_factory=dict)
    """With several abilities: the agreement on each, and on any composite. A `length` there is
    still that of the whole test."""

    def dimension(self, name: str) -> Agreement:
        """The agreement on one of several abilities, or on their `composite`."""
        return pick_measure(self.by_dimension, name)

    @property
    def _compared_weights(self) -> Floats:
        return _weights_compared(self.study, self.full)

    @property
    def full_length(self) -> float:
        """The mean number of answers, among the people who have both scores."""
        weights = self._compared_weights
        return float(self.full.items @ weights / (weights.sum() or math.nan))

    @property
    def saved(self) -> float:
        """The share of the full test's items that the adaptive test saves."""
        return 1 - self.by_length[-1].mean_items / self.full_length if self.by_length else math.nan

    @property
    def decisions(self) -> Floats | None:
        """With cuts, shares of people by the full test's decision (rows) and the adaptive one."""
        if not (self.study.rows.scoring.cuts and self.by_length):
            return None
        levels, weights = len(self.study.design.cuts) + 1, self._compared_weights
        full, adaptive = self.full.rows.outcomes["decision"], self.study.rows.outcomes["decision"]
        shares = np.zeros((levels, levels))
        np.add.at(shares, (full, adaptive), weights / weights.sum())
        return shares

    @property
    def same_decisions(self) -> float | None:
        """With cuts, the share of people who get the decision that the full test gives."""
        return None if self.decisions is None else float(self.decisions.trace())

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        names = ("full_length", "saved", "same_decisions")
        summary = {
            "examinees": len(self.study),
            **for_json({name: getattr(self, name) for name in names}),
            "note": PART_WHOLE,
            "by_length": [for_json(entry._asdict()) for entry in self.by_length],
        }
        each = {name: own.summary() for name, own in self.by_dimension.items()}
        return summary | ({"by_dimension": each} if each else {})

    def findings(self) -> list[str]:
        """The outcome, in sentences."""
        if not self.by_length:
            return []
        last, compared = self.by_length[-1], np.count_nonzero(self._compared_weights)
        whose = "The"
        if len(self.study) < self.out_of:
            whose = f"Among a random {len(self.study):,} of the people, the"
        elif compared < np.count_nonzero(_weights(self.study)):
            whose = "Among the people who have both scores, the"
        saved = percent(self.saved) if self.saved > 0 else "none"
        found = [
            f"{whose} adaptive test takes {last.mean_items:.1f} items on average, against "
            f"{self.full_length:.1f} in the full test, and so saves {saved} of them.",
            *self._about_scores(),
        ]
        if (same := self.same_decisions) is not None:
            found.append(f"{percent(same)} of people get the decision that the full test gives.")
        found.append(PART_WHOLE)
        if self.filled:
            found.append(
                "Unanswered items were simulated from each person's full-test score, so the "
                "agreement rests partly on the model."
            )
        return found

    def _finished(self) -> dict[str, AgreementAtLength]:
        """The finished tests' agreement on each of several abilities that has scores."""
        return {name: own.by_length[-1] for name, own in self.by_dimension.items() if own.by_length}

    def _about_scores(self) -> list[str]:
        if self.by_dimension:
            each = {
                name: own.correlation
                for name, own in self._finished().items()
                if name in self.study.dimensions and not math.isnan(own.correlation)
            }
            if not each:
                return []
            low, high = min(each, key=each.__getitem__), max(each, key=each.__getitem__)
            return [
                "Its scores' correlations with the full-test scores run from "
                f"{each[low]:.3f} ({low}) to {each[high]:.3f} ({high})."
            ]
        *_, r, rmsd, _ = self.by_length[-1]
        correlates = "" if math.isnan(r) else f", and correlates {r:.3f}"
        return [
            f"Its score differs from the full-test score by {rmsd:.3f} (root mean square)"
            f"{correlates}."
        ]

    def _ability_table(self) -> Table:
        rows = [
            (name, Number(self.by_dimension[name].full_length, ".1f"), *_cells(last))
            for name, last in self._finished().items()
        ]
        return Table("The finished tests, on each ability", ["", "Full test", *_HEADER], rows)

    def table(self) -> Table:
        """The agreement by test length."""
        notes = []
        if len(self.study) < self.out_of:
            notes.append(f"A random {len(self.study):,} of the {self.out_of:,} people.")
        if self.by_dimension:
            notes.append("The figures about scores are averages over the abilities.")
        return Table(
            "Agreement with the full-test score",
            ["At most", *_HEADER],
            [(entry.length, *_cells(entry)) for entry in self.by_length],
            " ".join(notes),
        )

    def tables(self) -> list[Table]:
        """The agreement by length, on each of several abilities, and of the decisions at cuts."""
        tables = [self.table(), *([self._ability_table()] if self.by_dimension else [])]
        if self.decisions is None:
            return tables
        names = [in_words("decision", name) for name in decision_names(self.study.design)]
        title = "Decisions, as shares of people"
        return [*tables, cross_table(title, "Full test", "Adaptive", names, self.decisions)]

    def __repr__(self) -> str:
        return f"Agreement({len(self.study):,} people, {counted(len(self.by_length), 'length')})"

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())


def measure_agreement(engine: Engine, whole: Task, fill: bool, threads: int | None) -> Agreement:
    """Replay the test, score its first items at several lengths, and compare with full scores."""
    # Take a smaller sample if tests can be very long or Python picks the items, as both are slow.
    affordable = 0 if engine.runs_python else _MOST_STEPS // engine.compiled.max_items
    task = _sample(whole, min(max(affordable, _FEWEST_PEOPLE), MOST_PEOPLE))
    scorer = Scorer(engine.bank, engine.design)
    scoring = replace(task, mode=SCORE, seen=None)
    full = run_study(scorer, scoring, threads)
    if fill:
        task = filling_gaps(engine, task, threads)
    study = run_study(engine, replace(task, trace=True), threads)

    found = Agreement(study, full, whole.count, fill, [])
    for name in study.tally.measures:
        own = Agreement(study.dimension(name), full.dimension(name), whole.count, fill, [])
        found.by_dimension[name] = own
    weights = _weights_compared(study, full)
    for length in _lengths(int(study.items[weights > 0].max(initial=0))):
        answers = scored_answers(study, length)
        start = run_study(scorer, replace(scoring, responses=answers), threads)
        for name, own in found.by_dimension.items():
            if own._compared_weights.any():
                own.by_length.append(_agreement_at(length, start.dimension(name), own))
        found.by_length.append(_agreement_at(length, start, found))
    return found


def scored_answers(study: Study, length: int | None = None) -> Responses:
    """The answers that counted in a traced study, or the first `length` of each person's."""
    return counted_answers(study.rows, study.engine.roles.columns["pretest"] != 0, length)


def counted_answers(rows: Rows, pretest: Flags, length: int | None = None) -> Responses:
    """The same of some traced rows, given which items are never scored."""
    assert rows.path is not None
    path, counts = rows.path, rows.outcomes["items"].astype(np.int64)
    path = path[~pretest[path["item"]] & (path["response"] >= 0)]
    if length is not None:
        step = np.arange(len(path)) - np.repeat(np.cumsum(counts) - counts, counts)
        path, counts = path[step < length], np.minimum(counts, length)
    items, scores = path["item"].astype(np.int32), path["response"].astype(np.int8)
    return Responses((), items, scores, np.append(0, np.cumsum(counts)))


def _lengths(longest: int) -> list[int]:
    """The test lengths to report, which end with the longest test if there was one."""
    return [*(length for length in _LENGTHS if length < longest), longest] if longest else []


def _weights(study: Study) -> Floats:
    return np.ones(len(study)) if study.rows.weights is None else study.rows.weights


def _has_score(study: Study) -> Flags:
    """One of several abilities may have a score that is wholly borrowed, and so no items."""
    return study.items > 0 if study.dimensions else ~np.isnan(study.theta)


def _weights_compared(study: Study, full: Study) -> Floats:
    """Each person's weight, or 0 if they lack either score."""
    return np.asarray(_weights(study) * (_has_score(study) & _has_score(full)))


def _agreement_at(length: int, start: Study, found: Agreement) -> AgreementAtLength:
    """The agreement of `start`, which scored each test's first `length` items."""
    weights = found._compared_weights
    mean_items = float(np.average(start.items[weights > 0], weights=weights[weights > 0]))
    if found.by_dimension:
        each = [found.by_dimension[name].by_length for name in start.dimensions]
        averages = np.mean([own[-1][2:] for own in each if own], axis=0)
        return AgreementAtLength(length, mean_items, *averages.tolist())
    if not (both := (weights > 0) & _has_score(start)).any():
        return AgreementAtLength(length, mean_items, math.nan, math.nan, math.nan)
    part, full, weights = start.theta[both], found.full.theta[both], weights[both]
    (part_variance, covariance), (_, full_variance) = np.cov(part, full, aweights=weights, ddof=0)
    varied = np.ptp(part) > 0 and np.ptp(full) > 0
    square, difference = np.average([(part - full) ** 2, part - full], 1, weights)
    r = float(covariance / math.sqrt(part_variance * full_variance)) if varied else math.nan
    return AgreementAtLength(length, mean_items, r, math.sqrt(square), float(difference))


def _sample(task: Task, most: int) -> Task:
    if task.count <= most:
        return task
    picks = pick_people(task.count, most, task.seed)
    return replace(
        task,
        count=most,
        priors=task.priors if len(task.priors) == 1 else task.priors[picks],
        earlier=None if task.earlier is None else task.earlier[picks],
        responses=task.responses and responses_of(task.responses, picks),
        seen=task.seen and responses_of(task.seen, picks),
    )
