"""The sentences of a person's page.

A high score may be a skill or a symptom, so none of them calls a score or a change good or bad.
"""

from collections.abc import Sequence
from datetime import datetime

from owencat.reports.person.ruler import Ruler, written
from owencat.reports.person.sittings import Score, Sitting

DIRECTION = "A higher score means more of what the test measures."
LIKELY_RANGE = (
    "No test measures exactly, so the score here is an estimate. The likely range shows "
    "where the true score probably is. A range like this holds the true score about 95 times in "
    "100."
)
COMPARING_AREAS = "If two areas' ranges overlap a lot, their true scores may well be the same."
RELIABLE_CHANGE = (
    "Scores vary a little from one sitting to the next even when nothing has changed. A change is "
    "reliable if it is larger than that alone is likely to explain. A smaller change may be real "
    "too, but the test cannot tell."
)
CHANGE_UNJUDGED = (
    "A change cannot be judged if an earlier score has no known range, or if the change goes "
    "beyond what one of the tests could measure."
)
VERDICTS = {1: "reliable rise", -1: "reliable fall", 0: "not reliable", None: "cannot be judged"}
ONLY_THE_LATEST = "There is room only for the change since the latest of them."
NO_ANSWERS = "There is no score, because no answers were scored."
OVERALL_WITH_GAPS = "Some areas had no answers, so the overall score may rest partly on a guess."

# For each flag: a few words for a table, and what they mean.
FLAGS = {
    "all_lowest": (
        "all answers lowest",
        "Every answer was at the low end, so the test cannot show how low the true score is. It "
        "may be lower than the score here.",
    ),
    "all_highest": (
        "all answers highest",
        "Every answer was at the high end, so the test cannot show how high the true score is. It "
        "may be higher than the score here.",
    ),
    "at_limit": (
        "at the limit",
        "The score is at the limit of what this test can report, so it is only a rough guide.",
    ),
}
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)


def date(time: datetime) -> str:
    """A date in English, whatever the computer's language is."""
    return f"{time.day} {_MONTHS[time.month - 1]} {time.year}"


def occasion(sitting: Sitting) -> str:
    """What to call an earlier sitting."""
    parts = [sitting.label, date(sitting.started) if sitting.started else ""]
    return ", ".join(filter(None, parts)) + (" (ended early)" if sitting.ended_early else "")


def progress(sitting: Sitting) -> str | None:
    """What the reader must know first, if the test did not run to its end."""
    if not sitting.finished:
        rest = " This result is from the answers so far, and may change."
        return "This test is not finished." + (rest if sitting.has_score else "")
    if sitting.ended_early and sitting.has_score:
        return "This test ended early. The result is from the answers given until then."
    return None


def likely_range(ruler: Ruler, score: Score) -> str:
    """The interval, as in `44 to 56`."""
    interval = ruler.interval(score)
    return " to ".join(map(ruler.text, interval)) if interval else "not known"


def _span(edges: Sequence[float], place: int) -> str:
    """The scores from the edge at this place to the next. Place −1 is below the first edge."""
    if place < 0:
        return f"under {written(edges[0])}"
    if place == len(edges) - 1:
        return f"{written(edges[place])} or more"
    return f"{written(edges[place])} to under {written(edges[place + 1])}"


def band_key(ruler: Ruler) -> str:
    """Every band with its scores."""
    spans = (f"{name} ({_span(ruler.edges, place)})" for place, name in enumerate(ruler.bands))
    return f"The bands are: {'; '.join(spans)}."


def picture_key(ruler: Ruler, shows_cuts: bool) -> str:
    """What the marks in the pictures stand for."""
    edges = " Thin lines divide the bands." if ruler.edges else ""
    cuts = " A dashed line is a cut score." if ruler.cuts and shows_cuts else ""
    return f"In a picture, the dot is the score and the bar is its likely range.{edges}{cuts}"


def other_bands(ruler: Ruler, score: Score) -> str:
    """The bands besides the score's own that its interval reaches, as in `“Low” or “High”`."""
    interval = ruler.interval(score)
    if not (interval and ruler.bands):
        return ""
    (lowest, highest), own = map(ruler.band_place, interval), ruler.band_place(score.theta)
    names = [
        f"“{ruler.bands[place]}”" if place >= 0 else "below every band"
        for place in range(lowest, highest + 1)
        if place != own
    ]
    if len(names) > 3:
        return f"anything from {names[0]} to {names[-1]}"
    return " or ".join(names)


def about_band(ruler: Ruler, score: Score) -> str | None:
    """The score's band, and how sure it is."""
    band = ruler.band(score)
    if not ruler.bands:
        return band and (
            f"The score is in the band “{band}”. The true score could be in another band, if the "
            "likely range reaches one."
        )
    span = _span(ruler.edges, ruler.band_place(score.theta))
    text = f"The score is in the band “{band}” ({span})."
    if band is None:
        text = f"The score is below the lowest band, which starts at {written(ruler.edges[0])}."
    if others := other_bands(ruler, score):
        return (
            f"{text} The likely range crosses the edge of a band, so the true score could instead "
            f"be {others}."
        )
    if band and ruler.interval(score):
        return f"{text} The whole likely range is in this band."
    return text


def about_decision(ruler: Ruler, sitting: Sitting, score: Score) -> str | None:
    """The decision at the cut scores. It says neither pass nor fail, which suit only an exam."""
    cuts = ruler.cuts
    if not (cuts or sitting.decision):
        return None
    if not sitting.finished:
        return "There is no decision until the test is finished."
    by_score = level = sum(cut <= round(ruler.value(score.theta), 10) for cut in cuts)
    has_levels = len(cuts) > 1
    if sitting.decision:
        has_levels = sitting.decision.startswith("level")
        level = int(sitting.decision.split()[1]) if has_levels else int(sitting.decision == "pass")
    if has_levels:
        span = f" ({_span(cuts, level - 1)})" if cuts else ""
        text = f"Decision: level {level}{span}."
    else:
        of_cut = f" of {written(cuts[0])}" if cuts else ""
        text = f"Decision: {'at or above' if level else 'below'} the cut score{of_cut}."
    if cuts and level != by_score:
        return f"{text} The answers settled this, although the score is across the cut."
    if not (cuts and (interval := ruler.interval(score))):
        return text
    lower, upper = map(ruler.value, interval)
    if any(lower < cut <= upper for cut in cuts):
        return (
            f"{text} The likely range includes {'a' if has_levels else 'the'} cut score, so the "
            "true score could be on the other side of it."
        )
    return f"{text} The whole likely range agrees with this decision."
