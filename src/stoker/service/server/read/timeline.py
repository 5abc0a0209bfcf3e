"""One operation from its events: when each step ran, and what it waited for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from msgspec import Struct

from stoker.model import paths
from stoker.model.records import Event, Progress, Verb
from stoker.service.server.core.submit import NamedStack

_MOST_READ_SINGLY = 500


class Span(Struct, eq=False):
    """One step. Times are in seconds since the operation began."""

    path: str
    verb: Verb
    start: float
    end: float
    progress: Progress = Progress.IN_PROGRESS
    note: str = ""
    """What it last said that it was waiting for; or why it failed."""
    after: str | None = None
    """The path of the dependency that finished last."""
    holder: bool = False
    critical: bool = False
    """It is in the chain of steps that decided how long the operation took."""


class Timeline(Struct, frozen=True):
    status: str
    path: str
    """That of the nested stack which the request named. Empty for the root."""
    began: float
    seconds: float
    spans: list[Span]
    first_event: int
    """An earlier operation lies before the event of this number."""
    has_earlier: bool


def timeline(stack: NamedStack, before: int | None) -> Timeline | None:
    """The last operation, or the last before an event."""
    deps = stack.context.deps
    with stack.records() as view:
        asked = {it.stack for it in view.ledger.requests.values() if it.verb is not Verb.DISCARD}
    unended = set() if before else asked or ({view.root.id} if view.root.progress is Progress.IN_PROGRESS else set())
    running = unended and view.statuses.requests  # A killed command's operation has not ended, but is not running.
    numbered = list(_operation(deps.store.events(view.root, past=before, backwards=True), unended))[::-1]
    if not numbered:
        return None
    first, last = numbered[0][1], numbered[-1][1]
    seconds = (deps.clock.now() if running else last.time) - first.time
    spans = _spans((event for _, event in numbered if event.path), first.time, seconds)
    touched = {(event.stack, paths.last(event.path)) for _, event in numbered if event.path}
    ledger = (stack.full_tree() if len(touched) > _MOST_READ_SINGLY else view).ledger
    _link(spans, {copy.path: copy.needs for resource in touched for copy in ledger.copies_of(*resource)})
    outline = view.outline(first.stack)
    status = (first if running else last).status if running or not unended else f"{first.verb}_{Progress.FAILED}"
    first_event = numbered[0][0]
    has_earlier = any(_operation(deps.store.events(view.root, past=first_event, backwards=True), set()))
    return Timeline(status, outline.path if outline else "", first.time, seconds, spans, first_event, has_earlier)


def _operation(backwards: Iterator[tuple[int, Event]], running: set[str]) -> Iterator[tuple[int, Event]]:
    """One operation's events, newest first. They lie between the two events of the stack that its request named."""
    owners = running
    for number, event in backwards:
        if not owners and event.ends_a_stack:
            owners = {event.stack}
        if owners:
            yield number, event
            if event.stack in owners and not event.path and event.progress is Progress.IN_PROGRESS:
                return


def _spans(events: Iterable[Event], began: float, seconds: float) -> list[Span]:
    spans: list[Span] = []
    running: dict[tuple[str, str, Verb], Span] = {}
    remarks: dict[str, str] = {}
    for event in events:
        key, time = (event.stack, event.path, event.verb), event.time - began
        if event.progress is Progress.IN_PROGRESS:
            if key not in running:
                spans.append(running.setdefault(key, Span(event.path, event.verb, time, seconds)))
            running[key].note = event.reason or running[key].note or remarks.pop(event.path, "")
        elif span := running.pop(key, None):
            span.end, span.progress, span.note = time, event.progress, event.reason or span.note
        elif event.reason:  # Such as a hook's, which comes before the step.
            remarks.setdefault(event.path, event.reason)
    return spans


def _link(spans: Sequence[Span], needs: Mapping[str, Sequence[str]]) -> None:
    """Sets `after`, `holder` and `critical`. A deleted resource has no record, so its dependencies are unknown."""
    making = {span.path: span for span in spans if span.verb is not Verb.DELETE}
    last_inside: dict[tuple[str, bool], Span] = {}
    for span in spans:
        level = paths.parent(span.path), span.verb is Verb.DELETE
        last_inside[level] = max(span, last_inside.get(level, span), key=_end)
        if span.verb in (Verb.CREATE, Verb.UPDATE, Verb.ADOPT):
            earlier = (it for it in map(making.get, needs.get(span.path, ())) if it and it.end <= span.start)
            span.after = blocker.path if (blocker := max(earlier, key=_end, default=None)) else None
    for span in spans:
        span.holder = (span.path, span.verb is Verb.DELETE) in last_inside
    for last in chain(_last_leaf(spans, deleting=False), _last_leaf(spans, deleting=True)):
        _mark_critical(last, making, last_inside)


def _last_leaf(spans: Sequence[Span], *, deleting: bool) -> list[Span]:
    leaves = [span for span in spans if not span.holder and (span.verb is Verb.DELETE) == deleting]
    return [max(leaves, key=_end)] if leaves else []


def _mark_critical(span: Span | None, making: Mapping[str, Span], last_inside: Mapping[tuple[str, bool], Span]) -> None:
    while span and not span.critical:
        span.critical, waiter = True, span if span.verb is not Verb.DELETE else None
        while waiter and not waiter.after:  # It began when its stack did.
            waiter = making.get(paths.parent(waiter.path))
        span = making.get(waiter.after or "") if waiter else None
        while span and span.holder:
            span = last_inside[span.path, False]


def _end(span: Span) -> float:
    return span.end
