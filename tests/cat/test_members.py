"""What every item model and every rule must keep to. A new one is tested once it is listed.

All parameters here are made up.
"""

import numpy as np
import pytest

import owencat as oc
from owencat.cat import selection
from owencat.cat.curves import probabilities
from owencat.models import POLYTOMOUS_NAMES

MODELS = ["3pl", *POLYTOMOUS_NAMES]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("rule", [rule.name for rule in selection.RANKING_RULES])
def test_no_bound_hides_the_best_item(model, rule):
    bank = oc.generate_bank(300, model=model, slopes=(0.3, 2.5), seed=1)
    design = {"select": rule, "max_items": 12, "cuts": [0.5], "decide": "none"}
    full, blocks, rapid = (
        oc.AdaptiveTest(bank, search=search, **design).simulate(300, seed=1, trace=True).trace()
        for search in ("full", "blocks", "rapid")
    )
    assert blocks["item"].equals(full["item"])
    assert rapid["item"].equals(full["item"])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("items", [2, 40])
def test_the_modes_and_the_steepness_lead_to_the_exact_posterior(model, items):
    bank, grid = oc.generate_bank(items, model=model, slopes=(0.5, 6)), np.linspace(-9, 9, 6001)
    answers = oc.draw_responses(bank, np.linspace(-4, 4, 50), seed=1)
    chances = np.maximum(probabilities(bank, grid), 1e-300)
    logs = np.log(chances[:, np.arange(items), answers]).sum(axis=2).T - grid**2 / 2
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    assert oc.score(bank, answers).theta == pytest.approx(weights @ grid / weights.sum(1), abs=1e-4)
