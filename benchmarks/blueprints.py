"""Time shadow tests on TestDesign's public pools, against solving afresh at every step.

    python benchmarks/blueprints.py [FOLDER] [--examinees N] [--baseline N]

The baseline gives HiGHS the whole integer program at each step, on the same model and people.
"""

import argparse
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np

import owencat as oc
from owencat.assembly import assembler as assembly
from owencat.assembly import model, shadow, solver

BANKS = Path(__file__).parents[2] / "shared" / "data" / "banks"


def load(folder: Path, pool: str) -> oc.AdaptiveTest:
    def path(kind: str) -> Path:
        return folder / f"TestDesign_{kind}_{pool}.csv"

    return oc.AdaptiveTest(
        path("itempool"),
        attributes=path("itemattrib"),
        blueprint=path("constraints"),
        stimuli=path("stimattrib") if path("stimattrib").exists() else None,
    )


def without_shortcuts() -> ExitStack:
    stack = ExitStack()
    for owner, name, value in [
        (shadow, "REASSEMBLY_SHIFT", -1.0),
        (assembly, "_CACHED_STEPS", -1),
        (assembly, "solve", lambda program, share: solver.branch_and_bound(program, 1e-3)),
        (model.Model, "shortlists", lambda self, items, *rest: [items]),
    ]:
        stack.enter_context(patch.object(owner, name, value))
    return stack


def timed(test: oc.AdaptiveTest, examinees: int) -> tuple[float, np.ndarray]:
    """Milliseconds of CPU time a test, and the standard errors."""
    start = time.process_time()
    study = test.simulate(examinees, seed=1, threads=1)
    return 1000 * (time.process_time() - start) / examinees, study.se


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=BANKS)
    parser.add_argument("--examinees", type=int, default=200)
    parser.add_argument("--baseline", type=int, default=20, help="examinees for the baseline")
    args = parser.parse_args()
    print(f"{'pool':14}{'ms a test':>10}{'baseline':>10}{'ratio':>7}{'mean SE':>9}{'baseline':>10}")
    for pool in ("science_1000", "reading_303"):
        timed(load(args.folder, pool), 1)
        ours, errors = timed(load(args.folder, pool), args.examinees)
        test = load(args.folder, pool)
        with without_shortcuts():
            theirs, exact = timed(test, args.baseline)
        both = min(args.examinees, args.baseline)
        print(
            f"{pool:14}{ours:10.1f}{theirs:10.1f}{theirs / ours:7.1f}"
            f"{errors[:both].mean():9.4f}{exact[:both].mean():10.4f}"
        )


if __name__ == "__main__":
    main()
