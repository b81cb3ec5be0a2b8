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
from owencat.studies.tasks import Task, TaskResult, perform

_TASKS_PER_BATCH = 4  # Sending work to another process is costly, so several tasks go at once.
_BATCHES_IN_FLIGHT = 64


class _PickledEngine:
    """An engine to send to other processes, which load it once and cache it by its token."""

    def __init__(self, engine: Scorer, dumps: Callable[[object], bytes]) -> None:
        self.token = uuid.uuid4().hex
        try:
            self.data = dumps(engine)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(f"the design cannot be sent to other processes: {error}") from None

    def __hash__(self) -> int:
        return hash(self.token)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _PickledEngine) and other.token == self.token


@lru_cache(maxsize=2)
def _load_engine(pickled: _PickledEngine) -> Any:
    # The caller has already seen the notices that building the engine gives.
    logger.disabled = True
    try:
        return pickle.loads(pickled.data)
    finally:
        logger.disabled = False


def _perform_all(
    engine: Scorer | _PickledEngine, tasks: list[Task], halt: Event | None
) -> list[TaskResult]:
    built = _load_engine(engine) if isinstance(engine, _PickledEngine) else engine
    return [perform(built, task, halt) for task in tasks]


def _wait_for(future: Any) -> Any:
    """Wait in short spells, because polars' signal handler keeps Ctrl-C from ending a long wait."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.1)
    return future.result()


def _identity(value: object) -> object:
    return value


class Workers:
    """Runs tasks and gives back their results in order, with only a few under way at once."""

    def __init__(self, engine: Scorer, executor: Any, most_in_flight: int) -> None:
        self._engine, self._executor, self._most_in_flight = engine, executor, most_in_flight
        self._worker_engine: Any = engine
        self._batch_size = 1
        if executor is None or isinstance(executor, ThreadPoolExecutor):
            return
        self._batch_size = _TASKS_PER_BATCH
        if isinstance(executor, Executor):
            self._worker_engine = _PickledEngine(engine, pickle.dumps)
        else:
            import cloudpickle

            # Dask gets the engine as a task, not as scattered data, so that it can make it again if
            # a worker dies.
            self._worker_engine = executor.submit(
                _identity, _PickledEngine(engine, cloudpickle.dumps), pure=False
            )

    def results(self, tasks: Iterable[Task], alone: bool) -> Iterator[TaskResult]:
        """Yield the results in order. With `alone`, the work is too small to share out."""
        if alone or self._executor is None:
            yield from (perform(self._engine, task) for task in tasks)
            return
        options = {} if isinstance(self._executor, Executor) else {"pure": False}
        waiting, running = iter(tasks), deque[Any]()
        halt = Event() if self._worker_engine is self._engine else None
        try:
            while batch := list(islice(waiting, self._batch_size)):
                running.append(
                    self._executor.submit(_perform_all, self._worker_engine, batch, halt, **options)
                )
                if len(running) >= self._most_in_flight:
                    yield from _wait_for(running.popleft())
            while running:
                yield from _wait_for(running.popleft())
        finally:
            if halt:
                halt.set()
            for future in running:
                future.cancel()


@contextmanager
def open_workers(engine: Scorer, threads: int | None, executor: Any) -> Iterator[Workers]:
    """Open workers on the caller's executor or Dask client, or else on threads of our own."""
    # Python code holds the GIL, so more threads would not help.
    threads = threads or (1 if engine.runs_python else usable_cores())
    if executor is not None:
        if not (isinstance(executor, Executor) or hasattr(executor, "scheduler_info")):
            raise InputError("executor must be a concurrent.futures.Executor or a Dask client")
        yield Workers(engine, executor, _BATCHES_IN_FLIGHT)
    elif threads == 1:
        yield Workers(engine, None, 1)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield Workers(engine, pool, 2 * threads + 2)
