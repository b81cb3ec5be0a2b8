"""Each person's probability of each level, and a test's accuracy and consistency."""

import numpy as np
import pytest
import twin
from banks import as_bank, awkward_items, battery

import owencat as oc

ITEMS = awkward_items("plain", 60, np.random.default_rng(2))
BANK = as_bank(ITEMS)


@pytest.mark.parametrize("scoring", ["eap", "wle"])
def test_the_probabilities_are_those_of_the_exact_posterior(scoring):
    cuts = [-1, 0.2, 1.5]
    test = oc.AdaptiveTest(BANK, cuts=cuts, max_items=6, decide="none", scoring=scoring)
    study = test.simulate(3000, 1, trace=True)
    for person in range(2990, 3000):  # These results come from the tree of paths.
        steps = study.rows.path[6 * person : 6 * person + 6]
        theta, weights = twin.posterior([ITEMS[n] for n in steps["item"]], 1.7, steps["response"])
        exact = np.bincount(np.searchsorted(cuts, theta), weights, 4)
        assert study.probabilities[person] == pytest.approx(exact, abs=5e-4)
        attempt = test.start(seed=1, examinee=person)
        for response in steps["response"]:
            attempt.answer(attempt.next_item(), response)
        assert attempt.result.probabilities == tuple(study.probabilities[person])
    columns = [f"p_level_{level}" for level in range(4)]
    assert np.array_equal(study.frame().select(columns).to_numpy(), study.probabilities)


@pytest.mark.parametrize(
    ("bank", "design"),
    [
        (BANK, {"cuts": 0.5, "max_items": 15, "decide": "none"}),
        (BANK, {"cuts": (-1, 0, 1), "max_items": 15, "decide": "none"}),
        (BANK, {"cuts": 0}),
        (battery(), {"cuts": 0.3, "composite": "A=1,B=1", "max_items": 10, "decide": "none"}),
    ],
)
def test_the_estimates_from_real_answers_match_the_truth_and_a_second_sitting(bank, design):
    test = oc.AdaptiveTest(bank, **design)
    first = test.simulate(20_000, 1)
    again = test.simulate(seed=2, population=first.true_theta)
    real = test.replay(oc.draw_responses(bank, first.true_theta, 1)).summary()
    assert real["classification_accuracy"] == pytest.approx(
        first.summary()["classification_accuracy"], abs=0.008
    )
    agreement = (first.decision == again.decision).mean()
    assert real["classification_consistency"] == pytest.approx(agreement, abs=0.02)


def test_someone_without_answers_has_no_probabilities_and_does_not_count():
    answers = np.array([[1] * 60, [-1] * 60, [0] * 60])
    study = oc.score(BANK, answers, cuts=0)
    assert study.frame()["p_pass"].to_list() == pytest.approx([1, None, 0], abs=1e-6)
    assert study.summary()["classification_accuracy"] == pytest.approx(1)
    assert oc.AdaptiveTest(BANK, cuts=0).start().result.probabilities is None
