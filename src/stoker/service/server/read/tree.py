"""Every resource of a tree, and then the changes that a page polls for."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from stoker.model.paths import join, parent
from stoker.model.records import Copy, Event, Finding, Health, Mark, Progress, Root
from stoker.model.redacted import Redacted
from stoker.model.refusals import Damaged, Missing
from stoker.model.values import MASK
from stoker.resources.base import METADATA
from stoker.runner.dependencies import Dependencies
from stoker.runner.wanted_state import with_pending
from stoker.service.common.find_stack import load_for_list, statuses_of
from stoker.service.common.properties import named_properties
from stoker.service.server.core.shapes import ResourceInfo
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.core.tree_cache import TreeView
from stoker.store import EventFilter, Store

_MOST_CHANGES = 5000
_EVENTS_SHOWN = 50


class Summary(Struct, frozen=True):
    id: str
    name: str
    status: str
    reason: str
    updated: float
    resources: int
    marks: int
    findings: int
    lost: int
    """The number of findings that say missing or broken."""
    unfinished: str
    """An operation that did not complete, such as `update`. The status does not show it after a later check."""


class Row(NamedTuple):
    """A resource's path, type, id, status and reason, whether it holds a stack, and the paths that it waits for."""

    path: str
    type: str
    id: str | None
    status: str
    reason: str
    holder: bool
    needs: tuple[str, ...] = ()


class Overview(Struct, frozen=True):
    stack: Summary
    rows: list[Row]
    """The whole tree, each holder just before its contents. In news, a row for each event."""
    after: int
    """The number of the last event that it includes."""
    is_stale: bool = False
    """There were too many changes, so the tree must be read again."""


class Inspection(Redacted, frozen=True):
    row: Row
    stack: str
    """The id of the stack that it is in."""
    properties: Mapping[str, Any]
    finding: Finding | None
    mark: str | None
    protected: bool
    events: list[Event]
    """The latest, newest first."""


def summarise(deps: Dependencies, root: Root) -> Summary:
    statuses = statuses_of(deps.locks, load_for_list(deps.store, root, Finding, Mark))
    ledger, status, copies = statuses.ledger, statuses.of_stack(root.id), 0
    with suppress(Damaged), deps.store.reading(root) as rows:
        copies = rows.count(Copy)
    lost = sum(it.finding in (Health.MISSING, Health.BROKEN) for it in ledger.findings.values())
    tallies = copies, len(ledger.marks), len(ledger.findings), lost
    unfinished = _unfinished(with_pending(ledger).root)
    return Summary(root.id, root.name, str(status), status.reason, status.since, *tallies, unfinished)


def overview(stack: NamedStack) -> Overview:
    """The tree is read after the last event's number, so `changes_since` misses nothing."""
    store = stack.context.deps.store
    summary, after = summarise(stack.context.deps, stack.root), last_event(store, stack.root)
    view = stack.full_tree()
    rows = {path: _row(view, path, info, copy) for path, info, copy in _resources(view)}
    for event in _waiting_events(store, view) if summary.status.endswith(Progress.IN_PROGRESS) else ():
        if row := rows.get(event.path):
            rows[event.path] = row._replace(reason=event.reason)
    return Overview(summary, list(rows.values()), after)


def changes_since(stack: NamedStack, after: int) -> Overview:
    store = stack.context.deps.store
    summary = summarise(stack.context.deps, stack.root)
    events = list(islice(store.events(stack.root, past=after), _MOST_CHANGES))
    if len(events) == _MOST_CHANGES:
        return Overview(summary, [], after, is_stale=True)
    rows = [Row(it.path, it.type, it.id, it.status, it.reason, holder=False) for _, it in events if it.path]
    return Overview(summary, rows, events[-1][0] if events else after)


def inspect(stack: NamedStack, path: str) -> Inspection:
    with stack.records() as view:
        info, copy = _find(view, path)
    ledger, store = view.ledger, stack.context.deps.store
    keys = [it.key for it in ledger.copies_of(info.stack.id, info.name)]
    events = store.events(view.root, info.stack.id, backwards=True, only=EventFilter([info.name]))
    return Inspection(
        row=_row(view, path, info, copy),
        stack=info.stack.id,
        properties=_properties(copy) if copy else {},
        finding=next(filter(None, map(ledger.findings.get, keys)), None),
        mark=next((ledger.marks[key].reason for key in keys if key in ledger.marks), None),
        protected=path in view.root.protected,
        events=list(islice((event for _, event in events if event.path == path), _EVENTS_SHOWN)),
    )


def _unfinished(root: Root) -> str:
    if root.rearranged:  # An adoption changes the input without any operation.
        return ""
    if root.input == root.settled_input:
        return "heal" if root.healing else ""
    return "delete" if root.input is None else "update" if root.settled_input else "create"


def last_event(store: Store, root: Root) -> int:
    with store.reading(root) as rows:
        return next((number for number, _ in rows.events(None, None, 1, backwards=True)), 0)


def _waiting_events(store: Store, view: TreeView) -> Iterator[Event]:
    """What each running step is waiting for. Only its last event says that."""
    recent = islice(store.events(view.root, backwards=True), _MOST_CHANGES)
    last = {event.path: event for _, event in reversed(list(recent))}
    yield from (event for event in last.values() if event.progress is Progress.IN_PROGRESS and event.reason)
    yield from (hook.event for hook in view.ledger.hooks.values() if not hook.cleared)


def _resources(view: TreeView) -> Iterator[tuple[str, ResourceInfo, Copy | None]]:
    paths = {outline.key: outline.path for outline in view.ledger.outlines.values()}
    for info, copy in view.descend(view.root.id, len(paths)):
        yield join(paths.get(info.stack.id, ""), info.name), info, copy


def _find(view: TreeView, path: str) -> tuple[ResourceInfo, Copy | None]:
    outline = view.outline(view.root.id)
    for name in path.split("/"):
        if not (found := next(view.resources(outline, only=name), None) if outline else None):
            raise Missing(f"{view.root.name} has no resource '{path}'")
        outline = view.outline(nested.id) if (nested := found[0].nested) else None
    assert found
    return found


def _row(view: TreeView, path: str, info: ResourceInfo, copy: Copy | None) -> Row:
    if copy:
        needs = copy.needs
    else:
        _, *siblings = view.ledger.outlines[info.stack.id].resources[info.name]
        needs = tuple(join(parent(path), name) for name in siblings)
    status = (
        view.statuses.marked_below.get(path, info.status) if info.status.progress is Progress.COMPLETE else info.status
    )
    return Row(path, info.type, info.id, str(status), status.reason, info.holder, needs)


def _properties(copy: Copy) -> dict[str, Any]:
    metadata = {METADATA: MASK if METADATA in copy.secrets else copy.metadata} if copy.metadata else {}
    return named_properties(copy) | metadata
