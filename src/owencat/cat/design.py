"""A design: everything about a test except its bank."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from owencat.cat import scoring, selection, stopping
from owencat.cat.requirement import Requirement
from owencat.cat.scoring.interface import ScoringRule
from owencat.cat.selection.interface import ListRule, RankingRule
from owencat.cat.stopping.interface import StoppingRule
from owencat.cat.stored_designs import design_fingerprint
from owencat.common.options import Listed, Options, Paired

# The rules' names come from their lists. Users' type checkers find them in `api/keywords.py`.
if TYPE_CHECKING:
    SelectionName = str
    ScoringName = str
else:
    SelectionName, ScoringName = Literal[*selection.RULES], Literal[*scoring.RULES]

FARTHEST_PRIOR = 1e6
PRIOR_SDS = (1e-6, 1e6)
DEFAULT_SE = 0.3
DEFAULT_LENGTH = 30
FUNCTIONS = frozenset({"rule", "stop"})
"""The options that take a Python function, and so have no flag and are never stored."""

Count = Annotated[int, Field(ge=1, le=10**9)]
PriorMean = Annotated[float, Field(ge=-FARTHEST_PRIOR, le=FARTHEST_PRIOR)]
PriorSD = Annotated[float, Field(ge=PRIOR_SDS[0], le=PRIOR_SDS[1])]


NamedPrior = Annotated[
    tuple[PriorMean, PriorSD],
    BeforeValidator(lambda value: value.split(":") if isinstance(value, str) else value),
]
Weight = Annotated[float, Field(ge=0, le=1e6)]
Least = Annotated[int, Field(ge=0, le=10**9)]


class Quota(Options):
    """What is asked of one value of an attribute: a share of the test, or counts, or both."""

    share: float | None = Field(default=None, ge=0, le=1)
    min: int = Field(default=0, ge=0, le=10**9)
    max: int | None = Field(default=None, ge=0, le=10**9)

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        if isinstance(value, str) and ".." in value:
            value = [part.strip() or None for part in value.split("..")]
        if isinstance(value, list | tuple) and len(value) == 2:
            return {"min": value[0] or 0, "max": value[1]}
        return {"share": value} if isinstance(value, str | int | float) else value

    @model_validator(mode="after")
    def _counts_rise(self) -> Self:
        if self.max is not None and self.max < self.min:
            raise ValueError("max is below min")
        return self


def _split_by_name(value: Any, sign: str, advice: str) -> Any:
    """Split a flag's text at each semicolon, and each part into a name and the rest at `sign`."""
    if not isinstance(value, str):
        return value
    parts = [part.partition(sign) for part in value.split(";")]
    if not all(found for _, found, _ in parts):
        raise ValueError(advice)
    return {name.strip(): rest for name, _, rest in parts}


def _split_content(value: Any) -> Any:
    return _split_by_name(value, ":", "write ATTRIBUTE:VALUE=SHARE,… or ATTRIBUTE:VALUE=MIN..MAX,…")


CUTS_ASTRAY = "a cut score is far outside the prior; cuts are on theta, not a scale"


def are_far_outside(cuts: tuple[float, ...], mean: float, sd: float) -> bool:
    """Whether a cut score cannot be on the scale of this prior."""
    return any(abs(cut - mean) > max(10 * sd, 10) for cut in cuts)


def _split_stages(value: Any) -> Any:
    return value.split(";") if isinstance(value, str) else value


def _split_by_module(value: Any) -> Any:
    return _split_by_name(value, "=", "write MODULE=A,B,…, with ; between modules")


ModuleNames = Annotated[Listed[tuple[str, ...]], Field(min_length=1)]


class Scoring(Options):
    """How answers become a reported score."""

    scoring: ScoringName = "eap"
    """The reported estimate: eap is the exact posterior mean, owen the papers' running one."""
    prior: Listed[tuple[PriorMean, PriorSD]] = (0.0, 1.0)
    """MEAN,SD of ability before any answer. If the bank states its population, that is the
    default."""
    scale: Listed[tuple[float, Annotated[float, Field(gt=0)]]] | None = None
    """MEAN,SD: also report score = MEAN + SD·theta, with its SE and interval."""
    bands: Paired[dict[str, float]] = Field(default_factory=dict)
    """NAME=LOWEST,…: name ranges of the score, or of theta if there is no scale."""
    cuts: Listed[tuple[float, ...]] = ()
    """Cut scores on theta. With one, the decision is fail or pass; with more, a level from 0."""
    pretest: Listed[tuple[str, ...]] = ()
    """Ids, or ATTRIBUTE=VALUE, of items that are seeded into tests and never scored."""

    borrow: bool = True
    """With several abilities: let answers on each inform the others. If not, each is chosen for and
    scored from its own items alone."""
    composite: Paired[dict[str, Annotated[float, Field(ge=-1e6, le=1e6)]]] = Field(
        default_factory=dict
    )
    """NAME=WEIGHT,…: also report this weighted mean of the abilities. Any cuts are on it."""
    dimension_priors: Paired[dict[str, NamedPrior]] = Field(default_factory=dict)
    """NAME=MEAN:SD,…: the abilities whose prior is not `prior`."""

    @property
    def scoring_rule(self) -> ScoringRule:
        """The rule that `scoring` names."""
        return scoring.RULES[self.scoring]

    @field_validator("cuts")
    @classmethod
    def _cuts_rise(cls, cuts: tuple[float, ...]) -> tuple[float, ...]:
        if any(high <= low for low, high in pairwise(cuts)):
            raise ValueError("cut scores must rise")
        return cuts

    @model_validator(mode="after")
    def _ranges_make_sense(self) -> Self:
        if len(self.cuts) > 100:
            raise ValueError("there can be at most 100 cut scores")
        if not self.composite and are_far_outside(self.cuts, *self.prior):
            raise ValueError(CUTS_ASTRAY)
        if self.composite and not any(self.composite.values()):
            raise ValueError("composite needs a weight other than 0")
        if len(set(self.bands.values())) < len(self.bands):
            raise ValueError("two bands start at the same score")
        return self


class Design(Scoring):
    """How items are chosen, when the test stops, and how it is scored."""

    select: SelectionName = "owen"
    """How the next item is chosen."""
    rule: Callable[..., object] | None = None
    """A Python function that chooses instead. It may also be passed as `select`."""
    search: Literal["rapid", "blocks", "full"] = "rapid"
    """How the best item is found. All three find the same one."""
    grid: Listed[tuple[Count, Count]] | None = None
    """ROWS,COLUMNS of equal blocks in a and b. By default the grid sizes itself."""
    ties: Literal["random", "first"] = "random"
    """Among equally good items: by the seed, or in bank order."""
    first_item: str | None = None
    """The id of an item that everyone gets first."""
    form: Listed[tuple[str, ...]] = ()
    """With select fixed: the items, in order. By default the whole bank."""
    strata: int = Field(default=4, ge=2, le=100)
    """With select stratified: how many bands of slope, used from the flattest up."""

    modules: str | None = None
    """For a multistage test: the attribute that names each item's module."""
    stages: Annotated[tuple[ModuleNames, ...], BeforeValidator(_split_stages)] = ()
    """The modules of each stage, as in start;easy,hard. Each person gets one from every stage."""
    routes: Annotated[dict[str, ModuleNames], BeforeValidator(_split_by_module)] = Field(
        default_factory=dict
    )
    """MODULE=A,B;…: the modules that may follow one. By default, all of the next stage."""
    route_cuts: Annotated[
        dict[str, Listed[tuple[float, ...]]], BeforeValidator(_split_by_module)
    ] = Field(default_factory=dict)
    """MODULE=CUT,…;…: after this module, route by the summed score so far. Reaching the first cut
    leads to the second of the modules that may follow, and so on. By default `select` routes."""

    blueprint: tuple[Requirement, ...] = ()
    """A table of constraints on the whole test, in TestDesign's layout. It may set max_items."""
    stimuli: tuple[dict[str, str], ...] = ()
    """With a blueprint: a table of the passages' attributes."""

    max_items: Count | None = Field(default=None, validate_default=True)
    """Stop at this many scored items. With no stopping rule given: 30, and se 0.3, for each
    ability."""
    se: float | None = Field(default=None, gt=0)
    """Stop when the reported standard error of theta is at most this. With several abilities, one
    that has met it gets no more items."""
    se_change: float | None = Field(default=None, gt=0)
    """Stop when an answer has lowered the reported standard error by less than this."""
    screen_lowest: Count | None = None
    """Stop if this many first answers are all in the lowest category, even before min_items."""
    screen_highest: Count | None = None
    """The same for the highest category."""
    stall: bool | None = None
    """Stop when four answers in a row at one end have hardly moved the estimate. It is part of the
    default stopping rule where each item is the best one left, and otherwise off."""
    stop: Callable[..., object] | None = None
    """A Python function that is given a `Standing` after each answer, and says whether to stop."""
    min_items: Count = 1
    """Give at least this many scored items."""
    min_information: float | None = Field(default=None, gt=0)
    """Stop when no item left has this much Fisher information at the running estimate."""
    decide: Literal["posterior", "sprt", "none"] = "posterior"
    """With cuts: what may end the test as soon as the decision is sure."""
    confidence: float = Field(default=0.95, gt=0.5, lt=1)
    """The posterior probability that settles a decision, or 1 − each SPRT error rate."""
    indifference: float = Field(default=0.3, gt=0)
    """The SPRT compares abilities this far below and above a cut."""

    dimension_se: Paired[dict[str, Annotated[float, Field(gt=0)]]] = Field(default_factory=dict)
    """NAME=SE,…: the abilities whose target is not `se`."""
    composite_se: float | None = Field(default=None, gt=0)
    """A target for the standard error of the composite."""
    dimension_min_items: Least | Paired[dict[str, Least]] | None = None
    """Give each ability at least this many items; or NAME=COUNT,… for some."""
    dimension_max_items: Count | Paired[dict[str, Count]] | None = None
    """Give each ability at most this many items; or NAME=COUNT,… for some."""
    dimension_weights: Paired[dict[str, Weight]] = Field(default_factory=dict)
    """NAME=WEIGHT,…: how much each ability matters in choosing items. By default 1. One with a
    weight of 0 has no target."""
    in_turn: bool = False
    """Give the abilities one after another, in the bank's order, as questionnaires do."""

    randomesque: int = Field(default=1, ge=1, le=1000)
    """Choose at random among this many best items."""
    max_exposure: float | None = Field(default=None, gt=0, le=1)
    """The highest share of examinees who may see an item."""
    content: Annotated[dict[str, Paired[dict[str, Quota]]], BeforeValidator(_split_content)] = (
        Field(default_factory=dict)
    )
    """ATTRIBUTE:VALUE=SHARE,… or ATTRIBUTE:VALUE=MIN..MAX,…, with ; between attributes."""
    enemies: str | tuple[tuple[str, ...], ...] = ()
    """An attribute: items that share a value never meet in one test. In TOML, also id lists."""
    passages: str | None = None
    """An attribute: items that share a value are given together, as a block."""
    passage_items: Count | None = None
    """Give at most this many of a passage's items. By default, all."""
    exclude: Listed[tuple[str, ...]] = ()
    """Ids, or ATTRIBUTE=VALUE, of items never to give."""
    pretest_items: Count | None = None
    """How many pretest items each person gets, on top of max_items. By default, all."""

    @model_validator(mode="before")
    @classmethod
    def _function_is_a_rule(cls, values: Any) -> Any:
        if isinstance(values, dict) and callable(values.get("select")):
            return {**values, "select": "owen", "rule": values["select"]}
        return values

    @field_validator("max_items")
    @classmethod
    def _length_fits_blueprint(cls, length: int | None, info: ValidationInfo) -> int | None:
        rows = [row for row in info.data.get("blueprint", ()) if row.sets_length]
        length = length or min((int(row.ub) for row in rows if row.ub), default=None)
        for row in rows:
            if length and not (row.lb or 0) <= length <= (row.ub or length):
                raise ValueError(f"a length of {length} contradicts the blueprint's {row.id}")
        return length

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        def changed(name: str) -> bool:
            return bool(getattr(self, name) != type(self).model_fields[name].default)

        ranked = isinstance(self.selection_rule, RankingRule)
        longest = self.longest or self.min_items
        conflicts: list[tuple[object, str]] = [
            (self.min_items > longest, f"min_items is above max_items ({longest})"),
            (self.select == "cut" and not self.cuts, "select cut needs cuts"),
            (self.stratified and not self.longest, "select stratified needs max_items"),
            (changed("strata") and not self.stratified, "strata needs select stratified"),
            (self.form and self.select != "fixed", "form needs select fixed"),
            (len(set(self.form)) < len(self.form), "form names an item twice"),
            (self.select == "fixed" and self.capped, "a fixed form cannot keep a max_exposure"),
            (self.rule and not ranked, f"a rule cannot be combined with select {self.select}"),
            (
                self.randomesque > 1 and (self.rule or not ranked),
                "randomesque needs a built-in selection rule that ranks items",
            ),
            (self.decide == "sprt" and not self.cuts, "decide sprt needs cuts"),
            (changed("confidence") and not self.decides, "confidence needs cuts to decide at"),
            (changed("indifference") and self.decide != "sprt", "indifference needs decide sprt"),
            (
                self.passage_items and not (self.passages or self.blueprint),
                "passage_items needs passages",
            ),
            (self.composite_se and not self.composite, "composite_se needs composite"),
            (self.stimuli and not self.blueprint, "stimuli needs a blueprint"),
            (self.pretest_items and not self.pretest, "pretest_items needs pretest"),
        ]
        conflicts += self._stage_conflicts()
        if found := [message for broken, message in conflicts if broken]:
            raise ValueError("; ".join(found))
        return self

    def _stage_conflicts(self) -> list[tuple[object, str]]:
        if not self.stages:
            given = self.modules or self.routes or self.route_cuts
            return [(given, "modules, routes and route_cuts need stages")]
        names = [name for stage in self.stages for name in stage]
        by_item = ("blueprint", "content", "enemies", "passages", "first_item", "form", "rule")
        unfit = [name for name in by_item if getattr(self, name)]
        unfit += ["max_exposure"] * self.capped + ["randomesque"] * (self.randomesque > 1)
        unfit += [name for name in ("min_information", "se_change", "stall") if getattr(self, name)]
        unfit += [f"select {self.select}"] * (self.stratified or self.select == "fixed")
        return [
            (not self.modules, "stages needs modules, the attribute that names them"),
            (len(set(names)) < len(names) or "" in names, "stages must name each module once"),
            (unfit, f"a multistage test gives whole modules, so it takes no {', '.join(unfit)}"),
        ]

    @property
    def selection_rule(self) -> RankingRule | ListRule:
        """The rule that `select` names."""
        return selection.RULES[self.select]

    @property
    def stopping_rules(self) -> list[tuple[StoppingRule, tuple[float, ...]]]:
        """The stopping rules that are in force, each with its parameters."""
        asked = [(rule, rule.parameters(self)) for rule in stopping.RULES]
        return [(rule, parameters) for rule, parameters in asked if parameters is not None]

    @property
    def stratified(self) -> bool:
        """Whether the test passes through bands of slope."""
        return isinstance(rule := self.selection_rule, RankingRule) and rule.stratified

    @property
    def decides(self) -> bool:
        """Whether a sure decision ends the test."""
        return bool(self.cuts) and self.decide != "none"

    @property
    def capped(self) -> bool:
        """Whether exposure is capped."""
        return self.max_exposure is not None and self.max_exposure < 1

    @property
    def shadowed(self) -> bool:
        """Whether it takes shadow tests to keep the constraints, as looking one item on cannot."""
        quotas = [quota for quotas in self.content.values() for quota in quotas.values()]
        counted = any(quota.min or quota.max is not None for quota in quotas)
        return bool(self.blueprint or len(self.content) > 1 or (counted and self.passages))

    @property
    def open_ended(self) -> bool:
        """Whether it gives no length and no target, and so gets the default ones."""
        given = self.max_items or self.se or self.dimension_se or self.composite_se
        return not (given or self.stages) and self.select != "fixed"

    @property
    def longest(self) -> int | None:
        """The length limit in force."""
        return max(DEFAULT_LENGTH, self.min_items) if self.open_ended else self.max_items

    @property
    def target_se(self) -> float | None:
        """The precision target in force."""
        return DEFAULT_SE if self._has_default_stop else self.se

    @property
    def stalls(self) -> bool:
        """Whether a run of answers that hardly moves the estimate ends the test."""
        if self.stall is not None:
            return self.stall
        # Such a run shows that the bank has nothing better only if its items were the best there.
        is_ranked = isinstance(self.selection_rule, RankingRule) and not self.rule
        return self._has_default_stop and is_ranked and not (self.passages or self.blueprint)

    @property
    def _has_default_stop(self) -> bool:
        others = (rule for rule in stopping.RULES if rule.replaces_default)
        return self.open_ended and all(rule.parameters(self) is None for rule in others)

    @property
    def has_target(self) -> bool:
        """Whether there is a target for any standard error."""
        return bool(self.target_se or self.dimension_se or self.composite_se)

    @property
    def fixed_length(self) -> bool:
        """Whether only length, or running out of items, ends the test."""
        return not (self.stopping_rules or self.stages)

    def settings(self) -> dict[str, Any]:
        """The options that differ from today's defaults, as JSON values, to show to people.

        To store a design, use `stored_designs.settings_in_force`, since defaults can change.
        """
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude={*FUNCTIONS})
        for name in sorted(FUNCTIONS):
            if function := getattr(self, name):
                settings[name] = getattr(function, "__name__", type(function).__name__)
        return settings

    def fingerprint(self) -> str:
        """A digest that changes with any option or default that could alter an attempt's course."""
        return design_fingerprint(self)
