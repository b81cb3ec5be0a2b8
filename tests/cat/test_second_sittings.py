"""An earlier result chooses where a test starts, and takes no part in its score."""

import numpy as np
import polars as pl
import pytest
import twin
from banks import take

import owencat as oc

BANK = oc.generate_bank(200, slopes=(0.8, 2), seed=3)


def test_a_patient_who_has_recovered_is_seen_to(shared):
    bank = shared / "data/banks/PROsetta_anchor_DeCESD.csv"
    test = oc.AdaptiveTest(bank, scale=(50, 10), stall=False)
    never = np.zeros((1, 28), dtype=int)
    again = test.replay(never, priors={"theta": [1.95], "se": [0.17]})
    assert again.score[0] == pytest.approx(test.score(never).score[0])
    assert again.score[0] < 34
    default = oc.AdaptiveTest(bank, scale=(50, 10))
    assert default.replay(never, priors={"theta": [1.95], "se": [0.17]}).score[0] < 35
    urry = test.replay(never, priors={"mean": [1.95], "sd": [0.17]})
    assert urry.score[0] > 65


def test_growth_is_found_and_the_intervals_cover(run, tmp_path):
    run("simulate urry-b --examinees 4000 --seed 1 --out", tmp_path / "first.csv")
    first = pl.read_csv(tmp_path / "first.csv")
    truth = first["true_theta"].to_numpy() + 0.5
    test = oc.AdaptiveTest("urry-b")
    second = test.simulate(population=truth, priors=tmp_path / "first.csv", seed=2)
    # Each score is drawn towards the prior's mean by about its SE squared.
    assert second.theta.mean() - first["theta"].mean() == pytest.approx(0.5 * 0.9, abs=0.03)
    assert second.summary()["coverage"] == pytest.approx(0.94, abs=0.015)
    assert second.items.mean() < test.simulate(population=truth, seed=2).items.mean()


@pytest.mark.parametrize("scoring", ["eap", "owen", "map", "wle"])
@pytest.mark.parametrize("rule", [{}, {"cuts": [0.2]}, {"select": lambda s: s.merit.argmax()}])
def test_score_and_stop_are_those_of_the_answers_alone(scoring, rule):
    test = oc.AdaptiveTest(BANK, scoring=scoring, se=0.4, max_items=25, **rule)
    earlier = {"theta": np.tile([-2, 0, 2.5, np.nan], 5), "se": np.full(20, 0.2)}
    study = test.simulate(priors=earlier, population="normal:0,1", seed=1, trace=True)
    alone = test.score(study.trace())
    assert study.theta == pytest.approx(alone.theta)
    assert study.se == pytest.approx(alone.se)
    assert (alone.se[study.stop == "se"] <= 0.4).all()

    for person, theta in enumerate([-2, 0, 2.5, None]):
        steps = study.trace().filter(id=str(person + 1))
        attempt = test.start(seed=1, examinee=person, earlier=theta)
        for item, response in steps.select("item", "response").iter_rows():
            attempt = test.resume(attempt.to_json())
            attempt.answer(item, response)
        assert attempt.finished
        assert attempt.result.theta == pytest.approx(study.theta[person])
        assert steps["start_theta"][0] == theta


def test_the_first_item_suits_the_earlier_result():
    test = oc.AdaptiveTest(BANK)
    items = [twin.item(a, b, c) for a, b, c in zip(BANK.a, BANK.b, BANK.c, strict=True)]
    for earlier, start in [(-1.7, -1.7), (2.0, 2.0), (6.0, 3.0)]:
        best = np.argmin([twin.log_beta(item, 1.7, start, 1.0) for item in items])
        attempt = test.start(earlier=earlier)
        assert attempt.next_item().place == best
        assert (attempt.result.theta, attempt.result.se) == (0, 1)


def test_a_prior_and_an_earlier_result_can_stand_together():
    test, known = oc.AdaptiveTest(BANK, max_items=6), {"mean": [1], "sd": [0.8], "theta": [-1]}
    study = test.replay(np.ones((1, 200), dtype=int), seed=1, priors=known)
    attempt = test.start((1, 0.8), seed=1, earlier=-1)
    take(attempt, lambda item: 1)
    assert study.theta[0] == attempt.result.theta


def test_a_score_is_refused_as_an_earlier_theta():
    test = oc.AdaptiveTest(BANK, scale=(50, 10))
    with pytest.raises(oc.InputError, match="not its score"):
        test.start(earlier=69.5)
    with pytest.raises(oc.InputError, match=r"column theta: 69\.5"):
        test.simulate(priors={"theta": [69.5], "se": [2.0]})
