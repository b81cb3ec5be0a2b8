"""A testing programme with simulated people, run through the command line and a real server.

The truth is made up, and answers follow the naive twin's curves, so none of it rests on owencat.
"""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl
import twin
from hosting import KEY, PLATFORM, Process, finish, start

from owencat.cli.main import main

LETTERS = "ABCD"


def owencat(command):
    """Run a command, and give its summary if it printed one."""
    with redirect_stdout(io.StringIO()) as printed:
        assert main(command.split()) == 0, command
    return json.loads(printed.getvalue()) if "--json" in command else None


def made_up_items(model, count, sd, random):
    """By id. Their difficulties span a population of this SD."""
    items = {}
    for number, b in enumerate(random.permutation(np.linspace(-1.8, 2.2, count)) * sd, 1):
        slope = 1.0 if model == "rasch" else random.uniform(1.2, 2.4)
        if model == "graded":
            items[f"q{number}"] = twin.item(slope, b / 2 + np.array([-1, 0, 1]), model="graded")
        else:
            items[f"q{number}"] = twin.item(slope, b, 0.2 * (model == "3pl"))
    return items


def answers_of(items, theta, random):
    """What each person would score on each item, by the item's id."""
    scores = {}
    for name, item in items.items():
        below = np.cumsum(np.exp(twin.log_chances(item, 1, theta)), axis=0)[:-1]
        scores[name] = (random.random(len(theta)) > below).sum(axis=0)
    return scores


def write_questions(path, items):
    """Ratings, or choices whose key is B. Either way, the nth option scores n from 0."""
    rows = []
    for name, item in items.items():
        options = {letter: f"option {letter}" for letter in LETTERS[: len(item["b"]) + 1]}
        kind = {"type": "rating"} if len(options) > 2 else {"key": "B"}
        rows.append({"id": name, "stem": f"Question {name}", **options, **kind})
    pl.DataFrame(rows).write_csv(path)


def give(design, answers, codes_from_roster=False):
    """Serve a test, and let everyone take it. Person n has the id `pn`."""
    people = len(next(iter(answers.values())))
    with Process(Path.cwd(), design, key=KEY) as server:
        entries = [{"person": f"p{n}"} for n in range(people)]
        if codes_from_roster:
            owencat(f"export {design} --codes codes.csv")
            codes = dict(pl.read_csv("codes.csv").select("id", "code").iter_rows())
            entries = [{"code": codes[f"p{n}"]} for n in range(people)]

        def sit(person):
            state = start(server.client, Path(design).stem, PLATFORM, **entries[person])
            finish(server.client, state, lambda item: LETTERS[answers[item["id"]][person]])

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(sit, range(people)))


def results(path):
    """A table of scores, in the order of the people's numbers."""
    return pl.read_csv(path).sort(pl.col("id").str.strip_prefix("p").cast(int))


def bias(table, theta):
    return float(np.mean(table["theta"].to_numpy() - theta))


def coverage(table, theta):
    return float(
        np.mean((table["lower"].to_numpy() <= theta) & (theta <= table["upper"].to_numpy()))
    )
