"""The test of drift for anchors on which everybody got the same score.

Such an anchor has no new estimate to compare. It may have leaked or lost its key, or it may only
be very easy or very hard, so it is judged by the chance that its old curve gives those answers.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from owencat.calibration.drift import FEWEST_TO_FIND_DRIFT, LARGE_GAP, Drift, discoveries
from owencat.cat.bank import Bank
from owencat.cat.curves import expected_scores, probabilities
from owencat.common.arrays import Floats, Integers
from owencat.diagnostics.item_errors import GRID, abilities_of, as_stated, grid_weights

FEWEST_ANSWERS = 30
"""An anchor with fewer is not tested for drift."""
_TAKERS_DOUBT = 0.3  # logits. The takers' abilities are themselves estimated, through the link.


@dataclass(frozen=True, eq=False)
class AlikeAnswers:
    """The answers to each of a bank's anchors, if they are all alike."""

    scores: Integers
    counts: Floats
    """How many people got that score. It is 0 for an anchor that is not to be judged."""
    theta: Floats
    """Abilities on the new scale."""
    takers: Floats
    """Anchors × abilities: the distribution of the people who answered each."""


class AlikeDrift(NamedTuple):
    """An anchor that has drifted so far that everybody gets one score."""

    item: str
    score: int
    gap: float
    p: float


def _chance_of_all(answers: AlikeAnswers, anchors: Bank, theta: Floats) -> Floats:
    """That every taker gets the score, given the errors of the anchor's old parameters."""

    def logits(bank: Bank) -> Floats:
        chances = probabilities(bank, theta)[:, np.arange(len(bank)), answers.scores]
        shares = (answers.takers * chances.T).sum(axis=1, keepdims=True)
        return np.asarray(special.logit(np.clip(shares, 1e-9, 1 - 1e-9)))

    errors = np.sqrt(as_stated(anchors).covariance_of(logits)[:, 0] + _TAKERS_DOUBT**2)
    logs = special.log_expit(logits(anchors) + errors * GRID)
    return np.asarray(np.exp(answers.counts[:, None] * logs) @ grid_weights())


def find_alike_drift(answers: AlikeAnswers, anchors: Bank, others: Drift) -> list[AlikeDrift]:
    """Judge by the same rule as the anchors that have estimates, and under their link."""
    judged = np.flatnonzero(answers.counts)
    if not len(judged) or len(judged) + len(others.p) < FEWEST_TO_FIND_DRIFT:
        return []
    theta = others.line.slope * answers.theta + others.line.intercept
    # Answers can be too alike in either direction, so the test has two sides.
    p = np.minimum(2 * _chance_of_all(answers, anchors, theta), 1)
    unlikely = discoveries(np.append(p[judged], np.nan_to_num(others.p, nan=1)))[: len(judged)]
    apart = expected_scores(anchors, abilities_of(anchors)) - answers.scores
    gaps = np.sqrt(grid_weights() @ apart**2) / (anchors.categories - 1)
    return [
        AlikeDrift(anchors.ids[item], int(answers.scores[item]), float(gaps[item]), float(p[item]))
        for item in judged[unlikely]
        if gaps[item] > LARGE_GAP
    ]
