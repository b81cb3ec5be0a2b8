"""Who may enter, with which code and which prior."""

import re
import secrets
from typing import NamedTuple

import numpy as np
import polars as pl

from owencat.api.adaptive_test import AdaptiveTest
from owencat.api.inputs import priors_from
from owencat.common.errors import InputError, refuse
from owencat.io.people import holds_priors
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import read_table
from owencat.io.wide import person_id_column

SHORTEST_CODE = 8
LONGEST_NAME = 200
_FARTHEST_SDS = 6
_NAMES = ("name", "full name", "student name", "pupil name", "pupil")
_FIRST_NAMES = ("first name", "given name", "forename")
_LAST_NAMES = ("last name", "family name", "surname")
_SIGNS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # None looks like another.


class Person(NamedTuple):
    """One row of a roster."""

    person: str
    name: str | None
    code: str | None
    prior_mean: float
    prior_sd: float
    earlier: float | None


def new_code() -> str:
    """48 random bits. The first is a letter, so that no spreadsheet takes it for a number."""
    return secrets.choice(_SIGNS[13:]) + "".join(secrets.choice(_SIGNS) for _ in range(9))


def plain_code(written: str) -> str:
    """A code without its letter case, spaces and hyphens."""
    return re.sub(r"[\s\-–]", "", written).upper()


def read_roster(path: str, test: AdaptiveTest) -> list[Person]:
    """A table of id, and any of name, code, an earlier theta, and a prior's mean and sd."""
    table = read_table(path, subject="roster")
    name, code = table.find(*_NAMES), table.find("code", "entry code")
    parts = [part for names in (_FIRST_NAMES, _LAST_NAMES) if (part := table.find(*names))]
    if name is None and parts:
        name, joined = "name", pl.concat_str(parts, separator=" ", ignore_nulls=True)
        frame = table.frame.with_columns(name=joined.replace("", None))
        table = table.with_frame(frame, table.lines)
    column = person_id_column(table, ResponseOptions(), ()) or name
    if column is None or not len(table):
        raise InputError(f"{path}: a roster has the heading id or name, and a row for each person")
    ids = table.text(column)
    names, codes = (table.text(c).to_list() if c else [None] * len(table) for c in (name, code))
    codes = [written and plain_code(written) for written in codes]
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
    source = table if holds_priors(table) else None
    priors, earlier = priors_from(source, ids, len(ids), test.bank, test.design)
    # A class list may well have a column of mean marks.
    mean, sd = test.design.prior
    for row in np.flatnonzero(np.abs(priors[:, 0] - mean) > _FARTHEST_SDS * sd)[:1]:
        place = table.place(row, table.find("mean", "prior mean"))
        raise InputError(
            f"{table.name}: {place}: {priors[row, 0]:g} is no prior on the ability scale, whose "
            f"mean is {mean:g} and SD {sd:g}. Convert it, or rename the column"
        )
    means, sds = np.broadcast_to(priors, (len(ids), 2)).T.tolist()
    thetas = [None] * len(ids) if earlier is None else pl.Series(earlier[:, 0], nan_to_null=True)
    return list(map(Person, ids, names, codes, means, sds, thetas))
