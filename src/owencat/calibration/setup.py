"""From responses and options to the estimation problem: which items are fitted, and how."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr

from owencat.calibration.bundles import bundle
from owencat.calibration.cohorts import Cohorts, check_linked, first_means
from owencat.calibration.families import Family, NominalFamily
from owencat.calibration.knots import whole_tests
from owencat.calibration.marginal import FIXED, Part, Problem
from owencat.calibration.populations import implied_population
from owencat.calibration.weights import Weighting
from owencat.cat.bank import MOST_CATEGORIES, STANDARD_NORMAL, Bank
from owencat.cat.merging import rescaled
from owencat.cat.responses import Responses
from owencat.common.arrays import Flags, Floats, Integers, Texts
from owencat.common.errors import InputError, did_you_mean, notice, some
from owencat.common.options import Listed, Options, Paired
from owencat.common.threads import Threads
from owencat.models import (
    MODELS,
    NAMES,
    POLYTOMOUS_NAMES,
    dichotomous,
    graded,
    nominal,
    partial_credit,
)
from owencat.models.interface import ItemModel

# The names come from the list of models. Users' type checkers find them in `api/keywords.py`.
if TYPE_CHECKING:
    Model = str
else:
    Model = Literal["rasch", "1pl", "2pl", "3pl", *POLYTOMOUS_NAMES]
Shape = Annotated[float, Field(gt=0, le=1e6)]

GUESSING_PRIOR = (4.0, 16.0)
_AT_ONCE = 2**16
_ROWS_IN_A_PART = 2**11  # so that the tables of its curves stay in the processor's cache
_PHANTOM = 0.1  # of a person, in each empty category


class Calibrating(Options):
    """What is estimated, and how."""

    model: Model | None = None
    """The item model. By default it is 2pl, and graded for more categories. With an anchor bank,
    the default is that bank's models."""
    item_models: Paired[dict[str, Model]] = Field(default_factory=dict)
    """ITEM=MODEL,…: items that follow another model."""
    categories: Paired[dict[str, Annotated[int, Field(ge=2, le=MOST_CATEGORIES)]]] = Field(
        default_factory=dict
    )
    """ITEM=COUNT,…: keep this many categories, even if nobody reached the top ones."""
    item_priors: Literal["weak", "none"] = "weak"
    """Weak priors keep 3pl items and small samples stable."""
    guessing_prior: Listed[tuple[Shape, Shape]] | None = None
    """ALPHA,BETA of a beta prior on c, even with no other priors. The weak one is 4,16."""
    weighting: Weighting = None
    standard_errors: bool = True
    """They take most of the time in a large calibration, and show if the data settle every item."""
    max_iterations: int = Field(500, ge=1, le=100_000)
    """Give up, and say so, after this many."""
    threads: Threads = None
    _leanings: dict[str, Sequence[float]] = PrivateAttr(default_factory=dict)

    def with_leanings(self, leanings: Mapping[str, Sequence[float]]) -> Self:
        """The same options, knowing which categories of these nominal items are the high ones."""
        options = self.model_copy()
        options._leanings = self._leanings | dict(leanings)
        return options

    def leanings_of(self, items: Sequence[str], categories: int) -> Floats:
        """Items × categories, with 0 throughout an item of which nothing is known."""
        leanings = np.zeros((len(items), categories))
        for row, name in zip(leanings, items, strict=True):
            own = self._leanings.get(name, ())[:categories]
            row[: len(own)] = own
        return leanings

    def is_nominal(self, anchor: Bank | None, item: str) -> bool:
        """Whether this item is to be nominal, if it has more than two categories."""
        model = self.item_models.get(item, self.model) or _usual_models(anchor)[1]
        return model == nominal.MODEL.name


@dataclass(frozen=True, eq=False)
class Layout:
    """Which items are fitted and by what model, and their rows in the tables of curves."""

    ids: tuple[str, ...]
    counts: Floats
    """Items × categories."""
    tops: Integers
    """Each item's highest score."""
    models: Texts
    fitted: Integers
    anchored: Integers
    anchors: Bank | None
    """The anchored items. Their rows come last."""
    families: list[tuple[Family, slice]]
    row_of: NDArray[np.int32]
    """Items × categories, with FIXED where there is no row."""
    row_count: int
    starts: NDArray[np.int64]
    """Where each person's `rows` start."""
    rows: NDArray[np.int32]
    weights: Floats
    guessing_prior: tuple[float, float] | None

    @property
    def estimated_models(self) -> dict[str, str]:
        """Of the items that are estimated."""
        return {self.ids[n]: str(self.models[n]) for n in self.fitted}

    @cached_property
    def left_out(self) -> dict[str, str]:
        """The items that cannot be estimated, and why."""
        items = np.flatnonzero(self.row_of[:, 0] == FIXED)
        return {self.ids[n]: _why_left_out(self.counts[n]) for n in items}

    @cached_property
    def empty(self) -> dict[str, list[int]]:
        """The categories that nobody used."""
        gaps = (self.counts == 0) & (np.arange(self.counts.shape[1]) <= self.tops[:, None])
        items = self.fitted[gaps[self.fitted].any(axis=1)]
        return {self.ids[n]: np.flatnonzero(gaps[n]).tolist() for n in items}

    def unseen(self, family: Family) -> Floats:
        """Items × categories: a fraction of a person, to keep empty categories finite."""
        return np.asarray(_PHANTOM * (self.counts[family.items, : family.categories] == 0))

    def start(self, family: Family) -> Floats:
        """The parameters from which a family's search starts."""
        counts = self.counts[family.items, : family.categories] + self.unseen(family)
        alpha, beta = self.guessing_prior or GUESSING_PRIOR
        return family.start(counts, alpha / (alpha + beta))

    def mention_odd_items(self) -> None:
        """Say what had to be done about them."""
        if self.left_out:
            odd = some([f"{name} ({reason})" for name, reason in self.left_out.items()])
            notice(f"These cannot be estimated, so they get slope 0 and are never selected: {odd}.")
        if self.empty:
            odd = some([f"{name} ({', '.join(map(str, s))})" for name, s in self.empty.items()])
            notice(f"These have scores that nobody got, which are kept as very unlikely: {odd}.")


@dataclass(frozen=True, eq=False)
class Setup:
    """A problem of one ability, and where its search starts."""

    layout: Layout
    problem: Problem
    start: Floats


def _tops(counts: Floats) -> Integers:
    """Each item's highest score."""
    return np.asarray(((counts > 0) * np.arange(counts.shape[1])).max(axis=1))


def _why_left_out(counts: Floats) -> str:
    if not counts.any():
        return "nobody answered it"
    return f"everybody scored {counts.argmax()}"


def common_slope(anchor: Bank | None) -> float | None:
    """The slope at D = 1 that all the items of a Rasch or 1PL bank have."""
    if anchor is None:
        return None
    slopes = anchor.a[anchor.a != 0] * float(anchor.metric)
    equal = np.ptp(slopes) <= 1e-6 * slopes[0] and (len(slopes) > 1 or slopes[0] == 1)
    return float(slopes[0]) if equal else None


def _usual_models(anchor: Bank | None) -> tuple[str, str]:
    """For new items with two categories and with more: the models that most of the anchors have."""
    if anchor is None:
        return "2pl", graded.MODEL.name
    known, slope = anchor.a != 0, common_slope(anchor)
    binary = known & (anchor.categories == 2)
    guessed = 2 * np.count_nonzero(anchor.c[binary]) > binary.sum()
    counts = np.bincount(anchor.model[known & ~binary], minlength=len(MODELS))
    polytomous = MODELS[counts.argmax()] if counts.any() else None
    if slope is not None and not guessed and polytomous in (None, partial_credit.MODEL):
        return ("rasch", "rasch") if slope == 1 else ("1pl", "1pl")
    return "3pl" if guessed else "2pl", (polytomous or graded.MODEL).name


def _models(
    ids: tuple[str, ...],
    options: Calibrating,
    anchor: Bank | None,
    tops: Integers,
    fitted: Integers,
) -> list[str]:
    usual = _usual_models(anchor)
    models = [
        options.item_models.get(name, options.model or usual[top > 1])
        for name, top in zip(ids, tops.tolist(), strict=True)
    ]
    if unfit := [ids[n] for n in fitted if models[n] in ("2pl", "3pl") and tops[n] > 1]:
        raise InputError(
            f"2pl and 3pl items are scored 0 or 1, but these have higher scores: {some(unfit)}. "
            "Give --key for raw options, --missing for a missing code, or a polytomous model: "
            "--model graded, or --item-models ITEM=gpcm,…"
        )
    return list(models)


def _item_model(model: str, top: int) -> ItemModel:
    """The item model that estimates an item of this `--model`, whose highest score is `top`."""
    if model == "3pl":
        return dichotomous.MODEL
    if top == 1:
        return graded.MODEL  # With two categories and no floor, every model has this curve.
    return partial_credit.MODEL if model in ("rasch", "1pl") else MODELS[NAMES.index(model)]


def _families(
    models: Texts, tops: Integers, fitted: Integers
) -> Iterator[tuple[ItemModel, int, Integers]]:
    """The items that are estimated together, with their model and their number of categories."""
    kinds = [(_item_model(models[n], tops[n]), int(tops[n]) + 1) for n in fitted]
    for model, categories in sorted(set(kinds), key=lambda kind: (kind[0].name, kind[1])):
        items = fitted[[kind == (model, categories) for kind in kinds]]
        for some_items in np.array_split(items, len(items) * categories // _ROWS_IN_A_PART + 1):
            yield model, categories, some_items


def numbered(free: Flags, first: int) -> Integers:
    """Slots from `first` on for the parameters that are free, and FIXED for the others."""
    return np.where(free, first + np.cumsum(free).reshape(free.shape) - 1, FIXED)


def _anchored(ids: tuple[str, ...], anchor: Bank, tops: Integers) -> tuple[Integers, Bank]:
    """The items that the anchor bank fixes, and those items as a bank."""
    if anchor.metric == "normal":
        raise InputError("calibration is logistic, so anchors on the normal ogive cannot be used")
    known = [n for n, name in enumerate(ids) if name in anchor.positions]
    items = np.array([n for n in known if anchor.a[anchor.positions[ids[n]]] != 0], dtype=np.int64)
    if not len(items):
        raise InputError(f"the anchor bank has none of the responses' items ({some(ids)})")
    anchors = anchor.subset([anchor.positions[ids[n]] for n in items])
    if over := [ids[n] for n in items[tops[items] >= anchors.categories]]:
        raise InputError(f"these have scores above their anchors' highest category: {some(over)}")
    return items, anchors


def lay_out(responses: Responses, options: Calibrating, anchor: Bank | None) -> Layout:
    """Lay the items out as rows of the curve tables."""
    ids, long = responses.item_ids, responses.long()
    for option in ("item_models", "categories"):
        for name in getattr(options, option).keys() - set(ids):
            raise InputError(
                f"{option}: the responses have no item {name!r}{did_you_mean(name, ids)}"
            )
    assert long.starts is not None
    weights = np.ones(len(long)) if long.weights is None else np.array(long.weights)
    width = max(int(long.scores.max(initial=1)) + 1, 2, *options.categories.values())
    if width > MOST_CATEGORIES:
        raise InputError(f"an item has at most {MOST_CATEGORIES} categories, not {width}")
    cells = long.items * np.int32(width) + long.scores
    per_answer = None if long.weights is None else np.repeat(weights, np.diff(long.starts))
    counts = np.zeros((len(ids), width))
    for first in range(0, len(cells), _AT_ONCE):  # bincount would copy them all into 64 bits.
        part = slice(first, first + _AT_ONCE)
        weighted = None if per_answer is None else per_answer[part]
        counts += np.bincount(cells[part], weighted, counts.size).reshape(counts.shape)
    tops = _tops(counts)
    anchored, anchors = _anchored(ids, anchor, tops) if anchor else (np.zeros(0, dtype=int), None)
    tops = np.maximum(tops, [options.categories.get(name, 1) - 1 for name in ids])
    unknown = np.setdiff1d(np.arange(len(ids)), anchored)
    varied = (counts[unknown] > 0).sum(axis=1) > 1
    fitted = unknown[varied]
    models = np.array(_models(ids, options, anchor, tops, fitted))
    fewest = 2 if set(models[fitted]) <= {"rasch", "1pl"} else 3
    if anchors is None and len(fitted) < fewest:
        raise InputError(
            f"this model needs at least {fewest} items on which people's scores differ"
        )

    families, row_count = [], 0
    row_of = np.full((len(ids), width), FIXED, dtype=np.int32)
    is_nominal = (models[fitted] == nominal.MODEL.name) & (tops[fitted] > 1)
    is_led = bool(anchors or not is_nominal.all() or options.leanings_of(ids, width)[fitted].any())
    for model, categories, items in _families(models, tops, fitted):
        rows = slice(row_count, row_count + len(items) * categories)
        row_of[items, :categories] = np.arange(rows.start, rows.stop).reshape(-1, categories)
        family = Family(model, categories, items, np.zeros(len(items)))
        if model is nominal.MODEL:
            shares = counts[items, :categories] / counts[items].sum(axis=1, keepdims=True)
            leanings = options.leanings_of([ids[item] for item in items], categories)
            family = NominalFamily(**vars(family), shares=shares, leanings=leanings, is_led=is_led)
        families.append((family, rows))
        row_count = rows.stop
    if anchors:
        firsts = row_count + np.cumsum(anchors.categories, dtype=np.int64) - anchors.categories
        scores = np.arange(width)
        row_of[anchored] = np.where(
            scores < anchors.categories[:, None], firsts[:, None] + scores, FIXED
        )
        row_count += int(anchors.categories.sum())
    rows_used, starts = row_of.ravel()[cells], long.starts
    if len(dropped := np.flatnonzero(rows_used == FIXED)):
        rows_used, starts = np.delete(rows_used, dropped), starts - np.searchsorted(dropped, starts)
    weak = options.item_priors == "weak"
    return Layout(
        ids=ids,
        counts=counts,
        tops=tops,
        models=models,
        fitted=fitted,
        anchored=anchored,
        anchors=anchors,
        families=families,
        row_of=row_of,
        row_count=row_count,
        starts=np.ascontiguousarray(starts, dtype=np.int64),
        rows=rows_used,
        weights=weights,
        guessing_prior=options.guessing_prior or (GUESSING_PRIOR if weak else None),
    )


def set_up(
    responses: Responses, options: Calibrating, anchor: Bank | None, cohorts: Cohorts | None
) -> Setup:
    """Lay the items' parameters, and those of the people, out as one vector."""
    layout = lay_out(responses, options, anchor)
    models, fitted, anchors = layout.models, layout.fitted, layout.anchors
    scale = implied_population(anchor, anchors) if anchor and anchors else STANDARD_NORMAL
    cohort_means, taker_means = np.zeros(1), np.zeros(len(models))
    if cohorts:
        long = responses.long()
        check_linked(cohorts, long, fitted, layout.anchored)
        cohort_means, taker_means = first_means(cohorts, long)
    known_slope = common_slope(anchor)
    common = "1pl" in models[fitted] and known_slope is None
    start = [np.ones(int(common))]  # The common slope comes first.
    size, parts = int(common), []
    for laid_out, rows in layout.families:
        items = laid_out.items
        family = replace(laid_out, taker_means=taker_means[items])
        own = np.ones((len(items), family.width), dtype=bool)
        own[:, 0] = ~np.isin(models[items], ("rasch", "1pl"))
        slots, shared = numbered(own, size), (models[items] == "1pl") & common
        slots[shared, 0] = 0
        start.append(layout.start(family)[own])
        fixed_slope = (known_slope or 1.0) * scale.sd
        parts.append(Part(family, rows, slots, shared, fixed_slope, layout.unseen(family)))
        size += int(own.sum())

    # Anchors fix the scale, and so do Rasch slopes its unit; otherwise the population does.
    mean_slot = size if anchors else FIXED
    size += anchors is not None
    log_sd_slot = size if anchors or "rasch" in models[fitted] else FIXED
    size += log_sd_slot != FIXED
    estimated = cohorts.free if cohorts else np.zeros((1, 3), dtype=bool)
    cohort_slots = numbered(estimated, size)
    size += int(estimated.sum())
    tests = whole_tests(layout.starts, layout.rows, layout.row_count, len(models))
    problem = Problem(
        starts=layout.starts,
        rows=layout.rows,
        bundles=tests or bundle(responses, layout.row_of),
        weights=layout.weights,
        parts=parts,
        anchors=anchors and rescaled(anchors, scale.sd, 1 / scale.sd, -scale.mean / scale.sd),
        row_count=layout.row_count,
        scale=scale,
        size=size,
        mean_slot=mean_slot,
        log_sd_slot=log_sd_slot,
        cohorts=cohorts,
        cohort_slots=cohort_slots,
        weak_priors=options.item_priors == "weak",
        guessing_prior=layout.guessing_prior,
    )
    first_guess = np.pad(np.concatenate(start), (0, size - sum(map(len, start))))
    first_guess[cohort_slots[1:, 0]] = cohort_means[1:]
    return Setup(layout, problem, first_guess)
