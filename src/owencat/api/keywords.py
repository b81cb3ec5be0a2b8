# Written by `make api`. Do not edit it; see tools/generate_api.py.
"""The keywords of the public functions, for editors and type checkers.

owencat imports this module only under TYPE_CHECKING. docs/api.md says what each keyword means.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, TypedDict

from owencat.cat.bank import Bank, Correlations
from owencat.cat.chooser import Situation
from owencat.cat.responses import Responses
from owencat.common.argument_types import Integer, Keyed, Label, Real, TableSource

ModelName = Literal["rasch", "1pl", "2pl", "3pl", "graded", "gpcm", "nominal"]


class ScoringKeywords(TypedDict, total=False):
    scoring: Literal["eap", "owen", "map", "ml", "wle"]
    prior: str | Iterable[Real]
    scale: str | Iterable[Real] | None
    bands: str | Keyed[Label, Real]
    cuts: str | Real | Iterable[Real]
    pretest: Label | Iterable[Label]
    borrow: bool
    composite: str | Keyed[Label, Real]
    dimension_priors: str | Keyed[Label, str | Iterable[Real]]


class DesignKeywords(ScoringKeywords, total=False):
    select: (
        Literal["owen", "urry-1971", "fisher", "difficulty", "stratified", "cut", "random", "fixed"]
        | Callable[[Situation], str | Integer]
    )
    rule: Callable[[Situation], str | Integer] | None
    search: Literal["rapid", "blocks", "full"]
    grid: str | Iterable[Integer] | None
    ties: Literal["random", "first"]
    first_item: Label | None
    form: Label | Iterable[Label]
    strata: Integer
    blueprint: TableSource | None
    stimuli: TableSource | None
    max_items: Integer | None
    se: Real | None
    min_items: Integer
    min_information: Real | None
    decide: Literal["posterior", "sprt", "none"]
    confidence: Real
    indifference: Real
    dimension_se: str | Keyed[Label, Real]
    composite_se: Real | None
    dimension_min_items: Integer | str | Keyed[Label, Integer] | None
    dimension_max_items: Integer | str | Keyed[Label, Integer] | None
    dimension_weights: str | Keyed[Label, Real]
    in_turn: bool
    randomesque: Integer
    max_exposure: Real | None
    content: (
        str
        | Keyed[
            Label,
            str | Keyed[Label, Real | str | Sequence[Integer | None] | Mapping[str, Real | None]],
        ]
    )
    enemies: str | Iterable[Iterable[Label]]
    passages: str | None
    passage_items: Integer | None
    exclude: Label | Iterable[Label]
    pretest_items: Integer | None


class FileKeywords(TypedDict, total=False):
    format: Label | Iterable[Label]
    sheet: str | Integer | None
    encoding: str | None


class BankKeywords(FileKeywords, total=False):
    metric: Real | Literal["normal"] | None
    model: Literal["rasch", "graded", "gpcm", "nominal"] | None
    columns: str | Keyed[Label, Label]
    where: str | Keyed[Label, Label]
    attributes: TableSource | None
    dimensions: str | Iterable[Label] | None
    correlations: Correlations | TableSource | None
    keep_uncalibrated: bool


class ResponseKeywords(FileKeywords, total=False):
    items: Label | Iterable[Label]
    missing: Label | Iterable[Label]
    omitted: Label | Iterable[Label]
    omits: Literal["wrong", "skipped"] | None
    key: TableSource | int | None
    coding: Integer | None
    highest: Integer | None
    language: str | None
    weights: str | None
    carry: Label | Iterable[Label]
    layout: str | None
    header: bool | None
    item_rows: bool
    response_columns: str | Keyed[Literal["id", "item", "response", "answers"], Label]
    response_where: str | Keyed[Label, Label]
    response_sheet: str | Integer | None
    order: str | None
    skip_unknown: bool


class StudyKeywords(TypedDict, total=False):
    priors: TableSource | None
    threads: Integer | None


class SimulateKeywords(StudyKeywords, total=False):
    seen: Responses | TableSource | None
    population: TableSource | None
    truth: Bank | TableSource | None


class ReplayKeywords(StudyKeywords, ResponseKeywords, total=False):
    seen: Responses | TableSource | None
    fill: bool


class AdaptiveTestKeywords(DesignKeywords, BankKeywords, total=False):
    pass


class ScoreKeywords(ScoringKeywords, StudyKeywords, BankKeywords, ResponseKeywords, total=False):
    pass


class CalibrateKeywords(ResponseKeywords, total=False):
    item_models: (
        str | Keyed[Label, Literal["rasch", "1pl", "2pl", "3pl", "graded", "gpcm", "nominal"]]
    )
    categories: str | Keyed[Label, Integer]
    item_priors: Literal["weak", "none"]
    guessing_prior: str | Iterable[Real] | None
    weighting: Literal["frequency", "sampling"] | None
    standard_errors: bool
    max_iterations: Integer
    threads: Integer | None
    dimensions: str | None
    bifactor: bool
    group: str | Iterable[object] | None
    reference: Label | None
    priors: TableSource | None
    sample: Integer
    metric: Real | Literal["normal"] | None
    columns: str | Keyed[Label, Label]
    where: str | Keyed[Label, Label]


class LinkKeywords(BankKeywords, total=False):
    method: Literal["stocking-lord", "haebara", "mean-sigma"]
    exclude: Label | Iterable[Label]
    keep_drifted: bool
    base_format: Label | Iterable[Label]
    base_sheet: str | Integer | None
    base_encoding: str | None
    base_metric: Real | Literal["normal"] | None
    base_model: Literal["rasch", "graded", "gpcm", "nominal"] | None
    base_columns: str | Keyed[Label, Label]
    base_where: str | Keyed[Label, Label]


class CheckKeywords(TypedDict, total=False):
    max_items: Integer


class RecipeKeywords(TypedDict, total=False):
    model: Literal["rasch", "2pl", "3pl", "graded", "gpcm", "nominal"]
    slopes: str | Iterable[Real]
    difficulties: str | Iterable[Real]
    guessing: Real
    categories: Integer
    metric: Real | Literal["normal"]
    groups: Integer
    dimensions: Integer
    structure: Literal["battery", "cross-loading", "bifactor"]
    correlations: Real
    seed: Integer


class ReproduceKeywords(TypedDict, total=False):
    only: (
        str
        | Iterable[
            Literal[
                "urry-1", "urry-2", "urry-3", "saving", "search", "priors", "grid", "difficulty"
            ]
        ]
    )
    seed: Integer
