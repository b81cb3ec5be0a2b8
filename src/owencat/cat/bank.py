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

from owencat.common.argument_types import Integer, Keyed, Real
from owencat.common.arrays import Flags, Floats, Integers, Texts, numbers
from owencat.common.errors import FAULTS_SHOWN, InputError, did_you_mean, refuse, some
from owencat.models import DICHOTOMOUS, MODELS, NAMES
from owencat.models.interface import Check, ItemModel

Metric = float | Literal["normal"]

OGIVE_CONSTANT = 1.7  # A logistic slope over this is the slope of the matching normal ogive.
MOST_ITEMS = 10_000_000
MOST_CATEGORIES = 32
STEEPEST = 1e4
FARTHEST = 1e9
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


class BankArguments(TypedDict, total=False):
    """The arguments of `Bank`, for `Bank.replace`."""

    a: ArrayLike
    b: ArrayLike
    c: ArrayLike
    d: ArrayLike
    metric: Real | str | None
    population: Iterable[Real] | None
    model: str | Iterable[str]
    ids: Iterable[object] | None
    attributes: Keyed[object, Iterable[object]] | None


class Bank:
    """Items and their parameters, in the slope and difficulty form. It never changes.

    Args:
        a: slopes, or one for all.
        b: difficulties; or a row of thresholds for each item, padded with NaN.
        c, d: floors (guessing) and ceilings of dichotomous items.
        metric: "normal", or the logistic constant D (1, 1.7, 1.702). It is never guessed.
        population: the mean and SD of the people whom the items were calibrated on. It is the
            default prior of every test and score on this bank.
        model: "dichotomous", "graded" or "gpcm", for all items or for each.
        ids: the items' names; "1" to "n" if not given.
        attributes: other columns, such as a content area. Values are kept as text.

    Attributes:
        a, c, d: an array with an element for each item.
        b: each item's difficulty, or the mean of its thresholds.
        thresholds: a row for each item, padded with NaN.
        categories: how many scores each item has.
        metric, population, attributes: as they were given.
    """

    def __init__(
        self,
        a: ArrayLike,
        b: ArrayLike,
        c: ArrayLike = 0.0,
        d: ArrayLike = 1.0,
        *,
        metric: Real | str | None = None,
        population: Iterable[Real] | None = None,
        model: str | Iterable[str] = NAMES[DICHOTOMOUS],
        ids: Iterable[object] | None = None,
        attributes: Keyed[object, Iterable[object]] | None = None,
    ) -> None:
        self.metric = parse_metric(metric)
        self.population = _parse_population(population)
        self.thresholds = _thresholds(b)
        size = len(self.thresholds)
        self.a = _per_item("a", numbers("a", a), size)
        self.c = _per_item("c", numbers("c", c), size)
        self.d = _per_item("d", numbers("d", d), size)
        self.model: Integers = _per_item("model", _model_codes(model), size)
        self._ids = None if ids is None else _distinct_ids(ids, size)
        self.attributes: dict[str, Texts] = {
            str(name): _per_item(str(name), _texts(values), size)
            for name, values in ({} if attributes is None else attributes).items()
        }
        self._check()
        self.categories: Integers = 1 + (~np.isnan(self.thresholds)).sum(axis=1, dtype=np.int8)
        # One threshold makes every model the same curve, so it is called by one name.
        self.model[self.categories == 2] = DICHOTOMOUS
        self.b: Floats = np.nansum(self.thresholds, axis=1) / (self.categories - 1)
        for array in (self.a, self.b, self.c, self.d, self.thresholds, self.model):
            array.flags.writeable = False
        self.categories.flags.writeable = False

    def _check(self) -> None:
        faults = list(parameter_faults(self.a, self.thresholds, self.c, self.d, self.model))
        shown = [f"item {self.id_of(f.item)}: {f.cause}" for f in faults[:FAULTS_SHOWN]]
        refuse("bank", shown, len(faults))
        for model, _ in items_by_model(self.model):
            if self.metric == "normal" and not model.has_ogive:
                raise InputError(
                    f"{model.words} items are logistic: give their constant as the metric"
                )

    def __len__(self) -> int:
        return len(self.a)

    def __repr__(self) -> str:
        models = ", ".join(f"{count:,} {name}" for name, count in self.model_counts.items())
        return f"Bank({models}; metric {self.metric})"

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
        """Which items an adaptive test may give: those with a positive slope."""
        return np.asarray(self.a > 0)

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
        return BankArguments(
            a=self.a,
            b=self.thresholds,
            c=self.c,
            d=self.d,
            metric=self.metric,
            population=self.population,
            model=np.array(NAMES)[self.model],
            ids=self._ids,
            attributes=self.attributes,
        )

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
        """The items at these places, or where a mask is true."""
        kept = np.arange(len(self))[np.asarray(which, None if np.size(which) else int)]
        return Bank(
            self.a[kept],
            self.thresholds[kept],
            self.c[kept],
            self.d[kept],
            metric=self.metric,
            population=self.population,
            model=np.array(NAMES)[self.model[kept]],
            ids=[self.id_of(index) for index in kept],
            attributes={name: values[kept] for name, values in self.attributes.items()},
        )

    @cached_property
    def fingerprint(self) -> str:
        """Changes when an id, a parameter or the metric does. Saved attempts carry it."""
        digest = hashlib.sha256(repr(self.metric).encode())
        used = self.thresholds[~np.isnan(self.thresholds)]
        for array in (self.a, used, self.c, self.d, self.model, self.categories):
            digest.update((array + 0).astype(array.dtype.newbyteorder("<")).tobytes())
        if self._ids and any(name != str(n) for n, name in enumerate(self._ids, 1)):
            digest.update("\0".join(self._ids).encode())
        return digest.hexdigest()[:16]


def _thresholds(b: ArrayLike) -> Floats:
    if isinstance(b, list | tuple) and b and isinstance(b[0], list | tuple | np.ndarray):
        rows = [np.atleast_1d(numbers("b", row)) for row in b]
        width = max(map(len, rows))
        b = [np.pad(row, (0, width - len(row)), constant_values=np.nan) for row in rows]
    values = np.atleast_1d(numbers("b", b))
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
