"""Settled before the first examinee: that a test can be built, how long, and how exposed."""

from dataclasses import replace

import numpy as np

from owencat.core.arrays import Floats, Integers
from owencat.core.blueprint.model import LENGTH_ROW, Lengths, Model
from owencat.core.blueprint.passages import ALONE
from owencat.core.blueprint.solver import Program, UndecidedError, relaxation, solve
from owencat.core.errors import FAULTS_SHOWN, InputError

LOOKAHEAD = 30
"""With no limit on length, how many items ahead a shadow test goes."""


class Feasibility:
    """Questions about all the tests that a model allows."""

    def __init__(self, model: Model, first_item: int | None) -> None:
        self._model = model
        self._first: Integers = np.array([] if first_item is None else [first_item], dtype=np.int64)

    def _program(self, lengths: Lengths, worth: float = 0.0, ordered: bool = True) -> Program:
        model, first = self._model, self._first
        free = model.usable.copy()
        for order in model.orders if ordered else ():
            free &= ~order.behind(first, model.passages.of)
        worths = np.append(np.full(len(free), worth), np.zeros(len(model.passages)))
        items = model.contenders(np.flatnonzero(free), worths, lengths[1])
        return model.program(worths, first, model.columns(np.append(items, first)), lengths)

    def _length(self, lengths: Lengths, worth: float = 0.0) -> int | None:
        program = self._program(lengths, worth)
        x = solve(program, 0.0)
        return None if x is None else round((program.matrix @ x)[LENGTH_ROW])

    def lengths(self, asked: Lengths, limited: bool) -> Lengths:
        """The range, within the one asked for, that tests can have. If none, the refusal."""
        try:
            shortest = self._length(asked, -1.0)
            if shortest is None:
                raise self._conflict(asked)
            longest = shortest if asked[0] == asked[1] else self._length(asked, 1.0) or shortest
            top = longest if limited else min(longest, shortest + LOOKAHEAD)
            # Shares hold exactly only at a given length.
            for length in range(top, shortest - 1, -1):
                if self._length((length, length)):
                    return shortest, length if limited else longest
            raise self._conflict((top, top))
        except UndecidedError:
            raise InputError(
                "blueprint: the solver could neither build a test nor show that there is none; "
                "widen the tightest bounds, such as a Sum that must be exact"
            ) from None

    def _conflict(self, lengths: Lengths) -> InputError:
        """Name constraints that cannot all hold, though without any one of them the rest can."""
        model = self._model
        span = " to ".join(map(str, sorted(set(lengths))))
        names = [f"a length of {span} items", *model.names[1:], "first_item"]
        program = self._program((lengths[0], len(model.usable)), ordered=False)
        lower, upper = model.bounds(lengths)

        def possible(kept: list[int]) -> bool:
            idle = ~np.isin(model.owners, [-1, *kept])
            trial = replace(
                program,
                lower=np.where(idle, -np.inf, lower),
                upper=np.where(idle, np.inf, upper),
                least=program.least * (len(names) - 1 in kept),
            )
            return solve(trial, 0.0) is not None

        suspects = list(range(len(names)))
        if possible(suspects):
            orders = " and ".join(order.name for order in model.orders)
            return InputError(f"blueprint: no test that starts with first_item can follow {orders}")
        size = len(suspects)
        while size > 1:
            size = (size + 1) // 2
            for part in [set(suspects[n : n + size]) for n in range(0, len(suspects), size)]:
                rest = [suspect for suspect in suspects if suspect not in part]
                suspects = suspects if possible(rest) else rest
        lines = [f"  {names[suspect]}" for suspect in suspects[: 2 * FAULTS_SHOWN]]
        if len(lines) < len(suspects):
            lines.append(f"  and {len(suspects) - len(lines):,} more")
        which = "these together; loosen one" if len(suspects) > 1 else "this"
        heading = f"no test from the {model.usable.sum():,} usable items can meet {which}:"
        return InputError("\n".join([heading, *lines]))

    def lowest_cap(self, lengths: Lengths, cap: float) -> float:
        """`cap` if a mixture of tests could keep it, and otherwise the lowest that one could.

        What the design puts in every test by name is exempt, and so is its passage.
        """
        model, size = self._model, len(self._model.usable)
        of = model.passages.of
        exempt = np.maximum(model.included, model.vector(np.flatnonzero(model.included[:size])))
        exempt[:size] = np.where(of == ALONE, exempt[:size], exempt[size + of])
        columns = model.columns(np.flatnonzero(model.usable))
        program = model.program(np.zeros(len(exempt)), self._first, columns, lengths)

        def possible(share: float) -> bool:
            most: Floats = np.maximum(exempt[columns], share)
            return relaxation(replace(program, most=most)) is not None

        low, high = cap, cap if possible(cap) else 1.0
        while high - low > 1e-4 * high:
            middle = (low + high) / 2
            low, high = (low, middle) if possible(middle) else (middle, high)
        return high
