"""The command's door. Each command is a process, and one that is killed is run again."""

import asyncio

from msgspec.structs import replace

from stoker import InputError, OperationFailed
from stoker.engine.state import moves
from stoker.engine.state.events import Events
from stoker.engine.state.options import Heal, Options, Update
from stoker.model.changes import Disruption
from stoker.model.limits import Limits
from stoker.service.command.adopt import adopt
from stoker.service.command.watch import Watch, Watcher
from stoker.service.common import find_stack
from stoker.service.guests.access import GuestService
from stoker.template import Bundle
from tests.simulation.door import PUBLIC_URL, TIMEOUT_MINUTES, Door, Outcome, Planned
from tests.simulation.invocation import Invocation, input_of
from tests.simulation.losses import DATA_LOSS


class Command(Door):
    name = "command"

    def __init__(self, scene):
        super().__init__(scene)
        self.max_disruption = DATA_LOSS
        self.after_plan = None
        """Called between a plan and its apply."""
        scene.guests.guest_service = GuestService(scene.store, scene.timeline, Limits(), lambda root: None)

    async def apply(self, tree, *, rollback=False, observe=False):
        self.plan = None
        if tree:
            self._scene.oracle.note_template(tree)
        return await self._run(lambda invocation: self._apply(invocation, tree, rollback, observe))

    async def mark(self, path):
        invocation = Invocation(self._scene, self._scene.outside)
        copies = find_stack.find_copies(ledger := invocation.ledger, [path])
        await invocation.runner.mark(ledger, self._scene.timeline, copies, clear=False)

    async def move(self, old, new):
        async def work(invocation):
            if old in self.ids():  # Or it was killed after its commit.
                with invocation.runner.drafting(ledger := invocation.ledger):
                    moves.move(ledger, Events(ledger, self._scene.timeline), old, new)
            return Outcome()

        return await self._run(work)

    async def release(self, path):
        async def work(invocation):
            self._scene.oracle.note_release(path)
            if path in self.ids():
                with invocation.runner.drafting(ledger := invocation.ledger):
                    moves.release(ledger, Events(ledger, self._scene.timeline), path)
            return Outcome()

        return await self._run(work)

    async def adopt(self, tree, path, physical_id):
        async def work(invocation):
            world, ledger, wanted = invocation.world, invocation.ledger, input_of(tree)
            if path not in self.ids():
                with invocation.runner.drafting(ledger, world.cloud, wanted):
                    await adopt(invocation.store, world, ledger, Bundle(wanted, world.limits), path, physical_id)
            return Outcome()

        return await self._run(work)

    async def watch(self, rounds, max_disruption=None):
        """Until a round finds all well. With no `max_disruption` it has its default, which may destroy nothing."""
        given = {"max_disruption": Disruption(max_disruption)} if max_disruption else {}

        async def work(invocation):
            def world_of(_):
                return replace(invocation.new_world(), public_url=PUBLIC_URL)

            def tell(verdict):
                self._scene.occur("action", f"watch: {verdict.decision}", f"{verdict.path}: {verdict.reason}")

            terms = Watch(interval=1, budget=100, timeout=60 * TIMEOUT_MINUTES, **given)
            self._scene.oracle.allow(None, max_disruption or "restart", is_watcher=True)
            watcher = Watcher(invocation.store, invocation.runner, self._scene.timeline, world_of, terms, tell)
            for _ in range(rounds):
                if await watcher.round(self.root.id):
                    return Outcome()
                await asyncio.sleep(terms.interval)
            return Outcome("the watcher has not healed it")

        return await self._run(work)

    async def _run(self, work):
        while True:
            process = self._scene.spawn("command")
            task, ended = process.create_task(work(Invocation(self._scene, process))), asyncio.Event()
            task.add_done_callback(lambda _, ended=ended: ended.set())
            await ended.wait()
            if process.is_alive:
                return task.result()
            await asyncio.sleep(self._scene.random.uniform(0.2, 2))

    async def _apply(self, invocation, tree, rollback, observe):
        world, ledger, runner = invocation.world, invocation.ledger, invocation.runner
        if not (tree or ledger.root.epoch):  # A destroy that was killed after its last commit.
            return Outcome()
        try:
            if observe:
                await runner.check(world, ledger)
            plan = await invocation.plan(
                tree, Options(Heal() if observe else Update(), max_disruption=Disruption(self.max_disruption))
            )
            self._note(plan, ledger)
            if self.after_plan:
                self.after_plan()
            world = replace(world, public_url=PUBLIC_URL)
            await runner.apply(world, plan._planned, rollback=rollback, timeout=60 * TIMEOUT_MINUTES, listener=None)
        except InputError as error:
            return Outcome(str(error))
        except OperationFailed as error:
            return Outcome(f"{error} {error.failures[0].hint}".strip(), error.rolled_back)
        return Outcome()

    def _note(self, plan, ledger):
        """Each run's plan announces its losses. For the other promises, the one that counts is the first."""
        self._scene.oracle.allow(plan.changes, self.max_disruption)
        if self.plan is None:
            ids = {it.path: it.id for it in find_stack.view(ledger).resources}
            self.plan = [Planned(it.action, it.type, ids.get(it.path), it.disruption) for it in plan.changes]
