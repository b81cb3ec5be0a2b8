"""The bodies of the API's requests and replies."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from owencat.cat.bank import MOST_CATEGORIES
from owencat.cat.design import PriorMean, PriorSD
from owencat.content.question import LONGEST_ANSWER, Kind

LONGEST_NAME = 200
WITHOUT_NUL = r"^[^\x00]*$"  # PostgreSQL's text cannot hold a NUL.
Name = Annotated[str, Field(max_length=LONGEST_NAME, pattern=WITHOUT_NUL)]
ItemId = Annotated[str, Field(pattern=WITHOUT_NUL)]
Entry = Literal["open", "name", "code", "key"]


def _form_of(value: object) -> str:
    if isinstance(value, dict):
        return "by_name"
    return "in_order" if isinstance(value, list) else "one"


def _form_of_prior(value: object) -> str:
    is_pair = isinstance(value, list) and not (value and isinstance(value[0], list))
    return "one" if is_pair else _form_of(value)


# The form is settled first, so that a mistake gets one message and not one for each form.
_Pair = tuple[PriorMean, PriorSD]
Prior = Annotated[
    Annotated[_Pair, Tag("one")]
    | Annotated[list[_Pair], Tag("in_order"), Field(min_length=1)]
    | Annotated[dict[str, _Pair], Tag("by_name")],
    Discriminator(_form_of_prior),
]
Earlier = Annotated[
    Annotated[PriorMean, Tag("one")]
    | Annotated[list[PriorMean | None], Tag("in_order")]
    | Annotated[dict[str, PriorMean | None], Tag("by_name")],
    Discriminator(_form_of),
]


class _Body(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


class StartBody(_Body):
    """The request to start an attempt. It is empty for a test that anyone may enter."""

    code: Name | None = None
    """An entry code, for a test with a roster."""
    name: Name | None = None
    person: Annotated[Name, Field(min_length=1)] | None = None
    """API key only: the id in exports. Starting again for a person returns their attempt."""
    prior: Prior | None = None
    """API key only: the mean and SD of their ability. It counts in their score. With several
    abilities, one pair is for all of them; or give a list of pairs, or some pairs by name."""
    earlier: Earlier | None = None
    """API key only: their theta from an earlier test. It only chooses where this one starts. With
    several abilities, give a list, or some thetas by name."""
    seen: tuple[ItemId, ...] = ()
    """API key only: items that they must not get."""


class AnswerBody(_Body):
    """An item, with either an answer or a score."""

    item: ItemId
    answer: Annotated[str, Field(max_length=LONGEST_ANSWER, pattern=WITHOUT_NUL)] | None = None
    """An option's id, or the text that was typed."""
    score: Annotated[int, Field(ge=0, lt=MOST_CATEGORIES)] | None = None
    """API key only: 0 or 1, or a category from 0."""

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if (self.answer is None) == (self.score is None):
            raise ValueError("give either an answer or a score")
        return self


class Media(_Body):
    """An image or a recording. It can be fetched only while its item is the current one."""

    url: str
    type: Literal["image", "audio"]
    description: str


class _RichText(_Body):
    html: str | None = None
    """Sanitised HTML and MathML to show in place of the text."""
    media: list[Media] = []


class Passage(_RichText):
    """Text to read."""

    text: str


class Option(Passage):
    """An answer to choose."""

    id: str


class Item(_RichText):
    """The question to answer now."""

    id: str
    type: Kind | None = None
    stem: str
    context: Passage | None = None
    options: list[Option]


class Score(_Body):
    """A person's result, with 95% intervals. A pilot has points in place of an ability."""

    items: int
    stop: str | None
    theta: float | None = None
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    score: float | None = None
    score_se: float | None = None
    score_lower: float | None = None
    score_upper: float | None = None
    band: str | None = None
    decision: str | None = None
    probabilities: list[float] | None = None
    """With cut scores: that of each level, from the lowest up."""
    route: str | None = None
    """In a multistage test: the modules that were given."""
    flag: str | None = None
    points: int | None = None
    possible: int | None = None


class Profile(_Body):
    """A person's result on several abilities. Every list is in the order of `dimensions`.

    An ability has null where it has no score. A pilot has points in place of scores.
    """

    dimensions: list[str]
    items: int
    stop: str | None
    theta: list[float | None] | None = None
    se: list[float | None] | None = None
    lower: list[float | None] | None = None
    upper: list[float | None] | None = None
    score: list[float | None] | None = None
    score_se: list[float | None] | None = None
    score_lower: list[float | None] | None = None
    score_upper: list[float | None] | None = None
    bands: list[str | None] | None = None
    flags: list[str | None] | None = None
    dimension_items: list[int] | None = None
    """How many of the scored items measure each ability."""
    composite: Score | None = None
    decision: str | None = None
    """It is made on the composite."""
    probabilities: list[float] | None = None
    flag: str | None = None
    """That of the whole test."""
    points: int | None = None
    possible: int | None = None
    dimension_points: list[int] | None = None
    dimension_possible: list[int] | None = None


class State(_Body):
    """The current state of an attempt."""

    id: str
    """Whoever holds this can answer, so keep it secret."""
    test: str
    name: str | None
    answered: int
    most_items: int
    fixed_length: bool
    finished: bool
    timed_out: bool
    seconds_left: float | None
    item: Item | None
    result: Score | Profile | None
    """It is given at the end if the test shows scores, and at every step under the API key."""


class ServedTest(_Body):
    """What anyone may know of a test before starting."""

    name: str
    title: str
    instructions: Passage
    language: str
    entry: Entry
    most_items: int
    fixed_length: bool
    minutes: float | None


class Problem(_Body):
    """Why a request was refused. After a 429 or a 503, send it again."""

    detail: str
