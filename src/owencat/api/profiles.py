"""A result on several abilities as plain values: as lists for JSON, and as columns for a table."""

from collections.abc import Mapping
from typing import Any

from owencat.cat.results import FIGURES, Result, joined_columns, with_probability_columns
from owencat.common.display import for_json

SCALED_FIGURES = ("score", "score_se", "score_lower", "score_upper")

# For each field of one ability's result, the name of the list that holds it for all of them.
_LISTS = {
    **{name: name for name in (*FIGURES, *SCALED_FIGURES)},
    **{"band": "bands", "flag": "flags", "items": "dimension_items"},
}
_PILOT_LISTS = {"points": "dimension_points", "possible": "dimension_possible"}
_OF_WHOLE_TEST = ("items", "stop", "flag", "decision", "probabilities")


def as_lists(result: Result) -> dict[str, Any]:
    """The result's fields. Those of several abilities are lists in the order of `dimensions`."""
    parts = [for_json(vars(part)) for part in result.profile.values()]
    if not parts:
        return for_json(vars(result))
    lists = {listed: [part[name] for part in parts] for name, listed in _LISTS.items()}
    return {
        "dimensions": list(result.dimensions),
        **lists,
        **dict.fromkeys(SCALED_FIGURES if result.score is None else ()),
        **{name: getattr(result, name) for name in _OF_WHOLE_TEST},
        "composite": result.composite and as_lists(result.composite),
    }


def as_columns(result: Mapping[str, Any]) -> dict[str, Any]:
    """The values of `as_lists`, or a pilot's points, under names such as theta_NAME."""
    if "dimensions" not in result:
        return with_probability_columns(result)
    names = _LISTS | _PILOT_LISTS
    lists = {name: result[listed] for name, listed in names.items() if result.get(listed)}
    parts = {
        ability: {name: values[place] for name, values in lists.items()}
        for place, ability in enumerate(result["dimensions"])
    }
    composite = result.get("composite")
    whole = {name: result[name] for name in _OF_WHOLE_TEST if name in result}
    return joined_columns(
        with_probability_columns(whole), parts, composite and as_columns(composite)
    )
