"""Runs a cluster's jobs: Procrastinate's worker takes them from the queue, and starts each."""

import asyncio
import logging
from collections import defaultdict
from contextlib import closing, nullcontext, suppress
from functools import partial
from threading import Event, Thread

from msgspec.structs import replace

from stoker.cloud.fair_calls import CallSlots, FairTransport
from stoker.model.errors import StokerError
from stoker.model.records import Root
from stoker.model.refusals import Damaged
from stoker.model.requests import Request
from stoker.runner.dependencies import Dependencies
from stoker.runner.root_lock import lock_name
from stoker.runner.server.running_job import STOP_SECONDS, JobContext, JobWatch, RunningJob
from stoker.store import Projects, StoreError, Transaction
from stoker.store.lease import Lease, notify_holder
from stoker.store.queue import Queue, Worker

_REPLACING_LOCK = b"stalled".hex()
_CHECK_SECONDS = 1
_STARTING_A_PROJECT = 8
"""Hundreds of jobs that start together only slow one another down, as `make cluster-trial` shows."""
_STARTING_SECONDS = 5
"""An older job holds up no other, since it may wait an hour for a guest."""

_log = logging.getLogger("stoker")


class ClusterDispatcher:
    def __init__(self, deps: Dependencies, context: JobContext, *, is_sandbox: bool) -> None:
        self._deps = deps
        self._context = context
        self._queue = Queue(deps.store, "sandbox" if is_sandbox else "cloud")
        self._slots = CallSlots()
        self._jobs: set[RunningJob] = set()
        self._watch = JobWatch(deps.store, lambda: list(self._jobs))
        self._stopping = Event()
        self.is_taking_jobs = False
        self._thread = Thread(target=self._keep_working, name="stoker-queue", daemon=True)

    @property
    def running(self) -> int:
        return len(self._jobs)

    def start(self) -> None:
        self._queue.migrate()
        self._thread.start()
        self._watch.start()

    def enqueue(self, rows: Transaction, root: Root, public_url: str | None = None) -> None:
        self._queue.enqueue(rows, root, public_url or self._deps.public_url)

    def resume(self, root: Root) -> None:
        """A request has its job, unless it came with a copy of a state. Guests are then given this process's URL."""
        with suppress(Damaged), self._deps.store.writing(root) as rows:
            if not self._queue.has_job(rows, root):
                self.enqueue(rows, root)

    def wake(self, root: Root) -> None:
        with suppress(StoreError):  # The news is stored, and `JobWatch` finds it.
            notify_holder(self._deps.store, lock_name(root))

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(STOP_SECONDS + _CHECK_SECONDS)
        self._watch.stop()

    def _keep_working(self) -> None:
        """Procrastinate's worker ends when PostgreSQL goes away, so another is started, with a new lease."""
        has_logged = False
        while not self._stopping.is_set():
            try:
                self._queue.migrate()  # Raises if a newer process has migrated the state or the queue.
                with closing(Lease(self._deps.store)) as lease:
                    has_logged = False
                    asyncio.run(self._work(lease))
            except Exception as error:
                if not has_logged:
                    _log.error("taking no jobs for now: %s", error, exc_info=not isinstance(error, StoreError))
                has_logged = True
                self._stopping.wait(_CHECK_SECONDS)

    async def _work(self, lease: Lease) -> None:
        starting = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_STARTING_A_PROJECT))
        async with self._queue.worker(partial(self._serve, lease, starting)) as worker:
            _log.info("taking jobs")
            self.is_taking_jobs = True
            try:
                while not self._stopping.is_set():
                    await asyncio.to_thread(lease.check)
                    await asyncio.to_thread(self._deps.store.prepare)  # Raises after a migration, or a new key.
                    await worker.check()
                    await self._replace_stalled_jobs(lease, worker)
                    await asyncio.to_thread(self._stopping.wait, _CHECK_SECONDS)
            finally:
                self.is_taking_jobs = False  # Now, since its jobs may take half a minute to end.

    async def _replace_stalled_jobs(self, lease: Lease, worker: Worker) -> None:
        """One process at a time, or each would queue the same jobs again."""
        with suppress(BlockingIOError), lease.holding(_REPLACING_LOCK, shared=False, notify=lambda: None):
            for root_id, job in (await worker.stalled_jobs()).items():
                if not await asyncio.to_thread(self._is_locked, root_id):
                    await worker.replace(job)
                    _log.warning("stack %s: its worker is gone, so its job is queued again", root_id)

    def _is_locked(self, root_id: str) -> bool:
        """A worker that is only slow misses heartbeats too, but keeps its locks."""
        with suppress(StokerError):  # Its next job says what is wrong.
            if root := self._deps.store.root_of(Projects.ALL, root_id):
                return self._deps.locks.is_locked(root)
        return False

    def _has_begun(self, root_id: str) -> bool:
        with suppress(StokerError):  # Its job says what is wrong.
            if root := self._deps.store.root_of(Projects.ALL, root_id):
                with self._deps.store.reading(root) as rows:
                    return any(request.taken for request in rows.records(Request))
        return False

    async def _serve(
        self, lease: Lease, starting: dict[str, asyncio.Semaphore], root_id: str, project: str, public_url: str | None
    ) -> None:
        """An operation that is taken over does not wait for others to start."""
        fair = partial(FairTransport, self._slots, project, lease.check)
        deps = replace(self._deps, public_url=public_url, wrap_transport=fair)
        skips_the_wait = starting[project].locked() and await asyncio.to_thread(self._has_begun, root_id)
        async with nullcontext() if skips_the_wait else starting[project]:
            job = RunningJob(deps, root_id, lease, self._context)
            self._jobs.add(job)
            job.ended.add_done_callback(lambda _: self._jobs.remove(job))
            await _wait_for(job, _STARTING_SECONDS)
        await _wait_for(job, None)


async def _wait_for(job: RunningJob, seconds: float | None) -> None:
    """The worker cancels its jobs when it stops. Their writes may then still land."""
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(job.ended), seconds)
    except asyncio.CancelledError:
        job.stop()
        await _wait_for(job, STOP_SECONDS)
        raise
