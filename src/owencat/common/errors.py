"""The one error that bad input raises, and the one way to tell the user something."""

import difflib
import logging
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

FAULTS_SHOWN = 12
_CONTROL = re.compile("[\\x00-\\x1f\\x7f-\\x9f]")

logger = logging.getLogger("owencat")


class InputError(ValueError):
    """The user's input cannot be used. The message gives the place, the cause and the fix."""


def notice(message: str) -> None:
    """Tell the user something that does not stop the job. It goes to stderr, through logging."""
    logger.warning("%s", "\n".join(map(printable, message.split("\n"))))


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def refuse(subject: str, faults: Sequence[str], total: int | None = None) -> None:
    """Raise one error that lists the faults, if there are any.

    Give `total` when more faults were found than are described in `faults`.
    """
    if not faults:
        return
    total = total or len(faults)
    if total == 1:
        raise InputError(f"{subject}: {faults[0]}")
    lines = [f"  {fault}" for fault in faults[:FAULTS_SHOWN]]
    if total > len(lines):
        lines.append(f"  and {total - len(lines):,} more")
    raise InputError("\n".join([f"{subject}: {total:,} faults", *lines]))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Suggest the closest known name, for the end of a message. It is empty if none is close."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word[:200].casefold(), by_folded, n=1)
    return f" (did you mean {by_folded[close[0]]!r}?)" if close else ""


def some(names: Sequence[str], most: int = 6) -> str:
    """List the first few names for a message, and say how many more there are."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


@contextmanager
def without_notices() -> Iterator[None]:
    """Keep this thread's notices from the user, during work that is only a trial."""
    thread = threading.get_ident()

    def from_others(_: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    logger.addFilter(from_others)
    try:
        yield
    finally:
        logger.removeFilter(from_others)
