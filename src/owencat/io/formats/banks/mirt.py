"""R mirt's `coef(fit, simplify = TRUE)$items`, with or without `IRTpars`."""

import re

import numpy as np
import polars as pl

from owencat.cat.unordered import INTERCEPT, SLOPE
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, some
from owencat.io.bank_cells import Cells, Parameters, lacking, steps_or_single
from owencat.io.bank_columns import numbered
from owencat.io.bank_output import ability_cells
from owencat.io.formats.banks.interface import BankFormat, BankSource
from owencat.io.tables import Table

# The models that owencat lacks, and the parameter that only they have.
_LACKING = {
    "5PL": "logs|s",
    "unfolding (GGUM)": "t1",
    "unipolar log-logistic": "loglambda1",
    "monotonic polynomial": "xi1",
}
# Saving the whole of coef() puts `items.` before each name.
_COLUMNS = {
    role: f"(items)?({name})"
    for role, name in {
        "a": "a1?",
        "a#": r"a([2-9]|\d\d)",
        "b": "b",
        "b#": r"b\d+",
        "c": "(logit)?g",
        "d": "(logit)?u",
        "intercept": "d",
        "intercept#": r"d\d+",
        "ak#": r"ak\d+",
        "shift": "c",
        **_LACKING,
    }.items()
}
_LOGIT_OF_ONE = 999
_SIGNATURES = (
    ("a1", r"d\d*"),
    ("a", "d0"),
    ("a", r"[bd]\d*", "(logit)?g", "(logit)?u"),
    ("a1", "a2", r"b\d*", "(logit)?g", "(logit)?u"),
    ("a1", "b1", "t1"),
    ("a1", "b1", "b2", "c"),
    ("eta1", "loglambda1"),
    ("omega", "xi1"),
)


def _recognises(source: BankSource) -> bool:
    if source.named and source.has("a1?", r"[bd]\d*"):
        return True
    if source.has("b", "d") and not source.has("g"):
        return False  # Here d is a ceiling.
    return any(source.has(*(f"(items)?({name})" for name in names)) for names in _SIGNATURES)


def _read(cells: Cells) -> Parameters:
    name, roles = cells.table.name, cells.roles
    for model in _LACKING:
        if model in roles:
            raise lacking(name, model, f"column {roles[model]} is from another of R mirt's models")
    a = cells.slopes()
    _check_for_errors(cells)
    _check_for_mixture(cells)
    if roles.keys() & {"intercept", "intercept1"}:
        return _intercepts(cells, a)
    if "shift" in roles and "b1" in roles:
        cells.check_one_dimension()
        return _shifted_steps(cells)
    return cells.parameters(a, _difficulties(cells))


def _difficulties(cells: Cells) -> Floats:
    thresholds = steps_or_single(cells.numbers("b"), cells.steps("b"))
    cells.check_difficulties(thresholds)
    return thresholds


def _check_for_mixture(cells: Cells) -> None:
    """`IRTpars` gives difficulties only to items of one slope, and leaves the rest as logits."""
    has = cells.roles.keys()
    mixed = has & {"b", "b1"} and has & {"intercept", "intercept1"}
    if cells.loadings is not None and (mixed or (cells.numbers("d") == _LOGIT_OF_ONE).any()):
        raise InputError(
            f"{cells.table.name}: R mirt's IRTpars does not convert items that have several "
            "slopes. Save coef(fit, simplify = TRUE)$items without it"
        )


def _tabulate(source: BankSource) -> Table:
    """Restate the `means` and `cov` that R repeats down the rows when it saves all of `coef`."""
    table = source.table
    columns = [column for column in table.columns if re.match(r"cov[._ ]", column)]
    means, size = table.find("means"), len(columns)
    if size < 2 or not means or not source.has(f"itemsa{size}"):
        return table
    values = np.column_stack([table.numbers(column) for column in (means, *columns)])
    first = values[:size]
    repeated = len(values) >= size and np.array_equal(values, np.resize(first, values.shape))
    if not repeated or not np.allclose(first[:, 1:], first[:, 1:].T):
        raise InputError(
            f"{table.name}: columns {some([means, *columns])} are not in the order in which R "
            "saves them, so they cannot be matched to the abilities. Save the file again from R"
        )
    stated = group_columns([column[4:] for column in columns], first[:, 0], first[:, 1:])
    more = [pl.lit(value).alias(name) for name, value in stated.items()]
    return table.with_frame(table.frame.drop(means, *columns).with_columns(more), table.lines)


@np.errstate(all="ignore")  # A variance that is not above 0 is refused when it is read.
def group_columns(names: list[str], means: Floats, covariances: Floats) -> dict[str, str]:
    """The cells in which owencat's own layout states these abilities."""
    sds = np.sqrt(covariances.diagonal())
    cells = ability_cells(names, np.column_stack([means, sds]), covariances / np.outer(sds, sds))
    return {name: str(value) for name, value in cells.items()}


def _check_for_errors(cells: Cells) -> None:
    """Without `simplify`, an item's row `par` is followed by its errors or its intervals."""
    if column := cells.roles.get("id"):
        labels = cells.table.text(column).str.extract(r"(?:^|\.)(par|SE|CI_2\.5)(?:\.?\d+)?$")
        if len(set(labels.drop_nulls().unique())) > 1:
            raise InputError(
                f"{cells.table.name}: some rows hold standard errors or intervals, and not items. "
                "Save coef(fit, simplify = TRUE)$items"
            )


def _intercepts(cells: Cells, a: Floats) -> Parameters:
    """Read logits of a·θ + d. The d of a partial credit item are running sums, from d0."""
    roles, single, start = cells.roles, cells.numbers("intercept"), cells.numbers("intercept0")
    cause = (
        "has no g and u beside it, as in R mirt's ideal-point items, which owencat cannot score. "
        "If these are 2PL items whose g and u were dropped, give --format mirt"
    )
    if not cells.vouched:
        bare = np.isnan(cells.numbers("c")) & np.isnan(cells.numbers("d"))
        cells.fault(bare & ~np.isnan(single), cause, roles.get("intercept"))
    stepped = np.isnan(single) & np.isnan(start) & ~np.isnan(cells.numbers("intercept1"))
    if cells.loadings is not None and (stepped & ~np.isnan(cells.numbers("c"))).any():
        evidence = "items have an intercept for each slope, beside g and u"
        raise lacking(cells.table.name, "partially compensatory", evidence)
    credit = ~np.isnan(start)
    cause = "makes this a nested logit item, which owencat cannot score"
    cells.fault(credit & ~np.isnan(single), cause, roles.get("intercept0"))
    weights = cells.from_zero("ak")
    nominal = (np.abs(weights - np.arange(weights.shape[1])) > 1e-6).any(axis=1, keepdims=True)
    intercepts = steps_or_single(single, cells.steps("intercept"))
    intercepts[credit] = np.diff(intercepts[credit], axis=1, prepend=start[credit, None])
    cause = (
        "its intercepts rise, so it is not a graded item. It may be a sequential one, which "
        "owencat cannot score"
    )
    cells.fault(~credit & (np.diff(intercepts, axis=1) > 0).any(axis=1), cause)
    models = np.where(credit, "gpcm", "graded").astype(object)
    found = cells.from_intercepts(a, intercepts, models)
    if (~credit & ~np.isnan(cells.numbers("intercept2"))).any():
        found.remark = "Sequential items, which owencat cannot score, look like graded ones here"
    if not nominal.any():
        return found
    both = a[:, None] * weights, cells.from_zero("intercept")
    return cells.with_nominal(found, *(np.where(nominal, v, np.nan) for v in both))


def _shifted_steps(cells: Cells) -> Parameters:
    """Read a1, b1…, c. Four of mirt's models have these columns, and only their values differ."""
    a, steps, shift = cells.numbers("a"), cells.steps("b"), cells.numbers("shift")
    # In gpcmIRT every c is 0. In rsm every slope is 1, and the shared b usually rise, while those
    # of the two graded rating scale models always fall.
    rating_scale = (a == 1).all() and (np.diff(steps, axis=1) > 0).any()
    if np.nan_to_num(shift).any() and not rating_scale and cells.model is None:
        columns = f"columns {', '.join(numbered(cells.roles, 'b').values())} and c"
        raise InputError(
            f"{cells.table.name}: {columns} look like R mirt's graded rating scale model (grsm), "
            "which owencat does not read. If the item type was rsm, give --model gpcm"
        )
    return cells.parameters(a, steps - np.nan_to_num(shift)[:, None], "gpcm")


def _read_nominal(cells: Cells) -> Parameters:
    """Read `IRTpars`, in which a1, c1… belong to a nominal item's categories."""
    return cells.with_nominal_columns(cells.parameters(cells.numbers("a"), _difficulties(cells)))


NOMINAL_FORMAT = BankFormat(
    "mirt-nominal",
    "mirt",
    lambda source: source.has(*(f"(items)?{name}" for name in ("a1", "a2", "c1", "c2"))),
    {role: _COLUMNS[role] for role in ("b", "b#", "c", "d")}
    | {"a": "(items)?a", f"{SLOPE}#": r"(items)?a\d+", f"{INTERCEPT}#": r"(items)?c\d+"},
    _read_nominal,
    metric=1.0,
)
FORMAT = BankFormat("mirt", "mirt", _recognises, _COLUMNS, _read, _tabulate, metric=1.0)
