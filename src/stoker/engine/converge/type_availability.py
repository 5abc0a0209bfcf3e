"""Why a type cannot be used: it is unknown, Stoker or the cloud lacks it, or it needs the admin role."""

from stoker.cloud import Cloud, NoService
from stoker.engine.converge.tree import Node
from stoker.model.errors import Cause, Problem
from stoker.resources.base import Properties, ResourceType
from stoker.resources.registry import nearest_type, suggest_type, usable_types
from stoker.resources.unsupported import UNSUPPORTED

_MAP_IT = "Map it to a template, or to OS::Heat::None, in an environment's resource_registry."


def unknown_type(node: Node, name: str) -> Problem:
    where = node.definition.position.at("type").location
    if name in UNSUPPORTED:
        return Problem(f"{node.label}: Heat's type '{name}' is not supported", where, _MAP_IT, Cause.UNAVAILABLE_TYPE)
    return Problem(f"{node.label}: unknown type '{name}'", where, suggest_type(name))


async def why_unavailable(node: Node, kind: ResourceType) -> Problem | None:
    """What keeps a new copy of the type from being made."""
    tree, where = node.stack.tree, node.definition.position.at("type").location
    cloud = tree.world.cloud
    if kind.admin and tree.options.unprivileged and node.definition.external_id is None:
        return Problem(f"{node.label}: the type '{kind.name}' needs the role admin", where, cause=Cause.FORBIDDEN_TYPE)
    if await is_served(cloud, kind):
        return None
    served = [name for name, other in usable_types().items() if await is_served(cloud, other)]
    near = nearest_type(kind.name, served)
    lack = str(NoService(str(kind.service)))
    if await cloud.endpoint(str(kind.service)):
        lack = f"the cloud's {kind.service} service lacks the extension '{kind.extension}'"
    message = f"{node.label}: the type '{kind.name}' is not available: {lack}"
    hint = f"The nearest that this cloud can make is '{near}'." if near else _MAP_IT
    return Problem(message, where, hint, Cause.UNAVAILABLE_TYPE)


async def missing_transport(
    node: Node, kind: ResourceType, properties: Properties, had: Properties | None
) -> Problem | None:
    """A problem if the properties newly name a transport, such as Swift or Zaqar, that the cloud lacks."""
    service = kind.borrows(properties)
    if service is None or (had and kind.borrows(had) == service) or await node.stack.tree.world.cloud.endpoint(service):
        return None
    return Problem(
        f"{node.label}: its transport is not available: {NoService(service)}", node.definition.position.location
    )


async def is_served(cloud: Cloud, kind: ResourceType) -> bool:
    if kind.service is None:
        return True
    if await cloud.endpoint(kind.service) is None:
        return False
    return not kind.extension or await cloud.offers(kind.service, kind.extension)
