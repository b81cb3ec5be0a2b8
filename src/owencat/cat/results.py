"""What a test reports, for one person or for many."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from owencat.cat.abilities import COMPOSITE
from owencat.cat.bank import Bank
from owencat.cat.design import Design, Scoring
from owencat.cat.joint.plan import composite_shares
from owencat.cat.records import FLAGS, Outcome
from owencat.cat.stage_plan import route_name
from owencat.cat.starts import start_columns
from owencat.cat.stopping import REASONS
from owencat.cat.words import words_for
from owencat.common.arrays import Flags, Floats, Integers, person_of_each

if TYPE_CHECKING:
    import polars as pl

FIGURES = ("theta", "se", "lower", "upper")


def decision_names(scoring: Scoring) -> list[str]:
    """What to call being above no cut score, one, two and so on."""
    return _level_names(len(scoring.cuts) + 1)


def _level_names(count: int) -> list[str]:
    return ["fail", "pass"] if count == 2 else [f"level {n}" for n in range(count)]


def probability_columns(levels: int) -> list[str]:
    """The names of the columns that hold each level's probability, such as `p_pass`."""
    return [f"p_{name.replace(' ', '_')}" for name in _level_names(levels)]


def with_probability_columns(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A result's fields, with a column for each level in the place of `probabilities`."""
    columns = dict(fields)
    probabilities = columns.pop("probabilities", None) or ()
    return columns | dict(zip(probability_columns(len(probabilities)), probabilities, strict=True))


def stages_of(scoring: Scoring) -> tuple[tuple[str, ...], ...]:
    """The design's stages, if it is a whole design and has any."""
    return scoring.stages if isinstance(scoring, Design) else ()


def scaled(scoring: Scoring, theta: Any) -> Any:
    """Theta on the reporting scale, if there is one."""
    return scoring.scale[0] + scoring.scale[1] * theta if scoring.scale else theta


def scaled_se(scoring: Scoring, se: Any) -> Any:
    """A standard error on the reporting scale, if there is one."""
    return scoring.scale[1] * se if scoring.scale else se


def on_scale(scoring: Scoring, theta: Any, se: Any, lower: Any, upper: Any) -> dict[str, Any]:
    """The score, its SE and its interval, by name. Without a reporting scale there are none."""
    if not scoring.scale:
        return {}
    return {
        "score": scaled(scoring, theta),
        "score_se": scaled_se(scoring, se),
        "score_lower": scaled(scoring, lower),
        "score_upper": scaled(scoring, upper),
    }


def bands_of(scoring: Scoring, theta: Floats) -> tuple[list[str], Integers]:
    """The bands' names, lowest first, and each theta's place among them (−1 for none)."""
    names = sorted(scoring.bands, key=scoring.bands.__getitem__)
    lowest = [scoring.bands[name] for name in names]
    places = np.searchsorted(lowest, scaled(scoring, theta), side="right") - 1
    return names, np.where(np.isnan(theta), -1, places)


def covered(outcomes: np.ndarray, truth: Floats) -> Flags:
    """Whose reported interval holds their true ability."""
    return np.asarray((outcomes["lower"] <= truth) & (truth <= outcomes["upper"]))


class Step(NamedTuple):
    """One line of a trace, as in Urry's Table 2. The estimate is Owen's running one."""

    step: int
    """The step's number, from 1."""
    item: str
    """The id of the item that was given."""
    response: int | None
    """Its score, or None if it was skipped."""
    theta: float
    """The running mean after the answer. With several abilities, of what the item measures."""
    se: float
    """The running SD after the answer."""


@dataclass(frozen=True)
class Result:
    """One person's score, with its 95% interval.

    With several abilities, the scores and their errors are arrays in the order of `dimensions`.
    Type checkers still see floats there, so typed programs should use `profile`.
    """

    theta: float
    """The estimate of ability."""
    se: float
    """Its standard error."""
    lower: float
    """The lower end of the interval."""
    upper: float
    """The upper end of the interval."""
    items: int
    """How many answers were scored."""
    stop: str | None
    """Why the test ended, or None while it goes on."""
    flag: str | None = None
    """Why the score needs care, such as `all_highest`, or else None."""
    decision: str | None = None
    """With cut scores: `fail` or `pass`, or the level if there are several cuts."""
    score: float | None = None
    """Theta on the reporting scale. It, its SE and its interval are None without a scale."""
    band: str | None = None
    """The name of the band that holds the score, if the design has bands."""
    score_se: float | None = None
    """The standard error on the reporting scale."""
    score_lower: float | None = None
    """The lower end of the interval on the reporting scale."""
    score_upper: float | None = None
    """The upper end of the interval on the reporting scale."""
    probabilities: tuple[float, ...] | None = None
    """With cut scores: the posterior probability of each level, from the lowest up."""
    route: str | None = None
    """In a multistage test: the modules that were given, as in `start > hard`."""

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The names of the abilities, if there are several."""
        return tuple(self.profile)

    @property
    def profile(self) -> dict[str, Result]:
        """With several abilities: a result for each, with its own items, flag and band."""
        return {}

    @property
    def composite(self) -> Result | None:
        """The result for the design's composite of the abilities, if it has one."""
        return None

    def columns(self) -> dict[str, float | str | None]:
        """The fields, named as in a study's table."""
        return with_probability_columns(vars(self))

    @classmethod
    def of(
        cls, scoring: Scoring, outcome: Outcome, probabilities: tuple[float, ...] | None = None
    ) -> Result:
        """From the kernel's record."""
        figures, band = (outcome.theta, outcome.se, outcome.lower, outcome.upper), None
        if scoring.bands:
            names, (place,) = bands_of(scoring, np.array([outcome.theta]))
            band = names[place] if place >= 0 else None
        return cls(
            *figures,
            outcome.items,
            REASONS[outcome.stop],
            FLAGS[outcome.flag],
            decision_names(scoring)[outcome.decision] if outcome.decision >= 0 else None,
            band=band,
            probabilities=probabilities,
            route=route_name(stages_of(scoring), outcome.route) if outcome.route else None,
            **on_scale(scoring, *figures),
        )

    def _repr_html_(self) -> str:
        columns: dict[str, Any] = self.columns()
        shown = {name: words_for(name).get(value, value) for name, value in columns.items()}
        rows = (
            f"<tr><th>{name}</th><td>{value:{'z.3f' if isinstance(value, float) else ''}}</td></tr>"
            for name, value in (
                shown
                | {
                    "band": self.band and escape(self.band),
                    "route": self.route and escape(self.route),
                }
            ).items()
            if value is not None
        )
        return f"<table>{''.join(rows)}</table>"


def _is_about_the_test(column: str) -> bool:
    return column in ("id", "stop", "decision", "route") or column.startswith("p_")


def of_whole_test(columns: Mapping[str, Any]) -> dict[str, Any]:
    """With several abilities: those of a result's columns that are not any one ability's."""
    return {k: v for k, v in columns.items() if _is_about_the_test(k) or k in ("items", "flag")}


def joined_columns(
    shared: dict[str, Any], parts: dict[str, dict[str, Any]], composite: dict[str, Any] | None
) -> dict[str, Any]:
    """The whole test's columns, and then each ability's own, as theta_NAME, se_NAME and so on."""
    columns = dict(shared)
    for name, own in (parts | ({COMPOSITE: composite} if composite else {})).items():
        of_whole = ("items", "flag") if own is composite else ()
        for key in own:
            if not (_is_about_the_test(key) or key in of_whole):
                columns[f"{key}_{name}"] = own[key]
    return columns


@dataclass(frozen=True, eq=False)
class Rows:
    """Many people's results, as arrays. Someone with no answers has NaN for theta and se."""

    bank: Bank
    scoring: Scoring
    first: int
    """The number of people before these in the study."""
    outcomes: np.ndarray
    """A structured array: theta, se, lower, upper, items, steps, and the codes of route, stop, flag
    and decision. With several abilities its scores are the composite's, or NaN if there is none."""
    abilities: Floats | None = None
    """The true ones, in a simulation. With several, people × abilities."""
    path: np.ndarray | None = None
    """With a trace, everyone's steps end to end: item, response, mean, variance."""
    by_dimension: np.ndarray | None = None
    """With several abilities: people × abilities, with the same fields as `outcomes`."""
    probabilities: Floats | None = None
    """With cut scores: people × levels."""
    people: pl.DataFrame | None = None
    weights: Floats | None = None
    starts: Floats | None = None
    """Where each person's test started, if some had a start of their own. The others have NaN."""

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def scores(self) -> np.ndarray:
        """The outcomes that hold theta: `by_dimension` if there are several abilities."""
        return self.outcomes if self.by_dimension is None else self.by_dimension

    def measures(self) -> dict[str, Rows]:
        """With several abilities: the rows of each, and of any composite, as of one ability.

        Their bank is still the whole bank, and they have no trace.
        """
        if self.by_dimension is None:
            return {}
        one, truth = replace(self, by_dimension=None, path=None, starts=None), self.abilities
        uncut = self.scoring.model_copy(update={"cuts": ()})
        measures = {
            name: replace(
                one,
                scoring=uncut,
                probabilities=None,
                outcomes=self.by_dimension[:, place],
                abilities=None if truth is None else truth[:, place],
            )
            for place, name in enumerate(self.bank.dimensions)
        }
        if self.scoring.composite:
            shares = composite_shares(self.bank, self.scoring)
            measures[COMPOSITE] = replace(one, abilities=None if truth is None else truth @ shares)
        return measures

    def routes(self) -> tuple[list[str | None], Integers]:
        """The names of the routes that were taken, and each person's place among them."""
        numbers, places = np.unique(self.outcomes["route"], return_inverse=True)
        return [route_name(stages_of(self.scoring), number) for number in numbers.tolist()], places

    def ids(self) -> pl.Series:
        """The people's ids: their own, or 1 to n."""
        import polars as pl

        if self.people is not None and "id" in self.people.columns:
            return self.people["id"]
        numbers = pl.int_range(self.first + 1, self.first + len(self) + 1, eager=True)
        return numbers.cast(pl.String).alias("id")

    def frame(self) -> pl.DataFrame:
        """A row a person."""
        import polars as pl

        columns = self._columns()
        if measures := {name: rows._columns() for name, rows in self.measures().items()}:
            shared = of_whole_test(columns)
            composite = measures.pop(COMPOSITE) if self.scoring.composite else None
            columns = joined_columns(shared, measures, composite)
        columns = {"id": self.ids(), **columns}
        for column in [] if self.people is None else self.people.drop("id", strict=False):
            name = column.name
            while name in columns:
                name = f"input_{name}"
            columns[name] = column
        return pl.DataFrame(columns)

    def _columns(self) -> dict[str, Any]:
        import polars as pl

        scoring, outcomes = self.scoring, self.outcomes
        figures = {name: pl.Series(outcomes[name], nan_to_null=True) for name in FIGURES}
        columns: dict[str, Any] = {
            **figures,
            "items": outcomes["items"],
            "stop": _named(REASONS, outcomes["stop"]),
        }
        if self.abilities is not None:
            columns["true_theta"] = self.abilities
        columns |= on_scale(scoring, **figures)
        if scoring.bands:
            columns["band"] = _named(*bands_of(scoring, outcomes["theta"]))
        if scoring.cuts:
            columns["decision"] = _named(decision_names(scoring), outcomes["decision"])
        if (chances := self.probabilities) is not None:
            for name, own in zip(probability_columns(chances.shape[1]), chances.T, strict=True):
                columns[name] = pl.Series(own, nan_to_null=True)
        if stages_of(scoring):
            columns["route"] = _named(*self.routes())
        columns["flag"] = _named(FLAGS, outcomes["flag"])
        return columns

    def trace(self) -> pl.DataFrame:
        """A row a step."""
        import polars as pl

        assert self.path is not None, "the study keeps no trace"
        path, steps = self.path, self.outcomes["steps"]
        person = person_of_each(steps)
        used, places = np.unique(path["item"], return_inverse=True)
        more: dict[str, Any] = {}
        if abilities := self.bank.abilities:
            more["dimension"] = _named(abilities.names, abilities.home_of[path["item"]])
        if self.starts is not None:
            starts = self.starts[person].reshape(len(person), -1).T
            more |= dict(zip(start_columns(self.bank.dimensions), starts, strict=True))
        return pl.DataFrame(
            {
                "id": self.ids().gather(person),
                "step": np.arange(1, len(path) + 1) - (np.cumsum(steps) - steps)[person],
                "item": _named([self.bank.id_of(item) for item in used.tolist()], places),
                "response": pl.Series(path["response"]).replace(-1, None),
                "theta": path["mean"],
                "se": np.sqrt(path["variance"]),
                **more,
            },
            nan_to_null=True,
        )


def _named(names: Any, codes: Integers) -> pl.Series:
    """The names that the codes stand for. −1 stands for none."""
    import polars as pl

    return pl.Series([*names, None], dtype=pl.String).gather(
        codes.astype(np.int64) % (len(names) + 1)
    )
