"""Each control: broken without it, and kept with it."""

import numpy as np
import pytest
import twin
from banks import paths, take

import owencat as oc

SIZE = 300
PLAIN = oc.generate_bank(SIZE, seed=2)
AREA = np.array(["algebra", "geometry", "number"])[np.argsort(np.argsort(PLAIN.a)) * 3 // SIZE]
BANK = oc.Bank(
    PLAIN.a,
    PLAIN.b,
    PLAIN.c,
    metric=1.7,
    attributes={
        "area": AREA,
        "foe": np.round(PLAIN.b * 10).astype(int),
        "text": np.arange(SIZE) // 4,
    },
)
ITEMS = [twin.item(a, b, 0.2) for a, b in zip(BANK.a, BANK.b, strict=True)]


def simulate(people=500, population=None, **design):
    test = oc.AdaptiveTest(BANK, **design)
    return test.simulate(people, seed=1, trace=True, population=population)


def counts(study, area):
    return np.array([(AREA[path] == area).sum() for path in paths(study)])


def answered(study, person):
    start = study.rows.outcomes["steps"][:person].sum()
    steps = study.rows.path[start : start + study.rows.outcomes["steps"][person]]
    return [ITEMS[item] for item in steps["item"]], steps["response"]


@pytest.mark.parametrize("scoring", ["eap", "owen", "map", "ml", "wle"])
def test_a_precision_stop_is_the_first_step_whose_reported_se_meets_the_target(scoring):
    study = simulate(100, se=0.3, max_items=40, scoring=scoring)
    met = study.stop == "se"
    assert met.mean() > 0.8
    assert (study.se[met] <= 0.3).all()
    assert (study.se[~met] > 0.3).all()
    for length in range(1, 16):
        shorter = simulate(100, max_items=length, scoring=scoring)
        assert (shorter.se[study.items > length] > 0.3).all()


def test_stopping_defaults_and_limits():
    assert set(simulate(population="uniform:-6,6").stop) == {"se", "max_items"}
    assert simulate(population="uniform:-6,6").items.max() == 30
    assert set(simulate(max_items=12).items) == {12}
    assert simulate(se=0.1).items.max() > 30
    assert simulate(se=0.6).items.min() < 8 <= simulate(se=0.6, min_items=8).items.min()


def test_stops_when_nothing_useful_is_left():
    study = simulate(30, min_information=1.5, max_items=100, select="random", min_items=3)
    assert set(study.stop) <= {"uninformative", "max_items"}
    study = simulate(30, min_information=1.5, max_items=100)
    assert set(study.stop) == {"uninformative"}
    ends = study.rows.path["mean"][np.cumsum(study.items) - 1]
    for path, end in zip(paths(study), ends, strict=True):
        assert np.delete(oc.information(BANK, end)[0], path).max() < 1.5


def test_posterior_decisions_stop_when_sure():
    study = simulate(20_000, cuts=[-0.5, 0.8], confidence=0.9, max_items=25)
    sure = study.stop == "decision"
    levels = np.searchsorted([-0.5, 0.8], study.true_theta)
    assert 0.9 < (study.rows.outcomes["decision"] == levels)[sure].mean() < 0.97
    for person in range(15):
        items, answers = answered(study, person)
        chances = []
        for length in (len(items) - 1, len(items)):
            grid, weights = twin.posterior(
                items[:length], 1.7, answers[:length], reach=8, points=8001
            )
            chances.append(np.bincount(np.searchsorted([-0.5, 0.8], grid), weights).max())
        assert chances[0] < 0.902
        assert chances[1] > 0.898 if sure[person] else chances[1] < 0.902


def test_sprt_stops_at_walds_bounds():
    study = simulate(40, cuts=0.5, decide="sprt", indifference=0.2, select="cut", max_items=30)
    for person in range(40):
        items, answers = answered(study, person)
        steps = [
            np.diff(twin.log_chances(it, 1.7, [0.3, 0.7])[x])[0]
            for it, x in zip(items, answers, strict=True)
        ]
        ratios = np.cumsum(steps)
        assert (np.abs(ratios[:-1]) < np.log(19)).all()
        assert (abs(ratios[-1]) >= np.log(19)) == (study.stop[person] == "decision")
        if study.stop[person] == "decision":
            assert study.decision[person] == ("pass" if ratios[-1] > 0 else "fail")
    ranked = np.argsort([-twin.fisher(it, 1.7, 0.5)[0] for it in ITEMS])
    assert all(np.array_equal(path, ranked[: len(path)]) for path in paths(study))


def test_stratified_selection_saves_the_steep_items_for_last():
    ranks = np.argsort(np.argsort(BANK.a)) * 3 // SIZE
    for path in paths(simulate(50, select="stratified", strata=3, max_items=9)):
        assert ranks[path].tolist() == [0] * 3 + [1] * 3 + [2] * 3


def test_random_fixed_and_first_item():
    assert simulate(20_000, select="random", max_items=30).exposure == pytest.approx(0.1, abs=0.01)
    assert paths(simulate(3, select="fixed", form="7,3,250"))[2].tolist() == [6, 2, 249]
    assert paths(simulate(3, select="fixed"))[2].tolist() == list(range(SIZE))
    assert {path[0] for path in paths(simulate(first_item=17))} == {16}


def test_randomesque_picks_evenly_among_the_best():
    ranked = np.argsort([twin.log_beta(it, 1.7, 0, 1) for it in ITEMS])
    exposure = simulate(20_000, randomesque=5, max_items=1).exposure
    assert exposure[ranked[:5]] == pytest.approx(0.2, abs=0.015)
    assert not exposure[ranked[5:]].any()


@pytest.mark.parametrize(
    "design",
    [
        {"max_items": 20},
        {"max_items": 20, "population": "normal:1.5,0.3"},
        {"max_items": 72},
        {"se": 0.3, "max_items": 100},
        {"max_items": 20, "content": "area:algebra=.2,geometry=.2,number=.6"},
        {"max_items": 20, "passages": "text"},
        {"max_items": 20, "select": "cut", "cuts": 0, "decide": "none"},
    ],
)
def test_an_exposure_cap_holds(design):
    assert simulate(**design).exposure.max() > 0.9
    assert simulate(10_000, max_exposure=0.25, **design).exposure.max() < 0.253


def test_an_exposure_cap_holds_in_live_attempts():
    test, seen = oc.AdaptiveTest(BANK, max_items=10, max_exposure=0.2), np.zeros(SIZE)
    for seed in range(600):
        attempt = test.start(seed=seed)
        take(attempt, lambda item: int(BANK.b[item.place] < 0.5))
        seen[attempt.path["item"]] += 1
    assert 0.18 < seen.max() / 600 < 0.205


@pytest.mark.parametrize(
    ("design", "lowest"),
    [
        ({"max_items": 30}, "0.1"),
        ({"max_items": 30, "content": "area:algebra=.8,geometry=.2"}, "0.24"),
        ({"max_items": 30, "content": "area:algebra=..1,geometry=..1"}, "0.28"),
        ({"se": 0.3}, r"0\.[01]\d+"),
    ],
)
def test_an_impossible_cap_is_refused_with_the_lowest_possible(design, lowest):
    with pytest.raises(oc.InputError, match=f"lowest feasible cap for this design is {lowest}\\."):
        oc.AdaptiveTest(BANK, max_exposure=0.05, **design)


def test_content_shares():
    assert counts(simulate(max_items=20), "algebra").mean() < 1
    study = simulate(max_items=20, content={"area": {"algebra": 0.5, "geometry": 0.2}})
    assert [set(counts(study, area)) for area in ("algebra", "geometry", "number")] == [
        {10},
        {4},
        {6},
    ]
    assert study.summary()["content"][0] == {
        "name": "area = algebra",
        "target": {"share": 0.5},
        "achieved": {"share": 0.5, "min": 10, "mean": 10, "max": 10},
    }
    varying = simulate(se=0.3, content="area:algebra=.5,geometry=.2")
    assert np.abs(counts(varying, "algebra") - varying.items / 2).max() <= 1


@pytest.mark.parametrize("stopping", [{"max_items": 12}, {"se": 0.5}, {"cuts": 0}])
def test_content_counts_hold_however_the_test_stops(stopping):
    study = simulate(content={"area": {"algebra": {"min": 3}, "number": [1, 5]}}, **stopping)
    assert counts(study, "algebra").min() == 3
    assert counts(study, "number").max() == 5
    assert (study.se[study.stop == "se"] <= 0.5).all()


def test_enemies_never_meet():
    def clashes(study):
        return sum(len(set(BANK.attributes["foe"][path])) < len(path) for path in paths(study))

    assert clashes(simulate(max_items=15)) > 400
    assert clashes(simulate(max_items=15, enemies="foe")) == 0
    pair = [BANK.id_of(item) for item in paths(simulate(1))[0][:2]]
    for path in paths(simulate(enemies=[pair])):
        assert not set(pair) <= {BANK.id_of(item) for item in path}


@pytest.mark.parametrize(("most", "length"), [(None, 4), (2, 2)])
def test_passages_come_as_blocks(most, length):
    assert any(len(set(path[:2] // 4)) > 1 for path in paths(simulate()))
    for path in paths(simulate(passages="text", passage_items=most, se=0.35, max_items=20)):
        blocks = (path // 4).reshape(-1, length)
        assert (blocks == blocks[:, :1]).all()
        assert len(set(blocks[:, 0])) == len(blocks)


def test_seen_and_excluded_items_are_never_given():
    usual = paths(simulate(2))
    ids = [BANK.id_of(item) for item in usual[1]]
    test = oc.AdaptiveTest(BANK)
    again = paths(test.simulate(2, 1, trace=True, seen={"id": ["2"] * len(ids), "item": ids}))
    assert np.array_equal(again[0], usual[0])
    assert not set(again[1]) & set(usual[1])
    assert not set(take(test.start(seen=ids), lambda item: 1)) & set(ids)
    assert not counts(simulate(exclude="area=number"), "number").any()


@pytest.mark.parametrize("stopping", [{"max_items": 10}, {"se": 0.5}])
def test_pretest_items_are_seeded_and_not_scored(stopping):
    pool = [str(n) for n in range(1, 7)]
    seeded = simulate(3000, pretest=pool, pretest_items=2, **stopping)
    without = simulate(3000, exclude=pool, **stopping)
    assert np.array_equal(seeded.theta, without.theta)
    assert np.array_equal(seeded.items, without.items)
    assert {int((path < 6).sum()) for path in paths(seeded)} == {2}
    assert seeded.exposure[:6] == pytest.approx(1 / 3, abs=0.03)
    assert len({int(np.argmax(path < 6)) for path in paths(seeded)}) > 5


def test_a_rule_of_ones_own_works_under_the_same_controls():
    def best(situation):
        return int(np.argmax(np.where(situation.eligible, situation.merit, -np.inf)))

    design = {"se": 0.4, "content": "area:algebra=2..", "max_exposure": 0.3, "enemies": "foe"}
    design |= {"pretest": "1,2", "max_items": 15}
    own, built_in = simulate(80, select=best, **design), simulate(80, **design)
    assert np.array_equal(own.rows.path, built_in.rows.path)
    assert own.summary()["content"] == built_in.summary()["content"]


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"max_item": 5}, "did you mean 'max_items'"),
        ({"max_items": 0}, "max_items"),
        ({"max_items": True}, "max_items"),
        ({"se": float("nan")}, "se"),
        ({"prior": (0, -1)}, "prior"),
        ({"min_items": 9, "max_items": 5}, "min_items is above"),
        ({"select": "cut"}, "needs cuts"),
        ({"cuts": 500}, "cuts are on theta"),
        ({"content": "area:algbra=.5"}, "did you mean 'algebra'"),
        ({"content": "aria:algebra=.5"}, "did you mean 'area'"),
        ({"content": "area:algebra=.7,number=.7"}, "add up to 1.4"),
        ({"content": {"area": {"algebra": {"mni": 2}}}}, "mni is not an option"),
        ({"content": "area:algebra=8..,number=8..", "max_items": 10}, "minimums add up to 16"),
        ({"first_item": "nope"}, "no item 'nope'"),
        ({"enemies": [["1"]]}, "at least two"),
        ({"select": "fixed", "max_exposure": 0.5}, "fixed form"),
        ({"pretest": "1", "pretest_items": 2}, "only 1"),
    ],
)
def test_a_design_that_cannot_work_is_refused(design, message):
    with pytest.raises(oc.InputError, match=message):
        oc.AdaptiveTest(BANK, **design)
