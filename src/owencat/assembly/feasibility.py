"""Checks before the first examinee: whether a test exists, its lengths, and its exposure."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from owencat.assembly.model import LENGTH_ROW, Lengths, Model
from owencat.assembly.solver import Program, UndecidedError, relaxation, solve
from owencat.common.arrays import Integers
from owencat.common.errors import FAULTS_SHOWN, InputError

LOOKAHEAD = 30
"""How many items a shadow test looks ahead when there is no limit on length."""
_NEARLY_ONE = 1 - 1e-6


class Feasibility:
    """Questions about all the tests that a model allows."""

    def __init__(self, model: Model, first_item: int | None) -> None:
        self._model = model
        self._first: Integers = np.array([] if first_item is None else [first_item], dtype=np.int64)

    def _length(self, lengths: Lengths, item_value: float = 0.0) -> int | None:
        """Find the length of a test that meets the model, or None if there is no such test.

        A negative `item_value` finds the shortest test, a positive one the longest, and 0 any test.
        """
        model, first = self._model, self._first
        eligible = model.usable.copy()
        eligible[first] = False  # It is in every test, and must not take a place on a shortlist.
        for order in model.orders:
            eligible &= ~order.passed_over(first, model.passages.of)
        objective = np.append(np.full(len(eligible), item_value), np.zeros(len(model.passages)))
        length = None
        for items in model.shortlists(np.flatnonzero(eligible), objective, first, lengths[1]):
            columns = model.columns(np.append(items, first))
            program = model.program(objective, first, columns, lengths)
            x = solve(program, 0.0)
            length = None if x is None else round((program.matrix @ x)[LENGTH_ROW])
            if length == (lengths[1] if item_value > 0 else lengths[0]):
                break
        return length

    def lengths(self, asked: Lengths, limited: bool) -> Lengths:
        """Narrow the range of lengths to what the constraints allow, or refuse if none fits."""
        try:
            shortest = self._length(asked, -1.0 if asked[0] < asked[1] else 0.0)
            if shortest is None:
                raise self._conflict(asked)
            horizon = asked[1] if limited else min(asked[1], shortest + LOOKAHEAD)
            if shortest == horizon == asked[0]:
                return shortest, shortest
            top = self._length((shortest, horizon), 1.0) or shortest
            # A share's bounds depend on the length, so each length has to be tried by itself.
            for length in range(top, shortest - 1, -1):
                if self._length((length, length)):
                    return shortest, length if limited else asked[1]
            raise self._conflict((top, top))
        except UndecidedError as error:
            raise InputError(
                f"blueprint: {error}, and so neither built a test nor showed that there is none; "
                "try widening the tightest bounds, such as a Sum that must be exact"
            ) from None

    def _any_test(self, lengths: Lengths) -> tuple[Program, Integers]:
        """Build a program whose solutions are all the tests, in any order, and list its columns."""
        model = self._model
        columns = model.columns(np.flatnonzero(model.usable))
        objective = np.zeros(model.matrix.shape[1])
        return model.program(objective, self._first, columns, lengths), columns

    def _conflict(self, lengths: Lengths) -> InputError:
        """Name a set of constraints that cannot all hold, though any smaller part of it can."""
        model = self._model
        span = " to ".join(map(str, sorted(set(lengths))))
        names = [f"a length of {span} items", *model.names[1:], "first_item"]
        program, _ = self._any_test(lengths)

        def possible(kept: list[int]) -> bool:
            dropped = ~np.isin(model.constraint_of_row, [-1, *kept])
            trial = replace(
                program,
                lower=np.where(dropped, -np.inf, program.lower),
                upper=np.where(dropped, np.inf, program.upper),
                x_lower=program.x_lower * (len(names) - 1 in kept),  # The last name is first_item.
            )
            return solve(trial, 0.0) is not None

        conflicting = list(range(len(names)))
        if model.orders and possible(conflicting):
            orders = " and ".join(order.name for order in model.orders)
            return InputError(f"blueprint: no test that starts with first_item can follow {orders}")
        size = len(conflicting)
        while size > 1:
            size = (size + 1) // 2
            for part in [set(conflicting[n : n + size]) for n in range(0, len(conflicting), size)]:
                rest = [constraint for constraint in conflicting if constraint not in part]
                # A constraint stays in the list unless the solver proves that it is not needed.
                with suppress(UndecidedError):
                    conflicting = conflicting if possible(rest) else rest
        lines = [f"  {names[constraint]}" for constraint in conflicting[: 2 * FAULTS_SHOWN]]
        if len(lines) < len(conflicting):
            lines.append(f"  and {len(conflicting) - len(lines):,} more")
        which = "these together; loosen one" if len(conflicting) > 1 else "this"
        heading = f"no test from the {model.usable.sum():,} usable items can meet {which}:"
        return InputError("\n".join([heading, *lines]))

    def unavoidable(self, lengths: Lengths) -> Integers:
        """The items and passages that every test must have, whether or not they are named."""
        program, columns = self._any_test(lengths)
        common, x = np.ones(len(columns), dtype=bool), relaxation(program)
        while x is not None and (x[common] < _NEARLY_ONE).any():
            common &= x >= _NEARLY_ONE
            x = relaxation(replace(program, objective=-common.astype(np.float64)))
        return columns[common]

    def lowest_cap(self, lengths: Lengths, cap: float, exempt: Integers) -> float:
        """Return `cap` if some mixture of tests can keep it, and otherwise the lowest cap that can
        be kept."""
        program, columns = self._any_test(lengths)
        uncapped = np.isin(columns, exempt)

        def possible(share: float) -> bool:
            return relaxation(replace(program, x_upper=np.maximum(uncapped, share))) is not None

        low, high = cap, cap if possible(cap) else 1.0
        while high - low > 1e-4 * high:
            middle = (low + high) / 2
            low, high = (low, middle) if possible(middle) else (middle, high)
        return high
