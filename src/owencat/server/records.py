"""Read one test's results, answers and exposure, for the admin pages and the exports."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import compress, groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, or_, select

from owencat.api.exam import Exam
from owencat.api.profiles import as_columns
from owencat.common.errors import InputError, did_you_mean, some
from owencat.models import NOMINAL
from owencat.server import schema
from owencat.server.database import Database
from owencat.server.options import ExportOptions
from owencat.server.rescoring import marked_again, rescored, same_content
from owencat.server.schema import answers, attempts
from owencat.server.stored_attempt import Row, StoredAttempt

_CHUNK_SIZE = 500


def is_over(now: float) -> ColumnElement[bool]:
    """The SQL condition that an attempt is over.

    That includes an abandoned attempt whose time has run out, although no request has marked it as
    finished.
    """
    return or_(attempts.c.item.is_(None), attempts.c.deadline <= now)


class Records:
    """One test's records. They are read through one connection, so they are a single snapshot."""

    def __init__(
        self, database: Database, connection: Connection, test: str, options: ExportOptions
    ) -> None:
        self.connection, self.test, self._database = connection, test, database
        self._now, self._without = time.time(), set(options.without)
        totals = {row.name: row for row in connection.execute(select(schema.tests))}
        if test not in totals:
            known = some(sorted(totals)) or "none"
            raise InputError(f"no test named {test!r:.80} has been served here; there are: {known}")
        self.examinees: int = totals[test].examinees
        version = options.version or totals[test].version
        numbers = list(connection.scalars(select(schema.versions.c.number).filter_by(test=test)))
        if version not in numbers:
            raise InputError(f"{test} has no version {version}; its last is {max(numbers)}")
        self.exam = database.exam(test, version)
        """The chosen version, or else the one served last."""
        last = database.exam(test, totals[test].version)
        self._corrected = last.questions if options.new_keys else {}
        self._language = last.giving.language
        self._rescoring = bool(self._without or self._corrected)
        self._filters = [attempts.c.test == test]
        self._filters += [attempts.c.version == version] if options.version else []
        self._filters += [is_over(self._now)] if options.finished else []
        for item in self._without - self.exam.test.bank.positions.keys():
            if not any(item in exam.test.bank.positions for exam in self.exams()):
                hint = did_you_mean(item, self.exam.test.bank.ids[:10_000])
                raise InputError(f"without: {test} has no item {item!r:.80}{hint}")

    def exams(self) -> list[Exam]:
        """The versions that the selected attempts used, or the chosen version if there are none."""
        query = select(attempts.c.version).where(*self._filters).distinct()
        sat = self.connection.scalars(query.order_by(attempts.c.version))
        return [self._database.exam(self.test, number) for number in sat.all()] or [self.exam]

    def has_earlier_results(self) -> bool:
        """Whether any of the attempts started from an earlier result."""
        return self._any_has(attempts.c.earlier) or self._any_has(attempts.c.dimension_earlier)

    def has_own_starts(self) -> bool:
        """Whether the attempts did not all start at the same ability."""
        if self.has_earlier_results() or self._any_has(attempts.c.dimension_priors):
            return True
        query = select(func.count(attempts.c.prior_mean.distinct())).where(*self._filters)
        return self.connection.execute(query).scalar_one() > 1

    def _any_has(self, column: ColumnElement[Any]) -> bool:
        return bool(self.connection.scalar(select(func.count(column)).where(*self._filters)))

    def find_attempts(
        self, *filters: Any, limit: int, newest_first: bool = False
    ) -> list[StoredAttempt]:
        """Up to `limit` of the selected attempts that also pass these filters."""
        order = attempts.c.number.desc() if newest_first else attempts.c.number
        query = select(attempts).where(*self._filters, *filters).order_by(order).limit(limit)
        rows = self.connection.execute(query).mappings().all()
        found = [
            StoredAttempt(self._database.exam(self.test, row["version"]), dict(row)) for row in rows
        ]
        for stored in found:
            stored.end_if_overdue(self._now)
        return found

    def chunks(self, *filters: Any) -> Iterator[list[StoredAttempt]]:
        """The selected attempts that pass the filters, in order of starting and in chunks."""
        last = 0
        while chunk := self.find_attempts(attempts.c.number > last, *filters, limit=_CHUNK_SIZE):
            yield chunk
            last = chunk[-1].row["number"]

    def results(self, stored_attempts: Sequence[StoredAttempt]) -> list[Row]:
        """A row of results for each attempt. Someone with no scored answer has no score."""
        rows = {}
        for stored in stored_attempts:
            row, result = stored.row, as_columns(stored.result())
            rows[row["number"]] = {
                **{name: row[name] for name in ("name", "points", "possible", "version", "seed")},
                **(result if result["items"] else {"items": 0, "stop": result["stop"]}),
                "id": row["person"],
                "finished": row["item"] is None,
                "started": datetime.fromtimestamp(int(row["started"]), UTC),
                "minutes": round((row["updated"] - row["started"]) / 60, 2),
            }
        if self._rescoring:
            by_version = sorted(stored_attempts, key=lambda stored: stored.row["version"])
            for _, group in groupby(by_version, key=lambda stored: stored.row["version"]):
                own = list(group)
                for stored, row in zip(own, rescored(own, self._steps_of_each(own)), strict=True):
                    rows[stored.row["number"]] |= row
        return list(rows.values())

    def steps(self, stored_attempts: Sequence[StoredAttempt]) -> list[Row]:
        """A row for each answer, with the running estimate after it."""
        return [step for own in self._steps_of_each(stored_attempts) for step in own]

    def _steps_of_each(self, stored_attempts: Sequence[StoredAttempt]) -> list[list[Row]]:
        numbers = [stored.row["number"] for stored in stored_attempts]
        query = select(answers).where(answers.c.attempt.in_(numbers))
        given = {(row.attempt, row.item): row for row in self.connection.execute(query).all()}
        return [list(self._steps(stored, given)) for stored in stored_attempts]

    def _steps(self, stored: StoredAttempt, given: Mapping[tuple[int, str], Any]) -> Iterator[Row]:
        row, asked = stored.row, stored.exam.questions
        # Leave out the running estimate if it came from a pilot's placeholder parameters, or from
        # scores that are being replaced.
        estimated = not (stored.exam.giving.pilot or self._rescoring)
        several = bool(stored.exam.test.bank.dimensions)
        for item, response, mean, variance in json.loads(row["state"])["steps"]:
            if item in self._without:
                continue
            answer, corrected = given[row["number"], item], self._corrected.get(item)
            if corrected and answer.answer is not None and same_content(asked[item], corrected):
                response = marked_again(answer.answer, corrected, self._language)
            yield {
                **{"id": row["person"], "seed": row["seed"], "step": answer.step},
                **{"item": item, "response": response, "given": answer.answer},
                "theta": mean if estimated else None,
                "se": variance**0.5 if estimated else None,
                "seconds": answer.seconds,
                **({"dimension": stored.exam.dimension_of(item)} if several else {}),
                **stored.own_starts,
            }

    def changed_items(self) -> list[str]:
        """The ids of items whose question or key differs between the selected attempts."""
        first, changed = dict(self._corrected), {}
        for exam in self.exams():
            for item, question in exam.questions.items():
                other = first.setdefault(item, question)
                same = same_content(question, other) if self._corrected else question == other
                if not same and item not in self._without:
                    changed[item] = True
        return list(changed)

    def exposure(self, limit: int) -> list[Row]:
        """The items shown most, in all versions, and how people did on them."""
        counts = schema.exposure
        done = (
            select(answers.c.item, func.avg(answers.c.score), func.avg(answers.c.seconds))
            .join(attempts)
            .where(*self._filters)
            .group_by(answers.c.item)
        )
        means = {
            item: {"mean_score": float(score), "mean_seconds": seconds}
            for item, score, seconds in self.connection.execute(done)
        }
        bank = self.exam.test.bank
        for item in means.keys() & compress(bank.ids, bank.model == NOMINAL):
            del means[item]["mean_score"]  # Its scores only name options.
        query = select(counts.c.item, counts.c.shown).filter_by(test=self.test)
        query = query.order_by(counts.c.shown.desc(), counts.c.item).limit(limit)
        return [
            {
                **{"item": item, "stem": stem_of(self.exam, item), "shown": shown},
                **{"exposure": shown / self.examinees, **means.get(item, {})},
                **({"dimension": name} if (name := self.exam.dimension_of(item)) else {}),
            }
            for item, shown in self.connection.execute(query)
        ]


def stem_of(exam: Exam, item: str) -> str | None:
    """The words of an item's question, if it has one."""
    return exam.questions[item].stem.text if item in exam.questions else None
