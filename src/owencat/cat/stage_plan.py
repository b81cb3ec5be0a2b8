"""A multistage design's modules and routes, checked against a bank and put in numbers."""

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from math import prod

import numpy as np

from owencat._jit.structs import Table
from owencat.cat.bank import Bank
from owencat.cat.design import Design
from owencat.cat.records import Module
from owencat.common.arrays import Flags, Integers
from owencat.common.errors import InputError, did_you_mean, refuse, some
from owencat.models import NOMINAL

MOST_ROUTES = 2**30


def route_name(stages: Sequence[Sequence[str]], route: int) -> str | None:
    """The modules that a route's number stands for, as in `start > hard`."""
    names = []
    for stage in stages:
        route, place = divmod(route, len(stage) + 1)
        names += [stage[place - 1]] if place else []
    return " > ".join(names) or None


def module_items(bank: Bank, design: Design, usable: Flags) -> list[Integers]:
    """The items of each module in bank order, after those of the empty one that comes first."""
    values = bank.attribute(design.modules or "")
    items: list[Integers] = [np.zeros(0, dtype=np.int64)]
    known = sorted(set(values) - {""})
    for name in chain.from_iterable(design.stages):
        if name not in known:
            raise InputError(
                f"stages: no item has {design.modules} = {name!r}{did_you_mean(name, known)}; its "
                f"values are {some(known, 12)}"
            )
        items.append(np.flatnonzero((values == name) & usable))
        if not len(items[-1]):
            raise InputError(f"stages: no item of the module {name} can be given")
    return items


def _onward(design: Design) -> dict[str, Sequence[str]]:
    """The modules that may follow each one. The empty name is for the start of the test."""
    onward: dict[str, Sequence[str]] = {"": design.stages[0]}
    for stage, following in pairwise([*design.stages, ()]):
        onward |= {name: design.routes.get(name, following) for name in stage}
    return onward


def _spans(design: Design, sizes: Mapping[str, int]) -> dict[str, int]:
    """For each module that can be reached, the greatest total of its size and those before it."""
    totals, onward = {"": 0}, _onward(design)
    for name in onward:
        for following in onward[name] if name in totals else ():
            totals[following] = max(totals.get(following, 0), totals[name] + sizes[following])
    return totals


def longest_route(design: Design, items: Sequence[Integers]) -> int:
    """How many items it has."""
    return max(_spans(design, dict(zip(_onward(design), map(len, items), strict=True))).values())


def _faults(bank: Bank, design: Design, items: Sequence[Integers]) -> list[str]:
    onward, faults = _onward(design), []
    for option, given in (("routes", design.routes), ("route_cuts", design.route_cuts)):
        leading = list(chain.from_iterable(design.stages[:-1]))
        faults += [
            f"{option} names {name!r}, which is no module before the last stage"
            f"{did_you_mean(name, leading)}"
            for name in given
            if name not in leading
        ]
    for stage, following in pairwise(design.stages):
        faults += [
            f"routes leads from {name} to {other!r}, but the next stage has {some(following)}"
            for name in stage
            for other in onward[name]
            if other not in following
        ]
    if faults:
        return faults
    points = [int((bank.categories[own] - 1).sum()) for own in items]
    most = _spans(design, dict(zip(onward, points, strict=True)))
    faults += [f"no route leads to {name}" for name in onward if name not in most]
    for name, cuts in design.route_cuts.items():
        if len(cuts) != len(onward[name]) - 1 or any(high <= low for low, high in pairwise(cuts)):
            faults.append(
                f"route_cuts for {name} must be {len(onward[name]) - 1} rising scores, to part "
                f"{some(onward[name])}"
            )
        elif name in most and not all(0 < cut <= most[name] for cut in cuts):
            faults.append(
                f"route_cuts for {name} must lie from 1 to {most[name]}. They are on the summed "
                "score of all the items so far, each counted from 0"
            )
    if design.route_cuts and (bank.model[np.concatenate(items)] == NOMINAL).any():
        faults.append("route_cuts needs a summed score, which nominal items do not have")
    if prod(len(stage) + 1 for stage in design.stages) > MOST_ROUTES:
        faults.append(f"there can be at most {MOST_ROUTES:,} routes")
    return faults


def check_routes(bank: Bank, design: Design, items: Sequence[Integers]) -> None:
    """Refuse routes and cuts that do not fit the stages."""
    refuse("stages", _faults(bank, design, items))


def compiled_modules(design: Design) -> Table[Module]:
    """The modules as the kernels read them, in the order of `module_items`."""
    onward = _onward(design)
    numbers, modules = {name: n for n, name in enumerate(onward)}, Table(Module, len(onward))
    for name, following in onward.items():
        modules[numbers[name]].set(
            onward=np.array([numbers[other] for other in following], dtype=np.int32),
            onward_count=len(following),
            has_cuts=name in design.route_cuts,
            cuts=np.array(design.route_cuts.get(name, ()), dtype=np.float64),
        )
    unit = 1
    for stage_number, stage in enumerate(design.stages, 1):
        for place, name in enumerate(stage, 1):
            modules[numbers[name]].set(stage=stage_number, digit=place * unit)
        unit *= len(stage) + 1
    return modules
