"""Runs a command's operations, in its own process."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from stoker.cloud import Cloud
from stoker.engine.actions.check import check
from stoker.engine.plan.guards import no_way_back
from stoker.engine.plan.public_url import without_address
from stoker.engine.state.events import Events, Listener
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.world import World
from stoker.model.clock import Clock
from stoker.model.errors import InputError, Problem, Stop
from stoker.model.records import Copy, Finding, Input, Mark, Progress, Root, Verb
from stoker.runner.operation import Fallback, Operation, Planned
from stoker.runner.root_lock import hold, open_locks
from stoker.runner.wakeup import Wakeup, load_signals
from stoker.store import Draft, Journal, Projects, Store, StoreError


class LocalRunner:
    def __init__(self, store: Store, locks: Path | None) -> None:
        self._store = store
        self._locks = locks
        self._wakeup: Wakeup | None = None

    def wake(self, root: Root) -> None:
        """From any thread: a guest has sent something."""
        if wakeup := self._wakeup:
            wakeup.ring()

    def load(self, root: Root) -> Ledger:
        """The root's records at a moment when no runner is changing them."""
        with self._hold(root, shared=True):
            return Ledger(*self._store.load(root))

    async def apply(
        self, world: World, planned: Planned, *, rollback: bool, timeout: float, listener: Listener | None
    ) -> None:
        ledger, planned_on = planned.ledger, planned.root
        world = replace(world, deadline=world.clock.now() + timeout)
        if ledger.root.epoch != planned_on.epoch:
            raise InputError(Problem(f"the stack {planned_on.name} has changed since this plan", hint="Plan again."))
        if planned.course.shortfalls:
            raise InputError(*planned.course.shortfalls)
        if rollback and not planned.options.scope.is_whole:
            raise InputError(Problem("a resize has no rollback", hint="If it fails, scale the group back."))
        if rollback and planned_on.rearranged:
            raise InputError(no_way_back(planned_on))
        if world.public_url is None:
            without_address(planned.course)
        if planned.course.needs_cloud:
            await world.cloud.account()  # A wrong login must be refused before anything is touched.
        healing = planned.options.healing and (planned_on.is_settled or planned_on.healing)
        wanted = planned.bundle.input if planned.bundle else None
        began = planned_on.began if self._resumes(planned_on, ledger, wanted) else planned_on.epoch + 1
        root = replace(planned_on, verb=planned.verb, progress=Progress.IN_PROGRESS, reason="")
        root, planned = replace(root, healing=healing, began=began), planned.begun_at(began)
        async with self._holding(ledger, root, world.cloud, wanted):
            fallback = self._fallback(planned_on) if rollback and planned.verb is not Verb.DELETE else None
            for record in planned.assumed:
                ledger.put(record)
            for edit in planned.overwritten:
                ledger.journal.drop(edit)
            await Operation(world, planned, Events(ledger, world.clock, listener), timeout).run(fallback)

    async def check(self, world: World, ledger: Ledger) -> list[Finding]:
        async with self._holding(ledger, ledger.root, world.cloud):
            return await check(world, ledger, Events(ledger, world.clock))

    async def mark(self, ledger: Ledger, clock: Clock, copies: Sequence[Copy], *, clear: bool) -> None:
        async with self._holding(ledger, ledger.root):
            for mark in (Mark(copy.key) for copy in copies):
                if clear:
                    ledger.clear(Mark, mark.key)
                else:
                    ledger.put(mark)
            progress, reason = (Progress.COMPLETE, "the mark is cleared") if clear else (Progress.FAILED, mark.reason)
            Events(ledger, clock).of_copy(copies[0], Verb.CHECK, progress, reason)

    @contextmanager
    def drafting(self, ledger: Ledger, cloud: Cloud | None = None, wanted: Input | None = None) -> Iterator[None]:
        """What is done to the ledger meanwhile is stored in one commit, or not at all. The cloud is only read."""
        epoch = ledger.root.epoch
        with self._hold(ledger.root):
            self._refuse_if_changed(ledger.root)
            if ledger.requests:
                raise InputError(Problem(f"the stack {ledger.root.name} is busy", hint="Wait for the server."))
            ledger.root = replace(ledger.root, epoch=epoch + 1)
            ledger.journal = draft = Draft(self._store, ledger.root)
            if cloud:
                cloud.before_write = _refuse_to_write
            yield
            ledger.root = self._store.take(_in_account(replace(ledger.root, epoch=epoch), cloud), wanted, draft.batch)

    @contextmanager
    def _hold(self, root: Root, *, shared: bool = False) -> Iterator[None]:
        with open_locks(self._store, self._locks) as locks, hold(locks, root, lambda: self.wake(root), shared=shared):
            yield

    @asynccontextmanager
    async def _holding(
        self, ledger: Ledger, root: Root, cloud: Cloud | None = None, wanted: Input | None = None
    ) -> AsyncIterator[None]:
        with self._hold(root):
            self._refuse_if_changed(root)
            ledger.root = self._store.take(_in_account(root, cloud), wanted)
            ledger.journal = Journal(self._store, ledger.root)
            if cloud:
                cloud.before_write = ledger.journal.check
            listening = asyncio.create_task(self._listen(ledger))
            try:
                yield
            finally:
                listening.cancel()
                self._wakeup = None
                await ledger.journal.close()

    def _refuse_if_changed(self, root: Root) -> None:
        stored = next(iter(self._store.named(root.project if root.epoch else Projects.ALL, root.name)), None)
        if (stored and (stored.id, stored.epoch)) != ((root.id, root.epoch) if root.epoch else None):
            raise InputError(Problem(f"the stack {root.name} has changed since this plan", hint="Plan again."))

    async def _listen(self, ledger: Ledger) -> None:
        wakeup = self._wakeup = Wakeup(asyncio.get_running_loop())
        while True:
            with suppress(StoreError), self._store.reading(ledger.root) as rows:  # The journal reports that.
                load_signals(rows, ledger)
            await wakeup.wait()

    def _resumes(self, root: Root, ledger: Ledger, wanted: Input | None) -> bool:
        """Whether a command was killed in the same operation, or in its rollback."""
        if not root.began or wanted is None:
            return False
        if root.progress is Progress.FAILED and root.reason != Stop.INTERRUPTED.value and root.id in ledger.baselines:
            return True  # It was killed between its failure and the start of its rollback.
        if root.progress is not Progress.IN_PROGRESS:
            return False
        return root.verb is Verb.ROLLBACK or root.input == self._store.id_of(wanted)

    def _fallback(self, root: Root) -> Fallback:
        # If no input was ever reached, what an earlier try has made is not this operation's to delete.
        input_id = root.settled_input or root.input
        return Fallback(input_id, self._store.input(root, input_id) if input_id else None)


def _in_account(root: Root, cloud: Cloud | None) -> Root:
    if not (account := cloud.known_account if cloud else None):
        return root
    # A server on this state shows a new stack to that project.
    return replace(root, account=account, project=root.project if root.epoch else account[0])


def _refuse_to_write() -> None:
    raise InputError(Problem("this would take a write to the cloud, so nothing was touched"))
