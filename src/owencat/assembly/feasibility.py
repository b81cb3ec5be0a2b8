"""Settled before the first examinee: that a test can be built, how long, and how exposed."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from owencat.assembly.model import LENGTH_ROW, Lengths, Model
from owencat.assembly.solver import Program, UndecidedError, relaxation, solve
from owencat.common.arrays import Integers
from owencat.common.errors import FAULTS_SHOWN, InputError

LOOKAHEAD = 30
"""With no limit on length, how many items ahead a shadow test goes."""
_NEARLY_ONE = 1 - 1e-6


class Feasibility:
    """Questions about all the tests that a model allows."""

    def __init__(self, model: Model, first_item: int | None) -> None:
        self._model = model
        self._first: Integers = np.array([] if first_item is None else [first_item], dtype=np.int64)

    def _length(self, lengths: Lengths, worth: float = 0.0) -> int | None:
        """The length of some test: with a negative worth the shortest, and else the longest."""
        model, first = self._model, self._first
        free = model.usable.copy()
        for order in model.orders:
            free &= ~order.behind(first, model.passages.of)
        worths = np.append(np.full(len(free), worth), np.zeros(len(model.passages)))
        length = None
        for items in model.shortlists(np.flatnonzero(free), worths, first, lengths[1]):
            program = model.program(worths, first, model.columns(np.append(items, first)), lengths)
            x = solve(program, 0.0)
            length = None if x is None else round((program.matrix @ x)[LENGTH_ROW])
            if length == lengths[worth > 0]:
                break
        return length

    def lengths(self, asked: Lengths, limited: bool) -> Lengths:
        """The range, within the one asked for, that tests can have. If none, the refusal."""
        try:
            shortest = self._length(asked, -1.0 if asked[0] < asked[1] else 0.0)
            if shortest is None:
                raise self._conflict(asked)
            horizon = asked[1] if limited else min(asked[1], shortest + LOOKAHEAD)
            if shortest == horizon == asked[0]:
                return shortest, shortest
            top = self._length((shortest, horizon), 1.0) or shortest
            # Shares hold exactly only at a given length.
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
        """A program that every test solves, whatever its order, and its variables."""
        model = self._model
        columns = model.columns(np.flatnonzero(model.usable))
        worth = np.zeros(model.matrix.shape[1])
        return model.program(worth, self._first, columns, lengths), columns

    def _conflict(self, lengths: Lengths) -> InputError:
        """Name constraints that cannot all hold, though without any one of them the rest can."""
        model = self._model
        span = " to ".join(map(str, sorted(set(lengths))))
        names = [f"a length of {span} items", *model.names[1:], "first_item"]
        program, _ = self._any_test(lengths)

        def possible(kept: list[int]) -> bool:
            idle = ~np.isin(model.owners, [-1, *kept])
            trial = replace(
                program,
                lower=np.where(idle, -np.inf, program.lower),
                upper=np.where(idle, np.inf, program.upper),
                least=program.least * (len(names) - 1 in kept),
            )
            return solve(trial, 0.0) is not None

        suspects = list(range(len(names)))
        if model.orders and possible(suspects):
            orders = " and ".join(order.name for order in model.orders)
            return InputError(f"blueprint: no test that starts with first_item can follow {orders}")
        size = len(suspects)
        while size > 1:
            size = (size + 1) // 2
            for part in [set(suspects[n : n + size]) for n in range(0, len(suspects), size)]:
                rest = [suspect for suspect in suspects if suspect not in part]
                with suppress(UndecidedError):  # Only proof clears a suspect.
                    suspects = suspects if possible(rest) else rest
        lines = [f"  {names[suspect]}" for suspect in suspects[: 2 * FAULTS_SHOWN]]
        if len(lines) < len(suspects):
            lines.append(f"  and {len(suspects) - len(lines):,} more")
        which = "these together; loosen one" if len(suspects) > 1 else "this"
        heading = f"no test from the {model.usable.sum():,} usable items can meet {which}:"
        return InputError("\n".join([heading, *lines]))

    def unavoidable(self, lengths: Lengths) -> Integers:
        """The items and passages that every test has, by name or because nothing else will do."""
        program, columns = self._any_test(lengths)
        common, x = np.ones(len(columns), dtype=bool), relaxation(program)
        while x is not None and (x[common] < _NEARLY_ONE).any():
            common &= x >= _NEARLY_ONE
            x = relaxation(replace(program, worth=-common.astype(np.float64)))
        return columns[common]

    def lowest_cap(self, lengths: Lengths, cap: float, exempt: Integers) -> float:
        """`cap` if a mixture of tests could keep it, and otherwise the lowest that one could."""
        program, columns = self._any_test(lengths)
        uncapped = np.isin(columns, exempt)

        def possible(share: float) -> bool:
            return relaxation(replace(program, most=np.maximum(uncapped, share))) is not None

        low, high = cap, cap if possible(cap) else 1.0
        while high - low > 1e-4 * high:
            middle = (low + high) / 2
            low, high = (low, middle) if possible(middle) else (middle, high)
        return high
