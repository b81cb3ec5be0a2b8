"""The nominal response model, against the naive twin. All parameters here are made up."""

import pickle

import numpy as np
import pytest
import twin

import owencat as oc


def nominal_items(size, seed=0):
    """Some have two categories with one slope, as a question's distractors nearly do."""
    random, items = np.random.default_rng(seed), []
    for number in range(size):
        slopes = random.normal(0, random.choice([0.6, 2]), random.integers(3, 6))
        slopes[1] = slopes[number % 3] + random.choice([0, 1e-4]) * (number % 3 != 1)
        intercepts = random.normal(0, 1, len(slopes)) - slopes * random.uniform(-2, 2)
        blank = twin.item(1, np.zeros(len(slopes) - 1), model="nominal")
        items.append(blank | {"slopes": slopes, "intercepts": intercepts})
    return items


def bank_of(items, metric=1):
    rows = ([it[name] for it in items] for name in ("slopes", "intercepts"))
    return oc.Bank.nominal(*rows, metric=metric)


@pytest.mark.parametrize("metric", [1, 1.7])
def test_curves_and_information(metric):
    items, theta = nominal_items(30), np.linspace(-5, 5, 21)
    bank = bank_of(items, metric)
    chances, information = oc.probabilities(bank, theta), oc.information(bank, theta)
    for number, it in enumerate(items):
        expected = np.exp(twin.log_chances(it, metric, theta)).T
        assert chances[:, number, : expected.shape[1]] == pytest.approx(expected, abs=1e-5)
        assert information[:, number] == pytest.approx(twin.fisher(it, metric, theta), abs=1e-4)


def test_owens_step_chooses_and_updates_as_the_twin_does():
    items = nominal_items(25)
    study = oc.AdaptiveTest(bank_of(items), max_items=6).simulate(5, 1, trace=True)
    for person, steps in enumerate(np.split(study.rows.path, 5)):
        m, v, left = 0.0, 1.0, set(range(25))
        for item, response, mean, variance in steps.tolist():
            costs = {n: twin.cost(items[n], 1, "owen", m, v) for n in left}
            assert costs[item] == pytest.approx(min(costs.values()), abs=1e-4)
            m, v = twin.update(items[item], 1, response, m, v)
            assert (mean, variance) == pytest.approx((m, v), abs=1e-4)
            left.remove(item)
        exact = twin.eap([items[n] for n in steps["item"]], 1, steps["response"])
        assert (study.theta[person], study.se[person]) == pytest.approx(exact, abs=1e-4)


def test_any_answers_get_their_exact_score():
    items, random = nominal_items(4, 1), np.random.default_rng(0)
    bank = bank_of(items)
    answers = random.integers(0, bank.categories, (20, 4))
    study = oc.score(bank, answers, prior=(0, 3))
    exact = np.array([twin.eap(items, 1, own, prior=(0, 3), points=8001) for own in answers])
    assert np.column_stack([study.theta, study.se]) == pytest.approx(exact, abs=3e-4)


@pytest.mark.parametrize("select", ["owen", "fisher"])
def test_rapid_chooses_exactly_what_full_does(select):
    bank = bank_of(nominal_items(60))
    rapid, full = (
        oc.AdaptiveTest(bank, search=search, select=select, max_items=8).simulate(
            1500, 1, trace=True
        )
        for search in ("rapid", "full")
    )
    assert rapid.rows.path.tobytes() == full.rows.path.tobytes()
    assert rapid.summary()["coverage"] == pytest.approx(0.95, abs=0.02)


def test_the_ends_are_the_categories_with_the_least_and_the_greatest_slope():
    bank = oc.Bank.nominal([[0, -1, 2, 1]] * 2, [[0, 0, 0, 0]] * 2, metric=1)
    study = oc.score(bank, np.array([[1, 1], [2, 2], [0, 0], [3, 3]]))
    assert study.flag.tolist() == ["all_lowest", "all_highest", None, None]


def test_items_that_differ_only_in_their_scores_are_told_apart():
    bank = oc.Bank.nominal([[0, 1, 4], [0, 3, 4]], [[0, 0, 0]] * 2, metric=1)
    assert bank.subset([0]).fingerprint != bank.subset([1]).replace(ids=["1"]).fingerprint
    assert pickle.loads(pickle.dumps(bank)).fingerprint == bank.fingerprint
    for mean, best in ((0.5, [1, 0]), (-0.5, [0, 1])):
        study = oc.AdaptiveTest(bank, max_items=1, prior=(mean, 0.5)).simulate(50, 1)
        assert study.exposure.tolist() == best


def test_a_negative_slope_is_the_same_item_seen_from_the_other_end():
    bank = oc.generate_bank(40, model="nominal", dimensions=2, correlations=0.5)
    mirrored = bank.replace(a=-bank.a, category_scores=4 - bank.category_scores)
    own, other = (oc.AdaptiveTest(b, max_items=6).simulate(200, 1) for b in (bank, mirrored))
    assert other.theta == pytest.approx(own.theta, abs=1e-6)
    assert (other.flag == own.flag).all()


def test_missing_or_impossible_parameters_are_refused():
    with pytest.raises(oc.InputError, match=r"Bank\.nominal"):
        oc.Bank(1, [[0, 1]], metric=1, model="nominal")
    with pytest.raises(oc.InputError, match="a slope and an intercept for each"):
        oc.Bank.nominal([[0, 1, 2]], [[0, 1]], metric=1)
    with pytest.raises(oc.InputError, match="run from 0"):
        oc.Bank(1, [[0, 1]], metric=1, model="nominal", category_scores=[[0, 1, 5]])
