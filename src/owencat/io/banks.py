"""Read an item bank from any table: find its format, and say how it was understood."""

import re
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack

import numpy as np
from pydantic import Field

from owencat.cat.bank import (
    MOST_ITEMS,
    Bank,
)
from owencat.cat.synthetic import BUILT_IN
from owencat.common.argument_types import TableSource
from owencat.common.errors import InputError, notice, some
from owencat.common.options import Paired
from owencat.io.bank_abilities import (
    StatedAbilities,
    named_dimensions,
    stated_abilities,
    with_abilities,
)
from owencat.io.bank_attributes import with_attributes
from owencat.io.bank_cells import Cells, Parameters
from owencat.io.bank_columns import (
    LABEL_ROLES,
    assign_roles,
    known_attributes,
    listed_abilities,
    named_slopes,
    stated_roles,
)
from owencat.io.bank_items import read_items
from owencat.io.bank_leftovers import check_leftovers, written_attributes
from owencat.io.bank_lookalikes import check_lookalikes
from owencat.io.bank_output import bank_frame
from owencat.io.bank_scale import agreed_metric
from owencat.io.formats.banks import FORMATS, plain
from owencat.io.formats.banks.interface import BankFormat, BankSource
from owencat.io.formats.choice import named_format
from owencat.io.headers import fold, is_number
from owencat.io.question_cells import Source
from owencat.io.tables import Table, TableOptions, is_path, read_table
from owencat.models import POLYTOMOUS_NAMES

if TYPE_CHECKING:
    from owencat.api.keywords import BankKeywords


if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal["rasch", *POLYTOMOUS_NAMES]


class BankOptions(TableOptions):
    """How to read a bank."""

    metric: str | None = None
    """normal, or the logistic constant D: 1, 1.7 or 1.702. Give it unless the file shows it."""
    model: ModelName | None = None
    """The model of items with several thresholds, or rasch for a bank without slopes."""
    columns: Paired[dict[str, str]] = Field(default_factory=dict)
    """Columns with unusual names, as in id=code,a=p_a,b=p_b. `c=` says that there is none, and
    `t1=attribute` that the column t1 is not a parameter."""
    where: Paired[dict[str, str]] = Field(default_factory=dict)
    """COLUMN=VALUE: read only these rows, such as one scale from a file of many."""
    attributes: Any = None
    """A file of more columns, joined to the bank by id."""
    dimensions: str | tuple[str, ...] | None = None
    """The attribute whose values are separate abilities. For items that have several slopes, it
    lists the names of their abilities, as in algebra,geometry."""
    correlations: Any = None
    """The correlations of the abilities: one number for every pair, a matrix, or a file that holds
    one. By default they are those that the bank states, or else 0."""
    keep_uncalibrated: bool = False
    """Keep rows without parameters, as items of slope 0."""


class BankFile(NamedTuple):
    """A bank, and how its table was understood."""

    bank: Bank
    format: str
    """The format's name in `--format`."""
    layout: str
    """The format's name in words."""
    metric_from: str
    columns: dict[str, str]
    """The column that each parameter came from."""
    uncalibrated: tuple[str, ...] = ()
    """The ids of rows without parameters."""
    source: Source = Source()
    """Where its questions stand in the table."""


def read_bank(source: Bank | TableSource, **options: Unpack["BankKeywords"]) -> Bank:
    """Read a bank from a table with a row for each item.

    Args:
        source: a table in owencat's layout or another program's, or the name of a built-in bank,
            `urry-a` or `urry-b`. It may also be a `Bank`, to which `where`, `attributes`,
            `dimensions` and `correlations` apply.
    """
    read = read_bank_file(source, **options)
    return read.source.as_shown(read.bank)


def read_bank_to_copy(source: Bank | TableSource, **options: Unpack["BankKeywords"]) -> Bank:
    """As `read_bank`, but refuse a question that a copy would not show as a workbook does."""
    read = read_bank_file(source, **options)
    return read.source.as_shown(read.bank, range(len(read.bank)))


def read_bank_file(source: Any, **options: Any) -> BankFile:
    """As `read_bank`, and also say what was understood."""
    settings = BankOptions.of(options)
    if isinstance(source, str) and source in BUILT_IN:
        source = BUILT_IN[source]()
    if isinstance(source, Bank):
        if not settings.where and settings.attributes is None:
            agreed_metric("the bank", source.metric, settings.metric)
            source = _with_options(source, settings)
            if settings.dimensions is not None and (remark := _uncorrelated(source)):
                notice(remark)
            return BankFile(source, plain.FORMAT.name, "built in", "the bank", {})
        source = bank_frame(source)
    layout, cells = _recognise(source, settings)
    columns, table = cells.table.columns, cells.table
    own = {name: value for name, value in settings.where.items() if table.find(name)}
    table = table.where(own)
    if settings.attributes is not None:
        more = read_table(settings.attributes, encoding=settings.encoding)
        table = with_attributes(table, cells.roles, more)
    cells.table = table.where({name: v for name, v in settings.where.items() if name not in own})
    found = _parameters(layout, cells, settings)
    abilities = stated_abilities(cells, settings.dimensions)
    if cells.roles.keys() - set(LABEL_ROLES):
        check_leftovers(cells, columns)
        check_lookalikes(cells)
    bank, metric_from, uncalibrated = read_items(
        layout, cells, found, abilities, settings.metric, settings.keep_uncalibrated
    )
    bank = _with_options(bank, settings, abilities)
    used = {role: column for role, column in cells.roles.items() if column in cells.used}
    read = BankFile(bank, layout.name, layout.title, metric_from, used, uncalibrated)
    _say_what_was_read(table.name, read, found.remark, settings)
    return read._replace(source=Source(cells.table, cells.roles.get("id")))


def _with_options(bank: Bank, settings: BankOptions, stated: StatedAbilities | None = None) -> Bank:
    """Apply `dimensions` and `correlations`. Rows picked from one ability make an ordinary bank."""
    bank = with_abilities(
        bank, settings.dimensions, settings.correlations, stated, settings.encoding
    )
    if len(bank.dimensions) == 1 and (settings.where or (stated and len(stated.names) > 1)):
        return bank.dimension(bank.dimensions[0])
    return bank


def _uncorrelated(bank: Bank) -> str:
    """What the user is told if nobody has stated the correlations of several abilities."""
    if not bank.abilities or len(bank.abilities) < 2:
        return ""
    if bank.abilities.stated_correlations is not None or not bank.a.any():
        return ""
    return (
        f"No correlations are stated for the abilities {some(bank.dimensions)}, so they are taken "
        "as 0. Give --correlations if they are known"
    )


def _recognise(origin: Any, settings: BankOptions) -> tuple[BankFormat, Cells]:
    """Find a bank's format, its table of items, and what each column is."""
    named = named_format(settings.format, FORMATS)
    load = partial(bank_table, origin, settings.sheet, settings.encoding)
    source = BankSource(origin, load, settings.encoding, settings.columns, named is not None)
    if named and not named.recognises(source):
        raise InputError(
            f"{source.name}: it is not laid out as {named.title} saves items; leave out --format"
        )
    layout = named or next(layout for layout in FORMATS if layout.recognises(source))
    table, columns = layout.tabulate(source), settings.columns
    if table.header is None and not columns:
        if is_path(origin) or not 2 <= len(table.columns) <= 4:
            raise InputError(
                f"{table.name}: no row names the columns. Add one, or give their numbers, as in "
                "--columns id=1,a=2,b=3"
            )
        columns = dict(zip("abcd", table.columns, strict=False))
    if not 0 < len(table) <= MOST_ITEMS:
        raise InputError(f"{table.name}: a bank has 1 to {MOST_ITEMS:,} rows, not {len(table):,}")
    attributes = known_attributes(table, columns) | written_attributes(table)
    stated, parameters = stated_roles(table, columns), layout.roles(table, attributes)
    meant = {role: column for role, column in stated.items() if role not in LABEL_ROLES}
    if parameters is not None and any(parameters.get(r, "") != c for r, c in meant.items()):
        # Columns that differ from the format's own describe a plain table.
        if named:
            raise InputError(f"{table.name}: --columns contradicts --format {named.name}")
        layout, parameters = plain.FORMAT, None
    attributes |= {c for c in table.columns if re.fullmatch(layout.statistics, fold(c))}
    roles = assign_roles(table, columns, parameters)
    cells = Cells(table, roles, stated, bool(named or meant), settings.model, attributes)
    for names in (listed_abilities(table), named_dimensions(settings.dimensions)):
        if layout is plain.FORMAT and "a" not in roles and (slopes := named_slopes(table, names)):
            roles["a"], cells.slope_names = slopes[0], names
            roles |= {f"a{number}": column for number, column in enumerate(slopes[1:], 2)}
    return layout, cells


@np.errstate(all="ignore")  # What overflows is refused later, as too far.
def _parameters(layout: BankFormat, cells: Cells, settings: BankOptions) -> Parameters:
    roles = cells.roles
    if settings.keep_uncalibrated and layout is plain.FORMAT:
        if roles.keys() <= {"id", "b"} and not (settings.metric or cells.stated):
            # In a sheet of questions, a lone difficulty is its author's rating.
            roles.pop("b", None)
        if not roles.keys() & {"a", *plain.STEP_ROLES}:
            cells.roles = {role: roles[role] for role in LABEL_ROLES if role in roles}
            nothing = np.full(len(cells.table), np.nan)
            return Parameters(nothing, nothing[:, None], nothing, nothing)
    found = layout.read(cells)
    if settings.model == "rasch" and (np.abs(found.a - 1) > 0).any():
        raise InputError(
            f"{cells.table.name}: --model rasch contradicts the slopes in the file; leave it out"
        )
    return found


def _say_what_was_read(name: str, read: BankFile, remark: str, settings: BankOptions) -> None:
    """Give one notice of whatever the user did not state. Our own layout needs none."""
    bank, sentences = read.bank, []
    if read.format != plain.FORMAT.name:
        counts = " and ".join(f"{count:,} {model}" for model, count in bank.model_counts.items())
        metric = "the normal ogive" if bank.metric == "normal" else f"D = {bank.metric:g}"
        items = "item" if len(bank) == 1 else "items"
        sentences.append(f"Read as {read.layout}: {counts} {items}, with {metric}")
    if read.metric_from.endswith("convention"):
        sentences.append("That is the usual D, so give --metric if the source says otherwise")
    if remark:
        sentences.append(remark)
    if uncorrelated := _uncorrelated(bank):
        sentences.append(uncorrelated)
    if read.uncalibrated and not settings.keep_uncalibrated:
        sentences.append(f"Left out for having no parameters: {some(read.uncalibrated)}")
    if sentences:
        text = ". ".join(sentences)
        notice(f"{name}: {text[0].lower()}{text[1:]}")


def bank_table(source: Any, sheet: str | None, encoding: str | None) -> Table:
    """Read a bank's cells. Every item has a number, so a first row without one is the header."""
    read = partial(read_table, source, sheet=sheet, encoding=encoding, ragged=True, subject="bank")
    table = read(header=None)
    if table.header is not None or not len(table):
        return table
    return table if any(map(is_number, filter(None, table.frame.row(0)))) else read(header=True)
