"""Why a type cannot be used: it is unknown, Stoker or the cloud lacks it, or it needs the admin role.

The problems have no location, and do not name the resource. The caller adds both.
"""

from contextlib import suppress

from stoker.cloud import Cloud, CloudError, NoService
from stoker.model.errors import Cause, Problem
from stoker.model.records import Copy
from stoker.resources.base import Properties, ResourceType
from stoker.resources.registry import nearest_type, suggest_type, usable_types
from stoker.resources.unsupported import DROPPED, UNSUPPORTED

_MAP_IT = "Map it to a template, or to OS::Heat::None, in an environment's resource_registry."


def unknown_type(name: str) -> Problem:
    if name in DROPPED:
        why, successor = DROPPED[name]
        message = f"Heat's type '{name}' is not supported: {why}"
        return Problem(message, hint=f"{successor} {_MAP_IT}", cause=Cause.UNAVAILABLE_TYPE)
    if name in UNSUPPORTED:
        return Problem(f"Heat's type '{name}' is not supported", hint=_MAP_IT, cause=Cause.UNAVAILABLE_TYPE)
    return Problem(f"unknown type '{name}'", hint=suggest_type(name))


def forbidden_type(kind: ResourceType) -> Problem:
    return Problem(f"the server's policy does not allow you the type '{kind.name}'", cause=Cause.FORBIDDEN_TYPE)


async def why_unavailable(cloud: Cloud, kind: ResourceType, *, unprivileged: bool) -> Problem | None:
    """What keeps a new copy of the type from being made."""
    if kind.admin and unprivileged:
        return Problem(f"the type '{kind.name}' needs the role admin", cause=Cause.FORBIDDEN_TYPE)
    if not (lack := await _lack(cloud, kind)):
        return None
    served = [name for name, other in usable_types().items() if await is_served(cloud, other)]
    near = nearest_type(kind.name, served)
    hint = f"The nearest that this cloud can make is '{near}'." if near else _MAP_IT
    return Problem(f"the type '{kind.name}' is not available: {lack}", hint=hint, cause=Cause.UNAVAILABLE_TYPE)


async def missing_transport(cloud: Cloud, kind: ResourceType, new: Properties, old: Copy | None) -> Problem | None:
    """A problem if the properties newly name a transport, such as Swift or Zaqar, that the cloud lacks."""
    service, had = kind.borrows(new), old.properties if old else None
    if service is None or (had and kind.borrows(had) == service) or await cloud.endpoint(service):
        return None
    return Problem(f"its transport is not available: {NoService(service)}")


async def is_served(cloud: Cloud, kind: ResourceType) -> bool:
    return not await _lack(cloud, kind)


async def _lack(cloud: Cloud, kind: ResourceType) -> str:
    if kind.service is None:
        return ""
    if await cloud.endpoint(kind.service) is None:
        return str(NoService(kind.service))
    if kind.extension and not await cloud.offers(kind.service, kind.extension):
        return f"the cloud's {kind.service} service lacks the extension '{kind.extension}'"
    with suppress(CloudError):  # The calls that follow report an outage.
        if kind.microversion and not await cloud.supports(kind.service, kind.microversion):
            cause = "it is too old, or its endpoint is one that has no microversions"
            return f"the cloud's {kind.service} service lacks microversion {kind.microversion}: {cause}"
    return ""
