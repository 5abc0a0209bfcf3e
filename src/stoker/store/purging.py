"""Removes what is only history: old events, and stacks that were deleted long ago."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Table, func, select, true

from stoker.model.records import Copy, Outline, Progress, Root, Tombstone
from stoker.model.requests import Request
from stoker.store import tables
from stoker.store.store import Projects, Store
from stoker.store.transaction import Transaction

_ROWS_A_COMMIT = 2000
_PAUSE_SECONDS = 0.05
"""SQLite's writers in other processes look for a gap only now and then."""

_EVENTS, _OUTLINES = tables.events, tables.RECORDS[Outline]


@dataclass(frozen=True, slots=True)
class Purged:
    stacks: int = 0
    nested_stacks: int = 0
    events: int = 0

    def __bool__(self) -> bool:
        return bool(self.stacks or self.nested_stacks or self.events)

    def __add__(self, other: "Purged") -> "Purged":
        return Purged(self.stacks + other.stacks, self.nested_stacks + other.nested_stacks, self.events + other.events)


def purge(store: Store, before: float, *, dry_run: bool) -> Purged:
    total = Purged()
    for root in store.roots(Projects.ALL, deleted=True):
        with store.reading(root) as rows:
            due = _Past(rows, before).count() if _is_at_rest(rows) else Purged()
        total += _purge_root(store, root, before) if due and not dry_run else due
    return total


def _purge_root(store: Store, root: Root, before: float) -> Purged:
    total = Purged()
    while True:
        with store.writing(root) as rows:  # A request may have come since the last commit.
            removed = _Past(rows, before).remove_some() if _is_at_rest(rows) else Purged()
        total += removed
        if max(removed.events, removed.nested_stacks) < _ROWS_A_COMMIT:
            return total
        time.sleep(_PAUSE_SECONDS)


def _is_at_rest(rows: Transaction) -> bool:
    """Callers follow an operation by its events, so a tree that is being worked on keeps them all."""
    return rows.root()[0].progress is not Progress.IN_PROGRESS and not rows.tally(Request)[0]


class _Past:
    """What one root has from before a time."""

    def __init__(self, rows: Transaction, before: float) -> None:
        root, _ = rows.root()
        self._connection, self._id = rows.connection, root.id
        self._is_gone = (
            root.is_deleted and root.updated < before and not (rows.tally(Copy)[0] or rows.tally(Tombstone)[0])
        )
        old = true() if self._is_gone else _OUTLINES.c.deleted < before
        self._nested = (_OUTLINES.c.root == root.id) & (_OUTLINES.c.key != root.id) & old
        of_nested = _EVENTS.c.stack.in_(select(_OUTLINES.c.key).where(self._nested))
        self._events = (_EVENTS.c.root == root.id) & (
            true() if self._is_gone else (_EVENTS.c.time < before) | of_nested
        )

    def count(self) -> Purged:
        return Purged(int(self._is_gone), self._count(_OUTLINES, self._nested), self._count(_EVENTS, self._events))

    def remove_some(self) -> Purged:
        """Events go before their stack, and the root last, so a purge that is cut short leaves nothing unowned."""
        if (events := self._remove(_EVENTS, "id", self._events)) == _ROWS_A_COMMIT:
            return Purged(events=events)
        nested = self._remove(_OUTLINES, "key", self._nested)
        if nested == _ROWS_A_COMMIT or not self._is_gone:
            return Purged(0, nested, events)
        for table in (tables.inputs, *tables.RECORDS.values()):
            self._connection.execute(table.delete().where(table.c.root == self._id))
        roots = self._connection.execute(tables.roots.delete().where(tables.roots.c.id == self._id)).rowcount
        return Purged(roots, nested, events)

    def _count(self, table: Table, which: ColumnElement[bool]) -> int:
        return self._connection.execute(select(func.count()).select_from(table).where(which)).scalar_one()

    def _remove(self, table: Table, key: str, which: ColumnElement[bool]) -> int:
        some = select(table.c[key]).where(which).limit(_ROWS_A_COMMIT)
        return self._connection.execute(table.delete().where(table.c.root == self._id, table.c[key].in_(some))).rowcount
