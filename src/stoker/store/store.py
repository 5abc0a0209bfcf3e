"""Finds roots, and reads and writes their records. Every access names a project.

A read of one stack raises `Damaged` for a record that it cannot read. A read across stacks never does: it passes over
such a record, and gives an `UnreadableRoot` in the place of such a root.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from itertools import chain, product, repeat
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from stoker.model.guests import Config
from stoker.model.records import Copy, Event, Input, Record, Root
from stoker.store import tables
from stoker.store.codec import encode
from stoker.store.connection import Row
from stoker.store.damage import Reader, intact, unreadable_root
from stoker.store.database import Database
from stoker.store.migrations import MIGRATIONS, Migration
from stoker.store.shared_values import SharedValues
from stoker.store.transaction import ALL_EVENTS, Batch, EventFilter, Transaction, matching

T = TypeVar("T")

LOCAL = "local"
"""The project of a stack that the command line makes with no need to log in."""

_FIRST_READ, _LARGEST_READ = 25, 500
"""Rows that are read as they are needed come in pages that grow, since most callers want only a few."""
_ROOT_COLUMNS = "roots.id, roots.project, roots.name, roots.epoch, roots.created, roots.body"
_NESTED_ID = """
    SELECT outlines.key FROM outlines JOIN roots ON roots.id = outlines.root
    WHERE roots.project = ? AND outlines.name = ? AND outlines.deleted IS NULL AND outlines.key != roots.id LIMIT 1
"""
_DEPLOYED = """
    SELECT configs.root, configs.body
    FROM deployments CROSS JOIN configs CROSS JOIN roots AS own CROSS JOIN roots AS its
    WHERE deployments.server = ? AND configs.key = deployments.config
      AND own.id = deployments.root AND own.project = ? AND its.id = configs.root AND its.project = own.project
"""


class Projects(Enum):
    ALL = "all"
    """For those who may see every stack: an admin, and whoever has the state and its key."""


class Store:
    def __init__(self, location: Path | str, key_file: Path, migrations: Sequence[Migration] = MIGRATIONS) -> None:
        """`location` is the path of a SQLite file, or as text a PostgreSQL URL."""
        self.database = Database(location, key_file, migrations)
        self._values = SharedValues()
        self.on_commit: list[Callable[[Root, Batch], None]] = [_report]
        """Each is told of what this process has committed, and must neither block nor raise."""

    @property
    def rows_read(self) -> int:
        """How many it has decrypted so far, which is most of what an operation's reading costs."""
        return self.database.vault.unsealed

    def close(self) -> None:
        self.database.close()

    def prepare(self) -> None:
        """Makes the state if there is none, and raises `StoreError` if it cannot be written."""
        with self.database.writing():
            pass

    # Finding roots

    def roots(self, project: str | Projects, *, deleted: bool = False) -> list[Root]:
        return self._roots(project, "true" if deleted else "name IS NOT NULL")

    def by_age(self, project: str | Projects, *, newest_first: bool, past: tuple[float, str] | None) -> Iterator[Root]:
        """Those that are not deleted, as they are needed. `past` is the time of creation and the id to begin after."""
        sign, direction = ("<", "DESC") if newest_first else (">", "ASC")
        for most in _page_sizes():
            condition = "name IS NOT NULL" + (f" AND (created, id) {sign} (?, ?)" if past else "")
            order = f"created {direction}, id {direction} LIMIT {most}"
            yield from (roots := self._roots(project, condition, *(past or ()), order=order))
            if len(roots) < most:
                return
            past = roots[-1].created, roots[-1].id

    def named(self, project: str | Projects, name: str) -> list[Root]:
        return self._roots(project, "name = ?", name)

    def requested(self, project: str | Projects) -> list[Root]:
        """Those with a request that a server is to serve."""
        return self._roots(project, "id IN (SELECT root FROM requests WHERE command IS NULL)")

    def requested_revisions(self) -> dict[str, int]:
        """Likewise in any project, by id and without reading them."""
        query = "SELECT id, revision FROM roots WHERE id IN (SELECT root FROM requests WHERE command IS NULL)"
        return {row[0]: row[1] for row in self._rows(query)}

    def protecting(self) -> list[Root]:
        """Those of any project that have a protection."""
        return self._roots(Projects.ALL, "protects = 1")

    def awaiting_trust(self, project: str) -> list[Root]:
        """Those that were imported, and have none."""
        return self._roots(project, "awaits_trust IS NOT NULL", order="created")

    def with_expired_copies(self, now: float) -> list[Root]:
        return self._roots(Projects.ALL, "kept_until <= ?", now, order="kept_until")

    def root_of(self, project: str | Projects, stack: str) -> Root | None:
        """The root of the stack with this id, deleted or not."""
        above = "id IN (SELECT root FROM outlines WHERE key = ?)"
        found = self._roots(project, "id = ?", stack) or self._roots(project, above, stack)
        return intact(found[0]) if found else None

    def uses_of(self, root: Root) -> int:
        """How many stacks of this name were made since it was first asked about. A purge does not lower it."""
        with self.database.writing() as connection:
            connection.run("INSERT INTO planned_names (name, uses) VALUES (?, 0) ON CONFLICT DO NOTHING", root.name)
            return int(connection.rows("SELECT uses FROM planned_names WHERE name = ?", root.name)[0][0])

    def nested_id(self, project: str, name: str) -> str | None:
        return next((key for (key,) in self._rows(_NESTED_ID, project, name)), None)

    def search(self, project: str | Projects, kind: type[T], **columns: str) -> list[tuple[Root, T]]:
        """The project's records of one kind, under any root or on its shelf."""
        where = {f"own.{name}": value for name, value in columns.items()} | _in_project(project)
        joined = f"roots, {tables.RECORDS[kind].name} AS own WHERE roots.id = own.root"
        query = f"SELECT own.body, own.root FROM {joined}{matching(where)}"
        if not self.database.exists():
            return []
        with self._reader() as reader:
            return _with_roots(reader, kind, reader.connection.rows(query, *where.values()))

    def copies_with_ids(self, ids: Iterable[str]) -> list[tuple[Root, Copy]]:
        """Under any root. Those that a migration has left without their id's digest are among them."""
        if not self.database.exists():
            return []
        tags, query = set(map(self.database.vault.tag, ids)), "SELECT body, root FROM copies WHERE object"
        with self._reader() as reader:
            rows = reader.connection.rows_for(f"{query} IN ({{rows}})", tags)
            return _with_roots(reader, Copy, [*rows, *reader.connection.rows(f"{query} IS NULL")])

    def deployed(self, project: str, server: str) -> list[Config]:
        """The configs that the project's deployments give a server."""
        if not self.database.exists():
            return []
        with self._reader() as reader:
            rows = reader.connection.rows(_DEPLOYED, server, project)
            return [config for root, body in rows if (config := reader.read(root, Config, body))]

    def config(self, project: str | Projects, config_id: str) -> Config | None:
        return next((config for _, config in self.search(project, Config, key=config_id)), None)

    def shelf(self, project: str) -> Root:
        """Where a project's records go that belong to no stack. No runner ever takes it, so its epoch stays 0."""
        shelf = _shelf(project)
        with self.writing(shelf) as rows:
            rows.insert(shelf)
        return shelf

    # One root

    @contextmanager
    def reading(self, root: Root) -> Iterator[Transaction]:
        with self._reader() as reader:
            yield Transaction(reader, intact(root))

    @contextmanager
    def writing(self, root: Root) -> Iterator[Transaction]:
        """Writers of one root take turns, so its serials and event numbers rise in the order of their commits."""
        with self.database.writing() as connection:
            rows = Transaction(Reader(connection, self.database.vault, self._values), intact(root))
            rows.lock(self.database.backend.dialect.for_update)
            yield rows
        for batch, listener in product(rows.written, self.on_commit):
            listener(root, batch)

    def load(self, root: Root, *kinds: type[Record]) -> tuple[Root, list[Record]]:
        """The root and its records of these kinds, or of all, as of one moment."""
        with self.reading(root) as rows:
            wanted: Iterable[type[Record]] = kinds or tables.RECORDS
            return rows.root()[0], [record for kind in wanted for record in rows.records(kind)]

    def salvage(self, root: Root, kind: type[T]) -> tuple[list[T], int]:
        """The root's records of one kind that can be read, and how many cannot."""
        query = f"SELECT body FROM {tables.RECORDS[kind].name} WHERE root = ? ORDER BY key"
        with self._reader() as reader:
            rows = reader.connection.rows(query, root.id)
            records = [record for (body,) in rows if (record := reader.read(root.id, kind, body))]
        return records, len(rows) - len(records)

    def input(self, root: Root, input_id: str) -> Input:
        with self.reading(root) as rows:
            if found := rows.record(Input, input_id):
                return found
            raise rows.overtaken()

    def events(
        self,
        root: Root,
        stack: str | None = None,
        *,
        past: int | None = None,
        backwards: bool = False,
        only: EventFilter = ALL_EVENTS,
    ) -> Iterator[tuple[int, Event]]:
        """Those of one stack or of the tree, each with its number. They are read as they are needed."""
        for most in _page_sizes():
            with self.reading(root) as rows:
                events = rows.events(stack, past, most, backwards=backwards, only=only)
            yield from events
            if len(events) < most:
                return
            past = events[-1][0]

    def id_of(self, wanted: Input) -> str:
        """The id that the input has once it is kept."""
        self.prepare()
        return self.database.vault.name(encode(wanted))

    def take(self, root: Root, wanted: Input | None = None, batch: Batch | None = None) -> Root:
        """Raises the epoch, which fences out every older runner, and commits the root with its wanted input."""
        with self.writing(root) as rows:
            if root.epoch == 0 and not rows.insert(root):
                raise rows.overtaken()
            taken = replace(root, epoch=root.epoch + 1, input=rows.keep(wanted) if wanted else root.input)
            rows.write(replace(batch or Batch(), root=taken), epoch=root.epoch)
            return taken

    def write(self, holder: Root, batch: Batch) -> None:
        """Commits the batch, if the root is still at the holder's epoch."""
        with self.writing(holder) as rows:
            rows.write(batch, epoch=holder.epoch)

    def _roots(
        self, project: str | Projects, condition: str, *values: object, order: str = "name NULLS FIRST, id"
    ) -> list[Root]:
        if not self.database.exists():
            return []
        owner = _in_project(project)
        query = f"SELECT {_ROOT_COLUMNS} FROM roots WHERE epoch > 0 AND {condition}{matching(owner)} ORDER BY {order}"
        with self._reader() as reader:
            return [_root_from(reader, *row) for row in reader.connection.rows(query, *values, *owner.values())]

    def _rows(self, query: str, *values: str) -> list[Row]:
        if not self.database.exists():
            return []
        with self.database.reading() as connection:
            return connection.rows(query, *values)

    @contextmanager
    def _reader(self) -> Iterator[Reader]:
        with self.database.reading() as connection:
            yield Reader(connection, self.database.vault, self._values)


def _with_roots(reader: Reader, kind: type[T], rows: Sequence[Row]) -> list[tuple[Root, T]]:
    """Each row has a record's body, and its root's id."""
    of_roots = f"SELECT {_ROOT_COLUMNS} FROM roots WHERE id IN ({{rows}})"
    roots = {it[0]: _root_from(reader, *it) for it in reader.connection.rows_for(of_roots, {it[1] for it in rows})}
    return [(roots[root], record) for body, root in rows if (record := reader.read(root, kind, body))]


def _report(_: Root, batch: Batch) -> None:
    for report in batch.reports:
        report()


def _root_from(
    reader: Reader, root_id: str, project: str, name: str | None, epoch: int, created: float, body: bytes
) -> Root:
    if root := reader.read(root_id, Root, body):
        return root
    if not epoch:  # A shelf's record holds nothing but its project.
        return _shelf(project)
    [updated] = reader.connection.column("SELECT max(time) FROM events WHERE root = ?", root_id)
    return replace(unreadable_root(root_id, project, name, epoch), created=created, updated=updated or 0)


def _page_sizes() -> Iterator[int]:
    return chain([_FIRST_READ, 4 * _FIRST_READ], repeat(_LARGEST_READ))


def _shelf(project: str) -> Root:
    return Root(id=f"shelf:{project}", project=project, name=":shelf", cloud="")


def _in_project(project: str | Projects) -> dict[str, str]:
    return {} if project is Projects.ALL else {"project": project}
