import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from owencat.cat.bank import Bank
from owencat.cat.synthetic import generate_bank
from owencat.common.errors import InputError
from owencat.io.bank_output import bank_frame, write_bank
from owencat.io.banks import read_bank, read_bank_file


def described(bank):
    """Each item as its model, slope, thresholds, floor and ceiling."""
    models = ["dichotomous", "graded", "gpcm"]
    return [
        (models[m], round(a, 9), [round(b, 9) for b in row if b == b], round(c, 9), d)
        for m, a, row, c, d in zip(bank.model, bank.a, bank.thresholds, bank.c, bank.d, strict=True)
    ]


BINARY = ("dichotomous", 2, [0.5], 0.2, 1)
GRADED = ("graded", 2, [-1, 0.5], 0, 1)
CREDIT = ("gpcm", 2, [1, -0.5], 0, 1)
LOGIT = math.log(0.2 / 0.8)


@pytest.mark.parametrize(
    ("text", "options", "metric", "items"),
    [
        ("a,b,c,d\n2,.5,.2,1", {"metric": 1}, 1, [BINARY]),
        ("difficulty,discrimination,guessing,slipping\n.5,2,.2,1", {"metric": 1}, 1, [BINARY]),
        ("CO_ITEM;NU_PARAM_A;NU_PARAM_B;NU_PARAM_C\n7;2;.5;.2", {"metric": 1}, 1, [BINARY]),
        (",Gussng,Dffclt,Dscrmn\nq,.2,.5,2", {"metric": 1}, 1, [BINARY]),
        ("item_id,model,a,b,c,D\nq,3PL,2,.5,.2,1.702", {}, 1.702, [BINARY]),
        ("id,a,a_se,b,SE(b),c,c.se,metric\nq,2,9,.5,9,.2,9,normal", {}, "normal", [BINARY]),
        ("id,difficulty,a,b,c\nq,hard,2,.5,.2", {"metric": 1}, 1, [BINARY]),
        ("q 2 .5 .2\nr 2 .5 .2", {"metric": 1, "columns": "a=2,b=3,c=4"}, 1, [BINARY] * 2),
        ("aPar,Difficulty (logits),Guessing probability\n2,.5,.2", {"metric": 1}, 1, [BINARY]),
        ("a,cb1,cb2,cb3,NCAT\n2,-1,.5,0,3", {}, 1, [GRADED]),
        ("a,c,b\n" + "2,.5,-.25\n" * 3, {"metric": 1}, 1, [("dichotomous", 2, [-0.25], 0, 1)] * 3),
        (
            "discriminability,difficulty,guessing,feasibility\n2,.5,.2,.9",
            {"metric": 1},
            1,
            [("dichotomous", 2, [0.5], 0.2, 0.9)],
        ),
        (f",a1,d,logit(g),logit(u)\nq,2,-1,{LOGIT},999", {"columns": "c=logit(g)"}, 1, [BINARY]),
        (
            "alpha,beta,tau.Cat1,tau.Cat2\n2,.25,.75,-.75",
            {"metric": 1, "model": "gpcm"},
            1,
            [CREDIT],
        ),
        ("a,b,c,b_upper,p_d\n2,.5,.2,.9,.1", {"metric": 1}, 1, [BINARY]),
        ("id,b\nq,.5", {"metric": 1}, 1, [("dichotomous", 1, [0.5], 0, 1)]),
        (",a1,d,g,u\nq,2,-1,.2,1", {}, 1, [BINARY]),
        (",items.a1,items.d,items.g,items.u\nq,2,-1,.2,1", {}, 1, [BINARY]),
        (",a,b,g,u\nq,2,.5,.2,1", {}, 1, [BINARY]),
        ("slope,intercept,guess\n2,-1,.2", {"metric": 1.7}, 1.7, [BINARY]),
        (",a1,d,g,u\nq,1e-12,3,0,1", {}, 1, [("dichotomous", 0, [0], 0, 1)]),
        (",a1,d,g,u\nq,0,3,0,1", {}, 1, [("dichotomous", 0, [0], 0, 1)]),
        (
            ",a1,d,g,u,d1,d2,ak0,ak1,ak2,d0\np,2,-1,.2,1,NA,NA,NA,NA,NA,NA\n"
            "q,2,NA,NA,NA,2,-1,NA,NA,NA,NA\nr,2,NA,NA,NA,-2,-1,0,1,2,0",
            {},
            1,
            [BINARY, GRADED, CREDIT],
        ),
        (",a,b,g,u,b1,b2\np,2,.5,.2,1,,\nq,2,,,,-1,.5", {"model": "graded"}, 1, [BINARY, GRADED]),
        ("alphaj,betaj1,betaj2\n2,-1,.5", {"metric": 1}, 1, [GRADED]),
        ("alphaj,deltaj1,deltaj2\n2,1,-.5", {"metric": 1}, 1, [CREDIT]),
        ("deltaj1,deltaj2\n1,-.5", {"metric": 1}, 1, [("gpcm", 1, [1, -0.5], 0, 1)]),
        ("alphaj,bj,c1,c2\n2,.25,1.25,-.25", {"metric": 1}, 1, [GRADED]),
        ("lambdaj,delta1,delta2\n.5,.5,-1", {"metric": 1}, 1, [("gpcm", 1, [1, -0.5], 0, 1)]),
        ("itemID,a,CB1,CB2,CB3,NCAT\nq,2,-1,.5,,3", {}, 1, [GRADED]),
        (
            "ID,MODEL,PAR1,PAR2,PAR3\np,3PL,2,.5,.2\nq,GR,2,-1,.5\nr,5,2,1,-.5\ns,1PL,.5,,\n"
            "t,PC,1,-.5,",
            {},
            1,
            [BINARY, GRADED, CREDIT, ("dichotomous", 1, [0.5], 0, 1), ("gpcm", 1, [1, -0.5], 0, 1)],
        ),
        (
            "id,cats,model,par.1,par.2,par.3\np,2,3PLM,2,.5,.2\nq,3,GRM,2,-1,.5\nr,2,1PLM,2,.5,0",
            {"metric": 1.702},
            1.702,
            [BINARY, GRADED, ("dichotomous", 2, [0.5], 0, 1)],
        ),
        (
            f"1\tp\t1\t1\t1\t2\t{LOGIT}\t-1\t2\n1\tq\t1\t1\t2\t3\t2\t-1\t2\n"
            "1\tr\t1\t1\t3\t3\t0\t1\t0\t2\t0\t-.5\t-1.5\n0\tGroup1\t1\t1\t0\t0\t1\n",
            {},
            1,
            [BINARY, GRADED, CREDIT],
        ),
        ("NAEP ID,aj,bj,cj,dj1,dj2\np,2,.5,.2,†,†\nq,2,.25,†,-.75,.75", {}, 1.7, [BINARY, CREDIT]),
        (
            "Item parameters of the study,,,,,,,\nItem,Slope (aj),,Location (bj),,Guessing (cj),"
            "Step 1 (dj1),Step 2 (dj2)\nItems kept from last time,,,,,,,\n"
            "p,2,(0.1),.5,(0.1),.2 (0.02),,\nq,2,(0.1),.25,(0.1),,-.75 (0.1),.75 (0.1)",
            {},
            1.7,
            [BINARY, CREDIT],
        ),
        (
            "item,b,d1,d2\nq,.25,.75,-.75",
            {"metric": 1, "model": "rasch", "columns": "tau1=d1,tau2=d2"},
            1,
            [("gpcm", 1, [1, -0.5], 0, 1)],
        ),
    ],
)
def test_each_layout(saved, text, options, metric, items):
    bank = read_bank(saved(text), **options)
    assert (bank.metric, described(bank)) == (metric, items)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,0", {}, "does not state its metric"),
        ("a,b,metric\n1,0,1.7", {"metric": 1}, "contradicts column metric"),
        ("a1,d,g,u\n1,0,0,1", {"metric": 1.7}, "contradicts the mirt layout"),
        ("a,b,metric\n1,0,1.7\n1,0,1", {}, "one metric"),
        ("a,slope,b\n1,2,0", {"metric": 1}, "a, slope could each be a"),
        ("a,b,b\n1,2,0", {"metric": 1}, "could each be b"),
        ("a,b,p_c\n1,2,.2", {"metric": 1}, "p_c may be the floor"),
        ("a,b,c,upper\n1,2,.2,.9", {"metric": 1}, "upper may be the ceiling"),
        ("disc,diff,lambdas\n1,2,.9", {"metric": 1}, "lambdas may be the ceiling"),
        ("a,b,slip\n1,2,.05", {"metric": 1}, "slip may be the ceiling"),
        ("a,b,slip\n1,2,.05", {"metric": 1, "columns": "d=slip"}, "give 1 minus it"),
        ("a,b,logit(g)\n1,2,-1.4", {"metric": 1}, r"logit\(g\) may be the floor"),
        ("b,discrim\n1,.9", {"metric": 1, "model": "rasch"}, "contradicts the slopes"),
        ("measure,discrim\n1,.9", {"metric": 1}, "usually a fit statistic"),
        ("id,beta\nq,.5", {"metric": 1}, "an easiness in others"),
        ("id,a,b,t1\nq,1,0,.5", {"metric": 1}, "--columns t1=attribute"),
        ("id,a,b,Step 1 (x)\nq,1,0,.5", {"metric": 1}, r"--columns 'Step 1 \(x\)=attribute'"),
        ("id,a,b,lambdas\nq,1,0,.2", {"metric": 1}, "does not know what lambdas"),
        ("id,a,b,intercept\nq,1,1,.5", {"metric": 1}, "does not know what intercept"),
        ("a1,d,g,u,difficulty\n1,0,0,1,.5", {}, "does not know what difficulty"),
        ("id,est.a1,est.a2,b\nq,1,.5,0", {"metric": 1}, "multidimensional"),
        ("id,model,a,b\nq,GGUM,1,0", {"metric": 1}, "'GGUM' is not a model"),
        ("id,model,a,b,d\nq,3PL,1,0,.9", {"metric": 1}, "'3PL' has no ceiling"),
        ("a,b,metric,population_mean\n1,0,1,.5", {}, "has only population_mean"),
        ("a,b,metric,population_sd\n1,0,1,2", {}, "has only population_sd"),
        ("a,d\n1,0", {"metric": 1}, "an intercept or a difficulty"),
        ("a,b1,b2\n1,0,1", {"metric": 1}, "--model graded"),
        ("a,cb1,cb2\n1,0,1", {"model": "gpcm"}, "contradicts"),
        ("a,cb1,cb2\n1,1,0", {}, "line 2: .* must rise"),
        ("a,b,step1,step2\n1,2,-1,1", {"metric": 1, "model": "gpcm"}, "offset1=step1"),
        ("b,d1,d2\n2,-1,1", {"metric": 1}, "sign of steps"),
        ("a1,a2,b,g,u\n1,.5,0,0,1", {}, "two dimensions"),
        ("id,model,a,b\nq,nominal,1,0", {"metric": 1}, "line 2, column model"),
        ("ID,MODEL,PAR1,PAR2,PAR3\nq,2PL,1,0,.2", {}, "'2PL' has no floor"),
        ("a,b,slipping\n1,0,.05", {"metric": 1}, "read as the ceiling"),
        ("id,steepness,b\nq,1.3,0", {"metric": 1}, "a=NAME if it is one of steepness"),
        (
            "id,a,b\nq,,0\nr,1,\ns,1x,0",
            {"metric": 1},
            r"(?s)3 faults.*'1x'.*a has no value.*b has no value",
        ),
        ("id,a,b\n,1,0\nq,1,0", {"metric": 1}, "line 2, column id"),
        ("id,a,b\nq,1,0", {"metric": 1, "where": "id=r"}, "no row has id = r; it has: q"),
        ("id,a,b\nq,1,0", {"metric": 1, "columns": "slope=a"}, "cannot name 'slope'"),
        ("1,0\n2,1", {"metric": 1}, "no row names the columns"),
    ],
)
def test_what_is_unclear_or_wrong_is_refused(saved, text, options, message):
    with pytest.raises(InputError, match=message):
        read_bank(saved(text), **options)


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ('[{"id": "q", "params": {"a": 2, "b": 0.5, "c": 0.2}}]', BINARY),
        ('{"name": "test", "items": {"q": {"a": 2, "b": [-1, 0.5], "model": "GRM"}}}', GRADED),
        (
            '{"ability": [1, 2], "diff": [0.5], "disc": [2], "item_ids": {"0": "q"}}',
            ("dichotomous", 2, [0.5], 0, 1),
        ),
    ],
)
def test_json_banks(saved, text, item):
    bank = read_bank(saved(text, "bank.json"), metric=1)
    assert (bank.ids, described(bank)) == (("q",), [item])


def test_a_blank_column_is_one_fault(saved):
    with pytest.raises(InputError) as refusal:
        read_bank(saved("id,a,b,metric\n" + "".join(f"q{n},,0,1\n" for n in range(302))))
    assert "\n" not in str(refusal.value)
    assert "line 2, column a: a has no value" in str(refusal.value)
    assert "and 295 more" in str(refusal.value)


def test_ordinary_numbers_are_attributes(saved, caplog):
    names = "grade,p value,exposure,words,infit,S-X2,rpbis,a_se,SE(b),b_upper,Q3,seconds,t1"
    bank = read_bank(saved(f"id,a,b,metric,{names}\nq,1,0,1," + ".25," * 12 + "3"))
    assert ",".join(bank.attributes) == names
    assert caplog.text == ""


@pytest.mark.parametrize("name", ["t1", "p_c", "a2", "guessing", "b1"])
def test_a_column_can_be_declared_an_attribute(saved, name):
    bank = read_bank(saved(f"a,b,{name}\n2,.5,.2"), metric=1, columns={name: "attribute"})
    assert (described(bank), list(bank.attributes)) == ([("dichotomous", 2, [0.5], 0, 1)], [name])


@pytest.mark.parametrize("layout", ["owencat", "catR", "mirt"])
def test_our_attributes_may_have_other_programs_names(tmp_path, layout):
    names = "t1 S z1 (Intercept) xsi AXsi_.Cat1 Dffclt Dscrmn cb1 d1 ENTRY MEASURE ST PAR1 deltaj1"
    bank = Bank(2, [0.5], 0.2, metric=1, attributes={name: ["0.3"] for name in names.split()})
    write_bank(bank, tmp_path / "bank.csv", layout)
    again = read_bank(tmp_path / "bank.csv")
    assert (described(again), list(again.attributes)) == ([BINARY], names.split())


def test_a_column_of_ids_is_preferred_to_row_numbers(saved):
    assert read_bank(saved(",year,NAEPid,a,b\n1,2005,M01,1,0"), metric=1).ids == ("M01",)


def test_attributes_join_by_id_and_can_pick_rows(saved):
    bank = saved("id,a,b,form\nq,1,0,1\nr,1,1,1\nq,1,0,2\ns,1,2,2")
    more = saved("ID,area\ns,algebra\nq,algebra\nr,geometry\nt,algebra", "more.csv")
    read = read_bank(bank, metric=1, attributes=more, where="Area=ALGEBRA")
    assert read.ids == ("q", "s")
    assert {k: list(v) for k, v in read.attributes.items()} == {
        "form": ["1|2", "2"],
        "area": ["algebra", "algebra"],
    }


def test_rows_without_parameters(saved, caplog):
    path = saved("a,b,metric\n1,0,1\nNA,NA,1\n2,1,1")
    assert read_bank(path).ids == ("1", "3")
    assert "no parameters: 2" in caplog.text
    kept = read_bank_file(path, keep_uncalibrated=True)
    assert (list(kept.bank.a), list(kept.bank.b), kept.uncalibrated) == (
        [1, 0, 2],
        [0, 0, 1],
        ("2",),
    )


@pytest.mark.parametrize("options", ["4,5,6,7", "red,green,blue,pink", "0.5,1.5,2.5,3.5"])
def test_a_questions_options_are_not_parameters(saved, options, tmp_path):
    bare = read_bank(saved(f"id,stem,A,B,C,D,key\nq,Which?,{options},B"), keep_uncalibrated=True)
    assert (list(bare.a), list(bare.attributes)) == ([0], ["stem", "A", "B", "C", "D", "key"])
    fitted = Bank(2, [0.5], 0.2, metric=1, ids=bare.ids, attributes=bare.attributes)
    write_bank(fitted, tmp_path / "fitted.csv")
    again = read_bank(tmp_path / "fitted.csv")
    assert described(again) == [BINARY]
    assert ",".join(again.attributes[letter][0] for letter in "ABCD") == options


def test_banks_in_memory(clean_bank):
    assert read_bank(clean_bank) is clean_bank
    assert len(read_bank("urry-b")) == 105
    assert described(read_bank(np.array([[2, 0.5, 0.2, 1]]), metric=1)) == [BINARY]
    assert described(read_bank({"q": {"a": 2, "b": 0.5, "c": 0.2}}, metric=1)) == [BINARY]
    assert read_bank(generate_bank(6, groups=3), where={"group": 2}).ids == ("2", "5")
    with pytest.raises(InputError, match="contradicts"):
        read_bank("urry-a", metric=1)


MIXED = Bank(
    [1 / 3, 2, 0.7, -1.1, 0],
    [[0.1], [-1, 0.5], [1, -0.5, 2], [3e3], [0]],
    [0.2, 0, 0, 0, 0],
    [0.9, 1, 1, 1, 1],
    metric=1.702,
    model=["dichotomous", "graded", "gpcm", "dichotomous", "dichotomous"],
    ids=["007", "=1+1", "a,b", "NA", "-x"],
    attributes={name: ["1", "", "2", "3", "x"] for name in ("area", "difficulty", "ID", "b1_se")},
)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".json"])
@pytest.mark.parametrize(
    ("bank", "layout"),
    [
        (MIXED, "owencat"),
        (MIXED, "mirt"),
        (MIXED.subset([0, 3]), "catR"),
    ],
)
def test_round_trips(tmp_path, bank, layout, suffix):
    write_bank(bank, tmp_path / f"bank{suffix}", layout)
    again = read_bank(tmp_path / f"bank{suffix}")
    assert again.ids == bank.ids
    np.testing.assert_equal(again.attributes, bank.attributes)
    np.testing.assert_allclose(again.a * again.metric, bank.a * bank.metric, rtol=1e-14)
    assert [item[::2] + item[3:] for item in described(again)] == [
        item[::2] + item[3:] for item in described(bank)
    ]
    if layout == "owencat" and suffix != ".xlsx":
        assert again.fingerprint == bank.fingerprint


def test_a_layout_refuses_what_it_cannot_hold():
    with pytest.raises(InputError, match="one model"):
        bank_frame(MIXED, "catR")
    with pytest.raises(InputError, match="logistic"):
        bank_frame(Bank(1, [0], metric="normal"), "mirt")


@pytest.mark.parametrize(
    ("name", "options", "models"),
    [
        ("banks/catR_tcals.txt", {"metric": 1}, {"dichotomous": 85}),
        ("banks/catR_cat_pav.txt", {"metric": 1}, {"gpcm": 96}),
        ("banks/TestDesign_itempool_science_1000.csv", {}, {"dichotomous": 918, "gpcm": 82}),
        ("banks/psychTestR_mdt_item-bank.csv", {"metric": 1}, {"dichotomous": 1920}),
        ("banks/PROsetta_anchor_DeCESD.csv", {}, {"graded": 28}),
        ("exports/irtQ_flexmirt_sample-prm.txt", {}, {"dichotomous": 50, "graded": 5}),
    ],
)
def test_public_banks(shared, name, options, models):
    assert read_bank(shared / "data" / name, **options).model_counts == models


def test_flexmirt_parameters_match_its_own_report(shared):
    bank = read_bank(shared / "data/exports/irtQ_3PLM_example-prm.txt")
    report = (shared / "data/exports/irtQ_3PLM_example-irt.txt").read_text()
    # Item, label; then P#, a, s.e.; P#, c, s.e.; b, s.e.; P#, logit g, s.e.; g, s.e.
    rows = [line.split() for line in report.splitlines()]
    printed = np.array(
        [[r[3], r[8], r[13]] for r in rows if len(r) == 15 and r[1] in bank.ids], float
    )
    np.testing.assert_allclose(np.column_stack([bank.a, bank.b, bank.c]), printed, atol=0.005)


NAMES = "id a b c d a1 a2 g u b1 b2 b9 d0 d1 d2 ak1 cb1 c1 bj tau1 PAR1 PAR2 PAR3 model metric D"
CELLS = ["", "0", "1", "2", "-1", "0.2", "1.7", "1e308", "1e-320", "NA", "x", "GR", "PC", "3PL"]


@settings(max_examples=250)
@given(st.data())
def test_any_columns_give_a_bank_or_a_clear_error(data):
    header = data.draw(
        st.lists(st.sampled_from([*NAMES.split(), "", "stem", "A", "B"]), max_size=6)
    )
    row = st.lists(st.sampled_from(CELLS), min_size=len(header), max_size=len(header))
    rows = data.draw(st.lists(row, min_size=1, max_size=3))
    options = {"metric": st.just(1), "model": st.just("gpcm"), "keep_uncalibrated": st.just(True)}
    try:
        bank = read_bank([header, *rows], **data.draw(st.fixed_dictionaries({}, optional=options)))
    except InputError:
        return
    assert np.isfinite([bank.a, bank.b]).all()
    assert read_bank(bank_frame(bank)).fingerprint == bank.fingerprint


@pytest.mark.parametrize("header", ['"","X"', ",Unnamed: 0"])
def test_row_numbers_from_a_second_save_are_not_the_ids(saved, header):
    assert read_bank(saved(f"{header},a1,d,g\n1,X5,1,0,0\n2,X9,1,0,0")).ids == ("X5", "X9")


def test_a_sheet_of_questions_needs_no_ids(saved):
    text = "stem,A,B,C,D,key\nRed?,Sky,Blood,Grass,Snow,B\nBarks?,Dog,Cow,Cat,Hen,A\n"
    text += "Wet?,Sand,Ash,Rain,Dust,C\nFlies?,Ox,Eel,Pig,Owl,D\n"
    bank = read_bank(saved(text), keep_uncalibrated=True)
    assert bank.ids == ("1", "2", "3", "4")
    assert bank.attribute("B").tolist() == ["Blood", "Cow", "Ash", "Eel"]


def test_a_row_of_means_is_no_item(saved):
    text = "id,a,b\nkind,1,0\nnice,2,1\ncruel,3,1\nMean,2,{}\nSD,1,.58"
    with pytest.raises(InputError, match="line 5: 'Mean' is the mean"):
        read_bank(saved(text.format(0.67)), metric=1)
    assert len(read_bank(saved(text.format(0.2)), metric=1)) == 5


def test_attributes_with_a_separator_at_the_end_of_each_line(saved):
    bank = read_bank(Bank(1, [0, 1], metric=1), attributes=saved("id,area,\n2,y,\n1,x,"))
    assert {name: list(values) for name, values in bank.attributes.items()} == {"area": ["x", "y"]}


def test_a_floor_under_an_unknown_name_is_asked_about():
    table = {"inclinacao": [1.2, 0.9], "dificuldade": [0.5, -1], "acerto_casual": [0.2, 0.15]}
    named = "a=inclinacao,b=dificuldade"
    with pytest.raises(InputError, match="acerto_casual may be the floor"):
        read_bank(table, metric=1, columns=named)
    assert list(read_bank(table, metric=1, columns=f"{named},c=acerto_casual").c) == [0.2, 0.15]
    assert list(read_bank(table, metric=1, columns=f"{named},c=").c) == [0, 0]
