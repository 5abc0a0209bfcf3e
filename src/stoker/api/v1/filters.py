"""Narrows and orders a list by its query."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TypeAlias, TypeVar

from stoker.api.v1.values import Query
from stoker.engine.state.status import Status

T = TypeVar("T")

Filter: TypeAlias = Callable[[T, set[str]], bool]
"""Whether a row fits any of the values that its key was given."""


def filtered(rows: Iterable[T], query: Query, filters: Mapping[str, Filter[T]]) -> Iterator[T]:
    asked = [(fits, set(values)) for key, fits in filters.items() if (values := query.each(key))]
    return (row for row in rows if all(fits(row, values) for fits, values in asked))


def has_status(status: Status, values: set[str]) -> bool:
    """Both `FAILED` and `CREATE_FAILED` will do."""
    return is_among(status.progress, values) or is_among(status, values)


def is_among(word: object, values: set[str]) -> bool:
    return str(word).upper() in map(str.upper, values)


def sorting(query: Query, known: Collection[str]) -> tuple[list[str], bool]:
    """The keys, and whether the order is descending. Heat skips a key that it does not know, and clients send some."""
    keys = [key for key in dict.fromkeys(query.each("sort_keys")) if key in known]
    direction = query.choice("sort_dir", ("asc", "desc"), "ValueError") or ("asc" if keys else "desc")
    return keys, direction == "desc"
