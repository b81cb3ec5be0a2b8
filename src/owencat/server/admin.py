"""The routes that need the admin secret."""

import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.security import HTTPBearer
from sqlalchemy import func, or_, select

from owencat.content.question import LETTERS
from owencat.server.ability_tables import ability_paths, ability_summary, measures_of
from owencat.server.access import check_bearer
from owencat.server.bodies import WITHOUT_NUL
from owencat.server.database import Database
from owencat.server.examinees import Id
from owencat.server.exports import result_columns, write_export
from owencat.server.options import EXPORTS, ExportOptions
from owencat.server.person_reports import as_html, as_zip, reports_of
from owencat.server.records import Records, is_over, stem_of
from owencat.server.schema import attempts, roster, tests, versions
from owencat.server.stored_attempt import Row

Part = StrEnum("Part", list(EXPORTS))  # type: ignore[misc]
Text = Annotated[str, Query(pattern=WITHOUT_NUL)]
PAGE = 100
MOST_ITEMS_LISTED = 1000
_NO_SUCH_PERSON = "This test has no one with that id."


def _export_options(
    version: int | None = None, finished: bool = False, without: Text = "", new_keys: bool = False
) -> ExportOptions:
    asked = {"version": version, "finished": finished, "new_keys": new_keys}
    return ExportOptions.of(asked | {"without": without or ()})


ExportQuery = Annotated[ExportOptions, Depends(_export_options)]


def _download(content: bytes, name: str) -> Response:
    saved_as = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=saved_as, media_type="application/octet-stream")


def admin_routes(database: Database, served: Collection[str], secret: str) -> APIRouter:
    """The admin routes. The router itself checks the secret, so a new route cannot omit it."""

    def signed_in(request: Request) -> None:
        check_bearer(request.headers.get("authorization"), secret, "admin secret")

    checks = [Depends(HTTPBearer(auto_error=False)), Depends(signed_in)]
    router = APIRouter(prefix="/api/admin", dependencies=checks, tags=["admin"])

    @contextmanager
    def open_records(test: str, options: ExportOptions) -> Iterator[Records]:
        with database.reading() as connection:
            if connection.scalar(select(tests.c.name).filter_by(name=test)) is None:
                raise HTTPException(404, "There is no such test.")
            yield Records(database, connection, test, options)

    @router.get("/tests")
    def overview() -> list[Row]:
        """Every test in the database with its counts of attempts. Those being served come first."""
        over = func.count().filter(is_over(time.time()))
        query = select(attempts.c.test, func.count(), over).group_by(attempts.c.test)
        with database.reading() as connection:
            counts = {test: pair for test, *pair in connection.execute(query)}
            stored = connection.execute(select(tests).order_by(tests.c.name)).all()
            numbers = connection.execute(select(versions.c.test, versions.c.number)).all()
        found = []
        for row in sorted(stored, key=lambda row: row.name not in served):
            exam = database.exam(row.name, row.version)
            started, finished = counts.get(row.name, (0, 0))
            found.append(
                {
                    **{"name": row.name, "title": exam.title, "version": row.version},
                    **{"started": started, "finished": finished, "pilot": exam.giving.pilot},
                    "versions": sorted(number for test, number in numbers if test == row.name),
                    "served": row.name in served,
                    "has_questions": bool(exam.questions),
                    "dimensions": exam.test.bank.dimensions,
                    "roster": bool(exam.giving.roster),
                    "max_exposure": exam.test.design.max_exposure,
                }
            )
        return found

    @router.get("/tests/{test}/attempts")
    def list_attempts(
        test: Id,
        options: ExportQuery,
        find: Text = "",
        before: Annotated[int, Query(ge=1, lt=2**31)] = 2**31 - 1,
    ) -> Row:
        """The newest attempts, with scores so far. Pass `next` as `before` for older ones."""
        named = [c.icontains(find, autoescape=True) for c in (attempts.c.person, attempts.c.name)]
        with open_records(test, options) as records:
            found = records.find_attempts(
                attempts.c.number < before, or_(*named), limit=PAGE + 1, newest_first=True
            )
            return {
                "columns": list(result_columns(records)),
                "abilities": measures_of(records),
                "attempts": records.results(found[:PAGE]),
                "next": found[PAGE - 1].row["number"] if len(found) > PAGE else None,
            }

    @router.get("/tests/{test}/person")
    def person(test: Id, id: Text) -> Row:
        """One person's result, and each step of their test."""
        with open_records(test, ExportOptions()) as records:
            found = records.find_attempts(attempts.c.person == id, limit=1)
            if not found:
                raise HTTPException(404, _NO_SUCH_PERSON)
            exam, steps = found[0].exam, records.steps(found)
            for step in steps:
                question = exam.questions.get(step["item"])
                step["stem"] = stem_of(exam, step["item"])
                if question and question.options and step["given"]:
                    step["given"] += f": {question.options[LETTERS.index(step['given'])].text}"
            reply = records.results(found)[0] | {"steps": steps}
            if exam.test.bank.dimensions:
                reply |= {"profile": found[0].score(), "paths": ability_paths(found[0], steps)}
            return reply

    @router.delete("/tests/{test}/person", status_code=204)
    def delete_person(test: Id, id: Text) -> None:
        """Delete a person's attempt, answers and roster entry. Exposure counts stay."""
        with database.writing() as connection:
            deleted = [
                connection.execute(table.delete().filter_by(test=test, person=id)).rowcount
                for table in (attempts, roster)
            ]
        if not any(deleted):
            raise HTTPException(404, _NO_SUCH_PERSON)
        database.purge_deleted_rows()

    @router.get("/tests/{test}/abilities")
    def abilities(test: Id, options: ExportQuery) -> list[Row]:
        """With several abilities: how those who have finished did on each, and on any composite."""
        with open_records(test, options) as records:
            return ability_summary(records)

    @router.get("/tests/{test}/items")
    def items(test: Id, options: ExportQuery) -> list[Row]:
        """The exposure of the thousand items shown most."""
        with open_records(test, options) as records:
            return records.exposure(MOST_ITEMS_LISTED)

    @router.get("/tests/{test}/export/{part}", response_class=Response)
    def export(
        test: Id,
        part: Part,
        options: ExportQuery,
        format: Literal["csv", "xlsx", "parquet", "json"] = "csv",
    ) -> Response:
        """The files of `owencat export`."""
        name = "design.toml" if part == "design" else f"{part}.{format}"
        with tempfile.TemporaryDirectory() as folder, open_records(test, options) as records:
            write_export(records, part, Path(folder, name))
            content = Path(folder, name).read_bytes()
        return _download(content, name)

    @router.get("/tests/{test}/reports", response_class=Response)
    def reports(
        test: Id,
        options: ExportQuery,
        id: Annotated[str | None, Query(pattern=WITHOUT_NUL)] = None,
        earlier: Text = "",
        format: Literal["html", "zip"] = "html",
    ) -> Response:
        """Everyone's own printable page, or one person's. A zip has a file for each person.

        `earlier` names the tests that were earlier sittings of this one, with commas between them.
        """
        with open_records(test, options) as records:
            others = [
                Records(database, records.connection, name, ExportOptions(finished=True))
                for name in dict.fromkeys(earlier.split(","))
                if name not in ("", test)
            ]
            found = reports_of(records, others, id)
        if not found:
            raise HTTPException(404, "There is no attempt to report on. A pilot's have no score.")
        return _download((as_zip if format == "zip" else as_html)(found), f"reports.{format}")

    return router
