"""Read a table of results, as `--out` and the server's export write it."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from owencat.cat.abilities import COMPOSITE
from owencat.cat.design import Scoring
from owencat.cat.results import FIGURES, bands_of, decision_names
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, notice, refuse, some
from owencat.io.cells import as_labels
from owencat.io.headers import NO_VALUE
from owencat.io.person_names import with_names
from owencat.io.sittings import read_sitting
from owencat.io.tables import Table, TableOptions
from owencat.reports.person.sittings import Sitting, column_of
from owencat.studies.change import ONLY_ABILITY, Changing
from owencat.studies.reliable_change import Scores

Scale = tuple[float, float]

_DECISION = re.compile(r"fail|pass|level \d+")
_CODES = ("stop", "flag", "decision")
_ROUNDING = 0.06  # In units of theta: how far a score may be off in a table that was rounded.


class Results(NamedTuple):
    """One occasion's results."""

    source: str
    sittings: list[Sitting]
    scale: Scale | None
    """The reporting scale that the table's scores are on, if it has any."""


def read_results(table: Table, label: str, options: Changing) -> Results:
    """A sitting for each row. Columns that a report has no use for are ignored."""
    table, name = with_names(table)
    if table.find("step") and table.find("item"):
        raise InputError(f"{table.name}: this has a row for each answer; give the results")
    read = read_sitting(table.name, table, options, TableOptions())
    scores = {own.lower() if own.lower() == COMPOSITE else own: s for own, s in read.scores.items()}
    if ONLY_ABILITY in scores:
        _check_one_ability(table, scores)
        scores = {ONLY_ABILITY: scores[ONLY_ABILITY]}
    columns: dict[str, list[Any]] = {"id": read.ids.to_list()}
    for ability, own in scores.items():
        columns |= _figures(table, ability, own) | _bands(table, ability, own.theta)
    for heading in (*_CODES, *(column_of("flag", ability) for ability in scores)):
        if column := table.find(heading):
            codes = table.text(column).fill_null("").str.to_lowercase()
            columns[heading] = [None if code in NO_VALUE else code for code in codes]
    # The responses may have brought along a column of the user's own by this name.
    if not all(_DECISION.fullmatch(code) for code in columns.get("decision", ()) if code):
        notice(f"{table.name}: the column decision is not pass, fail or a level, so it is not used")
        del columns["decision"]
    if column := table.find("items"):
        columns["items"] = _listed(table.numbers(column))
    if name:
        columns["name"] = [None if text == "NA" else text for text in as_labels(table.text(name))]
    if column := table.find("started"):
        columns["started"] = list(map(_time, table.text(column)))
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    sittings = [Sitting.of(row, list(scores), label) for row in rows]
    scale = read.scale or (None if options.scale else _bare_scale(table))
    return Results(table.name, sittings, scale)


def _check_one_ability(table: Table, abilities: Iterable[str]) -> None:
    if others := [name for name in abilities if name and table.find(f"items_{name}")]:
        raise InputError(
            f"{table.name}: it has scores on one ability and also on {some(others)}. Export one "
            "version of the test at a time, with --version"
        )


def _listed(values: Floats) -> list[Any]:
    return list(np.where(np.isnan(values), np.array(None), values))


def _figures(table: Table, ability: str, scores: Scores) -> dict[str, list[Any]]:
    theta, se = scores.theta, scores.se
    ends = [table.find(column_of(end, ability)) for end in ("lower", "upper")]
    lower, upper = (table.numbers(end) if end else np.full(len(table), np.nan) for end in ends)
    wrong = {
        "has no SE": ~np.isnan(theta) & np.isnan(se),
        "is outside its own interval": (theta < lower) | (theta > upper),
    }
    faults = [
        f"{table.place(row, column_of('theta', ability))}: this score {fault}"
        for fault, rows in wrong.items()
        for row in np.flatnonzero(rows)
    ]
    refuse(table.name, faults)
    figures = zip(FIGURES, (theta, se, lower, upper), strict=True)
    return {column_of(figure, ability): _listed(values) for figure, values in figures}


def _bands(table: Table, ability: str, thetas: Floats) -> dict[str, list[Any]]:
    """The column of bands, if each is one range of scores. A school's own `band` would not be."""
    heading = column_of("band", ability)
    if not (column := table.find(heading)):
        return {}
    # R writes NA for no band, while "None" may be the lowest band of a symptom.
    bands = [None if band == "NA" else band for band in table.text(column)]
    pairs = zip(_listed(thetas), bands, strict=True)
    known = {theta: band for theta, band in pairs if theta is not None and band}
    runs = [band for band, _ in groupby(known[theta] for theta in sorted(known))]
    if len(runs) > len(set(runs)):
        notice(f"{table.name}: the column {column} does not follow the scores, so it is not used")
        return {}
    return {heading: bands}


def _time(text: str | None) -> datetime | None:
    """A time as owencat writes it. Any other spelling may put the day or the month first."""
    try:
        time = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _bare_scale(table: Table) -> Scale | None:
    """The scale of a column `score` that has no SE, as in 0.1.0. Marks by that name have none."""
    if not ((theta := table.find("theta")) and (score := table.find("score"))):
        return None
    points = np.array([table.numbers(theta), table.numbers(score, faults=[])])
    thetas, scores = points[:, ~np.isnan(points).any(axis=0)]
    if len(set(thetas)) > 2:
        sd, mean = np.polyfit(thetas, scores, 1)
        if sd > 0 and _agree(scores, mean + sd * thetas, sd):
            return round(float(mean), 8), round(float(sd), 8)
    if len(scores):
        notice(
            f"{table.name}: no scale leads from theta to its column {score}, so that is not used"
        )
    return None


def _agree(scores: Floats, others: Floats, sd: float) -> bool:
    return bool(np.abs(scores - others).max() <= _ROUNDING * sd)


def is_same_scale(one: Scale, other: Scale) -> bool:
    """Whether two reporting scales differ by no more than a table's rounding could make them."""
    return _agree(np.array(one), np.array(other), one[1])


def scoring_for(results: Results, stated: Scoring) -> Scoring:
    """The scale, bands and cuts to report by. A design must not contradict the results."""
    scoring = stated.model_copy(update={"scale": stated.scale or results.scale})
    advice = "Give the design that they were scored with"
    if results.scale and scoring.scale and not is_same_scale(results.scale, scoring.scale):
        found, other = ("{:g},{:g}".format(*own) for own in (results.scale, scoring.scale))
        raise InputError(
            f"{results.source}: the scores are on the scale {found}, not {other}. {advice}"
        )
    scores = [(own.id, s) for own in results.sittings for s in own.scores.values() if s and s.band]
    names, places = bands_of(scoring, np.array([score.theta for _, score in scores]))
    for (person, score), place in zip(scores, places, strict=True):
        if names and score.band != (band := [*names, None][place]):
            raise InputError(
                f"{results.source}: id {person!r:.80} is in the band {score.band!r:.80}, but these "
                f"bands give {band!r:.80}. {advice}"
            )
    decided = [own for own in results.sittings if own.decision and scoring.cuts]
    if wrong := [own for own in decided if not _could_decide(own, scoring)]:
        raise InputError(
            f"{results.source}: id {wrong[0].id!r:.80} has the decision {wrong[0].decision}, which "
            f"these cuts cannot give. {advice}"
        )
    return scoring


def _could_decide(sitting: Sitting, scoring: Scoring) -> bool:
    score, names = sitting.scores.get(sitting.main or ""), decision_names(scoring)
    if score is None or sitting.decision not in names:
        return score is None
    lowest, highest = np.searchsorted(scoring.cuts, score.theta + np.array([-1, 1]) * _ROUNDING)
    # A rule that stops at a sure decision need not side with the score.
    return sitting.stop == "decision" or bool(lowest <= names.index(sitting.decision) <= highest)
