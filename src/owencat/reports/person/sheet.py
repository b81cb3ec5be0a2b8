"""What one person's page says: its sections, tables and sentences."""

from collections.abc import Iterator

from owencat.cat.abilities import COMPOSITE
from owencat.common.display import counted
from owencat.reports.person import words
from owencat.reports.person.changes import Directions
from owencat.reports.person.layout import Bar, Cell, Column, Section, type_size
from owencat.reports.person.ruler import Ruler, written
from owencat.reports.person.sittings import Report, Score, Sitting
from owencat.studies.change import ONLY_ABILITY

_SITTINGS_TRIED = (12, 8, 5, 3, 1)
_COMFORTABLE_POINTS = 7
_MOST_SIDE_BY_SIDE = 6
_MOST_BANDS_LISTED = 12
_SCORE_COLUMNS = (Column("Score", 13), Column("Likely range", 22), Column("Picture", 24, True))


def fitted_sheet(report: Report, directions: Directions) -> "Sheet":
    """A page that leaves out the oldest sittings, if they would make its type too small."""
    for shown in dict.fromkeys(min(most, len(report.earlier)) for most in _SITTINGS_TRIED):
        sheet = Sheet(report, directions, shown)
        if sheet.type_size.points >= _COMFORTABLE_POINTS:
            break
    return sheet


class Sheet:
    """What sheet.html shows of one report."""

    def __init__(self, report: Report, directions: Directions, sittings_shown: int) -> None:
        self._now, self._directions = report.sitting, directions
        self._earlier = report.earlier[-sittings_shown:] if self._now.has_score else []
        self._left_out = len(report.earlier) - len(self._earlier)
        sittings = [self._now, *self._earlier]
        self.ruler = Ruler(
            report.scoring, [s for own in sittings for s in own.scores.values() if s]
        )
        self._areas = [name for name in self._now.scores if name not in (ONLY_ABILITY, COMPOSITE)]
        self._unjudged = False
        self.title, self.note = report.title, report.note
        self.person = self._now.name or (f"ID {self._now.id}" if self._now.id else "")
        self.facts = list(self._facts())
        self.warning = words.progress(self._now)
        self.sections = [Section("Result", sentences=[words.NO_ANSWERS])]
        if self._now.has_score:
            parts = (self._main_score(), self._profile(), self._history(), self._explanation())
            self.sections = [part for part in parts if part]
        texts = [" · ".join(self.facts), self.warning or "", self.note]
        self.type_size = type_size([self.title, self.person], texts, self.sections)

    def _facts(self) -> Iterator[str]:
        now = self._now
        if now.name and now.id not in (None, now.name):
            yield f"ID {now.id}"
        if now.started:
            yield words.date(now.started)
        if now.items:
            yield f"{counted(now.items, 'answer')} scored"

    def _bar(self, score: Score) -> Bar:
        lower, upper = self.ruler.interval(score) or (score.theta, score.theta)
        return Bar(*(self.ruler.place(self.ruler.value(at)) for at in (score.theta, lower, upper)))

    def _main_score(self) -> Section | None:
        main, ruler = self._now.main, self.ruler
        if main is None:
            return None
        heading = "Overall result" if self._areas else "Result"
        if (score := self._now.scores[main]) is None:
            return Section(heading, sentences=["There are too few answers for an overall score."])
        figures = [("Score", ruler.text(score.theta))]
        figures.append(("Likely range", words.likely_range(ruler, score)))
        figures += [("Band", band)] if (band := ruler.band(score)) else []
        has_gaps = not all(self._now.scores.values())
        sentences = [
            words.about_band(ruler, score),
            words.about_decision(ruler, self._now, score),
            words.FLAGS[score.flag][1] if score.flag in words.FLAGS else None,
            words.OVERALL_WITH_GAPS if has_gaps else None,
        ]
        return Section(heading, figures, self._bar(score), sentences=list(filter(None, sentences)))

    def _score_cells(self, score: Score | None, reason: str = "") -> list[Cell]:
        if score is None:
            return [Cell("none"), Cell(reason), Cell()]
        flag = words.FLAGS[score.flag][0] if score.flag in words.FLAGS else ""
        return [
            Cell(self.ruler.text(score.theta)),
            Cell(words.likely_range(self.ruler, score), flag),
            Cell(bar=self._bar(score)),
        ]

    def _change(self, earlier: Sitting, ability: str) -> tuple[str, str]:
        """The change from that sitting to this one, and what can be said of it."""
        then, now = earlier.scores[ability], self._now.scores[ability]
        if not (then and now):
            return "", ""
        # The reader will check this against the two numbers on the page.
        rise = self.ruler.rounded(now.theta) - self.ruler.rounded(then.theta)
        direction = self._directions[then, now]
        self._unjudged |= direction is None
        return written(rise, sign=True), words.VERDICTS[direction]

    def _profile(self) -> Section | None:
        if not self._areas:
            return None
        ruler, scores = self.ruler, [self._now.scores[name] for name in self._areas]
        name_width = min(max(max(map(len, self._areas)) / 1.3, 14), 36)
        section = Section("Result in each area")
        section.columns = [Column("Area", name_width), *_SCORE_COLUMNS]
        section.rows = [
            [Cell(name), *self._score_cells(score, "no answers")]
            for name, score in zip(self._areas, scores, strict=True)
        ]
        if ruler.bands or any(score and score.band for score in scores):
            section.columns.append(Column("Band", 24))
            for row, score in zip(section.rows, scores, strict=True):
                others = score and words.other_bands(ruler, score)
                band = (ruler.band(score) or "none") if score else ""
                row.append(Cell(band, f"could be {others}" if others else ""))
        if self._earlier and not self._is_side_by_side:
            last = self._earlier[-1]
            section.columns.append(Column(f"Change since {words.occasion(last)}", 24))
            for row, name in zip(section.rows, self._areas, strict=True):
                row.append(Cell(", ".join(filter(None, self._change(last, name)))))
        flags = {score.flag for score in scores if score}
        section.sentences = [
            f"“{short.capitalize()}”: {meaning}"
            for flag, (short, meaning) in words.FLAGS.items()
            if flag in flags
        ]
        return section

    @property
    def _is_side_by_side(self) -> bool:
        return bool(self._areas) and len(self._now.scores) <= _MOST_SIDE_BY_SIDE

    def _history(self) -> Section | None:
        main = self._now.main
        if self._earlier and self._is_side_by_side:
            section = self._every_history()
        elif main is not None and any(earlier.scores[main] for earlier in self._earlier):
            section = self._history_of(main)
        elif len(self._earlier) > 1:
            return Section("Earlier sittings", sentences=[words.ONLY_THE_LATEST])
        else:
            return None
        if self._left_out:
            section.sentences = [f"This leaves out {counted(self._left_out, 'older sitting')}."]
        return section

    def _history_of(self, ability: str) -> Section:
        rows = [
            [
                Cell(words.occasion(earlier)),
                *self._score_cells(earlier.scores[ability]),
                Cell(", ".join(filter(None, self._change(earlier, ability)))),
            ]
            for earlier in self._earlier
        ]
        rows.append([Cell("This sitting"), *self._score_cells(self._now.scores[ability]), Cell()])
        return Section(
            "Overall result at earlier sittings" if self._areas else "Earlier sittings",
            columns=[Column("Sitting", 26), *_SCORE_COLUMNS, Column("Change since then", 30)],
            rows=rows,
        )

    def _every_history(self) -> Section:
        names = sorted(self._now.scores, key=lambda name: name != COMPOSITE)

        def cell(sitting: Sitting, name: str) -> Cell:
            if (score := sitting.scores[name]) is None:
                return Cell("none")
            rise, verdict = ("", "") if sitting is self._now else self._change(sitting, name)
            return Cell(self.ruler.text(score.theta), rise and f"{rise} since, {verdict}")

        sittings = [(words.occasion(earlier), earlier) for earlier in self._earlier]
        sittings.append(("This sitting", self._now))
        headings = ["Sitting", *("Overall" if name == COMPOSITE else name for name in names)]
        return Section(
            "Earlier scores, and the change since each",
            columns=[Column(heading, 1) for heading in headings],
            rows=[[Cell(label), *(cell(own, name) for name in names)] for label, own in sittings],
        )

    def _explanation(self) -> Section:
        listed = 0 < len(self.ruler.bands) <= _MOST_BANDS_LISTED
        several = f" {words.COMPARING_AREAS}" if len(self._areas) > 1 else ""
        unjudged = f" {words.CHANGE_UNJUDGED}" if self._unjudged else ""
        sentences = [
            f"{words.DIRECTION} {words.band_key(self.ruler)}" if listed else words.DIRECTION,
            f"{words.LIKELY_RANGE}{several}",
            words.picture_key(self.ruler, shows_cuts=self._now.main is not None),
            *([words.RELIABLE_CHANGE + unjudged] if self._earlier else []),
        ]
        return Section("How to read this page", sentences=sentences)
