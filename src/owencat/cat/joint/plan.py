"""A design's options for several abilities, checked against a bank and put in numbers."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

import numpy as np

from owencat._jit.structs import Table
from owencat._jit.vectors import WIDTH
from owencat.cat.abilities import COMPOSITE, Abilities, by_place
from owencat.cat.bank import Bank
from owencat.cat.constraints import Constraints, Level
from owencat.cat.design import DEFAULT_LENGTH, Design, Scoring
from owencat.cat.joint.records import Direction, Measure, Space
from owencat.cat.selection.interface import RankingRule
from owencat.common.arrays import Floats, Integers
from owencat.common.errors import InputError, refuse, some

_NO_LIMIT = 2**40
_FOR_SEVERAL = (
    "dimension_priors",
    "composite",
    "borrow",
    "dimension_se",
    "composite_se",
    "dimension_min_items",
    "dimension_max_items",
    "dimension_weights",
    "in_turn",
)


def _each(option: str, given: Any, bank: Bank, default: Any) -> np.ndarray:
    """A value for each ability, from an option that has one for all or names some of them."""
    if not isinstance(given, Mapping):
        return np.array([default if given is None else given] * len(bank.dimensions))
    named = by_place(option, given, bank.dimensions)
    return np.array([named.get(place, default) for place in range(len(bank.dimensions))])


def priors_of(bank: Bank, scoring: Scoring) -> Floats:
    """The mean and SD of the prior. With several abilities, a row of those for each."""
    if not bank.dimensions:
        return np.array(scoring.prior)
    return _each("dimension_priors", scoring.dimension_priors, bank, scoring.prior)


def composite_shares(bank: Bank, scoring: Scoring) -> Floats:
    """Each ability's part in the composite, which is a weighted mean."""
    weights = _each("composite", scoring.composite, bank, 0.0)
    return np.asarray(weights / (np.abs(weights).sum() or 1.0))


def composite_prior(bank: Bank, scoring: Scoring, priors: Floats) -> tuple[float, float]:
    """The composite's mean and SD, under these rows of the abilities' own."""
    shares, (means, sds) = composite_shares(bank, scoring), priors.T
    return float(shares @ means), math.sqrt((shares * sds) @ bank.correlations @ (shares * sds))


def targets_of(bank: Bank, design: Design) -> Floats:
    """Each ability's target SE, or 0 where it has none. One with no weight has none."""
    targets = _each("dimension_se", design.dimension_se, bank, design.target_se or 0.0)
    return np.asarray(targets * (_each("dimension_weights", design.dimension_weights, bank, 1) > 0))


def with_bank_priors(bank: Bank, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the bank's population as the prior unless they give another."""
    abilities, given = bank.abilities, options.get("dimension_priors", {})
    if "prior" in options or abilities is None or abilities.populations is None:
        return {"prior": bank.usual_prior, **options}
    named = Scoring.of({"dimension_priors": given}).dimension_priors
    priors = {
        name: tuple(row)
        for name, row in zip(bank.dimensions, abilities.populations.tolist(), strict=True)
        if tuple(row) != bank.usual_prior
    }
    for place, prior in by_place("dimension_priors", named, bank.dimensions).items():
        priors[bank.dimensions[place]] = prior
    return {"prior": bank.usual_prior, **options, "dimension_priors": priors}


def with_default_length(bank: Bank, design: Design) -> Design:
    """Where no stopping rule is given, each ability gets what a test of one ability would."""
    if not (bank.dimensions and design.open_ended):
        return design
    least = _each("dimension_min_items", design.dimension_min_items, bank, 0)
    most = _each("dimension_max_items", design.dimension_max_items, bank, 0)
    most = np.where(most > 0, most, np.maximum(least, DEFAULT_LENGTH))
    changes: dict[str, Any] = {
        "se": design.target_se,
        "max_items": max(int(most.sum()), design.min_items),
        "stall": design.stalls if bank.abilities and bank.abilities.is_battery else design.stall,
    }
    if not design.shadowed and most.sum() >= design.min_items:
        homes = np.unique(bank.abilities.home_of).tolist() if bank.abilities else []
        each = {bank.dimensions[home]: int(most[home]) for home in homes}
        changes["dimension_max_items"] = each if np.ptp(most) else int(most[0])
    return design.model_copy(update=changes)


def check_options(bank: Bank, design: Design) -> None:
    """Refuse options that mean nothing on this bank."""
    abilities = bank.abilities
    if abilities is None:
        fields = Design.model_fields
        if given := [
            name
            for name in _FOR_SEVERAL
            if getattr(design, name) != fields[name].get_default(call_default_factory=True)
        ]:
            raise InputError(
                f"{some(given)}: only for a bank of several abilities. Name the attribute that "
                "holds them with dimensions"
            )
        return
    rule, is_battery = design.selection_rule, abilities.is_battery
    conflicts = [
        (
            design.cuts and not design.composite,
            "cuts are on the composite, so give its weights as composite. To label each ability's "
            "score, give bands",
        ),
        (
            design.composite and COMPOSITE in map(str.casefold, bank.dimensions),
            f"an ability is named {COMPOSITE}, as the composite would be; rename it",
        ),
        (
            design.borrow and is_battery and not design.scoring_rule.borrows,
            f"scoring {design.scoring} takes each ability's own items alone, so it needs "
            "--no-borrow (borrow = false)",
        ),
        (
            not is_battery and not (design.borrow and design.scoring_rule.borrows),
            "items here load on several abilities, so scores must borrow, by eap or owen",
        ),
        (
            not is_battery and isinstance(rule, RankingRule) and not rule.in_batches,
            f"items here load on several abilities, so select {design.select} cannot rank them",
        ),
        (design.select == "cut", "select cut is for one ability; select owen aims at a composite"),
        (design.decide == "sprt", "decide sprt is for one ability; use decide posterior"),
        (design.stages, "a multistage test is for one ability"),
        (
            not is_battery
            and (design.se_change or design.screen_lowest or design.screen_highest or design.stall),
            "se_change, screening and stall look at an ability's own items, so need a battery",
        ),
        (design.min_information, "min_information is for one ability"),
    ]
    refuse("several abilities", [message for broken, message in conflicts if broken])


def set_scoring(space: Space, bank: Bank, scoring: Scoring) -> None:
    """Fill in what it takes to score the abilities."""
    abilities = bank.abilities
    assert abilities is not None
    count = len(abilities) + bool(scoring.composite)
    measures = Table(Measure, count, most=_NO_LIMIT, turn_ends=_NO_LIMIT, borrowed=1.0)
    own = measures.columns[: len(abilities)]
    own["share"] = composite_shares(bank, scoring)
    if scoring.borrow:
        own["borrowed"] = np.linalg.inv(abilities.correlations).diagonal()
    sizes = np.bincount(abilities.direction_of, minlength=len(abilities.directions))
    space.set(
        measure_count=count,
        measures=measures,
        stride=-(-count // WIDTH) * WIDTH,
        direction_count=len(sizes),
        directions=Table(Direction, len(sizes), home=abilities.homes, first=sizes.cumsum() - sizes),
        correlations=np.ascontiguousarray(abilities.correlations),
        is_battery=abilities.is_battery,
        borrows=scoring.borrow,
    )


def set_testing(
    space: Space, bank: Bank, design: Design, constraints: Constraints, shadowed: bool
) -> None:
    """Fill in the abilities' weights, targets and limits."""
    abilities = bank.abilities
    assert abilities is not None
    loaded = abilities.measured_by(constraints.usable)
    if lacking := [name for name, has in zip(bank.dimensions, loaded, strict=True) if not has]:
        raise InputError(
            f"no item of {some(lacking)} can be given: each is excluded, pretest, outside the form "
            "or has no positive slope. To leave an ability out, read only the others' rows"
        )
    measures = space.measures.columns
    own, sds = measures[: len(abilities)], priors_of(bank, design)[:, 1]
    weights = _each("dimension_weights", design.dimension_weights, bank, 1.0)
    own["weight"], own["target"] = weights / sds**2, targets_of(bank, design)
    if design.composite:
        measures["weight"][-1] = composite_prior(bank, design, priors_of(bank, design))[1] ** -2
        measures["target"][-1] = design.composite_se or 0.0
    elif not weights.any():
        raise InputError("dimension_weights: at least one ability needs a weight above 0")
    aimless = (own["target"] == 0) & (weights > 0)
    if design.dimension_se and not design.composite_se and aimless.any():
        raise InputError(
            f"dimension_se gives no target for {some(np.array(bank.dimensions)[aimless].tolist())}."
            " Give se for the rest, or give them a weight of 0 in dimension_weights"
        )
    named = _each("dimension_se", design.dimension_se, bank, 0.0) > 0
    if idle := np.array(bank.dimensions)[named & (weights == 0)].tolist():
        raise InputError(f"dimension_se has a target for {some(idle)}, whose weight is 0")
    if design.has_target and not measures["target"].any():
        raise InputError("se has no ability to apply to, since none has a weight above 0")
    sizes = np.bincount(abilities.home_of[constraints.usable], minlength=len(abilities))
    own["least"] = _each("dimension_min_items", design.dimension_min_items, bank, 0) * (
        (sizes > 0) | isinstance(design.dimension_min_items, Mapping)
    )
    own["most"] = _each("dimension_max_items", design.dimension_max_items, bank, _NO_LIMIT)
    is_named = isinstance(design.dimension_max_items, Mapping) & (own["most"] < _NO_LIMIT)
    if shared := np.array(bank.dimensions)[(sizes == 0) & (is_named | (own["least"] > 0))].tolist():
        raise InputError(
            f"no item counts toward {some(shared)}, since each counts toward its own specific "
            "ability. Limit the whole test with min_items and max_items"
        )
    own["most"][sizes == 0] = 0
    refuse("several abilities", _limit_faults(own, sizes, abilities, design, constraints, shadowed))
    if design.in_turn and design.longest:
        own["turn_ends"] = _shared_out(constraints.length, own, sizes).cumsum()
    space.set(
        in_turn=design.in_turn,
        decides=design.decides,
        keeps_all_open=shadowed,
    )


def _limit_faults(
    limits: np.ndarray,
    sizes: Integers,
    abilities: Abilities,
    design: Design,
    constraints: Constraints,
    shadowed: bool,
) -> list[str]:
    faults, homes, first = [], abilities.home_of, constraints.first_item
    for name, (least, most), size in zip(
        abilities.names, limits[["least", "most"]].tolist(), sizes, strict=True
    ):
        if least > size:
            faults.append(f"{name} needs {least} items, but the bank has {size}")
        elif least > most:
            faults.append(f"{name} needs {least} items, but may have only {most}")
    least = int(limits["least"].sum())
    extra = first is not None and not limits["least"][homes[first]]
    if least + extra > constraints.length:
        faults.append(
            f"the minimums add up to {least}, but a test has {constraints.length - extra}"
        )
    if (room := int(np.minimum(limits["most"], sizes).sum())) < min(design.min_items, sizes.sum()):
        faults.append(f"the maximums allow {room} items, but min_items is {design.min_items}")
    for attribute, levels in () if faults else constraints.content.items():
        if not _can_meet_both(limits, homes, levels, constraints.length):
            faults.append(f"no test can keep both the abilities' limits and content {attribute}")
    is_aimless = not (design.longest or design.dimension_max_items or limits["target"].any())
    if design.in_turn and design.composite_se and is_aimless:
        faults.append(
            "with in_turn, nothing would end the first ability's turn; give se, max_items or "
            "dimension_max_items too"
        )
    if shadowed and (least or design.in_turn):
        faults.append(
            "a solver assembles this test, so state least items as content rules, and an order "
            "in the blueprint, in place of dimension_min_items and in_turn"
        )
    if design.in_turn and first is not None and homes[first] != homes[constraints.usable].min():
        faults.append("with in_turn, first_item must belong to the first ability")
    if design.in_turn and any(np.ptp(homes[passage]) for passage in constraints.passages):
        faults.append("with in_turn, a passage's items must all belong to one ability")
    return faults


def _can_meet_both(limits: np.ndarray, homes: Integers, levels: list[Level], length: int) -> bool:
    """Whether some count of items from each ability and level keeps the limits of both."""
    lows = [*limits["least"], *(level.quota.min for level in levels), 0]
    highs = [*limits["most"], *(_NO_LIMIT if v.quota.max is None else v.quota.max for v in levels)]
    if not any(lows):
        return True
    from scipy import optimize  # It is slow to import, and seldom needed.

    sizes = np.array([np.bincount(homes[level.items], minlength=len(limits)) for level in levels])
    level_of, home_of = np.indices(sizes.shape).reshape(2, -1)
    sums = np.vstack(
        [np.eye(len(limits))[:, home_of], np.eye(len(levels))[:, level_of], np.ones(sizes.size)]
    )
    found = optimize.milp(
        np.zeros(sizes.size),
        constraints=optimize.LinearConstraint(sums, lows, [*highs, length]),
        bounds=optimize.Bounds(0, sizes.ravel()),
    )
    return bool(found.success)


def _shared_out(length: int, limits: np.ndarray, sizes: Integers) -> Integers:
    """Each ability's part of the test: as even as its least, its most and its items allow."""
    least, most = limits["least"], np.minimum(limits["most"], sizes)
    too_high = bisect_right(range(length + 1), length, key=lambda n: np.clip(n, least, most).sum())
    parts = np.clip(too_high - 1, least, most)
    could_grow = np.flatnonzero(np.clip(too_high, least, most) > parts)
    parts[could_grow[: length - parts.sum()]] += 1
    return np.asarray(parts)
