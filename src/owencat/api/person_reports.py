"""Each person's own report, from results in any of the forms that owencat gives them in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from owencat.api.adaptive_test import AdaptiveTest
from owencat.cat.attempt import Attempt
from owencat.cat.design import Scoring
from owencat.cat.results import Result
from owencat.common.argument_types import FilePath, Frame, Keyed, Real
from owencat.common.display import for_json
from owencat.common.errors import InputError
from owencat.io.design import is_design
from owencat.io.output import atomic_path
from owencat.io.serving_settings import read_settings
from owencat.io.tables import TableOptions, is_path, read_table
from owencat.reports.page import check_report
from owencat.reports.person.documents import document, file_names, pages
from owencat.reports.person.reading import Results, is_same_scale, read_results, scoring_for
from owencat.reports.person.sittings import Report, history_of, matched
from owencat.studies.change import Changing
from owencat.studies.study import Study

Reported = FilePath | Frame | Study | Result | Attempt
REPORTING_OPTIONS = ("scale", "bands", "cuts")


def person_reports(
    results: Reported,
    path: FilePath | None = None,
    *,
    folder: FilePath | None = None,
    earlier: Reported | Sequence[Reported] | Keyed[str, Reported] = (),
    design: FilePath | Scoring | AdaptiveTest | None = None,
    title: str | None = None,
    note: str = "",
    name: str | None = None,
    scale: str | tuple[Real, Real] | None = None,
    bands: str | Keyed[str, Real] | None = None,
    cuts: str | Real | Sequence[Real] | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> dict[str, Path]:
    """Write one printable page for each person, with their result in plain words.

    It returns the file that holds each person's page, by their id.

    Args:
        results: a table as `--out` writes it, a `Study`, or one person's `Result` or `Attempt`.
        path: an HTML file to hold everyone's pages, for printing.
        folder: a folder to hold a file for each person, for sending. Give this, `path` or both.
        earlier: the results of earlier sittings, oldest first. People are matched by id. The pages
            call a sitting by its file's name, or by its key if this is a dict.
        design: a design file, a `Design` or an `AdaptiveTest`, for the scale, the bands, the cuts
            and any title. A study has its own.
        title: the heading of each page.
        note: a paragraph of your own to end each page, such as what to do next.
        name: the person's name, if the results are of one person.
        scale, bands, cuts: as in a design, whose own they replace.
        id_column: the column that names the people, if it is not headed as an id.
        sheet, encoding: as for `read_responses`.
    """
    if path is None and folder is None:
        raise InputError("say where to write: one file for everyone, or a folder with a file each")
    if path is not None:
        check_report(path)
    if design is None and isinstance(results, Study):
        design = results.design
    stated, own_title = _design(design)
    given = dict(zip(REPORTING_OPTIONS, (scale, bands, cuts), strict=True))
    stated |= {option: value for option, value in given.items() if value is not None}
    options = Changing.of({"scale": scale, "id_column": id_column})
    reading = TableOptions.of({"sheet": sheet, "encoding": encoding})
    current = _read(results, "results", options, reading)
    scoring, sittings = scoring_for(current, Scoring.of(stated)), current.sittings
    if name is not None:
        if len(sittings) > 1:
            raise InputError("name is for one person; give several people a column named name")
        sittings = [replace(sittings[0], name=name)]
    occasions = []
    for label, source in _labelled(earlier):
        past = _read(source, label, options, reading)
        if past.scale and not is_same_scale(past.scale, scoring.scale or past.scale):
            raise InputError(
                f"{past.source}: its scores are on another reporting scale. If its thetas are on "
                "the same scale as the results', say which to report on with --scale"
            )
        occasions.append(matched(sittings, past.sittings, past.source))
    title = title or own_title or "Test result"
    reports = [
        Report(sitting, scoring, title, history_of(sitting, list(filter(None, others))), note)
        for sitting, *others in zip(sittings, *occasions, strict=True)
    ]
    return _write(reports, path, folder)


def _design(design: object) -> tuple[dict[str, Any], str | None]:
    """What a design says about reporting, and its title."""
    title, options = None, dict[str, Any]()
    if isinstance(design, AdaptiveTest | Scoring):
        options = dict(design.design if isinstance(design, AdaptiveTest) else design)
    elif is_path(design) and is_design(str(design)):
        options, serving = read_settings(str(design))
        title = serving.get("title")
    elif design is not None:
        raise InputError("a design is a .toml file, a Design or an AdaptiveTest")
    return {key: options[key] for key in (*REPORTING_OPTIONS, "prior") if key in options}, title


def _labelled(earlier: Any) -> list[tuple[str, Any]]:
    if isinstance(earlier, Mapping):
        return [(str(label), source) for label, source in earlier.items()]
    sources = earlier if isinstance(earlier, list | tuple) else [earlier]
    return [
        (Path(source).stem if is_path(source) else f"Sitting {number}", source)
        for number, source in enumerate(sources, 1)
    ]


def _read(source: Any, label: str, options: Changing, reading: TableOptions) -> Results:
    if isinstance(source, Attempt):
        source = source.result
    if isinstance(source, Result):
        table = read_table(pl.DataFrame([{"id": 1, **for_json(source.columns())}]), subject=label)
        read = read_results(table, label, Changing(scale=options.scale))
        return read._replace(sittings=[replace(read.sittings[0], id=None)])
    if isinstance(source, Study):
        source = source.frame()
    table = read_table(source, sheet=reading.sheet, encoding=reading.encoding, subject=label)
    return read_results(table, label, options)


def _write(
    reports: list[Report], path: FilePath | None, folder: FilePath | None
) -> dict[str, Path]:
    parts, title, files = list(pages(reports)), reports[0].title, []
    if folder is not None:
        try:
            Path(folder).mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: this folder cannot be made: {error.strerror}") from None
        files = [Path(folder, name) for name in file_names(reports)]
    contents = [(file, [part]) for file, part in zip(files, parts, strict=False)]
    if path is not None:
        contents.append((Path(path), parts))
        files = files or [Path(path)] * len(parts)
    for file, own in contents:
        with atomic_path(file) as scratch:
            scratch.write_bytes(document(title, own))
    return {report.sitting.id or "": file for report, file in zip(reports, files, strict=True)}
