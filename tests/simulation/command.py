"""The command's door. Each command is a process, and one that is killed is run again."""

import asyncio

from msgspec.structs import replace

from stoker import InputError, OperationFailed
from stoker.cloud import Cloud
from stoker.engine import moves
from stoker.engine.events import Events
from stoker.engine.ledger import Ledger
from stoker.engine.options import Options
from stoker.engine.world import World
from stoker.model.changes import Disruption
from stoker.model.ids import new_id
from stoker.model.limits import Limits
from stoker.model.records import Input, Root
from stoker.runner.local import LocalRunner
from stoker.service import stacks
from stoker.service.adopting import adopt
from stoker.service.guests.reception import Reception
from stoker.service.planning import make_plan, stored_input
from stoker.service.watching import Watch, Watcher
from stoker.store import LOCAL
from stoker.template import Bundle
from tests.simulation.disk import Disk
from tests.simulation.door import NAME, PUBLIC_URL, TIMEOUT_MINUTES, Door, Outcome, Planned
from tests.simulation.trees import TOP
from tests.simulation.wire import Wire


class Command(Door):
    def __init__(self, scene):
        super().__init__(scene)
        scene.guests.reception = Reception(scene.store, scene.timeline, Limits(), lambda root: None)

    async def apply(self, tree, *, rollback=False, observe=False):
        wanted = tree and _input(tree)
        self.plan = None
        return await self._run(lambda invocation: self._apply(invocation, wanted, rollback, observe))

    async def mark(self, path):
        invocation = _Invocation(self._scene, self._scene.outside)
        copies = stacks.find_copies(ledger := invocation.ledger, [path])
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
            if path in self.ids():
                with invocation.runner.drafting(ledger := invocation.ledger):
                    moves.release(ledger, Events(ledger, self._scene.timeline), path)
            return Outcome()

        return await self._run(work)

    async def adopt(self, tree, path, physical_id):
        async def work(invocation):
            world, ledger, wanted = invocation.world, invocation.ledger, _input(tree)
            if path not in self.ids():
                with invocation.runner.drafting(ledger, world.cloud, wanted):
                    await adopt(invocation.store, world, ledger, Bundle(wanted, world.limits), path, physical_id)
            return Outcome()

        return await self._run(work)

    async def watch(self, rounds):
        """Until a round finds all well."""

        async def work(invocation):
            def world_of(_):
                return replace(invocation.new_world(), public_url=PUBLIC_URL)

            def tell(verdict):
                self._scene.occur("action", f"watch: {verdict.decision}", f"{verdict.path}: {verdict.reason}")

            terms = Watch(interval=1, budget=100, timeout=60 * TIMEOUT_MINUTES, max_disruption=Disruption.DATA_LOSS)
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
            task, ended = process.create_task(work(_Invocation(self._scene, process))), asyncio.Event()
            task.add_done_callback(lambda _, ended=ended: ended.set())
            await ended.wait()
            if process.is_alive:
                return task.result()
            await asyncio.sleep(self._scene.random.uniform(0.2, 2))

    async def _apply(self, invocation, wanted, rollback, observe):
        world, ledger, runner = invocation.world, invocation.ledger, invocation.runner
        if not (wanted or ledger.root.epoch):  # A destroy that was killed after its last commit.
            return Outcome()
        try:
            if observe:
                await runner.check(world, ledger)
            settled = stored_input(invocation.store, ledger.root, ledger.root.settled_input)
            plan = await make_plan(world, ledger, wanted, settled, Options(healing=observe))
            self._note(plan, ledger)
            world = replace(world, public_url=PUBLIC_URL)
            await runner.apply(world, plan._planned, rollback=rollback, timeout=60 * TIMEOUT_MINUTES, listener=None)
        except InputError as error:
            return Outcome(str(error))
        except OperationFailed as error:
            return Outcome(str(error), error.rolled_back)
        return Outcome()

    def _note(self, plan, ledger):
        """The plan that the user agreed to is the first."""
        if self.plan is None:
            ids = {it.path: it.id for it in stacks.view(ledger).resources}
            self.plan = [Planned(it.action, it.type, ids.get(it.path)) for it in plan.changes]


def _input(tree):
    return Input(TOP, tree.files(), (), tree.parameters())


class _Invocation:
    """What the Python API sets up, on a simulated process's disk and wire."""

    def __init__(self, scene, process):
        self.store, clock, random = Disk(scene, process), scene.timeline, scene.own_random()
        self.runner = LocalRunner(self.store, scene.folder / "locks")
        root = stacks.root_named(scene.store, NAME)
        new = Root(id=new_id(random), project=LOCAL, name=NAME, cloud=Wire.name, created=clock.now())
        self.ledger = self.runner.load(root) if root else Ledger(new)
        self.new_world = lambda: World(Cloud(Wire(scene, process), clock), clock, random, Limits())
        self.world = self.new_world()
