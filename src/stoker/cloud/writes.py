"""Tracks which of a task's cloud writes may have had an effect, and whether any write is still in flight."""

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


class WritesInFlight:
    """Counts the writes in flight, so that `drain` can refuse new ones and wait for the rest."""

    def __init__(self) -> None:
        self.is_accepting = True
        self._in_flight = 0
        self._idle = asyncio.Event()

    @contextmanager
    def counting(self) -> Iterator[None]:
        self._in_flight += 1
        self._idle.clear()
        try:
            yield
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self._idle.set()

    async def drain(self) -> None:
        self.is_accepting = False
        if self._in_flight:
            await self._idle.wait()
