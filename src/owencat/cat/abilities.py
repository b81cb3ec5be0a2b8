"""The several abilities that a bank may measure: their names, their items and their population.

Each item measures one mixture η = u·θ of the abilities, where its **direction** u is its slopes
scaled to length 1. Along η it is an ordinary item of one ability. In a **battery**, every direction
picks out a single ability.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from owencat.common.arrays import Flags, Floats, Integers, Texts, numbers
from owencat.common.errors import InputError, did_you_mean, some

MOST_ABILITIES = 100
COMPOSITE = "composite"
"""What results call a design's weighted sum of the abilities."""

_ROUNDING = 0.0051  # A matrix that was printed to two places may be this far from symmetric.
_LEAST_EIGENVALUE = 1e-6

Value = TypeVar("Value")


def signed_lengths(slopes: Floats) -> Floats:
    """Each item's slope along its own direction. It is negative if its slopes sum to below 0."""
    return np.asarray(np.where(slopes.sum(axis=1) < 0, -1, 1) * np.linalg.norm(slopes, axis=1))


def _folded(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def place_of(subject: str, name: object, names: Sequence[str]) -> int:
    """The place of the ability with this name, in any letter case."""
    folded = [_folded(known) for known in names]
    if _folded(name) not in folded:
        raise InputError(
            f"{subject}: no ability is named {str(name)!r}{did_you_mean(str(name), names)}; "
            f"the abilities are {some(names, 12)}"
        )
    return folded.index(_folded(name))


def by_place(subject: str, values: Mapping[Any, Value], names: Sequence[str]) -> dict[int, Value]:
    """Values that are keyed by the abilities' names, keyed instead by their places."""
    placed = {place_of(subject, name, names): value for name, value in values.items()}
    if len(placed) < len(values):
        raise InputError(f"{subject}: an ability is named twice")
    return placed


def in_order(subject: str, values: Mapping[Any, Value], names: Sequence[str]) -> list[Value]:
    """The same as a list, where every ability must have a value."""
    placed = by_place(subject, values, names)
    if absent := [name for place, name in enumerate(names) if place not in placed]:
        raise InputError(f"{subject}: nothing is given for {some(absent)}")
    return [placed[place] for place in range(len(names))]


@dataclass(frozen=True, eq=False)
class Abilities:
    """What a bank says of its several abilities."""

    names: tuple[str, ...]
    attribute: str | None
    """In a battery that was made from an attribute: that attribute."""
    slopes: Floats | None
    """Otherwise: items × abilities, as they were given."""
    directions: Floats
    """A row for each distinct direction. A battery's are in the order of its abilities."""
    direction_of: Integers
    """By item."""
    populations: Floats | None
    """A row of mean and SD for each ability, if the bank states them."""
    stated_correlations: Floats | None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def correlations(self) -> Floats:
        """Those that the bank states, or else none at all."""
        return np.eye(len(self)) if self.stated_correlations is None else self.stated_correlations

    @cached_property
    def is_battery(self) -> bool:
        """Whether each item measures a single ability."""
        return bool((np.count_nonzero(self.directions, axis=1) == 1).all())

    @cached_property
    def homes(self) -> Integers:
        """By direction: the ability toward which its items count.

        That is the one with the greatest slope. A general factor, on which every item loads, has
        only the items that load on nothing else.
        """
        sizes = np.abs(self.directions)
        specific = np.where(sizes.all(axis=0), 0.0, sizes)
        return np.asarray(
            np.where(specific.any(axis=1, keepdims=True), specific, sizes).argmax(axis=1)
        )

    @property
    def home_of(self) -> Integers:
        """By item: the ability toward which it counts."""
        return np.asarray(self.homes[self.direction_of])

    def measured_by(self, items: Flags) -> Flags:
        """The abilities on which at least one of these items loads."""
        return np.asarray(self.directions[np.unique(self.direction_of[items])].any(axis=0))


def find_abilities(
    names: tuple[str, ...],
    loadings: tuple[str, Integers] | Floats,
    population: Any,
    correlations: Any,
) -> Abilities:
    """Check the abilities of a bank. `loadings` is an attribute and its codes, or the slopes."""
    if not 0 < len(names) <= MOST_ABILITIES:
        raise InputError(
            f"a bank measures at most {MOST_ABILITIES} abilities, not {len(names):,} "
            f"({some(names)})"
        )
    if not all(map(_folded, names)) or len(set(map(_folded, names))) < len(names):
        raise InputError(f"each ability needs a name of its own, but they are {some(names, 12)}")
    if isinstance(loadings, tuple):
        (attribute, direction_of), slopes, directions = loadings, None, np.eye(len(names))
    else:
        attribute, slopes = None, loadings
        directions, direction_of = _directions(slopes, names)
    found = Abilities(
        names,
        attribute,
        slopes,
        directions,
        direction_of.astype(np.int32),
        None if population is None else _populations(population, names),
        None if correlations is None else check_correlations(correlations, names),
    )
    for array in vars(found).values():
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
    return found


def areas_of(
    attribute: str, values: Texts, has_slope: Flags, ids: Iterable[str]
) -> tuple[tuple[str, ...], Integers]:
    """An attribute's values in order of first appearance, and each item's place among them.

    Values that differ only in letter case or spacing are one. An item with no slope needs none.
    """
    spellings: dict[str, str] = {}
    for value in dict.fromkeys(values):
        spellings.setdefault(_folded(value), value.strip())
    spellings.pop("", None)
    places = {folded: place for place, folded in enumerate(spellings)}
    place_of_value = {value: places.get(_folded(value), -1) for value in dict.fromkeys(values)}
    codes = np.fromiter(map(place_of_value.__getitem__, values), np.int32, len(values))
    if (lacking := (codes < 0) & (has_slope | (not places))).any():
        blank = [name for name, lacks in zip(ids, lacking, strict=True) if lacks]
        raise InputError(f"dimensions: {attribute} names no ability for the items {some(blank)}")
    return tuple(spellings.values()), np.maximum(codes, 0)


def _directions(slopes: Floats, names: Sequence[str]) -> tuple[Floats, Integers]:
    if slopes.shape[1] != len(names):
        raise InputError(f"dimensions has {len(names)} names for {slopes.shape[1]} slopes an item")
    if unmeasured := [name for name, own in zip(names, slopes.T, strict=True) if not own.any()]:
        raise InputError(f"no item has a slope on the ability {some(unmeasured)}")
    lengths = signed_lengths(slopes)[:, None]
    units = np.divide(slopes, lengths, out=np.zeros_like(slopes), where=lengths != 0)
    # An item without slopes takes another's direction, so that it makes no new one.
    units[lengths[:, 0] == 0] = units[np.abs(lengths).argmax()]
    # Directions that differ only by rounding are one. The minus puts a battery's in order.
    _, firsts, direction_of = np.unique(
        0.0 - units.round(12), axis=0, return_index=True, return_inverse=True
    )
    return units[firsts], direction_of.ravel()


def _populations(population: Any, names: Sequence[str]) -> Floats:
    if isinstance(population, Mapping):
        population = in_order("population", population, names)
    rows = numbers("population", population)
    if rows.shape not in ((2,), (len(names), 2)) or not np.isfinite(rows).all():
        raise InputError("a population is a mean and an SD, for all the abilities or for each")
    if (rows[..., 1] <= 0).any():
        raise InputError("a population's SD is above 0")
    return np.array(np.broadcast_to(rows, (len(names), 2)))


def check_correlations(correlations: Any, names: Sequence[str]) -> Floats:
    """A checked matrix, from one number for every pair, rows of numbers, or a dict of dicts."""
    size = len(names)
    if isinstance(correlations, Mapping):
        correlations = [
            in_order("correlations", row, names) if isinstance(row, Mapping) else row
            for row in in_order("correlations", correlations, names)
        ]
    matrix = numbers("correlations", correlations)
    if not (np.abs(matrix) <= 1 + 1e-9).all():
        raise InputError("correlations are numbers from -1 to 1")
    if not matrix.ndim:
        matrix = np.where(np.eye(size), 1.0, matrix)
    if matrix.shape != (size, size):
        shape = " × ".join(map(str, matrix.shape))
        raise InputError(
            f"correlations must be one number or {size} × {size}, for {some(names, 12)}; "
            f"these are {shape}"
        )
    if np.abs(matrix.diagonal() - 1).max() > 1e-6:
        raise InputError("correlations: each ability's correlation with itself must be 1")
    gaps = np.abs(matrix - matrix.T)
    if gaps.max() > _ROUNDING:
        row, column = divmod(int(gaps.argmax()), size)
        raise InputError(
            f"correlations: that of {names[row]} with {names[column]} is given as both "
            f"{matrix[row, column]:g} and {matrix[column, row]:g}"
        )
    matrix = np.where(np.eye(size), 1.0, (matrix + matrix.T) / 2)
    _check_possible(matrix, names)
    return matrix


def _check_possible(matrix: Floats, names: Sequence[str]) -> None:
    """Refuse correlations that no population can have, and name the abilities most to blame."""
    values, vectors = np.linalg.eigh(matrix)
    if values[0] >= _LEAST_EIGENVALUE:
        return
    parts = np.abs(vectors[:, 0])
    blamed = some([name for name, part in zip(names, parts, strict=True) if part > parts.max() / 3])
    if values[0] > -_LEAST_EIGENVALUE:
        raise InputError(
            f"correlations: among {blamed}, one ability is wholly fixed by the others. Abilities "
            "that correlate perfectly are one ability"
        )
    raise InputError(
        f"correlations: no population can have those among {blamed} all at once "
        "(the matrix is not positive definite)"
    )
