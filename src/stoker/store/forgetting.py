"""Removes all of one stack's rows, whether or not they can be read."""

from typing import Any

from msgspec import Struct

from stoker.model.records import Copy, Root, Tombstone
from stoker.model.requests import Request
from stoker.store import tables
from stoker.store.damage import UnreadableRoot
from stoker.store.store import Store


class Remains(Struct, frozen=True):
    """What can still be read of a stack."""

    copies: list[Copy]
    """With those whose create went unanswered."""
    unreadable: int
    """How many more copies there are."""
    request: Request | None
    """One that a server can carry out. None can if a record is damaged."""


def remains(store: Store, root: Root) -> Remains:
    found: dict[type, tuple[list[Any], int]] = {kind: store.salvage(root, kind) for kind in tables.RECORDS}
    (copies, lost_copies), (tombstones, lost_tombstones) = found[Copy], found[Tombstone]
    is_damaged = isinstance(root, UnreadableRoot) or any(unreadable for _, unreadable in found.values())
    request = None if is_damaged else next((it for it in found[Request][0] if not it.command), None)
    return Remains([*copies, *(it.copy for it in tombstones)], lost_copies + lost_tombstones, request)


def remove(store: Store, root: Root) -> bool:
    """In one commit, and only if no runner has taken the root since it was read. Returns whether it did."""
    with store.database.writing() as connection:
        if not connection.run("DELETE FROM roots WHERE id = ? AND epoch = ?", root.id, root.epoch).rowcount:
            return False
        for table in ("events", *tables.OF_A_ROOT):
            connection.run(f"DELETE FROM {table} WHERE root = ?", root.id)
        return True
