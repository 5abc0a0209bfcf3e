"""Reads the objects that a plan's steps write to or come to rely on. The walk has taken them to be as recorded."""

from collections.abc import Iterator
from typing import Self

from stoker.engine.converge.tree import DecidedNode, Tree
from stoker.engine.plan.implicit_dependencies import awaited
from stoker.engine.state.observe import UNSEEN, observe_if_in_doubt
from stoker.model.changes import Action
from stoker.model.errors import Problem
from stoker.model.records import Copy, Finding, Health
from stoker.model.waiting import all_of
from stoker.resources.base import Observation
from stoker.resources.registry import kind_of

_HINTS = {
    Health.MISSING: "Heal the stack first.",
    Health.BROKEN: "Have it repaired first. Or mark it to be replaced, which deletes it with any data.",
}


class TouchedObjects:
    """Drift is left to a check: it stops no step, and nobody has asked to mend it."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._ledger = tree.ledger
        self.findings: list[Finding] = []
        """What another plan, which knows of it, would work around."""
        self.shortfalls: list[Problem] = []
        """The steps that are sure to fail."""

    async def read(self) -> Self:
        touched = [(node, copy) for node in self._tree.changing() for copy in self._touched_by(node)]
        touched += self._awaited()
        unread = {copy.key: copy for _, copy in touched if self._walk_saw(copy) is UNSEEN}
        world, ledger = self._tree.world, self._ledger
        seen = await all_of([observe_if_in_doubt(world, ledger, copy, in_use=False) for copy in unread.values()])
        newly_seen = dict(zip(unread, seen, strict=True))
        for node, copy in touched:
            is_newly_seen = copy.key in newly_seen and copy.key not in ledger.findings
            self._judge(node, copy, newly_seen.get(copy.key) or self._walk_saw(copy), is_newly_seen=is_newly_seen)
        return self

    def _touched_by(self, node: DecidedNode) -> Iterator[Copy]:
        decision, own = node.decision, node.recorded and node.recorded.copy
        is_written = decision.action is Action.REPLACE or not node.kind.properties.keys().isdisjoint(decision.changed)
        if own and is_written and _is_in_the_cloud(own):
            yield own
        used_already = own.uses if own and not node.is_new else ()
        for physical_id in (it for it in node.wanted.uses if it not in used_already):
            staying = (it for it in self._ledger.all_with_id(physical_id, node.site) if self._tree.stays(it))
            yield from filter(_is_in_the_cloud, staying)

    def _awaited(self) -> Iterator[tuple[DecidedNode, Copy]]:
        """What a new object relies on without naming it, as a floating IP does on a router's interface."""
        tree = self._tree
        if new := {it.path: it for it in tree.changing() if it.is_new and it.kind.service}:
            staying = {it.path: it.copy for it in tree.decided() if it.copy and _is_in_the_cloud(it.copy)}
            providers = (it for it in tree.decided() if it.path in staying)
            yield from ((new[path], staying[other]) for path, other in awaited(tree, new.values(), providers))

    def _walk_saw(self, copy: Copy) -> Observation:
        node = self._tree.nodes.get(copy.path)
        return node.recorded.seen if node and node.recorded and node.recorded.copy.key == copy.key else UNSEEN

    def _judge(self, node: DecidedNode, copy: Copy, seen: Observation, *, is_newly_seen: bool) -> None:
        if seen.health not in _HINTS:
            return
        health = Health.MISSING if seen.restorable else seen.health
        is_own, its_node = node.path == copy.path, self._tree.nodes.get(copy.path)
        can_change = its_node is not None and not its_node.frozen and not copy.external
        is_replaced = is_own and node.decision.action is Action.REPLACE
        if is_newly_seen and can_change and (health is Health.MISSING or (is_replaced and node.decision.certain)):
            self.findings.append(Finding(copy.key, copy.path, health, seen.detail))
        elif is_own and is_newly_seen and not is_replaced:
            message = f"{copy.path} is {health}: {seen.detail}"
            self.shortfalls.append(Problem(message, hint=_HINTS[health], path=copy.path))
        elif not is_own and not (can_change and seen.restorable):
            message = f"{node.path} needs {copy.path}, which is {health}: {seen.detail}"
            hint = "Bring that back, or stop using it." if copy.external else _HINTS[health]
            self.shortfalls.append(Problem(message, hint=hint, path=node.path))


def _is_in_the_cloud(copy: Copy) -> bool:
    return bool(copy.ready and copy.id and kind_of(copy).service)
