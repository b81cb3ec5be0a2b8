"""The three searches agree with each other exactly, and with the naive twin."""

import numpy as np
import pytest
import twin
from banks import KINDS, as_bank, awkward_items, paths
from hypothesis import given, settings
from hypothesis import strategies as st

import owencat as oc
from owencat._fast import workspace

RULES = ["owen", "urry-1971", "fisher", "difficulty"]


def same_under_every_search(bank, people, grid=(3, 4), study=None, **design):
    searches = [{"search": "full"}, {"search": "blocks"}, {"search": "blocks", "grid": grid}, {}]
    first, *others = (
        oc.AdaptiveTest(bank, **design, **search).simulate(
            people, 5, trace=True, threads=1, **study or {}
        )
        for search in searches
    )
    for other in others:
        assert np.array_equal(first.rows.path, other.rows.path)
        assert np.array_equal(first.theta, other.theta)
    return others[-1]


@settings(max_examples=120)
@given(
    kind=st.sampled_from(KINDS),
    size=st.sampled_from([1, 2, 7, 25]),
    rule=st.sampled_from(RULES),
    metric=st.sampled_from([1.0, 1.7, "normal"]),
    prior=st.sampled_from([(0, 1), (1.5, 0.4), (-2, 2)]),
    seed=st.integers(0, 10**6),
)
def test_every_step_is_the_twins(kind, size, rule, metric, prior, seed):
    metric = 1.7 if metric == "normal" and kind in ("gpcm", "mixed") else metric
    items = awkward_items(kind, size, np.random.default_rng(seed))
    study = same_under_every_search(
        as_bank(items, metric), 100, select=rule, ties="first", max_items=8, prior=prior
    )
    assert np.isfinite(study.theta).all()
    left, (m, v) = list(range(size)), (prior[0], prior[1] ** 2)
    # The last person meets shortlists that the others have filled.
    for chosen, answer, mean, variance in study.rows.path[-min(size, 8) :].tolist():
        costs = {number: twin.cost(items[number], metric, rule, m, v) for number in left}
        best = min(costs.values())
        assert costs[chosen] <= best + 1e-5 + 1e-9 * abs(best)
        assert chosen == min(number for number in left if items[number] == items[chosen])
        expected = twin.update(items[chosen], metric, answer, m, v)
        assert (mean, variance) == pytest.approx(expected, rel=1e-5, abs=1e-6)
        left.remove(chosen)
        m, v = mean, variance


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", KINDS)
def test_searches_agree_once_shortlists_fill(kind, rule):
    size = 40 if kind in ("gpcm", "mixed", "graded") else 150
    bank = as_bank(awkward_items(kind, size, np.random.default_rng(1)))
    same_under_every_search(bank, 400 if size == 40 else 2000, select=rule, max_items=15)


@pytest.mark.parametrize("rule", ["owen", "fisher"])
@pytest.mark.parametrize(("model", "metric"), [("graded", 1), ("graded", "normal"), ("gpcm", 1)])
@pytest.mark.parametrize(
    ("categories", "gaps", "spread"),
    [(3, (0.01, 0.2), 3), (5, (0.3, 1), 0.3), (5, (0.1, 4), 3), (20, (0.01, 0.1), 2)],
)
def test_blocks_of_polytomous_items_hide_nothing(model, metric, rule, categories, gaps, spread):
    random, size = np.random.default_rng(categories), 300
    steps = np.cumsum(random.uniform(*gaps, (size, categories - 1)), axis=1)
    steps += random.uniform(-spread, spread, (size, 1)) - steps.mean(axis=1, keepdims=True)
    if model == "gpcm":
        steps[::3] = steps[::3, ::-1]
    bank = oc.Bank(random.lognormal(0, 0.4, size), steps, metric=metric, model=model)
    priors = np.column_stack([random.normal(0, 2.5, 150), random.uniform(0.1, 1.5, 150)])
    same_under_every_search(bank, 150, study={"priors": priors}, select=rule, max_items=5)


@pytest.mark.parametrize("rule", ["owen", "fisher"])
@pytest.mark.parametrize(("categories", "spread"), [(2, 3), (3, 4), (5, 0.3), (12, 2)])
def test_blocks_of_nominal_items_hide_nothing(rule, categories, spread):
    """Far from every item, the choice rests on what two nearly equal slopes still tell."""
    random, shape = np.random.default_rng(categories), (300, categories)
    slopes = random.normal(size=shape) * random.lognormal(0, 0.5, (300, 1))
    intercepts = random.normal(0, 2, shape) - slopes * random.uniform(-spread, spread, (300, 1))
    priors = np.column_stack([random.normal(0, 5, 150), random.uniform(0.1, 1.5, 150)])
    bank = oc.Bank.nominal(slopes, intercepts, metric=1)
    same_under_every_search(bank, 150, study={"priors": priors}, select=rule, max_items=5)


@pytest.mark.parametrize(("model", "share"), [("graded", 0.05), ("gpcm", 0.05), ("nominal", 0.1)])
def test_blocks_pass_over_most_polytomous_items(model, share):
    bank = oc.generate_bank(10_000, model=model, metric=1)
    study = oc.AdaptiveTest(bank, max_items=12, search="blocks").simulate(50, 1)
    assert study.tally.evaluations / study.items.sum() < share * len(bank)


@pytest.mark.parametrize("kind", ["plain", "ties", "mixed"])
@pytest.mark.parametrize(
    "design",
    [
        {"se": 0.5, "max_items": 9},
        {"max_items": 5, "ties": "first", "scoring": "wle"},
        {"max_items": 8, "cuts": [0.3], "decide": "sprt", "first_item": "3"},
        {"max_items": 7, "enemies": "set", "select": "stratified", "min_information": 0.1},
        {"max_items": 7, "passages": "set", "passage_items": 2},
        {"max_items": 6, "randomesque": 4},
        {"max_items": 6, "max_exposure": 0.3},
    ],
)
def test_people_who_repeat_a_path_get_what_the_step_would_give(kind, design):
    items = awkward_items(kind, 30, np.random.default_rng(4))
    bank = as_bank(items, attributes={"set": np.arange(30) // 3})
    rapid, full = (
        oc.AdaptiveTest(bank, search=search, **design).simulate(3000, 1, threads=1, trace=True)
        for search in ("rapid", "full")
    )
    assert rapid.frame().equals(full.frame())
    assert np.array_equal(rapid.rows.path, full.rows.path)
    assert np.array_equal(rapid.exposure, full.exposure)


def test_the_tree_of_paths_spares_the_search_and_follows_the_prior():
    bank = oc.generate_bank(200)
    rapid, full = (oc.AdaptiveTest(bank, max_items=6, search=s) for s in ("rapid", "full"))
    assert rapid.simulate(50_000, 1, threads=1).tally.evaluations < 50_000
    one_prior = {"priors": [[1.0, 0.5]], "threads": 1}
    assert (
        rapid.simulate(seed=2, **one_prior)
        .frame()
        .equals(full.simulate(seed=2, **one_prior).frame())
    )
    assert rapid.simulate(500, 3, threads=1).frame().equals(full.simulate(500, 3).frame())


def test_a_tree_that_is_full_changes_no_result(monkeypatch):
    bank = oc.generate_bank(100)
    roomy = oc.AdaptiveTest(bank, se=0.3).simulate(5000, seed=1)
    for name, size in (("_ENDINGS", 5), ("_NODES", 40)):
        monkeypatch.setattr(workspace, name, size)
        assert oc.AdaptiveTest(bank, se=0.3).simulate(5000, seed=1).frame().equals(roomy.frame())


@pytest.mark.parametrize("design", [{}, {"randomesque": 5}])
def test_fine_lists_hide_nothing_in_a_bank_of_near_ties(design):
    bank = oc.Bank(1, np.random.default_rng(1).normal(size=3000), metric=1.7)
    rapid, blocks = (
        oc.AdaptiveTest(bank, max_items=20, search=search, **design).simulate(20_000, 1, threads=1)
        for search in ("rapid", "blocks")
    )
    assert np.array_equal(rapid.theta, blocks.theta)


def test_searches_agree_to_the_last_item():
    bank = as_bank(awkward_items("plain", 60, np.random.default_rng(2)))
    study = same_under_every_search(bank, 1000, se=0.01)
    assert all(sorted(path) == list(range(60)) for path in paths(study))
    assert set(study.stop) == {"exhausted"}


def test_searches_agree_under_every_control_at_once():
    size, random = 200, np.random.default_rng(3)
    attributes = {"area": np.arange(size) % 3, "foe": np.arange(size) // 2}
    bank = as_bank(awkward_items("plain", size, random), attributes=attributes)
    priors = np.column_stack([random.normal(size=1500), random.uniform(0.5, 1, 1500)])
    for select in ("owen", "stratified", "cut"):
        same_under_every_search(
            bank,
            1500,
            study={"priors": priors},
            select=select,
            cuts=[-0.5, 1],
            max_items=15,
            se=0.3,
            min_items=4,
            max_exposure=0.3,
            randomesque=3,
            content="area:0=.5,1=.3,2=.2",
            enemies="foe",
            pretest=["1", "5"],
            first_item="9",
        )


def test_full_caches_are_emptied_without_changing_a_result(monkeypatch):
    bank = oc.generate_bank(300)
    roomy = oc.AdaptiveTest(bank, max_items=20).simulate(5000, seed=1)
    monkeypatch.setattr(workspace, "_CELL_SLOTS", 256)
    monkeypatch.setattr(workspace, "_ENTRIES", 2048)
    monkeypatch.setattr(workspace, "_ROW_BYTES", 2**16)
    cramped = oc.AdaptiveTest(bank, max_items=20).simulate(5000, seed=1)
    assert np.array_equal(roomy.theta, cramped.theta)
    assert cramped.tally.evaluations > roomy.tally.evaluations


def test_the_rapid_search_evaluates_few_items():
    study = oc.AdaptiveTest(oc.generate_bank(580), max_items=30).simulate(100_000, 1, threads=1)
    assert study.tally.evaluations / study.items.sum() < 4


def test_identical_items_are_shared_out_by_the_seed():
    bank = oc.Bank(1.0, [0.0] * 10, metric=1.7)
    shared = oc.AdaptiveTest(bank, max_items=2).simulate(20_000, seed=1).exposure
    assert shared == pytest.approx(0.2, abs=0.015)
    first = oc.AdaptiveTest(bank, max_items=2, ties="first").simulate(100, seed=1).exposure
    assert first.tolist() == [1, 1] + [0] * 8


def test_mirror_images_tie_too():
    bank = oc.Bank(1.0, [0.5, -0.5], metric=1.7)
    shared = oc.AdaptiveTest(bank, max_items=1).simulate(10_000, seed=1).exposure
    assert shared == pytest.approx(0.5, abs=0.02)
    assert oc.AdaptiveTest(bank, ties="first").start().next_item().id == "1"
