import re
from pathlib import Path
from random import Random

import polars as pl
import pytest
from hosting import ADMIN, PLATFORM, exported, finish, look, send, start, write_test

import owencat as oc
from owencat.cli.main import main


def test_every_admin_route_needs_the_secret(serve, tmp_path):
    client = serve(write_test(tmp_path))
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(m, path) for path, methods in paths.items() if "admin" in path for m in methods]
    assert len(routes) >= 6
    for method, path in routes:
        url = re.sub("{.*?}", "quiz", path.replace("{part}", "results"))
        for headers in (None, PLATFORM, {"Authorization": "Bearer é".encode()}):
            assert client.request(method, url, headers=headers).status_code == 401


def test_the_test_being_served_is_listed_first(serve, tmp_path):
    serve(write_test(tmp_path, name="a-pilot"))
    tests = serve(write_test(tmp_path)).get("/api/admin/tests", headers=ADMIN).json()
    assert [(t["name"], t["served"]) for t in tests] == [("quiz", True), ("a-pilot", False)]


def test_exports_are_read_unchanged(serve, db, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    client = serve(write_test(tmp_path, "se = 0.5\nscale = [50, 10]\nbands = {low = 0, high = 50}"))
    chance = Random(2)
    for person in range(4):
        state = start(client, headers=PLATFORM, person=f"00{person}", prior=[person / 2, 1])
        finish(client, state, lambda _: chance.choice("AB"))
    start(client, name='=HYPERLINK("x")')
    files = "--responses r.csv --priors p.csv --bank b.csv --design d.toml --out live.csv"
    assert main(["export", "quiz.toml", "--db", db, *files.split()]) == 0
    assert "'=HYPERLINK" in Path("live.csv").read_text()
    live = pl.read_csv("live.csv", schema_overrides={"id": pl.String})
    assert live["finished"].to_list() == [True] * 4 + [False]
    for command in ("score", "replay"):
        words = f"{command} b.csv r.csv --design d.toml --priors p.csv --out again.csv"
        assert main(words.split()) == 0
        again = pl.read_csv("again.csv", schema_overrides={"id": pl.String})
        assert again.select("id", "items", "band").equals(live.select("id", "items", "band")[:4])
        assert again["score"].to_list() == pytest.approx(live["score"][:4].to_list(), abs=1e-6)
    assert "left out" not in capsys.readouterr().err
    assert main(["export", "quiz.toml", "--db", db, "--out", "quiz.csv"]) == 2
    assert main(["export", "quiz.toml", "--db", db, "--out", "x.csv", "--codes", "y.csv"]) == 2
    assert not Path("x.csv").exists()
    assert main(["export", "other", "--db", db, "--out", "x.csv"]) == 2
    assert "there are: quiz" in capsys.readouterr().err


def test_rescoring_leaves_out_an_item_and_changes_no_record(serve, tmp_path):
    path = write_test(tmp_path, 'max_items = 4\nfirst_item = "q3"')
    client = serve(path)
    _, items = finish(client, start(client), lambda item: "B" if item["id"] == "q3" else "A")
    send(client, start(client), "A")
    before = exported(client, "results")
    rescored, emptied = exported(client, "results", without="q3")
    expected = oc.score(tmp_path / "quiz.csv", dict.fromkeys(items[1:], 1))
    assert rescored["theta"] == pytest.approx(expected.theta[0], abs=1e-9)
    assert (rescored["items"], emptied["items"], emptied["theta"]) == (3, 0, None)
    assert [row["item"] for row in exported(client, "responses", without="q3")] == items[1:]
    assert exported(client, "results") == before
    reply = client.get("/api/admin/tests/quiz/attempts?without=q33", headers=ADMIN)
    assert reply.status_code == 422


def test_deleting_a_person_leaves_nothing_of_them(serve, tmp_path):
    (tmp_path / "class.csv").write_text("id,name,code\na/1,Forgettable,code-one-1\n2,P2,code-two-2")
    client = serve(write_test(tmp_path, serve='roster = "class.csv"'))
    gone, kept = (finish(client, start(client, code=c))[0] for c in ("code-one-1", "code-two-2"))
    url = "/api/admin/tests/quiz/person?id=a/1"
    assert len(client.get(url, headers=ADMIN).json()["steps"]) == 4
    assert [client.delete(url, headers=ADMIN).status_code for _ in range(2)] == [204, 404]
    assert client.get(f"/api/attempts/{gone['id']}").status_code == 404
    assert look(client, kept) == kept
    for part in ("results", "answers", "codes"):
        assert {row["id"] for row in exported(client, part)} == {"2"}
    with client.database.reading() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM answers").scalar() == 4
    assert not any(b"Forgettable" in file.read_bytes() for file in tmp_path.glob("owencat.db*"))


def test_attempts_are_listed_by_page_and_found(serve, tmp_path, monkeypatch):
    monkeypatch.setattr("owencat.server.admin.PAGE", 2)
    monkeypatch.setattr("owencat.server.records._CHUNK_SIZE", 2)
    client, names = serve(write_test(tmp_path, serve="ask_name = true")), ["one", "100%", "three"]
    assert client.post("/api/tests/quiz/attempts", json={"name": " "}).status_code == 422
    for name in names:
        start(client, name=name)

    def listed(**query):
        page = client.get("/api/admin/tests/quiz/attempts", params=query, headers=ADMIN).json()
        return [row["name"] for row in page["attempts"]], page["next"]

    newest, older = listed()
    assert (newest, listed(before=older)) == (["three", "100%"], (["one"], None))
    assert listed(find="%") == (["100%"], None)
    assert [row["name"] for row in exported(client, "results")] == names


def test_a_pilot_has_points_and_no_ability(serve, tmp_path):
    (tmp_path / "quiz.csv").write_text(
        "Question,Type,Options,Answer,Reverse\nCapital of France?,,,Paris,\n1/4 of 2?,,,0.5,\n"
        "I dislike sums,rating,No|Somewhat|Yes,,yes\n"
    )
    (tmp_path / "quiz.toml").write_text('bank = "quiz.csv"\n[serve]\nshow_score = true')
    client, given = serve(tmp_path / "quiz.toml"), {"1": " paris ", "2": "0,4", "3": "A"}
    state, items = finish(client, start(client), lambda item: given[item["id"]])
    assert items == ["1", "2", "3"]
    assert (state["result"]["points"], state["result"]["possible"]) == (3, 4)
    assert "theta" not in {*state["result"], *exported(client, "results")[0]}
    steps = [(row["response"], row["theta"]) for row in exported(client, "responses")]
    assert steps == [(1, None), (0, None), (2, None)]
    assert exported(client, "results", without="3")[0]["points"] == 1
    assert client.get("/api/admin/tests/quiz/export/bank", headers=ADMIN).status_code == 422


def test_a_corrected_key_marks_old_answers_again(serve, db, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    design = "max_items = 4\nselect = 'fixed'"
    client = serve(write_test(tmp_path, design, key="B"))
    given = {"q0": "A", "q1": "B", "q2": "A", "q3": "A"}
    finish(client, start(client), lambda item: given[item["id"]])
    start(client)
    path = write_test(tmp_path, design, key="A")
    sheet = path.with_suffix(".csv")
    sheet.write_text(sheet.read_text().replace(",3 + 1?", ",Another question?"))
    client = serve(path)

    def scores(**query):
        return [row["response"] for row in exported(client, "responses", **query)]

    assert (scores(), scores(new_keys=True)) == ([0, 1, 0, 0], [1, 0, 1, 0])
    assert scores(new_keys=True, without="q0") == [0, 1, 0]
    result, unanswered = exported(client, "results", new_keys=True)
    expected = oc.score(sheet, {"q0": 1, "q1": 0, "q2": 1, "q3": 0})
    assert (result["theta"], unanswered["theta"]) == (pytest.approx(expected.theta[0]), None)

    start(client)
    for flags, named in (
        ("", "versions: q0, q1"),
        ("--new-keys", "versions: q3."),
        ("--version 1", ""),
    ):
        assert main(["export", "quiz", "--db", db, "--responses", "r.csv", *flags.split()]) == 0
        told = capsys.readouterr().err
        assert named in told if named else "versions" not in told
