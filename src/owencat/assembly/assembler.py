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
"""A shadow test's new items are worth within this share of the best possible."""
OVERUSE = 10.0
"""What an item loses when exposure control closes it. The best item is worth 1."""
_VIOLATION = 1000.0
_REMEMBERED_STEPS = 8
_MOST_REMEMBERED = 4096


class Request(NamedTuple):
    """All that a shadow test depends on."""

    given: Integers
    free: Flags
    """The items that may be added."""
    late: Flags
    """Those that could be, but only out of order."""
    worth: Floats
    """Of each item and then each passage."""
    closing: bool
    """Whether the shortest test is wanted."""


class Assembler:
    """Builds shadow tests, or raises `UndecidedError` if the solver fails.

    Threads can share one.
    """

    def __init__(self, model: Model, lengths: Lengths, limited: bool) -> None:
        self._model, self._lengths, self._limited = model, lengths, limited
        self._remembered: dict[bytes, Integers | None] = {}

    def _span(self, request: Request) -> Lengths:
        shortest, longest = self._lengths
        count = len(request.given)
        top = longest if self._limited else min(longest, max(shortest, count) + LOOKAHEAD)
        return max(shortest, count + 1), top

    def complete(self, request: Request) -> Integers | None:
        """The items to add so that every constraint holds, or None if there are none."""
        if len(request.given) > _REMEMBERED_STEPS:
            return self._complete(request)
        # People start alike. The key is the whole request, so remembering changes no result.
        key = hashlib.blake2b(b"".join(np.asarray(part).tobytes() for part in request)).digest()
        if key in self._remembered:
            return self._remembered[key]
        added = self._complete(request)
        if len(self._remembered) < _MOST_REMEMBERED:
            self._remembered[key] = added
        return added

    def _complete(self, request: Request) -> Integers | None:
        shortest, longest = span = self._span(request)
        lengths = range(shortest, longest + 1)
        doubt = None
        for tried, length in enumerate(sorted(lengths, reverse=not request.closing)):
            with suppress(UndecidedError):
                if tried == 1 and self._solve(request, span) is None:
                    return None
            try:
                added = self._solve(request, (length, length))
            except UndecidedError as error:
                added, doubt = None, error
            if added is not None and self._model.kept_by(np.append(request.given, added)):
                return added
        if doubt:
            raise doubt
        return None

    def compromise(self, request: Request, last: Integers | None) -> Integers:
        """The items to add so that the constraints are missed by as little as can be.

        If the `last` compromise can still be given, a new one need only miss by no more.
        """
        model, given = self._model, request.given
        worth, longest = request.worth.copy(), self._span(request)[1]
        worth[np.flatnonzero(request.late)] -= _VIOLATION
        if request.closing:
            worth[: len(request.free)] -= 4 * OVERUSE
        loose = request._replace(free=request.free | request.late, worth=worth)
        lengths = (len(given) if request.closing else longest, longest)
        if last is None:
            prices = model.prices * _VIOLATION
            added = self._solve(loose, lengths, lambda program: program.elastic(prices))
            return given[:0] if added is None else added
        totals = model.matrix @ model.vector(np.append(given, last))
        added = self._solve(loose, lengths, lambda program: program.admitting(totals))
        return last if added is None else added

    def one_more(self, request: Request, owing: bool) -> Integers:
        """Without the solver: the item, if any, that brings the test nearest to its bounds.

        It breaks no row that may never be missed, and none at all unless the test is `owing`.
        """
        model, given = self._model, request.given
        length = len(given) + 1
        if length > self._span(request)[1]:
            return given[:0]
        aim = max(length, self._lengths[0])
        lower, upper = model.bounds((aim, aim))
        soft = np.isfinite(model.prices) & owing

        def cost(item: int) -> float:
            totals = model.matrix @ model.vector(np.append(given, item))
            gaps = np.abs(totals - np.clip(totals, lower, upper))
            if model.misses(np.append(given, item))[~soft].any():
                return np.inf
            return float(_VIOLATION * model.prices[soft] @ gaps[soft] - request.worth[item])

        items = next(model.shortlists(np.flatnonzero(request.free), request.worth, given, length))
        costs = np.array([cost(item) for item in items])
        return items[np.argsort(costs, kind="stable")[: int(np.isfinite(costs).any())]]

    def _solve(
        self,
        request: Request,
        lengths: Lengths,
        loosened: Callable[[Program], Program] = lambda program: program,
    ) -> Integers | None:
        model, given, free = self._model, request.given, np.flatnonzero(request.free)
        doubt = None
        for items in model.shortlists(free, request.worth, given, lengths[1]):
            if not len(items):
                break
            columns = model.columns(np.append(given, items))
            program = loosened(model.program(request.worth, given, columns, lengths))
            try:
                x, doubt = solve(program, TOLERANCE), None
            except UndecidedError as error:
                x, doubt = None, error
            if x is not None:
                return np.intersect1d(columns[x[: len(columns)] > 0.5], items)
        if doubt:
            raise doubt
        return None
