"""Tests of several abilities, from the files that are served to the files that are exported."""

import io
import json
import sys
from pathlib import Path

import jsonschema_rs
import numpy as np
import polars as pl
import pytest
from hosting import ADMIN, PLATFORM, exported, finish, look, send, start, write_battery, write_test
from polars.testing import assert_frame_equal

import owencat as oc
from owencat.api.exam import read_exam
from owencat.server.publishing import prepare
from owencat.server.stored_tests import deserialize, serialize

NAMES = ["Algebra", "Geometry", "Number"]
REPORTED = """max_items = 9
scale = [50, 10]
bands = {Low = 0, High = 50}
composite = {Algebra = 2, Number = 1}
cuts = [0]
decide = "none"
"""
ITEMS = [f"q{ability}-{n}" for ability in range(3) for n in range(10)]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pupil(*levels):
    """Someone who knows the easiest so many items of each ability."""
    return lambda item: "AB"[int(item["id"][3]) >= levels[int(item["id"][1])]]


def table(client, part, **query):
    return pl.DataFrame(exported(client, part, **query), infer_schema_length=None)


def admin(client, path, **query):
    reply = client.get(f"/api/admin/tests/quiz/{path}", params=query, headers=ADMIN)
    assert reply.status_code == 200, reply.text
    return reply.json()


def assert_scored_alike(results, study):
    expected = study.frame().drop("stop", "^(seed|start_theta|dimension).*$")
    assert_frame_equal(results.select(expected.columns), expected, check_dtypes=False)


def assert_described(client, state):
    components = client.get("/openapi.json").json()["components"]
    jsonschema_rs.validate({"$ref": "#/components/schemas/State", "components": components}, state)


def test_a_result_lists_every_ability_as_the_library_scores_it(serve, tmp_path):
    path = write_battery(tmp_path, REPORTED, "show_score = true")
    client = serve(path)
    assert start(client)["result"] is None
    state, items = finish(client, start(client), pupil(10, 5, 3))
    assert_described(client, state)
    assert_described(client, start(client, headers=PLATFORM))

    answers = {item: int(pupil(10, 5, 3)({"id": item}) == "A") for item in items}
    study, result = oc.AdaptiveTest.from_file(path).score(answers), state["result"]
    assert result["dimensions"] == NAMES
    for name in ("theta", "se", "lower", "upper", "score", "score_se", "score_upper"):
        assert result[name] == pytest.approx(getattr(study, name)[0])
    assert result["bands"] == ["High", "High", "Low"]
    assert result["flags"] == ["all_highest", None, "all_lowest"]
    assert result["dimension_items"] == [sum(item[1] == n for item in items) for n in "012"]
    mean = (2 * result["theta"][0] + result["theta"][2]) / 3
    assert result["composite"]["theta"] == pytest.approx(mean)
    assert result["decision"] == result["composite"]["decision"] == "pass"


def test_examinees_see_no_scores_unless_the_test_shows_them(serve, tmp_path):
    client = serve(write_battery(tmp_path, REPORTED))
    state, _ = finish(client, start(client))
    assert not any(name in json.dumps(state) for name in ("theta", *NAMES))


def loading_bank():
    """Made-up ratings that load on two abilities. One is reverse-worded and one uncalibrated."""
    slopes = [[1.5, 0.2], [0.3, 1.4], [-1.2, -0.6], [1.1, 0], [0, 1.3], [0.9, 0.8], [0, 0]]
    return oc.Bank(
        slopes,
        [[n / 5 - 1, n / 5][:: -1 if a[0] < 0 else 1] for n, a in enumerate(slopes)],
        metric=1,
        model="graded",
        dimensions=["calm", "warm"],
        correlations=0.3,
        population={"calm": (0.5, 1.2), "warm": (0, 0.9)},
        attributes={"stem": list("TUVWXYZ"), "options": ["no|maybe|yes"] * 7},
    )


@pytest.mark.parametrize("kind", ["battery", "loadings"])
def test_an_attempt_goes_on_alike_once_its_files_are_gone(kind, serve, tmp_path):
    path = write_battery(tmp_path, REPORTED + "dimension_priors = {Number = [0.5, 0.8]}")
    if kind == "loadings":
        oc.write_bank(loading_bank(), "quiz.csv")
        path.write_text('bank = "quiz.csv"\nmax_items = 6\npretest = ["7"]')
    exam = read_exam(str(path))
    bank, stored = exam.test.bank, deserialize(serialize(exam)).test.bank
    for name in ("slopes", "correlations", "reverse_worded"):
        assert np.array_equal(getattr(stored, name), getattr(bank, name))
    assert np.array_equal(stored.abilities.populations, bank.abilities.populations)

    first = serve(path)
    state = send(first, start(first), "B").json()
    serve(path)
    assert first.get("/api/admin/tests", headers=ADMIN).json()[0]["versions"] == [1]
    for file in tmp_path.glob("quiz.*"):
        file.unlink()
    second = serve("demo")
    finish(second, look(second, state))

    log, results = table(second, "responses"), table(second, "results")
    attempt = exam.test.start(seed=results["seed"][0])
    for item, response in log.select("item", "response").rows():
        attempt.answer(item, response)
    assert attempt.finished
    thetas = results.select(f"theta_{name}" for name in bank.dimensions).row(0)
    assert list(thetas) == attempt.result.theta.tolist()


def test_the_exports_reproduce_the_results_without_the_server(serve, db, run, tmp_path):
    Path("class.csv").write_text(
        "id,mean_Algebra,sd_Algebra,Theta geometry,mean_Number\n"
        "high,0.5,0.7,1.5,71\nlow,,,-1.5,48\nnew,,,,60\n"
    )
    client = serve(write_battery(tmp_path, REPORTED, 'roster = "class.csv"'))
    for level, row in enumerate(exported(client, "codes")):
        finish(client, start(client, code=row["code"]), pupil(3 * level, 5, 7))
    files = "--responses r.csv --answers a.csv --priors p.csv --bank b.csv --design d.toml"
    run(f"export quiz.toml --out results.csv {files} --db", db)
    log, priors = pl.read_csv("r.csv"), pl.read_csv("p.csv")
    assert priors.select("mean_Algebra", "sd_Algebra", "theta_Geometry", "mean_Number").rows() == [
        (0.5, 0.7, 1.5, 0),
        (0, 1, -1.5, 0),
        (0, 1, None, 0),
    ]
    starts = log.select("start_theta_Algebra", "start_theta_Geometry").unique(maintain_order=True)
    assert starts.rows() == [(0.5, 1.5), (None, -1.5), (None, None)]
    assert log["dimension"].to_list() == [NAMES[int(item[1])] for item in log["item"]]

    test = oc.AdaptiveTest.from_file("d.toml", "b.csv")
    for answers in ("r.csv", "a.csv"):
        assert_scored_alike(pl.read_csv("results.csv"), test.score(answers, priors="p.csv"))
    assert test.replay("r.csv", priors="p.csv", trace=True).trace()["item"].equals(log["item"])
    without = test.score(log.filter(pl.col("item") != log["item"][0]), priors="p.csv")
    assert_scored_alike(table(client, "results", without=log["item"][0]), without)

    for roster in ("p.csv", "results.csv"):
        client = serve(
            write_battery(tmp_path, REPORTED, f'roster = "{roster}"', name=roster[0] * 2)
        )
        for row in exported(client, "codes", roster[0] * 2):
            start(client, roster[0] * 2, code=row["code"])
        again = table(client, "priors", test=roster[0] * 2)
        assert again["theta_Geometry"].equals(pl.read_csv(roster)["theta_Geometry"])


def test_a_rosters_marks_do_not_become_priors(tmp_path):
    Path("class.csv").write_text("id,mean_Number,sd_Number\n1,71,9\n")
    with pytest.raises(oc.InputError, match=r"mean_Number: 71 is no prior.*prior_mean_Number"):
        prepare(read_exam(str(write_battery(tmp_path, serve='roster = "class.csv"'))))


def test_a_platform_gives_priors_and_earlier_results_by_ability(serve, tmp_path):
    client = serve(write_battery(tmp_path, "in_turn = true"), write_test(tmp_path, name="one"))
    for prior, means in [
        ([1, 0.5], [1, 1, 1]),
        ([[1, 1], [2, 1], [-1, 1]], [1, 2, -1]),
        ({"number": [1, 0.5]}, [0, 0, 1]),
    ]:
        assert start(client, headers=PLATFORM, prior=prior)["result"]["theta"] == means
    for earlier in ([1.8, None, 0], {"Algebra": 1.8}):
        state = start(client, headers=PLATFORM, earlier=earlier)
        assert (state["item"]["id"] > "q0-6", state["result"]["theta"]) == (True, [0, 0, 0])
    assert table(client, "priors")["theta_Algebra"].to_list() == [None] * 3 + [1.8] * 2

    for test, body, told in [
        ("quiz", {"prior": {"Algebre": [0, 1]}}, "no ability is named 'Algebre'"),
        ("quiz", {"prior": [[0, 1]]}, "each of Algebra, Geometry"),
        ("quiz", {"prior": {"Number": [0, 0]}}, "greater than"),
        ("quiz", {"earlier": 0.5}, "each of Algebra, Geometry"),
        ("quiz", {"earlier": []}, "each of Algebra, Geometry"),
        ("quiz", {"earlier": {"Number": 61}}, "cannot be an earlier theta"),
        ("one", {"prior": {"Algebra": [0, 1]}}, "has one ability"),
        ("one", {"earlier": [0.5]}, "has one ability"),
    ]:
        reply = client.post(f"/api/tests/{test}/attempts", json=body, headers=PLATFORM)
        assert (reply.status_code, told in reply.json()["detail"]) == (422, True), reply.text
    assert client.post("/api/tests/quiz/attempts", json={"earlier": [0] * 3}).status_code == 401


def test_versions_with_other_abilities_share_the_exports(serve, tmp_path):
    for write, more in [(write_test, {}), (write_battery, {}), (write_battery, {"names": "XY"})]:
        client = serve(write(tmp_path, "max_items = 4", **more))
        finish(client, start(client))
    start(client)
    for query in ({}, {"without": "q0-4"}):
        results = table(client, "results", **query)
        known = results.select(pl.col("theta", "theta_Number", "theta_X").is_not_null())
        assert np.array_equal(known, np.eye(4, 3))
    assert table(client, "priors")["sd_X"].to_list() == [None, None, 1, 1]
    assert "theta" not in table(client, "results", version=2).columns


def test_the_admin_gets_a_summary_and_a_path_for_each_ability(serve, tmp_path):
    path = write_battery(tmp_path, REPORTED)
    client = serve(path)
    for level in (2, 5, 9):
        finish(client, start(client, headers=PLATFORM, person=level), pupil(level, 4, 6))
    send(client, start(client), "A")
    results, summary = table(client, "results", finished=True), admin(client, "abilities")
    assert [row["ability"] for row in summary] == [*NAMES, "composite"]
    for row in summary:
        scores = results[f"score_{row['ability']}"].to_numpy()
        expected = (3, scores.mean(), scores.std(ddof=1))
        assert (row["people"], row["mean_score"], row["sd_score"]) == pytest.approx(expected)

    person = admin(client, "person", id="5")
    paths = np.array([own["theta"] for own in person["paths"]])
    assert paths[:, -1] == pytest.approx(person["profile"]["theta"])
    first = {step["item"]: step["response"] for step in person["steps"][:4]}
    assert paths[:, 3] == pytest.approx(oc.AdaptiveTest.from_file(path).score(first).theta[0])


def test_an_ability_without_answers_has_no_score_of_its_own(serve, tmp_path):
    client = serve(write_battery(tmp_path, "borrow = false\nin_turn = true\nscale = [50, 10]"))
    state = send(client, start(client), "A").json()
    state = client.get(f"/api/attempts/{state['id']}", headers=PLATFORM).json()
    assert_described(client, state)
    assert state["result"]["score"][1:] == state["result"]["theta"][1:] == [None, None]
    assert state["result"]["flags"][1:] == ["no_answers"] * 2


def test_the_exposure_cap_holds(serve, tmp_path):
    client = serve(write_battery(tmp_path, "max_items = 4\nmax_exposure = 0.3"))
    for _ in range(40):
        finish(client, start(client))
    most_shown = admin(client, "items")[0]
    assert most_shown["shown"] <= 13
    assert most_shown["dimension"] == NAMES[int(most_shown["item"][1])]


@pytest.mark.parametrize(
    ("design", "most", "is_fixed"),
    [
        ("se = 0.01", 30, False),
        ("se = 0.01\ndimension_max_items = 4", 12, False),
        ("dimension_se = {Algebra = 0.01, Geometry = 0.01, Number = 0.01}", 30, False),
        ("max_items = 20\ndimension_max_items = {Algebra = 2, Number = 3}", 15, True),
        ("max_items = 7\nin_turn = true", 7, True),
        ('select = "fixed"\ndimension_max_items = 2', 6, True),
        ('max_items = 20\ndimension_max_items = 2\npretest = ["q1-3"]', 7, True),
    ],
)
def test_the_most_questions_are_those_of_the_longest_test(design, most, is_fixed, serve, tmp_path):
    client = serve(write_battery(tmp_path, design))
    state, items = finish(client, start(client), pupil(5, 5, 5))
    assert (state["most_items"], len(items), state["fixed_length"]) == (most, most, is_fixed)


RATINGS = """id,a,b1,b2,model,metric,area,stem,options,reverse
plain,1.5,-1,1,graded,1,calm,I relax,no|maybe|yes,
negative,-1.5,1,-1,graded,1,warm,I snub people,no|maybe|yes,
recoded,1.5,-1,1,graded,1,tidy,I make a mess,no|maybe|yes,yes
"""


def test_both_kinds_of_reversed_rating_count_downwards(serve):
    Path("quiz.csv").write_text(RATINGS)
    Path("quiz.toml").write_text(
        'bank = "quiz.csv"\ndimensions = "area"\n[serve]\nshow_score = true'
    )
    client = serve("quiz.toml")
    calm, warm, tidy = finish(client, start(client), lambda item: "C")[0]["result"]["theta"]
    assert calm > 0.5
    assert [warm, tidy] == pytest.approx([-calm, -calm], abs=1e-4)
    scores = dict(table(client, "responses").select("item", "response").rows())
    assert scores == {"plain": 2, "negative": 2, "recoded": 0}


def test_a_rating_cannot_be_reversed_twice():
    Path("quiz.csv").write_text(RATINGS.replace("people,no|maybe|yes,", "people,no|maybe|yes,yes"))
    with pytest.raises(oc.InputError, match="negative: a negative slope and reverse = yes"):
        read_exam("quiz.csv", dimensions="area")


def without_parameters(items):
    bank = pl.read_csv("quiz.csv")
    blank = pl.when(~pl.col("id").is_in(items)).then(pl.col("a", "b"))
    bank.with_columns(blank).write_csv("quiz.csv")


def test_a_pilot_counts_points_on_each_ability(serve, tmp_path):
    path = write_battery(tmp_path, serve="show_score = true")
    without_parameters(ITEMS)
    client = serve(path)
    state, items = finish(client, start(client), pupil(2, 5, 9))
    assert_described(client, state)
    assert items == ITEMS
    assert state["result"] == {
        **{"items": 30, "stop": "max_items", "points": 16, "possible": 30, "dimensions": NAMES},
        **{"dimension_points": [2, 5, 9], "dimension_possible": [10] * 3},
    }
    results = table(client, "results", without="q1-0")
    assert results.select("points_Geometry", "possible_Geometry", "points").row(0) == (4, 9, 15)
    assert not any("theta" in name for name in results.columns)
    assert [row["mean_points"] for row in admin(client, "abilities")] == [2, 5, 9]

    sampled = read_exam(str(path), select="random", dimension_max_items=2)
    assert sampled.most_items == 6
    with pytest.raises(oc.InputError, match="dimension_se cannot work without item parameters"):
        read_exam(str(path), dimension_se="Algebra=0.3")


def test_a_pilots_answers_calibrate_a_battery_that_can_be_served(serve, db, run, tmp_path):
    path = write_battery(tmp_path, names="XY")
    truth = oc.read_bank("quiz.csv", dimensions="area", correlations=0.6)
    truth = truth.subset([n for n, item in enumerate(truth.ids) if item[3] in "3456"])
    sheet = pl.read_csv("quiz.csv").filter(pl.col("id").is_in(truth.ids))
    sheet.drop("a", "b", "metric").write_csv("quiz.csv")
    abilities = np.random.default_rng(1).multivariate_normal([0, 0], truth.correlations, 80)
    client = serve(path)
    for scores in oc.draw_responses(truth, abilities, 1):
        state = start(client)
        for score in scores:
            state = send(client, state, "BA"[score]).json()
    run("export quiz.toml --answers answers.csv --db", db)
    fit = oc.calibrate("answers.csv", questions="quiz.csv", dimensions="area")
    oc.write_bank(fit.bank, "bank.csv")
    test = read_exam("bank.csv").test
    assert test.bank.dimensions == ("X", "Y")
    assert test.bank.correlations[0, 1] == pytest.approx(0.6, abs=0.25)
    assert np.corrcoef(test.bank.b, truth.b)[0, 1] > 0.85


def test_pretest_items_need_no_parameters_and_change_no_score(serve, tmp_path):
    path = write_battery(tmp_path, 'max_items = 6\npretest = ["q0-0", "q2-5"]')
    without_parameters(["q0-0", "q2-5"])
    bank = Path("quiz.csv")
    bank.write_text(bank.read_text().replace("q2-5,,,1.7,Number", "q2-5,,,1.7,"))
    client = serve(path)
    finish(client, start(client), pupil(4, 5, 6))
    log = table(client, "responses")
    is_new = pl.col("item").is_in(["q0-0", "q2-5"])
    assert log.filter(is_new).sort("item")["dimension"].to_list() == ["Algebra", None]
    study = oc.score("quiz.csv", log.filter(~is_new), dimensions="area", correlations=0.5)
    assert_scored_alike(table(client, "results"), study)


def test_the_terminal_shows_the_same_profile(run, monkeypatch, tmp_path):
    write_battery(tmp_path)
    command = "take quiz.csv --dimensions area --correlations 0.6 --max-items 6 --seed 1"
    command += " --composite Algebra=1,Number=1 --cuts 0 --decide none"
    monkeypatch.setattr(sys, "stdin", io.StringIO("A\nA\nB\nA\nB\nA\n" * 2))
    result = json.loads(run(command, "--json").out)
    attempt = oc.AdaptiveTest(
        "quiz.csv", dimensions="area", correlations=0.6, max_items=6, composite="Algebra=1,Number=1"
    ).start(seed=1)
    for score in (1, 1, 0, 1, 0, 1):
        attempt.answer(attempt.next_item(), score)
    assert (result["dimensions"], result["theta"]) == (NAMES, pytest.approx(attempt.result.theta))
    assert result["composite"]["theta"] == pytest.approx(attempt.result.composite.theta)
    lines = [line.split() for line in run(command, "--trace").out.splitlines()]
    for name, theta in zip(NAMES, result["theta"], strict=True):
        assert [name, f"{theta:.3f}"] in [line[:2] for line in lines]
