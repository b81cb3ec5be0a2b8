"""Differential item functioning: each group against the reference, among people of like ability.

Each item has two tests. One is for uniform DIF, a difference at every ability. The other is for
non-uniform DIF, a difference that changes with ability, as when the groups' curves cross. The
matching score is purified: flagged items are left out of it when other items are tested.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import InputError, did_you_mean, some
from owencat.diagnostics.group_answers import GroupAnswers
from owencat.diagnostics.mantel_haenszel import Contrast, Tables, contrast
from owencat.diagnostics.matching import GroupComparison
from owencat.diagnostics.posteriors import FALSE_ALARMS, Posteriors, ratio

MOST_GROUPS = 100
FEWEST_IN_GROUP = 20
_MODERATE, _LARGE = 1.0, 1.5  # These are ETS's limits on the size of delta.
_MOST_ROUNDS = 6
_POINTS = 6


class Groups(NamedTuple):
    """The groups' names with the reference first, and each person's place among them, or −1."""

    names: list[str]
    members: Integers
    has_sampling_weights: bool = False

    @classmethod
    def of(cls, column: pl.Series, weights: Floats | None, reference: str | None) -> "Groups":
        """Read groups from labels in any letter case. By default the largest is the reference."""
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


class GroupCurves(NamedTuple):
    """Two groups' mean scores on an item, at a few values of the matching score."""

    theta: Floats
    means: Floats
    """Groups × points, with the reference first."""
    errors: Floats


class Dif(NamedTuple):
    """What the comparison of groups found."""

    table: pl.DataFrame
    """A row for each item and each group but the reference, where both have enough answers."""
    curves: dict[tuple[str, str], GroupCurves]
    """The curves of each flagged row, by its item and group."""


def ets_classes(delta: Floats, delta_se: Floats, p: Floats) -> list[str]:
    """A if delta is under 1 or not significant; C if it is 1.5 or more and significantly over 1."""
    size = np.abs(delta)
    large = (size >= _LARGE) & (size - 1.645 * delta_se > _MODERATE)
    return list(np.select([(size < _MODERATE) | (p >= 0.05), large], ["A", "C"], "B"))


def _dif_flags(found: Contrast, critical: float) -> tuple[Flags, Flags]:
    """Flag the items with uniform DIF, and those with non-uniform DIF."""
    in_a_half = np.maximum(np.abs(found.delta_low), np.abs(found.delta_high))
    return (
        (found.chi2 > critical) & (np.abs(found.delta) >= _MODERATE),
        (found.crossing_chi2 > critical) & (in_a_half >= _MODERATE),
    )


def _curves(tables: Tables) -> Iterator[GroupCurves]:
    """Yield each item's mean scores in both groups, at a few levels of the matching score.

    A stratum has the same weight in both groups, so a difference in ability makes no gap.
    """
    for counts in np.stack([tables.reference, tables.focal], axis=1):
        scores, sizes = np.arange(counts.shape[2]), counts.sum(axis=2)
        both = sizes.min(axis=0) > 1e-6
        counts, sizes = counts[:, both], sizes[:, both]
        weights = sizes.prod(axis=0) / sizes.sum(axis=0)
        points = ((np.cumsum(weights) - weights / 2) / weights.sum() * _POINTS).astype(int)
        shares = (points == np.unique(points)[:, None]) * weights
        shares /= shares.sum(axis=1, keepdims=True)
        means, squares = (counts @ scores**power / sizes @ shares.T for power in (1, 2))
        variances = np.maximum(squares - means**2, 0) * (1 / sizes @ shares.T**2)
        yield GroupCurves(shares @ tables.levels[both], means, np.sqrt(variances))


def _purified(comparison: GroupComparison, critical: float) -> tuple[Contrast, Flags]:
    """Compare the groups with flagged items left out of the matching score.

    Returns the items' statistics, and which items the final matching score uses.
    """
    items, shared = comparison.items, comparison.usable

    def compared(matched: Flags) -> Contrast:
        figures = np.empty((len(Contrast._fields), len(shared)))
        for part, tables in comparison.tables(items, matched):
            figures[:, part] = contrast(tables)
        return Contrast(*figures[:, items])

    def without(suspects: Flags, evidence: Floats) -> Flags:
        """Drop the worst suspects, but keep most items, since the majority sets the norm."""
        worst = items[suspects][np.argsort(-evidence[suspects], kind="stable")]
        matched = shared.copy()
        matched[worst[shared[worst]][: (shared.sum() - 1) // 2]] = False
        return matched

    found, matched = compared(shared), shared
    tried = {matched.tobytes(): found}
    # When many items favour one group, each looks less biased than it is, and the fair items seem
    # to favour the other group. So the first suspects are those far from the median item.
    usual = found.delta[shared[items] & ~np.isnan(found.chi2)]
    gaps = found.delta - (np.median(usual) if len(usual) else 0)
    judged = found._replace(delta=gaps, chi2=ratio(gaps, found.delta_se) ** 2)
    for round_number in range(_MOST_ROUNDS):
        suspects = np.logical_or(*_dif_flags(judged, critical))
        purified = without(suspects, np.fmax(judged.chi2, judged.crossing_chi2))
        if round_number and np.array_equal(purified, matched):
            break
        if purified.tobytes() not in tried:
            tried[purified.tobytes()] = compared(purified)
        matched, judged = purified, tried[purified.tobytes()]
    return judged, matched


def compare_groups(posteriors: Posteriors, groups: Groups, share: float = 1.0) -> Dif:
    """Test every item in every group. With no DIF, the chance of any flag is about 5% or less.

    If these items are only a `share` of the bank, they get that share of the 5%.
    """
    counted, sampled = posteriors.weights > 0, groups.has_sampling_weights
    reference, *others = (
        GroupAnswers(posteriors, np.flatnonzero((groups.members == group) & counted), sampled)
        for group in range(len(groups.names))
    )
    ids = np.array(posteriors.bank.ids, dtype=object)
    tested = [np.minimum(reference.counts, focal.counts) >= FEWEST_IN_GROUP for focal in others]
    tests = 2 * max(int(np.sum(tested)), 1)
    critical, parts = float(special.chdtri(1, share * FALSE_ALARMS / tests)), []
    curves: dict[tuple[str, str], GroupCurves] = {}
    for name, enough in zip(groups.names[1:], tested, strict=True):
        # Taking the group off the list lets its memory be freed after its turn.
        focal, items = others.pop(0), np.flatnonzero(enough)
        found = Contrast(*np.zeros((len(Contrast._fields), 0)))
        if len(items):
            comparison = GroupComparison(reference, focal, items)
            found, matched = _purified(comparison, critical)
        uniform, crossing = _dif_flags(found, critical)
        if len(flagged := items[uniform | crossing]):
            for part, tables in comparison.tables(flagged, matched):
                curves.update(zip(((n, name) for n in ids[part]), _curves(tables), strict=True))
        p = special.chdtrc(1, found.chi2)
        columns = {
            "place": items,
            "item": pl.Series(ids[items].tolist(), dtype=pl.String),
            "group": pl.Series([name] * len(items), dtype=pl.String),
            "people": focal.counts[items].round().astype(int),
            "reference_people": reference.counts[items].round().astype(int),
            "delta": found.delta,
            "delta_se": found.delta_se,
            "chi2": found.chi2,
            "p": p,
            "ets": pl.Series(ets_classes(found.delta, found.delta_se, p), dtype=pl.String),
            "delta_low": found.delta_low,
            "delta_high": found.delta_high,
            "crossing_p": special.chdtrc(1, found.crossing_chi2),
            "crossing": crossing,
            "flagged": uniform | crossing,
        }
        parts.append(pl.DataFrame(columns).fill_nan(None).drop_nulls("chi2"))
    return Dif(pl.concat(parts).sort("place", maintain_order=True).drop("place"), curves)


def dif_causes(table: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """Yield each flagged item and its DIF in words, with the largest differences first."""
    halves = pl.max_horizontal(pl.col("delta_low", "delta_high").abs())
    size = pl.when("crossing").then(halves).otherwise(pl.col("delta").abs())
    for row in table.filter("flagged").sort(-size, maintain_order=True).iter_rows(named=True):
        low, high = row["delta_low"], row["delta_high"]
        if row["crossing"]:
            cause = f"curves cross for {row['group']}"
            if low * high > 0 or min(abs(low), abs(high)) < _MODERATE / 2:
                end, delta = ("low", low) if abs(low) > abs(high) else ("high", high)
                cause = f"{_direction(delta)} for {row['group']}, most at the {end} end"
            cause += f" (Δ = {low:z.1f} in the low half, {high:z.1f} in the high)"
        else:
            cause = f"{_direction(row['delta'])} for {row['group']}"
            cause += f" (Δ = {row['delta']:.1f}, class {row['ets']})"
        yield row["item"], cause


def _direction(delta: float) -> str:
    return "lower scores" if delta < 0 else "higher scores"
