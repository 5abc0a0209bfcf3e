"""A cluster's jobs, in Procrastinate's queue. It is given Stoker's connections, so a job commits with its request."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from procrastinate import SyncPsycopgConnector, jobs
from procrastinate.exceptions import ConnectorException
from procrastinate.manager import JobManager, get_channel_for_queues
from procrastinate.schema import SchemaManager
from procrastinate.sql import queries
from psycopg.rows import namedtuple_row

from stoker.model.records import Root
from stoker.store.lease import Lease
from stoker.store.postgres import Driver, Session
from stoker.store.store import Store
from stoker.store.transaction import Transaction

_INSTALLING_LOCK = int.from_bytes(b"queue")

_HAS_JOB = "SELECT 1 FROM procrastinate_jobs WHERE lock = %s AND status IN ('todo', 'doing')"
_LANES = "SELECT DISTINCT queue_name FROM procrastinate_jobs WHERE status = 'todo' AND starts_with(queue_name, %s)"
_DROP_DEAD_WORKERS = "DELETE FROM procrastinate_workers WHERE pg_try_advisory_xact_lock(-id)"
_ORPHANS = """
    SELECT * FROM procrastinate_jobs
    WHERE status = 'doing' AND worker_id IS NULL AND starts_with(queue_name, %s) FOR UPDATE SKIP LOCKED
"""


class Job(NamedTuple):
    id: int
    lane: str
    root: str
    project: str
    public_url: str | None
    """That of the server which accepted the request."""


class Queue:
    """A root with a request has exactly one job: whoever adds or ends it holds the root's row, as a door does.

    A lane is a queue to Procrastinate. Each project has one, and there is one more for jobs that have run before.
    """

    def __init__(self, store: Store, name: str) -> None:
        self._database = store.database
        self._prefix = f"{name}/"
        self._manager = JobManager(SyncPsycopgConnector())
        self.resumed_lane = f"{self._prefix}resumed"

    def install(self) -> None:
        with self._writing() as connection:
            connection.execute(f"SELECT pg_advisory_xact_lock({_INSTALLING_LOCK})")
            if connection.execute("SELECT to_regclass('procrastinate_jobs')").fetchone() == (None,):
                connection.execute(SchemaManager.get_schema())

    def enqueue(self, rows: Transaction, root: Root, public_url: str | None) -> None:
        assert isinstance(rows.connection, Session)
        connection = rows.connection.driver
        if not connection.execute(_HAS_JOB, (root.id,)).fetchone():
            digest = hashlib.sha256(root.project.encode()).hexdigest()[:24]  # It must fit in a channel's name.
            self._defer(connection, Job(0, self._prefix + digest, root.id, root.project, public_url))

    def register(self, lease: Lease, on_job: Callable[[], None]) -> int:
        """Returns the id of a worker that lives as long as the lease."""
        with self._writing() as connection:
            worker: int = connection.execute(queries["register_worker"]).fetchall()[0][0]
            lease.keep(-worker)
        for channel in get_channel_for_queues():
            lease.listen(channel, on_job)
        return worker

    def lanes(self) -> list[str]:
        """Those in which a job waits."""
        with self._database.reading() as connection:
            assert isinstance(connection, Session)
            return [name for (name,) in connection.driver.execute(_LANES, (self._prefix,))]

    def fetch(self, lane: str, worker: int) -> Job | None:
        with self._writing() as connection:
            cursor = connection.cursor(row_factory=namedtuple_row)
            [row] = cursor.execute(queries["fetch_job"], {"queues": [lane], "worker_id": worker})
        return _job(row) if row[0] else None

    def finish(self, job: Job) -> None:
        """If its root still has a request, another job follows."""
        with self._writing() as connection:
            connection.execute("SELECT 1 FROM roots WHERE id = %s FOR UPDATE", (job.root,))
            _end(connection, job)
            if connection.execute("SELECT 1 FROM requests WHERE root = %s", (job.root,)).fetchone():
                self._defer(connection, job._replace(lane=self.resumed_lane))

    def replace_orphans(self) -> list[Job]:
        """Puts new jobs in the place of those whose worker has lost its lease.

        Were one tried again under its id, its worker could wake up, finish it, and so free its successor's lock.
        """
        with self._writing() as connection:
            connection.execute(_DROP_DEAD_WORKERS)
            orphans = [
                _job(row) for row in connection.cursor(row_factory=namedtuple_row).execute(_ORPHANS, (self._prefix,))
            ]
            for job in orphans:
                _end(connection, job)
                self._defer(connection, job._replace(lane=self.resumed_lane))
        return orphans

    @contextmanager
    def _writing(self) -> Iterator[Driver]:
        with self._database.writing() as connection:
            assert isinstance(connection, Session)
            yield connection.driver

    def _defer(self, connection: Driver, job: Job) -> None:
        """It gets a new id."""
        new = jobs.Job(
            queue=job.lane,
            task_name="converge",
            lock=job.root,
            queueing_lock=job.root,
            task_kwargs={"project": job.project, "public_url": job.public_url},
        )
        try:
            self._manager.defer_job(new, connection)
        except ConnectorException as error:
            raise self._database.unusable(error.__cause__ or error) from error


def _job(row: Any) -> Job:
    return Job(row.id, row.queue_name, row.lock, **row.args)


def _end(connection: Driver, job: Job) -> None:
    connection.execute(queries["finish_job"], {"job_id": job.id, "status": "succeeded", "delete_job": True})
