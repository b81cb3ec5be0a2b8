"""What the step carries from one answer to the next, for one person."""

from typing import Self

from owencat._fast.records import Shortcuts
from owencat._jit.structs import Inline, Int8s, Int32s, Key, Struct, Table
from owencat.cat.joint.records import Joint
from owencat.cat.records import Exposure, Step
from owencat.models.records import Region


class Moments(Struct):
    """A normal distribution of ability."""

    mean: float
    variance: float


class Score(Struct):
    """The reported score, which is worked out only when it is needed."""

    theta: float
    se: float
    estimated_at: int  # the count of answers at which these hold, or NONE
    earlier_se: float  # the SE that was worked out before that one
    earlier_at: int
    flag: int
    decision: int
    posterior_mean: float
    posterior_sd: float
    integrated_at: int  # the count of answers at which those two hold, or NONE
    precision_bound: float  # no posterior of these answers can be more precise
    steepest: float  # the greatest steepness among the items answered


class Eligibility(Struct):
    """Which items the person may still be given."""

    ruled_out: Int8s  # by item
    closed: Int8s  # 1 if no item of a kind can be given; indexed by kind + 1, so NONE has a slot
    undo_log: Int32s  # the items that were ruled out or closed, so that they can be restored
    undo_count: int
    exposure: Exposure
    answers: Int8s  # by item, in a replay: the recorded score plus one
    on_record: Int32s  # the items that have a recorded score
    record_length: int  # NONE if every item may be given


class Content(Struct):
    """How far the test has got with its content targets, passages and pretest items.

    A level is one value of the attribute that is balanced, such as one content area.
    """

    level_counts: Int32s
    exhausted: Int8s  # by level: it has nothing left for this person
    any_exhausted: bool
    passage: int  # the one that is open, or NONE
    passage_given: int
    pretests: int
    owing: bool  # a blueprint is not met yet, so the test must not stop
    closing: bool  # the test would stop, but must first give content or pretest items


class Search(Struct):
    """A search in progress."""

    region: Inline[Region]
    to_beat: float  # the criterion of the best item so far
    item: int


class State(Struct):
    """A test under way. The first group of fields is all that the papers' procedure needs."""

    prior: Inline[Moments]
    running: Inline[Moments]  # Owen's estimate, by which items are chosen
    pending: int  # the item that awaits an answer, or NONE
    stop: int  # why the test ended, or GOING
    path: Table[Step]  # every item given
    steps: int  # the length of `path`
    scored: Table[Step]  # those of them that count toward the score
    count: int  # the length of `scored`

    key: Key  # what all the person's random draws start from
    running_is_for_selection_only: bool  # it cannot stand in for the posterior
    is_told_to_stop: bool  # by the user's own stopping rule
    score: Inline[Score]
    eligibility: Inline[Eligibility]
    content: Inline[Content]
    search: Inline[Search]
    shortcuts: Inline[Shortcuts]

    # With several abilities. `running` is then of the direction that was last looked along.
    joint: Joint
    sites: Table[Self]  # see joint/sites.py
    site_answers: Table[Step]
