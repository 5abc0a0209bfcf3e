"""A root's stored events, as the messages that Heat posts to an event sink."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any

from stoker.engine.state.event_words import id_of_event, resource_reason, stack_reason
from stoker.engine.state.status import Status
from stoker.model.paths import last
from stoker.model.records import Event, Outline, Root
from stoker.store import Store
from stoker.template.event_sinks import EventSink

_DEFAULT_TTL = 3600
_LONGEST_REASON = 4000
_POST_BYTES = 128 * 1024
"""With one more message, that is still within Zaqar's default limit of 256 KiB."""


def posts(store: Store, root: Root, sink: EventSink, past: int, until: float) -> Iterator[tuple[int, list[Any]]]:
    """The messages of each post, with the number of its last event."""

    @cache
    def name_of(stack: str) -> str:
        with store.reading(root) as rows:
            return (rows.record(Outline, stack) or root).name

    messages, size = [], 0
    for number, event in store.events(root, past=past):
        if number > until:
            break
        body = _body(id_of_event(root, number), last(event.path) or name_of(event.stack), event)
        messages.append({"body": body, "ttl": sink.ttl or _DEFAULT_TTL})
        past, size = number, size + len(json.dumps(messages[-1]))
        if size > _POST_BYTES:
            yield past, messages
            messages, size = [], 0
    if messages:
        yield past, messages


def _body(event_id: str, name: str, event: Event) -> dict[str, Any]:
    status = Status(event.verb, event.progress, event.reason)
    return {
        "timestamp": datetime.fromtimestamp(event.time, UTC).replace(tzinfo=None).isoformat(),
        "version": "0.1",
        "type": "os.heat.event",
        "id": event_id,
        "payload": {
            "resource_name": name,
            "physical_resource_id": event.id or "",
            "stack_id": event.stack,
            "resource_action": str(event.verb),
            "resource_status": str(event.progress),
            "resource_status_reason": (resource_reason if event.path else stack_reason)(status)[:_LONGEST_REASON],
            "resource_type": event.type,
            "resource_properties": None,  # They may hold secrets, and a queue's subscribers can be anywhere.
            "version": "0.1",
        },
    }
