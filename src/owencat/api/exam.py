"""A test that is ready to give to people: its design, its questions, and how it is given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from owencat.api.adaptive_test import AdaptiveTest
from owencat.cat.bank import Bank
from owencat.cat.constraints import named_items
from owencat.cat.design import Design
from owencat.cat.merging import with_attributes
from owencat.cat.unordered import CATEGORY_POINTS, category_points, joined_points
from owencat.common.arrays import Flags
from owencat.common.errors import InputError, notice, some
from owencat.content.demo import DEMO
from owencat.content.question import LETTERS, Question
from owencat.io.banks import BankOptions, read_bank_file
from owencat.io.labels import takes_options
from owencat.io.question_columns import has_questions
from owencat.io.question_files import refuse_question_file
from owencat.io.questions import read_questions
from owencat.io.serving_options import Giving
from owencat.io.serving_settings import read_settings

_NEEDS_PARAMETERS = (
    "se",
    "dimension_se",
    "composite_se",
    "se_change",
    "stall",
    "min_information",
    "cuts",
    "stages",
)


@dataclass(frozen=True)
class Exam:
    """An adaptive test with its questions and the options for giving it.

    If there are no questions, another system shows the items and marks the answers.
    """

    name: str
    test: AdaptiveTest
    giving: Giving
    questions: Mapping[str, Question]

    @property
    def title(self) -> str:
        """The title that examinees see."""
        return self.giving.title or self.name

    @cached_property
    def most_items(self) -> int:
        """The most items that anyone can be asked, including pretest items."""
        engine, abilities = self.test.engine, self.test.bank.abilities
        constraints, length = engine.constraints, engine.constraints.length
        if abilities:
            sizes = np.bincount(abilities.home_of[constraints.usable], minlength=len(abilities))
            limits = engine.compiled.space.measures.columns["most"][: len(abilities)]
            length = min(length, int(np.minimum(limits, sizes).sum()))
        return length + constraints.pretest_items

    def dimension_of(self, item: str) -> str | None:
        """The ability toward which an item counts, if the bank has several and says which."""
        bank = self.test.bank
        abilities, place = bank.abilities, bank.positions.get(item)
        if abilities is None or place is None:
            return None
        named = abilities.attribute and bank.attribute(abilities.attribute)[place].strip()
        home = abilities.homes[abilities.direction_of[place]]
        return abilities.names[home] if named or bank.a[place] else None

    def points_of(self, answers: Sequence[tuple[int, int]]) -> tuple[int, int]:
        """The points won and the points possible, from items' places and scores."""
        points = category_points(self.test.bank)
        won = sum(int(points[item, score]) for item, score in answers if score >= 0)
        return won, sum(int(points[item].max()) for item, _ in answers)

    def points_by_dimension(self, answers: Iterable[tuple[int, int]]) -> dict[str, Any]:
        """A pilot's points on each of several abilities, from its items' places and scores."""
        bank, pretest = self.test.bank, self.test.engine.roles.columns["pretest"]
        if bank.abilities is None:
            return {}
        homes, totals = bank.abilities.home_of, np.zeros((len(bank.dimensions), 2), dtype=int)
        for item, score in answers:
            if not pretest[item]:
                totals[homes[item]] += self.points_of([(item, score)])
        points, possible = totals.T.tolist()
        return {
            "dimensions": list(bank.dimensions),
            "dimension_points": points,
            "dimension_possible": possible,
        }


def read_exam(source: str, **options: Any) -> Exam:
    """Read and check a design file, a bank or the demo.

    The options are the fields of `Design`, `BankOptions` and `Giving`.
    """
    stored, serving = read_settings(source)
    giving = Giving.of(Giving.take(serving) | Giving.take(options))
    stored |= options
    design, reading = Design.take(stored), BankOptions.take(stored)
    origin = stored.get("bank")
    if not isinstance(origin, str | Bank):
        raise InputError(f'{source}: no bank is named; add a line such as bank = "bank.csv"')
    if isinstance(origin, str):
        refuse_question_file(origin)
    reading["keep_uncalibrated"] = True
    read = read_bank_file(origin, **reading)
    bank, sheet = read.bank, read.source
    pilot = giving.pilot or not bank.a.any()
    named = Design.of({key: design[key] for key in ("pretest", "exclude") if key in design})
    wanted = ~named_items(bank, named.exclude)
    asked = wanted & (pilot | bank.selectable | named_items(bank, named.pretest))
    questions: dict[str, Question] = {}
    if has_questions(bank):
        subject = origin if isinstance(origin, str) else source
        folder = Path(giving.media) if giving.media else Path(subject).parent
        items = np.flatnonzero(asked).tolist()
        sheet.check_ids(bank)
        bank = sheet.as_shown(bank, set(items), giving.language)
        questions = read_questions(bank, items, folder, subject, sheet.place, giving.language)
        bank = _with_points(bank, questions)
    blank = asked & (bank.a == 0)
    if pilot:
        design = _pilot_design(source, design, len(bank))
        if not giving.pilot:
            notice(f"{source}: no item has parameters, so this is a pilot, with no ability score")
    else:
        _check_reversals(source, bank, questions)
    if pilot or blank.any():
        bank = _with_placeholders(bank, blank | (pilot & ~bank.selectable), questions, float(pilot))
    giving = giving.model_copy(update={"pilot": pilot})
    return Exam(giving.name or DEMO, AdaptiveTest(bank, **design), giving, questions)


def _with_points(bank: Bank, questions: Mapping[str, Question]) -> Bank:
    """Where a category is an option, the question's key says which categories earn the point."""
    keyed = {name: own for name, own in questions.items() if own.options and own.keys}
    texts = [
        joined_points(tuple(int(LETTERS[n] in own.keys) for n in np.argsort(own.scores)))
        for own in keyed.values()
    ]
    rows = {name: row for row, name in enumerate(keyed)}
    return with_attributes(bank, {CATEGORY_POINTS: texts}, rows) if keyed else bank


def _check_reversals(source: str, bank: Bank, questions: Mapping[str, Question]) -> None:
    """Refuse a rating that is reversed twice, since its answers may then count the wrong way."""
    ids = [bank.id_of(item) for item in np.flatnonzero(bank.reverse_worded & ~takes_options(bank))]
    ratings = [item for item in ids if item in questions and questions[item].kind == "rating"]
    if twice := [item for item in ratings if questions[item].scores[0]]:
        raise InputError(
            f"{source}: {some(twice)}: a negative slope and reverse = yes would undo each other. "
            "If the parameters are for the options in the order shown, clear reverse. If they "
            "are for reversed scores, as from a pilot of this sheet, exclude those items"
        )


def _pilot_design(source: str, design: dict[str, Any], items: int) -> dict[str, Any]:
    """A pilot's design. By default, everyone gets every question in order."""
    select = design.get("select", "fixed")
    unfit = [name for name in _NEEDS_PARAMETERS if design.get(name)]
    unfit += [] if select in ("fixed", "random") else [f"select {select}"]
    if unfit:
        raise InputError(
            f"{source}: {' and '.join(unfit)} cannot work without item parameters. A pilot takes "
            "select fixed or random, and max_items; calibrate its responses to go adaptive"
        )
    return {"select": select, **({"max_items": items} if select == "random" else {}), **design}


def _with_placeholders(
    bank: Bank, blank: Flags, questions: Mapping[str, Question], slope: float
) -> Bank:
    """The bank with placeholder parameters for the `blank` items.

    The placeholders give each item the right number of categories. No reported score depends on
    them.
    """
    rows = [row[~np.isnan(row)] for row in bank.thresholds]
    models = bank.model_names
    for item in np.flatnonzero(blank).tolist():
        question = questions.get(bank.id_of(item))
        steps = (question.categories if question else bank.categories[item]) - 1
        rows[item], models[item] = np.arange(steps) - (steps - 1) / 2, "graded"
    a = np.where(blank, slope, bank.a)
    if (abilities := bank.abilities) and abilities.slopes is not None:
        placeholders = slope * abilities.directions[abilities.direction_of]
        a = np.where(blank[:, None], placeholders, abilities.slopes)
    c, d = np.where(blank, 0.0, bank.c), np.where(blank, 1.0, bank.d)
    return bank.replace(a=a, b=rows, c=c, d=d, model=models)
