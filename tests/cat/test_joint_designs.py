"""Several abilities: targets, limits, turns, controls, live attempts and bad input."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from banks import as_joint_bank, battery, joint_items, paths, take

import owencat as oc

PARTS = {"part": ["x", "y"] * 75, "passage": [f"{n % 3}-{n // 9}" for n in range(150)]}
BANK = battery(**PARTS, enemy=[str(n // 2) for n in range(150)])
BLUEPRINT = [{"CONSTRAINT_ID": "1", "TYPE": "Number", "WHAT": "Item"}]
BLUEPRINT[0] |= {"CONDITION": "area == 'B'", "LB": 5, "UB": 6}


def areas(study):
    return [path % 3 for path in paths(study)]


def test_an_ability_that_has_met_its_target_gets_no_more_items():
    test = oc.AdaptiveTest(BANK, se=0.45, dimension_se={"c": 0.35})
    targets, study = np.array([0.45, 0.45, 0.35]), test.simulate(300, 1, trace=True)
    assert (study.se[study.stop == "se"] <= targets).all()
    assert (study.stop == "se").mean() > 0.95
    answers = oc.draw_responses(BANK, study.true_theta, 1)
    for person in range(40):
        attempt = test.start(seed=1, examinee=person)
        while (item := attempt.next_item()) is not None:
            assert attempt.result.se[item.place % 3] > targets[item.place % 3]
            attempt.answer(item, answers[person, item.place])


def test_by_default_each_ability_gets_what_one_would():
    test = oc.AdaptiveTest(battery(2, 200, model="rasch").replace(metric=1))
    assert (test.design.se, test.design.max_items, test.design.dimension_max_items) == (0.3, 60, 30)
    study = test.simulate(50, 1)
    assert (study.dimension("A").items == 30).all()
    assert set(study.stop) == {"max_items"}


def test_correlated_abilities_need_fewer_items():
    bank = battery(5, 400, 0.85)
    joint, apart = (
        oc.AdaptiveTest(bank, se=0.35, max_items=100, borrow=borrow).simulate(500, 1)
        for borrow in (True, False)
    )
    assert np.array_equal(joint.true_theta, apart.true_theta)
    assert joint.items.mean() < 0.75 * apart.items.mean()


@pytest.mark.parametrize("seed", range(40))
def test_limits_hold_whatever_else_is_asked(seed):
    random = np.random.default_rng(seed)
    least, most = random.integers(0, 4, 3), random.integers(4, 9, 3)
    design = {
        "dimension_min_items": dict(zip("ABC", least, strict=True)),
        "dimension_max_items": dict(zip("ABC", most, strict=True)),
        "max_items": max(least.sum() + 3, random.integers(6, 20)),
        "select": random.choice(["owen", "random", "fixed", "fisher"]),
    }
    choices = {"se": 0.7, "in_turn": True, "enemies": "enemy", "content": "part:x=3..20"}
    choices |= {"borrow": False, "pretest": ["1", "2"], "min_items": 5}
    design |= {name: value for name, value in choices.items() if random.random() < 0.4}
    study = oc.AdaptiveTest(BANK, **design).simulate(100, 1, trace=True)
    for path in paths(study):
        scored = path[path > 1] if "pretest" in design else path
        counts = np.bincount(scored % 3, minlength=3)
        assert (least <= counts).all()
        assert (counts <= most).all()
        assert design.get("min_items", 1) <= len(scored) <= design["max_items"]
        if "content" in design:
            assert (scored % 2 == 0).sum() >= 3
        elif "in_turn" in design and "min_items" not in design:
            assert (np.diff(scored % 3) >= 0).all()
        if "enemies" in design:
            assert len(set(path // 2)) == len(path)
        if "se" not in design and "in_turn" not in design:
            assert len(scored) == min(design["max_items"], most.sum())


def test_abilities_in_turn_share_out_a_fixed_length():
    test = oc.AdaptiveTest(BANK, in_turn=True, max_items=11, dimension_max_items={"A": 2})
    assert {tuple(own) for own in areas(test.simulate(20, 1, trace=True))} == {
        (0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 2)
    }


def test_a_test_in_turn_claims_its_targets_only_if_all_are_met():
    study = oc.AdaptiveTest(BANK, in_turn=True, se=0.4).simulate(1000, 1, trace=True)
    assert all((np.diff(own) >= 0).all() for own in areas(study))
    assert np.array_equal(study.stop == "se", (study.se <= 0.4).all(axis=1))
    assert np.median(study.se[study.stop == "turns_over"].max(axis=1)) < 0.42


def test_the_composite_has_its_own_target_and_decision():
    test = oc.AdaptiveTest(BANK, composite={"A": 2, "B": 1, "C": 1}, composite_se=0.3)
    study = test.simulate(2000, 1)
    composite = study.dimension("composite")
    assert composite.theta == pytest.approx(study.theta @ [0.5, 0.25, 0.25])
    assert (composite.se[study.stop == "se"] <= 0.3).all()
    assert study.items.mean() < 12
    study = oc.AdaptiveTest(BANK, composite="A=1,B=1,C=1", cuts=0.5).simulate(4000, 1)
    right = (study.decision == "pass") == (study.true_theta.mean(axis=1) >= 0.5)
    assert right[study.stop == "decision"].mean() > 0.95
    assert right.mean() == pytest.approx(study.summary()["classification_accuracy"])


def test_a_general_factor_alone_can_have_the_target():
    random = np.random.default_rng(0)
    slopes = np.column_stack([random.uniform(1, 2.5, 90), 0.6 * np.eye(3)[np.arange(90) % 3]])
    bank = oc.Bank(slopes, random.normal(size=90), metric=1.7, dimensions=["g", "x", "y", "z"])
    test = oc.AdaptiveTest(bank, se=0.35, max_items=40, dimension_weights="x=0,y=0,z=0")
    study = test.simulate(2000, 1)
    assert np.array_equal(study.stop == "se", study.se[:, 0] <= 0.35)
    assert study.items.mean() < 25
    assert study.dimension("g").summary()["coverage"] == pytest.approx(0.95, abs=0.015)


def test_an_exposure_cap_is_kept():
    study = oc.AdaptiveTest(BANK, max_items=15, max_exposure=0.2).simulate(5000, 1)
    assert study.exposure.max() <= 0.201
    with pytest.raises(oc.InputError, match="lowest feasible cap"):
        oc.AdaptiveTest(BANK, max_items=15, dimension_min_items={"A": 12}, max_exposure=0.15)


LIVE = [
    {},
    {"max_items": 12, "in_turn": True, "scale": (50, 10), "bands": "low=0,high=55"},
    {"se": 0.5, "passages": "passage", "pretest": ["4"], "dimension_max_items": 7},
    {"composite": "A=1,B=1", "cuts": (-0.5, 0.5), "content": "part:x=0.7,y=0.3"},
    {"se": 0.6, "max_items": 20, "borrow": False, "scoring": "wle", "randomesque": 4},
    {"max_items": 10, "blueprint": BLUEPRINT},
    {"se": 0.6, "select": lambda s: int(np.argmax(s.merit * (s.se[np.arange(150) % 3] > 0)))},
]


@pytest.mark.parametrize("design", LIVE)
def test_a_saved_and_resumed_attempt_is_the_simulated_one(design):
    test = oc.AdaptiveTest(BANK, **design)
    earlier = {"id": [1, 2, 3, 4], "theta_A": [1, None, 2, 0], "mean_c": [0.5] * 4, "sd_c": [2] * 4}
    study = test.simulate(seed=1, priors=earlier, trace=True)
    answers, rows = oc.draw_responses(BANK, study.true_theta, 1), study.frame().to_dicts()
    for person, path in enumerate(paths(study)):
        attempt = test.start(
            {"C": (0.5, 2)}, 1, examinee=person, earlier={"A": earlier["theta_A"][person]}
        )
        while (item := attempt.next_item()) is not None:
            attempt.answer(item, answers[person, item.place])
            attempt = test.resume(attempt.to_json())
        assert attempt.path["item"].tolist() == path.tolist()
        assert np.array_equal(attempt.result.theta, study.theta[person])
        shown = {name: value for name, value in attempt.result.columns().items() if value}
        assert shown.items() <= rows[person].items()
    if "blueprint" in design:
        assert all(5 <= (own == 1).sum() <= 6 for own in areas(study))


def test_a_skipped_item_counts_for_nothing():
    test = oc.AdaptiveTest(BANK, max_items=6)
    attempt = test.start(seed=1)
    assert attempt.result.theta.tolist() == [0, 0, 0]
    attempt.skip(attempt.next_item())
    given = take(test.resume(attempt.to_json()), lambda item: 1)
    take(attempt, lambda item: 1)
    scored = oc.score(BANK, dict.fromkeys(given[1:], 1))
    assert attempt.result.theta == pytest.approx(scored.theta[0], abs=1e-4)
    assert pickle.loads(pickle.dumps(attempt)).result == attempt.result
    assert attempt.result.dimensions == ("A", "B", "C")
    assert sum(part.items for part in attempt.result.profile.values()) == 6


def test_an_attempt_does_not_resume_under_other_correlations():
    saved = oc.AdaptiveTest(BANK).start().to_json()
    with pytest.raises(oc.InputError, match="another bank"):
        oc.AdaptiveTest(BANK, correlations=0.6).resume(saved)


def test_results_do_not_depend_on_threads():
    test = oc.AdaptiveTest(BANK, max_items=9)
    with ThreadPoolExecutor(3) as pool:
        shared = test.simulate(30_000, 1, executor=pool)
    assert np.array_equal(shared.theta, test.simulate(30_000, 1, threads=1).theta)


def test_simulated_people_follow_the_truth_and_given_abilities():
    truth = BANK.replace(correlations=-0.3)
    study = oc.AdaptiveTest(BANK, max_items=9).simulate(5000, 1, truth=truth)
    assert np.corrcoef(study.true_theta.T)[0, 1] == pytest.approx(-0.3, abs=0.04)
    again = oc.AdaptiveTest(BANK, max_items=9).simulate(seed=1, population=study.frame())
    assert np.array_equal(again.true_theta, study.true_theta)
    assert np.array_equal(again.theta, study.theta)


CROSSED = as_joint_bank(joint_items("plain", 30, 3, np.random.default_rng(0), 0.5))


@pytest.mark.parametrize(
    ("bank", "options", "message"),
    [
        (BANK, {"correlations": -0.6}, "no population can have"),
        (BANK, {"correlations": 1}, "correlate perfectly"),
        (BANK, {"correlations": 1.5}, "from -1 to 1"),
        (BANK, {"correlations": [[1, 0.5], [0.5, 1]]}, "3 × 3"),
        (BANK, {"dimensions": "areas"}, "did you mean 'area'"),
        (BANK, {"exclude": "area=B"}, "no item of B can be given"),
        (BANK, {"dimension_se": {"D": 0.3}}, "no ability is named 'D'"),
        (BANK, {"dimension_se": {"A": 0.3}}, "no target for B, C"),
        (BANK, {"dimension_min_items": 60}, "A needs 60 items, but the bank has 50"),
        (BANK, {"dimension_min_items": 5, "max_items": 12}, "add up to 15"),
        (BANK, {"dimension_min_items": 5, "dimension_max_items": 4}, "may have only 4"),
        (BANK, {"dimension_priors": "A=0:0.2"}, "already meets the target se for A"),
        (BANK, {"cuts": 0}, "cuts are on the composite"),
        (BANK, {"scoring": "ml"}, "needs --no-borrow"),
        (BANK, {"in_turn": True, "first_item": "2"}, "must belong to the first ability"),
        (BANK, {"in_turn": True, "passages": "part"}, "belong to one ability"),
        (BANK, {"in_turn": True, "max_items": 10, "blueprint": BLUEPRINT}, "a solver assembles"),
        (BANK, {"dimension_min_items": 5, "content": "area:A=0..2"}, "keep both"),
        (BANK, {"dimension_max_items": 2, "content": "area:A=5..6"}, "keep both"),
        (BANK, {"max_items": 10, "dimension_min_items": "B=8", "content": "area:A=6..9"}, "both"),
        (BANK, {"composite": "A=1", "composite_se": 0.3, "in_turn": True}, "nothing would end"),
        (BANK, {"se": 0.3, "dimension_se": "A=0.2", "dimension_weights": "A=0"}, "weight is 0"),
        (CROSSED, {"se_change": 0.01}, "need a battery"),
        (CROSSED, {"borrow": False}, "must borrow"),
        (CROSSED, {"select": "fisher"}, "cannot rank"),
        ("urry-a", {"in_turn": True}, "only for a bank of several abilities"),
        ("urry-a", {"correlations": 0.5}, "measures one"),
    ],
)
def test_bad_input_gets_a_clear_error(bank, options, message):
    with pytest.raises(oc.InputError, match=message):
        oc.AdaptiveTest(bank, **options)


@pytest.mark.parametrize(
    "start",
    [{"prior": [(0, 1)] * 2}, {"earlier": 0.5}, {"earlier": [0, 55, 0]}, {"prior": {"Z": 1}}],
)
def test_a_start_must_fit_the_abilities(start):
    with pytest.raises(oc.InputError):
        oc.AdaptiveTest(BANK).start(**start)


def test_a_decision_without_borrowing_rests_on_the_posterior_whatever_the_score():
    design = {"composite": "A=1,B=1,C=1", "cuts": 1, "max_items": 40, "borrow": False}
    by_rule = [oc.AdaptiveTest(BANK, scoring=s, **design).simulate(500, 1) for s in ("eap", "wle")]
    assert np.array_equal(by_rule[0].items, by_rule[1].items)
    assert by_rule[1].probabilities == pytest.approx(by_rule[0].probabilities)
    assert by_rule[1].summary()["classification_accuracy"] > 0.93
    skipped = oc.score(BANK, {"1": 1, "2": 0}, composite="A=1,C=1", borrow=False)
    assert skipped.frame()["flag"].to_list() == ["incomplete"]


@pytest.mark.parametrize(
    "design",
    [
        {"max_items": 12, "dimension_min_items": 4},
        {"max_items": 12, "in_turn": True},
        {"max_items": 12, "in_turn": True, "dimension_min_items": 4},
    ],
)
def test_a_passage_gives_way_to_the_limits_and_the_turns(design):
    study = oc.AdaptiveTest(BANK, passages="passage", **design).simulate(100, 1)
    assert (study.rows.by_dimension["items"] == 4).all()


def test_a_turn_ends_at_its_own_target_though_the_composite_is_still_wanted():
    design = {"se": 0.5, "in_turn": True}
    plain = oc.AdaptiveTest(BANK, **design).simulate(200, 1)
    study = oc.AdaptiveTest(BANK, composite="A=1,B=1", composite_se=0.1, **design).simulate(200, 1)
    assert np.array_equal(study.dimension("A").items, plain.dimension("A").items)


def test_cuts_are_judged_against_the_composites_own_prior():
    bank = BANK.replace(population={"A": (0, 1), "B": (0, 1), "C": (50, 10)})
    assert oc.AdaptiveTest(bank, composite="C=1", cuts=60).design.cuts == (60,)
    with pytest.raises(oc.InputError, match="far outside"):
        oc.AdaptiveTest(bank, composite="A=1", cuts=60)


def test_curves_take_a_profile_of_abilities():
    theta = np.random.default_rng(0).normal(size=(4, 3))
    logits = 1.7 * (theta @ CROSSED.slopes.T - CROSSED.a * CROSSED.b)
    right = CROSSED.c + (CROSSED.d - CROSSED.c) / (1 + np.exp(-logits))
    assert oc.expected_scores(CROSSED, theta) == pytest.approx(right)
    with pytest.raises(oc.InputError, match="a row for each person"):
        oc.probabilities(CROSSED, [1, 1, 1])
