"""What a study found, in a few plain sentences."""

from typing import Any

import numpy as np

from owencat.core.results import Z95
from owencat.studies.display import Number, counted
from owencat.studies.profile import Profile
from owencat.studies.reach import Reach
from owencat.studies.study import Study

_COVERAGE_SLACK = 0.01
_NOTABLE_BIAS = 0.2  # of an SD of ability
_FEW = 0.01


def study_findings(study: Study, profile: Profile, reach: Reach) -> list[str]:
    """The most important first."""
    summary = study.summary()
    found = [_headline(summary), *reach.findings(*profile.distribution), _precision(study, summary)]
    if profile.simulated:
        found += [_intervals(profile), _bias(profile, reach.unit)]
    if (right := summary.get("classification_accuracy")) is not None:
        found.append(f"{right:.1%} of the decisions at the cut scores are right.")
    if unscored := summary["flags"].get("no_answers"):
        found.append(f"{unscored:,.0f} of the people answered no item, and have no score.")
    if study.kind != "score":
        found += [_item_use(summary), _content(summary)]
    return [sentence for sentence in found if sentence]


def _headline(summary: dict[str, Any]) -> str:
    length = summary["length"]
    text = (
        f"A test takes {length['mean']:.1f} items on average ({length['min']} to {length['max']})"
    )
    if length["min"] == length["max"]:
        text = f"Every test takes {counted(length['max'], 'item')}"
    if "rmse" not in summary:
        return f"{text}, and the mean standard error is {Number(summary['mean_se'], '.2f')}."
    error = f"an RMSE of {Number(summary['rmse'], '.2f')}"
    if summary["validity"] is None:
        return f"{text}, and its scores have {error}."
    return (
        f"{text}. Its scores correlate {summary['validity']:.3f} with true ability, with {error}."
    )


def _precision(study: Study, summary: dict[str, Any]) -> str:
    target, stops = study.design.target_se, summary.get("stops", {})
    if not target or not stops:
        return ""
    short = 1 - (stops.get("se", 0) + stops.get("decision", 0)) / sum(stops.values())
    if short < _FEW:
        return ""
    return f"{short:.0%} of the tests end before they reach the target SE of {target:g}."


def _intervals(profile: Profile) -> str:
    everyone = profile.overall()
    (coverage,), (error,) = everyone.values["coverage"], everyone.errors["coverage"]
    text = f"The 95% intervals cover the true ability of {coverage:.1%} of examinees"
    if abs(coverage - 0.95) > max(_COVERAGE_SLACK, Z95 * error) and error > 0:
        return f"{text}, so the reported SE is too {'small' if coverage < 0.95 else 'large'} here."
    return f"{text}."


def _bias(profile: Profile, unit: float) -> str:
    """Of the groups that are not tiny, the one that is most clearly off."""
    levels = profile.by_ability()
    bias = levels.values["bias"]
    sure = np.nan_to_num(np.abs(bias) - Z95 * levels.errors["bias"])
    worst = int(np.argmax(sure * (levels.people >= _FEW * levels.people.sum())))
    if sure[worst] < _NOTABLE_BIAS * unit or levels.people[worst] < _FEW * levels.people.sum():
        return ""
    return (
        f"Near an ability of {levels.ability[worst]:+z.1f}, scores are too "
        f"{'high' if bias[worst] > 0 else 'low'} by {abs(bias[worst]):.2f} on average."
    )


def _item_use(summary: dict[str, Any]) -> str:
    parts = [f"The most used item is seen by {summary['max_exposure']:.0%} of examinees"]
    if summary["overlap"] is not None:
        parts.append(f"two tests share {summary['overlap']:.0%} of their items on average")
    unused, items = summary["unused_items"], summary["bank"]["items"]
    never = f"{unused:,} of the {items:,} items {'is' if unused == 1 else 'are'} never used"
    return f"{', '.join(parts)}, and {never if unused else 'every item is used'}."


def _content(summary: dict[str, Any]) -> str:
    content = summary.get("content", [])
    found = []
    if limited := [row for row in content if row["target"].keys() & {"min", "max"}]:
        broken = sum(
            row["achieved"]["min"] < row["target"].get("min", -np.inf) - 1e-9
            or row["achieved"]["max"] > row["target"].get("max", np.inf) + 1e-9
            for row in limited
        )
        found.append(
            f"Some tests break {broken} of the {len(limited)} content limits."
            if broken
            else f"Every test keeps the {counted(len(limited), 'content limit')}."
        )
    shared = [row for row in content if "share" in row["target"]]
    if gaps := [abs(row["achieved"]["share"] - row["target"]["share"]) for row in shared]:
        found.append(f"Content shares are within {100 * max(gaps):.1f} points of their targets.")
    return " ".join(found)
