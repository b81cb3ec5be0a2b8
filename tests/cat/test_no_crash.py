"""Objects that were changed or built by hand get an error, and never reach the kernels."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import owencat as oc

BANK = oc.generate_bank(6, seed=1)
USES = [
    lambda answers: oc.score(BANK, answers),
    lambda answers: oc.person_fit(BANK, answers),
    lambda answers: oc.AdaptiveTest(BANK).replay(answers),
    lambda answers: oc.AdaptiveTest(BANK).simulate(40, seen=answers),
    lambda answers: oc.agreement(oc.AdaptiveTest(BANK), answers),
    lambda answers: oc.calibrate(answers, "2pl"),
]


def responses(long):
    wide = oc.read_responses(oc.draw_responses(BANK, np.linspace(-2, 2, 40), seed=1), BANK)
    return wide.long() if long else wide


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize(
    ("array", "value"), [("scores", -99), ("scores", 99), ("items", -1), ("items", 10**6)]
)
def test_responses_that_were_changed_after_reading(array, value, long):
    answers = responses(long)
    answers = replace(answers, **{array: getattr(answers, array).copy()})
    getattr(answers, array)[...] = value
    for use in USES:
        with pytest.raises(oc.InputError):
            use(answers)


@pytest.mark.parametrize(
    "changes",
    [
        {"starts": np.array([0, 10**6])},
        {"starts": np.array([0, 240])},
        {"starts": np.array([0, 6, 3, 240])},
        {"starts": np.array([], dtype=int)},
        {"starts": None},
        {"scores": np.zeros(3, dtype=np.int8)},
        {"scores": np.full(240, 256)},
        {"scores": np.full(240, 0.5)},
        {"items": [0] * 240},
        {"weights": np.ones(2)},
    ],
)
def test_responses_whose_arrays_do_not_fit_together(changes):
    for use in USES:
        with pytest.raises(oc.InputError):
            use(replace(responses(long=True), **changes))


def test_a_bank_and_a_test_cannot_be_changed():
    for bank in (BANK, pickle.loads(pickle.dumps(BANK))):
        for name in ("a", "thresholds", "categories", "model"):
            with pytest.raises(ValueError, match="read-only"):
                getattr(bank, name)[0] = 30
            with pytest.raises(AttributeError, match="never changes"):
                setattr(bank, name, np.zeros(1))
    with pytest.raises(AttributeError):
        oc.AdaptiveTest(BANK).bank = oc.generate_bank(600)


@pytest.mark.parametrize(
    "design", [{"select": lambda seen: seen.merit.argmax()}, {"content": "x:0=1..2;y:0=..2"}]
)
def test_a_resumed_attempt_whose_items_python_picks_has_a_score_so_far(design):
    bank = BANK.replace(attributes={"x": [0, 1] * 3, "y": [0, 0, 0, 1, 1, 1]})
    test = oc.AdaptiveTest(bank, max_items=3, **design)
    attempt = test.start(seed=1)
    assert test.resume(attempt.to_json()).result == attempt.result
    attempt.answer(attempt.next_item(), 1)
    assert test.resume(attempt.to_json()).result == attempt.result


def test_threads_that_share_an_attempt_take_turns():
    test = oc.AdaptiveTest("urry-b", max_items=60)
    attempt, alone = test.start(seed=1), test.start(seed=1)

    def click(_):
        while item := attempt.next_item():
            with suppress(oc.InputError):  # The other thread may have answered first.
                attempt.answer(item, item.place % 2)
            assert attempt.result.items <= 60

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(click, range(4)))
    while item := alone.next_item():
        alone.answer(item, item.place % 2)
    assert attempt.trace == alone.trace


def test_responses_that_are_changed_during_a_study_do_not_reach_it():
    bank = oc.generate_bank(40)
    answers = oc.read_responses(oc.draw_responses(bank, np.linspace(-2, 2, 60_000), 1), bank)
    expected = oc.score(bank, answers).theta
    study = oc.score(bank, answers, watchers=[lambda _: answers.scores.fill(-99)], threads=1)
    assert np.array_equal(study.theta, expected)


@pytest.mark.parametrize("long", [False, True])
def test_an_item_cannot_be_counted_twice(long):
    answers = responses(long)
    answers.items[:] = 0
    with pytest.raises(oc.InputError, match="two answers to one item"):
        oc.score(BANK, answers)


def test_a_rule_cannot_make_an_item_eligible():
    def again(situation):
        situation.merit[:] = situation.margin[:] = 1
        return 0

    with pytest.raises(oc.InputError, match="not an eligible item"):
        oc.AdaptiveTest(BANK, select=again, max_items=3).simulate(1)
    with pytest.raises(TypeError):
        BANK.positions["1"] = 2**30
