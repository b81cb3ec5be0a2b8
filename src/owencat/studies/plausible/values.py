"""Fit the population, and draw everyone's plausible values under it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from owencat.cat.abilities import COMPOSITE
from owencat.cat.engine import Scorer
from owencat.cat.joint.plan import composite_shares
from owencat.cat.responses import Responses
from owencat.cat.sampling import responses_of
from owencat.common.arrays import Floats, Integers, kish_scaled
from owencat.common.errors import InputError, notice
from owencat.common.threads import usable_cores
from owencat.studies.plausible.estimates import Sample, population_figures
from owencat.studies.plausible.posteriors import Priors, posteriors_of
from owencat.studies.plausible.regression import Batch, Mapper, fit_regression

FEWEST_PEOPLE = 30
"""It takes this many to fit a population, or to give a group a spread of its own."""

_PEOPLE_PER_COEFFICIENT = 5
_MOST_PARAMETERS = 4000
_MOST_COPIES = 1_000_000
_SITES_AT_ONCE = 2**13
_FEWEST_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Background:
    """What is known of the people, apart from their answers."""

    members: Integers
    """Each person's place among the groups, or 0 if there are none."""
    groups: Sequence[str] = ()
    covariates: dict[str, Any] = field(default_factory=dict)
    """By name: a sparse matrix of predictors, with a row for each person."""
    weights: Floats | None = None
    weighting: str | None = None
    """If there are weights: frequency or sampling."""


def plausible_values(
    engine: Scorer,
    answers: Responses,
    priors: Floats,
    background: Background,
    count: int,
    seed: int,
    threads: int | None,
) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Draws × people of each ability, and the summary. Someone with no answers has NaN.

    `priors` are the people's own, as in a task. They serve only if there are too few to fit.
    """
    bank, design, sampled = engine.bank, engine.design, background.weighting == "sampling"
    scorer = Scorer(bank, design.model_copy(update={"scoring": "eap", "borrow": True, "cuts": ()}))
    rows, weights = _copies(answers, background)
    sample = Sample(weights, sampled, background.groups, background.members[rows])
    batches = list(_batches(scorer, answers, rows, sample, background))
    if not (fitted := _sizes(sample).sum() >= FEWEST_PEOPLE):
        notice(
            f"It takes {FEWEST_PEOPLE} people with answers to fit a population. These plausible "
            "values are drawn under the prior, so they give no figures for a population or a group."
        )
    with ThreadPoolExecutor(threads or usable_cores()) as pool:
        try:
            own = None if fitted else priors.reshape(len(priors), -1, 2)[rows % len(priors)]
            draws = _draw(scorer, batches, own, sampled, count, seed, pool.map)
        finally:
            pool.shutdown(cancel_futures=True)

    measures = dict(zip(bank.dimensions or [""], draws, strict=True))
    if design.composite:
        measures[COMPOSITE] = np.einsum("a,adp->dp", composite_shares(bank, design), draws)
    summary: dict[str, Any] = {
        "draws": count,
        "seed": seed,
        "covariates": list(background.covariates),
        "weighting": background.weighting,
    }
    if fitted:
        each = {
            name: population_figures(own, sample, design.cuts if name in ("", COMPOSITE) else ())
            for name, own in measures.items()
        }
        summary |= {"by_dimension": each} if bank.dimensions else each[""]
    if np.array_equal(rows, np.arange(len(answers))):
        return measures, summary
    answered, firsts = np.unique(rows, return_index=True)
    for name, own in measures.items():
        measures[name] = np.full((count, len(answers)), np.nan)
        measures[name][:, answered] = own[:, firsts]
    return measures, summary


def _copies(answers: Responses, background: Background) -> tuple[Integers, Floats]:
    """The row and the weight of each person to draw for.

    The people whom a frequency counts have the same answers, but not the same ability. So each gets
    a draw of their own, as far as there is room.
    """
    rows = np.flatnonzero(answers.lengths)
    weights = np.ones(len(rows)) if background.weights is None else background.weights[rows]
    if background.weighting != "frequency":
        return rows, weights
    copies = np.ceil(weights * min(1, _MOST_COPIES / max(weights.sum(), 1))).clip(1).astype(int)
    return np.repeat(rows, copies), np.repeat(weights / copies, copies)


def _sizes(sample: Sample) -> Floats:
    """How many people each group has."""
    counted = sample.weights > 0 if sample.sampled else sample.weights
    return np.asarray(np.bincount(sample.members, counted, len(sample.groups) or 1), float)


def _batches(
    scorer: Scorer, answers: Responses, rows: Integers, sample: Sample, background: Background
) -> Iterator[Batch]:
    """Cut the people up at places that depend on the data alone."""
    sizes, members, weights = _sizes(sample), sample.members, sample.weights.copy()
    for group in np.flatnonzero(sizes) if sample.sampled else ():
        # A group that was oversampled has small weights, but no less evidence.
        weights[members == group] = kish_scaled(weights[members == group])
    owners = np.where(sizes >= FEWEST_PEOPLE, np.arange(len(sizes)), sizes.argmax())
    spreads = np.unique(owners, return_inverse=True)[1]
    intercepts = sparse.eye_array(len(sizes), format="csr")[background.members]
    predictors = sparse.hstack([intercepts, *background.covariates.values()], format="csr")
    abilities, count = scorer.bank.abilities, len(scorer.bank.dimensions) or 1
    _check_size(sizes.sum(), predictors.shape[1], spreads.max() + 1, count)
    sites = min(len(abilities.directions), answers.lengths.max()) if abilities else 1
    size = max(_SITES_AT_ONCE // max(sites, predictors.shape[1] // 32, 1), _FEWEST_AT_ONCE)
    bare = replace(answers, people=None, weights=None)
    for spread in range(spreads.max() + 1):
        inside = np.flatnonzero(spreads[members] == spread)
        for first in range(0, len(inside), size):
            people = inside[first : first + size]
            own = replace(responses_of(bare, rows[people]), people=None)
            yield Batch(people, own, predictors[rows[people]], weights[people], spread)


def _check_size(people: float, coefficients: int, spreads: int, abilities: int) -> None:
    if people < FEWEST_PEOPLE:
        return
    if people < _PEOPLE_PER_COEFFICIENT * coefficients:
        raise InputError(
            f"the groups and covariates need {coefficients:,} coefficients, and {people:,.0f} "
            f"people can support {people // _PEOPLE_PER_COEFFICIENT:,.0f}. Name fewer, or merge "
            "their rare categories"
        )
    if (count := abilities * (coefficients + spreads * (abilities + 1) / 2)) > _MOST_PARAMETERS:
        raise InputError(
            f"the population model would have {count:,.0f} parameters, and can have "
            f"{_MOST_PARAMETERS:,}. Use fewer groups, covariates or abilities"
        )


def _draw(
    scorer: Scorer,
    batches: Sequence[Batch],
    own_priors: Floats | None,
    sampled: bool,
    count: int,
    seed: int,
    each: Mapper,
) -> Floats:
    """Abilities × draws × people. Without `own_priors`, the population is fitted."""
    bank = scorer.bank
    streams = np.random.default_rng(seed).spawn(len(batches) + 1)
    if own_priors is None:
        best, errors = fit_regression(scorer, batches, sampled, each)
        # Each draw has a population of its own, so that the draws differ by its uncertainty too.
        models = [
            best.moved(errors @ streams[-1].standard_normal(len(errors))) for _ in range(count)
        ]
    people = sum(len(batch.people) for batch in batches)
    draws = np.empty((len(bank.dimensions) or 1, count, people))

    def fill(number: int) -> None:
        batch = batches[number]
        if own_priors is None:
            priors = best.priors(batch)
        else:
            means, sds = np.moveaxis(own_priors[batch.people], -1, 0)
            priors = Priors(means, sds, bank.correlations if bank.dimensions else np.eye(1))
        posteriors = posteriors_of(scorer, batch.answers, priors)
        for draw in range(count):
            priors = models[draw].priors(batch) if own_priors is None else priors
            draws[:, draw, batch.people] = posteriors.draw(priors, streams[number]).T

    list(each(fill, range(len(batches))))
    return draws
