"""The thread and the event loop on which a server runs one root's job."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from contextvars import copy_context
from threading import Event, Thread
from typing import TypeAlias

from stoker.model.errors import InputError
from stoker.runner.dependencies import Dependencies
from stoker.runner.job import run_job
from stoker.runner.root_lock import Locks, hold
from stoker.runner.wakeup import POLL_SECONDS, Wakeup
from stoker.store import Projects, StoreError

Surround: TypeAlias = Callable[[], AbstractContextManager[None]]
"""What each job runs within."""

STOP_SECONDS = 25
_RETRY_SECONDS = 5

_log = logging.getLogger("stoker")


class JobThread:
    def __init__(self, locks: Locks, surround: Surround, poll_seconds: float = POLL_SECONDS) -> None:
        self._locks = locks
        self._surround = surround
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._dismissed, self._gone = Event(), Event()
        self.wakeup = Wakeup(self._runner.get_loop(), poll_seconds)

    def start(self, work: Callable[[], None]) -> None:
        """`work` runs on the thread, and calls `attend`."""

        def live() -> None:
            try:
                with self._runner:
                    work()
            finally:
                self._gone.set()

        Thread(target=live, name="stoker-job", daemon=True).start()

    def attend(self, deps: Dependencies, root_id: str) -> bool:
        """Serves the root's requests. If that has to be tried again, it pauses and returns False."""
        try:
            if root := deps.store.root_of(Projects.ALL, root_id):  # Or it has been purged.
                with hold(self._locks, root, self.wakeup.ring), self._surround():
                    self._runner.run(run_job(deps, root, self.wakeup), context=copy_context())
        except Exception as error:
            is_fault = not isinstance(error, InputError | StoreError)  # Such as that a command is working on it.
            _log.error("stack %s: its job stopped, and will be tried again: %s", root_id, error, exc_info=is_fault)
            self._dismissed.wait(_RETRY_SECONDS)
            return False
        return True

    @staticmethod
    def dismiss(attendants: Collection["JobThread"]) -> None:
        """Lets their writes in flight land. One that a hung call holds up is left, which costs no more than a crash."""
        for attendant in attendants:
            attendant.wakeup.close()
            attendant._dismissed.set()
        deadline = time.monotonic() + STOP_SECONDS
        for attendant in attendants:
            attendant._gone.wait(deadline - time.monotonic())
