"""Nominal items in files. All parameters here are made up."""

import numpy as np
import pytest

import owencat as oc
from owencat.cat.curves import probabilities
from owencat.cat.merging import merged

THETA = np.linspace(-3, 3, 7)


def read(tmp_path, text, **options):
    (tmp_path / "bank.csv").write_text(text)
    return oc.read_bank(tmp_path / "bank.csv", **options)


def nominal_bank(metric=1.7):
    slopes, intercepts = [[0.3, 1, -0.5, 0.1], [1, 0, 0.4]], [[0, 0.2, 0.3, -1], [0.5, 0, 1]]
    labels = {"category_labels": ["A|B|C|D", 'cat|"a|b"|dog'], "area": ["x", "y"]}
    return oc.Bank.nominal(slopes, intercepts, metric=metric, ids=["p", "q"], attributes=labels)


def mixed_bank():
    others = oc.Bank(
        [1.2, 0.8, 1.1],
        [[0.5], [-1, 0, 1, 2], [0.3, -0.3]],
        [0.2, 0, 0],
        metric=1.7,
        model=["dichotomous", "graded", "gpcm"],
        attributes={"area": ["x", "y", "x"]},
    )
    return merged(nominal_bank(), others)


def several_slopes():
    bank = mixed_bank()
    return bank.replace(a=np.outer(bank.a, [0.6, 0.8]), dimensions=["x", "y"], correlations=0.3)


def battery():
    return mixed_bank().replace(dimensions="area", correlations=0.3)


@pytest.mark.parametrize("make", [nominal_bank, mixed_bank, battery, several_slopes])
@pytest.mark.parametrize(
    ("suffix", "layout"),
    [*((s, "owencat") for s in ("csv", "xlsx", "parquet", "json")), ("csv", "mirt")],
)
def test_a_bank_is_read_back_as_it_was_written(tmp_path, make, suffix, layout):
    bank, path = make(), tmp_path / f"bank.{suffix}"
    oc.write_bank(bank, path, layout)
    again = oc.read_bank(path)
    assert (again.model_names, again.dimensions) == (bank.model_names, bank.dimensions)
    assert again.attribute("category_labels").tolist() == bank.attribute("category_labels").tolist()
    np.testing.assert_allclose(probabilities(again, THETA), probabilities(bank, THETA), atol=1e-9)
    np.testing.assert_allclose(again.slopes * again.metric, bank.slopes * bank.metric)


def test_catr_holds_nominal_and_two_parameter_items(tmp_path):
    bank = merged(nominal_bank(), oc.Bank(1.2, [0.5], metric=1.7))
    oc.write_bank(bank, tmp_path / "bank.csv", "catR")
    assert (tmp_path / "bank.csv").read_text().startswith("alpha1,c1,alpha2,c2,alpha3,c3\n")
    again = oc.read_bank(tmp_path / "bank.csv")
    np.testing.assert_allclose(probabilities(again, THETA), probabilities(bank, THETA), atol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "alpha1,c1,alpha2,c2\n1,.2,-.5,.3",
        "a1,ak0,ak1,ak2,d0,d1,d2\n-.25,0,-4,2,0,.2,.3",
        ",a1,a2,a3,c1,c2,c3\nq,-.1,.9,-.6,-.1,.1,.2",
        ",item,AXsi_.Cat1,AXsi_.Cat2,B.Cat1.Dim1,B.Cat2.Dim1\n1,q,-.2,-.3,1,-.5",
        "1\tq\t1\t1\t3\t3\t0\t1\t-5\t-.25\t0\t.15\t.05",
        "Nominal slope 1;Nominal slope 2;Nominal slope 3;Nominal intercept 1;Nominal intercept 2;"
        "Nominal intercept 3;metric\n0;1;-0,5;0;0,2;0,3;1",
    ],
)
def test_each_program_gives_the_chances_that_catr_does(tmp_path, text):
    chances = probabilities(read(tmp_path, text), [0.5])[0, 0]
    assert chances == pytest.approx([0.24600102, 0.49538522, 0.25861376], abs=1e-4)  # catR 3.17


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",,0,1,2,0,1,,nominal", "a slope and an intercept for each"),
        (",,0,,2,0,,1,nominal", "a slope and an intercept for each"),
        ("1,0,0,1,2,0,1,1,nominal", "a difficulty beside"),
        (",,0,1,2,0,1,1,graded", "not the model of this row"),
        ("1,0,,,,,,,nominal", "needs the columns nominal_slope0"),
    ],
)
def test_a_faulty_row_is_named_with_its_cause(tmp_path, row, cause):
    names = [f"nominal_{name}{k}" for name in ("slope", "intercept") for k in range(3)]
    with pytest.raises(oc.InputError, match=f"line 2.*{cause}"):
        read(tmp_path, f"a,b,{','.join(names)},model\n{row}", metric=1)


def test_numbers_that_could_be_labels_or_categories_are_not_guessed_at():
    plain = oc.Bank.nominal([[-1, 0, 1]] * 2, [[0, 0.5, 0]] * 2, metric=1)
    answers = np.array([[0, 1], [2, 2]])
    backwards = plain.replace(attributes={"category_labels": ["2|1|0"] * 2})
    with pytest.raises(oc.InputError, match="could be its labels"):
        oc.score(backwards, answers)
    expected = pytest.approx(oc.score(plain, answers).theta)
    assert oc.score(backwards, answers, coding=0).theta == expected
    from_1 = plain.replace(attributes={"category_labels": ["1|2|3"] * 2})
    assert oc.score(from_1, answers).theta == expected
