"""How the files in the folder 0.1.0 were made. All of their data is made up.

The code blocks in `manual` are copied from that release, and the design files, questions and roster
are inputs. This script wrote the rest, and it runs only under that release:

    PYTHONPATH=CHECKOUT_OF_0.1.0/src python tests/released/record.py

The files are a record. When a test of them fails, mend the code and leave the files as they are.
"""

import json
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import outcomes
from fastapi.testclient import TestClient
from outcomes import KEY, PLATFORM, RELEASE, SECRET, SERVED
from owencat.questions.exam import read_exam

import owencat as oc
from owencat.cli.main import main
from owencat.server.app import Plan, create_app
from owencat.server.database import Database
from owencat.server.publishing import prepare, publish

SELECTION_RULES = ("owen", "urry-1971", "fisher", "difficulty", "stratified", "random", "fixed")
SHORT = {"max_items": 6}
SIMULATIONS = [
    *(("normal", {"select": rule, **SHORT}) for rule in SELECTION_RULES),
    *(("mixed", {"select": rule, **SHORT}) for rule in SELECTION_RULES if rule != "urry-1971"),
    *(("mixed", {"scoring": name, "se": 0.45}) for name in ("eap", "owen", "map", "ml", "wle")),
    *((bank, {}) for bank in ("normal", "binary-catR", "graded-catR", "gpcm-catR")),
    ("mixed", {"select": "cut", "cuts": [0.3]}),
    ("mixed", {"cuts": [-0.6, 0.6], "decide": "sprt", "max_items": 12}),
    ("mixed", {"min_information": 0.8, "min_items": 2}),
    ("mixed", {"se": 0.05, "exclude": ["area=algebra", "area=number"]}),
    ("mixed", {"select": "fixed", "form": ["q9", "q2", "q31"]}),
    ("mixed", {"randomesque": 4, "search": "full", **SHORT}),
    ("mixed", {"max_exposure": 0.4, **SHORT}),
    ("mixed", {"passages": "STID", "passage_items": 2, **SHORT}),
]


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(part) for key, part in value.items()}
    if isinstance(value, list):
        return [rounded(part) for part in value]
    return round(value, 8) if isinstance(value, float) else value


def store(name, cases):
    """Write one line for each case."""
    lines = [f"{json.dumps(key)}: {json.dumps(rounded(case))}" for key, case in cases.items()]
    (RELEASE / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def made_up_bank(models, metric):
    """A bank of 36 items that take these models in turn."""
    rng, numbers = np.random.default_rng(1977), np.arange(36)
    model = np.resize(models, 36)
    binary = model == "dichotomous"
    steps = [[0.0] if binary[n] else [-0.7, 0.1, 0.8][: 2 + n % 2] for n in numbers]
    return oc.Bank(
        rng.uniform(0.7, 1.9, 36).round(2),
        [(rng.uniform(-2, 2) + np.array(own)).round(2) for own in steps],
        np.where(binary, rng.choice([0, 0.2], 36), 0),
        np.where(binary, rng.choice([1, 1, 0.95], 36), 1),
        metric=metric,
        model=model.tolist(),
        ids=[f"q{n + 1}" for n in numbers],
        attributes={
            "area": np.resize(["algebra", "geometry", "number"], 36),
            "family": [f"f{n // 2}" if n % 6 < 2 else "" for n in numbers],
            "STID": [f"s{n // 3}" if n < 9 else "" for n in numbers],
            "words": 10 + numbers % 5 * 5,
        },
    )


def record_banks():
    folder = RELEASE / "banks"
    folder.mkdir(exist_ok=True)
    mixed = made_up_bank(["dichotomous", "graded", "dichotomous", "dichotomous", "gpcm"], 1.7)
    for suffix in ("csv", "tsv", "xlsx", "parquet", "json"):
        oc.write_bank(mixed, folder / f"mixed.{suffix}")
    oc.write_bank(mixed, folder / "mixed-mirt.csv", "mirt")
    oc.write_bank(made_up_bank(["dichotomous"], "normal"), folder / "normal.csv")
    for name, model in (("binary", "dichotomous"), ("graded", "graded"), ("gpcm", "gpcm")):
        oc.write_bank(made_up_bank([model], 1), folder / f"{name}-catR.csv", "catR")
    store("banks", {path.name: outcomes.of_bank(path) for path in sorted(folder.iterdir())})


def record_simulations():
    cases = {}
    for bank, design in SIMULATIONS:
        test = oc.AdaptiveTest(RELEASE / "banks" / f"{bank}.csv", **design)
        name = " ".join([bank, *(f"{key}={value}" for key, value in design.items())])
        cases[name] = {"bank": bank, "design": design, "gave": outcomes.of_simulation(test)}
    store("simulations", cases)


def record_designs():
    cases = {}
    for path in sorted((RELEASE / "designs").glob("*.toml")):
        bank = RELEASE / "designs" / "exported.csv" if path.stem == "exported" else None
        test = oc.AdaptiveTest.from_file(path, bank)
        cases[path.stem] = outcomes.of_simulation(test)
    store("designs", cases)


def record_attempts():
    starts = {
        "default": ("default", {}),
        "own prior": ("default", {"prior": (0.8, 0.6), "seen": ["q5", "q7"]}),
        **{name: (name, {}) for name in ("content", "blueprint", "nearly-everything")},
    }
    cases = {}
    for name, (design, start) in starts.items():
        path = RELEASE / "designs" / f"{design}.toml"
        attempt = oc.AdaptiveTest.from_file(path).start(seed=5, **start)
        for _ in range(3):
            outcomes.answer_next(attempt)
        if name == "own prior":
            attempt.skip(attempt.next_item().id)
        saved = {"unfinished": attempt.to_json()}
        while not attempt.finished:
            outcomes.answer_next(attempt)
        saved["finished"] = attempt.to_json()
        for stage, text in saved.items():
            gave = outcomes.of_saved_attempt(oc.AdaptiveTest.from_file(path), text)
            cases[f"{name}, {stage}"] = {"design": design, "saved": text, "gave": gave}
    store("attempts", cases)


@contextmanager
def serving(address, names, **options):
    with Database(address) as database:
        exams = [read_exam(str(RELEASE / "server" / f"{name}.toml"), **options) for name in names]
        served = {exam.name: publish(database, prepare(exam)) for exam in exams}
        plan = Plan.of({"served": served, "admin_secret": SECRET, "api_key": KEY})
        with TestClient(create_app(database, plan)) as client:
            yield client


def begin(client, test, answers, **body):
    """Start an attempt, give at most this many answers, and return its id."""
    headers = PLATFORM if "person" in body else None
    reply = client.post(f"/api/tests/{test}/attempts", json=body, headers=headers)
    state = reply.raise_for_status().json()
    while state["answered"] < answers and not state["finished"]:
        state = outcomes.send_next(client, state)
    return state["id"]


def record_server(address):
    with serving(address, ["quiz"], max_items=4, scoring="owen") as client:
        ids = [begin(client, "quiz", 99, code="CODEFOR001")]
        ids.append(begin(client, "quiz", 2, code="CODEFOR002"))
    with serving(address, SERVED) as client:
        ids.append(begin(client, "quiz", 99, code="CODEFOR003"))
        ids.append(begin(client, "quiz", 0, code="CODEFOR004"))
        ids.append(begin(client, "default", 99, person="finished"))
        ids.append(begin(client, "default", 3, person="unfinished", prior=[0.4, 0.9]))
        ids += [begin(client, "blueprint", answers) for answers in (99, 2)]
        with closing(sqlite3.connect(address)) as connection:
            (RELEASE / "server" / "database.sql").write_text("\n".join(connection.iterdump()))
        store("exports", {test: outcomes.of_exports(client, test) for test in SERVED})
        store("served", {key: outcomes.of_served_attempt(client, key) for key in ids})
    exported = RELEASE / "designs" / "exported"
    files = ["--design", f"{exported}.toml", "--bank", f"{exported}.csv"]
    assert main(["export", "quiz", "--db", address, *files]) == 0


if __name__ == "__main__":
    record_banks()
    with tempfile.TemporaryDirectory() as folder:
        record_server(str(Path(folder, "owencat.db")))
    record_designs()
    record_attempts()
    record_simulations()
