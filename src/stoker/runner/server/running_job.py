"""One root's job in a server, and the watch over all of them."""

import asyncio
import logging
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from contextvars import Context
from typing import TypeAlias

from stoker.model.errors import StokerError
from stoker.runner.dependencies import Dependencies
from stoker.runner.job import run_job
from stoker.runner.root_lock import Locks, lock_root
from stoker.runner.server.job_loop import JobLoop
from stoker.runner.server.periodic import Periodic
from stoker.runner.wakeup import POLL_SECONDS, Wakeup
from stoker.store import Projects, Store

JobContext: TypeAlias = Callable[[], AbstractContextManager[None]]
"""Entered around each job. A server limits the time of the job's yaql expressions with it."""

STOP_SECONDS = 25
"""How long a job that is stopped has for its writes to land. Leaving it then costs no more than a crash."""

_RETRY_SECONDS = 5

_log = logging.getLogger("stoker")


class RunningJob:
    """Starts at once, and runs until the root has no request left or it is stopped. After an error it tries again."""

    def __init__(self, deps: Dependencies, root_id: str, locks: Locks, context: JobContext) -> None:
        self._deps = deps
        self._locks = locks
        self._context = context
        self.root_id = root_id
        self.revision: int | None = None
        """The root's, when `JobWatch` last looked."""
        self.loop = JobLoop()
        self.wakeup = Wakeup(self.loop, is_watched=True)
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()  # So that one who gives up waiting cannot cancel it.
        Context().run(self.loop.start, self._run(), lambda: self.ended.set_result(None))

    def stop(self) -> None:
        """It begins no further write, and leaves its requests outstanding."""
        self.wakeup.close()

    async def _run(self) -> None:
        while not self.wakeup.closing:
            try:
                await self._serve_requests()
                return
            except Exception as error:
                is_fault = not isinstance(error, StokerError)  # Such as that a command has the lock.
                message = "stack %s: its job stopped, and will be tried again: %s"
                _log.error(message, self.root_id, error, exc_info=is_fault)
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS):
                    while not self.wakeup.closing:
                        await self.wakeup.wait()

    async def _serve_requests(self) -> None:
        store = self._deps.store
        if not (root := store.root_of(Projects.ALL, self.root_id)):  # It has been purged.
            return
        with store.reading(root) as rows:
            if not rows.has_server_request():  # An earlier job has served them all.
                return
        with lock_root(store, self._locks, root, self.wakeup.notify), self._context():
            await run_job(self._deps, root, self.wakeup)


class JobWatch:
    """Keeps time for the jobs that have no thread, and looks for news on behalf of all with one query.

    Another process may have stored news, and not told them.
    """

    def __init__(self, store: Store, jobs: Callable[[], Collection[RunningJob]]) -> None:
        self._store = store
        self._jobs = jobs
        self._tasks = [
            Periodic(work, POLL_SECONDS, title="the watch over the jobs", thread_name="stoker-watch")
            for work in (self._resume_those_due, self._look_for_news)  # Apart, so a hung database stops no timer.
        ]

    def start(self) -> None:
        for task in self._tasks:
            task.start()

    def stop(self) -> None:
        for task in self._tasks:
            task.stop()

    def _resume_those_due(self) -> None:
        for job in self._jobs():
            job.loop.resume_if_due()

    def _look_for_news(self) -> None:
        if not (jobs := self._jobs()):
            return
        revisions = {}
        with suppress(StokerError):  # Each job is then notified, and finds that out for itself.
            revisions = self._store.requested_revisions()
        for job in jobs:
            if (revision := revisions.get(job.root_id)) is None or revision != job.revision:
                job.revision = revision
                job.wakeup.notify()
