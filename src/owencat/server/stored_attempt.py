"""An attempt as the database stores it: how an answer changes it, and what replies show of it."""

import json
import secrets
from collections import OrderedDict
from functools import cached_property, lru_cache
from typing import Any

from owencat.api.adaptive_test import AdaptiveTest, fresh_seed
from owencat.api.exam import Exam
from owencat.api.profiles import as_lists
from owencat.cat.attempt import Attempt
from owencat.cat.results import FIGURES, on_scale
from owencat.cat.starts import own_starts, start_columns
from owencat.common.display import for_json
from owencat.content.question import LETTERS, Content
from owencat.server.priors import prior_arrays, stored_prior

Row = dict[str, Any]
MUTABLE_COLUMNS = ("updated", "answered", "points", "possible", "item", "result", "state")
_MOST_RECENT = 20_000


@lru_cache(64)
def _has_fixed_length(test: AdaptiveTest) -> bool:
    """Every reply says this, and the design would ask each stopping rule again."""
    return test.design.fixed_length


class RecentAttempts:
    """The attempts that were saved last, since resuming one costs more than its next step.

    An attempt is found by the whole of its saved state. One that another worker has moved on, or
    whose transaction failed, therefore does not match its row, and is resumed afresh.
    """

    def __init__(self) -> None:
        self._kept: OrderedDict[str, tuple[Exam, str, Attempt]] = OrderedDict()

    def keep(self, exam: Exam, row: Row, attempt: Attempt) -> None:
        """Keep the attempt that this row was saved from. Nothing else may go on using it."""
        self._kept[row["id"]] = exam, row["state"], attempt
        if len(self._kept) > _MOST_RECENT:
            self._kept.popitem(last=False)

    def take(self, exam: Exam, row: Row) -> Attempt | None:
        """Remove and return the attempt that this row was saved from, if it is here."""
        kept = self._kept.pop(row["id"], None)
        return kept[2] if kept and kept[0] is exam and kept[1] == row["state"] else None


class StoredAttempt:
    """A row of `attempts`, and the version of the test that it began under."""

    def __init__(self, exam: Exam, row: Row, recent: RecentAttempts | None = None) -> None:
        self.exam, self.row, self._recent = exam, row, recent or RecentAttempts()
        self.changed = False

    @classmethod
    def begin(
        cls, exam: Exam, who: Row, seen: tuple[str, ...], now: float, recent: RecentAttempts
    ) -> "StoredAttempt":
        """Start an attempt. `who` holds its version, person, name, prior and earlier result."""
        seed, minutes = fresh_seed(), exam.giving.minutes
        prior, earlier = stored_prior(exam.test, who)
        attempt = exam.test.start(prior, seed, earlier=earlier, seen=seen)
        row = who | {"id": secrets.token_hex(16), "test": exam.name, "seed": seed, "started": now}
        row |= {"deadline": minutes and now + 60 * minutes, "answered": 0}
        stored = cls(exam, row | {"points": 0, "possible": 0}, recent)
        stored._update_row(attempt, now)
        return stored

    def _resume(self) -> Attempt:
        return self._recent.take(self.exam, self.row) or self.exam.test.resume(self.row["state"])

    def _update_row(self, attempt: Attempt, now: float) -> None:
        item = attempt.next_item()
        result = None if item else json.dumps(self._result_of(attempt))
        self.row.update(updated=now, item=item and item.id, result=result, state=attempt.to_json())
        self.changed = True
        if item:
            self._recent.keep(self.exam, self.row, attempt)

    def record(self, score: int, now: float) -> None:
        """Record the score of the current item, and choose the next item."""
        row, attempt = self.row, self._resume()
        item = attempt.next_item()
        assert item is not None
        attempt.answer(item, score)
        row["answered"] += 1
        if not self.exam.test.engine.roles.columns["pretest"][item.place]:
            won, possible = self.exam.points_of([(item.place, score)])
            row["points"] += won
            row["possible"] += possible
        self._update_row(attempt, now)

    def end_if_overdue(self, now: float) -> None:
        """End the attempt if its time is up."""
        deadline = self.row["deadline"]
        if self.row["item"] is not None and deadline is not None and now >= deadline:
            attempt = self._resume()
            attempt.end()
            self._update_row(attempt, deadline)

    def _result_of(self, attempt: Attempt) -> Row:
        result = attempt.result
        if self.exam.giving.pilot:
            points = self.exam.points_by_dimension(attempt.path[["item", "response"]].tolist())
            return {"items": result.items, "stop": result.stop, **points}
        return as_lists(result)

    def result(self) -> Row:
        """The result so far, as `as_lists` gives it. A pilot has no scores."""
        if stored := self.row["result"]:
            result: Row = json.loads(stored)
        else:
            attempt = self._resume()
            result = self._result_of(attempt)
            self._recent.keep(self.exam, self.row, attempt)
        # Version 0.1.0 stored the score without its error.
        if result.get("score") is not None and "score_se" not in result:
            result |= on_scale(self.exam.test.design, *(result[name] for name in FIGURES))
        return result

    @cached_property
    def own_starts(self) -> Row:
        """The columns of a log that say where the test started. They are None for the usual."""
        test = self.exam.test
        starts = own_starts(*prior_arrays(test, self.row), test.engine.priors).tolist()
        return for_json(dict(zip(start_columns(test.bank.dimensions), starts, strict=True)))

    def state(self, now: float, has_api_key: bool) -> Row:
        """The state that an examinee may see. With the API key, it includes the score so far."""
        row, exam = self.row, self.exam
        finished = row["item"] is None
        deadline = row["deadline"]
        may_see_score = has_api_key or (finished and exam.giving.show_score)
        return {
            "id": row["id"],
            "test": row["test"],
            "name": row["name"],
            "answered": row["answered"],
            "most_items": exam.most_items,
            "fixed_length": _has_fixed_length(exam.test),
            "finished": finished,
            "timed_out": finished and row["updated"] == deadline,
            "seconds_left": None if finished or deadline is None else round(deadline - now, 3),
            "item": None if finished else self._item(),
            "result": self.score() if may_see_score else None,
        }

    def _item(self) -> Row:
        question = self.exam.questions.get(self.row["item"])
        if question is None:
            return {"id": self.row["item"], "stem": "", "options": []}
        return {
            "id": self.row["item"],
            "type": question.kind,
            "stem": question.stem.text,
            **self._html_and_media(question.stem),
            "context": question.context
            and {"text": question.context.text, **self._html_and_media(question.context)},
            "options": [
                {"id": letter, "text": option.text, **self._html_and_media(option)}
                for letter, option in zip(LETTERS, question.options, strict=False)
            ],
        }

    def _html_and_media(self, content: Content) -> Row:
        fields: Row = {"html": content.html} if content.html else {}
        if content.media:
            folder = f"/api/attempts/{self.row['id']}/media"
            fields["media"] = [
                {"url": f"{folder}/{m.source}", "type": m.kind, "description": m.description}
                for m in content.media
            ]
        return fields

    def score(self) -> Row:
        """The result as replies show it."""
        result = self.result()
        if self.exam.giving.pilot:
            return result | {"points": self.row["points"], "possible": self.row["possible"]}
        return result
