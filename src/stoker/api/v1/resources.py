"""A stack's resources."""

from typing import Any

from stoker.api.replies import bad_request, retyped
from stoker.api.v1.call import Call
from stoker.api.v1.filters import Filter, filtered, has_status, is_among
from stoker.api.v1.words import heat_time
from stoker.engine.state.event_words import resource_reason
from stoker.model.errors import InputError
from stoker.model.refusals import NotSupported
from stoker.service.server.core.shapes import ResourceInfo

_STOCK_REASON = "state changed by resource_mark_unhealthy api"
_NOT_FOUND = "ResourceNotFound"

_FILTERS: dict[str, Filter[ResourceInfo]] = {
    "name": lambda it, values: it.name in values,
    "type": lambda it, values: any(value in it.type for value in values),
    "status": lambda it, values: has_status(it.status, values),
    "action": lambda it, values: is_among(it.status.verb, values),
    "physical_resource_id": lambda it, values: it.id in values,
    "id": lambda it, values: it.id in values,
}


async def of_stack(call: Call) -> Any:
    query = call.query
    query.refuse_all_but((*_FILTERS, "nested_depth", "with_detail"), "filter")
    detail = bool(query.flag("with_detail"))
    found = await call.stack.resources(depth=query.number("nested_depth") or 0, detail=detail)
    return {"resources": [_document(call, it, detail=detail) for it in filtered(found, query, _FILTERS)]}


async def show(call: Call) -> Any:
    stack = call.stack
    with retyped(_NOT_FOUND):
        resource = await stack.resource(call.path["resource"], call.query.each("with_attr"))
    return {"resource": _document(call, resource, detail=True)}


async def metadata(call: Call) -> Any:
    stack = call.stack
    with retyped(_NOT_FOUND):
        return {"metadata": stack.metadata(call.path["resource"])}


async def mark(call: Call) -> None:
    call.body.refuse_all_but(("mark_unhealthy", "resource_status_reason"), "key")
    if (unhealthy := call.body.flag("mark_unhealthy")) is None:
        raise bad_request("the body has no mark_unhealthy")
    stack, reason = call.stack, call.body.text("resource_status_reason") or _STOCK_REASON
    with retyped(_NOT_FOUND):
        if unhealthy:
            stack.mark(call.path["resource"], reason)
        else:
            stack.unmark(call.path["resource"], reason, healthy=True)


async def signal(call: Call) -> None:
    stack, body = call.stack, call.document
    invalid = "InvalidBreakPointHook" if isinstance(body, dict) and "unset_hook" in body else "HTTPBadRequest"
    with retyped(_NOT_FOUND), retyped("ResourceActionNotSupported", NotSupported), retyped(invalid, InputError):
        stack.signal(call.path["resource"], body)


def summary(resource: ResourceInfo) -> dict[str, Any]:
    """The fields that a resource has in a preview too."""
    document = {
        "resource_name": resource.name,
        "resource_type": resource.type,
        "physical_resource_id": resource.id or "",
        "resource_status_reason": resource_reason(resource.status),
        "creation_time": heat_time(resource.created),
        "updated_time": heat_time(resource.updated),
        "required_by": resource.required_by,
    }
    return document | {"parent_resource": resource.parent_resource} if resource.parent_resource else document


def _document(call: Call, resource: ResourceInfo, *, detail: bool) -> dict[str, Any]:
    links = [call.link("self", resource.stack, "resources", resource.name), call.link("stack", resource.stack)]
    if resource.nested:
        links.append(call.link("nested", resource.nested))
    document = summary(resource)
    document |= {"logical_resource_id": resource.name, "resource_status": str(resource.status), "links": links}
    if detail:
        document |= {"description": resource.description, "attributes": resource.attributes}
    return document
