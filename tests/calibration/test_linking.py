"""Links between banks of made-up items."""

import json
from pathlib import Path

import numpy as np
import pytest
import textbook as book
from scipy.optimize import minimize

import owencat as oc

METHODS = ["stocking-lord", "haebara", "mean-sigma"]
DATA = Path(__file__).parents[1] / "data"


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
    attributes = {"a_se": ["", "", 0.34], "b1_se": ["", "", 0.1], "Area": "zzw"}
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
        oc.link(oc.Bank(1, [[0], [1], [2, 2.1]], metric=1, model="graded"), base)
    with pytest.raises(oc.InputError, match="differ in difficulty"):
        oc.link(oc.Bank([1, 2, 3], [0, 0, 0], metric=1), base, method="mean-sigma")
    far = oc.Bank(1, [500, 510, 520], metric=1, population=(0, 1))
    assert not oc.link(base, far).converged


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("mean", "sd"), [(50, 10), (500, 100), (5, 1), (0, 10), (0, 0.05)])
def test_a_bank_on_another_scale_needs_no_stated_population(method, mean, sd):
    items = book.made_up("2pl", 25)
    usual = oc.Bank(**noisy(moved(items, 1.2, 0.5), 1))
    other = oc.Bank(**moved(items, 1 / sd, -mean / sd))
    link = oc.link(usual, other, method=method)
    assert (link.slope / sd, (link.intercept - mean) / sd) == pytest.approx((1.2, 0.5), abs=0.05)
    assert link.bank.population == pytest.approx((link.intercept, link.slope))
    back = oc.link(other, usual, method=method)
    assert back.bank.b == pytest.approx(usual.b, abs=0.25)
    assert back.bank.population == pytest.approx((-0.4, 0.85), abs=0.4)


def test_an_ordinary_bank_is_compared_over_the_standard_normal_however_hard_its_anchors():
    base = oc.Bank(1.5, [-1, -0.5, 0, 0.5, 1, 3.5, 4], metric=1)
    link = oc.link(base.subset([5, 6]), base)
    assert link.population == (0, 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["graded", "gpcm"])
def test_top_categories_that_one_sample_never_reached_do_not_stop_a_link(method, model):
    rng = np.random.default_rng(6)
    steps = rng.normal(0.3, 0.4, (12, 1)) + np.array([-0.6, 0.2, 1, 2.2])
    items = book.made_up(model, 12) | {"a": rng.uniform(2, 3, 12), "b": steps}
    base = oc.Bank(**items)
    new = oc.calibrate(book.answers(items, rng.normal(-0.7, 0.8, 500), rng), model).bank
    assert (new.categories < base.categories).sum() >= 3
    link, back = oc.link(new, base, method=method), oc.link(base, new, method=method)
    assert (link.slope, link.intercept) == pytest.approx((0.8, -0.7), abs=0.1)
    assert (1 / back.slope, -back.intercept / back.slope) == pytest.approx((0.8, -0.7), abs=0.1)
    assert link.drifted == []
    assert link.merged.fingerprint == base.fingerprint


def test_an_anchor_that_everybody_got_right_is_listed_and_reported(run, tmp_path):
    items, rng = book.made_up("2pl", 12), np.random.default_rng(0)
    scores = book.answers(items, rng.normal(size=500), rng)
    scores[:, 0] = 1
    paths = [tmp_path / name for name in ("new.csv", "base.csv", "link.html")]
    oc.write_bank(oc.calibrate(scores).bank, paths[0])
    oc.write_bank(oc.Bank(**items), paths[1])
    summary = json.loads(run("link --json", *paths[:2], "--report", paths[2]).out)
    assert summary["drifted"] == ["1"]
    assert (summary["anchors"][0]["linked_b"], summary["anchors"][0]["used"]) == (None, False)
    assert "Item 1 has no new curve" in paths[2].read_text()


def calibrated(items, people, rng, model=None, mean=0.0, thin=0):
    """A bank estimated from made-up answers. The first `thin` items have only 60 of them."""
    scores = book.answers(items, rng.normal(mean, 1, people), rng)
    scores[60:, :thin] = -1
    return oc.calibrate(scores, model).bank


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("errors", [True, False])
@pytest.mark.parametrize("model", ["graded", "gpcm"])
def test_an_unused_category_is_not_taken_as_data(method, errors, model):
    """The same people, but in the second file q1's lowest category is scored as the next."""
    old, new = (
        oc.calibrate(DATA / f"link-{name}.csv", model, standard_errors=errors).bank
        for name in ("old", "new")
    )
    near = 0.002 if model == "graded" else 0.015
    for link in (oc.link(new, old, method=method), oc.link(old, new, method=method)):
        assert (link.slope, link.intercept) == pytest.approx((1, 0), abs=near)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("errors", [True, False])
def test_flat_items_do_not_wreck_a_link(method, errors):
    items, rng = book.made_up("2pl", 20), np.random.default_rng(0)
    items["a"][:3], items["b"][:3] = 0.03, 30
    base, new = (
        oc.calibrate(book.answers(items, rng.normal(mean, 1, 2000), rng), standard_errors=errors)
        for mean in (0, 0.5)
    )
    assert np.abs(new.bank.b).max() > 15
    link = oc.link(new.bank, base.bank, method=method)
    assert (link.slope, link.intercept) == pytest.approx((1, 0.5), abs=0.12)
    assert link.drifted == []


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["rasch", "1pl"])
def test_banks_with_one_slope_keep_it(method, model):
    items, rng = book.made_up("rasch", 20), np.random.default_rng(0)
    base = calibrated(items, 1500, rng, model)
    link = oc.link(calibrated(items, 1500, rng, model, mean=0.7), base, method=method)
    assert link.bank.a == pytest.approx(base.a, rel=1e-12)
    assert link.slope_se == 0
    assert link.intercept == pytest.approx(0.7, abs=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_noisy_anchors_count_for_less_and_the_links_errors_match_its_scatter(method):
    items, rng = book.made_up("2pl", 60), np.random.default_rng(0)
    base, anchors, misses, errors = oc.Bank(**items), range(12), [], []
    for _ in range(25):
        new = calibrated(items, 800, rng, mean=0.5, thin=4)
        # The other 48 items show the scale that this sample happened to give.
        true = oc.link(new.subset(range(12, 60)), base)
        link = oc.link(new.subset(anchors), base, method=method, keep_drifted=True)
        misses.append((link.slope - true.slope, link.intercept - true.intercept))
        errors.append(
            np.hypot((link.slope_se, link.intercept_se), (true.slope_se, true.intercept_se))
        )
    weights = link.anchors.sort(link.anchors["item"].cast(int))["weight"].to_numpy()
    assert weights[:4].mean() < 0.6 * weights[4:].mean()
    ratios = np.sqrt(np.mean(np.square(misses), axis=0)) / np.mean(errors, axis=0)
    assert ratios == pytest.approx(0.95, abs=0.35)


def test_the_linked_banks_errors_count_the_links_own():
    items, rng = book.made_up("2pl", 30), np.random.default_rng(0)
    z = []
    new = calibrated(items, 10_000, rng, mean=0.5)
    for _ in range(40):
        base = calibrated(items, 150, rng).subset(range(4))
        linked = oc.link(new, base).bank
        z.append((linked.b - items["b"][:, 0]) / linked.attributes["b_se"].astype(float))
    assert 0.88 < np.mean(np.abs(z) < 1.96) < 0.995


def test_a_links_report_shows_each_drifted_anchor_and_keeps_text_as_text(run, tmp_path):
    base = book.made_up("2pl", 15)
    new, ids = noisy(moved(base, 1.2, 0.5), 2, 0.04), ["<b>$x$", *"abcdefghijklmn"]
    new["b"][[0, 4]] -= 0.8
    paths = [tmp_path / name for name in ("new.csv", "base.csv", "link.html")]
    oc.write_bank(oc.Bank(**new, ids=ids), paths[0])
    oc.write_bank(oc.Bank(**base, ids=ids), paths[1])
    summary = json.loads(run("link --json", *paths[:2], "--report", paths[2]).out)
    page = paths[2].read_text()
    assert sorted(summary["drifted"]) == ["<b>$x$", "d"]
    assert f"{summary['slope']:.3f} × theta {summary['intercept']:+.3f}, by 13 anchors" in page
    assert f"that of the slope {summary['slope_se']:.3f}" in page
    assert "Drift is found in 2 of the 15 anchors, left out of the link" in page
    assert f"owencat link {paths[0]} {paths[1]}" in page
    assert page.count("<svg") == 4
    assert "<b>" not in page
