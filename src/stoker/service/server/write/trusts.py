"""Gives an imported stack its owner's trust, without which the server cannot act on its webhooks."""

import logging
from contextlib import suppress
from threading import Lock

from cachetools import TTLCache
from msgspec.structs import replace

from stoker.cloud import CloudError
from stoker.model.callers import Caller, Trust
from stoker.model.errors import InputError
from stoker.model.records import Root
from stoker.model.requests import Request
from stoker.model.waiting import all_of
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.policy import delegate, revoke_new_trust
from stoker.store import CommitUnanswered, StoreError

_TOKENS_KEPT, _SECONDS_KEPT = 1000, 30

_log = logging.getLogger("stoker")


async def give_trust(context: ServerContext, caller: Caller, root: Root) -> bool:
    """Returns whether the stack got one. It does nothing unless the stack awaits one, and the caller is its owner.

    Nobody else's will do, since the stack's key pairs are its owner's. A busy stack gets it at a later request.
    """
    if not _awaits(root, caller) or context.deps.locks.is_locked(root):
        return False
    authority, is_stored = await delegate(context.identity, caller), False
    try:
        with suppress(InputError):  # Another process has just taken the lock.
            is_stored = authority.new_trust is not None and _store(context, root, authority.new_trust)
    except CommitUnanswered:
        is_stored = True  # It may be, and then needs its trust.
        raise
    finally:
        if not is_stored:
            await revoke_new_trust(context.identity, authority)
    return is_stored


class AwaitedTrusts:
    """Is told of each caller."""

    def __init__(self, context: ServerContext) -> None:
        self._context = context
        self._tried: TTLCache[tuple[str, str], None] = TTLCache(_TOKENS_KEPT, _SECONDS_KEPT)
        """By token and stack. Some logins can give no trust, and Keystone is not asked at each of their polls."""
        self._trying = Lock()

    async def give(self, caller: Caller) -> None:
        """The caller's own request goes on whatever comes of this."""
        try:
            roots = [it for it in self._context.deps.store.awaiting_trust(caller.project) if _awaits(it, caller)]
            with self._trying:
                roots = [it for it in roots if (caller.token, it.id) not in self._tried]
                self._tried.update(((caller.token, it.id), None) for it in roots)
            if roots:
                await all_of(give_trust(self._context, caller, it) for it in roots)
        except (CloudError, StoreError) as error:
            _log.warning("the imported stacks of user %s got no trust: %s", caller.user, error)


def how_to_get_one(root: Root) -> str:
    if root.is_imported:
        return "It gets one at its owner's next request to this server, or when a member updates it here."
    return "Update it first."


def _awaits(root: Root, caller: Caller) -> bool:
    is_owner = (root.project, root.owner) == (caller.project, caller.user_name)
    return is_owner and root.is_imported and not (root.trust or root.is_deleted)


def _store(context: ServerContext, root: Root, trust: Trust) -> bool:
    """Whoever has the lock, or a request, would write the root's record without the trust."""
    store = context.deps.store
    with context.deps.locks.exclusive(root):
        root, requests = store.load(root, Request)
        if root.trust or root.is_deleted or requests:
            return False
        store.take(replace(root, trust=trust))
    return True
