"""A study's summary, as tables."""

from collections.abc import Callable
from typing import Any

from owencat.studies.display import Table, figure, percent


def summary_table(title: str, summary: dict[str, Any]) -> Table:
    """The figures that the study has."""
    total = summary.get("weighted_examinees", summary["examinees"])

    def shares(counts: dict[str, float]) -> str:
        return ", ".join(f"{name} {percent(count / total)}" for name, count in counts.items())

    def exposure(share: float) -> str:
        cap = summary["settings"].get("max_exposure")
        return percent(share) + (f" (cap {percent(cap)})" if cap else "")

    lines: list[tuple[str, str, Callable[[Any], str]]] = [
        ("examinees", "Examinees", figure),
        ("weighted_examinees", "With their weights", lambda n: figure(n, 0)),
        ("length", "Items each", _length),
        ("validity", "Validity (r with true ability)", figure),
        ("rmse", "RMSE", figure),
        ("bias", "Bias", figure),
        ("coverage", "95% intervals cover", percent),
        ("mean_theta", "Mean theta", figure),
        ("sd_theta", "SD of theta", figure),
        ("mean_se", "Mean SE", figure),
        ("stops", "Stopped by", shares),
        ("flags", "Flagged", shares),
        ("decisions", "Decisions", shares),
        ("classification_accuracy", "Decisions that are right", percent),
        ("max_exposure", "Highest item exposure", exposure),
        ("unused_items", "Items never used", lambda n: f"{n:,} of {summary['bank']['items']:,}"),
        ("overlap", "Items that two tests share", percent),
        ("seed", "Seed", str),
    ]
    shown = [
        (label, show(summary[key])) for key, label, show in lines if summary.get(key, {}) != {}
    ]
    return Table(title, None, shown)


def _length(length: dict[str, Any]) -> str:
    if length["min"] == length["max"]:
        return figure(length["max"])
    return f"{figure(length['mean'], 1)} ({length['min']} to {length['max']})"


def content_table(summary: dict[str, Any]) -> Table:
    """What was asked of the tests' content, and what they had. It may have no rows."""
    content = summary.get("content", []) if summary["length"]["max"] else []
    rows = [(row["name"], *_target(row["target"], row["achieved"])) for row in content]
    return Table("Content", ["", "target", "achieved"], rows)


def _target(target: dict[str, Any], achieved: dict[str, Any]) -> tuple[str, str]:
    counts = f"{_span(achieved['min'], achieved['max'])} a test"
    asked = [percent(target["share"])] if "share" in target else []
    if "max" in target:
        asked.append(_span(target.get("min", 0), target["max"]))
    elif "min" in target:
        asked.append(f"at least {target['min']:g}")
    share = f"{percent(achieved['share'])}, " if "share" in target else ""
    return ", ".join(asked) or "any", share + counts


def _span(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"
