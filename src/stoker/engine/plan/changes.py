"""Describes a plan: one `Change` for each path, whether it is wanted, recorded or both."""

from collections.abc import Iterable, Mapping, Set

from msgspec.structs import replace

from stoker.engine.converge.tree import DecidedNode, Node, Tree, is_decided_holder
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.plan.reasons import Reasons, chain
from stoker.model.changes import Action, Change, Disruption, Order, Roll, worst
from stoker.model.masking import shown_id
from stoker.model.paths import join, lineage, parent, tree_order
from stoker.model.records import Copy, Health
from stoker.model.requests import Snapshot
from stoker.resources.base import METADATA
from stoker.resources.differences import differences
from stoker.resources.holder import HolderType
from stoker.resources.registry import holds_data, is_holder, kind_of
from stoker.resources.wanted import POLICY


class Description:
    def __init__(self, tree: Tree, old: OldCopies, reasons: Reasons, notes: Mapping[str, list[str]]) -> None:
        hints = tree.hints
        self._tree = tree
        self._old = old
        self._reasons = reasons
        self._notes = notes
        self._spares = {join(group, name) for group in hints.spares for name in tree.stacks[group].spares}
        self._replaced = {join(group, name) for group, names in hints.replaced_by_spares.items() for name in names}
        self._going = old.going_by_path()

    def changes(self, rolls: Mapping[str, Roll | None]) -> dict[str, Change]:
        changes = {node.path: self._of_node(node) for node in self._tree.decided()}
        assert len(changes) == len(self._tree.nodes), "a plan with problems is not described"
        changes |= {path: self._of_removal(copies) for path, copies in self._going.items() if path not in changes}
        self._add_snapshots(changes)
        _sum_up_holders(changes, self._tree.nodes)
        return {path: self._in_roll(changes[path], rolls.get(path)) for path in sorted(changes, key=tree_order)}

    def wiped(self) -> frozenset[str]:
        """The paths whose update in place loses data."""
        updated = (it for it in self._tree.changing() if it.decision.reuses)
        return frozenset(it.path for it in updated if it.decision.disruption is Disruption.DATA_LOSS)

    def losses(self) -> frozenset[str]:
        """The keys of the copies and snapshots that the changes call `data-loss`."""
        # Whether an open resource stays is not known, and a spare member is deleted at the end.
        unsure = (it.copy for it in self._tree.nodes.values() if it.open or _member_among(self._spares, it.path))
        going = [*(copy for copies in self._going.values() for copy in copies), *filter(None, unsure)]
        deleted = (copy.key for copy in going if self._old.loss(copy) is Disruption.DATA_LOSS)
        wiped = (key for path in self.wiped() if (key := self._tree.nodes[path].key))
        return frozenset((*deleted, *wiped, *(snapshot.key for snapshot in self._deleted_snapshots())))

    def _in_roll(self, change: Change, roll: Roll | None) -> Change:
        """Shows a roll on its group, and marks what is only temporary."""
        node = self._tree.nodes.get(change.path)
        if member := _member_among(self._replaced, change.path):
            reason = chain("a new member takes its place", f"the rolling update of {parent(member)}")
            change = replace(change, reasons=(reason,))
        if member := _member_among(self._spares, change.path):
            # A copy that was there before the roll is deleted with the spare that reuses it.
            loss = worst(change.disruption, self._old.loss(node.copy)) if node and node.copy else change.disruption
            change = replace(change, temporary=True, disruption=loss, reasons=(f"min_in_service of {parent(member)}",))
        if roll and change.action is Action.KEEP and node and not node.frozen:
            change = replace(change, action=Action.UPDATE, reasons=("its members change",))
        if change.temporary and change.action is Action.KEEP:  # An earlier try made it. Only its delete is left.
            change = replace(change, action=Action.DELETE)
        return replace(change, roll=roll) if roll else change

    def _deleted_snapshots(self) -> Iterable[Snapshot]:
        is_destroy = not self._tree.stacks and not self._old.planned.abandons("")
        return self._tree.ledger.snapshots.values() if is_destroy else ()

    def _add_snapshots(self, changes: dict[str, Change]) -> None:
        """Shows deleted snapshots as data loss. They may have the only data of a resource that is gone."""
        entries = (it for snapshot in self._deleted_snapshots() for it in snapshot.resources.items())
        for path, kind in {path: entry["type"] for path, entry in entries if entry.get("saved")}.items():
            change = changes.get(path) or Change(path, kind, Action.DELETE)
            reasons = (*change.reasons, "its snapshots are deleted")
            changes[path] = replace(change, disruption=Disruption.DATA_LOSS, reasons=reasons)

    def _of_node(self, node: DecidedNode) -> Change:
        decision, going = node.decision, self._going.get(node.path, [])
        is_open = node.open or bool(node.child and node.child.open)
        change = Change(
            node.path,
            node.definition.type,
            decision.action,
            certain=decision.certain and not is_open,
            disruption=decision.disruption,
            reasons=self._reasons.of(node),
            holder=isinstance(node.kind, HolderType),
            open=is_open,
        )
        if node.open and node.copy and node.copy.ready and not node.wanted.opaque:
            reasons = ("whether it stays is not known yet", *change.reasons)
            return replace(change, action=Action.DELETE, disruption=self._old.loss(node.copy), reasons=reasons)
        taken_back = node.copy is not None and node.copy.ready and not node.copy.current
        if decision.action is Action.KEEP and not going:
            if node.copy and (parent_path := self._old.taken_along_by(node.copy)):
                reasons = (f"the cloud deletes it along with {parent_path}",)
                return replace(change, action=Action.DELETE, disruption=Disruption.DATA_LOSS, reasons=reasons)
            return change
        return self._across_copies(node, change, going, taken_back=taken_back)

    def _across_copies(self, node: DecidedNode, change: Change, going: list[Copy], *, taken_back: bool) -> Change:
        """A decision is about one copy. A change is about a path, so it also covers the other copies there."""
        old = node.recorded.copy if node.recorded else None
        edited: Iterable[str] = node.decision.edited
        others = [copy for copy in going if copy.id and (old is None or copy.key != old.key)]
        if old is None and (old := next((copy for copy in others if copy.current), None)):
            change = replace(change, action=Action.REPLACE)  # It is in a stack that is replaced.
            edited = {**old.properties, **node.wanted.properties}
        elif old and old.is_aside and taken_back:
            change = replace(change, action=Action.REPLACE if going else Action.CREATE)
        elif taken_back:
            change = replace(change, action=Action.REPLACE, reasons=("an earlier copy is taken back", *change.reasons))
        elif others:
            leftovers = tuple(f"the leftover copy {shown_id(copy)} is deleted" for copy in others)
            action = Action.UPDATE if change.action is Action.KEEP else change.action
            change = replace(change, action=action, reasons=change.reasons + leftovers)
        before = old if change.action is not Action.CREATE else None
        drift = node.recorded.seen.drift if node.recorded else {}
        return replace(
            change,
            diff=differences(node.kind, node.wanted, before, edited, drift, node.decision.replacing),
            disruption=worst(change.disruption, *map(self._old.loss, going)),
            reasons=change.reasons + tuple(self._notes.get(node.path, ())),
            order=self._order(node, going),
        )

    def _of_removal(self, copies: list[Copy]) -> Change:
        copy = max(copies, key=lambda copy: (copy.current, copy.serial))
        reasons = [self._why_removed(copy), *self._notes.get(copy.path, ())]
        if parent_path := self._old.taken_along_by(copy):
            reasons.append(f"it is retained, but the cloud deletes it along with {parent_path}")
        elif copy.key in self._old.planned.keeping:
            pass  # Its note says so.
        elif self._old.is_retained(copy) and (needed := self._old.lost_parent(copy)):
            reasons.append(f"it is retained, but cannot exist without {needed.path}, which is deleted")
        elif self._old.is_retained(copy):
            secret = not kind_of(copy).service and holds_data(copy)
            reasons.append(
                "it is retained, but only the state had its value" if secret else "its object stays in the cloud"
            )
        above = [node for path in lineage(copy.path) if (node := self._tree.nodes.get(path))]
        is_open = any(node.open or (node.child and node.child.open) for node in above)
        return Change(
            copy.path,
            copy.type,
            Action.DELETE,
            certain=not is_open,
            disruption=worst(*map(self._old.loss, copies)),
            reasons=tuple(reasons),
            order=self._order(None, copies),
            holder=is_holder(copy),
        )

    def _why_removed(self, copy: Copy) -> str:
        stacks = self._tree.stacks
        if not stacks:
            return "the stack is destroyed"
        if copy.is_aside:
            return "--delete-first names it, or its stack is deleted"
        top = next(path for path in lineage(copy.path) if parent(path) in stacks)
        stack, above = stacks[parent(top)], (f"its stack {top} goes",) * (top != copy.path)
        if top in self._tree.nodes:
            return chain(*above, *(self._reasons.cause(top) or ("what it holds is not known yet",)))
        if not stack.recorded_id:
            return chain(f"its stack {stack.path} is replaced", *self._reasons.cause(stack.path))
        cause = self._reasons.of_membership(stack, top.rpartition("/")[2])
        return chain(*above, *(cause or ("no longer in the template",)))

    def _order(self, node: DecidedNode | None, going: list[Copy]) -> Order:
        lost = [copy for copy in going if self._old.is_lost(copy)]
        if any(copy.key in self._old.planned.first for copy in lost):
            return Order.DELETE_FIRST
        needs_host = lost and node and node.kind.host_pool(node.wanted.properties)
        if needs_host and any(self._tree.ledger.is_marked(it) or self._old.health(it) is Health.BROKEN for it in lost):
            return Order.DELETE_FIRST_IF_FULL
        return Order.NEW_FIRST


def _member_among(members: Set[str], path: str) -> str | None:
    return next((it for it in lineage(path) if it in members), None) if members else None


def _sum_up_holders(changes: dict[str, Change], nodes: Mapping[str, Node]) -> None:
    """A deleted holder is as disruptive as its contents. One whose edits change nothing below it shows as kept."""
    below: dict[str, Disruption] = {}
    for path, change in changes.items():
        if change.action is not Action.KEEP and not (change.holder and change.action is Action.UPDATE):
            for holder in lineage(parent(path)):
                below[holder] = worst(below.get(holder, Disruption.NONE), change.disruption)
    for path, change in changes.items():
        if not change.holder:
            continue
        if change.action in (Action.REPLACE, Action.DELETE) or change.open:
            changes[path] = replace(change, disruption=worst(change.disruption, below.get(path, Disruption.NONE)))
        elif change.action is Action.UPDATE and path not in below and not change.open and _only_passes_on(nodes[path]):
            changes[path] = Change(path, change.type, Action.KEEP, holder=True)


def _only_passes_on(node: Node) -> bool:
    assert is_decided_holder(node)
    edited, member = node.decision.edited, node.kind.member
    passed_on = {member} if member else set(edited) - {METADATA, POLICY}
    return bool(edited) and not node.decision.notes and passed_on.issuperset(edited)
