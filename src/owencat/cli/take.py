"""`owencat take`."""

from __future__ import annotations

import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from itertools import count
from typing import TYPE_CHECKING, Any

from owencat.cat.design import FUNCTIONS, Design
from owencat.cli.options import add_json, add_options, given
from owencat.cli.show import print_json, print_table, show
from owencat.common.errors import InputError, printable
from owencat.content.demo import DEMO
from owencat.content.marking import mark
from owencat.content.question import LETTERS, Content, Question
from owencat.io.banks import BankOptions
from owencat.io.serving_options import Giving

if TYPE_CHECKING:
    from owencat.api.exam import Exam
    from owencat.cat.attempt import Attempt, Item
    from owencat.cat.results import Step

_PIPED_TRIES = 5


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("test", metavar="TEST", nargs="?", help="a design file, or a bank")
    parser.add_argument("--demo", action="store_true", help="take the built-in arithmetic test")
    parser.add_argument("--design", metavar="FILE.toml", help="options from a file; flags win")
    parser.add_argument("--seed", type=int, metavar="…", help="settles every random choice")
    parser.add_argument("--trace", action="store_true", help="show the estimate at each step")
    add_json(parser)
    others = Giving.model_fields.keys() - {"minutes", "pilot", "media", "language"}
    add_options(parser, "giving the test", Giving, skip=others)
    add_options(parser, "the design", Design, skip=FUNCTIONS)
    add_options(parser, "reading the bank", BankOptions)


def run(args: Namespace) -> None:
    """Ask questions until the test stops, the time is up, or the input ends."""
    from owencat.api.exam import read_exam

    if args.demo == bool(args.test or args.design):
        raise InputError("name a design file or a bank, or give --demo")
    options = given(args, Design) | given(args, BankOptions) | given(args, Giving)
    if args.design and args.test:
        options["bank"] = args.test
    exam = read_exam(args.design or args.test or DEMO, **options)
    attempt = exam.test.start(seed=args.seed)
    _say(f"{exam.title}\n\n{exam.giving.instructions}".strip())
    if not exam.questions:
        _say("This bank has no questions to show. Give each item yourself, and type its score.")
    most = f"{'' if exam.test.design.fixed_length else 'at most '}{exam.most_items}"
    minutes = exam.giving.minutes
    deadline = time.monotonic() + 60 * (minutes or float("inf"))
    while (item := attempt.next_item()) is not None:
        left = f", {(deadline - time.monotonic()) / 60:.1f} minutes left" if minutes else ""
        _say(f"\nQuestion {len(attempt.path) + 1} of {most}{left}")
        score = _ask(item, exam.questions.get(item.id), exam.giving.language)
        if score is None or time.monotonic() > deadline:
            _say("\nThe test ends here." if score is None else "\nTime was up before that answer.")
            attempt.end()
        else:
            attempt.answer(item, score)
    _report(exam, attempt, args)


def _say(text: str, end: str = "\n") -> None:
    """Print part of the dialogue. It goes to stderr, so that stdout holds only the result."""
    print("\n".join(map(printable, text.splitlines())), end=end, file=sys.stderr, flush=True)


def _shown(content: Content) -> str:
    media = [f"[{m.kind} {m.source}: {m.description or 'open it'}]" for m in content.media]
    return " ".join(filter(None, [content.text, *media]))


def _ask(item: Item, question: Question | None, language: str | None) -> int | None:
    """Ask one item and return its score, or None if the input has ended.

    For an item without a question, the user types the score itself.
    """
    if question is None:
        _say(f"Give item {item.id}.")
    else:
        _say("\n\n".join(map(_shown, filter(None, [question.context, question.stem]))))
        for letter, option in zip(LETTERS, question.options, strict=False):
            _say(f"  {letter}  {_shown(option)}")
    # Piped input gets only a few tries, or a program that sent wrong answers would never stop.
    piped = not sys.stdin.isatty()
    # Restore Python's Ctrl-C handler. The one that polars installs would go on waiting for input.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for tries in count(1):
        _say("Your answer: " if question else f"Score, 0 to {item.categories - 1}: ", end="")
        line = sys.stdin.readline()
        if piped:
            _say(line.strip())
        if not line:
            break
        try:
            return mark(question, line, language).score if question else _typed_score(line, item)
        except InputError as error:
            if piped and tries == _PIPED_TRIES:
                raise InputError(f"{tries} lines in a row were no answer. {error}") from None
            _say(str(error))
    return None


def _typed_score(line: str, item: Item) -> int:
    scores = {str(score): score for score in range(item.categories)}
    if item.categories == 2:
        scores |= {"n": 0, "no": 0, "wrong": 0, "y": 1, "yes": 1, "right": 1}
    if (typed := line.strip().lower()) not in scores:
        top = item.categories - 1
        raise InputError("Type 1 for right or 0 for wrong." if top == 1 else f"Type 0 to {top}.")
    return scores[typed]


def _report(exam: Exam, attempt: Attempt, args: Namespace) -> None:
    from owencat.api.profiles import as_lists
    from owencat.cat.joint.results import profile_table

    steps, dimensions = attempt.trace, exam.test.bank.dimensions
    result: dict[str, Any]
    if exam.giving.pilot:
        answers = attempt.path[["item", "response"]].tolist()
        result = {"items": len(steps), "points": exam.points_of(answers)[0]}
        result |= exam.points_by_dimension(answers)
    else:
        result = {key: v for key, v in as_lists(attempt.result).items() if v is not None}
    if args.json:
        print_json(result)
        return
    if args.trace and steps and not exam.giving.pilot:
        _print_trace(exam, steps)
    if dimensions and exam.giving.pilot:
        rows = zip(
            dimensions, result["dimension_points"], result["dimension_possible"], strict=True
        )
        print_table("Result", ["ability", "points", "possible"], rows)
    elif dimensions:
        show([profile_table(attempt.result)])
    whole = {
        key: value for key, value in result.items() if not isinstance(value, list | tuple | dict)
    }
    print_table("The whole test" if dimensions else "Result", list(whole), [list(whole.values())])


def _print_trace(exam: Exam, steps: list[Step]) -> None:
    header: tuple[str, ...] = steps[0]._fields
    rows: list[tuple[object, ...]] = list(steps)
    if exam.test.bank.dimensions:
        header = (*header, "dimension")
        rows = [(*step, exam.dimension_of(step.item)) for step in steps]
    print_table("Step by step (Owen's running estimate)", header, rows, 4)
