"""Read TestDesign's constraint and stimulus tables."""

import math
from typing import Any

from owencat.cat.requirement import MOST_REQUIREMENTS, Requirement
from owencat.common.errors import InputError, did_you_mean, notice, refuse
from owencat.io.tables import read_table

_HEADER = ("TYPE", "WHAT", "CONDITION", "LB", "UB", "ONOFF")


def read_blueprint(source: Any, encoding: str | None) -> tuple[Requirement, ...]:
    """The constraints that are switched on."""
    if isinstance(source, tuple) and all(isinstance(row, Requirement) for row in source):
        return source
    table = read_table(source, encoding=encoding, names=_HEADER, ragged=True, subject="blueprint")
    if len(table) > MOST_REQUIREMENTS:
        raise InputError(f"{table.name}: a blueprint has at most {MOST_REQUIREMENTS:,} rows")
    columns = {name.lower(): table.find(name) for name in _HEADER}
    columns |= {"type": table.need("TYPE"), "id": table.find("CONSTRAINT_ID", "CONSTRAINT", "ID")}
    # Other columns are the author's notes, unless one is a misspelling of a column that is absent.
    absent = [name for name in _HEADER if columns[name.lower()] is None]
    others = [name for name in table.columns if name not in columns.values()]
    faults = [f"column {name}{hint}" for name in others if (hint := did_you_mean(name, absent))]
    refuse(table.name, faults)
    bounds = {
        key: [None if math.isnan(n) else n for n in table.numbers(name).tolist()]
        for key in ("lb", "ub")
        if (name := columns.pop(key))
    }
    requirements = []
    for number, cells in enumerate(table.frame.iter_rows(named=True)):
        row = {key: cells[name] for key, name in columns.items() if name and cells[name]}
        row = {key: text for key, text in row.items() if text != "NA"}
        switch, place = row.pop("onoff", "on").casefold(), table.place(number)
        if switch == "off":
            continue
        if switch != "on":
            faults.append(f"{place}: ONOFF is ON, OFF or empty, not {switch!r:.40}")
        row |= {key: values[number] for key, values in bounds.items() if values[number] is not None}
        try:
            requirement = Requirement.of({"id": place} | row, place)
        except InputError as error:
            faults.append(str(error))
            continue
        if not requirement.bounded and row.keys() & {"lb", "ub"}:
            notice(f"{table.name}: {place}: LB and UB have no meaning for this TYPE.")
        requirements.append(requirement)
    refuse(table.name, faults or ([] if requirements else ["no constraint is switched on"]))
    return tuple(requirements)


def read_stimuli(source: Any, encoding: str | None) -> list[dict[str, str]]:
    """A row of attributes for each passage."""
    table = read_table(source, encoding=encoding, names=("STID",), subject="stimuli")
    refuse(table.name, [] if len(table) else ["it has no rows"])
    return table.frame.fill_null("").to_dicts()
