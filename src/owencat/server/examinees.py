"""The routes that examinees and platforms use."""

import time
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Path, Request, Response
from pydantic_core import to_json
from sqlalchemy import select

from owencat.server import batch
from owencat.server.access import Allowance, check_bearer
from owencat.server.bodies import STORABLE, AnswerBody, Cover, Entry, Passage, StartBody, State
from owencat.server.database import Database
from owencat.server.group_commit import Desk
from owencat.server.markup import to_html
from owencat.server.schema import attempts, media

Id = Annotated[str, Path(pattern=STORABLE)]
_STATE: dict[str, Any] = {
    "response_model": State,
    "openapi_extra": {"security": [{}, {"HTTPBearer": []}]},
}


def add_examinee_routes(
    app: FastAPI, database: Database, served: Mapping[str, int], api_key: str | None, starts: int
) -> None:
    """`served` has the version that new attempts of each test get."""
    desk, entries = Desk(database, served), Allowance(starts, 3600)
    covers = {name: _cover(database, name, version) for name, version in served.items()}

    def is_trusted(request: Request, needed: bool = False) -> bool:
        """A proxy's own Basic sign-in is none of our business."""
        header = request.headers.get("authorization", "")
        if needed or header[:7].lower() == "bearer ":
            check_bearer(header, api_key, "API key")
            return True
        return False

    async def decided(target: str, body: StartBody | AnswerBody | None, trusted: bool) -> Response:
        state = await desk.submit(batch.Request(target, body, trusted, time.time()))
        return Response(to_json(state), media_type="application/json")

    @app.post("/api/attempts/{id}/answers", **_STATE)
    async def answer(id: Id, body: AnswerBody, request: Request) -> Response:
        """Answer the current item. A 200 means that it is on disk; a repeat counts once."""
        return await decided(id, body, is_trusted(request, body.score is not None))

    @app.get("/api/attempts/{id}", **_STATE)
    async def look(id: Id, request: Request) -> Response:
        """Where an attempt stands."""
        return await decided(id, None, is_trusted(request))

    @app.post("/api/tests/{test}/attempts", **_STATE)
    async def start(test: str, request: Request, body: StartBody | None = None) -> Response:
        """Start an attempt. A code that has started one leads back to it, until it is over."""
        await cover(test)
        body = body or StartBody()
        trusted = is_trusted(
            request, bool(body.person or body.prior or body.seen) or body.earlier is not None
        )
        if not trusted:
            entries.spend(request.scope)
        return await decided(test, body, trusted)

    @app.get("/api/tests")
    async def tests() -> list[Cover]:
        """The tests that are being served."""
        return list(covers.values())

    @app.get("/api/tests/{test}")
    async def cover(test: str) -> Cover:
        """A test's title, instructions and way in."""
        if test not in covers:
            raise HTTPException(404, "There is no such test here. Check the address.")
        return covers[test]

    @app.get("/api/attempts/{id}/media/{digest}", response_class=Response)
    def show(id: Id, digest: Id) -> Response:
        """An image or a recording of the current item."""
        with database.reading() as connection:
            row = connection.execute(select(attempts).filter_by(id=id)).first()
            question = row and database.exam(row.test, row.version).questions.get(row.item)
            shown = question.contents if question else []
            if not any(m.source == digest for content in shown for m in content.media):
                raise HTTPException(404, "The current item has no such file.")
            file = connection.execute(select(media).filter_by(digest=digest)).one()
        # An SVG opened by itself is a document, which could hold a script.
        sandbox = {"Content-Security-Policy": "sandbox"}
        return Response(file.content, headers=sandbox, media_type=file.type)

    @app.get("/api/health")
    def health() -> dict[str, str]:
        """200 while the database answers, and otherwise 503."""
        with database.reading() as connection:
            connection.execute(select(attempts.c.number).limit(1)).all()
        return {"status": "ok"}


def _cover(database: Database, name: str, version: int) -> Cover:
    exam = database.exam(name, version)
    giving = exam.giving
    entry: Entry = "code" if giving.roster else "name" if giving.ask_name else "open"
    return Cover(
        name=name,
        title=exam.title,
        instructions=Passage(
            text=giving.instructions, html=to_html(giving.instructions, giving.markdown)
        ),
        language=giving.language,
        entry=entry if exam.questions else "key",
        most_items=exam.most_items,
        fixed_length=exam.test.design.fixed_length,
        minutes=giving.minutes,
    )
