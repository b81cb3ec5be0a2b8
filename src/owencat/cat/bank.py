"""An item bank: checked parameters, their metric, and whatever else is known of each item."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from owencat.cat.abilities import Abilities, areas_of, find_abilities, place_of, signed_lengths
from owencat.common.argument_types import Integer, Keyed, Real
from owencat.common.arrays import Flags, Floats, Integers, Texts, numbers
from owencat.common.errors import FAULTS_SHOWN, InputError, did_you_mean, refuse, some
from owencat.models import DICHOTOMOUS, MODELS, NAMES, NOMINAL, nominal
from owencat.models.interface import Check, ItemModel

Metric = float | Literal["normal"]

OGIVE_CONSTANT = 1.7  # A logistic slope over this is the slope of the matching normal ogive.
MOST_ITEMS = 10_000_000
MOST_CATEGORIES = 32
STEEPEST = 1e4
FARTHEST = 1e9
REVERSE_WORDED = "reverse_worded"
"""An attribute that is `yes` where an item's negative slope is meant, so that it may be given."""
_NUMBER = re.compile("[1-9][0-9]{0,8}")

METRIC_ADVICE = (
    "Give --metric (metric= in Python): 1 for R mirt, flexMIRT, TestDesign, PROMIS, and catR or "
    "catsim at their defaults; 1.7 for BILOG's normal metric, PARSCALE, NAEP, TIMSS and Urry's "
    "banks; 1.702 where the source says so; normal for the normal ogive"
)


def parse_metric(metric: object) -> Metric:
    """`normal`, or the logistic constant D."""
    if metric is None:
        raise InputError(f"the metric is not stated, and is never guessed. {METRIC_ADVICE}")
    text = str(metric).strip().lower()
    if text == "normal":
        return "normal"
    try:
        constant = float(text)
    except ValueError:
        constant = 0.0
    if not 1 <= constant <= 2:
        raise InputError(f"the metric cannot be {metric!r}. {METRIC_ADVICE}")
    return constant


class Normal(NamedTuple):
    """A normal distribution of ability."""

    mean: float
    sd: float


STANDARD_NORMAL = Normal(0.0, 1.0)


def _parse_population(population: Any) -> Normal | None:
    if population is None:
        return None
    values = numbers("population", population)
    if values.shape != (2,) or not np.isfinite(values).all() or values[1] <= 0:
        raise InputError(f"a population is a mean and an SD above 0, not {population!r:.60}")
    return Normal(*values.tolist())


class Fault(NamedTuple):
    """A parameter that no item can have."""

    item: int
    parameter: str
    cause: str


def items_by_model(codes: Integers) -> Iterator[tuple[ItemModel, Flags | slice]]:
    """Each model that some item has, and an index that picks out its items."""
    for code, model in enumerate(MODELS):
        if count := np.count_nonzero(own := codes == code):
            yield model, slice(None) if count == len(codes) else own  # A slice copies nothing.


def parameter_faults(
    a: Floats, thresholds: Floats, c: Floats, d: Floats, model: Integers
) -> Iterator[Fault]:
    """Every impossible parameter. Readers use this to name lines rather than items."""
    present = ~np.isnan(thresholds)
    gaps = (present[:, 1:] & ~present[:, :-1]).any(axis=1)
    checks = [
        Check("a", ~(np.abs(a) <= STEEPEST), f"a slope must be a number within ±{STEEPEST:g}"),
        Check("b", ~present[:, 0], "a difficulty is needed"),
        Check("b", (np.abs(thresholds) > FARTHEST).any(axis=1), f"b is past ±{FARTHEST:g}"),
        Check("b", gaps, "a threshold is missing between two others"),
        Check("c", ~((c >= 0) & (c < 1)), "the floor is a chance from 0 to below 1 (20% is 0.2)"),
        Check("d", ~((d > 0) & (d <= 1)), "the ceiling is a chance above 0, up to 1"),
        Check("d", (c < 1) & (d > 0) & (d <= c), "the ceiling must be above the floor c"),
    ]
    groups: list[tuple[Flags | slice, list[Check]]] = [(slice(None), checks)]
    for own_model, items in items_by_model(model):
        groups.append((items, own_model.checks(a[items], thresholds[items], c[items], d[items])))
    values = {"a": a, "b": thresholds[:, 0], "c": c, "d": d}
    for items, own_checks in groups:
        for name, broken, cause in own_checks:
            if np.count_nonzero(broken):
                places = np.arange(len(a))[items]
                for item in places[np.broadcast_to(broken, places.shape)]:
                    yield Fault(int(item), name, f"{name} = {values[name][item]:g}: {cause}")


Population = ArrayLike | Iterable[Real] | Keyed[object, Iterable[Real]]
Correlations = ArrayLike | Keyed[object, object]


class BankArguments(TypedDict, total=False):
    """The arguments of `Bank`, for `Bank.replace`."""

    a: ArrayLike
    b: ArrayLike
    c: ArrayLike
    d: ArrayLike
    metric: Real | str | None
    population: Population | None
    model: str | Iterable[str]
    ids: Iterable[object] | None
    attributes: Keyed[object, Iterable[object]] | None
    dimensions: str | Iterable[object] | None
    correlations: Correlations | None
    category_scores: ArrayLike | None


class Bank:
    """Items and their parameters, in the slope and difficulty form. It never changes.

    Args:
        a: slopes, or one for all; or items × abilities, for items that load on several.
        b: difficulties; or a row of thresholds for each item, padded with NaN. With several
            slopes, b is minus the intercept over the length of the slopes. That length counts as
            negative if the slopes sum to below 0.
        c, d: floors (guessing) and ceilings of dichotomous items.
        metric: "normal", or the logistic constant D (1, 1.7, 1.702). It is never guessed.
        population: the mean and SD of the people whom the items were calibrated on. It is the
            default prior of every test and score on this bank. Several abilities may each have
            their own, as rows or in a dict.
        model: "dichotomous", "graded", "gpcm" or "nominal", for all items or for each.
        ids: the items' names; "1" to "n" if not given.
        attributes: other columns, such as a content area. Values are kept as text.
        dimensions: an attribute whose values are separate abilities; or, where `a` has a column
            for each ability, their names.
        correlations: of the abilities, as one number for every pair, a matrix or a dict of dicts.
        category_scores: a row for each item, which only nominal items use. `Bank.nominal` makes
            these and the thresholds from slopes and intercepts.

    Attributes:
        a, c, d: an array with an element for each item. With several abilities, `a` is the slope
            along the item's own direction.
        b: each item's difficulty, or the mean of its thresholds. For a nominal item, the ability at
            which its lowest and highest categories are equally likely.
        thresholds: a row for each item, padded with NaN.
        categories: how many scores each item has.
        metric, attributes: as they were given.
        population: as it was given. With several abilities, their average mean and SD.
        dimensions: the names of the abilities. A bank of one ability has none.
    """

    def __init__(
        self,
        a: ArrayLike,
        b: ArrayLike,
        c: ArrayLike = 0.0,
        d: ArrayLike = 1.0,
        *,
        metric: Real | str | None = None,
        population: Population | None = None,
        model: str | Iterable[str] = NAMES[DICHOTOMOUS],
        ids: Iterable[object] | None = None,
        attributes: Keyed[object, Iterable[object]] | None = None,
        dimensions: str | Iterable[object] | None = None,
        correlations: Correlations | None = None,
        category_scores: ArrayLike | None = None,
    ) -> None:
        self.metric = parse_metric(metric)
        self.thresholds = _thresholds(b)
        size = len(self.thresholds)
        slopes = numbers("a", a)
        self.a = _per_item("a", signed_lengths(slopes) if slopes.ndim == 2 else slopes, size)
        self.c = _per_item("c", numbers("c", c), size)
        self.d = _per_item("d", numbers("d", d), size)
        self.model: Integers = _per_item("model", _model_codes(model), size)
        self._ids = None if ids is None else _distinct_ids(ids, size)
        self.attributes: dict[str, Texts] = {
            str(name): _per_item(str(name), _texts(values), size)
            for name, values in ({} if attributes is None else attributes).items()
        }
        self._check()
        self.abilities: Abilities | None = self._find_abilities(
            slopes, dimensions, population, correlations
        )
        self.dimensions = self.abilities.names if self.abilities else ()
        if self.abilities and self.abilities.populations is not None:
            population = _average(self.abilities.populations)
        self.population = _parse_population(population)
        self.categories: Integers = 1 + (~np.isnan(self.thresholds)).sum(axis=1, dtype=np.int8)
        # One threshold makes every model the same curve, so it is called by one name.
        self.model[self.categories == 2] = DICHOTOMOUS
        self.b: Floats = np.nansum(self.thresholds, axis=1) / (self.categories - 1)
        self._scores = self._nominal_scores(category_scores)
        if self._scores is not None:
            own = self.model == NOMINAL
            self.b[own] = nominal.location(self.thresholds[own], self._scores[own])
        for array in (self.a, self.b, self.c, self.d, self.thresholds, self.model):
            array.flags.writeable = False
        self.categories.flags.writeable = False

    @classmethod
    def nominal(
        cls, slopes: ArrayLike, intercepts: ArrayLike, **arguments: Unpack[BankArguments]
    ) -> "Bank":
        """A bank of nominal items, in which category k has the logit D·(slopeₖ·θ + interceptₖ).

        Args:
            slopes, intercepts: a row for each item, with a value for every category.
            arguments: the other arguments of `Bank`, such as the metric.
        """
        rises, offsets = _rows("slopes", slopes), _rows("intercepts", intercepts)
        if rises.ndim != 2 or not np.array_equal(np.isnan(rises), np.isnan(offsets)):
            raise InputError("nominal items need a slope and an intercept for each category")
        if rises.shape[1] < 2 or np.isnan(rises[:, :2]).any() or np.isinf([rises, offsets]).any():
            raise InputError("a nominal item needs finite numbers for at least two categories")
        a, b, scores = nominal.from_slopes_and_intercepts(rises, offsets)
        own = BankArguments(a=a, b=b, model=NAMES[NOMINAL], category_scores=scores)
        return cls(**(own | arguments))

    def _nominal_scores(self, given: ArrayLike | None) -> Floats | None:
        """Every item's scores, if any item is nominal."""
        if not (own := self.model == NOMINAL).any():
            return None
        scores, rows = self._counting_scores(), _rows("category_scores", given)
        if given is None or rows.ndim != 2 or len(rows) != len(self):
            raise InputError("nominal items need category_scores; make them with Bank.nominal")
        rows = np.pad(rows, ((0, 0), (0, scores.shape[1])), constant_values=np.nan)
        present, rows = ~np.isnan(scores[own]), rows[own, : scores.shape[1]]
        ends = np.fmin.reduce(rows, axis=1), np.fmax.reduce(rows, axis=1)
        if not (
            np.array_equal(present, ~np.isnan(rows))
            and np.array_equal(ends, (0 * ends[0], self.categories[own] - 1))
            and (rows[:, 1:] != rows[:, :1]).all()
        ):
            raise InputError(
                "a nominal item has a score for each category. They run from 0 to one less than "
                "the number of categories, and no other equals the first"
            )
        scores[own], scores.flags.writeable = rows, False
        return scores

    def _counting_scores(self) -> Floats:
        counting = np.arange(self.thresholds.shape[1] + 1.0)
        return np.where(counting < self.categories[:, None], counting, np.nan)

    @property
    def category_scores(self) -> Floats:
        """Items × categories, padded with NaN: 0, 1, 2 and so on, except for nominal items."""
        return self._counting_scores() if self._scores is None else self._scores

    def _check(self) -> None:
        faults = list(parameter_faults(self.a, self.thresholds, self.c, self.d, self.model))
        shown = [f"item {self.id_of(f.item)}: {f.cause}" for f in faults[:FAULTS_SHOWN]]
        refuse("bank", shown, len(faults))
        for model, _ in items_by_model(self.model):
            if self.metric == "normal" and not model.has_ogive:
                raise InputError(
                    f"{model.words} items are logistic: give their constant as the metric"
                )

    def _find_abilities(
        self,
        slopes: Floats,
        dimensions: str | Iterable[object] | None,
        population: Population | None,
        correlations: Correlations | None,
    ) -> Abilities | None:
        if slopes.ndim == 2:
            if isinstance(dimensions, str):
                raise InputError(
                    f"dimensions cannot be the attribute {dimensions!r}, since the items' slopes "
                    "already say which abilities they measure"
                )
            numbered = (f"F{number + 1}" for number in range(slopes.shape[1]))
            names = tuple(map(str, numbered if dimensions is None else dimensions))
            return find_abilities(names, slopes, population, correlations)
        if isinstance(dimensions, str):
            ids = map(self.id_of, range(len(self)))
            names, codes = areas_of(dimensions, self.attribute(dimensions), self.a != 0, ids)
            return find_abilities(names, (dimensions, codes), population, correlations)
        if dimensions is not None:
            raise InputError("dimensions must name an attribute, unless items have several slopes")
        if correlations is not None:
            raise InputError("correlations need dimensions, since this bank measures one ability")
        return None

    def __len__(self) -> int:
        return len(self.a)

    def __repr__(self) -> str:
        models = ", ".join(f"{count:,} {name}" for name, count in self.model_counts.items())
        measured = f"; abilities {some(self.dimensions)}" if self.dimensions else ""
        return f"Bank({models}; metric {self.metric}{measured})"

    @property
    def slopes(self) -> Floats:
        """Items × abilities: each item's slope on each ability."""
        if self.abilities is None:
            return np.asarray(self.a[:, None])
        if self.abilities.slopes is not None:
            return self.abilities.slopes
        return np.asarray(self.a[:, None] * self.abilities.directions[self.abilities.direction_of])

    @property
    def given_slopes(self) -> Floats:
        """`a` as the constructor takes it: `slopes`, unless each item was given just one."""
        return self.slopes if self.abilities and not self.abilities.attribute else self.a

    @property
    def correlations(self) -> Floats:
        """Abilities × abilities. They are all 0 if the bank states none."""
        return np.asarray(self.abilities.correlations if self.abilities else np.eye(1))

    @property
    def model_counts(self) -> dict[str, int]:
        """How many items follow each model."""
        counts = np.bincount(self.model, minlength=len(NAMES))
        return {name: int(count) for name, count in zip(NAMES, counts, strict=True) if count}

    @property
    def model_names(self) -> list[str]:
        """Each item's model."""
        return [NAMES[code] for code in self.model]

    @property
    def logistic_slopes(self) -> Floats:
        """Each slope as it would be in a logistic model with D = 1."""
        return np.asarray(self.a * (OGIVE_CONSTANT if self.metric == "normal" else self.metric))

    @property
    def usual_prior(self) -> Normal:
        """The bank's population, or N(0, 1) if it states none."""
        return self.population or STANDARD_NORMAL

    @property
    def selectable(self) -> Flags:
        """Which items an adaptive test may give: those with a positive or a reversed slope."""
        return np.asarray((self.a > 0) | self.reverse_worded)

    @property
    def reverse_worded(self) -> Flags:
        """The items whose negative slope is meant, and is no sign of a wrong key.

        Those are the ones marked so, and nominal ones. With several abilities they are also every
        rating, and every item whose slopes have both signs.
        """
        meant = self.marked_reverse | (self.model == NOMINAL)
        if abilities := self.abilities:
            is_mixed = (abilities.directions.min(axis=1) < 0)[abilities.direction_of]
            meant |= (self.categories > 2) | is_mixed
        return np.asarray((self.a < 0) & meant)

    @property
    def marked_reverse(self) -> Flags:
        """The items that have a yes in the attribute `reverse_worded`, whatever their slopes."""
        meant = np.zeros(len(self), dtype=bool)
        for name, values in self.attributes.items():
            if name.casefold() == REVERSE_WORDED:
                meant |= [
                    value.strip().casefold() in ("yes", "y", "true", "1", "x") for value in values
                ]
        return meant

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """The items' names, in bank order."""
        return self._ids or tuple(map(str, range(1, len(self) + 1)))

    def id_of(self, index: Integer) -> str:
        """One item's name, without spelling out a million of them."""
        return self._ids[index] if self._ids else str(index + 1)

    @cached_property
    def positions(self) -> Mapping[str, int]:
        """Each id's place in the bank."""
        return MappingProxyType({name: index for index, name in enumerate(self.ids)})

    def index_of(self, item: object) -> int:
        """The place of the item with this id."""
        name = str(item)
        if not self._ids and _NUMBER.fullmatch(name) and int(name) <= len(self):
            return int(name) - 1  # A million names need not be spelt out.
        if name not in self.positions:
            hint = did_you_mean(name, self.ids[:10_000])
            raise InputError(f"the bank has no item {name!r}{hint}")
        return self.positions[name]

    def attribute(self, name: str) -> Texts:
        """An attribute's values, found in any letter case."""
        if name in self.attributes:
            return self.attributes[name]
        for known, values in self.attributes.items():
            if known.casefold() == name.casefold():
                return values
        known_names = some(list(self.attributes), 12) or "none"
        hint = did_you_mean(name, self.attributes)
        raise InputError(f"the bank has no attribute {name!r}{hint}; it has: {known_names}")

    def _arguments(self) -> BankArguments:
        """What the constructor would take to make this bank again."""
        arguments = BankArguments(
            a=self.given_slopes,
            b=self.thresholds,
            c=self.c,
            d=self.d,
            metric=self.metric,
            population=self.population,
            model=np.array(NAMES)[self.model],
            ids=self._ids,
            attributes=self.attributes,
            category_scores=self._scores,
        )
        if abilities := self.abilities:
            arguments["dimensions"] = abilities.attribute or abilities.names
            arguments["population"] = abilities.populations
            arguments["correlations"] = abilities.stated_correlations
        return arguments

    def replace(self, **changes: Unpack[BankArguments]) -> "Bank":
        """The bank with some of its constructor's arguments replaced."""
        return Bank(**(self._arguments() | changes))

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that the copy's arrays are read-only too.
        return partial(Bank, **self._arguments()), ()

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(f"a bank never changes; use replace({name}=…) to make another")
        super().__setattr__(name, value)

    def subset(self, which: ArrayLike) -> "Bank":
        """The items at these places, or where a mask is true, with the abilities they measure."""
        kept = np.arange(len(self))[np.asarray(which, None if np.size(which) else int)]
        part, abilities = self._without_abilities(kept, self.population), self.abilities
        if abilities is None:
            return part
        if abilities.attribute:
            part = part.replace(dimensions=abilities.attribute)
            places = [place_of("bank", name, abilities.names) for name in part.dimensions]
        else:
            places = np.flatnonzero(self.slopes[kept].any(axis=0)).tolist()
            names = [abilities.names[place] for place in places]
            part = part.replace(a=self.slopes[np.ix_(kept, places)], dimensions=names)
        populations, stated = abilities.populations, abilities.stated_correlations
        return part.replace(
            population=None if populations is None else populations[places],
            correlations=None if stated is None else stated[np.ix_(places, places)],
        )

    def dimension(self, name: str) -> "Bank":
        """One ability of a battery, with its own items, as a bank of one ability."""
        abilities = self.abilities
        if abilities is None or not abilities.is_battery:
            raise InputError("only a battery, whose items each measure one ability, can be split")
        place = place_of("bank", name, abilities.names)
        population = None if abilities.populations is None else abilities.populations[place]
        return self.along_directions(np.flatnonzero(abilities.home_of == place), population)

    def along_directions(self, kept: Integers, population: Population | None) -> "Bank":
        """These items as a bank of one ability, each with its slope along its own direction."""
        alone, meant = self._without_abilities(kept, population), self.reverse_worded[kept]
        if (meant == alone.reverse_worded).all():
            return alone
        others = {k: v for k, v in alone.attributes.items() if k.casefold() != REVERSE_WORDED}
        return alone.replace(attributes=others | {REVERSE_WORDED: np.where(meant, "yes", "")})

    def _without_abilities(self, kept: Integers, population: Population | None) -> "Bank":
        return Bank(
            self.a[kept],
            self.thresholds[kept],
            self.c[kept],
            self.d[kept],
            metric=self.metric,
            population=population,
            model=np.array(NAMES)[self.model[kept]],
            ids=[self.id_of(index) for index in kept],
            attributes={name: values[kept] for name, values in self.attributes.items()},
            category_scores=None if self._scores is None else self._scores[kept],
        )

    @cached_property
    def fingerprint(self) -> str:
        """Changes when an id, a parameter, the metric or an ability does. Attempts carry it."""
        digest = hashlib.sha256(repr(self.metric).encode())
        used = self.thresholds[~np.isnan(self.thresholds)]
        for array in (self.a, used, self.c, self.d, self.model, self.categories):
            digest.update((array + 0).astype(array.dtype.newbyteorder("<")).tobytes())
        if self._ids and any(name != str(n) for n, name in enumerate(self._ids, 1)):
            digest.update("\0".join(self._ids).encode())
        if self._scores is not None:
            digest.update((self._scores[~np.isnan(self._scores)] + 0).astype("<f8").tobytes())
        if abilities := self.abilities:
            digest.update("\0".join(abilities.names).encode())
            for array in (abilities.directions, abilities.direction_of, abilities.correlations):
                digest.update((array + 0).astype(array.dtype.newbyteorder("<")).tobytes())
        return digest.hexdigest()[:16]


def _average(populations: Floats) -> Floats:
    """Of rows of mean and SD. Taken about the first row, so that equal rows give just that row."""
    return np.asarray(populations[0] + (populations - populations[0]).mean(axis=0))


def _rows(name: str, given: Any) -> Floats:
    """Numbers, where rows of unequal length are padded with NaN."""
    if (
        isinstance(given, list | tuple)
        and given
        and isinstance(given[0], list | tuple | np.ndarray)
    ):
        rows = [np.atleast_1d(numbers(name, row)) for row in given]
        width = max(map(len, rows))
        given = [np.pad(row, (0, width - len(row)), constant_values=np.nan) for row in rows]
    return np.atleast_1d(numbers(name, given))


def _thresholds(b: ArrayLike) -> Floats:
    values = _rows("b", b)
    if values.ndim > 2 or values.size == 0:
        raise InputError("b must hold a difficulty, or a row of thresholds, for each item")
    if len(values) > MOST_ITEMS:
        raise InputError(f"a bank holds at most {MOST_ITEMS:,} items, not {len(values):,}")
    values = values.reshape(len(values), -1)
    if values.shape[1] >= MOST_CATEGORIES:
        raise InputError(f"an item has at most {MOST_CATEGORIES} categories")
    return values


def _per_item(name: str, values: Any, size: int) -> Any:
    if values.shape not in ((), (size,)):
        raise InputError(f"{name} has {values.size:,} values, but the bank has {size:,} items")
    return np.full(size, values) if values.shape == () else values


def _model_codes(model: str | Iterable[str]) -> Integers:
    names = np.asarray(model if isinstance(model, str | np.ndarray) else list(model))
    codes = np.full(names.shape, -1, dtype=np.int8)
    for code, name in enumerate(NAMES):
        codes[names == name] = code
    if (codes < 0).any():
        raise InputError(f"a model is one of {', '.join(NAMES)}, not '{names[codes < 0][0]}'")
    return codes


def _texts(values: Iterable[object]) -> Texts:
    return np.array([v if type(v) is str else _text(v) for v in values], dtype=object)


def _text(value: object) -> str:
    """pandas marks a blank with NaN or NA, and then holds whole numbers as floats."""
    text = str(value)
    if text in ("None", "nan", "<NA>", "NaT") and not isinstance(value, str):
        return ""
    return text.removesuffix(".0") if isinstance(value, float) else text


def _distinct_ids(ids: Iterable[object], size: int) -> tuple[str, ...]:
    names = tuple(map(str, ids))
    if len(names) != size:
        raise InputError(f"there are {len(names):,} ids for {size:,} items")
    if len(set(names)) < size:
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"item ids must differ, but these repeat: {some(repeated)}")
    return names
