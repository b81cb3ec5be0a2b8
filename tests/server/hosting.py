"""Servers, banks and examinees for the tests."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx

import owencat

SECRET, KEY = "an-admin-secret-for-tests", "an-api-key-for-the-tests"
ADMIN, PLATFORM = ({"Authorization": f"Bearer {secret}"} for secret in (SECRET, KEY))


def write_test(folder, design="max_items = 4", serve="", items=20, name="quiz", key="A"):
    """Sums with made-up parameters, the hardest last."""
    rows = [
        f"q{n},{1 + n % 3 / 4},{4 * n / items - 2.03},1.7,{n} + 1?,{n + 1},{n + 2},{n + 3},{key}"
        for n in range(items)
    ]
    (folder / f"{name}.csv").write_text("\n".join(["id,a,b,metric,stem,A,B,C,key", *rows]))
    path = folder / f"{name}.toml"
    path.write_text(f'bank = "{name}.csv"\n{design}\n[serve]\n{serve}\n')
    return path


def write_battery(
    folder, design="", serve="", names=("Algebra", "Geometry", "Number"), name="quiz"
):
    """Ten sums for each ability, with made-up parameters. Item `q2-7` is the third's eighth."""
    with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "a", "b", "metric", "area", "stem", "A", "B", "key"])
        for place, area in enumerate(names):
            for n in range(10):
                parameters = [1.2 + (n + place) % 3 / 4, (n - 4.4) / 2.5 + place / 50, 1.7]
                rows.writerow([f"q{place}-{n}", *parameters, area, f"{n} + 1?", n + 1, n + 2, "A"])
    path = folder / f"{name}.toml"
    reading = f'bank = "{name}.csv"\ndimensions = "area"\ncorrelations = 0.5'
    path.write_text(f"{reading}\n{design}\n[serve]\n{serve}\n", encoding="utf-8")
    return path


def start(client, test="quiz", headers=None, **body):
    reply = client.post(f"/api/tests/{test}/attempts", json=body, headers=headers)
    assert reply.status_code == 200, reply.text
    return reply.json()


def send(client, state, answer):
    body = {"item": state["item"]["id"], "answer": answer}
    return client.post(f"/api/attempts/{state['id']}/answers", json=body)


def look(client, state):
    return client.get(f"/api/attempts/{state['id']}").json()


def finish(client, state, answer_to=lambda item: "A"):
    """The last state, and the ids of the items given."""
    items = []
    while not state["finished"]:
        items.append(state["item"]["id"])
        reply = send(client, state, answer_to(state["item"]))
        assert reply.status_code == 200, reply.text
        state = reply.json()
    return state, items


def exported(client, part, test="quiz", **query):
    query |= {"format": "json"}
    reply = client.get(f"/api/admin/tests/{test}/export/{part}", params=query, headers=ADMIN)
    assert reply.status_code == 200, reply.text
    return reply.json()


class Process:
    """`owencat serve` as users run it."""

    def __init__(self, folder, *words, secret="", key=""):
        self.folder, self.words, self.port = folder, list(map(str, words)), 0
        self.environment = os.environ | {
            "OWENCAT_ADMIN_SECRET": secret,
            "OWENCAT_API_KEY": key,
            "PYTHONPATH": str(Path(owencat.__file__).parents[1]),
        }

    def __enter__(self):
        self.start()
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        self.process.communicate(timeout=30)

    def start(self):
        command = [sys.executable, "-m", "owencat", "serve", *self.words, f"--port={self.port}"]
        self.process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, text=True
        )
        self.banner = ""
        while "Ctrl-C" not in self.banner:
            line = self.process.stdout.readline()
            assert line, "the server did not start"
            self.banner += line
        self.url, self.port = re.search(r"(http://127\.0\.0\.1:(\d+))/", self.banner).groups()
        self.secret_file = self.folder / re.search(r"the secret is in (.*)\)", self.banner)[1]

    @property
    def secret(self):
        return self.secret_file.read_text().strip()

    def kill(self):
        self.process.kill()
        self.process.communicate()
