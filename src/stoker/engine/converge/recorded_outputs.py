"""Takes a stack's output from its record where nothing can have changed it, so that the stack need not be opened."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.terms import is_at_rest
from stoker.model.paths import join, lineage
from stoker.model.records import Copy
from stoker.model.values import Value, conceal, indistinguishable, reveal
from stoker.resources.holder import OWN_REFERENCE, TemplateResource
from stoker.resources.holder_notes import changeable_outputs
from stoker.template import select
from stoker.template.reading import Read

if TYPE_CHECKING:
    from stoker.engine.converge.tree import Stack

NOT_RECORDED: Value = object()


class Unfinished:
    """Where the records of a tree may not be what its input gives, as it is when a walk begins."""

    def __init__(self, ledger: Ledger, focus: Sequence[str]) -> None:
        root, doubted = ledger.root, {*ledger.intents, *ledger.marks, *ledger.findings}
        copies = [it for it in ledger.copies.values() if it.key in doubted or not is_at_rest(it)]
        copies += (it.copy for it in ledger.tombstones.values())
        edits = [*ledger.edits.values(), *(it.edit for it in ledger.settled_edits.values())]
        stacks = [it.path for it in ledger.outlines.values() if not it.is_at_rest]
        self._within = {*stacks, *(it.path for it in edits), *root.followers, *focus} - {""}
        self.paths = {above for path in (*self._within, *(it.path for it in copies)) for above in lineage(path)}
        """Each has something to do at or below it."""

    def covers(self, path: str) -> bool:
        return path in self.paths or (bool(self._within) and not self._within.isdisjoint(lineage(path)))


def recorded_output(stack: Stack, name: str) -> Value:
    """Of a stack that is open, but not visited in full."""
    tree, root = stack.tree, stack.tree.ledger.root
    if stack.visited is None or not tree.hints.trusts_outputs or stack.has_own_template:
        return NOT_RECORDED
    if stack.holder is None and any(
        _is_switched_off(stack, it) for it in stack.template.parameter_readers.get(None, ())
    ):
        return NOT_RECORDED  # The read of a resource that is switched off is a fault, and shows as no read.
    if stack.holder:
        value = _output_of(stack.holder.copy, name)
    elif (
        name in root.outputs
        and root.changeable_outputs is not None
        and name not in (*root.changeable_outputs, *root.output_errors)
    ):
        value = conceal(root.outputs[name]) if name in root.secret_outputs else root.outputs[name]
    else:
        value = NOT_RECORDED
    output = stack.template.outputs[name]
    reads = (read for it in (output.condition, output.value) for read in stack.scope.reads(it))
    return NOT_RECORDED if value is NOT_RECORDED or any(_may_change(stack, it) for it in reads) else value


def recorded_attribute(stack: Stack, name: str, path: Sequence[Value]) -> Value:
    """An output of a resource whose type is a template, and whose stack is not open."""
    value = _output_of(_unopened(stack, name), str(path[0])) if path else NOT_RECORDED
    return select(value, path[1:]) if value is not NOT_RECORDED else value


def recorded_reference(stack: Stack, name: str) -> Value:
    if (holder := _unopened(stack, name)) is None:
        return NOT_RECORDED
    if OWN_REFERENCE in holder.attributes:
        return _output_of(holder, OWN_REFERENCE)
    return stack.tree.arn(holder.physical_name, str(holder.id))


def _unopened(stack: Stack, name: str) -> Copy | None:
    tree, path = stack.tree, join(stack.path, name)
    is_unvisited = stack.visited is not None and name not in stack.visited and name in stack.template.resources
    if not (tree.hints.trusts_outputs and (is_unvisited or path in tree.closed)) or tree.unfinished.covers(path):
        return None
    match tree.ledger.copies_of(stack.recorded_id, name):
        case [holder] if holder.kind == TemplateResource.name and is_at_rest(holder):
            return holder
    return None


def _output_of(holder: Copy | None, name: str) -> Value:
    if holder is None or (changeable := changeable_outputs(holder)) is None or name in changeable:
        return NOT_RECORDED
    return holder.attributes.get(name, NOT_RECORDED)


def _may_change(stack: Stack, read: Read) -> bool:
    if read.kind == "resource":
        node = stack.nodes.get(read.name)
        return stack.tree.unfinished.covers(join(stack.path, read.name)) or (node is not None and not node.frozen)
    if read.kind == "parameter" and read.name in stack.template.parameters:
        return not indistinguishable(reveal(stack.parameters[read.name]), stack.previous_parameters.get(read.name))
    return False


def _is_switched_off(root: Stack, name: str) -> bool:
    return name in (root.tree.hints.updated or ()) and name not in root.nodes
