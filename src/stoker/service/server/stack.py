"""A root or a nested stack, as one caller may use it. Every role check on a stack is made here."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from stoker.engine.converge.outputs import Outputs
from stoker.model.records import Copy, Outline, Verb
from stoker.model.requests import Snapshot
from stoker.resources.registry import kind_of
from stoker.service.common.planning import Plan
from stoker.service.guests.metadata import metadata_of
from stoker.service.server.core.policy import Role, require
from stoker.service.server.core.shapes import EventInfo, Preview, ResourceInfo, SnapshotInfo, StackDetail, Submission
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.core.tree_cache import TreeView
from stoker.service.server.read import console_tree
from stoker.service.server.read.console_timeline import Timeline, timeline
from stoker.service.server.read.events import History
from stoker.service.server.read.export import describe_snapshot, export
from stoker.service.server.read.outputs import Values
from stoker.service.server.read.preview import detail_of, shown_properties
from stoker.service.server.write import actions, heal, mark, update


class ServedStack:
    def __init__(self, target: NamedStack, view: TreeView, outline: Outline) -> None:
        require(target.caller, Role.READER)
        self.address = view.address(outline)
        self._target = target
        self._context = target.context
        self._view = view
        self._outline = outline
        self._definition = target.definition(view, outline)
        self._history = History(self._context.deps.store, view.root, outline.key)

    # For a reader

    async def detail(self, *, outputs: bool) -> StackDetail:
        info, template, values = self._view.info(self._outline), self._definition.template, Outputs()
        if outputs and template.outputs and not info.deleted:
            with self._context.evaluating():
                values = await self._values().outputs(self._outline)
        return detail_of(info, self._definition.bundle, template, self._definition.parameters(), values)

    def template(self) -> Mapping[str, Any]:
        return self._definition.document()

    def environment(self) -> Mapping[str, Any]:
        return self._definition.environment()

    def files(self) -> Mapping[str, str]:
        return self._definition.files()

    async def resources(self, *, depth: int = 0, detail: bool = False) -> list[ResourceInfo]:
        found = list(self._target.whole().descend(self._outline.key, depth))
        return await self._with_detail(found) if detail else [info for info, _ in found]

    async def resource(self, name: str, attributes: Sequence[str] = ()) -> ResourceInfo:
        return (await self._with_detail([mark.find_resource(self._target, name)], attributes))[0]

    def metadata(self, name: str) -> Mapping[str, Any]:
        _, copy = mark.find_resource(self._target, name)
        return metadata_of(self._context.deps.store, self._view.root, copy) if copy else {}

    def events(self, *, depth: int = 0, marker: str | None = None, newest_first: bool = False) -> Iterator[EventInfo]:
        return self._history.events(depth, marker, newest_first=newest_first)

    def event(self, event_id: str) -> tuple[EventInfo, Mapping[str, Any]]:
        """With the properties that the resource has now, if it is still the same object."""
        event = self._history.event(event_id)
        copies = () if event.of_stack else self._target.whole().ledger.copies_of(event.stack.id, event.name)
        copy = next((copy for copy in copies if event.physical_id in (None, copy.id)), None)
        return event, shown_properties(kind_of(copy), copy.properties, copy.secrets) if copy else {}

    def whole(self) -> console_tree.Overview:
        return console_tree.whole(self._target)

    def news(self, after: int) -> console_tree.Overview:
        return console_tree.news(self._target, after)

    def inspect(self, path: str) -> console_tree.Inspection:
        return console_tree.inspect(self._target, path)

    def timeline(self, before: int | None = None) -> Timeline | None:
        return timeline(self._target, before)

    def snapshots(self) -> list[SnapshotInfo]:
        outline = self._view.living(self._outline.key)
        with self._context.deps.store.reading(self._view.root) as rows:
            snapshots = [] if outline.parent else sorted(rows.records(Snapshot), key=lambda it: it.created)
        return [describe_snapshot(self._context, self._view, outline, snapshot) for snapshot in snapshots]

    def snapshot(self, snapshot_id: str) -> SnapshotInfo:
        if found := next((snapshot for snapshot in self.snapshots() if snapshot.id == snapshot_id), None):
            return found
        raise actions.missing_snapshot(snapshot_id)

    def signal(self, name: str, body: Any) -> None:
        if isinstance(body, dict) and "unset_hook" in body:
            mark.clear_hook(self._target, name, body["unset_hook"])
        else:
            self._context.guest_service.deliver(self._view.root, mark.signalled_copy(self._target, name), body)

    async def act(self, verb: Verb) -> None:
        await actions.act(self._target if verb is Verb.CHECK else self._as_member(), verb)

    # For a member

    async def preview(self, submission: Submission) -> Preview:
        return await update.preview(self._as_member(), submission)

    async def update(self, submission: Submission) -> None:
        await update.update(self._as_member(), submission)

    async def plan_heal(self) -> Plan:
        return await heal.plan(self._as_member())

    async def heal(self, fingerprint: str) -> None:
        await heal.heal(self._as_member(), fingerprint)

    async def delete(self) -> None:
        await actions.delete(self._as_member())

    async def cancel(self, *, rollback: bool) -> None:
        await actions.cancel(self._as_member(), rollback=rollback)

    def mark(self, name_or_id: str, reason: str) -> None:
        mark.mark(self._as_member(), name_or_id, reason)

    def unmark(self, name_or_id: str, reason: str, *, healthy: bool = False) -> None:
        mark.unmark(self._as_member(), name_or_id, reason, healthy=healthy)

    def export(self) -> Mapping[str, Any]:
        whole = self._as_member().whole()
        self._context.allow_abandon("Stack Abandon")
        return export(self._context, whole, whole.living(self._outline.key))

    async def abandon(self) -> Mapping[str, Any]:
        return await actions.abandon(self._as_member())

    async def take_snapshot(self, name: str | None) -> SnapshotInfo:
        return await actions.take_snapshot(self._as_member(), name)

    async def delete_snapshot(self, snapshot_id: str) -> None:
        await actions.delete_snapshot(self._as_member(), snapshot_id)

    async def restore(self, snapshot_id: str) -> None:
        await actions.restore(self._as_member(), snapshot_id)

    def _as_member(self) -> NamedStack:
        require(self._target.caller, Role.MEMBER)
        return self._target

    def _values(self) -> Values:
        return Values(self._context, self._target.caller, self._view, self._definition.bundle)

    async def _with_detail(
        self, found: Sequence[tuple[ResourceInfo, Copy | None]], asked: Sequence[str] = ()
    ) -> list[ResourceInfo]:
        values, declared = self._values(), self._definition.template.resources

        async def detailed(info: ResourceInfo, copy: Copy | None) -> ResourceInfo:
            attributes = await values.attributes(copy, asked) if copy else dict.fromkeys(asked)
            definition = declared.get(info.name) if info.stack == self.address else None
            return replace(info, attributes=attributes, description=definition.description if definition else "")

        with self._context.evaluating():
            return await asyncio.gather(*(detailed(info, copy) for info, copy in found))
