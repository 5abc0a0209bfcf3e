"""The outputs and attributes that a caller asks for. As in Heat, these reveal secrets to the stack's project."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from stoker.cloud import CloudError
from stoker.engine.converge.outputs import Outputs, outputs_of
from stoker.engine.converge.tree import Tree
from stoker.engine.converge.values import attribute_of
from stoker.engine.plan.planner import recorded_tree
from stoker.engine.state.observe import observe
from stoker.engine.state.type_context import CopyContext
from stoker.engine.state.world import World
from stoker.model.callers import Caller
from stoker.model.errors import InputError
from stoker.model.lazy import lazy
from stoker.model.records import Copy, Outline, Progress
from stoker.model.values import known_part, reveal
from stoker.resources.context import StepFailed
from stoker.resources.holder import BadAttribute
from stoker.resources.registry import TEMPLATE_RESOURCE, is_holder, kind_of
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.tree_cache import TreeView
from stoker.template import Bundle


class Values:
    def __init__(self, context: ServerContext, caller: Caller, view: TreeView, bundle: Bundle) -> None:
        """`bundle` is the root's."""
        self._context = context
        self._caller = caller
        self._root = view.root
        self._head = view
        self._bundle = bundle

    async def outputs(self, outline: Outline) -> Outputs:
        """What the last operation recorded; or, while that is unfinished, whatever can be worked out so far."""
        root = self._root
        status = self._head.statuses.of_stack(outline.key)
        is_done = status.progress is Progress.COMPLETE or not status.verb.converges
        if outline.parent is None and is_done and root.is_settled:
            return Outputs(dict(root.outputs), dict(root.output_errors))
        if outline.parent and is_done and (holder := self._whole.holder(outline)) and holder.ready:
            return Outputs(dict(holder.attributes), dict(outline.output_errors))
        stack = (await self._tree).stacks.get(outline.path)
        outputs = await outputs_of(stack) if stack and stack.recorded_id == outline.key else Outputs()
        return Outputs(reveal(outputs.values), outputs.errors)

    async def attributes(self, copy: Copy, asked: Sequence[str] = ()) -> Mapping[str, Any]:
        """The cloud's own object where there is one, and otherwise the type's attributes."""
        if is_holder(copy):
            return await self._of_holder(copy, asked)
        kind, values = kind_of(copy), {**copy.attributes, **copy.live}
        if kind.service and copy.id:
            values |= (await observe(self._world, self._whole.ledger, copy)).attributes
            for name in {"show", *asked} & kind.attributes.keys():
                with suppress(CloudError, StepFailed, InputError):
                    if kind.attributes[name].on_demand:
                        values[name] = await kind.fetch(CopyContext(self._world, self._whole.ledger, copy), name)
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
                node = (await self._tree).nodes.get(holder.path)
                with suppress(BadAttribute, InputError):
                    values[name] = reveal(known_part(attribute_of(node, [name]))) if node else None
        return values

    @lazy
    def _whole(self) -> TreeView:
        return self._context.trees.whole(self._root)

    @lazy
    def _world(self) -> World:
        root = self._root
        authority = self._caller.token if self._caller.project == root.project else root.trust
        return self._context.deps.world(root, authority or "")

    @lazy
    def _tree(self) -> asyncio.Future[Tree]:
        return asyncio.ensure_future(recorded_tree(self._world, self._whole.ledger, self._bundle))
