"""Local dependence: Yen's Q3, the correlation between two items' residuals.

The products are averaged over each person's posterior, to first order, and are not centred. That
removes Q3's negative bias, and the large ones that it has where one answer decides the next item.
With several abilities, the part of a product that comes from the two trends is scaled by the
posterior correlation of what the two items measure.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse, special

from owencat.common.arrays import Integers
from owencat.diagnostics.posteriors import FALSE_ALARMS, Posteriors
from owencat.diagnostics.sites import Sites

LARGE_Q3 = 0.2
FEWEST_SHARED = 50
MOST_PAIRS = 1000
_DENSE_SHARE = 0.1
_BLOCK = 1 << 21
_TILE = 512


class Dependence(NamedTuple):
    """The pairs with the highest Q3, flagged ones first, and each item's flagged partner."""

    pairs: pl.DataFrame
    tested: int
    """How many pairs had enough people in common to be tested."""
    partners: dict[str, str]


class _Tables(NamedTuple):
    """A value for each answer, as items × people. Each is weighted by the root of its person's."""

    given: Any
    residuals: Any
    """Their means, and beside those their trends."""
    squares: Any
    variances: Any


class _DensePairs:
    """The pairs between two runs of items, for sums that are matrices."""

    def __init__(self, tables: _Tables, complete: bool, rows: slice, columns: slice) -> None:
        self._rows, self._columns = rows, columns
        places = np.arange(len(tables.given), dtype=np.int32)
        self.item, self.other = places[rows, None], places[None, columns]
        # If everybody answered everything, one item's takers stand for them all.
        self._given = tables.given if complete else None

    def summed(self, left: Any, right: Any) -> Any:
        """For each pair, sum over people the product of one item's value and the other's."""
        rows = slice(1) if left is self._given else self._rows
        columns = slice(1) if right is self._given else self._columns
        return left[rows] @ right[columns].T

    def summed_at(self, table: Any, places: Integers) -> Any:
        """The same for one table, and only some of the pairs."""
        rows, columns = np.divmod(places, self.other.size)
        items, rows = np.unique(rows, return_inverse=True)
        return (table[self._rows][items] @ table[self._columns].T)[rows, columns]


class _SparsePairs:
    """The pairs that start in a run of items and have enough people, for sums that are lists.

    `by_person` holds each table's transpose under the table's id, so that it is made only once.
    """

    def __init__(self, tables: _Tables, by_person: dict[int, Any], rows: slice) -> None:
        self._by_person = by_person
        counts = sparse.coo_array(tables.given[rows] @ by_person[id(tables.given)])
        enough = (counts.data > FEWEST_SHARED - 0.5) & (counts.col > counts.row + rows.start)
        self.item, self.other = counts.row[enough] + rows.start, counts.col[enough]
        # In a large bank few items share enough people with another, so only those get a full row
        # of products.
        self._items, self._rows = np.unique(self.item, return_inverse=True)

    def summed(self, left: Any, right: Any) -> Any:
        """For each pair, sum over people the product of one item's value and the other's."""
        return (left[self._items] @ self._by_person[id(right)]).toarray()[self._rows, self.other]

    def summed_at(self, table: Any, places: Integers) -> Any:
        """The same for one table, and only some of the pairs."""
        return self.summed(table, table)[places]


def _tables(
    posteriors: Posteriors, residuals: NDArray[np.float32], sites: Sites | None, dense: bool
) -> _Tables:
    people = posteriors.people if sites is None else sites.people[posteriors.people]
    weights = (sites or posteriors).weights
    shape = (len(weights), len(posteriors.bank))
    roots = np.sqrt(weights).astype(np.float32)[people]
    starts = np.searchsorted(people, np.arange(len(weights) + 1, dtype=people.dtype))

    def by_item(values: Any) -> Any:
        matrix = sparse.csr_array((roots * values, posteriors.items, starts), shape).T
        return matrix.toarray(order="C") if dense else matrix.tocsr()

    means, squares, trends, variances = residuals.T
    if (turned := posteriors.bank.reverse_worded).any():
        signs = np.where(turned, -1, 1).astype(np.float32)[posteriors.items]
        means, trends = signs * means, signs * trends
    both: Any = [by_item(means)]
    if sites is None:
        both.append(by_item(trends))
    else:
        columns = sites.loadings().T.astype(np.float32, order="C")
        both += [by_item(trends * column[posteriors.people]) for column in columns]
    both = np.hstack(both) if dense else sparse.hstack(both, format="csr")
    return _Tables(by_item(np.float32(1)), both, by_item(squares), by_item(variances))


def _blocks(tables: _Tables, dense: bool) -> Iterator[_DensePairs | _SparsePairs]:
    items = tables.given.shape[0]
    if dense:
        complete = bool((tables.given == tables.given[0]).all())
        runs = [slice(first, first + _TILE) for first in range(0, items, _TILE)]
        for rows, columns in combinations_with_replacement(runs, 2):
            yield _DensePairs(tables, complete, rows, columns)
    else:
        by_person, step = {id(table): table.T.tocsr() for table in tables}, max(_BLOCK // items, 1)
        for first in range(0, items, step):
            yield _SparsePairs(tables, by_person, slice(first, first + step))


def local_dependence(
    posteriors: Posteriors, residuals: NDArray[np.float32], sites: Sites | None = None
) -> Dependence:
    """Compute Q3 for every pair of items that enough people both answered.

    With several abilities, `posteriors` are those of the `sites`.
    """
    bank = posteriors.bank
    dense = len(residuals) > _DENSE_SHARE * len((sites or posteriors).weights) * len(bank)
    given, both, squares, variances = tables = _tables(posteriors, residuals, sites, dense)
    kept: list[tuple[Any, ...]] = []
    tested, highest = 0, np.full(MOST_PAIRS, -np.inf, dtype=np.float32)
    for pairs in _blocks(tables, dense):
        people = pairs.summed(given, given)
        testable = pairs.other > pairs.item
        if (too_few := people <= FEWEST_SHARED - 0.5).any():
            testable &= ~too_few
        tested += int(np.count_nonzero(testable))
        if kept and not testable.any():
            continue
        covariance = pairs.summed(both, both)
        q3 = covariance * (1 / np.sqrt(pairs.summed(squares, given) + 1e-30))
        q3 *= 1 / np.sqrt(pairs.summed(given, squares) + 1e-30)
        # The model's variance is too small when a rare answer happens, and the observed one is
        # too small when none does, so the test takes the larger.
        variance = pairs.summed(squares, squares)
        # Of millions of pairs, only those are kept that may yet be flagged or among the highest.
        least_z = 0.99 * float(special.ndtri(FALSE_ALARMS / max(tested, 1)))
        places = np.flatnonzero(testable & (q3 >= min(LARGE_Q3, highest[0])))
        high = q3.take(places)
        highest = np.sort(np.append(highest, high[high > highest[0]]))[-MOST_PAIRS:]
        suspect = covariance.take(places) ** 2 > least_z**2 * variance.take(places)
        places = places[(suspect & (high >= LARGE_Q3)) | (high >= highest[0])]
        figures = pairs.item, pairs.other, people, q3, covariance, variance
        item, other, people, q3, covariance, variance = (
            np.broadcast_to(values, testable.shape).flat[places] for values in figures
        )
        variance = np.maximum(variance, pairs.summed_at(variances, places))
        z = covariance.astype(float) / np.sqrt(np.maximum(variance, 1e-30))
        kept.append((item, other, people.round().astype(int), q3.astype(float), special.ndtr(-z)))
    columns = map(np.concatenate, zip(*kept, strict=True))
    table = pl.DataFrame(dict(zip(("item", "other", "people", "q3", "p"), columns, strict=True)))
    flagged = (pl.col("q3") >= LARGE_Q3) & (pl.col("p") * tested < FALSE_ALARMS)
    table = table.with_columns(flagged=flagged).sort("flagged", "q3", descending=True)
    ids = pl.Series(bank.ids)
    table = table.with_columns(item=ids.gather(table["item"]), other=ids.gather(table["other"]))
    partners: dict[str, str] = {}
    for item, other in table.filter("flagged").select("item", "other").iter_rows():
        partners.setdefault(item, other)
        partners.setdefault(other, item)
    return Dependence(table.head(MOST_PAIRS), tested, partners)
