"""Keep a command from writing over a file that it reads, or writing one file twice.

The command line names its outputs once, before anything runs. Whatever opens an input calls
`check_input`, so that no command has to list what its options may lead it to read.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from owencat.common.errors import InputError

_OUTPUTS: ContextVar[tuple[str, ...]] = ContextVar("outputs", default=())


class Output(str):
    """The `type` of each flag that names a file to write."""


def _same_file(one: str | os.PathLike[str], other: str) -> bool:
    """Compare files by identity, which sees through links and disks that ignore letter case."""
    try:
        return os.path.samefile(one, other)
    except (OSError, ValueError):
        return False


@contextmanager
def declared_outputs(outputs: Iterable[str]) -> Iterator[None]:
    """Declare the files that will be written, so that none can be read within the block."""
    paths = tuple(outputs)
    # Files that are not there yet have only names, and many disks ignore their letter case.
    places = [os.path.realpath(path).casefold() for path in paths]
    for number, path in enumerate(paths):
        if not path:
            raise InputError("the name of a file to write is empty")
        if places[number] in places[:number]:
            raise InputError(f"{path}: this would overwrite another output; give each its own name")
    token = _OUTPUTS.set(paths)
    try:
        yield
    finally:
        _OUTPUTS.reset(token)


def check_input(path: str | os.PathLike[str]) -> None:
    """Refuse to go on if this file is also to be written."""
    if "\0" in os.fspath(path):
        raise InputError(f"{os.fspath(path)!r:.80} is no file's name")
    for output in _OUTPUTS.get():
        if _same_file(path, output):
            raise InputError(f"{output}: this would overwrite an input; write to another name")
