"""A browser's session: a Keystone token, encrypted with the state's key, so any server of a cluster can read it."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from stoker.cloud import CloudError, Identity, LoginFailed
from stoker.model.callers import Caller, Login
from stoker.model.refusals import Unauthenticated, Unavailable
from stoker.service.server.core.audit import note_caller
from stoker.service.server.core.policy import Role, require
from stoker.service.server.core.rules import Policy
from stoker.store import Store
from stoker.store.vault import WrongKey

_PURPOSE = b"session:"
"""A prefix, so that nothing else that is encrypted with the same key can pass for a session."""


class Sessions:
    def __init__(self, identity: Identity, store: Store, policy: Policy) -> None:
        self._policy = policy
        self._identity = identity
        self._store = store

    async def begin(self, login: Login) -> str:
        with translating_keystone_errors():
            token = await self._identity.sign_in(login)
            note_caller(caller := await self._identity.verify(token))
            require(self._policy.with_roles(caller), Role.READER)
        return base64.urlsafe_b64encode(self._store.database.vault.seal(_PURPOSE + token.encode())).decode()

    async def caller(self, session: str | None) -> Caller:
        """In the console even an admin sees only one project."""
        with translating_keystone_errors():
            caller = self._policy.with_roles(await self._identity.verify(self._token(session)))
        note_caller(caller)
        roles = caller.roles_by_policy
        return replace(caller, in_admin_project=False, roles_by_policy=roles and roles - {Role.ADMIN})

    async def end(self, session: str | None) -> bool:
        """Returns whether its token is revoked."""
        try:
            if token := self._token(session):
                await self._identity.sign_out(token)
        except CloudError:
            return False
        return True

    def _token(self, session: str | None) -> str | None:
        try:
            plain = self._store.database.vault.unseal(base64.urlsafe_b64decode(session or ""))
        except (WrongKey, ValueError):
            return None
        return plain.removeprefix(_PURPOSE).decode() if plain.startswith(_PURPOSE) else None


@contextmanager
def translating_keystone_errors() -> Iterator[None]:
    try:
        yield
    except LoginFailed as error:
        raise Unauthenticated(str(error)) from error
    except CloudError as error:
        raise Unavailable(f"Keystone cannot check the token: {error}") from error
