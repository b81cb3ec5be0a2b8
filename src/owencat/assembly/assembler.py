"""Assemble a shadow test: the best whole test that contains the items given so far."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from owencat.assembly.feasibility import LOOKAHEAD
from owencat.assembly.model import Lengths, Model
from owencat.assembly.solver import Program, UndecidedError, solve
from owencat.common.arrays import Flags, Floats, Integers

TOLERANCE = 0.02
"""The new items of a shadow test come within this share of the best possible objective."""
EXPOSURE_PENALTY = 10.0
"""The penalty on an item that exposure control has closed. The best item's value is 1."""
_VIOLATION_PENALTY = 1000.0
_CACHED_STEPS = 8
_MOST_CACHED = 4096


class Request(NamedTuple):
    """Everything that a shadow test depends on."""

    given: Integers
    eligible: Flags
    """The items that may be added."""
    out_of_order: Flags
    """The items that could be added only by breaking the blueprint's order."""
    objective: Floats
    """The value of each item and then each passage. The shadow test maximises their sum."""
    closing: bool
    """Whether the shortest test is wanted."""


class Assembler:
    """Builds shadow tests, or raises `UndecidedError` if the solver fails.

    Threads can share one.
    """

    def __init__(self, model: Model, lengths: Lengths, limited: bool) -> None:
        self._model, self._lengths, self._limited = model, lengths, limited
        self._cache: dict[bytes, Integers | None] = {}

    def _length_range(self, request: Request) -> Lengths:
        """The range of lengths that the shadow test may have."""
        shortest, longest = self._lengths
        count = len(request.given)
        top = longest if self._limited else min(longest, max(shortest, count) + LOOKAHEAD)
        return max(shortest, count + 1), top

    def complete(self, request: Request) -> Integers | None:
        """Find the items to add so that every constraint holds, or None if that is impossible."""
        if len(request.given) > _CACHED_STEPS:
            return self._complete(request)
        # Many people's tests begin alike, so early shadow tests are cached. The key is the whole
        # request, so the cache changes no result.
        key = hashlib.blake2b(b"".join(np.asarray(part).tobytes() for part in request)).digest()
        if key in self._cache:
            return self._cache[key]
        added = self._complete(request)
        if len(self._cache) < _MOST_CACHED:
            self._cache[key] = added
        return added

    def _complete(self, request: Request) -> Integers | None:
        shortest, longest = span = self._length_range(request)
        lengths = range(shortest, longest + 1)
        undecided = None
        for tried, length in enumerate(sorted(lengths, reverse=not request.closing)):
            # If the first length fails, one solve over the whole range may rule out all the others.
            with suppress(UndecidedError):
                if tried == 1 and self._solve(request, span) is None:
                    return None
            try:
                added = self._solve(request, (length, length))
            except UndecidedError as error:
                added, undecided = None, error
            if added is not None and self._model.is_met_by(np.append(request.given, added)):
                return added
        if undecided:
            raise undecided
        return None

    def compromise(self, request: Request, last: Integers | None) -> Integers:
        """Find the items to add so that the constraints are missed by as little as possible.

        If the `last` compromise can still be given, a new one need only miss by no more.
        """
        model, given = self._model, request.given
        objective, longest = request.objective.copy(), self._length_range(request)[1]
        objective[np.flatnonzero(request.out_of_order)] -= _VIOLATION_PENALTY
        if request.closing:
            objective[: len(request.eligible)] -= 4 * EXPOSURE_PENALTY
        possible = request.eligible | request.out_of_order
        loose = request._replace(eligible=possible, objective=objective)
        lengths = (len(given) if request.closing else longest, longest)
        if last is None:
            penalties = model.penalties * _VIOLATION_PENALTY
            added = self._solve(loose, lengths, lambda program: program.elastic(penalties))
            return given[:0] if added is None else added
        totals = model.matrix @ model.vector(np.append(given, last))
        added = self._solve(loose, lengths, lambda program: program.widened_to(totals))
        return last if added is None else added

    def greedy_item(self, request: Request, owing: bool) -> Integers:
        """Choose, without the solver, the item that brings the test nearest to its bounds.

        The item never breaks a hard constraint, and breaks a soft one only if the test does not
        meet the blueprint yet (`owing`). The result is empty if there is no such item.
        """
        model, given = self._model, request.given
        length = len(given) + 1
        if length > self._length_range(request)[1]:
            return given[:0]
        aim = max(length, self._lengths[0])
        lower, upper = model.bounds((aim, aim))
        soft = np.isfinite(model.penalties) & owing

        def cost(item: int) -> float:
            totals = model.matrix @ model.vector(np.append(given, item))
            gaps = np.abs(totals - np.clip(totals, lower, upper))
            if model.violations(np.append(given, item))[~soft].any():
                return np.inf
            penalty = _VIOLATION_PENALTY * model.penalties[soft] @ gaps[soft]
            return float(penalty - request.objective[item])

        eligible = np.flatnonzero(request.eligible)
        items = next(model.shortlists(eligible, request.objective, given, length))
        costs = np.array([cost(item) for item in items])
        return items[[costs.argmin()]] if np.isfinite(costs).any() else items[:0]

    def _solve(
        self,
        request: Request,
        lengths: Lengths,
        loosened: Callable[[Program], Program] = lambda program: program,
    ) -> Integers | None:
        model, given, eligible = self._model, request.given, np.flatnonzero(request.eligible)
        undecided = None
        for items in model.shortlists(eligible, request.objective, given, lengths[1]):
            if not len(items):
                break
            columns = model.columns(np.append(given, items))
            program = loosened(model.program(request.objective, given, columns, lengths))
            try:
                x, undecided = solve(program, TOLERANCE), None
            except UndecidedError as error:
                x, undecided = None, error
            if x is not None:
                return np.intersect1d(columns[x[: len(columns)] > 0.5], items)
        if undecided:
            raise undecided
        return None
