"""The values that a template reads: references, attributes and pseudo parameters.

In a plan, a value that exists only after a step is an `Unknown`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from stoker.engine.graph.cycles import reachable
from stoker.engine.state.type_context import CopyContext
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.masking import reveals_secret, shown_id
from stoker.model.records import Copy
from stoker.model.sites import Site
from stoker.model.values import Unknown, Value, conceal
from stoker.resources.base import Properties, ResourceType, StepFailed
from stoker.resources.holder import BadAttribute, HolderType
from stoker.resources.schema import Attribute
from stoker.template import AVAILABILITY_ZONES, select
from stoker.template.cloudformation import region

if TYPE_CHECKING:
    from stoker.engine.converge.tree import Node, Stack, Tree


def reference_of(node: Node) -> Value:
    kind, wanted = node.kind, node.wanted
    if node.open or not (kind and wanted and node.decision):
        return Unknown(node.path)
    if isinstance(kind, HolderType):
        return kind.child_reference(child) if (child := node.stack.tree.child_of(node)) else Unknown(node.path)
    if not node.is_new and (copy := node.copy):
        return kind.reference(copy) if shown_id(copy) == copy.id else conceal(kind.reference(copy))
    if wanted.external_id is not None:
        return conceal(wanted.external_id) if wanted.secrets else wanted.external_id
    predicted = kind.foresee_reference(wanted.properties)
    if predicted is None:
        return Unknown(node.path, differs=node.decision.certain)
    return conceal(predicted) if reveals_secret(predicted, wanted.properties, wanted.secrets) else predicted


def attribute_of(node: Node, path: Sequence[Value]) -> Value:
    kind = node.kind
    if isinstance(kind, HolderType) and (child := node.stack.tree.child_of(node)):
        return child.attribute_of_holder(kind, path)
    if kind is None or isinstance(kind, HolderType):
        return Unknown(node.path, str(path[0]) if path else "attributes")
    if kind.free_form:  # It gives null, but a validation must accept that as any type, as Heat's does.
        return Unknown(node.path, str(path[0])) if path and node.stack.tree.options.validating else None
    if not path:
        return {name: attribute_of(node, [name]) for name in kind.attributes if name != "show"}
    if (declared := declared_attribute(node, path[0])) is None:
        raise BadAttribute(f"has no attribute '{path[0]}'", suggest(path[0], kind.attributes))
    value = _value(node, kind, path[0], declared)
    secrets = node.stack.tree.secrets
    if declared.secret:
        secrets.learn(conceal(value))
    # An object may show the name of another, as a port shows its network's.
    secret = declared.secret or declared.depends_on(_secrets(node))
    value = select(conceal(value) if secret else value, path[1:])
    if kind.service and node.stack.tree.hints.on_demand and (copy := node.copy) and not node.has_met_neighbours:
        node.has_met_neighbours = True
        _learn_secrets_around(node.stack.tree, copy)
    return conceal(value) if kind.service and secrets.are_in(value) else value


def _learn_secrets_around(tree: Tree, copy: Copy) -> None:
    """The walk may not have visited what an object shows: what it uses, and its parts, such as a group's rules."""
    ledger = tree.ledger
    used = reachable([copy], ledger.used_by, lambda it: it.key)
    parts = reachable([copy], lambda it: ledger.users_with_secrets(it.id) if it.id else (), lambda it: it.key)
    for other in (*used, *parts):
        tree.secrets.learn([conceal(other.properties.get(name)) for name in other.secrets])


def declared_attribute(node: Node, attribute: str) -> Attribute | None:
    return node.kind.attribute(attribute, node.wanted.properties if node.wanted else {}) if node.kind else None


def alters(node: Node, declared: Attribute) -> bool:
    """Whether this step gives the attribute a new value."""
    return node.is_new or (node.decision is not None and declared.depends_on(node.decision.changed))


def _secrets(node: Node) -> tuple[str, ...]:
    return (node.wanted.secrets if node.wanted else ()) + (copy.secrets if (copy := node.copy) else ())


def _value(node: Node, kind: ResourceType, name: str, declared: Attribute) -> Value:
    if node.open or not (node.wanted and node.decision):
        return Unknown(node.path, name)
    copy, tree = node.copy, node.stack.tree
    tree.live_count += declared.live
    if copy is None or (not node.done and alters(node, declared)):
        predicted = kind.foresee(node.wanted.properties) if node.wanted.external_id is None else {}
        differs = node.is_new and node.decision.certain and declared.fresh
        return predicted.get(name, Unknown(node.path, name, differs))
    if declared.on_demand and name not in copy.attributes:
        if not tree.planning:
            tree.unfetched[node.path, name] = partial(_fetch, node, kind, copy, name)
        return Unknown(node.path, name)
    if declared.live and tree.live_reads is not None:
        tree.live_reads[node.path] = node
        return copy.live.get(name, copy.attributes.get(name))
    return copy.attributes.get(name)


async def _fetch(node: Node, kind: ResourceType, copy: Copy, name: str) -> None:
    ledger = node.stack.tree.ledger
    try:
        value = await kind.fetch(CopyContext(node.stack.tree.world, ledger, copy), name)
    except StepFailed as error:
        raise InputError(Problem(f"{node.path}.{name}: {error}")) from None
    ledger.amend(copy.key, attributes={name: value, **ledger.copies[copy.key].attributes})


class Parameters(dict[str, Value]):
    """Works out a pseudo parameter only when it is read: the project's id may cost a login."""

    def __init__(self, stack: Stack, values: Mapping[str, Value]) -> None:
        super().__init__(values)
        self._pseudo: dict[str, Callable[[], Value]] = {
            "OS::stack_id": stack.id,
            "OS::stack_name": stack.name,
            "OS::project_id": lambda: stack.tree.project(stack.site),
            "AWS::StackId": stack.arn,
            "AWS::StackName": stack.name,
            "AWS::Region": lambda: region(stack.bundle.environment.parameter_defaults),
            AVAILABILITY_ZONES: lambda: stack.tree.availability_zones(stack.site),
        }

    def __missing__(self, name: str) -> Value:
        return self._pseudo[name]()


class TreePeers(Struct, frozen=True):
    tree: Tree
    site: Site

    def __call__(self, value: Value) -> tuple[str, Properties] | None:
        tree = self.tree
        copy = self.record(value)
        node = tree.nodes.get(copy.path if copy else value.path if isinstance(value, Unknown) else "")
        if node and node.kind and node.wanted and (copy is None or copy.key in tree.chosen):
            return node.kind.name, node.wanted.properties
        return (copy.kind, copy.properties) if copy else None

    def record(self, value: Value) -> Copy | None:
        return self.tree.ledger.with_id(value, self.site) if isinstance(value, str) else None

    def config(self, value: Value) -> Properties | None:
        copy = self.record(value)
        if not (copy and copy.external) and (peer := self(value)):
            return peer[1]
        if found := self.tree.world.find_config(value) if isinstance(value, str) else None:
            return {"group": found.group, "config": found.body, "inputs": found.inputs, "outputs": found.outputs}
        return None
