import json

import numpy as np
import polars as pl
import pytest
from several import NAMES, answers_to, battery, cross_loading

import owencat as oc


def figures(found):
    return np.array(list(found.prmse.values()))


def own_scores(bank, answers):
    """Each ability scored as an ordinary bank of its own."""
    banks = [bank.dimension(name) for name in bank.dimensions]
    each = [oc.score(own, answers[:, list(map(bank.index_of, own.ids))]) for own in banks]
    return np.column_stack([s.theta for s in each]), np.column_stack([s.se for s in each])


def against_truth(scores, truth, shares):
    rows = []
    for own, ability in zip(scores.T, truth.T, strict=True):
        both = np.column_stack([np.ones(len(own)), own, scores @ shares])
        fitted = both @ np.linalg.lstsq(both, ability)[0]
        rows.append([np.corrcoef(x, ability)[0, 1] ** 2 for x in (own, scores @ shares, fitted)])
    return np.array(rows)


def test_a_simulation_gives_the_squared_correlations_with_the_truth():
    bank = battery(0.7, each=8)
    test = oc.AdaptiveTest(bank, select="fixed", composite={"algebra": 2, "number": 1})
    study = test.simulate(500, seed=2)
    scores, _ = own_scores(bank, oc.draw_responses(bank, study.true_theta, 2))
    found = oc.subscores(study)
    assert found.own == pytest.approx(scores, abs=1e-4)
    expected = against_truth(scores, study.true_theta, np.array([2, 0, 1]))
    assert figures(found) == pytest.approx(expected, abs=1e-4)
    errors = np.mean((found.augmented - study.true_theta) ** 2, axis=0)
    assert 1 - errors / study.true_theta.var(axis=0) == pytest.approx(expected[:, 2], abs=1e-4)


@pytest.mark.parametrize(("r", "adds_value"), [(0.3, True), (0.97, False)])
def test_a_fixed_form_agrees_with_habermans_formulas_whatever_the_bank_states(r, adds_value):
    truth, answers = answers_to(battery(r, each=20), 3000)
    bank = battery(0.5, each=20)
    found = oc.subscores(oc.score(bank, answers), answers)
    scores, se = own_scores(bank, answers)
    # Classical test theory, with the marginal reliability in place of coefficient alpha.
    reliability = scores.var(axis=0) / (scores.var(axis=0) + np.mean(se**2, axis=0))
    true = np.cov(scores.T)
    true[np.diag_indices(3)] *= reliability
    total = scores.sum(axis=1)
    by_total = true.sum(axis=1) ** 2 / true.diagonal() / total.var(ddof=1)
    with_total = np.corrcoef(scores.T, total)[-1, :-1]
    partial = (np.sqrt(by_total) - with_total * np.sqrt(reliability)) ** 2 / (1 - with_total**2)
    haberman = np.column_stack([reliability, by_total, reliability + partial])
    assert figures(found) == pytest.approx(haberman, abs=0.025)
    assert figures(found) == pytest.approx(against_truth(scores, truth, np.ones(3)), abs=0.02)
    assert [own.adds_value for own in found.prmse.values()] == [adds_value] * 3
    assert found.findings()[0].startswith("Every" if adds_value else "No")


def test_the_estimates_hold_for_a_short_test_that_borrows_and_for_other_people():
    bank = battery(0.9, each=60)
    test = oc.AdaptiveTest(bank, max_items=12)
    simulated = test.simulate(3000, seed=1, population="normal:0.5,0.7")
    replayed = test.replay(oc.draw_responses(bank, simulated.true_theta, 1), seed=1, trace=True)
    true, estimated = oc.subscores(simulated), oc.subscores(replayed)
    assert estimated.own == pytest.approx(true.own)
    assert figures(estimated) == pytest.approx(figures(true), abs=0.03)


def test_weights_count_as_repeated_rows():
    bank = battery(each=8)
    _, answers = answers_to(bank, 200)
    counts = np.arange(200) % 3
    table = pl.DataFrame(answers, schema=list(bank.ids)).with_columns(n=counts)
    weighted, repeated = oc.read_responses(table, bank, weights="n"), answers.repeat(counts, axis=0)
    found, expected = (oc.subscores(oc.score(bank, own), own) for own in (weighted, repeated))
    assert figures(found) == pytest.approx(figures(expected))


def test_an_ability_without_answers_is_not_judged():
    bank = battery(each=15)
    truth, answers = answers_to(bank, 1500)
    given = answers.astype(float)
    given[:, 2::3] = given[0] = np.nan
    found = oc.subscores(oc.score(bank, given), given)
    assert [own.adds_value for own in found.prmse.values()] == [True, True, None]
    assert found.examinees == 1499
    assert "subscores of number. Of the rest, every" in found.findings()[0]
    expected = against_truth(found.own[1:, :2], truth[1:, :2], np.ones(2))
    assert figures(found)[:2] == pytest.approx(expected, abs=0.03)
    json.dumps(found.summary(), allow_nan=False)


def test_what_cannot_be_measured_is_refused_with_its_reason():
    test = oc.AdaptiveTest(battery(), max_items=9)
    _, answers = answers_to(test.bank, 40)
    for study, reason in [
        (oc.AdaptiveTest("urry-a").simulate(40), "several abilities"),
        (oc.AdaptiveTest(cross_loading(), max_items=5).simulate(40), "load on several"),
        (test.simulate(40, keep=False), "keep=False"),
        (test.simulate(40, truth=battery(0.1)), "trace=True"),
        (test.simulate(20), "at least 30"),
        (test.simulate(40, population="normal:0,0"), "who differ"),
        (test.replay(answers), "trace=True"),
        (test.score(answers), r"subscores\(study, responses\)"),
        (test, "takes a study"),
    ]:
        with pytest.raises(oc.InputError, match=reason):
            oc.subscores(study)


def test_the_commands_give_the_same_figures(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oc.write_bank(battery(each=10), "bank.csv")
    test = oc.AdaptiveTest("bank.csv", max_items=12)
    _, answers = answers_to(test.bank, 200)
    oc.write_table(pl.DataFrame(answers, schema=list(test.bank.ids)), "answers.csv")
    for command, expected in [
        ("simulate bank.csv --examinees 300 --seed 1", oc.subscores(test.simulate(300, seed=1))),
        ("replay bank.csv answers.csv", oc.subscores(test.replay(answers, trace=True))),
        ("score bank.csv answers.csv", oc.subscores(test.score(answers), answers)),
    ]:
        length = [] if command.startswith("score") else ["--max-items", 12]
        found = json.loads(run(command, *length, "--json").out)["subscores"]
        assert found == expected.summary()
        assert tuple(found["by_dimension"]) == NAMES
        assert expected.findings()[0] in run(command, *length).out
