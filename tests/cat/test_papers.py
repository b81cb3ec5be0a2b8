"""Figures from Urry (1971) and Vale & Weiss (1977), and updates worked to 60 digits."""

import numpy as np
import pytest
import twin
from banks import as_bank, take

import owencat as oc

TABLE_2 = [
    (3, 0, -0.6766, 0.7363),
    (2, 1, -0.3904, 0.6694),
    (7, 1, -0.1902, 0.6079),
    (8, 0, -0.4718, 0.5140),
    (12, 1, -0.3330, 0.4789),
    (17, 0, -0.6717, 0.4085),
    (22, 1, -0.5597, 0.3895),
    (27, 0, -0.7594, 0.3500),
    (32, 0, -0.8944, 0.3224),
    (37, 0, -0.9937, 0.3018),
    (1, 0, -1.1660, 0.2791),
    (6, 1, -1.1230, 0.2714),
    (11, 0, -1.2506, 0.2549),
    (16, 1, -1.2104, 0.2489),
]
URRY = {"select": "urry-1971", "ties": "first", "scoring": "owen"}


@pytest.mark.parametrize("search", ["full", "blocks", "rapid"])
def test_table_2_item_for_item(search):
    attempt = oc.AdaptiveTest("urry-a", se=0.25, search=search, **URRY).start()
    answers = iter(row[1] for row in TABLE_2)
    take(attempt, lambda item: next(answers))
    found = [(int(s.item), s.response, round(s.theta, 4), round(s.se, 4)) for s in attempt.trace]
    assert found == TABLE_2
    result = attempt.result
    assert (round(result.lower, 2), round(result.upper, 2), result.stop) == (-1.70, -0.72, "se")


def test_owens_rule_parts_from_urrys_at_step_4():
    answers = iter([0, 1, 1, 0])
    attempt = oc.AdaptiveTest("urry-a", max_items=4, ties="first").start()
    assert take(attempt, lambda item: next(answers)) == ["3", "2", "7", "12"]


@pytest.mark.parametrize(
    ("bank", "se", "length", "validity"),
    [
        ("urry-a", 0.32, 11.90, 0.941),
        ("urry-a", 0.25, 19.15, 0.964),
        ("urry-b", 0.32, 11.37, 0.942),
        ("urry-b", 0.25, 17.89, 0.965),
    ],
)
def test_table_3_at_large_samples(bank, se, length, validity):
    """The figures are an independent prototype's, on 20,000 examinees."""
    summary = oc.AdaptiveTest(bank, se=se, **URRY).simulate(50_000, seed=1).summary()
    assert summary["length"]["mean"] == pytest.approx(length, abs=0.15)
    assert summary["validity"] == pytest.approx(validity, abs=0.003)


def test_table_1():
    chances = np.array([0.47, 0.45, 0.48, 0.53])
    patterns = oc.response_patterns(oc.Bank(1, 1 - np.log(chances / (1 - chances)), metric=1), 1.0)
    printed = [712, 803, 658, 742, 583, 657, 538, 607, 632, 712, 583, 658, 517, 583, 477, 538]
    assert np.round(patterns.probability * 10_000).tolist() == printed
    assert patterns.cumulative[-1] == pytest.approx(1)
    assert patterns.sample(0.6254).tolist() == [1, 0, 0, 1]


def test_sampled_patterns_follow_their_probabilities():
    items = [twin.item(1, 0.5, 0.2, 0.9), twin.item(1, [-1, 1], model="graded")]
    bank = as_bank([*items, twin.item(0.7, [1, 0], model="gpcm")])
    drawn = oc.draw_responses(bank, np.full(200_000, 0.3), seed=1)
    shares = np.bincount(drawn @ [9, 3, 1], minlength=18) / len(drawn)
    assert shares == pytest.approx(oc.response_patterns(bank, 0.3).probability, abs=0.003)


@pytest.mark.parametrize(
    ("m", "v", "a", "b", "c", "answer", "mean", "variance"),
    [
        (0, 1, 1.6, 0, 0.2, 1, 0.451069836235116, 0.796536002838825),
        (-1, 0.5, 2, 1.5, 0.2, 1, -0.985826364171666, 0.523421834427962),
        (3, 0.01, 2.8, -3, 0.2, 0, 2.56214405244647, 0.00927571308033547),
        (-4, 0.01, 5, 4, 0, 1, -2.39875194553939, 0.00800155522308268),
        (4, 0.0001, 10, -4, 0.2, 0, 3.92077958315012, 9.9010057092344e-5),
    ],
)
def test_updates_to_60_digits(m, v, a, b, c, answer, mean, variance):
    attempt = oc.AdaptiveTest(oc.Bank(a, [b], c, metric="normal"), scoring="owen").start(
        (m, v**0.5)
    )
    attempt.answer("1", answer)
    assert (attempt.result.theta, attempt.result.se**2) == pytest.approx(
        (mean, variance), rel=1e-12
    )


@pytest.mark.parametrize(("a", "best"), [(2.8, -0.274), (2.4, -0.280)])
def test_vale_and_weiss_best_difficulty(a, best):
    bank = oc.Bank(a, np.arange(-1000, 1000) / 1000, 0.2, metric="normal")
    test = oc.AdaptiveTest(bank)
    row = test.engine.compiled.index.rows.columns[0]
    assert row["best_z"] * np.sqrt(1 / a**2 + 1) == pytest.approx(best, abs=5e-4)
    assert bank.b[test.start().next_item().place] == pytest.approx(best)


def betas(bank, prior):
    """β of every item, from the merits that a rule is shown."""
    merits = []
    test = oc.AdaptiveTest(bank, select=lambda seen: merits.append(seen.merit) or 0)
    test.start(prior)
    v = prior[1] ** 2
    return (v + test.engine.compiled.index.reference) / (2 * np.pi * v * merits[0])


def test_vale_and_weiss_least_beta():
    bank = oc.Bank(2.0, np.arange(-100, 100) / 100, 0.2, metric="normal")
    assert betas(bank, (0, 1)).min() == pytest.approx(0.453, abs=5e-4)


def test_beta_does_not_always_fall_with_the_slope():
    bank = oc.Bank([0.5, 1, 1.5, 2.8], [1] * 4, 0.2, metric="normal")
    assert betas(bank, (0, 0.1**0.5)) == pytest.approx([20.2, 9.52, 10.5, 48.5], rel=5e-3)
    for search in ("blocks", "rapid"):
        test = oc.AdaptiveTest(bank, search=search, grid=(4, 1))
        assert test.start((0, 0.1**0.5)).next_item().id == "2"
