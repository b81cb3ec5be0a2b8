import json

import numpy as np
import pytest
from several import EQUAL, NAMES, battery, cross_loading

import owencat as oc
from owencat.studies import spool


def people_of(tests, **options):
    """Compare the tests, and also return the true abilities that each of them met."""
    seen = []
    found = oc.compare(
        tests, 200, 1, watchers=[lambda rows: seen.append(rows.abilities)], **options
    )
    return found, np.split(np.concatenate(seen), len(tests))


def test_figures_and_paired_errors_against_the_jackknife(monkeypatch):
    monkeypatch.setattr(spool, "_AT_ONCE", 200)
    common = {"composite": EQUAL, "cuts": 0, "decide": "none"}
    tests = [oc.AdaptiveTest(battery(), **common, **own) for own in ({"se": 0.5}, {"max_items": 2})]
    count = 400
    found = oc.compare(tests, count, 5, separate_tests=False).tests["test 2"]

    def plain(study, people):
        truth, theta = study.true_theta[people], study.theta[people]
        rmse = np.sqrt(np.mean((theta - truth) ** 2, axis=0))
        validity = np.corrcoef(truth.T, theta.T).diagonal(3)
        right = np.mean((theta.mean(axis=1) >= 0) == (truth.mean(axis=1) >= 0))
        return [study.items[people].mean(), rmse.mean(), validity.mean(), right, *rmse]

    first, second = (test.simulate(count, 5) for test in tests)
    everyone, *without = (
        np.subtract(plain(second, people), plain(first, people))
        for people in (np.arange(count) != n for n in range(-1, count))
    )
    differences = [found.differences[key] for key in ("items", "rmse", "validity", "accuracy")]
    differences += [found.by_dimension[name].differences["rmse"] for name in NAMES]
    values, errors = np.transpose(differences)
    assert values == pytest.approx(everyone)
    assert errors == pytest.approx(np.std(without, axis=0) * (count - 1) ** 0.5, rel=0.03)
    assert found.figures["rmse"].value == pytest.approx(second.summary()["rmse"])


def test_everyone_is_the_first_tests_person_whatever_the_others_assume():
    bank = battery([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]])
    first = oc.AdaptiveTest(bank, max_items=3, dimension_priors={"number": (1, 2)})
    other = oc.AdaptiveTest(battery(0.2), max_items=3, prior=(-1, 1))
    backward = oc.AdaptiveTest(battery(0.2, NAMES[::-1]), max_items=3)
    found, people = people_of([first, other, backward])
    expected = first.simulate(200, 1).true_theta
    assert np.array_equal(people, [expected, expected, expected[:, ::-1]])
    assert "correlate as test 1 assumes" in found.findings()[0]
    assert "population" not in found.summary()["tests"][1]["settings"]
    _, people = people_of([first, backward], population=expected)
    assert np.array_equal(people, [expected, expected[:, ::-1]])
    _, people = people_of([first, other], truth=battery(0.5))
    assert np.array_equal(people, [first.simulate(200, 1, truth=battery(0.5)).true_theta] * 2)


@pytest.mark.parametrize("design", [{"se": 0.45}, {"max_items": 12}])
def test_the_saving_is_against_the_same_design_without_borrowing(design):
    joint, separate = (oc.AdaptiveTest(battery(0.8), borrow=b, **design) for b in (True, False))
    found = oc.compare({"joint": joint, "separate": separate}, 500, 3)
    ours, theirs = (test.simulate(500, 3).summary() for test in (joint, separate))
    (saving,) = found.summary()["separate_tests"]
    assert saving["saved"] == pytest.approx(1 - ours["length"]["mean"] / theirs["length"]["mean"])
    assert saving["error_reduced"] == pytest.approx(1 - ours["rmse"] / theirs["rmse"])
    assert found.joint_savings["joint"].differences == found.tests["separate"].differences
    gain = saving["saved" if "se" in design else "error_reduced"]
    assert gain > 0.05
    assert f"{gain:.1%}" in found.findings()[-1]
    assert found.savings == {}


def test_no_error_is_compared_with_separate_tests_that_leave_an_ability_out():
    found = oc.compare([oc.AdaptiveTest(battery(), max_items=2)], 100, 1)
    assert found.summary()["separate_tests"][0]["error_reduced"] is None
    assert "without a score" in found.findings()[-1]


def test_items_that_load_on_several_abilities_have_no_separate_tests():
    tests = [oc.AdaptiveTest(bank, max_items=6) for bank in (battery(), cross_loading())]
    found = oc.compare(tests, 100, 1)
    assert list(found.joint_savings) == ["test 1"]
    assert "cannot be split" in found.findings()[-1]


def test_composites_are_compared_only_if_they_have_the_same_weights():
    composites = [EQUAL, dict.fromkeys(NAMES, 2), {"algebra": 1}]
    tests = [oc.AdaptiveTest(battery(), max_items=6, composite=c, cuts=0) for c in composites]
    found = oc.compare(tests, 100, 1, separate_tests=False)
    rows = found.frame().filter(dimension="composite", statistic="rmse")
    assert rows["difference"].to_list() == [None, 0, None]
    assert "accuracy" not in found.ranking.best()


@pytest.mark.parametrize("other", ["urry-a", battery(names=("x", "y", "z"))])
def test_tests_of_other_abilities_are_refused(other):
    with pytest.raises(oc.InputError, match="must measure the same abilities"):
        oc.compare([oc.AdaptiveTest(battery()), oc.AdaptiveTest(other)], 10)


def test_a_sweep_of_correlations_gives_each_test_the_people_it_assumes(run, tmp_path):
    oc.write_bank(battery(), tmp_path / "bank.csv")
    sweeps = "--sweep correlations=0,0.8 --sweep borrow=true,false --se 0.5 --examinees 200"
    found = json.loads(run(f"compare {sweeps} --seed 1 --json", tmp_path / "bank.csv").out)
    designs = [(r, borrow) for r in (0, 0.8) for borrow in (True, False)]
    for test, (r, borrow) in zip(found["tests"], designs, strict=True):
        alone = oc.AdaptiveTest(tmp_path / "bank.csv", correlations=r, se=0.5, borrow=borrow)
        assert test["rmse"] == alone.simulate(200, 1).summary()["rmse"]
    assert "as each test assumes" in found["people"]
    assert len(found["separate_tests"]) == 2
