"""A design's constraints, checked against a bank and turned from names into item numbers."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from owencat.cat import stage_plan
from owencat.cat.bank import Bank
from owencat.cat.design import Design, Quota
from owencat.common.arrays import Flags, Integers
from owencat.common.errors import InputError, did_you_mean, notice, refuse, some

OTHER_VALUES = "(others)"


class Level(NamedTuple):
    """Items with one value of an attribute, and what the design asks of them."""

    attribute: str
    value: str
    quota: Quota
    items: Flags


def with_value(bank: Bank, attribute: str, value: str) -> Flags:
    """The items that have this value. That none does is an error, not an idle constraint."""
    values = bank.attribute(attribute)
    found: Flags = values == value
    if not found.any():
        known = sorted(set(values) - {""})
        raise InputError(
            f"no item has {attribute} = {value!r}{did_you_mean(value, known[:10_000])}; "
            f"its values are {some(known, 12)}"
        )
    return found


def named_items(bank: Bank, names: Iterable[str]) -> Flags:
    """The items meant by a list of ids and ATTRIBUTE=VALUE terms."""
    found = np.zeros(len(bank), dtype=bool)
    for name in names:
        attribute, sign, value = name.partition("=")
        if sign and attribute and name not in bank.positions:
            found |= with_value(bank, attribute.strip(), value.strip())
        else:
            found[bank.index_of(name)] = True
    return found


def _sharing(bank: Bank, attribute: str, among: Flags, separator: str | None) -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for item, text in zip(np.flatnonzero(among), bank.attribute(attribute)[among], strict=True):
        for value in dict.fromkeys(map(str.strip, text.split(separator) if separator else [text])):
            if value:
                groups.setdefault(value, []).append(int(item))
    if not any(len(group) > 1 for group in groups.values()):
        raise InputError(f"no two items share a value of {attribute!r}, so it would do nothing")
    return list(groups.values())


def _levels(bank: Bank, attribute: str, quotas: dict[str, Quota], usable: Flags) -> list[Level]:
    """One level for each value named, and one for all the rest, if there are any."""
    levels = [
        Level(attribute, value, quota, with_value(bank, attribute, value) & usable)
        for value, quota in quotas.items()
    ]
    if not levels:
        raise InputError(f"content names {attribute!r} but none of its values")
    rest = usable & ~np.any([level.items for level in levels], axis=0)
    shares = [quota.share for quota in quotas.values() if quota.share is not None]
    if shares and len(shares) < len(quotas):
        raise InputError(f"content {attribute}: give a share for every value named, or for none")
    left = 1 - sum(shares)
    # Shares such as .33, .33, .33 are meant to make a whole.
    if shares and (left < -0.021 or (left > 0.021 and not rest.any())):
        raise InputError(f"content {attribute}: the shares add up to {sum(shares):g}, not 1")
    if rest.any():
        quota = Quota(share=(left if left > 0.021 else 0.0) if shares else None)
        levels.append(Level(attribute, OTHER_VALUES, quota, rest))
    return levels


@dataclass(frozen=True)
class Constraints:
    """Which items may be given, and with which others."""

    usable: Flags
    """May be given as scored items."""
    form: Integers
    """The usable items, in the order of a fixed form or else of the bank."""
    length: int
    """The most scored items that a test can have."""
    first_item: int | None
    pretests: Integers
    pretest_items: int
    content: dict[str, list[Level]]
    enemies: list[list[int]]
    passages: list[list[int]]
    modules: list[Integers]
    """In a multistage test, as `stage_plan.module_items` gives them."""

    @classmethod
    def of(cls, bank: Bank, design: Design) -> "Constraints":
        """Resolve the design's names, and refuse what the bank cannot do."""
        excluded = named_items(bank, design.exclude)
        pretest = named_items(bank, design.pretest) & ~excluded
        usable = ~excluded & ~pretest
        _mention_slopes(bank, usable)
        usable &= bank.selectable
        modules, longest = [], design.longest or len(bank)
        if design.stages:
            modules = stage_plan.module_items(bank, design, usable)
            stage_plan.check_routes(bank, design, modules)
            longest = min(longest, stage_plan.longest_route(design, modules))
            usable = _only_modules(bank, design, usable, modules)
        form = np.flatnonzero(usable)
        if design.form:
            form = np.array([_usable_item(bank, usable, name) for name in design.form])
            usable = np.isin(np.arange(len(bank)), form)
        if not len(form):
            raise InputError("no item can be selected: each is excluded, or has no positive slope")
        pretest_items = design.pretest_items or int(pretest.sum())
        if pretest_items > pretest.sum():
            raise InputError(
                f"pretest_items is {pretest_items}, but only {pretest.sum()} are named"
            )
        if isinstance(design.enemies, str):
            enemies = _sharing(bank, design.enemies, usable | pretest, ";")
        else:
            enemies = [sorted({bank.index_of(name) for name in ids}) for ids in design.enemies]
        if not isinstance(design.enemies, str) and any(len(ids) < 2 for ids in enemies):
            raise InputError("each list of enemies needs at least two items")
        first = design.first_item
        constraints = cls(
            usable=usable,
            form=form,
            length=min(longest, len(form)),
            first_item=None if first is None else _usable_item(bank, usable, first),
            pretests=np.flatnonzero(pretest),
            pretest_items=pretest_items,
            content={name: _levels(bank, name, q, usable) for name, q in design.content.items()},
            enemies=enemies,
            passages=_sharing(bank, design.passages, usable, None) if design.passages else [],
            modules=modules,
        )
        for attribute, levels in constraints.content.items():
            refuse(f"content {attribute}", constraints._content_faults(levels, design))
        return constraints

    def enemies_could_starve(self) -> bool:
        """Whether choosing one item at a time might bar the items that a minimum needs."""
        if not self.enemies:
            return False
        feuds = np.bincount(list(chain.from_iterable(self.enemies)), minlength=len(self.usable))
        for level in chain.from_iterable(self.content.values()):
            if not level.quota.min:
                continue
            inside = [int(level.items[items].sum()) for items in self.enemies]
            own = [level.items[items].all() and feuds[items].max() == 1 for items in self.enemies]
            safe = (level.items & (feuds == 0)).sum() + sum(own)
            barred = (self.length + self.pretest_items) * max(inside) * feuds.max()
            if max(safe, level.items.sum() - barred) < level.quota.min:
                return True
        return False

    def fingerprint(self) -> str:
        """Changes with the attributes that the design uses. Empty if it uses none."""
        levels = chain.from_iterable(self.content.values())
        groups = [np.flatnonzero(level.items).tolist() for level in levels]
        groups += [*self.enemies, *self.passages, *(items.tolist() for items in self.modules)]
        groups += [self.pretests.tolist()] if len(self.pretests) else []
        return hashlib.sha256(repr(groups).encode()).hexdigest()[:8] if groups else ""

    def _content_faults(self, levels: Sequence[Level], design: Design) -> list[str]:
        faults, room = [], 0
        for level in levels:
            size, quota = int(level.items.sum()), level.quota
            room += size if quota.max is None else min(size, quota.max)
            by_share = int((quota.share or 0) * self.length) if design.fixed_length else 0
            if max(quota.min, by_share) > size:
                needed = max(quota.min, by_share)
                faults.append(f"{level.value} needs {needed} items, but the bank has {size}")
            if quota.max == 0 and self.first_item is not None and level.items[self.first_item]:
                faults.append(f"{level.value} may have no items, but first_item is one")
        least, first = sum(level.quota.min for level in levels), self.first_item
        extra = first is not None and not any(v.items[first] and v.quota.min for v in levels)
        if least + extra > self.length:
            spare = f"{self.length - extra} items" + " beside first_item" * extra
            faults.append(f"the minimums add up to {least}, but a test has {spare}")
        needed = self.length if design.fixed_length and design.max_items else design.min_items
        if room < min(needed, self.length):
            faults.append(f"the maximums allow {room} items, but a test needs {needed}")
        return faults


def _only_modules(bank: Bank, design: Design, usable: Flags, modules: list[Integers]) -> Flags:
    staged = np.isin(np.arange(len(bank)), np.concatenate(modules))
    if left := sorted(set(bank.attribute(design.modules or "")[usable & ~staged]) - {""}):
        notice(f"These modules are in no stage, and are never given: {some(left)}.")
    return staged


def _usable_item(bank: Bank, usable: Flags, name: str) -> int:
    item = bank.index_of(name)
    if not usable[item]:
        raise InputError(f"item {name!r} cannot be given: it is excluded, pretest or has no slope")
    return item


def _mention_slopes(bank: Bank, wanted: Flags) -> None:
    flat = np.flatnonzero(wanted & ~bank.selectable)
    if len(flat):
        names = some([bank.id_of(item) for item in flat])
        notice(f"Items with a zero or negative slope are never selected: {names}.")
