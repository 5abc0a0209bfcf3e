"""Heat's `orchestration.stack.*` notifications: one for each status that a root or a nested stack takes."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache
from msgspec.structs import replace

from stoker.api.v1.words import NO_DESCRIPTION, heat_time
from stoker.engine.state.event_words import stack_reason
from stoker.engine.state.status import Status
from stoker.model.errors import InputError
from stoker.model.history import HistoryEntry
from stoker.model.records import Event, Outline, Progress, Root, Verb
from stoker.model.requests import Request
from stoker.service.server.core.backlog import Backlog
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.definition import StackDefinition
from stoker.service.server.core.tree_cache import TreeView
from stoker.store import Batch, Overtaken

if TYPE_CHECKING:
    from stoker.service.server.core.message_bus import MessageBus

_SUFFIXES = {Progress.IN_PROGRESS: "start", Progress.COMPLETE: "end", Progress.FAILED: "error"}
_REMEMBERED = 10_000
_CLOSING_SECONDS = 5


class Notifications:
    """One thread writes them while the stack is still as it was. Another waits for the broker."""

    def __init__(self, bus: "MessageBus", context: ServerContext) -> None:
        self._bus = bus
        self._context = context
        self._writing, self._sending = Backlog("stack events"), Backlog("notifications")
        self._entries: LRUCache[str, HistoryEntry] = LRUCache(_REMEMBERED)
        self._descriptions: LRUCache[str, tuple[str | None, str]] = LRUCache(_REMEMBERED)
        """By a stack's id, with the id of the root's input that it was read from."""

    def on_commit(self, root: Root, batch: Batch) -> None:
        requests = [it for it in batch.records.values() if isinstance(it, Request)]
        entries = [*filter(None, (it.entry for it in requests)), *batch.history]
        if (events := [it for it in batch.events if not it.path]) or entries:
            self._writing.add(partial(self._write, root, events, entries))

    def close(self) -> None:
        self._writing.close(_CLOSING_SECONDS)
        self._sending.close(_CLOSING_SECONDS)

    def _write(self, root: Root, events: list[Event], entries: list[HistoryEntry]) -> None:
        self._entries.update((it.id, it) for it in entries)
        for event in events:
            entry = self._entries.get(event.operation)
            view = self._context.trees.one_stack(root, event.stack)
            outline = view.outline(event.stack) or Outline(key=event.stack, name="")
            is_deleted = (event.verb, event.progress) == (Verb.DELETE, Progress.COMPLETE)
            # A stack that is deleted from above has no event for the start.
            lacks_start = is_deleted and outline.parent and not (entry and entry.path == outline.path)
            for each in [replace(event, progress=Progress.IN_PROGRESS), event] if lacks_start else [event]:
                name = f"orchestration.stack.{each.verb.lower()}.{_SUFFIXES[each.progress]}"
                send = partial(self._bus.send, name, self._payload(view, outline, each, entry))
                request_id = entry.request_id if entry else ""
                self._sending.add(partial(send, request_id, is_error=each.progress is Progress.FAILED))

    def _payload(self, view: TreeView, outline: Outline, event: Event, entry: HistoryEntry | None) -> dict[str, Any]:
        """What a signal or a timer has begun is put down to the user of the stack's trust."""
        root, info, status = view.root, view.info(outline), Status(event.verb, event.progress, event.reason)
        trustor = root.trust.user if root.trust else None
        user, name = (entry.cloud_user, entry.user) if entry and entry.user else (trustor, root.owner)
        changed = entry.time if entry else event.time
        return {
            "tenant_id": root.project,
            "user_id": name,  # So in Heat.
            "user_identity": user,
            "username": name,
            "stack_identity": event.stack,
            "stack_name": outline.name,
            "state": f"{event.verb}_{event.progress}",
            "state_reason": stack_reason(status),
            "create_at": heat_time(info.created),
            "updated_at": None if event.verb in (Verb.CREATE, Verb.ADOPT) else heat_time(changed),
            "tags": list(info.terms.tags),
            "description": self._description(event.stack, root, StackDefinition(self._context, view, outline)),
        }

    def _description(self, stack: str, root: Root, definition: StackDefinition) -> str:
        """A deleted stack has lost its template."""
        read_from, text = self._descriptions.get(stack, (None, ""))
        if root.input and root.input != read_from:
            with suppress(InputError, Overtaken):
                text = definition.template.description
                self._descriptions[stack] = root.input, text
        return text or NO_DESCRIPTION
