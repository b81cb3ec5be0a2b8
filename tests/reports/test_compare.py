import json
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import owencat as oc
from owencat.cli.main import main
from owencat.studies import fixed_form, spool
from owencat.studies.urry import number_right_validity


def plain(study, people=slice(None)):
    truth, theta, se = study.true_theta[people], study.theta[people], study.se[people]
    return {
        "items": study.items[people].mean(),
        "validity": np.corrcoef(truth, theta)[0, 1],
        "rmse": np.sqrt(np.mean((theta - truth) ** 2)),
        "bias": np.mean(theta - truth),
        "se": se.mean(),
        "coverage": np.mean(np.abs(theta - truth) <= 1.959964 * se),
        "accuracy": np.mean((theta >= 0) == (truth >= 0)),
    }


def test_figures_and_paired_errors_against_the_jackknife():
    designs = {"long": {"max_items": 14}, "precise": {"se": 0.35}, "short": {"max_items": 6}}
    tests = {n: oc.AdaptiveTest("urry-b", cuts=0, decide="none", **d) for n, d in designs.items()}
    count = 600
    found = oc.compare(tests, count, seed=5, fixed_form=False)
    studies = {name: test.simulate(count, seed=5) for name, test in tests.items()}
    without = {
        name: pl.DataFrame([plain(study, np.arange(count) != n) for n in range(count)])
        for name, study in studies.items()
    }
    assert found.tests["long"].differences == {}
    for name in ("precise", "short"):
        own, first, test = plain(studies[name]), plain(studies["long"]), found.tests[name]
        assert test.figures.keys() == test.differences.keys() == own.keys()
        for key in own:
            assert test.figures[key].value == pytest.approx(own[key])
            assert test.differences[key].value == pytest.approx(own[key] - first[key], abs=1e-12)
            for error, left_out in [
                (test.figures[key].error, without[name][key]),
                (test.differences[key].error, without[name][key] - without["long"][key]),
            ]:
                jackknife = left_out.std(ddof=0) * (count - 1) ** 0.5
                assert error == pytest.approx(jackknife, rel=0.03, abs=1e-9), key
    assert "takes fewer items (-8.00)" in found.findings()[-1]


@pytest.mark.parametrize("population", ["normal", "grid:-2,2,7", "normal:1,0"])
def test_a_spool_on_disk_finds_abilities_by_their_ranks(monkeypatch, population):
    for name, value in [("_BYTES_IN_MEMORY", 1), ("_AT_ONCE", 700), ("_BINS", 1000)]:
        monkeypatch.setattr(spool, name, value)
    with closing(spool.Spool()) as people:
        test = oc.AdaptiveTest("urry-a", max_items=2)
        truth = test.simulate(3000, seed=1, population=population, watchers=[people]).true_theta
        assert people.abilities(3000).tolist() == truth.tolist()
        assert people.abilities(100).tolist() == np.sort(truth)[15::30].tolist()


def test_the_figures_do_not_depend_on_how_many_people_are_read_at_once(monkeypatch):
    tests = [oc.AdaptiveTest("urry-b", max_items=length, cuts=0) for length in (4, 6, 8)]
    whole = oc.compare(tests, 1000, seed=1, fixed_form=False)
    monkeypatch.setattr(spool, "_AT_ONCE", 64)
    parts = oc.compare(tests, 1000, seed=1, fixed_form=False)
    assert_frame_equal(parts.frame(), whole.frame(), rel_tol=1e-9, abs_tol=1e-12)
    between = [found.ranking.difference("rmse", "test 2", "test 3") for found in (whole, parts)]
    assert between[0] == pytest.approx(between[1])


def test_equal_tests_differ_by_nothing_under_a_fresh_seed():
    found = oc.compare([oc.AdaptiveTest("urry-a", search=s) for s in ("rapid", "full")], 200)
    assert set(found.tests["test 2"].differences.values()) == {(0, 0)}
    assert "no test is clearly better than another" in found.findings()[0]


def test_tests_with_different_priors_get_the_same_people():
    tests = {mean: oc.AdaptiveTest("urry-b", prior=(mean, 1), max_items=5) for mean in (0, 2)}
    first, second = oc.compare(tests, 2000, seed=1, fixed_form=False).tests.values()
    assert first.profile.sample[0].tolist() == second.profile.sample[0].tolist()
    assert second.differences["bias"].value > 0.3


@pytest.mark.parametrize("model", ["3pl", "graded"])
def test_number_right_validity_against_counted_answers(model):
    bank, abilities = (
        oc.generate_bank(25, model=model),
        np.random.default_rng(1).normal(size=60_000),
    )
    totals = oc.draw_responses(bank, abilities, seed=2).sum(axis=1)
    expected = np.corrcoef(totals, abilities)[0, 1]
    assert number_right_validity(bank) == pytest.approx(expected, abs=0.002)


def validity_of_sums(bank, abilities):
    """Each total is scored by the mean ability of the people who have it."""
    totals = oc.draw_responses(bank, abilities, seed=2).sum(axis=1)
    means = np.bincount(totals, abilities) / np.maximum(np.bincount(totals), 1)
    return np.corrcoef(means[totals], abilities)[0, 1]


@pytest.mark.parametrize(("model", "size"), [("3pl", 25), ("graded", 25), ("graded", 160)])
def test_the_fixed_form_is_scored_by_the_mean_ability_at_each_total(model, size):
    bank = oc.generate_bank(size, model=model)
    assert ((bank.categories - 1).sum() > fixed_form.LARGEST_EXACT_TOTAL) == (size > 100)
    abilities = np.random.default_rng(2).normal(1.5, 1.3, 30_000)
    (scores,) = fixed_form.fixed_form_scores(bank, [(1.5, 1.3)], abilities, seed=2)
    found = np.corrcoef(scores, abilities)[0, 1]
    assert 1 - found == pytest.approx(1 - validity_of_sums(bank, abilities), rel=0.06)


@pytest.mark.parametrize("size", [20, 700])
def test_the_fixed_form_counts_reverse_worded_items_backwards(size):
    b, abilities = np.linspace(-2, 2, size), np.random.default_rng(2).normal(size=5000)
    signs = np.resize([1, -1], size)
    marks = {"reverse_worded": np.where(signs < 0, "yes", "")}
    plain, reversed_half = (
        np.corrcoef(fixed_form.fixed_form_scores(bank, [(0, 1)], abilities, 2)[0], abilities)[0, 1]
        for bank in (oc.Bank(1.5, b, metric=1), oc.Bank(1.5 * signs, b, metric=1, attributes=marks))
    )
    assert 1 - reversed_half == pytest.approx(1 - plain, rel=0.1)


def test_promis_depression_needs_about_20_of_its_28_items(shared):
    test = oc.AdaptiveTest(shared / "data/banks/PROsetta_anchor_DeCESD.csv", metric=1)
    (saving,) = oc.compare([test], seed=1).savings.values()
    assert saving.validity == pytest.approx(0.973, abs=0.001)
    assert 18 <= saving.length <= 22


def test_a_short_rasch_form_is_matched_only_by_itself():
    test = oc.AdaptiveTest(
        oc.Bank(1, np.linspace(-1, 1, 6), metric=1), max_exposure=0.9, max_items=2
    )
    (saving,) = oc.compare([test], 2000, seed=1).savings.values()
    assert "exposure limits matches that with 6 items, and so saves none" in str(saving)


def test_a_vague_prior_does_not_weaken_the_fixed_form():
    bank = oc.generate_bank(20)
    usual, vague = (
        oc.compare([oc.AdaptiveTest(bank, prior=(0, sd))], 500, 1, population="normal").savings
        for sd in (1, 8)
    )
    assert vague["test 1"].validity == usual["test 1"].validity


def test_a_bank_that_measures_nobody_has_no_saving():
    test = oc.AdaptiveTest(oc.Bank(3, np.linspace(30, 40, 9), metric=1))
    assert oc.compare([test], 50, seed=1).savings == {}


def test_equal_designs_are_seldom_told_apart():
    """On banks that are the same items in another order, every clear difference is false."""
    bank, random = oc.generate_bank(30), np.random.default_rng(1)
    banks = [bank.subset(random.permutation(30)) for _ in range(8)]
    tests = [oc.AdaptiveTest(b, se=0.5, cuts=0, decide="none") for b in banks]
    found = [oc.compare(tests, 300, seed, fixed_form=False).findings() for seed in range(30)]
    assert sum("no test is clearly better" not in " ".join(text) for text in found) <= 3


def test_errors_from_a_sample_of_the_people_are_those_of_all(monkeypatch):
    tests = {n: oc.AdaptiveTest("urry-b", max_items=n) for n in (1, 5, 6)}
    monkeypatch.setattr("owencat.studies.paired._PEOPLE_FOR_ERRORS", 2000)
    sampled = oc.compare(tests, 8000, seed=1, fixed_form=False).ranking
    direct = oc.compare({n: tests[n] for n in (5, 6)}, 8000, seed=1, fixed_form=False)
    expected = direct.tests["6"].differences["rmse"]
    assert sampled.difference("rmse", "6", "5") == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("bank", ["urry-b", oc.generate_bank(40), oc.generate_bank(3)])
def test_the_matching_length_is_the_first_that_a_plain_scan_finds(bank):
    test = oc.AdaptiveTest(bank)
    (saving,) = oc.compare([test], 2000, seed=4).savings.values()
    validities = (
        (n, oc.AdaptiveTest(bank, max_items=n).simulate(2000, seed=4).summary()["validity"])
        for n in range(1, len(test.bank) + 1)
    )
    length = next(n for n, validity in validities if validity >= saving.validity - 1e-7)
    assert (saving.length, saving.saved) == (length, 1 - length / len(test.bank))


def test_the_fixed_form_leaves_out_excluded_items_and_follows_the_truth():
    bank, flat = oc.generate_bank(30), oc.generate_bank(30, slopes=(0.3, 0.5))
    test = oc.AdaptiveTest(bank, exclude=["1", "2"])
    (saving,) = oc.compare([test], 5000, seed=1, truth=flat).savings.values()
    assert saving.items == 28
    abilities = np.random.default_rng(1).normal(size=20_000)
    expected = validity_of_sums(flat.subset(range(2, 30)), abilities)
    assert saving.validity == pytest.approx(expected, abs=0.02)


def test_people_of_one_ability_have_no_validity():
    tests = [oc.AdaptiveTest("urry-a", max_items=n) for n in (3, 4)]
    found = oc.compare(tests, 50, seed=1, population="normal:1,0").summary()
    assert found["fixed_forms"] == []
    assert found["tests"][1]["differences"]["validity"] == {"value": None, "error": None}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.toml").write_text('bank = "urry-a"\nmax_items = 4\nseed = 1')
    (tmp_path / "two.toml").write_text('bank = "urry-b"\nmax_items = 8\nseed = 2')
    oc.write_bank(oc.generate_bank(20), "bank.csv")


@pytest.mark.parametrize(
    ("words", "lengths"),
    [
        ("urry-b --sweep max-items=3,6", {"max_items=3": 3, "max_items=6": 6}),
        ("urry-b bank.csv --max-items 2", {"urry-b": 2, "bank.csv": 2}),
        ("--design one.toml --design two.toml", {"one.toml": 4, "two.toml": 8}),
        ("--design one.toml --sweep prior=0,1;1,2", {"prior=0,1": 4, "prior=1,2": 4}),
        ("--design one.toml --sweep se=none,0.95", {"se=none": 4, "se=0.95": 1}),
        ("urry-a --max-items 5", {"urry-a": 5}),
    ],
)
def test_the_command(folder, capsys, words, lengths):
    assert main(f"compare {words} --seed 3 --examinees 200 --json --out out.csv".split()) == 0
    tests = json.loads(capsys.readouterr().out)["tests"]
    assert {test["name"]: test["length"]["mean"] for test in tests} == lengths
    written = pl.read_csv("out.csv").filter(statistic="rmse")
    assert written["value"].to_list() == pytest.approx([test["rmse"] for test in tests])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name a bank"),
        ("urry-b --sweep max_item=3,6", "did you mean 'max_items'"),
        ("urry-b --sweep max_items", "list each value once"),
        ("urry-b --sweep max_items=3,x", "max_items=x: options"),
        ("urry-b --sweep se=.3,.4 --se .2", "both swept and given"),
        ("urry-b --sweep se=.3,.4 --sweep se=.5", "names an option twice"),
        ("urry-b urry-b", "named twice"),
        ("--design one.toml --design two.toml", "differ in seed"),
        ("urry-b bank.csv --out bank.csv", "would overwrite"),
        ("urry-b --examinees 1", "from 2 to"),
        ("urry-b --report bank.csv", "must end in .html"),
    ],
)
def test_the_command_refuses(folder, capsys, words, cause):
    assert main(f"compare {words}".split()) == 2
    assert cause in capsys.readouterr().err


def test_the_metric_that_is_given_serves_for_a_truth_that_states_none(tmp_path):
    path, b = tmp_path / "bare.csv", np.linspace(-2, 2, 20)
    path.write_text("a,b\n" + "".join(f"1.5,{value}\n" for value in b))
    test = oc.AdaptiveTest(path, metric=1, max_items=5)
    own = test.simulate(200, seed=1).theta
    assert np.array_equal(test.simulate(200, seed=1, truth=path).theta, own)
    assert oc.compare([test], 200, seed=1, truth=path).savings
    steeper = oc.Bank(1.5, b, metric=1.7)
    oc.write_bank(steeper, tmp_path / "stated.csv")
    found = test.simulate(200, seed=1, truth=tmp_path / "stated.csv").theta
    assert np.array_equal(found, test.simulate(200, seed=1, truth=steeper).theta)
    assert not np.array_equal(found, own)
    with pytest.raises(oc.InputError, match="never guessed"):
        oc.AdaptiveTest(steeper).simulate(5, truth=path)


def test_a_sample_of_many_people_has_the_whole_populations_validity():
    test = oc.AdaptiveTest("urry-b", max_items=1)
    (saving,) = oc.compare([test], 100_000, seed=1).savings.values()
    expected = validity_of_sums(test.bank, np.random.default_rng(1).normal(size=100_000))
    assert saving.validity == pytest.approx(expected, abs=0.0015)
