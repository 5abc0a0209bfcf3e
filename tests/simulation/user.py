"""The user of one stack, who sees each operation through and then holds Stoker to its promises."""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import count

from stoker.sandbox import SandboxError
from tests.partial_plans import compare_plans
from tests.simulation import harms, promises
from tests.simulation.broken import require
from tests.simulation.edits import edited
from tests.simulation.parts import HOLDERS
from tests.simulation.restraints import Colleague, Restraint
from tests.simulation.trees import Tree
from tests.simulation.wishes import Wishes
from tests.simulation.workers import dependencies_of


class Inapplicable(Exception):
    """The tree has nothing that a step could act on."""


class User:
    def __init__(self, scene, *doors):
        self.scene, self.random = scene, scene.random
        self.doors = {door.name: door for door in doors}
        self.door = doors[0]
        self.door.open(None)
        self.tree = Tree(count(1))
        self.wishes = None
        """As they were last found to hold."""
        self.marked, self.harmed = set(), {}
        self.restraint = Restraint(self)
        self.set_faults = lambda faults, **_: None
        self._seen = 0

    @property
    def is_colleague(self):
        return isinstance(self.restraint, Colleague)

    def turn_to(self, name="", *, is_settled=False):
        """To the door of this name, or to any. `is_settled` says that the stack's input is `tree`."""
        door = self.doors[name or self.random.choice(list(self.doors))]
        if door is not self.door:
            self.scene.occur("action", f"turn to the {door.name}", "on the same stack")
            self.door = door
            door.open(self.tree if is_settled else None)
        return door

    async def linger(self):
        """For about as long as a small operation takes."""
        await asyncio.sleep(self.random.expovariate(3))

    def open_to_change(self):
        """A colleague leaves the key pairs as they are, or neither user could make all the servers."""
        return [path for path, wish in self.wishes.items() if not (self.is_colleague and wish.kind == "keypair")]

    def edited(self, tree):
        """Likewise, a colleague's edit adds no key pair."""
        while True:
            new = edited(self.scene, tree)
            if not self.is_colleague or _key_pairs(new) <= _key_pairs(tree):
                return new

    async def attempt(self, operation, *, crashes_only=False, is_one_plan=False):
        """Awaits the outcome amid faults. Returns it, and whether they or the restraint could have failed it."""
        sent = self.scene.network.sent
        with self.scene.operation() as faults:
            self.set_faults(faults, crashes_only=crashes_only)
            outcome = await operation
        self.scene.tell(f"outcome: {outcome.failure or 'complete'}")
        require("a fault in" not in outcome.failure, outcome.failure)
        kind = "rolled back" if outcome.rolled_back else "failed" if outcome.failure else "complete"
        is_refused = self.restraint.has_refused(outcome)
        self.scene.occur("outcome", "refused" if is_refused else kind)
        if is_refused and is_one_plan and not faults.have_struck:
            require(self.scene.network.sent == sent, f"it was refused only after it had written: {outcome.failure}")
        # Going back cannot make a subnet again while the one that was retained still has its range.
        is_blocked = any(f"overlaps with subnet {it.id}" in outcome.failure for it in self.scene.oracle.let_go())
        await self._compare_plans()
        return outcome, faults.may_fail or is_refused or is_blocked

    async def _compare_plans(self):
        """On whatever an operation has left, once the cloud and the server are quiet."""
        scene, root = self.scene, self.door.root
        if root and scene.network.quiet_at <= scene.timeline.elapsed and not scene.store.requested_revisions():
            new_world = partial(dependencies_of(scene, scene.outside).world, authority="")
            if found := await compare_plans(scene.store, root, new_world, self.random, {"given": "other"}):
                require(not found.difference, f"a partial plan of {found.kind} differs: {found.difference}")
                if found.was_partial:
                    scene.occur("partial plan", found.kind)

    async def reach(self, tree, **terms):
        """One apply. If a fault fails it, the user tries again, or goes back."""
        outcome, may_fail = await self.attempt(self.door.apply(tree, **terms), is_one_plan=True)
        require(may_fail or not outcome.failure, f"it failed for no reason: {outcome.failure}")
        plan, observe = self.door.plan, terms.get("observe", False)
        for it in plan or ():
            self.scene.occur("action", f"planned {it.action}")
        if not outcome.failure and not (observe and may_fail):  # A check that gets no answer heals nothing.
            await self.verify(tree, plan=plan, is_exact=True)
        else:
            goes_back = self.wishes and self.random.random() < 0.4
            await self.recover(self.tree if goes_back else tree, [tree], observe=observe)

    async def recover(self, tree, detours, *, observe=False):
        await self.wait_for_late_requests()
        self.scene.tell(f"the user applies {'the earlier tree' if tree is self.tree else 'it'} again")
        await self._apply_in_peace(tree, observe=observe)
        await self.verify(tree, detours=detours)

    async def verify(self, tree, *, plan=None, is_exact=False, detours=()):
        """`is_exact` says that the way there was straight, so that nothing else had cause to move."""
        network = self.scene.network
        if await self.wait_for_late_requests():
            self.scene.tell("the user applies it again, after a request that landed late")
            await self._apply_in_peace(tree)
        before, after = self.wishes, Wishes(tree, self.door.ids())
        writes, excused = network.writes[self._seen :], self.marked | self.harmed.keys()
        self._delete_what_was_let_go()
        promises.cloud_is_as_wished(self.scene.sandbox, after, self.door.view().kept)
        if before:
            promises.ids_and_data_are_kept(before, after, excused, detours)
            promises.marks_were_obeyed(before, after, self.marked)
            curable = [path for path, how in self.harmed.items() if how in (harms.STOPPED, harms.SOFT_DELETED)]
            promises.servers_were_revived(before, after, curable if is_exact else (), self.marked)
        if before and is_exact:
            promises.nothing_else_moved(before, after, writes, excused)
        if before and plan:
            promises.plan_was_true(plan, before, after, writes, self.harmed)
        self.tree, self.wishes, self._seen = tree, after, len(network.writes)
        self.marked, self.harmed = set(), {}

    async def roll_back(self, tree):
        """Applies the tree with a last resource that fails."""
        tree.is_doomed, before = True, self.wishes
        outcome, _ = await self.attempt(self.door.apply(tree, rollback=True), crashes_only=True)
        require(outcome.rolled_back, f"it was not rolled back: {outcome.failure}")
        await self.verify_rollback(outcome, tree)
        require(self.wishes.keys() == before.keys(), f"other members are left: {sorted(self.wishes.keys() ^ before)}")

    async def verify_rollback(self, outcome, tree, detours=()):
        """It may stop short only where its update had destroyed a server's disk, as going back would cost another."""
        if "The rollback leaves" not in outcome.failure:
            await self.verify(self.tree, detours=detours)
            return
        writes = self.scene.network.writes[self._seen :]
        destroying = [it for it in writes if it.method == "DELETE" or "rebuild" in (it.body or ())]
        was_destroyed = not promises.written(destroying).isdisjoint(self.wishes.ids.values())
        # After a crash nothing can tell whether a delete was sent, once its intent is stored.
        may_be_destroyed = not self.door.being_deleted().isdisjoint(self.wishes.ids.values())
        require(was_destroyed or may_be_destroyed, f"it stopped short for no reason: {outcome.failure}")
        await self.recover(self.tree, [tree])

    async def destroy(self):
        outcome, may_fail = await self.attempt(self.door.apply(None), is_one_plan=True)
        require(may_fail or not outcome.failure, f"the delete failed for no reason: {outcome.failure}")
        await self.wait_for_late_requests()
        if outcome.failure:
            await self._apply_in_peace(None)
        self._delete_what_was_let_go()
        promises.nothing_is_left(promises.contents(self.scene.sandbox))

    async def part_of_kind(self, *kinds):
        """The name of one in the top template. If there is none, an update adds it first."""
        while not (names := [name for name, part in self.tree.top.parts.items() if part.kind in kinds]):
            tree, kind = self.tree.copy(), self.random.choice(kinds)
            inner = {"it": self.random.choice(["volume", "port", "server"])} if kind in HOLDERS else None
            await self.reach(tree.put(f"r{next(tree.serials)}", kind, inner, size=self.random.randint(1, 2)))
        return self.random.choice(names)

    async def mark(self, path):
        await self.door.mark(path)
        self.marked.add(path)
        self.scene.occur("edit", "mark", path)

    async def wait_for_late_requests(self):
        """Returns whether one has landed since the last create was sent, and so perhaps after the last sweep."""
        network = self.scene.network
        quiet_at, network.quiet_at = network.quiet_at, 0
        if quiet_at > self.scene.timeline.elapsed:
            await asyncio.sleep(quiet_at - self.scene.timeline.elapsed + 0.001)
        return quiet_at > network.last_create_at

    async def lift_restraint(self):
        await self.restraint.lift()
        self.restraint = Restraint(self)

    def _delete_what_was_let_go(self):
        oracle = self.scene.oracle
        oracle.require_all_there()
        if let_go := oracle.let_go():
            for holding in (it for it in let_go if it.path):
                with suppress(SandboxError):  # It is still in use.
                    self.scene.sandbox.delete(holding.id)
            oracle.note_deleted_by_hand()

    async def _apply_in_peace(self, tree, **terms):
        await self.lift_restraint()
        self._delete_what_was_let_go()
        unreported = set(self.scene.network.unreported)
        with self.scene.operation():
            outcome = await self.door.apply(tree, **terms)
        if outcome.failure and unreported - self.scene.network.unreported:  # It has resumed a create that was doomed.
            with self.scene.operation():
                outcome = await self.door.apply(tree, **terms)
        require(not outcome.failure, f"it cannot be finished, though the faults are over: {outcome.failure}")


def _key_pairs(tree):
    return {(name, part.serial) for name, part in tree.top.parts.items() if part.kind == "keyed"}
