"""Runs blocking calls beside the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Lock, Semaphore, Thread
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

_Jobs: TypeAlias = SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]


class DaemonPool:
    """A bounded thread pool. The standard one joins its threads at exit, so a hung call would outlast Ctrl-C.

    Several event loops may share it.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = Lock()
        self._started = 0
        self._idle = Semaphore(0)
        self._jobs: _Jobs = SimpleQueue()

    async def run(self, call: Callable[[], T]) -> T:
        future: Future[T] = Future()
        with self._lock:
            self._jobs.put((future, call))
            if not self._idle.acquire(blocking=False) and self._started < self._size:
                Thread(target=_work, args=(self._jobs, self._idle), name="stoker-cloud", daemon=True).start()
                self._started += 1
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        with self._lock:
            for _ in range(self._started):
                self._jobs.put(None)
            self._started, self._idle, self._jobs = 0, Semaphore(0), SimpleQueue()


def _work(jobs: _Jobs, idle: Semaphore) -> None:
    while job := jobs.get():
        future, call = job
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)
        idle.release()
