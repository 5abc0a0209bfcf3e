"""Reads a tree's records from the store as they are needed."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Generic, TypeAlias, TypeVar

from msgspec import Struct

from stoker.model.guests import Config, Credential, Deployment, Signal
from stoker.model.records import Copy, Outline, Record
from stoker.store import Transaction
from stoker.store.tables import RECORDS

R = TypeVar("R", bound=Record)

Reading: TypeAlias = Callable[[], AbstractContextManager[Transaction]]

ON_DEMAND: tuple[type[Record], ...] = (Copy, Outline, Config, Deployment, Credential, Signal)
"""The kinds of record that grow with the tree."""


class Unread(Struct):
    """The part of a tree that is still in the store."""

    reading: Reading
    is_strict: bool
    """A read raises `Overtaken` once another process has taken the root. If not, reads may be of different moments."""
    asked: set[Hashable] = set()
    dropped: set[tuple[type, str]] = set()
    """What was dropped in memory. The store may have it until the next commit."""

    def copy(self) -> "Unread":
        return Unread(self.reading, self.is_strict, set(self.asked), set(self.dropped))

    def not_yet_asked(self, what: Hashable, items: Iterable[str]) -> list[str]:
        return [it for it in items if (what, it) not in self.asked]

    def note_asked(self, what: Hashable, items: Iterable[str]) -> None:
        self.asked.update((what, it) for it in items)


def always_read(rows: Transaction) -> list[Record]:
    """What every use of a tree needs: its small tables, and whatever is not at rest."""
    kinds: list[type[Record]] = [kind for kind in RECORDS if kind not in ON_DEMAND]
    return [*(it for kind in kinds for it in rows.records(kind)), *rows.restless(Copy), *rows.restless(Outline)]


class Table(dict[str, R], Generic[R]):
    """A look-up by key also finds a record that is still in the store. Going through it gives only those read."""

    def __init__(self, read: Callable[[str], None]) -> None:
        self.read = read

    def __missing__(self, key: str) -> R:
        if key not in self:
            raise KeyError(key)
        return self[key]

    def __contains__(self, key: object) -> bool:
        if not dict.__contains__(self, key) and key and isinstance(key, str):
            self.read(key)
        return dict.__contains__(self, key)

    def get(self, key: str, default: None = None, /) -> R | None:  # type: ignore[override]
        return self[key] if key in self else None  # noqa: SIM401

    def has_read(self, key: str) -> bool:
        return dict.__contains__(self, key)

    # Each is a snapshot, since whoever goes through the table may cause more to be read.

    def __iter__(self) -> Iterator[str]:
        return iter(list(dict.keys(self)))

    def values(self) -> list[R]:  # type: ignore[override]
        return list(dict.values(self))

    def items(self) -> list[tuple[str, R]]:  # type: ignore[override]
        return list(dict.items(self))
