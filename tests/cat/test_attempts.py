"""Live attempts: the same as simulated ones, safe against bad calls, and easy to save."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from banks import as_bank, awkward_items, take
from hypothesis import given, settings
from hypothesis import strategies as st

import owencat as oc

BANK = as_bank(
    awkward_items("mixed", 80, np.random.default_rng(0)),
    attributes={"area": np.arange(80) % 2, "text": np.arange(80) // 3, "foe": np.arange(80) % 40},
)
DESIGNS = [
    {},
    {"select": "random", "max_items": 40},
    {"randomesque": 3, "content": "area:0=.7,1=.3", "enemies": "foe", "pretest": "2,3,4"},
    {"passages": "text", "cuts": 0.2, "scoring": "wle", "scale": (50, 10), "bands": {"ok": 40}},
]


@pytest.mark.parametrize("design", DESIGNS)
def test_live_resumed_simulated_and_replayed_tests_are_the_same(design):
    test = oc.AdaptiveTest(BANK, **design)
    study = test.simulate(20, seed=7, trace=True)
    answers = oc.draw_responses(BANK, study.true_theta, seed=7)
    replay = test.replay(answers, seed=7, trace=True)
    assert replay.trace().equals(study.trace())
    assert np.array_equal(replay.theta, study.theta)
    steps = []
    for person, row in enumerate(study.frame().iter_rows(named=True)):
        saved = test.start(seed=7, examinee=person).to_json()
        while (item := (attempt := test.resume(saved)).next_item()) is not None:
            attempt.answer(item.id, answers[person, item.place])
            saved = attempt.to_json()
        result = vars(attempt.result)
        assert all(result[name] == row[name] for name in result.keys() & row.keys())
        steps += attempt.trace
    assert steps == study.trace().drop("id").rows()


def test_bad_calls_leave_the_attempt_as_it_was():
    attempt = oc.AdaptiveTest("urry-a", max_items=1).start(seed=1)
    item, before = attempt.next_item(), attempt.to_json()
    bad = [("999", 1), (None, 1), *((item.id, x) for x in (2, -1, 0.5, "1", None, np.nan, [1]))]
    for call in bad:
        with pytest.raises(oc.InputError):
            attempt.answer(*call)
        assert (attempt.to_json(), attempt.next_item()) == (before, item)
    attempt.answer(item, True)
    done = attempt.to_json()
    with pytest.raises(oc.InputError, match="over"):
        attempt.answer(item.id, 1)
    assert attempt.to_json() == done


def test_a_rule_that_fails_leaves_the_attempt_as_it_was():
    choices = iter(["5", "5", "6"])
    attempt = oc.AdaptiveTest("urry-a", select=lambda situation: next(choices)).start()
    before = attempt.to_json()
    with pytest.raises(oc.InputError, match="not an eligible item"):
        attempt.answer("5", 1)
    assert attempt.to_json() == before
    attempt.answer("5", 1)
    assert (attempt.next_item().id, len(attempt.trace)) == ("6", 1)


def test_skips_do_not_count_and_do_not_return():
    test = oc.AdaptiveTest(BANK, max_items=3)
    attempt = test.start(prior=(0.5, 2), seed=1)
    for _ in range(70):
        attempt.skip(attempt.next_item().id)
    assert (attempt.result.theta, attempt.result.se, attempt.result.stop) == (0.5, 2, None)
    attempt = test.resume(attempt.to_json())
    assert len(set(take(attempt, lambda item: 1))) == 73
    assert attempt.result.items == 3


def test_ending_early_scores_what_there_is():
    test = oc.AdaptiveTest(BANK)
    attempt = test.start(seed=1)
    attempt.answer(attempt.next_item(), 1)
    so_far = attempt.result
    attempt.end()
    ended = test.resume(attempt.to_json())
    assert (ended.finished, ended.result.stop, ended.result.theta) == (True, "ended", so_far.theta)


def test_a_saved_attempt_needs_its_own_bank_and_design():
    saved = oc.AdaptiveTest("urry-a").start().to_json()
    assert oc.AdaptiveTest("urry-a", search="full").resume(saved).next_item()
    with pytest.raises(oc.InputError, match="another bank"):
        oc.AdaptiveTest("urry-b").resume(saved)
    with pytest.raises(oc.InputError, match="another design"):
        oc.AdaptiveTest("urry-a", max_items=5).resume(saved)


def test_format_1_opens():
    saved = (
        '{"format":1,"test":"4f9090faedca35d1-a15148be6e018765","prior":[0.0,1.0],'
        '"seed":1,"examinee":0,"seen":[],'
        '"steps":[["3",0,-0.6766,0.54214]],"pending":"2","stop":null,"notes":{}}'
    )
    attempt = oc.AdaptiveTest("urry-a", select="urry-1971", ties="first", se=0.25).resume(saved)
    attempt.answer("2", 1)
    assert attempt.trace[-1].theta == pytest.approx(-0.3904, abs=1e-4)
    assert attempt.next_item().id == "7"


FUZZED = oc.AdaptiveTest(BANK, max_items=4, pretest="1,2", pretest_items=1, passages="text")
ids = st.sampled_from(BANK.ids[:12])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ids | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=5),
    max_leaves=8,
)
steps = st.lists(
    st.tuples(ids, st.none() | st.integers(-2, 3), st.floats(), st.floats(0)), max_size=9
)


@settings(max_examples=400)
@given(
    st.dictionaries(
        st.sampled_from(["prior", "seed", "seen", "pending", "stop", "steps"]),
        values | steps,
        max_size=2,
    )
)
def test_damaged_state_is_refused_or_runs(changes):
    state = json.loads(FUZZED.start(seed=1).to_json()) | changes
    try:
        attempt = FUZZED.resume(json.dumps(state))
    except oc.InputError:
        return
    take(attempt, lambda item: 1)
    assert attempt.result.items <= 4


def test_threads_can_share_a_test():
    test = oc.AdaptiveTest(BANK)

    def course(seed):
        return take(test.start(seed=seed), lambda item: (seed >> item.place % 7) & 1)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(course, range(300))) == [course(seed) for seed in range(300)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": 1, "b": [0]}, "never guessed"),
        ({"a": 1, "b": [0], "metric": 17}, "cannot be 17"),
        ({"a": [1, 2], "b": [0], "metric": 1}, "a has 2 values"),
        ({"a": np.nan, "b": [0], "metric": 1}, "slope"),
        ({"a": 1, "b": [np.inf], "metric": 1}, "past"),
        ({"a": 1, "b": [], "metric": 1}, "for each item"),
        ({"a": 1, "b": [0], "c": 20, "metric": 1}, "20% is 0.2"),
        ({"a": 1, "b": [0], "c": 0.5, "d": 0.4, "metric": 1}, "above the floor"),
        ({"a": 1, "b": [[1, 0]], "model": "graded", "metric": 1}, "must rise"),
        ({"a": 1, "b": [0, 1], "ids": ["x", "x"], "metric": 1}, "repeat: x"),
    ],
)
def test_impossible_banks_are_refused(arguments, message):
    with pytest.raises(oc.InputError, match=message):
        oc.Bank(**arguments)
