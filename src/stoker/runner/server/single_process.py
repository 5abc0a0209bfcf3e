"""Runs a lone server's jobs: an attendant for each root that has requests."""

from threading import Lock

from stoker.model.records import Root
from stoker.runner.dependencies import Dependencies
from stoker.runner.root_lock import Locks
from stoker.runner.server.job_thread import JobThread, Surround
from stoker.store import Transaction


class Dispatcher:
    def __init__(self, deps: Dependencies, locks: Locks, surround: Surround) -> None:
        self._deps = deps
        self._locks = locks
        self._surround = surround
        self._lock = Lock()
        self._closing = False
        self._attendants: dict[str, JobThread] = {}
        self._woken: set[str] = set()

    @property
    def running(self) -> int:
        return len(self._attendants)

    def start(self) -> None:
        """It does nothing until it is woken."""

    def enqueue(self, rows: Transaction, root: Root) -> None:
        """The stored requests are its only queue."""

    def wake(self, root: Root) -> None:
        with self._lock:
            self._woken.add(root.id)
            if root.id in self._attendants:
                self._attendants[root.id].wakeup.ring()
            elif not self._closing:
                attendant = self._attendants[root.id] = JobThread(self._locks, self._surround)
                attendant.start(lambda: self._serve(attendant, root))

    def stop(self) -> None:
        with self._lock:
            self._closing = True
            attendants = list(self._attendants.values())
        JobThread.dismiss(attendants)

    def _serve(self, attendant: JobThread, root: Root) -> None:
        while self._goes_on(root):
            if not attendant.attend(self._deps, root.id):
                self.wake(root)

    def _goes_on(self, root: Root) -> bool:
        with self._lock:
            goes_on = root.id in self._woken and not self._closing
            self._woken.discard(root.id)
            if not goes_on:
                del self._attendants[root.id]
            return goes_on
