"""Calibration of batteries, confirmatory models and bifactor models."""

import json
import logging

import numpy as np
import polars as pl
import pytest
import twin
from scipy import special

import owencat as oc
from owencat.cli.main import main

STEPS = np.array([-1.2, -0.4, 0.4, 1.2])


def made_up(slopes, correlations, model="2pl", seed=0):
    b = np.random.default_rng(seed).normal(0, 0.8, len(slopes))
    if model in ("graded", "gpcm"):
        b = (b[:, None] / 2 + STEPS) * np.sign(slopes.sum(axis=1))[:, None]
    kind = model if model in ("graded", "gpcm") else "dichotomous"
    c = 0.2 * (model == "3pl")
    return oc.Bank(slopes, b, c, metric=1, model=kind, correlations=correlations)


def battery_slopes(count, each, seed=0):
    sizes = np.random.default_rng(seed).uniform(1, 2.2, (count * each, 1))
    return sizes * np.eye(count)[np.arange(count * each) % count]


def answers_to(bank, people, seed=0, mean=0.0, sd=1.0):
    count = len(bank.dimensions)
    draws = np.random.default_rng(seed).multivariate_normal([0] * count, bank.correlations, people)
    return oc.draw_responses(bank, mean + sd * draws, seed)


def questions_of(bank, first=0):
    names = np.array(bank.dimensions[first:])
    return {"id": bank.ids, "area": [";".join(names[row != 0]) for row in bank.slopes[:, first:]]}


def calibrated(bank, answers, model=None, **options):
    first = int(options.get("bifactor", False))
    found = oc.calibrate(
        answers, model, questions=questions_of(bank, first), dimensions="area", **options
    )
    assert found.converged
    return found


def errors(bank, name):
    return np.array([float(text or "nan") for text in bank.attributes[name]])


def test_the_bfi_matches_r_mirt(shared, tmp_path, capsys):
    reference = pl.read_csv(shared / "reference/bfi-graded.csv")
    correlations = pl.read_csv(shared / "reference/bfi-correlations.csv")[:, 1:].to_numpy()
    reference.select("id", "dimension").write_csv(tmp_path / "questions.csv")
    command = ["calibrate", str(shared / "data/responses/psychTools_bfi.csv"), "--json"]
    command += ["--questions", str(tmp_path / "questions.csv"), "--dimensions", "dimension"]
    assert not main([*command, "--out", str(tmp_path / "bank.csv"), "--no-diagnostics"])
    summary, bank = json.loads(capsys.readouterr().out), oc.read_bank(tmp_path / "bank.csv")
    assert bank.a == pytest.approx(reference["slope"].to_numpy(), abs=0.05)
    intercepts = -bank.a[:, None] * bank.thresholds
    assert intercepts == pytest.approx(reference[:, 3:].to_numpy(), abs=0.1)
    assert np.array(summary["correlations"]) == pytest.approx(correlations, abs=0.02)
    assert bank.correlations.tolist() == summary["correlations"]
    assert summary["log_likelihood"] == pytest.approx(-103317, abs=2)
    assert summary["reverse_worded"] == ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]
    assert oc.AdaptiveTest(bank).simulate(200, 1).exposure.all()


@pytest.mark.parametrize("cross", [0, 0.8])
def test_the_estimates_and_their_errors_are_those_of_the_exact_likelihood(cross):
    slopes = battery_slopes(2, 4)
    slopes[6, 1] = cross
    bank = made_up(slopes, 0.5)
    answers = answers_to(bank, 20_000)
    found = calibrated(bank, answers, item_priors="none")
    patterns, counts = np.unique(answers, axis=0, return_counts=True)

    def log_likelihood(free):
        a, r = np.zeros_like(slopes), free[-1]
        a[slopes != 0] = free[8:-1]
        theta, weights = twin.joint_grid(np.array([[1, r], [r, 1]]), points=31)
        logits = theta @ a.T + free[:8]
        logged = special.log_expit(logits) @ patterns.T + special.log_expit(-logits) @ (
            1 - patterns.T
        )
        return counts @ np.log(weights @ np.exp(logged))

    own = found.bank
    best = np.concatenate([-own.a * own.b, own.slopes[slopes != 0], [own.correlations[0, 1]]])
    nudges = 0.01 * np.eye(len(best))

    def gradient(at):
        return np.array([log_likelihood(at + n) - log_likelihood(at - n) for n in nudges]) / 0.02

    covariance = np.linalg.inv([(gradient(best - n) - gradient(best + n)) / 0.02 for n in nudges])
    exact_errors = np.sqrt(covariance.diagonal())
    assert found.log_likelihood == pytest.approx(log_likelihood(best), abs=2 if cross else 0.3)
    assert np.abs(covariance @ gradient(best) / exact_errors).max() < (0.5 if cross else 0.25)
    if cross:
        stated = np.column_stack([errors(own, "a_F1_se"), errors(own, "a_F2_se")])[slopes != 0]
    else:
        stated = errors(own, "a_se")
    assert stated == pytest.approx(exact_errors[8:-1], rel=0.08)
    assert found.fit.correlation_errors[0, 1] == pytest.approx(exact_errors[-1], rel=0.05)


@pytest.mark.parametrize("model", ["2pl", "3pl", "graded", "gpcm"])
def test_every_model_is_recovered_within_its_errors(model):
    bank = made_up(battery_slopes(4, 10), 0.5, model)
    own = calibrated(bank, answers_to(bank, 3000), model).bank
    z = (own.a - bank.a) / errors(own, "a_se")
    assert abs(z.mean()) < 0.6
    assert 0.6 < z.std() < 1.3
    assert own.correlations == pytest.approx(bank.correlations, abs=0.07)
    assert own.abilities.populations.tolist() == [[0, 1]] * 4


def test_thirty_abilities():
    bank = made_up(battery_slopes(30, 5), 0.4, "graded")
    found = calibrated(bank, answers_to(bank, 1000))
    pairs = np.triu_indices(30, 1)
    z = (found.correlations[pairs] - 0.4) / found.fit.correlation_errors[pairs]
    assert 0.8 < z.std() < 1.2
    assert 0.8 < ((found.bank.a - bank.a) / errors(found.bank, "a_se")).std() < 1.2


def test_a_bifactor_model_is_recovered():
    general = np.random.default_rng(1).uniform(1, 2, (25, 1))
    specific = np.vstack([0.7 * battery_slopes(3, 8), [[0, 0, 0]]])
    bank = made_up(np.hstack([general, specific]), None, "graded")
    own = calibrated(bank, answers_to(bank, 3000), bifactor=True).bank
    assert own.dimensions == ("general", "F2", "F3", "F4")
    assert own.slopes == pytest.approx(bank.slopes, abs=0.3)
    assert np.array_equal(own.slopes == 0, bank.slopes == 0)
    assert np.array_equal(own.correlations, np.eye(4))


@pytest.mark.parametrize("model", ["rasch", "1pl"])
def test_equal_slopes_leave_each_ability_its_own_spread(model):
    sds = np.array([0.7, 1.6])
    bank = made_up(np.sign(battery_slopes(2, 12)), 0.6)
    found = calibrated(bank, answers_to(bank, 4000, sd=sds), model)
    assert found.bank.a[:2] * found.sd == pytest.approx(sds, rel=0.06)
    assert (found.bank.a if model == "rasch" else found.sd) == pytest.approx(1)
    assert found.correlations[0, 1] == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize("marked", [False, True])
def test_a_balanced_scale_points_the_way_of_its_marks_or_else_of_its_first_item(marked, caplog):
    signs = np.where(np.arange(12) // 2 % 2, 1, -1)
    bank = made_up(battery_slopes(2, 6) * signs[:, None], 0.5, "graded")
    questions = questions_of(bank) | {"reverse_worded": np.where((signs < 0) & marked, "yes", "")}
    with caplog.at_level(logging.WARNING):
        found = oc.calibrate(answers_to(bank, 1500), questions=questions, dimensions="area")
    way = 1 if marked else -1
    assert found.bank.a == pytest.approx(way * bank.a, abs=0.4)
    assert found.correlations[0, 1] == pytest.approx(0.5, abs=0.08)
    assert marked or ", ".join(found.reverse_worded) in caplog.text
    assert found.bank.selectable.all()


def test_reverse_worded_ratings_of_one_ability_are_used_too(tmp_path):
    bank = oc.Bank([1.5, 2, -1.5, 1], [STEPS, STEPS, -STEPS, STEPS], metric=1, model="graded")
    answers = oc.draw_responses(bank, np.random.default_rng(0).normal(size=500), 1)
    oc.write_bank(oc.calibrate(answers).bank, tmp_path / "bank.csv")
    assert oc.AdaptiveTest(tmp_path / "bank.csv").simulate(50, 1).exposure.all()


def test_groups_get_their_own_means_and_the_first_sets_the_scale():
    bank = made_up(battery_slopes(2, 10), 0.5)
    answers = np.vstack([answers_to(bank, 3000), answers_to(bank, 2000, 1, [1, -0.5], [1, 1.4])])
    found = calibrated(bank, answers, group=["x"] * 3000 + ["y"] * 2000)
    assert found.groups[1].mean == pytest.approx([1, -0.5], abs=0.1)
    assert found.groups[1].sd == pytest.approx([1, 1.4], abs=0.1)
    assert (found.bank.a / bank.a).mean() == pytest.approx(1, abs=0.05)
    assert found.bank.abilities.populations[:, 0] == pytest.approx([0.4, -0.2], abs=0.06)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (50, 10)])
def test_anchors_put_new_items_on_their_scale_and_a_drifted_one_is_set_aside(origin, unit):
    truth = made_up(battery_slopes(2, 16), 0.5)
    answers = answers_to(truth, 4000, mean=[0.8, -0.4], sd=[1.2, 0.9])
    b = origin + unit * (truth.b + 1.2 * (np.arange(32) == 3))
    whole = oc.Bank(truth.a / unit / 1.7, b, metric=1.7, attributes={"area": ["F1", "F2"] * 16})
    anchor = whole.replace(dimensions="area", correlations=0.5, population=(origin, unit))
    found = oc.calibrate(answers, anchor=anchor.subset(range(24)), questions=questions_of(truth))
    assert found.drifted == ("4",)
    assert (found.mean - origin) / unit == pytest.approx([0.8, -0.4], abs=0.07)
    assert found.bank.b[24:] == pytest.approx(anchor.b[24:], abs=0.15 * unit)
    assert found.bank.a[24:] == pytest.approx(anchor.a[24:], rel=0.2)
    assert np.array_equal(found.bank.b[:24], anchor.b[:24])


def test_logs_of_adaptive_tests_give_the_true_slopes():
    bank = made_up(battery_slopes(3, 20), 0.7)
    test = oc.AdaptiveTest(bank, max_items=24, randomesque=20)
    log = test.simulate(6000, 1, trace=True).trace().select("id", "item", "response")
    own = oc.calibrate(log, questions=questions_of(bank), dimensions="area").bank
    true = bank.a[[bank.positions[name] for name in own.ids]]
    assert 0.7 < ((own.a - true) / errors(own, "a_se")).std() < 1.3
    assert np.median(own.a / true) == pytest.approx(1, abs=0.05)


def test_frequencies_count_people_and_sampling_weights_do_not():
    bank = made_up(battery_slopes(2, 4), 0.5)
    answers = answers_to(bank, 3000)
    patterns, counts = np.unique(answers, axis=0, return_counts=True)
    table = pl.DataFrame(patterns, schema=bank.ids).with_columns(n=counts)
    plain, counted = calibrated(bank, answers), calibrated(bank, table, weights="n")
    assert counted.bank.a == pytest.approx(plain.bank.a, abs=0.01)
    assert errors(counted.bank, "a_se") == pytest.approx(errors(plain.bank, "a_se"), rel=0.1)
    table = pl.DataFrame(answers, schema=bank.ids).with_columns(w=pl.lit(250.5))
    sampled = calibrated(bank, table, weights="w")
    assert errors(sampled.bank, "a_se") == pytest.approx(errors(plain.bank, "a_se"), rel=0.1)


@pytest.mark.parametrize(
    ("areas", "options", "message"),
    [
        (["x"] * 5 + [""], {}, "names no ability for 6"),
        (["x"] * 5 + ["y"], {}, "y has 1 of 2"),
        (["x;y"] * 3 + ["x"] * 3, {}, "nothing tells x apart"),
        (["x"] * 6, {"bifactor": True}, "nothing tells general apart"),
        (["x", "y"] * 3, {"dimensions": "aera"}, "did you mean 'area'"),
        (["x", "y"] * 3, {"questions": None}, "a column of --questions"),
        (["x", "y"] * 3, {"dimensions": None, "bifactor": True}, "bifactor needs dimensions"),
        (["x", "y"] * 3, {"priors": [[0, 1]] * 200}, "usual start"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(areas, options, message):
    bank = made_up(battery_slopes(2, 3), 0.5)
    options = {"questions": {"id": bank.ids, "area": areas}, "dimensions": "area"} | options
    with pytest.raises(oc.InputError, match=message):
        oc.calibrate(answers_to(bank, 200), **options)


def bifactor_bank():
    general = np.random.default_rng(1).uniform(1, 2, (18, 1))
    return made_up(np.hstack([general, 0.7 * battery_slopes(3, 6)]), None, "graded")


@pytest.mark.parametrize("bifactor", [False, True])
def test_new_items_load_on_the_general_factor_of_their_anchors(bifactor):
    bank = bifactor_bank()
    options = {"questions": questions_of(bank, 1), "dimensions": "area", "bifactor": bifactor}
    found = oc.calibrate(answers_to(bank, 1500), anchor=bank.subset(range(15)), **options)
    assert found.bank.slopes == pytest.approx(bank.slopes, abs=0.3)


def test_an_old_bank_as_the_questions_brings_none_of_its_errors():
    bank = bifactor_bank()
    old = bank.replace(attributes={"area": questions_of(bank, 1)["area"], "a_F2_se": ["9"] * 18})
    found = oc.calibrate(answers_to(bank, 500), questions=old, dimensions="area", bifactor=True)
    assert np.nanmax(errors(found.bank, "a_F2_se")) < 1


def test_new_items_need_answers_to_anchors_of_their_own_ability():
    bank = made_up(battery_slopes(2, 6), 0.5)
    table = pl.DataFrame(answers_to(bank, 300), schema=bank.ids).drop("1", "3", "5")
    with pytest.raises(oc.InputError, match="new items of F1, but none of the anchor bank's"):
        oc.calibrate(
            table, anchor=bank.subset(range(6)), questions=questions_of(bank), dimensions="area"
        )


def test_the_questions_may_name_the_abilities_of_the_anchors(caplog):
    bank = made_up(battery_slopes(2, 8), 0.5)
    anchor = oc.Bank(bank.a, bank.b, metric=1).subset(range(12))
    found = calibrated(bank, answers_to(bank, 2000, mean=[0.5, -0.5]), anchor=anchor)
    assert found.mean == pytest.approx([0.5, -0.5], abs=0.1)
    assert "--correlations" not in caplog.text


def test_a_correlation_that_nobody_s_answers_show_is_named_or_kept(caplog):
    bank = made_up(battery_slopes(3, 4), 0.7)
    answers = answers_to(bank, 1200)
    answers[:600, 1::3] = answers[600:, 2::3] = -1
    calibrated(bank, answers)
    assert "is no estimate: F2 and F3." in caplog.text
    assert oc.calibrate(answers, anchor=bank).correlations == pytest.approx(bank.correlations)
