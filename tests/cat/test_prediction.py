"""The predicted total on the whole bank."""

import numpy as np
import pytest
import twin
from banks import as_bank, awkward_items, take

import owencat as oc


@pytest.mark.parametrize("kind", ["plain", "mixed"])
def test_the_total_is_the_twins(kind):
    random = np.random.default_rng(3)
    items = awkward_items(kind, 60, random)
    attempt = oc.AdaptiveTest(as_bank(items), max_items=8).start(prior=(0.5, 1.2), seed=1)
    attempt.skip(attempt.next_item().id)
    take(attempt, lambda item: int(random.integers(item.categories)))
    answers = {int(step.item) - 1: step.response for step in attempt.trace[1:]}
    theta, weights = twin.posterior(
        [items[n] for n in answers], 1.7, list(answers.values()), (0.5, 1.2), points=2001
    )
    expected = sum(answers.values())
    for number, item in enumerate(items):
        if number not in answers:
            chances = np.exp(twin.log_chances(item, 1.7, theta))
            expected += np.arange(len(chances)) @ chances @ weights
    found = attempt.predict_total()
    assert found.total == pytest.approx(expected, abs=0.01)
    assert found.maximum == sum(len(item["b"]) for item in items)


def test_the_interval_covers():
    bank, random = oc.generate_bank(600, seed=2), np.random.default_rng(2)
    test, covered = oc.AdaptiveTest(bank, max_items=12), 0
    for theta in random.normal(size=500):
        chance = bank.c + (1 - bank.c) / (1 + np.exp(-1.7 * bank.a * (theta - bank.b)))
        scores = (random.random(len(bank)) < chance).astype(int)
        attempt = test.start(seed=1)
        take(attempt, lambda item, scores=scores: scores[item.place])
        found = attempt.predict_total()
        covered += found.lower <= scores.sum() <= found.upper
    assert 0.925 <= covered / 500 <= 0.98


def test_before_any_answer_and_after_the_last():
    attempt = oc.AdaptiveTest(oc.Bank(1, [-1, 0, 1], metric=1), max_items=3).start()
    before = attempt.predict_total()
    assert (before.total, before.lower, before.upper) == (pytest.approx(1.5), 0, 3)
    take(attempt, lambda item: int(item.id != "3"))
    after = attempt.predict_total()
    assert (after.total, after.lower, after.upper) == (2, 2, 2)


def predicted(attributes, slopes=(1, 1, 0, 0), length=2):
    """The prediction for someone who gets the first items right."""
    bank = oc.Bank(slopes, np.zeros(len(slopes)), metric=1, attributes=attributes)
    attempt = oc.AdaptiveTest(bank, max_items=length, se=None).start(seed=1)
    take(attempt, lambda item: 1)
    found = attempt.predict_total()
    return found.total, found.lower, found.upper


def test_an_item_with_slope_0_keeps_its_observed_score():
    assert predicted({"observed_score": ["", "", "1", "0"]}) == (3, 3, 3)
    assert predicted({"Observed_Score": ["", "", " 1,0", "1.00"]}) == (4, 4, 4)


def test_a_score_seen_in_few_people_is_doubted():
    scores = {"observed_score": ["", "", "1", "1"]}
    assert predicted(scores | {"observed_count": ["", "", "900", "900"]}) == (4, 4, 4)
    assert predicted(scores | {"observed_count": ["", "", "1", "1"]}) == (4, 2, 4)


@pytest.mark.parametrize("cell", ["", "#N/A", "nan", "inf", "-1", "2", "1-Jan"])
def test_an_unknown_score_may_be_anything(cell):
    assert predicted({"observed_score": ["", "", "0", cell]}) == (pytest.approx(2 + 2 / 3), 2, 3)


def test_measured_errors_widen_the_interval_until_the_bank_is_answered():
    slopes, errors = np.ones(200), {"prediction_error_lasting": ["0.2"] * 199 + [""]}
    for length in (1, 20, 100):
        plain, wide = predicted({}, slopes, length), predicted(errors, slopes, length)
        assert wide[0] == plain[0]
        assert wide[1] < plain[1]
        assert wide[2] >= plain[2]
    assert predicted(errors, slopes, 200) == (200, 200, 200)


@pytest.mark.parametrize("cell", ["", "#VALUE!", "nan", "1e400", "-0.2", "45123"])
def test_spoilt_errors_leave_the_models_interval(cell):
    names = ("prediction_error_lasting", "prediction_error_fading", "prediction_overfit")
    spoilt = {name: [cell] * 50 for name in (*names, "observed_score")}
    assert predicted(spoilt, np.ones(50)) == predicted({}, np.ones(50))
