"""What is known of the people apart from their answers: their groups and covariates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from owencat.api import inputs
from owencat.calibration.weights import effective_weights
from owencat.cat.responses import Responses
from owencat.cat.starts import start_columns
from owencat.common.arrays import Floats, Integers
from owencat.common.errors import InputError, did_you_mean
from owencat.diagnostics.dif import Groups
from owencat.io.covariates import linear_predictors, predictors_of, without_blanks
from owencat.io.headers import fold
from owencat.io.people import read_background
from owencat.io.tables import parse_numbers
from owencat.studies.options import Conditioning
from owencat.studies.plausible.values import Background
from owencat.studies.tasks import Task


def _column(option: str, name: str, people: pl.DataFrame | None) -> pl.Series:
    carried = [] if people is None else people.get_columns()
    column = next((c for c in carried if fold(c.name) == fold(name)), None)
    if column is None:
        raise InputError(
            f"{option}: no column {name!r} has one value for each person"
            f"{did_you_mean(name, [c.name for c in carried])}"
        )
    return column.cast(pl.String)


def groups_from(
    group: str | Sequence[Any] | None,
    reference: str | None,
    answers: Responses,
    people: pl.DataFrame | None,
) -> Groups | None:
    """The groups that a column of `people` names, or that a list of labels does."""
    if group is None:
        return None
    if isinstance(group, str):
        column = _column("group", group, people)
    else:
        labels = [None if label is None else str(label) for label in group]
        if len(labels) != len(answers):
            raise InputError(f"group has {len(labels):,} labels for {len(answers):,} people")
        column = pl.Series("group", labels, dtype=pl.String)
    return Groups.of(without_blanks(column), answers.weights, reference)


def background_from(task: Task, asked: Conditioning, dimensions: Sequence[str]) -> Background:
    """All that the population model is to be conditioned on."""
    starts = {name: linear_predictors(own) for name, own in _starts(task, dimensions).items()}
    covariates = {name: own for name, own in starts.items() if own.shape[1]}
    members: Integers = np.zeros(task.count, dtype=np.int64)
    names: list[str] = []
    if (answers := task.responses) is None:
        return Background(members, names, covariates)
    people = answers.people
    if asked.background is not None:
        ids = inputs.ids_of(answers)
        people = read_background(asked.background, asked.columns, ids, len(answers))
    for option in ("covariates", "factors"):
        for column in (_column(option, name, people) for name in getattr(asked, option)):
            covariates[column.name] = predictors_of(column, option == "factors")
    if groups := groups_from(asked.group, asked.reference, answers, people):
        names = groups.names + ["(no group)"] * bool((groups.members < 0).any())
        members = groups.members % len(names)
    weighting = None if answers.weights is None else "frequency"
    if effective_weights(answers, asked.weighting) is not None:
        weighting = "sampling"
    return Background(members, names, covariates, answers.weights, weighting)


def _starts(task: Task, dimensions: Sequence[str]) -> dict[str, Floats]:
    """People's own priors and earlier results.

    These go with ability, and they chose the items, so a model without them would be biased.
    """
    found: dict[str, Floats] = {}
    suffixes = [f"_{name}" for name in dimensions] or [""]
    for figure, table in (("mean", task.priors), ("theta", task.earlier)):
        if table is not None and len(table) > 1:
            columns = table[..., 0].reshape(len(table), -1).T
            found |= {f"priors: {figure}{s}": own for s, own in zip(suffixes, columns, strict=True)}
    people = None if task.responses is None else task.responses.people
    for name in start_columns(dimensions):
        if people is not None and name in people.columns:
            found[name] = parse_numbers(people[name].cast(pl.String))[0]
    return found
