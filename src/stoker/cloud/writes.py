"""Tells a caller which of its writes may have had an effect, and when no more can."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from stoker.cloud.errors import CloudError, Unanswered

_WATCHERS: ContextVar[tuple[list[str], ...]] = ContextVar("watchers", default=())


@contextmanager
def watching_writes() -> Iterator[list[str]]:
    """Collects the method of each write that this task sends and that is not plainly refused."""
    methods: list[str] = []
    token = _WATCHERS.set((*_WATCHERS.get(), methods))
    try:
        yield methods
    finally:
        _WATCHERS.reset(token)


@contextmanager
def sending(method: str) -> Iterator[None]:
    watchers = _WATCHERS.get()
    for methods in watchers:
        methods.append(method)
    try:
        yield
    except CloudError as error:
        for methods in () if isinstance(error, Unanswered) else watchers:
            methods.remove(method)
        raise


class WriteDoor:
    """Counts the writes in flight."""

    def __init__(self) -> None:
        self.is_open = True
        self._in_flight = 0
        self._clear = asyncio.Event()

    @contextmanager
    def passing(self) -> Iterator[None]:
        self._in_flight += 1
        self._clear.clear()
        try:
            yield
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self._clear.set()

    async def shut(self) -> None:
        self.is_open = False
        if self._in_flight:
            await self._clear.wait()
