"""Responses in the wide form, which has a row for each person and a column for each item."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from owencat.cat.bank import MOST_CATEGORIES, Bank
from owencat.common.errors import InputError, notice, some
from owencat.io.answers import BLANK, Answers, Vocabulary, text_columns, wanted_batches
from owencat.io.batches import Batch, as_text
from owencat.io.headers import NO_VALUE, PERSON_IDS, ROW_NAMES, fold
from owencat.io.item_names import (
    UNCALIBRATED_ADVICE,
    answer_order,
    counts_up,
    is_numbered,
    match_items,
    misspelt,
)
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import Table, parse_numbers

WEIGHTS = ("freq", "freqs", "frequency", "count", "counts", "n", "obs", "weight", "weights", "wt")
MOST_CARRIED = 10
_FIRST_ID = re.compile(ROW_NAMES.pattern + r"|(?i:name|.*[\W_]id)|.*(ID|Id)")
_ABOUT_PEOPLE = re.compile(
    r"(group|grp|sex|gender|male|female|age|grade|class|school|country|language|education|race"
    r"|ethnicity|form|booklet|wave|cohort|condition|treat|treatment|time|date|year|name|email"
    r"|(raw|total|sum)?score|total|sum|(true)?theta|se|flagged|cov\w+)(id)?"
)


def person_id_column(table: Table, settings: ResponseOptions, items: Sequence[str]) -> str | None:
    """The column that names the people, by its name or by being R's or pandas' row names."""
    if (stated := settings.response_columns.get("id")) is not None:
        return table.need(stated) if stated else None
    for name in (*PERSON_IDS, "email", "email address"):
        if (column := table.find(name)) and column not in items and column not in settings.carry:
            return column
    first = table.columns[0]
    named = table.header and _FIRST_ID.fullmatch(table.header[0])
    return first if named and first not in items and first not in settings.carry else None


def weights_column(table: Table, settings: ResponseOptions, items: Sequence[str]) -> str | None:
    """The column of frequency weights."""
    if settings.weights is not None:
        return table.need(settings.weights) if settings.weights else None
    taken = {*items, *map(table.need, settings.carry)}
    found = [column for column in table.columns if fold(column) in WEIGHTS and column not in taken]
    if len(found) > 1:
        raise InputError(f"{table.name}: {some(found)} could each be the weights; give --weights")
    return found[0] if found else None


class _Preview:
    """A preview of the first rows, which is used to tell items from other columns."""

    def __init__(self, table: Table, first: Batch, settings: ResponseOptions) -> None:
        self.first, self.keyed = first, settings.key is not None
        self.places = {column: place for place, column in enumerate(table.columns)}
        self.codes = [*NO_VALUE, *(code.lower() for code in settings.missing + settings.omitted)]

    def cells(self, column: str) -> pl.Series:
        cells = as_text(self.first.column(self.places[column]).head(500)).drop_nulls()
        return cells.filter(~cells.str.to_lowercase().is_in(self.codes))

    def holds_answers(self, column: str) -> bool:
        cells = self.cells(column)
        fitting = cells.str.contains(r"^(?i)(-?\d([.,]0*)?|.|true|false|(in)?correct|right|wrong)$")
        values = cells.cast(pl.Float64, strict=False)
        fitting |= ((values % 1 == 0) & ((values < MOST_CATEGORIES) | (values == 99))).fill_null(
            False
        )
        few = self.keyed and cells.n_unique() <= max(len(cells) // 4, 2)
        return few or 2 * fitting.sum() >= len(cells)

    def holds_ids(self, column: str) -> bool:
        cells = self.cells(column)
        values = parse_numbers(cells)[0]
        rising = len(values) > 2 and values[-1] > 2 and (np.diff(values) > 0).all()
        many = len(values) > 4 and values.max() > 9
        return cells.is_unique().all() and bool(rising or many or not self.holds_answers(column))


def gather_wide(table: Table, bank: Bank | None, settings: ResponseOptions) -> Answers:
    """Sort the columns into items and those that describe people, and read them."""
    first = next(wanted_batches(table, {}))[0]
    preview = _Preview(table, first, settings)
    written = dict(zip(table.columns, table.header or table.columns, strict=True))
    known = [c for c in table.columns if bank and table.header and written[c] in bank.positions]
    ids = person_id_column(table, settings, known)
    weights = weights_column(table, settings, known)
    stated = {ids, weights, *map(table.need, (*settings.carry, *settings.response_where))}
    # Spreadsheets save columns with no name and nothing in them.
    rest = [c for c in table.columns if c not in stated and (written[c] or len(preview.cells(c)))]
    if ids is None and "id" not in settings.response_columns and rest[:1] == table.columns[:1]:
        # Without column names, there are no ids in an array, nor in rows as long as the bank.
        fits = table.header is None and (len(rest) == len(bank) if bank else table.unit != "line")
        if not fits and rest[0] not in known and len(rest) > 1 and preview.holds_ids(rest[0]):
            ids = rest.pop(0)
    if (
        table.unit == "line"
        and table.header is None
        and len(rest) > 1
        and not len(preview.cells(rest[-1]))
    ):
        # A separator at the end of each line makes one more column.
        rest = rest[: -1 if bank is not None and len(rest) == len(bank) + 1 else None]
    faults: list[str] = []
    if bank is None:
        items = _own_items(table, rest, preview)
        item_ids = tuple(written[c] if table.header else str(n + 1) for c, n in items.items())
    else:
        items, item_ids = _bank_items(table, rest, written, bank, settings.order), bank.ids
    others = [column for column in rest if column not in items]
    repeats = Counter(items.values() if bank else item_ids)
    for name in [name for name, count in repeats.items() if count > 1]:
        name = item_ids[name] if isinstance(name, int) else name
        faults.append(f"item {name!r} has more than one column")
    if bank is not None and not settings.skip_unknown:
        absent = (
            [name for place, name in enumerate(bank.ids) if place not in repeats] if others else []
        )
        for column, name in misspelt(others, absent).items():
            faults.append(
                f"column {column}: the bank has no such item (did you mean {name!r}?). If it "
                f"describes people, give --carry {column}"
            )
    own = {*stated, *(() if faults else _columns_to_carry(table, others, preview))} - {ids}
    carried = [column for column in table.columns if column in own]
    answers = _read(table, settings, ids, carried, items, item_ids)
    answers.faults += faults
    return answers


def _own_items(table: Table, rest: list[str], preview: _Preview) -> dict[str, int]:
    if table.header is not None:
        # Only a column with an unusual name needs its cells checked, since q17 among q1 to q40 is
        # surely an item.
        stems = [re.sub(r"\d+", "#", column) for column in rest]
        counts = Counter(stems)
        fits = {s: preview.holds_answers(c) for s, c in dict(zip(stems, rest, strict=True)).items()}
        family = {stem for stem in fits if counts[stem] > 2 and 2 * counts[stem] > len(rest)}
        rest = [
            column
            for column, stem in zip(rest, stems, strict=True)
            if (fits[stem] or stem in family or preview.holds_answers(column))
            and not _ABOUT_PEOPLE.fullmatch(fold(column))
        ]
    if not rest:
        raise InputError(f"{table.name}: no column holds scores; for chosen options, give --key")
    return {column: place for place, column in enumerate(rest)}


def _bank_items(
    table: Table, rest: list[str], written: dict[str, str], bank: Bank, order: str | None
) -> dict[str, int]:
    if table.header is not None:
        places = match_items([written[column] for column in rest], bank.ids)
        matched = {column: place for column, place in zip(rest, places, strict=True) if place >= 0}
        rest, numbered = [c for c in rest if re.search(r"\d$", written[c])], is_numbered(bank)
        # What R, pandas and polars call columns that have no names.
        names, prefix = [written[c] for c in rest], ".*?" if numbered else "|v|x|column_?"
        from_zero = counts_up(names, prefix, 0) and (numbered or len(rest) == len(bank))
        # Names that count from 0 would nearly all match a bank that counts from 1, but each would
        # match the wrong item.
        if matched and not (from_zero and len(matched) < min(len(rest), len(bank))):
            return matched
        if not (from_zero or counts_up(names, prefix)):
            raise InputError(
                f"{table.name}: no column is named as an item of the bank. The columns are "
                f"{some(table.columns)}; the items are {some(bank.ids)}. For a long file with "
                "unusual names, give --response-columns id=NAME,item=NAME,response=NAME; for one "
                "string of answers a person, answers=NAME"
            )
    if len(rest) != len(bank):
        raise InputError(
            f"{table.name}: {len(rest):,} columns without item names cannot be matched to the "
            f"bank's {len(bank):,} items. Add a header of the bank's ids; or give --header if "
            "there is one, --response-columns id=1 for a column of ids, --layout for fixed-width "
            f"records, or --item-rows if a row is an item. {UNCALIBRATED_ADVICE}"
        )
    return dict(zip(rest, answer_order(bank, order), strict=True))


def _columns_to_carry(table: Table, others: list[str], preview: _Preview) -> list[str]:
    """Choose the extra columns to keep: all if they are few, but not another test's many items."""
    dropped: list[str] = []
    if len(others) > MOST_CARRIED:
        unusual = [column for column in others if not _ABOUT_PEOPLE.fullmatch(fold(column))]
        stems = Counter(re.sub(r"\d+", "#", column) for column in unusual)
        many = len(unusual) > 10 * MOST_CARRIED
        dropped = [c for c in unusual if many or stems[re.sub(r"\d+", "#", c)] > MOST_CARRIED]
        dropped = dropped or [column for column in unusual if preview.holds_answers(column)]
        dropped = dropped if len(dropped) > MOST_CARRIED else []
    left_out = set(dropped)
    kept = [column for column in others if column not in left_out]
    fates = [
        f"{fate}: {some(names, MOST_CARRIED)}"
        for fate, names in (("kept with the people", kept), ("left out", dropped))
        if names
    ]
    if fates:
        notice(f"{table.name}: columns that are not scored; {'; '.join(fates)}")
    return kept


def _read(
    table: Table,
    settings: ResponseOptions,
    ids: str | None,
    carried: list[str],
    items: dict[str, int],
    item_ids: tuple[str, ...],
) -> Answers:
    vocabulary = Vocabulary(table.name)
    indices = [place for place, column in enumerate(table.columns) if column in items]
    own = [ids, *carried] if ids else carried
    parts, people, lines = [], [], []
    for batch, kept in wanted_batches(table, settings.response_where):
        tokens = batch.coded(indices, vocabulary.tokens)
        if own:
            frame = text_columns(table, batch, own)
            bare = frame.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
            kept[bare] &= (tokens[bare] != BLANK).any(axis=1)
            people.append(frame.filter(kept))
        parts.append(tokens if kept.all() else tokens[kept])
        lines.append(batch.lines[kept])
    tokens, line_numbers = np.concatenate(parts, dtype=np.int16), np.concatenate(lines)
    if not own and table.unit == "line":
        # Without ids, a blank row counts as a person so that the numbering holds, except at the
        # end.
        end = len(tokens)
        while end > 1 and (tokens[end - 1] == BLANK).all():
            end -= 1
        tokens, line_numbers = tokens[:end], line_numbers[:end]
    return Answers(
        table,
        vocabulary,
        item_ids,
        np.array(list(items.values()), dtype=np.int32),
        tokens,
        line_numbers,
        with_id(pl.concat(people, rechunk=True), ids) if own else None,
        line_numbers,
    )


def with_id(people: pl.DataFrame, ids: str | None) -> pl.DataFrame:
    """The people's columns, with the ids and nothing else under the name `id`."""
    names = {"id": "id (2)"} if "id" in people.columns and ids != "id" else {}
    return people.rename(names | ({ids: "id"} if ids else {}))
