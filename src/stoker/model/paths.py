"""Paths: resource names from the root, joined by `/`. The root's own path is empty."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache


def join(holder: str, name: str) -> str:
    return f"{holder}/{name}" if holder else name


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def last(path: str) -> str:
    return path.rpartition("/")[2]


def lineage(path: str) -> Iterator[str]:
    """The path, then each holder above it."""
    while path:
        yield path
        path = parent(path)


def is_within(path: str, holder: str) -> bool:
    """Whether the path is the holder's, or lies below it."""
    return not holder or path == holder or path.startswith(f"{holder}/")


def is_below(path: str, holder: str) -> bool:
    return path != holder and is_within(path, holder)


def matches(path: str, pattern: str) -> bool:
    """In a pattern only `*` is special, and stands for any text."""
    return fnmatchcase(path, _for_fnmatch(pattern))


@lru_cache(1024)
def _for_fnmatch(pattern: str) -> str:
    return re.sub(r"[?[]", r"[\g<0>]", pattern)


def for_any_member(path: str) -> str:
    """The pattern that has `*` for each member's number."""
    return re.sub(r"(?<=/)[0-9]+(?=/|$)", "*", path)


def relative(path: str, holder: str) -> str:
    return path.removeprefix(f"{holder}/") if holder else path


def tree_order(path: str) -> list[tuple[str | int, ...]]:
    """A sort key that puts a holder just before its contents, and member 2 before member 10."""
    return list(map(_name_order, path.split("/")))


@lru_cache(1024)
def _name_order(name: str) -> tuple[str | int, ...]:
    pieces: list[str | int] = list(_NUMBERS.split(name))
    pieces[1::2] = map(int, pieces[1::2])
    return tuple(pieces)


_NUMBERS = re.compile(r"([0-9]{1,18})")
