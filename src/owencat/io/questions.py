"""Read questions from a bank's other columns, and check every one."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import Path

from owencat.cat.bank import Bank
from owencat.common.errors import InputError, refuse, some
from owencat.content.keys import Places, right_options
from owencat.content.question import LETTERS, Content, Kind, Media, Question, numbers_in
from owencat.io.bank_columns import STEMS
from owencat.io.headers import fold

MEDIA_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp")},
    **{f".{name}": f"audio/{name}" for name in ("wav", "ogg", "flac")},
    **{".jpg": "image/jpeg", ".svg": "image/svg+xml", ".mp3": "audio/mpeg", ".m4a": "audio/mp4"},
}
MOST_MEDIA_BYTES = 20 * 2**20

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
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["choice", "singlechoice", "multiplechoice", "mc", "mcq"], "choice"),
    **dict.fromkeys(["text", "shorttext", "shortanswer"], "text"),
    **dict.fromkeys(["number", "numeric", "numerical"], "number"),
    **dict.fromkeys(["rating", "ratingscale", "likert"], "rating"),
}
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"", "no", "n", "false", "0"}
# Letters run only to R, so that "options" and "answers" are not read as an option S.
_OPTION = re.compile(r"(?:option|choice|answer)?([a-r])|(?:option|choice|answer)([0-9]{1,2})")
_EMBEDDED = re.compile(r"!\[([^\[\]]*)\]\(([^()]+)\)")


class _Fault(Exception):  # noqa: N818
    """A column's role or name, and what is wrong in it."""


def has_questions(bank: Bank) -> bool:
    """Whether a column holds stems."""
    return bool({*map(fold, bank.attributes)} & {*map(fold, STEMS)})


def rating_sizes(bank: Bank, subject: str, stepped: Collection[str]) -> dict[str, int]:
    """Each rating's number of options. `stepped` has the items with scores above 1."""
    if not has_questions(bank):
        return {}
    sheet, sizes = _Sheet(bank, Path(), subject), {}
    for item, name in enumerate(bank.ids):
        written = fold(sheet.cell("type", item))
        implied = not written and not sheet.cell("key", item) and name in stepped
        if (implied or _KINDS.get(written) == "rating") and len(options := sheet.options(item)) > 1:
            sizes[name] = len(options)
    return sizes


def read_questions(
    bank: Bank, items: Iterable[int], folder: Path, subject: str, place: Callable[[str], str]
) -> dict[str, Question]:
    """The questions of these items, by id, or one error that lists every fault.

    Args:
        folder: where images and audio are.
        subject, place: the file's name, and where in it the item of an id is.
    """
    sheet = _Sheet(bank, folder.resolve(), subject)
    items = list(items)
    choices = {item: (sheet.cell("key", item), sheet.options(item)) for item in items}
    readings = right_options({item: pair for item, pair in choices.items() if all(pair)})
    questions, faults = {}, []
    for item in items:
        try:
            questions[bank.id_of(item)] = sheet.question(item, readings.get(item, set()))
        except _Fault as fault:
            role, cause = fault.args
            column = sheet.columns.get(role, role)
            faults.append(f"{place(bank.id_of(item))}, column {column}: {cause}")
    refuse(subject, faults)
    return questions


class _Sheet:
    def __init__(self, bank: Bank, folder: Path, subject: str) -> None:
        self.bank, self.folder = bank, folder
        named = {fold(name): name for name in bank.attributes}
        self.columns: dict[str, str] = {}
        for role, names in _COLUMNS.items():
            if found := [named[fold(name)] for name in names if fold(name) in named]:
                self.columns[role] = found[0]
                if role in ("stem", "key") and len(found) > 1 and fold(found[0]) != role:
                    raise InputError(
                        f"{subject}: {some(found)} could each be the {role}; name that one {role}"
                    )
        # A `type` column with values such as algebra or geometry is an ordinary attribute.
        types = bank.attributes.get(self.columns.get("type", ""), ())
        if not any(fold(value) in _KINDS for value in set(types)):
            self.columns.pop("type", None)
        numbered: dict[int, str] = {}
        for name in bank.attributes:
            if match := _OPTION.fullmatch(fold(name)):
                number = ord(match[1]) - ord("a") + 1 if match[1] else int(match[2])
                if (other := numbered.setdefault(number, name)) != name:
                    raise InputError(f"{subject}: {other} and {name} are one option; rename one")
        self.option_columns: list[str] = []
        number = 0 if 0 in numbered else 1
        while number in numbered:
            self.option_columns.append(numbered.pop(number))
            number += 1
        if astray := [name for n, name in numbered.items() if len(name) > 1 or n <= 5]:
            raise InputError(
                f"{subject}: the options before column {astray[0]} are missing. Name the options' "
                "columns option A, option B and so on"
            )

    def cell(self, role: str, item: int) -> str:
        column = self.columns.get(role)
        return self.bank.attributes[column][item].strip() if column else ""

    def options(self, item: int) -> list[str]:
        texts = [self.bank.attributes[column][item].strip() for column in self.option_columns]
        if not any(texts):
            texts = [text.strip() for text in self.cell("options", item).split("|")]
        while texts and not texts[-1]:
            texts.pop()
        return texts

    def option_column(self, number: int) -> str:
        return self.option_columns[number] if number < len(self.option_columns) else "options"

    def question(self, item: int, readings: set[Places]) -> Question:
        key, texts = self.cell("key", item), self.options(item)
        stem = self.content("stem", self.cell("stem", item))
        for role in ("image", "audio"):
            if name := self.cell(role, item):
                stem = replace(
                    stem, media=(*stem.media, self.media(role, name, self.cell("alt", item)))
                )
        if not (stem.text or stem.media):
            raise _Fault("stem", "the question is blank")
        kind = self.kind(item, key, texts)
        context = self.cell("context", item)
        question = Question(kind, stem, self.content("context", context) if context else None)
        if kind != "rating" and not key:
            raise _Fault("key", "give the right answer, or the type rating if there is none")
        if kind in ("choice", "rating"):
            question = self.with_options(question, item, texts, readings)
        elif texts:
            raise _Fault("type", f"a {kind} question is typed, so it has no options")
        else:
            question = self.with_keys(question, item, key)
        categories = self.bank.categories[item]
        if self.bank.a[item] and categories != question.categories:
            raise _Fault(
                "type",
                f"this {kind} question has {question.categories} possible scores, but its "
                f"parameters are for {categories}. If nobody in the pilot chose the top score, "
                "calibrate with --questions, which keeps it",
            )
        return question

    def kind(self, item: int, key: str, options: list[str]) -> Kind:
        if written := self.cell("type", item):
            if fold(written) not in _KINDS:
                raise _Fault("type", f"{written!r:.60} is not choice, text, number or rating")
            return _KINDS[fold(written)]
        if options:
            return "choice" if key or self.bank.categories[item] == 2 else "rating"
        return "number" if all(map(numbers_in, key.split("|"))) else "text"

    def with_options(
        self, question: Question, item: int, texts: list[str], readings: set[Places]
    ) -> Question:
        if not 2 <= len(texts) <= len(LETTERS):
            cause = f"a {question.kind} question has 2 to {len(LETTERS)} options, not {len(texts)}"
            raise _Fault(self.option_column(len(texts)), cause)
        for number, text in enumerate(texts):
            if not text or text in texts[:number]:
                cause = f"{text!r:.60} is there twice" if text else "a later option is filled in"
                raise _Fault(self.option_column(number), f"{cause}; give each option its own text")
        options = tuple(self.content(self.option_column(n), text) for n, text in enumerate(texts))
        key, reverse = self.cell("key", item), self.cell("reverse", item).casefold()
        if question.kind == "rating":
            if key not in ("", "-"):
                raise _Fault("key", "a rating has no right answer; leave this blank")
            if reverse not in _YES | _NO:
                raise _Fault("reverse", f"write yes or no, not {reverse!r:.60}")
            scores = tuple(range(len(texts)))[:: -1 if reverse in _YES else 1]
        elif len(readings) == 1:
            scores = tuple(int(n in next(iter(readings))) for n in range(len(texts)))
        else:
            cause = "could be either of two options" if readings else "is none of the options"
            letters = f"A to {LETTERS[len(texts) - 1]}"
            raise _Fault("key", f"{key!r:.60} {cause}; write every key as a letter, here {letters}")
        return replace(question, options=options, scores=scores)

    def with_keys(self, question: Question, item: int, key: str) -> Question:
        keys = tuple(filter(None, map(str.strip, key.split("|"))))
        if not keys:
            raise _Fault("key", "give the right answer")
        written = self.cell("tolerance", item)
        if question.kind == "text":
            if numbers_in(written) - {0}:
                raise _Fault("tolerance", "only a question of the type number has a tolerance")
            return replace(question, keys=keys)
        for text in keys:
            if len(numbers_in(text, fractions=True)) != 1:
                raise _Fault("key", f"write {text!r:.60} as a plain number, such as 1500 or 1.5")
        margins = numbers_in(written or "0")
        if len(margins) != 1 or min(margins) < 0:
            raise _Fault("tolerance", f"{written!r:.60} is not a plain number of 0 or more")
        return replace(question, keys=keys, tolerance=str(min(margins)))

    def content(self, role: str, text: str) -> Content:
        media = tuple(self.media(role, name.strip(), alt) for alt, name in _EMBEDDED.findall(text))
        return Content(_EMBEDDED.sub("", text).strip(), media)

    def media(self, role: str, name: str, description: str) -> Media:
        media_type = MEDIA_TYPES.get(Path(name).suffix.lower())
        if media_type is None:
            raise _Fault(role, f"{name!r:.80} must end in one of {' '.join(sorted(MEDIA_TYPES))}")
        try:
            path = (self.folder / name.replace("\\", "/")).resolve()
            if not path.is_relative_to(self.folder):
                raise _Fault(role, f"{name!r:.80} is outside {self.folder}; move it, or set media")
            size = path.stat().st_size
        except (OSError, ValueError):
            raise _Fault(role, f"there is no file {name!r:.80} in {self.folder}") from None
        if not (path.is_file() and 0 < size <= MOST_MEDIA_BYTES):
            raise _Fault(role, f"{name!r:.80} is empty, or over {MOST_MEDIA_BYTES >> 20} MB")
        return Media(str(path), "image" if media_type.startswith("image") else "audio", description)
