"""How a server knows its callers, and reaches the cloud as one of them. It never acts as itself."""

from typing import Protocol

from stoker.cloud.transport import Transport
from stoker.model.callers import Caller, Login, Trust


class Identity(Protocol):
    """Any thread, with any event loop, may use it."""

    @property
    def name(self) -> str:
        """The cloud's name."""

    async def log_in(self) -> None:
        """Tries the server's own login. Raises `CloudError`."""

    async def verify(self, token: str | None) -> Caller:
        """Raises `LoginFailed` if the token is missing, bad or of no project, and `Unanswered` if Keystone is away."""

    async def sign_in(self, login: Login) -> str:
        """Returns a token. Raises like `verify`."""

    async def sign_out(self, token: str) -> None:
        """Revokes it, or raises `CloudError`."""

    async def delegate(self, caller: Caller) -> Trust | None:
        """None if the caller's kind of login can give no trust, or the server's can use none. Raises like `verify`."""

    async def works(self, trust: Trust, caller: Caller | None = None) -> bool:
        """Raises `Unanswered` if Keystone is away."""

    async def revoke(self, trust: Trust, token: str = "", *, may_be_passed_on: bool = True) -> None:
        """Deletes the trust, if it is still there. Raises `Unanswered` if Keystone is away.

        A token of its user spares a login. Unless `may_be_passed_on`, no other trust can have been made from it.
        """

    def transport(self, authority: Trust | str) -> Transport:
        """Acts through a trust, or with a caller's token. It needs no closing, and logs in with its first call."""

    def close(self) -> None: ...
