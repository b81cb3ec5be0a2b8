"""Find the command, run it, and report any failure in one message."""

import io
import logging
import os
import shlex
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from owencat.common.errors import InputError, did_you_mean, logger, notice
from owencat.io.overwriting import Output, declared_outputs
from owencat.version import __version__

# Each is a module of this package with `configure(parser)` and `run(args)`. Only the one that
# is asked for is imported, which keeps --help quick.
COMMANDS = {
    "demo": "see one adaptive test, and how many items adaptivity saves",
    "simulate": "test simulated people, to see how well a bank and a design measure",
    "replay": "tailor tests from answers already collected",
    "score": "score every answer given",
    "change": "compare two sittings, to see whose score has reliably changed",
    "calibrate": "estimate a bank from responses, and see how well it fits",
    "link": "put one bank on another's scale",
    "compare": "hold designs or banks against each other, and against the fixed form",
    "reproduce": "set the figures of Urry and of Vale & Weiss beside ours",
    "bank": "check, convert or generate a bank, or make a short form and its scoring table",
    "take": "take one test in the terminal",
    "serve": "give tests live, in the browser and through an HTTP API",
    "export": "write the results and responses of a served test",
    "report": "write each person's own result as one printable page",
}
_EXTRAS = {
    "server": "fastapi starlette uvicorn sqlalchemy alembic markdown_it nh3 quickjs",
    "postgres": "psycopg",
    "cluster": "dask distributed",
}


class _Parser(ArgumentParser):
    """A parser that raises InputError for a mistyped command line. Subcommands inherit it."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        # Only the subcommand knows which flags the user may have meant.
        found, unknown = super().parse_known_args(args, namespace)
        for flag in (word.partition("=")[0] for word in unknown if word.startswith("-")):
            self.error(f"{flag} is not an option{did_you_mean(flag, self._option_string_actions)}")
        if unknown:
            self.error(f"{unknown[0]!r} is one word too many; quote a name that has spaces")
        return found, unknown


def _parser(wanted: str | None) -> ArgumentParser:
    parser = _Parser(
        prog="owencat",
        description="Computerized adaptive testing. Start with: owencat demo",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"owencat {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            allow_abbrev=False,
        )
        if name == wanted:
            module = import_module(f"owencat.cli.{name}")
            command.set_defaults(run=module.run)
            module.configure(command)
            command.usage = _short_usage(command)
    return parser


def _short_usage(command: ArgumentParser) -> str:
    """A usage line without the flags, since dozens of them would bury an error message."""
    names = [
        f"[{action.metavar}]" if action.nargs == "?" else str(action.metavar or action.dest.upper())
        for action in command._actions
        if not action.option_strings
    ]
    return " ".join(["%(prog)s", *names, "[options]"])


def _joined_negatives(words: Sequence[str]) -> list[str]:
    """Join `--prior -1,2` into `--prior=-1,2`, or argparse would read the value as a flag."""
    joined: list[str] = []
    for word in words:
        negative = word[:1] == "-" and word[1:2] in set("0123456789.")
        if negative and joined and joined[-1].startswith("--") and "=" not in joined[-1]:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _run(words: Sequence[str]) -> int:
    name = words[0] if words else None
    if name and name not in COMMANDS and not name.startswith("-"):
        hint = did_you_mean(name, COMMANDS)
        raise InputError(f"{name!r} is not a command{hint}. See owencat --help")
    parser = _parser(name)
    args = parser.parse_args(_joined_negatives(words))
    if "run" not in args:
        parser.print_help()
        return 0
    with declared_outputs(value for value in vars(args).values() if isinstance(value, Output)):
        status: int | None = args.run(args)
    sys.stdout.flush()
    return status or 0


class _Notices(logging.Handler):
    """Prints each notice once. It looks up stderr each time, as a progress bar may replace it."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        # A command may build several tests on one bank, each with the same remark.
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            print(message, file=sys.stderr)


def main(words: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal can show every item id.
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = _Notices()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        return _run(sys.argv[1:] if words is None else words)
    except InputError as error:
        notice(f"owencat: {error}")
        return 2
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        extra = next((name for name, needs in _EXTRAS.items() if module in needs.split()), None)
        if extra is None:
            raise
        # pip sees that owencat is installed, whatever its source, and adds only the missing
        # packages.
        command = f'{shlex.quote(sys.executable)} -m pip install "owencat[{extra}]"'
        notice(f"owencat: this needs the {extra} extra. Install it with: {command}")
        return 2
    except KeyboardInterrupt:
        notice("owencat: interrupted")
        return 130
    except BrokenPipeError:  # The reader has closed the pipe, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
