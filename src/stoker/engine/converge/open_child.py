"""Works out what a stack is made from: the template and parameters that its holder gives it, and its own edit."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.converge.tree import HolderNode, Node, Stack, Tree, is_decided, recorded_parameters
from stoker.engine.state.group_members import members, settled_implementation, unhealthy_keys
from stoker.engine.state.kept import returnable, was_there
from stoker.engine.state.options import Update
from stoker.model.errors import InputError, Location, Problem
from stoker.model.lazy import lazy
from stoker.model.paths import join
from stoker.model.placeholders import placeholder
from stoker.model.records import Root
from stoker.model.sites import Site
from stoker.model.values import Unknown, Value, identical, is_known, is_secret, reveal, union
from stoker.resources.base import Properties
from stoker.resources.holder import Child, Opening, Peer, Rolling, TemplateResource
from stoker.resources.holder_notes import ChildNotes, notes_of
from stoker.resources.nested_edits import edited
from stoker.resources.recipients import TemplateRecipients
from stoker.resources.schema import is_note
from stoker.resources.wanted import Wanted
from stoker.template import Bundle, Implementation, Registry, Template, bind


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
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._scratch_bundles: dict[Bundle, Bundle] = {}
        self._unhealthy = unhealthy_keys(tree.ledger)

    async def child_of(self, node: HolderNode) -> Contents | None:
        """None for a group whose properties were refused, or are not known yet."""
        assert node.implementation
        kind, ledger = node.kind, self._tree.ledger
        if kind.member and not node.wanted.marked:
            return None
        bundle, implementation = self._files_before_batch(node) or (node.stack.bundle, node.implementation)
        if not isinstance(kind, TemplateResource):  # Its own template says what is hidden, and the walk has read that.
            self._mark_hidden(node, bundle, implementation.registry)
        given = Opening(
            node.definition,
            implementation.template or node.stack.template,
            _with_notes(node.wanted),
            notes=self._child_notes(node),
            members=partial(members, ledger, node.copy or node.path, self._unhealthy),
            seed=join(ledger.root.name, node.path),
            limits=self._tree.world.limits,
            around=_Surroundings(self._tree, bundle, node.site),
            update_policy=node.wanted.coerced_update_policy(kind),
            replaced_by_spares=self._tree.hints.replaced_by_spares.get(node.path, ()),
            members_back=self._members_back(node),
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
        if holder is None and isinstance(tree.options.mode, Update):
            given = {**given, **tree.options.mode.assumed_parameters}
        elif holder and holder.wanted and holder.wanted.opaque:
            given = dict.fromkeys(template.parameters, Unknown(""))
        elif holder and holder.stack.holder and tree.options.validating and tree.world.dialect.lenient:
            # An unknown property below the top template is left for the create to refuse.
            given = {name: value for name, value in given.items() if name in template.parameters}
        defaults, nested = contents.bundle.environment.parameter_defaults, holder is not None
        if holder is None and tree.ledger.root.is_imported:
            given = _with_unknowns(tree.ledger.root, template, given, defaults)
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

    def _mark_hidden(self, node: HolderNode, bundle: Bundle, registry: Registry) -> None:
        """Marks as secret the parts of a holder's properties that go to a hidden parameter, at any depth.

        A group's properties hold those of its members, which may be groups again. This reads the members' templates
        before the walk opens them: the holder is recorded before its members are, and a group may have none.
        """
        nested = TemplateRecipients(self._scratch_bundle(bundle, node.stack), node.stack.template, registry)
        marked = dict(node.kind.hide(node.wanted.marked, nested))
        self._tree.secrets.learn(marked)
        secrets = (name for name, value in marked.items() if is_secret(value))
        node.wanted = replace(node.wanted, marked=marked, secrets=union(node.wanted.secrets, secrets))

    def _scratch_bundle(self, bundle: Bundle, stack: Stack | None) -> Bundle:
        """Loading a template reports its faults to the bundle. A copy is used, since this one may never be opened."""
        if bundle not in self._scratch_bundles:
            self._scratch_bundles[bundle] = Bundle(bundle.input, bundle.limits, bundle.template)
        while stack:  # A member's type may be a file name that is relative to a template above.
            with suppress(InputError):
                self._scratch_bundles[bundle].load(stack.template.file)
            stack = stack.holder.stack if stack.holder else None
        return self._scratch_bundles[bundle]

    def _files_before_batch(self, node: Node) -> tuple[Bundle, Implementation] | None:
        """A member that still awaits its batch in a roll keeps the files that it was made from."""
        ledger, copy = self._tree.ledger, node.copy
        outline = ledger.outline_of(copy) if copy and node.frozen else None
        if not (copy and outline and outline.waits and self._settled):
            return None
        found = settled_implementation(ledger, self._settled, copy)
        return (self._settled, found) if found else None

    @lazy
    def _settled(self) -> Bundle | None:
        settled = self._tree.options.settled
        return Bundle(settled, self._tree.world.limits) if settled else None

    def _members_back(self, node: HolderNode) -> Sequence[str]:
        """If it goes back to a time with members that are kept now: its members then that still exist."""
        ledger, options = self._tree.ledger, self._tree.options
        aside = [
            it for by_key in ledger.aside_in(node.copy.id if node.copy else None).values() for it in by_key.values()
        ]
        if not (node.copy and (kept := returnable(options, aside))):
            return ()
        in_use = (it for by_key in ledger.resources(node.copy.id).values() for it in by_key.values())
        return list(dict.fromkeys(it.name for it in (*in_use, *kept) if was_there(options, it)))

    def _child_notes(self, node: HolderNode) -> ChildNotes:
        if node.copy:
            return notes_of(node.copy).child
        adopted = self._tree.options.adopted(node.path).get("members")
        return node.kind.adopt_members(node.wanted.properties, adopted) if adopted is not None else ChildNotes()


class _Surroundings(Struct, frozen=True):
    """What a holder may ask of the tree around it."""

    tree: Tree
    bundle: Bundle
    site: Site
    sought: set[str] = set()

    def reworded(self, problem: Problem) -> Problem:
        return self.tree.world.dialect.reworded(problem)

    def region(self) -> str | Unknown:
        return Unknown("", "the region") if self.tree.options.offline else self.site.region or self.tree.account()[1]

    def peer(self, reference: Value) -> Peer | None:
        if isinstance(reference := reveal(reference), Unknown):
            path = "" if reference.attribute else reference.path
        else:
            path = copy.path if (copy := self.tree.peers(self.site).record(reference)) else ""
        node, tree = self.tree.nodes.get(path), self.tree
        if path and not node and tree.visitor and tree.hints.on_demand and path not in self.sought:
            self.sought.add(path)
            tree.fetch_first(("reach", path), partial(tree.visitor.reach, path))
        if not is_decided(node) or node.wanted.opaque:
            return None
        return Peer(node.kind.name, _with_notes(node.wanted), node.wanted.marked_metadata)


def _with_unknowns(
    root: Root, template: Template, given: Mapping[str, Value], defaults: Mapping[str, Value]
) -> Mapping[str, Value]:
    """What an import left unknown need not be given. An input from that time gets the value that has come since."""
    unset = (it for it in root.unknown_parameters if it in template.parameters and defaults.get(it) is None)
    kept = {name: placeholder(name) for name in unset if template.parameters[name].default is None}
    learnt = {name: root.parameters.get(name, it) for name, it in given.items() if it == placeholder(name)}
    return {**kept, **given, **learnt}


def _with_notes(wanted: Wanted) -> Properties:
    """The properties with their secret marks, plus the notes that the type has added to them."""
    notes = {name: value for name, value in wanted.properties.items() if is_note(name)}
    return {**wanted.marked, **notes} if notes else wanted.marked
