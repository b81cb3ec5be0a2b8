"""Which options a key names: by letter, by their own words, or by number."""

from collections.abc import Callable, Mapping, Sequence

from owencat.content.question import LETTERS, folded

Choice = tuple[str, Sequence[str]]
"""A key as written, and the texts of the options."""
Places = frozenset[int]


def _by_names(key: str, names: Sequence[str]) -> Places:
    """Nothing, unless the key, or every part of `A|C`, is a name. Exact spelling comes first."""
    for parts in ([key], [part.strip() for part in key.split("|")]):
        for spelt in (str, folded):
            known = [spelt(name) for name in names]
            if all(known.count(spelt(part)) == 1 for part in parts):
                return frozenset(known.index(spelt(part)) for part in parts)
    return frozenset()


def _by_letter(key: str, options: Sequence[str]) -> Places:
    return _by_names(key, LETTERS[: len(options)])


def _by_number(key: str, options: Sequence[str]) -> Places:
    return _by_names(key, [str(number + 1) for number in range(len(options))])


def right_options(choices: Mapping[int, Choice]) -> dict[int, set[Places]]:
    """Each key's possible readings, of which there should be one.

    The key 2 may be the second option or the one that says 2, and the whole sheet shows which.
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
        # Among keys of mixed kinds, a number that no option says may well be a mistyped answer.
        mixed = not readings and not (_by_letter(*choice) or _by_names(*choice))
        if mixed and not all_numbers:
            found[item] = set()
    return found
