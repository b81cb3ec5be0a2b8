"""Turn a blueprint, and the design's other constraints, into one model."""

import math
import re
from typing import NamedTuple

import numpy as np
from scipy import sparse

from owencat.assembly.attributes import Attributes
from owencat.assembly.conditions import bare_name, matching
from owencat.assembly.model import UNRANKED, Measure, Model, Order
from owencat.assembly.passages import ALONE, find_passages, no_passages
from owencat.cat.bank import Bank
from owencat.cat.chooser import Limits, Target
from owencat.cat.constraints import Constraints
from owencat.cat.design import Design
from owencat.cat.requirement import LARGEST_NUMBER, Requirement
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.display import int_if_whole
from owencat.common.errors import InputError, refuse

HARD = math.inf
_LENGTH_PENALTY = 20.0  # A test that cannot meet its blueprint should still have the right length.
_SUMMED = re.compile(r"([^,\[]+)(?:,(.*)|\[(.*)\]\s*)?", re.DOTALL)


class _Row(NamedTuple):
    columns: Integers
    weights: Floats
    lower: float
    upper: float
    share: float
    penalty: float
    constraint: int


def build_model(bank: Bank, design: Design, constraints: Constraints, strata: Integers) -> Model:
    """Build the model of a design. Every fault in its blueprint is reported at once."""
    builder = _Builder(bank, design, constraints)
    faults = []
    for requirement in design.blueprint:
        try:
            builder.require(requirement)
        except InputError as error:
            faults.append(f"{requirement.label}: {error}")
    refuse("blueprint", faults)
    builder.add_passages()
    builder.add_options(strata)
    return builder.model()


class _Builder:
    def __init__(self, bank: Bank, design: Design, constraints: Constraints) -> None:
        self._design, self._constraints, self._size = design, constraints, len(bank)
        ids = {"ID": np.array(bank.ids, dtype=object)}
        self._items = Attributes("item", len(bank), bank.attributes | ids)
        self._passages = find_passages(self._items, design)
        self._width = len(bank) + len(self._passages)
        self._excluded: Flags = np.zeros(len(bank), dtype=bool)
        self._rows: list[_Row] = []
        self._names = ["the test's length"]
        self._targets: list[tuple[Target, Measure]] = []
        self._orders: dict[str, Order] = {}
        self._enemies: list[list[int]] = []
        self._add(np.arange(len(bank)), share=1.0, penalty=_LENGTH_PENALTY)

    def _add(
        self,
        columns: Integers,
        lower: float = -math.inf,
        upper: float = math.inf,
        weights: Floats | None = None,
        share: float = math.nan,
        penalty: float = 1.0,
    ) -> None:
        """Add a row to the constraint that was named last."""
        weights = np.ones(len(columns)) if weights is None else weights
        constraint = len(self._names) - 1
        self._rows.append(_Row(columns, weights, lower, upper, share, penalty, constraint))

    def _report(self, name: str, lower: float, upper: float, measure: Measure) -> None:
        """Add a target that a study's summary reports on."""
        bounds = {"min": float(lower), "max": float(upper)}
        limits = {key: int_if_whole(bound) for key, bound in bounds.items() if math.isfinite(bound)}
        self._targets.append((Target(name, Limits(**limits)), measure))

    def _count(
        self, name: str, columns: Integers, lower: float, upper: float, penalty: float = 1.0
    ) -> None:
        self._add(columns, lower, upper, penalty=penalty)
        self._report(name, lower, upper, lambda x, _: x[columns].sum())

    def require(self, row: Requirement) -> None:
        if (row.what == "stimulus" or row.per_passage) and not self._passages:
            raise no_passages("it")
        self._names.append(row.label)
        of_items = row.what == "item"
        units, start = (self._items, 0) if of_items else (self._passages.attributes, self._size)
        lower = -math.inf if row.lb is None else row.lb
        upper = math.inf if row.ub is None else row.ub
        if row.type == "order":
            self._order(row, units)
        elif row.type in ("sum", "mean"):
            self._sum_or_mean(row, units, start, lower, upper)
        elif row.type != "number":
            self._membership(row, start + self._matching(row, row.condition, units))
        elif row.per_passage:
            self._per_passage(*(np.full(len(self._passages), bound) for bound in (lower, upper)))
        elif row.per_test:
            penalty = _LENGTH_PENALTY if of_items else 1.0
            self._count(row.label, start + np.arange(units.size), lower, upper, penalty)
        elif column := bare_name(row.condition, units):
            if column.missing.all():
                raise InputError(f"no {units.unit} has a value of {column.name}")
            for value, places in column.levels().items():
                self._count(f"{row.label} = {value}", start + places, lower, upper)
        else:
            self._count(row.label, start + self._matching(row, row.condition, units), lower, upper)

    def _matching(self, row: Requirement, condition: str, units: Attributes) -> Integers:
        found, unknown = matching(condition, units)
        if unknown:
            raise InputError("; ".join(unknown))
        if not found.any():
            raise InputError(f"no {units.unit} meets the condition, so it would do nothing")
        if found.sum() < 2 and row.type in ("enemy", "allornone"):
            raise InputError(f"only one {units.unit} meets the condition, so it would do nothing")
        return np.flatnonzero(found)

    def _membership(self, row: Requirement, columns: Integers) -> None:
        """Add a constraint of the type Include, Exclude, Enemy or AllOrNone."""
        size = len(columns)
        if row.type == "include":
            self._count(row.label, columns, size, size)
        elif row.type == "exclude":
            self._excluded |= np.isin(np.arange(self._size), columns)
            self._excluded |= np.isin(
                self._passages.of, columns[columns >= self._size] - self._size
            )
            self._count(row.label, columns, 0, 0, HARD)
        elif row.type == "enemy":
            self._enemies += [columns.tolist()] if row.what == "item" else []
            self._count(row.label, columns, 0, 1, HARD)
        else:
            for pair in np.column_stack([columns[:-1], columns[1:]]):
                self._add(pair, 0, 0, np.array([1.0, -1.0]))
            # The measure is 0 if all or none are given, and otherwise the number left out.
            self._report(f"{row.label}, left out", 0, 0, lambda x, _: -x[columns].sum() % size)

    def _sum_or_mean(
        self, row: Requirement, units: Attributes, start: int, lower: float, upper: float
    ) -> None:
        if not (parts := _SUMMED.fullmatch(row.condition)):
            raise InputError("write ATTRIBUTE, or ATTRIBUTE[CONDITION]")
        column, condition = units.need(parts[1].strip()), parts[2] or parts[3]
        columns = start + np.arange(units.size)
        counted = self._matching(row, condition, units) if condition else columns - start
        values = np.zeros(units.size)
        values[counted] = column.numbers()[counted]
        if row.what == "item":
            values[~self._constraints.usable] = 0
        if not (np.abs(values) <= LARGEST_NUMBER).all():
            raise InputError(
                f"every {units.unit} needs a value of {column.name}, within ±{LARGEST_NUMBER:g}"
            )
        # Missing a sum by an average item's value costs as much as missing a count by one.
        penalty = 1 / (float(np.abs(values[counted]).mean()) or 1.0)

        def total(x: Floats) -> float:
            return float(x[columns] @ values)

        if row.type == "sum":
            self._add(columns, lower, upper, values, penalty=penalty)
            self._report(row.label, lower, upper, lambda x, _: total(x))
            return
        for bound, sign in ((lower, 1), (upper, -1)):
            if math.isfinite(bound):
                self._add(columns, 0, weights=sign * (values - bound), penalty=penalty)
        self._report(
            row.label, lower, upper, lambda x, _: total(x) / max(float(x[columns].sum()), 1)
        )

    def _order(self, row: Requirement, units: Attributes) -> None:
        column, of = units.need(row.condition.strip()), self._passages.of
        if row.what in self._orders:
            raise InputError(f"{units.unit}s already follow {self._orders[row.what].name}")
        ranks = np.full(units.size, UNRANKED)
        for rank, places in enumerate(column.levels().values()):
            ranks[places] = rank
        if (column.missing & (row.what != "item" or self._constraints.usable)).any():
            raise InputError(f"every {units.unit} needs a value of {column.name}")
        if row.what != "item":
            ranks = np.where(of == ALONE, UNRANKED, ranks[of])
        varied = any(np.ptp(ranks[members]) for members in self._passages.members)
        self._orders[row.what] = order = Order(row.label, ranks, varied)
        name = f"{row.label}, out of turn"
        self._report(name, 0, 0, lambda _, items: order.count_out_of_order(items, of))

    def _per_passage(self, fewest: Floats, most: Floats) -> None:
        for number, members in enumerate(self._passages.members):
            columns, ones = np.append(members, self._size + number), np.ones(len(members))
            if fewest[number] > 1:
                self._add(columns, lower=0, weights=np.append(ones, -fewest[number]))
            if most[number] < len(members):
                self._add(columns, upper=0, weights=np.append(ones, -most[number]))

        def count_wrong_sizes(_: Floats, items: Integers) -> float:
            passages = self._passages.of[items]
            given, counts = np.unique(passages[passages != ALONE], return_counts=True)
            return float(((counts < fewest[given]) | (counts > most[given])).sum())

        self._report(f"{self._names[-1]}, passages too short or long", 0, 0, count_wrong_sizes)

    def add_passages(self) -> None:
        """Tie each passage's variable to its items, and limit how many of them are given."""
        design, passages = self._design, self._passages
        for number, members in enumerate(passages.members):
            own = self._size + number
            ties = [(np.array([own, item]), np.array([1.0, -1.0])) for item in members]
            ties.append((np.append(members, own), np.append(np.ones(len(members)), -1.0)))
            self._rows += [_Row(*tie, 0, math.inf, math.nan, HARD, -1) for tie in ties]
        stated = any(row.per_passage for row in design.blueprint)
        fewest, most = passages.attributes.find("LB"), passages.attributes.find("UB")
        if fewest and most and design.stimuli and not stated:
            stated = True
            self._names.append("LB and UB in stimuli")
            self._per_passage(fewest.numbers(), most.numbers())
        if design.passage_items or (design.passages and not stated):
            usable = [self._constraints.usable[members].sum() for members in passages.members]
            sizes = np.minimum(usable, design.passage_items or self._size).astype(np.float64)
            self._names.append("passage_items" if design.passage_items else "whole passages")
            self._per_passage(sizes * (not stated), sizes)

    def add_options(self, strata: Integers) -> None:
        """Add the constraints that come from the design's options: content, enemies and strata."""
        constraints = self._constraints
        for levels in constraints.content.values():
            whole = sum(level.quota.share or 0.0 for level in levels) or 1.0
            for attribute, value, quota, items in levels:
                self._names.append(f"content {attribute} = {value}")
                columns = np.flatnonzero(items)
                share = math.nan if quota.share is None else quota.share / whole
                most = math.inf if quota.max is None else quota.max
                self._add(columns, quota.min, most, share=share)
                target = Target(f"{attribute} = {value}", quota)
                self._targets.append((target, lambda x, _, c=columns: x[c].sum()))  # type: ignore[misc]
        self._names.append("enemies")
        for enemies in constraints.enemies:
            if len(enemies) > 1:
                self._add(np.array(enemies), upper=1, penalty=HARD)
        if self._design.stratified:
            self._names.append("equal strata of slope")
            most = math.ceil(constraints.length / self._design.strata)
            for stratum in range(self._design.strata):
                self._add(np.flatnonzero(strata == stratum), upper=most)

    def model(self) -> Model:
        columns, weights, *numbers, constraint_of_row = zip(*self._rows, strict=True)
        starts = np.cumsum([0, *map(len, columns)])
        cells = (np.concatenate(weights), np.concatenate(columns), starts)
        matrix = sparse.csr_array(cells, shape=(len(self._rows), self._width)).tocsc()
        matrix.eliminate_zeros()
        lower, upper, shares, penalties = np.array(numbers, dtype=np.float64)
        return Model(
            matrix=matrix,
            lower=lower,
            upper=upper,
            shares=shares,
            penalties=penalties,
            constraint_of_row=np.array(constraint_of_row),
            names=self._names,
            passages=self._passages,
            orders=[self._orders[what] for what in ("stimulus", "item") if what in self._orders],
            usable=self._constraints.usable,
            excluded=self._excluded,
            enemies=self._enemies,
            targets=self._targets,
        )
