"""Finds roots, and reads and writes their records. Every access names a project."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from functools import cache
from pathlib import Path
from typing import TypeVar

from sqlalchemy import ColumnElement, select

from stoker.model.guests import Config
from stoker.model.records import Event, Input, Outline, Record, Root
from stoker.model.requests import Request
from stoker.store import tables
from stoker.store.codec import decode, encode
from stoker.store.database import Database
from stoker.store.migrations import MIGRATIONS, Migration
from stoker.store.transaction import Batch, Transaction

T = TypeVar("T")

LOCAL = "local"
"""The project of a stack that the command line makes with no need to log in."""

_EVENTS_A_READ = 500


class Projects(Enum):
    ALL = "all"
    """For those who may see every stack: an admin, and whoever has the state and its key."""


class Store:
    def __init__(self, location: Path | str, key_file: Path, migrations: Sequence[Migration] = MIGRATIONS) -> None:
        """`location` is the path of a SQLite file, or as text a PostgreSQL URL."""
        self.database = Database(location, key_file, migrations)

    def close(self) -> None:
        self.database.close()

    def prepare(self) -> None:
        """Makes the state if there is none, and raises `StoreError` if it cannot be written."""
        with self.database.writing():
            pass

    # Finding roots

    def roots(self, project: str | Projects, *, deleted: bool = False) -> list[Root]:
        return self._roots(project, *[] if deleted else [tables.roots.c.name.is_not(None)])

    def named(self, project: str | Projects, name: str) -> list[Root]:
        return self._roots(project, tables.roots.c.name == name)

    def requested(self, project: str | Projects) -> list[Root]:
        """Those with a request outstanding."""
        return self._roots(project, tables.roots.c.id.in_(select(tables.RECORDS[Request].c.root)))

    def root_of(self, project: str | Projects, stack: str) -> Root | None:
        """The root of the stack with this id, deleted or not."""
        outlines = tables.RECORDS[Outline].c
        found = self._roots(project, tables.roots.c.id == stack) or self._roots(
            project, tables.roots.c.id.in_(select(outlines.root).where(outlines.key == stack))
        )
        return next(iter(found), None)

    def nested_id(self, project: str, name: str) -> str | None:
        outlines, roots = tables.RECORDS[Outline].c, tables.roots.c
        named = outlines.name == name, outlines.deleted.is_(None), outlines.key != roots.id
        query = select(outlines.key).where(outlines.root == roots.id, roots.project == project, *named)
        if not self.database.exists():
            return None
        with self.database.reading() as connection:
            found: str | None = connection.scalar(query.limit(1))
            return found

    def search(self, project: str | Projects, kind: type[T], **columns: str) -> list[tuple[Root, T]]:
        """The project's records of one kind, under any root or on its shelf."""
        if not self.database.exists():
            return []
        table, roots, unseal = tables.RECORDS[kind], tables.roots.c, self.database.vault.unseal
        query = select(roots.body, table.c.body).where(roots.id == table.c.root)
        query = query.where(*(table.c[name] == value for name, value in columns.items()))
        if project is not Projects.ALL:
            query = query.where(roots.project == project)
        root_from = cache(lambda body: decode(Root, unseal(body)))
        with self.database.reading() as connection:
            return [(root_from(root), decode(kind, unseal(body))) for root, body in connection.execute(query)]

    def config(self, project: str | Projects, config_id: str) -> Config | None:
        return next((config for _, config in self.search(project, Config, key=config_id)), None)

    def shelf(self, project: str) -> Root:
        """Where a project's records go that belong to no stack. No runner ever takes it, so its epoch stays 0."""
        shelf = Root(id=f"shelf:{project}", project=project, name=":shelf", cloud="")
        with self.writing(shelf) as rows:
            rows.insert(shelf)
        return shelf

    # One root

    @contextmanager
    def reading(self, root: Root) -> Iterator[Transaction]:
        with self.database.reading() as connection:
            yield Transaction(connection, self.database.vault, root)

    @contextmanager
    def writing(self, root: Root) -> Iterator[Transaction]:
        """Writers of one root take turns, so its serials and event numbers rise in the order of their commits."""
        with self.database.writing() as connection:
            rows = Transaction(connection, self.database.vault, root)
            rows.lock()
            yield rows

    def load(self, root: Root, *kinds: type[Record]) -> tuple[Root, list[Record]]:
        """The root and its records of these kinds, or of all, as of one moment."""
        with self.reading(root) as rows:
            wanted: Iterable[type[Record]] = kinds or tables.RECORDS
            return rows.root()[0], [record for kind in wanted for record in rows.records(kind)]

    def input(self, root: Root, input_id: str) -> Input:
        with self.reading(root) as rows:
            if found := rows.record(Input, input_id):
                return found
            raise rows.overtaken()

    def events(
        self, root: Root, stack: str | None = None, *, past: int | None = None, backwards: bool = False
    ) -> Iterator[tuple[int, Event]]:
        """Those of one stack or of the tree, each with its number. They are read as they are needed."""
        while True:
            with self.reading(root) as rows:
                events = list(rows.events(stack, past, _EVENTS_A_READ, backwards=backwards))
            yield from events
            if len(events) < _EVENTS_A_READ:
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

    def _roots(self, project: str | Projects, *conditions: ColumnElement[bool]) -> list[Root]:
        if not self.database.exists():
            return []
        roots = tables.roots.c
        query = select(roots.body).where(roots.epoch > 0, *conditions).order_by(roots.name.nulls_first(), roots.id)
        if project is not Projects.ALL:
            query = query.where(roots.project == project)
        with self.database.reading() as connection:
            return [decode(Root, self.database.vault.unseal(body)) for body in connection.scalars(query)]
