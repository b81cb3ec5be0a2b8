"""Studies: their figures, and that nothing about how they run changes them."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import polars as pl
import pytest
from banks import paths

import owencat as oc
from owencat.studies import runner

BANK = oc.generate_bank(200, groups=2)


def same(one, other):
    return one.frame().equals(other.frame()) and one.summary() == other.summary()


@pytest.mark.parametrize(
    "design", [{}, {"cuts": 0}, {"max_exposure": 0.3, "content": "group:1=.5,2=.5"}]
)
def test_threads_do_not_matter(design):
    test = oc.AdaptiveTest(BANK, **design)
    assert same(*(test.simulate(150_000, seed=3, threads=threads) for threads in (1, 3)))


def test_a_person_does_not_depend_on_the_size_of_the_study():
    test = oc.AdaptiveTest(BANK)
    assert np.array_equal(test.simulate(50, 3).theta, test.simulate(30_000, 3).theta[:50])
    assert not np.array_equal(test.simulate(50, 3).theta, test.simulate(50, 4).theta)
    unseeded = test.simulate(50)
    assert same(unseeded, test.simulate(50, unseeded.seed))


def test_the_summary_is_the_plain_computation():
    test = oc.AdaptiveTest(BANK, cuts=0.3, decide="none")
    study = test.simulate(40_000, seed=1, trace=True)
    summary, error = study.summary(), study.theta - study.true_theta
    given = np.bincount(study.rows.path["item"], minlength=len(BANK))
    expected = {
        "validity": np.corrcoef(study.theta, study.true_theta)[0, 1],
        "rmse": np.sqrt(np.mean(error**2)),
        "bias": error.mean(),
        "coverage": np.mean((study.lower <= study.true_theta) & (study.true_theta <= study.upper)),
        "sd_theta": study.theta.std(),
        "mean_se": study.se.mean(),
        "max_exposure": given.max() / 40_000,
        "unused_items": (given == 0).sum(),
        "classification_accuracy": np.mean((study.theta >= 0.3) == (study.true_theta >= 0.3)),
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected, rel=1e-9)
    lengths = study.items
    assert summary["length"] == {"min": lengths.min(), "mean": lengths.mean(), "max": lengths.max()}
    assert test.simulate(40_000, seed=1, trace=True, keep=False).summary() == summary


def test_overlap_is_the_share_of_items_that_two_tests_have_in_common():
    study = oc.AdaptiveTest(BANK, max_items=10).simulate(60, seed=1, trace=True)
    tests = [set(path) for path in paths(study)]
    pairs = [len(one & other) / 10 for n, one in enumerate(tests) for other in tests[:n]]
    assert study.summary()["overlap"] == pytest.approx(np.mean(pairs))


def test_populations():
    def abilities(population, count=20_000, **more):
        return (
            oc.AdaptiveTest(BANK, max_items=1)
            .simulate(count, 1, population=population, **more)
            .true_theta
        )

    normal, uniform = abilities("normal:1,2"), abilities("uniform:-1,3")
    assert (normal.mean(), normal.std(), np.mean(normal > 5)) == pytest.approx(
        (1, 2, 0.0228), rel=0.1
    )
    assert np.quantile(uniform, [0, 0.25, 1]) == pytest.approx([-1, 0, 3], abs=0.05)
    assert abilities("grid:-1,1,3", 4).tolist() == [-1, 0, 1, -1]
    assert abilities([0.5, 2.0], None).tolist() == [0.5, 2.0]
    assert abilities(None, None, priors=np.array([[5, 1e-6], [-5, 1e-6]])) == pytest.approx(
        [5, -5], abs=1e-4
    )
    with pytest.raises(oc.InputError, match="uniform:LOW,HIGH"):
        abilities("uniform:3,1")


def test_answers_can_follow_other_parameters():
    harder = oc.Bank(BANK.a, BANK.b + 0.5, BANK.c, metric=1.7)
    summary = oc.AdaptiveTest(BANK, max_items=30).simulate(5000, seed=1, truth=harder).summary()
    assert summary["bias"] == pytest.approx(-0.5, abs=0.03)


@pytest.mark.parametrize("share", [0.03, 0.5])
def test_replay_uses_only_what_was_answered(share):
    random = np.random.default_rng(1)
    answers = oc.draw_responses(BANK, random.normal(size=300), seed=1)
    answers[random.random(answers.shape) > share] = -1
    answers[0] = -1
    person, item = np.nonzero(answers >= 0)
    long = pl.DataFrame({"id": person, "item": item + 1, "response": answers[person, item]})
    full, rapid = (oc.AdaptiveTest(BANK, max_items=10, search=s) for s in ("full", "rapid"))
    study = full.replay(answers, trace=True)
    assert np.array_equal(study.rows.path, rapid.replay(answers, trace=True).rows.path)
    assert np.array_equal(study.rows.path, rapid.replay(long, trace=True).rows.path)
    assert np.array_equal(study.items, np.minimum((answers >= 0).sum(axis=1), 10))
    assert all((row[path] >= 0).all() for row, path in zip(answers, paths(study), strict=True))
    assert (study.stop[0], study.flag[0]) == ("exhausted", "no_answers")
    assert set(rapid.replay(answers, fill=True).items) == {10}


def test_a_process_pool_gives_the_local_result(monkeypatch):
    monkeypatch.setattr(runner, "_STEPS_PER_TASK", 2**12)
    test = oc.AdaptiveTest(BANK, max_exposure=0.4)
    local = test.simulate(5000, seed=1)
    answers = oc.draw_responses(BANK, local.true_theta, seed=1)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert same(test.simulate(5000, seed=1, executor=pool), local)
        assert same(test.replay(answers, executor=pool), test.replay(answers))


def test_a_dask_cluster_gives_the_local_result_though_a_worker_is_killed(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(runner, "_STEPS_PER_TASK", 2**13)
    test = oc.AdaptiveTest(BANK)
    local = test.simulate(150_000, seed=1)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        cluster.get_client() as client,
    ):
        doomed = list(client.run(os.getpid).values())[:1]

        def kill_once(rows):
            if doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

        assert same(test.simulate(150_000, seed=1, executor=client, watchers=[kill_once]), local)
        assert not doomed
