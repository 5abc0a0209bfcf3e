"""The command's door. Each command is a process, and one that is killed is run again."""

import asyncio

from stoker import InputError, OperationFailed
from stoker.inputs.files import Given
from stoker.model.limits import Limits
from stoker.model.records import Terms
from stoker.model.watching import WatchSettings
from stoker.service.command import operations, queries, records
from stoker.service.command.adopt import adopt
from stoker.service.command.history import read_revision
from stoker.service.command.scale import plan_scale
from stoker.service.command.watch import start_watching
from stoker.service.guests.access import GuestService
from tests.simulation.door import PUBLIC_URL, TIMEOUT_MINUTES, Door, Outcome, Planned
from tests.simulation.invocation import NAME, given_of, workspace_of
from tests.simulation.losses import DATA_LOSS


class Command(Door):
    name = "command"

    def __init__(self, scene):
        super().__init__(scene, GuestService(scene.store, scene.timeline, Limits(), lambda root: None))
        self.max_disruption = DATA_LOSS
        self.after_plan = None
        """Called between a plan and its apply."""

    async def apply(self, tree, **terms):
        return await self._run(self._applying(tree, **terms))

    async def apply_once(self, tree, **terms):
        """Returns None if it is killed."""
        return await self._run_once(self._applying(tree, **terms))

    async def scale(self, tree, name):
        """To the size that the group has in this tree."""

        def work(workspace):
            planning = plan_scale(workspace, NAME, name, tree.top.parts[name].size, list_unchanged=False)
            return self._carry_out(workspace, planning, tree, Terms(timeout_minutes=TIMEOUT_MINUTES))

        self._scene.occur("action", "a command's scale", name)
        return await self._run(work)

    async def check(self):
        return await records.check(workspace_of(self._scene, self._scene.outside), NAME)

    def revision(self):
        """That of the stored input."""
        return read_revision(self._scene.store, self.root, None)[0]

    async def planned_paths(self, tree):
        workspace = workspace_of(self._scene, self._scene.outside)
        plan = await operations.plan(workspace, NAME, given_of(self._scene, tree))
        return [it.path for it in plan.changes if it.action != "keep"]

    def statuses(self):
        """Those that `list` and `show` give: of the root first, then of each resource."""
        workspace = workspace_of(self._scene, self._scene.outside)
        shown = queries.show(workspace, NAME)
        return [f"{it.status}: {it.reason}" for it in (*queries.stacks(workspace), shown, *shown.resources)]

    async def mark(self, path):
        await records.mark(workspace_of(self._scene, self._scene.outside), NAME, path)

    async def move(self, old, new):
        async def work(workspace):
            if old in self.ids():  # Or it was killed after its commit.
                await records.move(workspace, NAME, old, new)
            return Outcome()

        return await self._run(work)

    async def release(self, path):
        async def work(workspace):
            self._scene.oracle.note_release(path)
            if path in self.ids():
                await records.release(workspace, NAME, path)
            return Outcome()

        return await self._run(work)

    async def adopt(self, tree, path, physical_id):
        async def work(workspace):
            if path not in self.ids():
                await adopt(workspace, NAME, path, physical_id, given_of(self._scene, tree))
            return Outcome()

        return await self._run(work)

    async def watch(self, rounds, max_disruption=None):
        """Until a round finds all well. With no `max_disruption` it has its default, which may destroy nothing."""

        def tell(verdict):
            self._scene.occur("action", f"watch: {verdict.decision}", f"{verdict.path}: {verdict.reason}")

        async def work(workspace):
            settings = WatchSettings(1, 100, max_disruption, 60 * TIMEOUT_MINUTES)
            self._scene.oracle.allow(None, max_disruption or "restart", is_watcher=True)
            watcher = await start_watching(workspace, NAME, settings, tell, PUBLIC_URL)
            for _ in range(rounds):
                if await watcher.round():
                    return Outcome()
                await asyncio.sleep(settings.interval)
            return Outcome("the watcher has not healed it")

        return await self._run(work)

    async def _run(self, work):
        while (outcome := await self._run_once(work)) is None:
            await asyncio.sleep(self._scene.random.uniform(0.2, 2))
        return outcome

    async def _run_once(self, work):
        process = self._scene.spawn("command")
        task, ended = process.create_task(work(workspace_of(self._scene, process))), asyncio.Event()
        task.add_done_callback(lambda _: ended.set())
        await ended.wait()
        return task.result() if process.is_alive else None

    def _applying(self, tree, *, rollback=False, observe=False, timeout_minutes=TIMEOUT_MINUTES, **choices):
        self.plan = None
        if tree:
            self._scene.oracle.note_template(tree)

        async def work(workspace):
            if not (tree or self.root):  # A destroy that was killed after its last commit.
                return Outcome()
            if not tree:
                planning = operations.plan_destroy(workspace, NAME, self.max_disruption)
            elif observe:
                planning = operations.plan_heal(workspace, NAME, max_disruption=self.max_disruption)
            else:
                source = Given() if "revision" in choices else given_of(self._scene, tree)
                how = {"max_disruption": self.max_disruption, "list_unchanged": self._scene.random.random() < 0.5}
                planning = operations.plan(workspace, NAME, source, **how, **choices)
            terms = Terms(timeout_minutes=timeout_minutes, rollback=rollback)
            return await self._carry_out(workspace, planning, tree, terms)

        return work

    async def _carry_out(self, workspace, planning, tree, terms):
        try:
            self._note(plan := await planning, tree)
            if self.after_plan:
                self.after_plan()
            await operations.apply(workspace, plan, terms, PUBLIC_URL)
        except InputError as error:
            return Outcome(str(error))
        except OperationFailed as error:
            return Outcome(f"{error} {error.failures[0].hint}".strip(), error.rolled_back)
        return Outcome()

    def _note(self, plan, tree):
        """Each run is held to its own plan. The operation as a whole is held to the first."""
        self._scene.oracle.allow(plan.changes, self.max_disruption, tree=tree, moves=plan.moves)
        if self.plan is None:
            ids = self.ids() if self.root else {}
            self.plan = [Planned(it.action, it.type, ids.get(it.path), it.disruption) for it in plan.changes]
