"""Other programs' banks, and the banks that we write for them.

The parameters are made up, or were fitted to simulated answers. The chances and abilities that are
expected were printed by the programs themselves: TAM, ltm, mirt with mirtCAT, and catR.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import owencat as oc
from owencat.cli.main import main
from owencat.common.errors import InputError
from owencat.io.banks import read_bank_file

FAULTS = Path(__file__).parents[1] / "data" / "faults"
NAN = np.nan


def steps(bank):
    return [[round(b, 6) for b in row if b == b] for row in bank.thresholds.tolist()]


def chances(bank, item, theta):
    """The chance of each score, from the models' definitions."""
    row = bank.positions[item]
    logits = bank.metric * bank.a[row] * (theta - np.array(steps(bank)[row]))
    if bank.model[row] == 2:
        odds = np.exp(np.cumsum([0, *logits]))
        return odds / odds.sum()
    at_least = bank.c[row] + (bank.d[row] - bank.c[row]) / (1 + np.exp(-logits))
    return -np.diff([1, *at_least, 0])


TAM_CREDIT = [0.0703, 0.2392, 0.4436, 0.2468]
TAM_ITEM = (
    '"","item","N","M","xsi.item","AXsi_.Cat1","AXsi_.Cat2","AXsi_.Cat3","B.Cat1.Dim1",'
    '"B.Cat2.Dim1","B.Cat3.Dim1"\n"p","p",400,0.69,-0.968,-0.968,NA,NA,0.9671,0,0\n'
    '"q","q",400,1.52,0.0063,-0.7993,-0.9921,0.0191,0.7081,1.4162,2.1243'
)
LTM_INTERCEPTS = ",Catgr.1,Catgr.2,Dscrmn\nq,1.241,-0.482,0.947"
LTM_CREDIT, LTM_GRADED = [0.0829, 0.4605, 0.4565], [0.0897, 0.4618, 0.4484]


@pytest.mark.parametrize(
    ("text", "name", "theta", "expected"),
    [
        (TAM_ITEM, "tam", 0.6, TAM_CREDIT),
        (
            ",item,alpha,beta,tau.Cat1,tau.Cat2,tau.Cat3\n1,q,.7081,.0089,-1.1378,-.2812,1.4191",
            "tam",
            0.6,
            TAM_CREDIT,
        ),
        (",item,alpha,beta\n1,q,.9671,-1.0008", "tam", 0.6, [0.1752, 0.8247]),
        (
            ",item,N,M,est.guess,guess,AXsi_.Cat1,B.Cat1.Dim1\n1,q,400,.51,0,.2,.5716,1.0924",
            "tam",
            0.6,
            [0.3831, 0.6168],
        ),
        (
            ",xsi,se.xsi\np,-.9934,.1\nq,-.0002,.1\nq_step1,-1.0964,.1\nq_step2,-.2048,.1",
            "tam",
            0.6,
            [0.0404, 0.2207, 0.4938, 0.2449],
        ),
        (",xsi,se.xsi\np,-.3,.1\nq,.4287,.1\nCat1,-.4878,.1", "tam", 0.6, [0.2303, 0.4452, 0.3244]),
        (",xsi,se.xsi\nq,-.9934,.1", "tam", 0.6, [0.1688, 0.8311]),
        (",beta.1,beta.2,beta\nq,-1.731,.793,1.171", "ltm", 0.5, LTM_GRADED),
        (",Extrmt1,Extrmt2,Dscrmn\nq,-1.478,.677,1.171", "ltm", 0.5, LTM_GRADED),
        (",Catgr.1,Catgr.2,Dscrmn\nq,-1.311,.509,.947", "ltm", 0.5, LTM_CREDIT),
        (",c.i,beta.1i,beta.2i\nq,.1472,-3.9972,3.9256", "ltm", 0.5, [0.7541, 0.2458]),
        (",a1,b1,b2,c\nq,1,-.86986,.1644,-.79284", "mirt", 0.5, [0.2559, 0.4557, 0.2884]),
    ],
)
def test_curves_match_the_programs_own(saved, text, name, theta, expected):
    read = read_bank_file(saved(text))
    assert read.format == name
    np.testing.assert_allclose(chances(read.bank, "q", theta), expected, atol=7e-4)


def test_ltms_partial_credit_intercepts_are_asked_about(saved):
    with pytest.raises(InputError, match="--format ltm-intercepts"):
        oc.read_bank(saved(LTM_INTERCEPTS))
    bank = oc.read_bank(saved(LTM_INTERCEPTS), format="ltm-intercepts")
    np.testing.assert_allclose(chances(bank, "q", 0.5), LTM_CREDIT, atol=7e-4)
    assert steps(oc.read_bank(saved(LTM_INTERCEPTS), format="ltm")) == [[1.241, -0.482]]


TAM_STEPS = [[-1.1, 0.4], [-0.5, 0.9], [0.1, 1.3]]
TWIN = [[-1.2], [-0.8], [-0.4], [-0.1], [0.2], [0.5], [0.8], [1.1]]
TWIN_SLOPES = [1.2, 0.9, 1.5, 1.1, 1.4, 1.0, 1.3, 1.6]


@pytest.mark.parametrize(
    ("name", "options", "slopes", "thresholds"),
    [
        ("bank-timss-subscripts.csv", {}, [1.1, 0.8, 0.65], [[-0.4], [-0.3, 0.9], [1.25, 0.55]]),
        ("bank-naep-zero-steps.csv", {}, [1.1, 0.8, 0.65], [[-0.4], [0.3, 0.3], [1.25, 0.55]]),
        ("bank-tam-xsi.csv", {"metric": 1}, [1] * 3, TAM_STEPS),
        ("bank-tam-item.csv", {"model": "rasch"}, [1] * 3, TAM_STEPS),
        ("bank-tam-2pl.csv", {}, TWIN_SLOPES, TWIN),
        ("bank-tam-2pl.csv", {"columns": "a=B.Cat1.Dim1"}, TWIN_SLOPES, TWIN),
        ("bank-ltm-rasch.csv", {}, [1.25] * 3, [[-1.2], [-0.4], [0.8]]),
        ("bank-ltm-grm.csv", {}, [1.5, 1.2, 2], [[-1, 0.6], [-0.5, 1.5], [0.2, 1.2]]),
        ("bank-winsteps.csv", {}, [1] * 7, TWIN[:7]),
        ("bank-winsteps.csv", {"columns": "id=NAME,b=MEASURE"}, [1] * 7, TWIN[:7]),
        ("parscale.PAR", {"metric": 1.7}, [1.1, 0.65, 0.8], [[-0.4], [0.9], [-0.3, 0.9]]),
    ],
)
def test_sample_files(name, options, slopes, thresholds):
    bank = oc.read_bank(FAULTS / name, **options)
    assert (list(bank.a), steps(bank)) == (slopes, thresholds)


@pytest.mark.parametrize(
    ("name", "theta"), [("bank-py-irt-3pl.json", -0.661), ("bank-winsteps.csv", -0.285)]
)
def test_sample_files_give_the_right_ability(name, theta):
    scores = oc.score(FAULTS / name, FAULTS / "responses.csv", skip_unknown=True)
    assert scores.theta[0] == pytest.approx(theta, abs=6e-4)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bank-2pl-with-c.csv", "line 2, column model: '2PL' has no floor.* line 3, line 5$"),
        ("bank-two-slopes.csv", "multidimensional"),
        ("bank-mirt-5pl.csv", "5PL"),
        ("bank-mirt-ideal.csv", "ideal-point"),
        ("bank-mirt-ggum.csv", "GGUM"),
        ("parscale.PAR", "does not state its metric"),
    ],
)
def test_sample_files_that_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        oc.read_bank(FAULTS / name)


IFILE = (
    "; ITEM  Made-up test\n"
    ";ENTRY MEASURE ST   COUNT    SCORE MODLSE IN.MSQ DISCRM LOWER G M R NAME\n"
    "     1    -.50  1   100.0     60.0    .22   1.01   1.30   .05 1 R . Add fractions\n"
    ";    2   -5.80 -1   100.0    100.0   1.83   1.00   1.00   .00 1 R . Count, to ten\n"
    ";    3     .00 -3      .0       .0    .00   1.00   1.00   .00 1 R . Deleted\n"
    "     4     .25  2   100.0     95.0    .22   1.00    .70   .00 1 R . Anchor\n"
)
PARSCALE = (FAULTS / "parscale.PAR").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",item,AXsi_.Cat1,B.Cat1.Dim1,B.Cat1.Dim2\n1,q,.5,0,1", "multidimensional"),
        (",item,AXsi_.Cat1,B.Cat1.Dim1\n1,q-rater1,.5,1", "many-facet"),
        (",xsi,se.xsi\nq,.5,.1\nstep1,.2,.1\nrater1,.1,.1", "many-facet"),
        (",xsi,se.xsi\nq_Cat1,.5,.1\nq_Cat3,.2,.1", "a threshold is missing"),
        (",xsi,se.xsi\nq_Cat2,.2,.1", "line 2: b has no value: a difficulty is needed$"),
        ("xsi,se.xsi\n.5,.1\n.2,.1", "lost its row names"),
        (",(Intercept),z1,z2\nq,1,1,.5", "multidimensional"),
        (",(Intercept),z1,I(z1^2)\nq,1,1,.5", "quadratic"),
        (",a1,d1,d2\nq,1,-.5,.5", "sequential"),
        (",a1,b1,b2,c\np,1.5,1.2,-.5,0\nq,1.1,1.2,-.5,.3", "graded rating scale"),
        (",a1,d,g,u,ak0,ak1,d0,d1\nq,1,0,0,1,0,1,0,.5", "nested logit"),
        (IFILE.replace("  60.0", " 160.0"), "line 3: .* more than two categories"),
        (IFILE.replace("60.0    .22", "60.0    .12"), "line 3: .* more than two categories"),
        (IFILE.replace("60.0    .22", "60.0   2.20"), "USCALE=1"),
        (IFILE.replace("; ITEM", "; PERSON"), "file of people"),
        (IFILE + "     5     .25  1\n", "line 7: 3 fields"),
        (PARSCALE[: PARSCALE.index("BLOCK2")], "2 of its 3 items"),
        (PARSCALE.replace("   0.30000", "   0.00000"), "has no location"),
        (PARSCALE.replace("   0.65000", "0.65"), "line 7 does not have"),
    ],
)
def test_what_we_cannot_score_is_refused_by_name(saved, text, message):
    with pytest.raises(InputError, match=message):
        oc.read_bank(saved(text))


def test_a_winsteps_text_file(saved, caplog):
    bank = oc.read_bank(saved(IFILE, "items.txt"))
    assert bank.ids == ("Add fractions", "Count, to ten", "Anchor")
    assert (list(bank.a), list(bank.b), list(bank.c)) == ([1] * 3, [-0.5, -5.8, 0.25], [0] * 3)
    (record,) = caplog.records
    assert record.message.endswith(
        "read as Winsteps: 3 dichotomous items, with D = 1. "
        "Left out for having no parameters: Deleted"
    )


@pytest.mark.parametrize(
    "text",
    [
        '";","ITEM","Test"\n";","ENTRY","MEASURE","ST","NAME"\n" ",1,.5,1,"q r"\n";",2,0,-3,"s"',
        '";ENTRY" "MEASURE" "ST" "NAME"\n1 .5 1 "q r"\n;2 0 -3 "s"',
        ";ENTRY\tMEASURE\tST\tNAME\n1\t.5\t1\tq r\n;2\t0\t-3\ts",
        "ENTRY;MEASURE;ST;NAME\n1;0,5;1;q r\n2;0;-3;s",
        '"ENTRY" "MEASURE" "ST" "NAME"\n"1" 1 0.5 1 "q r"\n"2" 2 0 -3 "s"',
    ],
)
def test_a_winsteps_file_with_any_separator(saved, text):
    bank = oc.read_bank(saved(text))
    assert (bank.ids, list(bank.b)) == (("q r",), [0.5])


def test_tams_labels_may_be_in_any_column(saved):
    bank = oc.read_bank(saved("xsi,se.xsi,what\n-1,.1,q_Cat1\n.5,.1,q_Cat2"))
    assert (bank.ids, steps(bank)) == (("q",), [[-1, 0.5]])


def test_winsteps_items_with_their_thresholds_added(saved):
    text = '";ENTRY","MEASURE","COUNT","SCORE","NAME",tau1,tau2\n1,.5,50,70,"same",-1,1\n'
    bank = oc.read_bank(saved(text + '2,.2,50,20,"same",,'))
    assert (bank.ids, steps(bank)) == (("1", "2"), [[-0.5, 1.5], [0.2]])
    assert bank.model_counts == {"dichotomous": 1, "gpcm": 1}


def test_parscales_graded_items_share_their_blocks_categories(saved):
    text = (
        "MADE-UP TEST\n\nRATINGS     1    2    3    1    0\n    2\nGROUP 01\n"
        "BLOCK       3Q1     1.10000   0.05000  -0.40000   0.04000   0.00000   0.00000\n"
        "BLOCK       3Q2     0.60000**********   0.90000   0.03000   0.00000   0.00000\n"
        "   0.50000  -0.50000   0.00000\n   0.02000   0.02000   0.00000\n"
    )
    bank = oc.read_bank(saved(text, "run.PAR"), metric=1.7)
    assert (bank.ids, steps(bank)) == (("Q1", "Q2"), [[-0.9, 0.1], [0.4, 1.4]])
    assert bank.model_counts == {"graded": 2}


def test_a_bilog_file(saved):
    values = [0.6, 0.1, 1.2, 0.1, -0.5, 0.1, 0.768, 0.1, 0.2, 0.05, 0, 0]
    item = "ITEM0001MATHS   " + "".join(f"{value:10.5f}" for value in values) + " " * 13 + "110"
    bank = oc.read_bank(saved(f"MADE-UP TEST\n\n   1   1\n   1\n{item}\n", "run.PAR"), metric=1.7)
    assert (bank.ids, bank.a[0], bank.b[0], bank.c[0]) == (("ITEM0001",), 1.2, -0.5, 0.2)


PY_IRT = {"ability": [0.1], "diff": [0.5, -1], "item_ids": {"1": "r", "0": "q"}}


@pytest.mark.parametrize(
    ("more", "parameters"),
    [
        ({"irt_model": "1pl"}, (1, 0, 1)),
        ({"irt_model": "2pl", "disc": [2, 1]}, (2, 0, 1)),
        ({"irt_model": "3pl", "disc": [2, 1], "lambdas": [0.6, 0.7]}, (2, 0.6, 1)),
        ({"irt_model": "4pl", "disc": [2, 1], "lambdas": [0.6, 0.7]}, (2, 0, 0.6)),
    ],
)
def test_py_irt(saved, more, parameters):
    for source in (saved(json.dumps(PY_IRT | more), "best_parameters.json"), PY_IRT | more):
        bank = oc.read_bank(source)
        assert (bank.ids, list(bank.b), bank.metric) == (("q", "r"), [0.5, -1], 1)
        assert (bank.a[0], bank.c[0], bank.d[0]) == parameters


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"lambdas": [0.6, 0.7]}, "lambdas may be the ceiling"),
        ({"disc": [[1, 2], [2, 1]]}, "multidimensional"),
        ({"disc": [1]}, "disc needs a value for each"),
    ],
)
def test_py_irt_files_that_are_refused(more, message):
    with pytest.raises(InputError, match=message):
        oc.read_bank(PY_IRT | more)


def test_zeros_that_pad_a_timss_table_are_no_steps(saved):
    text = "id,a,b,d1,d2,d3\np,1,.5,0,0,0\nq,1,.5,.25,-.25,0\nr,1,.5,1,0,-1"
    assert steps(oc.read_bank(saved(text))) == [[0.5], [0.25, 0.75], [-0.5, 0.5, 1.5]]


def test_naming_a_format(saved):
    assert list(oc.read_bank(saved("a1,d\n2,-1"), format="mirt").b) == [0.5]
    assert oc.read_bank(saved("a,b,c,d\n2,.5,0,1"), format="catR").metric == 1
    assert oc.read_bank(saved("a,b,g,u\n2,.5,0,1"), format="owencat", metric=1.7).metric == 1.7
    with pytest.raises(InputError, match="not laid out as TAM"):
        oc.read_bank(FAULTS / "bank.csv", format="tam")


def test_other_columns_than_the_formats_make_a_plain_table(saved):
    read = read_bank_file(saved("a,b,d1\n1,.5,.25"), metric=1, columns="tau1=d1")
    assert (read.format, steps(read.bank)) == ("owencat", [[0.75]])
    with pytest.raises(InputError, match=r"does not know what AXsi_\.Cat1"):
        oc.read_bank(FAULTS / "bank-tam-2pl.csv", metric=1, columns="a=B.Cat1.Dim1,b=xsi.item")


def test_bank_check_shows_the_format(capsys):
    assert main(["bank", "check", str(FAULTS / "bank-tam-item.csv")]) == 0
    assert "TAM (--format tam)" in capsys.readouterr().out


def made_up(model):
    thresholds = {
        "dichotomous": [-1, 0.2, 0.9],
        "graded": [[-1, 0.4, 1.1], [-0.5, 0.6, NAN], [0.3, NAN, NAN]],
        "gpcm": [[-1, 0.4, 0.1], [0.6, -0.5, NAN], [0.3, NAN, NAN]],
    }[model]
    asymptotes = ([0.2, 0, 0.1], [1, 0.95, 1]) if model == "dichotomous" else ()
    return oc.Bank(
        [1.2, 0.8, 1.5],
        thresholds,
        *asymptotes,
        metric=1.7,
        model=[model, model, "dichotomous"],
        ids=["q1", "q2", "q3"],
        attributes={"area": ["x", "y", "x"]},
    )


ANSWERS_AND_ABILITY_IN_R = {
    "dichotomous": ([1, 0, 1], 0.3784405),
    "graded": ([3, 1, 1], 0.9974365),
    "gpcm": ([2, 2, 0], 0.2213311),
}


@pytest.mark.parametrize(
    ("model", "layout", "header"),
    [
        ("dichotomous", "catR", "a,b,c,d,id,metric,area"),
        ("graded", "catR", "alphaj,betaj1,betaj2,betaj3"),
        ("gpcm", "catR", "alphaj,deltaj1,deltaj2,deltaj3"),
        ("dichotomous", "mirt", "id,a1,d,g,u,area"),
        ("graded", "mirt", "id,a1,d,g,u,d1,d2,d3,area"),
        ("gpcm", "mirt", "id,a1,d,g,u,ak0,ak1,ak2,ak3,d0,d1,d2,d3,area"),
    ],
)
def test_what_we_write_gives_the_ability_that_r_found(tmp_path, model, layout, header):
    path, (answers, theta) = tmp_path / "bank.csv", ANSWERS_AND_ABILITY_IN_R[model]
    oc.write_bank(made_up(model), path, layout)
    assert path.read_text(encoding="utf-8-sig").splitlines()[0] == header
    for bank in (made_up(model), oc.read_bank(path)):
        assert oc.score(bank, [answers], coding=0).theta[0] == pytest.approx(theta, abs=1e-6)
