"""What an update of nested stacks by their own ids may touch: their contents, and whatever then reads otherwise."""

from collections import defaultdict
from functools import partial

from msgspec.structs import replace

from stoker.engine.converge.decide import KEEP, Recorded, decide
from stoker.engine.converge.name_lookup import NameLookup
from stoker.engine.converge.tree import Node, Tree
from stoker.engine.converge.wanted import Evaluation, Wanted
from stoker.engine.state.group_members import unhealthy_keys
from stoker.engine.state.observe import UNSEEN
from stoker.engine.state.status import shown_copy
from stoker.model.changes import Action
from stoker.model.paths import lineage
from stoker.model.records import Copy, Health
from stoker.model.values import conceal, identical, is_known
from stoker.resources.registry import is_holder, kind_of


def still_following(tree: Tree) -> tuple[str, ...]:
    """After an apply that is complete: the followers of other updates, which it did not reach."""
    moved = {path for path, node in tree.nodes.items() if not node.frozen}
    return tuple(
        path for path in tree.ledger.root.followers if path not in moved and not tree.options.scope.covers(path)
    )


def _is_in_a_new_stack(node: Node) -> bool:
    """Then its old copy goes with the old stack, so there is nothing to spare."""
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
        self._begun = frozenset(tree.ledger.root.followers)
        self._troubled = unhealthy_keys(tree.ledger) if options.scope.resizing else set()
        if options.scope.only_size:
            self._troubled = {key for key in self._troubled if not tree.ledger.copies[key].ready}
        self._left_alone: set[str] = set()
        self._unmade: set[str] = set()
        """What is spared and was never made, with its holders. Nothing can be worked out from these."""

    def leads_through(self, path: str) -> bool:
        """Whether this is the holder of a stack in focus, or one above it."""
        return path in self._above

    async def admits(self, node: Node) -> bool:
        """Whether the resource is converged as in any update. If not, it is frozen as it is recorded."""
        if node.path in self._options.scope.dropping:
            return False
        is_spared = node.path in self._options.spared and not _is_in_a_new_stack(node)
        if is_spared or (self._unmade and not self._unmade.isdisjoint(node.needs)):
            await self._spare(node)
            return False
        if healthy := self._bystander(node):
            self._left_alone.add(node.path)
            await self._freeze(node, healthy)
            return False
        if self._has(node.path):
            return True
        leaders = self._leaders(node)
        if leaders and node.path in self._begun:  # Its record may look right while its contents or readers are behind.
            return self._follow(node, leaders)
        copy = shown_copy(self._tree.ledger, node.stack.recorded_id, node.definition.name)
        if copy is None or not (copy.ready or is_holder(copy)):
            return False
        if leaders and await self._would_change(node, copy):
            return self._follow(node, leaders)
        await self._freeze(node, copy)
        return False

    def keep_the_rest(self) -> None:
        """After the walk: what lies outside stays, even if the template no longer has it."""
        tree = self._tree
        if self._options.is_partial:
            tree.chosen |= {key for key, copy in tree.ledger.copies.items() if not self._has(copy.path)}
            tree.nodes = {path: node for path, node in tree.nodes.items() if node.decision}

    async def _spare(self, node: Node) -> None:
        self._left_alone.add(node.path)
        ledger, place = self._tree.ledger, (node.stack.recorded_id, node.definition.name)
        copy = shown_copy(ledger, *place)
        finding = ledger.findings.get(copy.key) if copy else None
        is_half_remade = finding and finding.finding is Health.MISSING and len(ledger.copies_of(*place)) > 1
        if copy and copy.ready and not is_half_remade:
            await self._freeze(node, copy)
        else:
            self._unmade.update(lineage(node.path))

    def _follow(self, node: Node, leaders: set[str]) -> bool:
        ledger = self._tree.ledger
        self._tree.leaders[node.path] = leaders
        if not self._tree.planning and node.path not in self._begun:
            ledger.amend_root(followers=(*ledger.root.followers, node.path))
        return True

    def _bystander(self, node: Node) -> Copy | None:
        """A healthy member of a group that is only resized, unless it has an update of its own."""
        if node.stack.path not in self._options.scope.resizing or self.leads_through(node.path):
            return None
        copies = self._tree.ledger.copies_of(node.stack.recorded_id, node.definition.name)
        return copies[0] if len(copies) == 1 and copies[0].key not in self._troubled else None

    def _has(self, path: str) -> bool:
        if self._left_alone and not self._left_alone.isdisjoint(lineage(path)):
            return False
        options, followers = self._options, self._tree.leaders
        return (
            options.scope.covers(path) or path in options.scope.dropping or any(it in followers for it in lineage(path))
        )

    def _leaders(self, node: Node) -> set[str]:
        """The stacks in focus that it reads, directly or through other followers."""
        if self._options.scope.leaves_for_later(node.path):
            return set()
        sources = self._above, self._tree.leaders
        return {leader for path in node.declared_needs for source in sources for leader in source.get(path, ())}

    async def _would_change(self, node: Node, copy: Copy) -> bool:
        """By its definition alone: a mark, a finding or a failure here is not this update's business."""
        assert node.kind
        wanted = await self._evaluate(node)
        if not self._tree.planning and (wanted.opaque or not is_known([dict(wanted.properties), wanted.metadata])):
            return False  # It also reads something that has not been made.
        resolved = await self._names.resolve(node, node.kind, wanted, copy)
        recorded = Recorded(replace(copy, ready=True, lent=()), kind_of(copy), None, None, UNSEEN)
        return decide(node.kind, resolved.wanted, recorded, unprompted=False).action is not Action.KEEP

    async def _freeze(self, node: Node, copy: Copy) -> None:
        assert node.kind
        if copy.kind != node.kind.name:  # An update that failed was to change its type.
            return
        marked = {name: conceal(value) if name in copy.secrets else value for name, value in copy.properties.items()}
        if copy.secrets and is_holder(copy):  # The record does not say which part of a property is secret.
            wanted = await self._evaluate(node)
            marked = dict(wanted.marked) if identical(wanted.properties, copy.properties) else marked
        external_id = copy.id if copy.external else None
        node.wanted = Wanted(marked, copy.properties, copy.secrets, copy.metadata, copy.policy, external_id=external_id)
        if node.definition.update_policy and node.path in self._options.scope.focus:  # It is not on record.
            node.wanted = replace(node.wanted, update_policy=(await self._evaluate(node)).update_policy)
        node.decision, node.key, node.done, node.frozen = KEEP, copy.key, True, True
        self._tree.chosen.add(copy.key)
        self._tree.secrets.learn(marked)

    async def _evaluate(self, node: Node) -> Wanted:
        assert node.kind
        evaluate = partial(Evaluation, node.definition, node.kind, node.stack.scope, node.label)
        return (await self._tree.fetching(evaluate)).wanted
