"""Reads every record of a state, and finds those that are damaged or refer to what is not there. It writes nothing."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from stoker.model.records import Copy
from stoker.store import tables
from stoker.store.codec import build, parse
from stoker.store.connection import Connection, stored_text
from stoker.store.database import Database
from stoker.store.key_change import last_key_change
from stoker.store.layout import Layout, Page, layouts, pages
from stoker.store.shared_values import PLACES, SharedValues
from stoker.store.vault import Vault, WrongKey

_REFERRING = {"input": tables.INPUTS.name, "copy": tables.RECORDS[Copy].name}
"""By a column's name, the table in which its value is a key."""
_ROOTS_INPUTS = "input", "settled_input"


class Fault(Struct, frozen=True):
    """What is wrong in the same way with one stack's rows in one table, or with the state as a whole."""

    problem: str
    stack: str | None = None
    """Its name, unless it is deleted or gone."""
    stack_id: str | None = None
    table: str | None = None
    count: int = 1
    key: str | None = None
    """That of the first such row."""


class Verified(Struct, frozen=True):
    records: int
    findings: tuple[Fault, ...]


def verify(database: Database) -> Verified:
    """As of one moment. An older format is not migrated, so its records are only held to being JSON."""
    with database.as_it_is() as (connection, vault, is_current):
        backend, reading = database.backend, _Reading(connection, vault, is_current=is_current)
        faults = [Fault(f"the database is corrupt: {it}") for it in backend.corruption(connection)]
        if (change := last_key_change(connection, backend.dialect)) and not change.is_wiped:
            again = f"run `stoker state rotate-key --to {change.key_file}` again"
            faults.append(Fault(f"its files still hold what the old key sealed: {again}"))
        present = connection.column(backend.dialect.tables)
        missing = [name for name in layouts() if name not in present] if is_current else []
        faults += [Fault("the table is missing", table=name) for name in missing]
        if not missing:
            for table in layouts().values():
                if table.name in present and (table.is_sealed or "root" in table.columns):
                    reading.read(table)
        return Verified(reading.records, (*faults, *reading.faults()))


class _Reading:
    def __init__(self, connection: Connection, vault: Vault, *, is_current: bool) -> None:
        self.records = 0
        self._connection, self._vault, self._is_current = connection, vault, is_current
        self._counts = Counter[tuple[str, str, str]]()
        self._first_keys: dict[tuple[str, str, str], str] = {}
        self._values = "", SharedValues()

    def read(self, table: Layout) -> None:
        needed = {*table.key, "root", "body", *_REFERRING}  # Every format has these.
        table = table._replace(columns=tuple(it for it in table.columns if it in needed))
        for page in pages(self._connection, table):
            self.records += len(page) * table.is_sealed
            for row, problem in self._problems(table, page):
                place = table.root_of(row), table.name, problem
                self._counts[place] += 1
                self._first_keys.setdefault(place, " ".join(str(row[it]) for it in table.key if it != "root"))

    def faults(self) -> Iterator[Fault]:
        for (root, table, problem), count in sorted(self._counts.items()):
            name = next(iter(self._connection.column("SELECT name FROM roots WHERE id = ?", root)), None)
            yield Fault(problem, name, root or None, table, count, self._first_keys[root, table, problem])

    def _problems(self, table: Layout, page: Page) -> Iterator[tuple[dict[str, Any], str]]:
        if "root" in table.columns:
            found = self._connection.rows_for("SELECT id FROM roots WHERE id IN ({rows})", {it["root"] for it in page})
            roots = {root for (root,) in found}
            yield from ((row, "its stack is missing") for row in page if row["root"] not in roots)
        for row in page:
            if table.is_sealed and (problem := self._problem_of_record(table, row)):
                yield row, problem
            for column, target in _REFERRING.items():
                if row.get(column) and not self._has(target, table.root_of(row), row[column]):
                    yield row, f"its {column} is missing"

    def _problem_of_record(self, table: Layout, row: dict[str, Any]) -> str | None:
        root, kind = table.root_of(row), tables.KINDS.get(table.name)
        try:
            plain = self._vault.unseal(row["body"])
        except (WrongKey, TypeError):
            return "it cannot be decrypted"
        try:
            fields = parse(plain)
            if table.name == tables.SHARED_VALUES.name:
                return None if self._vault.name(plain).startswith(row["key"]) else "it holds another row's value"
            if PLACES in fields and (problem := self._join(root, fields)):
                return problem
            record = build(kind, fields) if kind and self._is_current else None
        except (ValueError, TypeError, LookupError):
            return "it cannot be decoded"
        if table.name == "roots":
            if fields.get("id") != root:
                return "it holds another row's record"
            if not all(self._has(tables.INPUTS.name, root, fields[it]) for it in _ROOTS_INPUTS if fields.get(it)):
                return "its input is missing"
        elif (key := getattr(record, "key", None)) and row.get("key") not in (None, stored_text(key)):
            return "it holds another row's record"
        return None

    def _join(self, root: str, fields: dict[str, Any]) -> str | None:
        if self._values[0] != root:  # Or another root's value in the cache would hide that this one's is lost.
            self._values = root, SharedValues()
        keys = {place[0] for place in fields[PLACES]}
        try:
            self._values[1].join(fields, self._connection, self._vault, root, {})
        except (WrongKey, ValueError, TypeError):
            is_there = all(self._has(tables.SHARED_VALUES.name, root, key) for key in keys)
            return f"its shared value is {'damaged' if is_there else 'missing'}"
        return None

    def _has(self, table: str, root: str, key: str) -> bool:
        return bool(list(self._connection.execute(f"SELECT 1 FROM {table} WHERE root = ? AND key = ?", (root, key))))
