"""A server's stacks: every project's, in one state and one cloud."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from random import Random, SystemRandom
from typing import TYPE_CHECKING

from stoker.cloud import AskPassword, Cloud, CloudError, Identity, KeystoneIdentity, SandboxIdentity
from stoker.cloud.errors import login_refused
from stoker.engine.state.dialect import Dialect
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.inputs.expression_pool import ExpressionPool
from stoker.inputs.submission import Submission
from stoker.model.callers import Caller
from stoker.model.clock import Clock, SystemClock
from stoker.model.records import Outline, Progress, Root, Verb
from stoker.model.refusals import NotSupported, Unavailable
from stoker.resources.availability import is_served
from stoker.resources.base import ResourceType
from stoker.resources.registry import usable_types
from stoker.runner.dependencies import Dependencies
from stoker.runner.lock_file import LockFile
from stoker.runner.root_lock import RootLocks
from stoker.runner.server.running_job import JobContext
from stoker.runner.server.siblings import Siblings
from stoker.runner.server.single_server import Dispatcher
from stoker.service.command.watch import Step
from stoker.service.common import settings
from stoker.service.common.find_stack import load_for_list
from stoker.service.common.views import Address
from stoker.service.guests.played import with_played_guests
from stoker.service.server.core.audit import note, note_caller, note_stack
from stoker.service.server.core.context import ServerContext, ServerSettings
from stoker.service.server.core.policy import Role, require, visible_to
from stoker.service.server.core.sessions import Sessions, translating_keystone_errors
from stoker.service.server.core.shapes import Preview, StackInfo, Validated
from stoker.service.server.core.tree_cache import TreeCache, missing_stack
from stoker.service.server.stack import ServedStack
from stoker.service.server.team.workspace import CallerWorkspace
from stoker.service.server.watch.scheduler import WatchScheduler
from stoker.service.server.write import create
from stoker.service.server.write.expiry import expiry_timer
from stoker.service.server.write.software import Software
from stoker.service.server.write.swift_deployments import publish_at_start
from stoker.service.server.write.trusts import AwaitedTrusts
from stoker.service.server.write.webhooks import guest_service
from stoker.store import LOCAL, Projects, Store, StoreError, UnreadableRoot

if TYPE_CHECKING:
    from stoker.runner.server.cluster import ClusterDispatcher
    from stoker.sandbox import Sandbox

_DATABASE_WAIT_SECONDS = 15

_log = logging.getLogger("stoker")


class StackServer:
    """Any thread may call it. Even the async methods block, so none may run on the HTTP server's event loop."""

    def __init__(
        self,
        cloud: "str | Sandbox | None",
        state: str | Path | None,
        server_settings: ServerSettings,
        *,
        dialect: Dialect,
        region: str | None = None,
        ask_password: AskPassword | None = None,
        clock: Clock | None = None,
        random: Random | None = None,
        on_outcome: Callable[[Verb, Progress, float], None] | None = None,
        on_watch_step: Callable[[Step], None] = lambda step: None,
        siblings: Siblings | None = None,
        is_worker: bool = False,
    ) -> None:
        cloud, clock, files = settings.required_cloud(cloud), clock or SystemClock(), settings.state_files(state)
        self.limits = settings.configured_limits()
        self.is_sandbox = settings.is_sandbox(cloud, region)
        self.policy = server_settings.policy
        self._siblings, self._is_worker = siblings, is_worker
        self._resources = resources = ExitStack()
        self._store = resources.enter_context(closing(Store(files.database, files.key)))
        identity = _identity(cloud, files, clock, region, ask_password, server_settings.fetch_hosts)
        self._identity = resources.enter_context(closing(identity))
        expressions = resources.enter_context(closing(ExpressionPool(self.limits)))
        deps = Dependencies(
            self._store,
            RootLocks(self._store, files.locks),
            self._identity,
            clock,
            random or SystemRandom(),
            self.limits,
            server_settings.public_url,
            on_outcome,
            dialect=dialect,
            project_limits=server_settings.project_limits,
            play_guests=lambda world, answers: with_played_guests(world, self.guest_service, answers),
        )
        self._dispatcher = jobs = _dispatcher(
            deps, files.locks, expressions.limited, siblings, is_sandbox=self.is_sandbox
        )
        trees = TreeCache(self._store, deps.locks)
        self._context = ServerContext(
            deps, self._identity, server_settings, trees, jobs.wake, expressions.limited, jobs.enqueue
        )
        self.audit_log = server_settings.audit_log
        if self.audit_log:
            self._store.on_commit.append(self.audit_log.on_commit)
        if notify := server_settings.notifications:
            self._store.on_commit.append(resources.enter_context(closing(notify(self._context))).on_commit)
        self.guest_service = guest_service(self._context)
        self.sessions = Sessions(self._identity, self._store, self.policy)
        self._trusts = AwaitedTrusts(self._context)
        self._expiry = expiry_timer(self._context, self._is_served)
        self._watching = WatchScheduler(self._context, self._is_served, on_watch_step)

    @property
    def running(self) -> int:
        """How many roots are being worked on."""
        return len(self._store.requested_revisions()) if self._siblings else self._dispatcher.running

    @property
    def is_taking_jobs(self) -> bool:
        return isinstance(self._dispatcher, Dispatcher) or self._dispatcher.is_taking_jobs

    def start(self) -> None:
        """Checks the login and the database, and resumes every request that was accepted before."""
        self._log_in()
        self._once_database_is_there(self._dispatcher.start)
        publish_at_start(self._context.deps)
        self._expiry.start()
        self._watching.start()
        if not self._is_worker:  # It has no URL to give to guests, so it takes only what a server has queued.
            for root in filter(self._is_served, self._store.requested(Projects.ALL)):
                self._dispatcher.resume(root)

    def check_start(self) -> None:
        """Raises what `start` would, and starts nothing."""
        self._log_in()
        self._once_database_is_there(lambda: None)

    def stop(self) -> None:
        """Waits for the cloud writes in flight. Unfinished requests resume in another process, or at the next start."""
        self._watching.stop()
        self._expiry.stop()
        self._dispatcher.stop()
        self._resources.close()

    def check_health(self) -> None:
        self._store.root_of("", "")

    def check_worker_health(self) -> None:
        self.check_health()
        if not self.is_taking_jobs:
            raise Unavailable("the worker is taking no jobs", "Its log has the cause.")

    async def authenticate(self, token: str | None) -> Caller:
        with translating_keystone_errors():
            caller = await self._identity.verify(token)
        note_caller(caller)
        caller = self.policy.with_roles(caller)
        if not self.is_sandbox:
            await self._trusts.give(caller)
        return caller

    async def admit(self, caller: Caller, rule: str, region: str | None) -> None:
        """For Stoker's own API. A token says nothing of the region that its user means."""
        self._context.policy.require(caller, rule)
        if region and not self.is_sandbox:
            with translating_keystone_errors():
                _, own = await self._identity.transport(caller.token).account()
            if own not in ("", region):
                raise NotSupported(f"this server works in the region {own}", "Name that one, or another server.")

    def workspace(self, caller: Caller, *, brings_input: bool = False) -> CallerWorkspace:
        return CallerWorkspace(self._context, caller, self._is_served, brings_input=brings_input)

    def stacks(
        self,
        caller: Caller,
        *,
        nested: bool = False,
        deleted: bool = False,
        hidden: bool = False,
        rule: str = "stacks:index",
    ) -> list[StackInfo]:
        """Newest first."""
        roots = self._store.roots(self._listable(caller, rule), deleted=deleted)
        found = self._listed(roots, hidden=hidden, nested=nested, deleted=deleted)
        return sorted(found, key=lambda info: -info.created)

    def roots_by_age(
        self, caller: Caller, *, hidden: bool, newest_first: bool, past: StackInfo | None, rule: str = "stacks:index"
    ) -> Iterator[StackInfo]:
        """The roots that are not deleted, which are read as they are needed."""
        after = (past.created, past.address.id) if past else None
        roots = self._store.by_age(self._listable(caller, rule), newest_first=newest_first, past=after)
        return self._listed(roots, hidden=hidden)

    def listed(self, caller: Caller, name_or_id: str, rule: str) -> StackInfo:
        """One stack, as the list that needs this rule has it."""
        stack = self._open(caller, self._listable(caller, rule), name_or_id, None)
        return stack.view.info(stack.outline)

    def _listable(self, caller: Caller, rule: str) -> str | Projects:
        self.policy.require(caller, rule)
        return Projects.ALL if rule == "stacks:global_index" else visible_to(caller)

    def _listed(
        self, roots: Iterable[Root], *, hidden: bool, nested: bool = False, deleted: bool = False
    ) -> Iterator[StackInfo]:
        requested = self._store.requested_revisions()
        for root in filter(self._is_served, roots):
            infos = list(self._infos(root, nested=nested, deleted=deleted, is_requested=root.id in requested))
            if hidden or self._context.settings.hidden_tags.isdisjoint(infos[0].terms.tags):
                yield from infos

    def open(self, caller: Caller, name_or_id: str, *, name: str | None = None) -> ServedStack:
        """An id also finds a deleted stack. Given `name`, only an id finds one, and it must have that name."""
        require(caller, Role.READER)
        return self._open(caller, visible_to(caller), name_or_id, name)

    def _open(self, caller: Caller, among: str | Projects, name_or_id: str, name: str | None) -> ServedStack:
        store, stack = self._store, name_or_id
        root = store.root_of(among, stack)
        if root is None and name is None:
            if named := store.named(caller.project, name_or_id):
                root, stack = named[0], named[0].id
            elif nested := store.nested_id(caller.project, name_or_id):
                root, stack = store.root_of(caller.project, nested), nested
        if root and self._is_served(root):
            note_stack(root)
            view = self._context.trees.one_stack(root, stack)
            if (outline := view.outline(stack)) and name in (None, outline.name):
                return ServedStack(self._context, caller, view, outline)
        raise missing_stack(name or name_or_id)

    async def create(self, caller: Caller, name: str, submission: Submission) -> Address:
        note(stack=name)
        self.policy.require(caller, "stacks:create")
        return await create.create(self._context, caller, name, submission)

    async def preview(self, caller: Caller, name: str, submission: Submission) -> Preview:
        self.policy.require(caller, "stacks:preview")
        return await create.preview(self._context, caller, name, submission)

    async def validate(self, caller: Caller, submission: Submission) -> Validated:
        self.policy.require(caller, "stacks:validate_template")
        return await create.validate(self._context, caller, submission)

    async def types(self, caller: Caller) -> dict[str, ResourceType]:
        """The resource types that this caller can make in this cloud."""
        self.policy.require(caller, "stacks:list_resource_types")
        cloud = Cloud(self._identity.transport(caller.token), self._context.deps.clock)
        options = self.policy.restricted(Options(), caller)
        allowed = {
            name: it
            for name, it in usable_types().items()
            if not (it.name in options.forbidden_types or (it.admin and options.unprivileged))
        }
        with self._context.request_scope():
            return {name: kind for name, kind in allowed.items() if await is_served(cloud, kind)}

    def software(self, caller: Caller, rule: str) -> Software:
        return Software(self._context, caller, rule)

    def _log_in(self) -> None:
        try:
            asyncio.run(self._identity.log_in())
        except CloudError as error:
            raise login_refused(self._identity.name, error) from error

    def _once_database_is_there(self, start: Callable[[], None]) -> None:
        """Retries for a while, since PostgreSQL may be starting too."""
        deadline = time.monotonic() + _DATABASE_WAIT_SECONDS
        while True:
            try:
                self._store.prepare()
                return start()
            except StoreError as error:
                if time.monotonic() > deadline or not self._store.database.backend.is_away():
                    raise
                _log.warning("waiting for PostgreSQL: %s", error)
                time.sleep(1)

    def _is_served(self, root: Root) -> bool:
        """The state may also hold stacks that a command has made in another cloud."""
        is_here = isinstance(root, UnreadableRoot) or self.is_sandbox == (root.cloud == settings.SANDBOX)
        return is_here and root.project != LOCAL

    def _infos(self, root: Root, *, nested: bool, deleted: bool, is_requested: bool) -> Iterator[StackInfo]:
        """The root, and then its nested stacks. It reads more rows only if the root's own is not enough."""
        ledger = Ledger(root)
        if nested or is_requested or root.progress is Progress.IN_PROGRESS:
            ledger = load_for_list(self._store, root, *([Outline] if nested else []), deleted=deleted)
        view = self._context.trees.view(ledger)
        yield view.info(Outline(key=root.id, name=root.name))
        yield from (view.info(outline) for outline in ledger.outlines.values() if outline.parent)


def _dispatcher(
    deps: Dependencies, locks: Path | None, context: JobContext, siblings: Siblings | None, *, is_sandbox: bool
) -> "Dispatcher | ClusterDispatcher":
    if locks:
        return Dispatcher(deps, LockFile(locks), context, siblings)
    from stoker.runner.server.cluster import ClusterDispatcher

    return ClusterDispatcher(deps, context, is_sandbox=is_sandbox)


def _identity(
    cloud: "str | Sandbox",
    files: settings.StateFiles,
    clock: Clock,
    region: str | None,
    ask_password: AskPassword | None,
    hosts: frozenset[str],
) -> Identity:
    from stoker.inputs.urls import is_listed
    from stoker.sandbox import Sandbox

    if isinstance(cloud, Sandbox):
        return SandboxIdentity(cloud, clock)
    if cloud == settings.SANDBOX:
        return SandboxIdentity(partial(Sandbox, files.sandbox, now=clock.now, admin=True), clock)
    name = None if cloud == settings.FROM_VARIABLES else cloud
    return KeystoneIdentity(name, clock, region, ask_password, partial(is_listed, hosts))
