"""Gets old copies out of the way during an apply, and undoes that if their successor fails."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import partial
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.apply.cloud_writes import CloudWrites
from stoker.engine.apply.delete_order import DeleteOrder
from stoker.engine.apply.hooks import Hooks
from stoker.engine.converge.tree import DecidedNode, Node, Tree
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.state.errors import PLAN_AGAIN, StepAborted
from stoker.engine.state.observe import observe
from stoker.engine.state.type_context import IsKept
from stoker.model.changes import Action, Order
from stoker.model.errors import Failure, Stop
from stoker.model.ids import new_key
from stoker.model.paths import lineage
from stoker.model.records import Copy, Health, Intent, Kept, Verb
from stoker.model.values import identical, map_leaves, union
from stoker.resources.copies import can_turn_up
from stoker.resources.holder_notes import data_with
from stoker.resources.registry import holds_data, is_holder, kind_of


class _Taken(Struct):
    """What was handed over or deleted to make way for one new copy."""

    claims: list[tuple[str, str]] = []
    deleted: list[Copy] = []


class Replacement:
    def __init__(self, tree: Tree, plan: ExecutionPlan, old: OldCopies, writes: CloudWrites, hooks: Hooks) -> None:
        self._tree = tree
        self._plan = plan
        self._writes = writes
        self._hooks = hooks
        self._ledger = tree.ledger
        self._old = old
        self._cleanup = DeleteOrder(tree.ledger, old)
        self._taken: defaultdict[Node, _Taken] = defaultdict(_Taken)
        self._freed: set[str] = set()
        self._missing: set[str] = set()
        """The keys of the missing copies, which stay on record until their successor is complete."""
        self._doomed = old.going_by_path()
        self._began = tree.world.clock.now()

    async def make_way(self, node: DecidedNode, *, held: bool) -> None:
        """Frees the claims that the node needs. With `held`, a delete that the plan did not show stops the step."""
        if node.recorded:
            self._old.observed[node.recorded.copy.key] = node.recorded.seen.health
        going = [copy for copy in node.copies if copy.key != node.key and self._old.is_unusable(copy)]
        if node.is_new:
            going += [copy for copy in self.old_copies(node.path) if copy.key in self._plan.removals.first]
        copies = self._ledger.copies
        in_the_way = [
            (copies[key], claim) for key, claim in self._plan.removals.before_write.get(node.path, ()) if key in copies
        ]
        await self._delete_first(node, [*going, *(holder for holder, claim in in_the_way if not claim)])
        for holder, claim in in_the_way:
            if claim and await self._let_go(holder.key, claim):
                self._taken[node].claims.append((holder.key, claim))
        for claimant, claim in list(self._old.claim_holders(node, node.wanted.properties)):
            if claimant.key in self._ledger.copies:
                await self._take(node, claimant, claim, held=held)

    async def forget_missing(self, node: Node) -> None:
        """Forgets a missing object once its successor is complete. If it has come back, deletes the successor."""
        ledger, new = self._ledger, node.copy
        assert new
        for old in ledger.copies_of(new.stack, new.name) if self._missing else ():
            if old.key not in self._missing:
                continue
            seen = await observe(self._tree.world, ledger, old)
            if seen.is_gone or seen.health is Health.UNKNOWN:
                ledger.forget(old.key)
                continue
            self._tree.chosen.discard(new.key)
            await self._writes.delete(new.key, lambda it, _: it != new.id, "the missing object has turned up")
            message = "stopped: it was missing, and has turned up again"
            raise StepAborted(Failure(node.path, message, "Apply or heal again, which takes it back."))

    async def delete_dropped_first(self) -> None:
        """Applies `--delete-first` to removed resources, which have no step of their own in the walk."""
        plan, ledger = self._plan, self._ledger
        dropped = [
            copy
            for path, copies in self._doomed.items()
            if self._tree.options.deletes_first(path) and plan.changes[path].action is Action.DELETE
            for copy in copies
            if plan.changes[path].certain and self._old.doomed.isdisjoint(it.key for it in ledger.holders(copy))
        ]
        # Record the group's new members first. Afterwards it could not tell which member was chosen for removal.
        for holder in {holder.key: holder for copy in dropped for holder in ledger.holders(copy)}.values():
            ledger.amend(holder.key, data=data_with(holder, child=plan.children[holder.key]))
        await self._delete_first(None, dropped)

    async def clean_up(self, is_stopped: Callable[[], bool], on_rollback_point: Callable[[], None]) -> list[Failure]:
        """Deletes every copy that no resource has chosen. Calls back after each delete that no rollback could undo."""

        async def remove(key: str) -> None:
            copy = self._ledger.copies[key]
            if is_stopped():
                raise StepAborted(Stop.OPERATION_ENDING.at(copy.path))
            try:
                await self._remove(self._old.outlives_cleanup, "", key)
            finally:
                may_be_gone = self._ledger.is_being_deleted(copy) and holds_data(copy)
                if copy.ready and (may_be_gone or key not in self._ledger.copies):
                    on_rollback_point()

        # An expired copy is here only if its delete failed.
        staying = self._plan.removals.left | self._plan.removals.expired
        going = [copy for copy in self._tree.unchosen() if copy.key not in staying]
        self._old.doomed = frozenset(copy.key for copy in going)
        return await self._cleanup.delete(going, remove)

    async def delete_early(self, members: Sequence[Sequence[Copy]]) -> None:
        """Deletes each member's old copies before the clean-up, unless something else still uses one of them."""
        going = {copy.key: copy for old in members if not self._are_held(old) for copy in old}
        kept = partial(self._old.outlives_cleanup, going=going.keys())
        if failures := await self._cleanup.delete(list(going.values()), partial(self._remove, kept, "")):
            raise StepAborted(failures[0])
        self._note_freed(going.values())

    def old_copies(self, path: str) -> list[Copy]:
        """The doomed copies at this path that are still there."""
        return [copy for copy in self._doomed.get(path, ()) if copy.key in self._ledger.copies]

    def old_of_same_type(self, node: DecidedNode) -> Iterator[Copy]:
        """The old copies of the node's type, its own first: what may hold the last of a quota."""
        copies = (copy for path in chain([node.path], self._doomed) for copy in self.old_copies(path))
        return (copy for copy in copies if copy.kind == node.kind.name and self._old.is_lost(copy))

    async def free_host(self, node: DecidedNode) -> bool:
        """For a server that finds no host: deletes an old one, if the plan allows that. It cannot be undone."""
        pool = node.kind.host_pool(node.wanted.properties)
        # If its own old copy is gone, a sibling has taken that host, so the sibling's old copy is deleted instead.
        for copy in self.old_of_same_type(node):
            given_up = self._plan.changes[copy.path].order is Order.DELETE_FIRST_IF_FULL
            if given_up and node.kind.host_pool(copy.properties) == pool:
                await self._delete_first(None, [copy])
                return True
        return False

    def has_freed_host(self, node: DecidedNode) -> bool:
        """Whether a server that competed with the node's for a host has gone."""
        pool = node.kind.host_pool(node.wanted.properties)
        return pool is not None and str(pool) in self._freed

    async def undo(self, failures: Sequence[Failure]) -> list[Failure]:
        """Gives back what was taken for each new copy that failed. Returns what went wrong with that."""
        failed = {path for failure in failures for path in lineage(failure.path)}
        problems = []
        for node, taken in sorted(self._taken.items(), key=lambda item: -len(item[0].path)):
            if node.path in failed and node.is_new and (copy := node.copy):
                try:
                    await self._give_back(copy, taken)
                except StepAborted as aborted:
                    problems.append(replace(aborted.failure, message=f"not restored: {aborted.failure.message}"))
        return problems

    def _are_held(self, copies: Sequence[Copy]) -> bool:
        keys = {copy.key for copy in copies}
        holding = (it for copy in copies for it in (*self._ledger.users_of(copy), *self._old.with_dependants(copy)))
        return any(it.key not in keys for it in holding)

    def _note_freed(self, copies: Iterable[Copy]) -> None:
        self._freed |= {str(kind_of(copy).host_pool(copy.properties)) for copy in copies if copy.ready}

    async def _let_go(self, key: str, claim: str) -> bool:
        """Has a copy hand over a claim that is in the way. It does not if its own step, which comes after, is done."""
        if (holder := self._ledger.copies.get(key)) is None:
            return False
        displaced, node = self._tree.hints.displaced.get(key), self._tree.nodes.get(holder.path)
        if displaced and node and node.done:
            return False
        if displaced and displaced.rewrites and key not in self._ledger.intents:  # For a plan after a crash.
            self._ledger.put(Intent(key, Verb.UPDATE, displaced.rewrites, displaced.why))
        with self._writes.explained(holder):
            await self._writes.hand_over(key, claim)
        return claim not in holder.lent

    async def _take(self, node: Node, claimant: Copy, claim: str, *, held: bool) -> None:
        planned = self._plan.removals
        is_old = claimant.key in self._old.doomed or claimant.path == node.path
        going = is_old and claimant.key not in self._tree.chosen
        if not going and (claimant.key, claim) not in planned.yields:
            return  # Both want the claim, so the cloud decides whether they can share it.
        if self._old.can_hand_over(claimant, claim) and not (going and claimant.key in planned.first):
            with self._writes.explained(claimant):
                await self._writes.hand_over(claimant.key, claim)
            if claim not in claimant.lent:  # Otherwise it had passed to a later copy before.
                self._taken[node].claims.append((claimant.key, claim))
        elif going:
            if held and claimant.key not in planned.first and not self._old.is_unusable(claimant):
                message = f"stopped: {claimant.path} would have to be deleted first, which the plan did not say"
                raise StepAborted(Failure(node.path, message, PLAN_AGAIN))
            ends = self._ledger.used_by(claimant) if kind_of(claimant).attachment else []
            await self._delete_first(node, [claimant, *(end for end in ends if end.key in planned.first)])

    async def _delete_first(self, node: Node | None, copies: Sequence[Copy]) -> None:
        if not copies:
            return
        ledger, old = self._ledger, self._old
        found = (it for copy in copies for it in old.with_dependants(copy))
        going = {it.key: it for it in found if it.key in ledger.copies and it.key not in self._tree.chosen}
        lost = [copy for copy in going.values() if old.is_lost(copy)]
        kept = partial(old.outlives, going.keys())

        async def remove(key: str) -> None:
            copy = ledger.copies[key]
            for user, claim in list(old.claims_on(copy)):
                await self._let_go(user.key, claim)
            gone = copy.id is None or old.health(copy) is Health.MISSING
            ends = ledger.used_by(copy) if kind_of(copy).attachment else ()
            if gone and any(self._awaits_successor(end, going.keys()) for end in ends):
                return  # Its record is needed again if the missing object that it attaches comes back.
            if self._awaits_successor(copy, going.keys()):
                if key not in self._missing and not old.is_retained(copy):
                    await self._writes.delete_remains(key, kept)
                self._missing.add(key)
            elif gone and node and copy.path == node.path and not old.is_retained(copy):
                await self._writes.delete_remains(key, kept)
                ledger.forget(key)
            else:
                await self._remove(kept, "delete first" if copy.ready else "its create did not complete", key)

        failures = await self._cleanup.delete(list(going.values()), remove)
        self._note_freed(going.values())
        if node:
            self._taken[node].deleted += [copy for copy in lost if copy.key not in ledger.copies]
        if failures:
            raise StepAborted(failures[0])

    def _awaits_successor(self, lost: Copy, going: Set[str]) -> bool:
        if self._old.health(lost) is not Health.MISSING or lost.key in self._tree.chosen:
            return False
        change, node = self._plan.changes.get(lost.path), self._tree.nodes.get(lost.path)
        is_remade = change is not None and change.action is not Action.DELETE and not (node and node.done)
        has_a_stack = going.isdisjoint(holder.key for holder in self._ledger.holders(lost))
        return lost.current and is_remade and has_a_stack and can_turn_up(lost)

    async def _remove(self, is_kept: IsKept, reason: str, key: str) -> None:
        copy = self._ledger.copies[key]
        if key in self._plan.removals.left or key in self._plan.removals.expired:
            return
        if key in self._plan.removals.keeping:
            await self._put_aside(copy)
            return
        if self._old.is_retained(copy):
            self._writes.release(key)
            return
        for holder in reversed(list(self._ledger.holders(copy))):  # A holder's hook comes before its contents.
            if holder.key in self._old.doomed:
                await self._hooks.before_delete(holder)
        await self._hooks.before_delete(copy)
        self._keep_claims_on_broken(copy)
        self._leave_shared_claims(copy)
        self._ledger.amend(key, policy=self._old.policy(copy))
        await self._writes.delete(key, is_kept, reason)
        await self._hooks.after_delete(copy)

    async def _put_aside(self, copy: Copy) -> None:
        """Its time counts from the apply's start, which may be long after the plan."""
        ledger, seconds = self._ledger, self._tree.options.keep_old
        until = max(self._plan.removals.keeping[copy.key], 0 if seconds is None else self._began + seconds)
        is_unhealthy = ledger.is_marked(copy) or self._old.health(copy) is Health.BROKEN
        ledger.amend(copy.key, policy=self._old.policy(copy))
        epoch = copy.kept.epoch if copy.kept and self._tree.options.rolling_back else ledger.root.epoch
        await self._writes.put_aside(copy.key, Kept(until, epoch, is_unhealthy=is_unhealthy))

    def _leave_shared_claims(self, copy: Copy) -> None:
        """Two resources may ask for the same link. The delete of one must not undo that for the other."""
        kind = kind_of(copy)
        for claim in kind.holdings(copy) if kind.attachment else ():
            if any(it.ready and self._tree.stays(it) for it in self._ledger.claimants(claim, copy.site)):
                self._ledger.amend(copy.key, lent=union(self._ledger.copies[copy.key].lent, [claim]))

    def _keep_claims_on_broken(self, copy: Copy) -> None:
        """A broken object cannot let go of an attachment, and so holds its claims until it is deleted itself."""
        kind = kind_of(copy)
        for end in self._ledger.used_by(copy) if kind.attachment and not copy.lent else ():
            if end.key in self._old.doomed and self._old.health(end) is Health.BROKEN:
                self._ledger.amend(end.key, seeking=tuple(sorted({*end.seeking, *kind.holdings(copy)})))

    async def _give_back(self, failed: Copy, taken: _Taken) -> None:
        copies = self._ledger.copies
        claims = [(key, claim) for key, claim in taken.claims if key in copies and claim in copies[key].lent]
        # The same definition would only fail again.
        same = any(it.path == failed.path and identical(it.properties, failed.properties) for it in taken.deleted)
        deleted = [] if same else taken.deleted
        if claims or deleted:
            await self._delete_failed(failed)
        for key, claim in claims:
            with self._writes.explained(copies[key]):
                await self._writes.hand_back(key, claim)
        new_ids: dict[str, str] = {}
        for copy in _in_making_order(deleted):
            await self._recreate(copy, new_ids)

    async def _delete_failed(self, failed: Copy) -> None:
        """Deletes the failed copy's object. A leaf's record stays, to show what went wrong."""
        if is_holder(failed):
            self._tree.chosen -= {it.key for it in self._old.with_dependants(failed)}
            await self._delete_first(None, [failed])
            return
        await self._writes.delete_remains(failed.key)
        self._ledger.amend(failed.key, id=None, data={})
        self._ledger.clear(Intent, failed.key)

    async def _recreate(self, old: Copy, new_ids: dict[str, str]) -> None:
        kind = kind_of(old)
        if not kind.service:
            self._ledger.put(old)
            return
        copy = replace(
            old,
            key=new_key(self._tree.world.random),
            serial=self._ledger.next_serial(),
            id=None,
            ready=False,
            epoch=self._ledger.root.epoch,
            last_update=None,
            properties=map_leaves(old.properties, lambda it: new_ids.get(it, it) if isinstance(it, str) else it),
            uses=tuple(new_ids.get(used, used) for used in old.uses),
            attributes={},
            live={},
            data={},
            seeking=(),
            lent=(),
        )
        self._ledger.put(copy)
        await self._writes.create(copy.key)
        new_ids[str(old.id)] = str(self._ledger.copies[copy.key].id)


def _in_making_order(copies: Sequence[Copy]) -> list[Copy]:
    """Each after the objects that it uses, and otherwise as they were first made."""
    by_id = {copy.id: copy for copy in copies}
    ordered: dict[str, Copy] = {}
    visited: set[str] = set()

    def add(copy: Copy) -> None:
        if copy.key not in visited:
            visited.add(copy.key)
            for used in copy.uses:
                if used in by_id:
                    add(by_id[used])
            ordered[copy.key] = copy

    for copy in sorted(copies, key=lambda copy: copy.serial):
        add(copy)
    return list(ordered.values())
