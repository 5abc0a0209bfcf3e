"""Watches the objects of one collection that are in transition, all together."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import TypeAlias

from msgspec import Struct

from stoker.cloud.client import Client, Document
from stoker.cloud.collections import Collection
from stoker.cloud.errors import CloudError, Unanswered
from stoker.model.clock import Clock

Until: TypeAlias = Callable[[Document | None], bool]

_SHORTEST_PAUSE = 0.01
_LONGEST_PAUSE = 2.0
_BACK_OFF = 0.4
"""The pause, as a share of the time that the newest waiter has waited."""
_PAUSE_PER_WAITER = 0.0005
"""Bounds the objects read each second, however often a newcomer makes the polling fast again."""
_IDS_PER_CALL = 100
_ROWS_PER_WAITER = 10
_LARGEST_PAGE = 1000


class _Waiter(Struct, eq=False):
    id: str
    until: Until
    outcome: asyncio.Future[Document | None]

    def offer(self, seen: Document | BaseException | None) -> None:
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
                await self._poll(waiters)
            except Exception as error:
                for waiter in waiters:
                    waiter.offer(error)

    async def _poll(self, waiters: Sequence[_Waiter]) -> None:
        ids = list(dict.fromkeys(waiter.id for waiter in waiters))
        seen: dict[str, Document | BaseException | None] = {}
        if len(ids) > 1:
            try:
                seen.update(await self._list(ids))
            except Unanswered:
                raise
            except CloudError:
                pass  # The list was refused, or changed between its pages. Direct reads settle it.
        # Absence from a list proves nothing: Nova leaves out a cell that is down.
        unlisted = [each for each in ids if each not in seen]
        reads = (self._client.read(self._collection, each) for each in unlisted)
        seen.update(zip(unlisted, await asyncio.gather(*reads, return_exceptions=True), strict=True))
        for waiter in waiters:
            waiter.offer(seen[waiter.id])

    async def _list(self, ids: Sequence[str]) -> dict[str, Document]:
        listed = self._list_by_id if self._collection.service == "network" else self._list_newest
        # Nova shows a server in a cell that is down with this status, and with most of its keys left out.
        field = self._collection.id
        return {
            str(each[field]): each for each in await listed(ids) if field in each and each.get("status") != "UNKNOWN"
        }

    async def _list_by_id(self, ids: Sequence[str]) -> list[Document]:
        of, found = self._collection, []
        for start in range(0, len(ids), _IDS_PER_CALL):
            params = {"id": list(ids[start : start + _IDS_PER_CALL])}
            found += await self._client.list(of.service, of.listing, of.plural, params=params, version=of.version)
        return found

    async def _list_newest(self, ids: Sequence[str]) -> list[Document]:
        """These services cannot filter by ids, but list the newest first. A big project is read only so far."""
        of, missing, found = self._collection, set(ids), []
        budget = len(ids) * _ROWS_PER_WAITER
        params = {"limit": min(budget, _LARGEST_PAGE)}
        async with aclosing(
            self._client.pages(of.service, of.listing, of.plural, params=params, version=of.version)
        ) as pages:
            async for page in pages:
                found += page
                missing.difference_update(str(each.get(of.id)) for each in page)
                if not missing or len(found) >= budget:
                    break
        return found
