import os
import shutil
import uuid
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from hosting import KEY, SECRET

from owencat.api.exam import read_exam
from owencat.server.app import WorkerConfig, create_app
from owencat.server.database import Database
from owencat.server.publishing import prepare, publish


def needed(found, what):
    if not found:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"needs {what}; in bash, `source .ci/services` provides it")
    return found


@pytest.fixture
def postgres():
    """The URL of an empty schema."""
    url = needed(os.environ.get("OWENCAT_TEST_POSTGRES"), "PostgreSQL at $OWENCAT_TEST_POSTGRES")
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
        yield f"{url}?application_name={name}&options=-csearch_path%3D{name}"
        connection.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "owencat.db")
    return request.getfixturevalue("postgres")


@pytest.fixture
def serve(db):
    """Starts servers on one database. Each has only that in common with the others."""
    with ExitStack() as stack:

        def started(*sources, **options):
            database = stack.enter_context(Database(db))
            tests = [prepare(read_exam(str(source))) for source in sources]
            served = {test.exam.name: publish(database, test) for test in tests}
            config = WorkerConfig.of(
                {"served": served, "admin_secret": SECRET, "api_key": KEY} | options
            )
            client = stack.enter_context(TestClient(create_app(database, config)))
            client.database = database
            return client

        yield started


@pytest.fixture(scope="module")
def browser():
    found = os.environ.get("OWENCAT_TEST_CHROMIUM") or shutil.which("chromium")
    path = needed(found, "Chromium on the PATH or at $OWENCAT_TEST_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=path, args=flags)
