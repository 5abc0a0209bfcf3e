"""A real PgBouncer between Stoker and PostgreSQL."""

import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psycopg
import pytest

from stoker import Stoker, StokerError
from tests.api.driver import Stack, eventually
from tests.cluster.test_servers import halted_at, heat_at
from tests.store.kit import sql
from tools.postgres import pgbouncer, pgbouncer_program

pytestmark = pytest.mark.skipif(not pgbouncer_program(), reason="PgBouncer is not installed")


@pytest.mark.parametrize(
    "settings",
    [
        {"pool_mode": "transaction"},
        {"pool_mode": "transaction", "server_round_robin": 1},
        {"pool_mode": "transaction", "default_pool_size": 1},
        {"pool_mode": "statement"},
    ],
    ids=str,
)
def test_a_pooler_that_keeps_no_sessions_is_refused_with_the_next_step(postgres, postgres_url, settings):
    with pgbouncer(postgres, **settings) as port:
        pooled = postgres_url.replace(f":{postgres.port}/", f":{port}/")
        with ThreadPoolExecutor() as threads:  # So that it has several sessions to give out.
            list(threads.map(lambda _: sleep_in(pooled), range(2)))

        with Stoker("sandbox", pooled) as stoker, pytest.raises(StokerError) as refused:
            stoker.stacks()

    assert "pooler in transaction mode" in str(refused.value)
    assert "pool_mode to session" in str(refused.value)


def sleep_in(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SELECT pg_sleep(0.2)")


def test_a_worker_behind_a_pooler_in_transaction_mode_exits_and_makes_no_table(cluster, postgres, postgres_url):
    with pgbouncer(postgres, pool_mode="transaction") as port:
        cluster.env["STOKER_STATE"] = postgres_url.replace(f":{postgres.port}/", f":{port}/")
        worker = cluster.worker()

        assert worker.popen.wait() == 2

    assert "pooler in transaction mode" in worker.log + worker.popen.stdout.read().decode()
    assert not sql(postgres_url, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")


def test_behind_a_pooler_in_session_mode_a_killed_server_s_stack_is_taken_over(cluster, postgres, postgres_url):
    with pgbouncer(postgres, pool_mode="session", default_pool_size=30) as port:
        cluster.env["STOKER_STATE"] = postgres_url.replace(f":{postgres.port}/", f":{port}/")
        halted = halted_at(first := cluster.server())
        first.kill()
        stack = Stack(heat_at(second := cluster.server()), halted.name, halted.id)
        eventually(lambda: "its worker is gone" in second.log)

        stack.signal("gate", {"unset_hook": "pre-create"})

        stack.wait("CREATE_COMPLETE")
        assert cluster.objects() == {("port", "first"): 1, ("port", "gate"): 1}


def test_a_worker_waits_for_the_postgresql_behind_a_pooler(cluster, postgres_url):
    nothing = SimpleNamespace(port=closed_port())
    with pgbouncer(nothing, pool_mode="session", client_login_timeout=1) as port:
        cluster.env["STOKER_STATE"] = f"postgresql://stoker@127.0.0.1:{port}/stoker"
        worker = cluster.worker()

        eventually(lambda: "waiting for PostgreSQL" in worker.log or worker.popen.poll())

        assert "waiting for PostgreSQL" in worker.log
        worker.kill()


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
