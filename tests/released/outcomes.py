"""What a release makes of the stored files. `record.py` stores it, and the tests compare it.

These functions use only what the manual of 0.1.0 shows, so that they run under every release.
"""

import json
import zlib
from dataclasses import asdict
from pathlib import Path

import pytest

import owencat as oc

RELEASE = Path(__file__).with_name("0.1.0")
SECRET, KEY = "an-admin-secret-for-tests", "an-api-key-for-the-tests"
ADMIN, PLATFORM = ({"Authorization": f"Bearer {secret}"} for secret in (SECRET, KEY))
SERVED = ("quiz", "default", "blueprint")
TYPED_ANSWERS = {
    "q1": "B",
    "q2": "Square",
    "q3": "1,41",
    "q4": "C",
    "q5": "B",
    "q6": "B",
    "q7": "4",
}


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_text(encoding="utf-8"))


def assert_same(found, expected, place="result"):
    """Floats must agree to 1e-6 and all else exactly. A later release may add keys."""
    if isinstance(expected, dict):
        for key in expected:
            assert_same(found[key], expected[key], f"{place}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for number, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{place}[{number}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=1e-6), place
    else:
        assert found == expected, place


def of_bank(path):
    bank = oc.read_bank(path)
    return {
        "ids": " ".join(bank.ids),
        "attributes": {name: "|".join(values) for name, values in bank.attributes.items()},
        "categories": bank.categories.tolist(),
        "expected_scores": oc.expected_scores(bank, [-1.0, 1.0]).tolist(),
    }


def of_simulation(test, **options):
    """Each person's items and answers, and their result."""
    study = test.simulate(**{"examinees": 12, "seed": 1971} | options, trace=True)
    people, paths = study.frame(), study.trace().partition_by("id", maintain_order=True)
    columns = ("true_theta", "theta", "se", "stop", "flag", "decision", "score", "band")
    return {
        "paths": [
            " ".join(f"{item}={score}" for item, score in path.select("item", "response").rows())
            for path in paths
        ],
        **{name: people[name].to_list() for name in columns if name in people.columns},
    }


def made_up_score(item_id, categories):
    return zlib.crc32(item_id.encode()) % categories


def answer_next(attempt):
    item = attempt.next_item()
    attempt.answer(item.id, made_up_score(item.id, item.categories))
    return item.id


def of_saved_attempt(test, saved):
    """The score on resuming, the items that follow, and the final result."""
    attempt, items = test.resume(saved), []
    # Asking for the score of an unfinished shadow test just after resuming it crashed 0.1.0.
    so_far = None if test.design.blueprint else [attempt.result.theta, attempt.result.se]
    while not attempt.finished:
        items.append(answer_next(attempt))
    return {"so_far": so_far, "items": items, "result": asdict(attempt.result)}


def send_next(client, state):
    """Answer the current item of a served attempt, and return the attempt's new state."""
    item = state["item"]["id"]
    if state["item"]["stem"]:
        body, headers = {"item": item, "answer": TYPED_ANSWERS[item]}, None
    else:
        body, headers = {"item": item, "score": made_up_score(item, 2)}, PLATFORM
    reply = client.post(f"/api/attempts/{state['id']}/answers", json=body, headers=headers)
    return reply.raise_for_status().json()


def of_served_attempt(client, attempt_id):
    """Where the attempt stands, each item that it goes on to show, and its final result."""
    state = client.get(f"/api/attempts/{attempt_id}").raise_for_status().json()
    found = {"state": state, "items": [], "media": []}
    while not state["finished"]:
        found["items"].append(state["item"])
        found["media"] += [client.get(file["url"]).text for file in state["item"].get("media", ())]
        state = send_next(client, state)
    return found | {"result": state["result"]}


def of_exports(client, test):
    parts = ["results", "responses", "answers", "priors"]
    parts += ["codes", "bank"] if test == "quiz" else []
    # Version 0.1.0 could not export the score of an unfinished shadow test.
    address = f"/api/admin/tests/{test}/export/{{}}?format=json&finished={test == 'blueprint'}"
    return {
        part: client.get(address.format(part), headers=ADMIN).raise_for_status().json()
        for part in parts
    }
