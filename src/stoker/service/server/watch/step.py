"""Takes the next step of the watcher on a stack that this process has claimed, and stores what comes of it."""

from collections.abc import Callable

from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.world import World
from stoker.model.callers import Caller
from stoker.model.errors import InputError
from stoker.model.records import Root, Terms
from stoker.model.refusals import Missing, NotSupported
from stoker.model.requests import Request
from stoker.model.watching import Watch, WatchMemory
from stoker.service.command.watch import MESSAGE, HealOutcome, Step, take_step
from stoker.service.command.watch_settings import next_round
from stoker.service.common.planning import LocalPlan
from stoker.service.common.settings import SANDBOX
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.policy import STACKS_TRUST
from stoker.service.server.team.operations import ending_of
from stoker.service.server.team.tickets import ticket_for
from stoker.service.server.team.workspace import CallerWorkspace
from stoker.store import Batch, Transaction, watches

_HEAL_POLL_SECONDS = 1


class ClaimLost(Exception):
    """The settings were changed or cleared, or another process has taken the stack over."""


class _TrustWorkspace(CallerWorkspace):
    """It acts through the stack's trust, in the name of whoever has set the watch."""

    def __init__(self, context: ServerContext, root: Root, watch: Watch) -> None:
        user = root.trust.user if root.trust else ""
        caller = Caller(user=user, user_name=watch.user, project=root.project, roles=frozenset(), token="")
        context = replace(context, settings=replace(context.settings, public_url=watch.public_url))
        super().__init__(context, caller, lambda _: True, brings_input=False)

    async def world(self, root: Root) -> World:
        if root.trust is None and root.cloud != SANDBOX:
            raise NotSupported("the stack has lost its trust", "Give it one with `stoker watch --detach --server`.")
        return self._deps.world(root, root.trust or "")


class ClaimedStack:
    def __init__(
        self, context: ServerContext, root: Root, watch: Watch, holder: str, on_step: Callable[[Step], None]
    ) -> None:
        self._deps = context.deps
        self._root = root
        self._stored = watch
        self._watch = replace(watch, public_url=context.settings.public_url or watch.public_url)
        self._holder = holder
        self._on_step = on_step
        self._workspace = _TrustWorkspace(context, root, self._watch)

    async def advance(self) -> None:
        """It waits neither for a second look nor for a heal: each is a later due time. Raises `ClaimLost`."""
        watch = self._watch
        if self._is_busy():  # An event that says so would look like the failure of somebody's operation.
            poll = _HEAL_POLL_SECONDS if watch.operation else 0
            self._finish(replace(watch, memory=replace(watch.memory, suspects=())), poll)
            return
        step = await self._step(watch.memory, self._outcome(watch.operation) if watch.operation else None)
        if isinstance(step.plan, LocalPlan):
            try:
                self._submit(step.plan, step.memory)
                return
            except InputError as error:
                step = await self._step(step.memory, HealOutcome(refusal=str(error)))
        self._finish(replace(watch, memory=step.memory, operation=None), step.pause)

    def _is_busy(self) -> bool:
        ledger = Ledger(*self._deps.store.load(self._root, Request))
        is_served = any(not it.command for it in ledger.requests.values())
        return is_served or (bool(ledger.requests) and not self._deps.locks.is_command_gone(ledger))

    def _outcome(self, operation: str) -> HealOutcome | None:
        try:
            ending = ending_of(self._deps.store, self._root, operation)
        except Missing:  # It has been purged, so a new round begins.
            return None
        return HealOutcome(ending.failures) if ending else None

    async def _step(self, memory: WatchMemory, outcome: HealOutcome | None) -> Step:
        step = await take_step(self._workspace, self._root.id, self._watch.settings, memory, outcome)
        self._on_step(step)
        return step

    def _submit(self, plan: LocalPlan, memory: WatchMemory) -> None:
        """The heal and its try are one commit, which only the claim's holder can make."""

        def store_with(rows: Transaction, operation: str) -> None:
            self._release(rows, replace(self._watch, memory=memory, operation=operation), _HEAL_POLL_SECONDS)

        runner, terms = self._workspace.runner, Terms(timeout_minutes=self._watch.settings.timeout / 60)
        runner.with_request = store_with
        ticket = ticket_for(self._workspace.caller, plan)
        runner.submit(plan.operation.ledger, ticket, terms, MESSAGE, STACKS_TRUST)

    def _finish(self, watch: Watch, pause: float) -> None:
        with self._deps.store.writing(self._root) as rows:
            self._release(rows, watch, pause)

    def _release(self, rows: Transaction, watch: Watch, pause: float) -> None:
        """With no pause, the round is over."""
        now = self._deps.clock.now()
        due_at = now + pause if pause else next_round(watch.key, watch.settings, now)
        if not watches.release(rows.connection, watch.key, self._holder, due_at):
            raise ClaimLost
        if watch != self._stored:
            rows.write(Batch(records={(Watch, watch.key): watch}))
