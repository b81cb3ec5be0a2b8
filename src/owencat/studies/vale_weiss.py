"""Vale & Weiss (1977), A Rapid Item-Search Procedure: its table and its open questions."""

import time
from typing import Any, NamedTuple

import numpy as np

from owencat.assembly.engine import build_engine
from owencat.cat.bank import Bank
from owencat.cat.design import Design
from owencat.cat.records import SIMULATE
from owencat.cat.synthetic import BUILT_IN, generate_bank
from owencat.common.arrays import Floats
from owencat.common.display import Number, Part, Table
from owencat.studies.runner import run_study
from owencat.studies.tasks import Task
from owencat.studies.urry import simulated

LENGTH = 30
POOLS = (
    "The pools have made-up parameters over the paper's ranges: a from 0.4 to 2.8, b from -3 to "
    "3, c = 0.2."
)
# Each row holds the pool's size and the grid, and then the paper's time as a share of the full
# search's, and its equivalent pool.
_TABLE_1 = (
    (200, (6, 8), 0.33526, 76.932),
    (313, (8, 12), 0.19080, 71.404),
    (580, (8, 12), 0.10512, 73.947),
)
_GRIDS = ((2, 3), (4, 6), (6, 8), (8, 12), (12, 18), (16, 24), (32, 48), (64, 96), (128, 192))
_GRID_POOLS = (200, 580, 10_000)
_FULL_PEOPLE, _BLOCKED_PEOPLE = 300, 3000  # The full search is slower, so it is timed on fewer.
_EXAMINEES = 10_000


class Cost(NamedTuple):
    """The mean cost of one test, and the scores that the tests gave."""

    seconds: float
    evaluations: float
    theta: Floats


def pool(items: int) -> Bank:
    """Make up a pool of items, as `POOLS` describes."""
    return generate_bank(items, metric="normal", seed=1977)


def _cost(bank: Bank, people: int, seed: int, repeats: int = 1, **options: Any) -> Cost:
    engine = build_engine(bank, Design.of({"max_items": LENGTH, "scoring": "owen", **options}))
    task, times = Task(SIMULATE, people, np.array([(0.0, 1.0)]), seed), []
    for _ in range(repeats):
        start = time.process_time()
        study = run_study(engine, task, threads=1)
        times.append(time.process_time() - start)
    return Cost(min(times) / people, study.tally.evaluations / people, study.theta)


def equivalent_pool(items: int, share: float) -> float:
    """The pool that a full search covers with this share of its work (equations 20 to 22)."""
    mean_used = (LENGTH - 1) / 2
    return share * (items - mean_used) + mean_used


def table_1(seed: int) -> Part:
    """Reproduce Table 1, which compares the blocked search with the full one."""
    rows, same = [], True
    for items, grid, paper_share, paper_pool in _TABLE_1:
        full = _cost(pool(items), _FULL_PEOPLE, seed, 2, search="full")
        blocks = _cost(pool(items), _BLOCKED_PEOPLE, seed, 2, search="blocks", grid=grid)
        same &= np.array_equal(full.theta, blocks.theta[:_FULL_PEOPLE])
        # A coarse clock can report that no time has passed.
        timed = blocks.seconds / (full.seconds or np.nan)
        counted = blocks.evaluations / full.evaluations
        shares = (Number(share, ".1%") for share in (paper_share, timed, counted))
        pools = (paper_pool, *(equivalent_pool(items, share) for share in (timed, counted)))
        rows.append((items, "{} × {}".format(*grid), *shares, *(Number(n, ".0f") for n in pools)))
    kinds = ("paper", "our time", "our evaluations")
    return Part(
        "Vale & Weiss's Table 1: the blocked search as a share of the full one",
        [
            f"On {items} items the blocked search takes {timed:.1%} of the full search's time and "
            f"{counted:.1%} of its evaluations; the paper has {paper_share:.1%} of the time. The "
            f"two searches gave {'the same' if same else 'DIFFERENT'} scores to {_FULL_PEOPLE} "
            "examinees on each pool."
        ],
        Table(
            "",
            ["Items", "Grid", *(f"{name}, {kind}" for name in ("Share", "Pool") for kind in kinds)],
            rows,
            f"{POOLS} Pool is the size that a full search could cover for the same work. Our time "
            f"is the CPU time of whole {LENGTH}-item tests, and varies from run to run. "
            "Evaluations count both items and the bounds of blocks.",
        ),
    )


def grid_size(seed: int) -> Part:
    """Find the grid of blocks that needs the fewest evaluations."""
    names = ["{} × {}".format(*grid) for grid in _GRIDS]
    designs: list[dict[str, Any]] = [{"search": "blocks", "grid": grid} for grid in _GRIDS]
    designs += [{"search": "blocks"}]
    work = np.array(
        [
            [_cost(bank, 100, seed, **design).evaluations / LENGTH for design in designs]
            for bank in map(pool, _GRID_POOLS)
        ]
    )
    bests = ", ".join(
        f"{names[row[:-1].argmin()]} for {items:,} items"
        for items, row in zip(_GRID_POOLS, work, strict=True)
    )
    rapid = [_cost(bank, _EXAMINEES, seed).evaluations / LENGTH for bank in map(pool, _GRID_POOLS)]
    rows = [(name, *row) for name, row in zip([*names, "default"], work.T.tolist(), strict=True)]
    return Part(
        "Left open by Vale & Weiss: the best grid",
        [
            f"The equal grid with the fewest evaluations is {bests}.",
            f"With its shortlists, the default search needs {min(rapid):.1f} to {max(rapid):.1f} "
            "evaluations a choice, and no grid has to be chosen.",
        ],
        Table(
            "",
            ["Grid (a × b)", *(f"{items:,} items" for items in _GRID_POOLS)],
            [*rows, ("default, with shortlists", *rapid)],
            "Evaluations to choose one item. The last row includes filling the shortlists, spread "
            f"over {_EXAMINEES:,} examinees.",
            digits=1,
        ),
    )


def difficulty_alone(seed: int) -> Part:
    """Find what is lost by choosing items on their difficulty alone."""
    rows, longer = [], []
    for name, bank in {"580 items": pool(580), "Urry's B": BUILT_IN["urry-b"]()}.items():
        lengths = []
        for select in ("owen", "difficulty"):
            fixed = simulated(bank, _EXAMINEES, seed, select=select, max_items=LENGTH).summary()
            lengths.append(simulated(bank, _EXAMINEES, seed, select=select, se=0.3).items.mean())
            rows.append(
                (name, select, fixed["validity"], fixed["rmse"], Number(lengths[-1], ".1f"))
            )
        longer.append(lengths[1] / lengths[0] - 1)
    return Part(
        "Left open by Vale & Weiss: matching on difficulty alone",
        [
            f"To reach SE 0.3, matching on difficulty alone takes {longer[0]:.0%} more items "
            f"where slopes vary, and {longer[1]:.0%} more on bank B, where they are all equal."
        ],
        Table(
            "",
            ["Bank", "Select", f"Validity at {LENGTH}", f"RMSE at {LENGTH}", "Items to SE 0.3"],
            rows,
            f"The same {_EXAMINEES:,} examinees and answers.",
        ),
    )
