"""The reads and writes on one root's rows, within one transaction."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.history import HistoryEntry
from stoker.model.paths import last
from stoker.model.records import Copy, Event, Input, Outline, Progress, Record, Root, Verb
from stoker.model.requests import Request
from stoker.store.backend import Overtaken
from stoker.store.codec import encode, flatten
from stoker.store.connection import Row, marks
from stoker.store.damage import Reader, damaged
from stoker.store.history import History
from stoker.store.links import keep_values, relink, value_term
from stoker.store.shared_values import Splitter
from stoker.store.tables import INPUTS, RECORDS, Table

T = TypeVar("T")

_THE_ROOT = "FROM roots WHERE id = ? AND project = ?"
_DROP_UNUSED_INPUTS = """
    DELETE FROM inputs WHERE root = ? AND key NOT IN (?, ?) AND key NOT IN (
        SELECT input FROM requests WHERE root = ? AND input IS NOT NULL
        UNION SELECT input FROM snapshots WHERE root = ? AND input IS NOT NULL
    ) RETURNING key
"""


class Batch(Struct):
    """What one commit writes."""

    root: Root | None = None
    records: dict[tuple[type, str], Record | None] = {}
    """By class and key. None drops the record."""
    events: list[Event] = []
    terms: dict[str, Sequence[str]] = {}
    """By key, for each copy that is at rest: the terms by which it can be found."""
    history: list[HistoryEntry] = []
    checked: float | None = None
    """The time, if the whole stack has been checked."""
    reports: list[Callable[[], None]] = []
    """Each is called once it is committed, and not at all if it is not."""
    then: "Callable[[Transaction], None] | None" = None
    """What else is to be done in that commit."""

    def __bool__(self) -> bool:
        return bool(self.root or self.records or self.events or self.history or self.checked)

    def put(self, record: Record) -> None:
        self.records[type(record), record.key] = record

    def record(self, entry: HistoryEntry) -> None:
        """Makes all that it has so far one operation, which is complete with this commit."""
        self.history.append(replace(entry, status=f"{entry.verb}_{Progress.COMPLETE}", ended=entry.time))
        self.events = [replace(event, operation=entry.id) for event in self.events]

    def drop(self, kind: type, key: str) -> None:
        self.records[kind, key] = None


class EventFilter(Struct, frozen=True):
    """What is not given lets every event pass."""

    resources: Collection[str] | None = None
    """Their names. A stack's own events have the empty one."""
    verbs: Collection[str] | None = None
    progress: Collection[str] | None = None


ALL_EVENTS = EventFilter()


class Transaction:
    """It shows nothing, and changes nothing, unless the root is in the project that it claims."""

    def __init__(self, reader: Reader, root: Root) -> None:
        self.connection = reader.connection
        self._reader = reader
        self._vault = reader.vault
        self._root = root
        self.written: list[Batch] = []

    @property
    def history(self) -> History:
        return History(self._reader, self._root)

    def lock(self, for_update: str) -> None:
        """Waits for the root's other writers. Those of a root that is not there yet meet in `insert`."""
        if for_update:
            self.connection.run(f"SELECT id {_THE_ROOT} {for_update}", self._root.id, self._root.project)

    def root(self) -> tuple[Root, int]:
        """The root as it is now, and its revision. One that has been purged reads as deleted."""
        match self.connection.rows(f"SELECT body, revision {_THE_ROOT}", self._root.id, self._root.project):
            case [(body, revision)]:
                return self._open(Root, body), revision
        return replace(self._root, epoch=self._root.epoch + 1, verb=Verb.DELETE, progress=Progress.COMPLETE), 0

    def epoch(self) -> int | None:
        """None if the root is not stored."""
        return next(iter(self.connection.column(f"SELECT epoch {_THE_ROOT}", self._root.id, self._root.project)), None)

    def last_checked(self) -> float | None:
        return next(
            iter(self.connection.column(f"SELECT checked {_THE_ROOT}", self._root.id, self._root.project)), None
        )

    def note_check(self, time: float) -> None:
        self.connection.run("UPDATE roots SET checked = ? WHERE id = ?", time, self._root.id)

    def next_serial(self) -> int:
        """The revision that this transaction's write will give the root."""
        revisions = self.connection.column(f"SELECT revision {_THE_ROOT}", self._root.id, self._root.project)
        return int(revisions[0] if revisions else 0) + 1

    def records(self, kind: type[T], *, deleted: bool = False, **columns: str) -> list[T]:
        """In the order of their arrival where that is recorded, and else of their keys."""
        table = RECORDS[kind]
        living = " AND deleted IS NULL" if "deleted" in table.columns and not deleted else ""
        order = "serial, key" if "serial" in table.columns else "key"
        rows = self._owned("body", table.name, f"{matching(columns)}{living} ORDER BY {order}", *columns.values())
        return [self._open(kind, body) for (body,) in rows]

    def restless(self, kind: type[T]) -> list[T]:
        """The copies or the outlines that are not at rest."""
        living = " AND deleted IS NULL" if "deleted" in RECORDS[kind].columns else ""
        return [
            self._open(kind, it) for (it,) in self._owned("body", RECORDS[kind].name, f" AND at_rest IS NULL{living}")
        ]

    def copies_at(self, stack: str, names: Iterable[str]) -> list[Copy]:
        return self._among(Copy, " AND stack = ? AND resource IN ({rows})", map(self._vault.tag, names), stack)

    def copies_in(self, stacks: Iterable[str]) -> list[Copy]:
        return self._among(Copy, " AND stack IN ({rows})", stacks)

    def copies_with_ids(self, ids: Iterable[str]) -> list[Copy]:
        """Like the other look-ups by a digest, it may give a few more."""
        return self._among(Copy, " AND object IN ({rows})", map(self._vault.tag, ids))

    def copies_with_terms(self, terms: Iterable[str]) -> list[Copy]:
        """Those at rest."""
        linked = " AND key IN (SELECT key FROM links WHERE root = ? AND term IN ({rows}))"
        return self._among(Copy, linked, map(self._vault.tag, terms), self._root.id)

    def with_keys(self, kind: type[T], keys: Iterable[str]) -> list[T]:
        living = " AND deleted IS NULL" if "deleted" in RECORDS[kind].columns else ""
        return self._among(kind, living + " AND key IN ({rows})", keys)

    def of_copy(self, kind: type[T], key: str) -> list[T]:
        # A copy's key is unique. Given the root as well, SQLite would scan all of its rows.
        rows = self.connection.rows(f"SELECT root, body FROM {RECORDS[kind].name} WHERE copy = ?", key)
        return [self._open(kind, body) for root, body in rows if root == self._root.id]

    def count(self, kind: type) -> int:
        return int(self._owned("count(*)", RECORDS[kind].name, "")[0][0])

    def newer(self, kind: type[T], serial: int) -> list[T]:
        rows = self._owned("body", RECORDS[kind].name, " AND serial > ? ORDER BY serial", serial)
        return [self._open(kind, body) for (body,) in rows]

    def tally(self, kind: type, **columns: str) -> tuple[int, int]:
        """How many there are, and their bytes."""
        totals = "count(*), sum(length(body))"
        [(count, size)] = self._owned(totals, RECORDS[kind].name, matching(columns), *columns.values())
        return count, size or 0

    def has_server_request(self) -> bool:
        return bool(self._owned("1", "requests", " AND command IS NULL LIMIT 1"))

    def record(self, kind: type[T], key: str) -> T | None:
        rows = self._owned("body", (INPUTS if kind is Input else RECORDS[kind]).name, " AND key = ?", key)
        return self._open(kind, rows[0][0]) if rows else None

    def events(
        self, stack: str | None, past: int | None, most: int, *, backwards: bool, only: EventFilter = ALL_EVENTS
    ) -> list[tuple[int, Event]]:
        """Each with its number."""
        bounds = {" AND stack = ?": stack, " AND id < ?" if backwards else " AND id > ?": past}
        given = {clause: value for clause, value in bounds.items() if value is not None}
        rest, values = "".join(given), list(given.values())
        resources = None if only.resources is None else list(map(self._vault.tag, only.resources))
        for column, allowed in {"resource": resources, "verb": only.verbs, "progress": only.progress}.items():
            if allowed is not None and list(allowed) == [Progress.FAILED]:
                rest += " AND progress = 'FAILED'"  # Spelt out, so that the index of failures is used.
            elif allowed is not None:
                rest += f" AND {column} IN {marks([*allowed] or [''])}"
                values += map(str, allowed or [""])
        rest += f" ORDER BY id {'DESC' if backwards else 'ASC'} LIMIT ?"
        return [
            (number, self._open(Event, it)) for number, it in self._owned("id, body", "events", rest, *values, most)
        ]

    def insert(self, root: Root) -> bool:
        """Whether the name was free."""
        row = root.id, root.project, root.created, 0, *self._root_row(root)
        columns = "id, project, created, revision, name, epoch, protects, kept_until, awaits_trust, body"
        claim = f"INSERT INTO roots ({columns}) VALUES {marks(row)}"
        if not self.connection.rows(f"{claim} ON CONFLICT DO NOTHING RETURNING id", *row):
            return False
        self.connection.run("UPDATE planned_names SET uses = uses + 1 WHERE name = ?", root.name)
        return True

    def keep(self, wanted: Input) -> str:
        """Stores an input, and returns its id."""
        key = self._vault.name(encode(wanted))
        if not self._owned("1", INPUTS.name, " AND key = ?", key):
            self.history.add_input(key, wanted)
        return key

    def write(self, batch: Batch, *, epoch: int | None = None) -> None:
        """A runner gives the epoch at which it holds the root. An API handler has none, and writes no root or copy."""
        self._revise(batch.root, epoch)
        self._write_records(batch)
        events, root = self._without_stale_endings(batch.events), self._root.id
        rows = [
            (root, it.stack, it.time, body, self._vault.tag(last(it.path)), it.verb.value, it.progress.value)
            for it, body in zip(events, self._seal(events), strict=True)
        ]
        insert = "INSERT INTO events (root, stack, time, body, resource, verb, progress) VALUES {rows}"
        self.connection.run_on(insert, rows)
        self.history.add(batch.history)
        self.written.append(replace(batch, events=events))
        if batch.checked:
            self.note_check(batch.checked)
        if batch.root and batch.root.is_deleted:
            self.history.drop_revisions(self.history.numbers().values())  # They may hold secrets.
            self.connection.run("DELETE FROM watches WHERE root = ?", root)
        if batch.root and batch.root.progress is Progress.COMPLETE:
            own = batch.root.input or "", batch.root.settled_input or ""
            dropped = self.connection.column(_DROP_UNUSED_INPUTS, root, *own, root, root)
            relink(self.connection, root, {INPUTS.link_key(key): [] for key in dropped})
        if batch.then:
            batch.then(self)

    def overtaken(self) -> Overtaken:
        return Overtaken(f"another command has changed the stack {self._root.name} meanwhile. Run this one again.")

    def _revise(self, root: Root | None, epoch: int | None) -> None:
        changes = ", name = ?, epoch = ?, protects = ?, kept_until = ?, awaits_trust = ?, body = ?" if root else ""
        row = self._root_row(root) if root else ()
        where = {"id": self._root.id, "project": self._root.project, **({} if epoch is None else {"epoch": epoch})}
        statement = f"UPDATE roots SET revision = revision + 1{changes} WHERE true{matching(where)}"
        if not self.connection.run(statement, *row, *where.values()).rowcount:
            raise self.overtaken()

    def _without_stale_endings(self, events: list[Event]) -> list[Event]:
        """The caller of a request that the runner has not seen yet would take an older one's end for its own."""
        if not any(event.ends_a_stack for event in events):
            return events
        awaited = {it.stack for it in self.records(Request) if not it.taken and it.verb is not Verb.DISCARD}
        return [event for event in events if not (event.stack in awaited and event.ends_a_stack)]

    def _write_records(self, batch: Batch) -> None:
        puts, drops, root = defaultdict(list), defaultdict(list), self._root.id
        terms: dict[str, list[str]] = {}
        for (kind, key), record in batch.records.items():
            if record is None:
                drops[kind].append(key)
            else:
                puts[kind].append(record)
        splitter = Splitter(self._vault)
        for kind, put in puts.items():
            terms |= self._put(RECORDS[kind], put, batch, splitter)
        for kind, keys in drops.items():
            statement = f"DELETE FROM {RECORDS[kind].name} WHERE root = ? AND key IN ({{rows}})"
            self.connection.run_on(statement, [(key,) for key in keys], root)
            terms |= {RECORDS[kind].link_key(key): [] for key in keys} if RECORDS[kind].shares else {}
        for table in RECORDS.values() if Copy in drops else ():
            if "copy" in table.columns and self._owned("1", table.name, " LIMIT 1"):
                # A copy's key is unique. Given the root as well, SQLite would scan all of its rows.
                statement = f"DELETE FROM {table.name} WHERE copy IN ({{rows}}) RETURNING key"
                dropped = self.connection.rows_for(statement, drops[Copy])
                terms |= {table.link_key(key): [] for (key,) in dropped} if table.shares else {}
        keep_values(self.connection, self._vault, root, splitter.texts)
        relink(self.connection, root, terms)

    def _put(self, table: Table, records: list[Any], batch: Batch, splitter: Splitter) -> dict[str, list[str]]:
        """Returns the terms of each record that can have any, by its key."""
        tag, written = self._vault.tag, ("body", *table.all_columns)
        terms, texts, rows = {}, [], []
        for record in records:
            key, fields = record.key, flatten(record)
            if table.shares:
                values = splitter.split(fields, table.shares, in_memory=type(record) is Outline)
                terms[table.link_key(key)] = [*map(value_term, values), *map(tag, batch.terms.get(key, ()))]
            texts.append(encode(fields))
            row = [getattr(record, name) for name in table.columns]
            if table.rests:
                row += [tag(getattr(record, name) or "") for name in table.tagged.values()]
                row.append(1 if (key in batch.terms if type(record) is Copy else record.is_at_rest) else None)
            rows.append(row)
        bodies, root = self._vault.seal_each(texts), self._root.id
        insert = f"INSERT INTO {table.name} (root, key, {', '.join(written)}) VALUES {{rows}}"
        changes = ", ".join(f"{name} = excluded.{name}" for name in written)
        whole = [(root, it.key, body, *row) for it, body, row in zip(records, bodies, rows, strict=True)]
        self.connection.run_on(f"{insert} ON CONFLICT (root, key) DO UPDATE SET {changes}", whole)
        return terms

    def _among(self, kind: type[T], rest: str, items: Iterable[str], *values: object) -> list[T]:
        query = f"SELECT body FROM {RECORDS[kind].name} WHERE root = (SELECT id {_THE_ROOT}){rest}"
        rows = self.connection.rows_for(query, items, self._root.id, self._root.project, *values)
        return [self._open(kind, body) for (body,) in rows]

    def _owned(self, columns: str, table: str, rest: str, *values: object) -> list[Row]:
        query = f"SELECT {columns} FROM {table} WHERE root = (SELECT id {_THE_ROOT}){rest}"
        return self.connection.rows(query, self._root.id, self._root.project, *values)

    def _root_row(self, root: Root) -> tuple[Any, ...]:
        name, kept_until = (None, None) if root.is_deleted else (root.name, root.kept_until)
        awaits_trust = 1 if name and root.is_imported and not root.trust else None
        return name, root.epoch, int(bool(root.protected)), kept_until, awaits_trust, *self._seal([root])

    def _seal(self, records: Iterable[object]) -> list[bytes]:
        return self._vault.seal_each([encode(record) for record in records])

    def _open(self, kind: type[T], body: bytes) -> T:
        if (record := self._reader.read(self._root.id, kind, body)) is None:
            raise damaged(self._root)
        return record


def matching(columns: Iterable[str]) -> str:
    return "".join(f" AND {name} = ?" for name in columns)
