"""What plausible values say of the population and its groups, by Rubin's rules."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from owencat.common.arrays import Floats, Integers
from owencat.common.display import for_json, int_if_whole


class Sample(NamedTuple):
    """The people who count toward the figures."""

    weights: Floats
    sampled: bool
    """Whether the weights are sampling weights. Otherwise they count people."""
    groups: Sequence[str]
    """The reference is first. There may be none."""
    members: Integers


class _ByDraw(NamedTuple):
    """A statistic in each set of plausible values, and its variance were they the abilities."""

    values: Floats
    variances: Floats
    freedom: float


def _combined(name: str, found: _ByDraw) -> dict[str, float | None]:
    """Rubin's rules, with Barnard and Rubin's degrees of freedom for the 95% interval."""
    draws, estimate = len(found.values), found.values.mean()
    between = (1 + 1 / draws) * ((found.values - estimate) ** 2).sum() / np.float64(draws - 1)
    variance = found.variances.mean() + between
    missing = np.nan_to_num(between / variance)
    observed = (found.freedom + 1) / (found.freedom + 3) * found.freedom * (1 - missing)
    freedom = 1 / (missing**2 / np.float64(draws - 1) + 1 / observed)
    se = np.sqrt(variance)
    reach = special.stdtrit(freedom, 0.975) * se
    figures = {"": estimate, "_se": se, "_lower": estimate - reach, "_upper": estimate + reach}
    return for_json({name + suffix: float(value) for suffix, value in figures.items()})


def _statistics(
    draws: Floats, weights: Floats, sampled: bool, cuts: Sequence[float]
) -> list[_ByDraw]:
    """The mean, the SD and the share at or above each cut, with linearised variances."""
    shares = weights / weights.sum()
    # A frequency repeats a person's evidence, but a sampling weight magnifies their error.
    squares = shares**2 if sampled else shares / weights.sum()
    unbiasing = 1 / (1 - squares.sum()) if squares.sum() < 1 - 1e-9 else np.nan
    found = np.empty((2 + len(cuts), 2, len(draws)))

    def mean_of(values: Floats) -> tuple[float, float]:
        mean = np.einsum("p,p->", shares, values)
        return mean, unbiasing * np.einsum("p,p->", squares, (values - mean) ** 2)

    for number, theta in enumerate(draws):
        found[0, :, number] = mean, _ = mean_of(theta)
        variance, its_variance = mean_of(unbiasing * (theta - mean) ** 2)
        found[1, :, number] = np.sqrt(variance), its_variance / (4 * variance)
        for place, cut in enumerate(cuts, 2):
            found[place, :, number] = mean_of(1.0 * (theta >= cut))
    return [_ByDraw(values, variances, 1 / squares.sum() - 1) for values, variances in found]


def _figures(people: float, found: Sequence[_ByDraw], cuts: Sequence[float]) -> dict[str, Any]:
    mean, sd, *shares = found
    figures = {"people": people, **_combined("mean", mean), **_combined("sd", sd)}
    above = [{"cut": cut, **_combined("share", own)} for cut, own in zip(cuts, shares, strict=True)]
    for row in above:
        for end in ("share_lower", "share_upper"):
            row[end] = row[end] and min(max(row[end] or 0.0, 0.0), 1.0)
    return figures | ({"above": above} if above else {})


def _gap(own: _ByDraw, reference: _ByDraw) -> _ByDraw:
    """The groups have no people in common. The degrees of freedom are Welch's."""
    variances = own.variances + reference.variances
    parts = sum(side.variances.mean() ** 2 / side.freedom for side in (own, reference))
    return _ByDraw(own.values - reference.values, variances, variances.mean() ** 2 / parts)


@np.errstate(divide="ignore", invalid="ignore")  # One draw or one person gives no variance.
def population_figures(draws: Floats, sample: Sample, cuts: Sequence[float]) -> dict[str, Any]:
    """The figures of everyone and of each group, from draws × people of one ability."""

    def of(people: Any) -> tuple[float, list[_ByDraw]]:
        weights = sample.weights[people]
        count = np.count_nonzero(weights) if sample.sampled else round(weights.sum(), 6)
        found = _statistics(draws[:, people], weights, sample.sampled, cuts)
        return int_if_whole(float(count)), found

    groups, reference = {}, None
    for place, name in enumerate(sample.groups):
        if sample.weights[inside := sample.members == place].any():
            count, found = of(inside)
            groups[name] = _figures(count, found, cuts)
            groups[name] |= _combined("gap", _gap(found[0], reference)) if reference else {}
            reference = reference or found[0]
    return {"population": _figures(*of(slice(None)), cuts)} | ({"groups": groups} if groups else {})
