"""One person's test, a step at a time."""

from __future__ import annotations

import copy
import json
import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pydantic_core

from owencat._jit.structs import Table
from owencat.cat import records
from owencat.cat.bank import Bank
from owencat.cat.chooser import Chooser, Situation, Standing
from owencat.cat.design import Design
from owencat.cat.engine import Engine, groups
from owencat.cat.exposure import Ledger
from owencat.cat.joint.results import JointResult, result_of_prior
from owencat.cat.prediction import Prediction, predict_total
from owencat.cat.records import GOING, NONE, Job, Outcome
from owencat.cat.results import Result, Step
from owencat.cat.saved import FORMAT, MOST_CHARACTERS, Saved, Start
from owencat.cat.stopping import REASONS
from owencat.common.argument_types import Label, Real
from owencat.common.arrays import Floats, Integers
from owencat.common.errors import InputError


class Item(NamedTuple):
    """An item to give."""

    id: str
    """The item's name in the bank."""
    place: int
    """Its place in the bank, from 0."""
    bank: Bank
    """The bank that it comes from."""

    @property
    def categories(self) -> int:
        """Its scores run from 0 to one less than this."""
        return int(self.bank.categories[self.place])

    @property
    def attributes(self) -> dict[str, str]:
        """The bank's other columns."""
        return {name: values[self.place] for name, values in self.bank.attributes.items()}

    def __repr__(self) -> str:
        return f"Item({self.id!r})"


class Attempt:
    """A test in progress. Get one from `AdaptiveTest.start` or `AdaptiveTest.resume`.

    A call that raises leaves the attempt as it was. Threads that share one take turns.
    """

    def __init__(self, engine: Engine, start: Start, ledger: Ledger | None) -> None:
        self._engine, self._start, self._ledger = engine, start, ledger
        self._lock = threading.RLock()
        self._outcome = Outcome()
        self._path = Table(records.Step, 32)
        self._room = len(self._path)
        self._pending: Item | None = None
        self._stop = GOING
        self._notes: dict[str, Any] = {}
        self._job = Job(
            mode=records.LIVE,
            seed=start.seed,
            first=start.examinee,
            count=1,
            priors=start.figures,
            outcomes=self._outcome,
            trace=self._path,
            trace_stride=1,
            pending=NONE,
        )
        if dimensions := engine.bank.dimensions:
            self._job.by_dimension = Table(Outcome, len(dimensions))
        self._probabilities = np.empty(engine.compiled.cut_count + 1)
        if engine.compiled.cut_count:
            self._job.set(probabilities=self._probabilities)
        self._seen = [engine.bank.index_of(name) for name in start.seen]
        if self._seen:
            self._job.set(has_seen=True, seen=groups([self._seen]))

    @classmethod
    def begin(cls, engine: Engine, start: Start, ledger: Ledger | None) -> Attempt:
        """A new attempt, with its first item chosen."""
        attempt = cls(engine, start, ledger)
        if ledger is not None:
            ledger.examinees += 1
        attempt._step(NONE)
        return attempt

    def next_item(self) -> Item | None:
        """The item to give now, or None when the test is over. Asking again gives the same."""
        return self._pending

    def answer(self, item: Label | Item, score: Real | np.bool_) -> None:
        """Record the score on the current item: 0 or 1, or a category from 0."""
        with self._lock:
            pending = self._current(item)
            valid = type(score) is int or isinstance(score, int | float | np.number | np.bool_)
            if not (valid and (score == 0 or score == 1 or score in range(pending.categories))):
                top = pending.categories - 1
                raise InputError(
                    f"item {pending.id!r} takes a whole score from 0 to {top}, not {score!r}"
                )
            self._step(int(score))

    def skip(self, item: Label | Item) -> None:
        """Pass over the current item. It is not scored, does not count, and will not come back."""
        with self._lock:
            self._current(item)
            self._step(NONE)

    def end(self) -> None:
        """Stop now, as when time is up, and score the answers so far."""
        with self._lock:
            if self._pending is not None:
                self._pending, self._stop, self._job.pending = None, records.ENDED, NONE

    @property
    def finished(self) -> bool:
        """Whether the test is over."""
        return self._pending is None

    def outcome(self) -> tuple[Any, ...]:
        """The kernel's record of the score so far, field by field."""
        job = self._job
        with self._lock:
            pending = job.pending
            job.set(peeking=True, pending=NONE, ending=self._stop)
            try:
                self._engine.run(job)
            finally:
                job.set(peeking=False, pending=pending, ending=GOING)
            return tuple(getattr(self._outcome, name) for name in Outcome.field_types)

    @property
    def result(self) -> Result:
        """The score; while the test goes on, the score so far."""
        with self._lock:
            self.outcome()
            if self._outcome.items or self.finished:
                return self._last_result()
        return result_of_prior(self._engine.bank, self.design, self._start.figures[..., :2])

    @property
    def design(self) -> Design:
        """That of the test."""
        return self._engine.design

    def _last_result(self) -> Result:
        """From what the kernel last wrote."""
        bank, design, probabilities = self._engine.bank, self.design, None
        if design.cuts and self._outcome.items:
            probabilities = tuple(self._probabilities.tolist())
        result = Result.of(design, self._outcome, probabilities)
        if bank.dimensions:
            return JointResult.of_all(bank, design, result, self._job.by_dimension)
        return result

    def outcomes_by_dimension(self) -> np.ndarray:
        """With several abilities: the kernel's record for each, as of the last `outcome`."""
        return self._job.by_dimension.columns

    def predict_total(self) -> Prediction:
        """The total score that the person would get on every item of the bank."""
        if self._engine.bank.dimensions:
            raise InputError("a total is predicted from one ability, and this bank has several")
        path = self.path
        answered = path[np.isin(path["item"], self.scored_items())]
        mean, sd, _ = self._start.figures.tolist()
        return predict_total(self._engine.bank, answered["item"], answered["response"], (mean, sd))

    @property
    def trace(self) -> list[Step]:
        """The steps so far."""
        return [
            Step(number, item, response, mean, math.sqrt(variance))
            for number, (item, response, mean, variance) in enumerate(self._steps(), 1)
        ]

    @property
    def path(self) -> np.ndarray:
        """The steps so far as a structured array: item, response, mean, variance."""
        with self._lock:
            return self._path.columns[: self._job.steps].copy()

    def __repr__(self) -> str:
        return f"Attempt({self._job.steps} steps, {'finished' if self.finished else 'going on'})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Attempt.from_json, (self._engine, self.to_json(), self._ledger)

    def __deepcopy__(self, memo: object) -> Attempt:
        """The copy goes on by itself, under the same test."""
        return copy.copy(self)

    def _current(self, item: object) -> Item:
        pending = self._pending
        if pending is None:
            raise InputError("the test is over, so it takes no more answers")
        if item != pending.id and (item.id if isinstance(item, Item) else str(item)) != pending.id:
            raise InputError(f"the current item is {pending.id!r}, not {item!r}")
        return pending

    def _make_room(self, steps: int) -> None:
        path = Table(records.Step, 2 * steps)
        path.columns[: self._room] = self._path.columns
        self._job.trace = self._path = path
        self._room = len(path)

    def _run(self) -> None:
        ledger = self._ledger
        self._engine.run(self._job, ledger, max(ledger.examinees - 1, 0) if ledger else 0)

    def _step(self, response: int) -> None:
        job, engine = self._job, self._engine
        if job.steps == self._room:
            self._make_room(self._room)
        job.response = response
        if engine.design.stop:
            job.is_told_to_stop = self._asks_to_stop(engine.design.stop)
        if engine.chooser is None:
            self._run()
        else:
            self._step_with_chooser(engine.chooser)
        place = job.pending
        if place == NONE:
            self._pending, self._stop = None, self._outcome.stop
            return
        self._pending = Item(engine.bank.id_of(place), place, engine.bank)
        if self._ledger is not None:
            self._ledger.loads[place] += 1

    def _asks_to_stop(self, rule: Callable[[Standing], object]) -> bool:
        """What the user's rule says of the answers so far, with the one that is being given."""
        job, roles = self._job, self._engine.roles.columns
        steps, pending = job.steps, job.pending
        job.peeking = True
        try:
            self._engine.run(job)
        finally:
            job.peeking = False
        if self._outcome.items < self.design.min_items:
            return False
        path = self._path.columns[: steps + (pending != NONE)]
        path = path[(path["response"] != NONE) & ~roles["pretest"][path["item"]]]
        given, result = (path["item"], path["response"]), self._last_result()
        return bool(
            rule(Standing(self._engine.bank, result.theta, result.se, *given, result.probabilities))
        )

    def _step_with_chooser(self, chooser: Chooser) -> None:
        """The compiled step records and decides whether to stop; the chooser picks."""
        job, bank = self._job, self._engine.bank
        steps, pending = job.steps, job.pending
        criteria, margin = np.empty(len(bank)), np.zeros(len(bank))
        self._path.columns[steps] = (pending, job.response, 0.0, 0.0)
        try:
            owing = chooser.owing(self.scored_items(steps + (pending != NONE)))
            running = np.empty((len(bank.dimensions), 2))
            job.set(criteria=criteria, margins=margin, running=running, owing=False)
            reason = GOING
            if owing and not self._engine.design.fixed_length:
                # A trial step shows whether the test would stop, if nothing were owed.
                self._run()
                reason = self._outcome.stop
                job.set(steps=steps, pending=pending)
            job.owing = owing
            self._run()
            if job.pending != NONE or self._outcome.stop != GOING:
                return
            path, start, notes = self.path, self._start, copy.deepcopy(self._notes)
            theta: float | Floats
            se: float | Floats
            if bank.dimensions:
                theta, se = running.T
            elif len(path):
                theta, se = float(path["mean"][-1]), math.sqrt(path["variance"][-1])
            else:
                _, se, theta = start.figures.tolist()
            given = (path["item"], path["response"])
            seed = (start.seed, start.examinee)
            closing = reason not in (GOING, records.EXHAUSTED)
            item = chooser.choose(
                Situation(
                    bank, theta, se, *given, criteria, margin, seed, notes, self._seen, closing
                )
            )
        except BaseException:
            job.set(steps=steps, pending=pending)
            raise
        self._notes = notes
        if item is None:
            self._outcome.stop = reason if closing else records.EXHAUSTED
        else:
            job.pending = item

    def scored_items(self, steps: int | None = None) -> Integers:
        """The places of the items that count: answered, and not pretest."""
        path = self._path.columns[: self._job.steps if steps is None else steps]
        items: Integers = path["item"][path["response"] != NONE]
        return np.asarray(items[~self._engine.roles.columns["pretest"][items]])

    def _steps(self) -> list[tuple[str, int | None, float, float]]:
        name = self._engine.bank.id_of
        return [
            (name(item), None if response == NONE else response, mean, variance)
            for item, response, mean, variance in self.path.tolist()
        ]

    def to_json(self) -> str:
        """The whole state, for `AdaptiveTest.resume`. Keep it from the examinee."""
        start = self._start
        with self._lock:
            state = {
                "format": FORMAT,
                "test": self._engine.fingerprint,
                **{name: getattr(start, name) for name in Start.model_fields},
                "steps": self._steps(),
                "pending": self._pending and self._pending.id,
                "stop": REASONS[self._stop],
                "notes": self._notes,
            }
        if self._notes:  # Only `json` refuses what would come back as another type, such as a set.
            return json.dumps(state, separators=(",", ":"))
        return pydantic_core.to_json(state).decode()

    @classmethod
    def from_json(cls, engine: Engine, text: str | bytes, ledger: Ledger | None) -> Attempt:
        """The attempt that `to_json` saved."""
        if not isinstance(text, str | bytes) or len(text) > MOST_CHARACTERS:
            raise InputError("saved attempt: expected the text that Attempt.to_json() gave")
        saved, bank = Saved.of_json(text, "saved attempt"), engine.bank
        if saved.test != engine.fingerprint:
            changed = (
                "design, or other item attributes"
                if saved.test.startswith(bank.fingerprint)
                else "bank"
            )
            raise InputError(
                f"saved attempt: it began under another {changed}; resume it with that"
            )
        if not saved.fits(bank):
            raise InputError("saved attempt: it is damaged; its prior is not for these abilities")
        attempt = cls(engine, saved, ledger)
        steps = [
            (bank.index_of(item), NONE if response is None else response, mean, variance)
            for item, response, mean, variance in saved.steps
        ]
        pending = NONE if saved.pending is None else bank.index_of(saved.pending)
        sound = (
            saved.stop in REASONS
            and (saved.stop is None) != (pending == NONE)
            and len({pending, *(step[0] for step in steps)}) == len(steps) + 1
            and all(
                NONE <= step[1] <= 1 or 0 < step[1] < bank.categories[step[0]] for step in steps
            )
        )
        if sound:
            if len(steps) > attempt._room:
                attempt._make_room(len(steps))
            attempt._path.columns[: len(steps)] = steps
            attempt._job.set(steps=len(steps), pending=pending)
            # The kernels have room for max_items scores and no more.
            to_score = pending != NONE and not engine.roles.columns["pretest"][pending]
            spare = engine.compiled.max_items - to_score
            sound = len(steps) <= spare or len(attempt.scored_items()) <= spare
        if not sound:
            raise InputError("saved attempt: it is damaged; no test could have taken these steps")
        attempt._stop, attempt._notes = REASONS.index(saved.stop), saved.notes
        if saved.pending is not None:
            attempt._pending = Item(saved.pending, pending, bank)
        return attempt
