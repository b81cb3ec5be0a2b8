"""Reading and scoring a large CSV of responses, against a bare `polars.read_csv` of it.

The target is 1,000,000 people × 100 items within 3× polars' time, in under 2 GB. Each figure
comes from a fresh process, so that imports and the loading of compiled code count.

    python benchmarks/reading.py [--people N] [--items N]
"""

import os
import tempfile
from argparse import ArgumentParser

from measure import heading, process, row

MAKE = """
import numpy as np, polars as pl, owencat as oc
bank, random = oc.generate_bank({items}), np.random.default_rng(1)
oc.write_bank(bank, "bank.csv")
with open("responses.csv", "wb") as file:
    for start in range(0, {people}, 50_000):
        theta = random.normal(size=(min(50_000, {people} - start), 1))
        chance = bank.c + (1 - bank.c) / (1 + np.exp(-1.7 * bank.a * (theta - bank.b)))
        scores = pl.DataFrame((random.random(chance.shape) < chance).astype(np.int8), bank.ids)
        scores.with_row_index("id", start).write_csv(file, include_header=not start)
"""
READ = "import owencat as oc; bank = oc.read_bank('bank.csv')\n"
CASES = {
    "polars.read_csv": ["-c", "import polars; polars.read_csv('responses.csv')"],
    "read_responses": ["-c", READ + "oc.read_responses('responses.csv', bank)"],
    "owencat score": ["-m", "owencat", "score", "bank.csv", "responses.csv", "--json"],
    "owencat score --out": [
        *("-m", "owencat", "score", "bank.csv", "responses.csv"),
        *("--out", "scores.parquet"),
    ],
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1_000_000)
    parser.add_argument("--items", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        process(["-c", MAKE.format(**vars(args))], folder)
        # The better of two runs, since the first may compile.
        figures = {
            name: min((process(case, folder) for _ in range(2)), key=lambda run: run["wall"])
            for name, case in CASES.items()
        }
    title = f"{args.people:,} people × {args.items:,} items from CSV, on {os.cpu_count()} cores"
    heading(title, "work", "seconds", "beside polars", "peak MB")
    for name, run in figures.items():
        ratio = run["wall"] / figures["polars.read_csv"]["wall"]
        row(f"`{name}`", f"{run['wall']:.2f}", f"{ratio:.1f}×", f"{run['peak']:,.0f}")


if __name__ == "__main__":
    main()
