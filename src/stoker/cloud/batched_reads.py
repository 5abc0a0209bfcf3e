"""Merges concurrent reads of the same kind into one call."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from stoker.model.clock import Clock

T = TypeVar("T")

_GATHERING_SECONDS = 0.015
"""How long a batch stays open. Steps that started together reach their reads a commit or two apart."""


class _Batch(Generic[T]):
    def __init__(self) -> None:
        self.keys: dict[str, None] = {}
        self.callers = 0
        self.answer: asyncio.Task[Mapping[str, T]]


class BatchedReads(Generic[T]):
    """A read never joins a batch that is already sent, so its result is never older than the read itself."""

    def __init__(self, fetch: Callable[[Sequence[str]], Awaitable[Mapping[str, T]]], clock: Clock) -> None:
        self._clock = clock
        self._fetch = fetch
        self._open: _Batch[T] | None = None
        self._one_at_a_time = asyncio.Lock()

    async def ask(self, keys: Iterable[str]) -> Mapping[str, T]:
        """The result may also have the keys that other callers asked for."""
        if (batch := self._open) is None:
            batch = self._open = _Batch()
            batch.answer = asyncio.create_task(self._send(batch))
        batch.keys |= dict.fromkeys(keys)
        batch.callers += 1
        try:
            return await asyncio.shield(batch.answer)
        finally:
            batch.callers -= 1
            if not batch.callers:
                batch.answer.cancel()
                self._open = None if self._open is batch else self._open

    async def _send(self, batch: _Batch[T]) -> Mapping[str, T]:
        await self._clock.sleep(_GATHERING_SECONDS)
        async with self._one_at_a_time:
            self._open = None
            return await self._fetch(list(batch.keys))
