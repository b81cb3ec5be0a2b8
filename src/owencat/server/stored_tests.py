"""A version of a test as the database stores it.

A version holds the whole test and every setting, so neither an edited file nor a changed default
can alter it. Version 0.1.0 left out the values that were its defaults. The tables here and in
`cat/stored_designs.py` supply those values, and so they must never change.
"""

import json
import zlib
from typing import Any

from pydantic import TypeAdapter

from owencat.api.adaptive_test import AdaptiveTest
from owencat.api.exam import Exam
from owencat.cat import stored_designs
from owencat.cat.bank import Bank
from owencat.content.question import Question
from owencat.io.serving_options import Giving
from owencat.models import NOMINAL
from owencat.server.markup import appearance

Document = dict[str, Any]

ORIGINAL_GIVING: Document = {
    "name": None,
    "title": None,
    "instructions": "",
    "language": None,
    "minutes": None,
    "show_score": False,
    "ask_name": False,
    "roster": None,
    "pilot": False,
    "markdown": False,
}
ORIGINAL_QUESTION: Document = {
    "context": None,
    "options": [],
    "scores": [],
    "keys": [],
    "tolerance": "0",
}
ORIGINAL_CONTENT: Document = {"media": [], "html": None}

_QUESTIONS = TypeAdapter(dict[str, Question])


class _StoredTest(AdaptiveTest):
    """People have taken this test, so it must open even if today's checks would refuse it."""

    def _admit(self) -> None:
        pass


def serialize(exam: Exam) -> bytes:
    """The test as compressed JSON. It holds no paths, so moving the files does not change it."""
    bank = exam.test.bank
    giving = exam.giving.model_dump(exclude={"media"})
    is_nominal = (bank.model == NOMINAL).any()
    document = {
        "name": exam.name,
        "bank": {
            "a": bank.a.tolist(),
            "b": bank.thresholds.tolist(),
            "c": bank.c.tolist(),
            "d": bank.d.tolist(),
            "metric": bank.metric,
            **({"population": bank.population} if bank.population else {}),
            "model": bank.model_names,
            "ids": bank.ids,
            "attributes": {name: values.tolist() for name, values in bank.attributes.items()},
            **_abilities_of(bank),
            **({"category_scores": bank.category_scores.tolist()} if is_nominal else {}),
        },
        "design": stored_designs.settings_in_force(exam.test.design),
        "giving": giving | ({"roster": "stored"} if exam.giving.roster else {}),
        "questions": _QUESTIONS.dump_python(dict(exam.questions)),
    }
    return zlib.compress(json.dumps(document).encode())


def _abilities_of(bank: Bank) -> Document:
    """The arguments of `Bank` that several abilities add or replace."""
    abilities = bank.abilities
    if abilities is None:
        return {}
    arrays = {
        "a": abilities.slopes,
        "population": abilities.populations,
        "correlations": abilities.stated_correlations,
    }
    stated = {name: array.tolist() for name, array in arrays.items() if array is not None}
    return {"dimensions": abilities.attribute or abilities.names, **stated}


def deserialize(content: bytes) -> Exam:
    """The test that `serialize` stored, in this release or an earlier one."""
    stored = json.loads(zlib.decompress(content))
    document = _completed(stored)
    test = _StoredTest(Bank(**document["bank"]), **document["design"])
    # Attempts carry the fingerprint of the design as it was stored. That differs from the
    # completed design's fingerprint if 0.1.0 left the stopping rule to its default.
    test.engine.fingerprint = test.engine.fingerprint.replace(
        test.design.fingerprint(), stored_designs.stored_fingerprint(stored["design"])
    )
    questions = _QUESTIONS.validate_python(document["questions"])
    return Exam(document["name"], test, Giving.of(document["giving"]), questions)


def canonical_text(content: bytes) -> str:
    """Text that is equal for two versions of the same test, whichever releases stored them."""
    document = _completed(json.loads(zlib.decompress(content)))
    for question in document["questions"].values():
        for shown in filter(None, [question["context"], question["stem"], *question["options"]]):
            shown["html"] = shown["html"] and appearance(shown["html"])
    return json.dumps(document)


def _completed(stored: Document) -> Document:
    return stored | {
        "design": stored_designs.completed(stored["design"]),
        "giving": ORIGINAL_GIVING | stored["giving"],
        "questions": {item: _completed_question(own) for item, own in stored["questions"].items()},
    }


def _completed_question(stored: Document) -> Document:
    question = ORIGINAL_QUESTION | stored
    return question | {
        "stem": ORIGINAL_CONTENT | question["stem"],
        "context": question["context"] and ORIGINAL_CONTENT | question["context"],
        "options": [ORIGINAL_CONTENT | option for option in question["options"]],
    }
