"""Designs as they are stored, so that a changed default never changes a stored test.

A design is written with every setting in force. Version 0.1.0 wrote only the settings that differed
from its defaults, so those defaults are kept here. Never change a value in these tables. When you
add an option, add it with the value under which tests run as they did without it.
"""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from owencat.cat.design import Design

Settings = dict[str, Any]
"""A design's options, as JSON values."""

ORIGINAL_DEFAULTS: Settings = {
    "scoring": "eap",
    "prior": [0.0, 1.0],
    "scale": None,
    "bands": {},
    "cuts": [],
    "pretest": [],
    "select": "owen",
    "search": "rapid",
    "grid": None,
    "ties": "random",
    "first_item": None,
    "form": [],
    "strata": 4,
    "blueprint": [],
    "stimuli": [],
    "max_items": None,
    "se": None,
    "min_items": 1,
    "min_information": None,
    "decide": "posterior",
    "confidence": 0.95,
    "indifference": 0.3,
    "randomesque": 1,
    "max_exposure": None,
    "content": {},
    "enemies": [],
    "passages": None,
    "passage_items": None,
    "exclude": [],
    "pretest_items": None,
    "borrow": True,
    "composite": {},
    "dimension_priors": {},
    "dimension_se": {},
    "composite_se": None,
    "dimension_min_items": None,
    "dimension_max_items": None,
    "dimension_weights": {},
    "in_turn": False,
    "se_change": None,
    "screen_lowest": None,
    "screen_highest": None,
    "stall": False,
    "modules": None,
    "stages": [],
    "routes": {},
    "route_cuts": {},
}
ORIGINAL_QUOTA: Settings = {"share": None, "min": 0, "max": None}
ORIGINAL_REQUIREMENT: Settings = {"what": "item", "condition": "", "lb": None, "ub": None}
_ORIGINAL_MAX_ITEMS = 30
_ORIGINAL_SE = 0.3

# These options change neither which item comes next nor the estimate. `stall` can end a test, but
# it joined the default rule later, and attempts that began under that default must still resume.
_NOT_IN_FINGERPRINT = ("search", "grid", "scale", "bands", "stall")


def settings_in_force(design: Design) -> Settings:
    """Every setting that the design uses, including a stopping rule that it has by default."""
    settings = design.model_dump(mode="json", exclude={"rule", "stop"})
    by_default = {"max_items": design.longest, "se": design.target_se, "stall": design.stalls}
    return _without_unused(settings | by_default)


def completed(stored: Settings) -> Settings:
    """The settings in force in a stored design, whichever release wrote it."""
    settings = ORIGINAL_DEFAULTS | stored
    if settings["max_items"] is None and settings["se"] is None:
        settings |= _original_stopping_rule(settings)
    settings["blueprint"] = [ORIGINAL_REQUIREMENT | row for row in settings["blueprint"]]
    settings["content"] = {
        attribute: {value: ORIGINAL_QUOTA | quota for value, quota in quotas.items()}
        for attribute, quotas in settings["content"].items()
    }
    return _without_unused(settings)


def design_fingerprint(design: Design) -> str:
    """A digest of the settings in force, which is the one that 0.1.0 gave for the same design."""
    settings = settings_in_force(design)
    gave_no_rule = design.max_items is None and design.se is None
    if gave_no_rule and _original_stopping_rule(settings).items() <= settings.items():
        settings |= {"max_items": None, "se": None}
    return stored_fingerprint(settings)


def stored_fingerprint(stored: Settings) -> str:
    """A digest of the ways in which these settings differ from the defaults of 0.1.0."""
    settings = ORIGINAL_DEFAULTS | stored
    for name in _NOT_IN_FINGERPRINT:
        del settings[name]
    settings["blueprint"] = [_changed(row, ORIGINAL_REQUIREMENT) for row in settings["blueprint"]]
    settings["content"] = {
        attribute: {value: _changed(quota, ORIGINAL_QUOTA) for value, quota in quotas.items()}
        for attribute, quotas in settings["content"].items()
    }
    text = json.dumps(_changed(settings, ORIGINAL_DEFAULTS), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _changed(settings: Settings, defaults: Settings) -> Settings:
    return {
        name: value for name, value in settings.items() if (name, value) not in defaults.items()
    }


def _original_stopping_rule(settings: Settings) -> Settings:
    """The rule that 0.1.0 applied to a design with neither `max_items` nor `se`."""
    is_bounded = settings["dimension_se"] or settings["composite_se"] or settings["stages"]
    if is_bounded or settings["select"] == "fixed":
        return {"max_items": None, "se": None}
    has_other_rule = _decides(settings) or settings["min_information"]
    return {
        "max_items": max(_ORIGINAL_MAX_ITEMS, settings["min_items"]),
        "se": None if has_other_rule else _ORIGINAL_SE,
    }


def _decides(settings: Settings) -> bool:
    return bool(settings["cuts"]) and settings["decide"] != "none"


def _without_unused(settings: Settings) -> Settings:
    """Leave out the parameters of rules that the design does not use.

    `Design` refuses such a parameter unless it has its default value, so a stored value would be
    refused as soon as that default changed.
    """
    used = {
        "strata": settings["select"] == "stratified",
        "confidence": _decides(settings),
        "indifference": settings["decide"] == "sprt",
    }
    return {name: value for name, value in settings.items() if used.get(name, True)}
