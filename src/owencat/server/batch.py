"""Handle a batch of requests in one transaction.

The database is the only record of an attempt, so each batch reads its attempts from there.
"""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fastapi import HTTPException
from sqlalchemy import Connection, bindparam, select

from owencat.common.errors import InputError
from owencat.content.marking import mark, recorded
from owencat.server.bodies import AnswerBody, StartBody
from owencat.server.database import Database
from owencat.server.exposure import ExposureCounts
from owencat.server.priors import requested_prior
from owencat.server.roster import normalize_code
from owencat.server.schema import answers, attempts, roster
from owencat.server.stored_attempt import MUTABLE_COLUMNS, RecentAttempts, Row, StoredAttempt

_COLUMNS = attempts.c.keys()
_LOCKED = select(attempts).order_by(attempts.c.number).with_for_update()
_BY_IDS = _LOCKED.where(attempts.c.id.in_(bindparam("ids", expanding=True)))
_BY_PERSON = select(attempts).filter_by(test=bindparam("test"), person=bindparam("person"))
_BY_CODE = select(roster).filter_by(test=bindparam("test"), code=bindparam("code"))
_ANSWER = select(answers).filter_by(attempt=bindparam("attempt"), item=bindparam("item"))
_UPDATE = attempts.update().where(attempts.c.number == bindparam("key"))
_ADD_ANSWER = answers.insert()
_ADD_ATTEMPT = attempts.insert().inline()


@dataclass(frozen=True, slots=True)
class AttemptRequest:
    """A request to start a test, to answer an item, or (with no body) to get an attempt's state."""

    target: str
    """The test's name for a start, and otherwise the attempt's id."""
    body: StartBody | AnswerBody | None
    has_api_key: bool
    received: float


class Batch:
    """Reads what the requests need, handles each in turn, and writes all the changes together."""

    def __init__(
        self,
        database: Database,
        connection: Connection,
        served: Mapping[str, int],
        counts: ExposureCounts,
        recent: RecentAttempts,
    ) -> None:
        self._database, self._connection = database, connection
        self._served, self._counts, self._recent = served, counts, recent
        self._loaded: dict[str, StoredAttempt] = {}
        self._begun: dict[tuple[str, str], StoredAttempt] = {}
        self._answers: dict[tuple[int, str], Row] = {}
        self._shown: Counter[tuple[str, str]] = Counter()

    def run(self, requests: Sequence[AttemptRequest]) -> list[Row | HTTPException]:
        """A state or a refusal for each request. They may be sent only after the commit."""
        starts = {r.target for r in requests if isinstance(r.body, StartBody)}
        if ids := [r.target for r in requests if not isinstance(r.body, StartBody)]:
            found = self._connection.execute(_BY_IDS, {"ids": ids}).all()
            self._loaded = {row.id: self._load(row) for row in found}
        used = {(s.row["test"], s.row["version"]) for s in self._loaded.values()}
        used |= {(test, self._served[test]) for test in starts}
        self._counts.refresh(self._connection, [self._database.exam(*key) for key in used])
        outcomes: list[Row | HTTPException] = []
        for request in requests:
            try:
                outcomes.append(self._handle(request).state(request.received, request.has_api_key))
            except HTTPException as refusal:
                outcomes.append(refusal)
            except InputError as error:
                outcomes.append(HTTPException(422, str(error)))
        self._write()
        return outcomes

    def _load(self, values: Sequence[object]) -> StoredAttempt:
        row: Row = dict(zip(_COLUMNS, values, strict=True))
        return StoredAttempt(self._database.exam(row["test"], row["version"]), row, self._recent)

    def _handle(self, request: AttemptRequest) -> StoredAttempt:
        if isinstance(request.body, StartBody):
            return self._start(request, request.body)
        stored = self._loaded.get(request.target)
        if stored is None:
            raise HTTPException(404, "There is no such attempt.")
        stored.end_if_overdue(request.received)
        if request.body is not None:
            self._answer(stored, request.body, request.received)
        return stored

    def _start(self, request: AttemptRequest, body: StartBody) -> StoredAttempt:
        test, version = request.target, self._served[request.target]
        exam = self._database.exam(test, version)
        name = (body.name or "").strip() or None
        who: Row = {"person": body.person, "name": name, **requested_prior(exam.test, body)}
        if exam.giving.roster and (body.code or not request.has_api_key):
            asked = {"test": test, "code": normalize_code(body.code or "")}
            entry = self._connection.execute(_BY_CODE, asked).mappings().first()
            if entry is None:
                raise HTTPException(403, "That is not an entry code for this test. Check it.")
            who = {column: entry[column] for column in who}
        elif not (request.has_api_key or exam.questions):
            raise HTTPException(403, "This test has no questions to show; it needs the API key.")
        elif exam.giving.ask_name and not (name or request.has_api_key):
            raise HTTPException(422, "Enter your name.")
        if who["person"] is None:
            who["person"] = f"anon-{secrets.token_hex(5)}"
        elif existing := self._existing_attempt(test, who["person"]):
            existing.end_if_overdue(request.received)
            if existing.row["item"] is None and not request.has_api_key:
                raise HTTPException(409, "This code has been used, and its test is finished.")
            return existing
        who["version"] = version
        stored = StoredAttempt.begin(exam, who, body.seen, request.received, self._recent)
        self._begun[test, who["person"]] = stored
        self._count_exposure(stored)
        return stored

    def _existing_attempt(self, test: str, person: str) -> StoredAttempt | None:
        """The attempt that this person has already started, if there is one.

        Starting again returns that attempt, so a lost reply or a flat battery costs the person
        nothing.
        """
        if (test, person) in self._begun:
            return self._begun[test, person]
        asked = {"test": test, "person": person}
        row = self._connection.execute(_BY_PERSON, asked).first()
        return None if row is None else self._loaded.get(row.id) or self._load(row)

    def _answer(self, stored: StoredAttempt, body: AnswerBody, now: float) -> None:
        row, question = stored.row, stored.exam.questions.get(body.item)
        if body.item != row["item"]:
            asked = {"attempt": row["number"], "item": body.item}
            given = self._answers.get((row["number"], body.item))
            previous = given or self._connection.execute(_ANSWER, asked).mappings().first()
            if previous is None:
                over = row["item"] is None
                raise HTTPException(409, "The test is over." if over else "Another item is next.")
            same = previous["score"] == body.score
            if body.answer is not None and question is not None:
                same = previous["answer"] == recorded(question, body.answer)
            if not same:
                raise HTTPException(409, "This item already has a different answer.")
            return
        answer, score = None, body.score
        if score is None:
            if question is None:
                raise HTTPException(422, "This test has no questions, so it takes only scores.")
            answer, score = mark(question, body.answer or "", stored.exam.giving.language)
        seconds = round(max(now - row["updated"], 0.0), 3)
        stored.record(score, now)
        self._answers[row["number"], body.item] = {
            **{"attempt": row["number"], "item": body.item, "step": row["answered"]},
            **{"answer": answer, "score": score, "seconds": seconds},
        }
        self._count_exposure(stored)

    def _count_exposure(self, stored: StoredAttempt) -> None:
        if stored.row["item"] is not None:
            self._shown[stored.row["test"], stored.row["item"]] += 1

    def _write(self) -> None:
        changed = [
            {"key": stored.row["number"], **{name: stored.row[name] for name in MUTABLE_COLUMNS}}
            for stored in self._loaded.values()
            if stored.changed
        ]
        writes = [
            (_UPDATE, changed),
            (_ADD_ANSWER, list(self._answers.values())),
            (_ADD_ATTEMPT, [self._begun[key].row for key in self._begun]),
        ]
        for statement, rows in writes:
            self._database.write_rows(self._connection, statement, rows)
        self._counts.add(self._connection, Counter(test for test, _ in self._begun), self._shown)
