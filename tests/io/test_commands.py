"""The awkward files through the command line. Expected values are from their README."""

import json
import math

import numpy as np
import polars as pl
import pytest

from owencat.io.banks import read_bank
from owencat.io.tables import read_table
from owencat.studies.bank_check import check_bank

BANKS = [
    "bank-clean.csv",
    "bank-slope-intercept.csv",
    "bank-european.csv --metric 1.7",
    "bank-unicode-text.txt --metric 1.7",
    "bank-booklets.csv --metric 1.7 --columns id=code,a=p_a,b=p_b,c=p_c --where subject=maths",
]
RESPONSES = ["responses-wide.csv", "responses-long.csv", "responses-fixed.dat --layout (I4,5I1)"]
SCORES = {
    "007": (0.10291, 0.63568),
    "008": (-1.35213, 0.64386),
    "009": (1.39743, 0.66175),
    "010": (-0.17506, 0.69429),
}


@pytest.fixture
def owencat(awkward, monkeypatch, run):
    """Run a command among the awkward files, and give what it printed."""
    monkeypatch.chdir(awkward)
    return run


def scores_in(path):
    rows = pl.read_csv(path, schema_overrides={"id": pl.String}).select("id", "theta", "se").rows()
    return {person: (theta, se) for person, theta, se in rows}


@pytest.mark.parametrize("responses", RESPONSES)
@pytest.mark.parametrize("bank", BANKS)
def test_every_pairing_gives_the_same_scores(owencat, tmp_path, bank, responses):
    (bank, *bank_flags), (responses, *flags) = bank.split(), responses.split()
    printed = owencat(f"score {bank} {responses} --out", tmp_path / "s.csv", *bank_flags, *flags)
    expected = {person: pytest.approx(values, abs=1e-5) for person, values in SCORES.items()}
    nobody = {} if "long" in responses else {"011": (None, None)}
    assert scores_in(tmp_path / "s.csv") == expected | nobody
    assert ("no parameters: dropped" in printed.err) == ("booklets" in bank)


@pytest.mark.parametrize(
    ("command", "phrases"),
    [
        ("bank check bank-european.csv", ["does not state its metric", "1 for R mirt", "1.7 for"]),
        ("bank check bank-conflict.csv", ["line 3, column c: c = 20", "'q1' is also on line 2"]),
        ("score bank-clean.csv responses-stray.csv", ["--missing 9", "did you mean 'café'"]),
        ("bank convert bank-clean.csv --out bank-clean.csv", ["would overwrite"]),
    ],
)
def test_one_message_names_every_fault(owencat, command, phrases):
    printed = owencat(command, status=2)
    assert (printed.out, printed.err.count("owencat: ")) == ("", 1)
    assert [phrase for phrase in phrases if phrase not in printed.err] == []


def test_the_wild_bank(owencat, tmp_path):
    traces = []
    for search in ("rapid", "blocks", "full"):
        command = f"simulate bank-wild.csv --examinees 200 --seed 1 --search {search} --trace"
        printed = owencat(command, tmp_path / "trace.csv", "--out", tmp_path / "out.csv")
        assert printed.err.count("never selected") == 1
        assert np.isfinite(list(scores_in(tmp_path / "out.csv").values())).all()
        traces.append(pl.read_csv(tmp_path / "trace.csv"))
    assert not {"zero", "backwards"} & set(traces[0]["item"])
    assert np.isfinite(traces[0].select("theta", "se").to_numpy()).all()
    assert traces[0].equals(traces[1])
    assert traces[0].equals(traces[2])
    summary = json.loads(owencat("bank check bank-wild.csv --json").out)
    assert (summary["items"], summary["selectable"], summary["layout"]) == (6, 4, "mirt")
    suspects = {item for items in summary["suspects"].values() for item in items}
    assert suspects == {"steep", "flat", "zero", "backwards"}


def test_the_bank_that_is_too_hard(owencat, saved, tmp_path):
    rows = [",".join(["0"] * wrong + ["NA"] * (5 - wrong)) for wrong in range(1, 6)]
    owencat("score bank-too-hard.csv", saved("\n".join(rows)), "--out", tmp_path / "s.csv")
    scores = list(scores_in(tmp_path / "s.csv").values())
    assert scores[-1] == pytest.approx((-0.02219, 0.97891), abs=1e-5)
    assert (np.diff([0, *(theta for theta, _ in scores)]) <= 0).all()
    assert "can't measure below about +2.0" in owencat("bank check bank-too-hard.csv").out


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_an_item_like_a_formula_reads_back(owencat, tmp_path, suffix):
    trace = tmp_path / f"trace{suffix}"
    owencat("replay bank-clean.csv responses-wide.csv --max-items 5 --trace", trace)
    assert "=1+1" in read_table(trace).text("item")
    owencat("score bank-clean.csv", trace, "--out", tmp_path / "s.csv")
    assert scores_in(tmp_path / "s.csv")["007"] == pytest.approx(SCORES["007"], abs=1e-5)


@pytest.mark.parametrize("layout", ["owencat", "catR", "mirt"])
def test_a_converted_bank_scores_the_same(owencat, tmp_path, layout):
    owencat(f"bank convert bank-european.csv --metric 1.7 --to {layout} --out", tmp_path / "b.csv")
    owencat("score", tmp_path / "b.csv", "responses-long.csv", "--out", tmp_path / "s.csv")
    assert scores_in(tmp_path / "s.csv")["009"] == pytest.approx(SCORES["009"], abs=1e-5)


def test_a_generated_bank_says_that_it_is_made_up(owencat, tmp_path):
    owencat("bank generate --items 7 --model graded --groups 2 --out", tmp_path / "b.csv")
    bank = read_bank(tmp_path / "b.csv")
    assert (bank.model_counts, set(bank.attribute("group"))) == ({"graded": 7}, {"1", "2"})
    assert set(bank.attribute("note")) == {"made-up parameters"}


def test_the_range_that_a_bank_reaches():
    # n items of slope 1 at b = 0 give information n / (4 cosh²(θ/2)).
    bank = read_bank({"a": [1] * 100 + [-3], "b": 0}, metric=1)
    summary = check_bank(bank, se=0.25, max_items=12).summary()
    edge = 2 * math.acosh(math.sqrt(100 / 4 / 15))
    assert summary["reaches"] == [pytest.approx((-edge, edge), abs=0.006)]
    assert summary["measures"] == [(-6, 6)]
    assert summary["profile"][3] == pytest.approx({"theta": 0, "se": 26**-0.5, "se_of_best": 0.5})
    assert check_bank(bank, se=0.1).reaches == []


def test_a_deck_reproduces_urrys_table_2(owencat, saved, shared, tmp_path):
    table = pl.read_csv(shared / "reference/urry-table2.csv")
    answers = dict(table.select("item", "response").rows())
    cards = [
        f"{'TABLE 2':<72}   1   1",
        f"{'BANK A':<62} 2      0.2500 100",
        *["  1.6000" * 10] * 10,
        *[" -1.5000  -.7500   .0000   .7500  1.5000" * 2] * 10,
        *["    2000" * 10] * 10,
        "(I4,76I1/24I1)",
        "   1" + "".join(str(answers.get(item, 0)) for item in range(1, 77)),
        "".join(str(answers.get(item, 0)) for item in range(77, 101)),
    ]
    owencat("replay --deck", saved("\n".join(cards), "deck"), "--trace", tmp_path / "t.csv")
    trace = pl.read_csv(tmp_path / "t.csv")
    assert trace["item"].equals(table["item"])
    np.testing.assert_allclose(trace["theta", "se"], table["theta", "se"], atol=2e-4)
