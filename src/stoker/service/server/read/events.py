"""A stack's events, with ids that serve as markers."""

from collections.abc import Iterator
from functools import cache
from uuid import UUID

from stoker.engine.state.status import Status
from stoker.model.records import Event, Outline, Root
from stoker.model.refusals import Missing
from stoker.service.common.views import Address
from stoker.service.server.core.shapes import EventInfo
from stoker.store import Store

_MOST_EVENTS = 2**62


class History:
    def __init__(self, store: Store, root: Root, stack: str) -> None:
        self._store = store
        self._root = root
        self._stack = stack
        self._outline = cache(self._read_outline)

    def events(self, depth: int, marker: str | None, *, newest_first: bool) -> Iterator[EventInfo]:
        past = self._number(marker) if marker else None
        events = self._store.events(self._root, None if depth else self._stack, past=past, backwards=newest_first)
        return (self._info(number, event) for number, event in events if self._lies_within(event.stack, depth))

    def event(self, event_id: str) -> EventInfo:
        number = self._number(event_id)
        with self._store.reading(self._root) as rows:
            found = dict(rows.events(self._stack, number - 1, 1, backwards=False))
        if number not in found:
            raise _missing(event_id)
        return self._info(number, found[number])

    def _number(self, event_id: str) -> int:
        """An event's id is its number in the store, folded into its root's id."""
        try:
            number = UUID(event_id).int ^ UUID(self._root.id).int
        except ValueError:
            raise _missing(event_id) from None
        if number > _MOST_EVENTS:
            raise _missing(event_id)
        return number

    def _info(self, number: int, event: Event) -> EventInfo:
        outline = self._outline(event.stack)
        return EventInfo(
            id=str(UUID(int=UUID(self._root.id).int ^ number)),
            time=event.time,
            stack=Address(self._root.project, outline.name, outline.key),
            name=event.path.rpartition("/")[2] or outline.name,
            of_stack=not event.path,
            type=event.type,
            physical_id=event.id,
            status=Status(event.verb, event.progress, event.reason),
        )

    def _lies_within(self, stack: str | None, depth: int) -> bool:
        while stack and stack != self._stack and depth:
            stack, depth = self._outline(stack).parent, depth - 1
        return stack == self._stack

    def _read_outline(self, stack: str) -> Outline:
        if stack != self._root.id:
            with self._store.reading(self._root) as rows:
                if outline := rows.record(Outline, stack):
                    return outline
        return Outline(key=stack, name=self._root.name)


def _missing(event_id: str) -> Missing:
    return Missing(f"The Event ({event_id}) could not be found.")
