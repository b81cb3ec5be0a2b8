"""A question: what is shown, and what counts as right."""

from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Literal

Kind = Literal["choice", "text", "number", "rating"]

LETTERS = ascii_uppercase
LONGEST_ANSWER = 500


@dataclass(frozen=True, slots=True)
class Media:
    """An image or a recording."""

    source: str
    """The file's path or, on the server, the digest that it is stored under."""
    kind: Literal["image", "audio"]
    description: str


@dataclass(frozen=True, slots=True)
class Content:
    """A stem, an option or a passage."""

    text: str
    media: tuple[Media, ...] = ()
    html: str | None = field(default=None, compare=False)
    """The server's rendering, where the text has maths or Markdown."""


@dataclass(frozen=True, slots=True)
class Question:
    """What is shown for an item, and what counts as right."""

    kind: Kind
    stem: Content
    context: Content | None = None
    options: tuple[Content, ...] = ()
    scores: tuple[int, ...] = ()
    """The score of each option."""
    keys: tuple[str, ...] = ()
    """The right answers to a question without options. If a choice question is scored by the
    option chosen, these are the letters of its right options."""
    tolerance: str = "0"

    @property
    def categories(self) -> int:
        """The number of possible scores, which run from 0."""
        return max((1, *self.scores)) + 1

    @property
    def contents(self) -> list[Content]:
        """Everything that is shown."""
        return [*filter(None, [self.context]), self.stem, *self.options]
