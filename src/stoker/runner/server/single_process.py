"""Runs a lone server's jobs: a thread for each root that has requests."""

from concurrent.futures import wait
from functools import partial
from threading import RLock

from stoker.model.records import Root
from stoker.runner.dependencies import Dependencies
from stoker.runner.root_lock import Locks
from stoker.runner.server.job_thread import STOP_SECONDS, JobContext, JobThread
from stoker.store import Transaction


class Dispatcher:
    def __init__(self, deps: Dependencies, locks: Locks, context: JobContext) -> None:
        self._new_job = partial(JobThread, deps, locks=locks, context=context)
        self._lock = RLock()
        self._stopping = False
        self._jobs: dict[str, JobThread] = {}
        self._woken: set[str] = set()
        """Roots that were woken while their job ran. It may have been about to end, so another follows."""

    @property
    def running(self) -> int:
        return len(self._jobs)

    def start(self) -> None:
        """It does nothing until it is woken."""

    def enqueue(self, rows: Transaction, root: Root) -> None:
        """The stored requests are its only queue."""

    def wake(self, root: Root) -> None:
        with self._lock:
            if job := self._jobs.get(root.id):
                self._woken.add(root.id)
                job.wakeup.notify()
            elif not self._stopping:
                self._woken.discard(root.id)
                job = self._jobs[root.id] = self._new_job(root.id)
                job.ended.add_done_callback(lambda _: self._on_end(root))

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            jobs = list(self._jobs.values())
        for job in jobs:
            job.stop()
        wait([job.ended for job in jobs], STOP_SECONDS)

    def _on_end(self, root: Root) -> None:
        with self._lock:
            del self._jobs[root.id]
            if root.id in self._woken:
                self.wake(root)
