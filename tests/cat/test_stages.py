"""Multistage tests, against R's mstR and a naive twin. All the parameters are made up."""

import numpy as np
import polars as pl
import pytest
import twin
from banks import as_bank, paths, take

import owencat as oc

CENTRES = {"R": 0, "E": -1, "M": 0, "H": 1, "E3": -1.5, "M3": 0, "H3": 1.5}
ITEMS = [
    twin.item(a, centre + offset, 0.15)
    for centre in CENTRES.values()
    for a, offset in zip((1.2, 1.6, 0.9, 2.0), (-0.6, -0.2, 0.2, 0.6), strict=True)
]
MODULES = np.repeat(list(CENTRES), 4)
BANK = as_bank(ITEMS, 1.0, attributes={"module": MODULES})
ONWARD = {"R": ["E", "M", "H"], "E": ["E3", "M3"], "M": ["E3", "M3", "H3"], "H": ["M3", "H3"]}
STAGES = {"modules": "module", "stages": "R;E,M,H;E3,M3,H3", "routes": "E=E3,M3;H=M3,H3"}
CUTS = {"R": [2, 4], "E": [4], "M": [4, 6], "H": [7]}


@pytest.mark.parametrize(
    ("pattern", "scoring", "route", "theta", "se"),
    [
        ("0000", "eap", "R > E > E3", -2.4313, 0.5644),
        ("0000", "map", "R > E > E3", -2.3463, 0.6782),
        ("1111", "eap", "R > H > H3", 2.3214, 0.5805),
        ("1111", "map", "R > H > H3", 2.267, 0.5289),
        ("1100", "eap", "R > E > E3", -0.8281, 0.4759),
        ("1100", "map", "R > M > M3", -0.0244, 0.457),
        ("1011", "eap", "R > M > M3", 0.401, 0.5105),
        ("1011", "map", "R > M > M3", 0.4497, 0.4331),
        ("0100", "eap", "R > E > E3", -1.6206, 0.5553),
        ("0100", "map", "R > E > E3", -1.5213, 0.5348),
        ("1110", "eap", "R > M > M3", 0.3683, 0.4318),
        ("1110", "map", "R > M > M3", 0.3776, 0.434),
    ],
)
def test_routes_and_scores_are_those_of_mstr(pattern, scoring, route, theta, se):
    """The figures are from `randomMST` with MFI, for one pattern of answers in every module."""
    test = oc.AdaptiveTest(BANK, **STAGES, select="fisher", scoring=scoring)
    study = test.replay(np.array([[int(answer) for answer in pattern * 7]]))
    assert (study.route[0], study.stop[0], study.items[0]) == (route, "last_stage", 12)
    assert (study.theta[0], study.se[0]) == pytest.approx((theta, se), abs=0.002)


def naive_route(answers, choose):
    route = ["R"]
    while route[-1] in ONWARD:
        route.append(choose(route[-1], np.flatnonzero(np.isin(MODULES, route)), answers))
    return " > ".join(route)


def by_information(module, given, answers):
    theta = np.array([twin.eap([ITEMS[n] for n in given], 1.0, answers[given], points=2001)[0]])
    return max(
        ONWARD[module],
        key=lambda name: sum(
            twin.fisher(ITEMS[n], 1.0, theta)[0] for n in np.flatnonzero(name == MODULES)
        ),
    )


def by_summed_score(module, given, answers):
    return ONWARD[module][sum(answers[given].sum() >= cut for cut in CUTS[module])]


@pytest.mark.parametrize(
    ("design", "choose"),
    [({"select": "fisher"}, by_information), ({"route_cuts": CUTS}, by_summed_score)],
)
def test_each_route_is_the_naive_twins_and_the_summary_counts_them(design, choose):
    answers = np.random.default_rng(0).integers(0, 2, (300, 28))
    study = oc.AdaptiveTest(BANK, **STAGES, **design).replay(answers)
    expected = [naive_route(row, choose) for row in answers]
    assert study.frame()["route"].to_list() == expected
    counted = {route: expected.count(route) for route in expected}
    assert len(counted) >= 5
    assert study.summary()["routes"] == counted


@pytest.mark.parametrize(
    "design", [{}, {"route_cuts": CUTS}, {"select": "random"}, {"select": "cut", "cuts": 0.8}]
)
def test_a_live_attempt_that_is_saved_at_each_step_follows_the_simulation(design):
    test = oc.AdaptiveTest(BANK, **STAGES, **design)
    study = test.simulate(3000, 1, trace=True)
    responses = np.split(study.rows.path["response"], np.cumsum(study.items)[:-1])
    for person in range(2990, 3000):
        attempt = test.start(seed=1, examinee=person)
        for item, response in zip(paths(study)[person], responses[person], strict=True):
            assert attempt.next_item().id == BANK.ids[item]
            attempt.answer(BANK.ids[item], response)
            attempt = test.resume(attempt.to_json())
        assert attempt.next_item() is None
        assert (attempt.result.theta, attempt.result.route) == (
            study.theta[person],
            study.route[person],
        )


def test_a_precision_target_ends_a_test_only_between_modules():
    study = oc.AdaptiveTest(BANK, **STAGES, se=0.56).simulate(2000, 1)
    assert set(study.items) == {8, 12}
    assert (study.se[study.items == 8] <= 0.56).all()


@pytest.mark.parametrize(
    ("seen", "route"),
    [
        (range(0), "R > H > H3"),
        (range(3), "R > H > H3"),
        (range(4), "H > H3"),
        (range(12, 16), "R > M > H3"),
    ],
)
def test_items_seen_before_do_not_count_as_wrong_at_the_route_cuts(seen, route):
    test = oc.AdaptiveTest(BANK, **STAGES, route_cuts=CUTS, prior=(1, 1))
    attempt = test.start(seen=[BANK.ids[item] for item in seen])
    take(attempt, lambda item: 1)
    assert attempt.result.route == route


def test_a_replay_with_gaps_uses_the_modules_taken_and_says_who_ran_out():
    answers = np.full((2, 28), np.nan)
    answers[0, 1:4] = answers[0, 12:16] = answers[0, 24:] = 1
    answers[1, :4] = 0
    study = oc.AdaptiveTest(BANK, **STAGES, route_cuts=CUTS).replay(answers)
    assert study.route.tolist() == ["R > H > H3", "R"]
    assert study.stop.tolist() == ["last_stage", "exhausted"]


def test_items_outside_the_modules_are_never_given():
    test = oc.AdaptiveTest(BANK, modules="module", stages="R;E,H")
    assert take(test.start(), lambda item: 1) == [BANK.ids[n] for n in (0, 1, 2, 3, 12, 13, 14, 15)]


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"stages": "R;Easy,M"}, "no item has module = 'Easy'"),
        ({"stages": "R;E,R"}, "each module once"),
        ({"modules": None}, "stages needs modules"),
        ({"routes": "R=E3"}, "leads from R to 'E3'"),
        ({"routes": "R=E,M"}, "no route leads to H"),
        ({"routes": "E3=E"}, "no module before the last stage"),
        ({"route_cuts": "R=2"}, "must be 2 rising scores"),
        ({"route_cuts": "R=2,5"}, "must lie from 1 to 4"),
        ({"max_exposure": 0.5}, "whole modules"),
        ({"se_change": 0.01, "stall": True}, "takes no se_change, stall"),
    ],
)
def test_a_design_that_does_not_fit_is_refused(design, message):
    with pytest.raises(oc.InputError, match=message):
        oc.AdaptiveTest(BANK, **STAGES | design)


def test_a_design_file_and_flags_give_the_librarys_routes(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oc.write_bank(BANK, "bank.csv")
    (tmp_path / "staged.toml").write_text(
        'bank = "bank.csv"\nmodules = "module"\n'
        'stages = [["R"], ["E", "M", "H"], ["E3", "M3", "H3"]]\n'
        'routes = {E = ["E3", "M3"], H = ["M3", "H3"]}\n'
    )
    expected = oc.AdaptiveTest(BANK, **STAGES).simulate(200, 1).route.tolist()
    flags = [f"--{name}={value}" for name, value in STAGES.items()]
    for number, source in enumerate((["staged.toml"], ["bank.csv", *flags])):
        printed = run(f"simulate --examinees 200 --seed 1 --out {number}.csv", *source)
        assert pl.read_csv(f"{number}.csv")["route"].to_list() == expected
        assert "R > M > M3" in printed.out
