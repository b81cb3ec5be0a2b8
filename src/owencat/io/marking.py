"""Turn answers as they were written into checked scores, by missing codes, keys and coding."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from owencat.cat.bank import MOST_CATEGORIES, Bank
from owencat.cat.responses import NOT_PRESENTED
from owencat.common.arrays import Flags, Integers
from owencat.common.errors import FAULTS_SHOWN, InputError, notice, refuse, some
from owencat.io.answers import BLANK, ZERO, Answers
from owencat.io.bank_columns import id_column
from owencat.io.batches import plain_text
from owencat.io.headers import NO_VALUE, is_word
from owencat.io.item_names import match_items
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import is_path, read_table

_OMITTED, _UNREADABLE, _RIGHT, _WRONG = -2, -3, -4, -5
_VERDICTS = {"true": _RIGHT, "correct": _RIGHT, "right": _RIGHT}
_VERDICTS |= {"false": _WRONG, "incorrect": _WRONG, "wrong": _WRONG}
_LOWEST_CODE = 7
_TABLES = (".csv", ".tsv", ".txt", ".dat", ".key", ".xlsx", ".xls", ".ods", ".json", ".parquet")


def mark(
    answers: Answers, bank: Bank | None, settings: ResponseOptions, in_memory: bool
) -> NDArray[np.int8]:
    """Score every answer, or raise one error that lists every fault."""
    meanings = _meanings(answers, settings, in_memory)
    used = np.zeros(len(meanings), dtype=bool)
    if bank is None or settings.key is not None or _has_column(bank, "key"):
        for _, tokens, _ in answers.blocks():
            used[tokens] = True
    keys = _key_tokens(answers, bank, settings, used & (meanings == _UNREADABLE), used)
    # The key may have brought new spellings.
    meanings = _meanings(answers, settings, in_memory)
    used = np.pad(used, (0, len(meanings) - len(used)))
    keyed = keys[0] >= 0
    stray = _stray_codes(answers, meanings, used, keys)
    categories = np.full(len(keyed), MOST_CATEGORIES if bank is None else bank.categories, np.int8)
    coding = settings.coding
    if coding is None:
        coding = _coding(answers, meanings, None if bank is None else categories, keyed)
    lookup = np.where(meanings >= 0, meanings - coding, _UNREADABLE).astype(np.int8)
    lookup[meanings == NOT_PRESENTED] = NOT_PRESENTED
    lookup[(meanings == 0) & (coding == 1)] = _UNREADABLE
    lookup[np.isin(meanings, (_OMITTED, _WRONG))] = 0
    lookup[meanings == _RIGHT] = 1
    if bank is None:
        lookup[stray] = _UNREADABLE
    chosen = ~np.isin(meanings, (NOT_PRESENTED, _OMITTED))
    scores = np.empty(answers.tokens.shape, dtype=np.int8)
    strays: dict[int, list[int]] = {}
    for rows, tokens, items in answers.blocks():
        block = lookup.take(tokens)
        if keyed.any():
            right = np.any([tokens == key[items] for key in keys], axis=0)
            marked = np.where(stray.take(tokens), _UNREADABLE, right)
            block = np.where(keyed[items] & chosen.take(tokens), marked, block).astype(np.int8)
        bad = np.flatnonzero((block == _UNREADABLE) | (block >= categories[items]))
        found = np.unique(tokens.ravel()[bad], return_index=True, return_counts=True)
        for token, first, count in zip(*found, strict=True):
            start = rows.start * tokens[0].size
            strays.setdefault(token, [start + bad[first], 0])[1] += count
        scores[rows] = block
    faults = [
        _explain(answers, answers.vocabulary.words[token], cell, count, bank, coding, keyed)
        for token, (cell, count) in sorted(strays.items(), key=lambda s: s[1])[:FAULTS_SHOWN]
    ]
    refuse(answers.table.name, answers.faults + faults, len(answers.faults) + len(strays))
    return scores


def are_options(answers: Answers, items: Flags, settings: ResponseOptions, in_memory: bool) -> bool:
    """Whether the answers to these right-or-wrong items are still to be marked."""
    meanings, found = _meanings(answers, settings, in_memory), False
    for _, tokens, places in answers.blocks():
        values = np.where(items[places], meanings.take(tokens), NOT_PRESENTED)
        if (values == 0).any():
            return False
        found |= bool(((values > 1) | (values == _UNREADABLE)).any())
    return found


def _meanings(answers: Answers, settings: ResponseOptions, in_memory: bool) -> Integers:
    """For each token, the number that it is, or what else it stands for."""
    vocabulary = answers.vocabulary
    omitted = _OMITTED if settings.omits == "wrong" else NOT_PRESENTED
    stated = {
        BLANK if code.casefold() == "blank" else vocabulary.token(code): meaning
        for codes, meaning in ((settings.missing, NOT_PRESENTED), (settings.omitted, omitted))
        for code in codes
    }
    words = _VERDICTS | dict.fromkeys(NO_VALUE, NOT_PRESENTED)
    meanings = np.array([words.get(word.casefold(), _UNREADABLE) for word in vocabulary.words])
    meanings[ZERO:BLANK] = np.arange(BLANK - ZERO)
    if in_memory:
        meanings[ZERO - 1] = NOT_PRESENTED
    meanings[list(stated)] = list(stated.values())
    return meanings


def _stray_codes(answers: Answers, meanings: Integers, used: Flags, keys: Integers) -> Flags:
    """Tokens that look like missing codes: marks such as *, and a 9 above options 1 to 5."""
    words = answers.vocabulary.words
    stray = np.array([not any(map(str.isalnum, word)) for word in words])
    present = used & (meanings >= 0)
    present[keys[keys >= 0]] = True
    if not present[ZERO + _LOWEST_CODE : BLANK].any() or keys.max() < ZERO + _LOWEST_CODE:
        unused = np.flatnonzero(~present[ZERO + _LOWEST_CODE - 1 : BLANK])
        stray[ZERO + _LOWEST_CODE - 1 + min(unused, default=BLANK) : BLANK] = True
        stray[:ZERO] = True
    stray[keys[keys >= 0]] = False
    stray &= used & ((meanings >= 0) | (meanings == _UNREADABLE))
    return stray


def _coding(answers: Answers, meanings: Integers, categories: Integers | None, keyed: Flags) -> int:
    """Tell whether the lowest category is written 0 or 1, from the extreme values in use."""
    highest = np.full(len(keyed), -1)
    for _, tokens, items in answers.blocks():
        values = np.where(keyed[items], -1, meanings.take(tokens))
        if (values == 0).any():
            return 0
        np.maximum.at(highest, items, values if values.ndim == 1 else values.max(axis=0))
    if categories is None:
        from_one, unclear = highest.max() > 2, highest.max() == 2
    else:
        stepped = (categories > 2) & (highest > 0)
        from_one = (highest == categories)[stepped].any()
        unclear = (stepped & (highest < categories)).any()
    is_trace = answers.starts is not None and {"step", "theta", "se"} <= {*answers.table.columns}
    if from_one:
        notice(f"{answers.table.name}: no answer is 0, so the categories are read as starting at 1")
    elif unclear and not is_trace:
        raise InputError(
            f"{answers.table.name}: the answers do not show whether the lowest category is "
            "written 0 or 1. Give --coding 0 or --coding 1 (coding= in Python)"
        )
    return int(from_one)


def _explain(
    answers: Answers, word: str, cell: int, count: int, bank: Bank | None, coding: int, keyed: Flags
) -> str:
    item = answers.items[cell % len(answers.items)]
    cause, fix = "is not a score", f"If it is a missing code, give --missing {word:.40}"
    if keyed[item]:
        cause = "does not look like an option"
        fix += f", or --omitted {word:.40} --omits wrong"
    else:
        if bank is not None:
            cause += f" from {coding} to {bank.categories[item] - 1 + coding}"
        if bank is not None and word == str(bank.categories[item]):
            fix += "; if the categories start at 1, --coding 1"
        if word.isalnum():
            fix += "; if it is a chosen option, --key"
    others = f" (nor in {count - 1:,} more cells)" if count > 1 else ""
    return f"{answers.place(cell)}: {word!r:.60} {cause}{others}. {fix}"


def _has_column(bank: Bank | None, name: str) -> bool:
    return bank is not None and name.casefold() in map(str.casefold, bank.attributes)


def _key_tokens(
    answers: Answers, bank: Bank | None, settings: ResponseOptions, words: Flags, used: Flags
) -> Integers:
    """Tabulate the right options × items, with -1 where an item has no more, or has no key."""
    key = settings.key
    if key is None and _has_column(bank, "key") and words.any() and not used[ZERO : ZERO + 2].any():
        notice(f"{answers.table.name}: the answers are options, marked by the bank's key column")
        key = "key"
    by_item: dict[int, str | None] = {}
    if bank is not None and isinstance(key, str) and _has_column(bank, key):
        # Items scored in several categories have no key.
        texts = enumerate(bank.attribute(key))
        by_item = {item: text for item, text in texts if text}
        by_item |= dict.fromkeys(np.flatnonzero(bank.categories > 2).tolist())
    elif key is not None:
        by_item = _read_key(answers, key, settings.encoding)
    options = {item: text.split("|") for item, text in by_item.items() if text and text != "-"}
    tokens = np.full((max(map(len, options.values()), default=1), len(answers.item_ids)), -1)
    for item, right in options.items():
        tokens[: len(right), item] = [answers.vocabulary.token(option) for option in right]
    if options and not np.isin(tokens, np.flatnonzero(used)).any() and answers.tokens.size > 20:
        shown = some([answers.vocabulary.words[token] for token in np.flatnonzero(used)])
        raise InputError(f"{answers.table.name}: no answer is in the key; the answers are {shown}")
    scored = set(np.flatnonzero(used[:BLANK]) - ZERO) == {0, 1} and not words.any()
    if scored and tokens.max() > ZERO + 1:
        raise InputError(f"{answers.table.name}: the answers are already 0 and 1; drop --key")
    answered = np.unique(answers.items).tolist() if key is not None else []
    if absent := [answers.item_ids[item] for item in answered if item not in by_item]:
        raise InputError(f"the key lacks {some(absent)}; write - for an item already scored")
    return tokens


def _read_key(answers: Answers, key: Any, encoding: str | None) -> dict[int, str | None]:
    if (is_path(key) and str(key).lower().endswith(_TABLES)) or hasattr(key, "columns"):
        key = _key_table(key, encoding)
    if isinstance(key, Mapping):
        places = match_items([str(name) for name in key], answers.item_ids)
        return {p: plain_text(v) for p, v in zip(places, key.values(), strict=True) if p >= 0}
    order = answers.items if answers.starts is None else np.arange(len(answers.item_ids))
    if isinstance(key, str | int):
        parts = str(key).split(",") if "," in str(key) else str(key).split()
        key = parts if len(parts) > 1 or len(order) == 1 else list(str(key).strip())
    if not hasattr(key, "__len__") or len(key) != len(order):
        count = len(key) if hasattr(key, "__len__") else 1
        raise InputError(f"the key has {count:,} options, but there are {len(order):,} items")
    listed = [(plain_text(option) or "").strip() for option in key]
    return dict(zip(order.tolist(), listed, strict=True))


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
