"""One stored attempt: what an answer does to it, and what may be told of it."""

import json
import secrets
from dataclasses import asdict
from typing import Any

from owencat.api import fresh_seed
from owencat.core.attempt import Attempt
from owencat.core.results import scaled
from owencat.questions.exam import Exam
from owencat.questions.question import LETTERS, Content
from owencat.studies.display import for_json

Row = dict[str, Any]
CHANGING = ("updated", "answered", "points", "possible", "item", "result", "state")


class Sitting:
    """A row of `attempts`, and the version of the test that it began under."""

    def __init__(self, exam: Exam, row: Row) -> None:
        self.exam, self.row = exam, row
        self.changed = False

    @classmethod
    def begin(cls, exam: Exam, who: Row, seen: tuple[str, ...], now: float) -> "Sitting":
        """A new attempt. `who` has its version, person, name and prior."""
        seed, minutes = fresh_seed(), exam.giving.minutes
        attempt = exam.test.start((who["prior_mean"], who["prior_sd"]), seed, seen=seen)
        row = who | {"id": secrets.token_hex(16), "test": exam.name, "seed": seed, "started": now}
        row |= {"deadline": minutes and now + 60 * minutes, "answered": 0}
        sitting = cls(exam, row | {"points": 0, "possible": 0})
        sitting._keep(attempt, now)
        return sitting

    def attempt(self) -> Attempt:
        """The attempt itself."""
        return self.exam.test.resume(self.row["state"])

    def _keep(self, attempt: Attempt, now: float) -> None:
        item = attempt.next_item()
        result = None if item else json.dumps(self._result_of(attempt))
        self.row.update(updated=now, item=item and item.id, result=result, state=attempt.to_json())
        self.changed = True

    def record(self, score: int, now: float) -> None:
        """Take the score of the current item, and go on."""
        row, attempt = self.row, self.attempt()
        item = attempt.next_item()
        attempt.answer(item, score)
        assert item is not None
        row["answered"] += 1
        if not self.exam.test.engine.roles.columns["pretest"][item.place]:
            row["points"] += score
            row["possible"] += item.categories - 1
        self._keep(attempt, now)

    def check_time(self, now: float) -> None:
        """End the attempt if its time is up."""
        deadline = self.row["deadline"]
        if self.row["item"] is not None and deadline is not None and now >= deadline:
            attempt = self.attempt()
            attempt.end()
            self._keep(attempt, deadline)

    def _result_of(self, attempt: Attempt) -> Row:
        result = asdict(attempt.result)
        if self.exam.giving.pilot:
            return {"items": result["items"], "stop": result["stop"]}
        return for_json(result)

    def result(self) -> Row:
        """The fields of `Result`, so far. A pilot has only items and stop."""
        stored = self.row["result"]
        return json.loads(stored) if stored else self._result_of(self.attempt())

    def state(self, now: float, trusted: bool) -> Row:
        """All that an examinee may know; a platform gets the score so far too."""
        row, exam = self.row, self.exam
        finished = row["item"] is None
        deadline = row["deadline"]
        return {
            "id": row["id"],
            "test": row["test"],
            "name": row["name"],
            "answered": row["answered"],
            "most_items": exam.most_items,
            "fixed_length": exam.test.design.fixed_length,
            "finished": finished,
            "timed_out": finished and row["updated"] == deadline,
            "seconds_left": None if finished or deadline is None else round(deadline - now, 3),
            "item": None if finished else self._item(),
            "result": self._score() if trusted or (finished and exam.giving.show_score) else None,
        }

    def _item(self) -> Row:
        question = self.exam.questions.get(self.row["item"])
        if question is None:
            return {"id": self.row["item"], "stem": "", "options": []}
        return {
            "id": self.row["item"],
            "type": question.kind,
            "stem": question.stem.text,
            **self._extras(question.stem),
            "context": question.context
            and {"text": question.context.text, **self._extras(question.context)},
            "options": [
                {"id": letter, "text": option.text, **self._extras(option)}
                for letter, option in zip(LETTERS, question.options, strict=False)
            ],
        }

    def _extras(self, content: Content) -> Row:
        extras: Row = {"html": content.html} if content.html else {}
        if content.media:
            folder = f"/api/attempts/{self.row['id']}/media"
            extras["media"] = [
                {"url": f"{folder}/{m.source}", "type": m.kind, "description": m.description}
                for m in content.media
            ]
        return extras

    def _score(self) -> Row:
        result = self.result()
        if self.exam.giving.pilot:
            return result | {"points": self.row["points"], "possible": self.row["possible"]}
        return result | self.scaled_interval(result)

    def scaled_interval(self, result: Row) -> Row:
        """The ends of a result's interval on the author's scale, if it has a score."""
        if result.get("score") is None:
            return {}
        design = self.exam.test.design
        return {f"score_{end}": scaled(design, result[end]) for end in ("lower", "upper")}
