"""Stores events, and passes them to whoever is watching."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.model.clock import Clock
from stoker.model.masking import shown_id
from stoker.model.paths import lineage, parent
from stoker.model.records import Copy, Event, Progress, Verb

Listener: TypeAlias = Callable[[Event], None]

STACK_TYPE = "OS::Heat::Stack"


def stack_event(time: float, stack: str, verb: Verb, progress: Progress, reason: str = "") -> Event:
    return Event(time, stack, "", STACK_TYPE, stack, verb, progress, reason)


def copy_event(time: float, copy: Copy, verb: Verb, progress: Progress, reason: str = "") -> Event:
    return Event(time, copy.stack, copy.path, copy.type, shown_id(copy), verb, progress, reason)


def repeats_a_holder(event: Event, root: str) -> bool:
    """A nested stack's own events are for those who know it by its id."""
    return not event.path and event.stack != root


class Events:
    def __init__(self, ledger: Ledger, clock: Clock, listener: Listener | None = None) -> None:
        self._ledger = ledger
        self._clock = clock
        self._listener = listener
        self.operations: Mapping[str, str] = {}
        """By a stack's path: the id of the operation that is at work in it."""

    def of_copy(self, copy: Copy, verb: Verb, progress: Progress, reason: str = "") -> None:
        self._emit(copy_event(self._clock.now(), copy, verb, progress, reason))

    def of_stack(self, stack: str, verb: Verb, progress: Progress, reason: str = "") -> None:
        """This is also the stack's status from now on."""
        now = self._clock.now()
        self._ledger.amend_stack(stack, verb=verb, progress=progress, reason=reason, updated=now)
        self._emit(stack_event(now, stack, verb, progress, reason))

    def of_nested(self, holder: Copy, verb: Verb, progress: Progress, reason: str = "") -> None:
        if outline := self._ledger.outline_of(holder):
            self.of_stack(outline.key, verb, progress, reason)

    def remark(self, copy: Copy, reason: str) -> Event:
        """An event that leaves the resource's status as it is."""
        progress = Progress.FAILED if copy.error else Progress.COMPLETE
        return self._emit(copy_event(self._clock.now(), copy, copy.verb, progress, reason))

    def remark_before_create(self, stack: str, path: str, type_name: str, reason: str) -> Event:
        return self._emit(Event(self._clock.now(), stack, path, type_name, None, Verb.INIT, Progress.COMPLETE, reason))

    def _operation_of(self, event: Event) -> str:
        """The nearest above it. What is outside them all only follows one of them."""
        if len(self.operations) > 1:
            outline = None if event.path else self._ledger.outlines.get(event.stack)
            for path in (*lineage(outline.path if outline else parent(event.path)), ""):
                if path in self.operations:
                    return self.operations[path]
        return next(iter(self.operations.values()), "")

    def _emit(self, event: Event) -> Event:
        event = replace(event, operation=self._operation_of(event))
        self._ledger.journal.add(event)
        if self._listener and not repeats_a_holder(event, self._ledger.root.id):
            self._listener(event)
        return event
