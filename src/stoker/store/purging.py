"""Removes what is only history: old events, operations and revisions, and stacks that were deleted long ago."""

import math
import time
from functools import partial

from msgspec import Struct
from msgspec.structs import astuple

from stoker.model.records import Copy, Progress, Root, Tombstone
from stoker.model.requests import Request
from stoker.store import tables
from stoker.store.damage import UnreadableRoot
from stoker.store.store import Projects, Store
from stoker.store.transaction import Transaction

_ROWS_A_COMMIT = 2000
_PAUSE_SECONDS = 0.05
"""SQLite's writers in other processes look for a gap only now and then."""


class Purged(Struct, frozen=True):
    stacks: int = 0
    nested_stacks: int = 0
    events: int = 0
    damaged: tuple[str, ...] = ()
    """The names of the stacks that were passed over, as nothing tells whether they are in use."""
    operations: int = 0
    revisions: int = 0

    def __bool__(self) -> bool:
        return bool(self.stacks or self.nested_stacks or self.events or self.operations or self.revisions)

    def __add__(self, other: "Purged") -> "Purged":
        return Purged(*(own + others for own, others in zip(astuple(self), astuple(other), strict=True)))


def purge(store: Store, before: float, *, dry_run: bool) -> Purged:
    total = Purged()
    for root in store.roots(Projects.ALL, deleted=True):
        if isinstance(root, UnreadableRoot):
            total += Purged(damaged=(root.name,))
            continue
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
        limit = math.inf if self._is_gone else before
        self._nested = "outlines WHERE root = ? AND key != root" + ("" if self._is_gone else " AND deleted < ?")
        self._of_nested = (root.id,) if self._is_gone else (root.id, before)
        self._events = f"events WHERE root = ? AND (time < ? OR stack IN (SELECT key FROM {self._nested}))"
        self._of_events = root.id, limit, *self._of_nested
        self._history = rows.history
        # A kept copy is of use only with the revision to go back to.
        self._outdated = partial(rows.history.outdated, limit, keeps_revisions=root.kept_until is not None)

    def count(self) -> Purged:
        counts = self._count(self._nested, *self._of_nested), self._count(self._events, *self._of_events)
        operations, revisions = self._outdated()
        return Purged(int(self._is_gone), *counts, operations=len(operations), revisions=len(revisions))

    def remove_some(self) -> Purged:
        """Events go before their stack, and the root last, so a purge that is cut short leaves nothing unowned."""
        if (events := self._remove("events", "id", self._events, *self._of_events)) == _ROWS_A_COMMIT:
            return Purged(events=events)
        nested = self._remove("outlines", "key", self._nested, *self._of_nested)
        if nested == _ROWS_A_COMMIT:
            return Purged(0, nested, events)
        operations, revisions = self._outdated()
        self._history.drop_operations(operations)
        self._history.drop_revisions(revisions)
        removed = Purged(0, nested, events, operations=len(operations), revisions=len(revisions))
        if not self._is_gone:
            return removed
        for table in tables.OF_A_ROOT:
            self._connection.run(f"DELETE FROM {table} WHERE root = ?", self._id)
        return removed + Purged(self._connection.run("DELETE FROM roots WHERE id = ?", self._id).rowcount)

    def _count(self, rows: str, *values: object) -> int:
        return int(self._connection.column(f"SELECT count(*) FROM {rows}", *values)[0])

    def _remove(self, table: str, key: str, rows: str, *values: object) -> int:
        statement = f"DELETE FROM {table} WHERE root = ? AND {key} IN (SELECT {key} FROM {rows} LIMIT ?)"
        return self._connection.run(statement, self._id, *values, _ROWS_A_COMMIT).rowcount
