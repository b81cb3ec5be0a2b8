from pathlib import Path

import pytest

from owencat.io.banks import read_bank


@pytest.fixture(scope="session")
def awkward():
    return Path(__file__).parents[1] / "data" / "awkward"


@pytest.fixture(scope="session")
def clean_bank(awkward):
    return read_bank(awkward / "bank-clean.csv")


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
