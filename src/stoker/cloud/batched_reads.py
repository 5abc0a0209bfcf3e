"""Lets the steps that ask the same kind of question at the same time share one answer."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from stoker.model.clock import Clock

T = TypeVar("T")

_JOINING_SECONDS = 0.015
"""Steps that began together reach their reads a commit or two apart."""


class _Round(Generic[T]):
    def __init__(self) -> None:
        self.keys: dict[str, None] = {}
        self.askers = 0
        self.answer: asyncio.Task[Mapping[str, T]]


class Shared(Generic[T]):
    """Who comes while a round is under way joins the next, so no answer is older than its question."""

    def __init__(self, fetch: Callable[[Sequence[str]], Awaitable[Mapping[str, T]]], clock: Clock) -> None:
        self._clock = clock
        self._fetch = fetch
        self._open: _Round[T] | None = None
        self._turn = asyncio.Lock()

    async def ask(self, keys: Iterable[str]) -> Mapping[str, T]:
        """The answer may hold the others' keys too."""
        if (joined := self._open) is None:
            joined = self._open = _Round()
            joined.answer = asyncio.create_task(self._hold(joined))
        joined.keys |= dict.fromkeys(keys)
        joined.askers += 1
        try:
            return await asyncio.shield(joined.answer)
        finally:
            joined.askers -= 1
            if not joined.askers:
                joined.answer.cancel()
                self._open = None if self._open is joined else self._open

    async def _hold(self, joined: _Round[T]) -> Mapping[str, T]:
        await self._clock.sleep(_JOINING_SECONDS)
        async with self._turn:
            self._open = None
            return await self._fetch(list(joined.keys))
