"""What every route shares: the threads that call the service, and the address that callers know."""

import asyncio
import contextvars
import re
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from typing import TypeVar

from starlette.requests import Request

from stoker.api.replies import bad_request
from stoker.service.server.server import StackServer

T = TypeVar("T")

_AUTHORITY = re.compile(r"(?:[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?")


class Lane(Enum):
    """Each has threads of its own, so many, so that slow requests cannot hold up quick ones."""

    HEALTH = 1
    GUESTS = 8
    PLANNING = 16
    QUICK = 32


class Door:
    def __init__(self, public_url: str | None) -> None:
        self.public_url = public_url
        self._threads = {lane: ThreadPoolExecutor(lane.value, f"stoker-{lane.name.lower()}") for lane in Lane}

    async def run(self, lane: Lane, work: Callable[[], T]) -> T:
        """Every call of the service blocks, so none is made on the server's event loop."""
        return await asyncio.get_running_loop().run_in_executor(
            self._threads[lane], contextvars.copy_context().run, work
        )

    def url(self, request: Request) -> str:
        """Where links and redirects start."""
        return self.public_url or own_url(request)

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown(cancel_futures=True)


class HostDoor(Door):
    """That of a server. A command that listens for guests has no host."""

    def __init__(self, host: StackServer, public_url: str | None) -> None:
        super().__init__(public_url)
        self.host = host
        self.id = str(uuid.uuid4())
        self.opened = time.time()


def own_url(request: Request) -> str:
    """The server as this request names it."""
    authority = request.headers.get("host") or "{}:{}".format(*request.scope["server"])
    if not _AUTHORITY.fullmatch(authority):
        raise bad_request("the Host header is not HOST or HOST:PORT")
    return f"{request.scope['scheme']}://{authority}"
