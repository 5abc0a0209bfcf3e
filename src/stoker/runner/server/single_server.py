"""Runs the jobs of a server that is not part of a cluster: one for each root that has requests."""

from concurrent.futures import wait
from functools import partial
from threading import RLock

from stoker.model.records import Root
from stoker.runner.dependencies import Dependencies
from stoker.runner.root_lock import Locks
from stoker.runner.server.running_job import STOP_SECONDS, JobContext, JobWatch, RunningJob
from stoker.runner.server.siblings import Siblings
from stoker.store import Transaction


class Dispatcher:
    def __init__(self, deps: Dependencies, locks: Locks, context: JobContext, siblings: Siblings | None) -> None:
        self._new_job = partial(RunningJob, deps, locks=locks, context=context)
        self._siblings = siblings
        self._lock = RLock()
        self._stopping = False
        self._jobs: dict[str, RunningJob] = {}
        self._woken: set[str] = set()
        """Roots that were woken while their job ran. It may have been about to end, so another follows."""
        self._watch = JobWatch(deps.store, lambda: list(self._jobs.values()))

    @property
    def running(self) -> int:
        return len(self._jobs)

    def start(self) -> None:
        self._watch.start()
        if self._siblings:
            self._siblings.listen(self._wake_own)

    def enqueue(self, rows: Transaction, root: Root, public_url: str | None = None) -> None:
        """The stored requests are its only queue."""

    def resume(self, root: Root) -> None:
        """A sibling's too: this process may have died before it told that."""
        self.wake(root)

    def wake(self, root: Root) -> None:
        if self._siblings and not self._siblings.owns(root.id):
            self._siblings.tell_owner(root.id)
        else:
            self._wake_own(root.id)

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            jobs = list(self._jobs.values())
        for job in jobs:
            job.stop()
        wait([job.ended for job in jobs], STOP_SECONDS)
        self._watch.stop()

    def _wake_own(self, root_id: str) -> None:
        with self._lock:
            if job := self._jobs.get(root_id):
                self._woken.add(root_id)
                job.wakeup.notify()
            elif not self._stopping:
                self._woken.discard(root_id)
                job = self._jobs[root_id] = self._new_job(root_id)
                job.ended.add_done_callback(lambda _: self._on_end(root_id))

    def _on_end(self, root_id: str) -> None:
        with self._lock:
            del self._jobs[root_id]
            if root_id in self._woken:
                self._wake_own(root_id)
