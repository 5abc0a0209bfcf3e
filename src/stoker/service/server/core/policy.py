"""A caller's roles, and which token or trust the server then calls the cloud with."""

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
    return has_role(caller, Role.ADMIN)


def visible_to(caller: Caller) -> str | Projects:
    return Projects.ALL if is_admin(caller) else caller.project


class Authority(Redacted, frozen=True):
    """What a request calls the cloud with. With neither a new trust nor a token, its job uses the stack's trust."""

    for_handler: Trust | str
    """For the calls that the API handler makes, such as those of a plan."""
    new_trust: Trust | None = None
    token: str = ""
    """For a caller who cannot give a trust. Like a new trust, it replaces the one that the stack had."""
    spare_token: str = ""
    """That of a caller of the stack's own project, whose request runs through a trust."""


STACKS_TRUST = Authority("")


async def delegate(identity: Identity, caller: Caller) -> Authority:
    """A reader gives no trust, since the stack would keep it and then could change nothing."""
    trust = await identity.delegate(caller) if has_role(caller, Role.MEMBER) else None
    return (
        Authority(caller.token, trust, spare_token=caller.token)
        if trust
        else Authority(caller.token, token=caller.token)
    )


async def authority_to_act(identity: Identity, caller: Caller, root: Root, *, brings_input: bool) -> Authority:
    existing = await _by_existing_trust(identity, caller, root, brings_input=brings_input)
    if existing is None:
        return await delegate(identity, caller)
    if brings_input and root.trust and not root.trust.redelegates and caller.user == root.trust.user:
        renewed = await delegate(identity, caller) if caller.project == root.project else existing
        return renewed if renewed.new_trust else existing
    return existing


async def authority_to_plan(
    identity: Identity, caller: Caller, root: Root, *, brings_input: bool = True
) -> Trust | str:
    """The same as an update would use, except that no trust is made."""
    if caller.project == root.project and root.trust and root.trust.user == caller.user:
        return caller.token  # It is used whether or not the trust works, so no login is needed to find out.
    authority = await _by_existing_trust(identity, caller, root, brings_input=brings_input)
    return authority.for_handler if authority else caller.token


async def revoke_new_trust(identity: Identity, authority: Authority) -> None:
    if authority.new_trust:
        with suppress(CloudError):  # Its user can still delete it.
            await identity.revoke(authority.new_trust)


def has_role(caller: Caller, role: Role) -> bool:
    if caller.roles_by_policy is not None:
        return role in caller.roles_by_policy
    if role is Role.ADMIN:
        return role in caller.roles and caller.in_admin_project
    roles = list(Role)
    return not caller.roles.isdisjoint(roles[roles.index(role) :])


async def _by_existing_trust(identity: Identity, caller: Caller, root: Root, *, brings_input: bool) -> Authority | None:
    """A stack keeps its trust while that works, whoever calls, because its key pairs belong to the trust's user."""
    trust = root.trust
    if caller.project != root.project:
        if trust is None:
            raise NotSupported(f"the stack {root.name} has no trust, so only its own project can act on it")
        return Authority(trust)
    if trust is None or (brings_input and not _roles_fit(trust, caller, root)):
        return None
    if not await identity.works(trust, caller):
        return None
    return Authority(caller.token if trust.user == caller.user else trust, spare_token=caller.token)


def _roles_fit(trust: Trust, caller: Caller, root: Root) -> bool:
    """A template must not run with a role that its sender lacks. The owner's runs with exactly the owner's roles."""
    is_owner = caller.user == trust.user or caller.user_name == root.owner
    return caller.roles == set(trust.roles) if is_owner else caller.roles.issuperset(trust.roles)
