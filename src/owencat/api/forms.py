"""Fixed forms: the best one of a length, and the table that scores one by its sum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from owencat.api import inputs
from owencat.api.adaptive_test import AdaptiveTest
from owencat.cat.bank import Bank
from owencat.cat.constraints import named_items
from owencat.cat.design import Design
from owencat.cat.design_checks import check_scoring
from owencat.cat.joint.plan import check_options
from owencat.common.argument_types import Integer, TableSource
from owencat.common.arrays import Flags, Integers
from owencat.common.errors import InputError, did_you_mean, notice, some
from owencat.io.item_names import chosen_items
from owencat.studies.short_forms import Assembling, ShortForm, find_short_form
from owencat.studies.sum_tables import SumTable, make_sum_table

if TYPE_CHECKING:
    from owencat.api.keywords import AdaptiveTestKeywords, FormKeywords


def sum_table(
    bank: Bank | AdaptiveTest | TableSource, **options: Unpack[AdaptiveTestKeywords]
) -> SumTable:
    """Make the table that turns the sum of a fixed form's answers into a score.

    Args:
        bank: a `Bank`, anything that `read_bank` takes, or a test with its design.
        options: `form` names the items, by ids, ranges (`q1..q8`), patterns or ATTRIBUTE=VALUE.
            By default it is the whole bank. `exclude`, `pretest` and the scoring options apply.
    """
    bank, design, items = _form_from(bank, dict(options))
    if design.stages and not options.get("form"):
        route = ",".join(f"{design.modules}={stage[0]}" for stage in design.stages)
        raise InputError(
            "a table is for one fixed form, but each route through these stages has its own items. "
            f'Name the items with --form, as in --form "{route}" for one route'
        )
    return make_sum_table(bank, items, design)


def best_form(
    bank: Bank | AdaptiveTest | TableSource,
    length: Integer | None = None,
    **options: Unpack[FormKeywords],
) -> ShortForm:
    """Choose the best fixed form of a length, for a population or for the cut scores.

    Args:
        bank: a `Bank`, anything that `read_bank` takes, or a test with its design.
        options: the form keeps the design's content rules. `form` names the items to choose from,
            as for `sum_table`.
    """
    remaining: dict[str, Any] = {"length": length, **options}
    aim = Assembling.of(Assembling.take(remaining))
    return find_short_form(*_form_from(bank, remaining), aim)


def _form_from(
    source: Bank | AdaptiveTest | TableSource, options: dict[str, Any]
) -> tuple[Bank, Design, Integers]:
    """The bank, the design, and the scored items among those that the option `form` names."""
    if isinstance(source, AdaptiveTest):
        stored = {name: getattr(source.design, name) for name in source.design.model_fields_set}
        if "prior" in options:
            stored.pop("dimension_priors", None)
        source, options = source.bank, stored | options
    encoding = options.get("encoding")
    bank = inputs.bank_from(source, options)
    names = Design.of({"select": "fixed", "form": options.pop("form", ())}).form
    design = inputs.design_from(options, bank, encoding)
    check_options(bank, design)
    check_scoring(bank, design)
    named = _named(bank, names) if names else np.ones(len(bank), dtype=bool)
    unscored = named & (named_items(bank, design.exclude) | named_items(bank, design.pretest))
    if not (named & ~unscored).any():
        raise InputError("the form has no items, since each is excluded or a pretest item")
    if names and unscored.any():
        left_out = some([bank.id_of(item) for item in np.flatnonzero(unscored)])
        notice(f"These excluded or pretest items are left out of the form: {left_out}.")
    return bank, design, np.flatnonzero(named & ~unscored)


def _named(bank: Bank, names: Sequence[str]) -> Flags:
    plain = [name for name in names if name in bank.positions or "=" in name]
    for name in sorted(set(names) - set(plain)):
        try:
            plain += chosen_items("form", [name], bank.ids)
        except InputError:
            hint = did_you_mean(name, bank.ids[:10_000])
            raise InputError(
                f"form: {name!r} names no item{hint}. Write ids, FIRST..LAST or ATTRIBUTE=VALUE; "
                f"the items are {some(bank.ids, 12)}"
            ) from None
    return named_items(bank, plain)
