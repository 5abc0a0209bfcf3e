"""Runs blocking calls beside the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Lock, Semaphore, Thread
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

_Jobs: TypeAlias = SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]

_CLOSING_SECONDS = 1
"""How long `close` waits for calls whose callers are gone. One that ran on would race with the interpreter's exit."""


class DaemonPool:
    """A bounded thread pool. The standard one joins its threads at exit, so a hung call would outlast Ctrl-C.

    Several event loops may share it.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = Lock()
        self._threads: list[Thread] = []
        self._idle = Semaphore(0)
        self._jobs: _Jobs = SimpleQueue()
        self._others: dict[str, DaemonPool] = {}

    def beside(self, name: str) -> "DaemonPool":
        """Another pool, which is closed with this one. Calls that hang there take none of this one's threads."""
        with self._lock:
            return self._others.get(name) or self._others.setdefault(name, DaemonPool(self._size))

    async def run(self, call: Callable[[], T]) -> T:
        future: Future[T] = Future()
        with self._lock:
            self._jobs.put((future, call))
            if not self._idle.acquire(blocking=False) and len(self._threads) < self._size:
                thread = Thread(target=_work, args=(self._jobs, self._idle), name="stoker-cloud", daemon=True)
                thread.start()
                self._threads.append(thread)
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        with self._lock:
            threads, others = self._threads, list(self._others.values())
            for _ in threads:
                self._jobs.put(None)
            self._threads, self._idle, self._jobs = [], Semaphore(0), SimpleQueue()
        for other in others:
            other.close()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))


def _work(jobs: _Jobs, idle: Semaphore) -> None:
    while job := jobs.get():
        future, call = job
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)
        idle.release()
