"""The thread and the event loop on which a server runs one root's job."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from contextvars import copy_context
from threading import Event, Thread
from typing import TypeAlias

from stoker.model.errors import StokerError
from stoker.runner.dependencies import Dependencies
from stoker.runner.job import run_job
from stoker.runner.root_lock import Locks, lock_root
from stoker.runner.wakeup import POLL_SECONDS, Wakeup
from stoker.store import Projects

JobContext: TypeAlias = Callable[[], AbstractContextManager[None]]
"""Entered around each job. A server limits the time of the job's yaql expressions with it."""

STOP_SECONDS = 25
"""How long a job that is stopped has for its writes to land. Leaving it then costs no more than a crash."""
_RETRY_SECONDS = 5

_log = logging.getLogger("stoker")


class JobThread:
    """Starts at once, and runs until the root has no request left or it is stopped. After an error it tries again."""

    def __init__(
        self, deps: Dependencies, root_id: str, locks: Locks, context: JobContext, poll_seconds: float = POLL_SECONDS
    ) -> None:
        self._deps = deps
        self._root_id = root_id
        self._locks = locks
        self._context = context
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._stopping = Event()
        self.wakeup = Wakeup(self._runner.get_loop(), poll_seconds)
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()  # So that one who gives up waiting cannot cancel it.
        Thread(target=self._run, name="stoker-job", daemon=True).start()

    def stop(self) -> None:
        """It begins no further write, and leaves its requests outstanding."""
        self.wakeup.close()
        self._stopping.set()

    def _run(self) -> None:
        with self._runner:
            while not self._stopping.is_set():
                try:
                    self._serve_requests()
                    break
                except Exception as error:
                    is_fault = not isinstance(error, StokerError)  # Such as that a command has the lock.
                    message = "stack %s: its job stopped, and will be tried again: %s"
                    _log.error(message, self._root_id, error, exc_info=is_fault)
                    self._stopping.wait(_RETRY_SECONDS)
        self.ended.set_result(None)

    def _serve_requests(self) -> None:
        store = self._deps.store
        if not (root := store.root_of(Projects.ALL, self._root_id)):  # It has been purged.
            return
        with store.reading(root) as rows:
            if not rows.has_server_request():  # An earlier job has served them all.
                return
        with lock_root(store, self._locks, root, self.wakeup.notify), self._context():
            self._runner.run(run_job(self._deps, root, self.wakeup), context=copy_context())
