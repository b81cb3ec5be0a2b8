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
from owencat.server.access import check_bearer
from owencat.server.bodies import STORABLE
from owencat.server.database import Database
from owencat.server.examinees import Id
from owencat.server.exports import result_columns, write_export
from owencat.server.options import EXPORTS, Selecting
from owencat.server.records import Records, is_over, stem_of
from owencat.server.schema import attempts, roster, tests, versions
from owencat.server.sitting import Row

Part = StrEnum("Part", list(EXPORTS))  # type: ignore[misc]
Text = Annotated[str, Query(pattern=STORABLE)]
PAGE = 100
MOST_ITEMS_LISTED = 1000
_NO_ONE = "This test has no one with that id."


def _selecting(
    version: int | None = None, finished: bool = False, without: Text = "", new_keys: bool = False
) -> Selecting:
    asked = {"version": version, "finished": finished, "new_keys": new_keys}
    return Selecting.of(asked | {"without": without or ()})


Selected = Annotated[Selecting, Depends(_selecting)]


def admin_routes(database: Database, served: Collection[str], secret: str) -> APIRouter:
    """The secret is checked by the router, so no route can be added without it."""

    def signed_in(request: Request) -> None:
        check_bearer(request.headers.get("authorization"), secret, "admin secret")

    guards = [Depends(HTTPBearer(auto_error=False)), Depends(signed_in)]
    router = APIRouter(prefix="/api/admin", dependencies=guards, tags=["admin"])

    @contextmanager
    def opened(test: str, selecting: Selecting) -> Iterator[Records]:
        with database.reading() as connection:
            if connection.scalar(select(tests.c.name).filter_by(name=test)) is None:
                raise HTTPException(404, "There is no such test.")
            yield Records(database, connection, test, selecting)

    @router.get("/tests")
    def overview() -> list[Row]:
        """Every test in the database, those being served first, and how many have sat it."""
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
                    "roster": bool(exam.giving.roster),
                    "max_exposure": exam.test.design.max_exposure,
                }
            )
        return found

    @router.get("/tests/{test}/attempts")
    def listing(
        test: Id,
        selecting: Selected,
        find: Text = "",
        before: Annotated[int, Query(ge=1, lt=2**31)] = 2**31 - 1,
    ) -> Row:
        """The newest attempts, with scores so far. Pass `next` as `before` for older ones."""
        named = [c.icontains(find, autoescape=True) for c in (attempts.c.person, attempts.c.name)]
        with opened(test, selecting) as records:
            sittings = records.sittings(
                attempts.c.number < before, or_(*named), limit=PAGE + 1, newest_first=True
            )
            return {
                "columns": result_columns(records),
                "attempts": records.results(sittings[:PAGE]),
                "next": sittings[PAGE - 1].row["number"] if len(sittings) > PAGE else None,
            }

    @router.get("/tests/{test}/person")
    def path(test: Id, id: Text) -> Row:
        """One person's result, and each step to it."""
        with opened(test, Selecting()) as records:
            sittings = records.sittings(attempts.c.person == id, limit=1)
            if not sittings:
                raise HTTPException(404, _NO_ONE)
            exam, steps = sittings[0].exam, records.steps(sittings)
            for step in steps:
                question = exam.questions.get(step["item"])
                step["stem"] = stem_of(exam, step["item"])
                if question and question.options and step["given"]:
                    step["given"] += f": {question.options[LETTERS.index(step['given'])].text}"
            return records.results(sittings)[0] | {"steps": steps}

    @router.delete("/tests/{test}/person", status_code=204)
    def erase(test: Id, id: Text) -> None:
        """Delete a person's attempt, answers and roster entry. Exposure counts stay."""
        with database.writing() as connection:
            deleted = [
                connection.execute(table.delete().filter_by(test=test, person=id)).rowcount
                for table in (attempts, roster)
            ]
        if not any(deleted):
            raise HTTPException(404, _NO_ONE)
        database.forget_deleted()

    @router.get("/tests/{test}/items")
    def items(test: Id, selecting: Selected) -> list[Row]:
        """The exposure of the thousand items shown most."""
        with opened(test, selecting) as records:
            return records.exposure(MOST_ITEMS_LISTED)

    @router.get("/tests/{test}/export/{part}", response_class=Response)
    def export(
        test: Id,
        part: Part,
        selecting: Selected,
        format: Literal["csv", "xlsx", "parquet", "json"] = "csv",
    ) -> Response:
        """The files of `owencat export`."""
        name = "design.toml" if part == "design" else f"{part}.{format}"
        with tempfile.TemporaryDirectory() as folder, opened(test, selecting) as records:
            write_export(records, part, Path(folder, name))
            content = Path(folder, name).read_bytes()
        saved_as = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(content, headers=saved_as, media_type="application/octet-stream")

    return router
