"""What becomes of the copies that a walk leaves behind. A plan and its apply both go by these rules."""

from collections.abc import Iterator, Mapping, Set

from stoker.engine.converge.rollback_rules import is_own
from stoker.engine.converge.tree import DecidedNode
from stoker.engine.graph.cycles import reachable
from stoker.engine.plan.execution_plan import Removals
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.engine.state.type_context import CopyContext
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.sites import Site
from stoker.model.values import Value
from stoker.resources.copies import parents_of
from stoker.resources.registry import holds_data, is_holder, kind_of
from stoker.resources.roles import Part


class OldCopies:
    def __init__(self, ledger: Ledger, planned: Removals) -> None:
        self._ledger = ledger
        self.planned = planned
        self.doomed = planned.doomed
        """An apply replaces this at its clean-up, when it knows which copies were really chosen."""
        self.observed: dict[str, Health] = {}
        """By key: what an apply has seen since the plan."""

    def going_by_path(self) -> dict[str, list[Copy]]:
        """The doomed copies that this plan deletes or puts aside, oldest first."""
        going: dict[str, list[Copy]] = {}
        for key, copy in self._ledger.copies.items():
            if key in self.doomed and key not in self.planned.left and key not in self.planned.expired:
                going.setdefault(copy.path, []).append(copy)
        return going

    def health(self, copy: Copy) -> Health:
        return self.observed.get(copy.key) or self.planned.health.get(copy.key, Health.HEALTHY)

    def policy(self, copy: Copy) -> str:
        return self.planned.policies.get(copy.key, copy.policy)

    def is_unusable(self, copy: Copy) -> bool:
        """It is missing or was never completed, so it can be deleted at once without loss."""
        return self.health(copy) is Health.MISSING or not (copy.ready or is_holder(copy))

    def is_retained(self, copy: Copy) -> bool:
        """Whether its object outlives the operation. One that was never completed is of no use to anybody."""
        planned = self.planned
        if copy.key in planned.left or copy.key in planned.keeping:
            return True
        is_external = copy.external or (copy.id, kind_of(copy).attachment, copy.site.place) in planned.external_ids
        if is_external or planned.abandons(copy.path):
            return True
        going = [copy, *[holder for holder in self._ledger.holders(copy) if holder.key in self.doomed]]
        return copy.ready and "Retain" in [self.policy(it) for it in going]

    def is_lost(self, copy: Copy) -> bool:
        """Whether deleting it takes away something that works."""
        return not self.is_unusable(copy) and not self.is_retained(copy)

    def loss(self, copy: Copy) -> Disruption:
        if copy.key in self.planned.expired:
            return Disruption.NONE
        if copy.key in self.planned.keeping:  # It is only put off.
            return kind_of(copy).loss_of(copy)
        if copy.key in self.planned.with_side_loss or self.taken_along_by(copy) is not None:
            return Disruption.DATA_LOSS
        return kind_of(copy).loss_of(copy) if self.is_lost(copy) or self._may_hold_data(copy) else Disruption.NONE

    def taken_along_by(self, copy: Copy) -> str | None:
        """The path whose delete takes the copy's object along, unless that is a mere attachment."""
        return None if kind_of(copy).attachment else self.planned.taken_along.get(copy.id or "")

    def lost_parent(self, copy: Copy) -> Copy | None:
        """An object that the plan deletes, and without which this copy cannot exist."""
        needed = {it for it in parents_of(copy) if not self.planned.lets_go(copy.key, it)}
        going = (it for it in self._ledger.used_by(copy) if it.key in self.doomed and it.id in needed)
        return next(filter(self.is_lost, going), None)

    async def foreign_parts(self, context: CopyContext, options: Options) -> list[Part]:
        """What a delete takes along though it was meant to stay: retained, kept, or not recorded in this stack."""
        ledger = self._ledger

        def was_to_stay(part: Part) -> bool:
            copy = context.peer(part.id) or context.peer(part.within)
            if copy is None:
                tombstone = ledger.tombstones.get(part.token)  # It may remain after the part was released.
                is_twin = part.token in ledger.copies or (tombstone is not None and tombstone.copy.id != part.id)
                return not is_twin
            if copy.key not in self.doomed:
                return not self.planned.lets_go(copy.key, context.id)
            return self.is_retained(copy) and not (options.rolling_back and is_own(options, copy))

        return list(filter(was_to_stay, await kind_of(context.copy).find_parts(context)))

    def _may_hold_data(self, copy: Copy) -> bool:
        """Its create was cut short, but did not fail in the cloud, so the object may have been put to use."""
        is_sound = not copy.ready and copy.id and self.health(copy) not in (Health.MISSING, Health.BROKEN)
        return bool(is_sound and kind_of(copy).service and holds_data(copy) and not self.is_retained(copy))

    def claim_holders(self, node: DecidedNode, properties: Mapping[str, Value]) -> Iterator[tuple[Copy, str]]:
        """The other copies that hold, or may still hold, a claim that the node is about to take."""
        own = node.copy
        held = set(node.kind.holdings(own)).difference(own.lent) if own and own.ready else set()
        for claim in dict.fromkeys(node.kind.claims(properties)):
            if claim not in held:
                yield from ((it, claim) for it in self._ledger.claimants(claim, node.site) if it.key != node.key)

    def can_hand_over(self, copy: Copy, claim: str) -> bool:
        return not self.is_unusable(copy) and kind_of(copy).can_hand_over(copy, claim, self.health(copy))

    def claims_on(self, copy: Copy) -> Iterator[tuple[Copy, str]]:
        """The copies that hold this object as a claim and can give it up, as a server can a port."""
        for user in () if self.is_unusable(copy) else self._ledger.users_of(copy):
            claims = (claim for claim in kind_of(user).holdings(user) if claim.partition(":")[2] == copy.id)
            yield from ((user, claim) for claim in claims if self.can_hand_over(user, claim))
        yield from ((holder, claim) for holder, claim in self.blockers(copy) if claim)

    def blockers(self, copy: Copy) -> list[tuple[Copy, str]]:
        """The copies that the plan found in the way of its delete and that are still there, each with its claim."""
        copies = self._ledger.copies
        return [(copies[key], claim) for key, claim in self.planned.before_delete.get(copy.key, ()) if key in copies]

    def with_dependants(self, copy: Copy) -> list[Copy]:
        """The copy, its contents, and the doomed copies that must be deleted before the cloud will delete it."""
        return list(reachable([copy], self._dependants, lambda it: it.key))

    def outlives_cleanup(self, physical_id: str, site: Site, going: Set[str] | None = None) -> bool:
        """Whether the object is still there or in use afterwards. `going` limits the clean-up to some copies."""
        doomed = self.doomed if going is None else going
        if (physical_id, False, site.place) in self.planned.external_ids:
            return True
        users = self._ledger.users(physical_id, site)
        return self._stays(doomed, physical_id, site) or any(it.key not in doomed for it in users)

    def outlives(self, going_first: Set[str], physical_id: str, site: Site) -> bool:
        """Likewise for an early delete. Any other old copy may yet be reused, or be restored by a rollback."""
        return self._stays(going_first, physical_id, site) or not self._ledger.with_id(physical_id, site)

    def _stays(self, going: Set[str], physical_id: str, site: Site) -> bool:
        return any(it.key not in going or self.is_retained(it) for it in self._ledger.all_with_id(physical_id, site))

    def _dependants(self, copy: Copy) -> list[Copy]:
        if is_holder(copy):
            return self._ledger.contents(copy)
        # Users do not block the delete of an object that is gone, or that they know only by name, like a key pair.
        binding = self.health(copy) is not Health.MISSING and copy.id != copy.properties.get("name")
        users = [user for user in self._ledger.users_of(copy) if binding or kind_of(user).attachment]
        if binding and kind_of(copy).pinned:
            users += self._ledger.waiters(copy.path)
        users += [holder for holder, claim in self.blockers(copy) if not claim]
        return [user for user in users if user.key in self.doomed]
