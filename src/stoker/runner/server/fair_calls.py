"""Shares a process's calls to the cloud among projects, and lets a job write only while it holds its root."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from threading import Lock

from msgspec import Struct

from stoker.cloud import Account, Reply, Request, Transport
from stoker.cloud.openstack_transport import THREADS
from stoker.cloud.transport import IN_FLIGHT

_PLACES = THREADS - IN_FLIGHT
"""The pool's other threads are for the plans of doors."""
_PLACES_A_PROJECT = _PLACES - IN_FLIGHT
"""So a project whose calls hang leaves some."""


class Shares:
    """A place that comes free goes to the project with the fewest. Any event loop may use it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._taken: Counter[str] = Counter()
        self._waiting: dict[str, deque[Future[None]]] = {}

    @asynccontextmanager
    async def place(self, project: str) -> AsyncIterator[None]:
        turn: Future[None] = Future()
        with self._lock:
            self._waiting.setdefault(project, deque()).append(turn)
            self._let_in()
        try:
            if not turn.done():
                await asyncio.wrap_future(turn)
            yield
        finally:
            if not turn.cancel():
                with self._lock:
                    self._taken -= {project: 1}
                    self._let_in()

    def _let_in(self) -> None:
        while self._waiting and self._taken.total() < _PLACES:
            project = min(self._waiting, key=self._taken.__getitem__)
            if self._taken[project] >= _PLACES_A_PROJECT:
                return
            line = self._waiting.pop(project)
            turn = line.popleft()
            if line:
                self._waiting[project] = line  # Behind the others that have as many.
            if turn.set_running_or_notify_cancel():
                self._taken[project] += 1
                turn.set_result(None)


class SharingTransport(Struct, frozen=True):
    shares: Shares
    project: str
    check_hold: Callable[[], None]
    transport: Transport

    @property
    def name(self) -> str:
        return self.transport.name

    async def account(self) -> Account:
        return await self.transport.account()

    async def user(self) -> str:
        return await self.transport.user()

    async def endpoint(self, service: str) -> str | None:
        return await self.transport.endpoint(service)

    async def newest_version(self, service: str) -> str | None:
        return await self.transport.newest_version(service)

    async def send(self, request: Request) -> Reply:
        async with self.shares.place(self.project):
            if not request.is_read:
                self.check_hold()  # After the wait, which a pause of the process may have made long.
            return await self.transport.send(request)

    def close(self) -> None:
        self.transport.close()
