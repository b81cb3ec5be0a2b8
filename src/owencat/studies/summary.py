"""A study's summary, as tables."""

from collections.abc import Callable
from typing import Any

from owencat.cat.words import in_words
from owencat.common.display import Number, Table, figure, percent
from owencat.studies.limits import breaks_limit, content_of, misses_share
from owencat.studies.plausible.tables import population_tables

_OF_SCORES = ("validity", "rmse", "bias", "coverage", "mean_theta", "sd_theta", "mean_se")


def summary_tables(title: str, summary: dict[str, Any]) -> list[Table]:
    """All the tables of a summary. Some may have no rows."""
    return [
        summary_table(title, summary),
        ability_table(summary),
        route_table(summary),
        content_table(summary),
        *population_tables(summary),
    ]


def ability_table(summary: dict[str, Any]) -> Table:
    """Tabulate each of several abilities, and any composite."""
    each: dict[str, dict[str, Any]] = summary.get("by_dimension", {})
    columns: list[tuple[str, str, Callable[[Any], Any]]] = [
        ("length", "Items", _length),
        ("validity", "Validity", Number),
        ("rmse", "RMSE", Number),
        ("bias", "Bias", Number),
        ("coverage", "Coverage", lambda share: Number(share, ".1%")),
        ("mean_theta", "Mean theta", Number),
        ("sd_theta", "SD of theta", Number),
        ("mean_se", "Mean SE", Number),
        ("target_se", "SE within target", _precision),
    ]
    columns = [column for column in columns if any(column[0] in own for own in each.values())]
    rows = [
        [name, *(show(own[key]) if key in own else None for key, _, show in columns)]
        for name, own in each.items()
    ]
    return Table("Abilities", ["", *(label for _, label, _ in columns)], rows)


def route_table(summary: dict[str, Any]) -> Table:
    """Tabulate how many people took each route through a multistage test."""
    total = summary.get("weighted_examinees", summary["examinees"])
    rows = [(name, n, Number(n / total, ".1%")) for name, n in summary.get("routes", {}).items()]
    return Table("Routes", ["route", "people", "share"], rows, digits=1)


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
        ("estimated_accuracy", "Estimated accuracy", percent),
        ("classification_consistency", "Estimated consistency", percent),
        ("max_exposure", "Highest item exposure", percent),
        ("cap", "Exposure cap", _cap),
        ("unused_items", "Items never used", lambda n: f"{n:,} of {summary['bank']['items']:,}"),
        ("overlap", "Items that two tests share", percent),
        ("seed", "Seed", str),
    ]
    # With several abilities, the figures about scores are in `ability_table` instead.
    hidden: tuple[str, ...] = _OF_SCORES if "by_dimension" in summary else ()
    hidden += () if "rmse" in summary else ("classification_accuracy",)  # It is the estimate.
    shown = [
        (label, show(summary[key]))
        for key, label, show in lines
        if summary.get(key, {}) != {} and key not in hidden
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
