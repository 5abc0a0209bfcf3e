"""Takes large values out of records, so that each is stored once however many records have it.

A record has null in the value's place, and under `@` a list with an entry for each: the value's key, whether it is
to be shared in memory too, and the keys that lead to it.
"""

from collections.abc import Sequence
from threading import Lock
from typing import Any, TypeAlias

from cachetools import LRUCache

from stoker.model.limits import MIB
from stoker.model.shared import LARGE, SHARED, as_shared
from stoker.model.values import unshared
from stoker.store.codec import encode, parse
from stoker.store.connection import Connection
from stoker.store.vault import Vault

PLACES = "@"
_MANY_ENTRIES = 64
"""A whole field is taken out only if it has this many, since most fields are one record's own."""

_CACHED_BYTES = 8 * MIB

_Places: TypeAlias = list[list[Any]]


class Splitter:
    """For the records of one commit. A value that they share is encoded once."""

    def __init__(self, vault: Vault, large: int = LARGE) -> None:
        self._vault = vault
        self._large = large
        self._keys: dict[object, tuple[str, object]] = {}
        self.texts: dict[str, bytes] = {}
        """The values that were taken out, by key."""

    def split(self, fields: dict[str, Any], names: Sequence[str], *, in_memory: bool) -> list[str]:
        """Takes the large values out of these fields. Returns their keys.

        A list or a map that is shared now is shared when it is read. With `in_memory`, any is.
        """
        places: _Places = []
        for name in names:
            if value := fields.get(name):
                is_own = type(value) is dict and len(value) < _MANY_ENTRIES
                fields[name], _ = self._without_large(value, (name,), places, may_take=not is_own)
        if places:
            fields[PLACES] = [[key, is_shared or in_memory, *trail] for key, is_shared, *trail in places]
        return [place[0] for place in places]

    def _without_large(
        self, value: Any, trail: tuple[Any, ...], places: _Places, *, may_take: bool = True
    ) -> tuple[Any, int]:
        """Also returns about how many characters are left. Nothing is taken out twice, once as a part of another."""
        kind, count = type(value), len(places)
        rest, size = value, LARGE if kind in SHARED else len(value) if kind is str else 4
        if kind is dict or kind is list:
            for key, item in value.items() if kind is dict else enumerate(value):
                size += len(key) + 4 if isinstance(key, str) else 2
                if type(item) is str and len(item) < self._large:
                    size += len(item)
                elif item:
                    kept, its_size = self._without_large(item, (*trail, key), places)
                    size += its_size
                    if kept is not item:
                        rest = value.copy() if rest is value else rest
                        rest[key] = kept
        if size < self._large or len(places) > count or not may_take:
            return rest, size
        places.append([self._key_of(value), kind in SHARED, *trail])
        return None, 0

    def _key_of(self, value: Any) -> str:
        identity = value if type(value) is str else id(value)
        if identity not in self._keys:
            key = self._vault.name(text := encode(value))[:32]
            self._keys[identity], self.texts[key] = (key, value), text
        return self._keys[identity][0]


class SharedValues:
    """Puts the values back. Its cache lets records share them in memory too, and a server decode each once."""

    def __init__(self) -> None:
        self._cache: LRUCache[str, tuple[Any, int]] = LRUCache(_CACHED_BYTES, lambda entry: min(entry[1], MIB))
        self._lock = Lock()

    def join(
        self, fields: dict[str, Any], connection: Connection, vault: Vault, root: str, read: dict[str, Any]
    ) -> None:
        """`read` has the values that the caller has met so far. Raises `ValueError` if one is missing."""
        for key, is_shared, *trail, last in fields.pop(PLACES):
            if key not in read:
                read[key] = self._value(connection, vault, root, key)
            container = fields
            for step in trail:
                container = container[step]
            container[last] = read[key] if is_shared else unshared(read[key])

    def _value(self, connection: Connection, vault: Vault, root: str, key: str) -> Any:
        with self._lock:
            entry = self._cache.get(key)
        if entry is None:
            [body] = connection.column("SELECT body FROM shared_values WHERE root = ? AND key = ?", root, key)
            entry = as_shared(parse(vault.unseal(body))), len(body)
            with self._lock:
                self._cache[key] = entry
        return entry[0]
