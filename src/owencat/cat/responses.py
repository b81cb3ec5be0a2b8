"""Scored answers of many people, held wide or long, whichever they came as."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from owencat.cat.bank import MOST_CATEGORIES
from owencat.common.arrays import Flags, Floats, Integers, person_of_each
from owencat.common.errors import InputError

if TYPE_CHECKING:
    import polars as pl

NOT_PRESENTED = -1


@dataclass(frozen=True, eq=False)
class Responses:
    """Checked answers, scored from 0. `owencat.read_responses` makes them from any table.

    Wide: `scores` is people × columns, with NOT_PRESENTED in the gaps, and `items` gives each
    column's item. Long: `scores` and `items` are flat, and person p's answers are those from
    `starts[p]` up to `starts[p + 1]`, so that memory follows the number of answers.
    """

    item_ids: tuple[str, ...]
    """What `items` points into: the bank's ids, or the table's own when read without a bank."""
    items: NDArray[np.int32]
    """The item of each column, or of each answer."""
    scores: NDArray[np.int8]
    """The scores, from 0."""
    starts: NDArray[np.int64] | None = None
    """Where each person's answers start, in the long form. It is None in the wide form."""
    people: pl.DataFrame | None = None
    """A row for each person: a text `id` where the table had one, and any columns carried along."""
    weights: Floats | None = None
    """Each person's frequency or sampling weight, if they have one."""

    def __len__(self) -> int:
        return len(self.scores) if self.starts is None else len(self.starts) - 1

    def __repr__(self) -> str:
        return f"Responses({len(self):,} people, {len(self.item_ids):,} items)"

    def check(self) -> None:
        """Refuse arrays that were built or changed by hand, and no longer fit together.

        The kernels index by these numbers without looking at them, so this comes first.
        """
        items, scores, starts, wide = self.items, self.scores, self.starts, self.starts is None
        arrays = [items, scores] if starts is None else [items, scores, starts]
        if not all(isinstance(array, np.ndarray) and array.dtype.kind in "iu" for array in arrays):
            raise InputError("responses: items, scores and starts must be arrays of whole numbers")
        if items.ndim != 1 or scores.shape[wide:] != items.shape or scores.ndim != 1 + wide:
            raise InputError("responses: there must be an item for each column or list of scores")
        if items.size and not 0 <= items.min() <= items.max() < len(self.item_ids):
            raise InputError("responses: items must be places in item_ids")
        lowest = NOT_PRESENTED if wide else 0
        if scores.size and not lowest <= scores.min() <= scores.max() < MOST_CATEGORIES:
            raise InputError(f"responses: a score is from {lowest} to {MOST_CATEGORIES - 1}")
        if starts is not None and not (
            starts.ndim == 1
            and len(starts)
            and starts[0] == 0
            and starts[-1] == len(items)
            and (starts[1:] >= starts[:-1]).all()
        ):
            raise InputError("responses: starts must rise from 0 to the number of answers")
        cells = (
            items if wide else person_of_each(self.lengths) * np.int64(len(self.item_ids)) + items
        )
        if not np.diff(np.sort(cells)).all():
            raise InputError("responses: someone has two answers to one item")
        if self.people is not None and self.people.width and len(self.people) != len(self):
            raise InputError("responses: people must have a row for each person")
        weights = self.weights
        if weights is not None and not (
            np.shape(weights) == (len(self),) and ((weights >= 0) & np.isfinite(weights)).all()
        ):
            raise InputError("responses: weights must be a number of 0 or more for each person")

    def copy(self) -> Responses:
        """The same answers, in arrays that nobody else can change."""
        starts = None if self.starts is None else np.array(self.starts)
        return replace(
            self, items=np.array(self.items), scores=np.array(self.scores), starts=starts
        )

    @property
    def lengths(self) -> Integers:
        """How many answers each person gave."""
        if self.starts is None:
            return np.asarray(np.count_nonzero(self.scores != NOT_PRESENTED, axis=1))
        return np.diff(self.starts)

    def part(self, start: int, stop: int) -> Responses:
        """The people from `start` up to `stop`, without a copy."""
        part = replace(
            self,
            people=None if self.people is None else self.people[start:stop],
            weights=None if self.weights is None else self.weights[start:stop],
        )
        if self.starts is None:
            return replace(part, scores=self.scores[start:stop])
        starts = self.starts[start : stop + 1]
        span = slice(starts[0], starts[-1])
        return replace(
            part, items=self.items[span], scores=self.scores[span], starts=starts - starts[0]
        )

    def long(self) -> Responses:
        """The same answers in the long form, with no gaps."""
        if self.starts is not None:
            return self
        given = self.scores != NOT_PRESENTED
        return replace(
            self,
            items=np.broadcast_to(self.items, given.shape)[given],
            scores=self.scores[given],
            starts=np.concatenate([[0], np.cumsum(given.sum(axis=1))]),
        )

    def answers_of(self, person: int) -> tuple[Integers, Integers]:
        """One person's items and scores."""
        own = self.part(person, person + 1).long()
        return own.items, own.scores

    def matrix(self) -> NDArray[np.int8]:
        """People × `item_ids`, with NOT_PRESENTED in the gaps."""
        matrix = np.full((len(self), len(self.item_ids)), NOT_PRESENTED, dtype=np.int8)
        if self.starts is None:
            matrix[:, self.items] = self.scores
        else:
            matrix[person_of_each(self.lengths), self.items] = self.scores
        return matrix


def without_answers(long: Responses, dropped: Flags) -> Responses:
    """Responses in the long form, less the answers that are flagged."""
    assert long.starts is not None
    starts, kept = long.starts - np.searchsorted(np.flatnonzero(dropped), long.starts), ~dropped
    return replace(long, items=long.items[kept], scores=long.scores[kept], starts=starts)
