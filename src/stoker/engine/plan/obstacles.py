"""Asks the cloud what is in the way of a plan's writes and deletes, and finds the copies that hold it."""

from collections.abc import Awaitable, Mapping, Sequence
from types import MappingProxyType

from msgspec import Struct

from stoker.cloud import CloudError, NotFound, Unanswered
from stoker.engine.converge.tree import DecidedNode, Node, Tree, is_decided
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.state.options import Adopt
from stoker.engine.state.type_context import CopyContext
from stoker.model.changes import Action
from stoker.model.errors import Problem
from stoker.model.lazy import lazy
from stoker.model.records import Copy, Health
from stoker.model.values import Value, assume_unchanged
from stoker.model.waiting import all_of
from stoker.resources.base import Properties, StepFailed
from stoker.resources.registry import kind_of
from stoker.resources.roles import Claims, Obstacle


class Held(Struct, frozen=True):
    """An obstacle, with the copy that can get it out of the way."""

    obstacle: Obstacle
    holder: Copy | None
    """None if it is not this tree's."""
    claim: str = ""
    """What the holder can hand over. If this is empty, the holder itself must go."""


def worst_case(node: DecidedNode) -> Properties:
    """The wanted properties. For a claim that is not known yet, the worst case is that it stays the same."""
    if node.recorded and not node.wanted.opaque:
        assumed: Properties = assume_unchanged(node.wanted.properties, node.recorded.copy.properties)
        return assumed
    return node.wanted.properties


def gives_up(node: Node | None, copy: Copy, claim: str) -> bool:
    """Whether the copy's own update lets go of the claim."""
    if not is_decided(node):
        return False
    was, will_be = (node.kind.claims(it.properties) for it in (copy, node.wanted))
    return node.decision.action is Action.UPDATE and claim in (*was, *copy.seeking) and claim not in will_be


def by_holder(found: Mapping[str, Sequence[Held]]) -> Mapping[str, tuple[tuple[str, str], ...]]:
    """As a plan keeps them: each holder's key, with its claim."""
    held = {key: dict.fromkeys((it.holder.key, it.claim) for it in each if it.holder) for key, each in found.items()}
    return MappingProxyType({key: tuple(pairs) for key, pairs in held.items()})


class Obstacles:
    """It asks only for the types that have something to say, and for all steps at once, which share list calls."""

    def __init__(self, tree: Tree, old: OldCopies) -> None:
        self._tree = tree
        self._ledger = tree.ledger
        self._old = old
        self.unanswered: list[Problem] = []
        """The steps of which it is not known what is in their way, since the cloud gave no answer."""
        self.forbidden: list[Problem] = []
        """Likewise where the cloud refused to tell, which asking again would not change."""

    async def of_writes(self) -> Mapping[str, Sequence[Held]]:
        """By path. In a first create, nothing of the tree can be in the way."""
        if not self._ledger.copies or isinstance(self._tree.options.mode, Adopt):
            return {}
        nodes = [it for it in self._tree.changing() if _asks(it)]
        found = await all_of([self._of_write(node) for node in nodes])
        return {node.path: held for node, held in zip(nodes, found, strict=True) if held}

    async def of_deletes(self, doomed: Sequence[Copy]) -> Mapping[str, Sequence[Held]]:
        """By key."""
        old = self._old
        asking = (it for it in doomed if it.id and type(kind_of(it)).blocks_delete is not Claims.blocks_delete)
        copies = [it for it in asking if old.health(it) is not Health.MISSING and not old.is_retained(it)]
        found = await all_of([self._held(it, kind_of(it).blocks_delete(self._context(it))) for it in copies])
        return {copy.key: held for copy, held in zip(copies, found, strict=True) if held}

    async def _of_write(self, node: DecidedNode) -> list[Held]:
        kind, wanted = node.kind, node.wanted.properties
        if (copy := node.copy) and copy.ready:
            changed = {*node.decision.changed, *(name for it in copy.lent for name in kind.holding_properties(it))}
        else:
            copy = node.stand_in()
            # An id that is sure to be new stays unknown: the old object's neighbours are not in the new one's way.
            wanted = {**worst_case(node), **{name: it for name, it in wanted.items() if getattr(it, "differs", False)}}
            changed = set(wanted)
        return await self._held(copy, kind.blocks_write(self._context(copy), wanted, changed, node.peers))

    async def _held(self, blocked: Copy, asking: Awaitable[Sequence[Obstacle]]) -> list[Held]:
        try:
            found = [self._with_holder(obstacle, blocked) for obstacle in await asking]
        except (StepFailed, NotFound):  # An object that the step needs is gone, which the plan reports by itself.
            return []
        except CloudError as error:
            problem = Problem(f"{blocked.path}: cannot tell what is in its way: {error}", path=blocked.path)
            (self.unanswered if isinstance(error, Unanswered) else self.forbidden).append(problem)
            return []
        return [it for it in found if not it.holder or it.holder.key != blocked.key]

    def _with_holder(self, obstacle: Obstacle, blocked: Copy) -> Held:
        if holders := [
            (copy, claim) for claim in obstacle.claims for copy in self._ledger.claimants(claim, blocked.site)
        ]:
            # If two ask for the same link, the one that stays must let go, so that it takes the link back.
            doomed = self._old.doomed
            copy, claim = min(
                holders, key=lambda it: (it[1] in it[0].lent, it[0].key == blocked.key, it[0].key in doomed)
            )
            return Held(obstacle, copy, claim if self._old.can_hand_over(copy, claim) else "")
        ledger = self._ledger
        ids = (*obstacle.known_as, obstacle.id)
        known = (ledger.with_id(it, blocked.site) for it in ids)
        copies = [*known, ledger.copies.get(obstacle.token), *map(self._unanswered_links.get, ids)]
        holder = next((copy for copy in copies if copy and not copy.external), None)
        if holder is None or not (holder.id == obstacle.id or holder.key in ledger.intents):
            return Held(obstacle, holder)
        # Its record lacks a claim that it was given by hand, or by a step that did not complete.
        return Held(obstacle, holder, next((it for it in obstacle.claims if self._old.can_hand_over(holder, it)), ""))

    @lazy
    def _unanswered_links(self) -> Mapping[Value, Copy]:
        """By the id that each would have. A link, such as a router's interface, cannot carry a token."""
        copies = self._ledger.unanswered_creates()
        return {kind_of(it).foresee_reference(it.properties): it for it in copies if kind_of(it).attachment}

    def _context(self, copy: Copy) -> CopyContext:
        return CopyContext(self._tree.world, self._ledger, copy, self._old.outlives_cleanup, doomed=self._old.doomed)


def _asks(node: DecidedNode) -> bool:
    """A create that is only resumed would find its own object in the way."""
    is_resumed = node.copy is not None and not node.copy.ready
    is_known = not (node.open or node.wanted.opaque) and node.wanted.external_id is None
    return type(node.kind).blocks_write is not Claims.blocks_write and is_known and not is_resumed
