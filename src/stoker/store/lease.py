"""A process's locks in PostgreSQL: those of one session, which ends if the process dies or falls silent."""

import selectors
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock, Thread
from typing import Any

import psycopg

from stoker.store.backend import StoreError
from stoker.store.postgres import PostgreSQL
from stoker.store.store import Store

LEASE_SECONDS = 15

# No time-out of PostgreSQL's ends a client that has stopped half way through a batch, or reads no notifications.
# Its locks would outlast its lease. PgBouncer may add " - HOST:PORT" to the application's name.
_END_THE_STUCK = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND split_part(application_name, ' - ', 1) = split_part(current_setting('application_name'), ' - ', 1)
      AND wait_event_type = 'Client' AND state_change < now() - make_interval(secs => %s)
      AND (state = 'active' AND backend_xid IS NOT NULL OR state = 'idle' AND wait_event = 'ClientWrite')
"""
_HOLDERS = """
    SELECT pid FROM pg_locks
    WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND (classid::bigint << 32 | objid::bigint) = ?
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def notify_holder(store: Store, name: str) -> None:
    """Tells whichever process has this lock that there is news."""
    with store.database.writing() as connection:
        connection.run(f"NOTIFY {_channel_of(name)}")


def is_held(store: Store, name: str) -> bool:
    """Whether any process has this lock to itself."""
    with store.database.reading() as connection:
        return bool(connection.rows(_HOLDERS, _key_of(name)))


def _key_of(name: str) -> int:
    return int(name[:15], 16)


def _channel_of(name: str) -> str:
    return f"stoker_{name}"


class Lease:
    """Any thread may use it. A thread of its own renews it, so a busy walk cannot make it lapse."""

    def __init__(self, store: Store) -> None:
        backend = store.database.backend
        assert isinstance(backend, PostgreSQL)
        self._state = backend.name
        self._mutex = Lock()
        self._held: set[str] = set()
        self._listeners: dict[str, Callable[[], None]] = {}
        self._renewed = 0.0
        self._lost_because = ""
        try:
            self._session = backend.connect()
        except psycopg.Error as error:
            raise store.database.unusable(error) from error
        self._session.add_notify_handler(self._on_notification)
        self._query("SELECT set_config('idle_session_timeout', %s, false)", f"{LEASE_SECONDS}s")
        Thread(target=self._renew, args=(self._session.fileno(),), name="stoker-lease", daemon=True).start()

    def check(self) -> None:
        """Raises unless every lock is good for half the lease more. A process that was paused has to ask."""
        # By the wall clock, since the monotonic one stands still while the machine sleeps.
        if self._session.closed or abs(time.time() - self._renewed) > LEASE_SECONDS / 2:
            self._query("SELECT true")

    @contextmanager
    def holding(self, name: str, *, shared: bool, notify: Callable[[], None]) -> Iterator[None]:
        """`name` is hexadecimal. `notify` must not block."""
        key, mode, channel = _key_of(name), "_shared" if shared else "", _channel_of(name)
        with self._mutex:
            if name in self._held:  # PostgreSQL would give a session the same lock twice.
                raise BlockingIOError
            self._held.add(name)
        try:
            if not self._query(f"SELECT pg_try_advisory_lock{mode}(%s)", key):
                raise BlockingIOError
            try:
                self._listeners[channel] = notify
                self._query(f"LISTEN {channel}")
                yield
            finally:
                self._listeners.pop(channel, None)
                with suppress(StoreError):  # Then the lock has gone with the session.
                    self._query(f"UNLISTEN {channel}; SELECT pg_advisory_unlock{mode}({key})")
        finally:
            self._held.remove(name)

    def close(self) -> None:
        with self._mutex:
            self._session.close()

    def _query(self, query: str, *values: object) -> Any:
        with self._mutex:
            sent = time.time()
            try:
                cursor = self._session.execute(query, values or None, prepare=False)
            except psycopg.Error as error:
                self._session.close()
                cause = self._lost_because = self._lost_because or str(error).partition("\n")[0]
                message = f"this process has lost its locks in the state {self._state}: {cause}"
                raise StoreError(f"{message}. Nothing that was recorded is lost.") from error
            self._renewed = sent
            return (cursor.fetchone() or [None])[0] if cursor.description else None

    def _on_notification(self, notification: psycopg.Notify) -> None:
        if listener := self._listeners.get(notification.channel):
            listener()

    def _renew(self, socket: int) -> None:
        """A notification, or the session's end, makes the socket readable. The next query takes either in."""
        with suppress(StoreError, OSError), selectors.DefaultSelector() as selector:
            selector.register(socket, selectors.EVENT_READ)
            while True:
                due = time.monotonic() + LEASE_SECONDS / 5
                while (left := due - time.monotonic()) > 0 and selector.select(left):
                    self._query("SELECT true")
                self._query(_END_THE_STUCK, LEASE_SECONDS)
