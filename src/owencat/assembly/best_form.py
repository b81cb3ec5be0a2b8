"""Choose the fixed form that measures best, among those that meet a design's constraints.

With information I(θ) and a prior of SD σ, the error variance at θ is about 1/(I(θ) + 1/σ²). A
solver finds a form that makes the mean of this small. Single items are then exchanged for as long
as that helps. For a population, the exchanges are judged by the expected posterior variance itself,
since information misjudges a short form of steep items.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from owencat.assembly.feasibility import Feasibility
from owencat.assembly.model import Model
from owencat.assembly.passages import ALONE
from owencat.assembly.posterior_variance import Posteriors
from owencat.assembly.rows import build_model
from owencat.assembly.solver import Program, UndecidedError, relaxation, solve
from owencat.cat.bank import Bank, Normal
from owencat.cat.constraints import Constraints
from owencat.cat.curves import information
from owencat.cat.design import Design
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import InputError

_POINTS = np.linspace(-3.5, 3.5, 21)  # in SDs of the population
_SEGMENTS = 24
_TOLERANCE = 0.01
"""The solver's form comes within this share of the least error variance."""
_SHORT, _RESTARTS, _RESTART_POOL, _SHARE_DROPPED = 15, 20, 50, 0.2
_CANDIDATES, _MOST_SWEEPS, _LEAST_GAIN, _ROUNDING = 200, 10, 1e-5, 1e-6


def choose_form(
    bank: Bank, design: Design, population: Normal, cuts: tuple[float, ...]
) -> Integers:
    """The best `max_items` items for the cuts, or else for the population, in the order to give."""
    constraints, length = Constraints.of(bank, design), design.max_items or 0
    if constraints.length < length:
        raise InputError(f"a form of {length:,} items cannot be made of {constraints.length:,}")
    model = build_model(bank, design, constraints, np.zeros(len(bank), dtype=np.int64))
    Feasibility(model, constraints.first_item).lengths((length, length), limited=True)
    first = np.array([] if constraints.first_item is None else [constraints.first_item], np.int64)
    eligible = model.usable & ~model.excluded
    for order in model.orders:
        eligible &= ~order.passed_over(first, model.passages.of)
    thetas = np.array(cuts) if cuts else population.mean + population.sd * _POINTS
    weights = np.ones(len(cuts)) if cuts else np.exp(-(_POINTS**2) / 2)
    gains = information(bank, thetas) * population.sd**2
    sharpest = np.sort(gains[:, eligible])[:, -length:].sum(axis=1).max()
    posteriors = None if cuts else Posteriors.before_answers(bank, population, sharpest)
    search = _Search(model, eligible, first, length, gains, weights / weights.sum())
    try:
        form = search.best(posteriors)
    except UndecidedError as error:
        raise InputError(f"{error}, and built no form; try widening the tightest bounds") from None
    return _in_order(model, form, first)


class _Search:
    """`gains` is each item's information (columns) at each theta, over the population's."""

    def __init__(
        self,
        model: Model,
        eligible: Flags,
        first: Integers,
        length: int,
        gains: Floats,
        weights: Floats,
    ) -> None:
        self._model, self._eligible, self._first, self._length = model, eligible, first, length
        self._gains, self._weights = gains, weights
        self._bounds = model.bounds((length, length))
        self._cells = model.matrix[:, : len(eligible)].tocoo()

    def _program(self, items: Integers) -> tuple[Program, Integers]:
        """Pose the least mean error variance, which is linear in segments of the information."""
        model, count = self._model, len(self._weights)
        columns, lengths = model.columns(np.append(items, self._first)), (self._length,) * 2
        base = model.program(np.zeros(model.matrix.shape[1]), self._first, columns, lengths)
        gains = np.pad(self._gains, ((0, 0), (0, len(model.passages))))[:, columns]
        most = np.sort(gains)[:, -self._length :].sum(axis=1)
        knots = np.geomspace(1, 1 + most, _SEGMENTS + 1, axis=1)
        segments = sparse.block_diag(list(np.diff(knots)[:, None]))
        zeros = np.zeros(count * _SEGMENTS)
        falls = self._weights[:, None] * -np.diff(1 / knots)
        program = replace(
            base,
            objective=np.append(base.objective, falls),
            matrix=sparse.csc_array(sparse.bmat([[base.matrix, None], [gains, -segments]])),
            lower=np.append(base.lower, np.zeros(count)),
            upper=np.append(base.upper, np.full(count, np.inf)),
            x_lower=np.append(base.x_lower, zeros),
            x_upper=np.append(base.x_upper, zeros + 1),
            integer=np.append(base.integer, zeros > 0),
        )
        return program, columns

    def best(self, posteriors: Posteriors | None) -> Integers:
        """The best form that is found, by the posteriors if there are any."""
        form, pool, tolerance = self._start()
        form = self._improved(form, posteriors)
        if posteriors is None or self._model.matrix.shape[0] == 1 or self._length > _SHORT:
            return form
        # Under constraints, a better form may be several exchanges away, as when it has another
        # passage. So the solver starts again without each item in turn, and then without more.
        least, chance = posteriors.after(form).variance, np.random.default_rng(0)
        pool, of = np.union1d(pool[:_RESTART_POOL], form), self._model.passages.of
        pool = np.union1d(
            pool, np.flatnonzero(self._eligible & np.isin(of, of[pool]) & (of != ALONE))
        )
        for turn in range(_RESTARTS):
            kept = pool != form[turn % self._length]
            kept &= (turn < self._length) | (chance.random(len(pool)) > _SHARE_DROPPED)
            with suppress(UndecidedError):
                if (other := self._solved(pool[kept], tolerance)) is not None:
                    other = self._improved(other, posteriors)
                    if (variance := posteriors.after(other).variance) < least:
                        form, least = other, variance
        return form

    def _start(self) -> tuple[Integers, Integers, float]:
        """The solver's form, the items that it chose among (the best first), and its tolerance."""
        items, size = np.flatnonzero(self._eligible), len(self._eligible)
        program, columns = self._program(items)
        if (x := relaxation(program)) is not None:
            # The best form in fractions of items shows which items are worth trying whole.
            used = np.bincount(columns, x[: len(columns)], minlength=size)[:size]
            precision = 1 + self._gains @ used
            worth = (self._weights / precision**2) @ self._gains
            tolerance = _TOLERANCE * float(self._weights @ (1 / precision))
            promising = self._model.shortlists(items, worth, items[:0], 3 * self._length)
            for shortlist in [*promising, items]:
                pool = np.union1d(shortlist, np.flatnonzero(used))
                if (form := self._solved(pool, tolerance)) is not None:
                    return form, pool[np.argsort(-worth[pool])], tolerance
        raise UndecidedError("HiGHS found no items that meet the constraints")

    def _solved(self, pool: Integers, tolerance: float) -> Integers | None:
        if len(np.union1d(pool, self._first)) < self._length:
            return None
        program, columns = self._program(pool)
        if (x := solve(program, tolerance)) is None:
            return None
        return columns[(x[: len(columns)] > 0.5) & (columns < len(self._eligible))]

    def _improved(self, form: Integers, posteriors: Posteriors | None) -> Integers:
        for _ in range(_MOST_SWEEPS):
            if not self._exchange(form, range(self._length), posteriors):
                break
        return form

    def _replacements(self, form: Integers, place: int) -> Integers:
        """The items that could stand at this place without breaking a constraint."""
        (lower, upper), cells, x = self._bounds, self._cells, self._model.vector(form)
        x[form[place]] = 0
        totals = self._model.matrix @ x

        def broken(values: Floats, rows: Integers | slice) -> Flags:
            return (values < lower[rows] - _ROUNDING) | (values > upper[rows] + _ROUNDING)

        without = broken(totals, slice(None))
        more = broken(totals[cells.row] + cells.data, cells.row).astype(float) - without[cells.row]
        left = without.sum() + np.bincount(cells.col, more, len(self._eligible))
        return np.flatnonzero(self._eligible & (left == 0) & (x[: len(left)] == 0))

    def _exchange(self, form: Integers, places: range, others: Posteriors | None) -> bool:
        """Put the best item at each of these places in turn, and say whether any was new.

        `others` are the posteriors after the rest of the form. Halving the places lets most of the
        work on those be shared.
        """
        if len(places) > 1:
            halves = places[: len(places) // 2], places[len(places) // 2 :]
            changed = False
            for own, rest in (halves, halves[::-1]):
                changed |= self._exchange(form, own, others and others.after(form[list(rest)]))
            return changed
        place, held = places[0], form[places[0]]
        if held in self._first:
            return False
        items = self._replacements(form, place)
        precision = 1 + self._gains[:, np.delete(form, place)].sum(axis=1, keepdims=True)
        items = np.append(held, items[items != held])
        variances = self._weights @ (1 / (precision + self._gains[:, items]))
        if others and len(items) > 1:
            items = np.append(held, items[1:][np.argsort(variances[1:])[:_CANDIDATES]])
            variances = others.variance_after_each(items)
        if variances.min() < variances[0] * (1 - _LEAST_GAIN):
            form[place] = items[variances.argmin()]
        return bool(form[place] != held)


def _in_order(model: Model, form: Integers, first: Integers) -> Integers:
    """In the bank's order, except as `first_item`, passages and the blueprint's orders require."""
    of = model.passages.of
    block = np.array([n if of[n] == ALONE else model.passages.members[of[n]][0] for n in form])
    is_first = np.isin(form, first)
    keys = [
        ~np.isin(block, block[is_first]),
        *(order.ranks[form] for order in model.orders if not order.within_passages),
        block,
        ~is_first,
        *(order.ranks[form] for order in model.orders if order.within_passages),
        form,
    ]
    return form[np.lexsort(keys[::-1])]
