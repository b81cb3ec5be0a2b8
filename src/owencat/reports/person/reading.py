"""Read a table of results, as `--out` and the server's export write it."""

import re
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from owencat.cat.design import Scoring
from owencat.cat.results import FIGURES, bands_of, decision_names
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, notice, refuse, some
from owencat.io.cells import as_labels
from owencat.io.headers import NO_VALUE
from owencat.io.person_ids import person_id_column
from owencat.io.person_names import with_names
from owencat.io.response_options import ResponseOptions
from owencat.io.tables import Table
from owencat.reports.person.sittings import ONLY_ABILITY, Sitting, column_of

Scale = tuple[float, float]

_THETA_OF_ABILITY = re.compile(r"theta[_ .](.+)", re.IGNORECASE | re.DOTALL)
_DECISION = re.compile(r"fail|pass|level \d+")
_CODES = ("stop", "flag", "decision")
_ROUNDING = 0.06  # In units of theta: how far a score may be off in a table that was rounded.


class Results(NamedTuple):
    """One occasion's results."""

    source: str
    sittings: list[Sitting]
    scale: Scale | None
    """The reporting scale that the table's scores are on, if it has any."""


def read_results(table: Table, label: str = "", needs_se: bool = True) -> Results:
    """A sitting for each row. Columns that a report has no use for are ignored."""
    table, name = with_names(table)
    abilities, faults = _abilities(table), list[str]()
    numbers = ["items", *(column_of(figure, own) for figure in FIGURES for own in abilities)]
    columns: dict[str, list[Any]] = {}
    for heading in numbers:
        if column := table.find(heading):
            values = table.numbers(column, faults)
            columns[heading] = np.where(np.isnan(values), np.array(None), values).tolist()
    for heading in (*_CODES, *(column_of("flag", own) for own in abilities)):
        if column := table.find(heading):
            codes = table.text(column).fill_null("").str.to_lowercase()
            columns[heading] = [None if code in NO_VALUE else code for code in codes]
    if not all(_DECISION.fullmatch(code) for code in columns.get("decision", ()) if code):
        del columns["decision"]
    refuse(table.name, faults if len(table) else ["it has no rows"])
    for ability in abilities:
        _check_scores(table, columns, ability, needs_se)
        columns |= _bands(table, columns, ability)
    if name:
        columns["name"] = [None if text == "NA" else text for text in as_labels(table.text(name))]
    if column := table.find("started"):
        columns["started"] = list(map(_time, table.text(column)))
    columns["id"] = _ids(table, name)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    sittings = [Sitting.of(row, abilities, label) for row in rows]
    return Results(table.name, sittings, _scale(table, abilities))


def _abilities(table: Table) -> list[str]:
    found = (_THETA_OF_ABILITY.fullmatch(column) for column in table.columns)
    several = [match[1] for match in found if match]
    several = [name.lower() if name.lower() == "composite" else name for name in several]
    if table.find("theta"):
        if table.find("step") and table.find("item"):
            raise InputError(f"{table.name}: this has a row for each answer; give the results")
        if mixed := [name for name in several if table.find(f"items_{name}")]:
            raise InputError(
                f"{table.name}: it has scores on one ability and also on {some(mixed)}. Export "
                "one version of the test at a time, with --version"
            )
        return [ONLY_ABILITY]
    if not several:
        raise InputError(
            f"{table.name}: no column is named theta. Give results as --out writes them, from a "
            f"test that is not a pilot. It has: {some(table.columns, 20)}"
        )
    return several


def _check_scores(
    table: Table, columns: dict[str, list[Any]], ability: str, needs_se: bool
) -> None:
    names, blank = [column_of(figure, ability) for figure in FIGURES], [None] * len(table)
    if needs_se:
        table.need(names[1])
    faults = []
    figures = zip(*(columns.get(name, blank) for name in names), strict=True)
    for row, (theta, se, lower, upper) in enumerate(figures):
        if theta is None:
            continue
        if (se is None and needs_se) or (se is not None and se <= 0):
            faults.append(f"{table.place(row, names[1])}: a score needs an SE above 0")
        elif lower is not None and upper is not None and not lower <= theta <= upper:
            faults.append(f"{table.place(row, names[0])}: this is outside its own interval")
    refuse(table.name, faults)


def _bands(table: Table, columns: dict[str, list[Any]], ability: str) -> dict[str, list[Any]]:
    """The column of bands, if each is one range of scores. A school's own `band` would not be."""
    heading = column_of("band", ability)
    if not (column := table.find(heading)):
        return {}
    # R writes NA for no band, while "None" may be the lowest band of a symptom.
    bands = [None if band == "NA" else band for band in table.text(column)]
    pairs = zip(columns[column_of("theta", ability)], bands, strict=True)
    known = {theta: band for theta, band in pairs if theta is not None and band}
    runs = [band for band, _ in groupby(known[theta] for theta in sorted(known))]
    if len(runs) > len(set(runs)):
        notice(f"{table.name}: the column {column} does not follow the scores, so it is not used")
        return {}
    return {heading: bands}


def _ids(table: Table, name: str | None) -> list[str | None]:
    column = person_id_column(table, ResponseOptions(), ()) or name
    if column is None:
        if len(table) > 1:
            raise InputError(f"{table.name}: it needs a column named id, to say whose each row is")
        return [None]
    ids, faults, firsts = as_labels(table.text(column)).to_list(), [], dict[str, int]()
    for row, person in enumerate(ids):
        if person is None:
            faults.append(f"{table.place(row, column)}: every person needs an id")
        elif (first := firsts.setdefault(person, row)) != row:
            faults.append(
                f"{table.place(row, column)}: {table.place(first)} has the same id; give each "
                "sitting a table of its own"
            )
    refuse(table.name, faults)
    return ids


def _time(text: str | None) -> datetime | None:
    """A time as owencat writes it. Any other spelling may put the day or the month first."""
    try:
        time = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _scale(table: Table, abilities: list[str]) -> Scale | None:
    """The line from theta to the score. A column of marks that is named `score` lies on none."""
    pairs = [
        (table.find(column_of(figure, ability)), table.find(column_of(scaled, ability)))
        for ability in abilities
        for figure, scaled in (
            ("theta", "score"),
            ("lower", "score_lower"),
            ("upper", "score_upper"),
        )
    ]
    points = [[table.numbers(x), table.numbers(y, [])] for x, y in pairs if x and y]
    thetas, scores = np.concatenate(points, axis=1) if points else np.empty((2, 0))
    known = ~np.isnan(thetas + scores)
    thetas, scores = thetas[known], scores[known]
    if not len(thetas):
        return None
    if len(set(thetas)) > 2:
        sd, mean = np.polyfit(thetas, scores, 1)
        if sd > 0 and _agree(scores, mean + sd * thetas, sd):
            return round(float(mean), 8), round(float(sd), 8)
    if table.find(column_of("score_se", abilities[0])):
        raise InputError(
            f"{table.name}: its scores are not all on one scale. If versions of the test differ, "
            "export one at a time, with --version"
        )
    notice(f"{table.name}: its column score shows no scale of theta, so it is not used")
    return None


def _agree(scores: Floats, others: Floats, sd: float) -> bool:
    return bool(np.abs(scores - others).max() <= _ROUNDING * sd)


def scoring_for(results: Results, stated: Scoring) -> Scoring:
    """The scale, bands and cuts to report by. A design must not contradict the results."""
    scoring = stated.model_copy(update={"scale": stated.scale or results.scale})
    advice = "Give the design that they were scored with"
    if results.scale and scoring.scale:
        own, given = (mean + sd * np.array([-1, 1]) for mean, sd in (results.scale, scoring.scale))
        if not _agree(own, given, scoring.scale[1]):
            scales = ("{:g},{:g}".format(*scale) for scale in (results.scale, scoring.scale))
            raise InputError(
                "{}: the scores are on the scale {}, not {}. {}".format(
                    results.source, *scales, advice
                )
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
    """A rule that stops at a sure decision need not side with the score, but stays near it."""
    score, names = sitting.scores.get(sitting.main or ""), decision_names(scoring)
    if score is None or sitting.decision not in names:
        return score is None
    lowest, highest = np.searchsorted(scoring.cuts, [score.lower, score.upper], side="right")
    return bool(lowest <= names.index(sitting.decision) <= highest)
