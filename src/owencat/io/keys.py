"""Mark the answers in a file that are not yet scores, as the server would have marked them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from owencat.cat.bank import Bank
from owencat.common.arrays import Flags, Integers
from owencat.common.errors import InputError, some
from owencat.content.keys import option_letters
from owencat.content.marking import mark
from owencat.content.question import Question
from owencat.io.answers import Answers, Meanings
from owencat.io.bank_columns import id_column
from owencat.io.cells import plain_text
from owencat.io.coding import highest_answer, tally
from owencat.io.headers import fold, is_word
from owencat.io.item_names import match_items
from owencat.io.options import ItemOptions, read_options
from owencat.io.questions import read_keyed
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import is_path, read_table
from owencat.models import NOMINAL

_TABLES = (".csv", ".tsv", ".txt", ".dat", ".key", ".xlsx", ".xls", ".ods", ".json", ".parquet")


@dataclass
class Marks:
    """The items whose cells are answers to be marked, by their places in `Answers.item_ids`."""

    questions: dict[int, Question] = field(default_factory=dict)
    scores: dict[int, dict[int, int]] = field(default_factory=dict)
    """For each such item, the score of each token that is an answer to it."""
    options: dict[int, ItemOptions] = field(default_factory=dict)
    """The items whose scores are the options chosen. They are not among the `questions`."""


def mark_answers(
    answers: Answers,
    meanings: Meanings,
    bank: Bank | None,
    sheets: Sequence[Bank],
    settings: ResponseOptions,
) -> Marks:
    """Mark by the user's key or, if the cells are not scores, by the banks' own questions."""
    banks, key = sheets if bank is None else [bank], settings.key
    columns = [
        n for b in banks for n in b.attributes if isinstance(key, str) and fold(n) == fold(key)
    ]
    keys = None if key is None or columns else _read_key(answers, banks, settings)
    options = read_options(answers, meanings, bank, banks, settings, keys, columns)
    questions = _questions(answers, meanings, banks, settings, keys, columns, options)
    scores = {item: own.categories for item, own in options.items()}
    words, marks = answers.words, Marks(questions, scores, options)
    used = {
        item: [
            t for t in np.flatnonzero(answers.counts[item] * ~meanings.stated).tolist() if words[t]
        ]
        for item in questions
    }
    choices = {item: question for item, question in questions.items() if question.options}
    letters = option_letters(choices, {item: [words[t] for t in used[item]] for item in choices})
    codes = _codes(answers, meanings, questions, settings)
    for item, question in questions.items():
        marks.scores[item] = {}
        for token in used[item]:
            word, bare = words[token], _is_bare(question)
            if question.options:
                if word not in letters[item]:
                    continue
                word = letters[item][word]
            try:
                score = mark(question, word, settings.language).score
            except InputError:
                score = 0  # A word where a number was asked for is a wrong answer.
            # NA is mostly a gap, but it may be the right answer, and anyone may type "none".
            gap = meanings.gaps[token] and (bare or word.casefold() != "none")
            mismatched = np.isnan(meanings.numbers[token]) == _takes_numbers(question)
            if score or question.options or not (gap or (bare and (codes[token] or mismatched))):
                marks.scores[item][token] = score
    _check_fit(answers, marks, meanings)
    return marks


def _is_bare(question: Question) -> bool:
    """Whether all that is known of a question is the letter or number of its right option."""
    return not (question.options or question.stem.text) and max(map(len, question.keys)) == 1


def _takes_numbers(question: Question) -> bool:
    return bool(question.options) or question.kind == "number"


def _codes(
    answers: Answers, meanings: Meanings, questions: dict[int, Question], settings: ResponseOptions
) -> Flags:
    """The tokens that look like no option: marks such as *, and a 9 above options 1 to 5."""
    counts = answers.counts[[item for item, question in questions.items() if _is_bare(question)]]
    keys = [
        int(key) for q in questions.values() if _is_bare(q) for key in q.keys if key.isdecimal()
    ]
    highest = settings.highest or max(highest_answer(tally(counts, meanings.numbers)), *keys, 0)
    marks = np.array([not any(map(str.isalnum, word)) for word in answers.words])
    return np.asarray(marks | (meanings.numbers > highest) | (meanings.numbers < 0))


def _questions(
    answers: Answers,
    meanings: Meanings,
    banks: Sequence[Bank],
    settings: ResponseOptions,
    keys: list[str] | None,
    columns: list[str],
    skipped: Collection[int],
) -> dict[int, Question]:
    key, ids, subject = settings.key, answers.item_ids, answers.table.name
    counts = answers.counts * ~(meanings.gaps | meanings.stated)
    counts[list(skipped)] = 0
    if keys is not None:
        bare = Bank(0, np.zeros(len(ids)), metric=1, ids=ids, attributes={"key": keys})
        return read_keyed(
            bare,
            [n for n, text in enumerate(keys) if text != "-" and n not in skipped],
            "the key",
            None,
            settings.language,
        )
    plain = np.isin(meanings.numbers, (0, 1))
    if key is None and not counts[:, ~plain].any():
        return {}
    questions: dict[int, Question] = {}
    for bank in (bank for bank in banks if bank.attributes):
        matched = enumerate(match_items(ids, bank.ids))
        places = {place: item for item, place in matched if place >= 0 and item not in skipped}
        column = next((name for name in columns if name in bank.attributes), None)
        for place, question in read_keyed(
            bank, places, "the bank", column, settings.language
        ).items():
            if (
                question.kind == "rating"
                or bank.categories[place] == 2
                or bank.model[place] == NOMINAL
            ):
                questions[places[place]] = question
    ratings = {item: q for item, q in questions.items() if q.kind == "rating"}
    keyed = {item: q for item, q in questions.items() if item not in ratings}
    if (
        key is None
        and keyed
        and _are_scores(subject, counts[list(keyed)], meanings, keyed, settings)
    ):
        keyed = {}
    # Ratings that are written as numbers are scores already.
    return keyed | (ratings if counts[list(ratings)][:, np.isnan(meanings.numbers)].any() else {})


def _are_scores(
    subject: str,
    counts: Integers,
    meanings: Meanings,
    questions: dict[int, Question],
    settings: ResponseOptions,
) -> bool:
    """Whether the cells of items that have keys hold scores, and not the answers themselves."""
    totals, numbers = counts.sum(axis=0), meanings.numbers
    verdicts = ~np.isnan(meanings.verdicts)
    texts = ({fold(option.text) for option in question.options} for question in questions.values())
    if totals[verdicts].any() and all(options == {"true", "false"} for options in texts):
        return False
    if not (totals[np.isnan(numbers)].any() or any(map(_takes_numbers, questions.values()))):
        return True
    wrong, right = (totals[(numbers == n) | (meanings.verdicts == n)].sum() for n in (0, 1))
    if right < totals.sum() == right + totals[numbers == 2].sum():
        if settings.coding is None:
            raise InputError(
                f"{subject}: the answers are all 1 or 2. Give --key key if they are the options "
                "that people chose, or --coding 1 if 1 is wrong and 2 is right"
            )
        return True
    return bool(right == totals.sum() or (wrong and 2 * (wrong + right) > totals.sum()))


def _check_fit(answers: Answers, marks: Marks, meanings: Meanings) -> None:
    """Refuse a key that cannot be for these answers."""
    totals = answers.counts[list(marks.questions)].sum(axis=0) * ~(meanings.gaps | meanings.stated)
    keys = {key for q in marks.questions.values() for key in (q.keys if _is_bare(q) else "0")}
    if set(meanings.numbers[totals > 0]) == {0, 1} and not keys <= {"0", "1"}:
        raise InputError(f"{answers.table.name}: the answers are already 0 and 1; drop --key")
    if totals.sum() > 20 and not any(any(marks.scores[item].values()) for item in marks.questions):
        shown = some([answers.words[token] for token in np.flatnonzero(totals)])
        raise InputError(f"{answers.table.name}: no answer is in the key; the answers are {shown}")


def _read_key(answers: Answers, banks: Sequence[Bank], settings: ResponseOptions) -> list[str]:
    """Each item's key as the user gave it, with - for an item that is already scored."""
    key, ids = settings.key, answers.item_ids
    if (is_path(key) and str(key).lower().endswith(_TABLES)) or hasattr(key, "columns"):
        key = _key_table(key, settings.encoding)
    if not isinstance(key, Mapping):
        order = banks[0].ids if banks and answers.asked is not None else ids
        if isinstance(key, str | int):
            parts = str(key).split(",") if "," in str(key) else str(key).split()
            key = parts if len(parts) > 1 or len(order) == 1 else list(str(key).strip())
        count = len(key) if hasattr(key, "__len__") else 1
        if count != len(order):
            raise InputError(
                f"the key has {count:,} options, but there are {len(order):,} items: "
                f"{some(order, 12)}. If those are the wrong columns, name the items with --items"
            )
        key = dict(zip(order, key, strict=True))
    texts = [(plain_text(text) or "").strip() or "-" for text in key.values()]
    places = match_items(ids, [str(name) for name in key])
    if absent := [name for name, place in zip(ids, places, strict=True) if place < 0]:
        raise InputError(f"the key lacks {some(absent)}; write - for an item already scored")
    return [texts[place] for place in places]


def _key_table(source: Any, encoding: str | None) -> Mapping[str, str | None] | list[str] | str:
    table = read_table(source, encoding=encoding, header=None, names=["key"], subject="key")
    if column := table.find("key", "answer", "correct", "correct answer"):
        keys, ids = table.text(column).fill_null(""), id_column(table, {column})
        return dict(zip(table.text(ids), keys, strict=True)) if ids else keys.to_list()
    if len(table) == 1 and table.header and any(map(is_word, table.header)):
        return table.frame.row(0, named=True)
    if len(table) == 1 or len(table.columns) == 1:
        cells = table.frame.fill_null("").to_numpy().ravel().tolist()
        return cells[0] if len(cells) == 1 else cells  # type: ignore[no-any-return]
    raise InputError(f"{table.name}: a key needs the columns item and key, or a single row")
