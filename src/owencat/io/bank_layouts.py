"""What each program's columns mean, turned into slopes and thresholds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from owencat.cat.bank import FARTHEST
from owencat.common.arrays import Flags, Floats, Texts
from owencat.common.errors import InputError, notice, some
from owencat.io.bank_columns import MODEL_NAMES, SLIPS, as_chances, numbered
from owencat.io.headers import NO_VALUE, fold
from owencat.io.tables import Table, parse_numbers

_TESTDESIGN_CODES = {"1": "1pl", "2": "2pl", "3": "3pl", "4": "pc", "5": "gpc", "6": "gr"}


@dataclass
class Parameters:
    """The parameters in each row of the table, with NaN for those that the row does not give."""

    layout: str
    a: Floats
    thresholds: Floats
    c: Floats
    d: Floats
    steps_model: Texts | str | None = None
    """The model of an item with several thresholds, where the layout tells."""
    metric: float | None = None
    """The metric that the layout fixes."""
    usual_metric: float | None = None
    """The metric that the layout has by convention, which the user may overrule."""


@dataclass
class Cells:
    """A bank's table by role, and the faults found in it so far."""

    table: Table
    roles: dict[str, str]
    stated: Collection[str]
    """The roles that the user named."""
    faults: list[str] = field(default_factory=list)
    faulty: set[int] = field(default_factory=set)
    used: set[str] = field(default_factory=set)

    def numbers(self, role: str) -> Floats:
        """One role's values; NaN throughout if no column has it."""
        if role not in self.roles:
            return np.full(len(self.table), np.nan)
        column = self.roles[role]
        self.used.add(column)
        values, bad = parse_numbers(self.table.text(column))
        self.fault(bad, "is not a plain number", column)
        return as_chances(values, column) if role in ("c", "d") else values

    def steps(self, prefix: str) -> Floats:
        """Items × the roles prefix1, prefix2…"""
        count = max(numbered(self.roles, prefix), default=1) or 1
        steps = np.column_stack([self.numbers(f"{prefix}{n}") for n in range(1, count + 1)])
        if prefix != "par" and (column := self.table.find("ncat", "ncats", "cats", "categories")):
            # Some programs pad an item's steps with zeros, and say how many categories it has.
            past = np.arange(1, count + 1) >= parse_numbers(self.table.text(column))[0][:, None]
            steps[past & (steps == 0)] = np.nan
        return steps

    def named(self, role: str) -> str:
        """The folded name of a role's column."""
        return fold(self.roles.get(role, "")).removeprefix("items")

    def fault(self, rows: Flags, cause: str, column: str | None = None) -> None:
        """Note a fault in these rows, quoting the column's cell if one is given."""
        for row in np.flatnonzero(rows).tolist():
            cell = f"{self.table.text(column)[row] or ''!r:.60} " if column else ""
            self.faults.append(f"{self.table.place(row, column)}: {cell}{cause}")
            self.faulty.add(row)

    def model_names(self) -> Texts:
        """The model column's folded values, with "" where there is none."""
        if "model" not in self.roles:
            return np.full(len(self.table), "", dtype=object)
        cells = self.table.text(self.roles["model"]).fill_null("")
        names = {v: "" if v.casefold() in NO_VALUE else fold(v) for v in cells.unique()}
        if "par1" in self.roles:
            names = {value: _TESTDESIGN_CODES.get(name, name) for value, name in names.items()}
        return cells.replace(names).to_numpy()


@np.errstate(all="ignore")  # What overflows is refused later, as too far.
def read_parameters(cells: Cells, rasch: bool) -> Parameters | None:
    """The parameters in whichever layout the columns have; None if there are no such columns."""
    roles = cells.roles
    for number in sorted(numbered(roles, "a")) if cells.named("a") == "a1" else []:
        other = np.nan_to_num(cells.numbers(f"a{number}")) != 0
        if other.any():
            raise InputError(
                f"{cells.table.name}: column {roles[f'a{number}']} holds slopes on another "
                "dimension; owencat measures one ability"
            )
    if rasch and (np.abs(cells.numbers("a") - 1) > 0).any():
        raise InputError(
            f"{cells.table.name}: --model rasch contradicts the slopes in column {roles['a']}; "
            "leave it out, or say --columns a= if they are not slopes"
        )
    if "par1" in roles and "model" in roles:
        return _by_position(cells)
    if roles.keys() & {"b", "b1"}:
        return _difficulties(cells, rasch)
    if roles.keys() & {"intercept", "intercept1"}:
        return _intercepts(cells, "intercept", "intercept", rasch)
    if "a" in roles and roles.keys() & {"bare d", "offset1"}:
        if cells.named("a") == "a1" or cells.named("c") == "g" or "offset0" in roles:
            return _intercepts(cells, "bare d", "offset")
        column = roles.get("offset1") or roles["bare d"]
        step = "1" if "offset1" in roles else ""
        raise InputError(
            f"{cells.table.name}: {column} could be an intercept or a difficulty: say --columns "
            f"intercept{step}={column} or b{step}={column}" + (", and so on" if step else "")
        )
    return None


def _steps_or_single(single: Floats, steps: Floats) -> Floats:
    """Take a row's steps if it has any, and otherwise its single value."""
    merged = steps.copy()
    plain = np.isnan(steps).all(axis=1)
    merged[plain, 0] = single[plain]
    return merged


def _difficulties(cells: Cells, rasch: bool) -> Parameters:
    roles, b = cells.roles, cells.numbers("b")
    a = cells.numbers("a") if "a" in roles else _unit_slopes(cells, rasch)
    found = Parameters(
        "slope and difficulty", a, b[:, None], cells.numbers("c"), cells.numbers("d")
    )
    if np.nan_to_num(found.c).any() and np.allclose(found.c, -a * b, atol=0.02) and len(b) > 2:
        # IRTPRO and flexMIRT print the intercept as c, beside the difficulty.
        found.c = np.zeros(len(b))
        cells.used.discard(roles["c"])
    if cells.named("c") == "g" and cells.named("d") == "u":
        found.layout, found.metric = "mirt (IRTpars)", 1.0
    if cells.named("d") == "slipping":
        found.layout = "jsCAT"
    if SLIPS.search(roles.get("d", "")):
        cause = "is read as the ceiling, as in jsCAT; for a chance of slipping, give 1 minus it"
        cells.fault(found.d < 0.5, cause, roles["d"])
    if "b" in roles and "offset1" in roles:
        offsets = cells.steps("offset")
        if "a" not in roles and "offset1" not in cells.stated:
            raise InputError(
                f"{cells.table.name}: Rasch programs differ on the sign of steps. Say --columns "
                f"tau1={roles['offset1']},… if they are added to b, as in ConQuest, TAM and "
                f"Winsteps, or offset1={roles['offset1']},… if they are taken from it"
            )
        cells.fault(np.nan_to_num(cells.numbers("offset0")) != 0, "must be 0", roles.get("offset0"))
        offsets[~np.nan_to_num(offsets).any(axis=1)] = np.nan
        found.thresholds = _steps_or_single(b, b[:, None] - offsets)
        if "offset1" not in cells.stated:
            found.layout, found.usual_metric = "NAEP/TIMSS", 1.7
    elif "b" in roles and "tau1" in roles:
        found.thresholds = _steps_or_single(b, b[:, None] + cells.steps("tau"))
    elif cells.named("b") == "bj" and "c1" in roles:
        found.thresholds = b[:, None] - cells.steps("c")
        found.layout, found.steps_model = "catR", "graded"
    elif cells.named("b") == "lambdaj" and "b1" in roles:
        found.thresholds = b[:, None] + cells.steps("b")
        found.layout, found.steps_model = "catR", "gpcm"
    elif "b1" in roles:
        _add_thresholds(cells, b, found)
    return found


def _add_thresholds(cells: Cells, b: Floats, found: Parameters) -> None:
    steps, first = cells.steps("b"), cells.roles["b1"]
    found.thresholds = _steps_or_single(b, steps)
    mean = np.nansum(steps, axis=1) / np.maximum((~np.isnan(steps)).sum(axis=1), 1)
    cells.fault(
        (np.abs(b - mean) > 0.011) & (np.abs(b - steps[:, 0]) > 0),
        "stands beside a difficulty that is not the steps' mean. If the steps are relative to "
        f"it, say --columns offset1={first},… (b − step) or tau1={first},… (b + step); if not, b=",
        first,
    )
    if cells.named("b1") == "cb1":
        found.layout, found.steps_model, found.metric = "PROMIS", "graded", 1.0
    elif cells.named("b1") in ("betaj1", "deltaj1"):
        found.layout = "catR"
        found.steps_model = "graded" if cells.named("b1") == "betaj1" else "gpcm"


def _unit_slopes(cells: Cells, rasch: bool) -> Floats:
    """Slopes of 1, unless a column with an unknown name might hold the real ones."""
    table = cells.table
    stated = rasch or set(cells.model_names()) <= {"rasch", "1pl", "1plm", "pc", "pcm"}
    if not stated:
        others = [column for column in table.columns if column not in cells.roles.values()]
        suspects = [column for column in others if _like_slopes(table.text(column))]
        if suspects:
            raise InputError(
                f"{table.name}: no column is named as the slope. Say --columns a=NAME if it is "
                f"one of {some(suspects)}, or --model rasch if every slope is 1"
            )
        notice(f"{table.name}: there is no slope column, so every slope is 1 (a Rasch bank)")
    return np.ones(len(table))


def _like_slopes(text: pl.Series) -> bool:
    values = parse_numbers(text)[0]
    values = values[~np.isnan(values)]
    return bool((values % 1).any() and np.mean(values > 0) > 0.7 and values.max() > 0.7)


def _intercepts(cells: Cells, single: str, steps: str, rasch: bool = False) -> Parameters:
    """Read R mirt's form, whose logit is a·θ + d. Partial credit d are cumulative, from d0."""
    a = cells.numbers("a") if "a" in cells.roles else _unit_slopes(cells, rasch)
    intercepts = _steps_or_single(cells.numbers(single), cells.steps(steps))
    start = cells.numbers(f"{steps}0")
    credit = ~np.isnan(start)
    intercepts[credit] = np.diff(intercepts[credit], axis=1, prepend=start[credit, None])
    for number, column in numbered(cells.roles, "ak").items():
        nominal = np.abs(cells.numbers(f"ak{number}") - number) > 1e-6
        cells.fault(nominal, "makes this a nominal item, which owencat cannot score", column)
    # A fit to few people can leave a slope such as 1e-12, whose difficulty is beyond any limit.
    # Such an item is taken as flat.
    a = np.where(
        (np.abs(a) < 1e-6) & (np.abs(intercepts / a[:, None]) > FARTHEST).any(axis=1), 0, a
    )
    thresholds = -intercepts / a[:, None] + 0.0
    # A flat curve has no difficulty, so its thresholds serve only to count its categories.
    places = np.where(np.isnan(intercepts), np.nan, np.arange(intercepts.shape[1]))
    thresholds[a == 0] = places[a == 0]
    found = Parameters("slope and intercept", a, thresholds, cells.numbers("c"), cells.numbers("d"))
    found.steps_model = np.where(credit, "gpcm", "graded").astype(object)
    if single == "bare d" or cells.named("a") == "a1":
        found.layout, found.metric = "mirt", 1.0
    return found


def _by_position(cells: Cells) -> Parameters:
    """Read TestDesign's and irtQ's PAR1, PAR2…, whose meaning depends on the row's model."""
    names = cells.model_names()
    values = np.pad(cells.steps("par"), ((0, 0), (0, 4)), constant_values=np.nan)
    from_irtq = cells.table.find("cats") is not None or any(n.endswith("m") for n in set(names))
    if not from_irtq:
        slopeless = np.isin(names, ["1pl", "rasch", "pc"]) & ~np.isnan(values[:, 0])
        values[slopeless] = np.insert(values[slopeless, :-1], 0, 1.0, axis=1)
    binary = np.array([MODEL_NAMES.get(name) == "dichotomous" for name in names], dtype=bool)
    floored = np.isin(names, ["3pl", "3plm", "4pl", "4plm", "drm"])
    c, d = (np.where(binary, values[:, n], np.nan) for n in (2, 3))
    extra = ((np.nan_to_num(c) != 0) & ~floored) | (binary & ~np.isnan(values[:, 4:]).all(axis=1))
    cells.fault(extra, "has fewer parameters than this row gives", cells.roles["model"])
    cells.fault((names == "") & ~np.isnan(values[:, 0]), "is no model", cells.roles["model"])
    thresholds = values[:, 1:]
    thresholds[binary, 1:] = np.nan
    layout, metric = ("irtQ", None) if from_irtq else ("TestDesign", 1.0)
    return Parameters(layout, values[:, 0], thresholds, c, d, metric=metric)


def parameter_column(roles: Mapping[str, str], parameter: str) -> str | None:
    """The column to name in a message about a parameter."""
    return roles.get(parameter) if parameter in "ac" or "b" in roles else None
