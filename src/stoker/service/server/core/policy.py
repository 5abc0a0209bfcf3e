"""Who may do what, as Heat's default policy has it, and with whose authority the server then acts."""

from contextlib import suppress
from enum import StrEnum

from stoker.cloud import CloudError, Identity
from stoker.model.callers import Caller, Trust
from stoker.model.records import Root
from stoker.model.redacted import Redacted
from stoker.model.refusals import Denied, NotSupported
from stoker.store import Projects


class Role(StrEnum):
    """Each includes those before it."""

    READER = "reader"
    MEMBER = "member"
    ADMIN = "admin"


def require(caller: Caller, role: Role) -> None:
    if not has_role(caller, role):
        raise Denied(f"this needs the role {role}")


def is_admin(caller: Caller) -> bool:
    return Role.ADMIN in caller.roles and caller.in_admin_project


def is_unprivileged(caller: Caller) -> bool:
    """Heat's policy on types asks only for the role, in whichever project."""
    return Role.ADMIN not in caller.roles


def visible_to(caller: Caller) -> str | Projects:
    return Projects.ALL if is_admin(caller) else caller.project


class Authority(Redacted, frozen=True):
    """How a request reaches the cloud. With neither a new trust nor a token, it is by the stack's own trust."""

    at_once: Trust | str
    """For what is done before the answer."""
    new_trust: Trust | None = None
    token: str = ""
    """Like a new trust, it ends the one that the stack had."""


STACKS_TRUST = Authority("")


async def delegated(identity: Identity, caller: Caller) -> Authority:
    """A reader gives no trust, since the stack would keep it and then could change nothing."""
    trust = await identity.delegate(caller) if has_role(caller, Role.MEMBER) else None
    return Authority(caller.token, trust, "" if trust else caller.token)


async def authority_to_act(identity: Identity, caller: Caller, root: Root, *, brings_input: bool) -> Authority:
    return await _by_trust(identity, caller, root, brings_input=brings_input) or await delegated(identity, caller)


async def authority_to_plan(
    identity: Identity, caller: Caller, root: Root, *, brings_input: bool = True
) -> Trust | str:
    """As an update would, but that no trust is made."""
    if caller.project == root.project and root.trust and root.trust.user == caller.user:
        return caller.token  # Whether or not the trust works, which it would take a login to tell.
    authority = await _by_trust(identity, caller, root, brings_input=brings_input)
    return authority.at_once if authority else caller.token


async def withdraw(identity: Identity, authority: Authority) -> None:
    if authority.new_trust:
        with suppress(CloudError):  # Its user can still delete it.
            await identity.revoke(authority.new_trust)


def has_role(caller: Caller, role: Role) -> bool:
    roles = list(Role)
    return is_admin(caller) if role is Role.ADMIN else not caller.roles.isdisjoint(roles[roles.index(role) :])


async def _by_trust(identity: Identity, caller: Caller, root: Root, *, brings_input: bool) -> Authority | None:
    """A key pair belongs to one user, so a stack keeps its trust while that works, whoever asks."""
    trust = root.trust
    if caller.project != root.project:
        if trust is None:
            raise NotSupported(f"the stack {root.name} has no trust, so only its own project can act on it")
        return Authority(trust)
    if trust is None or (brings_input and not _fits(trust, caller, root)) or not await identity.works(trust):
        return None
    return Authority(caller.token if trust.user == caller.user else trust)


def _fits(trust: Trust, caller: Caller, root: Root) -> bool:
    """A caller's template runs with no role that the caller lacks, and the owner's with all that the owner has."""
    is_owner = caller.user == trust.user or caller.user_name == root.owner
    return caller.roles == set(trust.roles) if is_owner else caller.roles.issuperset(trust.roles)
