"""The user of one stack, who sees each operation through and then holds Stoker to its promises."""

import asyncio
from itertools import count

from tests.simulation import promises
from tests.simulation.scene import require
from tests.simulation.trees import Tree
from tests.simulation.wishes import Wishes


class User:
    def __init__(self, scene, door):
        self.scene, self.door, self.random = scene, door, scene.random
        self.tree = Tree(count(1))
        self.wishes = None
        """As they were last found to hold."""
        self.marked, self.harmed = set(), set()
        self.set_faults = lambda faults, **_: None
        self._seen = 0

    async def attempt(self, operation, *, crashes_only=False):
        """Awaits the operation's outcome amid faults. Returns it, and whether they could have failed it."""
        with self.scene.operation() as faults:
            self.set_faults(faults, crashes_only=crashes_only)
            outcome = await operation
        self.scene.tell(f"outcome: {outcome.failure or 'complete'}")
        require("a fault in" not in outcome.failure, outcome.failure)
        kind = "rolled back" if outcome.rolled_back else "failed" if outcome.failure else "complete"
        self.scene.occur("outcome", kind)
        return outcome, faults.may_fail

    async def reach(self, tree, **terms):
        """One apply. If a fault fails it, the user tries again, or goes back."""
        outcome, may_fail = await self.attempt(self.door.apply(tree, **terms))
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
        writes, excused = network.writes[self._seen :], self.marked | self.harmed
        promises.cloud_is_as_wished(self.scene.sandbox, after)
        if before:
            promises.ids_and_data_are_kept(before, after, excused, detours)
            promises.marks_were_obeyed(before, after, self.marked)
        if before and is_exact:
            promises.nothing_else_moved(before, after, writes, excused)
        if before and plan:
            promises.plan_was_true(plan, before, after, writes, self.harmed)
        self.tree, self.wishes, self._seen = tree, after, len(network.writes)
        self.marked, self.harmed = set(), set()

    async def destroy(self):
        outcome, may_fail = await self.attempt(self.door.apply(None))
        require(may_fail or not outcome.failure, f"the delete failed for no reason: {outcome.failure}")
        await self.wait_for_late_requests()
        if outcome.failure:
            await self._apply_in_peace(None)
        promises.nothing_is_left(promises.contents(self.scene.sandbox))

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

    async def _apply_in_peace(self, tree, **terms):
        outcome = await self.door.apply(tree, **terms)
        require(not outcome.failure, f"it cannot be finished, though the faults are over: {outcome.failure}")
