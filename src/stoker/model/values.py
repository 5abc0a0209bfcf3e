"""Template values: JSON, in which any part may be secret or not known yet."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

from msgspec import Struct

from stoker.model.shared import LARGE, SHARED, as_shared, once

Value: TypeAlias = Any
"""JSON with string keys, where an `Unknown` or a `Secret` may stand at any depth."""

MASK = "******"

T = TypeVar("T")

_PLAIN = frozenset({str, int, float, bool, type(None)})
_SIZE_OF_A_PART = 16
_UNMARKED = _PLAIN | SHARED


class Unknown(Struct, frozen=True):
    """A value that exists only once the resource at `path` has been made or changed."""

    path: str
    attribute: str = ""
    """Empty for the resource's own id."""
    differs: bool = False
    """It is, or holds, a new id or a new random secret, so it equals no value that is known today."""

    def __str__(self) -> str:
        return f"{self.path}.{self.attribute}" if self.attribute else self.path


class Secret(Struct, frozen=True):
    """A value that must not be shown. Whatever is computed from it is secret too."""

    value: Value

    def __repr__(self) -> str:
        return MASK


def parts(value: Value) -> Iterator[Value]:
    """The value and everything inside it."""
    pending = [value]
    while pending:
        part = pending.pop()
        yield part
        if isinstance(part, dict):
            pending.extend(part.values())
        elif isinstance(part, list):
            pending.extend(part)
        elif isinstance(part, Secret):
            pending.append(part.value)


def parts_of_kind(kind: type[T], value: Value) -> list[T]:
    """In the order of `parts`. Every property passes through here, most of them plain text."""
    found: list[T] = []
    pending = [value]
    while pending:
        part = pending.pop()
        if type(part) in _PLAIN:
            continue
        if type(part) in SHARED:
            found += () if kind is Secret else once(_inside, part, kind)
            continue
        if isinstance(part, kind):
            found.append(part)
        if isinstance(part, dict):
            pending += part.values()
        elif isinstance(part, list):
            pending += part
        elif isinstance(part, Secret):
            pending.append(part.value)
    return found


def _inside(shared: Value, kind: type[T]) -> list[T]:
    return parts_of_kind(kind, shared.copy())


def shared_if_large(value: Value) -> Value:
    """For a value that many resources may be given."""
    if type(value) not in (list, dict):
        return value
    size = 0
    for part in parts(value):
        if (size := size + (len(part) if type(part) is str else _SIZE_OF_A_PART)) >= LARGE:
            return value if is_secret(value) else as_shared(value)
    return value


def unshared(value: Value) -> Value:
    """With plain lists and maps of its own."""
    if isinstance(value, dict):
        return {key: item if type(item) in _PLAIN else unshared(item) for key, item in value.items()}
    if isinstance(value, list):
        return [item if type(item) in _PLAIN else unshared(item) for item in value]
    return Secret(unshared(value.value)) if isinstance(value, Secret) else value


def unknowns(value: Value) -> list[Unknown]:
    return [] if type(value) in _PLAIN else parts_of_kind(Unknown, value)


def is_known(value: Value) -> bool:
    return not unknowns(value)


def is_secret(value: Value) -> bool:
    """Whether any part of the value is secret."""
    return type(value) not in _PLAIN and (isinstance(value, Secret) or bool(parts_of_kind(Secret, value)))


def conceal(value: Value) -> Value:
    """Marks the value as secret. An unknown has nothing to hide, and null means "not given"."""
    return value if value is None or isinstance(value, (Secret, Unknown)) else Secret(value)


def reveal(value: Value) -> Value:
    """The value without its secret marks."""
    if type(value) in _UNMARKED:
        return value
    if isinstance(value, Secret):
        return reveal(value.value)
    if isinstance(value, dict):
        return {key: item if type(item) in _PLAIN else reveal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [reveal(item) for item in value]
    return value


def masked(value: Value) -> Value:
    """The value as plain JSON that is safe to show."""
    if type(value) in SHARED:
        return once(_changed_alike, value, masked)
    if isinstance(value, Secret):
        return MASK
    if isinstance(value, Unknown):
        return f"(known after apply: {value})" if value.path else "(known after apply)"
    if isinstance(value, dict):
        return {key: masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item) for item in value]
    return value


def known_part(value: Value) -> Value:
    """The value with null in place of each unknown."""
    if type(value) in SHARED:
        return once(_changed_alike, value, known_part)
    if isinstance(value, Secret):
        return conceal(known_part(value.value))
    if isinstance(value, dict):
        return {key: known_part(item) for key, item in value.items()}
    if isinstance(value, list):
        return [known_part(item) for item in value]
    return None if isinstance(value, Unknown) else value


def _changed_alike(shared: Value, change: Callable[[Value], Value]) -> Value:
    """For a change that touches only unknowns."""
    return as_shared(change(shared.copy())) if unknowns(shared) else shared


def _compared(shared: Value, compare: Callable[[Value, Value], T], other: Value) -> T:
    return compare(shared.copy(), other)


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    """Keeps the lists and maps, and changes what is in them."""
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change) for item in value]
    return change(value)


def identical(one: Value, other: Value) -> bool:
    """Equality as JSON sees it: Python alone would take `true` for 1."""
    if type(one) in SHARED:
        return one is other or bool(once(_compared, one, identical, other))
    if one != other:
        return False
    if isinstance(one, dict):
        doubtful = [key for key, item in one.items() if item is not other[key] and type(item) is not str]
        return not doubtful or all(identical(one[key], other[key]) for key in doubtful)
    if isinstance(one, list):
        return all(map(identical, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def indistinguishable(one: Value, other: Value) -> bool:
    """Stricter than `identical`: a function can tell 3 from 3.0, and sees the order of a map's keys."""
    if type(one) in SHARED:
        return one is other or bool(once(_compared, one, indistinguishable, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return list(one) == list(other) and all(map(indistinguishable, one.values(), other.values()))
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(indistinguishable, one, other))
    return type(one) is type(other) and bool(one == other)


def assume_unchanged(new: Value, old: Value) -> Value:
    """The new value, with the old one in place of each unknown that is not certain to differ."""
    if isinstance(new, Unknown):
        return new if new.differs else old
    if type(new) in SHARED:
        return once(_compared, new, assume_unchanged, old)
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: assume_unchanged(item, old[key]) if key in old else item for key, item in new.items()}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(assume_unchanged, new, old))
    return new


def may_equal(new: Value, old: Value) -> bool:
    """Whether the two are identical wherever the new one is known."""
    if type(new) in SHARED:
        return bool(once(_compared, new, may_equal, old))
    if isinstance(new, dict) and isinstance(old, dict):
        return new.keys() == old.keys() and all(may_equal(item, old[key]) for key, item in new.items())
    if isinstance(new, list) and isinstance(old, list):
        return len(new) == len(old) and all(map(may_equal, new, old))
    return isinstance(new, Unknown) or identical(new, old)


def union(one: Iterable[T], other: Iterable[T]) -> tuple[T, ...]:
    """Each item once, in the order of first appearance."""
    return tuple(dict.fromkeys((*one, *other)))


def item_changes(old: Value, new: Value) -> list[tuple[str, Value]]:
    """The items that only one of two lists has, each after `-` or `+`. Empty if they are not lists."""
    if not (isinstance(old, list) and isinstance(new, list)):
        return []
    texts = [{json.dumps(item, sort_keys=True, default=str): item for item in side} for side in (old, new)]
    return [
        (sign, item)
        for sign, (own, other) in zip("-+", (texts, texts[::-1]), strict=True)
        for text, item in own.items()
        if text not in other
    ]
