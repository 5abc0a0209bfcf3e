"""Watches the objects of one collection that are in transition, all together."""

import asyncio
from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from stoker.cloud.bulk import Seen, read_each
from stoker.cloud.client import Client, Document
from stoker.cloud.collections import Collection
from stoker.model.clock import Clock

Until: TypeAlias = Callable[[Document | None], bool]

_SHORTEST_PAUSE = 0.01
_LONGEST_PAUSE = 2.0
_BACK_OFF = 0.4
"""The pause, as a share of the time that the newest waiter has waited."""
_PAUSE_PER_WAITER = 0.0005
"""Bounds the objects read each second, however often a newcomer makes the polling fast again."""


class _Waiter(Struct, eq=False):
    id: str
    until: Until
    outcome: asyncio.Future[Document | None]

    def offer(self, seen: Seen) -> None:
        if self.outcome.done():
            return
        if isinstance(seen, BaseException):
            self.outcome.set_exception(seen)
            return
        try:
            if self.until(seen):
                self.outcome.set_result(seen)
        except Exception as error:
            self.outcome.set_exception(error)


class Poller:
    def __init__(self, client: Client, clock: Clock, collection: Collection) -> None:
        self._client = client
        self._clock = clock
        self._collection = collection
        self._waiters: dict[_Waiter, None] = {}
        self._task: asyncio.Task[None] | None = None
        self._backed_off = False
        self._last_arrival = 0.0

    async def wait(self, physical_id: str, until: Until) -> Document | None:
        waiter = _Waiter(physical_id, until, asyncio.get_running_loop().create_future())
        self._waiters[waiter] = None
        self._last_arrival = self._clock.now()
        if self._backed_off:
            self._stop()
        self._task = self._task or asyncio.create_task(self._run())
        try:
            return await waiter.outcome
        finally:
            del self._waiters[waiter]
            if not self._waiters:
                self._stop()

    def _stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task, self._backed_off = None, False

    async def _run(self) -> None:
        while True:
            least = max(_SHORTEST_PAUSE, len(self._waiters) * _PAUSE_PER_WAITER)
            eased = min((self._clock.now() - self._last_arrival) * _BACK_OFF, _LONGEST_PAUSE)
            await self._clock.sleep(least)
            if eased > least:
                # Only this part of the pause is cut short by a newcomer, so a stream of them starves nobody.
                self._backed_off = True
                await self._clock.sleep(eased - least)
                self._backed_off = False
            # One who comes during a round may have just changed its object, so it waits for the next.
            waiters = list(self._waiters)
            try:
                seen = await read_each(self._client, self._collection, list({it.id: None for it in waiters}))
            except Exception as error:
                seen = {waiter.id: error for waiter in waiters}
            for waiter in waiters:
                waiter.offer(seen[waiter.id])
