"""Ways to look into a state, and to act on it, behind Stoker's back."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Barrier

import pytest
from sqlalchemy import NullPool, create_engine, inspect

sqlite_only = pytest.mark.parametrize("database", ["sqlite"])
postgresql_only = pytest.mark.parametrize("database", ["postgresql"])


@contextmanager
def connected(state):
    url = f"sqlite:///{state}" if isinstance(state, Path) else state.replace("://", "+psycopg://")
    with create_engine(url, poolclass=NullPool).begin() as connection:
        yield connection


def sql(state, statement):
    with connected(state) as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def hang_up_at_commits(state, table):
    """PostgreSQL ends each session that commits a new row to the table."""
    hang_up = "BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END"
    sql(state, f"CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS '{hang_up}'")
    at_commit = f"AFTER INSERT ON {table} INITIALLY DEFERRED FOR EACH ROW"
    sql(state, f"CREATE CONSTRAINT TRIGGER hang_up {at_commit} EXECUTE FUNCTION hang_up()")


def rows(state):
    """By table."""
    with connected(state) as connection:
        names = inspect(connection).get_table_names()
        return {name: set(connection.exec_driver_sql(f"SELECT * FROM {name}")) for name in names}


def contents(state):
    """Of a SQLite state, every byte."""
    return state.read_bytes() if isinstance(state, Path) else rows(state)


def at_once(work, count):
    """Calls `work(number)` in as many threads, and returns what each returned or raised."""
    barrier = Barrier(count)

    def run(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(count) as threads:
        return [it.exception() or it.result() for it in [threads.submit(run, number) for number in range(count)]]
