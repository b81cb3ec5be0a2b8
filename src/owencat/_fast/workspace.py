"""Make one thread's lanes and caches. All of it is bounded, and is touched only as it is used."""

from typing import Any

import numpy as np

from owencat._fast.lanes import Batch, Lane, Lanes
from owencat._fast.paths import DEEPEST, WALKERS, Node, PathTree, Walker
from owencat._fast.records import CELLS, GRID_POINTS, STRETCH, Cell, Entry, Workspace
from owencat._jit.structs import Table
from owencat.cat.joint.records import Joint, Progress, Prospect, Term
from owencat.cat.records import NONE, CompiledTest, Outcome, Step
from owencat.cat.state import Moments, State
from owencat.common.arrays import aligned_zeros

_CELL_SLOTS = 2**17
_ENTRIES = 2**21
_ROW_BYTES = 2**25
_NODES, _ENDINGS = 2**21, 2**18
_LANES = 32
_LANE_ITEMS = 4_000_000  # Each lane keeps a few bytes for every item.


def new_lanes(test: CompiledTest) -> Lanes:
    """Lanes with room for any person's course through this test."""
    items, categories = test.curves.count, len(test.curves.steps.elements)
    count = 1 if test.dimension_count else min(max(_LANE_ITEMS // items, 4), _LANES)
    row_length = CELLS * (test.cell_points + 1)
    rows = min(_ROW_BYTES // (4 * row_length), categories + test.max_items)
    per_lane: dict[str, tuple[int, Any]] = {
        "state.eligibility.ruled_out": (items, np.int8),
        "state.eligibility.closed": (items + 1, np.int8),
        "state.eligibility.undo_log": (2 * items, np.int32),
        "state.eligibility.answers": (items, np.int8),
        "state.content.level_counts": (test.level_count, np.int32),
        "state.content.exhausted": (test.level_count, np.int8),
        "state.shortcuts.sums": (row_length, np.float64),
        "state.shortcuts.answer_rows": (
            items if test.dimension_count else test.max_items,
            np.int32,
        ),
        "state.shortcuts.summed": (test.cell_points + 1, np.int32),
    }
    lanes = Table(Lane, count, person=NONE)
    lanes.columns["state"]["pending"] = NONE
    lanes.point("own_path", Table(Step, count * (test.max_items + test.pretest_items)))
    lanes.point("state.scored", Table(Step, count * test.max_items))
    for field, (length, dtype) in per_lane.items():
        lanes.point(field, np.zeros(count * length, dtype=dtype))
    if test.dimension_count:
        _add_joint(test, lanes[0].state, row_length)
    work = Workspace(
        ranked=np.zeros(test.randomesque, dtype=np.int32),
        probabilities=np.zeros(test.cut_count + 1),
        cells=Table(Cell, _CELL_SLOTS),
        cell_capacity=_CELL_SLOTS,
        entries=Table(Entry, _ENTRIES + 2 * STRETCH),  # A list is read a whole stretch at a time.
        entry_capacity=_ENTRIES,
        rows=aligned_zeros(rows * row_length, dtype=np.float32),
        row_of=np.zeros(categories, dtype=np.int32),
        row_owner=np.zeros(rows, dtype=np.int32),
        row_capacity=rows,
        grid=aligned_zeros(GRID_POINTS),
    )
    side_by_side = Lanes(work=work, count=count, lanes=lanes, queue=np.zeros(count, dtype=np.int32))
    side_by_side.tree = _new_tree(test)
    side_by_side.batch.set(**{name: aligned_zeros(_LANES) for name in Batch.field_types})
    return side_by_side


def _add_joint(test: CompiledTest, state: State, row_length: int) -> None:
    space = test.space
    count = min(space.direction_count, test.max_items)
    sites = Table(State, count)
    sites.point("shortcuts.sums", aligned_zeros(count * row_length))
    sites.point("shortcuts.summed", np.zeros(count * (test.cell_points + 1), dtype=np.int32))
    prior, running, reported, posterior = aligned_zeros(4, (space.measure_count + 1) * space.stride)
    joint = Joint(
        prior=prior,
        running=running,
        reported=reported,
        posterior=posterior,
        link=aligned_zeros(space.stride),
        progress=Table(Progress, test.dimension_count),
        site_of=np.zeros(space.direction_count, dtype=np.int32),
        answered=np.zeros(count, dtype=np.int32),
        terms=Table(Term, count),
        cavities=Table(Term, count),
        wanted=np.zeros(test.dimension_count + 1, dtype=np.int8),
        weights=aligned_zeros(space.stride),
        bounds=aligned_zeros(space.slot_count),
        squared=aligned_zeros(test.dimension_count * space.stride),
        prospects=Table(Prospect, space.direction_count),
    )
    state.set(joint=joint, sites=sites, site_answers=Table(Step, test.curves.count))


def _new_tree(test: CompiledTest) -> PathTree:
    walkers = Table(Walker, WALKERS)
    walkers.point("trail", np.zeros(WALKERS * (DEEPEST + 1), dtype=np.int32))
    nodes, endings = (_NODES, _ENDINGS) if test.repeats_paths else (1, 1)
    levels = test.cut_count and test.cut_count + 1
    endings = min(endings, _ENDINGS * 8 // max(levels, 1))
    return PathTree(
        prior=np.full(3, np.nan),
        nodes=Table(Node, nodes),
        running=Table(Moments, nodes),
        node_capacity=nodes,
        endings=Table(Outcome, endings),
        ending_capacity=endings,
        probabilities=np.zeros(endings * levels),
        levels=levels,
        walkers=walkers,
        walking=np.zeros(WALKERS, dtype=np.int32),
        left=np.zeros(WALKERS, dtype=np.int32),
    )
