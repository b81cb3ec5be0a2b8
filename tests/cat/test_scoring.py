"""Reported scores against brute force and against catR."""

import numpy as np
import polars as pl
import pytest
import twin
from banks import KINDS, as_bank, awkward_items
from hypothesis import given, settings
from hypothesis import strategies as st

import owencat as oc


def scored(items, answers, metric=1.7, **options):
    study = oc.score(as_bank(items, metric), np.array([answers]), coding=0, **options)
    return study.theta[0], study.se[0]


@settings(max_examples=60)
@given(
    kind=st.sampled_from(KINDS),
    size=st.sampled_from([1, 4, 30]),
    metric=st.sampled_from([1.0, 1.7, "normal"]),
    prior=st.sampled_from([(0, 1), (6, 0.3), (-2, 3), (0.2, 0.02)]),
    seed=st.integers(0, 10**6),
    erratic=st.booleans(),
)
def test_eap_is_exact(kind, size, metric, prior, seed, erratic):
    metric = 1.7 if metric == "normal" and kind in ("gpcm", "mixed") else metric
    random = np.random.default_rng(seed)
    items = awkward_items(kind, size, random)
    bank = as_bank(items, metric)
    answers = oc.draw_responses(bank, random.normal(*prior), seed)[0]
    if erratic and "far" not in kind:
        answers = random.integers(bank.categories)
    expected = twin.eap(items, metric, answers, prior, points=20_001)
    assert scored(items, answers, metric, prior=prior) == pytest.approx(expected, abs=2e-5)


STEEP = [twin.item(8, b) for b in np.linspace(0.2, 0.6, 200)]
HARD = [twin.item(2, 12, 0.2)] * 200


@pytest.mark.parametrize(
    ("items", "answers", "prior"),
    [
        (STEEP, [1] * 100 + [0] * 100, (0, 1)),
        (STEEP, [1] * 200, (0, 1)),
        (STEEP, [0] * 100 + [1] * 100, (0, 1)),
        (STEEP, [1] * 100 + [0] * 100, (25, 1)),
        (HARD, [1] * 200, (0, 1)),  # A small peak at 0 hides the real one, past 12.
        ([twin.item(1000, 0.123, 0.5)], [1], (0, 1)),
        ([twin.item(3, 2.5, 0.25)] * 4 + [twin.item(1, -1)], [1] * 4 + [0], (0, 1)),
    ],
)
def test_eap_is_exact_for_narrow_extreme_and_split_posteriors(items, answers, prior):
    expected = twin.eap(items, 1.7, answers, prior, points=8001 if len(items) > 9 else 200_001)
    assert scored(items, answers, prior=prior) == pytest.approx(expected, abs=2e-5)


def test_a_bank_on_another_scale():
    unit = oc.generate_bank(80)
    wide = oc.Bank(unit.a / 100, 500 + 100 * unit.b, unit.c, metric=1.7)
    small = oc.AdaptiveTest(unit, se=0.3).simulate(500, seed=1)
    large = oc.AdaptiveTest(wide, se=30, prior=(500, 100)).simulate(500, seed=1)
    assert large.theta == pytest.approx(500 + 100 * small.theta, abs=1e-3)


@pytest.mark.parametrize("scoring", ["eap", "map", "ml", "wle"])
@pytest.mark.parametrize("name", ["tcals", "cat_pav"])
def test_estimators_match_catr(shared, name, scoring):
    bank = oc.read_bank(shared / f"data/banks/catR_{name}.txt", metric=1)
    study = oc.score(bank, shared / f"reference/{name}-responses.csv", scoring=scoring)
    expected = pl.read_csv(shared / f"reference/{name}-scores.csv")
    assert study.theta == pytest.approx(expected[scoring].to_numpy(), abs=1e-3)
    assert study.se == pytest.approx(expected[f"{scoring}_se"].to_numpy(), abs=1e-3, rel=1e-3)


@settings(max_examples=60)
@given(
    kind=st.sampled_from(["plain", "gaps", "slopes", "mixed"]),
    scoring=st.sampled_from(["ml", "map"]),
    seed=st.integers(0, 10**6),
)
def test_the_highest_peak_is_found(kind, scoring, seed):
    random = np.random.default_rng(seed)
    items = awkward_items(kind, 12, random)
    answers = random.integers(as_bank(items).categories)  # Erratic answers make several peaks.
    theta, se = scored(items, answers, scoring=scoring)
    grid = np.append(np.linspace(-6, 6, 12_001), theta)
    heights = twin.log_likelihood(items, 1.7, answers, grid) - (scoring == "map") * grid**2 / 2
    assert heights[-1] >= heights.max() - 1e-6
    information = sum(twin.fisher(it, 1.7, theta)[0] for it in items) + (scoring == "map")
    assert se**-2 == pytest.approx(information, rel=1e-4, abs=1e-8)


@pytest.mark.parametrize(("answer", "flag", "sign"), [(1, "all_highest", 1), (0, "all_lowest", -1)])
def test_uniform_patterns_are_flagged(answer, flag, sign):
    bank, answers = oc.Bank(1, [-1, 0, 1], metric=1), np.full((1, 3), answer)
    for scoring in ("eap", "owen", "map", "ml", "wle"):
        study = oc.score(bank, answers, scoring=scoring)
        assert study.flag[0] == flag
        assert sign * study.theta[0] == 6 if scoring == "ml" else 0 < sign * study.theta[0] < 3


def test_negative_slopes_are_scored_as_mirrors():
    for scoring in ("eap", "owen", "ml"):
        steps = {"model": "graded"}
        forward = [twin.item(1.5, 0.3), twin.item(1, [-1, 0.5], **steps), twin.item(1, 0)]
        backward = [twin.item(-1.5, 0.3), twin.item(-1, [0.5, -1], **steps), twin.item(1, 0)]
        expected = scored(forward, [1, 0, 1], scoring=scoring)
        assert scored(backward, [0, 2, 1], scoring=scoring) == pytest.approx(expected, abs=1e-6)


def test_scales_bands_and_people_without_answers():
    bank = oc.Bank(1, [-1, 0, 1], metric=1)
    answers = np.array([[1, 1, 1], [0, 0, 0], [np.nan] * 3])
    study = oc.score(bank, answers, scale=(500, 100), bands={"high": 550, "low": 0}, cuts=0)
    frame = study.frame()
    assert frame["score"][0] == pytest.approx(500 + 100 * study.theta[0])
    assert frame["band"].to_list() == study.band.tolist() == ["high", "low", None]
    assert frame["decision"].to_list() == ["pass", "fail", None]
    assert frame.row(2, named=True)["theta"] is None
    assert study.flag[2] == "no_answers"


@pytest.mark.parametrize("kind", ["plain", "graded", "mixed"])
def test_intervals_cover(kind):
    bank = as_bank(awkward_items(kind, 100, np.random.default_rng(4)))
    summary = oc.AdaptiveTest(bank).simulate(30_000, seed=1).summary()
    assert 0.945 < summary["coverage"] < 0.955


def test_curves_and_information_are_the_twins():
    items, theta = awkward_items("mixed", 12, np.random.default_rng(1)), np.linspace(-5, 5, 11)
    bank = as_bank(items)
    for number, it in enumerate(items):
        chances = np.exp(twin.log_chances(it, 1.7, theta)).T
        assert oc.probabilities(bank, theta)[:, number, : chances.shape[1]] == pytest.approx(
            chances
        )
        expected = twin.fisher(it, 1.7, theta)
        assert oc.information(bank, theta)[:, number] == pytest.approx(expected, abs=1e-7)
