"""Scratch space and caches for one thread. All of it is bounded, and is touched only as used."""

from typing import Any

import numpy as np

from owencat.cat.records import (
    CELLS,
    GRID_POINTS,
    NONE,
    STRETCH,
    Bench,
    Cell,
    Entry,
    Examinee,
    Query,
    Rules,
    Step,
    Workspace,
)
from owencat.kernels.memory import Table

_CELL_SLOTS = 2**17
_ENTRIES = 2**21
_ROW_BYTES = 2**25


_LANES = 32
_LANE_ITEMS = 4_000_000  # Each lane keeps a few bytes for every item.


def new_workspace(rules: Rules) -> Workspace:
    """A workspace with room for any test under these rules."""
    items, categories = rules.curves.count, len(rules.curves.steps)  # type: ignore[arg-type]
    lanes = min(max(_LANE_ITEMS // items, 4), _LANES)
    row_length = CELLS * (rules.cell_points + 1)
    rows = min(_ROW_BYTES // (4 * row_length), categories + rules.max_items)
    per_lane: dict[str, tuple[int, Any]] = {
        "own_path": (rules.max_items + rules.pretest_items, Step.dtype),
        "scored": (rules.max_items, Step.dtype),
        "blocked": (items, np.int8),
        "closed": (items + 1, np.int8),
        "marked": (2 * items, np.int32),
        "query": (1, Query.dtype),
        "answers": (items, np.int8),
        "level_counts": (rules.level_count, np.int32),
        "dry": (rules.level_count, np.int8),
        "sums": (row_length, np.float64),
        "summed": (rules.cell_points + 1, np.int32),
    }
    examinees = Table(Examinee, lanes, person=NONE, pending=NONE)
    for name, (length, dtype) in per_lane.items():
        examinees.point(name, np.zeros((lanes, length), dtype=dtype))
    examinees.columns["closed"] += 1  # The end of a shortlist has the kind NONE.
    return Workspace(
        lanes=lanes,
        examinees=examinees,
        ranked=np.zeros(rules.top, dtype=np.int32),
        bench=Bench(**{name: _aligned(_LANES, np.float64) for name in Bench.field_types}),
        queue=np.zeros(lanes, dtype=np.int32),
        cells=Table(Cell, _CELL_SLOTS),
        cell_capacity=_CELL_SLOTS,
        entries=Table(Entry, _ENTRIES + STRETCH),
        entry_capacity=_ENTRIES,
        rows=_aligned(rows * row_length, np.float32),
        row_of=np.zeros(categories, dtype=np.int32),
        row_owner=np.zeros(rows, dtype=np.int32),
        row_capacity=rows,
        answer_rows=np.zeros(rules.max_items, dtype=np.int64),
        grid=_aligned(GRID_POINTS, np.float64),
    )


def _aligned(length: int, dtype: Any) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    room = np.zeros(length + 16, dtype=dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:length]
