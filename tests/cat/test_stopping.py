"""Stopping on a small change in the SE, on a screen, on a stall, and by the user's own rule."""

import numpy as np
import pytest
import twin
from banks import as_bank, awkward_items, battery, take

import owencat as oc

RANDOM = np.random.default_rng(5)
# Made-up ratings that, like a symptom scale's, tell little about the low end.
SYMPTOMS = [
    twin.item(a, low + np.array([0, 0.7, 1.4, 2.1]), model="graded")
    for a, low in zip(RANDOM.uniform(2, 4, 28), RANDOM.uniform(-0.5, 1.3, 28), strict=True)
]
BANK = as_bank(SYMPTOMS, metric=1)


def steps_of_each(study):
    return np.split(study.rows.path, np.cumsum(study.rows.outcomes["steps"])[:-1])


def test_promis_rules_stop_where_the_twin_does():
    test = oc.AdaptiveTest(BANK, min_items=4, max_items=8, se=0.3, se_change=0.01)
    study = test.simulate(60, 1, trace=True)
    for steps, stop in zip(steps_of_each(study), study.stop, strict=True):
        given = [SYMPTOMS[item] for item in steps["item"]]
        se = [
            twin.eap(given[:n], 1, steps["response"][:n], points=2001)[1]
            for n in range(3, len(steps) + 1)
        ]
        is_precise, is_flat = np.array(se[1:]) <= 0.3, -np.diff(se) < 0.01
        assert not (is_precise | is_flat)[:-1].any()
        assert stop == ("se" if is_precise[-1] else "se_change" if is_flat[-1] else "max_items")
    assert {"se", "se_change"} <= set(study.stop)


RULES = [
    {"se_change": 0.02},
    {"se_change": 0.02, "min_items": 3, "scoring": "owen"},
    {"se_change": 0.02, "scoring": "wle", "pretest": ["1"]},
    {"se_change": 0.02, "scoring": "ml", "cuts": 0.5},
    {"screen_lowest": 2, "screen_highest": 1, "min_items": 5},
    {},
]


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("design", RULES)
def test_a_resumed_attempt_stops_where_the_simulated_one_did(design, several):
    bank = BANK
    if several:
        bank = BANK.replace(attributes={"area": "xy" * 14}, dimensions="area", correlations=0.6)
        design = design | {"borrow": design.get("scoring") not in ("ml", "wle"), "cuts": ()}
    test = oc.AdaptiveTest(bank, **design)
    study = test.simulate(3000, 1)
    answers = oc.draw_responses(bank, study.true_theta, 1)
    for person in range(2940, 3000):  # These have come some way down the tree of paths.
        attempt = test.start(seed=1, examinee=person)
        while (item := attempt.next_item()) is not None:
            attempt.answer(item, answers[person, item.place])
            attempt = test.resume(attempt.to_json())
        result = attempt.result
        assert (result.items, result.stop) == (study.items[person], study.stop[person])
        assert np.array_equal(result.theta, study.theta[person])


def test_a_screen_ends_the_test_before_its_least_length_and_changes_no_other():
    design = {"min_items": 4, "se": 0.3, "max_items": 12}
    plain = oc.AdaptiveTest(BANK, **design).simulate(1000, 1, trace=True)
    screened = oc.AdaptiveTest(BANK, screen_lowest=2, **design).simulate(1000, 1)
    never = np.array([not steps["response"][:2].any() for steps in steps_of_each(plain)])
    assert 0.1 < never.mean() < 0.6
    assert np.array_equal(screened.stop == "screened", never)
    assert np.array_equal(screened.items, np.where(never, 2, plain.items))
    assert oc.AdaptiveTest(BANK, screen_lowest=2).design.target_se == 0.3


def test_a_screen_reads_a_reverse_worded_item_backwards():
    bank = BANK.replace(
        a=-BANK.a, b=BANK.thresholds[:, ::-1], attributes={"reverse_worded": "x" * 28}
    )
    assert len(take(oc.AdaptiveTest(bank, screen_lowest=1).start(), lambda item: 4)) == 1


def test_in_a_battery_a_screen_ends_only_its_own_ability():
    bank = BANK.replace(attributes={"area": "xy" * 14}, dimensions="area", correlations=0.6)
    attempt = oc.AdaptiveTest(bank, screen_lowest=1, dimension_min_items=4).start()
    take(attempt, lambda item: 2 * (item.place % 2))
    assert [part.items for part in attempt.result.profile.values()] == [1, 4]
    assert attempt.result.stop == "screened"


def test_the_default_does_not_go_on_asking_someone_who_always_says_never():
    attempt = oc.AdaptiveTest(BANK).start()
    assert len(take(attempt, lambda item: 0)) <= 12
    assert attempt.result.stop == "stalled"
    whole = oc.score(BANK, np.zeros((1, 28), dtype=int))
    assert abs(attempt.result.theta - whole.theta[0]) < 0.3 * whole.se[0]
    for design in ({"stall": False}, {"se": 0.3}):
        assert len(take(oc.AdaptiveTest(BANK, **design).start(), lambda item: 0)) == 28


def test_the_default_on_the_promis_depression_items(shared):
    test = oc.AdaptiveTest(shared / "data/banks/PROsetta_anchor_DeCESD.csv", metric=1)
    study = test.replay(shared / "data/responses/PROsetta_dat_DeCESD_v2.csv", skip_unknown=True)
    assert study.items.max() < 28
    assert study.items.mean() < 6


@pytest.mark.parametrize(
    "bank",
    [oc.generate_bank(580), oc.generate_bank(200, model="rasch", metric=1), battery(size=900)],
)
def test_a_stall_leaves_a_bank_that_suits_its_people_alone(bank):
    assert (oc.AdaptiveTest(bank).simulate(2000, 1).stop == "stalled").mean() < 0.02


@pytest.mark.parametrize(
    "design",
    [
        {"select": "random"},
        {"select": lambda situation: situation.eligible.argmax()},
        {"passages": "text"},
    ],
)
def test_the_default_does_not_stall_on_items_that_were_not_the_best_left(design):
    bank = oc.generate_bank(120).replace(attributes={"text": np.arange(120) // 10})
    assert "stalled" in oc.AdaptiveTest(bank, stall=True, **design).simulate(30, 1).stop
    assert "stalled" not in oc.AdaptiveTest(bank, **design).simulate(30, 1).stop


def test_an_own_rule_sees_the_reported_score_and_can_stand_for_a_built_in_one():
    bank = as_bank(
        awkward_items("plain", 80, np.random.default_rng(1)), attributes={"x": "ab" * 40}
    )
    design = {"max_items": 25, "min_items": 3, "content": "x:a=4..20", "pretest": ["3"]}
    own = oc.AdaptiveTest(bank, stop=lambda standing: standing.se <= 0.45, **design)
    study, built_in = own.simulate(50, 1), oc.AdaptiveTest(bank, se=0.45, **design).simulate(50, 1)
    assert np.array_equal(study.items, built_in.items)
    assert study.theta == pytest.approx(built_in.theta, abs=1e-4)
    assert np.array_equal(study.stop == "own_rule", built_in.stop == "se")


def test_an_own_rule_that_raises_leaves_the_attempt_as_it_was():
    def rule(standing):
        assert len(standing.items) == len(standing.responses)
        return 1 / int(standing.responses[-1]) < 0.3

    attempt = oc.AdaptiveTest(BANK, stop=rule).start()
    attempt.answer(attempt.next_item(), 1)
    saved = attempt.to_json()
    with pytest.raises(ZeroDivisionError):
        attempt.answer(attempt.next_item(), 0)
    assert attempt.to_json() == saved
    attempt.answer(attempt.next_item(), 4)
    assert (attempt.result.stop, attempt.result.items) == ("own_rule", 2)
