"""Helpers for the commands that can write an HTML report."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from typing import Any

from owencat.cli.show import say_written
from owencat.io.overwriting import Output

_POSITIONAL = ("bank", "banks", "responses")
_WITHOUT_EFFECT_ON_RESULTS = ("out", "trace", "report", "json", "cluster", "threads")


def add_report(parser: ArgumentParser | Any) -> None:
    """Add the --report flag."""
    parser.add_argument(
        "--report", type=Output, metavar="FILE.html", help="a page of findings and plots"
    )


def check_report(args: Namespace) -> None:
    """Refuse a report that could not be written, before the work is done."""
    if getattr(args, "report", None) is not None:
        from owencat.reports import page

        page.check_report(args.report)


def command_line(name: str, args: Namespace, **overrides: Any) -> str:
    """The command line that repeats this run.

    `overrides` replaces arguments, for example with a seed that was drawn during the run. A value
    of None leaves the argument out.
    """
    words, flags = ["owencat", *name.split()], []
    for key, value in (vars(args) | overrides).items():
        flag = key.replace("_", "-")
        if key in _WITHOUT_EFFECT_ON_RESULTS or value is None or callable(value):
            continue
        if key == "key" and not os.path.exists(value):
            # Reports get shared, so they must not reveal the answer key.
            value = "KEY"
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
            continue
        for text in map(str, value if isinstance(value, list) else [value]):
            if key in _POSITIONAL:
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
