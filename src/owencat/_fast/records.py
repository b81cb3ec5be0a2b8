"""The caches and scratch space that make the step fast."""

from owencat._jit.structs import (
    Float32,
    Float32s,
    Float64s,
    Inline,
    Int8,
    Int16,
    Int32,
    Int32s,
    Struct,
    Table,
)

CELLS = 32  # Stretches of the ability line over which likelihoods are bounded.
GRID_POINTS = 2**18
STRETCH = 16  # Entries of a shortlist that are checked at once.


class Cell(Struct):
    """A small range of (m, v) in one pool, and its shortlist if it has earned one."""

    key: int
    first: Int32
    length: Int16
    misses: Int8
    visits: Int8


class Entry(Struct):
    """A place on a shortlist. The last has no kind, and bounds all that are left off."""

    bound: Float32
    kind: Int32


class Lookahead(Struct):
    """What the lanes have found in advance for one person's next choice."""

    pool: int  # the pool that was searched, or NONE
    item: int  # its best item
    criterion: float
    level: int  # the content level that is wanted
    level_at: int  # the count of answers at which that holds, or NONE


class Shortcuts(Struct):
    """One person's share of the caches."""

    ahead: Inline[Lookahead]
    tie_was_drawn: bool  # so someone else with these answers may get other items

    shortlist: Table[Entry]  # the one being filled, or the stretch being walked
    untried: int  # a bit for each entry of that stretch that is still to be tried
    filling: bool  # the search is making a shortlist, and not choosing an item
    listed: int
    capacity: int

    sums: Float64s  # the log-likelihood: CELLS bounds, and then the values on the lattice
    summed: Int32s  # how many answers each run of CELLS sums holds
    answer_rows: Int32s  # where each answer's row starts
    rows_found: int  # for how many answers that is known
    clearings: int  # the workspace's at that time


class Workspace(Struct):
    """One thread's caches and scratch space."""

    ranked: Int32s  # the best items, for randomesque
    probabilities: Float64s  # of the levels between the cut scores
    evaluations: int  # of criteria and bounds

    cells: Table[Cell]
    cell_capacity: int
    cell_count: int
    entries: Table[Entry]
    entry_capacity: int
    entry_count: int

    rows: Float32s  # log-probabilities of categories, laid out as Shortcuts.sums
    row_of: Int32s  # by category: its row plus one
    row_owner: Int32s
    row_capacity: int
    row_count: int
    clearings: int  # how often the rows have been thrown away

    grid: Float64s  # the last posterior that was integrated
    grid_start: float
    grid_step: float
    grid_count: int
