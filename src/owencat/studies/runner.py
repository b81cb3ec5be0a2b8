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

from owencat.core.engine import Engine, Scorer
from owencat.core.errors import InputError
from owencat.core.exposure import Ledger, check_cap, lowest_cap, round_size
from owencat.core.results import Rows
from owencat.kernels import records
from owencat.studies.study import Study
from owencat.studies.tally import Tally
from owencat.studies.tasks import Done, Task
from owencat.studies.workers import Workers, open_workers

Watcher = Callable[[Rows], None]

MOST_KEPT = 200_000_000
_KINDS = {records.SIMULATE: "simulate", records.REPLAY: "replay", records.SCORE: "score"}
_STEPS_PER_TASK = 2**19  # About a twentieth of a second, so that Ctrl-C is prompt.
_PILOT = 1000


def _task_size(engine: Scorer, whole: Task) -> int:
    if engine.chooser is not None:
        return 2
    design, steps = engine.design, engine.rules.max_items
    if whole.responses is not None and whole.abilities is None:
        steps = min(steps, whole.responses.scores.size // whole.count + 1)
    cost = 8 if design.scoring in ("map", "ml", "wle") else 1
    if whole.mode == records.SCORE:
        return max(4 * _STEPS_PER_TASK // (steps * cost), 1)
    if not design.fixed_length and not whole.trace:
        steps = min(steps, 200)
    if design.search == "full":
        cost += len(engine.bank) // 8
    return max(_STEPS_PER_TASK // ((steps + 2) * cost), 1)


def _in_order(engine: Scorer, whole: Task, workers: Workers, size: int) -> Generator[Done]:
    """Everyone's results. Under an exposure cap, each round waits for the counts of the last."""
    cap = (
        engine.design.max_exposure if engine.design.capped and whole.mode != records.SCORE else None
    )
    ledger = Ledger(len(engine.bank)) if cap else None
    start = 0
    while start < whole.count:
        stop = min(start + round_size(cap, start), whole.count) if cap else whole.count
        piece = min(size, max((stop - start + 7) // 8, size // 32, 1))
        frozen = copy.deepcopy(ledger) if stop - start > piece else ledger
        tasks = (whole.part(n, min(n + piece, stop), frozen) for n in range(start, stop, piece))
        for done in workers.results(tasks, alone=stop - start <= piece):
            if ledger:
                ledger.examinees += len(done.outcomes)
                ledger.loads[done.items] += done.given
            yield done
        start = stop


def _joined(engine: Scorer, whole: Task, first: int, parts: Sequence[Done | Rows]) -> Rows:
    def join(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        if arrays[0] is None or len(arrays) == 1:
            return arrays[0]
        # As bytes, because NumPy copies records field by field.
        return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)

    rows = Rows(engine.bank, engine.design, first, *map(join, ("outcomes", "abilities", "path")))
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
) -> Study:
    """Run a task of any size. Each watcher sees the results in order, some thousands at a time."""
    if not whole.count:
        raise InputError("there is nobody in the responses")
    if keep and whole.count > MOST_KEPT:
        raise InputError(f"at most {MOST_KEPT:,} people's results are kept; pass keep=False")
    tally, size = Tally(engine), _task_size(engine, whole)
    kept: list[Rows] = []
    waiting: list[Done] = []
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
                rows = _joined(engine, whole, tally.people, waiting)
                waiting.clear()
                tally.add(rows)
                for watcher in watchers:
                    watcher(rows)
                kept += [rows] if keep else []
    everyone = _joined(engine, whole, 0, kept) if keep else None
    kind = _KINDS[whole.mode]
    return Study(kind, engine.bank, engine.design, whole.seed, conditions or {}, tally, everyone)


def check_cap_by_pilot(engine: Engine) -> None:
    """Whether tests of varying length leave room for the cap shows only by trying."""
    design, constraints = engine.design, engine.constraints
    cap = design.max_exposure
    if not cap or not design.capped or design.fixed_length or engine.chooser is not None:
        return
    if cap >= lowest_cap(constraints, design, constraints.length):
        return

    def needed(under: Engine) -> float:
        pilot = Task(records.SIMULATE, _PILOT, np.array([design.prior]))
        length = run_study(under, pilot, threads=1).items.mean()
        return lowest_cap(constraints, design, float(length))

    # A looser cap shortens the tests, so the lowest one lies between this and what it needs.
    low, high = cap, needed(engine)
    if high <= cap:
        return
    while high - low > 0.02 * high:
        middle = min((low + high) / 2, 0.9999)
        trial = copy.copy(engine)
        trial.design = design.model_copy(update={"max_exposure": middle})
        low, high = (middle, high) if needed(trial) > middle else (low, middle)
    check_cap(cap, high * 1.02)
