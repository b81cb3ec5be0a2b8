"""Where a table starts, under any titles, and whether its first row names the columns."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

Row = Sequence[str]

# What statistics programs and printed tables put where there is no value.
NO_VALUE = frozenset(
    {"", "na", "n/a", "<na>", "nan", "null", "none", ".", "-", "--", "–", "—", "†", "‡"}
)
PERSON_IDS = (
    *("id", "person id", "examinee id", "student id", "candidate id", "subject id", "user id"),
    *("participant id", "respondent id", "case id", "pid", "uid", "eid", "idstud", "person"),
    *("examinee", "student", "candidate", "participant", "respondent", "subject", "user"),
    *("pupil id", "pupil", "patient id", "patient"),
    *("model id", "model name", "model"),
)
ITEM_COLUMNS = ("item", "item id", "item name", "item code", "question", "question id")
# What R and pandas call a column of row names.
ROW_NAMES = re.compile(r"|Unnamed: 0|X|\.\.\.1|rownames")
ROWS_SEARCHED = 40

_NUMBER = re.compile(r"[-+−–]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+−]?\d+)?( ?\([\d.,]+\))?")


def fold(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def find_name(name: str, labels: Sequence[str]) -> int | None:
    """The place of the label that spells this name, perhaps in another case or as R alters it."""
    for spelt, wanted in ((str, name), (str.casefold, name), (fold, name), (fold, f"X{name}")):
        places = [place for place, label in enumerate(labels) if spelt(label) == spelt(wanted)]
        if len(places) == 1:
            return places[0]
    return None


def is_number(cell: str) -> bool:
    """Whether a trimmed cell is a number in any usual spelling."""
    return len(cell) < 100 and _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Whether a trimmed cell holds something other than a number."""
    return cell.casefold() not in NO_VALUE and not is_number(cell)


def extent(row: Row) -> int:
    """The length of a row without its trailing blanks."""
    return next((size for size in range(len(row), 0, -1) if row[size - 1]), 0)


def is_remark(row: Row) -> bool:
    """Whether a row is a title or a footnote: a few words in one cell, and nothing else."""
    filled = [cell for cell in row if cell]
    return len(filled) == 1 and len(filled[0].split()) > 2


class Expected(NamedTuple):
    """What a reader knows of its table beforehand."""

    header: bool | None = True
    """None where the first row may be names or data."""
    names: Collection[str] = ()
    """Names that mark a row as the header even if they are numbers."""
    ragged: bool = False
    """Whether rows are allowed to stop short of the last column."""
    missing: Collection[str] = ()
    """The user's own codes for no value."""


def split_header(rows: Sequence[Row], expected: Expected) -> tuple[list[str] | None, int]:
    """The header among the first rows of trimmed cells, if any, and where the data start."""
    places = [place for place, row in enumerate(rows) if any(row)][:ROWS_SEARCHED]
    top = [rows[place] for place in places]
    if not top:
        return None, len(rows)
    first = next((n for n in range(len(top) - 1) if not _is_title(top[n], top[n + 1 :])), -1)
    if expected.header or (
        expected.header is None and _names_columns(top[first], top[first:][1:], expected.names)
    ):
        return list(top[first]), places[first] + 1
    # With no header below it, a short row is data unless it is plainly prose.
    prose = next((n for n, row in enumerate(top) if not _is_prose(row)), 0)
    return None, places[prose]


def _is_prose(row: Row) -> bool:
    return row[0].startswith("# ") or (extent(row) == 1 and " " in row[0])


def _is_title(row: Row, below: Sequence[Row]) -> bool:
    filled = sum(map(bool, row))
    if filled == 1 and row[0]:
        name = re.fullmatch(r"[^\W\d]{3,}", below[0][0]) and is_word(below[0][0])
        return max(map(extent, below)) > 1 or bool(name and _is_prose(row) and len(below) > 1)
    # If there is a fuller row of names further down, this row is only a title above the table.
    for later in below:
        cells = [cell for cell in later if cell]
        if len(cells) > filled:
            return (
                _is_heading(later)
                and not _is_id(row[0])
                and (
                    2 * filled <= len(cells) or _is_id(later[0]) or _heads_numbers(later, below[-1])
                )
            )
        if len(cells) == filled > 2:
            break
    return False


def _is_heading(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return _is_id(row[0]) or all(map(is_word, cells))


def _is_id(cell: str) -> bool:
    return fold(cell) in {*map(fold, PERSON_IDS), "item", "itemid"}


def _heads_numbers(row: Row, last: Row) -> bool:
    return any(is_word(name) and is_number(cell) for name, cell in zip(row, last, strict=False))


def _names_columns(row: Row, below: Sequence[Row], known: Collection[str]) -> bool:
    names, seen = [cell for cell in row if cell], {cell for later in below for cell in later}
    if _is_id(row[0]):
        return True
    unknown_names = sum(name not in known for name in names)
    numbers = names[1:] if is_word(row[0]) else names
    counted = any(numbers == [str(n + start) for n in range(len(numbers))] for start in (0, 1))
    if len(set(names)) == len(names) > unknown_names and (counted or unknown_names <= 1):
        # A first row of 1s and 2s may be a person's answers, even if the bank has items 1 and 2.
        if any(len(name) > 1 for name in names if name in known):
            return not unknown_names or len(names) > 3 or any(map(is_word, names[1:]))
        if below and len(names) > 2 and sum(name not in seen for name in names) > 1:
            return True
    if counted and len(numbers) > 2 and below and (names[-1] not in seen or len(names) > 7):
        return True
    # The names are item numbers, perhaps with gaps or beside other names, if they all differ and
    # the rows below hold only a few different scores.
    fresh = sum(name.isdigit() and name not in seen for name in names)
    if below and fresh > 7 and len(set(names)) == len(names) > 2 * len(set(below[0])):
        return True
    new = [n for n, name in enumerate(row) if is_word(name) and name not in seen]
    if len(new) > 1 and 2 * len(new) > len(names) and any(len(row[n]) > 1 for n in new[1:]):
        return True
    columns = ([later[n] for later in below if n < len(later) and later[n]] for n in new[:100])
    over_numbers = sum(any(map(is_number, c)) and not any(map(is_word, c)) for c in columns)
    # One odd mark among a first row of scores is a fault in the data, not a name.
    return over_numbers > 0 and 2 * sum(map(is_word, names)) >= min(len(names), 4)
