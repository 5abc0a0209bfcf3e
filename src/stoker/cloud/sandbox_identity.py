"""The callers of a server on the embedded cloud."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from stoker.cloud.sandbox_transport import SandboxTransport
from stoker.cloud.transport import Transport
from stoker.model.callers import Caller, Login, Trust
from stoker.model.clock import Clock

if TYPE_CHECKING:
    from stoker.sandbox import Sandbox

_USER = "sandbox"


class SandboxIdentity:
    """Any token, or none, is one user, who needs no trust. Given a callable, it opens the sandbox and closes it."""

    name = SandboxTransport.name

    def __init__(self, sandbox: "Sandbox | Callable[[], Sandbox]", clock: Clock) -> None:
        self._transport = SandboxTransport(sandbox, clock)

    async def log_in(self) -> None:
        pass

    async def verify(self, token: str | None) -> Caller:
        project, _ = await self._transport.account()
        roles = frozenset(["member", "reader", *["admin"] * self._transport.is_admin])
        return Caller(user=_USER, user_name=_USER, project=project, roles=roles, token=_USER)

    async def sign_in(self, login: Login) -> str:
        return _USER

    async def sign_out(self, token: str) -> None:
        pass

    async def delegate(self, caller: Caller) -> Trust | None:
        return None

    async def works(self, trust: Trust, caller: Caller | None = None) -> bool:
        return False

    async def revoke(self, trust: Trust, token: str = "", *, may_be_passed_on: bool = True) -> None:
        pass

    def transport(self, authority: Trust | str) -> Transport:
        return self._transport

    def close(self) -> None:
        self._transport.close()
