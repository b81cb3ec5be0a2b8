"""Make a TypedDict of the keywords that each public function takes, from the option models.

A field's annotation is the type of its value once it is checked. A user may pass more than that,
such as a list or the text "0,1" for a tuple, so each annotation is widened here.
"""

import json
from types import NoneType, UnionType
from typing import Annotated, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo

from owencat.api.calibration import ANCHOR_OPTIONS, BaseOptions, Grouping
from owencat.calibration.joint.structure import Structuring
from owencat.calibration.linking import Linking
from owencat.calibration.setup import Calibrating, Model
from owencat.cat.design import Design, Quota, Scoring
from owencat.cat.synthetic import Recipe
from owencat.diagnostics.checks import Diagnosing
from owencat.io.banks import BankOptions
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import TableOptions
from owencat.studies.bank_check import CheckOptions
from owencat.studies.change import Changing
from owencat.studies.options import Conditioning, Drawing, Replaying, Rescoring, Running, Simulating
from owencat.studies.reproduce import PARTS, Reproducing
from owencat.studies.short_forms import Assembling

HEADER = '''\
"""The keywords of the public functions, for editors and type checkers.

owencat imports this module only under TYPE_CHECKING. docs/api.md says what each keyword means.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, TypedDict

from owencat.cat.bank import Bank, Correlations
from owencat.cat.chooser import Situation, Standing
from owencat.cat.responses import Responses
from owencat.common.argument_types import Integer, Keyed, Label, Real, TableSource
'''


class Group(NamedTuple):
    """One TypedDict."""

    title: str
    """Its heading in the API reference."""
    fields: dict[str, FieldInfo]
    bases: tuple[str, ...] = ()
    """The groups whose keywords it also has."""
    named: tuple[str, ...] = ()
    """Fields that are named in the function's signature, and so cannot be in the TypedDict."""


GROUPS = {
    "ScoringKeywords": Group("Scoring options", Scoring.model_fields),
    "DesignKeywords": Group("Design options", Design.model_fields, ("ScoringKeywords",)),
    "FileKeywords": Group("Options for reading any file", TableOptions.model_fields),
    "BankKeywords": Group(
        "Options for reading a bank", BankOptions.model_fields, ("FileKeywords",)
    ),
    "ResponseKeywords": Group(
        "Options for reading responses", ResponseOptions.model_fields, ("FileKeywords",)
    ),
    "StudyKeywords": Group("Options of every study", Running.model_fields),
    "SimulateKeywords": Group(
        "Simulation options", Simulating.model_fields, ("StudyKeywords",), ("examinees", "seed")
    ),
    "ReplayKeywords": Group(
        "Replay options", Replaying.model_fields, ("StudyKeywords", "ResponseKeywords"), ("seed",)
    ),
    "DrawKeywords": Group("Plausible values", Drawing.model_fields),
    "ConditionKeywords": Group(
        "Options for conditioning plausible values", Conditioning.model_fields, ("DrawKeywords",)
    ),
    "SimulateAndDrawKeywords": Group("", {}, ("SimulateKeywords", "DrawKeywords")),
    "ReplayAndDrawKeywords": Group("", {}, ("ReplayKeywords", "ConditionKeywords")),
    "AdaptiveTestKeywords": Group("", {}, ("DesignKeywords", "BankKeywords")),
    "ScoreKeywords": Group(
        "Options of a scoring run",
        Rescoring.model_fields,
        (
            "ScoringKeywords",
            "StudyKeywords",
            "BankKeywords",
            "ResponseKeywords",
            "ConditionKeywords",
        ),
    ),
    "CalibrateKeywords": Group(
        "Calibration options",
        Calibrating.model_fields
        | Structuring.model_fields
        | Grouping.model_fields
        | Diagnosing.model_fields
        | {name: BankOptions.model_fields[name] for name in ANCHOR_OPTIONS},
        ("ResponseKeywords",),
        ("model",),
    ),
    "LinkKeywords": Group(
        "Linking options", Linking.model_fields | BaseOptions.model_fields, ("BankKeywords",)
    ),
    "FormKeywords": Group(
        "Options for choosing a form",
        Assembling.model_fields,
        ("AdaptiveTestKeywords",),
        ("length",),
    ),
    "ChangeKeywords": Group(
        "Options for measuring change", Changing.model_fields, ("FileKeywords",)
    ),
    "CheckKeywords": Group("Options for checking a bank", CheckOptions.model_fields, (), ("se",)),
    "RecipeKeywords": Group("Options for making up a bank", Recipe.model_fields, (), ("items",)),
    "ReproduceKeywords": Group("Options for reproducing the papers", Reproducing.model_fields),
}

RULE = "Callable[[Situation], str | Integer]"
# What an option takes, where that cannot be worked out from its annotation.
TAKES = {
    "attributes": "TableSource",
    "background": "TableSource",
    "blueprint": "TableSource | None",
    "correlations": "Correlations | TableSource",
    "first_item": "Label",
    "group": "str | Iterable[object]",
    "key": "TableSource | int",
    "metric": 'Real | Literal["normal"]',
    "only": f"str | Iterable[Literal{json.dumps(list(PARTS))}]",
    "population": "TableSource",
    "priors": "TableSource",
    "reference": "Label",
    "response_sheet": "str | Integer",
    "rule": RULE,
    "stop": "Callable[[Standing], object]",
    "stages": "str | Iterable[Label | Iterable[Label]]",
    "routes": "str | Keyed[Label, Label | Iterable[Label]]",
    "route_cuts": "str | Keyed[Label, Real | Iterable[Real]]",
    "seen": "Responses | TableSource",
    "sheet": "str | Integer",
    "stimuli": "TableSource | None",
    "truth": "Bank | TableSource",
}
# What an option takes as well as what its annotation says.
ALSO_TAKES = {"select": RULE}
WIDER = {
    bool: ["bool"],
    int: ["Integer"],
    float: ["Real"],
    str: ["str"],
    NoneType: ["None"],
    Quota: ["Real", "str", "Sequence[Integer | None]", "Mapping[str, Real | None]"],
}


def _union(members: list[str]) -> str:
    return " | ".join(dict.fromkeys(members))


def _element(kind: object) -> str:
    """What a list or a mapping may hold. Its texts are ids or codes, which may be numbers."""
    return "Label" if kind is str else _union(_accepted(kind))


def _accepted(kind: object) -> list[str]:
    """The members of the union that a user may pass for this annotation."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        inner, *metadata = parts
        if not any(isinstance(entry, BeforeValidator) for entry in metadata):
            return _accepted(inner)
        # These validators split the command line's text, and put a lone value in a list.
        lone = [_element(get_args(inner)[0])] if ... in get_args(inner) else []
        return [*(["Label"] if lone == ["Label"] else ["str", *lone]), *_accepted(inner)]
    if origin in (Union, UnionType):
        return [member for part in parts for member in _accepted(part)]
    if origin is Literal:
        return [f"Literal{json.dumps(parts)}"]
    if origin is tuple:
        return [f"Iterable[{_union([_element(part) for part in parts if part is not ...])}]"]
    if origin is dict:
        return [f"Keyed[{_element(parts[0])}, {_element(parts[1])}]"]
    if kind not in WIDER:
        raise TypeError(f"{kind} is not a type for users; add the option to TAKES in {__file__}")
    return WIDER[kind]


def keyword_type(name: str, field: FieldInfo) -> str:
    """The type of an option's keyword, as source text."""
    name = name.removeprefix("base_")
    namesakes = (Recipe.model_fields["correlations"], Assembling.model_fields["population"])
    if name in TAKES and not any(field is namesake for namesake in namesakes):
        return TAKES[name] + (" | None" if field.default is None else "")
    also = [ALSO_TAKES[name]] if name in ALSO_TAKES else []
    return _union(_accepted(field.rebuild_annotation()) + also)


def lineage(name: str) -> list[str]:
    """A group, and then every group whose keywords it has."""
    inherited = [ancestor for base in GROUPS[name].bases for ancestor in lineage(base)]
    return list(dict.fromkeys([name, *inherited]))


def own_fields(name: str) -> dict[str, FieldInfo]:
    """The fields of a group that none of its bases has."""
    inherited = {option for base in lineage(name)[1:] for option in GROUPS[base].fields}
    return {key: field for key, field in GROUPS[name].fields.items() if key not in inherited}


def keywords_module() -> str:
    """The source of owencat.api.keywords."""
    lines = [HEADER, f"ModelName = {_union(_accepted(Model))}"]
    for name, group in GROUPS.items():
        keywords = [
            f"    {option}: {keyword_type(option, field)}"
            for option, field in own_fields(name).items()
            if option not in group.named
        ]
        lines.append(f"class {name}({', '.join(group.bases) or 'TypedDict'}, total=False):")
        lines += keywords or ["    pass"]
    return "\n".join(lines)
