"""Caches that a long-lived server can afford, since they are bounded by size and not by count."""

from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

from stoker.model.limits import MIB

F = TypeVar("F", bound=Callable[..., Any])

PARSED_TEXT = 3 * MIB // 2
"""How much to keep of what is parsed, which takes some 40 times the memory of its text."""

_LEAST_TEXT = 4096
_FEWEST_ANSWERS = 3


def cached_by_size(most: int) -> Callable[[F], F]:
    """Each answer has a `size`: the length of the text that it is made of. A few are kept however large they are."""

    def size_of(answer: Any) -> int:
        return int(min(max(answer.size, _LEAST_TEXT), most // _FEWEST_ANSWERS))

    def decorate(function: F) -> F:
        return cast(F, cached(LRUCache(most, size_of), lock=Lock())(function))

    return decorate
