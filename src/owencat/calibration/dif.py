"""Differential item functioning, by Mantel and Haenszel, between people of like ability.

People are matched on the posterior mean from all their answers. For Rasch items on one form that
is the usual total score; it also serves other models, missing answers and adaptive logs.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from owencat.calibration.posteriors import FALSE_ALARMS, Posteriors, ratio
from owencat.core.arrays import Floats, Integers
from owencat.core.errors import InputError, did_you_mean, some

MOST_GROUPS = 100
FEWEST_IN_GROUP = 20
_STRATUM = 0.1  # in SDs of ability
_DELTA = -2.35  # ETS's scale: a negative value is against the focal group.


class Groups(NamedTuple):
    """The groups' names with the reference first, and each person's place among them, or −1."""

    names: list[str]
    members: Integers

    @classmethod
    def of(cls, column: pl.Series, weights: Floats | None, reference: str | None) -> "Groups":
        """From a column of labels, in any letter case. The reference is by default the largest."""
        labels = pl.DataFrame({"name": column, "size": 1.0 if weights is None else weights})
        labels = labels.with_columns(folded=pl.col("name").str.to_lowercase())
        groups = (
            labels.drop_nulls()
            .group_by("folded")
            .agg(pl.col("name").first(), pl.col("size").sum())
            .sort(-pl.col("size"), "folded")
        )
        names = groups["name"].to_list()
        if not 2 <= len(names) <= MOST_GROUPS:
            raise InputError(
                f"group: column {column.name} must hold 2 to {MOST_GROUPS} groups, but it has "
                f"{len(names):,}: {some(names) or 'it is empty'}"
            )
        if reference is not None:
            if reference.lower() not in groups["folded"]:
                raise InputError(
                    f"reference: nobody's {column.name} is {reference!r}"
                    f"{did_you_mean(reference, names)}; the groups are {some(names, 12)}"
                )
            groups = groups.sort(pl.col("folded") != reference.lower(), maintain_order=True)
        members = labels["folded"].replace_strict(groups["folded"], range(len(names)), default=-1)
        return cls(groups["name"].to_list(), members.to_numpy())


def _compare(reference: Floats, focal: Floats) -> tuple[Floats, Floats, Floats]:
    """χ², ln odds ratio and its SE, from counts: strata × scores, and groups × strata × scores.

    With more than two scores these are Mantel's χ², and Liu and Agresti's cumulative ratio.
    """
    scores = np.arange(reference.shape[1])
    both = reference + focal
    sizes, focal_sizes = both.sum(axis=2), focal.sum(axis=2)
    mean = ratio(both @ scores, sizes)
    spread = ratio(both @ scores**2, sizes) - mean**2
    variance = np.nansum(ratio(focal_sizes * reference.sum(axis=1) * spread, sizes - 1), axis=1)
    excess = np.nansum(np.where(sizes > 1, focal @ scores - focal_sizes * mean, 0), axis=1)
    lead = np.maximum(scores[:, None] - scores, 0)
    ahead = np.nan_to_num(ratio((reference @ lead * focal).sum(axis=2), sizes))
    behind = np.nan_to_num(ratio((focal @ lead * reference).sum(axis=2), sizes))
    # Where one group is never ahead, the ratio would be infinite.
    top, bottom = ahead.sum(axis=1), behind.sum(axis=1)
    top, bottom = (sums + 0.5 * (top * bottom == 0) for sums in (top, bottom))
    odds = top / bottom
    se = np.sqrt(((ahead - odds[:, None] * behind) ** 2).sum(axis=1)) / top
    return ratio(excess**2, variance - 1e-12), np.log(odds), se


def mantel_haenszel(posteriors: Posteriors, groups: Groups) -> pl.DataFrame:
    """A row for each item and each group but the reference, where both have enough answers."""
    bank, size = posteriors.bank, len(groups.names)
    strata = np.floor(posteriors.theta / (_STRATUM * posteriors.sd)).astype(int)
    strata -= strata.min()
    depth = int(strata.max()) + 1
    cells = np.maximum(groups.members, 0) * depth + strata
    weights = posteriors.weights * (groups.members >= 0)
    figures = np.empty((5, len(bank), size - 1))
    for item in range(len(bank)):
        counts = np.zeros((size * depth, bank.categories[item]))
        for score, places in posteriors.answers_to(item, len(weights)):
            takers = posteriors.people[places]
            counts[:, score] = np.bincount(cells[takers], weights[takers], len(counts))
        tables = counts.reshape(size, depth, -1)
        figures[0, item], figures[1, item] = tables[0].sum(), tables[1:].sum(axis=(1, 2))
        figures[2:, item] = _compare(tables[0], tables[1:])
    reference, focal, chi2, logs, se = figures.reshape(5, -1)
    delta, p = pl.col("delta").abs(), pl.col("p")
    large = (delta >= 1.5) & (delta - 1.645 * pl.col("delta_se") > 1)
    slight = (delta < 1) | (p >= 0.05)
    table = pl.DataFrame(
        {
            "item": pl.Series(bank.ids).gather(np.repeat(np.arange(len(bank)), size - 1)),
            "group": groups.names[1:] * len(bank),
            "people": focal.round().astype(int),
            "reference_people": reference.round().astype(int),
            "delta": _DELTA * logs,
            "delta_se": -_DELTA * se,
            "chi2": chi2,
            "p": special.chdtrc(1, chi2),
        }
    ).filter((np.minimum(reference, focal) >= FEWEST_IN_GROUP) & ~np.isnan(chi2))
    return table.with_columns(
        ets=pl.when(slight).then(pl.lit("A")).when(large).then(pl.lit("C")).otherwise(pl.lit("B")),
        flagged=~slight & (p * pl.len() < FALSE_ALARMS),
    )
