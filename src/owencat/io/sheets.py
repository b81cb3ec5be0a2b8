"""Tables that are not separated text: workbooks, Parquet, JSON, arrays and frames."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from owencat.common.errors import InputError, did_you_mean, some
from owencat.io.batches import Columns, Rows, Sheet, as_text, plain_text
from owencat.io.delimited import Text
from owencat.io.headers import ROWS_SEARCHED, Expected, split_header
from owencat.io.overwriting import check_input

BATCH_CELLS = 1 << 22


def read_workbook(name: str, data: bytes, sheet: str | None, expected: Expected) -> Sheet:
    """One sheet of an Excel or OpenDocument workbook."""
    import fastexcel

    try:
        book = fastexcel.read_excel(data)

        def load(title: str, kind: Any) -> pl.DataFrame:
            return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=kind).to_polars()

        titles = book.sheet_names if sheet is None else [_titled(name, book.sheet_names, sheet)]
        texts = {title: load(title, "string") for title in titles}
        tables = [title for title in titles if min(texts[title].shape) > 1]
        if len(tables) > 1:
            raise InputError(
                f"{name}: say which sheet with --sheet (or --response-sheet): {some(tables, 20)}"
            )
        title = tables[0] if tables else max(titles, key=lambda title: texts[title].height)
        cells = pl.DataFrame(list(map(_unrounded, texts[title], load(title, "float"))))
    except fastexcel.FastExcelError as error:
        raise InputError(f"{name}: not a workbook: {str(error).splitlines()[0]}") from None
    top = [[(cell or "").strip() for cell in row] for row in cells.head(10 * ROWS_SEARCHED).rows()]
    header, start = split_header(top, expected)
    return _frame(cells[start:], start + 1)._replace(header=header)


def _titled(name: str, titles: list[str], sheet: str) -> str:
    by_number = {str(number): title for number, title in enumerate(titles, 1)}
    known = by_number | {title.strip().casefold(): title for title in titles}
    if (title := known.get(sheet.strip().casefold())) is None:
        hint = did_you_mean(sheet, titles)
        raise InputError(f"{name}: no sheet {sheet!r}{hint}; it has: {some(titles, 20)}")
    return title


def _unrounded(text: pl.Series, number: pl.Series) -> pl.Series:
    """Restore the digits that fastexcel drops after nine decimals, but keep text such as 007."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return as_text(number).zip_with(rounded, text).alias(text.name)


def read_parquet(path: Path) -> Sheet:
    """A Parquet file, a part at a time."""
    check_input(path)
    try:
        scan = pl.scan_parquet(path.absolute(), glob=False)
        names = scan.collect_schema().names()
        height = scan.select(pl.len()).collect().item()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from None

    def batches() -> Iterator[Columns]:
        for start, lines in _parts(height, len(names) // 8, 1):
            try:
                yield Columns(scan.slice(start, len(lines)).collect(), lines)
            except pl.exceptions.PolarsError as error:
                raise InputError(f"{path}: cannot be read as Parquet: {error}") from None

    return Sheet(names, len(names), batches)


def read_json(text: Text, by_line: bool, expected: Expected) -> Sheet:
    """A list of records or rows, columns by name, records by id, or one of those under a key."""
    try:
        if by_line:
            data = [json.loads(line) for line in text.open() if line.strip()]
        else:
            data = json.load(text.open())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{text.name}: not JSON: {error}") from None
    if isinstance(data, dict) and isinstance(ids := data.get("item_ids"), dict):
        # py-irt keeps the people's values beside the items'.
        lists = {k: v for k, v in data.items() if isinstance(v, list) and k != "ability"}
        data = {"id": [ids.get(str(place)) for place in range(len(ids))], **lists}
    elif isinstance(data, dict):
        inner = [value for value in data.values() if _holds_records(value)]
        if len(inner) == 1:
            shared = {"metric": data["metric"]} if "metric" in data else {}
            rows = inner[0] if isinstance(inner[0], list) else _with_ids(inner[0])
            data = [shared | row for row in rows]
    return read_values(text.name, data, expected)


def _holds_records(value: Any) -> bool:
    rows = list(value.values()) if isinstance(value, Mapping) else value
    return isinstance(rows, Sequence) and bool(rows) and all(isinstance(r, Mapping) for r in rows)


def _with_ids(records: Mapping[Any, Any]) -> list[dict[Any, Any]]:
    return [{"": key, **record} for key, record in records.items()]


def read_values(name: str, source: Any, expected: Expected) -> Sheet:
    """Anything in memory that has rows and columns."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return _frame(source)
    if hasattr(source, "iloc"):
        return _pandas(source if source.ndim == 2 else source.to_frame().T)
    if isinstance(source, pl.Series):
        source = source.to_numpy()
    if isinstance(source, np.ndarray):
        return _array(name, source)
    if isinstance(source, Mapping):
        return _mapping(name, source)
    if isinstance(source, Sequence) and not isinstance(source, str | bytes):
        if _holds_records(source):
            return _records(source)
        rows = source if source and all(map(_is_listed, source)) else [source]
        if len({len(row) for row in rows}) > 1:
            raise InputError(f"{name}: the rows differ in length; fill the gaps with None")
        cells = [[plain_text(cell) or "" for cell in row] for row in rows]
        named = any(isinstance(cell, str) for cell in rows[0]) and len(rows) > 1
        header, start = split_header(cells, expected) if named else (None, 0)
        return _rows(header, cells[start:], len(rows[0]), start + 1)
    raise InputError(
        f"{name}: a table is a file, an array, a frame, a list of rows or a dict of columns, "
        f"not {type(source).__name__}"
    )


def _is_listed(value: Any) -> bool:
    return isinstance(value, list | tuple | range | pl.Series) or getattr(value, "ndim", 0) > 0


def _parts(height: int, width: int, first: int) -> Iterator[tuple[int, Any]]:
    step = max(BATCH_CELLS // max(width, 1), 1)
    for start in range(0, height, step):
        yield start, np.arange(start, min(start + step, height)) + first


def _frame(frame: pl.DataFrame, first: int = 1) -> Sheet:
    def batches() -> Iterator[Columns]:
        for start, lines in _parts(frame.height, min(frame.width, 64), first):
            yield Columns(frame.slice(start, len(lines)), lines)

    return Sheet(frame.columns, frame.width, batches)


def _rows(header: list[str] | None, rows: Sequence[Any], width: int, first: int = 1) -> Sheet:
    batch = Rows.of(rows, range(first, first + len(rows)), width)
    return Sheet(header, width, lambda: iter([batch] if len(batch.cells) else []))


def _series(values: Any) -> pl.Series:
    kind = values.dtype.kind if isinstance(values, np.ndarray) else ""
    if kind and kind in "biuf" and values.ndim == 1 and not np.ma.isMaskedArray(values):
        return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    return pl.Series(
        [plain_text(v) for v in (values.tolist() if kind else values)], dtype=pl.String
    )


def _named(names: Sequence[object], columns: Sequence[Any]) -> Sheet:
    frame = pl.DataFrame({str(n): _series(values) for n, values in enumerate(columns)})
    return _frame(frame)._replace(header=[str(name) for name in names])


def _array(name: str, array: Any) -> Sheet:
    if array.dtype.names:
        return _named(array.dtype.names, [np.atleast_1d(array[n]) for n in array.dtype.names])
    if array.ndim not in (1, 2):
        raise InputError(f"{name}: an array has one or two dimensions, not {array.ndim}")
    array = np.atleast_2d(np.asarray(array) if isinstance(array, np.matrix) else array)

    def batches() -> Iterator[Rows]:
        for start, lines in _parts(len(array), array.shape[1], 1):
            yield Rows(_series(array[start : start + len(lines)].ravel()), lines)

    return Sheet(None, array.shape[1], batches)


def _pandas(frame: Any) -> Sheet:
    """Convert a pandas frame column by column through NumPy, as polars' own way needs pyarrow."""

    def values(column: Any) -> Any:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            return column.to_numpy()
        if column.dtype.kind in "biuf" and not column.abs().gt(2**53).any():
            return column.to_numpy(dtype=float, na_value=np.nan)
        return column.to_numpy(dtype=object, na_value=None)

    names, columns = list(frame.columns), [values(column) for _, column in frame.items()]
    labelled = frame.index.name is not None or frame.index.dtype.kind not in "iu"
    if labelled and frame.index.name not in names:
        # The index holds the ids, as R's row names do.
        return _named(["", *names], [frame.index.to_numpy(), *columns])
    sheet = _named(names, columns)
    return sheet._replace(header=None) if names == list(range(len(names))) else sheet


def _mapping(name: str, source: Mapping[Any, Any]) -> Sheet:
    if _holds_records(source):
        return _records(_with_ids(source))
    lengths = {len(value) for value in source.values() if _is_listed(value)}
    if len(lengths) > 1:
        raise InputError(f"{name}: the columns differ in length: {sorted(lengths)}")
    height = max(lengths, default=1)
    return _named(list(source), [v if _is_listed(v) else [v] * height for v in source.values()])


def _flat(record: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """Flatten a record, naming inner fields like `params.a` and listed thresholds b1, b2…"""
    for name, value in record.items():
        if isinstance(value, Mapping) and name == "responses":  # This is how py-irt stores them.
            yield from value.items()
        elif isinstance(value, Mapping) and name != "options":
            yield from ((f"{name}.{inner}", cell) for inner, cell in value.items())
        elif name in ("b", "thresholds") and _is_listed(value):
            yield from ((f"b{number}", cell) for number, cell in enumerate(value, 1))
        else:
            yield name, value


def _records(records: Sequence[Mapping[Any, Any]]) -> Sheet:
    records = [dict(_flat(record)) for record in records]
    names = list(dict.fromkeys(name for record in records for name in record))
    rows = [[plain_text(record.get(name)) for name in names] for record in records]
    return _rows([str(name) for name in names], rows, len(names))
