"""A shortcut for an apply that changes nothing: it reuses the plan's decisions instead of walking again."""

from msgspec import Struct

from stoker.engine.converge.decide import KEEP, Recorded
from stoker.engine.converge.tree import Node, Stack, Tree, is_decided_holder
from stoker.engine.state.observe import UNSEEN
from stoker.model.values import is_known
from stoker.resources.base import ResourceType
from stoker.resources.holder import Child
from stoker.resources.wanted import Wanted
from stoker.template import Bundle, Definition


class _Resource(Struct, frozen=True):
    path: str
    definition: Definition
    needs: tuple[str, ...]
    kind: ResourceType
    wanted: Wanted
    recorded: Recorded


class _Stack(Struct, frozen=True):
    path: str
    bundle: Bundle
    child: Child
    resources: tuple[_Resource, ...]


class UnchangedTree(Struct, frozen=True):
    stacks: tuple[_Stack, ...]
    """Each comes after the one that holds it."""
    secrets: frozenset[str]

    def open_in(self, tree: Tree) -> None:
        """Fills an empty tree as a walk would have."""
        tree.secrets.texts |= self.secrets
        for kept in self.stacks:
            holder = found if is_decided_holder(found := tree.nodes.get(kept.path)) else None
            stack = tree.stacks[kept.path] = Stack(tree, kept.bundle, holder, kept.child)
            if holder:
                holder.child = stack
            for it in kept.resources:
                needs = it.needs + tree.hints.inferred.get(it.path, ())
                node = Node(stack, it.definition, it.path, False, it.needs, needs)
                node.kind, node.wanted, node.decision, node.recorded = it.kind, it.wanted, KEEP, it.recorded
                node.key, node.destination = it.recorded.copy.key, it.recorded.copy.site
                stack.nodes[it.definition.name] = tree.nodes[it.path] = node
                tree.chosen.add(node.key)


def if_unchanged(tree: Tree) -> UnchangedTree | None:
    """None unless every decision rests on the records alone, and so cannot turn out otherwise in the apply."""
    if tree.options.is_partial or tree.hints.is_of_parameters or not tree.stacks or not tree.ledger.root.settled_input:
        return None
    stacks = []
    for stack in tree.stacks.values():
        resources = tuple(filter(None, map(_as_recorded, stack.nodes.values())))
        if stack.open or stack.spares or len(resources) < len(stack.nodes):
            return None
        child = Child(stack.template, dict(stack.parameters), notes=stack.notes)
        stacks.append(_Stack(stack.path, stack.bundle, child, resources))
    return UnchangedTree(tuple(stacks), frozenset(tree.secrets.texts))


def _as_recorded(node: Node) -> _Resource | None:
    """Even a new spelling or a new secret mark is a change, since readers see it once it is recorded."""
    kind, wanted, recorded = node.kind, node.wanted, node.recorded
    if node.decision is not KEEP or node.open or node.hooks or not (kind and wanted and recorded):
        return None
    copy = recorded.copy
    is_same = (wanted.properties, wanted.secrets, node.site) == (copy.properties, copy.secrets, copy.site)
    if is_same and recorded.seen is UNSEEN and is_known([wanted.external_id, wanted.update_policy]):
        return _Resource(node.path, node.definition, node.declared_needs, kind, wanted, recorded)
    return None
