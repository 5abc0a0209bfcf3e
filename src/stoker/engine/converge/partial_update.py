"""Limits an update of nested stacks to their contents, and to the outside resources that read a changed value."""

from collections import defaultdict
from functools import partial

from msgspec.structs import replace

from stoker.engine.converge.decide import KEEP, Recorded, decide
from stoker.engine.converge.name_lookup import NameLookup
from stoker.engine.converge.tree import Node, Tree
from stoker.engine.state.group_members import unhealthy_keys
from stoker.engine.state.observe import UNSEEN
from stoker.engine.state.status import shown_copy
from stoker.model.changes import Action
from stoker.model.paths import lineage
from stoker.model.records import Copy, Health
from stoker.model.values import conceal, identical, is_known
from stoker.resources.registry import is_holder, kind_of
from stoker.resources.wanted import Evaluation, Wanted


def unreached_readers(tree: Tree) -> tuple[str, ...]:
    """After a complete apply: the readers that other updates began to change, and that this one did not reach."""
    updated = {path for path, node in tree.nodes.items() if not node.frozen}
    return tuple(
        path for path in tree.ledger.root.followers if path not in updated and not tree.options.scope.covers(path)
    )


def _is_in_a_new_stack(node: Node) -> bool:
    """Then its old copy goes with the old stack, so there is nothing to leave alone."""
    holder = node.stack.holder
    return holder is not None and (holder.is_new or _is_in_a_new_stack(holder))


class PartialUpdate:
    def __init__(self, tree: Tree, names: NameLookup) -> None:
        self._tree = tree
        self._options = options = tree.options
        self._names = names
        self._above: defaultdict[str, set[str]] = defaultdict(set)
        for holder in options.scope.focus:
            for path in set(lineage(holder)) - options.scope.dropping:
                self._above[path].add(holder)
        self._readers_begun = frozenset(tree.ledger.root.followers)
        self._unhealthy = unhealthy_keys(tree.ledger) if options.scope.resizing else set()
        if options.scope.only_size:
            self._unhealthy = {key for key in self._unhealthy if not tree.ledger.copies[key].ready}
        self._left_alone = set(options.owed)
        self._excluded = options.excluded
        self._unmade: set[str] = set()
        """The excluded paths with no copy of their present type, and their holders. No reader can be evaluated."""

    def leads_through(self, path: str) -> bool:
        """Whether this is the holder of a stack in focus, or one above it."""
        return path in self._above

    async def admits(self, node: Node) -> bool:
        """Whether the resource is updated as usual. If not, it is frozen: left as it is recorded."""
        if node.path in self._options.scope.dropping:
            return False
        is_excluded = node.path in self._excluded and (node.path in self._options.owed or not _is_in_a_new_stack(node))
        if is_excluded or (self._unmade and not self._unmade.isdisjoint(node.needs)):
            await self._exclude(node)
            return False
        if healthy := self._healthy_member(node):
            self._left_alone.add(node.path)
            await self._freeze(node, healthy)
            return False
        if self.includes(node.path):
            return True
        sources = self._changed_sources(node)
        if sources and node.path in self._readers_begun:  # Its record may be current while its contents are not.
            return self._admit_reader(node, sources)
        copy = shown_copy(self._tree.ledger, node.stack.recorded_id, node.definition.name)
        if copy is None or not (copy.ready or is_holder(copy)):
            return False
        if sources and await self._would_change(node, copy):
            return self._admit_reader(node, sources)
        await self._freeze(node, copy)
        return False

    async def take_as_recorded(self, node: Node) -> None:
        """For one that was not visited, and so reads nothing that changes."""
        copy = shown_copy(self._tree.ledger, node.stack.recorded_id, node.definition.name)
        if node.kind and copy and (copy.ready or is_holder(copy)):
            await self._freeze(node, copy)

    def skip(self, holder: Node) -> None:
        """Freezes a holder that is unchanged, with all that is in it."""
        self._left_alone.add(holder.path)
        holder.done = holder.frozen = True

    async def _exclude(self, node: Node) -> None:
        self._left_alone.add(node.path)
        ledger, place = self._tree.ledger, (node.stack.recorded_id, node.definition.name)
        copy = shown_copy(ledger, *place)
        finding = ledger.findings.get(copy.key) if copy else None
        is_half_remade = finding and finding.finding is Health.MISSING and len(ledger.copies_of(*place)) > 1
        if copy and copy.ready and not is_half_remade:
            await self._freeze(node, copy)
        if not node.frozen:
            self._unmade.update(lineage(node.path))

    def _admit_reader(self, node: Node, sources: set[str]) -> bool:
        ledger = self._tree.ledger
        self._tree.changed_sources[node.path] = sources
        if not self._tree.planning and node.path not in self._readers_begun:
            ledger.amend_root(followers=(*ledger.root.followers, node.path))
        return True

    def _healthy_member(self, node: Node) -> Copy | None:
        """A healthy member of a group that is only resized, unless it has an update of its own."""
        if node.stack.path not in self._options.scope.resizing or self.leads_through(node.path):
            return None
        copies = node.copies
        return copies[0] if len(copies) == 1 and copies[0].key not in self._unhealthy else None

    def includes(self, path: str) -> bool:
        if self._left_alone and not self._left_alone.isdisjoint(lineage(path)):
            return False
        if (updated := self._tree.hints.updated) is not None and path.partition("/")[0] not in updated:
            return False
        options, affected_readers = self._options, self._tree.changed_sources
        return (
            options.scope.covers(path)
            or path in options.scope.dropping
            or any(it in affected_readers for it in lineage(path))
        )

    def _changed_sources(self, node: Node) -> set[str]:
        """The stacks in focus that it reads, directly or through other affected readers."""
        if self._options.scope.leaves_for_later(node.path):
            return set()
        tables = self._above, self._tree.changed_sources
        return {source for path in node.declared_needs for table in tables for source in table.get(path, ())}

    async def _would_change(self, node: Node, copy: Copy) -> bool:
        """Compares only the definition. A mark, a finding or a failure outside the focus is left for another update."""
        assert node.kind
        wanted = await self._evaluate(node)
        if not self._tree.planning and (wanted.opaque or not is_known([dict(wanted.properties), wanted.metadata])):
            return False  # It also reads something that has not been made.
        resolved = await self._names.resolve(node, node.kind, wanted, copy)
        recorded = Recorded(replace(copy, ready=True, lent=()), kind_of(copy), None, None, UNSEEN)
        return decide(node.kind, resolved.wanted, recorded, may_force=False).action is not Action.KEEP

    async def _freeze(self, node: Node, copy: Copy) -> None:
        assert node.kind
        if copy.kind != node.kind.name:  # A failed update has changed its type in the template only.
            return
        marked = {name: conceal(value) if name in copy.secrets else value for name, value in copy.properties.items()}
        if copy.secrets and is_holder(copy):  # The record does not say which part of a property is secret.
            wanted = await self._evaluate(node)
            marked = dict(wanted.marked) if identical(wanted.properties, copy.properties) else marked
        external_id = copy.id if copy.external else None
        node.wanted = Wanted(marked, copy.properties, copy.secrets, copy.metadata, copy.policy, external_id=external_id)
        if node.definition.update_policy and node.path in self._options.scope.focus:  # No copy records it.
            node.wanted = replace(node.wanted, update_policy=(await self._evaluate(node)).update_policy)
        node.destination = copy.site
        node.decision, node.key, node.done, node.frozen = KEEP, copy.key, True, True
        self._tree.chosen.add(copy.key)
        self._tree.secrets.learn(marked)

    async def _evaluate(self, node: Node) -> Wanted:
        assert node.kind
        evaluate = partial(Evaluation, node.definition, node.kind, node.stack.scope, node.label)
        return (await self._tree.fetching(evaluate)).wanted
