"""A run of people as a self-contained piece of work, for any thread, process or machine."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, replace
from threading import Event

import numpy as np
from numpy.typing import NDArray

from owencat._jit.structs import Table
from owencat.cat import records
from owencat.cat.attempt import Attempt
from owencat.cat.bank import Bank
from owencat.cat.curves import pack
from owencat.cat.engine import Engine, Scorer
from owencat.cat.exposure import Ledger, round_size
from owencat.cat.records import Groups, Job, Outcome, Step
from owencat.cat.responses import NOT_PRESENTED, Responses
from owencat.cat.saved import Start
from owencat.cat.starts import starting_ability
from owencat.common.arrays import Floats, Integers
from owencat.studies.populations import Population, draw_responses


@dataclass(frozen=True, eq=False)
class Task:
    """Simulate, replay or score the people numbered from `first` on."""

    mode: int
    count: int
    priors: Floats
    """Rows of (mean, sd): one for each person, or one for all. With several abilities, this array
    and the others about people have a further axis after the first, for the abilities."""
    seed: int = 0
    first: int = 0
    population: Population = field(default_factory=Population)
    abilities: Floats | None = None
    """Given outright: in a replay, to simulate the answers that it lacks."""
    truth: Bank | None = None
    responses: Responses | None = None
    seen: Responses | None = None
    trace: bool = False
    ledger: Ledger | None = None
    earlier: Floats | None = None
    """Rows of (theta, se) from an earlier sitting, with NaN for people who had none."""

    @property
    def origins(self) -> Floats:
        """Rows of (mean, sd) to draw simulated people from: an earlier result, or the prior."""
        if self.earlier is None:
            return self.priors
        theta, se = np.moveaxis(self.earlier, -1, 0)
        mean, sd = np.moveaxis(self.priors, -1, 0)
        spread = np.where(np.isnan(theta), sd, np.fmin(se, sd))
        return np.stack([starting_ability(mean, sd, theta), spread], axis=-1)

    def part(self, start: int, stop: int, ledger: Ledger | None) -> Task:
        """Some of the people, with no more data than they need."""
        abilities = None if self.abilities is None else self.abilities[start:stop]
        priors = self.priors if len(self.priors) == 1 else self.priors[start:stop]
        if self.population.kind == "listed":
            abilities = self.population.in_turn(start, stop - start)
        return replace(
            self,
            first=start,
            count=stop - start,
            priors=priors,
            earlier=None if self.earlier is None else self.earlier[start:stop],
            population=self.population if abilities is None else Population(),
            abilities=abilities,
            responses=self.responses and replace(self.responses.part(start, stop), item_ids=()),
            seen=self.seen and replace(self.seen.part(start, stop), item_ids=()),
            ledger=ledger,
        )


@dataclass(eq=False)
class TaskResult:
    """What comes back from a task."""

    outcomes: np.ndarray
    abilities: Floats | None
    path: np.ndarray | None
    items: Integers
    """The items that anyone saw, and in `given` how many saw each."""
    given: Integers
    achieved: Floats
    """For each of the design's targets: the least, the most and the total in these tests."""
    evaluations: int
    by_dimension: np.ndarray | None = None
    probabilities: Floats | None = None


def perform(engine: Scorer, task: Task, halt: Event | None = None) -> TaskResult:
    """Do a task, unless `halt` is set first."""
    abilities = task.abilities
    if task.mode == records.SIMULATE and abilities is None:
        correlations = (task.truth or engine.bank).correlations
        abilities = task.population.abilities(
            task.seed, task.first, task.count, task.origins, correlations
        )
    if isinstance(engine, Engine) and engine.runs_python:
        done = _by_live_attempts(engine, task, abilities)
    else:
        done = _compiled(engine, task, abilities, halt)
    done.abilities = abilities if task.mode == records.SIMULATE else None
    return done


def _groups(responses: Responses) -> Groups:
    groups = Groups(members=np.ascontiguousarray(responses.items, dtype=np.int32))
    if responses.starts is not None:
        groups.set(starts=np.ascontiguousarray(responses.starts, dtype=np.int64))
    return groups


def _most_steps(engine: Scorer, answers: Responses | None) -> int:
    """The room that a person's trace needs, which is less if they can give only these answers."""
    longest = engine.compiled.max_items + engine.compiled.pretest_items
    if answers is None:
        return longest
    starts = answers.starts
    answered = len(answers.items) if starts is None else int(np.diff(starts).max(initial=0))
    return min(longest, answered + 1)


def _compiled(
    engine: Scorer, task: Task, abilities: Floats | None, halt: Event | None
) -> TaskResult:
    test = engine.compiled
    outcomes = Table(Outcome, task.count)
    given = np.zeros(len(engine.bank), dtype=np.int64)
    ranges = np.zeros((test.level_count, 3), dtype=np.int64)
    ranges[:, 0] = len(engine.bank)
    priors = np.ascontiguousarray(np.concatenate([task.priors, task.origins[..., :1]], axis=-1))
    job = Job(
        mode=task.mode,
        seed=task.seed,
        first=task.first,
        count=task.count,
        priors=priors,
        prior_stride=0 if len(priors) == 1 else priors[0].size,
        outcomes=outcomes,
        given=given,
        level_ranges=ranges,
    )
    by_dimension = probabilities = None
    if test.cut_count:
        probabilities = np.empty((task.count, test.cut_count + 1))
        job.set(probabilities=probabilities)
    if test.dimension_count:
        job.by_dimension = Table(Outcome, task.count * test.dimension_count)
        by_dimension = job.by_dimension.columns.reshape(task.count, -1)
    if abilities is not None:
        truth = pack(task.truth or engine.bank)
        job.set(truth=truth, abilities=np.ascontiguousarray(abilities), fill=True)
    if task.seen is not None:
        job.set(has_seen=True, seen=_groups(task.seen.long()))
    if (responses := task.responses) is not None:
        job.set(
            scores=np.ascontiguousarray(responses.scores, dtype=np.int8),
            wide=responses.starts is None,
            width=len(responses.items),
            answered=_groups(responses),
        )
    if task.trace:
        longest = _most_steps(engine, task.responses if abilities is None else None)
        job.set(trace=Table(Step, task.count * longest), trace_stride=longest)
    if task.ledger is None:
        engine.run(job, halt=halt)
    else:
        _in_rounds(engine, job, task.ledger, halt)
    path = None
    if task.trace:
        taken = np.arange(longest) < outcomes.columns["steps"][:, None]
        path = job.trace.columns[taken.ravel()]
    items = np.flatnonzero(given != 0)
    achieved = ranges[: len(engine.targets)].astype(np.float64)
    return TaskResult(
        outcomes.columns,
        None,
        path,
        items,
        given[items],
        achieved,
        job.evaluations,
        by_dimension,
        probabilities,
    )


def _in_rounds(engine: Scorer, job: Job, before: Ledger, halt: Event | None) -> None:
    """Run a job under an exposure cap. It may be part of one round, or may span several."""
    ledger, people, tested = Ledger(len(before.loads)), job.count, before.examinees
    while job.finished < people:
        np.add(before.loads, job.given.elements, out=ledger.loads)
        round_end = tested + round_size(engine.design.max_exposure or 1.0, tested)
        job.count = min(round_end - job.first, people)
        engine.run(job, ledger, tested, halt)
        tested = round_end


def _answer_sheet(
    engine: Engine, task: Task, person: int, ability: Floats | None
) -> NDArray[np.int8]:
    sheet = np.full(len(engine.bank), NOT_PRESENTED, dtype=np.int8)
    if ability is not None:
        truth = task.truth or engine.bank
        (sheet,) = draw_responses(truth, ability[None], task.seed, task.first + person)
    if task.responses is not None:
        items, scores = task.responses.answers_of(person)
        sheet[items] = scores
    return sheet


def _by_live_attempts(engine: Engine, task: Task, abilities: Floats | None) -> TaskResult:
    """Where a rule is in Python, each person takes a live attempt."""
    outcomes = Table(Outcome, task.count).columns
    paths, counts, parts = [], [], []
    chooser, probabilities = engine.chooser, []
    levels = len(engine.targets) - len(chooser.targets if chooser else ())
    for person in range(task.count):
        sheet = _answer_sheet(
            engine, task, person, None if abilities is None else abilities[person]
        )
        unavailable = np.flatnonzero(sheet == NOT_PRESENTED).tolist()
        if task.seen is not None:
            unavailable += task.seen.answers_of(person)[0].tolist()
        start = Start.model_construct(
            prior=task.priors[person % len(task.priors)].tolist(),
            seed=task.seed,
            examinee=task.first + person,
            seen=tuple(map(engine.bank.id_of, unavailable)),
            earlier=None if task.earlier is None else task.earlier[person, ..., 0].tolist(),
        )
        # Everyone in a round meets the same counts, so each writes to a copy.
        attempt = Attempt.begin(engine, start, copy.deepcopy(task.ledger))
        while (item := attempt.next_item()) is not None:
            attempt.answer(item.id, int(sheet[item.place]))
        outcomes[person] = attempt.outcome()
        paths.append(attempt.path)
        probabilities.append(attempt.result.probabilities if engine.design.cuts else None)
        if engine.bank.dimensions:
            parts.append(attempt.outcomes_by_dimension())
        scored = attempt.scored_items()
        by_level = np.bincount(engine.roles.columns["level"][scored], minlength=levels)
        counts.append(
            np.concatenate([by_level[:levels], chooser.achieved(scored) if chooser else []])
        )
    path, table = np.concatenate(paths), np.array(counts, dtype=np.float64)
    achieved = np.column_stack([table.min(axis=0), table.max(axis=0), table.sum(axis=0)])
    items, given = np.unique(path["item"], return_counts=True)
    done = TaskResult(outcomes, None, path if task.trace else None, items, given, achieved, 0)
    if engine.design.cuts:
        unknown = [np.nan] * (len(engine.design.cuts) + 1)
        done.probabilities = np.array([own or unknown for own in probabilities])
    if parts:
        done.by_dimension = np.array(parts, dtype=Outcome.dtype)
    return done
