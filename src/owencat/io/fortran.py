"""Fortran formats such as (I4,100I1): where each field of a fixed-width record lies."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from owencat.common.errors import InputError

MOST_FIELDS = 100_000
DEEPEST = 10

_PART = re.compile(
    r"(?P<repeat>[0-9]{1,6})?(?:(?P<kind>[IAF])(?P<size>[0-9]{1,6})(?:\.[0-9]+)?|(?P<mark>[X(/]))"
    r"|(?P<tab>T[LR]?)(?P<to>[0-9]{1,6})|(?P<close>\))|,"
)


class Field(NamedTuple):
    """Where one value lies. Records and columns count from 0."""

    record: int
    start: int
    size: int
    kind: str
    run: int
    """Fields from one descriptor, such as 4A1, share this number."""


class _Step(NamedTuple):
    kind: str
    size: int
    run: int


class Layout:
    """A parsed format."""

    def __init__(self, text: str) -> None:
        self.text = text
        source = re.sub(r"\s", "", text).upper()
        source = source if source.startswith("(") else f"({source})"
        groups: list[tuple[int, list[_Step]]] = []
        self.steps: list[_Step] = []
        self._resume: int | None = None
        position = 0
        while position < len(source):
            part = _PART.match(source, position)
            if part is None or (position and not groups):
                raise self._fault(f"{source[position : position + 12]!r} is not understood")
            position, repeat = part.end(), int(part["repeat"] or 1)
            added: list[_Step] = []
            if part["mark"] == "(":
                groups.append((repeat, []))
            elif part["close"]:
                repeat, added = groups.pop()
            elif part["kind"]:
                added = [_Step(part["kind"], int(part["size"]), position)]
            elif part["tab"] or part["mark"] == "X":
                added, repeat = [_Step(part["tab"] or "TR", int(part["to"] or repeat), 0)], 1
            elif part["mark"]:
                added = [_Step("/", 1, 0)]
            held = sum(len(steps) for _, steps in groups)
            if held + repeat * len(added) > MOST_FIELDS or len(groups) > DEEPEST:
                raise self._fault(f"it is past {MOST_FIELDS:,} fields or {DEEPEST} nested brackets")
            if not repeat or any(step.size == 0 for step in added):
                raise self._fault("a count or a width is 0")
            (groups[-1][1] if groups else self.steps).extend(added * repeat)
            if part["close"] and len(groups) == 1:
                self._resume = len(groups[0][1]) - repeat * len(added)
        if groups:
            raise self._fault("a bracket is never closed")
        if not any(step.run for step in self.steps):
            raise self._fault("it has no field")

    def _fault(self, cause: str) -> InputError:
        return InputError(
            f"layout {self.text!r:.100}: {cause}. A layout looks like (I4,1X,100I1), and is made "
            "of Iw, Aw, Fw.d, nX, Tn, / and brackets"
        )

    @property
    def repeats(self) -> bool:
        """Whether a last bracket can be read again on new lines, as in (I4,76I1/(80I1))."""
        return self._resume is not None and any(s.run for s in self.steps[self._resume :])

    def fields(self, endless: bool = False) -> Iterator[Field]:
        """The fields in order. Fortran goes on from the last bracket when it needs more."""
        record, steps = 0, self.steps
        while True:
            column = 0
            for kind, size, run in steps:
                if run:
                    yield Field(record, column, size, kind, run)
                if kind == "/":
                    record, column = record + 1, 0
                else:
                    column = {"T": size - 1, "TL": max(column - size, 0)}.get(kind, column + size)
            if not (endless and self.repeats):
                return
            record, steps = record + 1, self.steps[self._resume :]
