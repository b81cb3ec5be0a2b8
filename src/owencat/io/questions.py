"""Read questions from a bank's other columns, and check every one."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import Path

from owencat.cat.bank import Bank
from owencat.common.errors import notice, refuse, some
from owencat.content.keys import TRUE_FALSE, Places, alternatives, by_letter, by_text, right_options
from owencat.content.labels import categories_of_options
from owencat.content.numbers import numbers_in, numbers_in_key
from owencat.content.question import LETTERS, Content, Kind, Media, Question
from owencat.io.headers import fold
from owencat.io.labels import labels_of, takes_options
from owencat.io.question_columns import QuestionColumns, has_questions, reverse_column

MEDIA_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp")},
    **{f".{name}": f"audio/{name}" for name in ("wav", "ogg", "flac")},
    **{".jpg": "image/jpeg", ".svg": "image/svg+xml", ".mp3": "audio/mpeg", ".m4a": "audio/mp4"},
}
MOST_MEDIA_BYTES = 20 * 2**20

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["choice", "singlechoice", "multiplechoice", "mc", "mcq"], "choice"),
    **dict.fromkeys(["text", "shorttext", "shortanswer"], "text"),
    **dict.fromkeys(["number", "numeric", "numerical"], "number"),
    **dict.fromkeys(["rating", "ratingscale", "likert"], "rating"),
}
# For these types, the key shows whether the answer is a number or a text.
_TYPED = {"short", "fill", "fillin", "fillblank", "fillintheblank", "fillintheblanks", "fib", "gap"}
_TRUE_FALSE = {"truefalse", "trueorfalse", "tf", "boolean"}
_SEVERAL = {"multipleresponse", "multipleanswer", "multipleanswers", "multiselect", "chooseall"}
_SEVERAL |= {"multipleselect", "selectall", "checkbox", "checkboxes"}
_TYPES = {*_KINDS, *_TYPED, *_TRUE_FALSE, *_SEVERAL}
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"", "no", "n", "false", "0"}
_EMBEDDED = re.compile(r"!\[([^\[\]]*)\]\(([^()]+)\)")
_DOUBTS: list[tuple[Callable[[Question], bool], str]] = [
    (
        lambda question: question.kind == "choice" and question.scores.count(1) > 1,
        "the key names several options. Only one can be chosen, and any one of them alone earns "
        "the point",
    ),
    (
        lambda question: len(question.keys) == 1 and ";" in question.keys[0],
        "the key is read as one answer, with its semicolon. To accept several answers, put | "
        "between them",
    ),
    (
        lambda question: any("\\(" in key for key in question.keys),
        "the key is LaTeX, which examinees would have to type. Write it as they would, such as 3/4",
    ),
]


class _Fault(Exception):  # noqa: N818
    """A column's role or name, and what is wrong in it."""


def rating_sizes(bank: Bank, subject: str, stepped: Collection[str]) -> dict[str, int]:
    """Each rating's number of options. `stepped` has the items with scores above 1."""
    if not has_questions(bank):
        return {}
    sheet, sizes = _Sheet(bank, subject), {}
    for item, name in enumerate(bank.ids):
        written = sheet.type_of(item)
        implied = not written and not sheet.cell("key", item) and name in stepped
        if (implied or _KINDS.get(written) == "rating") and len(options := sheet.options(item)) > 1:
            sizes[name] = len(options)
    return sizes


def scored_backward(bank: Bank) -> tuple[str | None, list[str]]:
    """The name of the column `reverse`, and the items that have a yes in it."""
    if not (column := reverse_column(bank)):
        return None, []
    cells = zip(bank.ids, bank.attributes[column], strict=True)
    return column, [name for name, cell in cells if cell.strip().casefold() in _YES]


def read_questions(
    bank: Bank,
    items: Iterable[int],
    folder: Path,
    subject: str,
    place: Callable[[str], str],
    language: str | None = None,
) -> dict[str, Question]:
    """The questions of these items, by id, or one error that lists every fault.

    Args:
        folder: where images and audio are.
        subject, place: the file's name, and where in it the item of an id is.
        language: the language in which the keys' numbers are written, if it is stated.
    """
    sheet = _ShownSheet(bank, subject, language, folder.resolve())
    questions = sheet.questions(list(items), place)
    sheet.columns.check_unread_options(
        item for item, own in questions.items() if own.keys and not sheet.type_of(item)
    )
    return {bank.id_of(item): question for item, question in questions.items()}


def read_keyed(
    bank: Bank,
    items: Iterable[int],
    subject: str,
    key_column: str | None = None,
    language: str | None = None,
) -> dict[int, Question]:
    """The questions of those items that have a key, or that are ratings with options.

    They are for marking only, so they need no stems, no media files and no match with the bank's
    categories. The key `-` stands for no key.
    """
    return _Sheet(bank, subject, language, key_column).keyed_questions(items)


def read_with_options(
    bank: Bank, items: Iterable[int], subject: str, key_column: str | None, language: str | None
) -> dict[int, Question]:
    """As `read_keyed`, for items that are scored by the option chosen, and so need no key."""
    sheet = _Sheet(bank, subject, language, key_column)
    sheet.needs_no_key[:] = True
    return sheet.keyed_questions(items)


class _Sheet:
    """Reads what is needed to mark each question."""

    def __init__(
        self, bank: Bank, subject: str, language: str | None = None, key_column: str | None = None
    ) -> None:
        self.bank, self.subject, self.language = bank, subject, language
        self.columns = QuestionColumns(bank, subject, key_column)
        self.cell, self.needs_no_key = self.columns.cell, takes_options(bank)
        # A `type` column with values such as algebra or geometry is an ordinary attribute.
        types = bank.attributes.get(self.columns.names.get("type", ""), ())
        if not any(fold(value) in _TYPES for value in set(types)):
            self.columns.names.pop("type", None)

    def type_of(self, item: int) -> str:
        return fold(self.cell("type", item))

    def options(self, item: int) -> list[str]:
        texts, written = self.columns.options(item), self.type_of(item)
        is_truth = self.cell("key", item).casefold() in ("true", "false")
        implied = is_truth and _KINDS.get(written, "choice") == "choice" and written not in _TYPED
        return texts or (list(TRUE_FALSE) if implied or written in _TRUE_FALSE else [])

    def is_keyed(self, item: int) -> bool:
        key, options = self.cell("key", item), self.options(item)
        if key == "-":
            return "-" in options or (bool(options) and self.type_of(item) == "rating")
        return (
            bool(key)
            or (len(options) > 1 and self.kind(item, key, options) == "rating")
            or self.is_opinion(item, key, options)
        )

    def is_opinion(self, item: int, key: str, options: list[str]) -> bool:
        """Whether a question has options and no key, and can be scored without one."""
        return bool(self.needs_no_key[item] and options and not key)

    def keyed_questions(self, items: Iterable[int]) -> dict[int, Question]:
        return self.questions([item for item in items if self.is_keyed(item)], "item {}".format)

    def questions(self, items: list[int], place: Callable[[str], str]) -> dict[int, Question]:
        readings, questions = self.key_readings(items), {}
        faulty: dict[str, list[str]] = {}
        for item in items:
            try:
                questions[item] = self.question(item, readings.get(item, set()))
            except _Fault as fault:
                role, cause = fault.args
                column = self.columns.names.get(role, role)
                faulty.setdefault(f"column {column}: {cause}", []).append(self.bank.id_of(item))
        faults = [
            f"{place(first)}, {fault}" + (f" (also in {some(others)})" if others else "")
            for fault, (first, *others) in faulty.items()
        ]
        refuse(self.subject, faults)
        for is_doubtful, advice in _DOUBTS:
            if ids := [self.bank.id_of(item) for item in items if is_doubtful(questions[item])]:
                notice(f"{self.subject}: {some(ids)}: {advice}")
        return questions

    def key_readings(self, items: list[int]) -> dict[int, set[Places]]:
        """The options that each key could name."""
        choices, readings = {}, {}
        for item in items:
            key, texts = self.cell("key", item), self.options(item)
            if self.columns.distractors(item):
                readings[item] = {frozenset([texts.index(key)])}
            elif texts and not self.columns.options(item):
                truth = {"1": "true", "0": "false"}.get(key, key)
                places = {by_text(truth, texts), by_letter(truth, texts)}
                readings[item] = {frozenset([place]) for place in places if place is not None}
            elif key and texts and _KINDS.get(self.type_of(item)) != "rating":
                choices[item] = key, texts
        return readings | right_options(choices, self.columns.first_option)

    def question(self, item: int, readings: set[Places]) -> Question:
        key, texts = self.cell("key", item), self.options(item)
        kind = "rating" if self.is_opinion(item, key, texts) else self.kind(item, key, texts)
        question = Question(kind, self.content("stem", self.cell("stem", item)))
        if kind != "rating" and not key:
            raise _Fault("key", "give the right answer, or the type rating if there is none")
        if kind in ("choice", "rating"):
            return self.with_options(question, item, texts, readings)
        if texts:
            raise _Fault("type", f"a {kind} question is typed, so it has no options")
        return self.with_keys(question, item, key)

    def kind(self, item: int, key: str, options: list[str]) -> Kind:
        written = self.type_of(item)
        if written in _SEVERAL and key:
            raise _Fault("type", "a question in which several options are chosen is not supported")
        # A bank may call an item multiple-choice and give only its key.
        if written in _KINDS and (options or _KINDS[written] in ("text", "number")):
            return _KINDS[written]
        if options and written not in _TYPED:
            return "choice" if key or self.bank.categories[item] == 2 else "rating"
        return "number" if all(map(numbers_in, alternatives(key))) else "text"

    def content(self, role: str, text: str) -> Content:
        return Content(text)

    def with_options(
        self, question: Question, item: int, texts: list[str], readings: set[Places]
    ) -> Question:
        if not 2 <= len(texts) <= len(LETTERS):
            cause = f"a {question.kind} question has 2 to {len(LETTERS)} options, not {len(texts)}"
            raise _Fault(self.columns.option_column(len(texts)), cause)
        for number, text in enumerate(texts):
            if not text or text in texts[:number]:
                cause = f"{text!r:.60} is there twice" if text else "a later option is filled in"
                raise _Fault(
                    self.columns.option_column(number), f"{cause}; give each option its own text"
                )
        options = tuple(
            self.content(self.columns.option_column(n), text) for n, text in enumerate(texts)
        )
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
        keys = tuple(filter(None, alternatives(key)))
        if not keys:
            raise _Fault("key", "give the right answer")
        written = self.cell("tolerance", item)
        if question.kind == "text":
            if numbers_in(written) - {0}:
                raise _Fault("tolerance", "only a question of the type number has a tolerance")
            return replace(question, keys=keys)
        for text in keys:
            values = numbers_in_key(text, self.language, fractions=True)
            if len(values) != 1:
                raise _Fault("key", f"write {text!r:.60} as a plain number, such as 1500 or 1.5")
            if len(numbers_in(text)) > 1 and not values <= numbers_in(text, self.language):
                either = " or ".join(text.replace(".", sign) for sign in ("", ","))
                cause = f"in the language {self.language}, a point may mark thousands"
                raise _Fault("key", f"{cause}; write {text} as {either}")
        margins = numbers_in_key(written or "0", self.language)
        if len(margins) != 1 or min(margins) < 0:
            raise _Fault("tolerance", f"{written!r:.60} is not a plain number of 0 or more")
        return replace(question, keys=keys, tolerance=str(min(margins)))


class _ShownSheet(_Sheet):
    """Also reads and checks what an examinee is shown."""

    def __init__(self, bank: Bank, subject: str, language: str | None, folder: Path) -> None:
        super().__init__(bank, subject, language)
        self.folder, self.labels = folder, labels_of(bank)

    def question(self, item: int, readings: set[Places]) -> Question:
        media = tuple(
            self.media(role, name, self.cell("alt", item))
            for role in ("image", "audio")
            if (name := self.cell(role, item))
        )
        if not (self.cell("stem", item) or media):
            raise _Fault("stem", "the question is blank")
        question, context = super().question(item, readings), self.cell("context", item)
        categories = self.bank.categories[item]
        if self.needs_no_key[item]:
            question = self.by_option(question, item)
        if self.bank.a[item] and categories != question.categories:
            raise _Fault(
                "type",
                f"this {question.kind} question has {question.categories} possible scores, but its "
                f"parameters are for {categories}. If nobody in the pilot chose the top score, "
                "calibrate with --questions, which keeps it",
            )
        return replace(
            question,
            stem=replace(question.stem, media=question.stem.media + media),
            context=self.content("context", context) if context else None,
        )

    def by_option(self, question: Question, item: int) -> Question:
        """The question with each option's category for its score."""
        labels = self.labels[item] or tuple(LETTERS[: self.bank.categories[item]])
        texts = [option.text for option in question.options]
        if not (categories := categories_of_options(labels, texts)):
            raise _Fault(
                "type",
                f"the item's parameters are for the options {some(labels, 8)}, but the question's "
                f"{len(texts)} are not those. If nobody in the pilot chose one, calibrate with "
                "--questions, which keeps it",
            )
        scores = question.scores if question.kind == "choice" else ()
        keys = tuple(LETTERS[place] for place, score in enumerate(scores) if score)
        return replace(question, scores=tuple(categories), keys=keys)

    def kind(self, item: int, key: str, options: list[str]) -> Kind:
        written = self.cell("type", item)
        if written and fold(written) not in _TYPES:
            raise _Fault(
                "type", f"{written!r:.60} is not choice, true_false, text, number or rating"
            )
        return _KINDS.get(fold(written)) or super().kind(item, key, options)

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
