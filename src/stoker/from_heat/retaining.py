"""Gives every leaf in Heat the deletion policy Retain, for a cloud on which abandon is switched off.

Each stack is updated by its own id, since a group's members can be given no policy from above. An update of a stack
puts back the templates of those below it, so parents go first.
"""

from collections.abc import Collection

from stoker.cloud import Cloud, Document
from stoker.from_heat.heat_stacks import LiveStack
from stoker.from_heat.history import SERVICE

_APPLIED = ("CREATE_COMPLETE", "UPDATE_COMPLETE")
"""In any other status, some resources may still follow an earlier template."""


async def retaining_template(cloud: Cloud, stack: LiveStack, live: Collection[str]) -> Document | None:
    """The stack's template with its leaves retained, or None if they already are.

    `live` has the ids of the stacks that get such an update themselves. The holder of any other counts as a leaf.
    """
    leaves = [name for name, it in stack.resources.items() if it["physical_resource_id"] not in live]
    template: Document = await cloud.get(SERVICE, f"{stack.address}/template")
    is_hot = "heat_template_version" in template
    section, key = ("resources", "deletion_policy") if is_hot else ("Resources", "DeletionPolicy")
    definitions = template.get(section) or {}
    is_retained = all(str(definitions.get(name, {}).get(key)).lower() == "retain" for name in leaves)
    if is_retained and stack.status in _APPLIED:
        return None
    retained = {name: {**definitions[name], key: "Retain"} for name in leaves if name in definitions}
    return {**template, section: {**definitions, **retained}}


async def begin_update(cloud: Cloud, stack: LiveStack, template: Document, levels: int) -> None:
    """As a last guard, Heat is told to fail rather than replace anything, down through this many levels."""
    restricted: Document = {}
    for _ in range(levels):
        restricted = {"*": {"restricted_actions": ["replace"], **restricted}}
    body = {
        "template": template,
        "environment": {"resource_registry": {"resources": restricted}},
        "disable_rollback": True,
    }
    await cloud.patch(SERVICE, stack.address, body)
