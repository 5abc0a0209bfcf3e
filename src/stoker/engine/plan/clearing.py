"""Plans how each obstacle gets out of the way: its copy lets go, goes first or is replaced, or the plan is refused."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Set

from msgspec import Struct

from stoker.engine.converge.decide import Displaced
from stoker.engine.converge.tree import Tree, is_decided
from stoker.engine.plan.obstacles import Held, gives_up
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.state.terms import fact_term
from stoker.model.errors import Problem
from stoker.model.lazy import lazy
from stoker.model.records import Copy
from stoker.model.sites import Site
from stoker.resources.registry import kind_of
from stoker.resources.roles import Obstacle

_SERVICES_WITHOUT_HIDDEN_PORTS = ("network", "compute", "block-storage", None)
"""They make no port, or only ports that show which resource they are for."""


class _Blocked(Struct, frozen=True):
    """The write or the delete that an obstacle is in the way of."""

    path: str
    deleted: Copy | None
    """None for a write."""
    step: str | None
    """The path whose step needs the way free. None if only the final clean-up does."""


class Clearing:
    def __init__(
        self, tree: Tree, old: OldCopies, first: Mapping[str, str], delete_first: Callable[[Copy, str, str], None]
    ) -> None:
        """`delete_first` takes a copy, a reason and the path of the step that needs it gone. It adds to `first`."""
        self._tree = tree
        self._ledger = tree.ledger
        self._old = old
        self._first = first
        self._delete_first = delete_first
        self.displaced: dict[str, Displaced] = {}
        """By key: the copies that the walk has kept, and that must make way. It takes another walk to plan that."""
        self.waits: list[tuple[str, str]] = []
        """Pairs of a path that makes way, and the path of the step after which it can go back."""
        self.letting_go: list[tuple[Copy, str]] = []
        """The doomed copies that hand over a claim, each with the reason."""
        self.stuck: list[Problem] = []
        """The obstacles that this tree can do nothing about."""
        self.warnings: list[Problem] = []

    def clear(
        self, of_writes: Mapping[str, Sequence[Held]], of_deletes: Mapping[str, Sequence[Held]], taken_over: Set[str]
    ) -> None:
        """`taken_over` has the keys of the links that live on in their successors, unless they go first."""
        for path, found in of_writes.items():
            for held in found:
                self._clear(held, _Blocked(path, None, path))
        waiting = dict(of_deletes)
        while keys := [key for key in waiting if key in self._first]:  # For one to go first, others may have to.
            for key in keys:
                self._clear_delete(key, waiting.pop(key), self._first[key])
        for key, found in waiting.items():
            self._clear_delete(key, () if key in taken_over else found, None)

    def _clear_delete(self, key: str, found: Sequence[Held], step: str | None) -> None:
        deleted = self._ledger.copies[key]
        for held in found:
            self._clear(held, _Blocked(deleted.path, deleted, step))

    def _clear(self, held: Held, blocked: _Blocked) -> None:
        holder, old, step = held.holder, self._old, blocked.step
        if holder is None:
            self._report_stranger(held.obstacle, blocked)
            return
        if holder.is_aside and holder.key in old.doomed and (step is None or not held.claim):
            if step is not None:  # If not, the object that it blocks is kept too.
                self._delete_first(holder, f"{blocked.path} needs {held.obstacle} gone", step)
            return
        if holder.key in old.doomed and not held.claim and old.is_retained(holder):
            self._give_up(held, blocked, f"Its deletion_policy keeps it. Set that to Delete, or keep {blocked.path}.")
            return
        whose = f"the delete of {blocked.path}" if blocked.deleted else blocked.path
        why = held.obstacle.why or f"its {held.obstacle.noun} is in the way of {whose}"
        if step is not None and step != holder.path and holder.path in self._tree.nodes:
            self.waits.append((holder.path, step))
        if holder.key not in old.doomed:
            if not self._leaves_in_time(holder, held, blocked):
                self._displace(holder, held, blocked, why)
        elif step is not None and held.claim:
            self.letting_go.append((holder, why))
        elif step is not None:
            self._delete_first(holder, why, step)

    def _leaves_in_time(self, holder: Copy, held: Held, blocked: _Blocked) -> bool:
        """Whether the holder's own update takes it out of the way before the clean-up."""
        node, deleted = self._tree.nodes.get(holder.path), blocked.deleted
        if blocked.step is not None or deleted is None or not is_decided(node) or node.frozen:
            return False
        dropped = set(holder.uses).difference(node.wanted.uses)
        dropped |= {above for it in self._ledger.used_by(holder) if it.id in dropped for above in it.uses}
        is_resumed = holder.key in self._ledger.intents and not held.claim  # Its record may not show all that it has.
        return is_resumed or gives_up(node, holder, held.claim) or not dropped.isdisjoint((deleted.id, *deleted.uses))

    def _displace(self, holder: Copy, held: Held, blocked: _Blocked, why: str) -> None:
        node, earlier = self._tree.nodes.get(holder.path), self._tree.hints.displaced.get(holder.key)
        obstacle, claim = held.obstacle, held.claim
        has_somewhere_to_go = obstacle.needs is None or self._is_provided(obstacle.needs, holder.site)
        can_make_way = (claim or obstacle.replaceable or not holder.ready) and has_somewhere_to_go
        # One that was to be replaced, and still stays, is spared by a rollback.
        if not is_decided(node) or node.frozen or not can_make_way or (earlier and earlier.is_replaced):
            hint = f"Or remove {holder.path} too, or mark it to be replaced, which deletes it with any data."
            self._give_up(held, blocked, f"Move that out of the way first. {hint}")
        elif not (earlier and claim):
            self.displaced[holder.key] = Displaced(why, not claim, node.kind.holding_properties(claim))

    def _give_up(self, held: Held, blocked: _Blocked, hint: str) -> None:
        if held.holder and held.obstacle.refuses:
            who = "its old copy" if held.holder.path == blocked.path else held.holder.path
            message = f"{blocked.path}: {who} is in the way, with {held.obstacle}"
            self.stuck.append(Problem(message, hint=hint, path=blocked.path))

    def _report_stranger(self, obstacle: Obstacle, blocked: _Blocked) -> None:
        if obstacle.if_left:
            self.warnings.append(Problem(f"{blocked.path}: {obstacle} {obstacle.if_left}"))
        elif obstacle.refuses and (maker := self._possible_maker(obstacle, blocked)):
            message = f"{blocked.path}: {obstacle} is in the way, unless it belongs to {maker.path} and goes with that"
            self.warnings.append(Problem(message))
        elif obstacle.refuses:
            hint = "Remove that first, or have it moved."
            self.stuck.append(Problem(f"{blocked.path}: {obstacle} is in the way", hint=hint, path=blocked.path))

    def _possible_maker(self, obstacle: Obstacle, blocked: _Blocked) -> Copy | None:
        """An unanswered create, or a service such as Octavia, may have made objects that no record shows."""
        ledger = self._ledger
        makers = [*self._unanswered_creates, *(() if obstacle.is_unused else self._doomed_with_hidden_ports)]
        node = self._tree.nodes.get(blocked.path)
        subject = blocked.deleted or (node.wanted if node else None)
        near = {*(subject.uses if subject else ()), *([blocked.deleted.id] if blocked.deleted else ())}

        def reach(copy: Copy) -> set[str]:
            return {*copy.uses, *(above for it in ledger.used_by(copy) for above in it.uses)}

        return next((it for it in makers if it.path == blocked.path or not near.isdisjoint(reach(it))), None)

    def _is_provided(self, fact: Hashable, site: Site) -> bool:
        tree = self._tree
        if (is_provided := (site.place, fact) in self._provided_facts) or not tree.hints.on_demand:
            return is_provided
        unvisited = (it for it in self._ledger.with_terms({fact_term(fact)}) if it.path not in tree.nodes)
        return any(it.site.place == site.place and tree.stays(it) for it in unvisited)

    @lazy
    def _provided_facts(self) -> Set[Hashable]:
        nodes = self._tree.decided()
        return {(it.site.place, fact) for it in nodes for fact in it.kind.provides(it.wanted.properties, it.peers)}

    @lazy
    def _unanswered_creates(self) -> list[Copy]:
        return [*self._ledger.unanswered_creates(), *(it.copy for it in self._ledger.tombstones.values())]

    @lazy
    def _doomed_with_hidden_ports(self) -> list[Copy]:
        doomed = (self._ledger.copies[key] for key in sorted(self._old.doomed))
        return [it for it in doomed if kind_of(it).service not in _SERVICES_WITHOUT_HIDDEN_PORTS]
