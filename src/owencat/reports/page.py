"""One self-contained HTML page: findings, then sections, then how to repeat it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from owencat.common.argument_types import FilePath
from owencat.common.display import Table, counted
from owencat.common.errors import InputError, printable
from owencat.io.output import atomic_path, check_destination
from owencat.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDEST_HALF = 5  # A figure that is wider than this many inches gets a row to itself.


def check_report(path: FilePath) -> None:
    """Refuse, before a long run, a report that could not be written at its end."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    check_destination(path)


def _setting(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"rows", "fingerprint"}:
        return f"{counted(value['rows'], 'row')}, fingerprint {value['fingerprint']}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Page:
    """A report, which is built in reading order. All text is escaped, and it runs no script."""

    def __init__(self, title: str, findings: Iterable[str] = ()) -> None:
        self.title = title
        self.findings = list(findings)
        """A few plain sentences, shown first."""
        self._sections: list[dict[str, Any]] = []

    def section(self, heading: str, text: str = "") -> None:
        """Start a section. Whatever is added next goes into it."""
        self._sections.append({"heading": heading, "text": text, "blocks": []})

    def _add(self, kind: str, **block: Any) -> None:
        self._sections[-1]["blocks"].append({"kind": kind, **block})

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._add("text", text=text)

    def table(self, table: Table, half: bool = False) -> None:
        """Add a table, unless it has no rows. With `half`, it can sit beside a plot."""
        if table.rows:
            self._add("table", html=table._repr_html_(), half=half)

    def figure(self, figure: Figure, caption: str) -> None:
        """Add a plot. Those of `style.HALF` size sit two to a row."""
        from owencat.reports.style import svg

        wide = figure.get_figwidth() > _WIDEST_HALF
        self._add("figure", svg=svg(figure), caption=caption, wide=wide)

    def how_to_repeat(self, facts: Mapping[str, Any], command: str = "") -> None:
        """Add the last section, with the version, settings and command that repeat the result."""
        self.section("To repeat this")
        rows = [
            (name, _setting(value))
            for name, value in {"owencat version": __version__, **facts}.items()
        ]
        if command:
            self._add("command", text=command)
        self.table(Table("", None, rows))

    def html(self) -> str:
        """Render the whole document."""
        from jinja2 import Environment

        def shown(value: Any) -> Any:
            return printable(value) if type(value) is str else value

        environment = Environment(
            autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=shown
        )
        template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
        return template.render(title=self.title, findings=self.findings, sections=self._sections)

    def write(self, path: FilePath) -> None:
        """Write the page. If that fails, no partial file is left."""
        check_report(path)
        with atomic_path(path) as scratch:
            scratch.write_text(self.html(), encoding="utf-8", errors="replace")
