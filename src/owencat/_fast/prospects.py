"""With several abilities: bound the fall in variance that each direction could give, cheaply.

A direction with many items is bounded by the head of its shortlist. Items that have a direction to
themselves are bounded eight at a time, in bundles that load on the same abilities.
"""

import math

import numpy as np

from owencat._fast.records import Workspace
from owencat._fast.shortlists import cell_key, find_cell, first_slot, next_entry, open_list
from owencat._jit.compiler import inline, kernel
from owencat._jit.structs import Table, prefetch
from owencat._jit.vectors import WIDTH, if_negative, load, maximum, minimum, ramp, store
from owencat.cat.joint.normal import row_of
from owencat.cat.joint.records import Bundle, Space
from owencat.cat.records import NONE, CompiledTest, Index
from owencat.cat.state import State
from owencat.common.arrays import Floats
from owencat.models import DICHOTOMOUS

_MARGIN = 1 + 1e-6
# A dichotomous item's R·I is at most φ²/(Φ·(1 − Φ)), which is at most exp(−_DECAY·z²)·2/π.
_DECAY = 0.36
_NOISE, _CEILING, _B, _FADES, _SIZES = (WIDTH * row for row in range(5))


def arrange_directions(space: Space, gains: Index, directions: Floats) -> None:
    """Put the directions in their slots: first those with several kinds, and then the bundles."""
    pools, rows, own = gains.pools.columns, gains.rows.columns, space.directions.columns
    filled = np.flatnonzero(pools["stop"] > pools["first"])
    owner, steepest = filled // (len(pools) // len(own)), rows[pools["first_row"][filled]]
    own["noise"], own["slot"] = np.inf, NONE
    np.minimum.at(own["noise"], owner, steepest["noise_low"])
    np.maximum.at(own["ceiling"], owner, steepest["ceiling"] * _MARGIN)
    kinds = np.bincount(owner, (pools["stop"] - pools["first"])[filled], len(own))
    kind_of: np.ndarray = np.zeros(len(own), dtype=gains.kinds.columns.dtype)
    kind_of[owner] = gains.kinds.columns[pools["first"][filled]]

    is_alone = (kinds == 1) & (kind_of["size"] == 1)
    searched, alone = np.flatnonzero((kinds > 0) & ~is_alone), np.flatnonzero(is_alone)
    slots, bundles, figures = [_in_vectors(searched)], [], []
    abilities: list[int] = []
    patterns, pattern_of = np.unique(directions[alone] != 0, axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        members = _in_vectors(alone[pattern_of.ravel() == number])
        items = kind_of[members]
        fades = _DECAY * (items["model"] == DICHOTOMOUS)
        columns = own["noise"][members], own["ceiling"][members], items["b"], fades
        table = np.column_stack([*columns, directions[members][:, pattern]])
        bundles.append((sum(map(len, slots)), len(members), len(abilities), pattern.sum()))
        figures.append(table.reshape(-1, WIDTH, table.shape[1]).swapaxes(1, 2).ravel())
        abilities += np.flatnonzero(pattern).tolist()
        slots.append(members)
    direction_at = np.concatenate(slots).astype(np.int32)
    bundled = np.flatnonzero(np.isin(direction_at, alone))
    own["slot"][direction_at[bundled]] = bundled
    listed = Table(Bundle, len(bundles))
    listed.columns[:] = bundles
    space.set(
        direction_at=direction_at,
        searched_count=len(searched),
        slot_count=len(direction_at),
        bundles=listed,
        bundle_count=len(bundles),
        bundle_abilities=np.array(abilities, dtype=np.int32),
        bundle_figures=np.concatenate([np.zeros(0), *figures]),
    )


def _in_vectors(directions: np.ndarray) -> np.ndarray:
    return np.append(directions, np.full(-len(directions) % WIDTH, NONE))


@inline
def fetch_cell(test: CompiledTest, work: Workspace, state: State, direction: int) -> None:
    """Begin to fetch a direction's cell, so that all the directions wait for memory together."""
    prospect = state.joint.prospects[direction]
    prospect.cell_key = cell_key(test, prospect.mean, prospect.variance, direction, test.index.zoom)
    prefetch(work.cells[first_slot(work, prospect.cell_key)])


@kernel
def bound_by_shortlists(test: CompiledTest, work: Workspace, state: State) -> None:
    """Tighten the bounds of the open directions whose cells were fetched, and have lists."""
    space, joint = test.space, state.joint
    for slot in range(space.searched_count):
        if joint.bounds[slot] >= 0:
            prospect = joint.prospects[space.direction_at[slot]]
            cell = find_cell(work, prospect.cell_key, first_slot(work, prospect.cell_key))
            prospect.shortlist = cell.first if cell.key else NONE
            prefetch(work.entries[cell.first])
            prefetch(work.entries[cell.first + 8])
    for slot in range(space.searched_count):
        prospect = joint.prospects[space.direction_at[slot]]
        if joint.bounds[slot] >= 0 and prospect.shortlist != NONE:
            open_list(state, work.entries + prospect.shortlist)
            listed = max(next_entry(state).bound, 0.0) * prospect.scale * _MARGIN
            joint.bounds[slot] = min(joint.bounds[slot], listed)


@kernel
def bound_bundles(test: CompiledTest, state: State) -> None:
    """Bound every item that has a direction to itself, except those that were given."""
    space, joint, figures = test.space, state.joint, test.space.bundle_figures
    # With G = ΣWΣ, the factor that turns a gain into a fall is uᵀGu.
    for ability in range(test.dimension_count):
        for at in range(0, space.stride, WIDTH):
            products = ramp(0.0, 0.0)
            for measure in range(space.measure_count):
                line = row_of(space, joint.running, measure)
                products += load(line, at) * (line[ability] * joint.weights[measure])
            store(joint.squared, ability * space.stride + at, products)
    for number in range(space.bundle_count):
        bundle = space.bundles[number]
        abilities = space.bundle_abilities + bundle.first_ability
        for slot in range(bundle.first_slot, bundle.first_slot + bundle.slots, WIDTH):
            m = s = weight = size = ramp(0.0, 0.0)
            for one in range(bundle.abilities):
                u, row = load(figures, _SIZES + one * WIDTH), abilities[one]
                covariance = product = ramp(0.0, 0.0)
                for other in range(bundle.abilities):
                    w = load(figures, _SIZES + other * WIDTH)
                    covariance += w * row_of(space, joint.running, row)[abilities[other]]
                    product += w * joint.squared[row * space.stride + abilities[other]]
                m, s, weight = m + u * joint.running[row], s + u * covariance, weight + u * product
                size += u * u * joint.squared[row * space.stride + row]
            over_r = ramp(1.0, 0.0) / (load(figures, _NOISE) + maximum(s, 0.0))
            apart = load(figures, _B) - m
            x = apart * apart * over_r * load(figures, _FADES)
            faded = (2 / math.pi * _MARGIN) / (1.0 + x * (1.0 + x * (0.5 + x * (1 / 6))))
            share = if_negative(
                0.0 - x, minimum(load(figures, _CEILING), faded), load(figures, _CEILING)
            )
            # `size` allows for rounding, where the terms of the weight all but cancel.
            store(joint.bounds, slot, (weight + size * 1e-9 + 2e-30) * share * over_r)
            figures = figures + (_SIZES + bundle.abilities * WIDTH)
    for place in range(state.steps):
        slot = space.directions[test.curves.loadings.direction_of[state.path[place].item]].slot
        if slot != NONE and not test.roles[state.path[place].item].pretest:
            joint.bounds[slot] = -1.0
