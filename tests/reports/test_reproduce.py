import json
from pathlib import Path

import pytest
from reading import Document

import owencat as oc
from owencat.cli.main import main
from owencat.common.display import figure
from owencat.studies.vale_weiss import equivalent_pool


@pytest.fixture(scope="module")
def found():
    return oc.reproduce()


def rows(found, part):
    return found.summary()[part]["rows"]


def test_urrys_first_two_tables_match_to_their_last_digit(found):
    assert [round(row["Ours"], 4) == row["Paper"] for row in rows(found, "urry-1")] == [True] * 16
    assert "draws the pattern 1001" in found.parts["urry-1"].findings[0]
    assert len(rows(found, "urry-2")) == 14
    for row in rows(found, "urry-2"):
        for name in ("Item", "Theta", "SE"):
            assert row[f"{name}, ours"] == pytest.approx(row[f"{name}, paper"], abs=5.1e-5)


def test_urrys_third_table_agrees_with_an_independent_program(found):
    expected = [(11.90, 0.941), (19.15, 0.964), (11.37, 0.942), (17.89, 0.965)]
    *ideal, stand_in = rows(found, "urry-3")
    for row, (length, validity) in zip(ideal, expected, strict=True):
        assert row["Items, ours"] == pytest.approx(length, rel=0.01)
        assert row["Validity, ours"] == pytest.approx(validity, abs=0.004)
    assert "stand-in" in stand_in["Bank"]


def test_the_stand_in_has_the_validity_that_it_claims(found):
    paper, *ours = rows(found, "saving")
    for row in ours:
        assert round(row["Validity of all 80"], 3) == paper["Validity of all 80"]
        assert row["Saved"] == pytest.approx(1 - row["Items"] / 80)


@pytest.mark.parametrize(
    ("items", "share", "pool"),
    [(200, 0.33526, 76.932), (313, 0.1908, 71.404), (580, 0.10512, 73.947)],
)
def test_the_equivalent_pool_is_the_papers(items, share, pool):
    assert equivalent_pool(items, share) == pytest.approx(pool, abs=0.3)


def test_the_blocked_search_does_less_work_than_in_the_paper(found):
    assert "gave the same scores" in found.parts["search"].findings[0]
    for row in rows(found, "search"):
        assert 1 / row["Items"] < row["Share, our evaluations"] < row["Share, paper"]


def test_a_right_prior_shortens_the_test_and_a_wrong_one_costs_coverage(found):
    right, wrong = rows(found, "priors")[:5], rows(found, "priors")[5:]
    assert [row["Items"] for row in right] == sorted((row["Items"] for row in right), reverse=True)
    assert all(row["Coverage"] == pytest.approx(0.95, abs=0.01) for row in right)
    assert all(row["Coverage"] < 0.93 for row in wrong)
    # A posterior mean gives the prior's the weight SE² / (1 − r²).
    assert wrong[1]["Bias"] == pytest.approx(0.3**2 / (1 - 0.8**2), abs=0.04)


def test_the_page_in_the_docs_is_current(found):
    page = (Path(__file__).parents[2] / "docs" / "papers.md").read_text("utf-8")
    for name, (_, findings, table) in found.parts.items():
        if name not in ("search", "grid"):  # These follow the machine and the search's tuning.
            for row in table.rows:
                assert " | ".join(figure(cell, table.digits) for cell in row) in page
            assert all(sentence in " ".join(page.split()) for sentence in findings)


def test_the_command(tmp_path, capsys):
    assert main(["reproduce", "--only", "urry-2", "--report", str(tmp_path / "p.html")]) == 0
    for text in (capsys.readouterr().out, Document((tmp_path / "p.html").read_text("utf-8")).text):
        assert text.count("-1.2104") == 2
    assert main(["reproduce", "--only", "urry-1", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)) == ["seed", "version", "urry-1"]
    assert main(["reproduce", "--only", "table-9"]) == 2
    assert "the parts are urry-1" in capsys.readouterr().err
