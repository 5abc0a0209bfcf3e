"""Turns a plan into a preview's rows, and a validated tree into its parameters, with secrets masked."""

from collections.abc import Iterator, Mapping, Set
from typing import Any

from msgspec.structs import replace

from stoker.engine.apply.nested_status import outline_of
from stoker.engine.converge.tree import Node, Stack, Tree
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.state.status import UNSTARTED
from stoker.model.changes import Action
from stoker.model.paths import is_below, parent, relative
from stoker.model.records import Outline
from stoker.model.values import MASK, Value, is_known, known_part, masked
from stoker.resources.base import METADATA, ResourceType
from stoker.resources.holder import HolderType
from stoker.resources.registry import kind_of
from stoker.service.common.properties import shown_properties
from stoker.service.common.views import Address
from stoker.service.server.core.shapes import PreviewRow, ResourceInfo, Validated
from stoker.service.server.core.tree_cache import TreeView, dependants


class PreviewRows:
    def __init__(self, view: TreeView, tree: Tree, plan: ExecutionPlan) -> None:
        self._view = view
        self._tree = tree
        self._plan = plan
        self._now = tree.world.clock.now()
        self._required_by: dict[str, Mapping[str, list[str]]] = {}
        everything = view.descend(view.root.id, tree.world.limits.max_stack_depth + 1)
        self._recorded = {copy.path: (info, copy) for info, copy in everything if copy}

    def resources(self, holder: str) -> Iterator[PreviewRow]:
        for path, change in self._plan.changes.items():
            if is_below(path, holder):
                node, recorded = self._tree.nodes.get(path), self._recorded.get(path)
                # To a client, a lost object that is made again has been replaced.
                is_remade = change.action is Action.CREATE and recorded is not None and recorded[1].id is not None
                action = Action.REPLACE if is_remade else change.action
                if info := self._of_node(node) if node else self._of_removal(path):
                    yield PreviewRow(action, info, relative(path, holder).count("/"))

    def _of_removal(self, path: str) -> ResourceInfo | None:
        if path not in self._recorded:  # It is in an old nested stack, which the API does not list.
            return None
        info, copy = self._recorded[path]
        return replace(info, **_definition(kind_of(copy), copy.properties, copy.metadata, copy.secrets))

    def _of_node(self, node: Node) -> ResourceInfo:
        assert node.kind and node.wanted
        stack, name, wanted = node.stack, node.definition.name, node.wanted
        if stack.path not in self._required_by:
            self._required_by[stack.path] = dependants(outline_of(stack, Outline(key="", name="")).resources)
        new = ResourceInfo(
            stack=self._address(stack),
            name=name,
            type=node.definition.type,
            id=None,
            status=UNSTARTED,
            created=self._now,
            updated=self._now,
            required_by=(),
            parent_resource=stack.holder.definition.name if stack.holder else None,
            nested=None,
            holder=False,
        )
        return replace(
            self._recorded[node.path][0] if node.path in self._recorded else new,
            type=new.type,
            holder=isinstance(node.kind, HolderType),
            required_by=tuple(self._required_by[stack.path][name]),
            description=node.definition.description,
            **_definition(node.kind, wanted.properties, wanted.metadata, wanted.secrets),
        )

    def _address(self, stack: Stack) -> Address:
        """A nested stack that does not exist yet is named after its path, as in Heat."""
        root = self._view.root
        if stack.holder is None:
            return Address(root.project, root.name, stack.recorded_id or "")
        if (holder := self._recorded.get(stack.path)) and holder[0].nested:
            return holder[0].nested
        above = self._address(self._tree.stacks[parent(stack.path)])
        return Address(root.project, f"{above.name}-{stack.holder.definition.name}", "")


def _definition(
    kind: ResourceType, properties: Mapping[str, Value], metadata: Value, secrets: tuple[str, ...]
) -> dict[str, Any]:
    metadata = known_part(metadata) or {}
    return {
        "properties": shown_properties(kind, properties, secrets),
        "attributes": dict.fromkeys(name for name in kind.attributes if name != "show"),
        "metadata": dict.fromkeys(metadata, MASK) if METADATA in secrets else metadata,
    }


def validated(stack: Stack, hidden: Set[str]) -> Validated:
    """`hidden` has the names whose values in the environment are masked."""
    holder, environment, declared = stack.holder, stack.bundle.environment, stack.template.parameters
    given = (holder.wanted.marked if holder.wanted else {}) if holder else environment.parameters
    defaults = {name: environment.parameter_defaults.get(name) for name in declared}
    nested = {name: node.child for name, node in stack.nodes.items() if node.child}
    is_group = holder is not None and isinstance(holder.kind, HolderType) and holder.kind.member
    return Validated(
        type=holder.definition.type if holder else "",
        template=stack.template,
        given={name: masked(it) for name, it in stack.parameters.items() if name in given and is_known(it)},
        defaults={name: MASK if name in hidden else it for name, it in defaults.items() if it is not None},
        nested={name: validated(child, hidden) for name, child in list(nested.items())[: 1 if is_group else None]},
    )
