import sqlite3
from contextlib import ExitStack, closing

import pytest
from fastapi.testclient import TestClient
from outcomes import KEY, RELEASE, SECRET

from owencat.api.exam import read_exam
from owencat.server.app import WorkerConfig, create_app
from owencat.server.database import Database
from owencat.server.publishing import prepare, publish


@pytest.fixture
def serve(tmp_path):
    """Starts servers on a copy of the database that 0.1.0 left, with the tests of these names."""
    address = str(tmp_path / "owencat.db")
    with closing(sqlite3.connect(address)) as connection:
        connection.executescript((RELEASE / "server" / "database.sql").read_text("utf-8"))
    with ExitStack() as stack:

        def started(*names, **options):
            database = stack.enter_context(Database(address))
            exams = [read_exam(str(RELEASE / "server" / f"{n}.toml"), **options) for n in names]
            served = {exam.name: publish(database, prepare(exam)) for exam in exams}
            config = WorkerConfig.of({"served": served, "admin_secret": SECRET, "api_key": KEY})
            client = stack.enter_context(TestClient(create_app(database, config)))
            client.served, client.database = served, database
            return client

        yield started
