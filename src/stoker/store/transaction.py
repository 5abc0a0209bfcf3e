"""The reads and writes on one root's rows, within one transaction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from sqlalchemy import Connection, CursorResult, Executable, bindparam, func

from stoker.model.records import Copy, Event, Input, Progress, Record, Root, Verb
from stoker.model.requests import Request
from stoker.store import statements, tables
from stoker.store.backend import StoreError
from stoker.store.codec import decode, encode
from stoker.store.vault import Vault

T = TypeVar("T")


@dataclass
class Batch:
    """What one commit writes."""

    root: Root | None = None
    records: dict[tuple[type, str], Record | None] = field(default_factory=dict)
    """By class and key. None drops the record."""
    events: list[Event] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.root or self.records or self.events)

    def put(self, record: Record) -> None:
        self.records[type(record), record.key] = record

    def drop(self, kind: type, key: str) -> None:
        self.records[kind, key] = None


class Transaction:
    """It shows nothing, and changes nothing, unless the root is in the project that it claims."""

    def __init__(self, connection: Connection, vault: Vault, root: Root) -> None:
        self.connection = connection
        self._vault = vault
        self._root = root
        self._dialect = connection.dialect.name

    def lock(self) -> None:
        """Waits for the root's other writers. Those of a root that is not there yet meet in `insert`."""
        if self._dialect != "sqlite":  # Which has only one writer.
            self._run(statements.LOCK)

    def root(self) -> tuple[Root, int]:
        """The root as it is now, and its revision. One that has been purged reads as deleted."""
        if (row := self._run(statements.ROOT).first()) is None:
            return replace(self._root, epoch=self._root.epoch + 1, verb=Verb.DELETE, progress=Progress.COMPLETE), 0
        return self._open(Root, row.body), row.revision

    def next_serial(self) -> int:
        """The revision that this transaction's write will give the root."""
        return self.root()[1] + 1

    def records(self, kind: type[T], *, deleted: bool = False, **columns: str) -> list[T]:
        """In the order of their arrival where that is recorded, and else of their keys."""
        query = statements.in_order(tables.RECORDS[kind], *columns, deleted=deleted)
        return [self._open(kind, body) for body in self._run(query, **columns).scalars()]

    def newer(self, kind: type[T], serial: int) -> list[T]:
        query = statements.newer(tables.RECORDS[kind])
        return [self._open(kind, body) for body in self._run(query, serial=serial).scalars()]

    def tally(self, kind: type, **columns: str) -> tuple[int, int]:
        """How many there are, and their bytes."""
        table = tables.RECORDS[kind]
        query = statements.owned(table, *columns).with_only_columns(func.count(), func.sum(func.length(table.c.body)))
        totals: Sequence[int] = self._run(query, **columns).one()
        return totals[0], totals[1] or 0

    def record(self, kind: type[T], key: str) -> T | None:
        table = tables.inputs if kind is Input else tables.RECORDS[kind]
        body = self._run(statements.owned(table, "key"), key=key).scalar()
        return None if body is None else self._open(kind, body)

    def events(self, stack: str | None, past: int | None, most: int, *, backwards: bool) -> Iterator[tuple[int, Event]]:
        """Each with its number."""
        columns = tables.events.c
        query = statements.owned(tables.events).add_columns(columns.id).limit(most)
        if stack is not None:
            query = query.where(columns.stack == stack)
        if past is not None:
            query = query.where(columns.id < past if backwards else columns.id > past)
        rows = self._run(query.order_by(columns.id.desc() if backwards else columns.id))
        return ((row.id, self._open(Event, row.body)) for row in rows)

    def insert(self, root: Root) -> bool:
        """Whether the name was free."""
        row = {"id": root.id, "project": root.project, "revision": 0, **self._root_row(root)}
        claim = statements.insert(self._dialect, tables.roots).on_conflict_do_nothing().returning(tables.roots.c.id)
        return bool(self.connection.execute(claim, row).first())

    def keep(self, wanted: Input) -> str:
        """Stores an input, and returns its id."""
        text = encode(wanted)
        key = self._vault.name(text)
        row = {"root": self._root.id, "key": key, "body": self._vault.seal(text)}
        self.connection.execute(statements.insert(self._dialect, tables.inputs).on_conflict_do_nothing(), row)
        return key

    def write(self, batch: Batch, *, epoch: int | None = None) -> None:
        """A runner gives the epoch that it holds the root at. A door holds none, and never writes a root or a copy."""
        row = self._root_row(batch.root) if batch.root else {}
        if epoch is None:
            revised = self._run(statements.REVISE, **row)
        else:
            revised = self._run(statements.REVISE_IF_HELD, held_at=epoch, **row)
        if not revised.rowcount:
            raise self.overtaken()
        self._write_records(batch.records)
        if events := self._without_stale_endings(batch.events):
            rows = [
                {"root": self._root.id, "stack": it.stack, "time": it.time, "body": self._seal(it)} for it in events
            ]
            self.connection.execute(tables.events.insert(), rows)
        if batch.root and batch.root.progress is Progress.COMPLETE:
            own = [key for key in (batch.root.input, batch.root.settled_input) if key]
            self.connection.execute(statements.DROP_UNUSED_INPUTS, {"root_id": batch.root.id, "own": own})

    def overtaken(self) -> StoreError:
        return StoreError(f"another command has changed the stack {self._root.name} meanwhile. Run this one again.")

    def _without_stale_endings(self, events: list[Event]) -> list[Event]:
        """The caller of a request that the runner has not seen yet would take an older one's end for its own."""
        if not any(event.ends_a_stack for event in events):
            return events
        awaited = {it.stack for it in self.records(Request) if not it.taken and it.verb is not Verb.DISCARD}
        return [event for event in events if not (event.ends_a_stack and event.stack in awaited)]

    def _write_records(self, records: Mapping[tuple[type, str], Record | None]) -> None:
        for kind in {kind for kind, _ in records}:
            table, root = tables.RECORDS[kind], self._root.id
            queried = [column.name for column in table.c if column.name not in ("root", "key", "body")]
            own = {key: record for (of, key), record in records.items() if of is kind}
            if puts := [
                {"root": root, "key": key, "body": self._seal(record), **{it: getattr(record, it) for it in queried}}
                for key, record in own.items()
                if record
            ]:
                self.connection.execute(statements.upsert(self._dialect, table), puts)
            if drops := [{"root_id": root, "gone": key} for key, record in own.items() if not record]:
                self.connection.execute(statements.drop(table), drops)
        if copies := [{"gone": key} for (kind, key), record in records.items() if kind is Copy and not record]:
            for table in (table for table in tables.RECORDS.values() if "copy" in table.c):
                if self._run(statements.any_owned(table)).first():
                    self.connection.execute(table.delete().where(table.c.copy == bindparam("gone")), copies)

    def _run(self, statement: Executable, /, **values: object) -> CursorResult[Any]:
        whose = {"root_id": self._root.id, "root_project": self._root.project}
        return self.connection.execute(statement, whose | values)

    def _root_row(self, root: Root) -> dict[str, Any]:
        return {"name": None if root.is_deleted else root.name, "epoch": root.epoch, "body": self._seal(root)}

    def _seal(self, record: object) -> bytes:
        return self._vault.seal(encode(record))

    def _open(self, kind: type[T], body: bytes) -> T:
        return decode(kind, self._vault.unseal(body))
