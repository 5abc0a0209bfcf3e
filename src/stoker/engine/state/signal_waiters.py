"""Wakes the steps that wait for a guest."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from stoker.engine.state.errors import WaitAbandoned
from stoker.model.clock import Clock
from stoker.model.waiting import first_of


class SignalWaiters:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._news: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._abandoned = False

    async def wait(self, key: str, deadline: float | None) -> None:
        """Returns when a guest has sent something for the copy with this key, or at the deadline."""
        if not self._abandoned:
            timer = [] if deadline is None else [self._clock.sleep(max(0, deadline - self._clock.now()))]
            await first_of(self._news[key].wait(), *timer)
        if self._abandoned:
            raise WaitAbandoned

    def wake(self, keys: Iterable[str]) -> None:
        for key in keys:
            if news := self._news.pop(key, None):
                news.set()

    def abandon(self) -> None:
        """A guest may never answer, so a failure or a cancel does not wait for one."""
        self._abandoned = True
        self.wake(list(self._news))
