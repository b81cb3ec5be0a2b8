"""Tables, sentences and progress in the terminal."""

import json
import os
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.cells import cell_len

from owencat.common.display import Table, figure
from owencat.common.errors import notice, printable

_GAP = 3
_LONGEST_UNBROKEN = 30
_PIPED_WIDTH = 1000


def say(text: str) -> None:
    """Print a line. If the reader has closed the pipe, carry on so that files get written."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_json(summary: Any) -> None:
    """Print the summary to stdout as JSON."""
    say(json.dumps(summary, indent=2, allow_nan=False))


def say_written(args: Namespace, *paths: str | None) -> None:
    """Say which files were written. Under --json, this goes to stderr to keep stdout clean."""
    if written := ", ".join(filter(None, paths)):
        if getattr(args, "json", False):
            notice(f"Wrote {written}")
        else:
            say(f"\nWrote {printable(written)}")


def show(tables: Iterable[Table], findings: Sequence[str] = ()) -> None:
    """Print the tables with their notes, and then the findings."""
    for table in tables:
        if table.rows:
            print_table(table.title, table.header, table.rows, table.digits)
            if table.note:
                _print_prose(f" {table.note}")
    if findings:
        say("")
    for finding in findings:
        _print_prose(finding)


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH


def _print_prose(text: str) -> None:
    say(textwrap.fill(printable(text), _width(), subsequent_indent="  ", break_on_hyphens=False))


def print_table(
    title: str, header: Sequence[str] | None, rows: Iterable[Sequence[Any]], digits: int = 3
) -> None:
    """Print a table with numbers aligned right and text left. No cell is read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    columns = list(zip(*rows, strict=True)) or [()] * len(header or ())
    names = [printable(name) for name in header or [""] * len(columns)]
    cells = [[printable(figure(cell, digits)) for cell in column] for column in columns]
    longest = [max(map(cell_len, column), default=0) for column in cells]
    # Find each column's least width. Headings and long texts may wrap, but numbers may not.
    least = [
        max([min(width, _LONGEST_UNBROKEN), *map(cell_len, name.split())])
        for name, width in zip(names, longest, strict=True)
    ]
    console = Console(width=_width())

    def draw(content: Text | Grid) -> None:
        with console.capture() as captured:
            console.print(content)
        say("\n".join(map(str.rstrip, captured.get().splitlines())))

    draw(Text(f"\n{printable(title)}", style="bold"))
    for number, block in enumerate(_column_groups(least, console.width)):
        grid = Grid(box=box.SIMPLE_HEAD, show_header=header is not None, show_edge=False)
        fits_unwrapped = (
            sum(max(longest[n], cell_len(names[n])) + _GAP for n in block) <= console.width
        )
        for n in block:
            words = header is None or any(isinstance(cell, str) for cell in columns[n])
            grid.add_column(
                Text(names[n]),
                justify="left" if words else "right",
                overflow="fold",
                width=None if fits_unwrapped or longest[n] > least[n] else least[n],
            )
        for row in zip(*(cells[n] for n in block), strict=True):
            grid.add_row(*map(Text, row))
        if number:
            say("")
        draw(grid)


def _column_groups(widths: Sequence[int], room: int) -> list[list[int]]:
    """Split the columns into groups that fit the width. Each group repeats the first column."""
    blocks = [[0]]
    for column in range(1, len(widths)):
        if len(blocks[-1]) > 1 and sum(widths[n] + _GAP for n in [*blocks[-1], column]) > room:
            blocks.append([0])
        blocks[-1].append(column)
    return blocks


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar if stderr is a terminal. Yields a function that advances the bar."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
