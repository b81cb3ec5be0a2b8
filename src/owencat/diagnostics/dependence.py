"""Local dependence: Yen's Q3, the correlation between two items' residuals.

The products are averaged over each person's posterior, to first order, and are not centred. That
removes Q3's negative bias, and the large ones that it has where one answer decides the next item.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse, special

from owencat.common.arrays import Floats, Integers
from owencat.diagnostics.posteriors import FALSE_ALARMS, Posteriors

LARGE_Q3 = 0.2
FEWEST_SHARED = 50
MOST_PAIRS = 1000
_DENSE_SHARE = 0.1
_BLOCK = 1 << 21


class Dependence(NamedTuple):
    """The pairs with the highest Q3, flagged ones first, and each item's flagged partner."""

    pairs: pl.DataFrame
    tested: int
    """How many pairs had enough people in common to be tested."""
    partners: dict[str, str]


def local_dependence(posteriors: Posteriors, residuals: Floats) -> Dependence:
    """Compute Q3 for every pair of items that enough people both answered."""
    bank = posteriors.bank
    shape = (len(posteriors.weights), len(bank))
    dense = len(residuals) > _DENSE_SHARE * shape[0] * shape[1]
    roots = np.sqrt(posteriors.weights)[posteriors.people]

    def both_ways(values: Floats | float) -> tuple[Any, Any]:
        """Lay out a value for each answer as items × people, and as people × items."""
        cells = (roots * values).astype(np.float32), posteriors.items, posteriors.starts
        matrix = sparse.csr_array(cells, shape)
        if dense:
            table = matrix.toarray()
            return table.T, table
        return matrix.T.tocsr(), matrix

    given, means, squares, trends, variances = map(both_ways, (1.0, *residuals.T))

    def summed_products(items: Integers, where: Any, left: Any, right: Any) -> Any:
        """For each pair of items, sum over people the product of one's value and the other's."""
        product = left[0][items] @ right[1]
        return (product if dense else product.toarray())[where].astype(float)

    kept, tested, step = [], 0, max(_BLOCK // len(bank), 1)
    for start in range(0, len(bank), step):
        # In a large bank few items share enough people with another, so only those get a full row
        # of products.
        counts = sparse.coo_array(given[0][start : start + step] @ given[1])
        enough = (counts.data > FEWEST_SHARED - 0.5) & (counts.col > counts.row + start)
        items, rows = np.unique(counts.row[enough] + start, return_inverse=True)
        where = rows, counts.col[enough]
        summed = partial(summed_products, items, where)
        covariance = summed(means, means) + summed(trends, trends)
        scale = summed(squares, given) * summed(given, squares)
        # The model's variance is too small when a rare answer happens, and the observed one is
        # too small when none does, so the test takes the larger.
        variance = np.maximum(summed(squares, squares), summed(variances, variances))
        pairs = {
            "item": items[rows],
            "other": where[1],
            "people": counts.data[enough].round().astype(int),
            "q3": covariance / np.sqrt(np.maximum(scale, 1e-30)),
            "p": special.ndtr(-covariance / np.sqrt(np.maximum(variance, 1e-30))),
        }
        tested += len(covariance)
        high = pl.col("q3").rank("ordinal", descending=True) <= MOST_PAIRS
        kept.append(pl.DataFrame(pairs).filter(high | (pl.col("q3") >= LARGE_Q3)))
    flagged = (pl.col("q3") >= LARGE_Q3) & (pl.col("p") * tested < FALSE_ALARMS)
    table = pl.concat(kept).with_columns(flagged=flagged).sort("flagged", "q3", descending=True)
    ids = pl.Series(bank.ids)
    table = table.with_columns(item=ids.gather(table["item"]), other=ids.gather(table["other"]))
    partners: dict[str, str] = {}
    for item, other in table.filter("flagged").select("item", "other").iter_rows():
        partners.setdefault(item, other)
        partners.setdefault(other, item)
    return Dependence(table.head(MOST_PAIRS), tested, partners)
