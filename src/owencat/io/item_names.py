"""Matching the names in a table of responses to a bank's ids."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from owencat.cat.bank import Bank
from owencat.common.arrays import Floats
from owencat.common.errors import InputError
from owencat.io.headers import fold
from owencat.io.tables import parse_numbers

UNCALIBRATED_ADVICE = "If the bank has rows without parameters, --keep-uncalibrated counts them too"
_POSITIONS = ("position", "itemposition", "order", "itemorder", "sequence", "coposicao")


def _plain(name: str) -> str:
    """Undo what programs do to a name, such as R's added X and dots, or lost leading zeros."""
    dotted = re.sub(r"[\W_]", ".", unicodedata.normalize("NFC", name).casefold())
    return re.sub(r"^(x(?=[\d.]))?(0+(?=\d))?", "", dotted)


def match_items(names: Sequence[str], ids: Sequence[str]) -> list[int]:
    """Each name's place among the ids, or -1. A loose match counts only if it is the only one."""
    exact = {name: place for place, name in enumerate(ids)}
    places = [exact.get(name, -1) for name in names]
    if -1 not in places or len(set(places)) > len(ids):
        return places
    loose = [_plain(name) for name in ids]
    counts = Counter(loose)
    unique = {name: place for place, name in enumerate(loose) if counts[name] == 1}
    return [unique.get(_plain(n), -1) if p < 0 else p for n, p in zip(names, places, strict=True)]


def _bare(name: str) -> str:
    return fold(unicodedata.normalize("NFKD", name[:200]))


def misspelt(names: Sequence[str], absent: Sequence[str]) -> dict[str, str]:
    """Find the names that nearly match an absent item's id. The digits must be the same."""
    by_digits: dict[str, dict[str, str]] = {}
    for name in absent if names else ():
        by_digits.setdefault(re.sub(r"\D", "", name), {})[_bare(name)] = name
    found = {}
    for number, name in enumerate(names):
        similar = by_digits.get(re.sub(r"\D", "", name), {})
        close = [_bare(name)] if _bare(name) in similar else []
        if not close and number * len(similar) < 20_000:
            close = difflib.get_close_matches(_bare(name), similar, n=1, cutoff=0.8)
        if close:
            found[name] = similar[close[0]]
    return found


def counts_up(names: Sequence[str], prefix: str, first: int = 1) -> bool:
    """Whether the names are one prefix that fits this pattern, and then 1, 2, 3…"""
    parts = [re.fullmatch(rf"(?i)({prefix})0*([0-9]{{1,9}})", name) for name in names]
    found = [(part[1], int(part[2])) for part in parts if part]
    return bool(found) and found == [(found[0][0], n + first) for n in range(len(names))]


def is_numbered(bank: Bank) -> bool:
    """Whether the ids are 1 to n, as they are for a bank without an id column."""
    return bank.ids[-1] == str(len(bank)) and counts_up(bank.ids, "")


def answer_order(bank: Bank, order: str | None) -> list[int]:
    """The bank's items in the order of answers that have no item names."""

    def positions(name: str) -> Floats:
        return parse_numbers(pl.Series(bank.attribute(name).tolist(), dtype=pl.String))[0]

    if order not in (None, "bank"):
        places = positions(order or "")
        if np.isnan(places).any() or len(np.unique(places)) < len(bank):
            raise InputError(f"--order {order}: each item needs a number of its own in that column")
        return [int(item) for item in np.argsort(places)]
    for name in bank.attributes if order is None else ():
        if fold(name) in _POSITIONS and (np.diff(positions(name)) < 0).any():
            raise InputError(
                f"the answers have no item names, and the bank's rows are not in the order of its "
                f"column {name}. Say which the answers follow: --order {name} or --order bank"
            )
    return list(range(len(bank)))


def answer_names(bank: Bank | None, count: int, order: str | None) -> list[str]:
    """Name the answers in a table that has no item names."""
    if bank is None:
        return [str(number) for number in range(1, count + 1)]
    return [bank.ids[item] for item in answer_order(bank, order)]
