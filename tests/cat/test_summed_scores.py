"""The rough summed-score table that `compare` uses, against a sum over every pattern of answers."""

from itertools import product

import banks
import numpy as np
import pytest
import twin

import owencat as oc
from owencat.cat.summed_scores import scores_of_sums


@pytest.mark.parametrize("prior", [(0, 1), (1.5, 0.3), (-1, 20)])
@pytest.mark.parametrize("kind", ["plain", "mixed"])
def test_against_every_pattern(kind, prior):
    items = banks.awkward_items(kind, 4, np.random.default_rng(1))
    thetas = prior[0] + prior[1] * np.linspace(-9, 9, 6001)
    curves = [np.exp(twin.log_chances(item, 1.7, thetas)) for item in items]
    joint = np.zeros((sum(len(curve) - 1 for curve in curves) + 1, len(thetas)))
    for pattern in product(*(range(len(curve)) for curve in curves)):
        joint[sum(pattern)] += np.prod([c[n] for c, n in zip(curves, pattern, strict=True)], axis=0)
    joint *= np.exp(-(((thetas - prior[0]) / prior[1]) ** 2) / 2)
    joint /= joint.sum(axis=1, keepdims=True)
    table = scores_of_sums(banks.as_bank(items), prior, rough=True)
    assert table["theta"] == pytest.approx(joint @ thetas, abs=1e-3 * prior[1])
    assert table["se"] == pytest.approx(
        np.sqrt(joint @ thetas**2 - (joint @ thetas) ** 2), abs=1e-3 * prior[1]
    )


def test_under_the_rasch_model_the_sum_scores_as_the_answers_do():
    bank = oc.Bank(1, np.linspace(-3, 3, 300), metric=1)
    scores = oc.score(bank, np.tril(np.ones((301, 300)), -1))
    table = scores_of_sums(bank, (0, 1), rough=True)
    assert table["theta"] == pytest.approx(scores.theta, abs=1e-4)
    assert table["se"] == pytest.approx(scores.se, abs=1e-4)
