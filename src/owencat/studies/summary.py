"""A study's summary, as tables."""

from collections.abc import Callable
from typing import Any

from owencat.cat.words import in_words
from owencat.common.display import Table, figure, percent
from owencat.studies.limits import breaks_limit, content_of, misses_share


def summary_table(title: str, summary: dict[str, Any]) -> Table:
    """Tabulate the figures of a summary, leaving out those that this study lacks."""
    total = summary.get("weighted_examinees", summary["examinees"])

    def shares(field: str) -> Callable[[dict[str, float]], str]:
        return lambda counts: ", ".join(
            f"{in_words(field, code)} {percent(count / total)}" for code, count in counts.items()
        )

    lines: list[tuple[str, str, Callable[[Any], str]]] = [
        ("examinees", "Examinees", figure),
        ("weighted_examinees", "With their weights", lambda n: figure(n, 2 if n % 1 else 0)),
        ("length", "Items each", _length),
        ("validity", "Validity (r with true theta)", figure),
        ("rmse", "RMSE", figure),
        ("bias", "Bias", figure),
        ("coverage", "95% intervals cover", percent),
        ("mean_theta", "Mean theta", figure),
        ("sd_theta", "SD of theta", figure),
        ("mean_se", "Mean SE", figure),
        ("target_se", "Final SE within target", _precision),
        ("stops", "Stopped by", shares("stop")),
        ("flags", "Flagged", shares("flag")),
        ("decisions", "Decisions", shares("decision")),
        ("classification_accuracy", "Decisions that are right", percent),
        ("max_exposure", "Highest item exposure", percent),
        ("cap", "Exposure cap", _cap),
        ("unused_items", "Items never used", lambda n: f"{n:,} of {summary['bank']['items']:,}"),
        ("overlap", "Items that two tests share", percent),
        ("seed", "Seed", str),
    ]
    shown = [
        (label, show(summary[key])) for key, label, show in lines if summary.get(key, {}) != {}
    ]
    return Table(title, None, shown)


def _precision(found: dict[str, Any]) -> str:
    return f"{percent(found['reached'])} (target {found['target']:g})"


def _cap(cap: dict[str, Any]) -> str:
    verdict = "broken" if cap["items_over"] else "kept"
    return f"{percent(cap['limit'])}, {verdict}: capped items reach {percent(cap['highest'])}"


def _length(length: dict[str, Any]) -> str:
    if length["min"] == length["max"]:
        return figure(length["max"])
    return f"{figure(length['mean'], 1)} ({length['min']} to {length['max']})"


def content_table(summary: dict[str, Any]) -> Table:
    """Tabulate each content target beside what the tests achieved. There may be no rows."""
    rows = [
        (row["name"], *_target(row["target"], row["achieved"]), _verdict(row))
        for row in content_of(summary)
    ]
    return Table("Content", ["", "target", "achieved", "outcome"], rows)


def _verdict(row: dict[str, Any]) -> str:
    if not row["target"]:
        return ""
    return "missed" if breaks_limit(row) or misses_share(row) else "met"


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
