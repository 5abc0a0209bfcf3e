"""Follows a change back to the parameter, edit or finding that caused it."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import TypeAlias

from stoker.engine.converge.tree import DecidedNode, Node, Stack
from stoker.engine.converge.values import alters, declared_attribute
from stoker.model.changes import LINK, Action
from stoker.model.errors import InputError
from stoker.model.records import Input
from stoker.model.values import Value, identical, is_known, reveal
from stoker.resources.base import METADATA
from stoker.resources.holder import BadAttribute, HolderType
from stoker.resources.wanted import POLICY
from stoker.template import Position, Read, Template, select

Cause: TypeAlias = tuple[str, ...]
"""A chain of links, with the root cause last."""
Keys: TypeAlias = tuple[str, ...]

NEW_RESOURCE = "new in the template"
_MOST_CAUSES = 3
_LONGEST_CHAIN = 6
_SECTIONS = {METADATA: ("metadata",), POLICY: ("deletion_policy",)}


def chain(*links: str) -> str:
    return LINK.join(links)


class Reasons:
    def __init__(self, wanted: Input | None, settled: Input | None, *, unfinished: bool) -> None:
        self._files = wanted.files if wanted else {}
        self._old_files = settled.files if settled else {}
        self._unfinished = unfinished
        self._causes: dict[str, Cause] = {}
        self._reasons: dict[str, tuple[str, ...]] = {}
        self._known: dict[tuple[str, Keys], list[Cause]] = {}

    def of(self, node: Node) -> tuple[str, ...]:
        return self._reasons.get(node.path, ())

    def cause(self, path: str) -> Cause:
        return self._causes.get(path, ())

    def explain(self, node: DecidedNode) -> None:
        """Called in the walk's order, so whatever the node reads is explained already."""
        decision = node.decision
        if decision.action is Action.KEEP:
            return
        found: list[tuple[Keys, Cause]] = [((), (note,)) for note in decision.notes]
        for name in dict.fromkeys((*decision.replacing, *decision.edited)):
            found += [((name,), cause) for cause in self._of_edit(node, name)]
        found = found or [((), self._of_arrival(node))]
        self._reasons[node.path] = tuple(chain(*head, *cause) for head, cause in found)
        self._causes[node.path] = found[0][1]

    def of_membership(self, stack: Stack, name: str) -> Cause:
        """Why a resource has come or gone, where its group's size or its condition says so."""
        holder = stack.holder
        if holder and holder.kind.member:
            sized = [key for key in holder.decision.edited if key in holder.kind.size]
            return (f"{holder.path}.{sized[0]}", *self._of_edit(holder, sized[0])[0]) if sized else ()
        definition = stack.template.resources.get(name)
        if definition is None or definition.condition is None:
            return ()
        if causes := self._of_reads(stack, definition.condition):
            return ("its condition", *causes[0])
        return () if name in stack.nodes else ("its condition", *self._edit(definition.position.at("condition")))

    def _of_arrival(self, node: Node) -> Cause:
        holder = node.stack.holder
        if node.stack.recorded_id:
            return self.of_membership(node.stack, node.definition.name) or (NEW_RESOURCE,)
        if holder is None or self.cause(holder.path) == (NEW_RESOURCE,):
            return (NEW_RESOURCE,)
        return _shortened((f"its stack {holder.path} is new", *self.cause(holder.path)))

    def _of_edit(self, node: DecidedNode, name: str) -> list[Cause]:
        keys = _SECTIONS.get(name) or ("properties", self._spelling(node, name))
        return self._of_names(node, name) or self._of_definition(node, keys)

    def _spelling(self, node: DecidedNode, name: str) -> str:
        declared = node.kind.properties.get(name)
        given = node.definition.properties if isinstance(node.definition.properties, dict) else {}
        return next((old for old in (declared.formerly if declared else ()) if old in given), name)

    def _of_names(self, node: Node, name: str) -> list[Cause]:
        """A name that is spelled as before, and now means another object."""
        pinned = node.recorded.copy.names if node.recorded else {}
        was = repr(node.recorded.copy.properties.get(name)) if node.recorded and pinned else ""
        for lookup, found in node.lookups.items():
            if (old := pinned.get(":".join(lookup))) and old != found and repr(old) in was:
                source = node.stack.tree.ledger.with_id(old)
                if source and source.path in self._causes:
                    return [(source.path, *self._causes[source.path])]
                if node.stack.tree.options.refresh_names:
                    return [("its name now means another object", "--refresh-names")]
        return []

    def _of_definition(self, node: Node, keys: Keys) -> list[Cause]:
        while group := node.group:  # A member's values were written in its group's definition.
            node, keys = group, group.kind.origin(node.definition.name, keys)
        if (node.path, keys) not in self._known:
            expression = getattr(node.definition, keys[0])
            for key in keys[1:]:
                expression = expression.get(key) if isinstance(expression, dict) else expression
            causes = self._of_reads(node.stack, expression) or [self._edit(node.definition.position.at(*keys))]
            self._known[node.path, keys] = causes
        return self._known[node.path, keys]

    def _edit(self, position: Position) -> Cause:
        where = position.location
        if self._unfinished and self._files.get(where.file) == self._old_files.get(where.file):
            return ("the last update, which did not complete",)
        return (f"edit at {PurePosixPath(where.file).name}:{where.line or 1}",)

    def _of_reads(self, stack: Stack, expression: Value) -> list[Cause]:
        try:
            causes = dict.fromkeys(
                cause for read in stack.scope.reads(expression) for cause in self._of_read(stack, read)
            )
        except InputError:  # The walk reports it.
            return []
        return [_shortened(cause) for cause in list(causes)[:_MOST_CAUSES]]

    def _of_read(self, stack: Stack, read: Read) -> Iterator[Cause]:
        if read.kind == "parameter":
            yield from self._of_parameter(stack, read)
        elif read.kind == "resource":
            if read.name in stack.nodes:
                yield from self._of_resource(stack.nodes[read.name], read.path)
        elif self._files.get(read.name) != self._old_files.get(read.name):
            yield (f"file {PurePosixPath(read.name).name}",)

    def _of_parameter(self, stack: Stack, read: Read) -> list[Cause]:
        if read.name not in stack.template.parameters:
            return []
        new = select(reveal(stack.parameters[read.name]), read.path)
        if is_known(new) and identical(new, select(stack.previous_parameters.get(read.name), read.path)):
            return []
        if holder := stack.holder:
            keys = *holder.kind.parameters, read.name
            if keys[0] in holder.decision.edited:
                return self._of_definition(holder, ("properties", *keys))
        return [(f"parameter {read.name}",)]

    def _of_resource(self, node: Node, path: Sequence[Value]) -> list[Cause]:
        link = f"{node.path}.{path[0]}" if path else node.path
        if isinstance(node.kind, HolderType) and node.child and node.child.recorded_id:
            key = node.path, ("attribute", *map(repr, path))
            if key not in self._known:
                self._known[key] = [(link, *cause) for cause in self._through(node, node.kind, node.child, path)]
            return self._known[key]
        declared = declared_attribute(node, path[0]) if path else None
        taken_back = node.copy is not None and not node.copy.current
        if node.is_new or taken_back or (declared and alters(node, declared)):
            return [(link, *(self.cause(node.path) or ("an earlier copy is taken back",)))]
        return []

    def _through(self, holder: Node, kind: HolderType, child: Stack, path: Sequence[Value]) -> list[Cause]:
        """What changed among the things that a holder's attribute is made of."""
        recorder = _ReadRecorder(child)
        try:
            kind.child_attribute(recorder, path) if path else kind.child_reference(recorder)
        except (BadAttribute, InputError):
            return []
        if resized := self.of_membership(child, "") if kind.member and path else ():
            return [resized]
        for name, inner in recorder.reads:
            if inner is not None and name not in child.nodes:  # The walk reports it.
                continue
            causes = (
                self._of_output(holder, child, name) if inner is None else self._of_resource(child.nodes[name], inner)
            )
            if causes:
                return causes
        return []

    def _of_output(self, holder: Node, child: Stack, name: str) -> list[Cause]:
        recorded = holder.copy.attributes if holder.copy else {}
        if identical(reveal(child.output(name)), recorded.get(name)):
            return []
        output = child.template.outputs[name]
        return self._of_reads(child, output.value) or [self._edit(output.position)]


class _ReadRecorder:
    """A fake child stack that records which outputs and resources its holder reads."""

    def __init__(self, stack: Stack) -> None:
        self.template: Template = stack.template
        self.notes = stack.notes
        self.names = stack.names
        self.reads: list[tuple[str, Sequence[Value] | None]] = []

    def id(self) -> None:
        return None

    def name(self) -> None:
        return None

    def arn(self) -> None:
        return None

    def output(self, name: str) -> None:
        self.reads.append((name, None))

    def reference(self, name: str) -> None:
        self.read(name, ())

    def read(self, name: str, path: Sequence[Value]) -> None:
        self.reads.append((name, path))


def _shortened(cause: Cause) -> Cause:
    return cause if len(cause) <= _LONGEST_CHAIN else (*cause[:3], "...", *cause[-2:])
