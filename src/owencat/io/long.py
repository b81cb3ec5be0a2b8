"""Responses in the long form, which has a row for each answer."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from owencat.cat.bank import Bank
from owencat.common.arrays import Flags, Integers
from owencat.common.errors import FAULTS_SHOWN, InputError, did_you_mean, notice, some
from owencat.io.answers import BLANK, ZERO, Answers, Vocabulary, text_columns, wanted_batches
from owencat.io.batches import as_text
from owencat.io.headers import ITEM_COLUMNS, NO_VALUE, PERSON_IDS, fold
from owencat.io.item_names import is_numbered, match_items
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import Table, parse_numbers
from owencat.io.wide import person_id_column, with_id

_RESPONSES = ("response", "resp", "score", "correct", "is correct", "item score", "answer", "value")
_TRACE = ("step", "theta", "se")


class LongColumns(NamedTuple):
    """The columns that make a table long."""

    item: str
    response: str | None


class _ItemNames:
    """Numbers for the items' names, in order of first appearance."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def numbers(self, cells: pl.Series) -> Integers:
        """A number for each cell, and -1 for a blank."""
        named, known = as_text(cells), self._numbers
        distinct = named.drop_nulls().unique(maintain_order=True)
        numbers = [known.setdefault(name, len(known)) for name in distinct.to_list()]
        places = named.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
        return np.array([*numbers, -1], dtype=np.int32).take(places.to_numpy())

    def used(self, items: Integers) -> tuple[tuple[str, ...], NDArray[np.int32]]:
        """Keep only the names that these rows use, and number the rows' items by them."""
        order, names = pl.Series(items).unique(maintain_order=True).to_numpy(), list(self._numbers)
        numbers = np.zeros(len(names), dtype=np.int32)
        numbers[order] = np.arange(len(order))
        return tuple(names[number] for number in order), numbers[items]


def long_columns(
    table: Table, settings: ResponseOptions, scored: bool = True
) -> LongColumns | None:
    """The item and response columns, if the table has them."""
    stated = settings.response_columns
    item = table.need(stated["item"]) if "item" in stated else table.find(*ITEM_COLUMNS)
    if item is None or not scored:
        return None if item is None else LongColumns(item, None)
    if "response" in stated:
        return LongColumns(item, table.need(stated["response"]))
    found = [column for column in map(table.find, _RESPONSES) if column]
    if len(found) > 1:
        raise InputError(
            f"{table.name}: {some(found)} could each hold the responses; say which, as in "
            f"--response-columns response={found[0]}"
        )
    return LongColumns(item, found[0]) if found else None


def gather_long(
    table: Table, columns: LongColumns, bank: Bank | None, settings: ResponseOptions
) -> Answers:
    """Group the rows by person, in order of first appearance, keeping each one's answer order."""
    ids = person_id_column(table, settings, [columns.item])
    if (ids in columns and ids is not None) or columns.item == columns.response:
        raise InputError(f"{table.name}: the ids, items and responses each need their own column")
    step = table.find("step")
    stated = {*map(table.need, settings.carry)}
    ignored = {ids, *columns, *({*map(table.find, _TRACE)} - stated if step else ())}
    extras = [column for column in table.columns if column not in ignored and columns.response]
    if ids is None and extras and "id" not in settings.response_columns:
        raise InputError(
            f"{table.name}: no column names the people. Give --response-columns id=NAME, or id= "
            f"if the rows are one person's; the columns are {some(table.columns, 20)}"
        )
    vocabulary, names = Vocabulary(table.name), _ItemNames()
    parts, runs, lengths, varying = [], [], [], set[str]()
    for batch, kept in wanted_batches(table, settings.response_where):
        unvarying = [column for column in extras if column not in varying]
        own = text_columns(table, batch, [ids, *unvarying] if ids else [])
        named = batch.coded([table.columns.index(columns.item)], names.numbers).ravel()
        own = with_id(own, ids) if ids else pl.select(id=pl.repeat("1", len(named)))
        tokens = np.full(len(kept), ZERO, dtype=np.int16)
        if columns.response:
            tokens[:] = batch.coded(
                [table.columns.index(columns.response)], vocabulary.tokens
            ).ravel()
        unnamed = (named < 0) | own["id"].is_null().to_numpy()
        if (lost := kept & unnamed & (tokens != BLANK) & bool(columns.response)).any():
            line = batch.lines[lost.argmax()]
            raise InputError(
                f"{table.name}: {table.unit} {line}: an answer needs an id and an item"
            )
        kept &= ~unnamed
        own, named = own.filter(kept), named[kept]
        order = batch.lines
        if step:
            order = parse_numbers(as_text(batch.column(table.columns.index(step))))[0]  # type: ignore[assignment]
        parts.append((named, tokens[kept], batch.lines[kept], order[kept] if step else order[:0]))
        # Of the other columns, only one row is kept for each run of rows from the same person.
        fresh = own["id"].ne_missing(own["id"].shift())
        varying |= {c.name for c in own if (c.ne_missing(c.shift()) & ~fresh).any()}
        runs.append(own.filter(fresh))
        lengths.append(np.diff(np.flatnonzero(fresh.to_numpy()), append=len(fresh)))
    items, tokens, lines, order = map(np.concatenate, zip(*parts, strict=True))
    del parts
    if not len(items):
        raise InputError(f"{table.name}: no row has answers")
    people, persons = _people(table, runs, varying)
    del runs
    persons = np.repeat(persons, np.concatenate(lengths))
    if people.height == len(items) > 1 and "id" not in settings.response_columns:
        for other in (c for c in extras if fold(c) in map(fold, PERSON_IDS)):
            raise InputError(
                f"{table.name}: no two rows share a value of {ids}, so it may number the answers. "
                f"Say who the people are: --response-columns id={other} or id={ids}"
            )
    item_ids, items = names.used(items)
    faults = []
    if bank is not None:
        places = np.array(match_items(item_ids, bank.ids), dtype=np.int32)
        faults = _unknown_items(table, item_ids, places < 0, items, lines, bank, settings)
        items, item_ids = places[items], bank.ids
    rows = _ordered(persons, order)
    person_lines = lines[rows][np.flatnonzero(np.diff(persons[rows], prepend=-1))]
    persons, items, tokens, lines = persons[rows], items[rows], tokens[rows], lines[rows]
    answers = Answers(
        table, vocabulary, item_ids, items, tokens, lines, people if ids else None, person_lines
    )
    answers.faults += faults
    _drop_repeats(answers, persons, people)
    return answers


def _people(
    table: Table, runs: list[pl.DataFrame], varying: set[str]
) -> tuple[pl.DataFrame, Integers]:
    """Return a row of the unvarying columns for each person, and the person of each run."""
    frame = pl.concat([run.drop(varying, strict=False) for run in runs], rechunk=True)
    numbered = frame.select("id").with_row_index("run")
    first_runs = numbered.select(pl.col("run").first().over("id")).to_series()
    varying |= {c.name for c in frame if c.ne_missing(c.gather(first_runs)).any()}
    frame = frame.drop(c.name for c in frame if not c.count())
    if varying:
        notice(f"{table.name}: left out, as they vary within a person: {some(sorted(varying))}")
    firsts = first_runs == numbered["run"]
    persons = (firsts.to_numpy().cumsum(dtype=np.int32) - 1)[first_runs.to_numpy()]
    return frame.drop(varying, strict=False).filter(firsts), persons


def _ordered(persons: Integers, steps: Integers) -> Integers | slice:
    """The order that sorts the rows by person and step, or a whole slice if they are sorted."""
    rise = np.diff(persons)
    if len(steps) and not ((rise > 0) | ((rise == 0) & (np.diff(steps) >= 0))).all():
        return np.lexsort((steps, persons))
    return slice(None) if (rise >= 0).all() else np.argsort(persons, kind="stable")


def _unknown_items(
    table: Table,
    names: tuple[str, ...],
    unknown: Flags,
    items: Integers,
    lines: Integers,
    bank: Bank,
    settings: ResponseOptions,
) -> list[str]:
    places = np.flatnonzero(unknown)
    if "0" in names and is_numbered(bank) and str(len(bank)) not in names:
        return ["the items count from 0, but the bank's from 1; give the bank an id column"]
    if len(places) and settings.skip_unknown and not unknown.all():
        notice(f"{table.name}: left out, as not in the bank: {some([names[p] for p in places])}")
        return []
    return [
        f"{table.unit} {lines[(items == place).argmax()]}: the bank has no item "
        f"{names[place]!r:.60}{did_you_mean(names[place], bank.ids[:10_000])}; --skip-unknown "
        "leaves out such answers"
        for place in places[:FAULTS_SHOWN]
    ]


def _drop_repeats(answers: Answers, persons: Integers, people: pl.DataFrame) -> None:
    """Keep one answer of a person to an item, if the repeats agree, and set `starts`."""
    kept = answers.items >= 0
    empty = np.array([word.casefold() in NO_VALUE for word in answers.vocabulary.words])
    edges = np.unique(np.searchsorted(persons, persons[:: 1 << 20]))
    for start, stop in zip(edges, [*edges[1:], len(persons)], strict=True):
        rows = start + np.flatnonzero(kept[start:stop] & ~empty[answers.tokens[start:stop]])
        pairs = persons[rows].astype(np.int64) * len(answers.item_ids) + answers.items[rows]
        if np.diff(np.sort(pairs)).all():
            continue
        _, firsts, groups = np.unique(pairs, return_index=True, return_inverse=True)
        originals = rows[firsts[groups]]
        kept[rows] = originals == rows
        differ = np.flatnonzero(answers.tokens[rows] != answers.tokens[originals])[:FAULTS_SHOWN]
        answers.faults += [
            f"{answers.table.unit} {answers.lines[row]}: {people['id'][int(persons[row])]!r:.60} "
            f"answered {answers.item_ids[answers.items[row]]!r:.60} differently on "
            f"{answers.table.unit} {answers.lines[original]}; pick one sitting with "
            "--response-where COLUMN=VALUE, or name the people with --response-columns id=NAME"
            for row, original in zip(rows[differ], originals[differ], strict=True)
        ]
    if not kept.all():
        persons, answers.items = persons[kept], answers.items[kept]
        answers.tokens, answers.lines = answers.tokens[kept], answers.lines[kept]
    answers.starts = np.append(0, np.bincount(persons, minlength=people.height).cumsum())
