"""Runs a piece of work again and again, in a thread of its own, until it is stopped."""

import logging
from collections.abc import Callable
from threading import Event, Thread

_log = logging.getLogger("stoker")


class Periodic:
    """Waits `seconds` before each run. A run that fails is logged under `title`, and the next takes place as usual."""

    def __init__(self, work: Callable[[], None], seconds: float, *, title: str, thread_name: str) -> None:
        self._work = work
        self._seconds = seconds
        self._title = title
        self._stopping = Event()
        self._thread = Thread(target=self._repeat, name=thread_name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Waits for a run that has begun, but no longer than one period. It need not have been started."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(self._seconds)

    def _repeat(self) -> None:
        while not self._stopping.wait(self._seconds):
            try:
                self._work()
            except Exception:
                _log.exception("%s has failed, and goes on", self._title)
