"""Caches that a long-lived server can afford, since they are bounded by size and not by count."""

from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

from stoker.model.limits import MIB

F = TypeVar("F", bound=Callable[..., Any])

_MOST_TEXT = 32 * MIB
_LEAST_TEXT = 32 * 1024


def cached_by_size(function: F) -> F:
    """Each answer has a `size`: the length of the text that it is made of."""
    return cast(F, cached(LRUCache(_MOST_TEXT, lambda answer: max(answer.size, _LEAST_TEXT)), lock=Lock())(function))
