import os
from pathlib import Path

import pytest
from hypothesis import settings

from owencat.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(os.environ.get("OWENCAT_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data, which is not part of the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data sets in ../shared (or in $OWENCAT_SHARED)")
    return SHARED


@pytest.fixture
def run(capsys):
    """Run a command, check its exit status, and give what it printed."""

    def printed(command, *more, status=0):
        assert main([*command.split(), *map(str, more)]) == status
        return capsys.readouterr()

    return printed
