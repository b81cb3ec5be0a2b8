"""Whether a bank is sound, and over what range of ability it can measure."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from pydantic import Field

from owencat.cat.bank import Bank
from owencat.cat.words import in_words
from owencat.common.argument_types import Real
from owencat.common.arrays import Flags, Floats
from owencat.common.display import Table, counted, for_notebook
from owencat.common.errors import InputError, some
from owencat.common.options import Options
from owencat.models import NOMINAL
from owencat.studies.joint_information import joint_information, populations_of
from owencat.studies.measured_range import InformationCurve, rounded_theta, summed_information

if TYPE_CHECKING:
    from owencat.api.keywords import CheckKeywords

# The grid of abilities is in SDs from the mean of the bank's population.
_GRID_SDS = 6
_SDS = np.arange(-10 * _GRID_SDS, 10 * _GRID_SDS + 1) / 10
_PROFILE_SDS = range(-3, 4)
_MOST_IN_MATRIX = 12
_DEFAULT_SE = 0.3
# Information below this share of the prior's precision reduces its variance by under a tenth.
_LEAST_INFORMATION = 1 / 9
# The keys of `suspects` use an exam's words. Tables reword them to suit a rating scale too.
_NEUTRAL = {"is the key wrong?": "is it scored in reverse?", "difficulty": "location"}
_ALONE = (
    "Each ability is checked with its own items alone. A test of correlated abilities does "
    "somewhat better."
)
_JOINTLY = (
    "Items load on several abilities, so each ability is checked with the whole bank, while the "
    "others are estimated too. They are placed where they are most likely, given that ability."
)


class CheckOptions(Options):
    """What a bank is expected to achieve."""

    se: float | None = Field(default=None, gt=0)
    """The standard error to be reached. By default 0.3 of the population's SD."""
    max_items: int = Field(default=30, ge=1)
    """The length of test for which the best items are counted."""


@dataclass(frozen=True, eq=False)
class BankCheck:
    """What `check_bank` found. With several abilities, `by_ability` says where each is measured."""

    bank: Bank
    """The bank that was checked."""
    settings: CheckOptions
    """The options of the check."""
    suspects: dict[str, list[str]]
    """The ids of the items that look wrong, by what is odd about them."""
    _curves: tuple[Floats, Floats] | None
    by_ability: dict[str, "BankCheck"] = field(default_factory=dict)
    """The check of each ability, if the bank has several."""

    @property
    def information(self) -> Floats:
        """The information of all the selectable items, at each of `abilities`."""
        return self._curve(0)

    @property
    def best_information(self) -> Floats:
        """The information of the `max_items` most informative items, at each of `abilities`."""
        return self._curve(1)

    def _curve(self, which: int) -> Floats:
        if self._curves is None:
            raise InputError(
                f"each of {some(self.bank.dimensions)} has its own information; choose one, as in "
                f"check_bank(bank).by_ability[{self.bank.dimensions[0]!r}]"
            )
        return self._curves[which]

    @property
    def population(self) -> tuple[float, float]:
        """The mean and SD of the people, which are also the prior."""
        return self.bank.usual_prior

    @property
    def abilities(self) -> Floats:
        """The abilities at which the information was computed."""
        return _abilities(self.bank)

    @property
    def target_se(self) -> float:
        """The standard error to be reached."""
        return self.settings.se or float(f"{_DEFAULT_SE * self.population[1]:.2g}")

    @property
    def reaches(self) -> list[tuple[float, float]]:
        """The ranges of ability in which the whole bank and the prior give the target SE."""
        return self._ranges(self.target_se**-2 - self.population[1] ** -2)

    @property
    def measures(self) -> list[tuple[float, float]]:
        """The ranges of ability in which the items add more than a little to the prior."""
        return self._ranges(_LEAST_INFORMATION * self.population[1] ** -2)

    def _ranges(self, level: float) -> list[tuple[float, float]]:
        mean, sd = self.population
        ranges = _ranges_in_sds(self.information, level)
        return [(mean + sd * low, mean + sd * high) for low, high in ranges]

    def summary(self) -> dict[str, Any]:
        """The findings, as plain values."""
        summary = {
            "items": len(self.bank),
            "selectable": int(self.bank.selectable.sum()),
            "metric": self.bank.metric,
            "models": self.bank.model_counts,
            "attributes": list(self.bank.attributes),
            "suspects": self.suspects,
            **self.settings.model_dump(),
        }
        if not self.by_ability:
            return summary | self._precision()
        counts = np.count_nonzero(self.bank.slopes, axis=0).tolist()
        return summary | {
            "dimensions": list(self.by_ability),
            "correlations": self.bank.correlations.tolist(),
            "by_ability": {
                name: {"items": count, **own._precision()}
                for (name, own), count in zip(self.by_ability.items(), counts, strict=True)
            },
        }

    def _precision(self) -> dict[str, Any]:
        mean, sd = self.population
        whole, best = (sd**-2 + np.array([self.information, self.best_information])) ** -0.5
        return {
            "se": self.target_se,
            "population": {"mean": mean, "sd": sd},
            "reaches": self.reaches,
            "measures": self.measures,
            "profile": [
                {"theta": float(theta), "se": float(whole[n]), "se_of_best": float(best[n])}
                for n, theta in enumerate(self.abilities)
                if _SDS[n] in _PROFILE_SDS
            ],
        }

    def information_curve(self, sds: float = _GRID_SDS) -> InformationCurve:
        """The information within this many SDs of the population's mean."""
        within, sd = np.abs(_SDS) <= sds, self.population[1]
        return InformationCurve(
            self.abilities[within],
            self.information[within],
            self.best_information[within],
            items=int(self.bank.selectable.sum()),
            length=self._best_count,
            unit=sd,
            prior_sd=sd,
        )

    def curve_to_plot(self) -> InformationCurve:
        """The information over a range that covers both the population and the bank's peak."""
        return self.information_curve(max(abs(_SDS[self.information.argmax()]) + 2, 4))

    @property
    def _best_count(self) -> int:
        return min(self.settings.max_items, int(self.bank.selectable.sum()))

    def findings(self) -> list[str]:
        """Where the bank can measure, in sentences."""
        if self.by_ability:
            each = (f"{name}: {' '.join(own.findings())}" for name, own in self.by_ability.items())
            return [_ALONE if _is_battery(self.bank) else _JOINTLY, *each]
        se, (mean, sd) = self.target_se, self.population
        spans = " and ".join(self._span(*ends) for ends in self.reaches)
        found = [
            f"The whole bank reaches SE {se:g} {spans}."
            if spans
            else f"Even the whole bank does not reach SE {se:g} anywhere."
        ]
        if self.measures:
            sds = np.linspace(-_GRID_SDS, _GRID_SDS, 1200)
            density = np.exp(-(sds**2) / 2)
            shares = density / density.sum()
            found += self.information_curve().findings(mean + sd * sds, shares, as_se=True)
        return found + self._unmeasured_ranges()

    def _span(self, low: float, high: float) -> str:
        return f"from {self._rounded(low)} to {self._rounded(high)}"

    def _rounded(self, theta: float) -> str:
        return rounded_theta(theta, self.population[1])

    def _unmeasured_ranges(self) -> list[str]:
        ranges, (lowest, highest) = self.measures, self.abilities[[0, -1]]
        if not ranges:
            hint = " Is it on another scale?" if self.bank.selectable.any() else ""
            return [f"It can't measure anywhere {self._span(lowest, highest)}.{hint}"]
        first, last = ranges[0][0], ranges[-1][1]
        spots = [f"below about {self._rounded(first)}"] if first > lowest else []
        spots += [self._span(low, high) for (_, low), (high, _) in pairwise(ranges)]
        spots += [f"above about {self._rounded(last)}"] if last < highest else []
        where = ", or ".join(spots)
        text = f"It can't measure {where} at all: a score there is little but the prior."
        return [text] if spots else []

    def tables(self) -> tuple[Table, ...]:
        """The suspect items, if there are any, the standard errors, and any correlations."""
        odd = [(_reworded(cause), len(ids), some(ids)) for cause, ids in self.suspects.items()]
        suspects = Table("Suspect items", ["", "items", "ids"], odd)
        if self.by_ability:
            return suspects, self._abilities_table(), self._correlations_table()
        header = ["theta", "whole bank", f"best {counted(self._best_count, 'item')}"]
        rows = [list(row.values()) for row in self.summary()["profile"]]
        mean, sd = self.population
        title = f"Standard error, with a prior of mean {mean:z.3g} and SD {sd:.3g}"
        return suspects, Table(title, header, rows, digits=2 if sd >= 0.5 else 3)

    def _abilities_table(self) -> Table:
        rows = [
            [name, own["items"], *own["population"].values(), *(at["se"] for at in own["profile"])]
            for name, own in self.summary()["by_ability"].items()
        ]
        header = ["ability", "items", "mean", "SD", *(f"{sds:+d}" for sds in _PROFILE_SDS)]
        title = "Standard error, by SDs from each ability's mean"
        return Table(title, header, rows, digits=2)

    def _correlations_table(self) -> Table:
        names, matrix = self.bank.dimensions, self.bank.correlations
        if len(names) <= _MOST_IN_MATRIX:
            rows = [[name, *row] for name, row in zip(names, matrix.tolist(), strict=True)]
            return Table("Correlations", ["", *names], rows, digits=2)
        others = np.where(np.eye(len(names)), np.nan, matrix)
        ends = zip(np.nanargmin(others, axis=1), np.nanargmax(others, axis=1), strict=True)
        rows = [
            [name, float(row[low]), names[low], float(row[high]), names[high]]
            for name, row, (low, high) in zip(names, matrix, ends, strict=True)
        ]
        return Table("Correlations", ["", "lowest", "with", "highest", "with"], rows, digits=2)

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())


def models_in_words(counts: dict[str, int]) -> str:
    """Describe a bank's models, as in `80 dichotomous, 5 partial credit`."""
    return ", ".join(f"{count:,} {in_words('model', model)}" for model, count in counts.items())


def _abilities(bank: Bank) -> Floats:
    mean, sd = bank.usual_prior
    return np.asarray(mean + sd * _SDS)


def _reworded(cause: str) -> str:
    for words, neutral in _NEUTRAL.items():
        cause = cause.replace(words, neutral)
    return cause


def check_bank(bank: Bank, se: Real | None = None, **options: Unpack["CheckKeywords"]) -> BankCheck:
    """Look for suspect items, and find the range of ability in which the bank can measure."""
    settings = CheckOptions.of({"se": se, **options})
    if bank.abilities is None:
        return _checked(bank, settings)
    if _is_battery(bank):
        each = {name: _checked(bank.dimension(name), settings) for name in bank.dimensions}
        suspects: dict[str, list[str]] = {}
        for cause, ids in (found for own in each.values() for found in own.suspects.items()):
            suspects.setdefault(cause, []).extend(ids)
        return BankCheck(bank, settings, suspects, None, each)
    each = {}
    for place, population in enumerate(populations_of(bank)):
        own = bank.along_directions(np.arange(len(bank)), population)
        curves = joint_information(bank, place, _SDS, settings.max_items)
        each[bank.dimensions[place]] = _checked(own, settings, curves)
    return BankCheck(bank, settings, _suspects(bank), None, each)


def _is_battery(bank: Bank) -> bool:
    return bank.abilities is not None and bank.abilities.is_battery


def _checked(
    bank: Bank, settings: CheckOptions, curves: tuple[Floats, Floats] | None = None
) -> BankCheck:
    """The check of one ability. Its information is its items' sum, unless `curves` gives it."""
    _, sd = bank.usual_prior
    if settings.se and settings.se >= sd:
        raise InputError(
            f"se {settings.se:g} needs no items, since the population's SD is {sd:.3g}; "
            "give it on theta's scale"
        )
    curves = curves or summed_information(
        bank, bank.selectable, _abilities(bank), settings.max_items
    )
    return BankCheck(bank, settings, _suspects(bank), curves)


def _suspects(bank: Bank) -> dict[str, list[str]]:
    return {
        cause: [bank.id_of(int(item)) for item in np.flatnonzero(odd)]
        for cause, odd in _suspect_items(bank).items()
        if odd.any()
    }


def _suspect_items(bank: Bank) -> dict[str, Flags]:
    slopes = np.where(bank.reverse_worded, -1, 1) * bank.logistic_slopes
    # A nominal item is flat only if its highest and lowest slopes are close.
    spans = slopes * np.where(bank.model == NOMINAL, bank.categories - 1, 1)
    # An item is suspect only if it is extreme both in theta's unit and in the population's SD.
    mean, sd = bank.usual_prior
    flat, steep, far = 0.3 / max(sd, 1), 8 / min(sd, 1), _GRID_SDS * max(sd, 1)
    return {
        "slope of 0, never selected": slopes == 0,
        "negative slope, never selected; is the key wrong?": slopes < 0,
        f"very flat (D*a under {flat:.2g})": (slopes > 0) & (spans < flat),
        f"very steep (D*a over {steep:.3g})": slopes > steep,
        f"difficulty outside {mean - far:+.4g} to {mean + far:+.4g}": np.abs(bank.b - mean) > far,
        "floor above 0.5": bank.c > 0.5,
        "ceiling below 0.8": bank.d < 0.8,
    }


def _ranges_in_sds(values: Floats, level: float) -> list[tuple[float, float]]:
    """Find the ranges in which the values reach a level.

    Information falls off exponentially, so the ends are interpolated between logarithms.
    """
    excess = np.log(np.maximum(values, 1e-300) / level)
    edges = np.flatnonzero(np.diff(excess >= 0, prepend=False, append=False))

    def crossing(edge: int) -> float:
        if edge in (0, len(values)):
            return float(_GRID_SDS if edge else -_GRID_SDS)
        share = excess[edge - 1] / (excess[edge - 1] - excess[edge])
        return round(float(np.interp(edge - 1 + share, range(len(values)), _SDS)), 2)

    return [(crossing(low), crossing(high)) for low, high in edges.reshape(-1, 2).tolist()]
