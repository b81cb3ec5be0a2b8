"""On made-up answers that follow the model, tests keep their rates; planted faults are found."""

from collections import Counter

import numpy as np
import pytest
import textbook as book

import owencat as oc

KEYED = np.array(list("ABCD"))


def population(people, rng):
    """Two groups, most of an SD apart."""
    focal = rng.random(people) < 0.4
    return 0.92 * rng.normal(size=people) - 0.8 * focal + 0.32, focal


def assert_near_five_percent(values, highest_mean=0.62):
    rate, error = np.mean(np.array(values) < 0.05), np.sqrt(0.05 * 0.95 / len(values))
    assert 0.02 <= rate <= 0.05 + 3 * error
    assert 0.42 < np.mean(values) < highest_mean


@pytest.mark.parametrize(
    ("model", "people", "design"),
    [
        ("rasch", 500, "whole"),
        ("2pl", 200, "whole"),
        ("3pl", 1500, "whole"),
        ("graded", 600, "whole"),
        ("gpcm", 600, "whole"),
        ("2pl", 1500, "gaps"),
        ("2pl", 3000, "adaptive"),
    ],
)
def test_sound_items_keep_the_false_alarm_rates(model, people, design):
    values, raised = {"s_x2_p": [], "curve_p": [], "dif": [], "infit": []}, Counter()
    q3, crossing = [], []
    for seed in range(20):
        made_up, rng = book.made_up(model, 25, seed), np.random.default_rng(seed + 100)
        theta, focal = population(people, rng)
        scores = book.answers(made_up, theta, rng)
        if design == "gaps":
            scores[rng.random(scores.shape) < 0.5] = -1
        if design == "adaptive":
            scores = book.tailored(made_up, theta, scores, 12, rng)
        found = oc.calibrate(scores, model, group=focal, threads=1).diagnostics
        for name in ("s_x2_p", "curve_p", "infit"):
            values[name] += found.items[name].drop_nulls().to_list()
        values["dif"] += found.dif["p"].to_list()
        crossing += found.dif["crossing_p"].drop_nulls().to_list()
        q3 += found.pairs["p"].to_list()
        raised.update(set(found.flags["flag"]))
    assert_near_five_percent(values["curve_p"])
    # The continuity correction raises a small sample's p.
    assert_near_five_percent(values["dif"], 0.65 if people < 500 else 0.62)
    assert_near_five_percent(crossing)
    assert 0.02 < np.mean(np.array(q3) < 0.05) < 0.06
    if design == "whole":
        assert_near_five_percent(values["s_x2_p"])
    assert np.mean(values["infit"]) == pytest.approx(1, abs=0.01)
    assert max(raised[kind] for kind in ("misfit", "dif", "dependence")) <= 3


def test_an_exhausted_bank_does_not_look_dependent():
    made_up, rng = book.made_up("2pl", 25), np.random.default_rng(0)
    bank = oc.Bank(**made_up | {"b": 1.3 * made_up["b"]})
    for _ in range(3):
        study = oc.AdaptiveTest(bank, se=0.5).simulate(3000, int(rng.integers(99)), trace=True)
        found = oc.calibrate(study.trace(), anchor=bank).diagnostics
        assert not found.pairs["flagged"].any()


@pytest.mark.parametrize("adaptive", [False, True])
def test_planted_faults_are_flagged(adaptive):
    made_up, rng = book.made_up("2pl", 40), np.random.default_rng(0)
    made_up["b"][:5] = 0
    theta, focal = population(6000, rng)
    scores = book.answers(made_up, theta, rng)
    scores[:, 0] = rng.random(6000) < 0.5 + 0.15 * theta + 0.25 * np.sin(3 * theta)
    scores[:, 1] = book.answers(made_up, theta - 0.8 * focal, rng)[:, 1]
    scores[:, 2] = np.where(rng.random(6000) < 0.5, scores[:, 3], scores[:, 2])
    scores[:, 4] = 1 - scores[:, 4]
    if adaptive:
        tailored = book.tailored(made_up, theta, scores, 20, rng)
        scores[:, 5:] = tailored[:, 5:]
    flags = oc.calibrate(scores, group=focal).diagnostics.flags
    assert flags.select("item", "flag").rows() == [
        ("5", "slope"),
        ("2", "dif"),
        ("1", "misfit"),
        ("3", "dependence"),
        ("4", "dependence"),
    ]
    assert flags["cause"][1].startswith("lower scores for True")


def test_polytomous_dif_is_found_in_the_right_group():
    made_up, rng = book.made_up("graded", 15), np.random.default_rng(1)
    theta, group = rng.normal(size=3000), rng.choice(["north", "south", "SOUTH", "west"], 3000)
    scores = book.answers(made_up, theta, rng)
    scores[:, 6] = book.answers(made_up, theta + 0.8 * (group == "west"), rng)[:, 6]
    dif = oc.calibrate(scores, group=group, reference="North").diagnostics.dif
    assert dif["group"].n_unique() == 2
    assert dif.filter("flagged").select("item", "group", "ets").rows() == [("7", "west", "C")]
    assert dif["delta"].max() == pytest.approx(2.35 * 0.8 * made_up["a"][6], rel=0.25)


def test_an_anchor_that_has_drifted_is_flagged():
    made_up, rng = book.made_up("2pl", 20), np.random.default_rng(0)
    anchor = oc.Bank(**made_up)
    made_up["b"][3] -= 0.6
    scores = book.answers(made_up, rng.normal(0.5, 1, 2000), rng)
    flags = oc.calibrate(scores, anchor=anchor).diagnostics.flags
    assert flags.select("item", "flag").rows() == [("4", "drift")]


@pytest.mark.parametrize("model", ["2pl", "graded"])
def test_an_anchors_own_error_is_not_taken_for_drift(model):
    raised = []
    for seed in range(10):
        made_up, rng = book.made_up(model, 20, seed), np.random.default_rng(seed + 100)
        anchor = oc.calibrate(book.answers(made_up, rng.normal(size=500), rng)).bank
        made_up["b"][0] -= 1.2
        scores = book.answers(made_up, rng.normal(0.4, 1, 2000), rng)
        raised += oc.calibrate(scores, anchor=anchor).diagnostics.flags["item"].to_list()
    assert raised.count("1") >= 8
    assert len(raised) - raised.count("1") <= 2


@pytest.mark.parametrize("sample", [10_000, 100_000])
def test_wrong_keys_are_named_even_if_nobody_chose_the_key(sample):
    made_up, rng = book.made_up("3pl", 20), np.random.default_rng(0)
    right = book.answers(made_up, rng.normal(size=1000), rng)
    truth = rng.integers(4, size=20)
    chosen = KEYED[(truth + (1 - right) * rng.integers(1, 4, right.shape)) % 4]
    key = KEYED[truth]
    assert "key" not in oc.calibrate(chosen.tolist(), key=key).diagnostics.flags["flag"]
    key[2], key[7] = KEYED[truth[2] - 1], "E"
    options = oc.calibrate(chosen.tolist(), key=key, sample=sample).diagnostics.options
    found = options.filter("likely_key").select("item", "option").rows()
    assert found == [("3", KEYED[truth[2]]), ("8", KEYED[truth[7]])]


@pytest.mark.parametrize("model", ["2pl", "3pl", "graded"])
def test_person_fit_keeps_its_rate_and_finds_random_answers(model):
    made_up, rng = book.made_up(model, 40), np.random.default_rng(0)
    scores = book.answers(made_up, rng.normal(size=10_300), rng)
    scores[:300] = rng.integers(scores.max() + 1, size=(300, 40))
    p = oc.person_fit(oc.Bank(**made_up), scores)["person_fit_p"].to_numpy()
    assert 0.03 < np.mean(p[300:] < 0.05) < 0.056
    assert 0.004 < np.mean(p[300:] < 0.01) < 0.013
    assert np.mean(p[:300] < 0.05) > 0.5
