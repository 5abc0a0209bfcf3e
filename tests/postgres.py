"""Fixtures that give a test a state in a real PostgreSQL, or skip it where none is installed."""

import pytest

from tools import postgres as tool


@pytest.fixture(scope="session")
def postgres():
    """The server. A test may stop or kill it, and must leave it running."""
    if tool.programs() is None:
        pytest.skip("PostgreSQL is not installed")
    with tool.temporary(fsync=False) as server:
        yield server


@pytest.fixture
def postgres_url(postgres, _no_settings_from_outside, monkeypatch, tmp_path):
    """A fresh database, with the variables that such a state needs."""
    monkeypatch.setenv("STOKER_KEY_FILE", str(tmp_path / "state.db.key"))
    monkeypatch.setenv("STOKER_SANDBOX", str(tmp_path / "sandbox-state.db"))
    return postgres.new_database()
