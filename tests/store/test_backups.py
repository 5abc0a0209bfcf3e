"""The backup and restore that docs/how-to/operations.md describes."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from stoker import Stoker
from tests.support import Stack, hot, port, server
from tools.postgres import programs


@pytest.fixture
def copy_of(database, request, tmp_path):
    def of_sqlite(state):
        with closing(sqlite3.connect(state)) as source, closing(sqlite3.connect(tmp_path / "backup.db")) as backup:
            source.backup(backup)
        return tmp_path / "backup.db"

    def of_postgresql(state):
        dump, empty = tmp_path / "backup.dump", request.getfixturevalue("postgres").new_database()
        subprocess.run([programs() / "pg_dump", "--format", "custom", "--file", dump, state], check=True)
        subprocess.run([programs() / "pg_restore", "--no-owner", "--dbname", empty, dump], check=True)
        return empty

    return of_sqlite if database == "sqlite" else of_postgresql


def test_a_restored_state_heals_what_went_after_the_backup(stoker, state, key, copy_of, sandbox, clock, monkeypatch):
    stack = Stack(stoker, key.parent)
    stack.apply(hot({"host": server(), "nic": port()}))
    backup, host = copy_of(state), stack.ids()["host"]
    stack.apply(hot({"host": server()}))
    monkeypatch.setenv("STOKER_KEY_FILE", str(key))

    with Stoker(sandbox, backup, clock=clock) as stack.stoker:
        assert stack.check() == {"nic": "missing"}
        stack.heal()
        assert (stack.check(), stack.ids()["host"]) == ({}, host)
