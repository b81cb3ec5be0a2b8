"""Change between sittings: figures worked by hand, matching by id, and error rates."""

import json

import banks
import numpy as np
import polars as pl
import pytest

import owencat as oc
from owencat.studies.reliable_change import change_between

BEFORE = "id,theta,se\nann,0,0.3\nbo,1,0.3\ncy,-1,0.6\ndee,0.5,0.3\neve,,\n"
AFTER = "id,theta,se\nfay,2,0.3\ncy,0.9,0.8\neve,0,0.3\nbo,-0.5,0.4\nann,1,0.4\n"


@pytest.fixture
def files(tmp_path):
    def written(before=BEFORE, after=AFTER):
        paths = tmp_path / "before.csv", tmp_path / "after.csv"
        for path, text in zip(paths, (before, after), strict=True):
            path.write_text(text, encoding="utf-8")
        return paths

    return written


def test_everyone_keeps_a_row_and_is_matched_by_id(files, run, tmp_path):
    out = tmp_path / "change.csv"
    summary = json.loads(run("change --json --scale 50,10 --out", out, *files()).out)
    table = pl.read_csv(out)
    assert table["id"].to_list() == ["ann", "bo", "cy", "dee", "eve", "fay"]
    assert table["change"].to_list() == [1, -1.5, pytest.approx(1.9), None, None, None]
    assert table["change_se"][:3].to_list() == pytest.approx([0.5, 0.5, 1])
    assert table["z"][:3].to_list() == pytest.approx([2, -3, 1.9])
    assert table["reliable"].to_list() == [True, True, False, None, None, None]
    verdicts = ["rose", "fell", "no_reliable_change", "only_before", "no_score", "only_after"]
    assert table["verdict"].to_list() == verdicts
    assert [summary[verdict] for verdict in verdicts] == [1] * 6
    assert table.select("^score_.*$").row(0) == pytest.approx((50, 60, 10, 5, 0.2, 19.8), abs=1e-3)
    printed = run("change", *files()).out
    assert all(f"1 person ({name})" in printed for name in ("dee", "eve", "fay"))
    assert oc.change(*files(), confidence=0.9).summary()["rose"] == 2


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ("id,theta,se\nann,0,1\nann,1,1\n", "repeats ann"),
        ("id,theta,se\nann,0,1\n,1,1\n", "line 3, column id: no id"),
        ("theta,se\n0,1\n1,1\n", "--id-column"),
        ("id,theta,se\nANN,0,1\n", "no id is in both.*ann and ANN"),
        ("id,theta\nann,0\n", "need the columns theta and se"),
        ("id,theta,se\nann,0,0\n", "an SE is above 0"),
        ("id,theta,se\nann,high,1\n", "not a plain number"),
        ("id,theta,se\nann,52,3\nbo,61,3\n", "cannot be on one scale"),
        ("id,theta_a,se_a\nann,0,1\n", "measures one ability, but"),
    ],
)
def test_refusals(files, after, message):
    with pytest.raises(oc.InputError, match=message):
        oc.change(*files(after=after))


def test_ids_under_another_heading_and_ids_that_lost_their_zeros(files):
    paths = files("theta,se,MRN\n0,1,007\n1,1,12\n", "theta,se,MRN\n3,1,12\n0,1,7\n")
    found = oc.change(*paths, id_column="mrn")
    assert found.frame()["change"].to_list() == [None, 2, None]
    assert any("007 and 7" in finding for finding in found.findings())


def test_people_without_ids_are_not_matched_across_unequal_sittings():
    test = oc.AdaptiveTest("urry-b")
    studies = test.simulate(5, seed=1), test.simulate(4, seed=2)
    with pytest.raises(oc.InputError, match="without ids"):
        oc.change(*studies)
    assert "row numbers" in oc.change(*(study.frame() for study in studies)).findings()[-1]


def test_the_scale_comes_from_the_results():
    first, second, other = (
        oc.AdaptiveTest("urry-b", scale=scale).simulate(20, seed=seed)
        for seed, scale in enumerate([(50, 10), (50, 10), (100, 15)])
    )
    found = oc.change(first, second).frame()
    assert found["score_change"].to_numpy() == pytest.approx(second.score - first.score)
    with pytest.raises(oc.InputError, match="50,10, but the second sitting on 100,15"):
        oc.change(first, other)
    assert oc.change(first, other, scale=(0, 2)).scale == (0, 2)


def test_several_abilities_in_studies_and_in_results():
    test = oc.AdaptiveTest(banks.battery(), max_items=9, composite="A=1,B=1", scale=(50, 10))
    first, second = test.simulate(30, seed=1), test.simulate(30, seed=2)
    found = oc.change(first, second.frame().reverse())
    assert found.dimensions == ("A", "B", "C", "composite")
    assert found.change[:, :3] == pytest.approx(second.theta - first.theta)
    assert found.dimension("B").se == pytest.approx(np.hypot(first.se, second.se)[:, 1])
    assert found.frame()["score_change_C"].to_numpy() == pytest.approx(10 * found.change[:, 2])

    results = []
    for answer in (0, 1):
        attempt = test.start(seed=1)
        while (item := attempt.next_item()) is not None:
            attempt.answer(item, answer)
        results.append(attempt.result)
    one = oc.change(*results)
    assert one.change[0, :3] == pytest.approx(results[1].theta - results[0].theta)
    assert one.scale == (50, 10)
    assert change_between(*(result.composite for result in results)).z == pytest.approx(one.z[0, 3])


def test_a_result_without_answers_is_no_score():
    unanswered, scored = oc.AdaptiveTest("urry-b").start().result, oc.Result(3, 0.2, 0, 0, 9, None)
    assert change_between(unanswered, scored) is None
    assert oc.change(unanswered, scored).summary()["no_score"] == 1


ABILITIES = np.random.default_rng(1).normal(size=10_000)


@pytest.mark.parametrize("true_change", [0, 1])
def test_false_alarms_and_coverage(true_change):
    test = oc.AdaptiveTest("urry-b", se=0.3)
    first = test.simulate(seed=1, population=ABILITIES - true_change / 2)
    second = test.simulate(seed=2, population=ABILITIES + true_change / 2, priors=first.frame())
    found = oc.change(first, second)
    assert 0.94 < (abs(found.change - true_change) < 1.96 * found.se).mean() < 0.97
    assert found.reliable.mean() == pytest.approx(0.62 if true_change else 0.04, rel=0.2)
    assert not any("--carried" in finding for finding in found.findings())


def test_a_prior_from_the_first_sitting_is_noticed_and_can_be_taken_out():
    test = oc.AdaptiveTest("urry-b", max_items=15)
    first = test.simulate(seed=1, population=ABILITIES)
    second = test.simulate(seed=2, population=ABILITIES, priors=np.c_[first.theta, first.se])
    assert "--carried" in oc.change(first, second).findings()[-1]
    assert oc.change(first, second, carried=True).reliable.mean() == pytest.approx(0.05, abs=0.008)


def test_a_longer_test_shows_no_rise_from_the_ceiling():
    short, long = (
        oc.AdaptiveTest("urry-b", max_items=length).simulate(seed=length, population=[3.5] * 200)
        for length in (5, 30)
    )
    for found in (oc.change(short, long), oc.change(long, short)):
        assert (abs(found.z) > 1.96).mean() > 0.8
        assert found.reliable.mean() < 0.02
        assert "ceiling" in found.findings()[0]
