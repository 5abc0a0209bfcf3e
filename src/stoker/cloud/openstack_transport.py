"""The transport to a real cloud."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from stoker.cloud.errors import other_region
from stoker.cloud.login_choice import AskPassword, LoginChoice
from stoker.cloud.other_login import OtherLogin
from stoker.cloud.threads import DaemonPool
from stoker.cloud.transport import IN_FLIGHT, Account, Reply, Request

if TYPE_CHECKING:
    from stoker.cloud.session import Session

T = TypeVar("T")

THREADS = 4 * IN_FLIGHT


class SessionTransport:
    """Makes a session's blocking calls in a pool. It asks for the session with its first call, and owns neither."""

    def __init__(
        self,
        name: str,
        pool: DaemonPool,
        open_session: Callable[[], Awaitable["Session"]],
        may_call: Callable[[str], bool] = lambda url: True,
        region: str = "",
    ) -> None:
        """`may_call` judges the `auth_url` of another cloud. A `region` is one besides the login's own."""
        self.name = name
        self._may_call = may_call
        self._region = region
        self._pool = pool
        self._open_session = open_session
        self._session: Session | None = None

    async def account(self) -> Account:
        return await self._pool.run((await self._opened()).account)

    async def user(self) -> str:
        return await self._run(lambda session: session.user())

    async def endpoint(self, service: str) -> str | None:
        return await self._run(lambda session: session.endpoint(service))

    async def newest_version(self, service: str) -> str | None:
        return await self._run(lambda session: session.newest_version(service))

    async def send(self, request: Request) -> Reply:
        return await self._run(lambda session: session.send(request))

    def at(self, region: str, login: OtherLogin | None = None) -> "SessionTransport":
        async def open_session() -> "Session":
            from stoker.cloud.other_session import OtherSession

            own = await self._opened()
            if login is None:
                return own.in_region(region)
            return await self._pool.run(lambda: OtherSession(own, login, region, self._may_call))

        if login:
            return SessionTransport(self.name, self._pool.beside("other logins"), open_session)
        return SessionTransport(self.name, self._pool, open_session, region=region)

    def close(self) -> None:
        pass

    async def _opened(self) -> "Session":
        self._session = self._session or await self._open_session()
        return self._session

    async def _run(self, call: Callable[["Session"], T]) -> T:
        session, pool = await self._opened(), self._pool.beside(self._region) if self._region else self._pool
        return await pool.run(lambda: call(session))


class OpenStackTransport(SessionTransport):
    """Reaches a cloud of `clouds.yaml`, or with no name the one that the `OS_*` variables describe."""

    def __init__(self, name: str | None, region: str | None = None, ask_password: AskPassword | None = None) -> None:
        # An answer is kept, even an empty one, so that a later call does not ask again.
        self._choice = LoginChoice(name, region, ask_password and cache(ask_password))
        super().__init__(self._choice.name, DaemonPool(THREADS), self._configure)

    def refuse_other_region(self, recorded: str) -> None:
        """Raises `InputError` if the caller names another region than a stack's. It does not log in."""
        if (named := self._choice.named_region) and named != recorded:
            raise other_region(recorded, named)

    def close(self) -> None:
        self._pool.close()
        if self._session:
            self._session.close()
            self._session = None

    async def _configure(self) -> "Session":
        from stoker.cloud.session import Session, configure

        return Session(*configure(self._choice))
