"""The details of a stack and its resources. As in Heat, outputs and attributes show secrets to the stack's project."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from stoker.cloud import CloudError
from stoker.engine.converge.outputs import Outputs, outputs_of
from stoker.engine.converge.tree import Tree
from stoker.engine.converge.values import attribute_of
from stoker.engine.plan.planner import recorded_tree
from stoker.engine.state.observe import observe
from stoker.engine.state.type_context import CopyContext
from stoker.engine.state.world import World
from stoker.model.errors import InputError, Problem
from stoker.model.lazy import lazy
from stoker.model.records import Copy, Outline, Progress
from stoker.model.refusals import Missing
from stoker.model.values import known_part, reveal
from stoker.resources.context import StepFailed
from stoker.resources.copies import references
from stoker.resources.holder import BadAttribute
from stoker.resources.registry import TEMPLATE_RESOURCE, is_holder, kind_of
from stoker.service.guests.metadata import metadata_of
from stoker.service.server.core.shapes import ResourceInfo, StackDetail
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.core.tree_cache import TreeView


async def stack_detail(stack: NamedStack, *, outputs: bool) -> StackDetail:
    info, definition, values = stack.view.info(stack.outline), stack.definition, None
    if outputs and definition.template.outputs and not info.deleted:
        with stack.context.request_scope():
            values = await _Values(stack).outputs(stack.outline)
    return StackDetail(info, definition.template, definition.bundle, definition.parameters(), values)


async def list_resources(stack: NamedStack, *, depth: int = 0, detail: bool = False) -> list[ResourceInfo]:
    with nullcontext(stack.full_tree()) if depth and not stack.outline.parent else stack.records() as view:
        found = list(view.descend(stack.id, depth))
    return await _with_detail(stack, found) if detail else [info for info, _ in found]


async def show_resource(stack: NamedStack, name: str, attributes: Sequence[str] = ()) -> ResourceInfo:
    return (await _with_detail(stack, [find_resource(stack, name)], attributes))[0]


def resource_metadata(stack: NamedStack, name: str) -> Mapping[str, Any]:
    _, copy = find_resource(stack, name)
    return metadata_of(stack.context.deps.store, stack.root, copy) if copy else {}


def find_resource(stack: NamedStack, name: str, *, or_id: bool = False) -> tuple[ResourceInfo, Copy | None]:
    with stack.records() as view:
        return resource_in(view, stack.id, name, or_id=or_id)


def resource_in(view: TreeView, stack: str, name: str, *, or_id: bool = False) -> tuple[ResourceInfo, Copy | None]:
    outline = view.existing(stack)
    found = list(view.resources(outline, only=name))
    if or_id and not found:
        known_as = {name, name.rpartition("/")[2]}  # An ARN ends in the stack's id.
        found = [it for it in view.resources(outline) if it[1] and not known_as.isdisjoint(references(it[1]))]
    if len(found) > 1:
        raise InputError(Problem(f"several resources of {outline.name} have the id {name}", hint="Give a name."))
    if not found:
        raise Missing(f"The Resource ({name}) could not be found in Stack {outline.name}.")
    return found[0]


async def _with_detail(
    stack: NamedStack, found: Sequence[tuple[ResourceInfo, Copy | None]], asked: Sequence[str] = ()
) -> list[ResourceInfo]:
    values, declared = _Values(stack), stack.definition.template.resources

    async def detailed(info: ResourceInfo, copy: Copy | None) -> ResourceInfo:
        attributes = await values.attributes(copy, asked) if copy else dict.fromkeys(asked)
        definition = declared.get(info.name) if info.stack == stack.address else None
        return replace(info, attributes=attributes, description=definition.description if definition else "")

    with stack.context.request_scope():
        return await asyncio.gather(*(detailed(info, copy) for info, copy in found))


class _Values:
    """Works out outputs and attributes. It reads other records, or calls the cloud, only if a value needs that."""

    def __init__(self, stack: NamedStack) -> None:
        self._stack = stack

    async def outputs(self, outline: Outline) -> Outputs:
        """Those that the last operation recorded. While that is unfinished, those that can be worked out so far."""
        root, status = self._stack.root, self._stack.view.statuses.of_stack(outline.key)
        is_done = status.progress is Progress.COMPLETE or not status.verb.converges
        if outline.parent is None and is_done and root.is_settled:
            return Outputs(dict(root.outputs), dict(root.output_errors))
        if outline.parent and is_done and (holder := self._records.holder(outline)) and holder.ready:
            return Outputs(dict(holder.attributes), dict(outline.output_errors))
        stack = (await self._tree_with(outline.path)).stacks.get(outline.path)
        outputs = await outputs_of(stack) if stack and stack.recorded_id == outline.key else Outputs()
        return Outputs(reveal(outputs.values), outputs.errors)

    async def attributes(self, copy: Copy, asked: Sequence[str] = ()) -> Mapping[str, Any]:
        """The cloud's own object where there is one, and otherwise the type's attributes."""
        if is_holder(copy):
            return await self._of_holder(copy, asked)
        kind, values = kind_of(copy), {**copy.attributes, **copy.live}
        if kind.service and copy.id:
            values |= (await observe(self._world, self._records.ledger, copy)).attributes
            for name in {"show", *asked} & kind.attributes.keys():
                with suppress(CloudError, StepFailed, InputError):
                    if kind.attributes[name].on_demand:
                        values[name] = await kind.fetch(CopyContext(self._world, self._records.ledger, copy), name)
        shown = values.get("show")
        if not isinstance(shown, dict):
            shown = {name: values.get(name) for name in kind.attributes if name != "show"}
        return {name: values.get(name) for name in asked} | shown

    async def _of_holder(self, holder: Copy, asked: Sequence[str]) -> Mapping[str, Any]:
        kind = kind_of(holder)
        values = dict(holder.attributes) if kind is TEMPLATE_RESOURCE else {}
        for name in dict.fromkeys((*kind.attributes, *asked)):
            if name not in values:
                values[name] = None
                tree = await self._tree_with(holder.path)
                with suppress(BadAttribute, InputError):
                    if node := tree.nodes.get(holder.path):
                        values[name] = reveal(known_part(await tree.fetching(partial(attribute_of, node, [name]))))
        return values

    async def _tree_with(self, path: str) -> Tree:
        tree = await self._tree
        if path and tree.visitor:
            with suppress(InputError):  # Then it has no values.
                await tree.visitor.reach(path)
        return tree

    @lazy
    def _records(self) -> TreeView:
        with self._stack.records() as view:
            return view

    @lazy
    def _world(self) -> World:
        root, caller = self._stack.root, self._stack.caller
        authority = caller.token if caller.project == root.project else root.trust
        return self._stack.context.deps.world(root, authority or "")

    @lazy
    def _tree(self) -> asyncio.Future[Tree]:
        return asyncio.ensure_future(recorded_tree(self._world, self._records.ledger, self._stack.definition.bundle))
