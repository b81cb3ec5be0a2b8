"""Whether a study's tests kept the design's exposure cap and content targets, from its summary."""

import math
from typing import Any

from owencat.common.display import counted, percent
from owencat.common.errors import some

# A share is missed when it is off by over 2 points, or by over a fifth of its target.
_SHARE_SLACK, _RELATIVE_SLACK = 0.02, 0.2
_ROUNDING = 1e-9


def breaks_limit(row: dict[str, Any]) -> bool:
    """Whether any test fell outside the counts in this row of the summary's content."""
    target, achieved = row["target"], row["achieved"]
    return bool(
        achieved["min"] < target.get("min", -math.inf) - _ROUNDING
        or achieved["max"] > target.get("max", math.inf) + _ROUNDING
    )


def misses_share(row: dict[str, Any]) -> bool:
    """Whether the tests, taken together, missed the share in this row."""
    if "share" not in row["target"]:
        return False
    return _gap(row) > min(_SHARE_SLACK, _RELATIVE_SLACK * row["target"]["share"]) + _ROUNDING


def _gap(row: dict[str, Any]) -> float:
    return float(abs(row["achieved"]["share"] - row["target"]["share"]))


def content_of(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """The summary's rows of content targets. There are none if nobody got an item."""
    return summary.get("content", []) if summary["length"]["max"] else []


def _count_and_share_targets(summary: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """Split out the content targets that limit a count, and those that set a share."""
    content = content_of(summary)
    return (
        [row for row in content if row["target"].keys() & {"min", "max"}],
        [row for row in content if "share" in row["target"]],
    )


def limits_broken(summary: dict[str, Any]) -> list[str]:
    """A sentence for each kind of limit that was not kept."""
    found, (counts, shares) = [], _count_and_share_targets(summary)
    if (cap := summary.get("cap")) and cap["items_over"]:
        found.append(
            f"The exposure cap of {percent(cap['limit'])} is broken by "
            f"{counted(cap['items_over'], 'item')}: up to {percent(cap['highest'])} of examinees "
            "see one."
        )
    if broken := [row["name"] for row in counts if breaks_limit(row)]:
        found.append(
            f"Some tests break {len(broken):,} of {counted(len(counts), 'content limit')}: "
            f"{some(broken, 3)}."
        )
    if missed := [row for row in shares if misses_share(row)]:
        worst = max(missed, key=_gap)
        found.append(
            f"The tests miss {len(missed):,} of {counted(len(shares), 'content share')}. The "
            f"furthest off is {worst['name']}, with {percent(worst['achieved']['share'])} of the "
            f"items against a target of {percent(worst['target']['share'])}."
        )
    return found


def limits_kept(summary: dict[str, Any]) -> list[str]:
    """A sentence for each kind of limit that was kept."""
    found, (counts, shares) = [], _count_and_share_targets(summary)
    if (cap := summary.get("cap")) and not cap["items_over"]:
        found.append(f"The exposure cap of {percent(cap['limit'])} is kept.")
    if counts and not any(map(breaks_limit, counts)):
        found.append(f"Every test keeps the {counted(len(counts), 'content limit')}.")
    if shares and not any(map(misses_share, shares)):
        points = max(math.ceil(1000 * max(map(_gap, shares)) - _ROUNDING), 1) / 10
        found.append(f"Every content share is met, to within {points:.1f} percentage points.")
    return found
