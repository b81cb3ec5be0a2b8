import io
import json
import socket
import sys

import pytest
from hosting import Process, finish, start, write_test

import owencat as oc
from owencat.cli.main import main


@pytest.fixture
def take(monkeypatch, capsys):
    def run(typed, *words):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        status = main(["take", *map(str, words), "--json"])
        out, dialogue = capsys.readouterr()
        return json.loads(out) if status == 0 else status, dialogue

    return run


def test_take_gives_the_test_that_replay_does(take, tmp_path):
    path = write_test(tmp_path, "max_items = 4\nrandomesque = 3")
    result, dialogue = take("a\nZ\n\nB\nA\nc\n", path, "--seed", 3)
    asked = [line.split()[0] for line in dialogue.splitlines() if line.endswith("+ 1?")]
    scores = {f"q{n}": 0 for n in range(20)} | {f"q{asked[0]}": 1, f"q{asked[2]}": 1}
    study = oc.AdaptiveTest.from_file(path).replay(scores, 3, trace=True)
    assert study.trace()["item"].to_list() == [f"q{n}" for n in asked]
    assert result["theta"] == pytest.approx(study.theta[0])
    assert dialogue.count("Choose one of the options, A to C.") == 2


def test_take_asks_for_scores_where_a_bank_has_no_questions(take):
    result, dialogue = take("1\nno\n2\ny\n", "urry-a")
    items = [line[10:-1] for line in dialogue.splitlines() if line.startswith("Give item ")]
    expected = oc.score("urry-a", dict(zip(items, [1, 0, 1], strict=False)))
    assert (result["items"], result["stop"]) == (3, "ended")
    assert result["theta"] == pytest.approx(expected.theta[0])


def test_take_ends_with_its_input_or_its_time(take):
    assert take("", "--demo")[0] == {"items": 0, "stop": "ended", "flag": "no_answers"}
    assert take("A\n", "--demo", "--minutes", 1e-9)[0]["items"] == 0
    status, dialogue = take("1\n" * 100, "--demo")
    assert (status, dialogue.count("Your answer")) == (2, 5)


def test_the_demo_is_served_from_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Process(tmp_path, "--demo") as server:
        state, _ = finish(server.client, start(server.client, "demo"))
        assert server.client.get("/").status_code == 200
        assert main(["export", "demo", "--out", "results.json"]) == 0
    (row,) = json.loads((tmp_path / "results.json").read_text())
    assert row["score"] == state["result"]["score"]
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"owencat.db", "owencat.db.secret", "results.json"}


def test_what_cannot_be_served_leaves_nothing_behind(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OWENCAT_API_KEY", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for words, told in {
            f"--demo --port {busy.getsockname()[1]}": "Try another --port",
            "urry-a": "no questions to show",
            "urry-a --check": "no questions to show",
            "--port 0": "or give --demo",
        }.items():
            assert main(["serve", *words.split()]) == 2
            assert told in capsys.readouterr().err
    assert main(["serve", "--demo", "--check"]) == 0
    assert list(tmp_path.iterdir()) == []


def test_a_bank_and_a_design_are_served_as_they_are_simulated(tmp_path, capsys):
    design = write_test(tmp_path, items=20)
    other = write_test(tmp_path, items=9, name="other").with_suffix(".csv")
    assert main(["serve", str(other), "--design", str(design), "--check"]) == 0
    assert capsys.readouterr().out == "quiz: 9 questions, up to 4 a test\n"


def test_a_missing_extra_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert main(["serve", "--demo", "--port", "0", "--db", "postgresql:///x"]) == 2
    assert 'pip install "owencat[postgres]"' in capsys.readouterr().err
    monkeypatch.delitem(sys.modules, "owencat.server.launch")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve", "--demo"]) == 2
    assert 'pip install "owencat[server]"' in capsys.readouterr().err
