"""Read one sitting's results, as `--out` and the server's export write them."""

import re
from typing import Any

import numpy as np
import polars as pl

from owencat.cat.records import FLAGS, NO_ANSWERS
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, refuse, some
from owencat.io.cells import as_labels
from owencat.io.person_ids import person_id_column
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import Table, TableOptions, has_value, read_table
from owencat.studies.change import ONLY_ABILITY, Changing, Sitting
from owencat.studies.reliable_change import ENDS, Scores

_OF_AN_ABILITY = re.compile(r"(?is)theta[_. ](.+)")


def read_sitting(subject: str, source: Any, options: Changing, reading: TableOptions) -> Sitting:
    """Read a table of id, theta and se, or of theta_NAME and se_NAME for several abilities."""
    table = read_table(source, sheet=reading.sheet, encoding=reading.encoding, subject=subject)
    named = [found[1] for column in table.columns if (found := _OF_AN_ABILITY.fullmatch(column))]
    endings = {
        name: ending
        for name, ending in ({ONLY_ABILITY: ""} | {name: f"_{name}" for name in named}).items()
        if table.find(f"theta{ending}") and table.find(f"se{ending}")
    }
    if not endings:
        raise InputError(
            f"{table.name}: results need the columns theta and se, or theta_NAME and se_NAME for "
            f"each ability; it has: {some(table.columns, 20)}"
        )
    faults = [] if len(table) else ["it has no rows"]
    scores = {name: _scores(table, ending, faults) for name, ending in endings.items()}
    refuse(table.name, faults)
    scales = (_scale(table, endings[name], own.theta, own.se) for name, own in scores.items())
    finished = table.find("finished")
    unfinished = int(has_value(table.text(finished), "false").sum()) if finished else 0
    scale = None if options.scale else next(filter(None, scales), None)
    return Sitting(table.name, _ids(table, options.id_column), scores, scale, unfinished)


def _ids(table: Table, stated: str | None) -> pl.Series:
    column = table.need(stated) if stated else person_id_column(table, ResponseOptions(), ())
    if column is None:
        raise InputError(
            f"{table.name}: no column is headed as an id, so its people cannot be matched. Name "
            f"the column with --id-column; it has: {some(table.columns, 20)}"
        )
    ids = as_labels(table.text(column))
    if ids.has_nulls():
        refuse(table.name, [f"{table.place(r, column)}: no id" for r in ids.is_null().arg_true()])
    if len(repeated := ids.filter(ids.is_duplicated()).unique(maintain_order=True)):
        raise InputError(
            f"{table.name}: a sitting has one row for each person, but column {column} repeats "
            f"{some(repeated.to_list())}"
        )
    return ids


def _scores(table: Table, ending: str, faults: list[str]) -> Scores:
    errors = table.need(f"se{ending}")
    theta, se = table.numbers(table.need(f"theta{ending}"), faults), table.numbers(errors, faults)
    faults += [f"{table.place(row, errors)}: an SE is above 0" for row in np.flatnonzero(se <= 0)]
    end = np.zeros(len(table), dtype=np.int64)
    if flags := table.find(f"flag{ending}"):
        for flag, side in ENDS.items():
            end[has_value(table.text(flags), flag)] = side
        unscored = has_value(table.text(flags), str(FLAGS[NO_ANSWERS]))
        theta[unscored] = se[unscored] = np.nan
    return Scores(theta, se, end)


def _scale(table: Table, ending: str, theta: Floats, se: Floats) -> tuple[float, float] | None:
    """The mean and SD that turn these thetas into the table's scores, if it has any."""
    if not (table.find(f"score{ending}") and table.find(f"score_se{ending}")):
        return None
    score, score_se = (table.numbers(table.need(f"{n}{ending}")) for n in ("score", "score_se"))
    known = ~np.isnan(theta + se + score + score_se)
    if not known.any():
        return None
    theta, score = theta[known], score[known]
    # Rounding a file's figures spoils the ratio of two SEs more than that of two spreads.
    spread = np.ptp(theta) > se[known].max()
    sd = float(score.std() / theta.std() if spread else score_se[known].sum() / se[known].sum())
    mean = float(np.mean(score - sd * theta))
    if np.abs(mean + sd * theta - score).max() > 0.1 * sd:
        raise InputError(
            f"{table.name}: its scores are not all on one reporting scale. If its thetas are on "
            "one scale, say which to report on with --scale"
        )
    return round(mean, 8) + 0.0, round(sd, 8)
