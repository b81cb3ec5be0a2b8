"""The populations that the people of a calibration come from.

A cohort is a set of people whose abilities share a normal distribution, with mean μ and SD σ.
These are measured against the first cohort, which has μ = 0 and σ = 1. Where each person's test
had its own start x, standardized within the cohort, the start chose their items, so the model
must know how it goes with ability. With ρ for their correlation, this is a latent regression:

    ability given x  ~  N(μ + σ·ρ·x,  σ²·(1 − ρ²))
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from owencat.calibration.forms import FEWEST_ON_A_FORM, find_forms
from owencat.cat.bank import Bank
from owencat.cat.responses import Responses
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import InputError, some
from owencat.diagnostics.dif import Groups

PRIOR_PRECISIONS = np.array([5.0, 1.0, 2.0]) ** -2
"""Of the weak normal priors on a cohort's parameters, which are μ, ln σ and artanh ρ."""

# A start that told ability exactly would leave no spread to integrate over.
_HIGHEST_CORRELATION = 0.99


class Priors(NamedTuple):
    """Some people's means and SDs, and their derivatives in their cohort's three parameters."""

    means: Floats
    sds: Floats
    mean_slopes: Floats
    log_sd_slopes: Floats


def correlations(parameters: Floats) -> Floats:
    """Each cohort's ρ, from a row of parameters for each."""
    return np.asarray(_HIGHEST_CORRELATION * np.tanh(parameters[:, 2]))


def priors_of(parameters: Floats, members: Integers, starts: Floats) -> Priors:
    """Of people in these cohorts with these standardized starts."""
    mu, sigma, rho = parameters[:, 0], np.exp(parameters[:, 1]), correlations(parameters)
    rho_slope = _HIGHEST_CORRELATION - rho**2 / _HIGHEST_CORRELATION
    lift, zeros = (sigma * rho)[members] * starts, np.zeros(len(members))
    return Priors(
        mu[members] + lift,
        (sigma * np.sqrt(1 - rho**2))[members],
        np.column_stack([zeros + 1, lift, (sigma * rho_slope)[members] * starts]),
        np.column_stack([zeros, zeros + 1, (-rho * rho_slope / (1 - rho**2))[members]]),
    )


@dataclass(frozen=True, eq=False)
class Cohorts:
    """Who is in which cohort. The first is the reference."""

    names: list[str]
    members: Integers
    sizes: Floats
    """How many of each cohort's people answered anything."""
    starts: Floats
    """Each person's start, standardized within their cohort. It is 0 where starts do not vary."""
    regressed: Flags
    """The cohorts whose starts vary."""

    @property
    def free(self) -> Flags:
        """Cohorts × parameters: those that are estimated."""
        others = np.arange(len(self.names)) > 0
        return np.column_stack([others, others, self.regressed])

    def items_taken(self, long: Responses) -> Flags:
        """Cohorts × items: whether any of the cohort's people answered the item."""
        took = np.zeros((len(self.names), len(long.item_ids)), dtype=bool)
        took[np.repeat(self.members, long.lengths), long.items] = True
        return took


def find_cohorts(
    responses: Responses, groups: Groups | None, starts: Floats | None, anchor: Bank | None
) -> Cohorts | None:
    """Part the people by group, and then by what else chose their items. None for one population.

    Args:
        starts: the ability at which each person's test started, or NaN for the usual one.
    """
    forms = None
    if starts is None:
        known = [] if anchor is None else np.array(anchor.ids)[anchor.a != 0]
        named = None if groups is None else groups.members
        forms = find_forms(responses, named, np.isin(responses.item_ids, known))
    if groups is None and starts is None and forms is None:
        return None
    weights = np.where(
        responses.lengths, 1.0 if responses.weights is None else responses.weights, 0
    )
    by_group = {"": weights > 0}
    if groups is not None:
        by_group = {name: groups.members == n for n, name in enumerate(groups.names)}
        by_group["(no group)"] = groups.members < 0

    names: list[str] = []
    members = np.zeros(len(responses), dtype=np.int64)
    for group, inside in by_group.items():
        people = np.flatnonzero(inside & (weights > 0))
        if starts is not None:
            parts = _by_start(starts[people])
        else:
            parts = {name: on_form[people] for name, on_form in (forms or {}).items()}
        if sum(inside.any() for inside in parts.values()) < 2:
            parts = {"": np.ones(len(people), dtype=bool)}
        for part in sorted(parts, key=lambda part: -weights[people[parts[part]]].sum()):
            if parts[part].any():
                members[people[parts[part]]] = len(names)
                names.append(", ".join(filter(None, [group, part])) or "everyone")

    sizes = np.bincount(members, weights, len(names)).astype(np.float64)
    standardized, regressed = _standardized(starts, members, weights, len(names))
    if len(names) < 2 and not regressed.any():
        return None
    return Cohorts(names, members, sizes, standardized, regressed)


def _by_start(starts: Floats) -> dict[str, Flags]:
    """People who come with no earlier result may be unlike those who have one."""
    usual = np.isnan(starts)
    if min(usual.sum(), (~usual).sum()) < FEWEST_ON_A_FORM:
        return {}
    return {"own start": ~usual, "usual start": usual}


def _standardized(
    starts: Floats | None, members: Integers, weights: Floats, count: int
) -> tuple[Floats, Flags]:
    standardized, regressed = np.zeros(len(members)), np.zeros(count, dtype=bool)
    for cohort in range(count if starts is not None else 0):
        assert starts is not None
        inside = (members == cohort) & (weights > 0)
        own = inside & ~np.isnan(starts)
        if own.sum() >= FEWEST_ON_A_FORM and np.ptp(starts[own]):
            standardized[own] = starts[own] - np.average(starts[own], weights=weights[own])
            standardized[own] /= np.sqrt(np.average(standardized[inside] ** 2, 0, weights[inside]))
            regressed[cohort] = True
    return standardized, regressed


def first_means(cohorts: Cohorts, answers: Responses) -> tuple[Floats, Floats]:
    """Rough means to begin the search from: of each cohort, and of each item's takers.

    The logit of a cohort's share of an item's points is taken for its mean less the item's
    difficulty, and the means are found by weighted least squares.
    """
    shape = len(cohorts.names), len(answers.item_ids)
    cells = np.repeat(cohorts.members, answers.lengths) * shape[1] + answers.items
    counted = 1 if answers.weights is None else np.repeat(answers.weights, answers.lengths)
    takers, points = (
        np.bincount(cells, values * counted, shape[0] * shape[1]).reshape(shape)
        for values in (np.ones(len(cells)), answers.scores)
    )
    most = np.maximum(np.ceil((points / np.maximum(takers, 1)).max(axis=0)), 1)
    shares = (points / most + 0.5) / (takers + 1)
    logits, weights = np.log(shares / (1 - shares)), takers * shares * (1 - shares)
    by_item = weights / np.maximum(weights.sum(axis=0), 1e-9)
    normal_matrix = np.diag(weights.sum(axis=1) + 1) - weights @ by_item.T
    means = np.linalg.solve(
        normal_matrix, (weights * (logits - (by_item * logits).sum(axis=0))).sum(axis=1)
    )
    means -= means[0]
    return means, means @ by_item


def check_linked(
    cohorts: Cohorts, answers: Responses, fitted: Integers, anchored: Integers
) -> None:
    """Refuse cohorts that no chain of shared items, or no anchor, puts on the common scale."""
    took = cohorts.items_taken(answers)
    linked = took[:, anchored].any(axis=1) if len(anchored) else np.arange(len(took)) == 0
    took = took[:, fitted]
    while ((reached := took[:, took[linked].any(axis=0)].any(axis=1)) & ~linked).any():
        linked |= reached
    if apart := [cohorts.names[n] for n in np.flatnonzero(~linked & took.any(axis=1))]:
        others = "the anchors" if len(anchored) else cohorts.names[0]
        raise InputError(
            f"group: no shared items lead from {some(apart)} to {others}, so nothing tells a "
            "difference in people from a difference in items. Calibrate them apart; or, if people "
            "were put in these groups at random, leave out the group"
        )
