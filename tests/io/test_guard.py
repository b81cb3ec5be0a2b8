"""No command writes over a file that it reads, however that file comes to be read."""

import os
from argparse import _SubParsersAction
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import owencat as oc
from owencat.cli.main import COMMANDS, _parser, main
from owencat.io.overwriting import Output


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bank = oc.generate_bank(6)
    for name in ("bank.csv", "other.csv", "bank.parquet", "bank.xlsx"):
        oc.write_bank(bank, name)
    answers = oc.draw_responses(bank, np.linspace(-2, 2, 60), seed=1)
    oc.write_table(pl.DataFrame(answers, schema=list(bank.ids)), "answers.csv")
    texts = {
        "areas.csv": "id,STID\n1,p\n2,p\n3,q\n4,q\n5,r\n6,r\n",
        "blueprint.csv": "TYPE,WHAT,CONDITION,LB,UB\nNumber,Item,,2,2\n",
        "stimuli.csv": "STID,GENRE\np,1\nq,2\nr,2\n",
        "priors.csv": "id,mean,sd\n" + "".join(f"{n},0,1\n" for n in range(1, 61)),
        "abilities.csv": "theta\n0\n1\n",
        "seen.csv": "id,item\n1,1\n",
        "key.csv": "item,key\n" + "".join(f"{n},1\n" for n in range(1, 7)),
        "design.html": "max_items = 2\n",
        "bank.html": Path("bank.csv").read_text(),
        "in/design.toml": 'bank = "../bank.csv"\ntruth = "../other.csv"\n'
        'blueprint = "../blueprint.csv"\npopulation = "../abilities.csv"\n',
    }
    Path("in").mkdir()
    for name, text in texts.items():
        Path(name).write_text(text)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, capsys):
    before = contents()
    assert main(command.split()) == 2
    assert "this would overwrite" in capsys.readouterr().err
    assert contents() == before


PASSAGES = "--attributes areas.csv --blueprint blueprint.csv --stimuli stimuli.csv"
IN_DESIGN = "bank.csv other.csv blueprint.csv abilities.csv"


@pytest.mark.parametrize(
    ("command", "flags", "also"),
    [
        (f"simulate bank.csv {PASSAGES} --examinees 2", "out trace", ""),
        ("simulate bank.parquet --truth bank.xlsx --population abilities.csv", "out trace", ""),
        ("simulate bank.csv --priors priors.csv --seen seen.csv", "out", ""),
        ("simulate --design in/design.toml", "out trace", IN_DESIGN),
        ("simulate bank.html --design design.html", "report", ""),
        (f"replay bank.csv answers.csv {PASSAGES} --key key.csv", "out trace", ""),
        ("replay bank.html answers.csv --design design.html", "report", ""),
        ("score bank.csv answers.csv --priors priors.csv --attributes areas.csv", "out", ""),
        ("score answers.csv --design in/design.toml", "out", IN_DESIGN),
        (f"compare bank.csv other.csv {PASSAGES} --truth bank.xlsx --examinees 2", "out", ""),
        (
            "compare bank.csv --sweep blueprint=none,blueprint.csv --examinees 2",
            "out",
            "blueprint.csv",
        ),
        ("compare --design in/design.toml", "out", IN_DESIGN),
        ("compare bank.html --design design.html", "report", ""),
        ("bank check bank.html", "report", ""),
        ("bank convert bank.csv --attributes areas.csv", "out", ""),
        ("calibrate answers.csv --key key.csv --questions areas.csv", "out statistics", ""),
        ("calibrate answers.csv --anchor bank.csv", "out statistics", ""),
        ("calibrate answers.csv --anchor bank.html", "report", ""),
        ("link bank.csv other.csv --attributes areas.csv", "out", ""),
    ],
)
def test_no_input_is_overwritten(command, flags, also, capsys):
    for flag in flags.split():
        suffixes = (".html",) if flag == "report" else (".csv", ".xlsx", ".parquet")
        names = [word for word in command.split() if word.endswith(suffixes) and "=" not in word]
        for name in names + also.split():
            assert_refused(f"{command} --{flag} {name}", capsys)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_another_name_for_an_input_is_seen_through(link, capsys):
    link("bank.csv", "alias.csv")
    assert_refused("simulate bank.csv --out in/../alias.csv", capsys)
    assert_refused("simulate alias.csv --out bank.csv", capsys)


@pytest.mark.parametrize(
    "command",
    [
        "simulate urry-a --out new.csv --trace in/../new.csv",
        "replay bank.csv answers.csv --out new.csv --trace NEW.csv",
        "calibrate answers.csv --out other.csv --statistics ./other.csv",
    ],
)
def test_two_outputs_are_two_files(command, capsys):
    assert_refused(command, capsys)


def test_an_empty_name_is_not_taken_for_no_output(capsys):
    assert main(["simulate", "urry-a", "--out", ""]) == 2
    assert "is empty" in capsys.readouterr().err


def test_an_export_spares_the_database_and_the_bank(capsys):
    pytest.importorskip("sqlalchemy")
    Path("owencat.db").touch()
    assert_refused("export bank.csv --design owencat.db", capsys)
    assert_refused("export bank.csv --responses bank.csv", capsys)


def test_an_earlier_result_is_replaced_and_can_then_be_read():
    assert main(["bank", "convert", "urry-a", "--out", "other.csv"]) == 0
    assert len(oc.read_bank("other.csv")) == 100


@pytest.mark.parametrize("command", COMMANDS)
def test_each_output_flag_is_declared_as_one(command):
    parsers = [_parser(command)]
    for parser in parsers:
        for action in parser._actions:
            if isinstance(action, _SubParsersAction):
                parsers += action.choices.values()
            elif action.dest in ("out", "trace", "report", "statistics") and action.metavar:
                assert action.type is Output, action.dest
