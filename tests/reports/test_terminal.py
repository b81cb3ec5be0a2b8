"""What someone at a terminal types, mistypes and reads."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import owencat as oc
from owencat.cli.show import print_table


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("simulat urry-a", "did you mean 'simulate'"),
        ("simulate urry-a --max_items 3", "did you mean '--max-items'"),
        ("simulate --max-item=3 urry-a", "did you mean '--max-items'"),
        ("bank check urry-a --reprot x.html", "'--report'?). See owencat bank check --help"),
        ("simulate my bank.csv", "quote a name"),
        ("export", "required: TEST"),
    ],
)
def test_a_slip_gets_one_line(run, words, told):
    out, err = run(words, status=2)
    assert (out, err.count("\n")) == ("", 1)
    assert told in err


def test_a_design_file_stands_for_its_bank(run):
    for length in (3, 5):
        Path(f"{length}.toml").write_text(f'bank = "urry-a"\nmax_items = {length}')
    study = "--examinees 50 --seed 1 --json"
    expected = run(f"simulate urry-a --max-items 3 {study} --trace steps.csv").out
    assert run(f"simulate 3.toml {study}").out == expected
    for command in ("replay", "score"):
        found = json.loads(run(f"{command} 3.toml steps.csv --json").out)
        assert found["mean_theta"] == pytest.approx(json.loads(expected)["mean_theta"])
    found = json.loads(run(f"compare 3.toml 5.toml --no-fixed-form {study}").out)
    assert [test["length"]["max"] for test in found["tests"]] == [3, 5]
    assert "give one" in run("simulate 3.toml --design 5.toml", status=2).err


def test_a_choice_may_be_in_capitals(run):
    words = "simulate urry-a --examinees 5 --json --scoring MAP"
    assert json.loads(run(words).out)["settings"]["scoring"] == "map"


def test_a_notice_is_given_once(run):
    oc.write_bank(oc.Bank(a=[0, 1, 1, 1], b=[0, -1, 0, 1], metric=1), "bank.csv")
    err = run("compare bank.csv --sweep max_items=1,2,3 --examinees 50").err
    assert err.count("never selected") == 1


@pytest.mark.parametrize("width", [60, 80])
def test_a_narrow_terminal_breaks_no_figure(run, monkeypatch, width):
    words = "compare urry-a --sweep max_items=4,8 --sweep select=owen,fisher --cuts 0 --seed 1"
    words += " --examinees 200 --no-fixed-form"
    wide = run(words).out
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    narrow = re.sub(r"\x1b\[\d+m", "", run(words).out)
    assert max(map(len, narrow.splitlines())) <= width < max(map(len, wide.splitlines()))
    assert {word for word in wide.split() if "─" not in word} <= set(narrow.split())


def test_files_are_written_though_nobody_reads_the_output():
    reader, writer = os.pipe()
    os.close(reader)
    words = "-m owencat compare urry-a --examinees 50 --out figures.csv --report page.html"
    environment = os.environ | {"PYTHONPATH": str(Path(oc.__file__).parents[1])}
    subprocess.run(
        [sys.executable, *words.split()], stdout=writer, env=environment, check=True, timeout=120
    )
    os.close(writer)
    assert sorted(os.listdir()) == ["figures.csv", "page.html"]


def test_what_is_not_a_number_is_shown_as_missing(capsys):
    print_table("", ["theta"], [[float("nan")]])
    assert capsys.readouterr().out.split()[-1] == "–"
