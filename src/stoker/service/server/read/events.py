"""A stack's events, with ids that serve as markers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any
from uuid import UUID

from msgspec.structs import replace

from stoker.engine.state.event_words import id_of_event
from stoker.engine.state.status import Status
from stoker.model.paths import last
from stoker.model.records import Event, Outline, Root
from stoker.model.refusals import Missing
from stoker.resources.registry import kind_of
from stoker.service.common.properties import shown_properties
from stoker.service.common.views import Address
from stoker.service.server.core.shapes import EventInfo
from stoker.service.server.core.submit import NamedStack
from stoker.store import ALL_EVENTS, EventFilter

_MOST_EVENTS = 2**62


def list_events(
    stack: NamedStack,
    *,
    depth: int = 0,
    marker: str | None = None,
    newest_first: bool = False,
    only: EventFilter = ALL_EVENTS,
) -> Iterator[EventInfo]:
    """`only` spares the reading of other events. A stack's own events have its name, and may pass for any."""
    if only.resources is not None and (depth or stack.outline.name in only.resources):
        only = replace(only, resources=[*only.resources, ""])
    outline_of = cache(partial(_outline, stack))

    def is_listed(its_stack: str | None) -> bool:
        levels = depth
        while its_stack and its_stack != stack.id and levels:
            its_stack, levels = outline_of(its_stack).parent, levels - 1
        return its_stack == stack.id

    past = _number(stack.root, marker) if marker else None
    events = stack.context.deps.store.events(
        stack.root, None if depth else stack.id, past=past, backwards=newest_first, only=only
    )
    return (_info(stack.root, outline_of(it.stack), number, it) for number, it in events if is_listed(it.stack))


def show_event(stack: NamedStack, event_id: str) -> tuple[EventInfo, Mapping[str, Any]]:
    """With the properties that the resource has now, if it is still the same object."""
    number = _number(stack.root, event_id)
    with stack.context.deps.store.reading(stack.root) as rows:
        found = dict(rows.events(stack.id, number - 1, 1, backwards=False))
    if number not in found:
        raise _missing(event_id)
    event = _info(stack.root, _outline(stack, stack.id), number, found[number])
    with stack.records() as view:
        copies = () if event.of_stack else view.ledger.copies_of(stack.id, event.name)
    copy = next((copy for copy in copies if event.physical_id in (None, copy.id)), None)
    return event, shown_properties(kind_of(copy), copy.properties, copy.secrets) if copy else {}


def _number(root: Root, event_id: str) -> int:
    """The reverse of `id_of_event`."""
    with suppress(ValueError):
        if (number := UUID(event_id).int ^ UUID(root.id).int) <= _MOST_EVENTS:
            return number
    raise _missing(event_id)


def _info(root: Root, outline: Outline, number: int, event: Event) -> EventInfo:
    return EventInfo(
        id=id_of_event(root, number),
        time=event.time,
        stack=Address(root.project, outline.name, outline.key),
        name=last(event.path) or outline.name,
        of_stack=not event.path,
        type=event.type,
        physical_id=event.id,
        status=Status(event.verb, event.progress, event.reason),
    )


def _outline(stack: NamedStack, stack_id: str) -> Outline:
    """Of any stack in the same tree."""
    if stack_id != stack.root.id:
        with stack.context.deps.store.reading(stack.root) as rows:
            if outline := rows.record(Outline, stack_id):
                return outline
    return Outline(key=stack_id, name=stack.root.name)


def _missing(event_id: str) -> Missing:
    return Missing(f"The Event ({event_id}) could not be found.")
