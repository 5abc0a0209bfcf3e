"""Takes a root that is held from a command's plan to its outcome."""

import asyncio
import hashlib
from collections.abc import Awaitable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.apply.applier import Applier
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.planner import plan
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options, Rollback
from stoker.engine.state.world import World
from stoker.model.errors import Failure, InputError, OperationFailed, Stop, summary
from stoker.model.records import Input, Progress, Record, Root, Verb
from stoker.model.requests import Baseline, Edit
from stoker.model.waiting import CutShort, run_until
from stoker.runner.ending import baseline_of, clear_out, left_by_rollback, settle, turn_back
from stoker.store import Store
from stoker.store.codec import encode
from stoker.template import Bundle


class Planned(Struct, frozen=True):
    """A change to a root, ready to be applied."""

    root: Root
    """As the plan saw it."""
    ledger: Ledger
    verb: Verb
    bundle: Bundle | None
    options: Options
    course: ExecutionPlan
    assumed: tuple[Record, ...] = ()
    """The plan took them as given. They are stored only if it is applied."""
    overwritten: tuple[Edit, ...] = ()
    """The plan did without them. They are dropped only if it is applied."""

    def begun_at(self, epoch: int) -> "Planned":
        return replace(self, options=replace(self.options, began=epoch))

    def seen(self, store: Store) -> str:
        return digest(store, self.root, self.ledger, self.overwritten)


def digest(store: Store, root: Root, ledger: Ledger, edits: Iterable[Edit] = ()) -> str:
    """Of the records that decide a plan. A check that finds nothing new leaves it as it is.

    A stack that does not exist has none, so there it is of how many stacks have had its name.
    """
    copies = (replace(copy, live={}) for copy in ledger.copies.values())
    tables = copies, ledger.intents.values(), ledger.marks.values(), ledger.findings.values()
    records = [sorted(it, key=lambda record: record.key) for it in (*tables, [*ledger.edits.values(), *edits])]
    own = [root.id, root.input, root.settled_input, root.protected] if root.epoch else store.uses_of(root) or None
    return hashlib.sha256(encode([own, records])).hexdigest()


class Fallback(Struct, frozen=True):
    """Where a rollback goes: to an earlier input, or to nothing."""

    input_id: str | None
    input: Input | None


class Operation:
    def __init__(self, world: World, planned: Planned, events: Events, timeout: float) -> None:
        self._world = world
        self._planned = planned
        self._ledger = planned.ledger
        self._events = events
        self._timeout = timeout

    async def run(self, fallback: Fallback | None) -> None:
        """A run that is killed or interrupted leaves its baseline to the one that resumes it."""
        ledger, stack = self._ledger, self._ledger.root.id
        if fallback and stack not in ledger.baselines:
            ledger.put(baseline_of(ledger, stack))
        try:
            await self._reach_or_go_back(fallback)
        except OperationFailed:
            ledger.clear(Baseline, stack)
            raise
        ledger.clear(Baseline, stack)

    async def _reach_or_go_back(self, fallback: Fallback | None) -> None:
        planned, ledger = self._planned, self._ledger
        work = Applier(self._world, ledger, planned.course, planned.options, self._events)
        failures = await self._reach(planned.verb, planned.bundle, work, undo=fallback is None)
        if not failures:
            return
        if fallback is None:
            raise OperationFailed(*failures)
        if work.cleaned_up:
            hint = "Only the clean-up failed, and it has begun to delete old copies, so there is no rollback."
            raise OperationFailed(*(replace(failure, hint=hint) for failure in failures))

        ledger.amend_root(input=fallback.input_id)
        bundle = Bundle(fallback.input, self._world.limits) if fallback.input else None
        turn_back(ledger, baseline := ledger.baselines[ledger.root.id])
        options = Options(
            Rollback(baseline.current), delete_first=planned.options.delete_first, began=planned.options.began
        )
        troubles = await self._roll_back(bundle, options, summary(failures))
        troubles = [replace(trouble, message=f"the rollback failed too: {trouble.message}") for trouble in troubles]
        if left := left_by_rollback(ledger):
            failures[0] = replace(failures[0], hint=f"{failures[0].hint} {left}".strip())
        raise OperationFailed(*failures, *troubles, rolled_back=not troubles)

    async def _roll_back(self, bundle: Bundle | None, options: Options, reason: str) -> list[Failure]:
        try:
            course = await plan(self._world, self._ledger, bundle, options)
        except InputError as error:
            failures = [Failure("", str(problem)) for problem in error.problems]
            self._record(Verb.ROLLBACK, Progress.FAILED, summary(failures))
            return failures
        work = Applier(self._world, self._ledger, course, options, self._events)
        return await self._reach(Verb.ROLLBACK, bundle, work, reason=reason)

    async def _reach(
        self, verb: Verb, bundle: Bundle | None, work: Applier, *, undo: bool = True, reason: str = ""
    ) -> list[Failure]:
        self._record(verb, Progress.IN_PROGRESS, reason)
        try:
            failures = await self._in_time(work, work.run(bundle, undo=undo, seconds=self._timeout))
        except asyncio.CancelledError:
            self._record(verb, Progress.FAILED, Stop.INTERRUPTED.value)
            raise
        if verb is Verb.DELETE and not failures:
            failures = await clear_out(self._world, self._ledger, work.writes.gate)
        if failures:
            self._record(verb, Progress.FAILED, summary(failures))
            return failures
        settle(self._ledger, bundle)
        self._record(verb, Progress.COMPLETE, reason)
        return []

    async def _in_time(self, work: Applier, run: Awaitable[list[Failure]]) -> list[Failure]:
        message = f"timed out after {self._timeout:g} seconds"

        async def expiry() -> None:
            await self._world.clock.sleep(self._timeout)
            work.expect_cancel(Stop.TIMED_OUT, message)

        try:
            return await run_until(run, expiry())
        except CutShort:
            return work.cut_short() or [Stop.TIMED_OUT.at("", message)]

    def _record(self, verb: Verb, progress: Progress, reason: str) -> None:
        self._ledger.amend_root(account=self._world.cloud.known_account)
        self._events.of_stack(self._ledger.root.id, verb, progress, reason)
