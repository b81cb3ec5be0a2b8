"""Choose each item from a shadow test, so that the test can always be finished within its rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from owencat.assembly.assembler import OVERUSE, Assembler, Request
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
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import notice, some

DRIFT = 0.5
"""A shadow test serves until the estimate has moved by this many standard errors."""
_TIE_BREAK = 1e-4
_WORTH, _RANK, _PRETEST = range(3)


def _chance(situation: Situation, *purpose: int) -> np.random.Generator:
    return np.random.default_rng([*purpose, *situation.seed])


class ShadowChooser:
    """Keeps a blueprint, or content that the compiled step cannot. Threads can share one.

    An attempt's notes hold the rest of its shadow test, and are checked before every use.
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
        # The compiled step could split a passage with a pretest item, or bar a needed item.
        feuding = any(self._is_pretest[items].any() for items in constraints.enemies)
        self._seeds_pretests = bool(len(constraints.pretests) and (model.passages or feuding))
        self.left_to_kernels = replace(
            constraints,
            content={},
            passages=[],
            pretest_items=0 if self._seeds_pretests else constraints.pretest_items,
        )
        ranged = any(row.sets_length for row in design.blueprint)
        exact = design.fixed_length and design.longest and not ranged
        asked = (constraints.length if exact else design.min_items, constraints.length)
        limited = bool(design.longest) or design.fixed_length
        feasibility = Feasibility(model, constraints.first_item)
        self._lengths = shortest, longest = feasibility.lengths(asked, limited)
        self._assembler = Assembler(model, self._lengths, limited)
        self._reported: set[str] = set()
        self._early = not design.fixed_length and shortest < longest
        shared = np.flatnonzero(~np.isnan(model.shares))
        self._shared = shared[shared != LENGTH_ROW]
        self._shared_rows = model.matrix[self._shared]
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
        """Each target's figure in a test of these items."""
        x = self.model.vector(items)
        return np.array([measure(x, items) for _, measure in self.model.targets], dtype=np.float64)

    def owing(self, items: Integers) -> bool:
        """Whether stopping now would break a constraint."""
        return len(items) < self._lengths[0] or not self.model.kept_by(items)

    def choose(self, situation: Situation) -> int | None:
        """The best item of the shadow test that may come next."""
        shown = ~self._is_pretest[situation.items]
        given = situation.items[shown & (situation.responses >= 0)].astype(np.int64)
        met = self.model.passages.of[situation.items[shown]]
        passage = int(met[-1]) if len(met) else ALONE
        free, late = self._available(situation, given, met[met != passage])
        merit = self._merit(situation, free | late)
        kept = self._kept(situation, given, free | late)

        def request() -> Request:
            worth = self._worth(situation, merit, free | late, passage)
            return Request(given, free, late, worth, situation.closing)

        sound = (
            kept is not None and bool(free[kept].all()) and not self.owing(np.append(given, kept))
        )
        if kept is not None and sound and self._serves(situation, kept):
            rest = kept
        else:
            rest = self._assemble(situation, request(), kept, sound)
        if not len(rest):
            return None
        options = self._options(rest, given, passage, merit)
        if self._seeds_pretests and (
            passage == ALONE or passage not in self.model.passages.of[rest]
        ):
            pretest = self._pretest(situation, len(given), rest)
            if pretest is not None:
                return pretest
        if self._rule:
            offered = np.full(len(free), -np.inf)
            offered[options] = situation.merit[options]
            own = situation.notes.get("rule")
            situation.notes["rule"] = own = own if isinstance(own, dict) else {}
            return self._rule.choose(replace(situation, merit=offered, notes=own))
        if self._design.randomesque > 1:
            return self._among_best(situation, request(), rest, passage, merit)
        return int(options[0])

    def _available(
        self, situation: Situation, given: Integers, left: Integers
    ) -> tuple[Flags, Flags]:
        """The items that may still be given in their turn, and those whose turn has passed."""
        model, of = self.model, self.model.passages.of
        possible = (situation.merit > -np.inf) & ~model.excluded
        if model.passages:
            possible &= ~np.isin(of, left[left != ALONE])
        late = np.zeros(len(of), dtype=bool)
        for order in model.orders:
            late |= order.behind(given, of)
        return possible & ~late, possible & late

    def _merit(self, situation: Situation, possible: Flags) -> Floats:
        """The rule's ranking, with its ties broken."""
        select, size = self._design.select, len(possible)
        merit = np.where(possible, situation.merit, 0.0)
        if select == "random":
            return _chance(situation, _WORTH).random(size)
        if select == "fixed":
            merit[self._form] = -np.arange(len(self._form))
            return merit
        if select not in ("difficulty", "stratified"):
            merit = np.maximum(merit, 0)  # A merit too small to hold comes as its logarithm.
        ranked = np.sort(merit[possible])
        if (ranked[1:] == ranked[:-1]).any():
            first = self._design.ties == "first"
            luck = np.linspace(1, 0, size) if first else _chance(situation, _WORTH).random(size)
            merit += luck * _TIE_BREAK * (np.ptp(ranked) or 1.0)
        return merit

    def _worth(self, situation: Situation, merit: Floats, possible: Flags, passage: int) -> Floats:
        """Merit on a scale from 0 to 1, less a penalty on what exposure control has closed."""
        passages = self.model.passages
        worth = np.zeros(len(merit) + len(passages))
        items = np.flatnonzero(possible)
        if len(items):
            worth[items] = (merit[items] - merit[items].min()) / (np.ptp(merit[items]) or 1.0)
        closed = items[situation.margin[items] <= 0]
        if len(closed):
            overuse = -situation.margin[closed]
            worth[closed] -= OVERUSE * (1 + overuse / (overuse.max() or 1.0))
            shut = np.setdiff1d(passages.of[closed], [ALONE, passage])
            worth[len(merit) + shut] -= OVERUSE
        return worth

    def _kept(self, situation: Situation, given: Integers, possible: Flags) -> Integers | None:
        """What is left of the last shadow test, if all of it can still be given."""
        model, noted = self.model, situation.notes.get("shadow")
        if not isinstance(noted, list) or any(type(item) is not int for item in noted):
            return None
        left = sorted(set(noted) - set(given.tolist()))
        if not (left and left[0] >= 0 and left[-1] < len(possible) and possible[left].all()):
            return None
        whole = np.append(given, left)
        barred = len(whole) > self._lengths[1] or np.isinf(model.prices[model.misses(whole)]).any()
        return None if barred else np.array(left)

    def _serves(self, situation: Situation, rest: Integers) -> bool:
        notes: dict[str, Any] = situation.notes
        theta, closed = notes.get("theta"), notes.get("closed")
        if not (type(theta) is float and type(closed) is int):
            return False
        adaptive = self._design.select not in ("random", "fixed")
        return (
            not (adaptive and abs(situation.theta - theta) > DRIFT * situation.se)
            and notes.get("closing") == situation.closing
            and (situation.margin[rest] <= 0).sum() <= closed
        )

    def _note(self, situation: Situation, rest: Integers) -> None:
        situation.notes.update(
            shadow=rest.tolist(),
            theta=float(situation.theta),
            closed=int((situation.margin[rest] <= 0).sum()),
            closing=situation.closing,
        )

    def _assemble(
        self, situation: Situation, request: Request, kept: Integers | None, sound: bool
    ) -> Integers:
        owing, assembler = self.owing(request.given), self._assembler
        try:
            rest = assembler.complete(request)
        except UndecidedError as error:
            if not sound:
                self._report(error)
            rest = None if sound or owing else assembler.one_more(request, owing)
        if rest is None and sound:
            rest = kept
        if rest is None:
            try:
                rest = assembler.compromise(request, kept) if owing else request.given[:0]
            except UndecidedError as error:
                self._report(error)
                rest = assembler.one_more(request, owing) if kept is None else kept
        self._note(situation, rest)
        return rest

    def _report(self, error: UndecidedError) -> None:
        """Say once for each cause that tests go on without a sound shadow test."""
        if str(error) not in self._reported:
            self._reported.add(str(error))
            notice(f"{error} during a test. Such tests go on, but may miss the blueprint's bounds.")

    def _options(self, rest: Integers, given: Integers, passage: int, merit: Floats) -> Integers:
        """The items of a shadow test that may come next, the best first."""
        model, of = self.model, self.model.passages.of
        if passage != ALONE and passage in of[rest]:
            rest = rest[of[rest] == passage]
        for order in model.orders:
            ranks, groups = order.ranks[rest], of[rest] * order.within_passages
            waiting = (groups[:, None] == groups) & (ranks[:, None] > ranks) & (ranks != UNRANKED)
            rest = rest[~waiting.any(axis=1)]
        if self._design.select == "stratified":
            rest = rest[self._strata[rest] == self._strata[rest].min()]
        if self._early and len(self._shared):
            # Keep near the shares all along, as the test may end at any step.
            counts = self._shared_rows @ model.vector(given)
            excess = (counts >= model.shares[self._shared] * (len(given) + 1)) @ self._shared_rows
            rest = rest[excess[rest] == excess[rest].min()]
        return rest[np.argsort(-merit[rest], kind="stable")]

    def _among_best(
        self, situation: Situation, request: Request, rest: Integers, passage: int, merit: Floats
    ) -> int:
        """One of the best few. Where a shadow test offers too few, the next best adds its own."""
        chance = _chance(situation, _RANK, len(situation.items))
        rank = int(chance.integers(self._design.randomesque))
        found: dict[int, Integers] = {}
        shadow: Integers | None = rest
        while shadow is not None:
            known = len(found)
            for item in self._options(shadow, request.given, passage, merit).tolist():
                found.setdefault(item, shadow)
            if len(found) > rank or len(found) == known:
                break
            worth = request.worth.copy()
            worth[list(found)] -= 1
            try:
                shadow = self._assembler.complete(request._replace(worth=worth))
            except UndecidedError:
                break
        item = list(found)[rank if rank < len(found) else chance.integers(len(found))]
        if found[item] is not rest:
            self._note(situation, found[item])
        return item

    def _pretest(self, situation: Situation, count: int, rest: Integers) -> int | None:
        """A pretest item, if one falls due at this gap between passages."""
        constraints, of = self._constraints, self.model.passages.of
        left = constraints.pretest_items - self._is_pretest[situation.items].sum()
        # The later gaps that the test is sure to reach, even if its longest passages come first.
        sizes = np.unique(np.where(of[rest] == ALONE, -1 - rest, of[rest]), return_counts=True)[1]
        sure = self._lengths[0] - count if self._early else len(rest)
        gaps = (np.cumsum(np.sort(sizes)[::-1]) < sure).sum()
        if _chance(situation, _PRETEST, len(situation.items)).random() * (left + gaps) >= left:
            return None
        taken = set(situation.items.tolist())
        company = taken | set(rest.tolist())
        barred = taken | set(situation.seen)
        barred = barred.union(*(ids for ids in constraints.enemies if not company.isdisjoint(ids)))
        shuffled = _chance(situation, _PRETEST).permutation(constraints.pretests).tolist()
        return next((item for item in shuffled if item not in barred), None)
