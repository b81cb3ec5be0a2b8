"""Find the columns of a bank that hold its questions."""

import re
from collections import defaultdict
from collections.abc import Iterable

from owencat.cat.bank import Bank
from owencat.common.errors import InputError, some
from owencat.content.keys import alternatives, right_options
from owencat.content.numbers import numbers_in_key
from owencat.io.bank_columns import STEMS
from owencat.io.headers import fold

_COLUMNS = {
    "stem": STEMS,
    "key": ("key", "answer key", "correct answer", "correct option", "answer", "correct"),
    "options": ("options", "choices"),
    "type": ("question type", "type"),
    "context": ("context", "passage text"),
    "image": ("image", "picture"),
    "audio": ("audio", "sound"),
    "alt": ("alt", "alt text", "image alt"),
    "tolerance": ("tolerance",),
    "reverse": ("reverse", "reversed"),
}
_OPTION_WORD = r"(?:answer)?(?:option|choice)|opt|answer|ans|alternative"
# Letters run only to R, so that "options" and "answers" are not read as an option S.
_OPTION = re.compile(rf"(?:{_OPTION_WORD})?([a-r])|(?:{_OPTION_WORD})([0-9]{{1,2}})(?:text)?")
_DISTRACTOR = re.compile(
    r"(?:distract[oe]r|foil|(?:wrong|incorrect)(?:answer|option|choice)?)(?:[a-r]|[0-9]{1,2})"
    r"|distract[oe]rs?|(?:wrong|incorrect)answers?"
)
# Templates say how to fill a column in, as in "Correct answer (1-4)".
_HINTED = re.compile(r"(?i)(.+)\((?:a ?[-–/,][ ,/a-z]+|1 ?[-–/,][ ,/0-9]+)\)")
_SERIES = re.compile(r"(.+?)([a-r]|[0-9]{1,2})")
_OF_THE_OTHERS = re.compile(r"(?i)(all|none|both|neither) of (the above|these|them)\.?")


def has_questions(bank: Bank) -> bool:
    """Whether a column holds stems."""
    return bool({*map(fold, bank.attributes)} & {*map(fold, STEMS)})


def reverse_column(bank: Bank) -> str | None:
    """The name of the column that says which ratings are scored backward."""
    return next((name for name in bank.attributes if fold(name) in _COLUMNS["reverse"]), None)


class QuestionColumns:
    """A bank's attributes, by their roles in a question."""

    def __init__(self, bank: Bank, subject: str, key_column: str | None = None) -> None:
        self._cells, self._subject = bank.attributes, subject
        named = {fold(name): name for name in bank.attributes}
        for name in bank.attributes:
            if hinted := _HINTED.fullmatch(name):
                named.setdefault(fold(hinted[1]), name)
        if not has_questions(bank):
            # In a table of item statistics, this counts the people who were right.
            named.pop("correct", None)
        self.names: dict[str, str] = {}
        for role, names in (_COLUMNS | ({"key": (key_column,)} if key_column else {})).items():
            if found := [named[fold(name)] for name in names if fold(name) in named]:
                self.names[role] = found[0]
                if role in ("stem", "key") and len(found) > 1 and fold(found[0]) != role:
                    raise InputError(
                        f"{subject}: {some(found)} could each be the {role}; name that one {role}"
                    )
        if key_column and "key" not in self.names:
            raise InputError(f"{subject}: there is no column {key_column!r:.60} to take keys from")
        others = [name for name in bank.attributes if name not in self.names.values()]
        self._distractors = [name for name in others if _DISTRACTOR.fullmatch(fold(name))]
        numbered: dict[int, str] = {}
        for name in others:
            if match := _OPTION.fullmatch(fold(name)):
                number = _number_of(match[1] or match[2])
                if (other := numbered.setdefault(number, name)) != name:
                    raise InputError(f"{subject}: {other} and {name} are one option; rename one")
        self.first_option = 0 if 0 in numbered else 1
        self._options: list[str] = []
        while (number := self.first_option + len(self._options)) in numbered:
            self._options.append(numbered.pop(number))
        astray = [name for n, name in numbered.items() if len(name) > 1 or n <= 5]
        if astray and has_questions(bank):
            raise InputError(
                f"{subject}: the options before column {astray[0]} are missing. Name the options' "
                "columns option A, option B and so on"
            )
        roles = ("stem", "key", "options", "context", "tolerance")
        self.written = [self.names[role] for role in roles if role in self.names]
        """The columns whose exact text matters."""
        self.written += self._options + self._distractors
        self._unused = [name for name in others if name not in self._options + self._distractors]

    def cell(self, role: str, item: int) -> str:
        """The text of an item's cell, which is empty if no column has the role."""
        column = self.names.get(role)
        return self._cells[column][item].strip() if column else ""

    def options(self, item: int) -> list[str]:
        """The texts of an item's options, in the order in which they are shown."""
        texts = self._texts(self._options, item)
        if not texts:
            texts = _trimmed(alternatives(self.cell("options", item).lstrip("| ")))
        if not texts and (wrong := self.distractors(item)):
            # Sorting them keeps the right option from always coming first.
            texts = sorted([self.cell("key", item), *wrong], key=_sorting_order)
        return texts

    def distractors(self, item: int) -> list[str]:
        """The wrong options, in a table that gives the right one as the key."""
        if self._texts(self._options, item) or self.cell("options", item):
            return []
        texts = self._texts(self._distractors, item)
        if len(self._distractors) == 1 and texts:
            texts = alternatives(texts[0])
        return list(filter(None, texts))

    def option_column(self, number: int) -> str:
        """The name of an option's column, for a message."""
        if number < len(self._options):
            return self._options[number]
        return self._distractors[0] if self._distractors else "options"

    def check_unread_options(self, typed: Iterable[int]) -> None:
        """Refuse a series of columns that the keys of these typed questions all point into."""
        series: dict[str, dict[int, str]] = defaultdict(dict)
        for name in self._unused:
            if match := _SERIES.fullmatch(fold(name)):
                series[match[1]][_number_of(match[2])] = name
        typed = list(typed)
        for numbered in series.values():
            names = [numbered[number] for number in sorted(numbered)]
            choices = {item: (self.cell("key", item), self._texts(names, item)) for item in typed}
            choices = {item: choice for item, choice in choices.items() if len(choice[1]) > 1}
            if choices and all(right_options(choices, min(*numbered, 1)).values()):
                raise InputError(
                    f"{self._subject}: the keys seem to name the columns {some(names)}. If those "
                    "are options, name them option A, option B and so on. If the answers are to "
                    "be typed, add a column type that says text or number"
                )

    def _texts(self, columns: list[str], item: int) -> list[str]:
        return _trimmed([self._cells[column][item].strip() for column in columns])


def _trimmed(texts: list[str]) -> list[str]:
    while texts and not texts[-1]:
        texts.pop()
    return texts


def _number_of(label: str) -> int:
    return int(label) if label.isdigit() else ord(label) - ord("a") + 1


def _sorting_order(text: str) -> tuple[object, ...]:
    values = sorted(numbers_in_key(text, fractions=True))
    return bool(_OF_THE_OTHERS.fullmatch(text)), not values, values, text.casefold(), text
