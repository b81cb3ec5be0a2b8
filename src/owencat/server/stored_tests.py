"""A test as it is stored: whole, so that nothing on disk can change it afterwards."""

import json
import zlib

from pydantic import TypeAdapter

from owencat.api.adaptive_test import AdaptiveTest
from owencat.api.exam import Exam
from owencat.cat.bank import Bank
from owencat.content.question import Question
from owencat.io.serving_options import Giving

_QUESTIONS = TypeAdapter(dict[str, Question])


class _StoredTest(AdaptiveTest):
    """People have sat it, so it must open even if today's checks would refuse its design."""

    def _admit(self) -> None:
        pass


def freeze(exam: Exam) -> bytes:
    """The same test gives the same bytes, from whichever folder it is served."""
    bank = exam.test.bank
    giving = exam.giving.model_dump(exclude_defaults=True, exclude={"media"})
    frozen = {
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
        },
        "design": exam.test.engine.settings(),
        "giving": giving | ({"roster": "stored"} if exam.giving.roster else {}),
        "questions": _QUESTIONS.dump_python(dict(exam.questions), exclude_defaults=True),
    }
    return zlib.compress(json.dumps(frozen).encode())


def thaw(content: bytes) -> Exam:
    """The test that was frozen."""
    frozen = json.loads(zlib.decompress(content))
    test = _StoredTest(Bank(**frozen["bank"]), **frozen["design"])
    questions = _QUESTIONS.validate_python(frozen["questions"])
    return Exam(frozen["name"], test, Giving.of(frozen["giving"]), questions)
