"""owencat's own layout, and any other table that calls its columns by the field's usual names."""

import numpy as np
import polars as pl

from owencat.cat.unordered import INTERCEPT, SLOPE
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, some
from owencat.io.bank_cells import CATEGORY_COUNTS, Cells, Parameters, steps_or_single
from owencat.io.bank_columns import ATTRIBUTE, is_named_after, numbered, role_of, words_of
from owencat.io.bank_leftovers import SLIPS, is_statistic
from owencat.io.formats.banks.interface import BankFormat
from owencat.io.tables import parse_numbers

_NOMINAL_ROLES = {f"{SLOPE}1", f"{INTERCEPT}1"}
_ORDERED_ROLES = {"b", "b1", "intercept", "intercept1"}
STEP_ROLES = _ORDERED_ROLES | _NOMINAL_ROLES
_FEWEST_FALLING = 5


def read(cells: Cells) -> Parameters:
    """Read the rows of ordered items, and then those of any nominal ones."""
    if not cells.roles.keys() & _NOMINAL_ROLES:
        return _read_ordered(cells)
    if cells.roles.keys() & _ORDERED_ROLES:
        return cells.with_nominal_columns(_read_ordered(cells))
    a = cells.slopes()
    return cells.with_nominal_columns(cells.parameters(a, np.full((len(a), 1), np.nan)))


def _read_ordered(cells: Cells) -> Parameters:
    """Read slopes, with difficulties or with intercepts."""
    remark = _recognise_falling_intercepts(cells)
    _check_names(cells)
    roles, a = cells.roles, _slopes(cells)
    if roles.keys() & {"b", "b1"}:
        found = cells.parameters(a, _thresholds(cells))
        cells.check_difficulties(found.thresholds)
        _recognise_intercepts(cells, found)
    else:
        intercepts = steps_or_single(cells.numbers("intercept"), cells.steps("intercept"))
        found = cells.from_intercepts(a, intercepts, "graded")
        found.remark = remark
    if SLIPS.search(roles.get("d", "")):
        cause = "is read as the ceiling, as in jsCAT; for a chance of slipping, give 1 minus it"
        cells.fault(found.d < 0.5, cause, roles["d"])
    if "a" not in roles:
        found.remark = _check_unit_slopes(cells, found.thresholds)
    return found


def _slopes(cells: Cells) -> Floats:
    """Read the slopes. Beside a plain `a`, an `a2` could as well be another group's slope."""
    _check_for_unlisted_slopes(cells)
    if cells.slope_names or words_of(cells.roles.get("a", "")) == ["a1"]:
        return cells.slopes()
    if any(np.nan_to_num(cells.numbers(f"a{n}")).any() for n in numbered(cells.roles, "a")):
        raise cells.unclear_slopes("the table does not say how they combine")
    return cells.numbers("a", 1.0)


def _check_for_unlisted_slopes(cells: Cells) -> None:
    """Ask about columns a_NAME that no list of abilities accounts for."""
    table, roles = cells.table, cells.roles
    if not cells.slope_names and ("a" in roles or "a" in cells.stated or cells.model == "rasch"):
        return
    others = [c for c in table.columns if c not in {*roles.values(), *cells.understood}]
    others = [c for c in others if is_named_after(c, "a") and not is_statistic(c)]
    others = [c for c in others if (np.nan_to_num(parse_numbers(table.text(c))[0]) % 1).any()]
    names = [*cells.slope_names, *(column[2:] for column in others)]
    if others and len(names) > 1:
        raise InputError(
            f"{table.name}: {some(others)} may hold slopes on further abilities. If so, add a "
            f"column dimensions that says {'|'.join(names)} in every row. If not, say --columns "
            f"{others[0]}={ATTRIBUTE}, and likewise for any others"
        )


def _recognise_falling_intercepts(cells: Cells) -> str:
    """Take d1, d2… for a graded item's intercepts if they fall in every row, and say so.

    Thresholds would rise wherever the slope is positive, and offsets would need a difficulty.
    """
    roles, columns = cells.roles, numbered(cells.roles, "offset")
    if roles.keys() & {*STEP_ROLES, "d"} or "a" not in roles or "offset1" in cells.stated:
        return ""
    if len(columns) < 2 or cells.model == "gpcm" or "model" in roles:
        return ""
    named = [roles["a"], *(columns[number] for number in sorted(columns))]
    a, *steps = (parse_numbers(cells.whole.text(column))[0] for column in named)
    gaps = np.diff(steps, axis=0)
    if (gaps >= 0).any() or ((gaps[0] < 0) & (a > 0)).sum() < _FEWEST_FALLING:
        return ""
    for number in columns:
        roles[f"intercept{number}"] = roles.pop(f"offset{number}")
    return f"Columns {some(named[1:])} fall in every row, so they are read as graded intercepts"


def _check_names(cells: Cells) -> None:
    """Ask about the names that different programs use for different things."""
    table, roles = cells.table, cells.roles
    guessed = {role: column for role, column in roles.items() if role not in cells.stated}
    word = words_of(guessed.get("b", ""))
    if not roles.keys() & STEP_ROLES:
        step = "1" if "offset1" in roles else ""
        column = roles.get("offset1") or roles.get("d")
        ask = (
            f"{column} could be an intercept or a difficulty: say --columns intercept{step}="
            f"{column} or b{step}={column}" + (", and so on" if step else "")
            if column and "a" in roles and (step or words_of(column) == ["d"])
            else "no column is named as the difficulty. Name the parameters, as in --columns "
            f"a=NAME,b=NAME,c=NAME; the columns are: {some(table.columns, 20)}"
        )
    elif "b" in roles and "offset1" in guessed:
        ask = (
            f"programs differ on the sign of steps. Say --columns tau1={roles['offset1']},… if "
            "they are added to b, as in ConQuest, TAM and Winsteps, or "
            f"offset1={roles['offset1']},… if they are taken from it"
        )
    elif word == ["beta"] and "a" not in roles and "tau1" not in roles:
        ask = (
            f"{roles['b']} is a difficulty in some Rasch programs and an easiness in others, such "
            f"as eRm. Say --columns b={roles['b']} or intercept={roles['b']}"
        )
    elif word == ["measure"] and "a" in guessed:
        ask = (
            f"beside a Rasch measure, {roles['a']} is usually a fit statistic. Say --columns a= if "
            f"it is, or a={roles['a']} if the curves have these slopes"
        )
    else:
        return
    raise InputError(f"{table.name}: {ask}")


def _thresholds(cells: Cells) -> Floats:
    roles, b = cells.roles, cells.numbers("b")
    if "b" in roles and "offset1" in roles:
        return steps_or_single(b, b[:, None] - cells.steps("offset"))
    if "b" in roles and "tau1" in roles:
        return steps_or_single(b, b[:, None] + cells.steps("tau"))
    steps, first = cells.steps("b"), roles.get("b1")
    _check_for_padding(cells, steps)
    mean = np.nansum(steps, axis=1) / np.maximum((~np.isnan(steps)).sum(axis=1), 1)
    cells.fault(
        (np.abs(b - mean) > 0.011) & (np.abs(b - steps[:, 0]) > 0),
        "stands beside a difficulty that is not the steps' mean. If the steps are relative to "
        f"it, say --columns offset1={first},… (b − step) or tau1={first},… (b + step); if not, b=",
        first,
    )
    return steps_or_single(b, steps)


def _check_for_padding(cells: Cells, steps: Floats) -> None:
    """Ask about closing zeros among estimated steps, in a table that has no blanks for padding."""
    if steps.shape[1] < 2 or "metric" in cells.roles or np.isnan(steps).any():
        return
    last, estimated = steps[:, -1] == 0, steps[steps != 0].round(1) != steps[steps != 0]
    repeated = last.sum() > max(1, len(last) / 50) or (last & (steps[:, -2] == 0)).any()
    if repeated and 2 * estimated.sum() > len(estimated) and not cells.table.find(*CATEGORY_COUNTS):
        cause = (
            "may stand for no step. Leave such cells blank, or add a column ncat with each item's "
            "number of categories"
        )
        cells.fault(last, cause, cells.roles.get(f"b{steps.shape[1]}"))


def _recognise_intercepts(cells: Cells, found: Parameters) -> None:
    """Keep a column that only repeats −a·b as an attribute. IRTPRO and flexMIRT call it c."""
    implied = -found.a * found.thresholds[:, 0]
    for role in ("c", "intercept"):
        if (column := cells.roles.get(role)) and (role != "c" or len(implied) > 2):
            values = parse_numbers(cells.table.text(column))[0]
            if values.any() and np.allclose(values, implied, atol=0.02, rtol=0.02):
                cells.used.discard(column)
                cells.understood.add(column)
                found.c = np.zeros(len(implied)) if role == "c" else found.c


def _check_unit_slopes(cells: Cells, thresholds: Floats) -> str:
    """Slopes are 1, unless a column with an unknown name might hold the real ones."""
    table, rasch = cells.table, {"rasch", "1pl", "1plm", "pc", "pcm"}
    if cells.model == "rasch" or "a" in cells.stated or set(cells.model_names()) <= rasch:
        return ""
    others = [c for c in table.columns if c not in {*cells.roles.values(), *cells.understood}]
    if suspects := [column for column in others if _like_slopes(table.text(column), thresholds)]:
        cells.understood.update(suspects)  # They are asked about here, and need no second question.
        cells.faults.append(
            f"no column is named as the slope. Say --columns a=NAME if it is one of "
            f"{some(suspects)}, or --model rasch if every slope is 1"
        )
    return "There is no slope column, so every slope is 1 (a Rasch bank)"


def _like_slopes(text: pl.Series, thresholds: Floats) -> bool:
    values = parse_numbers(text)[0]
    given = ~np.isnan(values)
    values, thresholds = values[given], thresholds[given]
    of_slopes = "a" in map(role_of, words_of(text.name))
    if (is_statistic(text.name) and not of_slopes) or not (values % 1).any():
        return False
    # A column that follows a threshold closely, as a share of right answers does, restates it.
    if len(values) > 4 and any(abs(np.corrcoef(values, b)[0, 1]) > 0.98 for b in thresholds.T):
        return False
    return bool(np.mean(values > 0) > 0.7 and values.max() > (0.5 if np.ptp(values) else 0.7))


FORMAT = BankFormat("owencat", "plain table", lambda source: True, None, read)
