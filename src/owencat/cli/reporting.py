"""What the commands that write a report share."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from typing import Any

from owencat.cli.show import say_written
from owencat.io.overwriting import Output

_NAMED = ("bank", "banks", "responses")
_NO_BEARING = ("out", "trace", "report", "json", "cluster", "threads")


def add_report(parser: ArgumentParser | Any) -> None:
    """The --report flag."""
    parser.add_argument(
        "--report", type=Output, metavar="FILE.html", help="a page of findings and plots"
    )


def check_report(args: Namespace) -> None:
    """Refuse a report that could not be written, before the work is done."""
    if getattr(args, "report", None) is not None:
        from owencat.reports import page

        page.check_report(args.report)


def command_of(name: str, args: Namespace, **settled: Any) -> str:
    """The command as it could be typed again, with what was settled as it ran."""
    words, flags = ["owencat", *name.split()], []
    for key, value in (vars(args) | settled).items():
        flag = key.replace("_", "-")
        if key in _NO_BEARING or value is None or callable(value):
            continue
        if key == "key" and not os.path.exists(value):
            value = "KEY"  # A report is handed on, and the right answers must not go with it.
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
            continue
        for text in map(str, value if isinstance(value, list) else [value]):
            if key in _NAMED:
                words.append(text)
            else:
                flags += [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]
    return shlex.join(words + flags)


def write_report(args: Namespace, result: Any, **details: Any) -> None:
    """Write the report if one was asked for, and say where."""
    if args.report:
        from owencat.reports.report import report

        report(result, args.report, **details)
        say_written(args, args.report)
