"""Summed-score tables, against sums over every pattern, `score`, R mirt and PROMIS."""

import json
from itertools import product

import banks
import numpy as np
import polars as pl
import pytest
import twin

import owencat as oc


def by_every_pattern(items, metric, prior, backwards=()):
    thetas = prior[0] + prior[1] * np.linspace(-12, 12, 24_001)
    curves = [np.exp(twin.log_chances(item, metric, thetas)) for item in items]
    joint = np.zeros((sum(len(curve) - 1 for curve in curves) + 1, len(thetas)))
    for pattern in product(*(range(len(curve)) for curve in curves)):
        points = [len(curves[n]) - 1 - x if n in backwards else x for n, x in enumerate(pattern)]
        joint[sum(points)] += np.prod([c[x] for c, x in zip(curves, pattern, strict=True)], axis=0)
    joint *= np.exp(-(((thetas - prior[0]) / prior[1]) ** 2) / 2)
    return np.array([twin.moments(thetas, row) for row in joint])


def assert_matches(table, moments, tolerance=2e-4):
    assert table["sum"].to_list() == list(range(len(moments)))
    assert table["theta"].to_numpy() == pytest.approx(moments[:, 0], abs=tolerance)
    assert table["se"].to_numpy() == pytest.approx(np.sqrt(moments[:, 1]), abs=tolerance)


@pytest.mark.parametrize("prior", [(0, 1), (1.5, 0.3), (-1, 20)])
@pytest.mark.parametrize(
    ("kind", "metric"), [("plain", "normal"), ("slopes", 1), ("graded", 1.7), ("mixed", 1)]
)
def test_against_every_pattern(kind, metric, prior):
    items = banks.awkward_items(kind, 3, np.random.default_rng(1))
    table = oc.sum_table(banks.as_bank(items, metric, population=prior)).frame()
    assert_matches(table, by_every_pattern(items, metric, prior), 5e-4 * prior[1])


def test_reverse_worded_items_count_backwards_and_the_table_says_so():
    items = [
        twin.item(1.5, [-1, 0, 1], model="graded"),
        twin.item(-2, [1.5, 0.2], model="graded"),
        twin.item(-1, [0.5, -0.4, 0], model="gpcm"),
        twin.item(-1, 0.3, c=0.1),
    ]
    bank = banks.as_bank(items, attributes={"reverse_worded": ["", "yes", "yes", "yes"]})
    found = oc.sum_table(bank)
    assert_matches(found.frame(), by_every_pattern(items, 1.7, (0, 1), backwards={1, 2, 3}))
    assert set(found.frame()["count_backwards"]) == {"2, 3, 4"}
    assert any("backwards" in line and "2, 3, 4" in line for line in found.findings())

    unmarked = oc.sum_table(banks.as_bank(items))
    assert_matches(unmarked.frame(), by_every_pattern(items, 1.7, (0, 1)))
    assert any("count as they are scored" in line for line in unmarked.findings())


def test_a_nominal_items_answers_count_in_order_of_slope():
    slopes, intercepts = [[0, 2, -1], [1, 0.5, 0, -2]], [[0, -1, 0.5], [0, 1, 0.3, -0.4]]
    found = oc.sum_table(oc.Bank.nominal(slopes, intercepts, metric=1))
    ordered = [
        twin.item(1, [0] * (len(a) - 1), model="nominal")
        | {"slopes": np.sort(a), "intercepts": np.array(c)[np.argsort(a)]}
        for a, c in zip(slopes, intercepts, strict=True)
    ]
    assert_matches(found.frame(), by_every_pattern(ordered, 1, (0, 1)))
    assert set(found.frame()["category_points"]) == {"1: 1 2 0; 2: 3 2 1 0"}
    assert "count_backwards" not in found.frame().columns


def test_sums_that_the_stated_points_cannot_give_have_no_row():
    plain = oc.Bank([1, 2, 1.5], [-1, 0, 1], metric=1)
    table = oc.sum_table(plain.replace(attributes={"category_points": ["1|3"] * 3})).frame()
    assert table["sum"].to_list() == [3, 5, 7, 9]
    for name in ("theta", "lower"):
        assert table[name].to_list() == pytest.approx(oc.sum_table(plain).frame()[name].to_list())


def test_a_multistage_test_has_no_one_table(bank):
    test = oc.AdaptiveTest(bank, modules="area", stages="x;y,z")
    with pytest.raises(oc.InputError, match='--form "area=x,area=y"'):
        oc.sum_table(test)
    route = oc.sum_table(test, form="area=x,area=y").frame()
    assert route.equals(oc.sum_table(bank, exclude="area=z").frame())


@pytest.mark.parametrize("prior", [(0, 1), (2, 0.2)])
def test_a_long_rasch_form_scores_as_its_answers_do(prior):
    # Under the narrow prior, the lowest sums lie more than 10 of its SDs away.
    bank = oc.Bank(1, np.linspace(-3, 3, 400), metric=1)
    options = {"prior": prior, "scale": (50, 10), "bands": {"a": 45, "b": 60}, "cuts": (0.5, 1)}
    scores = oc.score(bank, np.tril(np.ones((401, 400)), -1), **options).frame()
    table = oc.sum_table(bank, **options).frame()
    for name in ("theta", "se", "lower", "upper"):
        assert table[name].to_numpy() == pytest.approx(scores[name].to_numpy(), abs=3e-3)
    assert table["score"].to_numpy() == pytest.approx(50 + 10 * table["theta"].to_numpy())
    assert table.select("band", "decision").equals(scores.select("band", "decision"))


def test_a_sum_whose_chance_is_too_small_for_a_float():
    bank = oc.Bank(1.5, np.linspace(-2, 2, 1200), c=0.5, metric=1)
    expected = oc.score(bank, np.zeros((1, 1200))).theta[0]
    assert oc.sum_table(bank).frame()["theta"][0] == pytest.approx(expected, abs=2e-3)


def test_the_published_promis_tables(shared):
    bank = oc.read_bank(shared / "data/banks/PROsetta_anchor_DeCESD.csv")
    published = {
        (4, 6, 29, 41): "41.0 49.0 51.8 53.9 55.7 57.3 58.9 60.5 62.2 63.9 65.7 67.5 69.4 71.2 "
        "73.3 75.7 79.4",
        (4, 5, 6, 9, 22, 29, 36, 41): "38.2 44.7 47.5 49.4 50.9 52.1 53.2 54.1 55.1 55.9 56.8 57.7 "
        "58.5 59.4 60.3 61.2 62.1 63.0 63.9 64.9 65.8 66.8 67.7 68.7 69.7 70.7 71.7 72.8 73.9 75.0 "
        "76.4 78.2 81.3",
    }
    for numbers, text in published.items():
        table = oc.sum_table(bank, form=[f"EDDEP{n:02}" for n in numbers], scale=(50, 10)).frame()
        assert table["sum_from_1"].to_list() == list(range(len(numbers), 5 * len(numbers) + 1))
        assert table["score"].to_list() == pytest.approx(list(map(float, text.split())), abs=0.1)


def test_against_r_mirt():
    # From fscores(method = "EAPsum", full.scores = FALSE, quadpts = 401, theta_lim = c(-8, 8)).
    items = [
        twin.item(1.2, -0.5, c=0.2),
        twin.item(2.0, [-1, 0.5], model="graded"),
        twin.item(0.8, [0.6, -0.2], model="gpcm"),
    ]
    table = oc.sum_table(banks.as_bank(items, 1)).frame()
    assert table["theta"].to_list() == pytest.approx(
        [-1.36002, -0.82084, -0.31053, 0.1375, 0.52416, 1.14276], abs=1e-4
    )
    assert table["se"].to_list() == pytest.approx(
        [0.68084, 0.67739, 0.64225, 0.67105, 0.67136, 0.70481], abs=1e-4
    )


@pytest.fixture
def bank():
    ids, areas = [f"q{n}" for n in range(1, 13)], list("xyz" * 4)
    made = oc.generate_bank(12, model="graded", seed=1)
    return made.replace(ids=ids, attributes={"area": areas})


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ({"form": "q9..q11,q2"}, [2, 9, 10, 11]),
        ({"form": "area=x,q1*"}, [1, 4, 7, 10, 11, 12]),
        ({"form": "area=x", "exclude": "q4", "pretest": "q7"}, [1, 10]),
        ({"exclude": "area=x,area=y"}, [3, 6, 9, 12]),
    ],
)
def test_naming_the_items(bank, options, numbers):
    expected = oc.sum_table(bank.subset(np.array(numbers) - 1)).frame()
    assert oc.sum_table(bank, **options).frame().equals(expected)


def test_a_design_gives_the_form_and_the_scale(bank, run, tmp_path):
    oc.write_bank(bank, tmp_path / "bank.csv")
    design, out = tmp_path / "paper.toml", tmp_path / "table.csv"
    design.write_text('bank = "bank.csv"\nselect = "fixed"\nform = ["q3", "q1"]\nscale = [50, 10]')
    assert "sum_from_1" in run("bank table", design, "--out", out).out
    expected = oc.sum_table(bank, form="q1,q3", scale=(50, 10)).frame()
    assert pl.read_csv(out).columns[:3] == ["sum", "theta", "se"]
    assert pl.read_csv(out)["score"].to_list() == pytest.approx(expected["score"].to_list())
    assert oc.sum_table(oc.AdaptiveTest.from_file(design)).form == ("q1", "q3")
    assert json.loads(run("bank table --json --form q5..q6", design).out)["form"] == ["q5", "q6"]


def test_a_battery_has_a_table_for_each_ability(bank):
    battery = bank.replace(dimensions="area", correlations=0.6)
    table = oc.sum_table(battery, form="q1,q2,q4", dimension_priors={"y": (1, 2)}).frame()
    parts = table.partition_by("dimension", as_dict=True, include_key=False)
    assert list(parts) == [("x",), ("y",)]
    assert parts["x",].equals(oc.sum_table(bank, form="q1,q4").frame())
    assert parts["y",].equals(oc.sum_table(bank, form="q2", prior=(1, 2)).frame())


def test_items_that_load_on_several_abilities_are_refused():
    bank = oc.Bank([[1, 0], [1, 1], [0, 2]], [0, 0, 0], metric=1)
    with pytest.raises(oc.InputError, match=r"load on several: 2\."):
        oc.sum_table(bank)
    assert oc.sum_table(bank, exclude="2").frame()["dimension"].to_list() == ["F1"] * 2 + ["F2"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": "q1..q99"}, "names no item"),
        ({"form": "q1,q1"}, "twice"),
        ({"form": "area=w"}, "no item has area"),
        ({"form": "q1", "exclude": "q1"}, "has no items"),
        ({"prior": (50, 10), "scale": (50, 10)}, "looks like scores"),
    ],
)
def test_refusals(bank, options, message):
    with pytest.raises(oc.InputError, match=message):
        oc.sum_table(bank, **options)


def test_a_whole_large_bank_is_refused():
    with pytest.raises(oc.InputError, match="--form"):
        oc.sum_table(oc.generate_bank(5000))
