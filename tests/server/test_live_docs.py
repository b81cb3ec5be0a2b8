"""The pages whose `bash` blocks need a live server, followed with simulated people."""

import io
import math
import re
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from random import Random

import numpy as np
import polars as pl
import pytest
from hosting import Process, finish, send, start, write_test
from test_docs import BLOCK, ROOT, commands

from owencat.cli.main import main

PILOT_PUPILS = 100


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO())


def follow(page, sit):
    """`sit` gets each server, after the blocks that follow it have fetched any entry codes."""
    with ExitStack() as running:
        for kind, name, text in BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
            if name:
                Path(name).write_text(text, encoding="utf-8")
            for words in commands(text) if kind == "bash" else ():
                if words[0] == "serve" and "--check" not in words:
                    running.close()
                    words = [word.replace("0.0.0.0", "127.0.0.1") for word in words]
                    server = running.enter_context(Process(Path(), *words[1:]))
                    waiting = re.search(r"\?test=(\S+)", server.banner)[1]
                    continue
                if {"--out", "--responses"} & {*words} and words[0] == "export" and waiting:
                    sit(server.client, waiting)
                    waiting = None
                assert main(words) == 0, words


def test_a_teacher_goes_from_questions_to_results():
    given = {}

    def pupil(client, state, ability, luck):
        """Knows an answer with a chance that falls along the sheet."""
        keys = dict(pl.read_csv("questions.csv").select("id", "key").rows())

        def answer_to(item):
            key, difficulty = keys[item["id"]].split("|")[0], (int(item["id"][1:]) - 12.5) / 6
            if luck() < 1 / (1 + math.exp(1.7 * (difficulty - ability))):
                return key
            return "AB"[key == "A"] if item["options"] else "0"

        return finish(client, state, answer_to)[1]

    def sit(client, test):
        def pilot(number):
            chance = Random(number)
            state = start(client, test, name=f"Pupil {number}")
            return len(pupil(client, state, chance.gauss(), chance.random))

        if test == "questions":
            with ThreadPoolExecutor(10) as pool:
                assert set(pool.map(pilot, range(PILOT_PUPILS))) == {24}
            return
        for code, ability in zip(pl.read_excel("codes.xlsx")["code"], (-3, 0, 3), strict=True):
            given[ability] = pupil(client, start(client, test, code=code), ability, lambda: 0.5)

    follow("tutorial-teacher.md", sit)
    bank = pl.read_excel("bank.xlsx")
    numbers = bank["id"].str.slice(1).cast(int).to_numpy()
    assert np.corrcoef(numbers, bank["b"])[0, 1] > 0.95
    asked = {ability: np.mean([int(q[1:]) for q in items]) for ability, items in given.items()}
    assert asked[-3] < asked[0] < asked[3]
    results, rescored = pl.read_excel("results.xlsx"), pl.read_excel("rescored.xlsx")
    assert results.select("id", "name", "band", "items").rows() == [
        ("701", "Pupil One", "Needs support", 10),
        ("702", "Pupil Two", "On track", 10),
        ("703", "Pupil Three", "Ahead", 10),
    ]
    for table in (results, rescored):
        assert table["score_lower"].to_list() == pytest.approx(list(100 + 15 * table["lower"]))
    assert rescored["items"].to_list() == [10 - ("q11" in items) for items in given.values()]


def test_the_manuals_examples_run():
    def sit(client, test):
        secret = {"Authorization": f"Bearer {Path('owencat.db.secret').read_text().strip()}"}
        url = f"/api/admin/tests/{test}/export/codes?format=json"
        for row in client.get(url, headers=secret).json():
            state = start(client, test, code=row["code"])
            finish(client, state, lambda item: "B" if item["options"] else "1.41")

    follow("serving.md", sit)
    assert pl.read_excel("results.xlsx").select("id", "items").rows() == [("007", 3), ("008", 3)]


def test_a_live_backup_holds_every_answer_and_can_be_served(tmp_path):
    path = write_test(tmp_path)
    with Process(tmp_path, path) as server:
        state = send(server.client, start(server.client), "A").json()
        with closing(sqlite3.connect("owencat.db")) as live:
            live.execute("VACUUM INTO 'backup.db'")
    with Process(tmp_path, path, "--db", "backup.db") as server:
        assert len(finish(server.client, state)[1]) == 3
