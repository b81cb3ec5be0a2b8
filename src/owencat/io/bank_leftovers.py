"""Stop at a column that looks like a parameter but was not read as one.

Keeping it as an attribute would give the items other curves than their authors meant.
"""

import re
import shlex
from collections.abc import Collection

import numpy as np

from owencat.common.errors import refuse, some
from owencat.io.bank_cells import Cells
from owencat.io.bank_columns import (
    ATTRIBUTE,
    ATTRIBUTE_MARK,
    LABEL_ROLES,
    POPULATION_COLUMNS,
    as_chances,
    is_named_after,
    listed_abilities,
    named_slopes,
    role_of,
    words_of,
)
from owencat.io.headers import fold
from owencat.io.tables import Table, parse_numbers

SLIPS = re.compile(r"(?i)slip|(?<![a-z])lapse|careless|inatt")
_ASYMPTOTES = {"c": "the floor (guessing)", "d": "the ceiling"}
_LIKE_ASYMPTOTE = {
    "c": re.compile(r"(?i)guess|asympt|chance|(^|[\W_])(c|g|lower|gamma)($|[\W_])"),
    "d": re.compile(rf"{SLIPS.pattern}|ceil|feasib|(^|[\W_])(d|u|upper|lambdas?)($|[\W_])"),
}
_STATISTIC = re.compile(
    r"(?i)(^|[\W_])(s\.?e|sd|std|err\w*|var|ci|prior|old|option|choice)($|[\W_])|_lower|_upper"
)
_ITEM_ANALYSIS = re.compile(
    r"(?i)(in|out).?fit|mn?sq|bis|exposure|info|rms|correl|p.?val|^(fit|p|r|ri[rt])$"
)
# A name is like a parameter's if it is made of symbols alone, or has a term of the models in it.
_SYMBOL = re.compile(
    r"[a-eks][ijk]?\d*|[tuz]\d+|[ijk]\d*|(ak|cb|cat|catgr|dim|log[as]|logit)\d*|"
    r"(alpha|beta|gamma|delta|eta|kappa|lambda|omega|xi)[ijs]?\d*"
)
_TERM = re.compile(
    r"(step|thresh|threshold|tau|extrmt|a?xsi)s?\d+|a?xsi|tau|slope\d*|intercept\d*|easiness|"
    r"asymmetry|dscrmn|dffclt|gussng"
)
# The start of a header that `write_bank` wrote. It marks any attribute that could be misread.
_WRITTEN = re.compile(
    r"(id(,a,b,c(,d)?|,a|,alphaj)?(,(b|betaj|deltaj|nominal_slope|nominal_intercept)\d+)*"
    r"(?<!^id)(,model)?,metric|a,b,c,d,id,metric|"
    r"id,a1(,a\d+)*(,d,g,u)?(,ak\d+)*(,d\d+)*)(,|$)"
)


def may_be_misread(name: str) -> bool:
    """Whether an attribute of this name needs ATTRIBUTE_MARK to be read back as one."""
    like = any(_like_asymptote(name, role) for role in _ASYMPTOTES)
    reserved = fold(name) in map(fold, ("id", *POPULATION_COLUMNS))
    return bool(role_of(name) or like or reserved or name.startswith(ATTRIBUTE_MARK))


def is_statistic(name: str) -> bool:
    """Whether a name is that of a standard error, a fit statistic, a p value or the like."""
    return bool(_STATISTIC.search(name) or _ITEM_ANALYSIS.search(name))


def written_attributes(table: Table) -> set[str]:
    """The columns that owencat itself wrote as attributes, whatever other programs mean by them."""
    columns = list(table.columns)
    if slopes := named_slopes(table, listed_abilities(table)):
        columns = ["a" if c == slopes[0] else c for c in columns if c not in slopes[1:]]
    if not (start := _WRITTEN.match(",".join(columns))):
        return set()
    rest = columns[start[1].count(",") + 1 :]
    # In the layout of R mirt, `logS` follows the same columns and belongs to the 5PL.
    rest = [name for name in rest if not (name == "logS" and "metric" not in start[1])]
    rest = [name for name in rest if not (slopes and is_named_after(name, "a"))]
    return {name for name in rest if not may_be_misread(name)}


def check_leftovers(cells: Cells, columns: Collection[str]) -> None:
    """Ask about those of `columns` that were not read, and that look like parameters."""
    table = cells.table
    known = {*cells.used, *cells.understood, *map(cells.roles.get, LABEL_ROLES)}
    # If the user chose the column for a role, the other candidates are attributes.
    left = [c for c in columns if c not in known and role_of(c) not in cells.stated]
    asks = {}
    for role, what in _ASYMPTOTES.items():
        for column in left if role not in {*cells.roles, *cells.stated} else []:
            if _holds_asymptotes(table, column, role) or _is_floor_after_b(cells, column, role):
                asks[column] = (
                    f"{column} may be {what}: say --columns {role}={column} if it is, or "
                    f"--columns {column}={ATTRIBUTE} if it only describes the items"
                )
    settled = [role for role in _ASYMPTOTES if role in cells.stated]
    left = [c for c in left if c not in asks and not any(_like_asymptote(c, r) for r in settled)]
    faults = list(asks.values())
    if unknown := [c for c in left if _like_parameter(c) and _has_fractions(table, c)]:
        pairs = ",".join(f"{column}={ATTRIBUTE}" for column in unknown)
        faults.append(
            f"owencat does not know what {some(unknown)} would do to the items' curves. Name "
            "parameters with --columns, if the model is one that owencat has. For columns that "
            f"only describe the items, say --columns {shlex.quote(pairs)}"
        )
    refuse(table.name, faults)


def _like_parameter(name: str) -> bool:
    words = words_of(name)
    if role_of(name) or re.fullmatch(r"par\d+", fold(name)):
        return True
    if not words or _STATISTIC.search(name):
        return False
    return all(map(_SYMBOL.fullmatch, words)) or any(map(_TERM.fullmatch, words))


def _has_fractions(table: Table, column: str) -> bool:
    """Whether a column holds measurements. Whole numbers are counts, codes and ratings."""
    values, bad = parse_numbers(table.text(column))
    return bool((np.nan_to_num(values) % 1).any() and bad.mean() < 0.2)


def _like_asymptote(name: str, role: str) -> bool:
    return bool(_LIKE_ASYMPTOTE[role].search(name) and not _STATISTIC.search(name))


def _holds_asymptotes(table: Table, column: str, role: str) -> bool:
    if not _like_asymptote(column, role):
        return False
    values = as_chances(parse_numbers(table.text(column))[0], column)
    values = values[~np.isnan(values)]
    if not (values % 1).any() or not ((values >= 0) & (values <= 1)).all():
        return False
    return bool(role == "c" or SLIPS.search(column) or values.mean() > 0.5)


def _is_floor_after_b(cells: Cells, column: str, role: str) -> bool:
    """Whether a column has a floor's place and values, whatever language its name is in."""
    table = cells.table
    if role != "c" or not table.header or is_statistic(column):
        return False
    before = table.columns[: table.columns.index(column)]
    if before[-1:] != [cells.roles.get("b")]:
        return False
    values = parse_numbers(table.text(column).drop_nulls())[0]
    # If the user had to name b, the other names are unusual too. Otherwise more evidence is needed.
    after_a = before[-2:-1] == [cells.roles.get("a")] and not _like_parameter(column)
    if "b" not in cells.stated and not (after_a and values.sum() > 0.05 * len(table)):
        return False
    return bool(values.any() and ((values >= 0) & (values <= 0.6)).all())
