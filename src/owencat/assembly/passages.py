"""Which passage each item belongs to, and what is known of the passages."""

from dataclasses import dataclass

import numpy as np

from owencat.assembly.attributes import Attributes
from owencat.cat.design import Design
from owencat.cat.requirement import squeezed
from owencat.common.arrays import Integers
from owencat.common.errors import InputError, some

ALONE = -1
STIMULUS_ID = "STID"


@dataclass(frozen=True)
class Passages:
    """A bank's passages, numbered from 0. There may be none."""

    of: Integers
    """Each item's passage, or ALONE."""
    members: list[Integers]
    attributes: Attributes
    """The stimulus table's columns, and the item attributes that are constant in every passage."""

    def __len__(self) -> int:
        return len(self.members)


def find_passages(items: Attributes, design: Design) -> Passages:
    """Group the items by the design's `passages`, or under a blueprint by STID."""
    column = items.need(design.passages) if design.passages else None
    if column is None and design.blueprint:
        column = items.find(STIMULUS_ID)
    numbers: dict[str, int] = {}
    of = np.full(items.size, ALONE)
    if column is not None:
        for item in np.flatnonzero(~column.missing):
            of[item] = numbers.setdefault(column.texts[item], len(numbers))
    if column is None or not numbers:
        if design.stimuli or design.passage_items:
            raise no_passages("stimuli" if design.stimuli else "passage_items")
        return Passages(of, [], Attributes("passage", 0, {}))
    order = np.argsort(of, kind="stable")
    starts = np.searchsorted(of[order], np.arange(len(numbers)))
    firsts, grouped = order[starts], of != ALONE
    columns = {
        name: shared.texts[firsts]
        for name, shared in items.columns.items()
        if (shared.texts[grouped] == shared.texts[firsts][of[grouped]]).all()
    }
    if design.stimuli:
        rows = _stimulus_rows(design, list(numbers), column.name)
        listed = dict.fromkeys(name for row in rows for name in row)
        replaced = set(map(squeezed, listed))
        columns = {name: texts for name, texts in columns.items() if squeezed(name) not in replaced}
        for name in listed:
            columns[name] = np.array([row.get(name, "") for row in rows], dtype=object)
    members: list[Integers] = list(np.split(order, starts)[1:])
    return Passages(of, members, Attributes("passage", len(members), columns))


def no_passages(subject: str) -> InputError:
    """Make the error for an option or constraint that needs passages in a bank without any."""
    return InputError(
        f"{subject} needs passages: give the items a {STIMULUS_ID} attribute, "
        "or name another with the passages option"
    )


def _stimulus_rows(design: Design, names: list[str], attribute: str) -> list[dict[str, str]]:
    headers = {squeezed(name): name for row in design.stimuli for name in row}
    keys = [headers[key] for key in map(squeezed, (attribute, STIMULUS_ID, "id")) if key in headers]
    if not keys:
        raise InputError(f"stimuli: it needs a column {attribute}, to match the items by")
    rows: dict[str, dict[str, str]] = {}
    for row in design.stimuli:
        if rows.setdefault(name := row.get(keys[0], ""), row) != row:
            raise InputError(f"stimuli: two rows differ for the passage {name!r}")
    if absent := [name for name in names if name not in rows]:
        raise InputError(f"stimuli: there is no row for the passages {some(absent)}")
    return [rows[name] for name in names]
