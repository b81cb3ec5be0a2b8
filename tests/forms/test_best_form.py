"""The best fixed form, against a search of every form."""

import json
from itertools import combinations

import banks
import numpy as np
import pytest
import twin

import owencat as oc
from owencat.api.inputs import design_from
from owencat.assembly.best_form import choose_form
from owencat.cat.bank import STANDARD_NORMAL, Normal

SIZE = 10
ATTRIBUTES = {
    "area": list("xy" * 5),
    "passage": ["p", "p", "q", "q", "r", "r", "", "", "", ""],
    "rank": [str(SIZE - n) for n in range(SIZE)],
}
RULES = {
    "none": ({}, lambda form: True),
    "content": (
        {"content": "area:x=0..1", "enemies": [["2", "4", "6"]]},
        lambda form: len(form & {0, 2, 4, 6, 8}) <= 1 and len(form & {1, 3, 5}) <= 1,
    ),
    "passages": ({"passages": "passage"}, lambda form: all(n ^ 1 in form for n in form if n < 6)),
    "named": ({"first_item": "7", "exclude": "1,2"}, lambda form: 6 in form and min(form) > 1),
}


def posterior_variance(items, population):
    """A function that gives a form's expected posterior variance, over every pattern."""
    steps = np.linspace(-6, 6, 241)
    thetas, weights = population.mean + population.sd * steps, np.exp(-(steps**2) / 2)
    curves = [np.exp(twin.log_chances(item, 1.7, thetas)) for item in items]

    def of(form):
        joint = weights[None] / weights.sum()
        for item in form:
            joint = (joint[:, None] * curves[item]).reshape(-1, len(thetas))
        return (joint @ thetas**2 - (joint @ thetas) ** 2 / joint.sum(axis=1)).sum()

    return of


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize(
    ("kind", "length", "population"),
    [("plain", 4, STANDARD_NORMAL), ("plain", 2, Normal(1, 0.7)), ("mixed", 3, Normal(-1, 1.5))],
)
def test_no_form_leaves_less_posterior_variance(kind, length, population, rules):
    items = banks.awkward_items(kind, SIZE, np.random.default_rng(length))
    (options, allowed), variance = RULES[rules], posterior_variance(items, population)
    design = oc.Design.of({"max_items": length, **options})
    form = choose_form(banks.as_bank(items, attributes=ATTRIBUTES), design, population, ())
    assert len(set(form)) == length
    assert allowed(set(form))
    forms = [other for other in combinations(range(SIZE), length) if allowed(set(other))]
    assert variance(form) <= min(map(variance, forms)) * 1.001


def test_steep_items_are_spread_out_and_not_piled_at_the_centre():
    bank = oc.Bank(3, np.repeat(np.linspace(-2, 2, 9), 5), metric=1.7)
    assert len(set(oc.best_form(bank, 5).bank.b)) == 5
    assert oc.best_form(bank, 5, population="normal:1,0.1").bank.b.tolist() == [1] * 5


@pytest.mark.parametrize("cuts", [(0.8,), (-1.0, 1.2)])
def test_a_form_for_cuts_has_the_least_error_variance_there(cuts):
    items = banks.awkward_items("mixed", SIZE, np.random.default_rng(3))
    information = np.array([twin.fisher(item, 1.7, np.array(cuts)) for item in items])
    best = min(
        combinations(range(SIZE), 4),
        key=lambda form: (1 / (1 + information[list(form)].sum(axis=0))).sum(),
    )
    assert oc.best_form(banks.as_bank(items), 4, cuts=cuts).ids == tuple(str(n + 1) for n in best)


def test_a_blueprint_sets_the_length_and_the_order():
    bank = oc.generate_bank(SIZE, seed=1).replace(attributes=ATTRIBUTES)
    blueprint = [
        {"TYPE": "Number", "WHAT": "Item", "CONDITION": "", "LB": 4, "UB": 4},
        {"TYPE": "Number", "WHAT": "Item", "CONDITION": 'area == "y"', "LB": 3, "UB": 3},
        {"TYPE": "Order", "WHAT": "Item", "CONDITION": "rank", "LB": None, "UB": None},
    ]
    form = choose_form(bank, design_from({"blueprint": blueprint}, bank), STANDARD_NORMAL, ())
    assert len(form) == 4
    assert (form % 2).sum() == 3
    assert form.tolist() == sorted(form, reverse=True)


def test_the_first_item_and_its_passage_come_first():
    bank = oc.generate_bank(SIZE, seed=1).replace(attributes=ATTRIBUTES)
    design = oc.Design.of({"max_items": 8, "passages": "passage", "first_item": "6"})
    assert choose_form(bank, design, STANDARD_NORMAL, ())[:2].tolist() == [5, 4]


def test_the_precision_is_that_of_the_form_and_of_the_adaptive_test():
    bank = oc.generate_bank(60, seed=1)
    found = oc.best_form(oc.AdaptiveTest(bank, se=0.3, max_items=6, max_exposure=0.5), cuts=0.5)
    summary, options = found.summary(), {"cuts": 0.5, "decide": "none"}
    tests = {
        "answers": oc.AdaptiveTest(bank, select="fixed", form=found.ids, **options),
        "adaptive": oc.AdaptiveTest(bank, select="cut", max_items=6, **options),
    }
    for name, test in tests.items():
        study = test.simulate(20_000, seed=2)
        right = (study.theta >= 0.5) == (study.true_theta >= 0.5)
        assert summary[name]["rmse"] == pytest.approx(study.summary()["rmse"], rel=0.04)
        assert summary[name]["accuracy"] == pytest.approx(right.mean(), abs=0.012)
    assert summary["answers"]["rmse"] < summary["sum"]["rmse"] < 1.1 * summary["answers"]["rmse"]


def test_a_battery_has_a_form_for_each_ability():
    battery = banks.battery(2, 30, kind=["u", "v", "w"] * 10)
    found = oc.best_form(battery, 3)
    alone = [oc.best_form(battery.dimension(name), 3) for name in "AB"]
    assert found.ids == alone[0].ids + alone[1].ids
    assert found.summary()["by_dimension"]["B"]["sum"] == alone[1].summary()["sum"]
    with pytest.raises(oc.InputError, match="--where"):
        oc.best_form(battery, 3, content="kind:u=1..1")


def test_the_command_gives_ids_and_a_bank_that_table_takes(run, tmp_path):
    out = tmp_path / "form.csv"
    ids = run("bank form urry-b --length 5 --form 1..40 --out", out).out.splitlines()[1]
    assert len(ids.split(",")) == 5
    assert max(map(int, ids.split(","))) <= 40
    tables = run("bank table urry-b --json --form", ids).out, run("bank table --json", out).out
    assert json.loads(tables[0]) == json.loads(tables[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--length"),
        ({"length": 11}, "cannot be made of 10"),
        ({"length": 3, "best_for": "cuts"}, "needs cuts"),
        ({"length": 3, "population": "uniform:-1,1"}, "normal:MEAN,SD"),
        ({"length": 3, "passages": "passage", "form": "1..6"}, "whole passages"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(oc.InputError, match=message):
        oc.best_form(oc.generate_bank(SIZE).replace(attributes=ATTRIBUTES), **options)
