"""What the admin page shows of several abilities: a summary of each, and one person's path."""

from collections.abc import Sequence

import polars as pl

from owencat.cat.abilities import COMPOSITE
from owencat.server.records import Records
from owencat.server.rescoring import rescored
from owencat.server.stored_attempt import Row, StoredAttempt

_AVERAGED = ("score", "theta", "se", "items", "points")


def measures_of(records: Records) -> list[str]:
    """The abilities of the selected attempts' versions, and then the composite if there is one."""
    exams = records.exams()
    names = [name for exam in exams for name in exam.test.bank.dimensions]
    if any(exam.test.design.composite and not exam.giving.pilot for exam in exams):
        names.append(COMPOSITE)
    return list(dict.fromkeys(names))


def ability_summary(records: Records) -> list[Row]:
    """A row for each ability, about the finished attempts that had an item on it."""
    names = measures_of(records)
    schema = {"ability": pl.String, **dict.fromkeys(_AVERAGED, pl.Float64)}
    parts = [pl.DataFrame(schema=schema)]
    for chunk in records.chunks() if names else ():
        results = records.results([stored for stored in chunk if stored.row["item"] is None])
        rows = [
            [name, *(result.get(f"{figure}_{name}") for figure in _AVERAGED)]
            for result in results
            for name in names
            if _is_measured(result, name)
        ]
        parts.append(pl.DataFrame(rows, schema, orient="row"))
    summary = (
        pl.concat(parts)
        .group_by("ability")
        .agg(
            pl.len().alias("people"),
            pl.col(*_AVERAGED).mean().name.prefix("mean_"),
            pl.col("score", "theta").std().name.prefix("sd_"),
        )
    )
    found = {row["ability"]: row for row in summary.to_dicts()}
    return [found.get(name, {"ability": name, "people": 0}) for name in names]


def _is_measured(result: Row, name: str) -> bool:
    if result.get(f"theta_{name}") is None:
        return bool(result.get(f"possible_{name}"))
    return result.get(f"flag_{name}") != "no_answers"


def ability_paths(stored: StoredAttempt, steps: Sequence[Row]) -> list[Row]:
    """Each ability's theta and SE after each step, had the test ended there.

    The running estimate will not do, since a step records it only for what its item measures.
    """
    if not steps or stored.exam.giving.pilot:
        return []
    so_far = [steps[: count + 1] for count in range(len(steps))]
    results = rescored([stored] * len(steps), so_far)
    return [
        {"ability": name}
        | {figure: [row[f"{figure}_{name}"] for row in results] for figure in ("theta", "se")}
        for name in stored.exam.test.bank.dimensions
    ]
