"""The server's door: its use cases, without HTTP. It shares nothing with the workers but the store."""

import asyncio
from contextlib import nullcontext

from msgspec.structs import replace

from stoker import InputError
from stoker.engine.state.options import Options
from stoker.inputs.submission import Submission
from stoker.model.callers import Caller
from stoker.model.records import Progress, Verb
from stoker.runner.admission import Work
from stoker.sandbox import DEFAULT_PROJECT
from stoker.service.command import operations
from stoker.service.command.scale import plan_scale
from stoker.service.common.planning import make_plan
from stoker.service.server.core.context import ServerContext, ServerSettings
from stoker.service.server.core.tree_cache import TreeCache
from stoker.service.server.stack import ServedStack
from stoker.service.server.team import operations as team
from stoker.service.server.team.tickets import as_sent
from stoker.service.server.team.workspace import CallerWorkspace
from stoker.service.server.write import create
from stoker.service.server.write.webhooks import guest_service
from stoker.store import Projects
from tests.simulation.broken import require
from tests.simulation.door import PUBLIC_URL, TIMEOUT_MINUTES, Door, Outcome, Planned
from tests.simulation.invocation import NAME, given_of, workspace_of
from tests.simulation.trees import TOP
from tests.simulation.workers import Workers, dependencies_of

_CALLER = Caller(user="user", user_name="user", project=DEFAULT_PROJECT, roles=frozenset({"member"}), token="token")


class Server(Door):
    name = "server"
    is_server = True

    def __init__(self, scene):
        self.workers = workers = Workers(scene)
        deps, settings = dependencies_of(scene, scene.outside), ServerSettings(public_url=PUBLIC_URL)
        trees = TreeCache(scene.store, deps.locks)
        self._context = ServerContext(deps, deps.access, settings, trees, workers.wake, nullcontext)
        super().__init__(scene, guest_service(self._context))
        self._last_root = None
        self._last_asked = None

    @property
    def _root(self):
        """It is still known when the stack is deleted."""
        self._last_root = self.root or self._last_root
        return self._last_root

    def open(self, tree):
        super().open(tree)
        self._last_asked = tree

    async def apply(self, tree, *, rollback=False, observe=False):
        self.plan = None
        try:
            if observe and tree is self._last_asked and self._scene.random.random() < 0.4:
                return await self.heal_in_the_console()
            if not (observe or self._scene.store.requested(Projects.ALL)) and self._scene.random.random() < 0.3:
                return await self._apply_by_ticket(tree, rollback)
            if tree and self.root and self._scene.random.random() < 0.5:
                preview = await self.preview(tree, observe=observe)
                self.plan = [Planned(it.action, it.resource.type, it.resource.id) for it in preview.resources]
            await self.ask(tree, await self._changes_planned(tree, observe), rollback=rollback, observe=observe)
        except InputError as error:
            return Outcome(str(error))
        return await self.outcome()

    async def preview(self, tree, **terms):
        return await self.stack().preview(_submission(tree, **terms))

    async def mark(self, path):
        holder, _, name = path.rpartition("/")
        self.stack(self.ids()[holder] if holder else None).mark(name, "marked unhealthy")

    async def ask(self, tree, changes=None, **terms):
        """Returns when the request is accepted. It may lose only what `changes` announces, if that is given."""
        self._scene.oracle.allow(changes, tree=tree)
        if tree:
            self._scene.oracle.note_template(tree)
        self._last_asked = tree
        if tree is None:
            await self.stack().delete()
        elif self.root:
            await self.stack().update(_submission(tree, **terms))
        else:
            await create.create(self._context, _CALLER, NAME, _submission(tree, **terms))
            self._last_root = self.root

    async def edit(self, stack_id, tree, layout):
        """Asks for an update of a nested stack by its own id, to one of the tree's templates."""
        self._scene.oracle.allow(None)
        self._scene.oracle.note_template(tree)
        files = tree.files()
        await self.stack(stack_id).update(Submission(template=files[layout.file], files=files, overlay=True))

    async def act(self, verb, stack_id=None):
        self._scene.oracle.allow(None)
        await self.stack(stack_id).act(verb)
        return await self.outcome(stack_id)

    async def statuses(self):
        """Those that the API shows: of the root first, then of each resource and nested stack."""
        resources = await self.stack().resources(depth=10)
        stacks = [self.stack(), *(self.stack(it.nested.id) for it in resources if it.nested)]
        shown = [*(it.view.info(it.outline) for it in stacks), *resources]
        return [f"{it.status}: {it.status.reason}" for it in shown]

    async def outcome(self, stack_id=None):
        await self.workers.idle()
        view = self._context.trees.one_stack(self._root, stack_id or self._root.id)
        status = view.info(view.outline(stack_id or self._root.id)).status
        require(status.progress is not Progress.IN_PROGRESS, f"the stack is left in {status}")
        is_complete, is_rollback = status.progress is Progress.COMPLETE, status.verb is Verb.ROLLBACK
        failure = "" if is_complete and not is_rollback else f"{status}: {status.reason}"
        return Outcome(failure, is_complete and is_rollback)

    def stack(self, stack_id=None):
        stack_id = stack_id or self._root.id
        view = self._context.trees.one_stack(self._root, stack_id)
        return ServedStack(self._context, _CALLER, view, view.outline(stack_id))

    async def heal_in_the_console(self):
        self._scene.occur("action", "a heal in the console", "planned")
        return await self._by_ticket(lambda it: operations.plan_heal(it, NAME, record=False), self._last_asked)

    async def scale(self, tree, name):
        self._scene.occur("action", "a scale by ticket", name)
        return await self._by_ticket(lambda it: plan_scale(it, NAME, name, tree.top.parts[name].size), tree)

    async def _apply_by_ticket(self, tree, rollback):
        self._scene.occur("action", "an apply by ticket", "planned")
        self._last_asked = tree
        if tree is None:
            return await self._by_ticket(lambda it: operations.plan_destroy(it, NAME), None)
        self._scene.oracle.note_template(tree)
        given = given_of(self._scene, tree)
        return await self._by_ticket(lambda it: operations.plan(it, NAME, given), tree, rollback=rollback)

    async def _by_ticket(self, planning, tree, **terms):
        """Stoker's own API. The caller plans again only if the handler has died before it stored the request."""
        scene = self._scene
        while True:
            try:
                plan = await planning(self._workspace(scene.outside))
                scene.oracle.allow(plan.changes, tree=tree)
                if plan.refusals:
                    raise InputError(*plan.refusals)
                is_answered = await self._submit(as_sent(scene.store, _CALLER, plan).ticket, terms)
            except InputError as error:
                return Outcome(str(error))
            if is_answered or scene.store.requested(Projects.ALL):
                self.workers.wake(self._root)  # As a server that starts again does.
                return await self.outcome()

    async def _submit(self, ticket, terms):
        process = self._scene.spawn("handler")
        task = process.create_task(team.apply(self._workspace(process), ticket, timeout=60 * TIMEOUT_MINUTES, **terms))
        while not task.done():
            await asyncio.sleep(0.01)
            if process.is_paused:
                process.wake()
        return process.is_alive and task.result()

    def _workspace(self, process):
        deps = dependencies_of(self._scene, process)
        context = replace(self._context, deps=deps, wake=lambda root: process.is_alive and self.workers.wake(root))
        return CallerWorkspace(context, _CALLER, lambda root: True, brings_input=False)

    async def _changes_planned(self, tree, observe):
        """Heat's API shows no disruption, so a careful user runs `stoker plan` on the server's state first."""
        if self._scene.store.requested(Projects.ALL):
            return None
        try:
            workspace = workspace_of(self._scene, self._scene.outside)
            if tree is None:
                return (await operations.plan_destroy(workspace, NAME)).changes
            stack, wanted = await operations.open_with_input(workspace, NAME, given_of(self._scene, tree))
            return (await make_plan(stack, Work.APPLY, wanted, Options(observing=observe))).changes
        except InputError:
            return None


def _submission(tree, **terms):
    files = tree.files()
    given = {"template": files.pop(TOP), "files": files, "parameters": tree.parameters()}
    return Submission(**given, timeout_minutes=TIMEOUT_MINUTES, **{"rollback": False, **terms})
