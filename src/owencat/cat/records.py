"""Everything that the step reads and writes."""

from owencat.kernels.memory import (
    Float32,
    Float32s,
    Float64s,
    Int8,
    Int8s,
    Int16,
    Int32,
    Int32s,
    Int64s,
    Key,
    Struct,
    Table,
)

NONE = -1  # No item, no answer, no passage.
FAR = 1e12  # Stands for an infinite ability.
CELLS = 32  # Stretches of the ability line over which likelihoods are bounded.
GRID_POINTS = 2**18
Z95 = 1.959963984540054
STRETCH = 16  # Entries of a shortlist that are checked at once.

DICHOTOMOUS, GRADED, GPCM = range(3)  # as in Bank.model
OWEN, URRY, FISHER, DIFFICULTY, RANDOM, FIXED = range(6)
RAPID, BLOCKS, FULL = range(3)
EAP, RUNNING, MAP, ML, WLE = range(5)
UNDECIDED, POSTERIOR, SPRT = range(3)
SIMULATE, REPLAY, SCORE, LIVE = range(4)
GOING, LENGTH, PRECISION, EXHAUSTED, UNINFORMATIVE, DECIDED, COMPLETE, ENDED = range(8)
UNFLAGGED, NO_ANSWERS, ALL_LOWEST, ALL_HIGHEST, AT_LIMIT = range(5)


class Item(Struct):
    """One item's curve."""

    slope: float  # a times the logistic constant
    b: float
    c: float
    d: float
    noise: float  # 1/a² of the normal ogive that stands for the item in Owen's step
    first: Int32  # where its categories start in Curves.steps and Rules.modes
    categories: Int16
    model: Int16


class Curves(Struct):
    """A bank's curves."""

    count: int
    ogive: bool  # normal rather than logistic
    items: Table[Item]
    steps: Float64s  # graded: the threshold below each category; gpcm: the sum of its steps


class Role(Struct):
    """One item's place in the design."""

    kind: Int32  # NONE if the rule may never choose it
    pool: Int32
    level: Int32  # of the content attribute
    passage: Int32
    pretest: bool


class Kind(Struct):
    """Items of one pool with the same parameters. The search tells only kinds apart."""

    noise: float  # what the rule adds to the variance: R = noise + v
    b: float
    k: float  # c/(d − c)
    j: float  # (1 − d)/(d − c)
    c: float
    peak: float  # the z at which it is most useful
    item: Int32  # its first member
    first: Int32  # where its members start in Index.members
    size: Int32
    polytomous: bool


class Block(Struct):
    """A rectangle of the a × b plane: a block of kinds, or a whole row of blocks."""

    noise_low: float
    noise_high: float
    b_low: float
    b_high: float
    k: float  # the least inside; so is j, and c is the most
    j: float
    c: float
    peak: float
    ceiling: float  # rows only: the best shape in this row or any flatter one
    first: Int32
    stop: Int32


class Pool(Struct):
    """The kinds of one content level and stratum. Those from `ungridded` on are polytomous."""

    first: Int32
    ungridded: Int32
    stop: Int32
    first_row: Int32
    stop_row: Int32


class Index(Struct):
    """The selectable items, arranged for the search."""

    rule: int
    ogive: bool  # the link that the rule assumes
    reference: float  # merits are scaled by v + reference, which all but removes their trend in v
    cell_offset: float  # shortlist cells are even in ln(v + cell_offset)
    band_shift: int  # how many low bits of that sum a coarse cell ignores
    columns_per_sd: float  # coarse cells in m, to its square root
    zoom: int  # how many times a fine cell's sides are halved
    kind_count: int
    block_count: int
    pool_count: int
    kinds: Table[Kind]
    blocks: Table[Block]
    rows: Table[Block]
    pools: Table[Pool]
    members: Int32s


class Level(Struct):
    """What is asked of one value of the content attribute."""

    share: float
    least: int
    most: int


class Groups(Struct):
    """Lists of numbers: list g runs from starts[g] up to starts[g + 1]."""

    starts: Int64s
    members: Int32s


class Rules(Struct):
    """A design, in numbers."""

    curves: Curves
    index: Index
    roles: Table[Role]
    plain: bool  # nothing but the search decides the next item
    foresee: bool  # the lanes can search together
    outside: bool  # Python picks the items: a blueprint, or the user's own rule
    search: int
    first_wins_ties: bool
    first_item: int
    top: int  # randomesque
    strata: int
    aim_at_cut: bool
    form: Int32s  # a fixed form's order, or the items to draw from at random
    form_length: int

    level_count: int
    levels: Table[Level]
    by_share: bool
    has_enemies: bool
    feuds: Groups  # each item's enemy sets
    enemies: Groups  # each enemy set's items
    has_passages: bool
    passages: Groups
    passage_items: int
    pretests: Int32s
    pretest_count: int
    pretest_items: int
    pretest_horizon: int
    pretest_stride: int  # scored items between chances to give one
    capped: bool

    min_items: int
    max_items: int
    target_se: float
    min_information: float
    decide: int
    cuts: Float64s
    cut_count: int
    confidence: float
    indifference: float

    scoring: int
    modes: Float64s  # the ability at which each category is likeliest
    lattice_start: float
    cell_width: float
    cell_points: int


class Step(Struct):
    """One item given. The mean and variance are Owen's, after the answer."""

    item: Int32
    response: Int32  # NONE if skipped
    mean: float
    variance: float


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


class Query(Struct):
    """A search in progress: for the best item at a point, or a shortlist over a range."""

    m_low: float
    m_high: float
    v_low: float
    v_high: float
    need: float  # the merit to match
    item: int  # the best so far
    filling: bool
    listed: int
    capacity: int
    shortlist: Table[Entry]  # being filled, or the stretch being walked
    open: int  # a bit for each entry of that stretch that is still to be tried


class Examinee(Struct):
    """A test under way. A workspace has a few, and takes them a step at a time in turn."""

    person: int  # place in the job, or NONE while idle
    key: Key
    ability: float
    prior_mean: float
    prior_variance: float
    mean: float
    variance: float
    only_steers: bool  # the running estimate is not that of the prior and the answers
    steps: int  # items given
    count: int  # of those, answered and scored
    pending: int
    response: int  # to the pending item
    query: Query
    foreseen: int  # the pool whose best item has been found in advance, or NONE
    foreseen_item: int
    foreseen_merit: float
    wanted: int  # the content level that was foreseen
    wanted_at: int  # the count at which it holds
    cell_key: int
    cell_slot: int
    trying: int  # the item whose merit is on the bench, or NONE
    stop: int
    closing: bool  # would stop, but owes content or pretest items
    passage: int
    passage_given: int
    pretests: int
    most_precision: float  # no posterior of these answers can be more precise
    steepest: float
    estimated: int  # the count at which theta and se were worked out
    theta: float
    se: float
    decision: int
    flag: int
    path: Table[Step]  # in the job's trace, if it keeps one
    own_path: Table[Step]
    scored: Table[Step]
    blocked: Int8s  # by item
    closed: Int8s  # by kind: all its members are blocked
    marked: Int32s  # the blocked items, to clear them afterwards
    marks: int
    level_counts: Int32s
    dry: Int8s  # by level: it has nothing left for this person
    drained: bool  # some level is dry
    answers: Int8s  # by item, in a replay: the recorded score plus one
    offered: Int32s  # the items in the record
    offered_count: int  # NONE if every item may be given
    sums: Float64s  # the log-likelihood: CELLS bounds, then the lattice
    summed: Int32s  # how many answers each run of CELLS sums holds


class Bench(Struct):
    """Numbers from several lanes, laid side by side for vector arithmetic."""

    noise: Float64s
    gap: Float64s  # the item's threshold less the person's mean
    mean: Float64s
    variance: Float64s
    direction: Float64s
    floor: Float64s
    span: Float64s
    k: Float64s
    j: Float64s
    merit: Float64s


class Workspace(Struct):
    """One thread's scratch space and caches. Nothing in it affects any result."""

    lanes: int
    examinees: Table[Examinee]
    ranked: Int32s  # the best items, for randomesque
    bench: Bench
    queue: Int32s  # lanes whose search goes on
    cells: Table[Cell]
    cell_capacity: int
    cell_count: int
    entries: Table[Entry]
    entry_capacity: int
    entry_count: int
    rows: Float32s  # log-probabilities of categories, laid out as Examinee.sums
    row_of: Int32s  # by category: its row plus one
    row_owner: Int32s
    row_capacity: int
    row_count: int
    answer_rows: Int64s
    grid: Float64s  # the last posterior's weights
    grid_start: float
    grid_step: float
    grid_count: int
    evaluations: int  # of merits and bounds
    # The state of exposure control: an item is open to a person if its load is below
    # allowance − spread × their uniform draw.
    loads: Int64s
    allowance: float
    spread: float


class Outcome(Struct):
    """One person's result."""

    theta: float
    se: float
    lower: float
    upper: float
    items: Int32
    steps: Int32
    stop: Int8
    flag: Int8
    decision: Int8


class Job(Struct):
    """A run of people to take through the step."""

    mode: int
    seed: Key
    first: int  # the first person's number in the whole study
    count: int
    seated: int
    finished: int
    priors: Float64s  # mean, SD, and the ability at which the test starts
    prior_stride: int  # 3, or 0 if all share one
    has_seen: bool
    seen: Groups

    truth: Curves  # what simulated answers follow
    abilities: Float64s
    fill: bool  # simulate any answer that is not on record
    scores: Int8s
    wide: bool
    width: int
    answered: Groups  # only `members` for wide responses

    outcomes: Table[Outcome]
    trace: Table[Step]
    trace_stride: int  # 0 for no trace
    given: Int64s  # by item: how many saw it
    level_ranges: Int64s  # by level: the fewest and the most items in one test, and the total

    # A live attempt is a job of one, whose trace holds its steps so far.
    steps: int
    pending: int
    response: int  # to the pending item
    ending: int  # a reason to stop now, or GOING
    peeking: bool  # score the answers so far, and choose nothing
    owing: bool  # a blueprint is not met yet
    merits: Float64s  # by item, for an outside rule: −∞ if it cannot be given
    margins: Float64s  # by item, for an outside rule: negative if exposure control closes it
