"""Reverse-worded items, and the direction of the scales that they are in."""

import numpy as np
import polars as pl
import pytest

import owencat as oc
from owencat.cat.merging import standard_errors

STEPS = np.array([-1.3, -0.2, 0.3, 1.0])
WORDS = ["never", "rarely", "sometimes", "often", "always"]
FEW, MOST = np.arange(16) >= 12, np.arange(16) >= 4


def made_up(backward, abilities, steps=STEPS, model="gpcm", people=1200):
    """Items of one slope, people's abilities, and their answers before any recoding."""
    random, signs = np.random.default_rng(0), np.where(backward, -1, 1)
    b = (random.normal(0, 0.4, (len(signs), 1)) + steps) * signs[:, None]
    areas = ["x", "y"] * (len(signs) // 2)
    bank = oc.Bank(1.5 * signs, b, metric=1, model=model, attributes={"area": areas})
    theta = random.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], people)
    if abilities == 1:
        return bank, theta[:, 0], oc.draw_responses(bank, theta[:, 0], 1)
    bank = bank.replace(dimensions="area", correlations=0.5)
    return bank, theta, oc.draw_responses(bank, theta, 1)


def calibrated(bank, answers, model=None, anchor=None, group=None, **columns):
    questions = {"id": bank.ids, "area": bank.attribute("area"), **columns}
    dimensions = "area" if bank.dimensions else None
    return oc.calibrate(
        answers, model, questions=questions, dimensions=dimensions, anchor=anchor, group=group
    )


def yes(which):
    return np.where(which, "yes", "")


@pytest.mark.parametrize("abilities", [1, 2])
@pytest.mark.parametrize("model", ["rasch", "1pl"])
def test_a_model_of_one_slope_gives_what_it_would_on_recoded_answers(model, abilities):
    bank, _, answers = made_up(FEW, abilities)
    answers[answers[:, 15] == 0, 15] = 1
    found = calibrated(bank, answers, model)
    recoded = oc.calibrate(
        np.where(FEW, 4 - answers, answers),
        model,
        questions={"id": bank.ids, "area": bank.attribute("area")},
        dimensions="area" if abilities > 1 else None,
        categories={"16": 5},
    )
    assert found.reverse_worded == bank.ids[12:]
    assert found.log_likelihood == pytest.approx(recoded.log_likelihood)
    assert found.bank.a == pytest.approx(np.where(FEW, -1, 1) * recoded.bank.a)
    assert found.bank.thresholds[FEW] == pytest.approx(recoded.bank.thresholds[FEW, ::-1])
    errors = standard_errors(found.bank, "b1"), standard_errors(recoded.bank, "b4")
    assert errors[0][FEW] == pytest.approx(errors[1][FEW])
    assert found.summary()["empty_categories"] == {"16": [0]}


@pytest.mark.parametrize("abilities", [1, 2])
@pytest.mark.parametrize("model", [None, "1pl"])
@pytest.mark.parametrize("column", ["reverse_worded", "reverse"])
def test_marks_settle_the_direction_even_against_most_items(column, model, abilities):
    bank, theta, answers = made_up(MOST, abilities)
    is_high = theta.reshape(len(theta), -1)[:, 0] > 0.5
    found = calibrated(bank, answers, model, group=is_high.tolist(), **{column: yes(MOST)})
    assert np.array_equal(found.bank.reverse_worded, MOST)
    assert np.corrcoef(oc.score(found.bank, answers).theta.ravel(), theta.ravel())[0, 1] > 0.9
    assert np.ravel(found.groups[1].mean)[0] > 1
    assert np.ravel(found.mean)[0] > 0.3
    assert "yes" not in found.bank.attributes.get("reverse", [])


@pytest.mark.parametrize("model", [None, "rasch"])
@pytest.mark.parametrize("column", ["reverse_worded", "reverse"])
def test_marks_do_not_reverse_answers_that_have_been_recoded(column, model):
    bank, _, answers = made_up(MOST, 2)
    found = calibrated(bank, np.where(MOST, 4 - answers, answers), model, **{column: yes(MOST)})
    assert (found.bank.a > 0).all()
    assert np.array_equal(found.bank.attributes[column], yes(MOST))


@pytest.mark.parametrize("model", [None, "rasch"])
@pytest.mark.parametrize(
    "columns",
    [
        {"reverse_worded": yes(FEW)},
        {"stem": ["Is it so?"] * 16, "type": ["rating"] * 16, "options": ["no|yes"] * 16},
    ],
)
def test_yes_or_no_statements_are_used_and_not_flagged(columns, model):
    bank, _, answers = made_up(FEW, 2, np.zeros(1))
    found = calibrated(bank, answers, model, **columns)
    assert np.array_equal(found.bank.reverse_worded, FEW)
    assert "slope" not in found.diagnostics.flags["flag"]


def test_unmarked_right_or_wrong_items_are_not_used_and_a_note_says_how_they_can_be():
    bank, _, answers = made_up(FEW, 2, np.zeros(1))
    found = calibrated(bank, answers)
    assert np.array_equal(found.bank.selectable, ~FEW)
    assert any("reverse_worded" in note for note in found.diagnostics.notes)


def test_a_rating_that_is_announced_as_reverse_worded_is_used_whatever_its_cell_says():
    bank, _, answers = made_up(FEW, 1)
    assert calibrated(bank, answers, reverse_worded=["no"] * 16).bank.selectable.all()


def test_answers_in_words_are_reversed_as_the_questions_say():
    bank, _, answers = made_up(MOST, 2)
    table = pl.DataFrame(np.array(WORDS)[answers], schema=bank.ids)
    shown = {"stem": ["How often?"] * 16, "options": ["|".join(WORDS)] * 16}
    found = calibrated(bank, table, reverse=yes(MOST), type=["rating"] * 16, **shown)
    assert (found.bank.a > 0).all()
    assert np.array_equal(found.bank.attributes["reverse"], yes(MOST))


@pytest.mark.parametrize("abilities", [1, 2])
@pytest.mark.parametrize("model", ["graded", "gpcm"])
def test_drift_is_found_among_anchors_of_which_most_are_reverse_worded(model, abilities):
    backward = np.arange(24) >= 6
    bank, _, answers = made_up(backward, abilities, model=model, people=2000)
    anchor = bank.replace(
        b=bank.thresholds + 0.8 * (np.arange(24) == 8)[:, None],
        attributes={**bank.attributes, "reverse_worded": yes(backward)},
    ).subset(range(20))
    found = calibrated(bank, answers, anchor=anchor)
    assert found.drifted == ("9",)
    assert np.array_equal(found.bank.thresholds[:20], anchor.thresholds)
    assert found.bank.a == pytest.approx(bank.a, abs=0.3)
    assert found.bank.selectable.all()


def test_new_items_keep_reverse_where_the_anchors_have_negative_slopes_instead():
    bank, _, answers = made_up(MOST, 2)
    as_served = np.where(FEW, 4 - answers, answers)
    found = calibrated(bank, as_served, anchor=bank.subset(~FEW), reverse=yes(MOST))
    assert np.array_equal(found.bank.attributes["reverse"], yes(FEW))
    assert np.array_equal(found.bank.a < 0, MOST & ~FEW)
