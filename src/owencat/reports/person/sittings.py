"""What a person's report is made from: their sittings, each with its scores on theta."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from owencat.cat.abilities import COMPOSITE
from owencat.cat.design import Scoring
from owencat.cat.records import Z95
from owencat.common.errors import InputError, notice, some
from owencat.io.headers import fold
from owencat.studies.change import ONLY_ABILITY


class Score(NamedTuple):
    """An estimate of one ability. An earlier result may lack its SE, and so its interval."""

    theta: float
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    band: str | None = None
    flag: str | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any], ability: str) -> "Score | None":
        """From a row of results. Without answers there is none, whatever the prior suggests."""
        figures: list[Any] = [row.get(column_of(name, ability)) for name in cls._fields]
        score = cls(*figures)
        if figures[0] is None or score.flag == "no_answers" or row.get("items") == 0:
            return None
        if score.se is not None and None in (score.lower, score.upper):
            reach = Z95 * score.se
            return score._replace(lower=score.theta - reach, upper=score.theta + reach)
        return score


def column_of(figure: str, ability: str) -> str:
    """The column of a table of results that holds this figure of this ability."""
    return f"{figure}_{ability}" if ability else figure


@dataclass(frozen=True)
class Sitting:
    """One person's result on one occasion."""

    id: str | None
    scores: dict[str, Score | None]
    """By ability, with any composite. An ability without answers has None."""
    name: str | None = None
    label: str = ""
    """What to call it, as an earlier sitting."""
    started: datetime | None = None
    items: int | None = None
    stop: str | None = "complete"
    """Why the test ended, or None while it goes on."""
    decision: str | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any], abilities: Sequence[str], label: str = "") -> "Sitting":
        """From a row of results."""
        return cls(
            id=row.get("id"),
            scores={ability: Score.of(row, ability) for ability in abilities},
            name=row.get("name"),
            label=label,
            started=row.get("started"),
            items=None if row.get("items") is None else int(row["items"]),
            stop=row.get("stop", cls.stop),
            decision=row.get("decision"),
        )

    @property
    def finished(self) -> bool:
        """Whether the test is over."""
        return self.stop is not None

    @property
    def ended_early(self) -> bool:
        """Whether it was cut short, as by a time limit."""
        return self.stop == "ended"

    @property
    def main(self) -> str | None:
        """The ability that stands for the whole test: the only one, or the composite."""
        return next((name for name in (ONLY_ABILITY, COMPOSITE) if name in self.scores), None)

    @property
    def has_score(self) -> bool:
        """Whether any ability has a score."""
        return any(self.scores.values())

    def is_after(self, other: "Sitting") -> bool:
        """Whether this is known to have started after the other."""
        return bool(self.started and other.started and self.started > other.started)


@dataclass(frozen=True)
class Report:
    """All that one person's page shows."""

    sitting: Sitting
    scoring: Scoring
    """The scale, and such bands and cuts as are known."""
    title: str
    earlier: list[Sitting] = field(default_factory=list)
    """Oldest first. Their abilities are those of `sitting`."""
    note: str = ""


def is_same_person(one: Sitting, other: Sitting) -> bool:
    """Whether two sittings with one id are one person's. Two classes may number pupils alike."""
    return not (one.name and other.name) or _name_parts(one.name) == _name_parts(other.name)


def _name_parts(name: str) -> list[str]:
    return sorted(map(fold, name.split()))


def history_of(sitting: Sitting, earlier: Sequence[Sitting]) -> list[Sitting]:
    """Those of a person's earlier sittings that can be compared with this one, oldest first."""
    history = []
    for other in earlier:
        # R and spreadsheets alter the spelling of columns, and so of the abilities' names.
        folded = {fold(name): score for name, score in other.scores.items()}
        scores = {name: other.scores.get(name, folded.get(fold(name))) for name in sitting.scores}
        if other.finished and any(scores.values()):
            history.append(replace(other, scores=scores))
    if all(other.started for other in history):
        history.sort(key=lambda other: other.started or datetime.min)
    return history


def matched(
    sittings: Sequence[Sitting], earlier: Sequence[Sitting], source: str
) -> list[Sitting | None]:
    """Each person's own row among one occasion's results, if they have one."""
    if not {*map(fold, sittings[0].scores)} & {*map(fold, earlier[0].scores)}:
        own, theirs = (some([*rows[0].scores]) or "one ability" for rows in (sittings, earlier))
        raise InputError(f"{source}: it has scores on {theirs}, but the results are on {own}")
    by_id = {other.id: other for other in earlier}
    found = [by_id.get(sitting.id) for sitting in sittings]
    if None in (sittings[0].id, earlier[0].id):
        if len(sittings) + len(earlier) > 2:
            raise InputError(f"{source}: people are matched by id, and a lone result has none")
        found = [earlier[0]]
    if not any(found):
        own, theirs = (some([str(row.id) for row in rows[:3]]) for rows in (sittings, earlier))
        raise InputError(f"{source}: its ids ({theirs}) match none of the people's ({own})")
    absent = [str(own.id) for own, other in zip(sittings, found, strict=True) if other is None]
    if absent:
        notice(f"{source}: these ids have no result here: {some(absent)}")
    renamed = []
    for place, (sitting, other) in enumerate(zip(sittings, found, strict=True)):
        if other and not is_same_person(sitting, other):
            renamed.append(str(sitting.id))
            found[place] = None
        elif other and other.is_after(sitting):
            raise InputError(
                f"{source}: id {other.id!r:.80} sat this after the test that is being reported. "
                "Report the latest results, and give the others as the earlier ones"
            )
    if renamed:
        notice(
            f"{source}: these ids have another name here, so their results are left out in case "
            f"they are someone else's: {some(renamed)}"
        )
    return found
