"""Shares a process's calls to the cloud among projects, and lets a job write only while it has its root's lock."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from threading import Lock
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud.openstack_transport import THREADS
from stoker.cloud.other_login import OtherLogin
from stoker.cloud.transport import IN_FLIGHT, Reply, Request, Transport

_SLOTS = THREADS - IN_FLIGHT
"""The thread pool's other threads are for the plans that API calls make."""
_SLOTS_A_PROJECT = _SLOTS - IN_FLIGHT
"""So a project whose calls hang leaves some."""


class CallSlots:
    """Each call takes a slot. One that comes free goes to the project with the fewest. Any event loop may use it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._taken: Counter[str] = Counter()
        self._waiting: dict[str, deque[Future[None]]] = {}

    @asynccontextmanager
    async def slot(self, project: str) -> AsyncIterator[None]:
        granted: Future[None] = Future()
        with self._lock:
            self._waiting.setdefault(project, deque()).append(granted)
            self._grant()
        try:
            if not granted.done():
                await asyncio.wrap_future(granted)
            yield
        finally:
            if not granted.cancel():
                with self._lock:
                    self._taken -= {project: 1}
                    self._grant()

    def _grant(self) -> None:
        while self._waiting and self._taken.total() < _SLOTS:
            project = min(self._waiting, key=self._taken.__getitem__)
            if self._taken[project] >= _SLOTS_A_PROJECT:
                return
            calls = self._waiting.pop(project)
            granted = calls.popleft()
            if calls:
                self._waiting[project] = calls  # Behind the other projects that have as many slots.
            if granted.set_running_or_notify_cancel():
                self._taken[project] += 1
                granted.set_result(None)


class FairTransport(Struct, frozen=True):
    slots: CallSlots
    project: str
    check_lock: Callable[[], None]
    transport: Transport

    async def send(self, request: Request) -> Reply:
        async with self.slots.slot(self.project):
            if not request.is_read:
                self.check_lock()  # After the wait, which a pause of the process may have made long.
            return await self.transport.send(request)

    def at(self, region: str, login: OtherLogin | None = None) -> Any:
        return replace(self, transport=self.transport.at(region, login))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.transport, name)
