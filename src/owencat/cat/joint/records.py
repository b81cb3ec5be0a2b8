"""What the kernels read and write about several abilities."""

from owencat._jit.structs import Float64s, Int8s, Int32, Int32s, Struct, Table

OWED, WANTED, ANY = range(3)
"""Which abilities may have the next item: those short of their least, those that are also short of
their target, or any that has room."""


class Measure(Struct):
    """An ability, or the composite."""

    weight: float  # of its variance, in choosing items
    target: float  # for its SE, or 0 for none
    share: float  # of an ability in the composite
    borrowed: float  # 1/(1 − R²), where R is its multiple correlation with the other abilities
    least: int
    most: int
    turn_ends: int  # when abilities take turns: the test's length by which its turn is over


class Direction(Struct):
    """The items that measure one mixture of the abilities."""

    home: Int32  # the ability toward which they count
    first: Int32  # where its answers start in a table that has room for every item
    noise: float  # no gain of theirs passes ceiling/(noise + v)
    ceiling: float
    slot: int  # if it has a single item that may be given: its place in a bundle. Otherwise NONE.


class Bundle(Struct):
    """Directions of one item each, which all load on the same abilities."""

    first_slot: int
    slots: int  # a whole number of vectors
    first_ability: int
    abilities: int


class Space(Struct):
    """A test's abilities. The composite, if there is one, is a last measure after them."""

    measure_count: int
    measures: Table[Measure]
    stride: int  # measure_count, rounded up to whole vectors
    direction_count: int
    directions: Table[Direction]
    direction_at: Int32s  # by slot, or NONE: first the directions that are searched, then bundles
    searched_count: int
    slot_count: int
    bundles: Table[Bundle]
    bundle_count: int
    bundle_abilities: Int32s
    bundle_figures: Float64s  # see _fast/prospects.py
    correlations: Float64s  # abilities × abilities
    is_battery: bool
    borrows: bool  # if not, the test takes the abilities to be uncorrelated
    in_turn: bool
    decides: bool  # the composite is wanted until it is placed between the cut scores
    keeps_all_open: bool  # a blueprint may need an ability's items after its target is met


class Progress(Struct):
    """One person's progress on one measure."""

    count: int  # of the answers that count toward it
    loaded: int  # of the answers that load on it
    ending: int  # the reason of a stopping rule that has ended this ability, or GOING
    ended_at: int  # the count of answers at which that was asked, or 0
    is_excused: bool  # that rule does not wait for the ability's least items
    precision_bound: float  # no posterior of these answers can be more precise


class Prospect(Struct):
    """What the running estimate says along one direction, during a search."""

    mean: float
    variance: float
    weight: float  # an item's gain times this is the expected fall in the weighted variance
    scale: float  # the same for a gain as the models give it
    cell_key: int
    shortlist: int  # where that cell's starts, or NONE


class Term(Struct):
    """The normal factor that stands for a site's answers: exp(pull·η − precision·η²/2)."""

    precision: float
    pull: float


class Joint(Struct):
    """One person's estimates of all the measures.

    Each normal distribution is a row of means, and then the rows of its covariance matrix.
    """

    prior: Float64s
    running: Float64s  # Owen's estimate, by which items are chosen
    reported: Float64s
    posterior: Float64s  # scratch, for when `reported` is not that
    reported_at: int  # the count of answers at which that holds, or NONE
    link: Float64s  # the covariance of each measure with the direction last looked along

    progress: Table[Progress]
    sorted_count: int  # how many answers have been counted, and given to their sites
    latest: int  # the last ability that has an answer
    site_count: int
    site_of: Int32s  # by direction: its site's place plus one, or 0
    answered: Int32s  # the directions that have a site, in rising order
    terms: Table[Term]  # in the order of `answered`
    cavities: Table[Term]  # for which those terms were made

    wanted: Int8s  # by measure: it is short of its target. The composite always has a place.
    wanted_at: int  # the count of answers at which that holds, or NONE
    all_help: bool  # every ability's items may be given, as when the composite is wanted
    weights: Float64s  # by measure, in the search under way
    prospects: Table[Prospect]  # by direction
    bounds: Float64s  # by slot: on the direction's fall, or −1 if it need not be searched
    squared: Float64s  # ΣWΣ
    stage: int  # OWED, WANTED or ANY
    turn: int  # the only ability that may have the next item, or NONE
