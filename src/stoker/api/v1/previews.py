"""A plan, in the two shapes of Heat's previews."""

from typing import Any

from stoker.api.v1 import resources, submissions
from stoker.api.v1.call import NO_ID, Call
from stoker.api.v1.stack_documents import in_full
from stoker.model.changes import Action
from stoker.model.records import Verb
from stoker.service.common.views import Address
from stoker.service.server.core.shapes import ResourceInfo

_SECTIONS = {
    Action.KEEP: "unchanged",
    Action.UPDATE: "updated",
    Action.REPLACE: "replaced",
    Action.CREATE: "added",
    Action.DELETE: "deleted",
}


async def of_new_stack(call: Call) -> Any:
    preview = await call.stack_server.preview(
        call.caller, submissions.stack_name(call), submissions.for_new_stack(call)
    )
    # Heat shows a nested stack as a list of its resources. These lists are being filled, outermost first.
    lists: list[list[Any]] = [[]]
    for it in preview.resources:
        del lists[it.depth + 1 :]
        if it.resource.holder:
            lists.append([])
        lists[it.depth].append(lists[-1] if it.resource.holder else _document(call, it.resource))
    stack = in_full(call, preview.stack, outputs=True)
    del stack["stack_status"], stack["stack_status_reason"]
    return {"stack": stack | {"resources": lists[0]}}


async def of_update(call: Call) -> Any:
    nested = call.query.flag("show_nested")
    preview = await call.stack.preview(submissions.for_update(call))
    changes: dict[str, list[Any]] = {section: [] for section in _SECTIONS.values()}
    for it in preview.resources:
        if nested or not it.depth:
            # Heat updates every holder, and its clients expect to see that.
            action = Action.UPDATE if it.action is Action.KEEP and it.resource.holder else it.action
            changes[_SECTIONS[action]].append(_document(call, it.resource))
    return {"resource_changes": changes}


def _document(call: Call, resource: ResourceInfo) -> dict[str, Any]:
    document = resources.summary(resource) | {
        "resource_action": resource.status.verb,
        "resource_status": resource.status.progress,
        "resource_identity": _identity(call, resource.stack, f"/resources/{resource.name}"),
        "stack_identity": _identity(call, resource.stack),
        "stack_name": resource.stack.name,
        "description": resource.description,
        "metadata": resource.metadata,
        "attributes": resource.attributes,
        "properties": resource.properties,
    }
    if resource.status.verb is Verb.INIT:
        document |= {"creation_time": None, "updated_time": None}
    if resource.nested:
        document["nested_stack_id"] = _identity(call, resource.nested)
    return document


def _identity(call: Call, stack: Address, path: str = "") -> dict[str, str]:
    return {"tenant": call.project(stack), "stack_name": stack.name, "stack_id": stack.id or NO_ID, "path": path}
