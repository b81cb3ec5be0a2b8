"""Serving nominal items. Their parameters are made up."""

import polars as pl
import pytest
from hosting import finish, start

import owencat as oc
from owencat.cli import main as cli

SLOPES = [[-1, 1.2, -0.1 * n] for n in range(6)]


def test_the_server_and_its_exports_score_the_option_chosen(serve, db, tmp_path):
    sheet = {"stem": ["Which?"] * 6, "key": ["green"] * 6, "category_labels": ["1|2|3"] * 6}
    sheet |= {
        letter: [text] * 6 for letter, text in zip("ABC", ["red", "green", "blue"], strict=True)
    }
    bank = oc.Bank.nominal(SLOPES, [[0, 0.3, 0]] * 6, metric=1, attributes=sheet)
    oc.write_bank(bank, tmp_path / "quiz.csv")
    (tmp_path / "quiz.toml").write_text('bank = "quiz.csv"\nselect = "fixed"')
    client, chosen = serve(tmp_path / "quiz.toml"), dict(zip(bank.ids, "BCCBCB", strict=True))
    state = start(client)
    assert "keys" not in str(state)
    finish(client, state, lambda item: chosen[item["id"]])
    wanted = oc.score(bank, chosen).theta
    for part, options in {
        "out": None,
        "responses": {},
        "answers": {"response_columns": "response=given"},
    }.items():
        path = tmp_path / f"{part}.csv"
        assert cli.main(["export", "quiz", "--db", db, f"--{part}", str(path)]) == 0
        found = (
            pl.read_csv(path)["theta"] if options is None else oc.score(bank, path, **options).theta
        )
        assert list(found) == pytest.approx(wanted)
