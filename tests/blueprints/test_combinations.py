import math
import re
from collections import Counter
from itertools import groupby

import numpy as np
import pytest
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

SHARES = {"AREA": {"algebra": 0.5, "geometry": 0.3, "number": 0.2}, "FORMAT": {"CR": 0.6}}
LOOSE = table(("Number", "Item", "", 12, 12), ("Number", "Item", "AREA", 4, 4))


def last_eligible(situation):
    situation.notes["shadow"] = "the rule's own"
    return int(np.flatnonzero(situation.eligible)[-1])


@pytest.mark.parametrize(
    "options",
    [
        {"select": "urry-1971"},
        {"select": "fisher", "scoring": "wle"},
        {"select": "difficulty"},
        {"select": "stratified", "strata": 2},
        {"select": "cut", "cuts": [0.5]},
        {"select": "random"},
        {"select": "fixed"},
        {"select": last_eligible},
        {"se": 0.6},
        {"min_information": 5},
        {"max_exposure": 0.7},
    ],
    ids=lambda options: str(next(iter(options.items())))[:24],
)
@pytest.mark.parametrize(("pool", "rules"), [(PLAIN, ITEM_RULES), (READING, PASSAGE_RULES)])
def test_every_rule_keeps_the_blueprint(pool, rules, options):
    checker = pool.checker(rules)
    assert not any(checker.broken(form) for form in simulated(pool.test(rules, **options), 3))


def test_rules_still_do_their_own_job():
    def given(**options):
        return simulated(PLAIN.test(LOOSE, **options), 20)

    areas = PLAIN.columns["AREA"]
    earliest = sorted(n for area in set(areas) for n in np.flatnonzero(areas == area)[:4])
    assert given(select="fixed") == [[PLAIN.ids[n] for n in earliest]] * 20
    assert len({name for form in given(select="random") for name in form}) > 90
    places = [[PLAIN.ids.index(name) for name in form] for form in given(select="stratified")]
    assert (np.diff(PLAIN.bank.a[places].reshape(20, 4, 3).mean(axis=(0, 2))) > 0.2).all()
    assert len({form[0] for form in given()}) == 1
    assert len({form[0] for form in given(randomesque=4)}) == 4


def test_ties_follow_the_seed_or_the_bank():
    bank = oc.Bank(1.0, np.zeros(120), metric=1, attributes=PLAIN.columns)
    by_seed = simulated(oc.AdaptiveTest(bank, blueprint=LOOSE), 20)
    assert len({name for form in by_seed for name in form}) > 90
    in_order = simulated(oc.AdaptiveTest(bank, blueprint=LOOSE, ties="first"), 3)
    assert in_order == simulated(oc.AdaptiveTest(bank, blueprint=LOOSE, select="fixed"), 3)


@pytest.mark.parametrize("stopping", [{"max_items": 15}, {}, {"se": 0.35}, {"cuts": [0]}])
def test_shares_hold_for_several_attributes_at_whatever_length(stopping):
    given = simulated(oc.AdaptiveTest(PLAIN.bank, content=SHARES, **stopping), 20)
    for form in given:
        for attribute, shares in SHARES.items():
            counts = Counter(PLAIN.values(attribute, form))
            for value, share in shares.items():
                assert abs(counts[value] - share * len(form)) < 1
    free = simulated(oc.AdaptiveTest(PLAIN.bank, **stopping), 20)
    assert np.mean([*map(len, given)]) < np.mean([*map(len, free)]) + 4


def test_counts_hold_together_with_whole_passages():
    test = oc.AdaptiveTest(
        READING.bank, max_items=14, passages="STID", content="FORMAT:CR=6..7", first_item="I8"
    )
    for form in simulated(test):
        assert (form[0], len(form)) == ("I8", 14)
        assert READING.values("FORMAT", form).count("CR") in (6, 7)
        runs = [len(list(run)) for name, run in groupby(READING.values("STID", form)) if name]
        assert set(runs) == {6}


def test_a_precise_test_adds_only_what_is_owed():
    rules = table(("Number", "Item", "", 4, 30), ("Number", "Item", "WORDS < 9", 3, 30))
    study = PLAIN.test(rules, se=0.9).simulate(12, seed=1, trace=True)
    assert not any(PLAIN.checker(rules).broken(form) for form in forms(study))
    assert (study.items.max(), set(study.stop)) == (4, {"se"})
    assert set(PLAIN.test(rules).simulate(4, seed=1).items) == {30}


def test_a_blueprint_without_a_length_takes_the_design_s():
    rules = table(("Number", "Item", "AREA", 2, 5))
    assert set(PLAIN.test(rules, max_items=9).simulate(4, seed=1).items) == {9}
    assert set(PLAIN.test(rules, se=0.01).simulate(4, seed=1).items) == {15}


@pytest.mark.parametrize("first", ["1", "2", "40"])
def test_the_first_item_does_not_crowd_out_the_items_that_are_like_it(first):
    rules = table(("Number", "Item", "", 3, 3))
    for form in simulated(oc.AdaptiveTest("urry-b", blueprint=rules, first_item=first), 2):
        assert (form[0], len(set(form))) == (first, 3)


def test_other_constraints_join_the_blueprint():
    uses = Counter(name for form in simulated(PLAIN.test(LOOSE)) for name in form)
    favourites = [name for name, _ in uses.most_common(6)]
    test = PLAIN.test(
        LOOSE, enemies=[favourites[:4]], exclude=favourites[4:], content="FORMAT:CR=7..8"
    )
    for form in simulated(test):
        assert not PLAIN.checker(LOOSE).broken(form)
        assert len(set(form) & set(favourites[:4])) <= 1
        assert not set(form) & set(favourites[4:])
        assert PLAIN.values("FORMAT", form).count("CR") in (7, 8)


@pytest.mark.parametrize(("pool", "rules"), [(PLAIN, ITEM_RULES), (READING, PASSAGE_RULES)])
def test_pretest_items_are_extra_and_never_split_a_passage(pool, rules):
    rules = [*rules, *table(("Exclude", "Item", 'ID == "I119"'))]
    pretest, places = pool.ids[-7:], set()
    for form in simulated(pool.test(rules, pretest=pretest, pretest_items=2)):
        assert not pool.checker(rules).broken([name for name in form if name not in pretest])
        assert not pool.checker(rules[-1:]).broken(form)
        assert len(set(form) & set(pretest)) == 2
        places |= {form.index(name) for name in pretest if name in form}
    assert len(places) > 4


@pytest.mark.parametrize(
    ("pool", "rules"), [(PLAIN, LOOSE), (READING, PASSAGE_RULES[:5])], ids=["items", "passages"]
)
def test_exposure_is_capped_and_the_blueprint_kept(pool, rules):
    assert pool.test(rules).simulate(10, seed=1).exposure.max() > 0.8
    study = pool.test(rules, max_exposure=0.3).simulate(150, seed=1, trace=True, threads=1)
    assert study.exposure.max() <= 0.31
    assert not any(pool.checker(rules).broken(form) for form in forms(study))


def test_the_lowest_cap_is_that_of_the_scarcest_content():
    scarce = int((PLAIN.columns["WORDS"] < 9).sum())
    rules = table(("Number", "Item", "", 10, 10), ("Number", "Item", "WORDS < 9", 5, 5))
    with pytest.raises(oc.InputError) as error:
        PLAIN.test(rules, max_exposure=0.1)
    lowest = float(re.search(r"is ([\d.]+)\. ", str(error.value))[1])
    assert math.isclose(lowest, 5 / scarce, abs_tol=0.002)
    PLAIN.test(rules, max_exposure=lowest)


def test_items_are_ordered_within_passages_that_vary():
    rules = [*PASSAGE_RULES[:3], *table(("Order", "Item", "WORDS"))]
    for form in simulated(READING.test(rules)):
        for name, run in groupby(form, lambda name: READING.rows[name]["STID"]):
            words = READING.values("WORDS", run)
            assert not name or words == sorted(words)


def test_the_stimulus_table_may_bound_each_passage():
    stimuli = [row | {"LB": 2 + n % 2, "UB": 2 + n % 2} for n, row in enumerate(READING.stimuli)]
    for form in simulated(oc.AdaptiveTest(READING.bank, blueprint=LOOSE, stimuli=stimuli)):
        counts = Counter(READING.values("STID", form))
        assert all(count == 2 + int(name[1:]) % 2 for name, count in counts.items() if name)


def test_items_that_no_test_can_avoid_are_exempt_from_the_cap(shared, caplog):
    # Its objective counts add up only with SC00421, whose standard and objective disagree.
    files = {
        kind: shared / "data" / "banks" / f"TestDesign_{kind}_science_1000.csv"
        for kind in ("itempool", "itemattrib", "constraints")
    }
    test = oc.AdaptiveTest(
        files["itempool"],
        attributes=files["itemattrib"],
        blueprint=files["constraints"],
        max_exposure=0.25,
    )
    assert "must have: SC00003, SC00004, SC00421." in caplog.text
    exposure = np.sort(test.simulate(100, seed=1, threads=1).exposure)
    assert exposure[-4] <= 0.26 < exposure[-3]


def test_a_large_bank_finds_the_poor_items_that_it_needs():
    pool = Pool(6000, per_passage=4)
    poorest = pool.ids[np.argmin(pool.bank.a[:5000])]
    rules = table(
        ("Number", "Item", "", 12, 12),
        ("Number", "Item", "Per Stimulus", 3, 4),
        ("Include", "Item", f'ID == "{poorest}"'),
        ("Number", "Stimulus", "LINES < 13", 1, 1),
        ("AllOrNone", "Item", f'ID %in% c("{poorest}", "I5500")'),
    )
    assert not any(pool.checker(rules).broken(form) for form in simulated(pool.test(rules), 1))
