"""Turn answers as they were written into checked scores."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from owencat.cat.bank import MOST_CATEGORIES
from owencat.cat.responses import NOT_PRESENTED
from owencat.common.arrays import Flags, Integers
from owencat.common.errors import InputError, some
from owencat.io.answers import Answers, Meanings
from owencat.io.coding import LOWEST_CODE, highest_answer, lowest_categories, tally
from owencat.io.keys import Marks
from owencat.io.long import is_own_log
from owencat.io.options import ItemOptions
from owencat.io.response_options import ResponseOptions

_UNREADABLE = -2
_MOST_CODES = 4
_FEWEST_WITHOUT_A_WRONG = 12


class Scale(NamedTuple):
    """What the cells of each item stand for."""

    scores: NDArray[np.int8]
    """Items × tokens."""
    lowest: Integers
    """How each item's lowest category is written."""
    faults: list[str]


def score_tokens(
    answers: Answers,
    meanings: Meanings,
    marks: Marks,
    categories: Integers | None,
    settings: ResponseOptions,
    in_memory: bool,
) -> Scale:
    """Give each item's spellings their scores. `categories` are the bank's, if there is one."""
    numbers = np.where(meanings.gaps | meanings.omitted, np.nan, meanings.numbers)
    numeric = ~np.isin(np.arange(len(answers.item_ids)), list(marks.scores))
    values = tally(answers.counts, numbers) * numeric[:, None]
    coding = settings.coding
    if coding is None and is_own_log(answers):
        coding = 0
    highest = settings.highest or (
        highest_answer(values) if categories is None else MOST_CATEGORIES
    )
    values[:, highest + 1 :] = 0
    tops = 0 if categories is None else values[np.arange(len(values)), categories].sum()
    if coding is None and in_memory and answers.table.header is None and values[:, 0].sum() > tops:
        coding = 0  # A program made the array, so its zeros are no slips of the hand.
    alone = in_memory and len(answers.person_lines) == 1
    lowest = lowest_categories(answers.table.name, values, categories, coding, alone)
    sizes = np.full(len(lowest), MOST_CATEGORIES) if categories is None else categories

    scores = np.full(answers.counts.shape, _UNREADABLE, dtype=np.int8)
    for token in np.flatnonzero(np.isin(numbers, np.arange(highest + 1))):
        score = numbers[token] - lowest
        fits = numeric & (score >= 0) & (score < sizes)
        scores[fits, token] = score[fits]
    for verdict in (0, 1):
        scores[np.ix_(numeric, meanings.verdicts == verdict)] = verdict
    scores[:, meanings.gaps], scores[:, meanings.omitted] = NOT_PRESENTED, 0
    for item, by_token in marks.scores.items():
        scores[item, list(by_token)] = list(by_token.values())
    if numeric.all() and answers.asked is None and not alone:
        _check_for_wrong_answers(answers, meanings, scores)
    faults = _faults(answers, meanings, scores, numeric, lowest, categories, marks.options)
    return Scale(scores, lowest, faults)


def _check_for_wrong_answers(
    answers: Answers, meanings: Meanings, scores: NDArray[np.int8]
) -> None:
    """Some sheets show 1 for a right answer, and a dash or nothing for a wrong one."""
    used = answers.counts > 0
    gaps = np.flatnonzero(used.any(axis=0) & meanings.gaps & ~meanings.stated)
    marks = [answers.words[token] or "blank" for token in gaps if answers.words[token] != "-1"]
    many = answers.counts[scores == 1].sum() >= _FEWEST_WITHOUT_A_WRONG or "-" in marks
    if marks and many and len(answers.tokens) > 1 and set(scores[used]) == {1, NOT_PRESENTED}:
        codes = ",".join(marks)
        raise InputError(
            f"{answers.table.name}: every answer is 1 or {some(marks)}, and none is 0. If that "
            f"stands for a wrong answer, give --omitted={codes} --omits wrong. If the item was not "
            f"presented, give --missing={codes}"
        )


def _faults(
    answers: Answers,
    meanings: Meanings,
    scores: NDArray[np.int8],
    numeric: Flags,
    lowest: Integers,
    categories: Integers | None,
    options: Mapping[int, ItemOptions],
) -> list[str]:
    """Describe the cells that have no score, once for each cause."""
    bad = answers.counts * (scores == _UNREADABLE)
    tokens = np.flatnonzero(bad.any(axis=0))
    texts = np.isnan(meanings.numbers) & np.array([any(map(str.isalnum, w)) for w in answers.words])
    causes: dict[tuple[str, str], list[int]] = {}
    for token in tokens.tolist():
        word, number = answers.words[token], meanings.numbers[token]
        item = int(bad[:, token].argmax())
        cause = "is not a score" if numeric[item] else "does not look like an option"
        if numeric[item] and categories is not None:
            cause += f" from {lowest[item]} to {categories[item] - 1 + lowest[item]}"
        elif item in options and options[item].labels:
            cause = f"is none of the options {some(options[item].labels, 8)}"
        # A code applies to every item, so it is advised only if no item has it as an answer.
        unused = bad[:, token].sum() == answers.counts[:, token].sum()
        if number % 1 > 0:
            fix = ". Scores are whole numbers"
        elif len(tokens) > _MOST_CODES or (texts[token] and texts[tokens].sum() > 1):
            fix = ". If the cells are people's answers, give --key" if numeric[item] else ""
        elif number < 0 and {-1, -2} <= set(meanings.numbers[tokens]):
            fix = ". Scores count from 0 or 1, so a scale with negative values must be recoded"
        elif categories is None and 9 < number < MOST_CATEGORIES:
            fix = f". If scores run so high, give --highest {meanings.numbers[tokens].max():g}"
        elif unused and not (0 < number < LOWEST_CODE or (np.isnan(number) and word.isdigit())):
            code = shlex.quote(word[:40])
            fix = f". If it means no answer, give --missing {code}"
            fix += (
                "" if numeric[item] or item in options else f", or --omitted {code} --omits wrong"
            )
            if categories is None and LOWEST_CODE <= number <= 9:
                fix += f"; if it is an answer, --highest {number:g}"
        elif (
            categories is not None
            and number == categories[item]
            and not (item in options or _has(answers, meanings, 0))
        ):
            fix = ". If the categories start at 1, give --coding 1; for chosen options, --key"
        else:
            fix = ""
        causes.setdefault((cause, fix), []).append(token)
    faults = []
    for (cause, fix), alike in causes.items():
        others = int(bad[:, alike].sum()) - 1
        words = f": {some([f'{answers.words[t]:.30}' for t in alike])}" if alike[1:] else ""
        more = f" (nor in {others:,} more cells{words})" if others else ""
        place = answers.place(bad[:, alike[0]] > 0, alike[0])
        faults.append(f"{place}: {answers.words[alike[0]]!r:.60} {cause}{more}{fix}")
    return faults


def _has(answers: Answers, meanings: Meanings, number: int) -> bool:
    return bool(answers.counts[:, meanings.numbers == number].any())
