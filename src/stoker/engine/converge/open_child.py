"""Works out what a stack is made from: the template and parameters that its holder gives it, and its own edit."""

from collections.abc import Callable, Mapping
from functools import partial

from msgspec import Struct

from stoker.engine.converge.hidden_properties import HiddenProperties
from stoker.engine.converge.tree import Node, Tree, recorded_parameters
from stoker.engine.converge.walk_hints import WalkHints
from stoker.engine.state.awaiting_batch import settled_implementation
from stoker.engine.state.group_members import members, unhealthy_keys
from stoker.model.errors import Location, Problem
from stoker.model.lazy import lazy
from stoker.model.paths import join
from stoker.model.values import Unknown, Value, conceal, identical, is_known, reveal
from stoker.resources.base import METADATA, Properties
from stoker.resources.holder import Child, HolderType, Opening, Peer, Rolling
from stoker.resources.nested_edits import edited
from stoker.resources.schema import is_note
from stoker.resources.wanted import Wanted
from stoker.template import Bundle, Implementation, Registry, bind


class Contents(Struct, frozen=True):
    bundle: Bundle
    child: Child
    registry: Registry
    locate: Callable[[str], Location | None]
    """Where a parameter is given its value."""
    rolling: Rolling | None = None


def root_of(bundle: Bundle) -> Contents:
    environment = bundle.environment
    return Contents(bundle, Child(bundle.template, environment.parameters), environment.registry, environment.locate)


class ChildOpener:
    def __init__(self, tree: Tree, hints: WalkHints) -> None:
        self._tree = tree
        self._hints = hints
        self._hidden = HiddenProperties()
        self._unhealthy = unhealthy_keys(tree.ledger)

    async def child_of(self, node: Node, kind: HolderType, wanted: Wanted) -> Contents | None:
        """None for a group whose properties were refused, or are not known yet."""
        assert node.implementation
        if kind.member and not wanted.marked:
            return None
        ledger = self._tree.ledger
        bundle, implementation = self._files_before_batch(node) or (node.stack.bundle, node.implementation)
        node.wanted = wanted = self._hidden.marked(node, kind, wanted, bundle, implementation.registry)
        given = Opening(
            node.definition,
            implementation.template or node.stack.template,
            _with_notes(wanted),
            data=self._child_data(node, kind, wanted),
            members=partial(members, ledger, node.copy or node.path, self._unhealthy),
            seed=join(ledger.root.name, node.path),
            limits=self._tree.world.limits,
            around=_Surroundings(self._tree, bundle),
            update_policy=wanted.coerced_update_policy(kind),
            replaced_by_spares=self._hints.replaced_by_spares.get(node.path, ()),
        )
        child, registry = await self._tree.fetching(partial(kind.child, given)), implementation.registry
        rolling = kind.rolling(given, child) if not node.frozen or node.path in self._tree.options.scope.focus else None
        if node.copy and (edit := ledger.edits.get(str(node.copy.id))):
            bundle, child, registry = edited(edit, bundle, child, registry, of_group=bool(kind.member))
        passed = node.definition.position.at("properties", *kind.parameters)
        return Contents(bundle, child, registry, lambda key: passed.at(key).location, rolling)

    def bind(self, holder: Node | None, contents: Contents) -> tuple[Mapping[str, Value], list[Problem], list[Problem]]:
        """The values of the stack's parameters, then the warnings and the problems."""
        tree, template, given = self._tree, contents.child.template, contents.child.parameters
        if not (template.parameters or given):
            return {}, [], []
        if holder and holder.wanted and holder.wanted.opaque:
            given = dict.fromkeys(template.parameters, Unknown(""))
        elif holder and holder.stack.holder and tree.options.validating and tree.world.dialect.lenient:
            # An unknown property below the top template is left for the create to refuse.
            given = {name: value for name, value in given.items() if name in template.parameters}
        defaults, nested = contents.bundle.environment.parameter_defaults, holder is not None
        values, report = bind(
            template, given, defaults, nested=nested, unset_ok=tree.options.offline, where=contents.locate
        )
        previous = recorded_parameters(tree.ledger, holder)
        changed = [
            Problem(tree.world.dialect.immutable(name), it.position.location, "Give it the value that it has now.")
            for name, it in template.parameters.items()
            if it.immutable and name in previous and is_known(values[name])
            if not identical(reveal(values[name]), previous[name])
        ]
        return values, report.warnings, report.problems + changed

    def _files_before_batch(self, node: Node) -> tuple[Bundle, Implementation] | None:
        """A member that still awaits its batch in a roll keeps the files that it was made from."""
        ledger, copy = self._tree.ledger, node.copy
        outline = ledger.outline_of(copy) if copy and node.frozen else None
        if (
            copy
            and outline
            and outline.waits
            and self._settled
            and (found := settled_implementation(ledger, self._settled, copy))
        ):
            return self._settled, found
        return None

    @lazy
    def _settled(self) -> Bundle | None:
        settled = self._tree.options.settled
        return Bundle(settled, self._tree.world.limits) if settled else None

    def _child_data(self, node: Node, kind: HolderType, wanted: Wanted) -> Mapping[str, Value]:
        if node.copy:
            return dict(node.copy.data.get("child", {}))
        adopted = self._tree.options.adopted(node.path)
        return kind.adopt_members(wanted.properties, adopted.get("members", ())) if adopted else {}


class _Surroundings(Struct, frozen=True):
    """What a holder may ask of the tree around it."""

    tree: Tree
    bundle: Bundle

    def reworded(self, problem: Problem) -> Problem:
        return self.tree.world.dialect.reworded(problem)

    def region(self) -> str | Unknown:
        return Unknown("", "the region") if self.tree.options.offline else self.tree.account()[1]

    def peer(self, reference: Value) -> Peer | None:
        if isinstance(reference := reveal(reference), Unknown):
            path = "" if reference.attribute else reference.path
        else:
            path = copy.path if (copy := self.tree.peers.record(reference)) else ""
        node = self.tree.nodes.get(path)
        if not (node and node.kind and (wanted := node.wanted)) or wanted.opaque:
            return None
        metadata = conceal(wanted.metadata) if METADATA in wanted.secrets else wanted.metadata
        return Peer(node.kind.name, _with_notes(wanted), metadata)


def _with_notes(wanted: Wanted) -> Properties:
    """The properties with their secret marks, plus the notes that the type has added to them."""
    notes = {name: value for name, value in wanted.properties.items() if is_note(name)}
    return {**wanted.marked, **notes} if notes else wanted.marked
