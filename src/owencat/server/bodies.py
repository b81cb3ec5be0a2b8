"""The bodies of the API's requests and replies."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from owencat.cat.bank import MOST_CATEGORIES
from owencat.cat.design import PriorMean, PriorSD
from owencat.content.question import LONGEST_ANSWER, Kind
from owencat.server.roster import LONGEST_NAME

WITHOUT_NUL = r"^[^\x00]*$"  # PostgreSQL's text cannot hold a NUL.
Name = Annotated[str, Field(max_length=LONGEST_NAME, pattern=WITHOUT_NUL)]
ItemId = Annotated[str, Field(pattern=WITHOUT_NUL)]
Entry = Literal["open", "name", "code", "key"]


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
    prior: tuple[PriorMean, PriorSD] | None = None
    """API key only: the mean and SD of their ability. It counts in their score."""
    earlier: PriorMean | None = None
    """API key only: their theta from an earlier test. It only chooses where this one starts."""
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
    flag: str | None = None
    points: int | None = None
    possible: int | None = None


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
    result: Score | None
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
