"""Work that must hold nobody up."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from threading import Thread

_MOST_WAITING = 10_000

_log = logging.getLogger("stoker")


class Backlog:
    """Does its work in order, on a daemon thread, since a `ThreadPoolExecutor` that hangs would block the exit."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._waiting: SimpleQueue[Callable[[], None] | Future[None]] = SimpleQueue()
        self._dropped = 0
        Thread(target=self._work, name=f"stoker-{what}", daemon=True).start()

    def add(self, work: Callable[[], None]) -> None:
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put(work)
            return
        if self._dropped % 1000 == 0:
            _log.error("too many %s are waiting, so new ones are dropped (%d so far)", self._what, self._dropped + 1)
        self._dropped += 1

    def close(self, seconds: float) -> None:
        self._waiting.put(end := Future[None]())
        if wait([end], seconds).not_done:
            _log.error("up to %d %s are lost, as the server stops", self._waiting.qsize(), self._what)

    def _work(self) -> None:
        while not isinstance(work := self._waiting.get(), Future):
            try:
                work()
            except Exception:
                _log.exception("one of the %s is lost", self._what)
        work.set_result(None)
