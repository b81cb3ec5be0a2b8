"""Judge every change that a set of reports shows."""

from collections.abc import Sequence

import numpy as np

from owencat.reports.person.sittings import Report, Score
from owencat.studies.reliable_change import ENDS, Scores, differences

Directions = dict[tuple[Score, Score], int | None]
"""For an earlier and a later score: 1 for a reliable rise, −1 for a reliable fall and 0 for
neither. It is None if an SE is missing, or if the change lies past a floor or a ceiling."""


def directions_of(reports: Sequence[Report]) -> Directions:
    """Compare each earlier score with the same person's present one."""
    pairs = [
        (then, now)
        for report in reports
        for earlier in report.earlier
        for ability, now in report.sitting.scores.items()
        if now and (then := earlier.scores[ability])
    ]
    before, after = (_as_arrays([pair[side] for pair in pairs]) for side in (0, 1))
    found = differences(before, after)
    directions = np.where(np.isnan(found.z) | found.past_end, np.array(None), found.direction)
    return dict(zip(pairs, directions.tolist(), strict=True))


def _as_arrays(scores: Sequence[Score]) -> Scores:
    return Scores(
        np.array([score.theta for score in scores]),
        np.array([score.se for score in scores], dtype=float),
        np.array([ENDS.get(score.flag or "", 0) for score in scores], dtype=np.int64),
    )
