"""Export a test's records as files that the other commands can read unchanged."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl
from sqlalchemy import select

from owencat.api.exam import Exam
from owencat.api.profiles import SCALED_FIGURES
from owencat.cat.results import FIGURES, joined_columns, probability_columns
from owencat.cat.starts import START_COLUMN
from owencat.cat.stored_designs import settings_in_force
from owencat.common.argument_types import FilePath
from owencat.common.display import for_json
from owencat.common.errors import InputError
from owencat.io.bank_output import write_bank
from owencat.io.output import atomic_path, table_writer
from owencat.server.priors import prior_arrays
from owencat.server.records import Records
from owencat.server.schema import roster
from owencat.server.stored_attempt import Row, StoredAttempt

_TYPES: dict[str, Any] = {
    **dict.fromkeys(["theta", "se", "lower", "upper", "score", "mean", "sd"], pl.Float64),
    **dict.fromkeys(["score_se", "score_lower", "score_upper", START_COLUMN], pl.Float64),
    **dict.fromkeys(["minutes", "seconds"], pl.Float64),
    **dict.fromkeys(["items", "points", "possible", "step", "response"], pl.Int64),
    **dict.fromkeys(["version", "seed"], pl.Int64),
    "finished": pl.Boolean,
    "started": pl.Datetime("ms", "UTC"),
}
_STEPS = ["id", "step", "item", "response"]

Schema = dict[str, Any]
"""The types of a table's columns, by name."""


def check_export(records: Records, part: str) -> None:
    """Refuse a part that this test does not have."""
    if part == "codes" and not _codes(records):
        raise InputError(f"{records.test} has no roster, so it has no codes")
    if part in ("bank", "design") and records.exam.giving.pilot:
        raise InputError(f"{records.test} is a pilot, so it has no calibrated {part} to write")


def write_export(records: Records, part: str, path: FilePath) -> None:
    """Write one of `EXPORTS`. Attempts are read in chunks, so memory does not grow with them."""
    check_export(records, part)
    if part in ("bank", "design"):
        _write_version(records, part, path)
        return
    chunks: Iterable[list[Row]]
    if part == "codes":
        schema, chunks = _typed("id", "name", "code"), [_codes(records)]
    else:
        starts = _for_each_ability(records, *([START_COLUMN] if records.has_own_starts() else []))
        if any(exam.test.bank.dimensions for exam in records.exams()):
            starts = _typed("dimension") | starts
        earlier = ["theta"] if records.has_earlier_results() else []
        tables: dict[str, tuple[Schema, Callable[[Sequence[StoredAttempt]], list[Row]]]] = {
            "results": (result_columns(records), records.results),
            "responses": (_typed(*_STEPS, "theta", "se", "seed") | starts, records.steps),
            "answers": (_typed(*_STEPS, "given", "seconds") | starts, records.steps),
            "priors": (_typed("id") | _for_each_ability(records, "mean", "sd", *earlier), _priors),
        }
        schema, rows_of = tables[part]
        chunks = map(rows_of, records.chunks())
    with table_writer(path) as writer:
        writer.write(pl.DataFrame(schema=schema))
        for rows in chunks:
            writer.write(pl.DataFrame({n: [row.get(n) for row in rows] for n in schema}, schema))


def _typed(*names: str) -> Schema:
    return {name: _TYPES.get(name, pl.String) for name in names}


def _named(own: Row, ability: str | None) -> Row:
    """One ability's columns. If it is one of several, their names end with its own."""
    return own if ability is None else joined_columns({}, {ability: own}, None)


def _for_each_ability(records: Records, *names: str) -> Schema:
    schema: Schema = {}
    for exam in records.exams():
        for ability in exam.test.bank.dimensions or [None]:
            schema |= _named(_typed(*names), ability)
    return schema


def result_columns(records: Records) -> Schema:
    """The columns of the results table that apply to at least one version of the test."""
    exams = records.exams()
    scored = [exam for exam in exams if not exam.giving.pilot]
    of_whole = [exam for exam in scored if not exam.test.bank.dimensions]
    schema = _typed("id", "name", *_reported_columns(of_whole))
    schema |= _typed(*(["decision"] if any(exam.test.design.cuts for exam in scored) else []))
    for exam in scored:
        if cuts := exam.test.design.cuts:
            schema |= dict.fromkeys(probability_columns(len(cuts) + 1), pl.Float64)
        schema |= _typed(*(["route"] if exam.test.design.stages else []))
    schema |= _typed(*(FIGURES if of_whole else ()))
    for exam in exams:
        own, composite = _typed("points", "possible"), None
        if not exam.giving.pilot:
            own = _typed(*_reported_columns([exam]), *FIGURES, "flag", "items")
            composite = dict(own) if exam.test.design.composite else None
        schema |= joined_columns({}, dict.fromkeys(exam.test.bank.dimensions, own), composite)
    return schema | _typed(
        *(["flag"] if scored else []),
        # Only pilots report points. In an adaptive test, everyone gets about the same share of
        # items right.
        *(("points", "possible") if len(scored) < len(exams) else ()),
        *("items", "stop", "finished", "started", "minutes", "version", "seed"),
    )


def _reported_columns(exams: Sequence[Exam]) -> list[str]:
    """The columns that a scale or bands add to any of these versions."""
    designs = [exam.test.design for exam in exams]
    needs = dict.fromkeys(SCALED_FIGURES, "scale") | {"band": "bands"}
    return [name for name, option in needs.items() if any(getattr(d, option) for d in designs)]


def _priors(stored_attempts: Sequence[StoredAttempt]) -> list[Row]:
    rows = []
    for stored in stored_attempts:
        test, row = stored.exam.test, {"id": stored.row["person"]}
        priors, earlier = (array.tolist() for array in prior_arrays(test, stored.row))
        for place, ability in enumerate(test.bank.dimensions or [None]):
            mean, sd = priors[place]
            row |= _named({"mean": mean, "sd": sd, "theta": earlier[place]}, ability)
        rows.append(for_json(row))
    return rows


def _codes(records: Records) -> list[Row]:
    query = select(roster).filter_by(test=records.test).order_by(roster.c.person)
    return [
        {"id": row.person, "name": row.name, "code": f"{row.code[:5]}-{row.code[5:]}"}
        for row in records.connection.execute(query)
    ]


def _write_version(records: Records, part: str, path: FilePath) -> None:
    test = records.exam.test
    if part == "bank":
        write_bank(test.bank, path)
        return
    # TOML has no null, so an option that is switched off is left out.
    settings = settings_in_force(test.design)
    lines = [f"{key} = {_toml(value)}\n" for key, value in settings.items() if value is not None]
    with atomic_path(path) as scratch:
        scratch.write_text("".join(lines), encoding="utf-8")


def _toml(value: Any) -> str:
    """A value in TOML, which writes strings, numbers and booleans as JSON does."""
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(v)}" for key, v in value.items() if v is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
