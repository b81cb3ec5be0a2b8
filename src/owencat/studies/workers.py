"""Where tasks run: here, on a thread pool, on the caller's executor, or on a Dask cluster."""

import pickle
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from threading import Event
from typing import Any

from owencat.cat.engine import Scorer
from owencat.common.errors import InputError, logger
from owencat.common.threads import usable_cores
from owencat.studies.tasks import Done, Task, perform

_TASKS_PER_PARCEL = 4  # Sending work elsewhere costs more, so it goes in larger pieces.
_PARCELS_IN_FLIGHT = 64


class _Shipped:
    """An engine in transit. A worker builds it once, and knows it again by its token."""

    def __init__(self, engine: Scorer, dumps: Callable[[object], bytes]) -> None:
        self.token = uuid.uuid4().hex
        try:
            self.data = dumps(engine)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(f"the design cannot be sent to other processes: {error}") from None

    def __hash__(self) -> int:
        return hash(self.token)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Shipped) and other.token == self.token


@lru_cache(maxsize=2)
def _unpack(shipped: _Shipped) -> Any:
    logger.disabled = True  # The caller has had the notices already.
    try:
        return pickle.loads(shipped.data)
    finally:
        logger.disabled = False


def _perform_all(engine: Scorer | _Shipped, tasks: list[Task], halt: Event | None) -> list[Done]:
    built = _unpack(engine) if isinstance(engine, _Shipped) else engine
    return [perform(built, task, halt) for task in tasks]


def _result(future: Any) -> Any:
    """In short waits, since polars' signal handler keeps Ctrl-C from ending a long one."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.1)
    return future.result()


def _same(value: object) -> object:
    return value


class Workers:
    """Runs tasks and gives back their results in order, with only a few under way at once."""

    def __init__(self, engine: Scorer, executor: Any, window: int) -> None:
        self._engine, self._executor, self._window = engine, executor, window
        self._sent: Any = engine
        self._parcel = 1
        if executor is None or isinstance(executor, ThreadPoolExecutor):
            return
        self._parcel = _TASKS_PER_PARCEL
        if isinstance(executor, Executor):
            self._sent = _Shipped(engine, pickle.dumps)
        else:
            import cloudpickle

            # As a task rather than scattered data, so that Dask can remake it if a worker dies.
            self._sent = executor.submit(_same, _Shipped(engine, cloudpickle.dumps), pure=False)

    def results(self, tasks: Iterable[Task], alone: bool) -> Iterator[Done]:
        """`alone` says that the work is too little to share out."""
        if alone or self._executor is None:
            yield from (perform(self._engine, task) for task in tasks)
            return
        options = {} if isinstance(self._executor, Executor) else {"pure": False}
        waiting, running = iter(tasks), deque[Any]()
        halt = Event() if self._sent is self._engine else None
        try:
            while parcel := list(islice(waiting, self._parcel)):
                running.append(
                    self._executor.submit(_perform_all, self._sent, parcel, halt, **options)
                )
                if len(running) >= self._window:
                    yield from _result(running.popleft())
            while running:
                yield from _result(running.popleft())
        finally:
            if halt:
                halt.set()
            for future in running:
                future.cancel()


@contextmanager
def open_workers(engine: Scorer, threads: int | None, executor: Any) -> Iterator[Workers]:
    """Workers on the caller's executor or Dask client, or else on threads of our own."""
    # Threads would only take turns at a chooser's Python code.
    threads = threads or (1 if engine.chooser else usable_cores())
    if executor is not None:
        if not (isinstance(executor, Executor) or hasattr(executor, "scheduler_info")):
            raise InputError("executor must be a concurrent.futures.Executor or a Dask client")
        yield Workers(engine, executor, _PARCELS_IN_FLIGHT)
    elif threads == 1:
        yield Workers(engine, None, 1)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield Workers(engine, pool, 2 * threads + 2)
