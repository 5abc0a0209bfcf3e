"""Runs the jobs that this process can get from a cluster's queue.

Procrastinate's own worker is not used: it takes jobs in one order, whoever's they are, and ends when PostgreSQL does.
"""

import logging
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from threading import Event, Thread

from msgspec.structs import replace

from stoker.model.records import Root
from stoker.runner.dependencies import Dependencies
from stoker.runner.root_lock import lock_name
from stoker.runner.server.fair_calls import Shares, SharingTransport
from stoker.runner.server.job_thread import STOP_SECONDS, JobThread, Surround
from stoker.store import StoreError, Transaction
from stoker.store.lease import Lease, ring_holder
from stoker.store.queue import Job, Queue

_SWEEP_SECONDS = 1
_POLL_SECONDS = 3
"""News is rung in, so a job polls only for the case that a door has died between its commit and its ring."""
_STARTING_A_PROJECT = 8
_STARTING_SECONDS = 5
"""An older job holds up no other, since it may wait an hour for a guest."""

_log = logging.getLogger("stoker")


class ClusterDispatcher:
    def __init__(self, deps: Dependencies, surround: Surround, *, is_sandbox: bool) -> None:
        self._deps = deps
        self._surround = surround
        self._queue = Queue(deps.store, "sandbox" if is_sandbox else "cloud")
        self._shares = Shares()
        self._jobs: dict[JobThread, tuple[Job, float]] = {}
        """Each with the time at which it began."""
        self._news, self._closing = Event(), Event()
        self._thread = Thread(target=self._run, name="stoker-queue", daemon=True)

    @property
    def running(self) -> int:
        return len(self._jobs)

    def start(self) -> None:
        self._queue.install()
        self._thread.start()

    def enqueue(self, rows: Transaction, root: Root) -> None:
        self._queue.enqueue(rows, root, self._deps.public_url)

    def wake(self, root: Root) -> None:
        with suppress(StoreError):  # The news is stored, and the runner's poll finds it.
            ring_holder(self._deps.store, lock_name(root))

    def stop(self) -> None:
        self._closing.set()
        self._news.set()
        if self._thread.is_alive():
            self._thread.join(STOP_SECONDS)

    def _run(self) -> None:
        """Any error ends the lease, and with that every job of this process is anyone's to take."""
        has_complained = False
        while not self._closing.is_set():
            try:
                with closing(Lease(self._deps.store)) as lease:
                    worker = self._queue.register(lease, self._news.set)
                    _log.info("taking jobs as worker %d", worker)
                    has_complained = False
                    self._work(lease, worker)
            except Exception as error:
                if not has_complained:
                    _log.error("taking no jobs for now: %s", error, exc_info=not isinstance(error, StoreError))
                has_complained = True
                self._closing.wait(_SWEEP_SECONDS)

    def _work(self, lease: Lease, worker: int) -> None:
        next_sweep = 0.0
        try:
            while not self._closing.is_set():
                lease.check()
                if time.monotonic() >= next_sweep:
                    next_sweep = time.monotonic() + _SWEEP_SECONDS
                    for job in self._queue.replace_orphans():
                        _log.warning("stack %s: its worker is gone, so its job is queued again", job.root)
                self._take_jobs(lease, worker)
                self._news.wait(_SWEEP_SECONDS)
                self._news.clear()
        finally:
            JobThread.dismiss(list(self._jobs))

    def _take_jobs(self, lease: Lease, worker: int) -> None:
        """One from each lane in turn, so no project waits behind another."""
        lately = time.monotonic() - _STARTING_SECONDS
        starting = Counter(job.lane for job, began in list(self._jobs.values()) if began > lately)
        for lane in self._queue.lanes():
            has_room = lane == self._queue.resumed_lane or starting[lane] < _STARTING_A_PROJECT
            if has_room and (job := self._queue.fetch(lane, worker)):
                attendant = JobThread(lease, self._surround, _POLL_SECONDS)
                self._jobs[attendant] = job, time.monotonic()
                attendant.start(partial(self._serve, attendant, job, lease))
                self._news.set()

    def _serve(self, attendant: JobThread, job: Job, lease: Lease) -> None:
        share = partial(SharingTransport, self._shares, job.project, lease.check)
        attendant.attend(replace(self._deps, public_url=job.public_url, wrap_transport=share), job.root)
        try:
            self._queue.finish(job)
        except StoreError:
            lease.close()  # Or the job would stay this worker's for ever.
        finally:
            del self._jobs[attendant]
            self._news.set()
