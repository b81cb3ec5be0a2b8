"""A question, and the marking of an answer to it."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from string import ascii_uppercase
from typing import Literal, NamedTuple

from owencat.common.errors import InputError

Kind = Literal["choice", "text", "number", "rating"]

LETTERS = ascii_uppercase
LONGEST_ANSWER = 500
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([, '][0-9]{3})+([.,][0-9]+)?")
_FRACTION = re.compile(r"([-+]?[0-9]+) ?/ ?(0*[1-9][0-9]*)")
# Phones turn straight quotes and hyphens into these characters as one types.
_TYPOGRAPHY = str.maketrans("‘’“”−–", "''\"\"--")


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
    html: str | None = None
    """The server's rendering, where the text has maths or Markdown."""


class Marked(NamedTuple):
    """An answer as it is recorded, and its score."""

    answer: str
    score: int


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
    """The right answers to a question without options."""
    tolerance: str = "0"

    @property
    def categories(self) -> int:
        """The number of possible scores, which run from 0."""
        return len(self.options) if self.kind == "rating" else 2

    @property
    def contents(self) -> list[Content]:
        """Everything that is shown."""
        return [*filter(None, [self.context]), self.stem, *self.options]

    def recorded(self, answer: str) -> str:
        """An answer in the form that is stored, so that a repeat of it can be recognised."""
        return answer.strip().upper() if self.options else answer.strip()

    def mark(self, answer: str) -> Marked:
        """Score an option's letter or a typed answer. An invalid answer raises InputError."""
        answer = self.recorded(answer)
        if self.options:
            letters = LETTERS[: len(self.options)]
            if len(answer) != 1 or answer not in letters:
                raise InputError(f"Choose one of the options, A to {letters[-1]}.")
            return Marked(answer, self.scores[letters.index(answer)])
        if not 0 < len(answer) <= LONGEST_ANSWER:
            raise InputError(f"Type an answer of 1 to {LONGEST_ANSWER} characters.")
        if self.kind == "text":
            return Marked(answer, int(normalize_text(answer) in map(normalize_text, self.keys)))
        # Accept a fraction only if a key is one. Otherwise "12/4" would be a right answer to "What
        # is 12/4?".
        values = numbers_in(answer, fractions=any("/" in key for key in self.keys))
        if not values:
            raise InputError("Type a number alone, such as 12 or -0.5, without units.")
        keys = [value for key in self.keys for value in numbers_in(key, fractions=True)]
        margin = Fraction(self.tolerance)
        return Marked(answer, int(any(abs(v - key) <= margin for v in values for key in keys)))


def normalize_text(text: str) -> str:
    """Text with its letter case, spacing, quotes and dashes made uniform, for comparing answers."""
    return " ".join(unicodedata.normalize("NFC", text.casefold()).translate(_TYPOGRAPHY).split())


def numbers_in(text: str, fractions: bool = False) -> set[Fraction]:
    """Every number that the text could mean. For example, "1,500" could be 1500 or 1.5."""
    text = normalize_text(text)
    if len(text) > LONGEST_ANSWER:
        return set()
    if fractions and (found := _FRACTION.fullmatch(text)):
        return {Fraction(int(found[1]), int(found[2]))}
    spellings = {text.replace(",", ".")}
    if _GROUPED.fullmatch(text):
        bare = re.sub("[ ']", "", text)
        spellings.add(bare.replace(",", "" if bare == text else "."))
    return {Fraction(spelling) for spelling in spellings if _DECIMAL.fullmatch(spelling)}
