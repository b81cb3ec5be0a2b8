"""A bank's cells by what they mean, and the arithmetic that several formats share."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from owencat.cat.abilities import signed_lengths
from owencat.cat.bank import FARTHEST
from owencat.cat.unordered import INTERCEPT, SLOPE
from owencat.common.arrays import Flags, Floats, Texts
from owencat.common.errors import InputError, some
from owencat.io.bank_columns import as_chances, numbered
from owencat.io.headers import NO_VALUE, fold
from owencat.io.tables import Table, parse_numbers
from owencat.models import nominal

CATEGORY_COUNTS = ("ncat", "ncats", "cats", "categories")


@dataclass
class Parameters:
    """The parameters in each row of the table, with NaN for those that the row does not give."""

    a: Floats
    thresholds: Floats
    c: Floats
    d: Floats
    steps_model: Texts | str | None = None
    """The model of an item with several thresholds, where the format tells."""
    remark: str = ""
    """What had to be assumed, which the user is told."""
    category_scores: Floats | None = None
    """Rows × categories, if any row is nominal. The other rows are NaN."""


@dataclass
class Cells:
    """A bank's table by role, and the faults found in it so far."""

    table: Table
    roles: dict[str, str]
    stated: Collection[str]
    """The roles that the user named."""
    vouched: bool
    """Whether the user named the format, or the columns of its parameters."""
    model: str | None
    """The model that the user named."""
    understood: set[str]
    """The columns that are known to be attributes, whatever their names suggest."""
    faults: list[str] = field(default_factory=list)
    faulty: set[int] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    slope_names: list[str] = field(default_factory=list)
    """The abilities, where the columns of slopes are named after them."""
    loadings: Floats | None = None
    """Rows × abilities, once `slopes` has found several."""

    def __post_init__(self) -> None:
        self.whole = self.table  # `table` loses the rows that `where` leaves out.

    def numbers(self, role: str, otherwise: float = np.nan) -> Floats:
        """One role's values, or `otherwise` throughout if no column has it."""
        if role not in self.roles:
            return np.full(len(self.table), otherwise)
        column = self.roles[role]
        self.used.add(column)
        values, bad = parse_numbers(self.table.text(column))
        self.fault(bad, "is not a plain number", column)
        return as_chances(values, column) if role in ("c", "d") else values

    def numbered(self, prefix: str) -> Floats:
        """Items × the roles prefix1, prefix2…"""
        count = max(numbered(self.roles, prefix), default=1) or 1
        return np.column_stack([self.numbers(f"{prefix}{n}") for n in range(1, count + 1)])

    def steps(self, prefix: str) -> Floats:
        """As `numbered`, less the zeros that pad a row which says how many categories it has."""
        steps = self.numbered(prefix)
        if column := self.table.find(*CATEGORY_COUNTS):
            categories = parse_numbers(self.table.text(column))[0]
            past = np.arange(1, steps.shape[1] + 1) >= categories[:, None]
            steps[past & (steps == 0)] = np.nan
        return steps

    def parameters(
        self, a: Floats, thresholds: Floats, steps_model: Texts | str | None = None
    ) -> Parameters:
        """These slopes and thresholds, with the table's floors and ceilings."""
        return Parameters(a, thresholds, self.numbers("c"), self.numbers("d"), steps_model)

    def from_intercepts(
        self, a: Floats, intercepts: Floats, steps_model: Texts | str | None = None
    ) -> Parameters:
        """As `parameters`, for steps whose logits are a·θ + intercept."""
        # A fit to few people can leave a slope such as 1e-12, whose difficulty is beyond any limit.
        # Such an item is taken as flat.
        thresholds = -intercepts / a[:, None] + 0.0
        if self.loadings is not None:
            self.fault(np.isnan(a) & ~np.isnan(intercepts[:, 0]), "the item has no slopes")
        flat = (a == 0) | ((np.abs(a) < 1e-6) & (np.abs(thresholds) > FARTHEST).any(axis=1))
        # A flat curve has no difficulty, so its thresholds serve only to count its categories.
        places = np.where(np.isnan(intercepts), np.nan, np.arange(intercepts.shape[1]))
        thresholds[flat] = places[flat]
        return self.parameters(np.where(flat, 0.0, a), thresholds, steps_model)

    def categories(self, prefix: str) -> Floats:
        """Items × the roles with this prefix and a number, which start at 0 or at 1."""
        return self.from_zero(prefix) if f"{prefix}0" in self.roles else self.numbered(prefix)

    def from_zero(self, prefix: str) -> Floats:
        """Items × the roles prefix0, prefix1…"""
        return np.column_stack([self.numbers(f"{prefix}0"), self.numbered(prefix)])

    def with_nominal_columns(self, found: Parameters) -> Parameters:
        """As `with_nominal`, from the columns of each category's slope and intercept."""
        slopes, intercepts = self.categories(SLOPE), self.categories(INTERCEPT)
        both = ~np.isnan(slopes[:, 0]) & ~np.isnan(found.thresholds[:, 0])
        self.fault(both, "the item has a difficulty beside its nominal parameters; clear one")
        return self.with_nominal(found, slopes, intercepts)

    def with_nominal(self, found: Parameters, slopes: Floats, intercepts: Floats) -> Parameters:
        """The parameters, with a nominal item in each row that has slopes for its categories."""
        width = max(slopes.shape[1], intercepts.shape[1], found.thresholds.shape[1] + 1)
        slopes, intercepts = widened(slopes, width), widened(intercepts, width)
        given = np.isfinite(slopes)
        own = given.any(axis=1) | ~np.isnan(intercepts).all(axis=1)
        broken = (given != np.isfinite(intercepts)) | (given > np.minimum.accumulate(given, axis=1))
        broken = own & (broken.any(axis=1) | ~given[:, 1])
        cause = "a nominal item needs a slope and an intercept for each of two or more categories"
        self.fault(broken & ~np.isin(np.arange(len(slopes)), list(self.faulty)), cause)
        own &= ~broken
        a, thresholds = found.a.copy(), widened(found.thresholds, width - 1)
        scores = np.full(slopes.shape, np.nan)
        a[own], thresholds[own], scores[own] = nominal.from_slopes_and_intercepts(
            slopes[own], intercepts[own]
        )
        if self.loadings is not None:  # These give such an item only its direction.
            self.fault(own & ~self.loadings.any(axis=1) & (a != 0), "the item has no slopes")
            self.loadings[own] = np.nan_to_num(self.loadings * (a / found.a)[:, None])[own]
        others = "" if found.steps_model is None else found.steps_model
        models = np.where(own, nominal.MODEL.name, others).astype(object)
        return replace(
            found, a=a, thresholds=thresholds, steps_model=models, category_scores=scores
        )

    def fault(self, rows: Flags, cause: str, column: str | None = None) -> None:
        """Note one fault for all these rows, quoting the first one's cell if a column is given."""
        places = np.flatnonzero(rows).tolist()
        if places and column:
            cause = f"{self.table.text(column)[places[0]] or ''!r:.60} {cause}"
        self.fault_at(places, cause, column)

    def fault_at(self, rows: list[int], cause: str, column: str | None) -> None:
        """Note one fault for the rows of these numbers, if there are any."""
        if rows:
            others = some([self.table.place(row) for row in rows[1:]])
            also = f". The same goes for {others}" if others else ""
            self.faults.append(f"{self.table.place(rows[0], column)}: {cause}{also}")
            self.faulty.update(rows)

    def model_names(self) -> Texts:
        """The model column's folded values, with "" where there is none."""
        if "model" not in self.roles:
            return np.full(len(self.table), "", dtype=object)
        cells = self.table.text(self.roles["model"]).fill_null("")
        names = {v: "" if v.casefold() in NO_VALUE else fold(v) for v in cells.unique()}
        return cells.replace(names).to_numpy()

    def slopes(self, otherwise: float = np.nan) -> Floats:
        """Each row's slope. If it has several, this is the slope along its own direction."""
        further = numbered(self.roles, "a")
        in_whole = (parse_numbers(self.whole.text(column))[0] for column in further.values())
        if not self.slope_names and not any(np.nan_to_num(values).any() for values in in_whole):
            self.check_one_dimension()
            return self.numbers("a", otherwise)
        roles = ["a", *(f"a{number}" for number in range(2, max(further, default=1) + 1))]
        slopes = np.column_stack([self.numbers(role) for role in roles])
        self.loadings = np.nan_to_num(slopes)
        return np.where(np.isnan(slopes).all(axis=1), np.nan, signed_lengths(self.loadings))

    def check_difficulties(self, thresholds: Floats) -> None:
        """Refuse a difficulty beside several slopes, except in our own layout, which defines it."""
        if self.loadings is not None and not self.slope_names:
            several = np.count_nonzero(self.loadings, axis=1) > 1
            if (several & ~np.isnan(thresholds[:, 0])).any():
                raise self.unclear_slopes("programs differ on what a difficulty then means")

    def unclear_slopes(self, cause: str) -> InputError:
        """The error for slopes on several abilities, in a table that could mean several things."""
        columns = [self.roles[role] for role in self.roles if re.fullmatch(r"a\d*", role)]
        count = "two" if len(columns) == 2 else len(columns)
        return InputError(
            f"{self.table.name}: columns {some(columns)} hold slopes on {count} dimensions, and "
            f"{cause}. Save the multidimensional items with their intercepts, as in R mirt's "
            "columns a1, a2, d, g, u"
        )

    def check_one_dimension(self) -> None:
        """Refuse a table that has slopes a2, a3… other than 0."""
        for number, column in sorted(numbered(self.roles, "a").items()):
            if np.nan_to_num(self.numbers(f"a{number}")).any():
                evidence = f"column {column} holds slopes on another dimension"
                raise multidimensional(self.table.name, evidence)


def multidimensional(source: str, evidence: str) -> InputError:
    """The error for several abilities, in a format from which only one is read."""
    return InputError(
        f"{source}: {evidence}, and owencat reads multidimensional items only in its own layout, "
        "R mirt's and flexMIRT's"
    )


def lacking(source: str, model: str, evidence: str) -> InputError:
    """The error for items of a model that owencat does not have."""
    return InputError(f"{source}: {evidence}, and owencat cannot score {model} items")


def widened(values: Floats, width: int) -> Floats:
    """A copy with columns of NaN added, up to this many."""
    return np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)


def steps_or_single(single: Floats, steps: Floats) -> Floats:
    """Take a row's steps if it has any, and otherwise its single value."""
    merged = steps.copy()
    plain = np.isnan(steps).all(axis=1)
    merged[plain, 0] = single[plain]
    return merged
