"""Score attempts again, without some items or with corrected keys. No record is changed."""

from collections.abc import Sequence

import numpy as np

from owencat.api.profiles import as_columns
from owencat.cat.engine import Scorer
from owencat.cat.records import SCORE
from owencat.cat.responses import Responses
from owencat.common.errors import InputError
from owencat.content.marking import mark
from owencat.content.question import Question
from owencat.server.priors import stored_prior
from owencat.server.stored_attempt import Row, StoredAttempt
from owencat.studies.runner import run_study
from owencat.studies.tasks import Task


def same_content(first: Question, second: Question) -> bool:
    """Whether two questions show the same content, even if their keys differ."""
    return (first.contents, first.categories) == (second.contents, second.categories)


def marked_again(answer: str, question: Question, language: str | None) -> int:
    """The score of a stored answer. An answer that the question would refuse scores 0."""
    try:
        return mark(question, answer, language).score
    except InputError:
        return 0


def rescored(stored_attempts: Sequence[StoredAttempt], steps: Sequence[Sequence[Row]]) -> list[Row]:
    """The new results of attempts at one version, given the steps to score for each."""
    exam = stored_attempts[0].exam
    bank, pretest = exam.test.bank, exam.test.engine.roles.columns["pretest"]
    paths = [[(bank.positions[step["item"]], step["response"]) for step in own] for own in steps]
    paths = [[(item, score) for item, score in path if not pretest[item]] for path in paths]
    if exam.giving.pilot:
        results = [as_columns({"items": len(p), **exam.points_by_dimension(p)}) for p in paths]
    else:
        items, scores = np.array([step for path in paths for step in path]).reshape(-1, 2).T
        starts = np.cumsum([0, *map(len, paths)])
        kept = Responses(bank.ids, items.astype(np.int32), scores.astype(np.int8), starts)
        priors = np.array([stored_prior(exam.test, stored.row)[0] for stored in stored_attempts])
        task = Task(SCORE, len(kept), priors, responses=kept)
        study = run_study(Scorer(bank, exam.test.design), task, threads=1)
        results = study.frame().drop("id", "stop", "route", strict=False).to_dicts()
    return [
        result | dict(zip(("points", "possible"), exam.points_of(path), strict=True))
        for path, result in zip(paths, results, strict=True)
    ]
