"""An event loop that has a thread only while it has something to do.

Each job has a loop of its own, so that one which computes holds up no other. Thousands may wait an hour for a guest.
"""

import math
from collections.abc import Callable, Coroutine
from threading import Lock, Thread
from typing import Any

from stoker.runner.server.light_loop import LightLoop

_IDLE_SECONDS = 1
_NEAR_SECONDS = 3
"""It keeps its thread for a timer that is this near. `resume_if_due` must be called more often than that."""


class _Idle(BaseException):
    """Leaves `run_forever` between two turns of the loop."""


class JobLoop(LightLoop):
    def __init__(self) -> None:
        super().__init__()
        self._turn = Lock()
        self._has_thread = True
        self._may_pause = True
        self._due = math.inf
        self._on_end: Callable[[], None] = lambda: None

    def start(self, work: Coroutine[Any, Any, None], on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        self._work = self.create_task(work)
        self._work.add_done_callback(lambda _: self.stop())
        self._start_thread()

    def resume_if_due(self) -> None:
        # It has news but no thread if the system could not start one.
        if not self._has_thread and (self._news.is_set() or self._due - self.time() < _NEAR_SECONDS):
            self._write_to_self()

    def select(self, timeout: float | None) -> list[Any]:
        is_far = self._may_pause and (timeout is None or timeout > _NEAR_SECONDS + _IDLE_SECONDS)
        if timeout != 0 and not self._news.wait(_IDLE_SECONDS if is_far else timeout) and is_far:
            self._due = math.inf if timeout is None else self.time() + timeout - _IDLE_SECONDS
            raise _Idle
        self._news.clear()
        return []

    def _write_to_self(self) -> None:
        super()._write_to_self()
        with self._turn:
            if not self._has_thread:
                self._start_thread()
                self._has_thread = True

    def _start_thread(self) -> None:
        Thread(target=self._run_until_idle, name="stoker-job", daemon=True).start()

    def _run_until_idle(self) -> None:
        while not self._work.done():
            try:
                self.run_forever()
            except _Idle:
                with self._turn:
                    if not self._news.is_set():
                        self._has_thread = False
                        return
        self._may_pause = False
        try:
            self.shut_down()
            self._work.result()
        finally:
            self._on_end()
