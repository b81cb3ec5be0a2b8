"""Posterior means of a battery's abilities, under a prior that is fitted to the people themselves.

Any score made from the answers has the same covariance with those means as with the true abilities.
That holds however the items were chosen, so the means can stand in for a truth that is unknown.
"""

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.design import Design
from owencat.cat.engine import Scorer
from owencat.cat.records import SCORE
from owencat.cat.responses import Responses
from owencat.common.arrays import Floats
from owencat.studies.runner import run_study
from owencat.studies.tasks import Task

_MOST_STEPS, _SWEEPS = 8, 10
_SETTLED = 0.01  # These are in SDs of ability, or in their squares.
_LEAST_VARIANCE, _LONGEST_STEP = 0.01, 1.0
_LEAST_MOVED = 0.05  # An ability that has few answers must not turn its noise into a long step.


def fitted_posteriors(scorer: Scorer, answers: Responses, weights: Floats) -> tuple[Floats, Floats]:
    """The posterior means as people × abilities, and each ability's average posterior variance.

    The prior N(μ, Σ) is right when the posterior means m average μ, and cov(m) + P = Σ, where P is
    the average posterior covariance. Since m moves only the share W = I − PΣ⁻¹ of the way from μ,
    each step divides the gaps by W. This settles in a few steps, where EM would take hundreds.
    """
    (mean, sd), correlations = scorer.priors.T, scorer.bank.correlations
    for _ in range(_MOST_STEPS):
        bank = scorer.bank.replace(correlations=correlations)
        theta, variances = _posteriors(bank, scorer.design, mean, sd, answers, weights)
        # From here on, each ability is measured in its own SDs.
        standard = (theta - mean) / sd
        posterior = _covariance_with(variances / sd**2, correlations)
        moved = np.eye(len(sd)) - posterior @ np.linalg.inv(correlations)
        undo = np.linalg.inv(moved + _LEAST_MOVED * np.eye(len(sd)))
        gaps = np.cov(standard.T, aweights=weights, ddof=0) + posterior - correlations
        shift, change = undo @ np.average(standard, 0, weights), undo @ gaps @ undo.T
        size = max(np.abs(shift).max(), np.abs(change).max())
        if size < _SETTLED:
            break
        share = min(_LONGEST_STEP / size, 1)
        values, vectors = np.linalg.eigh(correlations + share * change)
        covariance = (vectors * np.maximum(values, _LEAST_VARIANCE)) @ vectors.T
        stretch = np.sqrt(covariance.diagonal())
        mean, sd = mean + share * shift * sd, sd * stretch
        correlations = covariance / np.outer(stretch, stretch)
    return theta, variances


def _posteriors(
    bank: Bank, design: Design, mean: Floats, sd: Floats, answers: Responses, weights: Floats
) -> tuple[Floats, Floats]:
    priors = dict(zip(bank.dimensions, zip(mean, sd, strict=True), strict=True))
    scorer = Scorer(bank, design.model_copy(update={"borrow": True, "dimension_priors": priors}))
    study = run_study(scorer, Task(SCORE, len(answers), scorer.priors[None], responses=answers))
    theta, se = np.nan_to_num(study.theta), np.nan_to_num(study.se)
    return theta, np.average(se**2, 0, weights)


def _covariance_with(variances: Floats, prior: Floats) -> Floats:
    """The posterior covariance with these variances, if each ability is observed by itself."""
    covariance = prior.copy()
    for _ in range(_SWEEPS):
        for place, variance in enumerate(variances):
            slopes = covariance[place] / covariance[place, place]
            covariance -= np.outer(slopes, slopes) * (covariance[place, place] - variance)
    return covariance
