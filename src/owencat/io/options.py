"""Read the options that people chose as the categories of nominal items."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.unordered import category_points, without_points
from owencat.common.arrays import Flags
from owencat.common.errors import InputError, some
from owencat.content.keys import alternatives, by_letter, option_letters
from owencat.content.labels import by_label, categories_of_options, is_run, label_key
from owencat.content.question import LETTERS, Question
from owencat.io.answers import Answers, Meanings
from owencat.io.coding import highest_answer, tally
from owencat.io.item_names import match_items
from owencat.io.labels import labels_of, takes_options
from owencat.io.long import is_own_log
from owencat.io.questions import read_with_options
from owencat.io.response_options import NominalReading, ResponseOptions

_ENOUGH_TO_TELL = 20


class ItemOptions(NamedTuple):
    """What one item's categories stand for."""

    labels: tuple[str, ...]
    points: tuple[int, ...]
    """Empty if there is no key."""
    categories: dict[int, int]
    """The category of each token that names one."""


def read_options(
    answers: Answers,
    meanings: Meanings,
    bank: Bank | None,
    banks: Sequence[Bank],
    settings: ResponseOptions,
    keys: Sequence[str] | None,
    key_columns: Sequence[str],
) -> dict[int, ItemOptions]:
    """The items that are scored by the option chosen, by their places in `Answers.item_ids`.

    Args:
        bank: the one that the answers are to be scored by, if any.
        banks: the tables that may hold the items' questions.
        keys: each item's key as the user gave it, with - for none.
    """
    if isinstance(settings, NominalReading):
        bank = settings.anchor
    elif not (bank and takes_options(bank).any()):
        return {}
    reader = _Reader(answers, meanings, bank, settings)
    for sheet in (sheet for sheet in banks if sheet.attributes):
        matched = match_items(answers.item_ids, sheet.ids)
        places = {matched[item]: item for item in reader.items if matched[item] >= 0}
        column = next((name for name in key_columns if name in sheet.attributes), None)
        found = read_with_options(sheet, places, "the bank", column, settings.language)
        reader.questions |= {places[place]: question for place, question in found.items()}
    return reader.read(keys)


class _Reader:
    """Reads some of a table's items. Those that the bank has parameters for are `known`."""

    def __init__(
        self, answers: Answers, meanings: Meanings, bank: Bank | None, settings: ResponseOptions
    ) -> None:
        self.answers, self.meanings, self.settings = answers, meanings, settings
        self.counts = answers.counts * ~(meanings.gaps | meanings.stated)
        self.questions: dict[int, Question] = {}
        self.known: dict[int, ItemOptions] = {}
        self.sizes: dict[int, int] = {}
        new = set(range(len(answers.item_ids)))
        if bank is not None:
            new -= self._learn(bank)
        is_new = settings.is_nominal if isinstance(settings, NominalReading) else lambda _: False
        wanted = [item for item in sorted(new) if is_new(answers.item_ids[item])]
        self.items = [*self.known, *(item for item in wanted if not self._holds_scores([item]))]

    def _learn(self, bank: Bank) -> set[int]:
        """Note the bank's items that take options, and return all that it settles."""
        labels, takes, keyless = labels_of(bank), takes_options(bank), without_points(bank)
        settled, is_anchor = set(), isinstance(self.settings, NominalReading)
        for item, place in enumerate(match_items(self.answers.item_ids, bank.ids)):
            if place < 0 or (is_anchor and not bank.a[place]):
                continue
            settled.add(item)
            if takes[place]:
                size = self.sizes[item] = int(bank.categories[place])
                points = () if keyless[place] else category_points(bank)[place, :size].tolist()
                self.known[item] = ItemOptions(labels[place], tuple(points), {})
        return settled

    def _holds_scores(self, items: list[int]) -> bool:
        """Whether these items' cells say only right and wrong."""
        used, numbers = self.counts[items].any(axis=0), self.meanings.numbers
        values = np.where(np.isnan(numbers), self.meanings.verdicts, numbers)[used]
        return bool(np.isin(values, (0, 1)).all() and (values == 0).any())

    def read(self, keys: Sequence[str] | None) -> dict[int, ItemOptions]:
        for item in self.questions.keys() - self.known.keys():
            if options := self.questions[item].options:
                self.sizes[item] = len(options)
            elif self.questions[item].stem.text:
                self.items.remove(item)  # A typed answer is right or wrong.
        self._check()
        positions = self._positions()
        found = {}
        for item in self.items:
            question, key = self.questions.get(item), keys[item] if keys else "-"
            own = self.known.get(item) or self._new(item, question, key)
            found[item] = own._replace(categories=self._categories(item, own, positions.get(item)))
        return found

    def _check(self) -> None:
        name, omits = self.answers.table.name, self.answers.counts[self.items].any(axis=0)
        if len(tokens := np.flatnonzero(omits & self.meanings.omitted)):
            codes = ",".join(self.answers.words[token] or "blank" for token in tokens)
            raise InputError(
                f"{name}: a nominal item has no one wrong answer for an omit to count as. Give "
                f"--missing={codes} in place of any --omitted, to leave omits out"
            )
        longer = [item for item in self.known if self.sizes[item] > 2]
        is_scored = self.counts[longer].sum() > _ENOUGH_TO_TELL and self._holds_scores(longer)
        if is_scored and not is_own_log(self.answers):
            raise InputError(
                f"{name}: the answers are only right and wrong, but the bank's nominal items need "
                "the options that people chose"
            )

    def _words(self, item: int) -> dict[int, str]:
        """An item's spellings. Those such as `none` are kept, since they may be options."""
        tokens = np.flatnonzero(self.answers.counts[item] * ~self.meanings.stated).tolist()
        return {token: self.answers.words[token] for token in tokens if self.answers.words[token]}

    def _gave(self, item: int, number: int) -> bool:
        return bool(self.counts[item, self.meanings.numbers == number].any())

    @cached_property
    def _first_number(self) -> int | None:
        """The number by which a first option is written, if the table shows it."""
        if self.settings.coding is not None or is_own_log(self.answers):
            return self.settings.coding or 0
        sized = [item for item in self.items if item in self.sizes]
        if any(
            self.counts[item, self.meanings.numbers >= self.sizes[item]].any() for item in sized
        ):
            return 1
        return 0 if any(self._gave(item, 0) for item in self.items) else None

    def _is_labelled(self, item: int) -> bool:
        """Whether every answer to an item is one of the bank's own labels."""
        labels = self.known[item].labels if item in self.known else ()
        used = [self.answers.words[token] for token in np.flatnonzero(self.counts[item])]
        return bool(labels) and all(by_label(word, labels) is not None for word in used)

    def _positions(self) -> dict[int, dict[str, str]]:
        """For the questions that have options, the letter that each spelling stands for."""
        questions = {
            item: replace(question, scores=tuple(range(len(question.options))))
            for item, question in self.questions.items()
            if question.options and not self._is_labelled(item)
        }
        return option_letters(questions, {item: self._words(item).values() for item in questions})

    def _categories(
        self, item: int, own: ItemOptions, letters: Mapping[str, str] | None
    ) -> dict[int, int]:
        size = len(own.labels) or self.sizes[item]
        labels, question = own.labels or tuple(LETTERS[:size]), self.questions.get(item)
        texts = [option.text for option in question.options] if question else []
        in_order = sorted(labels, key=label_key)
        by_place = [labels.index(label) for label in in_order] if is_run(in_order) else []
        by_place = (texts and categories_of_options(labels, texts)) or by_place
        found = {}
        for token, word in self._words(item).items():
            number, category = self.meanings.numbers[token], by_label(word, labels)
            place = by_letter(word, labels)
            if letters is not None and word in letters:
                place = LETTERS.index(letters[word])
            if self._first_number == 0 and number in range(size) and item in self.sizes:
                if category not in (None, number):
                    self._check_not_labels(item)
                category = int(number)  # owencat itself writes categories, which count from 0.
            elif category is None and place is None and number in range(1, size + 1):
                self._check_numbering()
                place = int(number) - 1 if self._first_number else None
            if category is None and place is not None and place < len(by_place):
                category = by_place[place]
            if category is not None:
                found[token] = category
        return found

    @cached_property
    def _may_be_labels(self) -> bool:
        """Whether nothing shows that the table's numbers are categories, and not labels."""
        is_stated = self.settings.coding is not None or is_own_log(self.answers)
        labelled = [item for item, own in self.known.items() if own.labels]
        return not is_stated and all(map(self._is_labelled, labelled))

    def _check_not_labels(self, item: int) -> None:
        if item in self.known and self.known[item].labels and self._may_be_labels:
            raise InputError(
                f"{self.answers.table.name}: the answers to item {self.answers.item_ids[item]} "
                f"could be its labels, {'|'.join(self.known[item].labels)!r:.60}, or its "
                "categories counted from 0. If they are categories, give --coding 0 (coding= in "
                "Python). If they are labels, put letters in their place, here and in the bank"
            )

    def _check_numbering(self) -> None:
        if self._first_number is None:
            raise InputError(
                f"{self.answers.table.name}: the answers do not show whether a nominal item's "
                "first option is written 0 or 1. Give --coding 0 or --coding 1 (coding= in Python)"
            )

    def _new(self, item: int, question: Question | None, key: str) -> ItemOptions:
        """The categories of an item that is to be calibrated."""
        keys = alternatives(key) if key != "-" else list(question.keys if question else ())
        if question and question.options:
            letters = LETTERS[: len(question.options)]
            labels = list(letters[:: -1 if question.kind == "rating" and question.scores[0] else 1])
            if key != "-":
                named = option_letters({item: question}, {item: keys})[item]
                keys = [named.get(text, text) for text in keys]
            elif question.kind == "choice":
                keys = [name for name, right in zip(letters, question.scores, strict=True) if right]
        else:
            labels = self._own_labels(item, keys)
        right = [by_label(text, labels) for text in keys]
        if None in right:
            raise InputError(
                f"{self.answers.table.name}: item {self.answers.item_ids[item]}: the key "
                f"{'|'.join(keys)!r:.60} is none of its options, which are {some(labels)}"
            )
        points = [int(place in right) for place in range(len(labels))] if right else []
        if points == [1, 0]:  # Of two options, the right one is category 1, as in any other item.
            labels, points = labels[::-1], points[::-1]
        return ItemOptions(tuple(labels), tuple(points), {})

    @cached_property
    def _runs(self) -> list[tuple[list[str], Flags]]:
        """The letters and the numbers that this table's options may have, with their tokens."""
        counts, words = self.counts[self.items], self.answers.words
        places = np.array([by_letter(word, LETTERS) for word in words], dtype=float)
        unused = ~np.isin(np.arange(len(LETTERS) + 2), places[counts.any(axis=0)])
        # A code such as X lies past a gap in the letters.
        letters = int((unused[:-1] & unused[1:]).argmax()) + 2
        highest = self.settings.highest or highest_answer(tally(counts, self.meanings.numbers))
        numbers = range(0 if self._first_number == 0 else 1, highest + 1)
        return [
            (list(LETTERS[:letters]), places < letters),
            (list(map(str, numbers)), np.isin(self.meanings.numbers, numbers)),
        ]

    def _own_labels(self, item: int, keys: list[str]) -> list[str]:
        """The letters or numbers up to the last one that is used, or else the words themselves."""
        assert isinstance(self.settings, NominalReading)
        counts, name = self.counts[item], self.answers.item_ids[item]
        words = [self.answers.words[token] for token in np.flatnonzero(counts)]
        for run, tokens in self._runs:
            named = [by_label(word, run) for word in (*words, *keys)]
            is_mostly = 2 * counts[tokens].sum() > counts.sum()
            if is_mostly or not (words or None in named):
                last = max((place for place in named if place is not None), default=0)
                size = max(last + 1, self.settings.sizes.get(name, 2))
                longer = LETTERS if run[0] == "A" else map(str, range(int(run[0]), size + 1))
                return list(longer)[:size]
        spelt = {label_key(w): w for w in (*keys, *words) if any(map(str.isalnum, w))}
        if not 2 <= len(spelt) <= len(LETTERS):
            raise InputError(
                f"{self.answers.table.name}: item {name}: a nominal item has 2 to {len(LETTERS)} "
                f"options, but its answers name {len(spelt):,}: {some(list(spelt.values()))}. List "
                "its options in --questions, or leave it out of --items"
            )
        return [spelt[key] for key in sorted(spelt)]
