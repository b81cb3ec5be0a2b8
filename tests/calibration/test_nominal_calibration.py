"""Nominal items, from the options that people chose to their scores. The items are made up."""

import logging
from functools import cache

import numpy as np
import polars as pl
import pytest

import owencat as oc
from owencat.api.exam import read_exam
from owencat.cat.merging import rescaled, standard_errors
from owencat.cat.unordered import slopes_and_intercepts
from owencat.content.marking import mark

ITEMS = 16
IDS = [f"q{number}" for number in range(ITEMS)]
RANDOM = np.random.default_rng(0)
KEYS = RANDOM.integers(4, size=ITEMS)
KEY = "".join("ABCD"[place] for place in KEYS)
SLOPES = RANDOM.normal(0, 0.35, (ITEMS, 4)) + 1.4 * np.eye(4)[KEYS]
INTERCEPTS = RANDOM.normal(0, 0.5, (ITEMS, 4)) + np.eye(4)[KEYS]
CENTRED = SLOPES - SLOPES.mean(axis=1, keepdims=True)
WORDS = ["red", "green", "blue", "pink"]


def draw(people=1500, mean=0.0, seed=1, intercepts=INTERCEPTS):
    random = np.random.default_rng(seed)
    theta = random.normal(mean, 1, people)
    logits = theta[:, None, None] * SLOPES + intercepts
    return theta, (logits + random.gumbel(size=logits.shape)).argmax(axis=2)


def table(chosen, names="ABCD"):
    return pl.DataFrame(np.array(list(names))[chosen], schema=IDS, orient="row")


def questions():
    options = {letter: [word] * ITEMS for letter, word in zip("ABCD", WORDS, strict=True)}
    return pl.DataFrame(
        {"id": IDS, "stem": [f"Which is {n}?" for n in IDS], **options, "key": [*KEY]}
    )


@cache
def calibrated():
    return oc.calibrate(table(draw()[1]), "nominal", key=KEY)


def slopes_of(bank):
    return slopes_and_intercepts(bank)[0]


def test_the_truth_is_found_within_its_standard_errors():
    bank = calibrated().bank
    truths = CENTRED, INTERCEPTS - INTERCEPTS.mean(axis=1, keepdims=True)
    for name, found, truth in zip(
        ("slope", "intercept"), slopes_and_intercepts(bank), truths, strict=True
    ):
        errors = np.column_stack([standard_errors(bank, f"nominal_{name}{k}") for k in range(4)])
        assert 0.7 < np.sqrt(np.mean(((found - truth) / errors) ** 2)) < 1.3
    assert set(bank.attribute("category_labels")) == {"A|B|C|D"}


def test_the_fit_is_that_of_r_mirt():
    result = oc.calibrate(table(draw()[1]), "nominal", key=KEY, item_priors="none")
    assert result.log_likelihood == pytest.approx(-26579.857, abs=0.01)
    errors = [standard_errors(result.bank, f"nominal_slope{k}")[0] for k in range(4)]
    assert slopes_of(result.bank)[0] == pytest.approx([-0.2987, -0.4770, -0.3320, 1.1076], abs=1e-3)
    assert errors == pytest.approx([0.05955, 0.08156, 0.05583, 0.08081], rel=2e-3)


@pytest.mark.parametrize("names", ["1234", "0123", "abcd", WORDS])
def test_any_spelling_of_the_options_gives_the_same_scores(names, tmp_path):
    answers = table(draw()[1], names)
    result = oc.calibrate(answers, "nominal", key=[names[place] for place in KEYS])
    oc.write_bank(result.bank, tmp_path / "bank.csv")
    wanted = oc.score(calibrated().bank, table(draw()[1])).theta
    assert oc.score(tmp_path / "bank.csv", answers).theta == pytest.approx(wanted, abs=2e-3)
    one = oc.score(tmp_path / "bank.csv", answers.row(0, named=True)).theta
    assert one == pytest.approx(wanted[:1], abs=2e-3)


def test_a_key_sets_the_direction_and_so_do_ordered_items(caplog):
    theta, chosen = draw()
    lowest = "".join("ABCD"[place] for place in SLOPES.argmin(axis=1))
    mirror = oc.calibrate(table(chosen), "nominal", key=lowest).bank
    assert slopes_of(mirror) == pytest.approx(-slopes_of(calibrated().bank), abs=0.01)
    noise = np.random.default_rng(2).logistic(size=(3, len(theta)))
    falling = {f"q{ITEMS + n}": (own > 1.5 * theta).astype(int) for n, own in enumerate(noise)}
    beside = oc.calibrate(table(chosen).with_columns(**falling), "nominal").bank
    assert slopes_of(beside)[:ITEMS] == pytest.approx(slopes_of(mirror), abs=0.1)
    assert "which end" not in caplog.text


def test_with_neither_the_convention_is_stated(caplog):
    with caplog.at_level(logging.INFO):
        bank = oc.calibrate(table(draw()[1]), "nominal").bank
        assert slopes_of(bank) == pytest.approx(slopes_of(calibrated().bank), abs=0.01)
        assert "chosen most" in caplog.text
        ratings = oc.generate_bank(8, model="gpcm", seed=1)
        answers = oc.draw_responses(ratings, np.random.default_rng(0).normal(-1, 1, 800), seed=1)
        slopes = slopes_of(oc.calibrate(answers, "nominal").bank)
        assert (slopes[:, 2] > slopes[:, 0]).all()
        assert "later options" in caplog.text
    with pytest.raises(oc.InputError, match="a total needs points"):
        oc.AdaptiveTest(bank).start().predict_total()


def test_diagnostics_count_right_answers_and_find_only_a_wrong_key():
    right, diagnostics = draw()[1] == KEYS, calibrated().diagnostics
    alpha = ITEMS / (ITEMS - 1) * (1 - right.var(axis=0).sum() / right.sum(axis=1).var())
    assert diagnostics.alpha == pytest.approx(alpha)
    assert diagnostics.items["mean"].to_list() == pytest.approx(right.mean(axis=0))
    assert diagnostics.flags.is_empty()
    wrong = "ABCD"[SLOPES[0].argmin()] + KEY[1:]
    flags = oc.calibrate(table(draw()[1]), "nominal", key=wrong).diagnostics.flags
    assert flags.select("item", "flag").rows() == [("q0", "key")]


def shifted(item):
    intercepts = INTERCEPTS.copy()
    intercepts[item, KEYS[item]] -= 1.2
    return intercepts


def test_groups_have_their_own_means_and_dif_is_found():
    chosen = np.vstack([draw()[1], draw(1000, -0.6, 2, shifted(3))[1]])
    result = oc.calibrate(table(chosen), "nominal", key=KEY, group=["x"] * 1500 + ["y"] * 1000)
    assert result.groups[1].mean == pytest.approx(-0.65, abs=0.12)
    assert result.diagnostics.dif.filter("flagged")["item"].to_list() == ["q3"]


def test_a_weight_of_two_is_two_people():
    answers = table(draw(300)[1])
    twice = oc.calibrate(pl.concat([answers, answers]), "nominal", key=KEY)
    weighted = oc.calibrate(answers.with_columns(w=2), "nominal", key=KEY, weights="w")
    assert slopes_of(weighted.bank) == pytest.approx(slopes_of(twice.bank), abs=1e-3)


def test_anchors_hold_the_scale_and_one_that_drifted_is_found():
    anchor = rescaled(calibrated().bank.subset(range(10)), 1 / 10, 10, 50)
    result = oc.calibrate(table(draw(1500, 0.5, 3, shifted(3))[1]), anchor=anchor)
    assert result.drifted == ("q3",)
    assert (result.mean, result.sd) == pytest.approx((55, 10), abs=1.2)
    assert slopes_of(result.bank)[:10] == pytest.approx(slopes_of(anchor))
    assert 10 * slopes_of(result.bank)[10:] == pytest.approx(CENTRED[10:], abs=0.3)


@pytest.mark.parametrize("method", ["stocking-lord", "haebara"])
def test_a_link_finds_the_shift_and_the_drift(method):
    new = oc.calibrate(table(draw(1500, 0.5, 3, shifted(3))[1]), "nominal", key=KEY).bank
    link = oc.link(new, calibrated().bank, method=method)
    assert (link.slope, link.intercept) == pytest.approx((1, 0.5), abs=0.12)
    assert link.drifted == ["q3"]
    with pytest.raises(oc.InputError, match="mean-sigma matches difficulties"):
        oc.link(new, calibrated().bank, method="mean-sigma")
    with pytest.raises(oc.InputError, match="mirror"):
        oc.link(rescaled(new, -1), calibrated().bank)


def test_totals_are_numbers_of_right_answers():
    (theta, chosen), bank = draw(40_000), calibrated().bank
    totals = (chosen == KEYS).sum(axis=1)
    means = [theta[totals == total].mean() for total in range(3, ITEMS)]
    table = oc.sum_table(bank).frame()
    assert table["theta"].to_list()[3:-1] == pytest.approx(means, abs=0.1)
    assert "sum_from_1" not in table.columns
    right = " ".join(f"{letter}={int(letter == KEY[0])}" for letter in "ABCD")
    assert table["category_points"][0].startswith(f"q0: {right}; q1: ")
    prediction = oc.AdaptiveTest(bank).start().predict_total()
    assert (prediction.total, prediction.maximum) == pytest.approx((totals.mean(), ITEMS), abs=0.25)


def test_a_served_question_is_scored_by_the_option_chosen(tmp_path):
    chosen = draw()[1]
    chosen[chosen[:, 0] == 3, 0] = 0  # Nobody chooses the last option, but it is kept.
    sheet = questions().with_columns(
        pl.when(pl.col("id") != "q1").then(pl.col("C", "D")),
        key=pl.when(pl.col("id") == "q1").then(pl.lit("A")).otherwise("key"),
    )
    chosen[:, 1] = chosen[:, 1] != KEYS[1]
    bank = oc.calibrate(table(chosen, WORDS), "nominal", questions=sheet).bank
    oc.write_bank(bank, tmp_path / "bank.csv")
    exam = read_exam(str(tmp_path / "bank.csv"))
    assert [mark(exam.questions["q0"], word).score for word in WORDS] == [0, 1, 2, 3]
    assert [mark(exam.questions["q1"], word).score for word in WORDS[:2]] == [1, 0]
    assert exam.points_of([(2, KEYS[2]), (3, (KEYS[3] + 1) % 4), (1, 1)]) == (2, 3)
    by_word = oc.score(bank, table(chosen, WORDS)).theta
    for names in ("ABCD", "1234"):
        assert oc.score(bank, table(chosen, names)).theta == pytest.approx(by_word)


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        ("ABCX", {}, "'X' is none of the options A, B, C, D"),
        ("0011", {}, "only right and wrong"),
        ("1122", {}, "first option is written 0 or 1"),
        ("ABC-", {"omitted": "-", "omits": "wrong"}, "no one wrong answer"),
    ],
)
def test_answers_that_name_no_option_are_refused(names, options, cause):
    with pytest.raises(oc.InputError, match=cause):
        oc.score(calibrated().bank, table(draw(50)[1], names), **options)


def test_several_abilities_are_refused():
    sheet = questions().with_columns(area=pl.Series(["x", "y"] * (ITEMS // 2)))
    with pytest.raises(oc.InputError, match="one ability at a time"):
        oc.calibrate(table(draw(100)[1]), "nominal", questions=sheet, dimensions="area")
