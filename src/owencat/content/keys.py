"""Find the options that an answer key names, whether by letter, by text or by number."""

from collections.abc import Callable, Mapping, Sequence

from owencat.content.question import LETTERS, normalize_text

Choice = tuple[str, Sequence[str]]
"""A key as written, and the texts of the options."""
Places = frozenset[int]


def _by_names(key: str, names: Sequence[str]) -> Places:
    """The positions of the names in a key such as `A` or `A|C`, or none if a part is unknown.

    An exact match is tried first, and then one that ignores case and spacing.
    """
    for parts in ([key], [part.strip() for part in key.split("|")]):
        for spelt in (str, normalize_text):
            known = [spelt(name) for name in names]
            if all(known.count(spelt(part)) == 1 for part in parts):
                return frozenset(known.index(spelt(part)) for part in parts)
    return frozenset()


def _by_letter(key: str, options: Sequence[str]) -> Places:
    return _by_names(key, LETTERS[: len(options)])


def _by_number(key: str, options: Sequence[str]) -> Places:
    return _by_names(key, [str(number + 1) for number in range(len(options))])


def right_options(choices: Mapping[int, Choice]) -> dict[int, set[Places]]:
    """The possible readings of each item's key. A usable key has exactly one.

    The key 2 may mean the second option, or the option whose text is 2. A way of reading that fits
    every key in the table is preferred.
    """

    def fits(reading: Callable[[str, Sequence[str]], Places]) -> bool:
        return all(reading(*choice) for choice in choices.values())

    readings = [reading for reading in (_by_letter, _by_names, _by_number) if fits(reading)]
    if _by_letter in readings:
        readings = [_by_letter]
    all_numbers = all(key.isdigit() for key, _ in choices.values())
    found = {}
    for item, choice in choices.items():
        places = {reading(*choice) for reading in readings or (_by_letter, _by_names, _by_number)}
        found[item] = places - {frozenset()}
        # If the keys are of mixed kinds, a number that matches no option's text may be a mistyped
        # answer, so it is not read as a position.
        mixed = not readings and not (_by_letter(*choice) or _by_names(*choice))
        if mixed and not all_numbers:
            found[item] = set()
    return found
