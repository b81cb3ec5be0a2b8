"""Run a study, and add plausible values to its results."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from owencat.cat.engine import Scorer
from owencat.cat.records import SCORE
from owencat.cat.responses import Responses, without_answers
from owencat.cat.results import Rows
from owencat.common.arrays import Floats
from owencat.common.errors import InputError
from owencat.studies.agreement import counted_answers
from owencat.studies.plausible.values import Background, plausible_values
from owencat.studies.runner import MOST_KEPT, Watcher, run_study
from owencat.studies.study import Study
from owencat.studies.tasks import Task


def run_and_draw(
    engine: Scorer,
    whole: Task,
    background: Background,
    count: int,
    threads: int | None,
    executor: Any,
    keep: bool,
    watchers: Sequence[Watcher],
    conditions: dict[str, Any],
) -> Study:
    """As `run_study`, but the watchers wait, since each draw depends on everyone's answers."""
    pretest = engine.roles.columns["pretest"] != 0
    parts: list[Responses] = []
    held: list[Rows] = []

    def listen(rows: Rows) -> None:
        parts.append(counted_answers(rows, pretest))

    listener, holding = None if whole.mode == SCORE else listen, [held.append] if watchers else []
    study = run_study(engine, whole, threads, executor, keep, holding, conditions, listener)
    answers = _end_to_end(parts) if parts else whole.responses
    assert answers is not None
    if pretest[answers.items].any():
        answers = answers.long()
        answers = without_answers(answers, pretest[answers.items])
    parts.clear()
    draws, summary = plausible_values(
        engine, answers, whole.priors, background, count, whole.seed, threads
    )
    for rows in held:
        drawn = _with_draws(rows, draws)
        for watcher in watchers:
            watcher(drawn)
    return replace(study, kept=study.kept and _with_draws(study.kept, draws), plausible=summary)


def check_room(people: int, count: int, abilities: int) -> None:
    """Refuse more draws than can be held."""
    if people * count * abilities > MOST_KEPT:
        raise InputError(
            f"plausible_values: at most {MOST_KEPT:,} are drawn in all, and these would be "
            f"{people * count * abilities:,}"
        )


def _end_to_end(parts: Sequence[Responses]) -> Responses:
    items, scores, lengths = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("items", "scores", "lengths")
    )
    return Responses((), items, scores, np.append(0, np.cumsum(lengths)))


def _with_draws(rows: Rows, draws: dict[str, Floats]) -> Rows:
    """Add pv1 and so on. A column of the input that has such a name becomes input_pv1."""
    columns = {
        f"pv{number}{name and '_'}{name}": pl.Series(values, nan_to_null=True)
        for name, own in draws.items()
        for number, values in enumerate(own[:, rows.first : rows.first + len(rows)], 1)
    }
    for column in [] if rows.people is None else rows.people:
        name = column.name
        while name in columns:
            name = f"input_{name}"
        columns[name] = column
    return replace(rows, people=pl.DataFrame(columns))
