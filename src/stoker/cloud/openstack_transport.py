"""The transport to a real cloud."""

import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from stoker.cloud.threads import DaemonPool
from stoker.cloud.transport import IN_FLIGHT, Account, Reply, Request

if TYPE_CHECKING:
    from stoker.cloud.session import Session

T = TypeVar("T")

THREADS = 4 * IN_FLIGHT


def cloud_name(given: str | None) -> str:
    return given or os.environ.get("OS_CLOUD") or "envvars"


class SessionTransport:
    """Makes a session's blocking calls in a pool. It asks for the session with its first call, and owns neither."""

    def __init__(self, name: str, pool: DaemonPool, open_session: Callable[[], Awaitable["Session"]]) -> None:
        self.name = name
        self._pool = pool
        self._open_session = open_session
        self._session: Session | None = None

    async def account(self) -> Account:
        return await self._run(lambda session: session.account())

    async def user(self) -> str:
        return await self._run(lambda session: session.user())

    async def endpoint(self, service: str) -> str | None:
        return await self._run(lambda session: session.endpoint(service))

    async def newest_version(self, service: str) -> str | None:
        return await self._run(lambda session: session.newest_version(service))

    async def send(self, request: Request) -> Reply:
        return await self._run(lambda session: session.send(request))

    def close(self) -> None:
        pass

    async def _run(self, call: Callable[["Session"], T]) -> T:
        session = self._session = self._session or await self._open_session()
        return await self._pool.run(lambda: call(session))


class OpenStackTransport(SessionTransport):
    """Reaches a cloud of `clouds.yaml`, or with no name the one that the `OS_*` variables describe."""

    def __init__(self, name: str | None) -> None:
        super().__init__(cloud_name(name), DaemonPool(THREADS), self._configure)
        self._cloud = name

    def close(self) -> None:
        self._pool.close()
        if self._session:
            self._session.close()
            self._session = None

    async def _configure(self) -> "Session":
        from stoker.cloud.session import Session, configure

        return Session(*configure(self._cloud))
