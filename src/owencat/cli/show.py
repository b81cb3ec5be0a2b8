"""Tables and progress in the terminal."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from owencat.core.errors import printable


def figure(value: Any, digits: int = 3) -> str:
    """A value as a table shows it."""
    if value is None:
        return "–"
    if isinstance(value, float):
        return f"{value:z,.{digits}f}"
    return f"{value:,}" if type(value) is int else str(value)


def percent(share: float | None) -> str:
    """A share as a percentage."""
    return "–" if share is None else f"{share:.1%}"


def print_json(summary: Any) -> None:
    """The summary alone on stdout."""
    print(json.dumps(summary, indent=2, allow_nan=False))


def print_table(
    title: str, header: Sequence[str] | None, rows: Iterable[Sequence[Any]], digits: int = 3
) -> None:
    """Numbers go to the right and words to the left. No cell is read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_header=header is not None, show_edge=False)
    for place, name in enumerate(header or [""] * len(rows[0])):
        words = header is None or any(isinstance(row[place], str) for row in rows)
        table.add_column(
            Text(printable(name)), justify="left" if words else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(figure(cell, digits))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 160)
    console.print(Text(f"\n{printable(title)}", style="bold"))
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar on stderr, if that is a terminal. Call what it yields with each amount done."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
