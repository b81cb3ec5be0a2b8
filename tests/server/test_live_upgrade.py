"""A database as the first release wrote it must open in every later one.

These rows are a record of that release. If this test fails, write a migration; don't edit them.
"""

import json
import zlib
from pathlib import Path

import pytest
from alembic import command, config
from hosting import exported, look, send, start
from sqlalchemy import MetaData

import owencat as oc
from owencat import server
from owencat.server.database import Database

BANK = {"a": [1.0, 1.5, 1.5], "b": [[0.0], [1.0], [-1.0]], "c": [0.0] * 3, "d": [1.0] * 3}
BANK |= {"metric": 1.7, "model": ["dichotomous"] * 3, "ids": ["q1", "q2", "q3"], "attributes": {}}
FROZEN = {
    "name": "quiz",
    "bank": BANK,
    "design": {"first_item": "q1", "max_items": 2},
    "giving": {"name": "quiz", "show_score": True},
    "questions": {
        "q1": {
            **{"kind": "choice", "stem": {"text": "One?"}},
            **{"options": [{"text": "x"}, {"text": "y"}], "scores": [1, 0]},
        },
        "q2": {"kind": "number", "stem": {"text": "Two?"}, "keys": ["7"]},
        "q3": {"kind": "text", "stem": {"text": "Three?"}, "keys": ["z"]},
    },
}
STATE = (
    '{"format":1,"test":"3c08aa9a9de11a95-98dffb4994ebbc71","prior":[0.0,1.0],"seed":5,'
    '"examinee":0,"seen":[],"steps":[["q1",1,0.5641895835477564,0.6816901138162094]],'
    '"pending":"q2","stop":null,"notes":{}}'
)
ROWS = {
    "tests": {"name": "quiz", "version": 1, "examinees": 1, "revision": 2},
    "versions": {
        **{"test": "quiz", "number": 1, "digest": "old", "created": 1.7e9},
        "content": zlib.compress(json.dumps(FROZEN).encode()),
    },
    "attempts": {
        **{"id": "f" * 32, "test": "quiz", "version": 1, "person": "p", "seed": 5},
        **{"prior_mean": 0.0, "prior_sd": 1.0, "started": 1.7e9, "updated": 1.7e9},
        **{"answered": 1, "points": 1, "possible": 1, "item": "q2", "state": STATE},
    },
    "answers": {"attempt": 1, "item": "q1", "step": 1, "answer": "A", "score": 1, "seconds": 2.0},
    "exposure": {"test": "quiz", "item": "q1", "shown": 1, "revision": 1},
}


def test_an_attempt_from_the_first_release_goes_on(db, serve):
    old, settings, tables = Database(db), config.Config(), MetaData()
    settings.set_main_option("script_location", str(Path(server.__file__).with_name("migrations")))
    with old.writing() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, "1")
        tables.reflect(connection)
        for table, row in ROWS.items():
            connection.execute(tables.tables[table].insert(), row)
    old.close()

    client = serve("demo")
    state = look(client, {"id": "f" * 32})
    assert state["item"]["stem"] == "Two?"
    theta = send(client, state, "8").json()["result"]["theta"]
    assert theta == pytest.approx(oc.score(oc.Bank(**BANK), {"q1": 1, "q2": 0}).theta[0])
    assert [row["given"] for row in exported(client, "answers")] == ["A", "8"]
    assert start(client, "demo")["answered"] == 0
