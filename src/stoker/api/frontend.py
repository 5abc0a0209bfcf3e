"""What all HTTP routes share: the thread pools that call the service, and the public URL."""

import asyncio
import contextvars
import re
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import Enum
from typing import TypeVar
from weakref import WeakValueDictionary

from starlette.requests import Request

from stoker.api.replies import bad_request
from stoker.service.server.server import StackServer
from stoker.store import Overtaken

T = TypeVar("T")

_RETRIES = 3
_AUTHORITY = re.compile(r"(?:[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?")


class Pool(Enum):
    """Separate thread pools keep slow requests from holding up quick ones. The value is the number of threads."""

    HEALTH = 1
    REHEARSING = 4
    GUESTS = 8
    PLANNING = 16
    WAITING = 24
    QUICK = 32


class Frontend:
    def __init__(self, public_url: str | None) -> None:
        self.public_url = public_url
        self._threads = {pool: ThreadPoolExecutor(pool.value, f"stoker-{pool.name.lower()}") for pool in Pool}
        self._shares: WeakValueDictionary[tuple[Pool, str], asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, pool: Pool, work: Callable[[], T]) -> T:
        """Every call of the service blocks, so none is made on the server's event loop."""
        return await asyncio.get_running_loop().run_in_executor(
            self._threads[pool], contextvars.copy_context().run, _with_retries, work
        )

    async def run_for(self, project: str, pool: Pool, work: Callable[[], T]) -> T:
        """One project's calls get at most half of the pool, and the rest of them wait without a thread."""
        async with self._shares.setdefault((pool, project), asyncio.Semaphore(pool.value // 2)):
            return await self.run(pool, work)

    def url(self, request: Request) -> str:
        """Where links and redirects start."""
        return self.public_url or own_url(request)

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown(cancel_futures=True)


class ServerFrontend(Frontend):
    """The frontend of `stoker serve`. A command that only listens for guests has no `StackServer`."""

    def __init__(self, stack_server: StackServer, public_url: str | None) -> None:
        super().__init__(public_url)
        self.stack_server = stack_server
        self.id = str(uuid.uuid4())
        self.started = time.time()


def _with_retries(work: Callable[[], T]) -> T:
    """A job may drop a record, such as a stack's old input, between two reads of a call. Nothing is stored by then."""
    for _ in range(_RETRIES):
        with suppress(Overtaken):
            return work()
    return work()


def own_url(request: Request) -> str:
    """The server's URL, by the request's Host header."""
    authority = request.headers.get("host") or "{}:{}".format(*request.scope["server"])
    if not _AUTHORITY.fullmatch(authority):
        raise bad_request("the Host header is not HOST or HOST:PORT")
    return f"{request.scope['scheme']}://{authority}"
