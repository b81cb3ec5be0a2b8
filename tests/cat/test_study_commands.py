"""The main commands, as a user meets them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import owencat as oc
from owencat.cli.main import COMMANDS, main

SOURCE = Path(oc.__file__).parent


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(*words, source=SOURCE, stdin=None, **more):
    environment = os.environ | {"PYTHONPATH": str(source.parent)} | more
    return subprocess.Popen(
        [sys.executable, *words],
        env=environment,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_simulate_writes_the_contracts_files(capsys):
    words = (
        "simulate urry-b --examinees 50 --seed 1 --prior -0.5,1 --out o.csv --trace t.csv --json"
    )
    assert main(words.split()) == 0
    summary = json.loads(capsys.readouterr().out)
    study = oc.AdaptiveTest("urry-b", prior=(-0.5, 1)).simulate(50, seed=1)
    assert summary == json.loads(json.dumps(study.summary()))
    people, steps = pl.read_csv("o.csv"), pl.read_csv("t.csv")
    assert people.columns[:8] == [
        "id",
        "theta",
        "se",
        "lower",
        "upper",
        "items",
        "stop",
        "true_theta",
    ]
    assert steps.columns == ["id", "step", "item", "response", "theta", "se"]
    assert people["theta"].to_numpy() == pytest.approx(study.theta)
    assert (len(steps), steps["step"].min()) == (people["items"].sum(), 1)
    for command in ("score", "replay"):
        extra = ["--seed", "1"] * (command == "replay")
        assert (
            main([command, "urry-b", "t.csv", "--prior=-0.5,1", "--out", "again.csv", *extra]) == 0
        )
        assert pl.read_csv("again.csv")["theta"].to_numpy() == pytest.approx(study.theta, abs=1e-5)


def test_a_design_file_is_overridden_by_flags(capsys):
    Path("in").mkdir()
    oc.write_bank(oc.generate_bank(60, groups=2), "in/bank.csv")
    Path("in/test.toml").write_text(
        'bank = "bank.csv"\nmax_items = 10\nexaminees = 20\n[content.group]\n1 = 0.7\n2 = 0.3\n'
    )
    assert main(["simulate", "--design", "in/test.toml", "--max-items", "20", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["examinees"], summary["content"][0]["achieved"]["max"]) == (20, 14)
    assert oc.AdaptiveTest.from_file("in/test.toml").design.max_items == 10
    Path("in/test.toml").write_text("max_exposer = 0.2\n")
    assert main(["simulate", "urry-a", "--design", "in/test.toml"]) == 2
    assert "did you mean 'max_exposure'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", ["urry-a --se -1", "urry-a --examinees 0", "absent.csv", "urry-a --trace o.csv", ""]
)
def test_bad_input_exits_2_and_writes_nothing(words, capsys):
    assert main(["simulate", *words.split(), "--out", "o.csv"]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err[:9], list(Path().iterdir())) == ("", "owencat: ", [])


def test_the_terminal_trace_is_like_table_2(capsys):
    words = "simulate urry-a --examinees 1 --seed 2 --select urry-1971 --ties first --trace"
    assert main(words.split()) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["1", "1", "3", "0", "-0.6766", "0.7363"] in lines or [
        "1",
        "1",
        "3",
        "1",
        "0.4511",
        "0.8925",
    ] in lines


def test_demo_reports_a_saving(capsys):
    assert main(["demo"]) == 0
    assert "saves 79%" in capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_no_internals(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    text = capsys.readouterr().out
    assert f"usage: owencat {command}" in text
    assert "Pydantic" not in text


def test_help_imports_nothing_heavy():
    code = "import sys, owencat.cli.main as m; m.main([])\n"
    code += "print({'numpy', 'pydantic'} & set(sys.modules))"
    assert python("-c", code).communicate(timeout=60)[0].endswith("set()\n")


def test_ctrl_c_leaves_the_old_file_and_nothing_else():
    Path("o.csv").write_text("old")
    run = python(
        "-m", "owencat", "simulate", "urry-b", "--examinees", "100000000", "--out", "o.csv"
    )
    try:
        deadline = time.monotonic() + 120
        while (
            not any(f.stat().st_size for f in Path().glob(".*/o.csv"))
            and time.monotonic() < deadline
        ):
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.communicate(timeout=30)[1]
    finally:
        run.kill()
    assert run.returncode == 130
    assert [(f.name, f.read_text()) for f in Path().iterdir()] == [("o.csv", "old")]


def test_ctrl_c_ends_a_wait_for_an_answer():
    reading, writing = os.pipe()
    with python("-m", "owencat", "take", "urry-a", stdin=reading) as run:
        try:
            next(line for line in run.stderr if line.startswith("Give item"))
            time.sleep(0.2)
            run.send_signal(signal.SIGINT)
            assert run.wait(30) == 130
        finally:
            run.kill()
            os.close(reading)
            os.close(writing)


def test_the_cache_notices_a_change_in_another_kernel_file(tmp_path):
    copy = shutil.copytree(
        SOURCE, tmp_path / "owencat", ignore=shutil.ignore_patterns("__pycache__")
    )
    code = "from owencat.studies.populations import *\n"
    code += "import numpy\n"
    code += "print(Population('uniform', (0, 1)).abilities(1, 0, 1, numpy.ones((1, 2))))"

    def run():
        drawn, said = python("-c", code, source=copy).communicate(timeout=120)
        return drawn, "Compiling" in said

    first, second = run(), run()
    chance = copy / "cat/chance.py"
    chance.write_text(chance.read_text().replace("purpose + 1", "purpose + 2"))
    third = run()
    assert [first[1], second[1], third[1]] == [True, False, True]
    assert first[0] == second[0] != third[0]
