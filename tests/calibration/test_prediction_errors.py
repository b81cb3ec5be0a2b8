"""Totals predicted from a calibrated bank, for takers whom the calibration never saw."""

import numpy as np
import pytest
from banks import take
from worlds import World

import owencat as oc

ERRORS = {"prediction_error_lasting", "prediction_error_fading"}


def calibrated(scores, model=None, **options):
    return oc.calibrate(scores, model, standard_errors=False, **options).bank


def predictions(bank, scores, length, **design):
    """Three rows: each taker's total, lower and upper."""
    test, found = oc.AdaptiveTest(bank, max_items=length, se=None, **design), []
    for own in scores.tolist():
        attempt = test.start(seed=1)
        take(attempt, lambda item, own=own: own[item.place])
        prediction = attempt.predict_total()
        found.append((prediction.total, prediction.lower, prediction.upper))
    return np.transpose(found)


def judged(bank, scores, length):
    """Coverage, bias as a share of the items, and width over a plain random sample's."""
    total, lower, upper = predictions(bank, scores, length)
    actual, items = scores.sum(axis=1), scores.shape[1]
    sampled = 2 * 1.96 * np.sqrt(actual * (items - actual) * (1 / length - 1 / items))
    covered = (lower <= actual) & (actual <= upper)
    return covered.mean(), (total - actual).mean() / items, (upper - lower).sum() / sampled.sum()


@pytest.mark.parametrize(
    ("takers", "items", "flaws", "widest"),
    [
        (100, 500, {}, 0.7),
        (100, 500, {"testlets": 1.5}, 1.2),
        (100, 500, {"second": 0.4}, 1.3),
        (200, 500, {"family": 10}, 1.2),
        (2000, 120, {"testlets": 1.0, "run": 8, "second": 0.3}, 1.0),
    ],
)
def test_the_interval_covers_new_takers(takers, items, flaws, widest, tmp_path):
    world = World(items, 1, **flaws)
    oc.write_bank(calibrated(world.scores(takers)), tmp_path / "bank.csv")
    bank = oc.read_bank(tmp_path / "bank.csv")
    coverage, bias, width = judged(bank, world.scores(150, related=False), 40)
    assert coverage >= 0.9
    assert abs(bias) < 0.015
    assert width < widest


def test_overfitted_items_do_not_pull_new_takers_to_the_middle():
    slopes = []
    for seed in range(1, 4):  # A calibration on 20 families is luck enough to need several.
        world = World(400, seed, family=10)
        bank, new = calibrated(world.scores(200)), world.scores(60, related=False)
        totals = [predictions(b, new, 60)[0] for b in (oc.Bank(bank.a, bank.b, metric=1), bank)]
        slopes.append([np.polyfit(total, new.sum(axis=1), 1)[0] for total in totals])
    plain, corrected = np.mean(slopes, axis=0)
    assert plain > 1.15
    assert corrected == pytest.approx(1, abs=0.1)


def test_the_interval_covers_abler_takers():
    world = World(500, 1, family=10)
    abler = world.scores(100, mean=1, related=False)
    assert judged(calibrated(world.scores(200)), abler, 60)[0] >= 0.9


def test_a_link_changes_no_prediction():
    world = World(200, 6, family=5)
    bank, new = calibrated(world.scores(100)), world.scores(5)
    linked = oc.link(bank, oc.Bank(bank.a / 2, 2 * bank.b + 1, metric=1)).bank
    moved = predictions(linked, new, 20)
    assert moved == pytest.approx(predictions(bank, new, 20), abs=0.01)


def test_takers_with_missing_answers_are_measured_too():
    world = World(400, 2, second=0.4)
    scores = world.scores(150).astype(float)
    scores[world.random.random(scores.shape) < 0.3] = np.nan
    coverage, bias, _ = judged(calibrated(scores), world.scores(150), 60)
    assert coverage >= 0.9
    assert abs(bias) < 0.015


def test_sparse_answers_leave_the_models_interval():
    world = World(200, 3)
    scores = world.scores(600).astype(float)
    scores[world.random.random(scores.shape) < 0.92] = np.nan
    assert not ERRORS & calibrated(scores, "rasch").attributes.keys()


def test_items_that_nobody_differs_on_keep_their_score(tmp_path):
    varied = World(20, 4).scores(1000)
    scores = np.column_stack([varied, np.tile([1] * 20 + [0] * 3 + [3], (1000, 1))])
    oc.write_bank(calibrated(scores), tmp_path / "bank.xlsx")
    total, lower, upper = predictions(oc.read_bank(tmp_path / "bank.xlsx"), scores[:5], 20)
    assert total.tolist() == lower.tolist() == upper.tolist() == scores[:5].sum(axis=1).tolist()


def test_an_item_that_nobody_answered_is_in_doubt():
    varied = World(20, 4).scores(300)
    bank = calibrated(np.column_stack([varied, np.full((300, 2), np.nan)]))
    _, lower, upper = predictions(bank, varied[:5], 20)
    assert lower.tolist() == (upper - 2).tolist() == varied[:5].sum(axis=1).tolist()


def test_an_old_bank_that_is_no_anchor_brings_no_stale_values():
    world = World(40, 5, second=0.5)
    first = world.scores(100)
    first[:, 0] = 1
    old = calibrated(first)
    assert old.attributes["observed_score"][0] == "1"
    assert old.attributes.keys() >= ERRORS
    # Ten items are too few to measure errors on, and the first is no longer right for everybody.
    assert not calibrated(world.scores(300)[:, :10], questions=old).attributes
    anchored = calibrated(world.scores(300)[:, :10], anchor=old)
    assert anchored.attributes["observed_score"][0] == ""


def stated(bank, items):
    return {name: list(values[items]) for name, values in bank.attributes.items()}


@pytest.mark.parametrize("old_takers", [150, 1000])
@pytest.mark.parametrize(("takers", "share"), [(5, 1), (15, 1), (300, 0.1), (300, 0.3)])
def test_a_few_answers_leave_the_errors_that_were_measured_on_many(old_takers, takers, share):
    world = World(100, 5, second=0.5, family=5)
    first = world.scores(old_takers)
    first[:, 0] = 1
    old, scores = calibrated(first), world.scores(takers).astype(float)
    scores[world.random.random(scores.shape) > share] = np.nan
    scores[:, 0] = np.where(np.arange(takers) < 5, 0, np.nan)
    assert old.attributes.keys() >= ERRORS
    held = [0, *np.flatnonzero(old.a)]
    assert stated(calibrated(scores, anchor=old), held) == stated(old, held)


def test_new_items_get_their_own_errors_and_many_takers_replace_the_anchors():
    world = World(100, 5, second=0.5)
    old = calibrated(world.scores(1000)[:, :80])
    for takers, kept in ((30, True), (300, False)):
        bank = calibrated(world.scores(takers), anchor=old)
        lasting = bank.attributes["prediction_error_lasting"]
        assert all(lasting[bank.a != 0])
        assert (lasting[0] == old.attributes["prediction_error_lasting"][0]) == kept
        assert (lasting[0] != lasting[-1]) == kept


def test_an_anchor_that_was_not_given_again_keeps_its_observed_score():
    world = World(40, 5)
    first = world.scores(100)
    first[:, -1] = 1
    bank = calibrated(world.scores(300)[:, :30], anchor=calibrated(first))
    assert (bank.attributes["observed_score"][-1], bank.attributes["observed_count"][-1]) == (
        "1",
        "100",
    )
