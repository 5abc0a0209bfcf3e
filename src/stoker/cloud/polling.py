"""Watches the objects of one collection that are in transition, all together."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

from msgspec import Struct

from stoker.cloud.bulk import Seen, ids_in_status, read_directly, read_each
from stoker.cloud.client import Client, Document
from stoker.cloud.collections import Collection
from stoker.model.clock import Clock

Until: TypeAlias = Callable[[Document | None], bool]

_SHORTEST_PAUSE = 0.01
_LONGEST_PAUSE = 2.0
_BACK_OFF = 0.4
"""The pause between polls, as a fraction of the time since a waiter last arrived or was answered."""
_BRIEF_BACK_OFF = 0.1
"""Replaces `_BACK_OFF` for pauses over `_BRIEF_PAUSE` while the cheap list of ids is enough for most waiters."""
_BRIEF_PAUSE = 0.2
_PAUSE_PER_WAITER = 0.002
"""Limits how many objects are read each second, however often a new waiter resets the back-off."""
_PAUSE_AFTER_ANSWER = 0.0005
"""Replaces `_PAUSE_PER_WAITER` after a poll in which any waiter was answered."""
_TRUSTED_SECONDS = 30
"""How long a waiter may go without a full read. The service may silently ignore the list's status filter."""


class Transition(Struct, frozen=True):
    """The status that an object keeps while the cloud works on it, such as `BUILD`.

    While a cheap list of ids shows the object in this status, the poller need not read it in full.
    """

    status: str
    ends_gone: bool = False


class _Waiter(Struct, eq=False):
    id: str
    until: Until
    outcome: asyncio.Future[Document | None]
    transition: Transition | None
    last_read: float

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
        self._backed_off = self._was_crowded = self._was_brief = False
        self._last_activity = 0.0

    async def wait(self, physical_id: str, until: Until, transition: Transition | None) -> Document | None:
        waiter = _Waiter(physical_id, until, asyncio.get_running_loop().create_future(), transition, self._clock.now())
        self._waiters[waiter] = None
        self._last_activity = self._clock.now()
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
        any_answered, took = False, 0.0
        while True:
            waiting = sum(not waiter.outcome.done() for waiter in self._waiters)
            least = max(_SHORTEST_PAUSE, waiting * (_PAUSE_AFTER_ANSWER if any_answered else _PAUSE_PER_WAITER))
            least = max(least, min(took, _BRIEF_PAUSE))  # Poll a slow service less often.
            eased = self._eased_pause()
            await self._clock.sleep(least)
            if eased > least:
                # A new waiter interrupts only this part of the pause, so a stream of new waiters cannot hold off the
                # poll.
                self._backed_off = True
                await self._clock.sleep(eased - least)
                self._backed_off = False
            # A waiter that arrives during a poll may have just changed its object, so only the next poll answers it.
            waiters, began = list(self._waiters), self._clock.now()
            try:
                await self._poll(waiters)
            except Exception as error:
                for waiter in waiters:
                    waiter.offer(error)
            took = self._clock.now() - began
            if any_answered := any(waiter.outcome.done() for waiter in waiters):  # The others may be close behind.
                self._last_activity = self._clock.now()

    def _eased_pause(self) -> float:
        quiet = self._clock.now() - self._last_activity
        pause = min(quiet * _BACK_OFF, _LONGEST_PAUSE)
        return min(pause, max(_BRIEF_PAUSE, quiet * _BRIEF_BACK_OFF)) if self._was_brief else pause

    async def _poll(self, waiters: Sequence[_Waiter]) -> None:
        due = await self._needing_a_read(waiters)
        self._was_brief = 2 * len(due) < len(waiters)
        ids = {waiter.id: bool(waiter.transition and waiter.transition.ends_gone) for waiter in due}
        seen = await read_each(self._client, self._collection, [it for it, is_gone in ids.items() if not is_gone])
        seen |= await read_directly(self._client, self._collection, [it for it, is_gone in ids.items() if is_gone])
        for waiter in due:
            waiter.last_read = self._clock.now()
            waiter.offer(seen[waiter.id])

    async def _needing_a_read(self, waiters: Sequence[_Waiter]) -> list[_Waiter]:
        """The waiters whose objects may have left their `Transition`.

        A list of ids costs Nova a fraction of a detailed one, for which it also calls Neutron.
        """
        since = self._clock.now() - _TRUSTED_SECONDS
        passing = {it: it.transition.status for it in waiters if it.transition and it.last_read > since}
        self._was_crowded |= len(passing) > 1
        still = {
            status: await ids_in_status(self._client, self._collection, status, count)
            for status, count in Counter(passing.values()).items()
            if self._was_crowded
        }
        return [it for it in waiters if it.id not in still.get(passing.get(it, ""), ())]
