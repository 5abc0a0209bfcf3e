"""A cluster's jobs, in Procrastinate's queue. A job says "serve this root's requests", so a spare one does no harm.

The tests that are named here are in tests/cluster.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from functools import lru_cache
from itertools import count
from typing import TypeAlias

from procrastinate import App, JobContext, PsycopgConnector, RetryStrategy, SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.worker import Worker as ProcrastinateWorker
from psycopg import AsyncConnection

from stoker.model.records import Root
from stoker.store.backend import StoreError
from stoker.store.lease import LEASE_SECONDS
from stoker.store.postgres import PostgreSQL, Session
from stoker.store.queue_schema import migrate_queue
from stoker.store.store import Store
from stoker.store.transaction import Transaction

Serve: TypeAlias = Callable[[str, str, str | None], Awaitable[None]]
"""Given a root's id, its project, and the public URL of the server that accepted the request. It may be cancelled."""

_TASK = "converge"
_HEARTBEAT_SECONDS = 1
_NO_LIMIT = 10**9

_log = logging.getLogger("stoker")
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # It warns of every attempt during an outage.


class Queue:
    """Each request adds a job. A job's lock is its root's id, so the jobs of one root run one at a time."""

    def __init__(self, store: Store, cloud: str) -> None:
        self._database = store.database
        self._cloud = cloud
        self._app = App(connector=SyncPsycopgConnector())  # Never opened: it is given the request's connection.

    def migrate(self) -> None:
        migrate_queue(self._database, self._app.schema_manager)

    def enqueue(self, rows: Transaction, root: Root, public_url: str | None) -> None:
        """In the request's transaction, so both are committed or neither.

        The more a project has asked for in this minute, the further back its job goes. Procrastinate alone would serve
        in order of arrival: test_a_project_s_backlog_does_not_go_before_another_project_s_job.
        """
        assert isinstance(rows.connection, Session)
        priority = -next(_jobs_counter(root.project, minute=int(time.monotonic() / 60)))
        job = self._app.configure_task(
            _TASK, queue=_queue_of(self._cloud), lock=root.id, priority=priority, connection=rows.connection.driver
        )
        try:
            job.defer(project=root.project, public_url=public_url)
        except ConnectorException as error:
            raise self._database.unusable(error.__cause__ or error) from error

    def has_job(self, rows: Transaction, root: Root) -> bool:
        query = "SELECT 1 FROM procrastinate_jobs WHERE lock = ? AND status IN ('todo', 'doing') LIMIT 1"
        return bool(rows.connection.rows(query, root.id))

    @asynccontextmanager
    async def worker(self, serve: Serve) -> AsyncIterator["Worker"]:
        """Runs Procrastinate's worker meanwhile. At the end it cancels its jobs, and puts them back in the queue."""
        backend = self._database.backend
        assert isinstance(backend, PostgreSQL)
        connector = PsycopgConnector(
            conninfo=backend.conninfo, configure=_autocommit, min_size=1, max_size=1, timeout=LEASE_SECONDS
        )
        try:
            async with App(connector=connector).open_async() as app:
                worker = Worker(app, self._cloud, serve)
                try:
                    await worker.move_format_1_jobs()
                    yield worker
                except Exception:
                    await app.close_async()  # Or it would wait for PostgreSQL. Its jobs will be found as stalled.
                    raise
                finally:
                    await worker.stop()
        except ConnectorException as error:
            raise self._database.unusable(error.__cause__ or error) from error


class Worker:
    def __init__(self, app: App, cloud: str, serve: Serve) -> None:
        self._app = app
        self._jobs = app.job_manager
        self._cloud = cloud
        self._serve = serve
        self._unrecorded: list[int | None] = []
        """The ids of jobs that have ended, and whose end could not be recorded."""
        app.task(name=_TASK, pass_context=True, retry=RetryStrategy(wait=1))(self._run_job)
        self._worker = ProcrastinateWorker(
            app,
            queues=[_queue_of(cloud)],
            concurrency=_NO_LIMIT,  # A job may wait an hour for a guest, and must hold up no other.
            delete_jobs="always",
            fetch_job_polling_interval=1,  # No notification tells of a job that was put back.
            update_heartbeat_interval=_HEARTBEAT_SECONDS,
            stalled_worker_timeout=_NO_LIMIT,  # Or it would delete the rows of other applications' workers.
            shutdown_graceful_timeout=0,
            install_signal_handlers=False,
        )
        self._running = asyncio.create_task(self._worker.run())  # type: ignore[no-untyped-call]

    async def check(self) -> None:
        """Raises if the worker has stopped, as it does on any error of PostgreSQL's, and ends the jobs it could not.

        It tries that only once, and the job would then block its root for as long as the worker lives:
        test_a_job_whose_end_is_not_recorded_does_not_block_its_stack.
        """
        if self._running.done():
            self._running.result()
            raise StoreError("the queue's worker has stopped")
        while self._unrecorded:
            for job in await self._jobs.list_jobs_async(id=self._unrecorded.pop()):
                await self.replace(job)

    async def stalled_jobs(self) -> dict[str, Job]:
        """Those whose worker has missed its heartbeat, by root id."""
        queue, seconds = _queue_of(self._cloud), 2 * _HEARTBEAT_SECONDS
        jobs = await self._jobs.get_stalled_jobs(queue=queue, seconds_since_heartbeat=seconds)
        return {str(job.lock): job for job in jobs}

    async def replace(self, job: Job) -> None:
        """Queues a job again under a new id.

        `retry_job` keeps the id, so a paused worker could wake and end its successor's job:
        test_a_paused_process_loses_its_root_and_harms_nothing_when_it_wakes.
        """
        again = self._app.configure_task(_TASK, queue=_queue_of(self._cloud), lock=job.lock, priority=job.priority)
        await again.defer_async(**job.task_kwargs)
        try:
            await self._jobs.finish_job(job, Status.ABORTED, delete_job=True)
        except ConnectorException:
            if list(await self._jobs.list_jobs_async(id=job.id)):  # Or another process has just replaced it.
                raise

    async def move_format_1_jobs(self) -> None:
        """A state of format 1 had a queue for each project."""
        for job in await self._jobs.list_jobs_async(task=_TASK):
            if job.queue.startswith(f"{self._cloud}/"):
                await self.replace(job)

    async def stop(self) -> None:
        # A cancellation alone is lost if it comes just as the pool hands out a connection.
        self._worker.stop()  # type: ignore[no-untyped-call]
        self._running.cancel()
        await asyncio.gather(self._running, return_exceptions=True)

    async def _run_job(self, context: JobContext, project: str, public_url: str | None) -> None:
        def note_if_unrecorded(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and task.exception():
                self._unrecorded.append(context.job.id)

        if task := asyncio.current_task():  # The worker records the job's end in this same task.
            task.add_done_callback(note_if_unrecorded)
        try:
            await self._serve(str(context.job.lock), project, public_url)
        except Exception:
            _log.exception("stack %s: its job could not start, and will be tried again", context.job.lock)
            raise


def _queue_of(cloud: str) -> str:
    return f"stoker-{cloud}"


@lru_cache(maxsize=10_000)
def _jobs_counter(project: str, minute: int) -> Iterator[int]:
    return count()


async def _autocommit(connection: AsyncConnection) -> None:
    """So that a process which is paused leaves no job's row locked."""
    await connection.set_autocommit(True)
