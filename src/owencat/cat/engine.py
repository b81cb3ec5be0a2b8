"""A bank and a design, compiled into the records that the step runs on."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import cached_property
from itertools import chain
from threading import Event
from typing import Any

import numpy as np

from owencat._fast.workspace import new_workspace
from owencat.cat import records
from owencat.cat.bank import GPCM, Bank
from owencat.cat.chooser import Chooser, OwnRule, Target
from owencat.cat.constraints import Constraints, Level, named_items
from owencat.cat.curves import category_modes, pack
from owencat.cat.design import Design
from owencat.cat.exposure import Ledger, allowance, round_size
from owencat.cat.index import build_index
from owencat.cat.records import CELLS, NONE, Groups, Job, Role, Rules, Workspace
from owencat.common.arrays import Integers
from owencat.kernels import jobs
from owencat.kernels.memory import Table
from owencat.kernels.posterior import RESOLUTION

_RULES = {
    "owen": records.OWEN,
    "urry-1971": records.URRY,
    "fisher": records.FISHER,
    "cut": records.FISHER,
    "difficulty": records.DIFFICULTY,
    "stratified": records.DIFFICULTY,
    "random": records.RANDOM,
    "fixed": records.FIXED,
}
_SEARCHES = {"rapid": records.RAPID, "blocks": records.BLOCKS, "full": records.FULL}
_SCORINGS = {
    "eap": records.EAP,
    "owen": records.RUNNING,
    "map": records.MAP,
    "ml": records.ML,
    "wle": records.WLE,
}
_DECISIONS = {"posterior": records.POSTERIOR, "sprt": records.SPRT}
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
        self.bank, self.design = bank, design
        self.roles = Table(Role, len(bank), kind=NONE, passage=NONE)
        self.roles.columns["pretest"] = named_items(bank, design.pretest)
        self.rules = Rules(
            curves=pack(bank),
            modes=category_modes(bank),
            roles=self.roles,
            max_items=len(bank),
            scoring=_SCORINGS[design.scoring],
            cuts=np.array(design.cuts, dtype=np.float64),
            cut_count=len(design.cuts),
        )
        self.targets: list[Target] = []
        self._size_lattice(len(bank))
        self._idle: list[Workspace] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.bank, self.design)

    def settings(self) -> dict[str, Any]:
        """The options that give this design again on this bank."""
        # On a bank with a population, a prior of 0,1 is no default and must be written out.
        prior = {"prior": list(self.design.prior)} if self.bank.population else {}
        return self.design.settings() | prior

    def _size_lattice(self, length: int) -> None:
        """Make the standard lattice fine enough for most tests of this length."""
        bank, (mean, sd) = self.bank, self.design.prior
        slopes = np.abs(self.rules.curves.items.columns["slope"])
        slopes *= np.where(bank.model == GPCM, bank.categories - 1, 1)
        steepest = np.partition(slopes, -length)[-length:]
        # No long test is informative on all its items at once.
        precision = np.sum(steepest**2) / (4 if length <= 50 else 12)
        precision *= 2.5 if bank.metric == "normal" else 1
        sharpness = max(steepest.max() / RESOLUTION, math.sqrt(precision / RESOLUTION))
        width = _CELL_WIDTH * sd
        self.rules.set(
            cell_width=width,
            lattice_start=mean - width * (CELLS - 2) / 2,
            cell_points=8 * min(max(math.ceil(width * sharpness / 8), 1), 8),
        )

    def run(
        self, job: Job, ledger: Ledger | None = None, tested: int = 0, halt: Event | None = None
    ) -> int:
        """Run a job, after `tested` people counted in the ledger. Returns its evaluations."""
        try:
            work = self._idle.pop()
        except IndexError:
            work = new_workspace(self.rules)
        if ledger is not None and (cap := self.design.max_exposure):
            work.loads = ledger.loads
            work.spread = round_size(cap, tested)
            work.allowance = allowance(cap, tested)
        before = work.evaluations
        passes = _FIRST_PASSES
        started = None
        # The kernel comes back every few milliseconds, so that Ctrl-C is prompt.
        while not jobs.run(self.rules, work, job, passes):
            if halt and halt.is_set():
                raise CancelledError
            now = time.perf_counter()
            if started is not None:
                passes = 2 * passes if now - started < _TURN_SECONDS else passes // 2 + 1
            started = now
        evaluations = work.evaluations - before
        self._idle.append(work)
        return evaluations


class Engine(Scorer):
    """What it takes to give a test."""

    shadowed = False
    """Whether shadow tests keep the constraints. `assembly.build_engine` knows when they must."""

    def __init__(self, bank: Bank, design: Design, constraints: Constraints) -> None:
        super().__init__(bank, design)
        self._asked = constraints
        self.chooser, self.constraints = self._share_out(constraints)
        self._set_stopping()
        self._set_content(next(iter(self.constraints.content.values()), []))
        self._set_company(self.constraints.passages)
        self._set_selection()
        self.targets += self.chooser.targets if self.chooser else []
        self._size_lattice(min(constraints.length, len(bank) if design.fixed_length else 50))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.bank, self.design, self._asked)

    def _share_out(self, constraints: Constraints) -> tuple[Chooser | None, Constraints]:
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
        design, usable = self.design, len(self.constraints.form)
        self.rules.set(
            min_items=design.min_items,
            # One more than there are lets the step find for itself that the bank has run out.
            max_items=min(design.longest or usable + (design.select != "fixed"), usable + 1),
            target_se=design.target_se or 0.0,
            min_information=design.min_information or 0.0,
            decide=_DECISIONS[design.decide] if design.decides else records.UNDECIDED,
            confidence=design.confidence,
            indifference=design.indifference,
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
        self.rules.set(levels=table, level_count=len(table), by_share=shares.any())

    def _set_company(self, passages: Sequence[Sequence[int]]) -> None:
        """Enemies, passages and pretest items."""
        constraints, design = self.constraints, self.design
        if constraints.enemies:
            enemies = groups(constraints.enemies)
            members = np.asarray(enemies.members)
            sets = np.repeat(
                np.arange(len(constraints.enemies)), np.diff(np.asarray(enemies.starts))
            )
            order = np.argsort(members, kind="stable")
            starts = np.searchsorted(members[order], np.arange(len(self.bank) + 1)).astype(np.int64)
            feuds = Groups(starts=starts, members=sets[order].astype(np.int32))
            self.rules.set(has_enemies=True, enemies=enemies, feuds=feuds)
        for number, items in enumerate(passages):
            self.roles.columns["passage"][items] = number
        self.rules.set(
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

    def _set_selection(self) -> None:
        constraints, design, rules = self.constraints, self.design, self.rules
        strata = design.strata if design.select == "stratified" else 1
        pool_of = self.roles.columns["level"] * strata + self.strata(
            strata, rules.level_count, constraints
        )
        index, kind_of = build_index(
            self.bank,
            np.sort(constraints.form),
            pool_of,
            rules.level_count * strata,
            _RULES[design.select],
            design.grid,
            design.prior[1],
        )
        self.roles.columns["kind"], self.roles.columns["pool"] = kind_of, pool_of
        rules.set(
            index=index,
            outside=self.chooser is not None,
            search=_SEARCHES[design.search],
            first_wins_ties=design.ties == "first",
            first_item=NONE if constraints.first_item is None else constraints.first_item,
            top=design.randomesque,
            strata=strata,
            aim_at_cut=design.select == "cut",
            form=constraints.form.astype(np.int32),
            form_length=len(constraints.form),
            capped=design.capped,
        )
        extras = [
            *(rules.outside, rules.capped, rules.has_enemies, rules.has_passages),
            *(rules.pretest_count, rules.min_information, constraints.content),
            *(rules.first_item != NONE, rules.top > 1, strata > 1, index.rule >= records.RANDOM),
        ]
        rules.plain = not any(extras)
        rules.foresee = rules.search == records.RAPID and index.rule < records.RANDOM

    def strata(self, count: int, levels: int, constraints: Constraints) -> Integers:
        """Equal bands of slope within each content level, the flattest first (Chang & Ying)."""
        strata = np.zeros(len(self.bank), dtype=np.int32)
        for level in range(levels if count > 1 else 0):
            items = np.flatnonzero(constraints.usable & (self.roles.columns["level"] == level))
            ranked = items[np.argsort(self.bank.a[items], kind="stable")]
            strata[ranked] = np.arange(len(items)) * count // max(len(items), 1)
        return strata
