"""What a study found, in a few plain sentences."""

from typing import Any

import numpy as np

from owencat.cat.records import Z95
from owencat.common.display import Number, counted, percent
from owencat.studies.limits import limits_broken, limits_kept
from owencat.studies.measured_range import InformationCurve, rounded_theta
from owencat.studies.profile import Profile
from owencat.studies.study import Study

_COVERAGE_SLACK = 0.01
_NOTABLE_BIAS = 0.2  # This is in SDs of ability.
_FEW = 0.01


def study_findings(study: Study, profile: Profile, curve: InformationCurve) -> list[str]:
    """Describe a study in sentences, with the most important first."""
    summary = study.summary()
    found = [_headline(summary), *limits_broken(summary), *curve.findings(*profile.distribution)]
    found.append(_precision(summary))
    if profile.simulated:
        found += [_intervals(profile), _bias(profile, curve.unit)]
    if (right := summary.get("classification_accuracy")) is not None:
        found.append(f"{percent(right)} of the decisions at the cut scores are right.")
    if unscored := summary["flags"].get("no_answers"):
        share = unscored / summary.get("weighted_examinees", summary["examinees"])
        found.append(f"{percent(share)} of the people answered no item, and have no score.")
    if study.kind != "score":
        found += [_item_use(study, summary), " ".join(limits_kept(summary))]
    return [sentence for sentence in found if sentence]


def _headline(summary: dict[str, Any]) -> str:
    length = summary["length"]
    text = (
        f"A test takes {length['mean']:.1f} items on average ({length['min']} to {length['max']})"
    )
    if length["min"] == length["max"]:
        text = f"Every test takes {counted(length['max'], 'item')}"
    if "rmse" not in summary:
        return f"{text}, and the mean standard error is {Number(summary['mean_se'])}."
    error = f"an RMSE of {Number(summary['rmse'])}"
    if summary["validity"] is None:
        return f"{text}, and its scores have {error}."
    return f"{text}. Its scores correlate {summary['validity']:.3f} with true theta, with {error}."


def _precision(summary: dict[str, Any]) -> str:
    if not (precision := summary.get("target_se")) or precision["reached"] > 1 - _FEW:
        return ""
    text = (
        f"{percent(precision['reached'])} of the tests end with an SE within the target of "
        f"{precision['target']:g}."
    )
    if decided := summary["stops"].get("decision"):
        share = percent(decided / sum(summary["stops"].values()))
        text += f" A sure decision stops {share} of the tests, whatever their SE."
    return text


def _intervals(profile: Profile) -> str:
    everyone = profile.overall()
    (coverage,) = everyone.values["coverage"]
    (low,), (high,) = everyone.interval("coverage")
    text = f"The 95% intervals cover the true theta of {percent(coverage)} of examinees"
    if abs(coverage - 0.95) > _COVERAGE_SLACK and not low <= 0.95 <= high:
        return (
            f"{text}, so they are too {'narrow' if coverage < 0.95 else 'wide'} for these people."
        )
    return f"{text}."


def _bias(profile: Profile, unit: float) -> str:
    """Describe the bias at the level of ability where it is clearest, ignoring tiny groups."""
    levels = profile.by_ability()
    bias = levels.values["bias"]
    least_bias = np.nan_to_num(np.abs(bias) - Z95 * levels.errors["bias"])
    large_enough = levels.people >= _FEW * levels.people.sum()
    worst = int(np.argmax(least_bias * large_enough))
    if least_bias[worst] < _NOTABLE_BIAS * unit or not large_enough[worst]:
        return ""
    return (
        f"Near a true theta of {rounded_theta(levels.ability[worst], unit)}, scores are too "
        f"{'high' if bias[worst] > 0 else 'low'} by {abs(bias[worst]):.2f} on average."
    )


def _item_use(study: Study, summary: dict[str, Any]) -> str:
    item = "scored item" if study.design.pretest else "item"
    parts = [f"The most used {item} is seen by {percent(summary['max_exposure'])} of examinees"]
    if summary["overlap"] is not None:
        parts.append(f"two tests share {percent(summary['overlap'])} of their items on average")
    unused, items = summary["unused_items"], summary["bank"]["items"]
    never = f"{unused:,} of the {items:,} items {'is' if unused == 1 else 'are'} never used"
    return f"{', '.join(parts)}, and {never if unused else 'every item is used'}."
