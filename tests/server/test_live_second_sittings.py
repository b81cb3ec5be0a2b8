"""Earlier results and the bank's population, from the roster to the exports."""

import json
import zlib

import numpy as np
import polars as pl
import pytest
from hosting import PLATFORM, exported, finish, start, write_test

import owencat as oc
from owencat.api.exam import read_exam
from owencat.server.stored_tests import deserialize, serialize


def test_a_rosters_earlier_results_choose_the_start_and_not_the_score(serve, tmp_path):
    (tmp_path / "class.csv").write_text("id,theta,se\nhigh,1.9,0.1\nlow,-1.9,0.1\nnew,,")
    path = write_test(tmp_path, "max_items = 5\nscale = [50, 10]", 'roster = "class.csv"')
    client, firsts = serve(path), {}
    for row in exported(client, "codes"):
        _, items = finish(
            client, start(client, code=row["code"]), lambda item: "AB"[len(item["id"]) % 2]
        )
        firsts[row["id"]] = int(items[0][1:])
    assert firsts["low"] < 5 < firsts["new"] < 14 < firsts["high"]

    log, results = (pl.DataFrame(exported(client, part)) for part in ("responses", "results"))
    assert dict(log.select("id", "start_theta").iter_rows()) == {
        "high": 1.9,
        "low": -1.9,
        "new": None,
    }
    test = oc.AdaptiveTest.from_file(path)
    alone = test.score(log).frame()
    for column in ("theta", "se", "score_se", "score_lower", "score_upper"):
        assert results[column].to_list() == pytest.approx(alone[column].to_list())
    again = test.replay(log, priors=exported(client, "priors"), trace=True)
    assert again.trace()["item"].equals(log["item"])


def test_only_a_platform_may_give_an_earlier_result(serve, tmp_path):
    client = serve(write_test(tmp_path))
    assert client.post("/api/tests/quiz/attempts", json={"earlier": 0}).status_code == 401
    state = start(client, headers=PLATFORM, earlier=1.9)
    assert int(state["item"]["id"][1:]) > 14
    assert state["result"]["theta"] == 0
    refused = client.post("/api/tests/quiz/attempts", json={"earlier": 69.5}, headers=PLATFORM)
    assert refused.status_code == 422


@pytest.mark.parametrize(("design", "prior"), [("", (0.5, 2)), ("prior = [0, 1]", (0, 1))])
def test_a_stored_test_keeps_the_prior_that_it_was_served_with(design, prior, tmp_path):
    path = write_test(tmp_path, design)
    bank = pl.read_csv(tmp_path / "quiz.csv").with_columns(population_mean=0.5, population_sd=2)
    bank.write_csv(tmp_path / "quiz.csv")
    test = deserialize(serialize(read_exam(str(path)))).test
    assert (test.design.prior, test.bank.population) == (prior, (0.5, 2))


def test_a_stored_design_opens_though_a_new_one_like_it_is_refused(tmp_path):
    stored = json.loads(zlib.decompress(serialize(read_exam(str(write_test(tmp_path))))))
    stored["design"] = {"scale": [50, 10], "se": 3, "prior": [0, 1000]}
    test = deserialize(zlib.compress(json.dumps(stored).encode())).test
    attempt = test.start()
    attempt.answer(attempt.next_item(), 1)
    assert np.isfinite(test.resume(attempt.to_json()).result.theta)
