"""Choose each item from a shadow test, so that the test can always be finished within its rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from owencat.assembly.assembler import EXPOSURE_PENALTY, Assembler, Request
from owencat.assembly.feasibility import Feasibility
from owencat.assembly.model import LENGTH_ROW, UNRANKED
from owencat.assembly.passages import ALONE
from owencat.assembly.rows import build_model
from owencat.assembly.solver import UndecidedError
from owencat.cat.bank import Bank
from owencat.cat.chooser import OwnRule, Situation, Target
from owencat.cat.constraints import Constraints
from owencat.cat.design import Design
from owencat.cat.exposure import check_cap
from owencat.cat.selection.interface import ListRule, RankingRule
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import notice, some

REASSEMBLY_SHIFT = 0.5
"""A shadow test is reused until the estimate has moved by this many standard errors."""
_TIE_BREAK = 1e-4
_CRITERION, _RANK, _PRETEST = range(3)


def _chance(situation: Situation, *purpose: int) -> np.random.Generator:
    return np.random.default_rng([*purpose, *situation.seed])


class ShadowChooser:
    """Chooses items under a blueprint, or under content rules that the compiled step cannot meet.

    An attempt's notes hold the rest of its shadow test, and are checked before every use. The
    chooser holds nothing about any one attempt, so threads can share it.
    """

    def __init__(
        self, bank: Bank, design: Design, constraints: Constraints, strata: Integers
    ) -> None:
        self._design, self._strata = design, strata
        self.model = model = build_model(bank, design, constraints, strata)
        self.targets: Sequence[Target] = [target for target, _ in model.targets]
        self._rule = OwnRule(design.rule) if design.rule else None
        self._form = constraints.form
        self._is_pretest = np.isin(np.arange(len(bank)), constraints.pretests)
        self._constraints = constraints = replace(
            constraints,
            enemies=constraints.enemies + model.enemies,
            pretests=constraints.pretests[~model.excluded[constraints.pretests]],
        )
        # The compiled step could put a pretest item inside a passage, or give one whose enemy is
        # needed later. In those cases this chooser places the pretest items itself.
        has_enemies = any(self._is_pretest[items].any() for items in constraints.enemies)
        self._places_pretests = bool(len(constraints.pretests) and (model.passages or has_enemies))
        self.left_to_kernels = replace(
            constraints,
            content={},
            passages=[],
            pretest_items=0 if self._places_pretests else constraints.pretest_items,
        )
        ranged = any(row.sets_length for row in design.blueprint)
        exact = design.fixed_length and design.longest and not ranged
        asked = (constraints.length if exact else design.min_items, constraints.length)
        limited = bool(design.longest) or design.fixed_length
        feasibility = Feasibility(model, constraints.first_item)
        self._lengths = shortest, longest = feasibility.lengths(asked, limited)
        self._assembler = Assembler(model, self._lengths, limited)
        self._reported: set[str] = set()
        self._may_stop_early = not design.fixed_length and shortest < longest
        shared = np.flatnonzero(~np.isnan(model.shares))
        self._share_rows = shared[shared != LENGTH_ROW]
        self._share_matrix = model.matrix[self._share_rows]
        if (design.se or design.min_information) and shortest == longest:
            notice(f"The constraints need all {longest} items, so no test can stop sooner.")
        if design.max_exposure and design.capped:
            try:
                self._check_cap(bank, feasibility, design.max_exposure)
            except UndecidedError as error:
                notice(f"{error}, so it is not known whether max_exposure can be kept.")

    def _check_cap(self, bank: Bank, feasibility: Feasibility, cap: float) -> None:
        shortest, longest = self._lengths
        lengths = (longest if self._design.fixed_length else shortest, longest)
        first = self._constraints.first_item
        forced = self._design.blueprint or first is not None
        exempt = feasibility.unavoidable(lengths) if forced else np.zeros(0, dtype=np.int64)
        check_cap(cap, feasibility.lowest_cap(lengths, cap, exempt))
        if names := [
            bank.id_of(item) for item in exempt[exempt < len(bank)].tolist() if item != first
        ]:
            notice(f"max_exposure cannot apply to items that every test must have: {some(names)}.")

    def achieved(self, items: Integers) -> Floats:
        """Measure each target in a test of these items."""
        x = self.model.vector(items)
        return np.array([measure(x, items) for _, measure in self.model.targets], dtype=np.float64)

    def owing(self, items: Integers) -> bool:
        """Whether stopping now would break a constraint."""
        return len(items) < self._lengths[0] or not self.model.is_met_by(items)

    def choose(self, situation: Situation) -> int | None:
        """Choose the best item that may come next in the shadow test, or None to end the test."""
        shown = ~self._is_pretest[situation.items]
        given = situation.items[shown & (situation.responses >= 0)].astype(np.int64)
        passages_seen = self.model.passages.of[situation.items[shown]]
        passage = int(passages_seen[-1]) if len(passages_seen) else ALONE
        finished = passages_seen[passages_seen != passage]
        eligible, out_of_order = self._available(situation, given, finished)
        possible = eligible | out_of_order
        criterion = self._criterion(situation, possible)
        previous, complete = self._previous_shadow(situation, given, possible)
        feasible = complete and bool(eligible[previous].all())

        def request() -> Request:
            objective = self._objective(situation, criterion, possible, passage)
            return Request(given, eligible, out_of_order, objective, situation.closing)

        if previous is not None and feasible and self._can_reuse(situation, previous):
            rest = previous
        else:
            rest = self._assemble(situation, request(), previous, feasible)
        if not len(rest):
            return None
        next_items = self._next_items(rest, given, passage, criterion)
        if self._places_pretests and not self._continues(passage, rest):
            pretest = self._pretest(situation, len(given), rest)
            if pretest is not None:
                return pretest
        if self._rule:
            offered = np.full(len(eligible), -np.inf)
            offered[next_items] = situation.merit[next_items]
            own = situation.notes.get("rule")
            situation.notes["rule"] = own = own if isinstance(own, dict) else {}
            return self._rule.choose(replace(situation, merit=offered, notes=own))
        if self._design.randomesque > 1:
            return self._randomesque(situation, request(), rest, passage, criterion)
        return int(next_items[0])

    def _continues(self, passage: int, rest: Integers) -> bool:
        """Whether the shadow test has more items from the current passage."""
        return passage != ALONE and passage in self.model.passages.of[rest]

    def _available(
        self, situation: Situation, given: Integers, finished_passages: Integers
    ) -> tuple[Flags, Flags]:
        """Flag the items that can still be given: first those in order, then those out of order."""
        model, of = self.model, self.model.passages.of
        possible = (situation.merit > -np.inf) & ~model.excluded
        for passage in set(finished_passages.tolist()) - {ALONE}:
            possible[model.passages.members[passage]] = False
        out_of_order = np.zeros(len(of), dtype=bool)
        for order in model.orders:
            out_of_order |= order.passed_over(given, of)
        return possible & ~out_of_order, possible & out_of_order

    def _criterion(self, situation: Situation, possible: Flags) -> Floats:
        """The rule's ranking, with its ties broken."""
        rule, size = self._design.selection_rule, len(possible)
        criterion = np.where(possible, situation.merit, 0.0)
        if isinstance(rule, ListRule):
            if not rule.in_order:
                return _chance(situation, _CRITERION).random(size)
            criterion[self._form] = -np.arange(len(self._form))
            return criterion
        if rule.measure:
            # A criterion that is too small to hold comes as its logarithm.
            criterion = np.maximum(criterion, 0)
        ranked = np.sort(criterion[possible])
        if (ranked[1:] == ranked[:-1]).any():
            first = self._design.ties == "first"
            luck = np.linspace(1, 0, size) if first else _chance(situation, _CRITERION).random(size)
            criterion += luck * _TIE_BREAK * (np.ptp(ranked) or 1.0)
        return criterion

    def _objective(
        self, situation: Situation, criterion: Floats, possible: Flags, passage: int
    ) -> Floats:
        """Scale the criterion from 0 to 1, and penalize what exposure control has closed."""
        passages = self.model.passages
        objective = np.zeros(len(criterion) + len(passages))
        items = np.flatnonzero(possible)
        if len(items):
            values = criterion[items]
            objective[items] = (values - values.min()) / (np.ptp(values) or 1.0)
        closed = items[situation.margin[items] <= 0]
        if len(closed):
            overuse = -situation.margin[closed]
            objective[closed] -= EXPOSURE_PENALTY * (1 + overuse / (overuse.max() or 1.0))
            closed_passages = np.setdiff1d(passages.of[closed], [ALONE, passage])
            objective[len(criterion) + closed_passages] -= EXPOSURE_PENALTY
        return objective

    def _previous_shadow(
        self, situation: Situation, given: Integers, possible: Flags
    ) -> tuple[Integers | None, bool]:
        """What is left of the last shadow test, and whether it would meet every constraint.

        The first is None unless all of those items can still be given.
        """
        model, noted = self.model, situation.notes.get("shadow")
        if not isinstance(noted, list) or any(type(item) is not int for item in noted):
            return None, False
        left = sorted(set(noted) - set(given.tolist()))
        if not (left and left[0] >= 0 and left[-1] < len(possible) and possible[left].all()):
            return None, False
        whole = np.append(given, left)
        missed = model.penalties[model.violations(whole)]
        if len(whole) > self._lengths[1] or np.isinf(missed).any():
            return None, False
        return whole[len(given) :], len(whole) >= self._lengths[0] and not len(missed)

    def _can_reuse(self, situation: Situation, rest: Integers) -> bool:
        """Whether the last shadow test is still good enough to use without solving again."""
        notes: dict[str, Any] = situation.notes
        theta, closed = notes.get("theta"), notes.get("closed")
        figures = theta if isinstance(theta, list) else [theta]
        if list(map(type, [closed, *figures])) != [int] + [float] * np.size(situation.theta):
            return False
        has_moved = np.abs(situation.theta - np.array(figures)) > REASSEMBLY_SHIFT * situation.se
        adaptive = isinstance(self._design.selection_rule, RankingRule)
        return (
            not (adaptive and has_moved.any())
            and notes.get("closing") == situation.closing
            and (situation.margin[rest] <= 0).sum() <= closed
        )

    def _save_shadow(self, situation: Situation, rest: Integers) -> None:
        situation.notes.update(
            shadow=rest.tolist(),
            theta=np.asarray(situation.theta, dtype=float).tolist(),
            closed=int((situation.margin[rest] <= 0).sum()),
            closing=situation.closing,
        )

    def _assemble(
        self, situation: Situation, request: Request, previous: Integers | None, feasible: bool
    ) -> Integers:
        owing, assembler = self.owing(request.given), self._assembler
        try:
            rest = assembler.complete(request)
        except UndecidedError as error:
            if not feasible:
                self._warn(error)
            rest = None if feasible or owing else assembler.greedy_item(request, owing)
        if rest is None and feasible:
            rest = previous
        if rest is None:
            try:
                rest = assembler.compromise(request, previous) if owing else request.given[:0]
            except UndecidedError as error:
                self._warn(error)
                rest = assembler.greedy_item(request, owing) if previous is None else previous
        self._save_shadow(situation, rest)
        return rest

    def _warn(self, error: UndecidedError) -> None:
        """Warn, once for each cause, that tests are going on without a valid shadow test."""
        if str(error) not in self._reported:
            self._reported.add(str(error))
            notice(f"{error} during a test. Such tests go on, but may miss the blueprint's bounds.")

    def _next_items(
        self, rest: Integers, given: Integers, passage: int, criterion: Floats
    ) -> Integers:
        """The items of a shadow test that may come next, the best first."""
        model, of = self.model, self.model.passages.of
        if self._continues(passage, rest):
            rest = rest[of[rest] == passage]
        for order in model.orders:
            ranks, groups = order.ranks[rest], of[rest] * order.within_passages
            waiting = (groups[:, None] == groups) & (ranks[:, None] > ranks) & (ranks != UNRANKED)
            rest = rest[~waiting.any(axis=1)]
        if self._design.stratified:
            rest = rest[self._strata[rest] == self._strata[rest].min()]
        if self._may_stop_early and len(self._share_rows):
            # The test may end at any step, so it has to stay near the content shares throughout.
            counts = self._share_matrix @ model.vector(given)
            filled = counts >= model.shares[self._share_rows] * (len(given) + 1)
            excess = filled @ self._share_matrix
            rest = rest[excess[rest] == excess[rest].min()]
        return rest[np.argsort(-criterion[rest], kind="stable")]

    def _randomesque(
        self,
        situation: Situation,
        request: Request,
        rest: Integers,
        passage: int,
        criterion: Floats,
    ) -> int:
        """Choose at random among the best few items, for randomesque exposure control.

        If the shadow test offers too few, the next best shadow test adds its own.
        """
        generator = _chance(situation, _RANK, len(situation.items))
        rank = int(generator.integers(self._design.randomesque))
        found: dict[int, Integers] = {}
        shadow: Integers | None = rest
        while shadow is not None:
            known = len(found)
            for item in self._next_items(shadow, request.given, passage, criterion).tolist():
                found.setdefault(item, shadow)
            if len(found) > rank or len(found) == known:
                break
            objective = request.objective.copy()
            objective[list(found)] -= 1
            try:
                shadow = self._assembler.complete(request._replace(objective=objective))
            except UndecidedError:
                break
        item = list(found)[rank if rank < len(found) else generator.integers(len(found))]
        if found[item] is not rest:
            self._save_shadow(situation, found[item])
        return item

    def _pretest(self, situation: Situation, count: int, rest: Integers) -> int | None:
        """Choose a pretest item, if one is due at this gap between passages."""
        constraints, of = self._constraints, self.model.passages.of
        left = constraints.pretest_items - self._is_pretest[situation.items].sum()
        # An item without a passage gets a negative number of its own, and so counts as one.
        sizes = np.unique(np.where(of[rest] == ALONE, -1 - rest, of[rest]), return_counts=True)[1]
        # Count the later gaps that the test is sure to reach, even with its longest passages first.
        sure = self._lengths[0] - count if self._may_stop_early else len(rest)
        gaps = (np.cumsum(np.sort(sizes)[::-1]) < sure).sum()
        if _chance(situation, _PRETEST, len(situation.items)).random() * (left + gaps) >= left:
            return None
        taken = set(situation.items.tolist())
        whole_test = taken | set(rest.tolist())
        enemies = (ids for ids in constraints.enemies if not whole_test.isdisjoint(ids))
        barred = taken.union(situation.seen, *enemies)
        shuffled = _chance(situation, _PRETEST).permutation(constraints.pretests).tolist()
        return next((item for item in shuffled if item not in barred), None)
