"""What a study found, in a few plain sentences."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from owencat.cat.records import Z95
from owencat.common.display import Number, counted, percent
from owencat.common.errors import some
from owencat.studies.limits import limits_broken, limits_kept
from owencat.studies.measured_range import InformationCurve, rounded_theta
from owencat.studies.profile import Profile
from owencat.studies.study import Study

_COVERAGE_SLACK = 0.01
_NOTABLE_BIAS = 0.2  # This is in SDs of ability.
_FEW = 0.01
_MOST_DESCRIBED = 3


def study_findings(study: Study, profile: Profile, curve: InformationCurve) -> list[str]:
    """Describe a study in sentences, with the most important first."""
    summary = study.summary()
    found = [_headline(summary), *limits_broken(summary), *curve.findings(*profile.distribution)]
    found.append(_precision(summary))
    if profile.simulated:
        found += [_intervals(profile), _bias(profile, curve.unit)]
    return _with_general_findings(found, study, summary)


def joint_findings(
    study: Study, profile: Profile, curves: Mapping[str, InformationCurve]
) -> list[str]:
    """The same for several abilities. `curves` has the information of each one's own items."""
    summary = study.summary()
    each, scored = summary["by_dimension"], {n: own for n, own in profile.measures.items() if own}
    found = [_joint_headline(summary), *limits_broken(summary)]
    if unscored := [name for name in study.dimensions if name not in scored]:
        found.append(f"Nobody gets an item of {some(unscored)}, and so nobody has a score there.")
    gaps = {n: " ".join(curve.findings(*scored[n].distribution)) for n, curve in curves.items()}
    # A sure decision stops the whole test, so only that has stops.
    found += _for_each(gaps) + _for_each({n: _precision(summary | each[n]) for n in scored})
    if profile.simulated:
        units = dict(zip(study.dimensions, study.engine.priors[:, 1].tolist(), strict=True))
        # Among many abilities, one or two would seem to miss 95% by chance alone.
        z = NormalDist().inv_cdf(1 - 0.025 / len(scored))
        missing = [name for name, own in scored.items() if _miscovers(own, z)]
        found += _for_each({name: _intervals(scored[name]) for name in missing})
        found += _for_each({n: _bias(scored[n], sd) for n, sd in units.items() if n in scored})
    return _with_general_findings(found, study, summary)


def _for_each(sentences: Mapping[str, str]) -> list[str]:
    """One kind of finding for the first few abilities that have it, and the names of the rest."""
    names = [name for name, sentence in sentences.items() if sentence]
    found = [f"{name}: {sentences[name]}" for name in names[:_MOST_DESCRIBED]]
    if rest := names[_MOST_DESCRIBED:]:
        found[-1] += f" There is a finding of this kind for {some(rest)} too."
    return found


def _joint_headline(summary: dict[str, Any]) -> str:
    text = f"{_length(summary)}, for {len(summary['dimensions'])} abilities."
    labels = {
        "validity": "correlations with true theta",
        "rmse": "RMSEs",
        "mean_se": "mean standard errors",
        "coverage": "95% intervals' coverages",
    }
    for key in ("validity", "rmse", "coverage") if "rmse" in summary else ("mean_se",):
        each = {name: summary["by_dimension"][name][key] for name in summary["dimensions"]}
        if ranked := sorted((value, name) for name, value in each.items() if value is not None):
            form = ".1%" if key == "coverage" else ".3f"
            low, high = (f"{value:{form}} ({name})" for value, name in (ranked[0], ranked[-1]))
            text += f" Their {labels[key]} run from {low} to {high}."
    return text


def _with_general_findings(found: list[str], study: Study, summary: dict[str, Any]) -> list[str]:
    if (right := summary.get("classification_accuracy")) is not None:
        share_right = percent(right) if "rmse" in summary else f"An estimated {percent(right)}"
        found.append(f"{share_right} of the decisions at the cut scores are right.")
    if unscored := summary["flags"].get("no_answers"):
        share = unscored / summary.get("weighted_examinees", summary["examinees"])
        found.append(f"{percent(share)} of the people answered no item, and have no score.")
    if study.kind != "score":
        found += [_item_use(study, summary), " ".join(limits_kept(summary))]
    return [sentence for sentence in found if sentence]


def _length(summary: dict[str, Any]) -> str:
    length = summary["length"]
    if length["min"] == length["max"]:
        return f"Every test takes {counted(length['max'], 'item')}"
    return (
        f"A test takes {length['mean']:.1f} items on average ({length['min']} to {length['max']})"
    )


def _headline(summary: dict[str, Any]) -> str:
    text = _length(summary)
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


def _miscovers(profile: Profile, z: float = Z95) -> bool:
    """Whether the coverage is notably off 95%, and by over `z` standard errors."""
    everyone = profile.overall()
    (coverage,), (people,) = everyone.values["coverage"], everyone.people
    return bool(abs(coverage - 0.95) > max(_COVERAGE_SLACK, z * np.sqrt(0.95 * 0.05 / people)))


def _intervals(profile: Profile) -> str:
    (coverage,) = profile.overall().values["coverage"]
    text = f"The 95% intervals cover the true theta of {percent(coverage)} of examinees"
    if _miscovers(profile):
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
