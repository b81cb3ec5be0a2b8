"""Cells of separated text, found and told apart without making a string of each."""

from typing import Any

from owencat._jit.compiler import entry

_TAB, _NEWLINE, _SPACE, _QUOTE, _ZERO, _NINE = b'\t\n "09'
_MOST_PROBES = 32
IRREGULAR = -1
BYTES = 256


@entry
def split(data: Any, separator: int, width: int, starts: Any, stops: Any, lines: Any) -> int:
    """Mark where each cell lies, and each row's line. `data` ends in a newline.

    Returns the number of rows, or IRREGULAR for anything that needs a full CSV parser: a row of
    another width, a line break inside quotation marks, or a doubled quotation mark.
    """
    spaced = separator == _SPACE
    other_separator = _TAB if spaced else separator
    at = cell = row = line = 0
    while at < len(data):
        line += 1
        if data[at] == _NEWLINE:
            at += 1
            continue
        for column in range(width):
            if (
                column < width - 1
                and data[at] >= _ZERO
                and data[at] <= _NINE
                and data[at + 1] == separator
            ):
                starts[cell], stops[cell] = at, at + 1
                at, cell = at + 2, cell + 1
                continue
            while data[at] == _SPACE or (spaced and data[at] == _TAB):
                at += 1
            quoted = data[at] == _QUOTE
            start = stop = at + quoted
            if quoted:
                while data[stop] != _QUOTE:
                    if data[stop] == _NEWLINE:
                        return IRREGULAR
                    stop += 1
            else:
                while (
                    data[stop] != separator
                    and data[stop] != _NEWLINE
                    and data[stop] != other_separator
                ):
                    stop += 1
            at = stop + quoted
            if spaced and stop == start and not quoted:
                return IRREGULAR
            if column < width - 1:
                if data[at] != separator and data[at] != other_separator:
                    return IRREGULAR
                at += 1
            starts[cell], stops[cell] = start, stop
            cell += 1
        while spaced and (data[at] == _SPACE or data[at] == _TAB):
            at += 1
        if data[at] != _NEWLINE:
            return IRREGULAR
        at += 1
        lines[row] = line
        row += 1
    return row


@entry
def number(
    data: Any, starts: Any, stops: Any, columns: Any, slots: Any, firsts: Any, numbers: Any
) -> int:
    """Give equal cells of these columns one number, and note the first cell with each number.

    `starts` and `stops` are rows × width. `slots` is a zeroed hash table, a power of two long,
    whose first BYTES slots are for cells of one byte. Returns how many numbers were given; in a
    crowded table, equal cells may get two.
    """
    count, mask = 0, len(slots) - 1
    for row in range(len(starts)):
        for place in range(len(columns)):
            start, stop = starts[row, columns[place]], stops[row, columns[place]]
            if stop - start == 1:
                slot = int(data[start])
            else:
                slot = 0
                for at in range(start, stop):
                    slot = (slot * 1_000_003 + int(data[at])) & mask
                for _ in range(_MOST_PROBES):
                    slot = ((slot + 1) & mask) | BYTES
                    if slots[slot] == 0:
                        break
                    first = firsts[0, slots[slot] - 1]
                    same = firsts[1, slots[slot] - 1] - first == stop - start
                    for offset in range(stop - start if same else 0):
                        same &= data[first + offset] == data[start + offset]
                    if same:
                        break
                else:
                    slots[slot] = 0
            if slots[slot] == 0:
                firsts[0, count], firsts[1, count] = start, stop
                count += 1
                slots[slot] = count
            numbers[row, place] = slots[slot] - 1
    return count


@entry
def join(data: Any, starts: Any, stops: Any, joined: Any) -> None:
    """Copy these cells end to end, with a newline after each."""
    size = 0
    for cell in range(len(starts)):
        for at in range(starts[cell], stops[cell]):
            joined[size] = data[at]
            size += 1
        joined[size] = _NEWLINE
        size += 1
