"""What the models' kernels read."""

from typing import NamedTuple

from owencat._jit.structs import Float64s, Inline, Int8, Int16, Int32, Int32s, Struct, Table

FAR = 1e12  # Stands for an infinite ability.
LARGEST_LOGIT = 150.0  # Odds within e to this power can be multiplied together safely.


class Item(Struct):
    """One item's curve."""

    slope: float  # a times the logistic constant
    b: float
    c: float
    d: float
    noise: float  # 1/a² of the normal ogive that stands for the item in Owen's step
    steepness: float  # the slope of the steepest rise that its curves can take
    most_curvature: float  # a bound on −d²/dθ² of any category's log-probability
    first: Int32  # where its categories start in Curves.steps
    categories: Int16
    model: Int16


class Loadings(Struct):
    """With several abilities: the direction u along which each item measures."""

    direction_of: Int32s  # by item
    starts: Int32s  # by direction: where its elements other than 0 start, in the two arrays below
    abilities: Int32s
    sizes: Float64s


class Curves(Struct):
    """A bank's curves."""

    count: int
    ogive: bool  # normal rather than logistic
    items: Table[Item]
    steps: Float64s  # a number for each category, from its model's `steps`
    scores: Float64s  # each category's place from the low end, which only a nominal item reorders
    odds: Float64s  # exp(−slope·step) for each; or 0 throughout a nominal or extreme item
    dimension_count: int  # 0 for a bank of one ability, which has no loadings
    loadings: Inline[Loadings]


class Kind(Struct):
    """Selectable items that have the same parameters. The search tells only kinds apart."""

    noise: float  # 1/a² for a dichotomous item. In general, no gain can pass 1/(noise + v).
    b: float
    k: float  # c/(d − c)
    j: float  # (1 − d)/(d − c)
    c: float
    best_z: float  # the z at which it is most useful
    item: Int32  # its first member
    first: Int32  # where its members start in Index.members
    size: Int32
    model: Int8


class Region(Struct):
    """A range of the running estimate N(m, v). A search for one person has a single point."""

    m_low: float
    m_high: float
    v_low: float
    v_high: float


class Rectangle(NamedTuple):
    """A range of items of one model in the a × b plane. See `ItemModel.extent` for what b is."""

    model: int
    noise_low: float
    noise_high: float
    b_low: float
    b_high: float
    k: float  # the least inside; so is j, and c is the most
    j: float
    c: float
    best_z: float
