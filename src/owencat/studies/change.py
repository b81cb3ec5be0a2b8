"""Two sittings' results, matched by id, and each person's change between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from owencat.cat.abilities import COMPOSITE, place_of
from owencat.cat.results import joined_columns
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.display import Number, Table, counted, for_notebook
from owencat.common.errors import InputError, some
from owencat.common.options import Listed, Options
from owencat.studies.reliable_change import CONFIDENCE, VERDICTS, Differences, Scores, differences

ONLY_ABILITY = ""
"""The name of the ability, in results that have just one."""
NOT_COMPARED = ("only_before", "only_after", "no_score")
_OTHER_UNITS = 50  # A typical change of this many SEs is one from thetas to scores.
_FEWEST_JUDGED = 30
_UNLIKE = 0.4  # The logarithm of a ratio of SEs, which is about 1.5.

_Compared = tuple[Scores, Scores, Differences]


class Changing(Options):
    """How two sittings are compared."""

    confidence: float = Field(default=CONFIDENCE, gt=0.5, lt=1)
    """A change is reliable if its interval, which has this level, excludes 0."""
    scale: Listed[tuple[float, Annotated[float, Field(gt=0)]]] | None = None
    """MEAN,SD: also report the change on this scale. By default, on that of the results."""
    carried: bool = False
    """Each person's first result was the prior (mean and sd) of their second. A test that only
    started at their earlier theta does not need this."""
    id_column: str | None = None
    """The column that names the people in both tables, if it is not headed as an id."""


class Sitting(NamedTuple):
    """Everyone's results at one sitting."""

    name: str
    ids: pl.Series
    """They are distinct, and none is blank."""
    scores: dict[str, Scores]
    """For each ability."""
    scale: tuple[float, float] | None = None
    unfinished: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """The result of `change`.

    Its arrays have an element for each person of either sitting, which is NaN for someone who
    could not be compared. With several abilities they are people × `dimensions`.
    """

    ids: tuple[str, ...]
    """The people of the first sitting in its order, and then those who had only the second."""
    scale: tuple[float, float] | None
    """The mean and SD of the reporting scale, if there is one."""
    confidence: float
    """The level of the intervals."""
    _scores: dict[str, _Compared]
    _absent: tuple[Flags, Flags]
    _remarks: list[str]

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The names of the abilities, if there are several. Any composite is one of them."""
        return () if list(self._scores) == [ONLY_ABILITY] else tuple(self._scores)

    def _gathered(self, figure: str) -> Floats:
        each = [getattr(found, figure) for *_, found in self._scores.values()]
        return np.column_stack(each) if self.dimensions else np.asarray(each[0])

    @property
    def change(self) -> Floats:
        """The later theta minus the earlier."""
        return self._gathered("change")

    @property
    def se(self) -> Floats:
        """The standard errors of `change`."""
        return self._gathered("se")

    @property
    def z(self) -> Floats:
        """The reliable change index, which is the change over its standard error."""
        return self._gathered("z")

    @property
    def reliable(self) -> Flags:
        """Whose change is more than errors of measurement would explain."""
        return np.asarray(self._gathered("direction") != 0)

    def dimension(self, name: str) -> "Changes":
        """The changes in one of several abilities, or in their `composite`."""
        if not self.dimensions:
            raise InputError("these results measure one ability")
        own = {
            ONLY_ABILITY: self._scores[self.dimensions[place_of("change", name, self.dimensions)]]
        }
        return Changes(self.ids, self.scale, self.confidence, own, self._absent, self._remarks)

    def _verdicts(self, found: Differences) -> pl.Series:
        cases = [self._absent[1], self._absent[0], np.isnan(found.z)]
        places = np.select(cases, range(len(cases)), len(cases) + 1 + found.direction)
        return pl.Series("verdict", [*NOT_COMPARED, *VERDICTS.values()]).gather(places)

    def _columns(self, before: Scores, after: Scores, found: Differences) -> dict[str, Any]:
        figures = {"change": found.change, "change_se": found.se}
        figures |= {"change_lower": found.lower, "change_upper": found.upper}
        columns: dict[str, Any] = {
            **{"theta_before": before.theta, "se_before": before.se},
            **{"theta_after": after.theta, "se_after": after.se},
            **figures,
            "z": found.z,
            "reliable": pl.Series(found.direction != 0).set(pl.Series(np.isnan(found.z)), None),
            "verdict": self._verdicts(found),
        }
        if self.scale:
            mean, sd = self.scale
            columns["score_before"] = mean + sd * before.theta
            columns["score_after"] = mean + sd * after.theta
            columns |= {f"score_{name}": sd * values for name, values in figures.items()}
        return columns

    def frame(self) -> pl.DataFrame:
        """Return a table with a row for each person, as `--out` writes it."""
        each = {name: self._columns(*scores) for name, scores in self._scores.items()}
        columns = joined_columns(each.pop(ONLY_ABILITY, {}), each, None)
        return pl.DataFrame({"id": pl.Series(self.ids), **columns}, nan_to_null=True)

    def _counts(self, found: Differences) -> dict[str, Any]:
        verdicts, compared = self._verdicts(found), found.change[~np.isnan(found.z)]
        names = (*reversed(VERDICTS.values()), *NOT_COMPARED)
        counts = {name: int((verdicts == name).sum()) for name in names}
        mean = float(compared.mean()) if len(compared) else None
        error = float(compared.std(ddof=1) / len(compared) ** 0.5) if len(compared) > 1 else None
        return {"compared": len(compared), **counts, "mean_change": mean, "mean_change_se": error}

    def summary(self) -> dict[str, Any]:
        """Return the figures that `--json` prints."""
        each = {name: self._counts(found) for name, (*_, found) in self._scores.items()}
        return {
            "people": len(self.ids),
            **({"by_dimension": each} if self.dimensions else each[ONLY_ABILITY]),
            "confidence": self.confidence,
            "scale": self.scale and list(self.scale),
            "findings": self.findings(),
        }

    def tables(self) -> list[Table]:
        """How many people rose, fell and did neither."""
        rows, unit = [], self.scale[1] if self.scale else 1.0
        for name, (*_, found) in self._scores.items():
            counts = self._counts(found)
            mean, error = ((counts[key] or 0) * unit for key in ("mean_change", "mean_change_se"))
            tallies = [counts[key] for key in ("compared", "rose", "fell", VERDICTS[0])]
            average = Number(mean if counts["compared"] else None, "+.2f", error)
            rows.append([*[name] * bool(self.dimensions), *tallies, average])
        header = ["Compared", "Rose", "Fell", "No reliable change"]
        header.append(f"Mean change in {'score' if self.scale else 'theta'}")
        note = (
            f"A change is reliable if its {self.confidence * 100:g}% interval excludes 0. Error "
            f"alone does that for up to about {(1 - self.confidence) * 100:g}% of people."
        )
        return [Table("Change", [*["Ability"] * bool(self.dimensions), *header], rows, note)]

    def findings(self) -> list[str]:
        """Return sentences on who could not be compared, and on what else needs care."""
        return list(self._remarks)

    def __repr__(self) -> str:
        reliable = self.reliable.reshape(len(self.ids), -1).any(axis=1).sum()
        return f"Changes({len(self.ids):,} people, {reliable:,} with a reliable change)"

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())


def measure_changes(before: Sitting, after: Sitting, options: Changing) -> Changes:
    """Match the people by id, and keep a row for everyone."""
    names = [name for name in before.scores if name in after.scores]
    if not names:
        first, second = (some([n or "one ability" for n in s.scores], 12) for s in (before, after))
        raise InputError(f"{before.name} measures {first}, but {after.name} measures {second}")
    ids = pl.concat([before.ids, after.ids.filter(~after.ids.is_in(before.ids.implode()))])
    rows = [_rows_in(sitting, ids) for sitting in (before, after)]
    absent = rows[0] < 0, rows[1] < 0
    remarks = _on_matching(before, after, ids, absent)
    if lone := [name for name in before.scores | after.scores if name not in names]:
        remarks.append(f"Only one of the sittings measured {some(lone, 12)}.")
    scores = {}
    for name in names:
        earlier, later = _placed(before.scores[name], rows[0]), _placed(after.scores[name], rows[1])
        found = differences(earlier, later, options.confidence, options.carried)
        scores[name] = earlier, later, found
        about = f" in {'the ' * (name == COMPOSITE)}{name}" if name else ""
        remarks += _on_scores(about, ids, ~(absent[0] | absent[1]), scores[name], options.carried)
    scale = options.scale or _shared_scale(before, after)
    return Changes(tuple(ids.to_list()), scale, options.confidence, scores, absent, remarks)


def _rows_in(sitting: Sitting, ids: pl.Series) -> Integers:
    """Each person's row in a sitting, or −1."""
    rows = sitting.ids.to_frame("id").with_row_index("row")
    found = ids.to_frame("id").join(rows, on="id", how="left", maintain_order="left")["row"]
    return found.cast(pl.Int64).fill_null(-1).to_numpy()


def _placed(scores: Scores, rows: Integers) -> Scores:
    theta, se = (np.append(values, np.nan)[rows] for values in scores[:2])
    return Scores(theta, se, np.append(scores.end, 0)[rows])


def _shared_scale(before: Sitting, after: Sitting) -> tuple[float, float] | None:
    first, second = before.scale, after.scale
    # A file whose figures were rounded gives its scale only roughly.
    if first and second and not np.allclose(first, second, rtol=0, atol=0.02 * first[1]):
        raise InputError(
            "{} reports scores on the scale {:g},{:g}, but {} on {:g},{:g}. If their thetas are on "
            "one scale, say which to report on with --scale".format(
                before.name, *first, after.name, *second
            )
        )
    return second or first


def _listed(ids: pl.Series, among: Flags) -> str:
    """As in `2 people (ann, bo)`."""
    chosen: Sequence[str] = ids.filter(among).to_list()
    return f"{'1 person' if len(chosen) == 1 else f'{len(chosen):,} people'} ({some(chosen)})"


def _on_matching(
    before: Sitting, after: Sitting, ids: pl.Series, absent: tuple[Flags, Flags]
) -> list[str]:
    remarks = [
        f"Only {sitting.name} has {_listed(ids, elsewhere)}."
        for sitting, elsewhere in ((before, absent[1]), (after, absent[0]))
        if elsewhere.any()
    ]
    lone = ids.filter(absent[0] | absent[1])
    plain = lone.str.to_lowercase().str.replace(r"^0+|\.0$", "")
    if len(alike := plain.filter(plain.is_duplicated())):
        remarks.append(
            "Some ids differ only in letter case or in zeros, as do {} and {}. If those are the "
            "same people, write their ids alike.".format(*lone.filter(plain == alike[0]))
        )
    if len(lone) == len(ids):
        raise InputError(" ".join(["no id is in both sittings.", *remarks]))
    numbers = pl.int_range(1, len(ids) + 1, eager=True).cast(pl.String)
    if len(lone) and all(s.ids.equals(numbers.head(len(s.ids))) for s in (before, after)):
        remarks.append(
            "The ids count up from 1, as they do when the answers had none. If they are only row "
            "numbers, they may not name the same people in both sittings."
        )
    return remarks + [
        f"{sitting.name} has {counted(sitting.unfinished, 'unfinished test')}, scored from the "
        "answers so far."
        for sitting in (before, after)
        if sitting.unfinished
    ]


def _on_scores(
    about: str, ids: pl.Series, matched: Flags, scores: _Compared, carried: bool
) -> list[str]:
    before, after, found = scores
    scored, remarks = ~np.isnan(before.theta + after.theta + before.se + after.se), []
    if (matched & ~scored).any():
        remarks.append(f"A sitting has no score{about} for {_listed(ids, matched & ~scored)}.")
    if (undone := scored & np.isnan(found.z)).any():
        remarks.append(
            f"The second SE{about} is no lower than its prior's SD for {_listed(ids, undone)}, so "
            "the prior cannot be taken out. Score their answers again without it."
        )
    if found.past_end.any():
        remarks.append(
            f"The change{about} of {_listed(ids, found.past_end)} is not counted as reliable, "
            "since it lies beyond the floor or the ceiling of one of their tests."
        )
    if not scored.any():
        return remarks
    gap = np.median(np.abs(after.theta - before.theta)[scored])
    if gap > _OTHER_UNITS * np.median(np.minimum(before.se, after.se)[scored]):
        raise InputError(
            f"the two sittings' thetas{about} are typically {gap:.3g} apart, so they cannot be on "
            "one scale. Does one of the columns hold scores?"
        )
    z, surer = found.z[scored & ~undone], (after.se < before.se)[scored]
    if carried or not len(z):
        return remarks
    if len(z) >= _FEWEST_JUDGED and z.var() < 0.5 and surer.mean() > 0.95:
        remarks.append(
            f"The changes{about} vary less than two separate measurements would. If the first "
            "results were the priors of the second, give --carried."
        )
    elif abs(np.log(np.median((after.se / before.se)[scored]))) > _UNLIKE:
        remarks.append(
            f"One sitting is much more precise{about} than the other. Posterior means from the "
            "other lie nearer to the average, so extreme people may seem to have changed."
        )
    return remarks
