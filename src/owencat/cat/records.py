"""A test and a job in numbers, as the kernels read them. `state` has what they write."""

from owencat._jit.structs import (
    Float64s,
    Inline,
    Int8,
    Int8s,
    Int32,
    Int32s,
    Int64s,
    Key,
    Struct,
    Table,
)
from owencat.cat.joint.records import Space
from owencat.models.records import Curves, Kind

NONE = -1  # No item, no answer, no passage.
Z95 = 1.959963984540054

SEARCHES = ("rapid", "blocks", "full")
RAPID, BLOCKS, FULL = range(len(SEARCHES))
SIMULATE, REPLAY, SCORE, LIVE = range(4)
FLAGS = (None, "no_answers", "all_lowest", "all_highest", "at_limit", "incomplete")
UNFLAGGED, NO_ANSWERS, ALL_LOWEST, ALL_HIGHEST, AT_LIMIT, INCOMPLETE = range(len(FLAGS))
ENDINGS = (None, "max_items", "exhausted", "complete", "ended", "turns_over", "last_stage")
"""The ways in which any test can end. The stopping rules' own reasons come after these."""
GOING, LENGTH, EXHAUSTED, COMPLETE, ENDED, TURNS_OVER, LAST_STAGE = range(len(ENDINGS))


class Role(Struct):
    """One item's place in the design."""

    kind: Int32  # NONE if it may never be selected
    pool: Int32
    level: Int32  # of the content attribute
    passage: Int32
    module: Int32  # from 1, or 0 for none
    pretest: bool
    has_twins: bool  # its kind has other items
    reverse_worded: bool


class Block(Struct):
    """A rectangle of the a × b plane: a block of kinds, or a whole row of blocks."""

    noise_low: float
    noise_high: float
    b_low: float
    b_high: float
    b_low_onward: float  # blocks only: the least in this block and those after it in the row
    b_high_so_far: float  # and the most in this block and those before it
    k: float  # the least inside; so is j, and c is the most
    j: float
    c: float
    best_z: float
    ceiling: float  # rows only: the best that this row or a flatter one can do, but for its noise
    first: Int32
    stop: Int32
    model: Int32


class Pool(Struct):
    """The kinds of one direction, content level and stratum."""

    first: Int32
    stop: Int32
    first_row: Int32
    stop_row: Int32


class Index(Struct):
    """The selectable items, arranged for the search."""

    curves: Curves  # with reverse-worded items turned round, so that every slope is positive
    rule: int  # the code of the selection rule that ranks them
    criterion_is_information: bool  # or the gain; either peaks near an item's b
    ogive: bool  # the curve that the criterion assumes
    in_batches: bool  # the lanes can work out the criterion in vectors
    reference: float  # see ItemModel.gain
    cell_offset: float  # shortlist cells are even in ln(v + cell_offset)
    band_shift: int  # how many low bits of that sum a coarse cell ignores
    columns_per_sd: float  # coarse cells in m, to the square root of that sum
    zoom: int  # how many times a fine cell's sides are halved
    block_search_cost: int  # about as many evaluations of a criterion
    shortest_list: int
    kind_count: int
    block_count: int
    pool_count: int
    kinds: Table[Kind]
    blocks: Table[Block]
    rows: Table[Block]
    pools: Table[Pool]
    members: Int32s  # the items of each kind, end to end


class Level(Struct):
    """What is asked of one value of the content attribute."""

    share: float
    least: int
    most: int


class Groups(Struct):
    """Lists of numbers: list g runs from starts[g] up to starts[g + 1]."""

    starts: Int64s
    members: Int32s


class Module(Struct):
    """A module of a multistage test."""

    onward: Int32s  # the modules that may follow it
    onward_count: int
    has_cuts: bool
    cuts: Float64s  # the summed scores that lead to the second of those, the third and so on
    stage: int  # counted from 1
    digit: int  # what it adds to the number of a route


class Stop(Struct):
    """A stopping rule that is in force."""

    rule: int
    reason: int
    by_ability: bool  # see StoppingRule
    waits: bool  # for the least number of items
    parameters: Float64s


class CompiledTest(Struct):
    """A bank and a design."""

    curves: Curves
    modes: Float64s  # the ability at which each category is likeliest
    roles: Table[Role]
    dimension_count: int  # 0 for a bank of one ability

    # Selection
    index: Index
    search: int
    list_rule: int  # the code of the rule that draws from `form`, or NONE if items are ranked
    form: Int32s  # the usable items: in a fixed form's order, or else in the bank's
    form_length: int
    first_wins_ties: bool
    first_item: int
    randomesque: int
    strata: int
    unconstrained: bool  # nothing but the search decides the next item
    chosen_in_python: bool  # by a blueprint's solver, or by the user's own rule
    repeats_paths: bool  # people who start alike and answer alike get the same items, but for ties
    looks_ahead: bool  # the lanes can search together

    # Constraints
    capped: bool
    level_count: int
    levels: Table[Level]
    by_share: bool
    has_enemies: bool
    enemy_sets: Groups  # the items of each set
    sets_of_item: Groups
    has_passages: bool
    passages: Groups
    passage_items: int
    pretests: Int32s
    pretest_count: int
    pretest_items: int
    pretest_horizon: int  # pretest items are spread among this many scored items
    pretest_stride: int  # scored items between chances to give one

    # Stages
    has_stages: bool
    modules: Table[Module]
    module_items: Groups

    # Stopping
    min_items: int
    first_check: int  # the count of answers from which any rule can be met
    ends_abilities: bool  # some rule is asked of each of several abilities
    max_items: int
    stops: Table[Stop]
    stops_before_choice: int  # these come first, and the rest are asked once an item is chosen
    stop_count: int
    cuts: Float64s
    cut_count: int

    # Scoring
    scoring: int
    uses_prior: bool  # see ScoringRule
    se_follows_curves: bool
    lattice_start: float
    cell_width: float
    cell_points: int

    # Several abilities
    space: Inline[Space]
    gains: Index  # ranks by Owen's gain, which compares the directions under every rule
    gain_kind_of: Int32s  # by item


class Step(Struct):
    """One item given. The mean and variance are Owen's, after the answer."""

    item: Int32
    response: Int32  # NONE if skipped
    mean: float
    variance: float


class Outcome(Struct):
    """One person's result."""

    theta: float
    se: float
    lower: float
    upper: float
    items: Int32
    steps: Int32
    route: Int32
    stop: Int8
    flag: Int8
    decision: Int8


class Exposure(Struct):
    """An item is open to a person if its load is below allowance − spread × their uniform draw."""

    loads: Int64s  # by item: how many people have seen it
    allowance: float
    spread: float
    crowded: Int32s  # items without twins that may be closed, if a job has many people
    crowded_count: int


class Job(Struct):
    """A run of people to simulate, replay or score, or one step of a live attempt."""

    mode: int
    seed: Key
    first: int  # the first person's number in the whole study
    count: int
    begun: int
    finished: int
    evaluations: int  # of criteria and bounds, as a measure of the search's work
    priors: Float64s  # for each ability: the mean, the SD, and where the test starts
    prior_stride: int  # how many of those numbers a person has, or 0 if all share them
    has_seen: bool
    seen: Groups
    exposure: Inline[Exposure]

    # Where the answers come from
    truth: Curves  # what simulated answers follow
    abilities: Float64s
    fill: bool  # simulate any answer that is not on record
    scores: Int8s
    wide: bool
    width: int
    answered: Groups  # only `members` for wide responses

    # Results
    outcomes: Table[Outcome]
    by_dimension: Table[Outcome]  # people × abilities, if there are several
    probabilities: Float64s  # people × levels, if there are cut scores
    trace: Table[Step]
    trace_stride: int  # 0 for no trace
    given: Int64s  # by item: how many saw it
    level_ranges: Int64s  # by level: the fewest and the most items in one test, and the total

    # A live attempt is a job of one person, whose trace holds their steps so far.
    steps: int
    pending: int
    response: int  # to the pending item
    ending: int  # a reason to stop now, or GOING
    peeking: bool  # score the answers so far and any to the pending item, and choose nothing
    owing: bool  # a blueprint is not met yet
    is_told_to_stop: bool  # by the user's own stopping rule
    criteria: Float64s  # by item, for a rule in Python: −∞ if the item cannot be given
    margins: Float64s  # by item, for a rule in Python: negative if exposure control closes it
    running: Float64s  # for a rule in Python: each ability's running mean and SD
