"""Export a test's records as files that the other commands can read unchanged."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl
from sqlalchemy import select

from owencat.cat.starts import START_COLUMN
from owencat.cat.stored_designs import settings_in_force
from owencat.common.argument_types import FilePath
from owencat.common.errors import InputError
from owencat.io.bank_output import write_bank
from owencat.io.output import atomic_path, table_writer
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
        columns, chunks = ["id", "name", "code"], [_codes(records)]
    else:
        starts = [START_COLUMN] if records.has_own_starts() else []
        earlier = ["theta"] if records.has_earlier_results() else []
        tables: dict[str, tuple[list[str], Callable[[Sequence[StoredAttempt]], list[Row]]]] = {
            "results": (result_columns(records), records.results),
            "responses": ([*_STEPS, "theta", "se", "seed", *starts], records.steps),
            "answers": ([*_STEPS, "given", "seconds", *starts], records.steps),
            "priors": (["id", "mean", "sd", *earlier], _priors),
        }
        columns, rows_of = tables[part]
        chunks = map(rows_of, records.chunks())
    schema = {name: _TYPES.get(name, pl.String) for name in columns}
    with table_writer(path) as writer:
        writer.write(pl.DataFrame(schema=schema))
        for rows in chunks:
            writer.write(pl.DataFrame({n: [row.get(n) for row in rows] for n in schema}, schema))


def result_columns(records: Records) -> list[str]:
    """The columns of the results table that apply to at least one version of the test."""
    exams = records.exams()
    designs = [exam.test.design for exam in exams if not exam.giving.pilot]
    optional = dict.fromkeys(["score", "score_se", "score_lower", "score_upper"], "scale")
    optional |= {"band": "bands", "decision": "cuts"}
    return [
        *("id", "name"),
        *(name for name, key in optional.items() if any(getattr(d, key) for d in designs)),
        *(("theta", "se", "lower", "upper", "flag") if designs else ()),
        # Only pilots report points. In an adaptive test, everyone gets about the same share of
        # items right.
        *(("points", "possible") if len(designs) < len(exams) else ()),
        *("items", "stop", "finished", "started", "minutes", "version", "seed"),
    ]


def _priors(stored_attempts: Sequence[StoredAttempt]) -> list[Row]:
    rows = (stored.row for stored in stored_attempts)
    stored_as = {"id": "person", "mean": "prior_mean", "sd": "prior_sd", "theta": "earlier"}
    return [{name: row[column] for name, column in stored_as.items()} for row in rows]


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
