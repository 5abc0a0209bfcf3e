"""The callers of a server on a real cloud."""

import re
from collections.abc import Callable
from threading import Condition, Lock
from typing import TYPE_CHECKING

from cachetools import TLRUCache, cached
from msgspec.structs import replace

from stoker.cloud.errors import LoginFailed
from stoker.cloud.login_choice import AskPassword, LoginChoice
from stoker.cloud.openstack_transport import THREADS, SessionTransport
from stoker.cloud.threads import DaemonPool
from stoker.cloud.transport import IN_FLIGHT, Transport
from stoker.model.callers import Caller, Login, Trust
from stoker.model.clock import Clock

if TYPE_CHECKING:
    from stoker.cloud.keystone import Keystone, Verified
    from stoker.cloud.session import Session

_TOKEN = re.compile(r"[!-~]{1,4096}")
_TOKENS_KEPT = 1000
_BELIEVED_SECONDS = 30
"""How long a token that was revoked can still pass."""


class KeystoneIdentity:
    """The server logs in as a cloud of `clouds.yaml` says, or with no name as the `OS_*` variables do."""

    def __init__(
        self,
        cloud: str | None,
        clock: Clock,
        region: str | None = None,
        ask_password: AskPassword | None = None,
        may_call: Callable[[str], bool] = lambda url: False,
    ) -> None:
        """`may_call` judges the address of another cloud's Keystone, which a tenant's secret names."""
        self._may_call = may_call
        self._choice = LoginChoice(cloud, region)
        self.name = self._choice.name
        self._ask_password = ask_password
        self._checked: TLRUCache[str, Verified] = TLRUCache(_TOKENS_KEPT, _believed_until, clock.now)
        self._checking = Condition()
        # Callers with the same token at the same time share one call.
        self._check = cached(self._checked, key=str, condition=self._checking)(self._ask_keystone)
        self._cloud_calls = DaemonPool(THREADS)
        # Separate pools, so that operations which wait for a slow service cannot block the check of a caller's token.
        self._keystone_calls = DaemonPool(IN_FLIGHT)
        self._opening = Lock()
        self._opened: Keystone | None = None

    async def log_in(self) -> None:
        """A missing password is asked for here alone, on the caller's thread."""
        keystone = self._open(replace(self._choice, ask_password=self._ask_password))
        await self._keystone_calls.run(keystone.log_in)

    async def verify(self, token: str | None) -> Caller:
        return (await self._verified(token)).caller

    async def sign_in(self, login: Login) -> str:
        return await self._keystone_calls.run(lambda: self._keystone.sign_in(login))

    async def sign_out(self, token: str) -> None:
        await self._keystone_calls.run(lambda: self._keystone.sign_out(token))
        with self._checking:
            self._checked.pop(token, None)

    async def delegate(self, caller: Caller) -> Trust | None:
        verified = await self._verified(caller.token)
        return await self._keystone_calls.run(lambda: self._keystone.delegate(verified))

    async def works(self, trust: Trust, caller: Caller | None = None) -> bool:
        return await self._keystone_calls.run(lambda: self._keystone.works(trust, caller))

    async def revoke(self, trust: Trust, token: str = "", *, may_be_passed_on: bool = True) -> None:
        await self._keystone_calls.run(lambda: self._keystone.revoke(trust, token, may_be_passed_on=may_be_passed_on))

    def transport(self, authority: Trust | str) -> Transport:
        return SessionTransport(self.name, self._cloud_calls, lambda: self._session(authority), self._may_call)

    def close(self) -> None:
        self._cloud_calls.close()
        self._keystone_calls.close()
        if self._opened:
            self._opened.close()

    @property
    def _keystone(self) -> "Keystone":
        return self._open(self._choice)

    def _open(self, choice: LoginChoice) -> "Keystone":
        from stoker.cloud.keystone import Keystone

        with self._opening:
            self._opened = self._opened or Keystone(choice)
            return self._opened

    async def _session(self, authority: Trust | str) -> "Session":
        if isinstance(authority, Trust):
            return self._keystone.session_of(authority)
        return (await self._verified(authority)).session

    async def _verified(self, token: str | None) -> "Verified":
        if not token:
            raise LoginFailed("the request has no token")
        if not _TOKEN.fullmatch(token):
            raise LoginFailed("the token is malformed")
        with self._checking:
            known = self._checked.get(token)
        return known or await self._keystone_calls.run(lambda: self._check(token))

    def _ask_keystone(self, token: str) -> "Verified":
        return self._keystone.verify(token)


def _believed_until(_token: str, verified: "Verified", now: float) -> float:
    return min(verified.expires, now + _BELIEVED_SECONDS)
