"""Plans how each obstacle gets out of the way: its copy lets go, goes first or is replaced, or the plan is refused."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Set

from stoker.engine.converge.decide import Displaced
from stoker.engine.converge.tree import DecidedNode, Tree, is_decided
from stoker.engine.plan.obstacles import Held, gives_up
from stoker.engine.plan.old_copies import OldCopies
from stoker.model.errors import Problem
from stoker.model.lazy import lazy
from stoker.model.records import Copy
from stoker.resources.registry import kind_of

_TRACEABLE = ("network", "compute", "block-storage", None)
"""The services that make no port, or only ports that can be traced to their resources."""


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

    def clear(
        self, of_writes: Mapping[str, Sequence[Held]], of_deletes: Mapping[str, Sequence[Held]], taken_over: Set[str]
    ) -> None:
        """`taken_over` has the keys of the links that live on in their successors, unless they go first."""
        for path, found in of_writes.items():
            for held in found:
                self._clear(held, path, None, path)
        waiting = dict(of_deletes)
        while keys := [key for key in waiting if key in self._first]:  # For one to go first, others may have to.
            for key in keys:
                self._clear_delete(key, waiting.pop(key), self._first[key])
        for key, found in waiting.items():
            self._clear_delete(key, () if key in taken_over else found, None)

    def _clear_delete(self, key: str, found: Sequence[Held], step: str | None) -> None:
        deleted = self._ledger.copies[key]
        for held in found:
            self._clear(held, deleted.path, deleted, step)

    def _clear(self, held: Held, blocked: str, deleted: Copy | None, step: str | None) -> None:
        """`step` is the path whose step needs the way free. It is None if only the clean-up does."""
        holder, old = held.holder, self._old
        if holder is None or (holder.key in old.doomed and not held.claim and old.is_retained(holder)):
            self._give_up(held, blocked)
            return
        why = (
            held.obstacle.why
            or f"its {held.obstacle.noun} is in the way of {'the delete of ' * bool(deleted)}{blocked}"
        )
        if step is not None and step != holder.path and holder.path in self._tree.nodes:
            self.waits.append((holder.path, step))
        if holder.key not in old.doomed:
            node = self._tree.nodes.get(holder.path)
            if not (step is None and deleted and is_decided(node) and self._leaves_in_time(node, held, deleted)):
                self._displace(holder, held, blocked, why)
        elif step is not None and held.claim:
            self.letting_go.append((holder, why))
        elif step is not None:
            self._delete_first(holder, why, step)

    def _leaves_in_time(self, node: DecidedNode, held: Held, deleted: Copy) -> bool:
        """Whether the holder's own update takes it out of the way before the clean-up."""
        holder = held.holder
        assert holder
        dropped = set(holder.uses).difference(node.wanted.uses)
        dropped |= {above for it in self._ledger.used_by(holder) if it.id in dropped for above in it.uses}
        is_resumed = holder.key in self._ledger.intents and not held.claim  # Its record may not show all that it has.
        return is_resumed or gives_up(node, holder, held.claim) or not dropped.isdisjoint((deleted.id, *deleted.uses))

    def _displace(self, holder: Copy, held: Held, blocked: str, why: str) -> None:
        node, earlier = self._tree.nodes.get(holder.path), self._tree.hints.displaced.get(holder.key)
        obstacle, claim = held.obstacle, held.claim
        can_make_way = (claim or obstacle.replaceable) and (obstacle.needs is None or obstacle.needs in self._facts)
        # One that was to be replaced, and still stays, is spared by a rollback.
        if not is_decided(node) or node.frozen or not can_make_way or (earlier and earlier.is_replaced):
            self._give_up(held, blocked)
        elif not (earlier and claim):
            self.displaced[holder.key] = Displaced(why, not claim, node.kind.holding_properties(claim))

    def _give_up(self, held: Held, blocked: str) -> None:
        if holder := held.holder:
            hint = f"Remove {holder.path} too, or mark it to be replaced, which deletes it with any data."
            self.stuck.append(Problem(f"{blocked}: {holder.path} is in the way, with {held.obstacle}", hint=hint))
        elif not self._has_unrecorded_objects:
            hint = "Remove that first, or have it moved."
            self.stuck.append(Problem(f"{blocked}: {held.obstacle} is in the way", hint=hint))

    @lazy
    def _facts(self) -> Set[Hashable]:
        tree = self._tree
        return {fact for it in tree.decided() for fact in it.kind.provides(it.wanted.properties, tree.peers)}

    @lazy
    def _has_unrecorded_objects(self) -> bool:
        """An unfinished create, or a service such as Octavia, may have made objects that no record shows."""
        ledger = self._ledger
        users = (copy for key in self._old.doomed if (copy := ledger.copies[key]).uses)
        return bool(ledger.intents or ledger.tombstones) or any(kind_of(it).service not in _TRACEABLE for it in users)
