"""Which items measure which abilities, and whether answers could ever settle that model."""

from dataclasses import dataclass

import numpy as np

from owencat.cat.abilities import MOST_ABILITIES, areas_of, place_of
from owencat.cat.bank import Bank
from owencat.common.arrays import Flags, Texts
from owencat.common.errors import InputError, some
from owencat.common.options import Options

GENERAL = "general"
"""The name of a bifactor model's general factor."""


@dataclass(frozen=True, eq=False)
class Structure:
    """A model of several abilities, for the items of some responses."""

    names: tuple[str, ...]
    attribute: str | None
    """The column that names each item's ability, if each has just one."""
    loads: Flags
    """Items × abilities."""
    correlated: bool


class Structuring(Options):
    """Which abilities there are."""

    dimensions: str | None = None
    """A column of the questions whose values are separate abilities. An item that loads on several
    lists them, with ; between."""
    bifactor: bool = False
    """With dimensions: every item also loads on a general factor, and no factors correlate. An item
    whose cell is blank loads on the general factor alone."""


def find_structure(
    ids: tuple[str, ...], asked: Structuring, sheet: Bank | None, anchor: Bank | None
) -> Structure | None:
    """The model that the questions' column or the anchor bank gives, or None for one ability."""
    abilities = anchor.abilities if anchor else None
    column = asked.dimensions or (abilities and abilities.attribute) or None
    if not (column or abilities):
        if asked.bifactor:
            raise InputError("bifactor needs dimensions, to name each item's specific factor")
        return None
    if not (sheet or abilities):
        raise InputError(
            "dimensions names a column of --questions, so give a table there that has the columns "
            f"id and {column}"
        )
    tables = [table for table in (anchor, sheet) if table]
    cells = np.full(len(ids), "", dtype=object)
    for table in tables:
        places = np.array([table.positions.get(name, -1) for name in ids])
        if column and (not abilities or column.casefold() in map(str.casefold, table.attributes)):
            column = next(
                (n for n in table.attributes if n.casefold() == column.casefold()), column
            )
            own = np.append(table.attribute(column), "")[places]
            cells = np.where(own == "", cells, own)
    shared = _general_factors(anchor)
    general = shared[0] if len(shared) == 1 else GENERAL if asked.bifactor else None
    names, loads = _loads(ids, column, cells, general, anchor)
    is_battery = loads.sum(axis=1).max() == 1 and (abilities is None or abilities.attribute)
    attribute = (abilities.attribute if abilities else column) if is_battery else None
    return Structure(names, attribute, loads, not (asked.bifactor or shared))


def _general_factors(anchor: Bank | None) -> list[str]:
    """The abilities on which all the anchors load, if there are several and none correlate."""
    if not anchor or len(anchor.dimensions) < 2 or np.triu(anchor.correlations, 1).any():
        return []
    is_general = anchor.slopes[anchor.a != 0].all(axis=0)
    return [name for name, own in zip(anchor.dimensions, is_general, strict=True) if own]


def _loads(
    ids: tuple[str, ...], column: str | None, cells: Texts, general: str | None, anchor: Bank | None
) -> tuple[tuple[str, ...], Flags]:
    """The abilities' names, and items × abilities. An anchor keeps the abilities that it has."""
    listed = [[part for part in cell.split(";") if part.strip()] for cell in cells]
    if general:
        listed = [[general, *own] for own in listed]
    for item, name in enumerate(ids if anchor else ()):
        assert anchor is not None
        place = anchor.positions.get(name)
        if place is not None and anchor.a[place]:
            listed[item] = np.array(anchor.dimensions)[anchor.slopes[place] != 0].tolist()
    if blank := [name for name, own in zip(ids, listed, strict=True) if not own]:
        raise InputError(
            f"dimensions: {column or 'the anchor bank'} names no ability for {some(blank)}. Give "
            "each one an ability, or name in --items only the items that are to be calibrated"
        )
    values = np.array([name for own in listed for name in own], dtype=object)
    names, codes = areas_of(column or "", values, np.ones(len(values), dtype=bool), values)
    if anchor:
        try:
            codes = np.array([place_of("dimensions", n, anchor.dimensions) for n in names])[codes]
        except InputError as error:
            raise InputError(f"{error}. New items can measure only the anchor bank's") from None
        names = anchor.dimensions
    if len(names) > MOST_ABILITIES:
        raise InputError(
            f"dimensions: {column} names {len(names):,} abilities, and at most {MOST_ABILITIES} "
            "can be calibrated"
        )
    loads = np.zeros((len(ids), len(names)), dtype=bool)
    loads[np.repeat(np.arange(len(ids)), list(map(len, listed))), codes] = True
    return names, loads


def check_anchored(structure: Structure, fitted: Flags, anchored: Flags, anchor: Bank) -> None:
    """Refuse new items that nothing puts on the scale of their ability's items in the bank."""
    loads = structure.loads
    is_adrift = loads[fitted].any(axis=0) & ~loads[anchored].any(axis=0) & anchor.slopes.any(axis=0)
    if adrift := np.array(structure.names)[is_adrift].tolist():
        raise InputError(
            f"the responses have new items of {some(adrift)}, but none of the anchor bank's, so "
            "nothing puts them on its scale. Add answers to some of those anchors, or name only "
            "the other abilities' items in --items"
        )


def check_identified(
    structure: Structure, fitted: Flags, anchored: Flags, one_slope: Flags
) -> None:
    """Refuse a model in which very different parameters would give the same answers.

    Args:
        fitted, anchored: the items that are estimated, and those that are held fixed.
        one_slope: the items whose slope is not their own.
    """
    names, loads = structure.names, structure.loads[fitted | anchored]
    is_fixed = np.asarray(structure.loads[anchored].any(axis=0))
    # Two items can share out their correlation in any way, unless another ability tells how.
    is_told = structure.loads[one_slope].any(axis=0) | (structure.correlated and len(names) > 1)
    counts, needed = loads.sum(axis=0), np.where(is_told, 2, 3)
    few = np.flatnonzero((counts < needed) & ~is_fixed & (counts.astype(bool) | ~anchored.any()))
    if len(few):
        shown = some([f"{names[n]} has {counts[n]} of {needed[n]}" for n in few])
        raise InputError(f"dimensions: too few items on which people's scores differ: {shown}")
    if is_fixed.all() or loads.sum(axis=1).max() == 1:
        return
    # Another ability can be turned into this one, unless items that lack this one forbid it.
    generic = loads * np.random.default_rng(0).uniform(1, 2, loads.shape)
    for place, name in enumerate(names):
        lacking = generic[~loads[:, place]]
        if structure.correlated:
            rank = np.linalg.matrix_rank(lacking) if len(lacking) else 0
            is_loose = rank < (counts > 0).sum() - 1
        else:
            is_loose = (loads == loads[:, [place]]).all(axis=0).sum() > 1
        if is_loose and not is_fixed[place] and counts[place]:
            raise InputError(
                f"dimensions: nothing tells {name} apart from the other abilities. Each ability "
                "needs items that measure it alone. For a general factor that all items share, "
                "name only the specific abilities, at least two, and give --bifactor"
            )
