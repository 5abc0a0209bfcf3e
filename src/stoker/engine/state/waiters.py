"""Wakes the steps that wait: for a guest's signal, for a hook to be cleared, or for a pause to end."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from stoker.model.clock import Clock
from stoker.model.waiting import first_of


class Waiters:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._events: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self.abandoned = False
        """The operation is ending, so a step that has waited must not go on."""

    async def wait(self, key: str, seconds: float | None = None) -> None:
        """Returns when the key is woken, when the time is up, or when all waits are abandoned."""
        if not self.abandoned:
            timer = [] if seconds is None else [self._clock.sleep(max(0, seconds))]
            await first_of(self._events[key].wait(), *timer)

    def wake(self, keys: Iterable[str]) -> None:
        for key in keys:
            if event := self._events.pop(key, None):
                event.set()

    def abandon(self) -> None:
        """A guest or a client may never answer, so a failure or a cancel does not wait for one."""
        self.abandoned = True
        self.wake(list(self._events))
