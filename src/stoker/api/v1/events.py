"""A stack's events."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any

from stoker.api.replies import not_found, quoted, retyped
from stoker.api.v1.call import Call
from stoker.api.v1.filters import Filter, filtered, has_status, is_among, sorting
from stoker.api.v1.words import heat_time
from stoker.engine.state.event_words import resource_reason, stack_reason
from stoker.engine.state.status import Status
from stoker.model.records import Progress, Verb
from stoker.model.refusals import Missing
from stoker.service.server.core.shapes import EventInfo
from stoker.store import EventFilter

_FILTERS: dict[str, Filter[EventInfo]] = {
    "resource_name": lambda it, values: it.name in values,
    "resource_type": lambda it, values: it.type in values,
    "resource_status": lambda it, values: has_status(it.status, values),
    "resource_action": lambda it, values: is_among(it.status.verb, values),
}


async def of_stack(call: Call) -> Any:
    return {"events": _page(call, _in_order(call))}


async def of_resource(call: Call) -> Any:
    name = call.path["resource"]
    if not (page := _page(call, (it for it in _in_order(call) if it.name == name))):
        raise not_found(f"no events were found for the resource {quoted(name)}")
    return {"events": page}


async def show(call: Call) -> Any:
    stack = call.stack
    with retyped("HTTPNotFound"):
        event, properties = stack.event(call.path["event"])
    if event.name != call.path["resource"]:
        raise not_found(f"the resource {quoted(call.path['resource'])} has no such event")
    return {"event": _document(call, event) | {"resource_type": event.type, "resource_properties": properties}}


def _in_order(call: Call) -> Iterable[EventInfo]:
    """The events after the marker. As in Heat, an unknown marker means the start."""
    depth, marker = call.query.number("nested_depth") or 0, call.query.text("marker")
    keys, descending = sorting(call.query, ("event_time", "resource_type"))
    events = partial(call.stack.events, depth=depth, newest_first=descending, only=_narrowed(call))
    if keys[:1] == ["resource_type"]:
        found = sorted(events(), key=lambda it: it.type, reverse=descending)
        return found[next((index + 1 for index, it in enumerate(found) if it.id == marker), 0) :]
    try:
        return events(marker=marker)
    except Missing:
        return events()


def _narrowed(call: Call) -> EventFilter:
    """As much of the filters as the store can apply."""
    names = [call.path["resource"]] if "resource" in call.path else call.query.each("resource_name")
    actions, statuses = (set(call.query.each(key)) for key in ("resource_action", "resource_status"))
    verbs = [it for it in Verb if is_among(it, actions)]
    progress = [it for it in Progress if any(has_status(Status(verb, it), statuses) for verb in Verb)]
    return EventFilter(names or None, verbs if actions else None, progress if statuses else None)


def _page(call: Call, events: Iterable[EventInfo]) -> list[dict[str, Any]]:
    page = [_document(call, it) for it in islice(filtered(events, call.query, _FILTERS), call.query.number("limit"))]
    if call.query.number("nested_depth"):
        # This tells heatclient that it need not walk the nested stacks itself.
        root = call.link("root_stack", call.stack.address)
        for document in page:
            document["links"].append(root)
    return page


def _document(call: Call, event: EventInfo) -> dict[str, Any]:
    return {
        "id": event.id,
        "event_time": heat_time(event.time),
        "resource_name": event.name,
        "logical_resource_id": event.name,
        "physical_resource_id": event.physical_id or "",
        "resource_status": str(event.status),
        "resource_status_reason": stack_reason(event.status) if event.of_stack else resource_reason(event.status),
        "links": [
            call.link("self", event.stack, "resources", event.name, "events", event.id),
            call.link("resource", event.stack, "resources", event.name),
            call.link("stack", event.stack),
        ],
    }
