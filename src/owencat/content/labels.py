"""The labels by which a bank remembers the answer that each category of an item stands for."""

from collections.abc import Sequence
from functools import lru_cache

from owencat.content.keys import by_letter, by_text
from owencat.content.question import LETTERS
from owencat.content.spelling import normalize_text


@lru_cache(maxsize=4096)
def label_key(spelling: str) -> str:
    """One text for spellings such as b and B), or 2 and 2.0. Numbers sort in their own order."""
    if (place := by_letter(spelling.strip(), LETTERS)) is not None:
        return LETTERS[place].lower()
    text = normalize_text(spelling)
    whole = text.removesuffix(".0")
    return whole.zfill(12) if whole.isdecimal() else text


def by_label(spelling: str, labels: Sequence[str]) -> int | None:
    """The position of the label that a spelling names."""
    key, keys = label_key(spelling), list(map(label_key, labels))
    return keys.index(key) if key in keys else None


def is_run(labels: Sequence[str]) -> bool:
    """Whether the labels only count the options: A, B, C…, or from 0 or 1."""
    size, keys = len(labels), list(map(label_key, labels))
    runs = LETTERS[:size], range(size), range(1, size + 1)
    return any(keys == [label_key(str(label)) for label in run] for run in runs)


def categories_of_options(labels: Sequence[str], options: Sequence[str]) -> list[int]:
    """The category of each option of a question, or nothing if the labels are not for these."""
    in_order = sorted(labels, key=label_key)
    by_place = [in_order.index(label) for label in labels] if is_run(in_order) else []
    places: Sequence[int | None] = by_place or [by_text(label, options) for label in labels]
    if len(labels) != len(options) or set(places) != set(range(len(options))):
        return []
    return [places.index(place) for place in range(len(options))]
