"""Links between banks of made-up items."""

import numpy as np
import pytest
import textbook as book
from scipy.optimize import minimize

import owencat as oc

METHODS = ["stocking-lord", "haebara", "mean-sigma"]


def moved(items, slope, intercept):
    """The same curves, on a scale that slope·theta + intercept takes back."""
    return items | {"a": items["a"] * slope, "b": (items["b"] - intercept) / slope}


def noisy(items, seed, size=0.06):
    rng, count = np.random.default_rng(seed), len(items["a"])
    a, b = items["a"] * rng.lognormal(0, size, count), items["b"] + rng.normal(0, size, (count, 1))
    return items | {"a": a, "b": b}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["3pl", "graded", "gpcm"])
def test_an_exact_change_of_scale_is_undone_across_metrics(method, model):
    base = book.made_up(model, 10)
    new = moved(base, 1.6, -0.9)
    new = oc.Bank(**new | {"a": new["a"] / 1.7, "metric": 1.7})
    link = oc.link(new, oc.Bank(**base), method=method)
    assert (link.slope, link.intercept) == pytest.approx((1.6, -0.9), abs=1e-5)
    assert link.bank.a * 1.7 == pytest.approx(base["a"], abs=1e-4)
    assert link.bank.thresholds == pytest.approx(base["b"], abs=1e-4)
    assert link.converged
    assert link.drifted == []


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.parametrize("model", ["3pl", "graded"])
def test_each_method_minimises_its_own_criterion(method, model):
    base = book.made_up(model, 12)
    new, grid = noisy(moved(base, 0.8, 0.4), 1, 0.2), np.linspace(-4, 4, 41)

    def loss(constants):
        gaps = book.chances(new, (grid - constants[1]) / constants[0]) - book.chances(base, grid)
        if method == "stocking-lord":
            gaps = (gaps @ np.arange(gaps.shape[2])).sum(axis=1)
        return np.exp(-(grid**2) / 2) @ (gaps**2).reshape(41, -1).sum(axis=1)

    link = oc.link(oc.Bank(**new), oc.Bank(**base), method=method, keep_drifted=True)
    assert (link.slope, link.intercept) == pytest.approx(minimize(loss, [1, 0]).x, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_drifted_anchors_are_flagged_and_do_not_pull_the_link(method):
    base = book.made_up("2pl", 15)
    new = noisy(moved(base, 1.2, 0.5), 2, 0.04)
    new["b"][[1, 4, 9]] -= 0.8
    link = oc.link(oc.Bank(**new), oc.Bank(**base), method=method)
    assert sorted(link.drifted) == ["10", "2", "5"]
    assert (link.slope, link.intercept) == pytest.approx((1.2, 0.5), abs=0.05)
    pulled = oc.link(oc.Bank(**new), oc.Bank(**base), method=method, keep_drifted=True)
    assert pulled.intercept > 0.6
    assert sorted(pulled.drifted) == sorted(link.drifted)


def test_two_calibrations_link_to_their_populations_with_few_false_flags():
    flagged = 0
    for seed in range(10):
        items, rng = book.made_up("2pl", 20, seed), np.random.default_rng(seed + 50)
        base, new = (
            oc.calibrate(book.answers(items, rng.normal(*group, 1000), rng)).bank
            for group in ((0, 1), (0.5, 1.2))
        )
        link = oc.link(new, base)
        assert (link.slope, link.intercept) == pytest.approx((1.2, 0.5), abs=0.17)
        flagged += len(link.drifted)
    assert flagged <= 4


def test_merging_keeps_the_base_and_adds_new_items_on_its_metric():
    base = oc.Bank([1, 2], [0, 1], metric=1.7, ids=["Q1", "Q2"], attributes={"area": "xy"})
    attributes = {"a_se": [0.2, 0.2, 0.34], "b1_se": ["", "", 0.1], "Area": "zzw"}
    new = oc.Bank(
        [3.4, 6.8, 3.4],
        [[-0.5], [0], [0, 1]],
        metric=1,
        model="graded",
        ids=["q1", "q2", "q3"],
        attributes=attributes,
    )
    whole = oc.link(new, base).merged
    assert (whole.ids, whole.metric) == (("Q1", "Q2", "q3"), 1.7)
    assert whole.a == pytest.approx([1, 2, 1], abs=1e-5)
    assert whole.thresholds[2] == pytest.approx([1, 3], abs=1e-5)
    assert {name: list(values) for name, values in whole.attributes.items()} == {
        "area": ["x", "y", "w"],
        "a_se": ["", "", "0.1"],
        "b1_se": ["", "", "0.2"],
    }


def test_banks_that_cannot_be_linked_are_refused():
    base = oc.Bank(1, [0, 1, 2], metric=1)
    with pytest.raises(oc.InputError, match="at least 2 items with the same id"):
        oc.link(base, base, exclude=["1", "2"])
    with pytest.raises(oc.InputError, match="different numbers of categories: 3"):
        oc.link(oc.Bank(1, [[0], [1], [0, 1]], metric=1, model="graded"), base)
    with pytest.raises(oc.InputError, match="differ in difficulty"):
        oc.link(oc.Bank(1, [0, 0, 0], metric=1), base, method="mean-sigma")
    far = oc.Bank(1, [500, 510, 520], metric=1)
    assert not oc.link(base, far).converged
