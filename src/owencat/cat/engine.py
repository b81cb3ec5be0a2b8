"""A bank and a design, compiled into the records that the step runs on."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import cached_property, partial
from itertools import chain
from threading import Event
from typing import Any

import numpy as np

from owencat._fast.lanes import Lanes, run
from owencat._fast.prospects import arrange_directions
from owencat._fast.records import CELLS
from owencat._fast.workspace import new_lanes
from owencat._jit.structs import Table
from owencat.cat import records, scoring, selection, stopping
from owencat.cat.bank import OGIVE_CONSTANT, Bank
from owencat.cat.chooser import Chooser, OwnRule, Target
from owencat.cat.constraints import Constraints, Level, named_items
from owencat.cat.curves import category_modes, pack
from owencat.cat.design import Design
from owencat.cat.exposure import Ledger, allowance, round_size
from owencat.cat.index import build_index
from owencat.cat.joint import plan
from owencat.cat.records import NONE, CompiledTest, Groups, Job, Role, Stop
from owencat.cat.scoring.quadrature import RESOLUTION
from owencat.cat.selection import difficulty, owen
from owencat.cat.selection.interface import ListRule
from owencat.cat.stage_plan import compiled_modules
from owencat.common.arrays import Flags, Floats, Integers, person_of_each
from owencat.common.errors import InputError

_FIRST_PASSES = 8
_TURN_SECONDS = 0.02
_CELL_WIDTH = 0.5  # of the standard lattice, in prior SDs


def groups(lists: Sequence[Sequence[int]]) -> Groups:
    """Lists of numbers, end to end."""
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Groups(starts=starts, members=np.fromiter(chain.from_iterable(lists), dtype=np.int32))


class Scorer:
    """What it takes to score answers on a bank. Threads can share one."""

    chooser: Chooser | None = None

    def __init__(self, bank: Bank, design: Design) -> None:
        plan.check_options(bank, design)
        self.bank, self.design = bank, design
        self.priors: Floats = plan.priors_of(bank, design)
        """The prior's mean and SD. With several abilities, a row of those for each."""
        self.roles = Table(
            Role, len(bank), kind=NONE, passage=NONE, reverse_worded=bank.reverse_worded
        )
        self.roles.columns["pretest"] = named_items(bank, design.pretest)
        self.compiled = CompiledTest(
            curves=pack(bank),
            modes=category_modes(bank),
            roles=self.roles,
            dimension_count=len(bank.dimensions),
            max_items=len(bank),
            scoring=list(scoring.RULES).index(design.scoring),
            uses_prior=design.scoring_rule.uses_prior,
            se_follows_curves=design.scoring_rule.se_follows_curves,
            cuts=np.array(design.cuts, dtype=np.float64),
            cut_count=len(design.cuts),
        )
        if bank.dimensions:
            plan.set_scoring(self.compiled.space, bank, design)
        self.targets: list[Target] = []
        self._size_lattice(len(bank))
        self._idle: list[Lanes] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.bank, self.design)

    @property
    def runs_python(self) -> bool:
        """Whether Python code has a part in each step, so that people are tested one at a time."""
        return bool(self.chooser or self.design.stop)

    @cached_property
    def _is_alone(self) -> Flags:
        """Whether each item is the only one of its kind."""
        return np.asarray((self.roles.columns["kind"] != NONE) & ~self.roles.columns["has_twins"])

    def settings(self) -> dict[str, Any]:
        """The options that give this design again on this bank."""
        # On a bank with a population, a prior of 0,1 is no default and must be written out.
        prior = {"prior": list(self.design.prior)} if self.bank.population else {}
        return self.design.settings() | prior

    def _size_lattice(self, length: int, target_se: float | None = None) -> None:
        """Make the standard lattice fine enough for most tests of this length or this precision."""
        bank, (means, sds) = self.bank, np.atleast_2d(self.priors).T
        mean, sd = float(means.mean()), float(sds.max())
        steepest = np.partition(pack(bank).items.columns["steepness"], -length)[-length:]
        steepest = steepest * (OGIVE_CONSTANT if bank.metric == "normal" else 1)
        # No long test is informative on all its items at once.
        precision = np.sum(steepest**2) / (4 if length <= 50 else 12)
        if target_se:
            by_least_length = precision * self.design.min_items / length
            precision = min(precision, max(1.5 / target_se**2, by_least_length))
        sharpness = max(steepest.max() / RESOLUTION, math.sqrt(precision / RESOLUTION))
        # A tail's probability needs a finer grid than the mean and SD do.
        width, multiple = _CELL_WIDTH * sd, 8 if self.design.cuts else 2
        points = multiple * math.ceil(width * sharpness / multiple)
        self.compiled.set(
            cell_width=width,
            lattice_start=mean - width * (CELLS - 2) / 2,
            cell_points=min(max(points, 4), 64),
        )

    def run(
        self, job: Job, ledger: Ledger | None = None, tested: int = 0, halt: Event | None = None
    ) -> None:
        """Run a job, after `tested` people who are counted in the ledger."""
        try:
            lanes = self._idle.pop()
        except IndexError:
            lanes = new_lanes(self.compiled)
        if ledger is not None and (cap := self.design.max_exposure):
            if ledger.loads.shape != (len(self.bank),):
                raise InputError("the exposure counts are not those of this test's bank")
            exposure = job.exposure
            exposure.loads = ledger.loads  # type: ignore[assignment]
            exposure.spread = round_size(cap, tested)
            exposure.allowance = allowance(cap, tested)
            if job.mode != records.LIVE:
                at_risk = ledger.loads >= math.floor(exposure.allowance - exposure.spread)
                (items,) = (at_risk & self._is_alone).nonzero()
                exposure.set(crowded=items.astype(np.int32), crowded_count=len(items))
        passes = _FIRST_PASSES
        started = None
        # The kernel comes back every few milliseconds, so that Ctrl-C is prompt.
        while not run(self.compiled, lanes, job, passes):
            if halt and halt.is_set():
                raise CancelledError
            now = time.perf_counter()
            if started is not None:
                passes = 2 * passes if now - started < _TURN_SECONDS else passes // 2 + 1
            started = now
        self._idle.append(lanes)


class Engine(Scorer):
    """What it takes to give a test."""

    shadowed = False
    """Whether shadow tests keep the constraints. `assembly.build_engine` knows when they must."""

    def __init__(self, bank: Bank, design: Design, constraints: Constraints) -> None:
        super().__init__(bank, design)
        self._asked = constraints
        self.chooser, self.constraints = self._split_constraints(constraints)
        self._set_stopping()
        self._set_content(next(iter(self.constraints.content.values()), []))
        self._set_item_groups(self.constraints.passages)
        self._set_stages()
        self._set_selection()
        self.targets += self.chooser.targets if self.chooser else []
        length = min(constraints.length, len(bank) if design.fixed_length else 50)
        if bank.dimensions:
            plan.set_testing(self.compiled.space, bank, design, constraints, self.shadowed)
            length = -(-length // len(bank.dimensions))
        self._size_lattice(length, design.target_se)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.bank, self.design, self._asked)

    def _split_constraints(self, constraints: Constraints) -> tuple[Chooser | None, Constraints]:
        """What picks the items in Python, if anything does, and what is left to the step."""
        return OwnRule(self.design.rule) if self.design.rule else None, constraints

    @cached_property
    def fingerprint(self) -> str:
        """Saved attempts carry this, so that none goes on under another bank or design."""
        return f"{self.bank.fingerprint}-{self.design.fingerprint()}{self._asked.fingerprint()}"

    def with_cap(self, cap: float) -> "Engine":
        """The same engine under another exposure cap."""
        other = object.__new__(Engine)
        vars(other).update(vars(self), design=self.design.model_copy(update={"max_exposure": cap}))
        return other

    def _set_stopping(self) -> None:
        design = self.design
        usable = self.constraints.length if design.stages else len(self.constraints.form)
        in_force = sorted(design.stopping_rules, key=lambda pair: pair[0].after_choice)
        stops = Table(Stop, len(in_force))
        for place, (rule, parameters) in enumerate(in_force):
            code, reason = stopping.RULES.index(rule), stopping.REASONS.index(rule.reason)
            stops[place].set(rule=code, reason=reason, parameters=np.array(parameters, dtype=float))
            by_ability = rule.by_ability and bool(self.bank.dimensions)
            stops[place].set(by_ability=by_ability, waits=rule.waits_for_min_items)
        self.compiled.set(
            stops=stops,
            stop_count=len(stops),
            stops_before_choice=sum(not rule.after_choice for rule, _ in in_force),
            min_items=design.min_items,
            first_check=design.min_items if stops.columns["waits"].all() else 1,
            ends_abilities=stops.columns["by_ability"].any(),
            # One more than there are lets the step find for itself that the bank has run out.
            max_items=min(design.longest or usable + (design.select != "fixed"), usable + 1),
        )

    def _set_content(self, levels: Sequence[Level]) -> None:
        table = Table(records.Level, max(len(levels), 1), most=len(self.bank))
        for number, level in enumerate(levels):
            quota = level.quota
            most = len(self.bank) if quota.max is None else quota.max
            table.columns[number] = (quota.share or 0.0, quota.min, most)
            self.roles.columns["level"][level.items] = number
            self.targets.append(Target(f"{level.attribute} = {level.value}", quota))
        shares = table.columns["share"]
        shares /= shares.sum() or 1.0
        self.compiled.set(levels=table, level_count=len(table), by_share=shares.any())

    def _set_item_groups(self, passages: Sequence[Sequence[int]]) -> None:
        """Enemies, passages and pretest items."""
        constraints, design = self.constraints, self.design
        if constraints.enemies:
            enemy_sets = groups(constraints.enemies)
            members, starts = enemy_sets.members.elements, enemy_sets.starts.elements
            order = np.argsort(members, kind="stable")
            sets_of_item = Groups(
                starts=np.searchsorted(members[order], np.arange(len(self.bank) + 1)).astype(
                    np.int64
                ),
                members=person_of_each(np.diff(starts))[order],
            )
            self.compiled.set(has_enemies=True, enemy_sets=enemy_sets, sets_of_item=sets_of_item)
        for number, items in enumerate(passages):
            self.roles.columns["passage"][items] = number
        self.compiled.set(
            has_passages=bool(passages),
            passages=groups(passages),
            passage_items=design.passage_items or len(self.bank),
            pretests=constraints.pretests.astype(np.int32),
            pretest_count=len(constraints.pretests),
            pretest_items=constraints.pretest_items,
            pretest_horizon=min(constraints.length, max(design.min_items, 10))
            if not design.fixed_length
            else constraints.length,
            pretest_stride=max(round(sum(map(len, passages)) / max(len(passages), 1)), 1),
        )

    def _set_stages(self) -> None:
        if modules := self.constraints.modules:
            for number, items in enumerate(modules):
                self.roles.columns["module"][items] = number
            self.compiled.set(
                has_stages=True,
                modules=compiled_modules(self.design),
                module_items=groups([items.tolist() for items in modules]),
            )

    def _set_selection(self) -> None:
        constraints, design, test = self.constraints, self.design, self.compiled
        rule, list_rule = design.selection_rule, NONE
        if isinstance(rule, ListRule):
            # It searches nothing, but eligibility is still kept by kind, so any index will do.
            list_rule = selection.LIST_RULES.index(rule)
            rule = difficulty.RULE
        strata = design.strata if rule.stratified else 1
        group_of, pools = self.roles.columns["level"], test.level_count * strata
        if abilities := self.bank.abilities:
            group_of = abilities.direction_of * test.level_count + group_of
            pools *= len(abilities.directions)
        pool_of = group_of * strata + self.strata(strata, group_of, constraints)
        index_by = partial(build_index, self.bank, np.sort(constraints.form), pool_of, pools)
        index, kind_of = index_by(rule, design.grid, design.prior[1])
        if abilities:
            by_gain = (index, kind_of) if rule is owen.RULE else index_by(owen.RULE, None, 1.0)
            test.set(gains=by_gain[0], gain_kind_of=by_gain[1])
            arrange_directions(test.space, test.gains, abilities.directions)
        if design.capped or design.randomesque > 1:
            # The item that is given lies far down a list, where finer cells gain little. Closed
            # items are quickly passed over on a list, but not in blocks.
            index.zoom, index.block_search_cost = 2, 512
        self.roles.columns["kind"], self.roles.columns["pool"] = kind_of, pool_of
        self.roles.columns["has_twins"] = index.kinds.columns["size"][kind_of] > 1
        test.set(
            index=index,
            list_rule=list_rule,
            chosen_in_python=self.chooser is not None,
            search=records.SEARCHES.index(design.search),
            first_wins_ties=design.ties == "first",
            first_item=NONE if constraints.first_item is None else constraints.first_item,
            randomesque=design.randomesque,
            strata=strata,
            form=constraints.form.astype(np.int32),
            form_length=len(constraints.form),
            capped=design.capped,
        )
        test.looks_ahead = (
            test.search == records.RAPID
            and list_rule == NONE
            and not (abilities or test.has_stages)
        )
        test.repeats_paths = test.search == records.RAPID and not (
            abilities
            or test.capped
            or test.pretest_count
            or constraints.content
            or test.randomesque > 1
            or (isinstance(design.selection_rule, ListRule) and not design.selection_rule.in_order)
        )
        test.unconstrained = not any(
            (
                abilities,
                test.chosen_in_python,
                test.capped,
                test.has_enemies,
                test.has_passages,
                test.has_stages,
                test.pretest_count,
                constraints.content,
                test.stop_count > test.stops_before_choice,
                test.first_item != NONE,
                test.randomesque > 1,
                strata > 1,
                list_rule != NONE,
            )
        )

    def strata(self, count: int, group_of: Integers, constraints: Constraints) -> Integers:
        """Equal bands of slope within each group of items, the flattest first (Chang & Ying)."""
        strata = np.zeros(len(self.bank), dtype=np.int32)
        for group in np.unique(group_of) if count > 1 else ():
            items = np.flatnonzero(constraints.usable & (group_of == group))
            ranked = items[np.argsort(np.abs(self.bank.a[items]), kind="stable")]
            strata[ranked] = np.arange(len(items)) * count // max(len(items), 1)
        return strata
