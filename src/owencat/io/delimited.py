"""Read text files with separators, by the csv module or, for most of a large file, by `Spans`."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from owencat.common.errors import InputError, notice, refuse
from owencat.io.batches import Batch, Rows, Sheet
from owencat.io.headers import (
    ROWS_SEARCHED,
    Expected,
    extent,
    is_number,
    is_remark,
    split_header,
)
from owencat.io.overwriting import check_input

MOST_BYTES = 8 << 30
BATCH_CHARACTERS = 1 << 20
_USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = "\t;|,"
_LINE_END = "\1"


def read_bytes(path: Path) -> bytes:
    """A file's contents, unpacked if its name ends in .gz."""
    check_input(path)
    too_large = InputError(f"{path}: a file holds at most {MOST_BYTES >> 30} GB; split it")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise too_large
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as packed:
            unpacked = io.BytesIO()
            while part := packed.read(1 << 24):
                unpacked.write(part)
                if unpacked.tell() > MOST_BYTES:
                    raise too_large
            return unpacked.getvalue()
    except (OSError, EOFError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


@dataclass(frozen=True)
class Text:
    """A text file's bytes, known to be in this encoding."""

    name: str
    data: bytes
    encoding: str

    @classmethod
    def of(cls, name: str, data: bytes, encoding: str | None) -> "Text":
        """Check the stated encoding, or find which of the usual three it is."""
        if encoding is None and data.isascii() and b"\0" not in data:
            return cls(name, data, "utf_8")  # This saves decoding a large file three times.
        if encoding is None:
            # The detector expects prose, so its limit on oddness is lifted. Valid UTF-8 is
            # preferred, because it does not arise by chance.
            fitting = from_bytes(data, cp_isolation=_USUAL_ENCODINGS, threshold=1e9)
            names = {name for match in fitting for name in match.could_be_from_charset}
            encoding = min(names, key=_USUAL_ENCODINGS.index, default=None)
            if encoding is None or (encoding != "utf_16" and b"\0" in data):
                raise InputError(
                    f"{name}: not text in UTF-8, UTF-16 or Windows-1252. Give --encoding, or "
                    "save it as CSV, Excel (.xlsx) or Parquet (.parquet)"
                )
            return cls(name, data, encoding)
        try:
            data.decode(encoding)
        except (LookupError, ValueError) as error:
            raise InputError(f"{name}: --encoding {encoding} does not fit: {error}") from None
        return cls(name, data, encoding)

    def open(self) -> TextIO:
        """The text from its start, with every kind of line end as a newline."""
        stream = io.TextIOWrapper(io.BytesIO(self.data), self.encoding)
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream


def read_delimited(text: Text, expected: Expected) -> Sheet:
    """Find the separator and the header, and leave the rest to be read in batches."""
    sample, size = [], 0
    for line in islice(filter(str.strip, text.open()), ROWS_SEARCHED):
        sample.append(line)
        if (size := size + len(line)) > BATCH_CHARACTERS // 4 and len(sample) > 3:
            break
    # Excel lets a first line such as `sep=;` state the separator.
    stated = re.fullmatch(r'"?sep=([^\w"\n])"?\n', sample[0]) if sample else None
    separator = stated[1] if stated else _separator(sample)
    records = islice(_records(text.name, text.open(), separator, 0), bool(stated), None)
    top = list(islice((record for record in records if any(record[2])), len(sample)))
    header, start = split_header([row for _, _, row in top], expected)
    body = [row for _, _, row in top[start:]]
    if header is None:
        rows = (row for _, _, row in records) if expected.ragged else ()
        width = max(map(len, chain(body, rows)), default=0)
    else:
        # R's write.table gives the column of row names no name. In a comma-separated file with
        # bare names, the same shape is more likely to come from a decimal comma.
        from_r = separator != "," or sample[0].startswith('"')
        if from_r and body and all(len(row) == len(header) + 1 for row in body):
            header = ["", *header] if any(row[-1] for row in body) else header
        width = len(header)
    skipped = top[start - 1][1] if start else int(bool(stated))
    if header is None and start and body:
        # Empty rows under a title must not be counted as people.
        skipped = top[start][0] - 1
    reader = _Body(text, separator, width, skipped, expected.ragged)
    # A small file is parsed once, however often its readers look at it.
    batches = reader if reader.is_large else list(reader)
    return Sheet(header, width, batches.__iter__, "line")


def _separator(sample: list[str]) -> str:
    """The separator under which most lines have one width. It is a space for spaced columns."""
    agreeing = {}
    for separator in _SEPARATORS:
        try:
            widths = [len(row) for row in _reader(sample, separator) if len(row) > 1]
        except csv.Error:
            continue
        if widths and (2 * len(widths) >= len(sample) or separator in sample[-1]):
            agreeing[separator] = max(Counter(widths).values())
    best = max(agreeing, key=agreeing.__getitem__, default=None)
    lower = sample[len(sample) // 2 :]
    words = [word for line in lower for word in line.split()]
    if best == "," and all(is_number(word) for word in words if "," in word):
        # These may be decimal commas: among spaced columns, or under one lone name.
        lone = len(sample[0].split()) == 1 and "," not in sample[0]
        if len(words) > len(lower) or (lone and all(map(is_number, sample[1].split()))):
            best = None
    # Spaces separate cells only among numbers, so that a list of people's names is one column.
    spaced = 3 * sum(map(is_number, words)) >= len(words) > len(lower)
    return best or (" " if spaced else "\t")


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(
    name: str, lines: Iterable[str], separator: str, before: int
) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's first line, last line and trimmed cells."""
    # A quotation mark that is never closed would swallow the rest of the file. An extra line is
    # added at the end to detect that.
    reader, last = _reader(chain(lines, [_LINE_END]), separator), before
    try:
        for row in reader:
            first, last = last + 1, before + reader.line_num
            if row and row[-1].endswith(_LINE_END):
                if first == last:
                    return
                raise csv.Error
            yield first, last, [cell.strip() for cell in row]
    except csv.Error:
        line = last + 1 if last < before + reader.line_num else first
        raise InputError(
            f"{name}: line {line}: a quotation mark is never closed, or a cell is longer than "
            f"{csv.field_size_limit():,} characters"
        ) from None


@dataclass(frozen=True)
class _Body:
    text: Text
    separator: str
    width: int
    skipped: int
    ragged: bool

    @property
    def is_large(self) -> bool:
        """Whether the file is large enough to repay loading the compiled reader."""
        return len(self.text.data) > 2 * BATCH_CHARACTERS

    def __iter__(self) -> Iterator[Batch]:
        stream, line = self.text.open(), self.skipped
        for _ in range(line):
            stream.readline()
        while chunk := stream.read(BATCH_CHARACTERS):
            chunk += stream.readline()
            rows = self._regular(chunk, line)
            if rows is None:
                rows, line = self._irregular(chunk, stream, line)
            elif len(rows.lines):
                line = int(rows.lines[-1]) + max(len(chunk) - len(chunk.rstrip("\n")) - 1, 0)
            else:
                line += len(chunk)
            if len(rows.lines):
                yield rows

    def _regular(self, chunk: str, before: int) -> Batch | None:
        if not self.is_large or not self.separator.isascii():
            return None
        from owencat.io.spans import Spans

        return Spans.of(chunk, self.separator, self.width, before)

    def _irregular(self, chunk: str, stream: TextIO, before: int) -> tuple[Rows, int]:
        """Parse this chunk's records one by one, and also return the last line that they used."""
        own = io.StringIO(chunk).readlines()
        rows, lines, faults, short, last = [], [], [], [], before
        for first, last, row in _records(
            self.text.name, chain(own, stream), self.separator, before
        ):
            blank = len(row) < 2 and not any(row)
            footnote = self.width > 1 and is_remark(row) and first > before + len(own) - 10
            if extent(row) > self.width:
                faults.append(
                    f"line {first}: {len(row)} cells, but the table has {self.width} columns; "
                    f"put quotation marks round a cell that holds {self.separator!r}"
                )
            elif not blank and not (footnote and len(row) == 1):
                rows.append(row)
                lines.append(first)
                if len(row) < self.width and any(row) and not self.ragged:
                    short.append(f"line {first}: {len(row)} cells for {self.width} columns")
            if last >= before + len(own):
                break
        if self.separator == " ":
            faults += [f"{fault}; write NA where a value is missing" for fault in short]
        refuse(self.text.name, faults)
        if short:
            more = f", and {len(short) - 1:,} more short lines" if short[1:] else ""
            notice(f"{self.text.name}: {short[0]}{more}; the cells at the end count as blank")
        return Rows.of(rows, lines, self.width), last
