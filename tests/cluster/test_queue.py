"""Procrastinate's queue: its tables, their other users, and what Stoker adds to it."""

import asyncio
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from heatclient import exc
from procrastinate.schema import SchemaManager

from stoker.model.records import Root
from stoker.store import Store, StoreError
from stoker.store.queue import Queue
from tests.api.driver import Stack, eventually
from tests.cluster.test_servers import halted_at, heat_at, jobs, seen_at
from tests.store.kit import sql
from tests.support import dummy, hot

SCRIPTS = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))


@pytest.fixture
def store(postgres_url, tmp_path):
    with closing(Store(postgres_url, tmp_path / "state.db.key")) as store:
        store.prepare()
        yield store


def refuse_once(url, action):
    """The first such statement on the jobs fails. A sequence counts them, since no rollback undoes that."""
    body = "BEGIN IF nextval(''tries'') = 1 THEN RAISE ''refused''; END IF; RETURN NULL; END"
    sql(url, f"CREATE SEQUENCE tries; CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
    sql(url, f"CREATE TRIGGER refuse AFTER {action} ON procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION refuse()")


def test_a_request_whose_job_cannot_be_queued_is_not_stored(cluster, observer, postgres_url):
    heat = heat_at(cluster.server())
    refuse_once(postgres_url, "INSERT")

    with pytest.raises(exc.HTTPServiceUnavailable):
        Stack(heat).begin_create(hot({"x": dummy()}))

    assert not observer.stacks()


def test_a_job_whose_end_is_not_recorded_does_not_block_its_stack(cluster, postgres_url):
    heat = heat_at(cluster.server())
    refuse_once(postgres_url, "DELETE")
    stack = Stack(heat).create(hot({"x": dummy()}))
    eventually(lambda: sql(postgres_url, "SELECT is_called FROM tries") == [(True,)])

    stack.delete()

    eventually(lambda: not jobs(postgres_url))


def test_a_project_s_backlog_does_not_go_before_another_project_s_job(store):
    queue, started = Queue(store, "sandbox"), []
    queue.migrate()
    for number, project in enumerate(["greedy"] * 30 + ["modest"]):
        root = Root(id=str(number), project=project, name=str(number), cloud="sandbox")
        with store.writing(root) as rows:
            queue.enqueue(rows, root, None)

    async def wait_for_a_guest(_root, project, _url):
        started.append(project)
        await asyncio.Event().wait()

    async def work():
        async with queue.worker(wait_for_a_guest):
            await asyncio.to_thread(eventually, lambda: len(started) == 31)

    asyncio.run(work())
    assert "modest" in started[:3]


def test_another_application_s_jobs_and_workers_are_left_alone(cluster, store, postgres_url):
    Queue(store, "sandbox").migrate()
    sql(postgres_url, "INSERT INTO procrastinate_workers (last_heartbeat) VALUES (now()), (now() - interval '9 days')")
    theirs = "('mail', 'converge', 'todo', NULL), ('mail', 'converge', 'doing', 2), ('default', 'send', 'doing', NULL)"
    sql(postgres_url, f"INSERT INTO procrastinate_jobs (queue_name, task_name, status, worker_id) VALUES {theirs}")
    queries = [
        f"SELECT * FROM procrastinate_{it} ORDER BY id" for it in ("workers WHERE id <= 2", "jobs WHERE id <= 3")
    ]
    before = [sql(postgres_url, query) for query in queries]

    halted_at(first := cluster.server())
    first.kill()
    second = cluster.worker()
    eventually(lambda: "its worker is gone" in second.log)

    assert [sql(postgres_url, query) for query in queries] == before


def test_tables_of_an_older_procrastinate_are_migrated_once(cluster, store, postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("CREATE TABLE queue_migrations (name VARCHAR NOT NULL PRIMARY KEY)")
        for script in (it for it in SCRIPTS if it.name < "02.06"):
            connection.execute(script.read_bytes())
            connection.execute("INSERT INTO queue_migrations VALUES (%s)", [script.name])

    server, _ = (it.ready() for it in [cluster.server(), cluster.worker()])

    Stack(heat_at(server)).create(hot({"x": dummy()}))
    assert sorted(sql(postgres_url, "SELECT name FROM queue_migrations")) == [(it.name,) for it in SCRIPTS]


def test_tables_of_a_newer_procrastinate_are_refused(store, postgres_url):
    (queue := Queue(store, "sandbox")).migrate()
    sql(postgres_url, "INSERT INTO queue_migrations VALUES ('99.00.00_01_pre_more.sql')")

    with pytest.raises(StoreError, match=r"newer Procrastinate.*Upgrade"):
        queue.migrate()


@pytest.mark.parametrize(("queue", "status"), [("sandbox/resumed", "todo"), ("sandbox/0123abcd", "doing")])
def test_a_job_in_the_queue_of_format_1_is_served(cluster, postgres_url, queue, status):
    halted = halted_at(first := cluster.server())
    first.kill()
    sql(postgres_url, "DROP TABLE queue_migrations")
    sql(
        postgres_url, f"UPDATE procrastinate_jobs SET queue_name = '{queue}', status = '{status}', queueing_lock = lock"
    )

    stack = seen_at(cluster.server(), halted)
    stack.signal("gate", {"unset_hook": "pre-create"})

    stack.wait("CREATE_COMPLETE")
    eventually(lambda: not jobs(postgres_url))


def test_a_process_gives_up_its_jobs_once_a_newer_stoker_has_migrated_the_state(cluster, postgres_url):
    halted_at(server := cluster.server())

    sql(postgres_url, "UPDATE about SET format = format + 1")

    eventually(lambda: "taking no jobs for now" in server.log)
    assert "newer Stoker" in server.log
    eventually(lambda: not sql(postgres_url, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))
