"""Rows that cannot be read. The key was checked when the state was opened, so the fault lies in one stack alone."""

import json
from typing import Any, TypeVar

from msgspec.structs import replace

from stoker.model.records import Progress, Root, Verb
from stoker.model.refusals import Damaged
from stoker.store.codec import build, parse
from stoker.store.connection import Connection
from stoker.store.shared_values import PLACES, SharedValues
from stoker.store.vault import Vault, WrongKey

T = TypeVar("T")

_NEXT_STEP = "Restore the state from a backup, or remove the stack from it with `stoker forget {id}`."


class UnreadableRoot(Root, frozen=True):
    """Stands in for a root whose own record cannot be read. Its cloud and its owner are unknown, and so empty."""


class Reader:
    """Opens the records that one transaction reads."""

    def __init__(self, connection: Connection, vault: Vault, values: SharedValues) -> None:
        self.connection, self.vault, self._values = connection, vault, values
        self._met: dict[str, Any] = {}

    def read(self, root: str, kind: type[T], body: bytes) -> T | None:
        """None if the body cannot be decrypted, or holds no such record."""
        try:
            if PLACES in (fields := parse(self.vault.unseal(body))):
                self._values.join(fields, self.connection, self.vault, root, self._met)
            return build(kind, fields)
        except (WrongKey, ValueError, TypeError):
            return None


def read_json(vault: Vault, body: bytes) -> dict[str, Any] | None:
    """For a migration, which knows no record's class. None if the body cannot be read."""
    try:
        fields = json.loads(vault.unseal(body))
    except (WrongKey, ValueError, TypeError):
        return None
    return fields if isinstance(fields, dict) else None


def unreadable_root(root_id: str, project: str, name: str | None, epoch: int) -> Root:
    """From the columns that are not encrypted. A deleted root has no name there."""
    return _failed(UnreadableRoot(id=root_id, project=project, name=name or root_id, cloud="", epoch=epoch))


def damaged(root: Root) -> Damaged:
    message = f"the stack {root.name} is damaged: one of its records cannot be read"
    return Damaged(message, _NEXT_STEP.format(id=root.id), _failed(root))


def intact(root: Root) -> Root:
    """Raises `Damaged` for a root that only stands in for an unreadable one."""
    if isinstance(root, UnreadableRoot):
        raise damaged(root)
    return root


def _failed(root: Root) -> Root:
    reason = f"damaged: one of its records cannot be read. {_NEXT_STEP.format(id=root.id)}"
    return replace(root, verb=Verb.CHECK, progress=Progress.FAILED, reason=reason)
