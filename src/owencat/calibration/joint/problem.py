"""From responses and a structure to the estimation problem of several abilities.

The fit works on each ability's standard scale, which with anchors is that of their population.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from owencat.calibration.cohorts import Cohorts
from owencat.calibration.families import Family
from owencat.calibration.joint.populations import Populations
from owencat.calibration.joint.structure import Structure, check_anchored, check_identified
from owencat.calibration.marginal import FIXED
from owencat.calibration.populations import implied_population
from owencat.calibration.setup import Calibrating, Layout, common_slope, numbered
from owencat.cat.abilities import signed_lengths
from owencat.cat.bank import Bank
from owencat.common.arrays import Flags, Floats, Integers, person_of_each

_FLATTEST = 1e-6


@dataclass(frozen=True, eq=False)
class JointPart:
    """A family's place in the problem. Its items have `widest` slopes, and then the rest."""

    family: Family
    rows: slice
    slots: Integers
    fixed: Floats
    """The values of the FIXED slopes. A place that an item does not use has 0."""
    shared: Flags
    """Items × slopes: those that other items have too."""
    unseen: Floats

    def values(self, free: Floats) -> Floats:
        """Items × parameters."""
        return np.where(self.slots == FIXED, self.fixed, free[self.slots])

    def along_direction(self, values: Floats) -> Floats:
        """The family's own parameters, whose one slope is along the item's direction."""
        slopes, rest = np.split(values, [self.shared.shape[1]], axis=1)
        return np.column_stack([signed_lengths(slopes), rest])


@dataclass(frozen=True, eq=False)
class Sites:
    """Everyone's answers, sorted by person and then by direction."""

    starts: NDArray[np.int64]
    """Where each person's sites start."""
    answer_starts: NDArray[np.int64]
    directions: NDArray[np.int32]
    rows: NDArray[np.int32]

    @classmethod
    def of(cls, starts: Integers, rows: Integers, direction_of_row: Integers) -> "Sites":
        """From each person's rows, in any order."""
        count = int(direction_of_row.max()) + 1
        keys = person_of_each(np.diff(starts)) * np.int64(count) + direction_of_row[rows]
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        return cls(
            np.searchsorted(firsts, starts),
            np.append(firsts, len(keys)),
            (keys[firsts] % count).astype(np.int32),
            rows[order].astype(np.int32),
        )


@dataclass(frozen=True, eq=False)
class JointProblem:
    """Everything that stays the same while the parameters move."""

    layout: Layout
    structure: Structure
    sites: Sites
    weights: Floats
    members: NDArray[np.int32]
    """Each person's cohort."""
    parts: list[JointPart]
    anchors: Bank | None
    """On the fit's scale, with one slope along each direction."""
    anchor_slopes: Floats
    loaded: Integers
    """Items × widest: the abilities on which each loads, and then some on which it does not."""
    direction_of: Integers
    """By item. An item of one ability has that ability's, and any other has its own."""
    populations: Populations
    scales: Floats
    """Each ability's origin and unit, on the anchor bank's scale."""
    size: int
    weak_priors: bool
    guessing_prior: tuple[float, float] | None
    typical_slopes: Floats
    """Items × widest: the means of the slopes' priors."""

    def recentred(self, slopes: Floats) -> "JointProblem":
        """The problem with each slope's prior on its ability's mean slope, on its own side of 0.

        Priors that all pulled one way would together shrink the whole scale.
        """
        means = np.abs(slopes).sum(axis=0) / np.maximum(np.count_nonzero(slopes, axis=0), 1)
        typical = np.take_along_axis(np.sign(slopes) * means, self.loaded, axis=1)
        return replace(self, typical_slopes=typical)

    def slopes(self, free: Floats) -> Floats:
        """Items × abilities. An item that is left out has none."""
        slopes = np.zeros(self.structure.loads.shape)
        slopes[self.layout.anchored] = self.anchor_slopes
        for part in self.parts:
            items, own = part.family.items, part.values(free)[:, : self.loaded.shape[1]]
            own = np.copysign(np.maximum(np.abs(own), _FLATTEST), own)
            slopes[items[:, None], self.loaded[items]] = own
        return np.asarray(slopes * self.structure.loads)


def moved_to(
    slopes: Floats, thresholds: Floats, origins: Floats, units: Floats
) -> tuple[Floats, Floats]:
    """The same items' slopes and thresholds, where each ability becomes origin + unit·θ."""
    moved = slopes / units
    intercepts = signed_lengths(slopes)[:, None] * thresholds + (moved @ origins)[:, None]
    return moved, intercepts / signed_lengths(moved)[:, None]


def _standard_anchors(layout: Layout, anchor: Bank) -> tuple[Bank, Floats, Floats]:
    """The anchors on the fit's scale, their slopes there, and that scale."""
    anchors, abilities = layout.anchors, anchor.abilities
    assert anchors is not None
    assert abilities is not None
    scales = abilities.populations
    if scales is None:
        scales = np.tile(implied_population(anchor, anchors), (len(abilities), 1))
    (origins, units), places = scales.T, [anchor.positions[name] for name in anchors.ids]
    slopes, thresholds = moved_to(
        anchor.slopes[places] * float(anchor.metric),
        anchors.thresholds,
        -origins / units,
        1 / units,
    )
    lengths, models = signed_lengths(slopes), anchors.model_names
    return Bank(lengths, thresholds, anchors.c, anchors.d, metric=1, model=models), slopes, scales


def _populations(
    structure: Structure, sizes: Floats, has_origin: Flags, has_unit: Flags, first: int
) -> tuple[Populations, int]:
    """The populations, whose slots start here, and the number of parameters with theirs."""
    count = len(structure.names)
    is_free = np.ones((2, len(sizes), count), dtype=bool)
    is_free[:, 0] = has_origin, has_unit
    slots = numbered(is_free, first)
    pairs = np.triu(np.full((count, count), structure.correlated), 1)
    pair_slots = numbered(pairs, first + int(is_free.sum()))
    found = Populations(sizes, slots[0], slots[1], np.maximum(pair_slots, pair_slots.T))
    return found, first + int(is_free.sum() + pairs.sum())


def set_up_jointly(
    layout: Layout,
    structure: Structure,
    options: Calibrating,
    anchor: Bank | None,
    cohorts: Cohorts | None,
) -> tuple[JointProblem, Floats]:
    """The problem, and the parameters from which its search starts."""
    loads, models, (items, count) = structure.loads, layout.models, structure.loads.shape
    is_fitted, is_anchored = (
        np.isin(range(items), own) for own in (layout.fitted, layout.anchored)
    )
    one_slope = np.isin(models, ("rasch", "1pl")) & is_fitted
    check_identified(structure, is_fitted, is_anchored, one_slope)
    anchors, anchor_slopes, scales = None, np.zeros((0, count)), np.tile([0.0, 1.0], (count, 1))
    if anchor:
        check_anchored(structure, is_fitted, is_anchored, anchor)
        anchors, anchor_slopes, scales = _standard_anchors(layout, anchor)
    widest = int(loads.sum(axis=1).max())
    loaded = np.argsort(~loads, axis=1, kind="stable")[:, :widest]
    used = np.take_along_axis(loads, loaded, axis=1)
    several = used.sum(axis=1) > 1
    direction_of = np.where(several, count + np.cumsum(several) - 1, loaded[:, 0])

    known_slope = common_slope(anchor)
    is_common = (models == "1pl") & is_fitted & (known_slope is None)
    common_slots = numbered(loads[is_common].any(axis=0), 0)  # The common slopes come first.
    size = int(common_slots.max()) + 1
    start, parts = [np.ones(size)], []
    direction_of_row = np.zeros(layout.row_count, dtype=np.int64)
    for family, rows in layout.families:
        own, rest = family.items, family.width - 1
        shared = used[own] & is_common[own, None]
        is_free = np.pad(used[own] & ~one_slope[own, None], ((0, 0), (0, rest)), constant_values=1)
        slots = numbered(is_free, size)
        slots[:, :widest][shared] = common_slots[loaded[own]][shared]
        fixed = used[own] * (known_slope or 1.0) * scales[loaded[own], 1]
        # Unequal slopes, since EM could not part abilities that started alike.
        slopes = np.tile(0.7 ** np.arange(widest), (len(own), 1))
        start.append(np.column_stack([slopes, layout.start(family)[:, 1:]])[is_free])
        fixed, unseen = np.pad(fixed, ((0, 0), (0, rest))), layout.unseen(family)
        parts.append(JointPart(family, rows, slots, fixed, shared, unseen))
        size += int(is_free.sum())
    has_row = layout.row_of != FIXED
    direction_of_row[layout.row_of[has_row]] = np.repeat(direction_of, has_row.sum(axis=1))

    # Anchors fix an ability's scale, and Rasch slopes its unit; otherwise its population does.
    has_origin = np.asarray(loads[is_anchored].any(axis=0))
    has_unit = has_origin | loads[one_slope & ~is_common].any(axis=0)
    sizes = cohorts.sizes if cohorts else layout.weights.sum(keepdims=True)
    populations, size = _populations(structure, sizes, has_origin, has_unit, size)
    first_guess = np.pad(np.concatenate(start), (0, size + 1 - sum(map(len, start))))
    if anchor:
        first_guess[populations.correlation_slots] = anchor.correlations
    members = cohorts.members if cohorts else np.zeros(len(layout.weights))
    problem = JointProblem(
        layout=layout,
        structure=structure,
        sites=Sites.of(layout.starts, layout.rows, direction_of_row),
        weights=layout.weights,
        members=members.astype(np.int32),
        parts=parts,
        anchors=anchors,
        anchor_slopes=anchor_slopes,
        loaded=loaded,
        direction_of=direction_of,
        populations=populations,
        scales=scales,
        size=size,
        weak_priors=options.item_priors == "weak",
        guessing_prior=layout.guessing_prior,
        typical_slopes=np.zeros(loaded.shape),
    )
    return problem, first_guess[:-1]
