"""Controls that meet: each must still be kept."""

import copy
import json
import pickle
import re
from threading import Event

import numpy as np
import pandas as pd
import pytest
from banks import paths, take

import owencat as oc

PLAIN = oc.generate_bank(300, groups=3)
GROUP = np.arange(300) % 3 + 1


def bank_with(**attributes):
    return oc.Bank(PLAIN.a, PLAIN.b, 0.2, metric=1.7, attributes={"group": GROUP} | attributes)


@pytest.mark.parametrize("design", [{}, {"cuts": 0}, {"cuts": 0, "scoring": "map"}])
def test_flags_are_each_persons_own(design):
    study = oc.AdaptiveTest(PLAIN, **design).simulate(2000, seed=1, trace=True)
    answers = np.split(study.rows.path["response"], np.cumsum(study.items)[:-1])
    expected = ["all_highest" if a.all() else None if a.any() else "all_lowest" for a in answers]
    assert study.flag.tolist() == expected


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))]
)
def test_a_copy_of_an_attempt_goes_on_by_itself(clone):
    attempt = oc.AdaptiveTest(PLAIN).start(seed=1)
    attempt.answer(attempt.next_item(), 1)
    before, other = attempt.to_json(), clone(attempt)
    given = take(other, lambda item: item.place % 2)
    assert attempt.to_json() == before
    assert take(attempt, lambda item: item.place % 2) == given


@pytest.mark.parametrize(
    "design",
    [
        {"se": 0.3, "max_items": 30},
        {"max_items": 20, "passages": "text"},
        {"max_items": 20, "enemies": "text"},
        {"content": "group:1=.7,2=.2,3=.1"},
    ],
)
def test_the_lowest_cap_that_is_named_is_kept(design):
    bank = bank_with(text=np.arange(300) // 7)
    with pytest.raises(oc.InputError, match="lowest feasible") as refusal:
        oc.AdaptiveTest(bank, max_exposure=0.001, **design)
    cap = float(re.search(r"is ([\d.]+\d)", str(refusal.value))[1])
    study = oc.AdaptiveTest(bank, max_exposure=cap, **design).simulate(20_000, seed=2)
    assert 0.9 * cap < study.exposure.max() <= cap + 0.001


def test_a_share_that_no_cap_allows_is_refused():
    bank = oc.Bank(1, np.linspace(-2, 2, 100), metric=1.7, attributes={"g": ["x"] * 3 + ["y"] * 97})
    with pytest.raises(oc.InputError, match=r"lowest feasible cap for this design is 1\."):
        oc.AdaptiveTest(bank, content="g:x=.5,y=.5", max_exposure=0.5)


@pytest.mark.parametrize(
    "design", [{"max_items": 20, "passages": "text"}, {"max_items": 1, "first_item": 20}]
)
def test_everyone_gets_their_pretest_items(design):
    bank = bank_with(text=np.arange(300) // 5)
    test = oc.AdaptiveTest(bank, pretest=list(range(1, 11)), pretest_items=4, **design)
    assert {(path < 10).sum() for path in paths(test.simulate(500, seed=1, trace=True))} == {4}
    attempt = test.start(seed=1)
    while item := attempt.next_item():
        attempt.answer(item, 1)
        attempt = test.resume(attempt.to_json())
    assert len(attempt.trace) == design["max_items"] + 4


def test_minimums_leave_room_for_the_first_item():
    design = {"max_items": 10, "content": "group:1=5..,2=5.."}
    assert oc.AdaptiveTest(PLAIN, first_item=np.int64(1), **design).start().next_item().id == "1"
    with pytest.raises(oc.InputError, match="9 items beside first_item"):
        oc.AdaptiveTest(PLAIN, first_item=3, **design)


def test_an_enemy_cannot_bar_what_a_minimum_needs():
    attributes = {"g": list("abaa"), "e": ["x", "x", "", ""]}
    bank = oc.Bank([2, 2, 1, 1], [0, 0, 0, 0.1], metric=1.7, attributes=attributes)
    test = oc.AdaptiveTest(bank, max_items=3, enemies="e", content="g:b=1..")
    assert all(1 in path for path in paths(test.simulate(40, seed=1, trace=True)))
    roomy = bank_with(e=np.arange(300) // 2)
    assert not oc.AdaptiveTest(roomy, enemies="e", content="group:1=5..").engine.shadowed


def test_blanks_from_pandas_are_no_attribute_values():
    frame = pd.DataFrame({"e": [1, 1, None, np.nan], "f": pd.array(["x", None, "nan", "y"])})
    bank = oc.Bank(1, [0, 1, 2, 3], metric=1, attributes=frame)
    assert [list(v) for v in bank.attributes.values()] == [
        ["1", "1", "", ""],
        ["x", "", "nan", "y"],
    ]


def test_a_rule_of_ones_own_does_not_cut_a_passage_short():
    bank = bank_with(text=[str(n // 7) if n < 280 else "" for n in range(300)])
    test = oc.AdaptiveTest(
        bank,
        passages="text",
        max_items=10,
        select=lambda s: np.where(s.eligible, s.merit, -1).argmax(),
    )
    for path in paths(test.simulate(30, seed=1, trace=True)):
        assert set(np.bincount(path[path < 280] // 7)) <= {0, 7}


def test_items_that_cannot_be_given_are_not_useful():
    b, attributes = np.linspace(-2, 2, 100), {"g": list("ab") * 50}
    bank = oc.Bank([3, 0.1] * 50, b, metric=1.7, attributes=attributes)
    test = oc.AdaptiveTest(bank, max_items=40, min_information=0.2, content="g:a=..3")
    assert test.simulate(100, seed=1).items.max() == 3


def test_a_level_that_runs_dry_is_the_same_live_and_simulated():
    quotas = {"1": (0.2, 6), "2": (0.6, 2), "3": (0.2, 3)}
    content = {"group": {name: {"share": s, "min": n} for name, (s, n) in quotas.items()}}
    test, seen = oc.AdaptiveTest(PLAIN, max_items=11, content=content), list(range(4, 301, 3))
    study = test.simulate(1, seed=1, trace=True, seen={"id": [1] * len(seen), "item": seen})
    scores = oc.draw_responses(PLAIN, study.true_theta, seed=1)[0]
    given = take(test.start(seed=1, seen=seen), lambda item: scores[item.place])
    assert given == study.trace()["item"].to_list()


def test_an_attempt_needs_the_attributes_that_its_design_uses():
    design = {"content": "group:1=.5,2=.5"}
    saved = oc.AdaptiveTest(bank_with(stem=["old"] * 300), **design).start().to_json()
    assert oc.AdaptiveTest(bank_with(stem=["new"] * 300), **design).resume(saved).to_json() == saved
    with pytest.raises(oc.InputError, match="attributes"):
        oc.AdaptiveTest(bank_with(group=GROUP[::-1]), **design).resume(saved)


def test_state_that_a_database_has_parsed_resumes():
    test = oc.AdaptiveTest(PLAIN)
    saved = test.start(seed=1).to_json()
    assert test.resume(json.loads(saved)).to_json() == saved


def test_choices_may_be_in_any_case():
    assert oc.AdaptiveTest(PLAIN, scoring="WLE", select="Fisher").design.scoring == "wle"


def test_seen_items_may_be_named_in_any_way():
    test = oc.AdaptiveTest(PLAIN)
    first = test.start(seen=None).next_item()
    for seen in (first, first.id, int(first.id), [first], np.array([int(first.id)])):
        assert test.start(seen=seen).next_item() != first


def test_a_task_stops_part_way_when_it_is_halted():
    from concurrent.futures import CancelledError

    from owencat.cat.records import SIMULATE
    from owencat.studies.tasks import Task, perform

    test, halt = oc.AdaptiveTest(PLAIN), Event()
    before = test.simulate(100, seed=1).theta
    halt.set()
    with pytest.raises(CancelledError):
        perform(test.engine, Task(SIMULATE, 10_000, np.array([[0.0, 1.0]])), halt)
    assert np.array_equal(test.simulate(100, seed=1).theta, before)


@pytest.mark.parametrize("size", [3000, 30_000])
def test_a_crowded_bank_is_searched_exactly_and_cheaply(size):
    bank = oc.generate_bank(size, model="rasch")
    rapid, blocks = (
        oc.AdaptiveTest(bank, max_items=8, search=search).simulate(20_000, seed=1, trace=True)
        for search in ("rapid", "blocks")
    )
    assert np.array_equal(rapid.rows.path, blocks.rows.path)
    assert rapid.tally.evaluations < 40 * 8 * 20_000
