"""The sandbox's SQLite file: documents, an index of their fields, counters and timers.

A document is the object as its service shows it, plus keys with a leading underscore that never leave the sandbox.
What requests send is stored encoded, so that a search of the state's folder does not turn up a template's secrets.
"""

import json
import os
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from stoker.sandbox.errors import SandboxError

Doc = dict[str, Any]

APPLICATION_ID = 0x53424F58
FORMAT = 1
LOCK_TIMEOUT = 60

TABLES = (
    "CREATE TABLE objects (seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, kind TEXT, doc BLOB)",
    "CREATE INDEX objects_by_kind ON objects (kind, seq)",
    "CREATE TABLE terms (term TEXT, seq INTEGER, PRIMARY KEY (term, seq)) WITHOUT ROWID",
    "CREATE TABLE numbers (name TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID",
    "CREATE TABLE timers (id TEXT UNIQUE, due REAL, step TEXT, details BLOB)",
    "CREATE INDEX timers_by_due ON timers (due)",
    "CREATE TABLE free (subnet TEXT, last TEXT, first TEXT, PRIMARY KEY (subnet, last)) WITHOUT ROWID",
)

# The fields that can be searched without a scan.
INDEXED = (
    *("id", "_keys", "mac_address", "floating_ip_address", "port_id", "device_id", "description", "metadata", "tags"),
    *("name", "fixed_ips", "volume_id", "security_group_id", "remote_group_id", "router_id", "subnetpool_id"),
    *("qos_policy_id", "updated", "security_groups", "device_owner", "network_id", "status"),
)


class Timer(NamedTuple):
    id: str
    due: float
    step: str
    details: Doc


class Store:
    def __init__(self, path: Path | None) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            # SQLite would make the file readable by all. An existing one must not be opened here:
            # closing any descriptor of a file drops every lock that this process holds on it.
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        self._db = sqlite3.connect(
            path or ":memory:", timeout=LOCK_TIMEOUT, isolation_level=None, check_same_thread=False
        )
        self.sql = self._db.execute
        self.peaks: Counter[str] = Counter()
        """The most that this instance has seen of each sum of `_usage`."""

    def close(self) -> None:
        self._db.close()

    def copy_to(self, other: "Store") -> None:
        self._db.backup(other._db)

    def clear(self) -> None:
        for table in ("objects", "terms", "timers", "free"):
            self.sql(f"DELETE FROM {table}")
        self.sql("DELETE FROM numbers WHERE name NOT IN ('salt', 'draws')")

    def prepare(self) -> bool:
        """Check the file's format, inside a transaction. True if it was empty and now has its tables."""
        if not self.sql("SELECT 1 FROM sqlite_master").fetchone():
            for statement in (*TABLES, f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT}"):
                self.sql(statement)
            return True
        if self.sql("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise SandboxError("it is some other program's database")
        if (found := self.sql("PRAGMA user_version").fetchone()[0]) != FORMAT:
            raise SandboxError(f"it has format {found}, and this version reads format {FORMAT}")
        return False

    def use_write_ahead_log(self) -> None:
        """Commits then survive the death of the process without waiting for the disk."""
        self.sql("PRAGMA synchronous = NORMAL")
        try:
            self.sql("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            # SQLite does not wait here for another process that is opening the file. That one makes the switch.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.sql("BEGIN IMMEDIATE")
        with self._db:
            yield

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A part of a transaction that is undone if it raises."""
        self.sql("SAVEPOINT attempt")
        try:
            yield
        except Exception:
            self.sql("ROLLBACK TO attempt")
            self.sql("RELEASE attempt")
            raise
        self.sql("RELEASE attempt")

    # Documents

    def get(self, id_: str, kind: str | None = None) -> Doc | None:
        row = self.sql("SELECT seq, doc, kind FROM objects WHERE id = ?", (_hex(id_),)).fetchone()
        return _load(row[0], row[1]) if row and kind in (None, row[2]) else None

    def __getitem__(self, id_: str) -> Doc:
        doc = self.get(id_)
        if doc is None:
            raise KeyError(id_)
        return doc

    def save(self, doc: Doc) -> None:
        old = self.get(doc["id"])
        row = (doc["_kind"], _pack(doc), _hex(doc["id"]))
        if old:
            self.sql("UPDATE objects SET kind = ?, doc = ? WHERE id = ?", row)
            doc["_seq"] = old["_seq"]
        else:
            doc["_seq"] = self.sql("INSERT INTO objects (kind, doc, id) VALUES (?, ?, ?)", row).lastrowid
        self._reindex(doc["_seq"], old, doc)

    def remove(self, id_: str) -> None:
        old = self[id_]
        self.sql("DELETE FROM objects WHERE id = ?", (_hex(id_),))
        self.cancel_timer(id_)
        self._reindex(old["_seq"], old, None)

    def _reindex(self, seq: int, old: Doc | None, new: Doc | None) -> None:
        before, after = _terms(old), _terms(new)
        self._db.executemany("DELETE FROM terms WHERE term = ? AND seq = ?", [(term, seq) for term in before - after])
        self._db.executemany("INSERT INTO terms VALUES (?, ?)", [(term, seq) for term in after - before])
        change = _usage(new)
        change.subtract(_usage(old))
        for name, amount in change.items():
            if amount:
                self.peaks[name] = max(self.peaks[name], self.add(name, amount))

    def find(self, kind: str, field: str, value: str) -> Iterator[Doc]:
        return self.scan(kind, field, [value])

    def first(self, kind: str, field: str, value: str) -> Doc | None:
        return next(self.find(kind, field, value), None)

    def scan(
        self, kind: str, field: str = "", values: Sequence[str] = (), *, after: int | None = None, newest: bool = False
    ) -> Iterator[Doc]:
        """A kind's documents in order of creation: all, or those with one of the values in an indexed field."""
        if not field:
            return self._batches("objects WHERE kind = ?", [kind], after, newest)
        condition, terms = _any_term(kind, field, values)
        return self._batches(f"terms CROSS JOIN objects USING (seq) WHERE {condition}", terms, after, newest)

    def breadth(self, kind: str, field: str, values: Sequence[str]) -> int:
        """How many documents a scan would read, counted only far enough to choose between two."""
        condition, terms = _any_term(kind, field, values)
        return len(self.sql(f"SELECT 1 FROM terms WHERE {condition} LIMIT 200", terms).fetchall())

    def scan_from(self, kind: str, field: str, least: str, *, after: int | None) -> Iterator[Doc]:
        """Newest first, the documents whose indexed field sorts at or after `least`."""
        source = "terms CROSS JOIN objects USING (seq) WHERE term >= ? AND term < ?"
        return self._batches(source, [_term(kind, field, least), _hex(f"{kind}.{field}>")], after, True)

    def _batches(self, source: str, values: list[str], after: int | None, newest: bool) -> Iterator[Doc]:
        """Read in growing batches: a caller who wants one pays for few, and may write between two."""
        order = "seq < ? ORDER BY seq DESC" if newest else "seq > ? ORDER BY seq"
        last, size = after or (2**62 if newest else 0), 4
        while True:
            rows = self.sql(f"SELECT seq, doc FROM {source} AND {order} LIMIT ?", [*values, last, size]).fetchall()
            for seq, packed in rows:
                if seq != last:  # A document that has two of the values comes twice.
                    last = seq
                    yield _load(seq, packed)
            if len(rows) < size:
                return
            size *= 8

    # Numbers: counters, quotas, and the sums of every document's `_usage`

    def number(self, name: str, default: int = 0) -> int:
        row = self.sql("SELECT value FROM numbers WHERE name = ?", (name,)).fetchone()
        return int(row[0]) if row else default

    def set_number(self, name: str, value: int) -> None:
        self.sql("REPLACE INTO numbers VALUES (?, ?)", (name, value))

    def add(self, name: str, amount: int) -> int:
        total = self.number(name) + amount
        self.set_number(name, total)
        return total

    # Timers: at most one for each object

    def set_timer(self, timer: Timer) -> None:
        self.sql("REPLACE INTO timers VALUES (?, ?, ?, ?)", (*timer[:3], _pack(timer.details)))

    def cancel_timer(self, id_: str) -> None:
        self.sql("DELETE FROM timers WHERE id = ?", (id_,))

    def pop_timer(self, now: float) -> Timer | None:
        row = self.sql("SELECT * FROM timers WHERE due <= ? ORDER BY due, rowid LIMIT 1", (now,)).fetchone()
        if row is None:
            return None
        self.cancel_timer(row[0])
        return Timer(row[0], row[1], row[2], _unpack(row[3]))


def words(value: Any) -> list[str]:
    """A field's value as the texts that a query can name it by."""
    if isinstance(value, list):
        return [word for item in value for word in words(item)]
    if isinstance(value, dict):
        return [f"{key}={item}" for key, item in value.items()]
    return [] if value is None else [str(value)]


def public(doc: Doc) -> Doc:
    return {key: value for key, value in doc.items() if not key.startswith("_")}


def _pack(doc: Doc) -> bytes:
    return zlib.compress(json.dumps(doc).encode(), 1, wbits=10)


def _unpack(packed: bytes) -> Doc:
    doc: Doc = json.loads(zlib.decompress(packed).decode())
    return doc


def _hex(text: str) -> str:
    """Sorts as the text does."""
    return text.encode().hex()


def _term(kind: str, field: str, value: str) -> str:
    return _hex(f"{kind}.{field}={value}")


def _load(seq: int, packed: bytes) -> Doc:
    return _unpack(packed) | {"_seq": seq}


def _any_term(kind: str, field: str, values: Sequence[str]) -> tuple[str, list[str]]:
    return f"term IN ({','.join('?' * len(values))})", [_term(kind, field, value) for value in values]


def _terms(doc: Doc | None) -> set[str]:
    if doc is None:
        return set()
    return {_term(doc["_kind"], field, word) for field in INDEXED if field in doc for word in words(doc[field])}


def _usage(doc: Doc | None) -> Counter[str]:
    if doc is None:
        return Counter()
    amounts = {doc["_kind"]: 1, **doc.get("_usage", {})}
    return Counter({f"used {doc['_project']} {name}": amount for name, amount in amounts.items()})
