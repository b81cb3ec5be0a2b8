"""Requests that share one transaction. The database is the only record of an attempt."""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fastapi import HTTPException
from sqlalchemy import Connection, bindparam, select

from owencat.common.errors import InputError
from owencat.server.bodies import AnswerBody, StartBody
from owencat.server.database import Database
from owencat.server.exposure import Counts
from owencat.server.roster import plain_code
from owencat.server.schema import answers, attempts, roster
from owencat.server.sitting import CHANGING, Row, Sitting

_LOCKED = select(attempts).order_by(attempts.c.number).with_for_update()
_BY_IDS = _LOCKED.where(attempts.c.id.in_(bindparam("ids", expanding=True)))
_BY_PERSON = select(attempts).filter_by(test=bindparam("test"), person=bindparam("person"))
_BY_CODE = select(roster).filter_by(test=bindparam("test"), code=bindparam("code"))
_GIVEN = select(answers).filter_by(attempt=bindparam("attempt"), item=bindparam("item"))
_UPDATE = attempts.update().where(attempts.c.number == bindparam("key"))


@dataclass(frozen=True, slots=True)
class Request:
    """To start a test, to answer in an attempt, or with no body to look at one."""

    target: str
    """The test's name for a start, and otherwise the attempt's id."""
    body: StartBody | AnswerBody | None
    trusted: bool
    """Whether it came with the API key."""
    at: float


class Batch:
    """Reads what its requests need, decides each in turn, and writes the changes together."""

    def __init__(
        self, database: Database, connection: Connection, served: Mapping[str, int], counts: Counts
    ) -> None:
        self._database, self._connection = database, connection
        self._served, self._counts = served, counts
        self._sittings: dict[str, Sitting] = {}
        self._begun: dict[tuple[str, str], Sitting] = {}
        self._answers: dict[tuple[int, str], Row] = {}
        self._shown: Counter[tuple[str, str]] = Counter()

    def run(self, requests: Sequence[Request]) -> list[Row | HTTPException]:
        """A state or a refusal for each request. None holds until the transaction commits."""
        starts = {r.target for r in requests if isinstance(r.body, StartBody)}
        if ids := [r.target for r in requests if not isinstance(r.body, StartBody)]:
            found = self._connection.execute(_BY_IDS, {"ids": ids}).mappings().all()
            self._sittings = {row["id"]: self._sitting(dict(row)) for row in found}
        used = {(s.row["test"], s.row["version"]) for s in self._sittings.values()}
        used |= {(test, self._served[test]) for test in starts}
        self._counts.refresh(self._connection, [self._database.exam(*key) for key in used])
        outcomes: list[Row | HTTPException] = []
        for request in requests:
            try:
                outcomes.append(self._decide(request).state(request.at, request.trusted))
            except HTTPException as refusal:
                outcomes.append(refusal)
            except InputError as error:
                outcomes.append(HTTPException(422, str(error)))
        self._write()
        return outcomes

    def _sitting(self, row: Row) -> Sitting:
        return Sitting(self._database.exam(row["test"], row["version"]), row)

    def _decide(self, request: Request) -> Sitting:
        if isinstance(request.body, StartBody):
            return self._start(request, request.body)
        sitting = self._sittings.get(request.target)
        if sitting is None:
            raise HTTPException(404, "There is no such attempt.")
        sitting.check_time(request.at)
        if request.body is not None:
            self._answer(sitting, request.body, request.at)
        return sitting

    def _start(self, request: Request, body: StartBody) -> Sitting:
        test, version = request.target, self._served[request.target]
        exam = self._database.exam(test, version)
        mean, sd = body.prior or exam.test.design.prior
        name = (body.name or "").strip() or None
        who: Row = {"person": body.person, "name": name, "prior_mean": mean, "prior_sd": sd}
        who["earlier"] = body.earlier
        if exam.giving.roster and (body.code or not request.trusted):
            asked = {"test": test, "code": plain_code(body.code or "")}
            entry = self._connection.execute(_BY_CODE, asked).mappings().first()
            if entry is None:
                raise HTTPException(403, "That is not an entry code for this test. Check it.")
            who = {column: entry[column] for column in who}
        elif not (request.trusted or exam.questions):
            raise HTTPException(403, "This test has no questions to show; it needs the API key.")
        elif exam.giving.ask_name and not (name or request.trusted):
            raise HTTPException(422, "Enter your name.")
        if who["person"] is None:
            who["person"] = f"anon-{secrets.token_hex(5)}"
        elif earlier := self._earlier(test, who["person"]):
            earlier.check_time(request.at)
            if earlier.row["item"] is None and not request.trusted:
                raise HTTPException(409, "This code has been used, and its test is finished.")
            return earlier
        sitting = Sitting.begin(exam, who | {"version": version}, body.seen, request.at)
        self._begun[test, who["person"]] = sitting
        self._count(sitting)
        return sitting

    def _earlier(self, test: str, person: str) -> Sitting | None:
        """A person has one attempt, so that a lost reply or a flat battery costs them nothing."""
        if (test, person) in self._begun:
            return self._begun[test, person]
        asked = {"test": test, "person": person}
        row = self._connection.execute(_BY_PERSON, asked).mappings().first()
        return None if row is None else self._sittings.get(row["id"]) or self._sitting(dict(row))

    def _answer(self, sitting: Sitting, body: AnswerBody, now: float) -> None:
        row, question = sitting.row, sitting.exam.questions.get(body.item)
        if body.item != row["item"]:
            asked = {"attempt": row["number"], "item": body.item}
            given = self._answers.get((row["number"], body.item))
            earlier = given or self._connection.execute(_GIVEN, asked).mappings().first()
            if earlier is None:
                over = row["item"] is None
                raise HTTPException(409, "The test is over." if over else "Another item is next.")
            same = earlier["score"] == body.score
            if body.answer is not None and question is not None:
                same = earlier["answer"] == question.recorded(body.answer)
            if not same:
                raise HTTPException(409, "This item already has a different answer.")
            return
        answer, score = None, body.score
        if score is None:
            if question is None:
                raise HTTPException(422, "This test has no questions, so it takes only scores.")
            answer, score = question.mark(body.answer or "")
        seconds = round(max(now - row["updated"], 0.0), 3)
        sitting.record(score, now)
        self._answers[row["number"], body.item] = {
            **{"attempt": row["number"], "item": body.item, "step": row["answered"]},
            **{"answer": answer, "score": score, "seconds": seconds},
        }
        self._count(sitting)

    def _count(self, sitting: Sitting) -> None:
        if sitting.row["item"] is not None:
            self._shown[sitting.row["test"], sitting.row["item"]] += 1

    def _write(self) -> None:
        changed = [
            {"key": sitting.row["number"], **{name: sitting.row[name] for name in CHANGING}}
            for sitting in self._sittings.values()
            if sitting.changed
        ]
        writes = [
            (_UPDATE, changed),
            (answers.insert(), list(self._answers.values())),
            (attempts.insert(), [self._begun[key].row for key in self._begun]),
        ]
        for statement, rows in writes:
            if rows:
                self._connection.execute(statement, rows)
        self._counts.add(self._connection, Counter(test for test, _ in self._begun), self._shown)
