"""Group commit: requests that arrive while the disk is busy share the next transaction."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from fastapi import HTTPException
from sqlalchemy.exc import IntegrityError, InterfaceError, OperationalError, TimeoutError

from owencat.server.batch import Batch, Request
from owencat.server.database import Database
from owencat.server.exposure import Counts
from owencat.server.sitting import Row

OUTAGES = (OperationalError, InterfaceError, TimeoutError)
_LARGEST_BATCH = 250
_LONGEST_QUEUE = 10_000
# A transaction costs as much as several answers, so under load it pays to let a few gather.
_SHORTEST_CYCLE = 0.005


class Desk:
    """Every request about an attempt waits here until its outcome is durable."""

    def __init__(self, database: Database, served: Mapping[str, int]) -> None:
        self._database, self._served = database, served
        self._counts = Counts(database)
        self._waiting: list[tuple[Request, asyncio.Future[Row]]] = []
        self._writer = ThreadPoolExecutor(1, "owencat-writer")
        self._draining: asyncio.Task[None] | None = None

    def submit(self, request: Request) -> asyncio.Future[Row]:
        """The attempt's state after the request, once that is on disk."""
        if len(self._waiting) >= _LONGEST_QUEUE:
            raise HTTPException(503, "The server is too busy. Try again.", {"Retry-After": "2"})
        outcome: asyncio.Future[Row] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, outcome))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return outcome

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            began = time.monotonic()
            taken, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
            requests = [request for request, _ in taken]
            outcomes = await loop.run_in_executor(self._writer, self._commit, requests)
            for (_, future), outcome in zip(taken, outcomes, strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
            if self._waiting:
                await asyncio.sleep(began + _SHORTEST_CYCLE - time.monotonic())

    def _commit(self, requests: Sequence[Request], again: bool = True) -> list[Row | Exception]:
        try:
            with self._database.writing() as connection:
                batch = Batch(self._database, connection, self._served, self._counts)
                return [*batch.run(requests)]
        except Exception as error:
            self._counts.forget()
            # Another worker may have begun the same person's attempt; and one request that
            # cannot be stored must not take the others down with it.
            worth_it = len(requests) > 1 or isinstance(error, IntegrityError)
            if again and worth_it and not isinstance(error, OUTAGES):
                return [self._commit([request], again=False)[0] for request in requests]
            return [error] * len(requests)
