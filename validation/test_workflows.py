"""Whole workflows on simulated truth, judged by the bias and the coverage of their last scores.

People, items and answers are seeded. The server draws each attempt's seed, so the figures move a
little from run to run. Limits allow for that, and for the error of calibrating on so few people.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from programme import (
    answers_of,
    bias,
    coverage,
    give,
    made_up_items,
    owencat,
    results,
    write_questions,
)

PEOPLE = 1200
GROWTH = 0.5  # SDs


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def standard_sample(size, random):
    """A calibration takes its scale from its own people, so they have exactly mean 0 and SD 1."""
    draws = random.normal(size=size)
    return (draws - draws.mean()) / draws.std()


def check(step, table, theta, sd, most_bias=0.06):
    found = bias(table, theta) / sd, coverage(table, theta)
    print(f"\n  {step}: bias {found[0]:+.3f} SD, coverage {found[1]:.1%}", end="")
    assert abs(found[0]) < most_bias, step
    assert 0.92 < found[1] < 0.975, step


@pytest.mark.parametrize(("model", "sd"), [("rasch", 2), ("2pl", 1), ("3pl", 1), ("graded", 1)])
def test_from_a_pilot_to_a_second_sitting(model, sd):
    random = np.random.default_rng(1)
    items = made_up_items(model, 36, sd, random)
    first_items = dict(list(items.items())[:30])
    write_questions("pilot.csv", first_items)
    write_questions("questions.csv", items)

    give("pilot.csv", answers_of(first_items, sd * standard_sample(PEOPLE, random), random))
    owencat("export pilot.csv --responses piloted.csv")
    owencat(f"calibrate piloted.csv --model {model} --questions pilot.csv --out bank.csv")

    spring = sd * standard_sample(PEOPLE, random)
    Path("spring.toml").write_text('bank = "bank.csv"\nmax_items = 14\n')
    give("spring.toml", answers_of(items, spring, random))
    owencat("export spring.toml --out spring.csv")
    check("first sitting", results("spring.csv"), spring, sd)

    # The same people have grown, and sit again from their earlier results, with new items seeded.
    autumn = spring + sd * (GROWTH + 0.3 * standard_sample(PEOPLE, random))
    new = pl.read_csv("questions.csv", infer_schema=False).tail(6)
    bank = pl.read_csv("bank.csv", infer_schema=False)
    pl.concat([bank, new], how="diagonal").write_csv("seeded.csv")
    Path("autumn.toml").write_text(
        f'bank = "seeded.csv"\nmax_items = 14\nrandomesque = 4\npretest = {new["id"].to_list()}\n'
        '[serve]\nroster = "spring.csv"\n'
    )
    give("autumn.toml", answers_of(items, autumn, random), codes_from_roster=True)
    owencat("export autumn.toml --out autumn.csv --responses log.csv")
    # These scores are drawn towards last spring's mean, by the growth times their unreliability.
    check("second sitting", results("autumn.csv"), autumn, sd, most_bias=0.25 * GROWTH)

    grown = owencat("calibrate log.csv --anchor bank.csv --out grown.csv --json")
    assert len(grown["drifted"]) <= 1
    owencat("score grown.csv log.csv --out anchored.csv")
    check("anchored", results("anchored.csv"), autumn, sd)

    owencat(f"calibrate log.csv --model {model} --out again.csv")
    assert len(owencat("link again.csv bank.csv --merge --out linked.csv --json")["drifted"]) <= 1
    owencat("score linked.csv log.csv --out linked-scores.csv")
    check("linked", results("linked-scores.csv"), autumn, sd, most_bias=0.08)


@pytest.mark.parametrize("named", ["--group grade", "--carry grade"])
def test_a_scale_across_three_grades(named):
    random = np.random.default_rng(2)
    items = made_up_items("2pl", 60, 1.3, random)
    items = dict(sorted(items.items(), key=lambda pair: pair[1]["b"]))
    grade = np.repeat([0, -1, 1], [PEOPLE + 100, PEOPLE, PEOPLE])
    theta = grade + np.concatenate(
        [standard_sample(n, random) for n in (PEOPLE + 100, PEOPLE, PEOPLE)]
    )
    table = {"id": [f"p{n}" for n in range(len(theta))], "grade": grade + 4}
    for place, (name, scores) in enumerate(answers_of(items, theta, random).items()):
        table[name] = np.where(np.abs(place - 29.5 - 15 * grade) < 15, scores, np.nan)
    pl.DataFrame(table, nan_to_null=True).write_csv("grades.csv")

    found = owencat(f"calibrate grades.csv {named} --out bank.csv --json")
    assert [flag for flag in found["flags"] if flag["flag"] == "dif"] == []
    owencat("score bank.csv grades.csv --out scores.csv")
    check("three grades", results("scores.csv"), theta, theta.std())


def test_a_served_battery_and_its_second_sitting():
    """Two abilities have choices. The third has ratings, of which half are reverse-worded."""
    random = np.random.default_rng(3)
    models = {"algebra": "2pl", "geometry": "3pl", "interest": "graded"}
    items = {
        area: {f"{area}-{n}": item for n, item in made_up_items(model, 24, 1, random).items()}
        for area, model in models.items()
    }
    for item in list(items["interest"].values())[::2]:
        item.update(a=-item["a"], b=item["b"][::-1])
    every = {name: item for own in items.values() for name, item in own.items()}
    write_questions("questions.csv", every)
    parameters = [
        {"id": name, "area": area, "a": item["a"], "c": item["c"], "model": item["model"]}
        | {"metric": 1, **{f"b{n}": b for n, b in enumerate(item["b"], 1)}}
        for area, own in items.items()
        for name, item in own.items()
    ]
    pl.DataFrame(parameters).join(pl.read_csv("questions.csv"), "id").write_csv("bank.csv")
    theta = random.multivariate_normal(np.zeros(3), 0.6 + 0.4 * np.eye(3), PEOPLE)
    design = 'bank = "bank.csv"\ndimensions = "area"\ncorrelations = 0.6\nmax_items = 18\n'
    design += "composite = {algebra = 1, geometry = 1}\n"

    for sitting, serving in (("first", ""), ("second", '[serve]\nroster = "first.csv"\n')):
        Path(f"{sitting}.toml").write_text(design + serving)
        answers = {}
        for own, abilities in zip(items.values(), theta.T, strict=True):
            answers |= answers_of(own, abilities, random)
        give(f"{sitting}.toml", answers, codes_from_roster=bool(serving))
        owencat(f"export {sitting}.toml --out {sitting}.csv --answers log.csv")
        owencat(f"score {sitting}.toml log.csv --out scores.csv")
        served, scored = (results(path) for path in (f"{sitting}.csv", "scores.csv"))
        figures = pl.col("^(theta|se|lower|upper)_.*$")
        assert_frame_equal(served.select(figures), scored.select(figures), abs_tol=1e-6)
        truths = dict(zip(models, theta.T, strict=True)) | {"composite": theta[:, :2].mean(axis=1)}
        for name, truth in truths.items():
            own = served.select(**{end: f"{end}_{name}" for end in ("theta", "lower", "upper")})
            check(f"{sitting} sitting, {name}", own, truth, 1)
