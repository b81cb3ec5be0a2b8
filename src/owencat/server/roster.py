"""Rosters: the people who may take a test, with their entry codes and priors."""

import re
import secrets
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from owencat.api.adaptive_test import AdaptiveTest
from owencat.api.inputs import priors_from
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, notice, refuse, some
from owencat.io.people import stated_priors
from owencat.io.person_ids import person_id_column
from owencat.io.person_names import name_parts, with_names
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import Table, read_table
from owencat.server.bodies import LONGEST_NAME
from owencat.server.priors import prior_columns

SHORTEST_CODE = 8
_FARTHEST_SDS, _FARTHEST_MEAN_SDS = 6, 2
_PRIOR_HEADINGS = ("prior_mean", "mean", "prior_sd", "sd", "theta", "se")
# Characters that are easily mistaken for others, such as 0 and O, are left out.
_CODE_CHARACTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"


class RosterEntry(NamedTuple):
    """One row of a roster."""

    person: str
    name: str | None
    code: str | None
    prior_columns: dict[str, Any]


def new_code() -> str:
    """A code of 48 random bits. It starts with a letter, so no spreadsheet reads it as a number."""
    first = secrets.choice(_CODE_CHARACTERS[13:])
    return first + "".join(secrets.choice(_CODE_CHARACTERS) for _ in range(9))


def normalize_code(written: str) -> str:
    """A code without its letter case, spaces and hyphens."""
    return re.sub(r"[\s\-–]", "", written).upper()


def read_roster(path: str, test: AdaptiveTest) -> list[RosterEntry]:
    """Read a table of ids, with any of name, code, an earlier theta, and a prior's mean and sd.

    With several abilities, those are theta_NAME, mean_NAME and sd_NAME.
    """
    table, name = with_names(read_table(path, subject="roster"))
    code = table.find("code", "entry code")
    column = person_id_column(table, ResponseOptions(), ()) or name
    if column is None or not len(table):
        raise InputError(f"{path}: a roster has the heading id or name, and a row for each person")
    ids = table.text(column)
    names, codes = (table.text(c).to_list() if c else [None] * len(table) for c in (name, code))
    codes = [written and normalize_code(written) for written in codes]
    faults: list[str] = []
    for heading, values in ((column, ids), (code, codes)):
        firsts: dict[str, int] = {}
        for row, value in enumerate(values):
            place = table.place(row, heading)
            if value is None:
                faults += [f"{place}: every person needs one"] if heading == column else []
            elif (first := firsts.setdefault(value, row)) != row:
                faults.append(f"{place}: {table.place(first)} has the same; each needs their own")
            elif len(value) > LONGEST_NAME:
                faults.append(f"{place}: this is over {LONGEST_NAME} characters")
            elif heading == code and len(value) < SHORTEST_CODE:
                faults.append(
                    f"{place}: a code of under {SHORTEST_CODE} characters could be guessed; leave "
                    "it blank to have one made"
                )
    refuse(table.name, faults)
    stated = _stated_priors(table, test.bank.dimensions)
    read = {column, name, code, *name_parts(table), *stated}
    if unused := [c for c in table.columns if c not in read and table.text(c).count()]:
        notice(f"{table.name}: these columns are not used: {some(unused, 20)}")
    source = None
    if stated:
        frame = pl.DataFrame([ids.alias("id"), *map(table.text, stated)])
        source = table.with_frame(frame, table.lines)
    priors, earlier = priors_from(source, ids, len(ids), test.bank, test.design)
    usual = test.engine.priors
    priors = np.broadcast_to(priors, (len(ids), *usual.shape))
    for ability, ending in enumerate([f"_{name}" for name in test.bank.dimensions] or [""]):
        means = priors[..., 0].reshape(len(ids), -1)[:, ability]
        _check_means(table, ending, means, *np.atleast_2d(usual)[ability])
    thetas = errors = [None] * len(ids)
    if earlier is not None:
        known = np.where(np.isnan(earlier), np.array(None), earlier)
        thetas, errors = known[..., 0].tolist(), known[..., 1].tolist()
    each = zip(priors.tolist(), thetas, errors, strict=True)
    stored = (prior_columns(test, *own) for own in each)
    return list(map(RosterEntry, ids, names, codes, stored))


def _stated_priors(table: Table, dimensions: tuple[str, ...]) -> list[str]:
    """The columns of priors and earlier results. Each ability's are judged as a lone one's are."""
    if not dimensions:
        return stated_priors(table)
    stated = []
    for name in dimensions:
        own = {plain: c for plain in _PRIOR_HEADINGS if (c := table.find(f"{plain}_{name}"))}
        if own:
            frame = pl.DataFrame([table.text(column).alias(plain) for plain, column in own.items()])
            stated += [own[plain] for plain in stated_priors(table.with_frame(frame, table.lines))]
    return stated


def _check_means(table: Table, ending: str, means: Floats, mean: float, sd: float) -> None:
    """A class list may have a column named mean that holds marks, which must not become priors."""
    distances, certain = np.abs(means - mean) / sd, f"prior_mean{ending}"
    like_marks = not table.find(certain) and distances.mean() > _FARTHEST_MEAN_SDS
    if like_marks or distances.max() > _FARTHEST_SDS:
        row = int(distances.argmax())
        place = table.place(row, table.find(certain, f"mean{ending}"))
        raise InputError(
            f"{table.name}: {place}: {means[row]:g} is no prior on the ability scale, whose "
            f"mean is {mean:g} and SD {sd:g}. Delete the column if it holds marks, or name it "
            f"{certain} if it holds priors"
        )
