import json
import pickle
from itertools import combinations

import numpy as np
import pytest
from blueprints.checker import Checker, read_rows
from blueprints.pools import (
    ITEM_RULES,
    PASSAGE_RULES,
    PLAIN,
    READING,
    Pool,
    forms,
    simulated,
    table,
)

import owencat as oc

CASES = pytest.mark.parametrize(
    ("pool", "rules"), [(PLAIN, ITEM_RULES), (READING, PASSAGE_RULES)], ids=["items", "passages"]
)


@pytest.mark.parametrize("name", ["science_1000", "reading_303"])
def test_200_tests_on_the_public_pools_have_no_violation(shared, name):
    def path(kind):
        return shared / "data" / "banks" / f"TestDesign_{kind}_{name}.csv"

    stimuli = path("stimattrib") if "reading" in name else None
    test = oc.AdaptiveTest(
        path("itempool"),
        attributes=path("itemattrib"),
        blueprint=path("constraints"),
        stimuli=stimuli,
    )
    checker = Checker(
        read_rows(path("constraints")),
        read_rows(path("itemattrib")),
        read_rows(stimuli) if stimuli else (),
    )
    study = test.simulate(200, seed=1, trace=True, threads=1)
    assert [checker.broken(form) for form in forms(study)] == [[]] * 200
    assert study.summary()["validity"] > 0.93
    free = oc.AdaptiveTest(test.bank, max_items=30)
    assert all(checker.broken(form) for form in simulated(free))


@CASES
def test_each_constraint_is_broken_without_the_blueprint_and_kept_with_it(pool, rules):
    checker = pool.checker(rules)
    free = simulated(oc.AdaptiveTest(pool.bank, max_items=13), 100)
    broken = {name for form in free for name in checker.broken(form)}
    assert broken >= {row["CONSTRAINT_ID"] for row in rules}
    study = pool.test(rules).simulate(20, seed=1, trace=True)
    assert not any(checker.broken(form) for form in forms(study))
    for row in study.summary()["content"]:
        assert row["target"]["min"] <= row["achieved"]["min"] + 1e-9, row
        assert row["achieved"]["max"] <= row["target"]["max"] + 1e-9, row


@pytest.mark.parametrize("seed", range(12))
def test_the_shadow_test_is_near_the_best_of_all_forms_and_refusal_means_there_is_none(seed):
    pool, rng = Pool(14, seed=seed), np.random.default_rng(seed)
    words = int(rng.integers(50, 130))
    rules = table(
        ("Number", "Item", "", 4, 4),
        ("Number", "Item", "FORMAT", 1, 3),
        ("Sum", "Item", "WORDS", words, words + 3),
        ("Enemy", "Item", "WORDS > 17 & WORDS < 36"),
    )
    checker, bank = pool.checker(rules), pool.bank
    chance = 1 / (1 + np.exp(1.7 * bank.a * bank.b))
    information = bank.a**2 * chance * (1 - chance)
    information -= information.min()
    worths = [
        information[list(form)].sum()
        for form in combinations(range(14), 4)
        if not checker.broken([pool.ids[n] for n in form])
    ]
    if not worths:
        with pytest.raises(oc.InputError, match="no test from the 14 usable items"):
            pool.test(rules)
        return
    shadow = json.loads(pool.test(rules, select="fisher").start(seed=1).to_json())["notes"][
        "shadow"
    ]
    assert information[shadow].sum() >= 0.97 * max(worths)


def answers_for(pool, people, seed=0):
    return np.random.default_rng(seed).integers(0, 2, (people, len(pool.ids)))


@CASES
@pytest.mark.parametrize("options", [{}, {"randomesque": 3}], ids=["best", "randomesque"])
def test_an_attempt_alone_settles_its_course(pool, rules, options):
    test = pool.test(rules, **options)
    study = test.simulate(6, seed=4, trace=True, threads=1)
    again = pickle.loads(pickle.dumps(test.engine))
    assert again.fingerprint == test.engine.fingerprint
    stored = oc.AdaptiveTest(pool.bank, **json.loads(json.dumps(test.design.settings())))
    assert stored.design == test.design
    assert simulated(stored, 6, 4, threads=3) == forms(study)
    answers = answers_for(pool, 6)
    for person, item, response in study.trace().select("id", "item", "response").rows():
        answers[int(person) - 1, pool.ids.index(item)] = response
    frame = dict(zip(pool.ids, answers.T, strict=True))
    assert forms(test.replay(frame, seed=4, trace=True)) == forms(study)
    attempt = pool.test(rules, **options).start(seed=4, examinee=5)
    while item := attempt.next_item():
        attempt.answer(item.id, answers[5, item.place])
        attempt = stored.resume(attempt.to_json())
    assert [pool.ids[n] for n in attempt.path["item"]] == forms(study)[5]


@pytest.mark.parametrize(
    "shadow", [None, "x", [], [[1]], [True], [-1], [10**30], [1.5], list(range(20, 31)), [5] * 11]
)
def test_a_saved_shadow_test_is_not_trusted(shadow):
    test = PLAIN.test(ITEM_RULES)
    attempt = test.start(seed=1)
    while item := attempt.next_item():
        state = json.loads(attempt.to_json())
        state["notes"]["shadow"] = shadow
        attempt = test.resume(json.dumps(state))
        attempt.answer(item.id, item.place % 2)
    assert not PLAIN.checker(ITEM_RULES).broken([PLAIN.ids[n] for n in attempt.path["item"]])


@CASES
def test_skipped_and_seen_items_are_made_up_for(pool, rules):
    test = pool.test(rules)
    seen = [name for name in simulated(test, 1)[0] if name not in ("I3", "I4")]
    attempt, given = test.start(seed=1, seen=seen), []
    attempt.skip(attempt.next_item())
    while item := attempt.next_item():
        attempt.answer(item.id, 1)
        given.append(item.id)
    assert not pool.checker(rules).broken(given)
    assert not set(given) & set(seen)


def test_a_replay_that_cannot_keep_the_blueprint_misses_by_the_least():
    rules = table(
        ("Number", "Item", "", 10, 10),
        ("Number", "Item", 'FORMAT == "CR"', 5, 5),
        ("Number", "Item", "AREA", 3, 4),
    )
    written = [name for name in PLAIN.ids if PLAIN.rows[name]["FORMAT"] == "CR"]
    answers = dict(zip(PLAIN.ids, answers_for(PLAIN, 4).T, strict=True))
    study = PLAIN.test(rules).replay(
        {name: scores for name, scores in answers.items() if name not in written[2:]}, trace=True
    )
    assert [PLAIN.checker(rules).broken(form) for form in forms(study)] == [["C2"]] * 4
    achieved = study.summary()["content"][1]["achieved"]
    assert (achieved["min"], achieved["max"]) == (2, 2)


@CASES
def test_skipping_nearly_everything_still_ends(pool, rules):
    attempt, shown = pool.test(rules).start(seed=1), []
    while item := attempt.next_item():
        shown.append(item.id)
        attempt.skip(item) if len(shown) % 15 else attempt.answer(item, 1)
    assert attempt.result.stop == "exhausted"
    assert not {"repeated item", "split passage"} & set(pool.checker([]).broken(shown))


def test_a_conflict_is_named_without_bystanders():
    rules = table(
        ("Number", "Item", "", 10, 10),
        ("Number", "Item", "LEVEL == 2", 1, 9),
        ("Number", "Item", 'FORMAT == "CR"', 6, 8),
        ("Enemy", "Item", "WORDS < 9"),
        ("Number", "Item", 'FORMAT == "MC"', 5, 8),
    )
    with pytest.raises(oc.InputError) as error:
        PLAIN.test(rules)
    named = [line.split(":")[0].strip() for line in str(error.value).splitlines()[1:]]
    assert named == ["C1", "C3", "C5"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_items": 11}, "contradicts the blueprint's C1"),
        ({"exclude": ["I3"]}, "can meet this:\n  C8"),
        ({"enemies": [["I3", "I4"]]}, "C8.*\n  enemies$"),
        ({"content": "AREA:algebra=0..2"}, "C2.*\n  content AREA = algebra$"),
        ({"first_item": "I3", "passage_items": 2}, "passage_items needs passages"),
        ({"max_exposure": 0.05}, "lowest feasible cap"),
    ],
)
def test_options_that_contradict_the_blueprint_are_refused(options, message):
    with pytest.raises(oc.InputError, match=message):
        PLAIN.test(ITEM_RULES, **options)


def test_a_first_item_out_of_order_is_refused():
    late = next(
        name for name, row in PLAIN.rows.items() if row["LEVEL"] == 10 and 20 < row["WORDS"] < 30
    )
    with pytest.raises(oc.InputError, match="starts with first_item can follow C12"):
        PLAIN.test(ITEM_RULES, first_item=late)
