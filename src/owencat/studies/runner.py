"""Cut a study into tasks, run them and gather the results.

Where the cuts fall depends on the study alone, never on threads or machines, so even the
rounding of its summary is the same everywhere.
"""

import copy
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from owencat.cat import records
from owencat.cat.engine import Scorer
from owencat.cat.exposure import Ledger, round_size
from owencat.cat.results import Rows
from owencat.cat.starts import own_starts
from owencat.common.errors import InputError
from owencat.studies.study import Study
from owencat.studies.tally import Tally
from owencat.studies.tasks import Task, TaskResult
from owencat.studies.workers import Workers, open_workers

Watcher = Callable[[Rows], None]

MOST_KEPT = 200_000_000
_KINDS = {records.SIMULATE: "simulate", records.REPLAY: "replay", records.SCORE: "score"}
_STEPS_PER_TASK = 2**19  # About a thirtieth of a second.


def _task_size(engine: Scorer, whole: Task) -> int:
    if engine.runs_python:
        return 2
    design, steps = engine.design, engine.compiled.max_items
    if whole.responses is not None and whole.abilities is None:
        steps = min(steps, whole.responses.scores.size // whole.count + 1)
    cost = design.scoring_rule.cost + len(engine.bank.dimensions)
    if engine.bank.abilities:
        cost += len(engine.bank.abilities.directions) // 4
    if whole.mode == records.SCORE:
        return max(4 * _STEPS_PER_TASK // (steps * cost), 1)
    if not design.fixed_length and not whole.trace:
        steps = min(steps, 200)
    if design.search == "full":
        cost += len(engine.bank) // 8
    return max(_STEPS_PER_TASK // ((steps + 2) * cost), 1)


def _in_order(engine: Scorer, whole: Task, workers: Workers, size: int) -> Generator[TaskResult]:
    """Everyone's results. Under an exposure cap, each round waits for the counts of the last."""
    cap = (
        engine.design.max_exposure if engine.design.capped and whole.mode != records.SCORE else None
    )
    ledger = Ledger(len(engine.bank)) if cap else None
    start = 0
    while start < whole.count:
        stop = min(start + round_size(cap, start), whole.count) if cap else whole.count
        piece = min(size, max((stop - start + 7) // 8, size // 32, 1))
        # Rounds that are too small to share among threads go several to a task.
        while cap and stop - start <= piece and stop < min(start + size // 2, whole.count):
            if round_size(cap, stop) > size // 32:
                break
            stop = min(stop + round_size(cap, stop), whole.count)
            piece = stop - start
        frozen = copy.deepcopy(ledger) if stop - start > piece else ledger
        tasks = (whole.part(n, min(n + piece, stop), frozen) for n in range(start, stop, piece))
        for done in workers.results(tasks, alone=stop - start <= piece):
            if ledger:
                ledger.add(len(done.outcomes), done.items, done.given)
            yield done
        start = stop


def _joined(arrays: Sequence[Any]) -> Any:
    if arrays[0] is None or len(arrays) == 1:
        return arrays[0]
    # As bytes, because NumPy copies records field by field.
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


class _ResultStore:
    """Copies results into their final place as they come, so that none is held twice."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._arrays: dict[str, np.ndarray] = {}
        self._paths: list[np.ndarray | None] = []

    def add(self, rows: Rows) -> None:
        for name in ("outcomes", "abilities", "by_dimension", "probabilities"):
            if (part := getattr(rows, name)) is not None:
                if name not in self._arrays:
                    self._arrays[name] = np.empty((self._count, *part.shape[1:]), part.dtype)
                place = self._arrays[name][rows.first : rows.first + len(rows)]
                place.view(np.uint8)[:] = part.view(np.uint8)
        self._paths.append(rows.path)

    def arrays(self) -> tuple[Any, ...]:
        find = self._arrays.get
        return (
            find("outcomes"),
            find("abilities"),
            _joined(self._paths),
            find("by_dimension"),
            find("probabilities"),
        )


def _rows(engine: Scorer, whole: Task, first: int, *arrays: Any) -> Rows:
    rows = Rows(engine.bank, engine.design, first, *arrays)
    if whole.trace and (len(whole.priors) > 1 or whole.earlier is not None):
        people = slice(first, first + len(rows))
        earlier = None if whole.earlier is None else whole.earlier[people, ..., 0]
        rows = replace(rows, starts=own_starts(whole.priors[people], earlier, engine.priors))
    if whole.responses is None:
        return rows
    own = whole.responses.part(first, first + len(rows))
    return replace(rows, people=own.people, weights=own.weights)


def run_study(
    engine: Scorer,
    whole: Task,
    threads: int | None = None,
    executor: Any = None,
    keep: bool = True,
    watchers: Sequence[Watcher] = (),
    conditions: dict[str, Any] | None = None,
    listener: Watcher | None = None,
) -> Study:
    """Run a task of any size. Each watcher sees the results in order, some thousands at a time.

    So does the `listener`, which gets every step too, even if the task keeps no trace.
    """
    if not whole.count:
        raise InputError("there is nobody in the responses")
    if keep and whole.count > (most := MOST_KEPT // (1 + len(engine.bank.dimensions))):
        raise InputError(f"at most {most:,} people's results are kept; pass keep=False")
    traced = whole.trace
    whole = replace(whole, trace=True) if listener else whole
    if whole.mode == records.REPLAY and whole.responses and whole.responses.weights is not None:
        whole = replace(whole, trace=True)  # The tally weighs each person's items.
    tally, size = Tally(engine), _task_size(engine, whole)
    kept = _ResultStore(whole.count * keep)
    waiting: list[TaskResult] = []
    arrived = 0
    with (
        open_workers(engine, threads, executor) as workers,
        closing(_in_order(engine, whole, workers, size)) as results,
    ):
        for done in results:
            tally.count(done)
            waiting.append(done)
            arrived += len(done.outcomes)
            if 2 * (arrived - tally.people) >= size or arrived == whole.count:
                parts = [
                    (p.outcomes, p.abilities, p.path, p.by_dimension, p.probabilities)
                    for p in waiting
                ]
                rows = _rows(engine, whole, tally.people, *map(_joined, zip(*parts, strict=True)))
                waiting.clear()
                tally.add(rows)
                if listener:
                    listener(rows)
                rows = rows if traced else replace(rows, path=None)
                for watcher in watchers:
                    watcher(rows)
                if keep:
                    kept.add(rows)
    everyone = _rows(engine, whole, 0, *kept.arrays()) if keep else None
    kind = _KINDS[whole.mode]
    return Study(kind, engine.bank, engine.design, whole.seed, conditions or {}, tally, everyone)


def filling_gaps(engine: Scorer, replay: Task, threads: int | None) -> Task:
    """The replay, set to simulate the answers that it lacks from each person's full-test score."""
    exact = Scorer(engine.bank, engine.design.model_copy(update={"scoring": "eap"}))
    theta = run_study(exact, replace(replay, mode=records.SCORE, seen=None), threads).theta
    return replace(replay, abilities=np.where(np.isnan(theta), replay.priors[..., 0], theta))
